//! Small changes to a module, of which many can be made at once. None brings in an undefined value.

use foldhash::{HashMap, HashSet};

use super::clues::KnownValues;
use super::constants::{constant, kinds_in};
use crate::evaluate::{Kind, Number};
use crate::ir::spirv::{Capability, Decoration, ExecutionMode, Op};
use crate::ir::{Function, Id, Instruction, Module};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EditKind {
    /// A value that was always the same becomes that constant.
    PinSteadyValue,
    /// Any value that is known becomes the constant that it was.
    PinKnownValue,
    /// A conditional branch always goes this way, unless that would keep it in a loop.
    FixBranch(bool),
    /// A store, a barrier or a call with no result goes.
    DropEffect,
    /// A result gives way to the first, or the second, of those operands that have its type.
    Bypass(usize),
    /// A result becomes 0, or 1.
    PinTo(u8),
    /// A workgroup has one invocation.
    LoneInvocation,
    /// A name, a capability, an extension, an execution mode or an optional decoration goes.
    DropDeclaration,
}

#[derive(Clone, Debug)]
pub enum Edit {
    Pin(Id, Vec<Number>),
    Replace(Id, Id),
    /// The function and the position there.
    FixBranch((Id, usize), bool),
    Drop((Id, usize)),
    LoneInvocation,
    DropDeclaration(Instruction),
}

const OPTIONAL_DECORATIONS: [Decoration; 8] = [
    Decoration::NonWritable,
    Decoration::NonReadable,
    Decoration::Restrict,
    Decoration::RelaxedPrecision,
    Decoration::NoContraction,
    Decoration::NoSignedWrap,
    Decoration::NoUnsignedWrap,
    Decoration::SpecId,
];

impl EditKind {
    /// Each that can be made, from the module's end to its start: what is late depends on what is early.
    pub fn find(self, module: &Module, known: &KnownValues) -> Vec<Edit> {
        let mut edits = Vec::new();
        match self {
            Self::LoneInvocation => {
                let is_shared = |entry| module.workgroup_size(&entry).is_some_and(|size| size != [1; 3]);
                edits.extend(module.entries().any(is_shared).then_some(Edit::LoneInvocation));
            }
            Self::DropDeclaration => module.clone().retain_declarations(|inst| {
                edits.extend(is_optional(inst).then(|| Edit::DropDeclaration(inst.clone())));
                true
            }),
            _ => {
                for function in &module.functions {
                    edits.extend((0..function.body.len()).filter_map(|at| self.at(module, (function, at), known)));
                }
            }
        }
        edits.reverse();
        edits
    }

    fn at(self, module: &Module, (function, at): (&Function, usize), known: &KnownValues) -> Option<Edit> {
        let inst = &function.body[at];
        let value = || Some((inst.result_id?, kinds_in(module, inst.result_type?)?));
        match self {
            Self::PinSteadyValue | Self::PinKnownValue => {
                let (id, kinds) = value()?;
                let takes_unsteady = self == Self::PinKnownValue && kinds != [Kind::Bool];
                let known = known.0.get(&id).filter(|it| it.is_steady || takes_unsteady)?;
                known.scalars.iter().map(|scalar| scalar.kind).eq(kinds).then(|| Edit::Pin(id, known.scalars.clone()))
            }
            Self::PinTo(number) => {
                let (id, kinds) = value().filter(|(id, _)| !decides_a_loop(function, *id))?;
                let of_kind = |kind: Kind| {
                    Number::new(kind, if kind.is_float() { kind.nearest(number.into()) } else { number.into() })
                };
                Some(Edit::Pin(id, kinds.into_iter().map(of_kind).collect()))
            }
            Self::Bypass(nth) => {
                let ty = inst.result_type.filter(|&ty| !inst.is_variable() && ty != Id::NONE)?;
                let is_a_value = |id: &Id| module.functions.iter().all(|function| function.id != *id);
                let has_its_type = |id: &Id| module.type_of(*id).is_ok_and(|own| own == ty);
                let operand = inst.ids().filter(is_a_value).filter(has_its_type).nth(nth)?;
                Some(Edit::Replace(inst.result_id?, operand))
            }
            Self::FixBranch(way) => {
                let is_open = inst.op() == Op::BranchConditional && module.value(inst.id(0)).is_none();
                let other_target = inst.id(if way { 2 } else { 1 });
                (is_open && !is_a_loops_exit(function, other_target)).then_some(Edit::FixBranch((function.id, at), way))
            }
            Self::DropEffect => {
                let has_no_result =
                    || inst.result_type.and_then(|ty| module.global(ty)).is_some_and(|ty| ty.op() == Op::TypeVoid);
                let is_an_effect = match inst.op() {
                    Op::Store
                    | Op::CopyMemory
                    | Op::ImageWrite
                    | Op::AtomicStore
                    | Op::ControlBarrier
                    | Op::MemoryBarrier => true,
                    Op::FunctionCall | Op::ExtInst => has_no_result(),
                    _ => false,
                };
                is_an_effect.then_some(Edit::Drop((function.id, at)))
            }
            Self::LoneInvocation | Self::DropDeclaration => None,
        }
    }
}

