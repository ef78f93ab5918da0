//! Checks every index into an array, a vector or a matrix that is not known to be in range.
//!
//! The access is made only if all its indices are in range. Otherwise it is recorded, a read or
//! an atomic gives zero, and a write is dropped.

use super::bounds::{Comparison, guard};
use super::outline::outline;
use super::{Place, Progress, Work, walk};
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Bound, Emitter, Id, InstructionExt, Module, Pointer, Pointers, Step, Type, malformed};
use crate::recorder::Recorder;
use crate::{Access, Check, Input, Result};

pub(super) fn run(work: &mut Work) -> Result<Progress> {
    walk::rewrite(work, |code, recorder, place| match place.inst.op() {
        Op::VectorExtractDynamic | Op::VectorInsertDynamic => guard_component(code, recorder, place),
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
        guard(code, recorder, &[comparison], Some(fallback), |code| Ok(inside.repeat(code, inst)))
    })?;
    Ok(Progress::Changed)
}

fn guard_pointers(code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<Progress> {
    let inst = place.inst;
    let operands: Vec<Id> = inst.ids().filter(|&id| code.module.is_pointer(id)).collect();
    for &operand in &operands {
        let pointer = place.pointers.resolve(code.module, operand)?;
        let is_doubtful = |step: &Step| step.bound != Bound::Descriptors && !step.is_always_in_range(code.module);
        let doubtful: Vec<Step> = pointer.steps.iter().copied().filter(is_doubtful).collect();
        if doubtful.is_empty() {
            continue;
        }
        match guardable_access(code.module, place, &pointer, operands.len()) {
            Ok(access) => {
                guard_access(code, recorder, place, access, (operand, &pointer), &doubtful)?;
                return Ok(Progress::Changed);
            }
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
    let has_bound = |wanted: fn(&Bound) -> bool| pointer.steps.iter().any(|step| wanted(&step.bound));
    let inst = place.inst;
    if !pointer.root_is_declared || pointer.class == StorageClass::PhysicalStorageBuffer {
        return Err("the pointer does not lead back to one variable");
    }
    if pointer.class == StorageClass::UniformConstant || has_bound(|bound| *bound == Bound::Unknown) {
        return Err("the length is not known");
    }
    if has_bound(|bound| *bound == Bound::Descriptors) && has_bound(|bound| matches!(bound, Bound::Runtime { .. })) {
        return Err("the buffer is one of an array of buffers");
    }
    if pointer_operands > 1 || inst.result_id.is_some_and(|id| module.is_pointer(id)) {
        return Err("the pointer is kept or passed on, not accessed");
    }
    match inst.op() {
        Op::Load => Ok(Access::Read),
        Op::Store => Ok(Access::Write),
        // Only the interpolation functions are left to take a pointer.
        Op::ExtInst if module.instruction_set(inst) == Some("GLSL.std.450") => Ok(Access::Read),
        _ if inst.class.opname.starts_with("Atomic") => Ok(Access::Atomic),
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
    let site = recorder.add_site(Check::OutOfBounds, Some(access), place);
    let needed = pointer.parts().chain(inst.ids().filter(|&id| id != operand));
    outline(code, inst, needed, |code, inside| {
        let mut comparisons = Vec::new();
        for step in doubtful {
            let length = length(code, recorder, pointer, step.bound)?;
            comparisons.push(Comparison::new(code, site, inside.get(step.index), length)?);
        }
        let zero = inst.result_type.map(|ty| code.module.zero(ty));
        guard(code, recorder, &comparisons, zero, |code| {
            inside.rebuild(code, operand, pointer);
            Ok(inside.repeat(code, inst))
        })
    })
}

fn length(code: &mut Emitter, recorder: &mut Recorder, pointer: &Pointer, bound: Bound) -> Result<Id> {
    match (bound, code.module.slot(pointer.root)) {
        (Bound::Count(count), _) => Ok(code.uint(count)),
        (Bound::Constant(length), _) => code.low_word(length),
        (Bound::Runtime { offset, stride }, Some(slot)) => {
            recorder.input(code, Input::ArrayLength { slot, offset, stride })
        }
        _ => Err(malformed(format!("%{} holds an array that has no length", pointer.root))),
    }
}
