//! Expectations that cannot pass unless their step runs. Such a step needs no code to prove that it did.

use super::rounding::Place;
use crate::base::Failure;
use crate::data::Poison;
use crate::gpu::Memory;
use crate::plan::{Expectation, Plan, Reference, Storage};
use crate::verdict::{Comparison, Unwritten};

/// Comparing a larger target once more may cost more than the proof does.
const MAX_BYTES: usize = 1 << 16;

/// The first contents of the target of `expectation`, if they would fail it.
fn failing_contents<'a>(plan: &'a Plan, number: usize, expectation: &Expectation) -> Option<&'a [u8]> {
    let Expectation { view, reference, .. } = expectation;
    let Storage::Buffer { buffer, offset } = view.storage else { return None };
    let own = &plan.resources.buffers[buffer.0];
    let is_known =
        view.layout.extent() <= MAX_BYTES && own.addresses.is_empty() && plan.is_untouched_before(number, buffer);
    let actual = own.bytes.get(offset..offset + view.layout.extent()).filter(|_| is_known)?;
    let fails = match reference {
        Reference::Values(expected) => {
            Comparison::of(expectation, expected, actual, &Unwritten::default()).difference().is_some()
        }
        // These refuse a value that was never written.
        Reference::Golden | Reference::SameAs(_) | Reference::Computed(_) => {
            let spec = &plan.case.buffers[buffer.0];
            spec.data.is_none()
                && spec.file.is_none()
                && spec.generator.is_none()
                && Poison::Usual.fills(actual, offset)
        }
        Reference::Unchanged => false,
    };
    fails.then_some(actual)
}

pub(super) fn is_expected(plan: &Plan, number: usize) -> bool {
    plan.steps[number - 1].expectations.iter().any(|expectation| failing_contents(plan, number, expectation).is_some())
}

/// Whether the expectation at `place` is such a one, and its target is still as it was.
pub(super) fn is_missing(plan: &Plan, (number, position): Place, memory: &Memory) -> Result<bool, Failure> {
    let expectation = &plan.steps[number - 1].expectations[position];
    failing_contents(plan, number, expectation)
        .map_or(Ok(false), |first| Ok(memory.read_view(&expectation.view)? == first))
}
