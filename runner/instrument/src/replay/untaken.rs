//! With no good side: what did not happen. Nothing tells what the other way of a branch would have done, or where a store
//! with a wrong index should have gone, so whatever that may have set is made to depend on it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::blame::{Carrier, HopId, UNSET};
use super::machine::range_of;
use super::state::{Account, Effects, Goal, Here, Replay};
use super::world::{Place, Spot};
use crate::evaluate::{Kind, Number};
use crate::trace::{Action, Constant, PointId, Pointer, Program, Space, Target};

/// So many of a selection's blocks are looked through, and so many scalars are made to depend on it.
const MAX_BLOCKS: usize = 64;
const MAX_SCALARS: usize = 32;

impl Replay<'_> {
    /// `bad` and `good` are the branch's condition, and `hop` is its own. Gives whether its effects can be any.
    pub(super) fn tie_to_branch(
        &mut self,
        here: Here,
        merge: Option<usize>,
        (bad, good): (Number, Option<Number>),
        (hop, cause): (HopId, Option<Carrier>),
    ) -> bool {
        let program = self.bad.program;
        let effects = self
            .effects
            .entry(here.number)
            .or_insert_with(|| Rc::new(Effects::of(program, here.number, merge)))
            .clone();
        for &index in &effects.scalars {
            let cell = &self.bad.lanes[here.lane].cells[index];
            if cell.blame.is_none() && (cell.hop != UNSET || cause.is_some()) {
                let (parents, is_unset) = ([cell.hop, hop].into_iter().collect(), cell.hop == UNSET);
                let (hop, blame) =
                    self.record(here, Account { parents, ..Account::new(0, bad, good) }, cause.clone().into());
                let cell = &mut self.bad.lanes[here.lane].cells[index];
                (cell.hop, cell.blame) = (if is_unset { UNSET } else { hop }, blame);
            }
        }
        if effects.writes_resources {
            self.diversion = self.diversion.take().or(cause);
        }
        effects.is_open
    }

    /// For a subgroup operation within a branch: a fault that may have kept some lane from it, or sent one there.
    pub(super) fn strayed_lane(&self, here: Here) -> Option<Carrier> {
        let can_miss_lanes =
            matches!(here.point.action, Action::Subgroup(_)) && !self.pairs[here.lane].guards.is_empty();
        let faults =
            self.pairs.iter().filter_map(|pair| pair.divergence.as_ref()).filter(|it| it.reason().is_a_fault());
        Some(faults).filter(|_| can_miss_lanes && self.good.is_none())?.next().cloned()
    }

    /// For a store that `cause` has sent to `place`.
    pub(super) fn tie_to_store(&mut self, here: Here, place: Place, cause: Carrier) {
        let variable = self
            .bad
            .program
            .variables
            .get(Pointer::of(self.bad.cells(here.lane, &here.point.operands[0])[0].bits).variable);
        let is_of_variable =
            matches!(&here.point.action, Action::Store(it) | Action::Atomic(it) if it.target == Target::Variable);
        let cells = match variable.filter(|_| is_of_variable) {
            Some(own) if own.space == Space::Own => &mut self.bad.lanes[here.lane].cells[range_of(&own.value)],
            Some(own) if own.space == Space::Shared => &mut self.bad.shared[range_of(&own.value)],
            _ => {
                let is_of_goal = match (self.goal, place) {
                    (
                        Goal::Memory(Spot::Buffer { buffer, .. }, _),
                        Place::Outside(Spot::Buffer { buffer: own, .. }),
                    ) => buffer == own,
                    (
                        Goal::Memory(Spot::Texel { texture, .. }, _),
                        Place::Outside(Spot::Texel { texture: own, .. }),
                    ) => texture == own,
                    (goal, _) => goal == Goal::Anything || place == Place::Nowhere,
                };
                self.diversion = self.diversion.take().or(is_of_goal.then_some(cause));
                return;
            }
        };
        for cell in cells.iter_mut().filter(|cell| cell.blame.is_none()) {
            (cell.hop, cell.blame) = (if cell.hop == UNSET { UNSET } else { cause.hop }, Some(cause.blame.clone()));
        }
    }
}

impl Effects {
    /// `merge` is absent unless `branch` opens a selection or a loop.
    fn of(program: &Program, branch: PointId, merge: Option<usize>) -> Self {
        let Some(merge) = merge.filter(|_| program.blocks[program.points[branch].block].heads_loop.is_none()) else {
            return Self { is_open: true, writes_resources: true, ..Self::default() };
        };
        let earlier = program.blocks.iter().filter(|block| block.first_point <= branch);
        let loop_ends: BTreeSet<usize> = earlier.filter_map(|block| Some(block.heads_loop.as_ref()?.0)).collect();
        let (mut effects, mut variables) = (Self::default(), BTreeSet::new());
        let (mut pending, mut seen) = (vec![branch], BTreeSet::from([merge]));
        while let Some(first) = pending.pop() {
            let block = program.points[first].block;
            for (number, point) in (first..).zip(&program.points[first..]).take_while(|(_, it)| it.block == block) {
                let mut leaves = matches!(point.action, Action::Call { .. } | Action::Return | Action::End);
                match &point.action {
                    Action::Store(access) | Action::Atomic(access) => {
                        match root_of(program, number)
                            .filter(|_| access.target == Target::Variable)
                            .map(|it| (it, program.variables[it].space))
                        {
                            Some((variable, Space::Own)) => _ = variables.insert(variable),
                            Some((_, Space::Resource(_))) => effects.writes_resources = true,
                            Some(_) => effects.is_open = true,
                            None => leaves = true,
                        }
                    }
                    Action::Subgroup(_) | Action::Emit => effects.is_open = true,
                    Action::Branch { blocks, .. } => {
                        for &next in blocks {
                            let start = program.blocks[next].first_point;
                            let is_beyond = start <= branch || loop_ends.contains(&next) || seen.len() > MAX_BLOCKS;
                            leaves |= is_beyond;
                            pending.extend((!is_beyond && seen.insert(next)).then_some(start));
                        }
                    }
                    _ => {}
                }
                (effects.is_open, effects.writes_resources) =
                    (effects.is_open || leaves, effects.writes_resources || leaves);
            }
        }
        // A phi takes its value by the way that was taken.
        effects.is_open |= !program.blocks[merge].copies.is_empty();
        effects.scalars = variables
            .into_iter()
            .flat_map(|variable| range_of(&program.variables[variable].value))
            .take(MAX_SCALARS + 1)
            .collect();
        effects.is_open |= effects.scalars.len() > MAX_SCALARS;
        effects
    }
}

/// The variable that the first operand of `point` points into, unless that is a parameter.
fn root_of(program: &Program, point: PointId) -> Option<usize> {
    let pointer = &program.points[point].operands[0];
    if pointer.is_constant {
        return if let (Constant::Bits(bits), [Kind::Pointer]) = (program.constants[pointer.start], &*pointer.kinds) {
            Some(Pointer::of(bits).variable)
        } else {
            None
        };
    }
    // A value that outlives its block has room of its own.
    let chain = (0..point).rfind(|&own| program.points[own].result.as_ref() == Some(pointer))?;
    root_of(program, Some(chain).filter(|&own| matches!(program.points[own].action, Action::Chain(_)))?)
}
