//! The rounds in which each instruction can run, worked out from the control flow alone.
//!
//! An invocation's round is the number of workgroup barriers that it has passed, and only accesses
//! of one round can race in workgroup memory. Every path counts as possible, so this holds even if
//! a barrier diverges.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::analysis::{Scope, callees_first, calls};
use crate::ir::spirv::Op;
use crate::ir::{Block, Flow, Function, Id, Instruction};
use crate::rewrite::Work;

/// The rounds that have a bit of their own. Later ones share the other 120, which keeps the rounds
/// of a loop apart if it has 2, 3, 4, 5, 6, 8, 10 or 12 barriers.
const EXACT: u32 = 8;

/// A set of rounds, or of numbers of barriers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Rounds(u128);

impl Rounds {
    pub const ALL: Self = Self(u128::MAX);
    pub const ZERO: Self = Self(1);
    const ONE: Self = Self(2);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// None unless all of them are odd, or all even.
    pub fn are_odd(self) -> Option<bool> {
        // A third of all ones has every other bit set. Later rounds share bits only with those of their own parity.
        let even = Self(u128::MAX / 3);
        let has_odd = self.meets(Self(!even.0));
        (has_odd != self.meets(even)).then_some(has_odd)
    }

    /// Whether that added any.
    pub fn include(&mut self, other: Self) -> bool {
        let before = self.0;
        self.0 |= other.0;
        self.0 != before
    }

    /// Each sum of one of these and one of `barriers`.
    fn plus(self, barriers: Self) -> Self {
        let mut sums = 0;
        let mut moved = self.0;
        let mut rest = barriers.0;
        while rest != 0 {
            sums |= if rest & 1 == 1 { moved } else { 0 };
            moved = moved << 1 | (moved >> (u128::BITS - 1)) << EXACT;
            rest >>= 1;
        }
        Self(sums)
    }
}

/// The barriers that single instructions can pass, by their positions.
#[derive(Clone, Default)]
pub(super) struct Stops(BTreeMap<usize, Rounds>);

impl Stops {
    /// As if the instructions at `positions` were barriers too.
    pub fn and(mut self, positions: &[usize]) -> Self {
        self.0.extend(positions.iter().map(|&position| (position, Rounds::ONE)));
        self
    }

    /// Those passed on the way to `later`, since the latest execution of `earlier`, which dominates it.
    pub fn between(&self, scope: &Scope, earlier: usize, later: usize) -> Rounds {
        if scope.flow().block_at(earlier) == scope.flow().block_at(later) {
            return self.0.range(earlier..later).fold(Rounds::ZERO, |so_far, (_, &barriers)| so_far.plus(barriers));
        }
        Passage::since(earlier, scope.body, self.clone()).before(later)
    }
}

/// The barriers that an invocation can have passed since one instruction of a function.
#[derive(Default)]
pub(super) struct Passage {
    pub stops: Stops,
    /// Each position from which they differ from those before.
    from: Vec<(usize, Rounds)>,
    on_return: Rounds,
}

impl Passage {
    /// The function starts at position 0.
    pub fn since(start: usize, body: &[Instruction], mut stops: Stops) -> Self {
        let flow = Flow::of(body);
        stops.0.entry(start).or_insert(Rounds::ZERO);
        let stops_of = |block: &Block| stops.0.range(block.code.clone());
        let past = |so_far: Rounds, (&at, &barriers): (&usize, &Rounds)| {
            if at == start { barriers } else { so_far.plus(barriers) }
        };
        let mut on_entry = vec![Rounds::default(); flow.blocks.len()];
        let mut pending: BTreeSet<usize> =
            (!flow.blocks.is_empty()).then(|| flow.block_at(start)).into_iter().collect();
        while let Some(number) = pending.pop_first() {
            let on_exit = stops_of(&flow.blocks[number]).fold(on_entry[number], past);
            pending.extend(flow.blocks[number].successors.iter().filter(|&&next| on_entry[next].include(on_exit)));
        }
        let mut passage = Self::default();
        for (block, mut so_far) in flow.blocks.iter().zip(on_entry) {
            passage.from.push((block.code.start, so_far));
            for stop in stops_of(block) {
                so_far = past(so_far, stop);
                passage.from.push((stop.0 + 1, so_far));
            }
            // A later pass makes `OpUnreachable` return too.
            if block.successors.is_empty() {
                passage.on_return.include(so_far);
            }
        }
        Self { stops, ..passage }
    }

    pub fn before(&self, position: usize) -> Rounds {
        self.from[..self.from.partition_point(|&(start, _)| start <= position)]
            .last()
            .map_or(Rounds::ALL, |&(_, rounds)| rounds)
    }
}

/// With no functions, it puts everything in every round.
#[derive(Default)]
pub(super) struct Schedule {
    passages: HashMap<Id, Passage>,
    on_entry: HashMap<Id, Rounds>,
}

impl Schedule {
    /// `ends_round` takes a function and a position in it.
    pub fn new(work: &Work, ends_round: impl Fn(Id, usize) -> bool) -> Self {
        let mut schedule = Self::default();
        let has_barrier = |function: &&Function| (0..function.body.len()).any(|at| ends_round(function.id, at));
        let Some(functions) = callees_first(&work.functions()).filter(|all| all.iter().any(has_barrier)) else {
            return schedule;
        };
        for function in &functions {
            let barriers_in = |(position, inst): (usize, &Instruction)| match inst.op() {
                // A generated function has no passage, and no barrier.
                Op::FunctionCall => {
                    schedule.passages.get(&inst.id(0)).map_or(Rounds::ZERO, |passage| passage.on_return)
                }
                _ if ends_round(function.id, position) => Rounds::ONE,
                _ => Rounds::ZERO,
            };
            let stops = function
                .body
                .iter()
                .enumerate()
                .map(barriers_in)
                .enumerate()
                .filter(|&(_, barriers)| barriers != Rounds::ZERO);
            let passage = Passage::since(0, &function.body, Stops(stops.collect()));
            schedule.passages.insert(function.id, passage);
        }
        schedule.on_entry.extend(work.entries.iter().map(|entry| (entry.function, Rounds::ZERO)));
        for caller in functions.iter().rev() {
            for (position, callee) in calls(caller) {
                let rounds = schedule.at(caller.id, position);
                schedule.on_entry.entry(callee).or_default().include(rounds);
            }
        }
        schedule
    }

    /// The rounds in which the instruction at `position` of `function` can start.
    pub fn at(&self, function: Id, position: usize) -> Rounds {
        self.of_function(function).map_or(Rounds::ALL, |(passage, on_entry)| on_entry.plus(passage.before(position)))
    }

    /// The way through `function`, and the rounds in which it can be entered.
    pub fn of_function(&self, function: Id) -> Option<(&Passage, Rounds)> {
        self.passages.get(&function).zip(self.on_entry.get(&function).copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(number: u32) -> Rounds {
        (0..number).fold(Rounds::ZERO, |so_far, _| so_far.plus(Rounds::ONE))
    }

    #[test]
    fn a_round_has_the_same_bit_however_its_barriers_are_grouped() {
        let rounds: Vec<Rounds> = (0..520).map(round).collect();
        for (a, b) in (0..260).flat_map(|a| (0..260).map(move |b| (a, b))) {
            assert_eq!(rounds[a].plus(rounds[b]), rounds[a + b], "{a} + {b}");
        }
        assert!(rounds.iter().all(|round| round.0.count_ones() == 1));
    }
}
