//! Checks every index into an array, a vector, a matrix or an array of buffers that is not known
//! to be in range, and every address.
//!
//! The access is made only if all of them hold. Otherwise it is recorded, a read or an atomic
//! gives zero, and a write is dropped.

use std::slice;

use crate::analysis::{Cause, Effect, Kind, MemoryAccess, Place, Untracked};
use crate::ir::spirv::{Decoration, Op, StorageClass};
use crate::ir::{Bound, Id, Instruction, Module, Pointer, Step, Type};
use crate::model::{Access, Check, Result, array_length};
use crate::record::{Builder, Recorder, least};
use crate::rewrite::{
    Comparison, Inside, Progress, Target, Work, descriptors, guard, index_limit, outline, promised_alignment, walk,
};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    walk::rewrite(work, |code, place| match (place.inst.op(), place.effect(code.module)?) {
        (Op::VectorExtractDynamic | Op::VectorInsertDynamic, _) if place.wants(Check::OutOfBounds) => {
            guard_component(code, place)
        }
        _ if computes_an_address(code.module, place)
            && place.options.addressed_buffers.is_none_or(|count| count > 1) =>
        {
            let reason = "an address that is computed passes if it lands wholly inside any buffer";
            code.recorder.add_unchecked(Check::AddressOutOfBounds, place, reason);
            Ok(Progress::Unchanged)
        }
        (Op::ArrayLength, _) => guard_length(code, place),
        (_, Effect::Tracked(access)) => guard_unless_proved(code, place, &access),
        (_, Effect::Untracked(untracked)) => {
            name_unchecked(code.module, code.recorder, place, &untracked).map(|()| Progress::Unchanged)
        }
        (_, Effect::None) => Ok(Progress::Unchanged),
    })
}

fn computes_an_address(module: &Module, place: &Place) -> bool {
    let inst = place.inst;
    let is_of_a_sum = || [Op::IAdd, Op::ISub].into_iter().any(|op| place.scope.is_made_by(inst.id(0), op));
    inst.result_id.and_then(|id| module.storage_class(id)) == Some(StorageClass::PhysicalStorageBuffer)
        && (inst.op() == Op::PtrAccessChain || (matches!(inst.op(), Op::ConvertUToPtr | Op::Bitcast) && is_of_a_sum()))
}

fn guard_component(code: &mut Builder, place: &Place) -> Result<Progress> {
    let inst = place.inst;
    let vector = inst.id(0);
    let Type::Vector { component, count } = code.module.value_type(vector)? else {
        code.recorder.add_unchecked(Check::OutOfBounds, place, "the length is not known");
        return Ok(Progress::Unchanged);
    };
    let (access, index) = match inst.op() {
        Op::VectorInsertDynamic => (Access::Write, inst.id(2)),
        _ => (Access::Read, inst.id(1)),
    };
    if place.facts.is_in_range(code.module, &Step { index, bound: Bound::Count(count) }) {
        return Ok(Progress::Unchanged);
    }
    let site = code.recorder.add_site(Check::OutOfBounds, Some(access), place);
    outline(code, inst, inst.ids(), |code, inside| {
        let length = code.uint(count);
        let comparison = Comparison::new(code, site, inside.get(index), length)?;
        let fallback = if access == Access::Write { inside.get(vector) } else { code.module.zero(component) };
        guard(code, &[comparison], Some(fallback), |code| Ok(inside.repeat(code, inst)))
    })?;
    Ok(Progress::Changed)
}

fn is_proved(module: &Module, place: &Place, pointer: &Pointer, step: &Step) -> bool {
    let slot = module.slot(pointer.root).filter(|_| pointer.descriptor_step().is_none());
    let bound = match (step.bound, slot.and_then(|slot| place.options.buffer_bytes.get(&slot))) {
        (Bound::Runtime { offset, stride }, Some(&bytes)) => Bound::Count(array_length(bytes, offset, stride)),
        (bound, _) => bound,
    };
    place.facts.is_in_range(module, &Step { bound, ..*step })
}

/// The steps into memory whose indices may be out of range.
fn unproved_steps(module: &Module, place: &Place, pointer: &Pointer) -> Vec<Step> {
    let is_unproved = |step: &Step| step.bound != Bound::Descriptors && !is_proved(module, place, pointer, step);
    pointer.steps.iter().copied().filter(is_unproved).collect()
}

