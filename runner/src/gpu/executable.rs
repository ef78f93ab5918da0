//! The seam between a run and the device. A run sees nothing of how a step is bound or submitted.

use std::rc::Rc;

use shadecheck_instrument::RecordBuffer;

use super::{Memory, Pipelines};
use crate::base::Stop;
use crate::plan::PlannedStep;
use crate::shader::{Checked, Code};

/// One stage's code, to be linked.
pub(crate) enum StageInput {
    Plain(Code),
    Checked(Rc<Checked>),
}

/// A step in the form that one run executes.
#[derive(Clone)]
pub(crate) struct Linked {
    pub executable: Rc<dyn Executable>,
    /// One for each stage.
    pub checked: Vec<Option<Rc<Checked>>>,
    pub has_spirv: bool,
}

impl Linked {
    /// Whether it does more than prove that it ran.
    pub fn has_checks(&self) -> bool {
        self.checked.iter().flatten().any(|checked| checked.has_checks())
    }
}

/// A way to run one step.
pub(crate) trait Executable {
    /// Runs it to its end, and gives what the record buffers hold then.
    fn run(&self, memory: &Memory, work: &Submission, pipelines: &mut Pipelines) -> Result<Vec<Vec<u32>>, Stop>;
}

/// What one execution of a step is given.
pub(crate) struct Submission<'a> {
    pub step: &'a PlannedStep<'a>,
    pub push: &'a [u8],
    /// For an indirect step, what its buffer holds.
    pub indirect: &'a [u32],
    /// For each stage that has one.
    pub records: &'a [Option<RecordBuffer>],
}
