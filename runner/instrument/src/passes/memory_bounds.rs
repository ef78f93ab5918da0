//! Checks every index into an array, a vector, a matrix or an array of buffers that is not known
//! to be in range.
//!
//! The access is made only if all its indices are in range. Otherwise it is recorded, a read or
//! an atomic gives zero, and a write is dropped.

use std::slice;

use smallvec::SmallVec;

use super::bounds::{Comparison, guard};
use super::descriptors;
use super::outline::{Inside, outline};
use super::{Place, Progress, Work, walk};
use crate::ir::spirv::{Decoration, Op, StorageClass};
use crate::ir::{Bound, Emitter, Id, Instruction, Module, Pointer, Pointers, Step, Type, malformed};
use crate::recorder::Recorder;
use crate::{Access, Check, Input, Result};

pub(super) fn run(work: &mut Work) -> Result<Progress> {
    walk::rewrite(work, |code, recorder, place| match place.inst.op() {
        Op::VectorExtractDynamic | Op::VectorInsertDynamic if place.wants(Check::OutOfBounds) => {
            guard_component(code, recorder, place)
        }
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain | Op::UntypedAccessChainKHR | Op::RawAccessChainNV => {
            recorder.add_unchecked(Check::OutOfBounds, place, "pointer arithmetic has no known bound");
            Ok(Progress::Unchanged)
        }
        _ if Pointers::is_link(place.inst) || code.module.is_debug_info(place.inst) => Ok(Progress::Unchanged),
        _ => guard_pointers(code, recorder, place),
    })
}

