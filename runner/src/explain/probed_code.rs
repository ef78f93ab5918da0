//! Each shader as a program to replay, and as modules with probes. Each is made once.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use shadecheck_instrument::trace::{Density, Layering, PointId, Probed, Probes, Program, TraceLayout};
use shadecheck_instrument::{Error, Options, Slot};

use super::planned::Planned;
use super::protocol::Key;
use crate::base::{Failure, Symptom};
use crate::run::failure_of;
use crate::shader::{Kernel, KernelId, execution_model, validate_pass};

pub(super) struct Traceable {
    pub kernel: Rc<Kernel>,
    pub program: Program,
    /// Uniform buffers that it reads as storage buffers.
    pub as_storage: Vec<Slot>,
    forms: RefCell<Vec<Rc<ProbedCode>>>,
}

pub(super) struct ProbedCode {
    pub probes: Probes,
    pub layout: TraceLayout,
    pub module: Key,
    /// That of the trace buffer.
    pub slot: Slot,
}

/// Which values get probes.
#[derive(Clone)]
pub(super) struct ProbeChoice {
    pub density: Density,
    pub extra: BTreeSet<PointId>,
    /// Whether a derivative's operand is recorded for its whole quad, which takes subgroup operations.
    pub has_quads: bool,
    pub is_respelled: bool,
    pub layering: Layering,
}

#[derive(Default)]
pub(super) struct Traceables(RefCell<HashMap<KernelId, Rc<Traceable>>>);

fn cannot_trace(kernel: &Kernel, error: Error) -> Failure {
    let why = match error {
        Error::Malformed(why) | Error::Limit(why) => why,
        other => other.to_string(),
    };
    Failure::new(Symptom::Invalid, format!("the shader `{}` cannot be traced: {why}", kernel.shader.name))
}

impl Traceables {
    pub fn get(&self, kernel: &Rc<Kernel>, planned: &Planned) -> Result<Rc<Traceable>, Failure> {
        if let Some(known) = self.0.borrow().get(&kernel.id()) {
            return Ok(known.clone());
        }
        let mut options = Options::new(BTreeSet::new());
        kernel.shader.leave_out_what_is_defined(&mut options);
        let with_lines = kernel.to_be_checked(&options, !planned.device.takes_spirv);
        let (module, as_storage) = with_lines.map_err(|stop| failure_of(stop, planned.source))?;
        let program = Program::new(module, execution_model(kernel.stage), &kernel.entry, options.shifts_are_defined)
            .map_err(|it| cannot_trace(kernel, it))?;
        let traceable = Rc::new(Traceable { kernel: kernel.clone(), program, as_storage, forms: RefCell::default() });
        Ok(self.0.borrow_mut().entry(kernel.id()).or_insert(traceable).clone())
    }
}

impl Traceable {
    pub fn with_probes(&self, choice: &ProbeChoice, planned: &Planned) -> Result<Rc<ProbedCode>, Failure> {
        let mut probes = Probes::new(&self.program, choice.density, &choice.extra, choice.has_quads);
        (probes.is_respelled, probes.layering) = (choice.is_respelled, choice.layering);
        if let Some(known) = self.forms.borrow().iter().find(|form| form.probes == probes) {
            return Ok(known.clone());
        }
        let Probed { words, slot } =
            Probed::new(&self.program, &probes).map_err(|it| cannot_trace(&self.kernel, it))?;
        if planned.tools.options.trace {
            let validator =
                validate_pass(planned.tools, &self.program.words()).map_err(|stop| failure_of(stop, planned.source))?;
            let broken = |message| cannot_trace(&self.kernel, Error::BrokenByPass { pass: "probes", message });
            validator.map_or(Ok(()), |mut validate| validate(&words)).map_err(broken)?;
        }
        let (layout, module) =
            (TraceLayout::new(&self.program, &probes), planned.store.add(bytemuck::cast_slice(&words))?);
        let code = Rc::new(ProbedCode { probes, layout, module, slot });
        self.forms.borrow_mut().push(code.clone());
        Ok(code)
    }
}
