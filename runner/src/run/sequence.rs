//! Which runs a test takes, and what they come to together. Nothing here touches a device.
//!
//! ```text
//! screening --- a site fired ---> screening again, with those sites recorded --- too often ---> checked
//!     |                              |                                                          |
//!     +--------------+---------------+----------------------------------------------------------+
//!                    |  no fault was recorded, and the run ...
//!                    +--- passed ------------------------> plain
//!                    +--- had a wrong value or an error --> plain, as far as that step
//!                                                             |  which had the right value
//!                                                             +--> the same run again, which may now round otherwise
//! ```

use crate::base::{Failure, Run, Stop, Symptom};
use crate::verdict::{LocatedRecord, ReportedRecord};

/// After this many runs that each find new sites, all are recorded.
const MAX_SCREENINGS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RunKind {
    /// There is nothing to check. It only shows that each dispatch ran, and judges no values.
    Proof,
    /// Checked, but most sites only tell whether they fault. It ends at the first step in which one of those does.
    Screening,
    /// Every site is recorded in full.
    Checked,
    Plain,
    /// Only to learn whether a failure in this step depends on the checks. Later steps may have faults.
    PlainAsFarAs(usize),
}

impl RunKind {
    /// What a user is told of it.
    pub fn run(self) -> Run {
        match self {
            Self::Proof | Self::Screening | Self::Checked => Run::Checked,
            Self::Plain | Self::PlainAsFarAs(_) => Run::Plain,
        }
    }
}

/// What happened in one run.
pub(super) struct Ran {
    pub kind: RunKind,
    pub result: Result<(), Stop>,
    pub records: Vec<LocatedRecord>,
    /// It ended at a loop limit that has since been raised, so nothing that it found counts.
    pub raised_loop_limit: bool,
}

impl Ran {
    fn failure(&self) -> Option<&Failure> {
        if let Err(Stop::Failed(failure)) = &self.result { Some(failure) } else { None }
    }

    pub fn lacks_details(&self) -> bool {
        self.records.iter().any(|record| record.is_screened)
    }

    fn has_fault(&self) -> bool {
        self.records.iter().any(LocatedRecord::is_fault)
    }
}

pub(super) fn next(first: RunKind, so_far: &[Ran]) -> Option<RunKind> {
    let Some(last) = so_far.last() else { return Some(first) };
    match (last.kind, &last.result) {
        (RunKind::PlainAsFarAs(_), Ok(())) => {
            let doubted = so_far.iter().rev().nth(1)?;
            matches!(doubted.failure()?.symptom, Symptom::Mismatch).then_some(doubted.kind)
        }
        (RunKind::Plain | RunKind::PlainAsFarAs(_), _) => None,
        (RunKind::Screening, _) if last.lacks_details() => {
            let screenings = so_far.iter().filter(|ran| ran.lacks_details()).count();
            Some(if screenings < MAX_SCREENINGS { RunKind::Screening } else { RunKind::Checked })
        }
        // Without the guards, a shader that faults may do anything.
        _ if last.has_fault() || so_far.iter().flat_map(|ran| &ran.records).any(is_surely_wrong) => None,
        (_, Ok(())) => Some(RunKind::Plain),
        (_, Err(_)) => {
            let failure =
                last.failure().filter(|failure| matches!(failure.symptom, Symptom::Mismatch | Symptom::Pipeline))?;
            Some(RunKind::PlainAsFarAs(failure.step?)).filter(|&kind| so_far.iter().all(|ran| ran.kind != kind))
        }
    }
}

/// Whether a record fails the test whatever its details turn out to be.
fn is_surely_wrong(record: &LocatedRecord) -> bool {
    let is_in_doubt = record.is_screened && record.reported.kind.needs_observable_effect();
    record.is_fault() && !record.is_foreseen && !is_in_doubt
}

