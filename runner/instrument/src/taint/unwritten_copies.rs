//! An unwritten value that is only copied to a buffer, as a struct's spare member is. That is no use of it: the copy
//! is unwritten in its turn.

use super::sources::SITE_BITS;
use super::transfer::Taint;
use crate::analysis::{MemoryAccess, Place, can_be_taken_apart, is_move, moves_between_lanes, only_computes};
use crate::ir::spirv::Op;
use crate::model::{Check, Result};
use crate::record::Builder;
use crate::rewrite::written::{MAX_SCALARS, equal_the_poison, mark_unwritten};

/// In a label: the scalar comes of arithmetic on an unwritten one. Its value cannot tell, since as a float the poison
/// absorbs what is added to it.
const COMPUTED: u32 = 1 << SITE_BITS;

/// The `taint` of the result at `place`, marked if that is no longer a copy.
pub(super) fn after_computing(code: &mut Builder, place: &Place, taint: &Taint) -> Result<Taint> {
    let (inst, bits) = (place.inst, code.recorder.taint_sources.unwritten_bits);
    let only_copies = is_move(inst) || moves_between_lanes(inst) || matches!(inst.op(), Op::Select | Op::Bitcast);
    if bits == 0 || only_copies || !only_computes(code.module, inst) {
        return Ok(taint.clone());
    }
    let mut mark = |label| {
        let (of_unwritten, computed) = (code.word_with(Op::BitwiseAnd, label, bits), code.uint(COMPUTED));
        let is_unwritten = code.test_with(Op::INotEqual, of_unwritten, 0);
        code.value_or_zero(is_unwritten, computed).map(|mark| code.word(Op::BitwiseOr, &[label, mark]))
    };
    taint.iter().map(|label| label.map(&mut mark).transpose()).collect()
}

/// What the write at `place` makes observable of its value's `taint`. None if it cannot be such a copy.
pub(super) fn observed_part(
    code: &mut Builder,
    place: &Place,
    access: &MemoryAccess,
    taint: &Taint,
) -> Result<Option<Taint>> {
    let (value, bits) = (place.inst.id(1), code.recorder.taint_sources.unwritten_bits);
    let is_plain_store = place.inst.op() == Op::Store && access.is_to_a_buffer();
    if bits == 0 || !is_plain_store || !can_be_taken_apart(code.module, code.module.type_of(value)?, MAX_SCALARS) {
        return Ok(None);
    }
    let (mut observed, mut are_copies) = (Taint::new(), Vec::new());
    for (&label, is_unchanged) in taint.iter().zip(equal_the_poison(code, value, place.options.poison)?) {
        let excused = label.map(|label| {
            let of_unwritten = code.word_with(Op::BitwiseAnd, label, bits);
            let tests = [is_unchanged, code.test_with(Op::ULessThan, label, COMPUTED)];
            let is_a_copy = code.all(&tests);
            code.value_or_zero(is_a_copy, of_unwritten)
        });
        let excused = excused.transpose()?;
        observed.push(label.zip(excused).map(|(label, excused)| code.word(Op::BitwiseXor, &[label, excused])));
        are_copies.push(excused.map(|excused| code.test_with(Op::INotEqual, excused, 0)));
    }
    if !place.options.approximates(Check::UnwrittenRead) {
        mark_unwritten(code, place, access, &are_copies)?;
    }
    Ok(Some(observed))
}
