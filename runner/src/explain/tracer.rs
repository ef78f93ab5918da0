//! Running a stage with probes in each history, and replaying what they record.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use shadecheck_instrument::replay::{Goal, Halt, Reference, Replay, Traced, first_windows};
use shadecheck_instrument::shrink::Clues;
use shadecheck_instrument::trace::{Density, PointId, Request, Writer};

use super::history::{History, read_pair};
use super::parts::Value;
use super::planned::Planned;
use super::probed_code::{ProbeChoice, ProbedCode, Traceable, Traceables};
use super::protocol::{Probe, Task};
use super::side::Side;
use super::trail::{Focus, Leg, Suspect};
use super::world::StageWorld;
use crate::base::{Failure, Symptom};

/// The writers that a first run has room for, and that any has.
const LIKELY_WRITERS: u32 = 1 << 10;
const MAX_WRITERS: u32 = 1 << 18;
/// The forms of a shader that are compiled to narrow down where an unprobed difference begins.
const MAX_NARROWINGS: usize = 12;
/// With one side: how far probes may move a float, as a share of it, for that to be the same value still.
pub(super) const SAME_FLOAT_SHARE: f64 = 1e-4;

pub(super) struct Tracer<'a> {
    /// The bad one, and any good one.
    pub histories: &'a [History<'a>],
    pub progress: &'a dyn Fn(String),
    traceables: Traceables,
}

/// Whose invocations are wanted.
#[derive(Clone, Copy)]
pub(super) enum Watch {
    WritersOf(Value),
    /// Those that set an output or a payload.
    Outputs,
    Everything,
    Nobody,
}

/// A stage with probes, for each history.
#[derive(Clone)]
pub(super) struct Probing {
    pub focus: Focus,
    pub fidelity: Fidelity,
    choice: ProbeChoice,
    forms: Vec<(Rc<Traceable>, Rc<ProbedCode>)>,
}

/// Whether the step does with probes what it did without.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fidelity {
    Faithful,
    /// It does not even do the same twice without them.
    Unstable,
    Changed,
}

/// What one run of each history has left.
struct Runs {
    buffers: Vec<Vec<u32>>,
    witnesses: Vec<u64>,
}

impl Probing {
    pub fn traceable(&self) -> &Rc<Traceable> {
        &self.forms[0].0
    }
}

