//! Counts how often each invocation comes to each workgroup barrier.
//!
//! The host compares the counts. A driver may never resume an invocation that waits at a barrier
//! which others have missed, so no shader code can be trusted to notice.

use super::outline::observe;
use super::{Progress, Work, walk};
use crate::identity::InWorkgroup;
use crate::ir::spirv::{Op, Scope};
use crate::ir::{Instruction, Module};
use crate::{Check, Input, Result};

/// Whether `inst` is a barrier at which all of a workgroup meets, or with `Subgroup` a subgroup.
pub(super) fn is_barrier(module: &Module, inst: &Instruction, scope: Scope) -> bool {
    inst.op() == Op::ControlBarrier && module.value(inst.id(0)) == Some(scope as u64)
}

pub(super) fn run(work: &mut Work) -> Result<Progress> {
    let barriers = work.instructions().filter(|inst| is_barrier(&work.module, inst, Scope::Workgroup)).count() as u32;
    if barriers == 0 {
        return Ok(Progress::Unchanged);
    }
    let mut next = 0;
    walk::rewrite(work, |code, recorder, place| {
        if !is_barrier(code.module, place.inst, Scope::Workgroup) {
            return Ok(Progress::Unchanged);
        }
        recorder.add_site(Check::DivergentBarrier, None, place);
        observe(code, [], |code, _| {
            let table = recorder.input(code, Input::Arrivals { barriers })?;
            let has_room = code.test_with(Op::INotEqual, table, 0);
            code.when(has_room, |code| {
                let InWorkgroup { group, local } = recorder.workgroup(code)?;
                let size = recorder.input(code, Input::WorkgroupSize)?;
                let first = code.word(Op::IMul, &[group, size]);
                let invocation = code.word(Op::IAdd, &[first, local]);
                let row = code.step(table, invocation, barriers);
                let word = code.plus(row, next);
                let before = recorder.read(code, word)?;
                let now = code.plus(before, 1);
                recorder.write(code, word, now);
                Ok(())
            })
        })?;
        next += 1;
        Ok(Progress::Unchanged)
    })
}
