//! A plain run of a whole test on one side, with what each step has left. `record` cuts single draws out of that.

use std::rc::Rc;

use shadecheck_instrument::trace::Footprint;

use super::history::History;
use super::inquiry::Participant;
use super::planned::{Planned, with_plan};
use super::probed_code::Traceables;
use super::protocol::{Order, Probe, Task};
use super::side::Side;
use crate::base::{Failure, Symptom};
use crate::suite::Test;

pub(crate) struct Playback<'a> {
    planned: &'a Planned<'a>,
    history: History<'a>,
}

/// Runs every step, and gives the outcome to `then`.
pub(crate) fn with_playback<T>(
    test: &Test,
    own: Participant,
    then: impl FnOnce(&Playback) -> Result<T, Failure>,
) -> Result<T, Failure> {
    own.link.send(Order(Task::Describe));
    let answer = own.link.receive().and_then(|reply| reply.0)?;
    with_plan((test, own.options), &answer.device, &drop, |planned| {
        let sides = [Side::new(planned, own.link, false, answer.addressed.clone())];
        let history = History::of_each(&sides, planned.plan.steps.len())?.remove(0);
        then(&Playback { planned, history })
    })
}

impl Playback<'_> {
    /// Absent until a step can have written it.
    fn contents(&self, part: Option<usize>, steps_run: usize) -> Result<Option<Rc<Vec<u8>>>, Failure> {
        let state = &self.history.states[steps_run];
        part.filter(|part| state.contents.contains_key(part)).map(|part| self.planned.contents(state, part)).transpose()
    }

    pub fn buffer(&self, name: &str, steps_run: usize) -> Result<Option<Rc<Vec<u8>>>, Failure> {
        self.contents(self.planned.plan.resources.buffers.iter().position(|it| it.name == name), steps_run)
    }

    /// As a case writes them.
    pub fn texels(
        &self,
        (name, level, is_stencil): (&str, u32, bool),
        steps_run: usize,
    ) -> Result<Option<Rc<Vec<u8>>>, Failure> {
        let (texture, parts) =
            (self.planned.plan.resources.textures.iter().position(|it| it.name == name), &self.planned.parts);
        self.contents(
            texture.and_then(|it| if is_stencil { parts.stencil(it, level) } else { parts.level(it, level) }),
            steps_run,
        )
    }

    /// By the name of each addressed buffer, whether `step` accesses each of its words through an address.
    pub fn footprint(&self, step: usize) -> Result<Vec<(&str, Vec<bool>)>, Failure> {
        let (side, buffers) = (self.history.side(step), &self.planned.plan.resources.buffers);
        let addressed = side.addressed.borrow().clone();
        let mut all: Vec<_> = addressed
            .iter()
            .map(|it| (&*buffers[it.identity].name, vec![false; it.bytes.div_ceil(4) as usize]))
            .collect();
        for (stage, own) in self.planned.step(step).stages.iter().enumerate() {
            let traceable = Traceables::default().get(&own.kernel, self.planned)?;
            let footprint = Footprint::new(&traceable.program, &addressed)
                .map_err(|error| Failure::new(Symptom::Invalid, error.to_string()))?;
            let trace = "footprint".to_owned();
            let probe = Probe {
                stage,
                module: self.planned.store.add(bytemuck::cast_slice(&footprint.words))?,
                as_storage: traceable.as_storage.clone(),
                slot: footprint.slot,
                head: footprint.head.clone(),
                words: footprint.length,
                trace: trace.clone(),
                witness: None,
            };
            Side::ask_each(vec![(side, Task::Trace(self.history.before(step).clone(), probe))])?;
            let after = self.planned.store.read_words(&trace)?;
            for ((_, reached), marks) in all.iter_mut().zip(footprint.marks(&after)) {
                reached.iter_mut().zip(marks).for_each(|(is_reached, &mark)| *is_reached |= mark != 0);
            }
        }
        Ok(all)
    }
}