/// The result of all the runs that [`next`] asked for, and the records to report.
pub(super) fn conclude(runs: Vec<Ran>) -> (Result<(), Stop>, Vec<ReportedRecord>) {
    let mut result = Ok(());
    let mut records = Vec::new();
    let mut screened = Vec::new();
    let mut is_checked = false;
    let mut plain_is_right_up_to = 0;
    for ran in runs {
        match ran.kind {
            RunKind::Proof => result = ran.result,
            RunKind::Screening if ran.lacks_details() => {
                screened.extend(ran.records.into_iter().filter(is_surely_wrong))
            }
            RunKind::Screening | RunKind::Checked => (result, records, is_checked) = (ran.result, ran.records, true),
            RunKind::Plain if is_checked => {
                result = ran.result.map_err(|stop| stop.amended(|failure| failure.note(HIDDEN_BY_CHECKS)));
            }
            RunKind::Plain => result = ran.result,
            RunKind::PlainAsFarAs(step) if ran.result.is_ok() => plain_is_right_up_to = step,
            RunKind::PlainAsFarAs(_) => {}
        }
    }
    if let Err(Stop::Failed(failure)) = &mut result
        && failure.run == Some(Run::Checked)
        && failure.step.is_some_and(|step| step <= plain_is_right_up_to)
    {
        failure.note(CAUSED_BY_CHECKS);
    }

    let explains = |later: &LocatedRecord, kind| {
        (later.reported.kind == kind && !later.is_foreseen) || later.reported.kind.is_fatal()
    };
    screened.retain(|first| !records.iter().any(|later| explains(later, first.reported.kind)));
    let has_failed_on_records = matches!(&result, Err(Stop::Failed(failure)) if failure.unlisted.is_some());
    let is_lost = !screened.is_empty() && !has_failed_on_records;
    let mut reported: Vec<ReportedRecord> = records.into_iter().map(|record| record.reported).collect();
    if is_lost {
        result = Err(unrepeated(&screened).into());
        reported.extend(
            screened.into_iter().map(|record| ReportedRecord { witness: Default::default(), ..record.reported }),
        );
    }
    (result, reported)
}

const HIDDEN_BY_CHECKS: &str = "the checked run passed and the plain run failed: instrumentation hides this failure";
const CAUSED_BY_CHECKS: &str = "the plain run passed and the checked run failed: the result depends on instrumentation";

/// A fault that depends on scheduling is no less a fault.
fn unrepeated(screened: &[LocatedRecord]) -> Failure {
    let mut failure = Failure::new(Symptom::Record, "unexpected record");
    failure.run = Some(Run::Checked);
    failure.step = screened.first().map(|record| record.reported.step);
    failure.unlisted = screened.first().map(|record| record.reported.kind);
    for record in screened {
        failure.note(&format!("{}, which did not come again in the run for its details", record.reported.kind));
        failure.note(&record.origin.excerpt());
    }
    failure
}

#[cfg(test)]
mod tests {
    use RunKind::{Checked, Plain, PlainAsFarAs, Screening};
    use shadecheck_instrument::Check;

    use super::*;