impl<'a> Tracer<'a> {
    pub fn new(histories: &'a [History<'a>], progress: &'a dyn Fn(String)) -> Self {
        Self { histories, progress, traceables: Traceables::default() }
    }

    pub fn planned(&self) -> &'a Planned<'a> {
        self.histories[0].side(1).planned
    }

    pub fn world(&self, history: usize, Focus { step, stage, .. }: Focus) -> StageWorld<'a> {
        let other = self.histories.get(1).filter(|_| history == 0);
        StageWorld::new(&self.histories[history], other, step, stage)
    }

    /// With as many probes as the witness survives.
    pub fn probe(&self, focus: Focus) -> Result<Probing, Failure> {
        let (mut fallback, mut has_quads, layering) = (None, true, self.planned().layering(focus.step));
        for density in [Density::Full, Density::Statements, Density::Sparse] {
            let choice =
                |has_quads| ProbeChoice { density, extra: BTreeSet::new(), has_quads, is_respelled: false, layering };
            let mut attempt = self.try_probes(focus, choice(has_quads));
            if has_quads && attempt.as_ref().is_err_and(|failure| failure.symptom == Symptom::Invalid) {
                has_quads = false;
                attempt = self.try_probes(focus, choice(has_quads));
            }
            match (attempt, &fallback) {
                (Ok(probing), _) if probing.fidelity == Fidelity::Faithful => return Ok(probing),
                (Ok(probing), None) if !self.is_stable(focus)? => {
                    return Ok(Probing { fidelity: Fidelity::Unstable, ..probing });
                }
                (Err(failure), None) if failure.symptom == Symptom::Invalid => return Err(failure),
                (attempt, None | Some(Err(_))) => fallback = Some(attempt),
                (_, Some(Ok(_))) => {}
            }
        }
        fallback.unwrap_or_else(|| Err(Failure::new(Symptom::Invalid, "no probes were tried")))
    }

    fn try_probes(&self, focus: Focus, choice: ProbeChoice) -> Result<Probing, Failure> {
        let mut forms: Vec<(Rc<Traceable>, Rc<ProbedCode>)> = Vec::new();
        for history in self.histories {
            let planned = history.side(focus.step).planned;
            let kernel = &planned.step(focus.step).stages[focus.stage].kernel;
            (self.progress)(format!("tracing `{}` in {}", kernel.shader.name, planned.label(focus.step)));
            let traceable = self.traceables.get(kernel, planned)?;
            let is_unlike = forms.first().is_some_and(|(first, _)| !first.program.is_like(&traceable.program));
            // Another program's points have other numbers.
            let choice = if is_unlike { &ProbeChoice { extra: BTreeSet::new(), ..choice } } else { &choice };
            forms.push((traceable.clone(), traceable.with_probes(choice, planned)?));
        }
        let mut probing = Probing { focus, fidelity: Fidelity::Faithful, choice, forms };
        let runs = self.run(&probing, 0..self.histories.len(), Watch::Nobody, &Request::default())?;
        if !probing.forms.iter().zip(&runs.buffers).all(|((_, code), buffer)| code.layout.passes_self_test(buffer)) {
            return match probing.choice.is_respelled {
                true => Err(Failure::new(Symptom::Invalid, "the driver gets the probes' own arithmetic wrong")),
                false => self.try_probes(focus, ProbeChoice { is_respelled: true, ..probing.choice }),
            };
        }
        if !self.survives(focus, &runs.witnesses)? {
            probing.fidelity = Fidelity::Changed;
        }
        Ok(probing)
    }

    /// Whether the witness is as wrong in runs that gave `seen`, one for each history.
    fn survives(&self, focus: Focus, seen: &[u64]) -> Result<bool, Failure> {
        let Some(witness) = focus.witness else { return Ok(true) };
        let (plain, parts) = (read_pair(self.histories, witness, focus.step)?, &self.planned().parts);
        Ok(match *seen {
            [bad, good] => parts.differs_alike(witness, [bad, good], plain),
            [own] if witness.scalar.is_float() => {
                witness.number(own).relative_distance(witness.number(plain[0])) <= SAME_FLOAT_SHARE
            }
            [own] => witness.distance(own, plain[0]) <= if parts.unit(witness).is_some() { 1.0 } else { 0.0 },
            _ => false,
        })
    }

    fn is_stable(&self, focus: Focus) -> Result<bool, Failure> {
        let Some(witness) = focus.witness else { return Ok(true) };
        let again = |history: &History| {
            self.planned().read(&history.side(focus.step).repeat(history.before(focus.step))?, witness)
        };
        self.survives(focus, &self.histories.iter().map(again).collect::<Result<Vec<_>, _>>()?)
    }

    /// `request` says whom to trace, and how many writers to make room for.
    fn run(
        &self,
        probing: &Probing,
        histories: Range<usize>,
        watch: Watch,
        request: &Request,
    ) -> Result<Runs, Failure> {
        let Focus { step, stage, witness } = probing.focus;
        let key = |history: usize| format!("trace-{history}");
        let task = |history: usize| {
            let (traceable, code) = &probing.forms[history];
            let (slots, watched_addresses) = match watch {
                Watch::WritersOf(value) => self.world(history, probing.focus).watches(Some(value)),
                Watch::Everything => self.world(history, probing.focus).watches(None),
                Watch::Outputs | Watch::Nobody => Default::default(),
            };
            let watches_outputs = matches!(watch, Watch::Outputs | Watch::Everything);
            let request = Request { watched_slots: &slots, watched_addresses, watches_outputs, ..*request };
            let (head, words) = code.layout.prepare(&traceable.program, &request);
            let (module, as_storage) = (code.module.clone(), traceable.as_storage.clone());
            let witness = witness.map(|value| (value.part, value.bytes()));
            let probe = Probe { stage, module, as_storage, slot: code.slot, head, words, trace: key(history), witness };
            (self.histories[history].side(step), Task::Trace(self.histories[history].before(step).clone(), probe))
        };
        let answers = Side::ask_each(histories.clone().map(task).collect())?;
        let buffers =
            histories.map(|history| self.planned().store.read_words(&key(history))).collect::<Result<_, _>>()?;
        let witnesses =
            witness.iter().flat_map(|value| answers.iter().map(|answer| value.scalar.read(&answer.witness, 0)));
        Ok(Runs { buffers, witnesses: witnesses.collect() })
    }

    /// For each history, the invocations that write what is watched.
    pub fn writers(&self, probing: &Probing, watch: Watch) -> Result<Vec<Vec<Writer>>, Failure> {
        let mut max_writers = LIKELY_WRITERS;
        loop {
            let runs =
                self.run(probing, 0..self.histories.len(), watch, &Request { max_writers, ..Request::default() })?;
            let found = probing.forms.iter().zip(&runs.buffers).map(|((_, code), buffer)| code.layout.writers(buffer));
            let (writers, counts): (Vec<_>, Vec<u32>) = found.unzip();
            match counts.into_iter().max() {
                Some(most) if most > max_writers && max_writers == LIKELY_WRITERS => {
                    max_writers = most.saturating_add(most / 8).min(MAX_WRITERS)
                }
                _ => return Ok(writers),
            }
        }
    }

    /// Replays the suspect. Where the difference begins among values with no probe, it adds those that do not hide it.
    pub fn leg(&self, probing: &Probing, suspect: &Suspect, goal: Goal) -> Result<Leg, Failure> {
        let mut leg = self.replay(probing, suspect, goal)?;
        let (mut choice, mut hiding, mut at_once) = (probing.choice.clone(), BTreeSet::new(), usize::MAX);
        for _ in (0..MAX_NARROWINGS).filter(|_| probing.fidelity == Fidelity::Faithful) {
            let unprobed = leg.origin().into_iter().flat_map(|origin| &origin.unprobed);
            let added: Vec<PointId> =
                unprobed.filter(|point| !hiding.contains(*point)).take(at_once).copied().collect();
            if added.is_empty() {
                break;
            }
            let denser = ProbeChoice { extra: choice.extra.iter().chain(&added).copied().collect(), ..choice };
            let faithful =
                self.try_probes(probing.focus, denser.clone()).ok().filter(|it| it.fidelity == Fidelity::Faithful);
            match faithful
                .and_then(|it| self.replay(&it, suspect, goal).ok())
                .filter(|closer| closer.origin().is_some())
            {
                Some(closer) => (leg, choice) = (closer, denser),
                None if added.len() == 1 => (_, at_once) = (hiding.insert(added[0]), usize::MAX),
                None => at_once = added.len() / 2,
            }
        }
        Ok(leg)
    }

    fn replay(&self, probing: &Probing, suspect: &Suspect, goal: Goal) -> Result<Leg, Failure> {
        // With the difference gone, all that can be shown is what the value is made of.
        let histories = 0..if probing.fidelity == Fidelity::Changed { 1 } else { self.histories.len() };
        let (bad, unit, lanes) = (probing.traceable(), suspect.unit, suspect.lanes());
        let windows = first_windows(bad.program.lanes(), &lanes);
        let traces = |histories: Range<usize>, windows: &[Range<u32>]| {
            let request = Request { unit, windows, ..Request::default() };
            self.run(probing, histories, Watch::Nobody, &request).map(|runs| runs.buffers)
        };
        let mut buffers = traces(histories.clone(), &windows)?;
        let units_with_id =
            probing.forms.iter().zip(&buffers).map(|((_, code), it)| code.layout.units_with_id(it)).collect();
        let worlds: Vec<StageWorld> = histories.map(|history| self.world(history, probing.focus)).collect();
        let failure = RefCell::new(None);
        let refill = |history: usize, windows: &[Range<u32>]| {
            let trace = traces(history..history + 1, windows);
            trace.map(|mut only| only.remove(0)).map_err(|own| (failure.replace(Some(own)), Halt::NoTrace).1)
        };
        let [mut refill_bad, mut refill_good] =
            [0, 1].map(|history| move |windows: &[Range<u32>]| refill(history, windows));
        let mut traced = |history: usize, refill| {
            let (traceable, code) = &probing.forms[history];
            let zeroes_shared_memory = traceable.kernel.shader.starts_variables_at_zero();
            let buffer = std::mem::take(&mut buffers[history]);
            Traced {
                program: &traceable.program,
                probes: &code.probes,
                world: &worlds[history],
                buffer,
                refill,
                zeroes_shared_memory,
            }
        };
        let reference = match worlds.get(1).map(|_| traced(1, &mut refill_good)) {
            None => Ok(Reference::Host),
            Some(good) if good.program.is_like(&bad.program) => Ok(Reference::Trace(good)),
            Some(good) => Replay::new(good, Reference::Host, lanes.clone(), goal)
                .and_then(Replay::named_stores)
                .map(Reference::Stores),
        };
        let replay = reference.and_then(|reference| Replay::new(traced(0, &mut refill_bad), reference, lanes, goal));
        let run = |mut replay: Replay| {
            replay.keeps_history = self.planned().tools.options.wants_clues;
            replay.run()
        };
        match replay.and_then(run) {
            Ok(mut finding) => Ok(Leg {
                clues: finding.history.take().map(|history| Arc::new(Clues::new(&bad.program, &finding, &history))),
                focus: probing.focus,
                traceable: bad.clone(),
                suspect: suspect.clone(),
                finding,
                units_with_id,
            }),
            Err(Halt::Lost(why)) => {
                Err(Failure::new(Symptom::Invalid, format!("the replay of `{}` {why}", bad.kernel.shader.name)))
            }
            Err(Halt::NoTrace) => {
                Err(failure.take().unwrap_or_else(|| Failure::new(Symptom::Invalid, "a trace is missing")))
            }
        }
    }
}
