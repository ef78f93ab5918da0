//! Comparing a large buffer a piece at a time, so that it is never in memory once more.

use super::poison::pieces;
use super::readings::Readings;
use crate::base::Failure;
use crate::data::Expected;
use crate::gpu::Memory;
use crate::plan::{Expectation, Reference, Storage};
use crate::verdict::{Comparison, Tally, Unwritten};

/// Absent for an expectation that needs all of its target at once, or that has a small one.
pub(super) fn compare(
    expectation: &Expectation,
    readings: &Readings,
    unwritten: &Unwritten,
    memory: &Memory,
) -> Result<Option<Tally>, Failure> {
    let Expectation { view, reference, rule, .. } = expectation;
    let Storage::Buffer { buffer, offset } = view.storage else { return Ok(None) };
    if view.layout.extent() <= Expected::PIECE_BYTES || !rule.is_value_by_value() || rule.could_pass_the_poison() {
        return Ok(None);
    }
    let compare_into = |mut tally: Tally| {
        for piece in pieces(view) {
            let expected = match reference {
                Reference::Values(all) => all.piece(piece.clone()),
                Reference::Computed(_) => readings.computed.piece(piece.clone()),
                Reference::Unchanged => Expected::exactly(readings.before[piece.clone()].to_vec()),
                Reference::SameAs(other) if other.layout == view.layout && other.region().is_none() => {
                    Expected::exactly(memory.read_part(other, &piece)?)
                }
                _ => return Ok(None),
            };
            memory.view(buffer, offset + piece.start..offset + piece.end, |actual| {
                let comparison = Comparison::of(expectation, &expected, actual, unwritten);
                tally.add(&Comparison { piece_start: piece.start, ..comparison }, piece);
            })?;
        }
        Ok(Some(tally))
    };
    match compare_into(Tally::default())? {
        Some(quick) if quick.has_misses() => compare_into(Tally::thorough()),
        quick => Ok(quick),
    }
}
