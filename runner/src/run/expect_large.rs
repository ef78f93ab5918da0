//! Comparing a large buffer a piece at a time, so that it is never in memory once more.

use std::ops::Range;

use super::expect::Readings;
use crate::base::Failure;
use crate::data::{Expected, is_poison, is_poison_around};
use crate::gpu::Memory;
use crate::plan::{Expectation, Reference, Storage, View};
use crate::verdict::{Comparison, Tally};

pub(super) struct Compared {
    pub tally: Tally,
    pub was_written: bool,
}

fn read(view: &View, piece: &Range<usize>, memory: &Memory) -> Result<Vec<u8>, Failure> {
    let Storage::Buffer { buffer, offset } = view.storage else { return Ok(Vec::new()) };
    memory.read(buffer, offset + piece.start..offset + piece.end)
}

/// Absent for an expectation that needs all of its target at once, or that has a small one.
pub(super) fn compare(
    expectation: &Expectation,
    readings: &Readings,
    memory: &Memory,
) -> Result<Option<Compared>, Failure> {
    match compare_into(Tally::default(), expectation, readings, memory)? {
        Some(quick) if quick.tally.has_misses() => compare_into(Tally::thorough(), expectation, readings, memory),
        quick => Ok(quick),
    }
}

fn compare_into(
    tally: Tally,
    expectation: &Expectation,
    readings: &Readings,
    memory: &Memory,
) -> Result<Option<Compared>, Failure> {
    let Expectation { view, reference, rule, .. } = expectation;
    let layout = &view.layout;
    let extent = view.layout.extent();
    let Storage::Buffer { buffer, offset } = view.storage else { return Ok(None) };
    if extent <= Expected::PIECE_BYTES || !rule.is_value_by_value() || rule.could_pass_the_poison() {
        return Ok(None);
    }
    let mut compared = Compared { tally, was_written: false };
    let header = layout.trailing_array().map_or(0, |(start, _)| start);
    // Cut at the buffer's own words, since poison is told by the word.
    let edges = (0..extent + offset % 4).step_by(Expected::PIECE_BYTES).map(|at| at..at + Expected::PIECE_BYTES);
    let (start, compared_layout) = view.compared_layout(false);
    for piece in edges.map(|edge| edge.start.saturating_sub(offset % 4)..extent.min(edge.end - offset % 4)) {
        let expected = match reference {
            Reference::Values(all) => all.piece(piece.clone()),
            Reference::Computed(_) => readings.computed.piece(piece.clone()),
            Reference::Unchanged => Expected::exactly(readings.before[piece.clone()].to_vec()),
            Reference::SameAs(other) if other.layout == *layout && other.region().is_none() => {
                Expected::exactly(read(other, &piece, memory)?)
            }
            _ => return Ok(None),
        };
        let base = piece.start;
        memory.view(buffer, offset + base..offset + piece.end, |actual| {
            if !compared.was_written {
                layout.for_each_run(0, 0, &(base.max(header)..piece.end), &mut |run| {
                    compared.was_written |=
                        !is_poison(&actual[run.bytes.start - base..run.bytes.end - base], offset + run.bytes.start);
                });
            }
            let is_poison = |at, size| is_poison_around(actual, at, size, offset + base);
            let comparison = Comparison {
                name: &view.name,
                layout: &compared_layout,
                start,
                rule,
                expected: &expected,
                actual,
                is_poison: &is_poison,
            };
            compared.tally.add(&comparison, piece);
        })?;
    }
    Ok(Some(compared))
}
