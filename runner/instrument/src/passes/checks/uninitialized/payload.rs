//! Which scalars of a task's payload are unset.
//!
//! No shadow could follow a payload into the mesh stage, so it carries the answer itself: the task
//! stage first fills it with a mark, and a scalar that still holds the mark is unset.

use super::variables::MAX_VALUE_SCALARS;
use crate::analysis::{Granularity, MemoryAccess, Place, scalar_count};
use crate::ir::spirv::{BuiltIn, ExecutionModel, Op, StorageClass};
use crate::ir::{Emitter, Id, Module, Type};
use crate::model::{Check, Result};
use crate::record::{Recorder, built_in};
use crate::rewrite::{Progress, Work, outline_effect, outline_word};
use crate::taint::{Label, Taint, is_tainted};

/// It is finite as a float of either width, since a driver may change a NaN's bits.
const MARK: u32 = 0x7e5a_17c3;

pub(super) fn is_payload(module: &Module, pointer: Id) -> bool {
    module.storage_class(pointer) == Some(StorageClass::TaskPayloadWorkgroupEXT)
}

/// Makes each task stage start by marking all of its payload.
pub(crate) fn mark_payloads(work: &mut Work) -> Result<Progress> {
    let mut progress = Progress::Unchanged;
    for entry in work.entries.clone() {
        let starts_unset = entry.model == ExecutionModel::TaskEXT && !work.options.variables_start_at_zero;
        let payload = entry.interface.iter().find(|&&id| is_payload(&work.module, id));
        let Some(&payload) = payload.filter(|_| starts_unset) else { continue };
        let (_, ty) = work.module.pointee(payload)?;
        work.prepend(entry.function, |code, _| {
            outline_effect(code, [], |code, _| {
                let local = built_in(code, &entry, BuiltIn::LocalInvocationIndex)?[0];
                let is_first = code.test_with(Op::IEqual, local, 0);
                code.when(is_first, |code| fill(code, &[payload], ty))?;
                code.workgroup_barrier();
                Ok(())
            })
        })?;
        progress = Progress::Changed;
    }
    Ok(progress)
}

/// `path` leads from the payload to a part of type `ty`.
fn fill(code: &mut Emitter, path: &[Id], ty: Id) -> Result<()> {
    let fill_part = |code: &mut Emitter, index: Id, ty: Id| fill(code, &[path, &[index]].concat(), ty);
    if let Type::Array { element, length: Some(length) } = code.module.ty(ty)? {
        let count = code.low_word(length)?;
        let nothing = code.uint(0);
        code.fold_up_to(count, nothing, |code, index, _| fill_part(code, index, element).map(|()| nothing))?;
    } else if let Some(part_types) = code.module.part_types(ty)? {
        for (index, part_type) in (0..).zip(part_types) {
            let index = code.uint(index);
            fill_part(code, index, part_type)?;
        }
    } else if can_hold_the_mark(code.module, ty) {
        let pointer_type = code.module.pointer_type(StorageClass::TaskPayloadWorkgroupEXT, ty);
        let pointer = if let [whole] = path { *whole } else { code.value(Op::AccessChain, pointer_type, path) };
        let mark = mark(code, ty);
        code.effect(Op::Store, &[pointer, mark]);
    }
    Ok(())
}

/// A scalar of a byte or two would equal the mark by chance.
fn can_hold_the_mark(module: &Module, scalar_type: Id) -> bool {
    matches!(module.ty(scalar_type), Ok(Type::Int { width: 32 | 64, .. } | Type::Float { width: 32 | 64 }))
}

fn mark(code: &mut Emitter, scalar_type: Id) -> Id {
    let bits = match code.module.scalar_bytes(scalar_type) {
        Some(8) => (u64::from(MARK) << 32 | u64::from(MARK)).into(),
        _ => MARK.into(),
    };
    code.module.declare(Op::Constant, Some(scalar_type), [bits])
}

/// Which scalars are unset in what `access` is about to read from a payload, if that can be told.
pub(super) fn read_taint(
    code: &mut Emitter,
    recorder: &mut Recorder,
    place: &Place,
    access: &MemoryAccess,
) -> Result<Option<Taint>> {
    let (_, ty) = code.module.pointee(access.operand)?;
    let count = scalar_count(code.module, ty)?;
    if count > MAX_VALUE_SCALARS {
        recorder.add_unchecked(Check::UninitializedRead, place, "over 32 scalars of a payload are read at once");
        return Ok(None);
    }
    let mut has_narrow_scalars = false;
    let mask = outline_word(code, access.coordinates(), |code, inside| {
        let (_, in_range) = Granularity::Scalars.locate(code, recorder, (place, inside), access)?;
        let all_set = code.uint(0);
        let look = |code: &mut Emitter| {
            inside.rebuild(code, access.operand, &access.pointer);
            let value = code.load(inside.get(access.operand))?;
            let mut mask = all_set;
            for (bit, scalar) in (0..).zip(scalars_of(code, value)?) {
                if !can_hold_the_mark(code.module, code.module.type_of(scalar)?) {
                    has_narrow_scalars = true;
                    continue;
                }
                let words = code.words_of(scalar)?;
                let tests: Vec<Id> = words.into_iter().map(|word| code.test_with(Op::IEqual, word, MARK)).collect();
                let is_marked = code.all(&tests);
                let own_bit = code.uint(1 << bit);
                let own_bit = code.value_or_zero(is_marked, own_bit)?;
                mask = code.word(Op::BitwiseOr, &[mask, own_bit]);
            }
            Ok(Some(mask))
        };
        code.if_else(in_range, look, |_| Ok(Some(all_set)))
    })?;
    if has_narrow_scalars {
        recorder.add_unchecked(
            Check::UninitializedRead,
            place,
            "only a payload's numbers of 32 or 64 bits are watched",
        );
    }
    Ok(Some(Label::Unset.unpack(code, mask, count)))
}

fn scalars_of(code: &mut Emitter, value: Id) -> Result<Vec<Id>> {
    let Some(parts) = code.parts(value)? else { return Ok(vec![value]) };
    Ok(parts.into_iter().map(|part| scalars_of(code, part)).collect::<Result<Vec<_>>>()?.concat())
}

/// `value` with the mark in each scalar that is unset, so that a copy into a payload stays unset.
/// It takes one of `labels` for each scalar.
pub(super) fn with_marks(code: &mut Emitter, value: Id, labels: &mut std::slice::Iter<Option<Id>>) -> Result<Id> {
    let ty = code.module.type_of(value)?;
    if let Some(parts) = code.parts(value)? {
        let parts = parts.into_iter().map(|part| with_marks(code, part, labels)).collect::<Result<Vec<_>>>()?;
        return Ok(code.value(Op::CompositeConstruct, ty, &parts));
    }
    let label = labels.next().copied().flatten();
    if label.is_none() || !can_hold_the_mark(code.module, ty) {
        return Ok(value);
    }
    let is_unset = is_tainted(code, label);
    let mark = mark(code, ty);
    Ok(code.value(Op::Select, ty, &[is_unset, mark, value]))
}
