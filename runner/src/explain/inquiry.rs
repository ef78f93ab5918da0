//! One explanation from its question to its answer.

use std::collections::BTreeSet;

use shadecheck_instrument::replay::Reason;

use super::explanation::{Cause, ExplainedValue, Explanation, Occurrence};
use super::history::{History, read_pair};
use super::occurrence::to_json;
use super::pictures::pictures;
use super::planned::{Planned, with_plan};
use super::protocol::{Answer, Link, Order, Task};
use super::side::{Side, SideFailure};
use super::step_search::{Split, find_step};
use super::target::{Chosen, Failing, Selection, choose, worst_written_by};
use super::tracer::Tracer;
use super::trail::{Root, Trail};
use super::verdict::Judge;
use super::walk::Walk;
use crate::base::{Failure, Symptom};
use crate::suite::{Options, Test};
use crate::verdict::ReportedRecord;

/// Of the steps in which the checks find a fault, so many are looked at for a difference of their own.
const MAX_RECORDED_STEPS: usize = 3;

/// One side: a worker that [serves](super::serve()) the test with these options.
#[derive(Clone, Copy)]
pub struct Participant<'a> {
    /// Its tools and its level of optimisation. Both sides have the same scratch folder.
    pub options: &'a Options,
    /// The way to its worker.
    pub link: &'a dyn Link,
}

/// What is to be explained, and what is known beforehand.
pub struct Inquiry<'a> {
    /// The test.
    pub test: &'a Test,
    /// The side that has the value.
    pub bad: Participant<'a>,
    /// The side to compare it with.
    pub good: Option<Participant<'a>>,
    /// The value, as a case writes a target.
    pub at: Option<&'a str>,
    /// The step after which it is read.
    pub step: Option<usize>,
    /// How the test fails on the bad side with no checks.
    pub failure: Option<&'a Failure>,
    /// The faults that the checks find.
    pub records: &'a [ReportedRecord],
    /// Those that the case waives.
    pub waived: &'a [ReportedRecord],
    /// Whether pictures are wanted.
    pub has_pictures: bool,
    /// Hears what is being done.
    pub progress: &'a dyn Fn(String),
}

impl Explanation {
    /// For a side that has not come to the end of the test. `side` names it, if there are two. Any other failure comes back.
    pub fn of_failure(failure: Failure, side: Option<&str>) -> Result<Self, Failure> {
        let cause = match failure.symptom {
            Symptom::Crash | Symptom::DeviceLost | Symptom::OutOfMemory => Cause::Crash,
            Symptom::Timeout => Cause::Timeout,
            _ => {
                return Err(Failure {
                    message: side.map(|side| format!("on the {side} side: ")).unwrap_or_default() + &failure.message,
                    ..failure
                });
            }
        };
        let who = side.map_or("The test".to_owned(), |side| format!("The {side} side"));
        let finding = format!("{who} does not finish, so there is no value to follow: {}", failure.message);
        let earlier = failure
            .step
            .filter(|&step| step > 1)
            .map(|step| format!("To look at what the steps before it write, add --step {}.", step - 1));
        let origin = Occurrence { step: failure.step, finding, ..Occurrence::default() };
        Ok(Self { cause, origin, notes: earlier.into_iter().collect(), ..Self::default() })
    }
}

