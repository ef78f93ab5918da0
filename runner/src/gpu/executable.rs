//! The seam between a run and the device. A run sees nothing of how a step is bound or submitted.

use std::rc::Rc;

use shadecheck_instrument::RecordBuffer;

use super::{DeviceTimer, Gpu, Memory, Pipelines};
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
    /// Whether its pipeline has been made, or it needs none.
    fn is_compiled(&self, pipelines: &Pipelines) -> bool;

    fn compile(&self, gpu: &Gpu, pipelines: &mut Pipelines) -> Result<(), Stop>;

    /// Runs it to its end, and gives what the record buffers hold then.
    fn run(&self, memory: &Memory, work: &Submission, pipelines: &mut Pipelines) -> Result<Vec<Vec<u32>>, Stop>;
}

/// What one execution of a step is given.
#[derive(Clone, Copy)]
pub(crate) struct Submission<'a> {
    pub step: &'a PlannedStep<'a>,
    pub push: &'a [u8],
    /// For an indirect step, what its buffer holds.
    pub indirect: &'a [u32],
    /// For each stage that has one.
    pub records: &'a [Option<RecordBuffer>],
    /// Whether a software driver is first made to finish compiling, by a dispatch of no workgroups, or a draw of one
    /// primitive and no pixels.
    pub warms_up: bool,
    /// Called after any warm-up, just before the step's commands are recorded.
    pub on_start: &'a dyn Fn(),
    pub timer: Option<&'a DeviceTimer>,
}

impl<'a> Submission<'a> {
    pub fn new(
        step: &'a PlannedStep,
        push: &'a [u8],
        indirect: &'a [u32],
        records: &'a [Option<RecordBuffer>],
    ) -> Self {
        Self { step, push, indirect, records, warms_up: false, on_start: &|| {}, timer: None }
    }
}
