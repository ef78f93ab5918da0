//! What a case may say, though it is seldom meant.

use super::{ActionSpec, Case, DrawSpec, Step};
use crate::base::Problem;
use crate::format::{Attribute, Reference};

impl Case {
    pub fn warnings(&self) -> Vec<Problem> {
        let overlaps = self.steps.iter().filter_map(Step::draw).flat_map(overlapping_attributes);
        let idle = self
            .idle_names
            .iter()
            .map(|name| name.problem("no formula uses this name, so its values all make the same test"));
        self.steps
            .iter()
            .flat_map(unchanged_by_nothing)
            .chain(self.never_judged())
            .chain(overlaps)
            .chain(idle)
            .collect()
    }

    /// The first expectation, or record of a later step, that a listed fatal record leaves out.
    fn never_judged(&self) -> Option<Problem> {
        let (position, fatal) = self.steps.iter().enumerate().find_map(|(position, step)| {
            Some((position, step.records.iter().find(|record| record.kind.value.is_fatal())?))
        })?;
        let message = if fatal.optional {
            "this is not compared when the optional fatal record comes, which ends the test first"
        } else {
            "this is never compared: a listed fatal record ends the test first"
        };
        let expectation = self.steps[position..].iter().flat_map(|step| &step.expectations).next();
        let later_record = self.steps[position + 1..].iter().flat_map(|step| &step.records).next();
        let of_expectation = expectation.map(|expectation| expectation.target.text.problem(message));
        of_expectation.or_else(|| later_record.map(|record| record.kind.problem(message)))
    }
}

fn unchanged_by_nothing(step: &Step) -> impl Iterator<Item = Problem> {
    let of_idle_step = step.expectations.iter().filter(|_| matches!(step.action, ActionSpec::Idle));
    let unchanged = of_idle_step.filter(|expectation| matches!(expectation.reference, Reference::Unchanged(_)));
    unchanged.map(|expectation| {
        expectation.target.text.problem("an idle step changes nothing, so `unchanged` tests nothing")
    })
}

fn overlapping_attributes(draw: &DrawSpec) -> impl Iterator<Item = Problem> {
    let start = |attribute: &Attribute| u64::from(attribute.offset.unwrap_or(0));
    draw.attributes.iter().enumerate().filter_map(move |(position, own)| {
        let overlaps = |earlier: &&Attribute| {
            earlier.buffer.value == own.buffer.value && own.offset.is_none() && start(earlier) < own.format.size()
        };
        let other = draw.attributes[..position].iter().find(overlaps)?.location.value;
        Some(own.location.problem(format!("with no `offset`, this attribute reads the same bytes as location {other}")))
    })
}