fn name_unchecked(module: &Module, recorder: &mut Recorder, place: &Place, untracked: &Untracked) -> Result<()> {
    // Such an instruction touches no more than its pointer's own indices say.
    let stays_in_place = matches!(untracked.cause, Cause::Escape | Cause::NoVariable);
    for &operand in &untracked.operands {
        let pointer = module.is_pointer(operand).then(|| place.pointers.resolve(module, operand)).transpose()?;
        if module.storage_class(operand) == Some(StorageClass::PhysicalStorageBuffer) {
            recorder.add_unchecked(Check::AddressOutOfBounds, place, &untracked.reason());
        } else if !stays_in_place || pointer.iter().any(|pointer| !unproved_steps(module, place, pointer).is_empty()) {
            recorder.add_unchecked(Check::OutOfBounds, place, &untracked.reason());
        }
        if descriptors::needs_guard(module, place, pointer.as_slice()) {
            recorder.add_unchecked(Check::DescriptorOutOfBounds, place, &untracked.reason());
        }
    }
    Ok(())
}

/// Some drivers crash on the length of one of an array of buffers, or give another lane's.
fn guard_length(code: &mut Builder, place: &Place) -> Result<Progress> {
    let operand = place.inst.id(0);
    let pointer = place.pointers.resolve(code.module, operand)?;
    if pointer.descriptor_step().is_none() {
        return Ok(Progress::Unchanged);
    }
    let access = MemoryAccess { kind: Kind::Read, operand, pointer, matrix: None };
    guard_access(code, place, &access, &[]).map(|()| Progress::Changed)
}

fn guard_unless_proved(code: &mut Builder, place: &Place, access: &MemoryAccess) -> Result<Progress> {
    let mut unproved = Vec::new();
    if place.wants(Check::OutOfBounds) {
        unproved = unproved_steps(code.module, place, &access.pointer);
        // A matrix can start in range and end outside.
        let start = matrix_start(access).filter(|step| is_proved(code.module, place, &access.pointer, step));
        unproved.extend(start);
        // An index that its declaration allows may still be past the count that was set.
        let may_leave_patch =
            |first: Step, count| !place.facts.is_in_range(code.module, &Step { bound: Bound::Count(count), ..first });
        if let Some(&first) = access.pointer.steps.first()
            && (code.recorder.mesh_outputs.has(&access.pointer)
                || patch_length(code.module, place, &access.pointer).is_some_and(|count| may_leave_patch(first, count)))
            && place.facts.is_in_range(code.module, &first)
        {
            unproved.insert(0, first);
        }
    }
    let is_safe = unproved.is_empty()
        && !(access.is_through_address() && place.wants(Check::AddressOutOfBounds))
        && !descriptors::needs_guard(code.module, place, slice::from_ref(&access.pointer));
    if is_safe {
        return Ok(Progress::Unchanged);
    }
    let moves_a_pointer =
        |id: Id| code.module.storage_class(id).is_some_and(|class| class != StorageClass::PhysicalStorageBuffer);
    if place.inst.result_id.is_some_and(moves_a_pointer) {
        let untracked = Untracked { operands: [access.operand].into_iter().collect(), cause: Cause::Escape };
        return name_unchecked(code.module, code.recorder, place, &untracked).map(|()| Progress::Unchanged);
    }
    guard_access(code, place, access, &unproved).map(|()| Progress::Changed)
}

/// The vertices of the patch, if `pointer` leads into an input that has an element for each. It may be declared longer.
fn patch_length(module: &Module, place: &Place, pointer: &Pointer) -> Option<u32> {
    let is_by_vertex = || pointer.class == StorageClass::Input && module.type_for_one_vertex(pointer.root).is_some();
    place.options.patch_vertices.filter(|_| is_by_vertex())
}

/// The step to the first element of a matrix, in an array that has a length.
fn matrix_start(access: &MemoryAccess) -> Option<Step> {
    let last = access.matrix.and(access.pointer.steps.last().copied());
    last.filter(|step| matches!(step.bound, Bound::Constant(_) | Bound::Runtime { .. }))
}

