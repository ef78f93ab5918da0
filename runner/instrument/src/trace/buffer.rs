//! The trace buffer, and the host's side of it.
//!
//! ```text
//!  words:   | the unit's id (3) | writers: count, room, start | a self-test (2) | a count of claims for each lane |
//!  rows:    | a watch for each variable | a window for each lane | writers | each lane's chunks |
//! ```
//!
//! One pipeline serves every question: the host says in the buffer whom to trace, and which memory to watch.

use std::ops::Range;

use super::probes::Probes;
use super::program::{Program, Space};
use crate::model::Slot;

pub(super) const UNIT_ID: u32 = 0;
pub(super) const WRITER_COUNT: u32 = 3;
pub(super) const WRITER_ROOM: u32 = 4;
pub(super) const WRITERS_START: u32 = 5;
/// A number for the probes to try their own arithmetic on. Their result goes in the next word.
pub(super) const SELF_TEST: u32 = 6;
pub(super) const CLAIMS: u32 = 8;
const SELF_TEST_INPUT: u32 = 0x8000_0005;
pub(super) const WRITER_ROWS: u32 = 3;
/// What the last word of a watch says.
pub(super) const WATCHES_PART: u32 = 1;
pub(super) const WATCHES_ALL: u32 = 2;

/// What is traced at one time: a workgroup, a vertex with its instance, a pixel, or a part of a primitive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit {
    pub id: [u32; 3],
    /// Which of those that have this id, in the order in which they start. A pixel may have several fragments.
    pub nth: u32,
}

#[derive(Clone, Debug, Default)]
pub enum Watched {
    #[default]
    Nothing,
    /// From the start of what is bound, or by the low words of their addresses.
    Bytes(Range<u32>),
    Texel([u32; 3]),
    Everything,
}

/// What one run is to record.
#[derive(Default)]
pub struct Request<'a> {
    pub unit: Unit,
    /// For each lane, which rows of its trace.
    pub windows: &'a [Range<u32>],
    pub watched_slots: &'a [(Slot, Watched)],
    pub watched_addresses: Watched,
    /// Whether an invocation that sets an output or a payload counts as a writer.
    pub watches_outputs: bool,
    pub max_writers: u32,
}

/// An invocation that has written to what is watched.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    pub id: [u32; 3],
    pub lane: usize,
    /// A hash of the values that it wrote there.
    pub digest: u32,
    /// For a vertex, its position. A geometry stage is a writer once more for each vertex that it emits.
    pub position: [f32; 4],
    /// The layer that a vertex has chosen, or 0.
    pub layer: u32,
}

/// Where the parts of a trace buffer are.
#[derive(Clone, Copy)]
pub struct TraceLayout {
    pub(super) header_words: u32,
    variables: u32,
    lanes: u32,
    /// A chunk that starts in a window may end this far behind it.
    max_chunk_rows: u32,
}

impl TraceLayout {
    pub fn new(program: &Program, probes: &Probes) -> Self {
        let lanes = program.lanes() as u32;
        Self {
            header_words: (CLAIMS + lanes).next_multiple_of(4),
            variables: program.variables.len() as u32,
            lanes,
            max_chunk_rows: probes.chunk_rows.iter().copied().max().unwrap_or(0),
        }
    }

    pub(super) fn address_watch(self) -> u32 {
        self.variables
    }

    pub(super) fn output_watch(self) -> u32 {
        self.variables + 1
    }

    /// That for a pointer whose variable is not known.
    pub(super) fn any_watch(self) -> u32 {
        self.variables + 2
    }

    pub(super) fn first_window(self) -> u32 {
        self.variables + 3
    }

    fn word_of(self, row: u32) -> usize {
        self.header_words as usize + 4 * row as usize
    }

    /// The buffer's first words, and its length. The rest is zeros.
    pub fn prepare(self, program: &Program, request: &Request) -> (Vec<u32>, usize) {
        let row = |watched: &Watched| match *watched {
            Watched::Nothing => [0; 4],
            Watched::Bytes(Range { start, end }) => [start, end, 0, WATCHES_PART],
            Watched::Texel([x, y, z]) => [x, y, z, WATCHES_PART],
            Watched::Everything => [0, 0, 0, WATCHES_ALL],
        };
        let switch = |is_on| row(if is_on { &Watched::Everything } else { &Watched::Nothing });
        let mut words = vec![0; self.header_words as usize];
        for variable in &program.variables {
            let own = request.watched_slots.iter().find(|(slot, _)| variable.space == Space::Resource(*slot));
            words.extend(own.map_or([0; 4], |(_, watched)| row(watched)));
        }
        let others = [switch(request.watches_outputs), switch(!request.watched_slots.is_empty())];
        words.extend([row(&request.watched_addresses)].into_iter().chain(others).flatten());
        let writers = self.first_window() + self.lanes;
        let mut next = writers + WRITER_ROWS * request.max_writers;
        for lane in 0..self.lanes as usize {
            let window = request.windows.get(lane).cloned().unwrap_or_default();
            words.extend([window.start, window.len() as u32, next, request.unit.nth]);
            next += if window.is_empty() { 0 } else { window.len() as u32 + self.max_chunk_rows };
        }
        words[SELF_TEST as usize] = SELF_TEST_INPUT;
        words[UNIT_ID as usize..][..3].copy_from_slice(&request.unit.id);
        (words[WRITER_ROOM as usize], words[WRITERS_START as usize]) = (request.max_writers, writers);
        (words, self.word_of(next + 1))
    }

    /// False if the driver has miscompiled the arithmetic of the probes themselves.
    pub fn passes_self_test(self, after: &[u32]) -> bool {
        [0, SELF_TEST_INPUT.wrapping_mul(4)].contains(&after[SELF_TEST as usize + 1])
    }

    /// How many units have had the id that was asked for.
    pub fn units_with_id(self, after: &[u32]) -> u32 {
        after[CLAIMS as usize]
    }

    /// Those that there was room for, and how many there were.
    pub fn writers(self, after: &[u32]) -> (Vec<Writer>, u32) {
        let [count, room, start] = [WRITER_COUNT, WRITER_ROOM, WRITERS_START].map(|word| after[word as usize]);
        let entries = after[self.word_of(start)..].as_chunks::<{ 4 * WRITER_ROWS as usize }>().0;
        let writer = |&[x, y, z, lane, digest, layer, _, _, ref position @ ..]: &[u32; 12]| Writer {
            id: [x, y, z],
            lane: lane as usize,
            digest,
            layer,
            position: position.map(f32::from_bits),
        };
        (entries.iter().take(count.min(room) as usize).map(writer).collect(), count)
    }

    /// The words of a lane's window, with the end of its last chunk. Zeros follow the last chunk of a trace.
    pub fn window(self, after: &[u32], lane: usize) -> Range<usize> {
        let row = &after[self.word_of(self.first_window() + lane as u32)..];
        self.word_of(row[2])..self.word_of(row[2] + if row[1] == 0 { 0 } else { row[1] + self.max_chunk_rows })
    }
}
