//! The best case so far, and putting a smaller one in its place.

use shadecheck_runner::Failure;
use shadecheck_runner::explain::Cause;

use super::candidate::Candidate;
use super::halt::{Halt, require_time};
use super::oracle::{Evidence, Oracle};
use super::workbench::Workbench;

pub struct Reducer<'a> {
    pub oracle: &'a Oracle,
    pub best: Candidate,
    pub evidence: Evidence,
    /// What `explain` has made of the original, if anything.
    pub cause: Option<Cause>,
    /// Whether its tolerance was made for the present values, so that those have to stay.
    pub has_fixed_values: bool,
    pub bench: &'a mut Workbench,
}

impl Reducer<'_> {
    /// Keeps `candidate`, on disk too, if it still has the symptom.
    pub(super) fn offer(&mut self, candidate: Candidate) -> Result<bool, Halt> {
        require_time()?;
        let candidate = candidate.pruned();
        let evidence = self.oracle.judge(&candidate)?.ok().filter(|evidence| self.is_no_rounding(&candidate, evidence));
        require_time()?;
        let is_kept = evidence.is_some();
        if let Some(evidence) = evidence {
            (self.best, self.evidence) = (candidate, evidence);
            self.save()?;
        }
        self.bench.count_try(&self.best);
        Ok(is_kept)
    }

    pub fn save(&mut self) -> Result<(), String> {
        self.bench.save(self.best.files_with(self.evidence.goldens.clone()))
    }

    /// Two right drivers differ too. So where floats give other values than before, `explain` has to find the same cause.
    fn is_no_rounding(&self, candidate: &Candidate, evidence: &Evidence) -> bool {
        let values = |failure: &Failure| failure.worst.as_ref().map(|it| (it.expected.clone(), it.actual.clone()));
        let is_as_before = values(&evidence.failure).is_some_and(|now| Some(now) == values(&self.evidence.failure));
        let follows_floats = evidence.failure.expectation.as_ref().is_some_and(|failed| failed.follows_floats);
        if is_as_before || self.has_fixed_values {
            return is_as_before;
        }
        if !follows_floats || self.cause == Some(Cause::Rounding) {
            return true;
        }
        let cause = self.oracle.explain(candidate, evidence).map(|explanation| explanation.cause);
        cause.is_some_and(|cause| Some(cause) == self.cause || cause == Cause::WrongOperation)
    }
}