fn guard_access(code: &mut Builder, place: &Place, access: &MemoryAccess, unproved: &[Step]) -> Result<()> {
    let inst = place.inst;
    let pointer = &access.pointer;
    let needed = pointer.parts().chain(inst.ids().filter(|&id| id != access.operand));
    outline(code, inst, needed, |code, inside| {
        let comparisons = comparisons(code, (place, inside), access, unproved)?;
        let zero = inst.result_type.map(|ty| code.zero(ty)).transpose()?;
        guard(code, &comparisons, zero, |code| {
            if inst.op() == Op::ArrayLength {
                return index_limit(code, (place, inside), pointer, measured_array(code.module, inst)?).map(Some);
            }
            if !(access.is_through_address() && place.wants(Check::AddressOutOfBounds)) {
                inside.rebuild(code, access.operand, pointer);
                return Ok(inside.repeat(code, inst));
            }
            let site = code.recorder.add_site(Check::AddressOutOfBounds, Some(access.kind.access()), place);
            let target = Target::find(code, place, inside, access)?;
            code.recorder.site(site).alignment = promised_alignment(inst);
            if place.options.addressed_buffers == Some(0) {
                return code.report(site, &target.detail()).map(|()| zero);
            }
            let is_allowed = target.is_allowed(code, (place, inside), pointer)?;
            if let Some((result, zero)) = inst.result_id.zip(zero).filter(|_| inst.op() == Op::Load)
                && (code.module.is_pointer(result) || is_number_or_vector(code.module, result))
            {
                let is_refused = code.test(Op::LogicalNot, &[is_allowed]);
                code.when(is_refused, |code| code.report(site, &target.detail()))?;
                target.divert(code, inside, access, is_allowed)?;
                let value = inside.repeat(code, inst).unwrap_or(zero);
                return code.value_or_zero(is_allowed, value).map(Some);
            }
            let report = |code: &mut Builder| code.report(site, &target.detail()).map(|()| zero);
            code.if_else(is_allowed, |code| Ok(inside.repeat(code, inst)), report)
        })
    })
}

fn is_number_or_vector(module: &Module, value: Id) -> bool {
    matches!(module.value_type(value), Ok(Type::Int { .. } | Type::Float { .. } | Type::Vector { count: ..=16, .. }))
}

/// One for the descriptor's index, for each of the `unproved` steps, and for the end of a matrix.
fn comparisons(
    code: &mut Builder,
    (place, inside): (&Place, &Inside),
    access: &MemoryAccess,
    unproved: &[Step],
) -> Result<Vec<Comparison>> {
    let pointer = &access.pointer;
    let kind = access.kind.access();
    let mut all = descriptors::comparisons(code, (place, kind), slice::from_ref(pointer), |id| inside.get(id))?;
    if unproved.is_empty() {
        return Ok(all);
    }
    let site = code.recorder.add_access_site(Check::OutOfBounds, kind, place, code.module, pointer);
    for (nth, step) in unproved.iter().enumerate() {
        let mut length = index_limit(code, (place, inside), pointer, step.bound)?;
        if nth == 0 && code.recorder.mesh_outputs.has(pointer) {
            length = code.mesh_output_length(pointer, length);
        } else if let Some(count) =
            patch_length(code.module, place, pointer).filter(|_| nth == 0 && step.index == pointer.steps[0].index)
        {
            let count = code.uint(count);
            length = least(code, length, count);
        }
        all.push(Comparison::new(code, site, inside.get(step.index), length)?);
    }
    if let Some((matrix, start)) = access.matrix.zip(matrix_start(access)) {
        let length = index_limit(code, (place, inside), pointer, start.bound)?;
        let first = code.low_word(inside.get(start.index))?;
        let last = matrix.last_index(code, inside, first)?;
        all.push(Comparison::new(code, site, last, length)?);
    }
    Ok(all)
}

fn measured_array(module: &Module, inst: &Instruction) -> Result<Bound> {
    let block = module.pointee(inst.id(0))?.1;
    let member = inst.literal(1);
    let array = module.global(block).zip(member).map_or(Id::NONE, |(block, member)| block.id(member as usize));
    let offset = module.decoration_value(block, member, Decoration::Offset).unwrap_or(0);
    Ok(module
        .decoration_value(array, None, Decoration::ArrayStride)
        .map_or(Bound::Unknown, |stride| Bound::Runtime { offset, stride }))
}
