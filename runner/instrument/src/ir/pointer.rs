//! A pointer as a root and the steps taken from it, however many instructions built it.

use smallvec::SmallVec;

use super::spirv::{Decoration, Op, StorageClass};
use super::{Function, Id, Instruction, Module, Type, malformed};
use crate::model::Result;

#[derive(Clone, Debug)]
pub(crate) struct Pointer {
    pub root: Id,
    /// Whether the root is a variable or a parameter, not a pointer that was computed or loaded.
    pub root_is_declared: bool,
    pub class: StorageClass,
    pub steps: SmallVec<[Step; 2]>,
    /// The pointer's own type.
    pub ty: Id,
    /// Whether any link of the chain, or its descriptor index, is marked `NonUniform`.
    pub non_uniform: bool,
}

impl Pointer {
    /// Its variable as the source names it: a block that has no name goes by its member.
    pub fn variable_name(&self, module: &Module) -> Option<String> {
        let member = || {
            let index = module.value(self.steps.first().filter(|step| step.bound == Bound::Member)?.index)?;
            module.name(module.pointee(self.root).ok()?.1, Some(index as u32))
        };
        module.name(self.root, None).or_else(member).map(str::to_owned)
    }

    /// The operands of one access chain that gives the same pointer.
    pub fn parts(&self) -> impl Iterator<Item = Id> {
        [self.root].into_iter().chain(self.steps.iter().map(|step| step.index))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub index: Id,
    pub bound: Bound,
}

/// What a step's index has to stay below.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    /// Nothing: it picks a struct's member.
    Member,
    /// The size of a vector or a matrix.
    Count(u32),
    /// The constant that gives an array's length.
    Constant(Id),
    /// The length of the runtime-sized array that is this far into its block.
    Runtime { offset: u32, stride: u32 },
    /// The number of descriptors bound.
    Descriptors,
    /// The number of elements that an invocation holds of a cooperative matrix of this type.
    OwnElements(Id),
    /// Nothing: the array lies behind an address, and it is the address that is checked.
    Addressed,
    /// Something that only the implementation knows.
    Unknown,
}

impl Step {
    /// Whether an index into memory is in range whatever is bound and however the module is specialized.
    pub fn is_always_in_range(&self, module: &Module) -> bool {
        let length = match self.bound {
            Bound::Member | Bound::Addressed => return true,
            Bound::OwnElements(_) => Some(1),
            Bound::Count(count) => Some(count.into()),
            Bound::Constant(length) => module.fixed_value(length),
            Bound::Runtime { .. } | Bound::Descriptors | Bound::Unknown => None,
        };
        module.fixed_value(self.index).zip(length).is_some_and(|(index, length)| (0..length).contains(&index))
    }
}

/// The instructions of one function that give pointers or handles, in order of their ids. Those
/// that are asked for in turn lie close together, so this is faster than hashing.
pub(crate) struct Pointers<'a>(Vec<(Id, &'a Instruction)>);

impl<'a> Pointers<'a> {
    pub fn of(module: &Module, function: &'a Function) -> Self {
        let instructions = function.parameters.iter().chain(&function.body);
        let pointers = instructions.filter_map(|inst| {
            Some((inst.result_id.filter(|&id| module.is_pointer(id) || module.is_handle(id))?, inst))
        });
        let mut pointers: Vec<_> = pointers.collect();
        pointers.sort_by_key(|&(id, _)| id);
        Self(pointers)
    }

    pub fn definition(&self, id: Id) -> Option<&'a Instruction> {
        self.0.binary_search_by_key(&id, |&(own, _)| own).ok().map(|at| self.0[at].1)
    }

    /// Whether `inst` only derives one pointer from another, without touching memory.
    pub fn is_link(inst: &Instruction) -> bool {
        matches!(inst.op(), Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject)
    }

    pub fn resolve(&self, module: &Module, id: Id) -> Result<Pointer> {
        let mut links = SmallVec::<[_; 4]>::new();
        let mut root = id;
        let mut non_uniform = false;
        let mut definition = self.definition(root);
        while let Some(link) = definition.filter(|inst| Self::is_link(inst)) {
            if links.len() == self.0.len() {
                return Err(malformed(format!("the pointer %{id} is derived from itself")));
            }
            non_uniform |= module.is_non_uniform(root);
            links.push(link);
            root = link.id(0);
            definition = self.definition(root);
        }
        let root_is_declared = module.is_variable(root)
            || definition.is_some_and(|inst| matches!(inst.op(), Op::Variable | Op::FunctionParameter));
        let (class, mut ty) = module.pointee(root)?;
        let holds_descriptors =
            !links.is_empty() && (module.slot(root).is_some() || class == StorageClass::UniformConstant);
        let mut offset = 0;
        let mut steps = SmallVec::new();
        for index in links.iter().rev().flat_map(|link| link.ids().skip(1)) {
            let (bound, inner) = match module.ty(ty)? {
                Type::Struct { members } => {
                    let member = module.value(index).and_then(|member| u32::try_from(member).ok());
                    let inner = member.and_then(|member| members.get(member as usize));
                    offset = module.decoration_value(ty, member, Decoration::Offset).unwrap_or(0);
                    (Bound::Member, *inner.ok_or_else(|| malformed(format!("%{id} picks no member of its struct")))?)
                }
                Type::Vector { component: inner, count } | Type::Matrix { column: inner, count } => {
                    (Bound::Count(count), inner)
                }
                Type::Array { element, .. } if holds_descriptors && steps.is_empty() => (Bound::Descriptors, element),
                Type::Array { element, length: Some(length) } => (Bound::Constant(length), element),
                Type::Array { element, length: None } if class == StorageClass::PhysicalStorageBuffer => {
                    (Bound::Addressed, element)
                }
                Type::CooperativeMatrix { component, .. } => (Bound::OwnElements(ty), component),
                Type::Array { element, length: None } => {
                    match module.decoration_value(ty, None, Decoration::ArrayStride) {
                        Some(stride) if holds_descriptors => (Bound::Runtime { offset, stride }, element),
                        _ => (Bound::Unknown, element),
                    }
                }
                Type::Opaque(_) => (Bound::Unknown, module.global(ty).map_or(Id::NONE, |inst| inst.id(0))),
                _ => return Err(malformed(format!("%{id} indexes something that has no parts"))),
            };
            non_uniform |= bound == Bound::Descriptors && module.is_non_uniform(index);
            steps.push(Step { index, bound });
            ty = inner;
        }
        Ok(Pointer { root, root_is_declared, class, steps, ty: module.type_of(id)?, non_uniform })
    }
}