    /// How one run ends: with any symptom in step 2, and with records of these kinds.
    type Ending = (Option<Symptom>, &'static [Check]);
    const PASSES: Ending = (None, &[]);
    const DIFFERS: Ending = (Some(Symptom::Mismatch), &[]);
    const PRINTS: Ending = (None, &[Check::Print]);
    const FAULTS: Ending = (None, &[Check::OutOfBounds]);

    /// The runs that are asked for, the failure's message, and the kinds that are reported.
    fn play(first: RunKind, endings: &[Ending]) -> (Vec<RunKind>, Option<String>, Vec<Check>) {
        let mut runs = Vec::new();
        while let Some(kind) = next(first, &runs) {
            let (symptom, kinds) = endings[runs.len()];
            let failure = symptom.map(|symptom| Failure {
                run: Some(kind.run()),
                step: Some(2),
                ..Failure::new(symptom, format!("in {kind:?}"))
            });
            // Screening has no details the first time that a kind comes.
            let is_new =
                |check| runs.iter().flat_map(|ran: &Ran| &ran.records).all(|record| record.reported.kind != check);
            let record = |&check: &Check| {
                let mut record = LocatedRecord::of_kind(check);
                record.is_screened = kind == Screening && check != Check::Print && is_new(check);
                record
            };
            let records = kinds.iter().map(record).collect();
            runs.push(Ran {
                kind,
                result: failure.map_or(Ok(()), |failure| Err(failure.into())),
                records,
                raised_loop_limit: false,
            });
        }
        let kinds = runs.iter().map(|ran| ran.kind).collect();
        let (result, records) = conclude(runs);
        (kinds, result.err().map(|stop| stop.to_string()), records.iter().map(|record| record.kind).collect())
    }

    #[test]
    fn a_clean_test_is_screened_and_then_run_plain() {
        assert_eq!(play(Screening, &[PASSES, PASSES]), (vec![Screening, Plain], None, vec![]));
    }

    #[test]
    fn a_test_with_nothing_to_check_runs_once() {
        assert_eq!(play(Plain, &[DIFFERS]), (vec![Plain], Some("in Plain".into()), vec![]));
    }

    #[test]
    fn a_shader_that_faults_never_runs_plain() {
        assert_eq!(play(Checked, &[FAULTS]), (vec![Checked], None, vec![Check::OutOfBounds]));
        let unlisted = (Some(Symptom::Record), FAULTS.1);
        let wanted = (vec![Screening, Screening], Some("in Screening".into()), vec![Check::OutOfBounds]);
        assert_eq!(play(Screening, &[FAULTS, unlisted]), wanted);
    }

    #[test]
    fn a_print_is_fetched_and_is_no_fault() {
        let wanted = (vec![Screening, Plain], None, vec![Check::Print]);
        assert_eq!(play(Screening, &[PRINTS, PASSES]), wanted);
    }

    #[test]
    fn a_fault_that_only_screening_saw_still_fails() {
        let (runs, message, kinds) = play(Screening, &[FAULTS, PASSES]);
        assert_eq!((runs, kinds), (vec![Screening, Screening], vec![Check::OutOfBounds]));
        assert!(message.unwrap().contains("did not come again"));
    }

    #[test]
    fn a_listed_fault_does_not_explain_one_that_only_screening_saw() {
        let ran = |is_screened, is_foreseen| {
            let mut record = LocatedRecord::of_kind(Check::OutOfBounds);
            (record.is_screened, record.is_foreseen) = (is_screened, is_foreseen);
            Ran { kind: Screening, result: Ok(()), records: vec![record], raised_loop_limit: false }
        };
        assert!(conclude(vec![ran(true, false), ran(false, true)]).0.is_err());
        assert!(conclude(vec![ran(true, true), ran(false, true)]).0.is_ok());
    }

    #[test]
    fn an_unset_value_that_nothing_comes_of_is_no_fault() {
        let wanted = (vec![Screening, Screening, Plain], None, vec![]);
        assert_eq!(play(Screening, &[(None, &[Check::UninitializedRead]), PASSES, PASSES]), wanted);
    }

    #[test]
    fn new_sites_in_every_run_lead_to_recording_all() {
        let endings: Vec<Ending> = Check::ALL.chunks(1).map(|kind| (None, kind)).collect();
        assert_eq!(play(Screening, &endings).0[MAX_SCREENINGS - 1..], [Screening, Checked]);
    }

    #[test]
    fn a_failure_in_one_form_alone_says_so() {
        let (_, message, _) = play(Screening, &[PASSES, DIFFERS]);
        assert_eq!(message.unwrap(), format!("in Plain\n{HIDDEN_BY_CHECKS}"));
        let (runs, message, _) = play(Screening, &[DIFFERS, PASSES, DIFFERS]);
        assert_eq!(runs, [Screening, PlainAsFarAs(2), Screening]);
        assert_eq!(message.unwrap(), format!("in Screening\n{CAUSED_BY_CHECKS}"));
        assert_eq!(play(Screening, &[DIFFERS, DIFFERS]).1.unwrap(), "in Screening");
    }

    #[test]
    fn a_checked_run_that_only_rounds_otherwise_goes_on_to_the_end() {
        let wanted = (vec![Screening, PlainAsFarAs(2), Screening, Plain], None, vec![]);
        assert_eq!(play(Screening, &[DIFFERS, PASSES, PASSES, PASSES]), wanted);
    }

    #[test]
    fn a_lost_device_ends_the_test() {
        assert_eq!(play(Screening, &[(Some(Symptom::DeviceLost), &[])]).0, [Screening]);
    }
}
