//! Gives a driver less to compile, which on lavapipe is most of a checked run's time. Each comparison whose result is
//! proved becomes a constant, so the driver drops the code that this dispatch cannot reach.
//!
//! It comes after the checks, so it adds and removes no site.

use crate::analysis::Place;
use crate::ir::Instruction;
use crate::ir::spirv::{Capability, ExecutionMode, LoopControl, Op};
use crate::model::Result;
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    // Such a module has its own way to say what may be assumed of floats.
    let has_own_float_rules = work.module.declared_capabilities().any(|it| it == Capability::FloatControls2);
    if has_own_float_rules || !work.recorder.table.serves_any_check() {
        return Ok(Progress::Unchanged);
    }
    let mut has_decided = false;
    let progress = walk::rewrite(work, |code, place| {
        let inst = place.inst;
        if inst.op() == Op::LoopMerge && has_a_call(place) {
            // Most checks are calls, and each copy of the body would have its own copy of those.
            let operands = [inst.id(0).operand(), inst.id(1).operand(), LoopControl::DONT_UNROLL.into()];
            code.emit(Op::LoopMerge, [None; 2], operands);
        } else if let Some((result, holds)) = inst.result_id.and_then(|id| Some((id, place.facts.comparison(id)?))) {
            let (ty, constant) = (code.module.bool_type(), code.module.boolean(holds));
            code.define(result, Op::CopyObject, ty, &[constant]);
            has_decided = true;
        } else {
            return Ok(Progress::Unchanged);
        }
        Ok(Progress::Changed)
    })?;
    if has_decided {
        preserve_infinities_and_nans(work);
    }
    Ok(progress)
}

/// Whether there is one between the loop's merge instruction, which is at `place`, and its merge block.
fn has_a_call(place: &Place) -> bool {
    let later = place.scope.body[place.position..].iter();
    later.take_while(|inst| inst.result_id != Some(place.inst.id(0))).any(|inst| inst.op() == Op::FunctionCall)
}

/// A decided branch can make a float a constant. A driver could then fold `infinity * 0.0` to 0, and hide what the NaN leads to.
fn preserve_infinities_and_nans(work: &mut Work) {
    let floats = work.module.globals().iter().filter(|inst| inst.op() == Op::TypeFloat);
    // A type with a second operand has another encoding than IEEE's, and no such mode.
    let widths: Vec<u32> = floats.filter(|float| float.operands.len() == 1).filter_map(|it| it.literal(0)).collect();
    for (entry, width) in work.entries.iter().flat_map(|entry| widths.iter().map(move |&width| (entry, width))) {
        let operands = [entry.function.operand(), ExecutionMode::SignedZeroInfNanPreserve.into(), width.into()];
        let mode = Instruction::new(Op::ExecutionMode, None, None, operands);
        if !work.module.execution_modes.contains(&mode) {
            work.module.execution_modes.push(mode);
        }
    }
    work.module.generated.preserves_nans |= !widths.is_empty();
}
