//! What each instruction does to memory. Every check on memory asks here, so none can pass over
//! an instruction that it does not know: what is not tracked comes with a reason, for it to name.

use smallvec::SmallVec;

use super::matrices::MatrixAccess;
use crate::ir::spirv::{Decoration, Op, StorageClass};
use crate::ir::{Bound, Id, Instruction, Module, Pointer, Pointers, Type};
use crate::model::{Access, Result};

pub(crate) enum Effect {
    /// It touches no memory, or only an image or another opaque object.
    None,
    Tracked(MemoryAccess),
    Untracked(Untracked),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Write,
    Read,
    AtomicWrite,
    AtomicRead,
    /// What a write to one component does to its vector in WGSL, besides. No instruction has it as its own kind.
    LaneWrite,
}

impl Kind {
    pub fn access(self) -> Access {
        match self {
            Self::Write | Self::LaneWrite => Access::Write,
            Self::Read => Access::Read,
            Self::AtomicWrite | Self::AtomicRead => Access::Atomic,
        }
    }
}

/// An access whose every byte is known from one variable and some indices, or from an address.
pub(crate) struct MemoryAccess {
    pub kind: Kind,
    /// The instruction's operand, which `pointer` explains.
    pub operand: Id,
    pub pointer: Pointer,
    /// Present if it covers a whole cooperative matrix, of which `pointer` is the first element.
    pub matrix: Option<MatrixAccess>,
}

impl MemoryAccess {
    pub fn is_through_address(&self) -> bool {
        self.pointer.class == StorageClass::PhysicalStorageBuffer
    }

    pub fn is_to_a_buffer(&self) -> bool {
        use StorageClass::{PhysicalStorageBuffer, StorageBuffer, Uniform};
        matches!(self.pointer.class, Uniform | StorageBuffer | PhysicalStorageBuffer)
    }

    /// The values, apart from its root, that say where it is.
    pub fn coordinates(&self) -> impl Iterator<Item = Id> {
        self.pointer.parts().skip(1).chain(self.matrix.map(|matrix| matrix.stride))
    }
}

pub(crate) struct Untracked {
    /// The instruction's operands that point to memory.
    pub operands: SmallVec<[Id; 2]>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A pointer is stored, returned or chosen, so that what it points to may be reached unseen.
    Escape,
    /// An access through such a pointer.
    NoVariable,
    Arithmetic,
    Untyped,
    NoLength,
    Instruction(Op),
}

impl Untracked {
    pub fn reason(&self) -> String {
        match self.cause {
            Cause::Escape => "the pointer is kept or passed on, not accessed".into(),
            Cause::NoVariable => "the pointer does not lead back to one variable".into(),
            Cause::Arithmetic => "pointer arithmetic has no known bound".into(),
            Cause::Untyped => "an untyped pointer is not followed".into(),
            Cause::NoLength => "the length is not known".into(),
            Cause::Instruction(op) => format!("what Op{op:?} reads or writes is not known"),
        }
    }
}

impl Effect {
    /// Call it only after the passes `plain-accesses` and `pointer-arguments`.
    pub fn of(module: &Module, pointers: &Pointers, inst: &Instruction) -> Result<Self> {
        let is_memory = |&id: &Id| {
            module
                .storage_class(id)
                .is_some_and(|class| !matches!(class, StorageClass::UniformConstant | StorageClass::Image))
        };
        let mut operands: SmallVec<[Id; 2]> = inst.ids().filter(is_memory).collect();
        if operands.is_empty() || Pointers::is_link(inst) || module.is_debug_info(inst) {
            return Ok(Self::None);
        }
        let mut cause = match inst.op() {
            Op::FunctionCall | Op::ArrayLength | Op::UntypedArrayLengthKHR => return Ok(Self::None),
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => return Ok(Self::None),
            Op::Select | Op::Phi | Op::ReturnValue | Op::Variable | Op::Bitcast | Op::ConvertPtrToU => Cause::Escape,
            Op::CompositeConstruct | Op::CompositeInsert => Cause::Escape,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain | Op::RawAccessChainNV => Cause::Arithmetic,
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => Cause::Arithmetic,
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => Cause::Untyped,
            op => Cause::Instruction(op),
        };
        let is_address = |id: Id| module.storage_class(id) == Some(StorageClass::PhysicalStorageBuffer);
        let accessed = kind_of(module, inst).zip(operands.first().copied());
        match (accessed, cause) {
            // The second is the value that it stores.
            (Some(_), _) if operands.get(1).is_some_and(|&value| !is_address(value)) => cause = Cause::Escape,
            (Some((kind, operand)), _) => match track(module, pointers, inst, kind, operand)? {
                Ok(access) => return Ok(Self::Tracked(access)),
                Err(obstacle) => (operands, cause) = ([operand].into_iter().collect(), obstacle),
            },
            (None, Cause::Instruction(_)) => operands.retain(|operand| !is_whole_object(module, pointers, *operand)),
            // However an address was made, it is checked where it is used.
            (None, _) => operands.retain(|operand| !is_address(*operand)),
        }
        Ok(if operands.is_empty() { Self::None } else { Self::Untracked(Untracked { operands, cause }) })
    }
}

