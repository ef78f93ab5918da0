//! Laying out the shadows of storage buffers and textures. Bindings that overlap in a resource overlap in its shadow.

use std::collections::BTreeMap;
use std::ops::Range;

use super::launch::{Descriptor, Launch, RecordBuffer, volume};
use crate::model::{Input, SiteTable, TEXEL_BYTES};

/// What has a shadow of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Owner {
    is_texture: bool,
    identity: usize,
    cell_bytes: u32,
    cell_words: u32,
}

/// What one descriptor shows of a resource.
struct Part {
    /// The word of the record buffer that is to point to its shadow.
    row: usize,
    owner: Owner,
    bytes: Range<u64>,
}

pub(super) struct StorageShadows(Vec<Part>);

impl StorageShadows {
    pub fn of(table: &SiteTable, buffer: &RecordBuffer, launch: &Launch) -> Self {
        let mut parts = Vec::new();
        for &(word, input) in &table.inputs {
            let (bound, cell_bytes, cell_words) = match input {
                Input::BufferShadows { slot, cell_bytes, cell_words } => ((launch.bound)(slot), cell_bytes, cell_words),
                Input::AddressShadows { cell_bytes, cell_words } => (launch.addressed_ranges(), cell_bytes, cell_words),
                Input::TextureShadows { slot, cell_words } => ((launch.bound)(slot), TEXEL_BYTES, cell_words),
                _ => continue,
            };
            for (row, descriptor) in (buffer.words[word as usize] as usize..).zip(bound) {
                let (is_texture, (identity, offset, bytes)) = match descriptor {
                    Descriptor::Texture { identity, first_layer, size: [width, height, depth], samples, .. } => {
                        let layers =
                            |count| volume([width, height, count]).saturating_mul((samples * TEXEL_BYTES).into());
                        (true, (identity, layers(first_layer), layers(depth.max(1))))
                    }
                    _ => (false, descriptor.range()),
                };
                let owner = Owner { is_texture, identity, cell_bytes, cell_words };
                parts.push(Part { row, owner, bytes: offset..offset.saturating_add(bytes) });
            }
        }
        Self(parts)
    }

    /// The words of each owner's shadow that are needed for the first `limit` bytes of each part.
    fn spans(&self, limit: u64) -> BTreeMap<Owner, Range<u64>> {
        let mut spans = BTreeMap::new();
        for Part { owner, bytes, .. } in &self.0 {
            let own = owner.words_for(bytes.start)..owner.words_for(bytes.end.min(bytes.start.saturating_add(limit)));
            let span = spans.entry(*owner).or_insert(own.clone());
            *span = span.start.min(own.start)..span.end.max(own.end);
        }
        spans
    }

    pub fn words(&self, limit: Option<u32>) -> u64 {
        let spans = self.spans(limit.map_or(u64::MAX, u64::from));
        spans.values().fold(0, |sum, span| sum.saturating_add(span.end - span.start))
    }

    /// Adds them to `buffer`, in no more than `room` words. False if not even their starts fit.
    pub fn place(&self, buffer: &mut RecordBuffer, room: u64) -> bool {
        const LEAST_BITS: u32 = 20;
        let mut limits = [None].into_iter().chain((LEAST_BITS..u32::BITS).rev().map(|bits| Some(1 << bits)));
        let Some(limit) = limits.find(|&limit| self.words(limit) <= room) else { return false };
        buffer.shadowed_bytes = limit;
        for (owner, span) in self.spans(limit.map_or(u64::MAX, u64::from)) {
            for part in self.0.iter().filter(|part| part.owner == owner) {
                buffer.words[part.row] = buffer.total_words + (owner.words_for(part.bytes.start) - span.start) as u32;
            }
            buffer.total_words += (span.end - span.start) as u32;
        }
        true
    }
}

impl Owner {
    fn words_for(self, bytes: u64) -> u64 {
        bytes.div_ceil(self.cell_bytes.into()).saturating_mul(self.cell_words.into())
    }
}
