//! What a test's runs have shown, for the later ones.

use super::execute::StepNeeds;
use super::focus::Fired;
use super::probes::Probes;
use super::reference::References;
use super::rounding::CheckedMismatches;
use super::sequence::{Restart, RunKind, RunOutcome};
use crate::base::{Failure, Stop, Symptom};
use crate::plan::Plan;

#[derive(Default)]
pub(super) struct RerunState {
    /// One for each step.
    pub needs: Vec<StepNeeds>,
    pub fired: Fired,
    pub probes: Probes,
    pub mismatches: CheckedMismatches,
    pub references: References,
}

impl RerunState {
    /// Notes what `ran` has shown, and in it what has to follow.
    pub fn take_in(&mut self, ran: &mut RunOutcome, plan: &Plan) -> Result<(), Stop> {
        let is_a_probe = ran.request.inverted.is_some();
        if matches!(ran.restart, None | Some(Restart::ExactChecks)) {
            self.needs.iter_mut().for_each(StepNeeds::settle);
        }
        match &ran.result {
            _ if ran.restart.is_some() || ran.lacks_details() => self.probes.abandon(),
            Ok(()) => {}
            Err(_) if is_a_probe => self.probes.abandon(),
            Err(Stop::Failed(Failure { symptom: Symptom::DeviceLost, .. })) => self.probes.abandon(),
            // Unwritten values may be the cause.
            Err(Stop::Invalid(_) | Stop::Failed(Failure { symptom: Symptom::Mismatch | Symptom::Invalid, .. })) => {
                self.probes.abandon_golden_files()
            }
            // The earlier steps have passed only if their values turn out to be written.
            Err(_) => self.probes.abandon_after(ran.steps_passed),
        }
        ran.next_probe = self.probes.next_source(plan)?;
        if ran.next_probe.is_none() && self.probes.close() {
            ran.restart = Some(Restart::UnwrittenValues);
        }
        if let (RunKind::PlainAsFarAs(step), false) = (ran.request.kind, is_a_probe) {
            self.mismatches.plain_passed_up_to = if ran.result.is_ok() { step } else { 0 };
        }
        Ok(())
    }
}
