//! A case joined with its compiled shaders: every name resolved and every value in bytes.
//! Whatever is wrong with a case is found here, before a device sees any of it.

mod bindings;
mod buffers;
mod expectations;
mod library;
mod parameters;

use std::rc::Rc;

pub(crate) use self::bindings::{Binding, BufferRange};
pub(crate) use self::buffers::Buffer;
pub(crate) use self::expectations::{Expectation, Reference, View};
pub(crate) use self::library::Library;
use crate::case::Case;
use crate::case::step::{ActionSpec, Step};
use crate::shader::{Kernel, Stage};
use crate::source::{At, Problem};
use crate::verdict::Stop;

pub(crate) struct Plan<'a> {
    pub buffers: Vec<Buffer>,
    pub steps: Vec<PlannedStep<'a>>,
}

pub(crate) struct PlannedStep<'a> {
    pub spec: &'a Step,
    pub action: Action,
    pub stages: Vec<BoundKernel>,
    /// Empty when no stage uses push constants.
    pub push: Vec<u8>,
    pub expectations: Vec<Expectation>,
}

/// An entry point, and what each resource that it uses is bound to.
pub(crate) struct BoundKernel {
    pub kernel: Rc<Kernel>,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Dispatch([u32; 3]),
    DispatchIndirect(BufferRange),
}

/// A buffer's position in its case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BufferId(pub usize);

impl BufferId {
    fn named(case: &Case, name: &At<String>) -> Result<Self, Problem> {
        let names = || case.buffers.iter().map(|buffer| &buffer.name.value);
        let unknown = || Problem::unknown(&name.span, "buffer", &name.value, names());
        names().position(|known| *known == name.value).map(Self).ok_or_else(unknown)
    }
}

impl<'a> Plan<'a> {
    pub fn new(case: &'a Case, library: &mut Library) -> Result<Self, Stop> {
        let kernels =
            case.steps.iter().map(|step| library.kernels(step, &[Stage::Compute])).collect::<Result<Vec<_>, _>>()?;
        library.require_all_used()?;
        let wired = case.steps.iter().zip(&kernels).map(|(step, kernels)| bindings::wire(case, step, kernels));
        let wired = wired.collect::<Result<Vec<_>, _>>()?;
        let mut buffers = buffers::fill(case, &kernels, &wired)?;
        let mut steps = Vec::new();
        for ((spec, kernels), wires) in case.steps.iter().zip(kernels).zip(wired) {
            require_recordable(spec, &kernels)?;
            let push = parameters::push_constants(spec, &kernels)?;
            let stages = bindings::bind(kernels, wires, &mut buffers)?;
            let expectations = expectations::resolve(case, spec, &buffers)?;
            steps.push(PlannedStep { spec, action: action(case, spec, &buffers)?, stages, push, expectations });
        }
        Ok(Self { buffers, steps })
    }
}

fn require_recordable(step: &Step, kernels: &[Rc<Kernel>]) -> Result<(), Problem> {
    let names = || kernels.iter().map(|kernel| &kernel.shader.name);
    match step
        .records
        .iter()
        .filter_map(|record| record.shader.as_ref())
        .find(|name| !names().any(|it| *it == name.value))
    {
        Some(name) => Err(Problem::unknown(&name.span, "shader of this step", &name.value, names())),
        None => Ok(()),
    }
}

fn action(case: &Case, step: &Step, buffers: &[Buffer]) -> Result<Action, Problem> {
    match &step.action {
        ActionSpec::Dispatch(groups) => Ok(Action::Dispatch(groups.value)),
        ActionSpec::DispatchIndirect { buffer: name, offset } => {
            let buffer = BufferId::named(case, name)?;
            let size = buffers[buffer.0].bytes.len() as u64;
            if !offset.is_multiple_of(4) || offset.saturating_add(12) > size {
                let need = "an indirect dispatch reads 12 bytes at a multiple of 4";
                return Err(name.problem(format!("{need}; this buffer has {size} bytes, and the offset is {offset}")));
            }
            Ok(Action::DispatchIndirect(BufferRange { buffer, offset: *offset, size: 12, padded_size: 12 }))
        }
    }
}
