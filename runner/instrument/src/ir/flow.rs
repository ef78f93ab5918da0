//! A function's blocks and the edges between them.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::spirv::Op;
use super::{Id, Instruction, reach};

/// Blocks are numbered in the order in which they stand, so the first is the entry.
pub(crate) struct Flow {
    pub blocks: Vec<Block>,
    numbers: HashMap<Id, usize>,
}

pub(crate) struct Block {
    pub label: Id,
    /// Its instructions' positions in the function, from the label to the terminator.
    pub code: Range<usize>,
    pub successors: SmallVec<[usize; 2]>,
    pub predecessors: SmallVec<[usize; 2]>,
}

/// The labels that a terminator can go to, in its own order.
pub(crate) fn targets(terminator: &Instruction) -> Vec<Id> {
    match terminator.op() {
        Op::Branch => terminator.ids().collect(),
        Op::BranchConditional | Op::Switch => terminator.ids().skip(1).collect(),
        _ => Vec::new(),
    }
}

impl Flow {
    pub fn of(body: &[Instruction]) -> Self {
        let starts: Vec<usize> = (0..body.len()).filter(|&at| body[at].op() == Op::Label).chain([body.len()]).collect();
        let block = |ends: &[usize]| {
            let label = body[ends[0]].result_id.unwrap_or(Id::NONE);
            Block { label, code: ends[0]..ends[1], successors: SmallVec::new(), predecessors: SmallVec::new() }
        };
        let mut blocks: Vec<Block> = starts.windows(2).map(block).collect();
        let numbers: HashMap<Id, usize> = blocks.iter().map(|block| block.label).zip(0..).collect();
        for from in 0..blocks.len() {
            let branch = body[blocks[from].code.clone()].iter().rev().map(targets).find(|all| !all.is_empty());
            for to in branch.into_iter().flatten().filter_map(|label| numbers.get(&label).copied()) {
                if blocks[to].predecessors.last() != Some(&from) {
                    blocks[from].successors.push(to);
                    blocks[to].predecessors.push(from);
                }
            }
        }
        Self { blocks, numbers }
    }

    pub fn number(&self, label: Id) -> Option<usize> {
        self.numbers.get(&label).copied()
    }

    /// The block that holds the instruction at `position`.
    pub fn block_at(&self, position: usize) -> usize {
        self.blocks.partition_point(|block| block.code.end <= position)
    }

    /// `start` and the blocks that it leads to without entering one of `walls`.
    pub fn reached_from(&self, start: usize, walls: &[usize]) -> HashSet<usize> {
        let is_open = |number: &usize| *number < self.blocks.len() && !walls.contains(number);
        reach(Some(start).filter(is_open), |number| self.blocks[number].successors.iter().copied().filter(is_open))
    }
}
