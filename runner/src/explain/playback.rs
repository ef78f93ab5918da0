//! A plain run of a test on one side, a step at a time. `record` cuts single draws out of that.

use std::rc::Rc;

use shadecheck_instrument::trace::Footprint;

use super::inquiry::Participant;
use super::planned::with_plan;
use super::probed_code::Traceables;
use super::protocol::{Key, Order, Probe, State, Task};
use super::side::Side;
use crate::base::{Failure, Symptom};
use crate::suite::Test;

/// It keeps only the present contents, since a frame can have thousands of large pictures.
pub(crate) struct Playback<'a> {
    side: Side<'a>,
    state: State,
}

/// What steps have left in a buffer, or in one level of a texture. Equal ones have equal contents.
#[derive(Clone, PartialEq)]
pub(crate) struct Version(usize, Key);

/// Gives `then` the test before its first step.
pub(crate) fn with_playback<T>(
    test: &Test,
    own: Participant,
    then: impl FnOnce(Playback) -> Result<T, Failure>,
) -> Result<T, Failure> {
    own.link.send(Order(Task::Describe));
    let answer = own.link.receive().and_then(|reply| reply.0)?;
    with_plan((test, own.options), &answer.device, &drop, |planned| {
        then(Playback { side: Side::new(planned, own.link, false, answer.addressed.clone()), state: State::default() })
    })
}

impl Playback<'_> {
    /// Goes on until so many steps have run.
    pub fn run_to(&mut self, steps: usize) -> Result<(), Failure> {
        while self.state.steps_run < steps {
            let next = self.side.repeat(&self.state)?;
            let is_stale = |key: &&Key| next.contents.values().all(|own| own != *key);
            self.state.contents.values().filter(is_stale).for_each(|key| self.side.planned.store.remove(key));
            self.state = next;
        }
        Ok(())
    }

    /// Absent until a step can have written it.
    fn version(&self, part: Option<usize>) -> Option<Version> {
        Some(Version(part?, self.state.contents.get(&part?)?.clone()))
    }

    pub fn buffer(&self, name: &str) -> Option<Version> {
        self.version(self.side.planned.plan.resources.buffers.iter().position(|it| it.name == name))
    }

    pub fn level(&self, name: &str, level: u32, is_stencil: bool) -> Option<Version> {
        let (texture, parts) = (
            self.side.planned.plan.resources.textures.iter().position(|it| it.name == name)?,
            &self.side.planned.parts,
        );
        self.version(if is_stencil { parts.stencil(texture, level) } else { parts.level(texture, level) })
    }

    /// Of a present version. Texels are as a case writes them.
    pub fn contents(&self, version: &Version) -> Result<Rc<Vec<u8>>, Failure> {
        self.side.planned.contents(&self.state, version.0)
    }

    /// By the name of each addressed buffer, whether the next step accesses each of its words through an address.
    pub fn footprint(&self) -> Result<Vec<(&str, Vec<bool>)>, Failure> {
        let (side, step, buffers) = (&self.side, self.state.steps_run + 1, &self.side.planned.plan.resources.buffers);
        let addressed = side.addressed.borrow().clone();
        let mut all: Vec<_> = addressed
            .iter()
            .map(|it| (&*buffers[it.identity].name, vec![false; it.bytes.div_ceil(4) as usize]))
            .collect();
        for (stage, own) in self.side.planned.step(step).stages.iter().enumerate() {
            let traceable = Traceables::default().get(&own.kernel, self.side.planned)?;
            let footprint = Footprint::new(&traceable.program, &addressed)
                .map_err(|error| Failure::new(Symptom::Invalid, error.to_string()))?;
            let trace = "footprint".to_owned();
            let probe = Probe {
                stage,
                module: self.side.planned.store.add(bytemuck::cast_slice(&footprint.words))?,
                as_storage: traceable.as_storage.clone(),
                slot: footprint.slot,
                head: footprint.head.clone(),
                words: footprint.length,
                trace: trace.clone(),
                witness: None,
            };
            Side::ask_each(vec![(side, Task::Trace(self.state.clone(), probe))])?;
            let after = self.side.planned.store.read_words(&trace)?;
            for ((_, reached), marks) in all.iter_mut().zip(footprint.marks(&after)) {
                reached.iter_mut().zip(marks).for_each(|(is_reached, &mark)| *is_reached |= mark != 0);
            }
        }
        Ok(all)
    }
}
