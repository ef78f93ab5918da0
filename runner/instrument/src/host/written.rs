//! Which bytes of each buffer have a value. The host carries that from one step to the next.

use super::launch::{Descriptor, Launch, RecordBuffer, WrittenBytes};
use crate::model::Check;

impl WrittenBytes {
    /// Takes in what a run has written. `after` is what was read back of `before`.
    pub fn update(&mut self, before: &RecordBuffer, after: &[u32]) {
        for (identity, bitmap) in &mut self.buffers {
            let Some(&start) = before.bitmaps.get(identity) else { continue };
            for (own, (before, after)) in bitmap.iter_mut().zip(before.words.iter().zip(after).skip(start)) {
                // Only what has changed, since another stage may have written too.
                let changed = before ^ after;
                *own = (*own & !changed) | (after & changed);
            }
        }
    }
}

impl RecordBuffer {
    /// Gives the position of the table.
    pub(super) fn add_written_table(&mut self, bound: &[Descriptor], launch: &Launch) -> u32 {
        let first_bit = |descriptor: &Descriptor| {
            let (identity, offset, _) = descriptor.range();
            let bitmap = launch.written?.buffers.get(&identity)?;
            let start = self.bitmaps.get(&identity).copied().or_else(|| self.add_bitmap(bitmap, launch))?;
            self.bitmaps.insert(identity, start);
            Some(start as u32 * u32::BITS + offset as u32)
        };
        let rows: Vec<Option<u32>> = bound.iter().map(first_bit).collect();
        self.add_rows(&rows)
    }

    pub(super) fn add_written_push_table(&mut self, launch: &Launch) -> u32 {
        let bitmap = launch.written.and_then(|written| written.push.as_ref());
        let start = bitmap.and_then(|bitmap| self.add_bitmap(bitmap, launch));
        self.add_rows(&[start.map(|start| start as u32 * u32::BITS)])
    }

    fn add_rows(&mut self, rows: &[Option<u32>]) -> u32 {
        let start = self.words.len() as u32;
        self.words.extend(rows.iter().map(|row| row.unwrap_or(0)));
        start
    }

    fn add_bitmap(&mut self, bitmap: &[u32], launch: &Launch) -> Option<usize> {
        let start = self.words.len();
        // Half, so that the stream and the shadows have some too. A word has to number each bit.
        if start + bitmap.len() > (launch.max_words / 2).min(u32::MAX / u32::BITS) as usize {
            self.left_out.insert(Check::UnwrittenRead);
            return None;
        }
        self.words.extend(bitmap);
        Some(start)
    }
}
