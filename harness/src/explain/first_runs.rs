//! What is known before any probe: how the test fails with no checks, and what the checks find.

use std::collections::BTreeSet;

use shadecheck_instrument::Check;
use shadecheck_runner::{Excuse, Options, Outcome, ReportedRecord, Symptom, Test};

use crate::side::{Side, side_by_side};

pub struct FirstRuns {
    /// How the bad side's run with no checks has ended.
    pub plain: Outcome,
    pub records: Vec<ReportedRecord>,
    pub waived: Vec<ReportedRecord>,
    /// Why the checks have not seen everything, if so.
    pub unchecked: Option<String>,
}

/// Runs a test with no checks. Steps after `last` are of no interest.
pub fn plain_run(test: &Test, side: &Side, last: Option<usize>) -> Result<Outcome, String> {
    let mut options = Options { checks: Some(BTreeSet::new()), ..side.options.clone() };
    let mut excused = 0;
    loop {
        options.excused_steps.insert(excused, Excuse { records: true, values: true, is_left_out: false });
        let failure = match side.supervisor.attempt_once(test, &options)?.verdict.outcome {
            Outcome::Fail(failure) => failure,
            other => return Ok(other),
        };
        // Such as for want of a golden file.
        let is_unjudged = failure.symptom == Symptom::Invalid || last.is_some_and(|last| failure.step < Some(last));
        match failure.step {
            Some(step) if last.is_some_and(|last| step > last) => return Ok(Outcome::Pass),
            Some(step) if step > excused && is_unjudged => excused = step,
            _ => return Ok(Outcome::Fail(failure)),
        }
    }
}

impl FirstRuns {
    /// The checks run on the good side if there is one, since a wrong driver may well miscompile them.
    pub fn make(test: &Test, bad: &Side, good: Option<&Side>, last: Option<usize>) -> Result<Self, String> {
        let checking = good.unwrap_or(bad);
        let options = Options {
            checks: Some(Check::defaults()),
            judges_nothing: true,
            allow_unchecked: true,
            ..checking.options.clone()
        };
        let (plain, checked) =
            side_by_side(|| plain_run(test, bad, last), || checking.supervisor.attempt_once(test, &options));
        let (plain, checked) = (plain?, checked?);
        let is_wanted = |record: &ReportedRecord| last.is_none_or(|last| record.step <= last);
        Ok(Self {
            plain,
            records: checked.faults().filter(|record| is_wanted(record)).cloned().collect(),
            waived: checked.verdict.waived.iter().map(|waived| waived.record.clone()).filter(is_wanted).collect(),
            unchecked: checked
                .failure()
                .filter(|it| it.step <= last || last.is_none())
                .and_then(|it| Some(it.message.lines().next()?.to_owned())),
        })
    }
}