fn guard_component(code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<Progress> {
    let inst = place.inst;
    let vector = inst.id(0);
    let Type::Vector { component, count } = code.module.value_type(vector)? else {
        return Err(malformed(format!("%{vector} is not a vector")));
    };
    let (access, index) = match inst.op() {
        Op::VectorInsertDynamic => (Access::Write, inst.id(2)),
        _ => (Access::Read, inst.id(1)),
    };
    if (Step { index, bound: Bound::Count(count) }).is_always_in_range(code.module) {
        return Ok(Progress::Unchanged);
    }
    let site = recorder.add_site(Check::OutOfBounds, Some(access), place);
    outline(code, inst, inst.ids(), |code, inside| {
        let length = code.uint(count);
        let comparison = Comparison::new(code, site, inside.get(index), length)?;
        let fallback = if access == Access::Write { inside.get(vector) } else { code.module.zero(component) };
        guard(code, recorder, &[comparison], Some(fallback), |code, _| Ok(inside.repeat(code, inst)))
    })?;
    Ok(Progress::Changed)
}

fn guard_pointers(code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<Progress> {
    let inst = place.inst;
    let operands: SmallVec<[Id; 2]> = inst.ids().filter(|&id| code.module.is_pointer(id)).collect();
    for &operand in &operands {
        let pointer = place.pointers.resolve(code.module, operand)?;
        let is_doubtful = |step: &Step| step.bound != Bound::Descriptors && !step.is_always_in_range(code.module);
        let doubtful: Vec<Step> =
            pointer.steps.iter().copied().filter(|step| place.wants(Check::OutOfBounds) && is_doubtful(step)).collect();
        // Some drivers crash on the length of one of an array of buffers, or give another lane's.
        let asks_length = inst.op() == Op::ArrayLength && pointer.descriptor_step().is_some();
        let is_safe = doubtful.is_empty()
            && !asks_length
            && !descriptors::needs_guard(code.module, place, slice::from_ref(&pointer));
        if is_safe || pointer.class == StorageClass::UniformConstant {
            continue;
        }
        match guardable_access(code.module, place, &pointer, operands.len()) {
            Ok(access) => {
                guard_access(code, recorder, place, access, (operand, &pointer), &doubtful)?;
                return Ok(Progress::Changed);
            }
            Err(reason) if doubtful.is_empty() => recorder.add_unchecked(Check::DescriptorOutOfBounds, place, reason),
            Err(reason) => recorder.add_unchecked(Check::OutOfBounds, place, reason),
        }
    }
    Ok(Progress::Unchanged)
}

/// What the instruction does through `pointer`, or why it cannot be moved behind a guard.
fn guardable_access(
    module: &Module,
    place: &Place,
    pointer: &Pointer,
    pointer_operands: usize,
) -> std::result::Result<Access, &'static str> {
    let inst = place.inst;
    if !pointer.root_is_declared || pointer.class == StorageClass::PhysicalStorageBuffer {
        return Err("the pointer does not lead back to one variable");
    }
    if pointer.steps.iter().any(|step| step.bound == Bound::Unknown) {
        return Err("the length is not known");
    }
    if pointer_operands > 1 || inst.result_id.is_some_and(|id| module.is_pointer(id)) {
        return Err("the pointer is kept or passed on, not accessed");
    }
    match inst.op() {
        Op::Load | Op::ArrayLength => Ok(Access::Read),
        Op::Store => Ok(Access::Write),
        // Only the interpolation functions are left to take a pointer.
        Op::ExtInst if module.instruction_set(inst) == Some("GLSL.std.450") => Ok(Access::Read),
        _ if inst.is_atomic() => Ok(Access::Atomic),
        _ => Err("the instruction cannot be skipped by one invocation"),
    }
}

fn guard_access(
    code: &mut Emitter,
    recorder: &mut Recorder,
    place: &Place,
    access: Access,
    (operand, pointer): (Id, &Pointer),
    doubtful: &[Step],
) -> Result<()> {
    let inst = place.inst;
    let needed = pointer.parts().chain(inst.ids().filter(|&id| id != operand));
    outline(code, inst, needed, |code, inside| {
        let mut comparisons =
            descriptors::comparisons(code, recorder, (place, access), slice::from_ref(pointer), |id| inside.get(id))?;
        if !doubtful.is_empty() {
            let site = recorder.add_site(Check::OutOfBounds, Some(access), place);
            for step in doubtful {
                let length = length(code, recorder, (place, inside), pointer, step.bound)?;
                comparisons.push(Comparison::new(code, site, inside.get(step.index), length)?);
            }
        }
        let zero = inst.result_type.map(|ty| code.module.zero(ty));
        guard(code, recorder, &comparisons, zero, |code, recorder| {
            if inst.op() == Op::ArrayLength {
                return length(code, recorder, (place, inside), pointer, measured_array(code.module, inst)?).map(Some);
            }
            inside.rebuild(code, operand, pointer);
            Ok(inside.repeat(code, inst))
        })
    })
}

fn measured_array(module: &Module, inst: &Instruction) -> Result<Bound> {
    let (block, member) = (module.pointee(inst.id(0))?.1, inst.literal(1));
    let array = module.global(block).zip(member).map_or(0, |(block, member)| block.id(member as usize));
    let offset = module.decoration_value(block, member, Decoration::Offset).unwrap_or(0);
    Ok(module
        .decoration_value(array, None, Decoration::ArrayStride)
        .map_or(Bound::Unknown, |stride| Bound::Runtime { offset, stride }))
}

/// What an index of `pointer` has to stay below.
pub(super) fn length(
    code: &mut Emitter,
    recorder: &mut Recorder,
    (place, inside): (&Place, &Inside),
    pointer: &Pointer,
    bound: Bound,
) -> Result<Id> {
    match (bound, code.module.slot(pointer.root), pointer.descriptor_step()) {
        (Bound::Count(count), ..) => Ok(code.uint(count)),
        (Bound::Constant(length), ..) => code.low_word(length),
        (Bound::Runtime { offset, stride }, Some(slot), None) => {
            recorder.input(code, Input::ArrayLength { slot, offset, stride })
        }
        (Bound::Runtime { offset, stride }, Some(slot), Some(step)) => {
            let table = recorder.input(code, Input::ArrayLengths { slot, offset, stride })?;
            let row = descriptors::clamped(code, recorder, place, pointer, inside.get(step.index))?;
            let position = code.word(Op::IAdd, &[table, row]);
            recorder.read(code, position)
        }
        _ => Err(malformed(format!("%{} holds an array that has no length", pointer.root))),
    }
}
