//! With no good side: a variable that a branch may set depends on that branch, even where the way that was taken leaves it alone.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::blame::{Cause, HopId, UNSET};
use super::machine::range_of;
use super::state::{Account, Here, Replay};
use crate::evaluate::Number;
use crate::trace::{Action, Constant, PointId, Pointer, Program, Space, Target};

/// So many of a selection's blocks are looked through, and so many scalars are made to depend on it.
const MAX_BLOCKS: usize = 64;
const MAX_SCALARS: usize = 32;

impl Replay<'_> {
    /// `bad` and `good` are the branch's condition, and `hop` is its own.
    pub(super) fn tie_to_branch(
        &mut self,
        here: Here,
        merge: usize,
        (bad, good): (Number, Option<Number>),
        (hop, cause): (HopId, Option<Cause>),
    ) {
        let program = self.bad.program;
        let scalars = self
            .set_within
            .entry(here.number)
            .or_insert_with(|| scalars_set_within(program, here.number, merge))
            .clone();
        for &index in scalars.iter() {
            let cell = &self.bad.lanes[here.lane].cells[index];
            if cell.hop != UNSET && cell.blame.is_none() {
                let parents = [cell.hop, hop].into_iter().collect();
                let (hop, blame) =
                    self.record(here, Account { parents, ..Account::new(0, bad, good) }, cause.clone().into());
                let cell = &mut self.bad.lanes[here.lane].cells[index];
                (cell.hop, cell.blame) = (hop, blame);
            }
        }
    }
}

/// Those of the invocation's own variables that are stored to between `branch` and the block `merge`.
fn scalars_set_within(program: &Program, branch: PointId, merge: usize) -> Rc<[usize]> {
    // A `break` leads out of the selection.
    let loop_ends = program
        .blocks
        .iter()
        .filter_map(|block| Some(block.heads_loop.as_ref().filter(|_| block.first_point <= branch)?.0));
    let (mut pending, mut variables) = (vec![branch], BTreeSet::new());
    let mut seen: BTreeSet<usize> = loop_ends.chain([merge]).collect();
    let limit = seen.len() + MAX_BLOCKS;
    while let Some(first) = pending.pop().filter(|_| seen.len() <= limit) {
        for (number, point) in
            (first..).zip(&program.points[first..]).take_while(|(_, it)| it.block == program.points[first].block)
        {
            match &point.action {
                Action::Store(access) if access.target == Target::Variable => {
                    variables.extend(root_of(program, number))
                }
                Action::Branch { blocks, .. } => {
                    let inner = blocks
                        .iter()
                        .filter(|&&block| program.blocks[block].first_point > number && seen.insert(block));
                    pending.extend(inner.map(|&block| program.blocks[block].first_point));
                }
                _ => {}
            }
        }
    }
    let own = variables.into_iter().map(|variable| &program.variables[variable]).filter(|it| it.space == Space::Own);
    own.filter(|it| it.value.kinds.len() <= MAX_SCALARS).flat_map(|it| range_of(&it.value)).take(MAX_SCALARS).collect()
}

/// The variable that the first operand of `point` points into, if its own block tells.
fn root_of(program: &Program, point: PointId) -> Option<usize> {
    let pointer = &program.points[point].operands[0];
    if pointer.is_constant {
        return if let Constant::Bits(bits) = program.constants[pointer.start] {
            Some(Pointer::of(bits).variable)
        } else {
            None
        };
    }
    let mut earlier = (0..point).rev().take_while(|&own| program.points[own].block == program.points[point].block);
    let chain = earlier.find(|&own| program.points[own].result.as_ref() == Some(pointer))?;
    root_of(program, Some(chain).filter(|&own| matches!(program.points[own].action, Action::Chain(_)))?)
}
