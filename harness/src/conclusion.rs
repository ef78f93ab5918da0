//! From the attempts at a test to its status.

use shadecheck_runner::{Failure, Gap, KnownFailure, Named, Outcome, Symptom};

use crate::options::RunOptions;
use crate::results::{LaterFailure, Status, TestResult};
use crate::supervisor::{Attempt, Unrepeated};

pub fn conclude(attempt: Attempt, options: &RunOptions, result: &mut TestResult) {
    let listed = attempt.known_failures().to_vec();
    let Attempt { heading, verdict, exit: _, unrepeated, programs_run: _, dependencies: _, known, later_failures } =
        attempt;
    if let Some(heading) = heading {
        result.about = heading.about.filter(|text| !text.is_empty());
        result.bug = heading.bug;
        result.optimize = heading.optimize;
        result.step_names = heading.step_names;
    }
    result.records = verdict.records;
    result.times = verdict.times;
    result.waived = verdict.waived;
    result.blessed = verdict.blessed;
    result.warnings = verdict.warnings;
    result.rounded_by_checks = verdict.rounded_by_checks.into_iter().collect();
    result.later_failures = later_failures.iter().map(LaterFailure::of).collect();
    result.unchecked_reasons.extend(verdict.switched_off.iter().map(|&check| (check, "it is switched off".to_owned())));
    for gap in &verdict.unchecked {
        let add_line = |reasons: &mut String| *reasons = format!("{reasons}\n{}", gap.reason);
        result.unchecked_reasons.entry(gap.check).and_modify(add_line).or_insert_with(|| gap.reason.clone());
        result.gaps.extend((!result.gaps.contains(&gap.check)).then_some(gap.check));
    }
    result.unchecked = result.unchecked_reasons.keys().copied().collect();

    let is_accepted = |earlier: &Unrepeated| {
        let is_known = listed.iter().any(|known| known.symptoms.contains(&earlier.failure.symptom));
        options.retries > 0 || earlier.is_anothers_doing || is_known
    };
    let fails_anyway = matches!(verdict.outcome, Outcome::Fail(_)) && known.is_none();
    let unrepeated = match unrepeated {
        Some(earlier) if !fails_anyway && !is_accepted(&earlier) => {
            result.set_failure(Status::Fail, earlier.failure);
            return result.note("it did not happen again in a fresh worker; --retries 1 accepts that as flaky");
        }
        earlier => earlier.map(|earlier| earlier.failure),
    };

    let refused = |what: String| Failure::new(Symptom::Invalid, format!("{what}\n--no-skips makes this a failure"));
    let lacking = verdict.unchecked.iter().find(|gap| gap.cause == Gap::Adapter && options.no_skips);
    // A record cannot be had from checks that an option has turned off.
    let lacks_checks = options.case.checks.is_some() && !verdict.switched_off.is_empty();
    let may_be_hidden = |known: &KnownFailure| lacks_checks && known.symptoms.contains(&Symptom::Record);
    let must_fail = listed.iter().find(|known| !known.flaky && !may_be_hidden(known));
    match (verdict.outcome, lacking, must_fail, unrepeated) {
        (Outcome::Fail(failure), .., earlier) => {
            set_failed(failure, known, &listed, result);
            earlier
                .iter()
                .for_each(|failure| result.note(&format!("an earlier attempt ended otherwise: {}", failure.message)));
        }
        (Outcome::Skip(reason), ..) if options.no_skips => {
            result.set_failure(Status::Fail, refused(format!("skipped: {reason}")))
        }
        (Outcome::Skip(reason), ..) => (result.status, result.message) = (Status::Skip, reason),
        (Outcome::Pass, Some(gap), ..) => {
            result.set_failure(Status::Fail, refused(format!("`{}` was not checked: {}", gap.check, gap.reason)))
        }
        (Outcome::Pass, None, Some(known), earlier) => {
            let advice = if earlier.is_some() {
                "it failed at first, so add `flaky = true`"
            } else {
                "if it is mended, remove or narrow this"
            };
            let message =
                format!("the test passed, but is known to fail{}\n{advice}\n --> {}", reason(known), known.place);
            result.set_failure(Status::Fail, Failure::new(Symptom::UnexpectedPass, message));
        }
        (Outcome::Pass, None, None, Some(earlier)) => {
            result.set_failure(Status::Flaky, earlier);
            result.note("the test passed when it was run again");
        }
        (Outcome::Pass, None, None, None) => result.status = Status::Pass,
    }
}

fn set_failed(mut failure: Failure, known: Option<KnownFailure>, listed: &[KnownFailure], result: &mut TestResult) {
    if let Some(known) = known {
        failure.message = format!("{}{}\n{}", failure.symptom.name(), reason(&known), failure.message);
        return result.set_failure(Status::KnownFailure, failure);
    }
    for other in listed {
        let place = &other.place;
        if !other.symptoms.contains(&failure.symptom) {
            let symptoms: Vec<_> = other.symptoms.iter().map(|symptom| symptom.name()).collect();
            failure.note(&format!("the known failure at {place} is a {}, and this is not", symptoms.join(" or ")));
        } else if !other.steps.is_empty() {
            failure.note(&format!("the known failure at {place} has `step = {:?}`", other.steps));
        }
    }
    result.set_failure(Status::Fail, failure);
}

fn reason(known: &KnownFailure) -> String {
    if known.reason.is_empty() { String::new() } else { format!(": {}", known.reason) }
}
