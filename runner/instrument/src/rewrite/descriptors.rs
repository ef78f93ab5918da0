//! What checks on arrays of descriptors share: how many are bound, and an index that is safe.

use super::bounds::Comparison;
use super::outline::Inside;
use crate::analysis::Place;
use crate::ir::spirv::Op;
use crate::ir::{Id, Module, Pointer, Type, malformed};
use crate::model::{Access, Check, Input, Result, Slot};
use crate::record::Builder;

pub(crate) fn slot_of(module: &Module, pointer: &Pointer) -> Result<Slot> {
    module.slot(pointer.root).ok_or_else(|| malformed(format!("%{} has no binding", pointer.root)))
}

/// The number that the options give, or else that the module declares for good.
fn known_count(module: &Module, place: &Place, pointer: &Pointer) -> Option<u32> {
    let declared = || match module.ty(module.pointee(pointer.root).ok()?.1).ok()? {
        Type::Array { length, .. } => module.fixed_value(length?)?.try_into().ok(),
        _ => None,
    };
    place.options.descriptor_counts.get(&module.slot(pointer.root)?).copied().or_else(declared)
}

/// The index by which `pointer` picks a descriptor, unless it is sure to be in range.
pub(crate) fn unproved_index(module: &Module, place: &Place, pointer: &Pointer) -> Option<Id> {
    let index = pointer.descriptor_step()?.index;
    let known = module.fixed_value(index).zip(known_count(module, place, pointer));
    known.is_none_or(|(index, count)| !(0..count.into()).contains(&index)).then_some(index)
}

pub(crate) fn count(code: &mut Builder, place: &Place, pointer: &Pointer) -> Result<Id> {
    match known_count(code.module, place, pointer) {
        Some(count) => Ok(code.uint(count)),
        None => code.input(Input::DescriptorCount { slot: slot_of(code.module, pointer)? }),
    }
}

/// `index` as a word if that many descriptors are bound, and otherwise 0.
pub(crate) fn clamped(code: &mut Builder, place: &Place, pointer: &Pointer, index: Id) -> Result<Id> {
    let index = code.low_word(index)?;
    let count = count(code, place, pointer)?;
    let zero = code.uint(0);
    let in_range = code.test(Op::ULessThan, &[index, count]);
    Ok(code.word(Op::Select, &[in_range, index, zero]))
}

/// The same for the index of `pointer`, which is 0 if it picks no descriptor from an array.
pub(crate) fn safe_index(code: &mut Builder, (place, inside): (&Place, &Inside), pointer: &Pointer) -> Result<Id> {
    match pointer.descriptor_step() {
        Some(step) => clamped(code, place, pointer, inside.get(step.index)),
        None => Ok(code.uint(0)),
    }
}

/// A site and a comparison for each of `pointers` that needs one. `value` finds an index in `code`.
pub(crate) fn comparisons(
    code: &mut Builder,
    (place, access): (&Place, Access),
    pointers: &[Pointer],
    value: impl Fn(Id) -> Id,
) -> Result<Vec<Comparison>> {
    let mut comparisons = Vec::new();
    for pointer in pointers.iter().filter(|_| place.wants(Check::DescriptorOutOfBounds)) {
        if let Some(index) = unproved_index(code.module, place, pointer) {
            let site = code.recorder.add_site(Check::DescriptorOutOfBounds, Some(access), place);
            let count = count(code, place, pointer)?;
            comparisons.push(Comparison::new(code, site, value(index), count)?);
        }
    }
    Ok(comparisons)
}

pub(crate) fn needs_guard(module: &Module, place: &Place, pointers: &[Pointer]) -> bool {
    place.wants(Check::DescriptorOutOfBounds)
        && pointers.iter().any(|pointer| unproved_index(module, place, pointer).is_some())
}