impl Inquiry<'_> {
    /// A failure says what is wrong with the question or with the case.
    pub fn explain(&self) -> Result<Explanation, Failure> {
        let participants: Vec<Participant> = [self.bad].into_iter().chain(self.good).collect();
        participants.iter().for_each(|it| it.link.send(Order(Task::Describe)));
        let answers: Vec<_> = participants.iter().map(|it| it.link.receive().and_then(|reply| reply.0)).collect();
        let answers = answers.into_iter().collect::<Result<Vec<Answer>, _>>()?;
        with_plan((self.test, self.bad.options), &answers[0].device, &drop, |of_bad| {
            let with_sides = |of_good: Option<&Planned>| {
                let plans = [of_bad].into_iter().chain(of_good).zip(&participants).zip(&answers).zip([false, true]);
                let sides = plans.map(|(((planned, own), answer), is_good)| {
                    Side::new(planned, own.link, is_good, answer.addressed.clone())
                });
                self.explain_on(&sides.collect::<Vec<_>>())
            };
            match self.good.zip(answers.get(1)) {
                Some((good, theirs))
                    if good.options.tools != self.bad.options.tools || theirs.device != answers[0].device =>
                {
                    with_plan((self.test, good.options), &theirs.device, &drop, |of_good| {
                        require_same_shape(of_bad, of_good).and_then(|()| with_sides(Some(of_good)))
                    })
                }
                good => with_sides(good.map(|_| of_bad)),
            }
        })
    }

    fn explain_on<'a>(&self, sides: &'a [Side<'a>]) -> Result<Explanation, Failure> {
        let planned = sides[0].planned;
        let judge = Judge { planned, has_two_sides: sides.len() == 2, records: self.records, waived: self.waived };
        let selection = self.at.map(|text| Selection::parse(text, planned)).transpose()?;
        let failing = self.failure.and_then(|failure| Failing::of(failure, planned));
        let steps = planned.plan.steps.len();
        let last = self.step.or(failing.as_ref().map(|it| it.step)).unwrap_or(steps);
        if !(1..=steps).contains(&last) {
            let message = if steps == 0 {
                "the case has no steps".to_owned()
            } else {
                format!("--step {last}: the case's steps are 1 to {steps}")
            };
            return Err(Failure::new(Symptom::Invalid, message));
        }
        let failing = failing.filter(|it| it.step == last);
        (self.progress)("running the steps".to_owned());
        let natural = match History::of_each(sides, last) {
            Ok(histories) => histories,
            Err(SideFailure { is_of_good_side, failure }) => {
                return Explanation::of_failure(
                    *failure,
                    judge.has_two_sides.then_some(if is_of_good_side { "good" } else { "bad" }),
                );
            }
        };
        let Some(chosen) = choose(&natural, last, selection.as_ref(), failing.as_ref())? else {
            return Ok(self.without_a_value(&judge));
        };
        let worst = self.explain_value(&natural, chosen, failing.as_ref(), &judge)?;
        match worst.cause {
            Cause::Rounding | Cause::FixedFunction
                if selection.is_none() && failing.as_ref().is_none_or(|it| it.has_outliers) =>
            {
                self.fault_beside(worst, &natural, last, &judge)
            }
            _ => Ok(worst),
        }
    }

    /// Where no one value is in question, a permitted difference must not hide a smaller one that comes from a recorded fault.
    fn fault_beside(
        &self,
        worst: Explanation,
        natural: &[History],
        last: usize,
        judge: &Judge,
    ) -> Result<Explanation, Failure> {
        let steps: BTreeSet<usize> =
            self.records.iter().map(|record| record.step).filter(|&step| step <= last).collect();
        for step in steps.into_iter().take(MAX_RECORDED_STEPS) {
            let Some(chosen) = worst_written_by(natural, step)? else { continue };
            let mut other = self.explain_value(natural, chosen, None, judge)?;
            if matches!(other.cause, Cause::Undefined | Cause::WrongOperation) {
                let larger =
                    worst.value.map(|it| format!("`{}` differs too, but as Vulkan permits; see it with --at.", it.at));
                other.notes.extend(larger);
                return Ok(other);
            }
        }
        Ok(worst)
    }

    fn without_a_value(&self, judge: &Judge) -> Explanation {
        let finding = match self.records.first() {
            _ if judge.has_two_sides => "The two sides write the same values.",
            Some(record) => return Explanation::new(Cause::Undefined, judge.of_record(record)),
            None => "No expectation fails. Name a value with --at, or give a good side to compare with.",
        };
        Explanation::new(Cause::None, Occurrence::saying(finding))
    }

    fn explain_value(
        &self,
        natural: &[History],
        chosen: Chosen,
        failing: Option<&Failing>,
        judge: &Judge,
    ) -> Result<Explanation, Failure> {
        let (Chosen { value, step }, planned) = (chosen, judge.planned);
        let [bad, good] = read_pair(natural, value, step)?.map(|bits| value.number(bits));
        let expected = failing
            .and_then(|it| it.values.iter().find(|(own, _)| *own == value))
            .map(|(_, expected)| expected.clone());
        let (at, after) = (planned.parts.name(value), planned.label(step));
        let sentence = match &expected {
            _ if judge.has_two_sides && bad.equals(good) => format!("`{at}` is {bad} on both sides, after {after}."),
            _ if judge.has_two_sides => {
                format!("`{at}` is {bad} on the bad side and {good} on the good, after {after}.")
            }
            Some(expected) => format!("`{at}` is {bad} after {after}, where the case expects {expected}."),
            None => format!("`{at}` is {bad} after {after}."),
        };
        let mut explanation = if judge.has_two_sides && bad.equals(good) {
            let finding = "The sides do not differ there. To see how the value comes about, leave the good side out.";
            Explanation::new(Cause::None, Occurrence::saying(finding))
        } else {
            self.trace(natural, chosen, judge)?
        };
        let good = judge.has_two_sides.then(|| to_json(good));
        explanation.value = Some(ExplainedValue { at, step, bad: to_json(bad), good, expected, sentence });
        explanation.pictures = if self.has_pictures { pictures(natural, chosen)? } else { Vec::new() };
        Ok(explanation)
    }

    fn trace(&self, natural: &[History], chosen: Chosen, judge: &Judge) -> Result<Explanation, Failure> {
        (self.progress)("finding the step".to_owned());
        let split = find_step(natural, chosen)?;
        let mut walk = Walk::new(Tracer::new(split.as_ref().map_or(natural, |it| &it.histories), self.progress));
        let trail = walk.follow(chosen.value, chosen.step)?;
        if !judge.has_two_sides && !trail.is_a_fault() {
            return Ok(without_a_fault(&mut walk, &trail, chosen, judge));
        }
        let Some(&Split { step, .. }) = split.as_ref().filter(|it| !is_conclusive(&trail, it.step)) else {
            return Ok(judge.explain(&trail));
        };
        let label = judge.planned.label(step);
        Ok(match walk.survey(step) {
            Ok(Some(fault)) => {
                let mut explanation = judge.explain(&fault);
                explanation.notes.push(format!(
                    "The value is wrong when only {label} runs on the bad side, and this is a fault in that step. The way between the two could not be followed."
                ));
                explanation
            }
            _ if first_step(&trail) == Some(step) => judge.explain(&trail),
            _ => {
                let why = match &trail.root {
                    Root::Lost { step, why } => format!("in {}, {why}", judge.planned.label(*step)),
                    _ => format!(
                        "the value is wrong when only {label} runs on the bad side, but the later steps give other results each time"
                    ),
                };
                judge.explain(&Trail { root: Root::Lost { step, why }, legs: trail.legs })
            }
        })
    }
}

