//! Records reaching an `OpUnreachable`, and returns in its place.
//!
//! Screening needs that return even where the check is off: a driver may drop all that leads to an `OpUnreachable`, and the
//! bits of screened sites with it.

use foldhash::HashSet;

use crate::ir::Id;
use crate::ir::spirv::Op;
use crate::model::{Check, Result};
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let is_needed = work.options.screening || work.options.checks.contains(&Check::Unreachable);
    if !is_needed || !work.instructions().any(|inst| inst.op() == Op::Unreachable) {
        return Ok(Progress::Unchanged);
    }
    let mut reachable = (Id::NONE, HashSet::default());
    walk::rewrite(work, |code, place| {
        if place.inst.op() != Op::Unreachable {
            return Ok(Progress::Unchanged);
        }
        let flow = place.scope.flow();
        if reachable.0 != place.scope.id {
            reachable = (place.scope.id, flow.reached_from(0, &[]));
        }
        // Compilers end a merge block that nothing branches to in this way.
        if !reachable.1.contains(&flow.block_at(place.position)) {
            return Ok(Progress::Unchanged);
        }
        if place.wants(Check::Unreachable) {
            let site = code.recorder.add_site(Check::Unreachable, None, place);
            code.recorder.site(site).location = place.lines.latest_location();
            code.report(site, &[])?;
        }
        code.leave(place.scope.id).map(|()| Progress::Changed)
    })
}
