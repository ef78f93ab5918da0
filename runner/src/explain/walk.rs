//! Following a value backwards, from the invocation that wrote it to those that wrote what that one read.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use shadecheck_instrument::replay::{Goal, Place, Reason, Spot};
use shadecheck_instrument::trace::{Unit, Writer};

use super::history::read_pair;
use super::parts::Value;
use super::tracer::{Fidelity, Probing, SAME_FLOAT_SHARE, Tracer, Watch};
use super::trail::{FixedFunction, Focus, Leg, Root, Suspect, Trail};
use crate::base::Failure;
use crate::plan::{Action, Copying};
use crate::vocabulary::Stage;

/// The replays that are always made: in all, and of the invocations that write one value. With one side more follow, for a while.
const MAX_LEGS: usize = 128;
const MAX_SUSPECTS: usize = 6;
const SPARE_TIME: Duration = Duration::from_secs(10);
/// The most fragments of one pixel, or mesh workgroups or primitives with one id.
const MAX_UNITS_WITH_ID: u32 = 16;

/// Absent if what was looked at has no bearing on the value.
pub(super) type Found = Result<Option<Trail>, Failure>;

pub(super) struct Walk<'a> {
    pub tracer: Tracer<'a>,
    /// With one side: how many of the things that lead to the value were not followed.
    pub unfollowed: usize,
    /// With one side: for each step and part on the way, one value there that the step can write.
    pub reached: BTreeMap<(usize, usize), Value>,
    pub legs_left: usize,
    began: Instant,
    probings: HashMap<Focus, Probing>,
    visited: HashSet<(usize, usize, Suspect, Goal)>,
}

impl<'a> Walk<'a> {
    pub fn new(tracer: Tracer<'a>) -> Self {
        let (reached, probings, visited) = Default::default();
        Self { tracer, unfollowed: 0, reached, legs_left: MAX_LEGS, began: Instant::now(), probings, visited }
    }

    /// Whether to follow one more of the leads that can be done without. One that is not followed is counted.
    pub fn has_time_for_more(&mut self) -> bool {
        let has_time = !self.has_two_sides() && self.began.elapsed() < SPARE_TIME;
        self.unfollowed += usize::from(!has_time);
        has_time
    }

    /// [`Self::best_of`] the first `certain` of `leads`, and as many more as there is time for.
    pub fn best_of_some<T>(
        &mut self,
        certain: usize,
        leads: impl IntoIterator<Item = T>,
        mut follow: impl FnMut(&mut Self, T) -> Found,
    ) -> Found {
        self.best_of(leads.into_iter().enumerate(), |walk, (nth, lead)| {
            if nth < certain || walk.has_time_for_more() { follow(walk, lead) } else { Ok(None) }
        })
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
        let planned = self.tracer.planned();
        for step in (1..=steps_run).rev().filter(|&step| planned.written_by(step).contains(&value.part)) {
            self.reached.entry((step, value.part)).or_insert(value);
            let is_changed = self.is_changed_by(step, value)?;
            // A step may have written, wrongly, what was there anyway. With two sides, the other has then changed it.
            if is_changed || (!self.has_two_sides() && self.has_time_for_more()) {
                match self.follow_in(step, value) {
                    Ok(Some(trail)) => return Ok(trail),
                    Ok(None) if self.has_two_sides() => {
                        return Ok(Trail::lost(
                            step,
                            "no invocation that writes the value accounts for its difference",
                        ));
                    }
                    Ok(None) if is_changed => break,
                    Ok(None) => {}
                    Err(failure) => return Ok(Trail::lost(step, failure.message)),
                }
            }
        }
        Ok(Trail::of(Root::Given))
    }

    fn is_changed_by(&self, step: usize, value: Value) -> Result<bool, Failure> {
        Ok(read_pair(self.tracer.histories, value, step)? != read_pair(self.tracer.histories, value, step - 1)?)
    }

