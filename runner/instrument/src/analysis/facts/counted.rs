//! Loops of the form `for (...; counter < limit; counter += step)`, as compilers leave them unoptimised.

use foldhash::HashSet;

use crate::analysis::scope::Scope;
use crate::ir::spirv::Op;
use crate::ir::{Id, Module, reach, targets};

pub(super) struct Loop {
    pub header: usize,
    /// Those from which the header can be come to again, and the header.
    pub blocks: HashSet<usize>,
    pub counter: Option<Counter>,
}

/// A local variable that every turn of a loop tests, and then adds to once.
pub(super) struct Counter {
    pub variable: Id,
    pub limit: Id,
    pub includes_limit: bool,
    pub step: Id,
    /// The position of the store that adds the step.
    pub increment: usize,
    /// The block that is entered only when the test has held.
    passed: usize,
}

pub(super) fn loops_of(module: &Module, scope: &Scope) -> Vec<Loop> {
    let merges = (0..scope.body.len()).filter(|&at| scope.body[at].op() == Op::LoopMerge);
    merges.filter_map(|at| Loop::at(module, scope, scope.flow().block_at(at))).collect()
}

impl Loop {
    fn at(module: &Module, scope: &Scope, header: usize) -> Option<Self> {
        let flow = scope.flow();
        let latches: Vec<usize> =
            flow.blocks.get(header)?.predecessors.iter().copied().filter(|&from| from >= header).collect();
        let earlier = |block: usize| flow.blocks[block].predecessors.iter().copied().filter(move |_| block != header);
        let blocks = reach(latches.iter().copied().chain([header]), earlier);
        let mut own = Self { header, blocks, counter: None };
        if let [latch] = latches[..] {
            let mut on_every_turn: Vec<usize> =
                own.blocks.iter().copied().filter(|&block| scope.dominators().dominates(block, latch)).collect();
            on_every_turn.sort_unstable();
            own.counter =
                on_every_turn.iter().find_map(|&test| own.counter_tested_in(module, scope, test, &on_every_turn));
        }
        Some(own)
    }

    fn counter_tested_in(
        &self,
        module: &Module,
        scope: &Scope,
        test: usize,
        on_every_turn: &[usize],
    ) -> Option<Counter> {
        let flow = scope.flow();
        let made = |id: Id| Some(&scope.body[scope.definition(id)?]);
        let branch =
            scope.body[flow.blocks[test].code.clone()].iter().rfind(|inst| inst.op() == Op::BranchConditional)?;
        let [Some(passed), Some(failed)] =
            targets(branch).into_iter().map(|label| flow.number(label)).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let comparison = made(branch.id(0))?;
        let includes_limit = match comparison.op() {
            Op::ULessThan | Op::SLessThan => false,
            Op::ULessThanEqual | Op::SLessThanEqual => true,
            _ => return None,
        };
        // A load in this turn. The only store comes after the test, so it gives what the turn began with.
        let variable_of = |id: Id| {
            let is_inside = self.blocks.contains(&flow.block_at(scope.definition(id)?));
            made(id).filter(|load| load.op() == Op::Load && is_inside).map(|load| load.id(0))
        };
        let variable = variable_of(comparison.id(0))?;
        let is_write = |&&at: &&usize| scope.body[at].op() != Op::Load && self.blocks.contains(&flow.block_at(at));
        let [&increment] = scope.users(module, variable).iter().filter(is_write).collect::<Vec<_>>()[..] else {
            return None;
        };
        let sum = made(Some(&scope.body[increment]).filter(|store| store.op() == Op::Store)?.id(1))?;
        let adds_in = flow.block_at(increment);
        let repeats =
            flow.blocks[adds_in].successors.iter().any(|&next| self.later_in_turn(scope, next).contains(&adds_in));
        let is_counted = !self.blocks.contains(&failed)
            && flow.blocks[passed].predecessors[..] == [test]
            && scope.dominators().dominates(passed, adds_in)
            && on_every_turn.contains(&adds_in)
            && !repeats
            && sum.op() == Op::IAdd
            && variable_of(sum.id(0)) == Some(variable);
        is_counted.then_some(Counter {
            variable,
            limit: comparison.id(1),
            includes_limit,
            step: sum.id(1),
            increment,
            passed,
        })
    }

    /// `start` and the blocks of the loop that can follow it before the next turn.
    fn later_in_turn(&self, scope: &Scope, start: usize) -> HashSet<usize> {
        let is_in_turn = |block: &usize| *block != self.header && self.blocks.contains(block);
        let later = |block: usize| scope.flow().blocks[block].successors.iter().copied().filter(is_in_turn);
        reach(Some(start).filter(is_in_turn), later)
    }

    /// Whether the counter still has the value that passed the test, at `position`.
    pub fn has_passed_at(&self, scope: &Scope, position: usize) -> bool {
        let Some(counter) = &self.counter else { return false };
        let block = scope.flow().block_at(position);
        let adds_in = scope.flow().block_at(counter.increment);
        let is_before_increment = if block == adds_in {
            position < counter.increment
        } else {
            !self.later_in_turn(scope, adds_in).contains(&block)
        };
        self.blocks.contains(&block) && scope.dominators().dominates(counter.passed, block) && is_before_increment
    }
}
