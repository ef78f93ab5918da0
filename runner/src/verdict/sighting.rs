//! What a screening run saw: some of the sites that faulted, and nothing more about them.

use shadecheck_instrument::Check;

use super::{Failure, Finding, Found, Run, Symptom, Verdict};

pub(crate) struct Sighting(pub Vec<Found>);

impl Sighting {
    fn faults(&self) -> impl Iterator<Item = &Found> {
        self.0.iter().filter(|found| found.finding.kind != Check::Print)
    }

    pub fn has_fault(&self) -> bool {
        self.faults().next().is_some()
    }

    /// Whether it saw a fault, and the run that was to describe it recorded none.
    pub fn is_lost(&self, records: &[Finding]) -> bool {
        self.has_fault() && records.iter().all(|record| record.kind == Check::Print)
    }

    /// A fault that depends on scheduling is no less a fault.
    pub fn into_failure(self, verdict: &mut Verdict) -> Failure {
        let mut failure = Failure::new(Symptom::Record, "unexpected record");
        failure.unlisted = self.faults().next().map(|found| found.finding.kind);
        for Found { finding, origin, .. } in self.faults() {
            failure.note(&format!("{}, which did not come again in the run for its details", finding.kind));
            failure.note(&origin.excerpt());
            (failure.run, failure.step) = (Some(Run::Checked), Some(finding.step));
            verdict.records.push(Finding { witness: Default::default(), ..finding.clone() });
        }
        failure
    }
}