/// With one side, where nothing on the `trail` is wrong. A fault may still have kept an invocation from writing.
fn without_a_fault(walk: &mut Walk, trail: &Trail, chosen: Chosen, judge: &Judge) -> Explanation {
    let (planned, is_unwritten) = (judge.planned, trail.legs.is_empty() && matches!(trail.root, Root::Given));
    match walk.find_diversion() {
        Ok(Some((fault, value))) => {
            let mut explanation = judge.explain(&fault);
            explanation
                .notes
                .push(format!("This may have kept an invocation from writing `{}`.", planned.parts.name(value)));
            return explanation;
        }
        Ok(None) => {}
        Err(_) => walk.unfollowed += 1,
    }
    let mut explanation = match (1..=chosen.step).rfind(|&step| planned.written_by(step).contains(&chosen.value.part)) {
        _ if !is_unwritten => judge.explain(trail),
        Some(step) => {
            let nothing = if planned.step(step).draw().is_some() {
                "No fragment is kept there"
            } else {
                "No invocation writes it"
            };
            let finding = format!("{nothing}, so it is what was there before, or what the step clears it to.");
            judge.unless_recorded(judge.in_step(step, finding))
        }
        None => judge.unless_recorded(Occurrence::saying("No step can write it: it is what the case gives.")),
    };
    if explanation.cause == Cause::Shader && walk.unfollowed > 0 {
        explanation.origin.finding += &format!(
            " But {} of the ways to it were not followed, for want of time; a good side would tell more.",
            walk.unfollowed
        );
    }
    explanation
}

fn first_step(trail: &Trail) -> Option<usize> {
    match trail.root {
        Root::FixedFunction { step, .. } | Root::Lost { step, .. } => Some(step),
        _ => trail.legs.first().map(|leg| leg.focus.step),
    }
}

/// Whether it has got back to `step`, and to more than the order in which invocations ran.
fn is_conclusive(trail: &Trail, step: usize) -> bool {
    let is_of_order = trail.origin().is_some_and(|(_, origin)| origin.reason == Reason::Scheduling);
    first_step(trail) == Some(step) && !trail.is_vague() && !is_of_order
}

/// Two compilers may lay a case's data out differently, or leave out other resources.
fn require_same_shape(one: &Planned, other: &Planned) -> Result<(), Failure> {
    let shape = |planned: &Planned| {
        let buffers: Vec<usize> = planned.plan.resources.buffers.iter().map(|buffer| buffer.bytes.len()).collect();
        let stages = planned.plan.steps.iter().flat_map(|step| &step.stages);
        (buffers, stages.map(|it| (it.kernel.stage, it.kernel.interface.workgroup_size)).collect::<Vec<_>>())
    };
    let message =
        "the two sides give the case's buffers or workgroups different sizes, so their values cannot be compared";
    if shape(one) == shape(other) { Ok(()) } else { Err(Failure::new(Symptom::Invalid, message)) }
}
