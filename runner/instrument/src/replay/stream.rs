//! Reading each lane's chunks. A long trace comes a window at a time, each from a run of its own.

use std::ops::Range;

use crate::trace::TraceLayout;

/// The rows of 16 bytes that all windows of the first run have, and the most that those of any run have.
const FIRST_ROWS: u32 = 1 << 16;
const MAX_ROWS: u32 = 1 << 20;
const LEAST_ROWS_FOR_A_LANE: u32 = 512;

/// Why a replay cannot go on.
#[derive(Debug)]
pub enum Halt {
    /// The side could not give another window.
    NoTrace,
    /// It completes "the replay".
    Lost(&'static str),
}

/// Runs the step again for other windows, and gives the trace buffer.
pub type Refill<'a> = &'a mut dyn FnMut(&[Range<u32>]) -> Result<Vec<u32>, Halt>;

/// A window for each of `lanes`, which is empty unless the lane is one of `traced`.
pub fn first_windows(lanes: usize, traced: &Range<usize>) -> Vec<Range<u32>> {
    let rows = (FIRST_ROWS / traced.len() as u32).max(LEAST_ROWS_FOR_A_LANE);
    (0..lanes).map(|lane| 0..if traced.contains(&lane) { rows } else { 0 }).collect()
}

pub(super) struct Stream<'a> {
    layout: TraceLayout,
    buffer: Vec<u32>,
    /// For each lane: the rows that the buffer has, and the next to be read.
    windows: Vec<Range<u32>>,
    positions: Vec<u32>,
    /// The lane that was read last, and its rows since any other was.
    stretch: (usize, u32),
    longest_stretch: u32,
    refill: Refill<'a>,
}

impl<'a> Stream<'a> {
    pub fn new(layout: TraceLayout, buffer: Vec<u32>, windows: Vec<Range<u32>>, refill: Refill<'a>) -> Self {
        Self { layout, buffer, positions: vec![0; windows.len()], stretch: (0, 0), longest_stretch: 0, windows, refill }
    }

    /// The words from the lane's next chunk on.
    pub fn peek(&mut self, lane: usize) -> Result<&[u32], Halt> {
        if self.positions[lane] >= self.windows[lane].end {
            self.move_on(lane)?;
        }
        let Range { start, end } = self.layout.window(&self.buffer, lane);
        Ok(&self.buffer[start + 4 * (self.positions[lane] - self.windows[lane].start) as usize..end])
    }

    pub fn skip(&mut self, lane: usize, rows: u32) {
        self.positions[lane] += rows;
        self.stretch = (lane, rows + if self.stretch.0 == lane { self.stretch.1 } else { 0 });
        self.longest_stretch = self.longest_stretch.max(self.stretch.1);
    }

    /// Half of the room is shared evenly. Lanes are replayed in turn, each about as far as the one before it, so the other half
    /// goes to the lane that has run out and to those that follow. If it is further than any has been, it gets all of that.
    fn move_on(&mut self, exhausted: usize) -> Result<(), Halt> {
        let (lanes, mut spare) = (self.windows.len(), MAX_ROWS / 2);
        let share = spare / self.windows.iter().filter(|window| !window.is_empty()).count() as u32;
        let wanted = if self.stretch == (exhausted, self.longest_stretch) { spare } else { self.longest_stretch };
        for lane in (exhausted..lanes).chain(0..exhausted) {
            let (position, extra) = (self.positions[lane], wanted.min(spare));
            if self.windows[lane].is_empty() {
                continue;
            }
            spare -= extra;
            let end =
                position.checked_add(share + extra).filter(|&end| end < 1 << 31).ok_or(Halt::Lost("is too long"))?;
            self.windows[lane] = position..end;
        }
        self.buffer = Vec::new();
        self.buffer = (self.refill)(&self.windows)?;
        Ok(())
    }
}
