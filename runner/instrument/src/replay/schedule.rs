//! The order in which lanes are replayed: each runs until it has to wait for others.

use std::collections::BTreeMap;

use super::blame::Cell;
use super::finding::Finding;
use super::machine::kinds_of;
use super::state::{Here, MAX_POINTS, NamedStores, Replay};
use super::stream::Halt;
use crate::evaluate::subgroups::{LANES, VALUE, membership};
use crate::trace::{Access, Action};

impl Replay<'_> {
    pub fn run(mut self) -> Result<Finding, Halt> {
        self.run_to_the_end()?;
        Ok(self.finding())
    }

    /// Gives what the lanes store, for another program to be compared with.
    pub fn named_stores(mut self) -> Result<NamedStores, Halt> {
        self.own_stores = Some(NamedStores::default());
        self.run_to_the_end()?;
        Ok(self.own_stores.unwrap_or_default())
    }

    fn run_to_the_end(&mut self) -> Result<(), Halt> {
        let lanes = 0..self.bad.lanes.len();
        loop {
            for lane in lanes.clone() {
                while !self.bad.lanes[lane].has_ended && !self.waits(lane) {
                    self.step(lane)?;
                    self.executed += 1;
                    if self.executed > MAX_POINTS || self.history.is_full() {
                        return Err(Halt::Lost("is too long"));
                    }
                }
                self.catch_up(lane)?;
            }
            let waiting: Vec<usize> = lanes.clone().filter(|&lane| !self.bad.lanes[lane].has_ended).collect();
            if waiting.is_empty() {
                return Ok(());
            }
            self.release(&waiting)?;
        }
    }

    fn waits(&self, lane: usize) -> bool {
        matches!(self.bad.next_point(lane).action, Action::Barrier | Action::Subgroup(_))
    }

    /// The ballot, the subgroup and the lane's number there, unless it waits for the whole workgroup.
    fn subgroup_of(&self, lane: usize) -> Option<(u128, u64, usize)> {
        let words = self.bad.cells(lane, self.bad.next_point(lane).operands.get(LANES)?);
        Some(membership(|index| words[index].bits))
    }

    /// Subgroups that are complete go first. Lanes that were not traced never come, so failing that any subgroup does.
    fn release(&mut self, waiting: &[usize]) -> Result<(), Halt> {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (lane, (ballot, subgroup, _)) in waiting.iter().filter_map(|&lane| Some((lane, self.subgroup_of(lane)?))) {
            groups.entry((subgroup, self.bad.lanes[lane].point, ballot)).or_default().push(lane);
        }
        if groups.is_empty() {
            return waiting.iter().try_for_each(|&lane| self.step(lane));
        }
        let (complete, partial): (Vec<_>, Vec<_>) =
            groups.into_iter().partition(|((.., ballot), lanes)| ballot.count_ones() as usize == lanes.len());
        let ready = if complete.is_empty() { &partial[..1] } else { &complete[..] };
        for (_, lanes) in ready {
            self.bad.peers = self.operands_of(lanes).into();
            lanes.iter().try_for_each(|&lane| self.step(lane))?;
        }
        Ok(())
    }

    fn operands_of(&self, lanes: &[usize]) -> Vec<Cell> {
        let mut all = Vec::new();
        for &lane in lanes {
            let Some((value, (.., number))) = self.bad.next_point(lane).operands.get(VALUE).zip(self.subgroup_of(lane))
            else {
                continue;
            };
            let (cells, start) = (self.bad.cells(lane, value), number % 128 * value.kinds.len());
            all.resize(all.len().max(start + cells.len()), Cell::unknown());
            all[start..start + cells.len()].clone_from_slice(cells);
        }
        all
    }

    fn step(&mut self, lane: usize) -> Result<(), Halt> {
        let is_matched = self.catch_up(lane)?;
        let (number, point) = (self.bad.lanes[lane].point, self.bad.next_point(lane));
        let here = Here { lane, number, point, is_matched };
        let frames = if point.branches() { self.bad.lanes[lane].frames.clone() } else { Vec::new() };
        self.bad.step(lane)?;
        self.good.as_mut().filter(|_| is_matched).map_or(Ok(()), |good| good.step(lane))?;
        let (results, places) = (0..kinds_of(point).len(), 0..self.bad.latest.places.len());
        match &point.action {
            Action::Compute(_) | Action::Subgroup(_) | Action::Chain(_) => {
                results.for_each(|it| self.blame_computed(here, it))
            }
            Action::Load(Access { matrix: Some(lines), .. }) => self.blame_matrix_load(here, lines.element),
            Action::Move(_) | Action::Load(_) | Action::Lanes | Action::Neighbours(_) => {
                results.for_each(|it| self.blame_moved(here, it))
            }
            Action::Store(_) => places.for_each(|it| self.blame_stored(here, it)),
            Action::Atomic(_) => {
                places.for_each(|it| self.blame_stored(here, it));
                results.for_each(|it| self.blame_moved(here, it));
            }
            Action::Branch { merge, .. } => self.blame_branch(here, *merge, frames),
            Action::Emit => self.offer_vertex(here),
            Action::Return => self.leave_guards(lane, None),
            Action::Declare(_) | Action::Call { .. } | Action::End | Action::Barrier => {}
        }
        Ok(())
    }
}
