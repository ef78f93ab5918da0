//! Names the places at which a check runs, but may not see a fault.

use crate::analysis::{Place, is_barrier};
use crate::ir::Module;
use crate::ir::spirv::{Op, Scope, StorageClass};
use crate::model::{Check, Result};
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let may_have_any = |op| matches!(op, Op::ConvertUToPtr | Op::Bitcast | Op::PtrAccessChain | Op::ControlBarrier);
    if !work.instructions().any(|inst| may_have_any(inst.op())) {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, recorder, place| {
        let module = &*code.module;
        if computes_an_address(module, place) && place.options.addressed_buffers.is_none_or(|count| count > 1) {
            let reason = "an address that is computed passes if it lands wholly inside any buffer";
            recorder.add_unchecked(Check::AddressOutOfBounds, place, reason);
        }
        if is_barrier(module, place.inst, Scope::Workgroup) && may_be_skipped_in_a_turn(place) {
            let reason =
                "invocations that come to this barrier equally often, but in different iterations, are not told apart";
            recorder.add_unchecked(Check::DivergentBarrier, place, reason);
        }
        Ok(Progress::Unchanged)
    })
}

fn computes_an_address(module: &Module, place: &Place) -> bool {
    let inst = place.inst;
    let is_sum = || [Op::IAdd, Op::ISub].into_iter().any(|op| place.scope.is_made_by(inst.id(0), op));
    let is_address =
        inst.result_id.and_then(|id| module.storage_class(id)) == Some(StorageClass::PhysicalStorageBuffer);
    is_address
        && (inst.op() == Op::PtrAccessChain || (matches!(inst.op(), Op::ConvertUToPtr | Op::Bitcast) && is_sum()))
}

/// Whether the innermost loop around `place` can go round without coming to it.
fn may_be_skipped_in_a_turn(place: &Place) -> bool {
    let scope = place.scope;
    let is_around = |&position: &usize| {
        let inst = &scope.body[position];
        inst.op() == Op::LoopMerge && scope.definition(inst.id(0)).is_some_and(|merge| merge > place.position)
    };
    let Some(merge) = (0..place.position).rfind(is_around) else { return false };
    let (flow, dominators) = (scope.flow(), scope.dominators());
    let (header, own) = (flow.block_at(merge), flow.block_at(place.position));
    let mut latches =
        flow.blocks[header].predecessors.iter().filter(|&&from| from >= header && dominators.dominates(0, from));
    latches.any(|&latch| !dominators.dominates(own, latch))
}
