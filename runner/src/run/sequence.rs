//! Which runs a test takes, and what they come to together. Nothing here touches a device.
//!
//! ```text
//! screening --- a site fired ---> screening again, with those sites recorded --- too often ---> checked
//!     |                              |                                                          |
//!     +--------------+---------------+----------------------------------------------------------+
//!                    |  no fault was recorded, and the run ...
//!                    +--- passed ------------------------> plain --- the two round differently ---> audit
//!                    +--- had a wrong value or an error --> plain, as far as that step
//!                                                             |  which had the right value
//!                                                             +--> the same run again, which may now round otherwise
//! ```
//!
//! Any of these is followed by its [probes](super::probes), and is repeated if it or they find a reason to [`Restart`].

use super::poison::PoisonSource;
use crate::base::{Failure, Run, Stop, Symptom};
use crate::verdict::{Coverage, LocatedRecord, ReportedRecord};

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
    /// Only to learn whether the driver has dropped this step, which left its target untouched.
    ProofAsFarAs(usize),
    /// With the checks for whatever else makes values depend on instrumentation. It judges no values.
    Audit,
}

impl RunKind {
    /// What a user is told of it.
    pub fn run(self) -> Run {
        match self {
            Self::Proof | Self::Screening | Self::Checked | Self::ProofAsFarAs(_) | Self::Audit => Run::Checked,
            Self::Plain | Self::PlainAsFarAs(_) => Run::Plain,
        }
    }

    pub fn judges_records(self) -> bool {
        matches!(self, Self::Screening | Self::Checked | Self::Audit)
    }

    pub fn judges_values(self) -> bool {
        matches!(self, Self::Screening | Self::Checked | Self::Plain | Self::PlainAsFarAs(_))
    }
}

/// A run to make.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Request {
    pub kind: RunKind,
    /// For a probe, the memory whose poison is inverted.
    pub inverted: Option<PoisonSource>,
}

impl From<RunKind> for Request {
    fn from(kind: RunKind) -> Self {
        Self { kind, inverted: None }
    }
}

/// What has been learnt, with which a run has to be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Restart {
    HigherLoopLimit,
    RoomForMoreMeshes,
    /// The record buffer's stream overflowed before some witnesses.
    MissingWitnesses,
    /// A test that can fire with no fault has fired.
    ExactChecks,
    /// Probes have found that some values were never written.
    UnwrittenValues,
}

/// What happened in one run.
pub(super) struct RunOutcome {
    pub request: Request,
    pub result: Result<(), Stop>,
    pub steps_passed: usize,
    pub records: Vec<LocatedRecord>,
    pub coverage: Coverage,
    pub restart: Option<Restart>,
    /// The memory that an open question about the poison leads to next.
    pub next_probe: Option<PoisonSource>,
    /// It has accepted values that differ from the plain run's, with a check switched off that could tell why.
    pub needs_audit: bool,
    /// It has failed in a step with no proof that it ran, and with a target that is as it was.
    pub may_be_dropped: bool,
}

impl RunOutcome {
    pub fn new(request: Request) -> Self {
        Self {
            request,
            result: Ok(()),
            steps_passed: 0,
            records: Vec::new(),
            coverage: Coverage::default(),
            restart: None,
            next_probe: None,
            needs_audit: false,
            may_be_dropped: false,
        }
    }

    pub fn lacks_details(&self) -> bool {
        self.records.iter().any(|record| record.is_screened)
    }

    pub fn has_fault(&self) -> bool {
        self.records.iter().any(LocatedRecord::is_fault)
    }
}

/// A run that was not made again, with the result that its probes and its earlier tries leave it.
struct Settled<'a> {
    ran: &'a RunOutcome,
    kind: RunKind,
    result: &'a Result<(), Stop>,
}

impl Settled<'_> {
    fn failure(&self) -> Option<&Failure> {
        if let Err(Stop::Failed(failure)) = self.result { Some(failure) } else { None }
    }
}

fn settle(runs: &[RunOutcome]) -> Vec<Settled<'_>> {
    let mut settled = Vec::new();
    let mut earlier_error = None;
    for with_probes in runs.chunk_by(|_, later| later.request.inverted.is_some()) {
        let ran = &with_probes[0];
        let error = with_probes.iter().rev().map(|it| &it.result).find(|result| result.is_err());
        // A failure that comes and goes is no less a failure.
        earlier_error = error.or(earlier_error);
        if with_probes.iter().all(|it| it.restart.is_none()) {
            settled.push(Settled { ran, kind: ran.request.kind, result: earlier_error.take().unwrap_or(&ran.result) });
        }
    }
    settled
}

