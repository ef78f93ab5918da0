//! Replaces the integers and comparisons whose values are proved with constants, so that a driver drops the code that
//! this dispatch cannot reach. On a software driver, compiling that code is most of a checked run's time.
//!
//! It comes after the checks, so that it changes no site and no taint.

use crate::analysis::Place;
use crate::ir::spirv::{LoopControl, Op};
use crate::model::Result;
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if !work.recorder.table.serves_any_check() {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, _, place| {
        let inst = place.inst;
        if inst.op() == Op::LoopMerge {
            let control = if may_hold_checks(place) { LoopControl::DONT_UNROLL } else { LoopControl::NONE };
            code.emit(Op::LoopMerge, [None; 2], [inst.id(0).operand(), inst.id(1).operand(), control.into()]);
            return Ok(Progress::Changed);
        }
        let Some((result, ty)) = inst.result_id.zip(inst.result_type) else { return Ok(Progress::Unchanged) };
        let is_an_input =
            matches!(inst.op(), Op::Load | Op::CompositeExtract) && code.module.components_of(result) == 1;
        let constant = match (place.facts.comparison(result), place.facts.constant(result)) {
            (Some(holds), _) => code.module.boolean(holds),
            (_, Some(value)) if is_an_input => code.module.integer(ty, value.cast_signed())?,
            _ => return Ok(Progress::Unchanged),
        };
        code.define(result, Op::CopyObject, ty, &[constant]);
        Ok(Progress::Changed)
    })
}

/// Whether the loop whose merge instruction is at `place` has a call. Unrolling it would copy the checks in it.
/// Any other loop loses its hints, since one whose limit has become a constant might be unrolled however long it is.
fn may_hold_checks(place: &Place) -> bool {
    let later = place.scope.body[place.position..].iter();
    later.take_while(|inst| inst.result_id != Some(place.inst.id(0))).any(|inst| inst.op() == Op::FunctionCall)
}
