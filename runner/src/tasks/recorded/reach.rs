//! An address can lead to any part of its buffer. This finds the words that are really accessed, so that a case holds no others.

use std::collections::HashMap;

use itertools::Itertools;
use shadecheck_layer::spool::{Item, Part, Range, Work};

use super::cut::Replayed;
use super::span::Span;
use super::steps::Placement;
use crate::base::Failure;

/// Keeps each pointer as aligned as it was.
const ALIGNMENT: u64 = 64;

/// By the range of an address's buffer, whether each of its words is accessed.
pub struct Reach(HashMap<Range, Vec<bool>>);

impl Replayed<'_> {
    pub fn reach(&mut self, placements: &[Placement]) -> Result<Reach, Failure> {
        let mut reached = HashMap::<Range, Vec<bool>>::new();
        for own in placements {
            let addresses = own.operation.work.program().map_or(&[][..], |program| &program.addresses);
            for step in own.steps.clone().filter(|_| !addresses.is_empty()) {
                self.playback.run_to(step)?;
                let footprint = self.playback.footprint()?;
                for (range, name, offset) in
                    own.buffers.iter().filter(|(range, ..)| addresses.iter().any(|it| it.range == *range))
                {
                    let marks = footprint
                        .iter()
                        .filter(|(own, _)| own == name)
                        .flat_map(|(_, marks)| marks)
                        .skip(*offset as usize / 4);
                    let words = reached.entry(*range).or_insert_with(|| vec![false; range.size.div_ceil(4) as usize]);
                    words.iter_mut().zip(marks).for_each(|(word, &mark)| *word |= mark);
                }
            }
        }
        Ok(Reach(reached))
    }
}

impl Reach {
    /// Narrows each address's range to what is reached, and makes the rest of that zeros.
    pub fn trim(&self, span: &mut Span) {
        let bound = otherwise_used(span);
        for (range, words) in &self.0 {
            let is_hidden = |word: &Range| !bound.iter().any(|own| own.overlaps(word));
            let unreached =
                (0..).zip(words).filter(|(_, is_reached)| !**is_reached).map(|(nth, _)| range.part(4 * nth, 4));
            for contents in [&mut span.before, &mut span.after] {
                let Some(bytes) = contents.get_mut(range) else { continue };
                for word in unreached.clone().filter(is_hidden) {
                    bytes[(word.start - range.start) as usize..][..word.size as usize].fill(0);
                }
            }
        }
        for operation in &mut span.operations {
            let program = match &mut operation.work {
                Work::Dispatch(program, _) => program,
                Work::Draw(draw) => &mut draw.program,
                _ => continue,
            };
            let all = program.addresses.clone();
            for address in &mut program.addresses {
                let Some(words) = self.0.get(&address.range) else { continue };
                let ends = [words.iter().position(|&it| it), words.iter().rposition(|&it| it)]
                    .map(|word| Some(4 * word? as u64));
                let places = all
                    .iter()
                    .filter(|it| it.range == address.range)
                    .map(|it| it.offset)
                    .chain(ends.into_iter().flatten());
                let (first, last) = places.minmax().into_option().unwrap_or_default();
                let start = first / ALIGNMENT * ALIGNMENT;
                (address.range, address.offset) =
                    (address.range.part(start, (last + 4).next_multiple_of(16) - start), address.offset - start);
            }
        }
    }
}

/// The ranges that a span uses other than through addresses.
fn otherwise_used(span: &Span) -> Vec<Range> {
    let mut ranges = Vec::new();
    for work in span.operations.iter().map(|operation| &operation.work) {
        let (addresses, bindings) = work.program().map_or((&[][..], &[][..]), |it| (&it.addresses, &it.bindings));
        let bound = bindings
            .iter()
            .flat_map(|it| &it.items)
            .filter_map(|it| if let Item::Buffer { range, .. } = it { Some(*range) } else { None });
        let others = work
            .parts()
            .into_iter()
            .filter_map(|(part, _)| if let Part::Bytes(range) = part { Some(*range) } else { None });
        ranges.extend(bound.chain(others.filter(|range| addresses.iter().all(|it| it.range != *range))));
    }
    ranges
}