pub(super) fn next(first: RunKind, so_far: &[RunOutcome]) -> Option<Request> {
    let Some(last) = so_far.last() else { return Some(first.into()) };
    if last.next_probe.is_some() || last.restart.is_some() {
        return Some(Request { kind: last.request.kind, inverted: last.next_probe });
    }
    let settled = settle(so_far);
    next_for_verdict(&settled).or_else(|| next_for_cause(&settled)).map(Request::from)
}

fn next_for_verdict(so_far: &[Settled]) -> Option<RunKind> {
    let last = so_far.last()?;
    match (last.kind, last.result) {
        (RunKind::PlainAsFarAs(_), Ok(())) => {
            let checked = so_far.iter().rev().nth(1)?;
            matches!(checked.failure()?.symptom, Symptom::Mismatch).then_some(checked.kind)
        }
        (RunKind::Plain, Ok(())) => so_far.iter().any(|it| it.ran.needs_audit).then_some(RunKind::Audit),
        (RunKind::Plain | RunKind::PlainAsFarAs(_) | RunKind::ProofAsFarAs(_) | RunKind::Audit, _) => None,
        (RunKind::Screening, _) if last.ran.lacks_details() => {
            let screenings = so_far.iter().filter(|it| it.ran.lacks_details()).count();
            Some(if screenings < MAX_SCREENINGS { RunKind::Screening } else { RunKind::Checked })
        }
        // Without the guards, a shader that faults may do anything.
        _ if last.ran.has_fault() || so_far.iter().flat_map(|it| &it.ran.records).any(is_surely_wrong) => None,
        (_, Ok(())) => Some(RunKind::Plain),
        (_, Err(_)) => {
            let failure =
                last.failure().filter(|failure| matches!(failure.symptom, Symptom::Mismatch | Symptom::Pipeline))?;
            Some(RunKind::PlainAsFarAs(failure.step?)).filter(|&kind| so_far.iter().all(|it| it.kind != kind))
        }
    }
}

fn next_for_cause(so_far: &[Settled]) -> Option<RunKind> {
    let step = so_far.iter().find(|it| it.ran.may_be_dropped)?.failure()?.step?;
    Some(RunKind::ProofAsFarAs(step)).filter(|&kind| so_far.iter().all(|it| it.kind != kind))
}

/// Whether a record fails the test whatever its details turn out to be.
fn is_surely_wrong(record: &LocatedRecord) -> bool {
    record.is_fault() && !record.is_foreseen && !record.may_be_no_fault()
}

/// What all the runs that [`next`] asked for come to.
pub(super) struct Conclusion {
    pub result: Result<(), Stop>,
    pub records: Vec<ReportedRecord>,
    pub coverage: Coverage,
}

