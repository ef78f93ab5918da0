//! Looking through a whole step for a fault, where the way from a value does not lead to one.

use itertools::{Itertools, iproduct};
use shadecheck_instrument::replay::{Goal, Reason};
use shadecheck_instrument::trace::Unit;

use super::parts::Value;
use super::tracer::Watch;
use super::trail::{Focus, Leg, Root, Suspect, Trail};
use super::walk::{Found, Walk, suspects};
use crate::base::Failure;
use crate::plan::Action;
use crate::vocabulary::Scalar;

/// The units that are looked at however long that takes, and the most that are listed.
const CERTAIN_UNITS: usize = 24;
const MAX_UNITS: usize = 4096;

impl Walk<'_> {
    /// With two sides: any fault that reaches anything which `step` writes.
    pub fn survey(&mut self, step: usize) -> Found {
        self.survey_for(step, Goal::Anything, Leg::has_a_fault)
    }

    /// With one side: a wrong operation that may have kept an invocation from writing something on the way, with that value.
    pub fn find_diversion(&mut self) -> Result<Option<(Trail, Value)>, Failure> {
        let planned = self.tracer.planned();
        let is_the_drivers = |leg: &Leg| {
            leg.origin().is_some_and(|it| it.reason.is_a_fault() && !matches!(it.reason, Reason::Undefined(_)))
        };
        for (nth, ((step, _), value)) in self.reached.clone().into_iter().rev().enumerate() {
            if nth > 0 && !self.has_time_for_more() {
                continue;
            }
            let counts = planned.step(step).indirect.into_iter().flat_map(|range| {
                range.bytes().step_by(4).map(move |offset| Value { part: range.buffer.0, offset, scalar: Scalar::U32 })
            });
            let of_counts =
                self.best_of(counts, |walk, count| Ok(Some(walk.follow(count, step - 1)?).filter(Trail::is_a_fault)))?;
            let goal = Goal::Memory(planned.parts.spot(value), value.scalar.size() as u64);
            let can_store = |stage| self.tracer.world(0, Focus { step, stage, witness: None }).can_write(value);
            let found = match of_counts {
                None if (0..planned.step(step).stages.len()).any(can_store) => {
                    self.survey_for(step, goal, is_the_drivers)?
                }
                found => found,
            };
            if let Some(trail) = found {
                return Ok(Some((trail, value)));
            }
        }
        Ok(None)
    }

    fn survey_for(&mut self, step: usize, goal: Goal, is_wanted: impl Fn(&Leg) -> bool) -> Found {
        let own = self.tracer.planned().step(step);
        self.best_of(0..own.stages.len(), |walk, stage| {
            let probing = walk.probing(Focus { step, stage, witness: None })?;
            let ids: Vec<[u32; 3]> = match own.action {
                // One that writes nothing may be the very one.
                Action::Dispatch([x, y, z]) if !walk.has_two_sides() => {
                    iproduct!(0..z, 0..y, 0..x).map(|(z, y, x)| [x, y, z]).take(MAX_UNITS).collect()
                }
                _ => {
                    let writers =
                        suspects(&walk.tracer.writers(&probing, Watch::Everything)?, &probing, walk.has_two_sides());
                    [[0; 3]]
                        .into_iter()
                        .chain(writers.into_iter().map(|it| it.unit.id))
                        .dedup()
                        .take(MAX_UNITS)
                        .collect()
                }
            };
            let spread = ids.iter().step_by(ids.len().div_ceil(CERTAIN_UNITS).max(1));
            let lanes = (0, probing.traceable().program.lanes());
            walk.legs_left += CERTAIN_UNITS;
            walk.best_of_some(CERTAIN_UNITS, spread.chain(&ids).unique(), |walk, &id| {
                let legs = walk.legs(&probing, Suspect { unit: Unit { id, nth: 0 }, lanes }, goal)?;
                Ok(legs.into_iter().find(|leg| is_wanted(leg)).map(|leg| Trail::of(Root::Instruction).then(&leg)))
            })
        })
    }
}
