//! Following a value backwards, from the invocation that wrote it to those that wrote what that one read.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use itertools::Itertools;
use shadecheck_instrument::replay::{Goal, Hop, Place, Reason, Spot};
use shadecheck_instrument::trace::{Port, Unit, Writer};

use super::history::{History, read_pair};
use super::parts::Value;
use super::tracer::{Fidelity, Probing, Tracer, Watch};
use super::trail::{FixedFunction, Focus, Leg, Root, Suspect, Trail};
use crate::base::Failure;
use crate::plan::{Action, Copying};
use crate::vocabulary::Stage;

/// The most replays in all, and of the invocations that write one value.
const MAX_LEGS: usize = 128;
const MAX_SUSPECTS: usize = 6;
/// The same for the units of a step that are looked through for any fault.
const MAX_SURVEYED: usize = 24;
/// The most fragments of one pixel, or mesh workgroups with one id.
const MAX_UNITS_WITH_ID: u32 = 16;
/// With one side: of the values that one instruction loads, how many are followed.
const MAX_INPUTS_OF_A_LOAD: usize = 4;

/// Absent if what was looked at has no bearing on the value.
pub(super) type Found = Result<Option<Trail>, Failure>;

pub(super) struct Walk<'a> {
    pub tracer: Tracer<'a>,
    /// With one side: the values that a step wrote, and that were not followed.
    pub unfollowed: usize,
    probings: HashMap<Focus, Probing>,
    visited: HashSet<(usize, usize, Suspect, Goal)>,
    legs_left: usize,
}

impl<'a> Walk<'a> {
    pub fn new(tracer: Tracer<'a>) -> Self {
        Self { tracer, unfollowed: 0, probings: HashMap::new(), visited: HashSet::new(), legs_left: MAX_LEGS }
    }

    pub fn has_two_sides(&self) -> bool {
        self.tracer.histories.len() == 2
    }

    /// Whether the two histories differ in `value` after so many steps.
    pub fn differs(&self, value: Value, steps_run: usize) -> Result<bool, Failure> {
        let [bad, good] = read_pair(self.tracer.histories, value, steps_run)?;
        Ok(value.distance(bad, good) > 0.0)
    }

    /// The trail of `value` as it is after `steps_run` steps.
    pub fn follow(&mut self, value: Value, steps_run: usize) -> Result<Trail, Failure> {
        let Some(step) = self.last_change(value, steps_run)? else { return Ok(Trail::of(Root::Given)) };
        Ok(match self.follow_in(step, value) {
            Ok(Some(trail)) => trail,
            Ok(None) if !self.has_two_sides() => Trail::of(Root::Given),
            Ok(None) => Trail::lost(step, "no invocation that writes the value accounts for its difference"),
            Err(failure) => Trail::lost(step, failure.message),
        })
    }

    /// The same. With one side, a step may also have written what the value was anyway.
    pub fn follow_from_the_end(&mut self, value: Value, steps_run: usize) -> Result<Trail, Failure> {
        let planned = self.tracer.planned();
        if self.last_change(value, steps_run)?.is_none() {
            for step in (1..=steps_run).rev().filter(|&step| planned.written_by(step).contains(&value.part)) {
                if let Some(trail) =
                    self.follow_in(step, value).unwrap_or_else(|it| Some(Trail::lost(step, it.message)))
                {
                    return Ok(trail);
                }
            }
        }
        self.follow(value, steps_run)
    }

