//! Which failures are known, and judging the steps that come after one.

use std::collections::BTreeSet;

use shadecheck_runner::{
    Excuse, Failure, KnownFailure, Named, Options, Outcome, StepDependencies, Symptom, downstream,
};

use crate::supervisor::Attempt;

const LEFT_OUT: Excuse = Excuse { records: true, values: true, is_left_out: true };

/// Makes an attempt. While it ends in a known failure, makes another in which that step is excused.
pub fn judge_every_step(
    options: &Options,
    attempt: impl Fn(&Options) -> Result<Attempt, String>,
) -> Result<Attempt, String> {
    let mut first = attempt(options)?;
    let listed = first.known_failures().to_vec();
    let mut covered = Covered::default();
    let Some(mut failure) = first.failure().cloned() else { return Ok(first) };
    first.known = covered.accept(&failure, &listed, &first.dependencies).cloned();
    let steps = first.heading.as_ref().map_or(0, |heading| heading.steps);
    let mut options = options.clone();
    let mut last_attempt_passed = false;
    while first.known.is_some() && excuse(&failure, steps, &first.dependencies, &mut options) {
        let mut next = attempt(&options)?;
        first.unrepeated = first.unrepeated.take().or(next.unrepeated.take());
        first.dependencies.clone_from(&next.dependencies);
        first.verdict.blessed.append(&mut next.verdict.blessed);
        last_attempt_passed = matches!(next.verdict.outcome, Outcome::Pass);
        // A shader that does not compile fails every attempt.
        let Some(later) = next.failure().filter(|later| later.step.is_some() || later.symptom != failure.symptom)
        else {
            break;
        };
        // A fault may well make its own step's values wrong. They are still counted, for `diff`.
        let is_of_same_fault =
            (later.step, later.symptom, failure.symptom) == (failure.step, Symptom::Mismatch, Symptom::Record);
        failure = later.clone();
        if !is_of_same_fault && covered.accept(&failure, &listed, &first.dependencies).is_none() {
            if let Outcome::Fail(failure) = &mut next.verdict.outcome {
                note_that_it_is_new(failure, &covered, &listed);
            }
            next.unrepeated = first.unrepeated;
            return Ok(next);
        }
        first.later_failures.push(failure.clone());
    }
    let last_judged = if last_attempt_passed { steps } else { step_of(&failure) };
    if first.known.is_some()
        && let Some(stale) =
            stale_step(&listed, &covered, (last_judged, steps), &options).filter(|_| failure.step.is_some())
    {
        (first.known, first.verdict.outcome) = (None, Outcome::Fail(stale));
    } else if let Outcome::Fail(failure) = &mut first.verdict.outcome {
        for later in &first.later_failures {
            failure.note(&format!(
                "and also a {}: {}",
                later.symptom.name(),
                later.message.lines().next().unwrap_or_default()
            ));
        }
        let not_run = options.excused_steps.iter().filter(|&(&step, &excuse)| excuse.is_left_out && !covered.has(step));
        let not_run: Vec<String> = not_run.map(|(step, _)| step.to_string()).collect();
        if !not_run.is_empty() {
            failure.note(&format!(
                "these steps need what it would have written, and were not run: {}",
                not_run.join(", ")
            ));
        }
    }
    Ok(first)
}

/// The assertions on compilers count as step 0.
fn step_of(failure: &Failure) -> usize {
    failure.step.unwrap_or(0)
}

/// Excuses the step of a known failure. False if nothing is left to judge.
fn excuse(failure: &Failure, steps: usize, dependencies: &[StepDependencies], options: &mut Options) -> bool {
    let step = step_of(failure);
    let excuse = options.excused_steps.entry(step).or_default();
    let earlier = *excuse;
    match failure.symptom {
        Symptom::Mismatch if failure.expectation.is_some() || step == 0 => excuse.values = true,
        Symptom::Record if !failure.unlisted.is_some_and(|kind| kind.is_fatal()) => excuse.records = true,
        _ => *excuse = LEFT_OUT,
    }
    let excuse = *excuse;
    if excuse.is_left_out {
        options.excused_steps.extend(downstream(step, dependencies).into_iter().map(|later| (later, LEFT_OUT)));
    }
    // A crash or a lost device also cuts short the judging of the steps before it.
    let first_unjudged = if excuse.is_left_out { 1 } else { step + 1 };
    excuse != earlier
        && (!excuse.values
            || (first_unjudged..=steps).any(|later| options.excused_steps.get(&later) != Some(&LEFT_OUT)))
}

/// A step that a known failure names, though it has no such failure.
fn stale_step(
    listed: &[KnownFailure],
    covered: &Covered,
    (last_judged, steps): (usize, usize),
    options: &Options,
) -> Option<Failure> {
    let has_passed = |step: &&usize| !covered.has(**step) && !options.excused_steps.contains_key(step);
    let (known, &step) = listed.iter().find_map(|known| {
        Some((
            known,
            known
                .steps
                .iter()
                .filter(has_passed)
                .find(|&&step| (!known.flaky && step <= last_judged) || step > steps)?,
        ))
    })?;
    let (symptom, what) =
        if step > steps { (Symptom::Invalid, "does not exist") } else { (Symptom::UnexpectedPass, "passed") };
    Some(Failure::new(symptom, format!("step {step} {what}; take it out of the known failure at {}", known.place)))
}

/// The steps that have failed as known, each beside the position of its known failure.
#[derive(Default)]
struct Covered(Vec<(usize, usize)>);

impl Covered {
    fn has(&self, step: usize) -> bool {
        self.0.iter().any(|&(own, _)| own == step)
    }

    /// A known failure covers the steps that it names, or else the first to fail so. It also covers a later step with
    /// its symptom that runs the same code, or that the wrong values can reach.
    fn accept<'a>(
        &mut self,
        failure: &Failure,
        listed: &'a [KnownFailure],
        dependencies: &[StepDependencies],
    ) -> Option<&'a KnownFailure> {
        let step = step_of(failure);
        let follows_from = |earlier: usize, known: &KnownFailure| {
            let shares_code =
                step.checked_sub(1).and_then(|it| dependencies.get(it)).is_some_and(|own| own.code.contains(&earlier));
            earlier == step
                || downstream(earlier, dependencies).contains(&step)
                || (shares_code && known.steps.is_empty())
        };
        let covers = |&(position, known): &(usize, &KnownFailure)| {
            let is_unspent = known.steps.is_empty() && self.0.iter().all(|&(_, used)| used != position);
            let is_a_consequence = self.0.iter().any(|&(earlier, _)| follows_from(earlier, known));
            known.symptoms.contains(&failure.symptom) && (known.steps.contains(&step) || is_unspent || is_a_consequence)
        };
        let (position, known) = listed.iter().enumerate().find(covers)?;
        self.0.push((step, position));
        Some(known)
    }
}

fn note_that_it_is_new(failure: &mut Failure, covered: &Covered, listed: &[KnownFailure]) {
    let (earlier, position) = covered.0[0];
    let known = &listed[position];
    let what = if earlier == 0 { "the assertion on a compiler".to_owned() } else { format!("step {earlier}") };
    failure.note(&format!("before this, {what} failed as is known at {}", known.place));
    if known.symptoms.contains(&failure.symptom) {
        let steps: BTreeSet<usize> =
            covered.0.iter().map(|&(step, _)| step).chain(failure.step).filter(|&step| step > 0).collect();
        failure.note(&format!(
            "this step does not depend on that; if it is the same bug, give that `step = {:?}`",
            Vec::from_iter(steps)
        ));
    }
}