    fn follow_in(&mut self, step: usize, value: Value) -> Found {
        let planned = self.tracer.planned();
        let source = match &planned.step(step).action {
            Action::Copy(Copying::Buffers([from, _], part)) => {
                let Some(within) = (value.offset as u64).checked_sub(part.offsets[1]).filter(|&it| it < part.size)
                else {
                    return Ok(None);
                };
                Some(Value { part: from.0, offset: (part.offsets[0] + within) as usize, ..value })
            }
            Action::Copy(Copying::Textures([from, to]) | Copying::Blit([from, to], _)) => {
                let Spot::Texel { level, at, channel, .. } = planned.parts.spot(value) else { return Ok(None) };
                let Some(at) = from.matching(to, at).filter(|_| level == to.level) else { return Ok(None) };
                planned
                    .parts
                    .level(from.texture.0, from.level)
                    .and_then(|part| planned.parts.channel(part, at, channel))
            }
            Action::Draw(draw) if let Some(pixel) = self.pixel_of(step, draw, value) => {
                return self.follow_pixel(&pixel);
            }
            _ => None,
        };
        if let Some(source) = source {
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
        let counts = own.indirect.map(|range| (range.buffer.0, range.bytes()));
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
            let is_alone = suspects.len() == 1 && planned.step(step).stages.len() == 1;
            walk.best_of_some(MAX_SUSPECTS, suspects, |walk, suspect| {
                let legs = walk.legs(&probing, suspect, goal)?;
                walk.best_of(legs.into_iter().rev(), |walk, leg| {
                    match walk.lost_store(&leg, &probing, value)?.filter(|_| is_alone) {
                        Some(why) => Ok(Some(Trail::lost(step, why).then(&leg))),
                        None => walk.follow_leg(&leg, &probing),
                    }
                })
            })
        })
    }

    /// With one side: says so if memory does not hold what the leg has last stored in `value`.
    fn lost_store(&self, leg: &Leg, probing: &Probing, value: Value) -> Result<Option<String>, Failure> {
        let held = value.number(self.tracer.histories[0].read(value, leg.focus.step)?);
        let is_plain = leg.finding.hops.last().is_some_and(|hop| {
            !leg.traceable.program.points[hop.point].is_atomic()
                && hop.place == Some(Place::Outside(self.tracer.planned().parts.spot(value)))
        });
        let is_comparable = is_plain
            && leg.origin().is_none()
            && probing.fidelity == Fidelity::Faithful
            && self.tracer.planned().parts.region(value.part).is_none();
        let stored =
            leg.finding.value.filter(|stored| is_comparable && !self.has_two_sides() && stored.kind == held.kind);
        let differs = stored.filter(|stored| {
            stored.relative_distance(held) > if held.kind.is_float() { SAME_FLOAT_SHARE * 4.0 } else { 0.0 }
        });
        Ok(differs.map(|stored| {
            format!("its only writer stores {stored}, but memory holds {held}, so the driver's store may be wrong")
        }))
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
        // A vertex that is shaded twice gives the same twice. Primitives are numbered anew in each instance.
        let can_repeat = !matches!(probing.traceable().kernel.stage, Stage::Compute | Stage::Task | Stage::Vertex);
        while self.visited.insert((step, stage, suspect.clone(), goal))
            && (self.legs_left > 0 || self.has_time_for_more())
        {
            self.legs_left = self.legs_left.saturating_sub(1);
            let leg = Rc::new(self.tracer.leg(probing, &suspect, goal)?);
            let count = leg.units_with_id.iter().copied().max().unwrap_or(0);
            legs.push(leg);
            // Of too many, the last are likeliest to show.
            suspect.unit.nth = (suspect.unit.nth + 1).max(count.saturating_sub(MAX_UNITS_WITH_ID));
            if !can_repeat || suspect.unit.nth >= count {
                return Ok(legs);
            }
        }
        Ok(legs)
    }

    /// The trail that ends with `leg`.
    pub fn follow_leg(&mut self, leg: &Rc<Leg>, probing: &Probing) -> Found {
        let Some(origin) =
            leg.origin().filter(|origin| probing.fidelity != Fidelity::Changed || origin.reason.is_a_fault())
        else {
            return match probing.fidelity {
                Fidelity::Changed => Ok(leg.finding.value.map(|_| Trail::of(Root::Hidden).then(leg))),
                _ if self.has_two_sides() || leg.finding.hops.is_empty() => Ok(None),
                _ => self.follow_inputs(leg, probing).map(Some),
            };
        };
        let reads_its_quad = leg.traceable.program.points[origin.event.point].code.reads_its_quad();
        let before = match origin.reason {
            Reason::Memory(spot) => match self.tracer.planned().parts.value_at(spot, origin.event.bad.kind) {
                Some(value) => {
                    Some(self.follow_load(leg, value)?.map_or_else(|| self.unexplained_load(leg, probing, value), Ok)?)
                }
                None => None,
            },
            Reason::Input(port) => self.follow_port(leg, port)?,
            Reason::Neighbour => Some(self.follow_neighbours(leg, probing)?),
            Reason::Unjudged if reads_its_quad => {
                self.follow_quad(leg, probing)?.filter(Trail::is_a_fault).or(Some(Trail::of(Root::Instruction)))
            }
            _ => Some(Trail::of(Root::Instruction)),
        };
        Ok(before.map(|trail| trail.then(leg)))
    }

    /// All that is written to `value` is the same on both sides, and yet the leg loads something else.
    fn unexplained_load(&self, leg: &Leg, probing: &Probing, value: Value) -> Result<Trail, Failure> {
        let is_another = |it: &Writer| {
            it.id != leg.suspect.unit.id || leg.origin().is_some_and(|origin| origin.event.lane != it.lane)
        };
        let has_others = leg.traceable.kernel.stage != Stage::Compute
            || self.tracer.writers(probing, Watch::WritersOf(value))?.iter().flatten().any(is_another);
        let why = "it loads another value, though what is stored there is the same, so the driver's store, load or atomic may be wrong";
        Ok(if has_others { Trail::of(Root::Order) } else { Trail::lost(leg.focus.step, why) })
    }

    /// To what an earlier step has left in `value`, or another invocation of this one has put there.
    pub fn follow_load(&mut self, leg: &Leg, value: Value) -> Found {
        let Focus { step, witness, .. } = leg.focus;
        let has_earlier_cause = !self.has_two_sides() || self.differs(value, step - 1)?;
        let mut leads = Vec::from_iter(has_earlier_cause.then_some(None));
        leads.extend((self.is_changed_by(step, value)? || !has_earlier_cause).then_some(witness.or(Some(value))));
        self.best_of(leads, |walk, in_this_step| match in_this_step {
            Some(witness) => walk.follow_writers(step, value, witness),
            None => walk.follow(value, step - 1).map(Some),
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