    fn last_change(&self, value: Value, steps_run: usize) -> Result<Option<usize>, Failure> {
        let histories = self.tracer.histories;
        for step in (1..=steps_run).rev() {
            let is_rewritten =
                |it: &History| it.before(step).contents.get(&value.part) != it.states[step].contents.get(&value.part);
            if histories.iter().any(is_rewritten)
                && read_pair(histories, value, step)? != read_pair(histories, value, step - 1)?
            {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    fn follow_in(&mut self, step: usize, value: Value) -> Found {
        let planned = self.tracer.planned();
        let source = match &planned.step(step).action {
            Action::Copy(Copying::Buffers([from, _])) => Some(from.0),
            Action::Copy(Copying::Textures([from, _])) => planned.parts.level(from.0, 0),
            Action::Draw(draw) if let Some(pixel) = self.pixel_of(step, draw, value) => {
                return self.follow_pixel(&pixel);
            }
            _ => None,
        };
        if let Some(source) = source.map(|part| Value { part, ..value }) {
            return Ok(Some(match !self.has_two_sides() || self.differs(source, step - 1)? {
                true => self.follow(source, step - 1)?,
                false => Trail::of(Root::FixedFunction { step, pixel: None, part: FixedFunction::Copy }),
            }));
        }
        let found = self.follow_writers(step, value, value)?;
        if found.is_none() && self.has_two_sides() {
            let earlier = self.differing_argument(step)?.or(self.differs(value, step - 1)?.then_some(value));
            return earlier.map(|earlier| self.follow(earlier, step - 1)).transpose();
        }
        Ok(found)
    }

    /// A count or an index that the step reads from a buffer, and that differs.
    pub fn differing_argument(&self, step: usize) -> Result<Option<Value>, Failure> {
        let (planned, [bad, good]) = (self.tracer.planned(), self.tracer.histories) else { return Ok(None) };
        let own = planned.step(step);
        let counts =
            own.indirect.map(|range| (range.buffer.0, range.offset as usize..(range.offset + range.size) as usize));
        let indices = own
            .draw()
            .and_then(|draw| draw.index)
            .map(|(id, _)| (id.0, 0..planned.plan.resources.buffers[id.0].bytes.len()));
        for (part, mut bytes) in counts.into_iter().chain(indices) {
            let [bad, good] = [planned.contents(bad.before(step), part)?, planned.contents(good.before(step), part)?];
            if let Some(byte) = bytes.find(|&byte| bad[byte] != good[byte]) {
                return Ok(planned.parts.value_in(&planned.parts.views[part], byte));
            }
        }
        Ok(None)
    }

    pub fn probing(&mut self, focus: Focus) -> Result<Probing, Failure> {
        if !self.probings.contains_key(&focus) {
            self.probings.insert(focus, self.tracer.probe(focus)?);
        }
        Ok(self.probings[&focus].clone())
    }

    /// Through the invocations of `step` that write `value`. That is `witness`, or something which leads to it.
    fn follow_writers(&mut self, step: usize, value: Value, witness: Value) -> Found {
        let planned = self.tracer.planned();
        let goal = Goal::Memory(planned.parts.spot(value), value.scalar.size() as u64);
        self.best_of((0..planned.step(step).stages.len()).rev(), |walk, stage| {
            let focus = Focus { step, stage, witness: Some(witness) };
            if !walk.tracer.world(0, focus).can_write(value) {
                return Ok(None);
            }
            let probing = walk.probing(focus)?;
            let writers = walk.tracer.writers(&probing, Watch::WritersOf(value))?;
            let mut suspects = suspects(&writers, &probing, true);
            if suspects.is_empty() && (value == witness || !walk.has_two_sides()) {
                suspects = self::suspects(&writers, &probing, false);
            }
            walk.unfollowed += suspects.len().saturating_sub(MAX_SUSPECTS);
            walk.best_of(suspects.into_iter().take(MAX_SUSPECTS), |walk, suspect| {
                let legs = walk.legs(&probing, suspect, goal)?;
                walk.best_of(legs.into_iter().rev(), |walk, leg| walk.follow_leg(&leg, &probing))
            })
        })
    }

    /// The first trail that begins with a fault. Failing that, with two sides the first that is not vague, and with one all together.
    pub fn best_of<T>(
        &mut self,
        leads: impl IntoIterator<Item = T>,
        mut follow: impl FnMut(&mut Self, T) -> Found,
    ) -> Found {
        let mut best: Option<Trail> = None;
        for lead in leads {
            let Some(trail) = follow(self, lead)? else { continue };
            best = Some(match best {
                _ if trail.is_a_fault() => return Ok(Some(trail)),
                Some(Trail { root: Root::Given, legs }) if matches!(trail.root, Root::Given) => {
                    Trail { root: Root::Given, legs: [trail.legs, legs].concat() }
                }
                Some(best) if !best.is_vague() && !matches!(best.root, Root::Given) => best,
                Some(best) if trail.is_vague() && self.has_two_sides() => best,
                Some(best) if matches!(trail.root, Root::Given) => best,
                _ => trail,
            });
        }
        Ok(best)
    }

    /// One for each unit that has the suspect's id, unless it has been replayed before.
    pub fn legs(&mut self, probing: &Probing, mut suspect: Suspect, goal: Goal) -> Result<Vec<Rc<Leg>>, Failure> {
        let Focus { step, stage, .. } = probing.focus;
        let mut legs: Vec<Rc<Leg>> = Vec::new();
        // A vertex that is shaded twice gives the same twice.
        let can_repeat = matches!(probing.traceable().kernel.stage, Stage::Fragment | Stage::Mesh);
        while self.legs_left > 0 && self.visited.insert((step, stage, suspect.clone(), goal)) {
            self.legs_left -= 1;
            let leg = Rc::new(self.tracer.leg(probing, &suspect, goal)?);
            let count = leg.units_with_id.iter().copied().max().unwrap_or(0);
            legs.push(leg);
            // Of too many, the last are likeliest to show.
            suspect.unit.nth = (suspect.unit.nth + 1).max(count.saturating_sub(MAX_UNITS_WITH_ID));
            if !can_repeat || suspect.unit.nth >= count {
                return Ok(legs);
            }
        }
        self.unfollowed += usize::from(self.legs_left == 0);
        Ok(legs)
    }

    /// The trail that ends with `leg`.
    pub fn follow_leg(&mut self, leg: &Rc<Leg>, probing: &Probing) -> Found {
        let before = match (leg.origin().map(|origin| (origin.reason, origin.event.bad.kind)), probing.fidelity) {
            (_, Fidelity::Changed) => leg.finding.value.map(|_| Trail::of(Root::Hidden)),
            (None, _) if self.has_two_sides() || leg.finding.hops.is_empty() => None,
            (None, _) => return self.follow_inputs(leg).map(Some),
            (Some((Reason::Memory(spot), kind)), _) => {
                let value = self.tracer.planned().parts.value_at(spot, kind);
                Some(
                    value
                        .map(|value| self.follow_load(leg, value))
                        .transpose()?
                        .flatten()
                        .unwrap_or(Trail::of(Root::Order)),
                )
            }
            (Some((Reason::Input(port), _)), _) => self.follow_port(leg, port)?,
            (Some((Reason::Neighbour, _)), _) => return self.follow_neighbours(leg, probing),
            (Some(_), _) => Some(Trail::of(Root::Instruction)),
        };
        Ok(before.map(|trail| trail.then(leg)))
    }

    /// To what an earlier step has left in `value`, or another invocation of this one has put there.
    fn follow_load(&mut self, leg: &Leg, value: Value) -> Found {
        let Focus { step, witness, .. } = leg.focus;
        let histories = self.tracer.histories;
        let is_changed = read_pair(histories, value, step)? != read_pair(histories, value, step - 1)?;
        let has_earlier_cause = !self.has_two_sides() || self.differs(value, step - 1)?;
        let mut leads = Vec::from_iter(has_earlier_cause.then_some(None));
        leads.extend((is_changed || !has_earlier_cause).then_some(witness.or(Some(value))));
        self.best_of(leads, |walk, in_this_step| match in_this_step {
            Some(witness) => walk.follow_writers(step, value, witness),
            None => walk.follow(value, step - 1).map(Some),
        })
    }

    /// With one side: to all that the leg's value was made of.
    fn follow_inputs(&mut self, leg: &Rc<Leg>) -> Result<Trail, Failure> {
        let (histories, parts) = (self.tracer.histories, &self.tracer.planned().parts);
        let (mut loads, mut ports) = (BTreeMap::<_, Vec<Value>>::new(), Vec::<Port>::new());
        for hop in leg.finding.hops.iter().filter(|hop| hop.is_input) {
            match hop.place {
                Some(Place::Outside(Spot::Push { .. })) => {}
                Some(Place::Outside(spot)) => {
                    let is_written =
                        |value: &Value| histories[0].states[leg.focus.step].contents.contains_key(&value.part);
                    loads.entry(hop.point).or_default().extend(parts.value_at(spot, hop.bad.kind).filter(is_written));
                }
                Some(Place::Given { port, .. }) => ports.extend(port),
                _ => {}
            }
        }
        let mut values = Vec::new();
        for loaded in loads.into_values() {
            let mut written = Vec::new();
            for value in loaded.into_iter().unique() {
                written.extend(self.last_change(value, leg.focus.step)?.map(|_| value));
            }
            let chosen = written.iter().step_by(written.len().div_ceil(MAX_INPUTS_OF_A_LOAD).max(1));
            self.unfollowed += written.len() - chosen.len();
            values.extend(chosen);
        }
        let leads = values.into_iter().unique().map(Ok).chain(ports.into_iter().unique().map(Err));
        let found = self.best_of(leads, |walk, lead| {
            let found = match lead {
                Ok(value) => walk.follow_load(leg, value),
                Err(port) => walk.follow_port(leg, port),
            };
            let is_the_input = |hop: &Hop| match hop.place {
                Some(Place::Outside(spot)) => parts.value_at(spot, hop.bad.kind).is_some_and(|value| lead == Ok(value)),
                Some(Place::Given { port: Some(port), .. }) => lead == Err(port),
                _ => false,
            };
            Ok(found?.map(|trail| {
                if matches!(trail.root, Root::Given) { trail } else { trail.then(&leg.narrowed(is_the_input)) }
            }))
        })?;
        Ok(match found.unwrap_or(Trail::of(Root::Given)) {
            trail @ Trail { root: Root::Given, .. } => trail.then(leg),
            trail => trail,
        })
    }

    /// Looks through `step` for any fault that reaches anything it writes.
    pub fn survey(&mut self, step: usize) -> Found {
        self.legs_left = MAX_LEGS;
        self.best_of(0..self.tracer.planned().step(step).stages.len(), |walk, stage| {
            let probing = walk.probing(Focus { step, stage, witness: None })?;
            let writers = suspects(&walk.tracer.writers(&probing, Watch::Everything)?, &probing, walk.has_two_sides());
            // The first may be one that should have written.
            let units =
                [Unit::default()].into_iter().chain(writers.into_iter().map(|it| it.unit)).dedup().collect_vec();
            let lanes = (0, probing.traceable().program.lanes());
            walk.best_of(units.iter().step_by(units.len().div_ceil(MAX_SURVEYED).max(1)), |walk, &unit| {
                let faulty = walk
                    .legs(&probing, Suspect { unit, lanes }, Goal::Anything)?
                    .into_iter()
                    .find(|leg| leg.has_a_fault());
                Ok(faulty.map(|leg| Trail::of(Root::Instruction).then(&leg)))
            })
        })
    }
}

/// The units of `writers`, which has a list for each history. With `only_differing`, those that do not write the same in both.
pub(super) fn suspects(writers: &[Vec<Writer>], probing: &Probing, only_differing: bool) -> Vec<Suspect> {
    let program = &probing.traceable().program;
    let sets: Vec<BTreeSet<_>> =
        writers.iter().map(|own| own.iter().map(|it| (it.id, it.lane, it.digest)).collect()).collect();
    let differing =
        sets.iter().flatten().filter(|writer| !only_differing || !sets.iter().all(|set| set.contains(writer)));
    let lanes_interact = program.lanes_interact();
    let suspect = |&(id, lane, _): &([u32; 3], usize, u32)| Suspect {
        unit: Unit { id, nth: 0 },
        lanes: if lanes_interact { (0, program.lanes()) } else { (lane, lane + 1) },
    };
    differing.filter(|writer| writer.1 < program.lanes()).map(suspect).sorted().dedup().collect()
}
