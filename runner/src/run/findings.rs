//! What a test's runs have shown, for the later ones.

use super::execute::StepNeeds;
use super::focus::Fired;
use super::probes::Probes;
use super::reference::References;
use super::rounding::CheckedMismatches;
use super::sequence::{Ran, Restart, RunKind};
use crate::base::{Stop, Symptom};
use crate::plan::Plan;

#[derive(Default)]
pub(super) struct Findings {
    /// One for each step.
    pub needs: Vec<StepNeeds>,
    pub fired: Fired,
    pub probes: Probes,
    pub mismatches: CheckedMismatches,
    pub references: References,
}

impl Findings {
    /// Notes what `ran` has shown, and in it what has to follow.
    pub fn take_in(&mut self, ran: &mut Ran, plan: &Plan) -> Result<(), Stop> {
        let is_a_probe = ran.request.inverted.is_some();
        let may_be_the_poisons_doing = match &ran.result {
            Ok(()) => true,
            Err(Stop::Failed(failure)) => {
                !is_a_probe && matches!(failure.symptom, Symptom::Mismatch | Symptom::Invalid)
            }
            Err(other) => !is_a_probe && matches!(other, Stop::Invalid(_)),
        };
        if !may_be_the_poisons_doing || ran.restart.is_some() || ran.lacks_details() {
            self.probes.abandon();
        } else if ran.result.is_err() {
            self.probes.abandon_golden_files();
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
