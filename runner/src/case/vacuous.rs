//! Parts of a case that would silently test nothing. Each is an error, with its fix.

use super::{ActionSpec, Case, DrawSpec, Step};
use crate::base::{At, Parsed, Problem};
use crate::format::{Attribute, Reference};

impl Case {
    /// `unused_sweeps` are the sweep's names that no formula uses.
    pub(super) fn refuse_vacuous_parts(&self, unused_sweeps: &[At<String>]) -> Parsed<()> {
        let overlaps = self.draws().flat_map(overlapping_attributes);
        let unused_sweeps = unused_sweeps.iter().map(|name| {
            name.problem(format!(
                "no formula uses this name, so all its values run the same test; use it, as in `\"= {}\"`, or remove it",
                name.value
            ))
        });
        let unchanged = self.steps.iter().flat_map(unchanged_in_idle_step);
        unchanged
            .chain(self.assertion_after_fatal_record())
            .chain(overlaps)
            .chain(unused_sweeps)
            .next()
            .map_or(Ok(()), Err)
    }

    /// The first expectation, or later step, that a listed fatal record keeps from being judged.
    fn assertion_after_fatal_record(&self) -> Option<Problem> {
        let (position, fatal) = self.steps.iter().enumerate().find_map(|(position, step)| {
            Some((position, step.records.iter().find(|record| record.kind.value.is_fatal())?))
        })?;
        let kind = fatal.kind.value;
        let message = if fatal.optional {
            format!(
                "this is not reached when the optional `{kind}` ends the test first; \
                 remove one of the two, or list a `[[known_failure]]` in place of the record"
            )
        } else {
            format!(
                "this is never reached, since the listed `{kind}` ends the test first; \
                 remove it, or move it to an earlier step or another case"
            )
        };
        let expectation = self.steps[position..].iter().flat_map(|step| &step.expectations).next();
        let of_expectation = expectation.map(|expectation| expectation.target.text.problem(&message));
        let later_step = self.steps.get(position + 1).map(|step| Problem::new(&step.span, &message));
        of_expectation.or(later_step)
    }
}

fn unchanged_in_idle_step(step: &Step) -> impl Iterator<Item = Problem> {
    let of_idle_step = step.expectations.iter().filter(|_| matches!(step.action, ActionSpec::Idle));
    let unchanged = of_idle_step.filter(|expectation| matches!(expectation.reference, Reference::Unchanged(_)));
    unchanged.map(|expectation| {
        expectation.target.text.problem(
            "an idle step changes nothing, so `unchanged` tests nothing; move it to the step that must not write this",
        )
    })
}

fn overlapping_attributes(draw: &DrawSpec) -> impl Iterator<Item = Problem> {
    let start = |attribute: &Attribute| u64::from(attribute.offset.unwrap_or(0));
    draw.attributes.iter().enumerate().filter_map(move |(position, own)| {
        let overlaps = |earlier: &&Attribute| {
            earlier.buffer.value == own.buffer.value && own.offset.is_none() && start(earlier) < own.format.size()
        };
        let other = draw.attributes[..position].iter().find(overlaps)?;
        Some(own.location.problem(format!(
            "with no `offset`, this attribute reads the same bytes as location {}; \
             write `offset = {}` to follow that one, or `offset = 0` to share its bytes",
            other.location.value,
            start(other) + other.format.size()
        )))
    })
}