pub(super) fn conclude(runs: &[RunOutcome]) -> Conclusion {
    let mut result = Ok(());
    let mut records: Vec<&LocatedRecord> = Vec::new();
    let mut screened = Vec::new();
    let mut coverage = None;
    let mut plain_is_right_up_to = 0;
    for own in settle(runs) {
        let noting = |note: &str| own.result.clone().map_err(|stop| stop.amended(|failure| failure.note(note)));
        match own.kind {
            RunKind::Screening if own.ran.lacks_details() => {
                screened.extend(own.ran.records.iter().filter(|record| is_surely_wrong(record)))
            }
            RunKind::Screening | RunKind::Checked => {
                (result, coverage) = (own.result.clone(), Some(own.ran.coverage.clone()));
                records = own.ran.records.iter().collect();
            }
            RunKind::Plain if coverage.is_some() => result = noting(HIDDEN_BY_CHECKS),
            RunKind::Proof | RunKind::Plain => result = own.result.clone(),
            RunKind::PlainAsFarAs(step) if own.result.is_ok() => plain_is_right_up_to = step,
            RunKind::ProofAsFarAs(_) if own.failure().is_some_and(|it| it.symptom == Symptom::DeviceLost) => {
                (result, plain_is_right_up_to) = (own.result.clone(), 0)
            }
            RunKind::Audit if own.result.is_err() => {
                (result, plain_is_right_up_to) = (noting(FOUND_BY_AUDIT), 0);
                records = own.ran.records.iter().collect();
            }
            RunKind::PlainAsFarAs(_) | RunKind::ProofAsFarAs(_) | RunKind::Audit => {}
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
    // A run that fails earlier never comes to them.
    if let Err(Stop::Failed(Failure { step: Some(step), .. })) = &result {
        screened.retain(|first| first.reported.step <= *step);
    }
    let has_failed_on_records = matches!(&result, Err(Stop::Failed(failure)) if failure.unlisted.is_some());
    let mut records: Vec<ReportedRecord> = records.into_iter().map(|record| record.reported.clone()).collect();
    if !screened.is_empty() && !has_failed_on_records {
        result = Err(unrepeated(&screened).into());
        records.extend(screened.iter().map(|it| ReportedRecord { witness: Default::default(), ..it.reported.clone() }));
    }
    Conclusion { result, records, coverage: coverage.unwrap_or_default() }
}

const FOUND_BY_AUDIT: &str = "the checked and the plain run gave different values, so more checks were run to tell why";
const HIDDEN_BY_CHECKS: &str = "the checked run passed and the plain run failed: instrumentation hides this failure";
const CAUSED_BY_CHECKS: &str = "the plain run passed and the checked run failed: the result depends on instrumentation";

/// A fault that depends on scheduling is no less a fault.
fn unrepeated(screened: &[&LocatedRecord]) -> Failure {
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
        while let Some(request @ Request { kind, .. }) = next(first, &runs) {
            let (symptom, kinds) = endings[runs.len()];
            let failure = symptom.map(|symptom| Failure {
                run: Some(kind.run()),
                step: Some(2),
                ..Failure::new(symptom, format!("in {kind:?}"))
            });
            // Screening has no details the first time that a kind comes.
            let is_new = |check| {
                runs.iter().flat_map(|ran: &RunOutcome| &ran.records).all(|record| record.reported.kind != check)
            };
            let record = |&check: &Check| {
                let mut record = LocatedRecord::of_kind(check);
                record.is_screened = kind == Screening && check != Check::Print && is_new(check);
                record
            };
            let records = kinds.iter().map(record).collect();
            runs.push(RunOutcome {
                result: failure.map_or(Ok(()), |failure| Err(failure.into())),
                records,
                ..RunOutcome::new(request)
            });
        }
        let kinds = runs.iter().map(|ran| ran.request.kind).collect();
        let Conclusion { result, records, .. } = conclude(&runs);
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
            RunOutcome { records: vec![record], ..RunOutcome::new(Screening.into()) }
        };
        assert!(conclude(&[ran(true, false), ran(false, true)]).result.is_err());
        assert!(conclude(&[ran(true, true), ran(false, true)]).result.is_ok());
    }

    #[test]
    fn an_unset_value_with_no_observable_effect_is_no_fault() {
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

    fn failing(kind: RunKind, symptom: Symptom) -> RunOutcome {
        let failure = Failure { step: Some(2), ..Failure::new(symptom, format!("in {kind:?}")) };
        RunOutcome { result: Err(failure.into()), ..RunOutcome::new(kind.into()) }
    }

    #[test]
    fn a_run_that_has_learnt_something_is_made_again_and_does_not_count() {
        let records = vec![LocatedRecord::of_kind(Check::RunawayLoop)];
        let mut runs =
            vec![RunOutcome { restart: Some(Restart::HigherLoopLimit), records, ..RunOutcome::new(Screening.into()) }];
        assert_eq!(next(Screening, &runs), Some(Screening.into()));
        runs.push(RunOutcome::new(Screening.into()));
        assert_eq!(next(Screening, &runs), Some(Plain.into()));
        assert!(conclude(&runs).records.is_empty());
    }

    #[test]
    fn probes_follow_their_run_and_a_failure_outlasts_the_run_that_words_it() {
        let probe = Request { kind: Plain, inverted: Some(PoisonSource::PushConstants) };
        let mut runs = vec![RunOutcome { next_probe: probe.inverted, ..failing(Plain, Symptom::Mismatch) }];
        assert_eq!(next(Plain, &runs), Some(probe));
        runs.push(RunOutcome { restart: Some(Restart::UnwrittenValues), ..RunOutcome::new(probe) });
        assert_eq!(next(Plain, &runs), Some(Plain.into()));
        runs.push(RunOutcome::new(Plain.into()));
        assert_eq!(next(Plain, &runs), None);
        assert!(conclude(&runs).result.is_err());
    }

    #[test]
    fn rounding_is_audited_and_an_untouched_target_asks_for_proof() {
        let rounded =
            [RunOutcome { needs_audit: true, ..RunOutcome::new(Screening.into()) }, RunOutcome::new(Plain.into())];
        assert_eq!(next(Screening, &rounded), Some(RunKind::Audit.into()));
        let mut runs = vec![RunOutcome { may_be_dropped: true, ..failing(Plain, Symptom::Mismatch) }];
        assert_eq!(next(Plain, &runs), Some(RunKind::ProofAsFarAs(2).into()));
        runs.push(failing(RunKind::ProofAsFarAs(2), Symptom::DeviceLost));
        assert_eq!(next(Plain, &runs), None);
        assert_eq!(conclude(&runs).result.unwrap_err().to_string(), "in ProofAsFarAs(2)");
    }

    #[test]
    fn a_lost_device_ends_the_test() {
        assert_eq!(play(Screening, &[(Some(Symptom::DeviceLost), &[])]).0, [Screening]);
    }
}
