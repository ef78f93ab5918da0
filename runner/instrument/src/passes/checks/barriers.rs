//! Counts how often each invocation comes to each workgroup barrier.
//!
//! The host compares the counts. A driver may never resume an invocation that waits at a barrier
//! which others have missed, so no shader code can be trusted to notice.

use crate::analysis::is_barrier;
use crate::ir::spirv::{ExecutionModel, Op, Scope};
use crate::ir::{EntryPoint, Instruction, Module};
use crate::model::{Check, Input, Result};
use crate::record::InWorkgroup;
use crate::rewrite::{Progress, Work, outline_effect, walk};

/// All of a task workgroup has to launch its meshes together.
fn is_a_meeting(module: &Module, inst: &Instruction) -> bool {
    is_barrier(module, inst, Scope::Workgroup) || inst.op() == Op::EmitMeshTasksEXT
}

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let is_alone = |entry: &EntryPoint| {
        entry.model == ExecutionModel::TaskEXT && work.module.fixed_workgroup_size(entry) == Some([1; 3])
    };
    if work.entries.iter().all(is_alone) {
        return Ok(Progress::Unchanged);
    }
    let barriers = work.instructions().filter(|inst| is_a_meeting(&work.module, inst)).count() as u32;
    if barriers == 0 {
        return Ok(Progress::Unchanged);
    }
    let mut next = 0;
    walk::rewrite(work, |code, recorder, place| {
        if !is_a_meeting(code.module, place.inst) {
            return Ok(Progress::Unchanged);
        }
        recorder.add_site(Check::DivergentBarrier, None, place);
        outline_effect(code, [], |code, _| {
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
