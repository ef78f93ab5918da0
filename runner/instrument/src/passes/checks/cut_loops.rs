//! Notices a driver that has ended loops by itself, before `runaway-loop` could count to its limit.
//!
//! Such a driver has one allowance of iterations for all of a shader's loops, and once that is spent
//! every loop ends after one. So each invocation finishes with a loop of two, and counts them.

use foldhash::HashSet;

use crate::ir::spirv::Op;
use crate::model::{Check, Input, Result};
use crate::rewrite::{Progress, Work, outline_effect, walk};

/// Such a driver allows more iterations than this, with room for each loop's last test and for the checks' own loops.
const SURELY_UNCUT: u64 = 1 << 14;

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let table = &work.recorder.table;
    // Loops that are proved to stay below `loop_limit` have no site, and the other checks still miss what a cut leaves out.
    let may_be_cut = table.sites.iter().any(|site| site.kind == Check::RunawayLoop)
        || (!table.sites.is_empty() && work.facts.all_iterations.is_some_and(|most| most >= SURELY_UNCUT));
    if !work.options.driver_cuts_loops || !may_be_cut {
        return Ok(Progress::Unchanged);
    }
    let word = work.recorder.allocate(1);
    work.recorder.table.overruns.push((word, Check::RunawayLoop));
    let entries: HashSet<_> = work.entries.iter().map(|entry| entry.function).collect();
    walk::rewrite(work, |code, place| {
        let ends_invocation = match place.inst.op() {
            Op::Return => entries.contains(&place.scope.id),
            op => {
                matches!(op, Op::EmitMeshTasksEXT | Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation)
            }
        };
        if ends_invocation {
            outline_effect(code, [], |code, _| {
                let two = code.input(Input::Two)?;
                let none = code.uint(0);
                let turns = code.fold_up_to(two, none, |code, _, so_far| Ok(code.plus(so_far, 1)))?;
                let was_cut = code.test_with(Op::INotEqual, turns, 2);
                code.when(was_cut, |code| code.set_flag(word))
            })?;
        }
        Ok(Progress::Unchanged)
    })
}
