//! One invocation on one side: its values, and where control is.

use std::cmp::Ordering;

use super::blame::{Cell, Frame};
use super::stream::{Halt, Stream};
use crate::trace::{PointId, Probes, Program};

const ASTRAY: &str = "finds control where the shader cannot take it";

#[derive(Default)]
pub(super) struct Lane {
    /// In its workgroup.
    pub number: usize,
    pub cells: Vec<Cell>,
    /// The next to be executed.
    pub point: PointId,
    pub frames: Vec<Frame>,
    /// The block before the present one.
    pub came_from: usize,
    pub has_ended: bool,
    /// Whether it has ended other than by returning.
    pub was_discarded: bool,
    /// The vertices that a geometry stage has emitted.
    pub emitted: u32,
    /// The words of the present chunk that have not been taken, the next last.
    chunk: Vec<u32>,
}

/// What a trace says at a branch.
pub(super) enum Way {
    To(usize),
    /// To a block that the branch does not lead to, since the driver has ended a loop.
    OutOfLoop,
    Nowhere,
}

impl Lane {
    pub fn new(number: usize, cells: Vec<Cell>) -> Self {
        Self { number, cells, ..Self::default() }
    }

    /// Which of two lanes is further on. Each execution of a point has a place of its own in this order.
    pub fn compare_progress(&self, other: &Self) -> Ordering {
        self.has_ended.cmp(&other.has_ended).then_with(|| self.progress().cmp(other.progress()))
    }

    fn progress(&self) -> impl Iterator<Item = Frame> {
        self.frames.iter().copied().chain([Frame { point: self.point, turn: None }])
    }

    /// Goes to `point`, and takes the chunk that starts there.
    pub fn arrive(&mut self, point: PointId, probes: &Probes, stream: &mut Stream) -> Result<(), Halt> {
        self.point = point;
        let rows = probes.chunk_rows[point];
        if rows == 0 {
            return Ok(());
        }
        let words = stream.peek(self.number)?;
        match words[0] {
            0 => (self.has_ended, self.was_discarded) = (true, true),
            marker if marker as usize == point + 1 => {
                self.chunk.clear();
                self.chunk.extend(words[1..4 * rows as usize].iter().rev());
                stream.skip(self.number, rows);
            }
            _ => return Err(Halt::Lost(ASTRAY)),
        }
        Ok(())
    }

    /// The next value of the chunk.
    pub fn take(&mut self, words: usize) -> u64 {
        (0..words).fold(0, |bits, nth| bits | u64::from(self.chunk.pop().unwrap_or(0)) << (32 * nth))
    }

    pub fn way_among(
        &self,
        blocks: &[usize],
        program: &Program,
        probes: &Probes,
        stream: &mut Stream,
    ) -> Result<Way, Halt> {
        if probes.chunk_rows[program.blocks[blocks[0]].first_point] == 0 {
            return Ok(Way::To(blocks[0]));
        }
        let Some(next) = (stream.peek(self.number)?[0] as usize).checked_sub(1) else { return Ok(Way::Nowhere) };
        let block = program
            .points
            .get(next)
            .map(|point| point.block)
            .filter(|&block| program.blocks[block].first_point == next);
        let function = |point: PointId| program.points[point].instruction.0;
        let is_in_a_caller = || {
            let mut calls = self.frames.iter().filter(|frame| frame.turn.is_none());
            next < program.points.len() && calls.any(|call| function(call.point) == function(next))
        };
        match block {
            Some(block) if blocks.contains(&block) => Ok(Way::To(block)),
            _ if self.open_loops(program).next().is_none() => Err(Halt::Lost(ASTRAY)),
            // A compiler may have moved the code before a `break` behind its loop, or that before a `return` into it.
            Some(_) if function(next) == function(self.point) => Ok(Way::OutOfLoop),
            _ if is_in_a_caller() => Ok(Way::OutOfLoop),
            _ => Err(Halt::Lost(ASTRAY)),
        }
    }

    /// Those of the present function, the innermost first: the frame's position, the frame and the merge block.
    fn open_loops(&self, program: &Program) -> impl Iterator<Item = (usize, Frame, usize)> {
        self.frames.iter().enumerate().rev().map_while(|(depth, &frame)| {
            let (merge, _) = program.blocks[program.points[frame.point].block]
                .heads_loop
                .as_ref()
                .filter(|_| frame.turn.is_some())?;
            Some((depth, frame, *merge))
        })
    }

    pub fn leaves_a_loop_for(&self, block: usize, program: &Program) -> bool {
        self.open_loops(program).any(|(_, _, merge)| merge == block)
    }

    /// Opens and closes the frames of loops.
    pub fn count_turns(&mut self, entered: usize, program: &Program) {
        let point = program.blocks[entered].first_point;
        let left = self.open_loops(program).find(|&(_, _, merge)| merge == entered).map(|(depth, ..)| depth);
        self.frames.truncate(left.unwrap_or(self.frames.len()));
        match self.frames.last_mut() {
            _ if program.blocks[entered].heads_loop.is_none() => {}
            Some(Frame { point: header, turn: Some(turn) }) if *header == point => *turn = turn.saturating_add(1),
            _ => self.frames.push(Frame { point, turn: Some(1) }),
        }
    }

    /// Gives the point of the call, unless this was the entry point.
    pub fn leave_function(&mut self) -> Option<PointId> {
        std::iter::from_fn(|| self.frames.pop()).find(|frame| frame.turn.is_none()).map(|frame| frame.point)
    }
}
