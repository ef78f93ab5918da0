//! Names the functions that a matrix instruction has the driver call. No check goes into them: the
//! driver chooses who calls them and how often, and hands them addresses that the host never listed.

use crate::ir::Instruction;
use crate::ir::spirv::Op;
use crate::model::{Check, Result};
use crate::rewrite::{Progress, Work, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let has_any = |inst: &Instruction| work.module.callbacks_in(inst).next().is_some();
    let may_have_any = work.module.globals().iter().any(|inst| inst.op() == Op::TypeCooperativeMatrixKHR);
    if !may_have_any || !work.instructions().any(has_any) {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, place| {
        if code.module.callbacks_in(place.inst).next().is_some() {
            for &check in Check::ALL {
                code.recorder.add_unchecked(check, place, "a function that the driver calls for a matrix runs plain");
            }
        }
        Ok(Progress::Unchanged)
    })
}