fn is_a_loops_exit(function: &Function, block: Id) -> bool {
    function.body.iter().any(|inst| inst.op() == Op::LoopMerge && inst.id(0) == block)
}

fn decides_a_loop(function: &Function, value: Id) -> bool {
    let mut branches = function.body.iter().filter(|inst| inst.op() == Op::BranchConditional && inst.id(0) == value);
    branches.any(|branch| branch.ids().any(|target| is_a_loops_exit(function, target)))
}

fn is_optional(declaration: &Instruction) -> bool {
    let has = |operand| declaration.operands.contains(&operand);
    match declaration.op() {
        Op::Capability => !has(Capability::Shader.into()),
        Op::ExecutionMode => !has(ExecutionMode::LocalSize.into()) && !has(ExecutionMode::OriginUpperLeft.into()),
        Op::Extension | Op::Name | Op::MemberName => true,
        _ => OPTIONAL_DECORATIONS.iter().any(|&decoration| has(decoration.into())),
    }
}

/// The module with `edits` made, and without what nothing needs then.
pub fn edited(mut module: Module, edits: &[Edit]) -> Vec<u32> {
    let (mut replaced, mut dropped) = (HashMap::default(), HashSet::default());
    for edit in edits {
        match edit {
            Edit::Pin(id, numbers) => {
                let pinned =
                    module.type_of(*id).ok().and_then(|ty| constant(&mut module, ty, &mut numbers.iter().copied()));
                replaced.extend(pinned.map(|pinned| (*id, pinned)));
            }
            // Phis can stand for one another, and one of them has to stay.
            Edit::Replace(id, by) => replaced.extend((resolved(&replaced, *by) != *id).then_some((*id, *by))),
            &Edit::FixBranch((function, at), way) => {
                let condition = module.boolean(way).operand();
                for own in module.functions.iter_mut().filter(|own| own.id == function) {
                    own.body[at].operands[0] = condition.clone();
                }
            }
            Edit::Drop(place) => _ = dropped.insert(*place),
            Edit::LoneInvocation => leave_one_invocation(&mut module),
            Edit::DropDeclaration(declaration) => module.retain_declarations(|inst| inst != declaration),
        }
    }
    for function in &mut module.functions {
        let is_kept = |(at, inst): &(usize, Instruction)| {
            !dropped.contains(&(function.id, *at)) && inst.result_id.is_none_or(|id| !replaced.contains_key(&id))
        };
        let kept = std::mem::take(&mut function.body).into_iter().enumerate().filter(is_kept);
        function.body = kept.map(|(_, inst)| inst).collect();
        function.body.iter_mut().for_each(|inst| inst.replace_ids(|id| resolved(&replaced, id)));
        drop_unused_pointers(function);
    }
    module.assemble_pruned()
}

fn resolved(replaced: &HashMap<Id, Id>, id: Id) -> Id {
    std::iter::successors(Some(id), |id| replaced.get(id).copied()).last().unwrap_or(id)
}

/// No edit takes those out by itself.
fn drop_unused_pointers(function: &mut Function) {
    let phis = function.body.iter().filter(|inst| inst.op() == Op::Phi);
    let mut used: HashSet<Id> = phis.flat_map(Instruction::ids).collect();
    let mut kept = Vec::new();
    for inst in std::mem::take(&mut function.body).into_iter().rev() {
        let is_a_pointer = matches!(inst.op(), Op::Variable | Op::AccessChain | Op::InBoundsAccessChain);
        if !is_a_pointer || inst.result_id.is_some_and(|id| used.contains(&id)) {
            used.extend(inst.ids());
            kept.push(inst);
        }
    }
    function.body = kept.into_iter().rev().collect();
}

/// The constant that holds the size keeps its value for the code, and no longer sets it.
fn leave_one_invocation(module: &mut Module) {
    let size_constant = module.workgroup_size_constant().and_then(|inst| inst.result_id);
    module.forget(&size_constant.into_iter().collect());
    for mode in module.execution_modes.iter_mut().filter(|mode| mode.operands[1] == ExecutionMode::LocalSize.into()) {
        mode.operands[2..].fill(1_u32.into());
    }
}
