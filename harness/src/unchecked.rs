//! A driver that crashes on the checked form of a test or refuses it, and takes the plain form.

use std::collections::BTreeSet;

use shadecheck_instrument::Check;
use shadecheck_runner::{ACCEPTING_UNCHECKED, Options, Outcome, Run, Symptom, Test};

use crate::supervisor::{Attempt, Supervisor};
use crate::worker::Exit;

/// An attempt, and if only its checked form fails so, one for each check on its own.
pub fn attempt(supervisor: &Supervisor, test: &Test, options: &Options) -> Result<Attempt, String> {
    let mut attempt = supervisor.attempt(test, options)?;
    let is_final = attempt.faults().next().is_some() || attempt.exit.is_some_and(Exit::was_killed);
    let (Outcome::Fail(failure), Some(heading)) = (&mut attempt.verdict.outcome, &attempt.heading) else {
        return Ok(attempt);
    };
    let verb = match failure.symptom {
        _ if failure.run != Some(Run::Checked) || is_final => return Ok(attempt),
        Symptom::Crash => "crashes on",
        Symptom::Pipeline => "refuses",
        _ => return Ok(attempt),
    };
    let cause = format!("the driver {verb} the checked form");
    let mut without_checks = options.clone();
    without_checks.checks_fail = Some(cause.clone());
    without_checks.allow_unchecked = true;
    // Nothing is blessed until it is known that the test passes.
    let is_blessing = options.bless && !heading.allow_unchecked;
    without_checks.defers_blessing = is_blessing;
    // What an earlier test left in a worker can change how a driver's bug shows.
    let mut plain = supervisor.attempt_afresh(test, &without_checks)?;
    match &plain.verdict.outcome {
        Outcome::Pass => {}
        Outcome::Fail(other) if other.symptom != failure.symptom => return Ok(plain),
        Outcome::Fail(_) => {
            failure.note("the plain run fails in the same way, so the checks are not the cause");
            return Ok(attempt);
        }
        Outcome::Skip(_) => {
            failure.note("the case lists a fault, so it has no plain run to tell whether the checks are the cause");
            return Ok(attempt);
        }
    }

    let mut impossible = BTreeSet::new();
    let mut gaps = Vec::new();
    for &check in &heading.checks {
        let mut alone = without_checks.clone();
        (alone.checks_fail, alone.checks, alone.defers_blessing) = (None, Some([check].into()), true);
        let single = supervisor.attempt_once(test, &alone)?;
        match single.failure() {
            Some(again) if again.symptom == failure.symptom && single.faults().next().is_none() => {
                _ = impossible.insert(check)
            }
            Some(_) => return Ok(single),
            None => {
                gaps.extend(single.verdict.unchecked);
                plain.verdict.records.extend(single.verdict.records);
                plain.verdict.waived.extend(single.verdict.waived);
            }
        }
    }
    if !impossible.is_empty() && !heading.allow_unchecked {
        failure.note(&format!("{cause} alone, and the plain run passes"));
        failure.note(&advice(&heading.checks, &impossible));
        return Ok(attempt);
    }
    if is_blessing {
        without_checks.defers_blessing = false;
        plain.verdict.blessed = supervisor.attempt_afresh(test, &without_checks)?.verdict.blessed;
    }
    plain.verdict.unchecked.retain(|gap| impossible.contains(&gap.check));
    plain.verdict.unchecked.extend(gaps);
    plain
        .verdict
        .warnings
        .push(format!("{cause} alone, so each check was tried in a run of its own\n{}", failure.message));
    Ok(plain)
}

fn advice(all: &BTreeSet<Check>, impossible: &BTreeSet<Check>) -> String {
    let names = |checks: Vec<&Check>| checks.into_iter().map(|check| check.name()).collect::<Vec<_>>();
    match names(all.difference(impossible).collect()) {
        possible if possible.is_empty() => format!("no check can run on its own either; {ACCEPTING_UNCHECKED}"),
        possible => format!(
            "these checks cannot run on their own either: {}\nto keep the rest, set `checks = {possible:?}`; or {ACCEPTING_UNCHECKED}",
            names(impossible.iter().collect()).join(", ")
        ),
    }
}
