//! What the parent asks of a side's worker. Anything large goes through [the store](super::store).

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::{AddressedBuffer, Slot};

use crate::base::Failure;
use crate::gpu::Gpu;
use crate::shader::needs::MatrixProduct;

/// The way to one side's worker. A failure is that of the worker, which is started anew for the next order.
pub trait Link {
    /// Returns at once.
    fn send(&self, order: Order);
    /// Waits for the reply to the latest order.
    fn receive(&self) -> Result<Reply, Failure>;
}

/// One thing for a worker to do.
#[derive(Serialize, Deserialize)]
pub struct Order(pub(super) Task);

/// What has come of an [`Order`].
#[derive(Serialize, Deserialize)]
pub struct Reply(pub(super) Result<Answer, Failure>);

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    Describe,
    /// Runs the step that follows this state, as an application would.
    Run(State),
    /// The same, with probes in one stage.
    Trace(State, Probe),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Answer {
    pub device: Device,
    pub addressed: Vec<AddressedBuffer>,
    /// After [`Task::Run`].
    pub state: State,
    /// After [`Task::Trace`]: the bytes of [`Probe::witness`].
    pub witness: Vec<u8>,
}

/// The name of a file in the store.
pub(super) type Key = String;

/// All of a case's memory between two steps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct State {
    pub steps_run: usize,
    /// By part. The others have their first contents.
    pub contents: BTreeMap<usize, Key>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Probe {
    /// Its position in the step.
    pub stage: usize,
    pub module: Key,
    /// Uniform buffers that the module reads as storage buffers.
    pub as_storage: Vec<Slot>,
    /// The trace buffer: where it is bound, its first words, its length, and where it is to be left.
    pub slot: Slot,
    pub head: Vec<u32>,
    pub words: usize,
    pub trace: Key,
    /// A part, and the bytes of it that are wanted afterwards.
    pub witness: Option<(usize, Range<usize>)>,
}

/// What a plan and its code depend on.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Device {
    pub usual_subgroup_size: Option<u32>,
    pub matrix_products: Vec<MatrixProduct>,
    pub takes_spirv: bool,
}

impl Device {
    pub fn of(gpu: &Gpu) -> Self {
        let matrix_products = gpu.matrix_products().to_vec();
        Self { usual_subgroup_size: gpu.usual_subgroup_size(), matrix_products, takes_spirv: gpu.takes_spirv() }
    }
}
