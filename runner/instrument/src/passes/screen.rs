//! What a screening module does in place of recording.
//!
//! Drivers inline the recording code at every site, and then take long to compile and to run it.
//! Here a site only notes itself in a variable, which is written out when the invocation may end.

use foldhash::HashSet;

use super::{Progress, Work, walk};
use crate::Result;
use crate::ir::Emitter;
use crate::ir::spirv::Op;

/// Makes every way out of the shader mark the site of the invocation's latest fault.
pub(super) fn mark_on_leaving(work: &mut Work) -> Result<()> {
    let Some(latest) = work.recorder.latest_fault else { return Ok(()) };
    let mark = Emitter::new(&mut work.module).procedure(0, |code, _| {
        let site = code.load(latest)?;
        let one = code.uint(1);
        let has_faulted = code.test_with(Op::INotEqual, site, 0);
        code.when(has_faulted, |code| work.recorder.update(code, Op::AtomicExchange, site, one))
    })?;
    let entries: HashSet<_> = work.entries.iter().map(|entry| entry.function).collect();
    _ = walk::rewrite(work, |code, _, place| {
        let may_end = match place.inst.op() {
            Op::Return => entries.contains(&place.scope.id),
            Op::Unreachable => true,
            // A driver may never resume an invocation that waits at a barrier which others miss.
            op => matches!(op, Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation | Op::ControlBarrier),
        };
        if may_end {
            code.call(mark, &[])?;
        }
        Ok(Progress::Unchanged)
    })?;
    Ok(())
}
