//! Branches, and keeping the two sides in step.

use std::cmp::Ordering;

use super::blame::{Carrier, Frame, Reason};
use super::state::{Account, Guard, Here, MAX_POINTS, Replay, Source};
use super::stream::Halt;
use crate::evaluate::{Kind, Number};

impl Replay<'_> {
    /// `frames` are the lane's before the branch.
    pub(super) fn blame_branch(&mut self, here: Here, merge: Option<usize>, frames: Vec<Frame>) {
        let (own, good) = (&self.bad.lanes[here.lane], self.good.as_ref().filter(|_| here.is_matched));
        let have_parted = good
            .map(|good| &good.lanes[here.lane])
            .is_some_and(|it| (it.point, it.has_ended) != (own.point, own.has_ended));
        let condition = here.point.operands.first().map(|value| (&self.bad.cells(here.lane, value)[0], value.kinds[0]));
        let cause = condition.and_then(|(cell, _)| cell.cause());
        let sides = [(Some(&self.bad), false), (good, true)].into_iter();
        let fault = sides.filter_map(|(side, on_good_side)| Some((&side?.latest, on_good_side))).find_map(
            |(latest, on_good_side)| {
                let wrong = latest.went_against_its_condition.then_some(Reason::Wrong { on_good_side });
                wrong.or(latest.has_cut_a_loop.then_some(Reason::LoopCut { on_good_side }))
            },
        );
        let source = match fault {
            _ if good.is_some() && !have_parted => Source::Nothing,
            Some(reason) if !cause.as_ref().is_some_and(|cause| cause.reason().is_a_fault()) => Source::Here(reason),
            _ if have_parted && cause.is_none() => Source::Here(Reason::Unjudged),
            _ => cause.into(),
        };
        let numbers = condition.map(|(cell, kind)| (cell.number(kind), cell.good_number(kind)));
        let mut account =
            Account::new(0, numbers.map_or(Number::unknown(Kind::Bool), |(bad, _)| bad), numbers.map(|(_, good)| good));
        account.parents.extend(condition.map(|(cell, _)| cell.hop));
        let (entered, depth) = (self.bad.next_point(here.lane).block, frames.len());
        if condition.is_some() || !matches!(source, Source::Nothing) {
            account.parents.extend(self.pairs[here.lane].guards.last().map(|guard| guard.hop));
            let after = std::mem::replace(&mut self.bad.lanes[here.lane].frames, frames);
            let condition = (account.bad, account.good);
            let (hop, blame) = self.record(here, account, source);
            self.bad.lanes[here.lane].frames = after;
            let cause = blame.map(|blame| Carrier { blame, hop });
            let outlasts_it = self.good.is_none() && self.tie_to_branch(here, merge, condition, (hop, cause.clone()));
            let pair = &mut self.pairs[here.lane];
            let inherited = pair.guards.last().and_then(|outer| outer.cause.clone());
            let of_guard = inherited.or(cause.clone().filter(|_| self.good.is_none()));
            pair.guards.extend(merge.map(|merge| Guard { merge, depth, hop, cause: of_guard }));
            if have_parted {
                (pair.divergence, pair.is_apart) = (cause, true);
            } else if outlasts_it {
                pair.divergence = pair.divergence.take().or(cause);
            }
        }
        self.leave_guards(here.lane, Some(entered));
    }

    /// Forgets the branches that meet at the block `entered`, and those of the loops and the calls that the lane has left.
    pub(super) fn leave_guards(&mut self, lane: usize, entered: Option<usize>) {
        let (depth, guards) = (self.bad.lanes[lane].frames.len(), &mut self.pairs[lane].guards);
        // A `continue` leaves a selection without passing its merge block.
        let goes_round = entered.is_some_and(|block| self.bad.program.blocks[block].heads_loop.is_some());
        let has_ended =
            |guard: &Guard| Some(guard.merge) == entered || guard.depth > depth || (goes_round && guard.depth == depth);
        guards.truncate(guards.iter().position(has_ended).unwrap_or(guards.len()));
    }

    /// Lets the good side do what it alone does before the bad side's next point, and tells whether it has that one too.
    pub(super) fn catch_up(&mut self, lane: usize) -> Result<bool, Halt> {
        while let Some(good) = self.good.as_mut().filter(|_| self.pairs[lane].is_apart) {
            match good.lanes[lane].compare_progress(&self.bad.lanes[lane]) {
                _ if good.lanes[lane].has_ended => return Ok(false),
                Ordering::Greater => return Ok(false),
                Ordering::Equal => self.pairs[lane].is_apart = false,
                Ordering::Less => {
                    let point = good.next_point(lane);
                    good.step(lane)?;
                    self.executed += 1;
                    if self.executed > MAX_POINTS {
                        return Err(Halt::Lost("is too long"));
                    }
                    let stored = if point.stores() { good.latest.places.len() } else { 0 };
                    for component in 0..stored {
                        let cause = self.pairs[lane].divergence.clone();
                        cause.into_iter().for_each(|cause| self.blame_good_store(lane, point, component, cause));
                    }
                }
            }
        }
        Ok(self.good.as_ref().is_some_and(|good| !good.lanes[lane].has_ended))
    }
}
