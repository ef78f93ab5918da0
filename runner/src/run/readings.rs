//! What has to be read before a step, which may overwrite it.

use std::rc::Rc;
use std::sync::Arc;

use super::reference::read_inputs;
use crate::base::Failure;
use crate::data::{Array, Expected};
use crate::gpu::Memory;
use crate::plan::{Expectation, PlannedStep, Reference, Region};

/// What an expectation needs besides its target as the step left it. Each is empty where it is not needed.
#[derive(Default)]
pub(super) struct Readings {
    /// The target before the step.
    pub before: Vec<u8>,
    /// What a reference is computed from, and then that reference.
    pub inputs: Vec<Arc<Array>>,
    pub computed: Rc<Expected>,
}

/// For each expectation, what has to be read before its step.
pub(super) fn read_before(step: &PlannedStep, memory: &Memory, is_blessing: bool) -> Result<Vec<Readings>, Failure> {
    let attachments = step.draw().filter(|_| !step.stages.is_empty()).map(|draw| draw.attachments.views());
    let is_drawn_to = |region: &Region| attachments.iter().flatten().any(|view| view.texture == region.texture);
    let read = |Expectation { view, reference, .. }: &Expectation| match reference {
        Reference::Computed(computed) => Ok(Readings { inputs: read_inputs(computed, memory)?, ..Readings::default() }),
        Reference::Golden
            if !is_blessing
                || !view.region().is_some_and(|it| it.form.format.has_color_aspect() && is_drawn_to(it)) =>
        {
            Ok(Readings::default())
        }
        Reference::Unchanged | Reference::Golden => {
            Ok(Readings { before: memory.read_view(view)?, ..Readings::default() })
        }
        Reference::Values(_) | Reference::SameAs(_) => Ok(Readings::default()),
    };
    step.expectations.iter().map(read).collect()
}