fn kind_of(module: &Module, inst: &Instruction) -> Option<Kind> {
    match inst.op() {
        Op::Load | Op::CooperativeMatrixLoadKHR => Some(Kind::Read),
        Op::Store | Op::CooperativeMatrixStoreKHR => Some(Kind::Write),
        Op::AtomicLoad => Some(Kind::AtomicRead),
        _ if inst.is_atomic() => Some(Kind::AtomicWrite),
        // Only the interpolation functions are left to take a pointer.
        Op::ExtInst if module.instruction_set(inst) == Some("GLSL.std.450") => Some(Kind::Read),
        _ => None,
    }
}

fn track(
    module: &Module,
    pointers: &Pointers,
    inst: &Instruction,
    kind: Kind,
    operand: Id,
) -> Result<std::result::Result<MemoryAccess, Cause>> {
    if !module.is_pointer(operand) {
        return Ok(Err(Cause::Untyped));
    }
    let pointer = pointers.resolve(module, operand)?;
    let has_known_root = match pointer.class {
        StorageClass::PhysicalStorageBuffer => true,
        StorageClass::Function => pointer.root_is_declared,
        // A parameter that is left was given a pointer that is chosen at run time.
        _ => pointer.root_is_declared && module.is_global(pointer.root),
    };
    if !has_known_root {
        return Ok(Err(Cause::NoVariable));
    }
    if pointer.steps.iter().any(|step| step.bound == Bound::Unknown) {
        return Ok(Err(Cause::NoLength));
    }
    let is_of_matrix = matches!(inst.op(), Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR);
    Ok(match is_of_matrix.then(|| MatrixAccess::of(module, inst, &pointer)) {
        Some(None) => Err(Cause::Instruction(inst.op())),
        matrix => Ok(MemoryAccess { kind, operand, pointer, matrix: matrix.flatten() }),
    })
}

/// Whether `operand` is all of a ray query, a payload or the like, which holds nothing that a check follows.
fn is_whole_object(module: &Module, pointers: &Pointers, operand: Id) -> bool {
    use StorageClass::{Function, PhysicalStorageBuffer, StorageBuffer, Uniform, Workgroup};
    let Ok((class, ty)) = module.pointee(operand) else { return false };
    let is_followed = matches!(class, Function | Workgroup | Uniform | StorageBuffer | PhysicalStorageBuffer);
    (!is_followed || matches!(module.ty(ty), Ok(Type::Opaque(_))))
        && pointers
            .resolve(module, operand)
            .is_ok_and(|pointer| pointer.steps.iter().all(|step| step.is_always_in_range(module)))
}

/// Whether `variable` is in workgroup memory and has a layout. All such blocks lie over one another.
pub(crate) fn is_workgroup_block(module: &Module, variable: Id) -> bool {
    module.pointee(variable).is_ok_and(|(class, ty)| {
        class == StorageClass::Workgroup && module.decoration(ty, None, Decoration::Block).is_some()
    })
}

/// Whether `id` points to a variable of the shader's own, which can have a shadow.
pub(crate) fn is_shader_variable(module: &Module, id: Id) -> bool {
    matches!(module.storage_class(id), Some(StorageClass::Function | StorageClass::Private | StorageClass::Workgroup))
}
