//! What a replay has found out about its goal.

use std::rc::Rc;

use foldhash::HashMap;

use super::blame::{Blame, Carrier, Cell, HopId, NO_HOP, UNSET};
use super::history::{Hop, HopLog};
use super::machine::{Machine, range_of};
use super::state::{Account, Goal, Here, Replay, Source};
use super::stored::unseen;
use crate::evaluate::{Kind, Number};
use crate::ir::spirv::ExecutionModel;
use crate::trace::Space;

pub struct Finding {
    /// Absent if the lanes give the goal no value on the bad side.
    pub value: Option<Number>,
    /// The same on the good side, if that is known.
    pub good: Option<Number>,
    /// Absent if nothing is wrong with it.
    pub blame: Option<Rc<Blame>>,
    /// The way from the blame's origin to the goal. With no blame, the last store, and with no good side all that led to it.
    pub hops: Vec<Hop>,
    /// Whether the first of those are forgotten.
    pub is_cut: bool,
    /// If the replay was to keep it.
    pub history: Option<HopLog>,
}

impl Finding {
    /// With only the way to the goal from the latest input that `is_source` picks.
    pub fn narrowed(&self, is_source: impl Fn(&Hop) -> bool) -> Self {
        let mut came_from = HashMap::<HopId, (usize, Option<HopId>)>::default();
        for (position, hop) in self.hops.iter().enumerate() {
            let parent = hop.parents.iter().copied().filter(|parent| came_from.contains_key(parent)).max();
            came_from
                .extend((parent.is_some() || (hop.is_input && is_source(hop))).then_some((hop.id, (position, parent))));
        }
        let last = self.hops.last().and_then(|hop| came_from.get(&hop.id));
        let way = std::iter::successors(last, |(_, parent)| came_from.get(&(*parent)?));
        let mut hops: Vec<Hop> = way.map(|&(position, _)| self.hops[position].clone()).collect();
        hops.reverse();
        Self { hops, blame: self.blame.clone(), history: None, ..*self }
    }
}

impl Replay<'_> {
    pub(super) fn finding(mut self) -> Finding {
        let emits = self.bad.program.entry.model == ExecutionModel::Geometry;
        (0..self.bad.lanes.len())
            .for_each(|lane| if emits { self.offer_missing_vertices(lane) } else { self.offer_outputs(lane) });
        let (cell, kind) = self.reached.take().unzip();
        // With no good side, a branch that went wrong may have kept the right value from being stored.
        let before_it = self.pairs.iter().map(|pair| pair.divergence.clone()).filter(|_| self.good.is_none());
        let before_it =
            before_it.map(|cause| cause.filter(|cause| cell.as_ref().is_none_or(|cell| cause.hop < cell.hop)));
        let diversion = self.diversion.take().filter(|_| !matches!(self.goal, Goal::Output(_)) || cell.is_none());
        let cause = cell.as_ref().and_then(Cell::cause).or_else(|| Carrier::gravest(before_it.chain([diversion])));
        let (hops, is_cut) = match &cause {
            Some(cause) => {
                let path = self.history.path_to(cause.hop);
                let is_cut = path.first().map_or(cause.hop, |first| first.followed) < UNSET;
                (path, is_cut)
            }
            None if self.good.is_some() => {
                (cell.iter().flat_map(|cell| self.history.path_to(cell.hop)).collect(), false)
            }
            None => self.history.slice_of(cell.as_ref().map_or(NO_HOP, |cell| cell.hop)),
        };
        let numbers = cell.zip(kind).filter(|(cell, _)| cell.slack.is_finite());
        let (value, good) = numbers.map(|(cell, kind)| (cell.number(kind), cell.good_number(kind))).unzip();
        Finding {
            value,
            good,
            blame: cause.map(|cause| cause.blame),
            hops,
            is_cut,
            history: self.keeps_history.then_some(self.history),
        }
    }

    /// A pixel may come from any vertex that a geometry stage emits, so where nothing is wrong the goal is made of all.
    pub(super) fn offer_vertex(&mut self, here: Here) {
        let earlier = self.reached.as_ref().map(|(cell, _)| cell.hop);
        self.offer_outputs(here.lane);
        let sound = self.reached.clone().filter(|(cell, _)| cell.blame.is_none() && self.good.is_none());
        if let Some((earlier, (cell, kind))) = earlier.zip(sound) {
            let account = Account {
                parents: [earlier, cell.hop].into_iter().collect(),
                ..Account::new(0, cell.number(kind), None)
            };
            let (hop, _) = self.record(here, account, Source::Nothing);
            self.reached = Some((Cell { hop, ..cell }, kind));
        }
    }

    fn offer_missing_vertices(&mut self, lane: usize) {
        let counts_differ =
            self.good.as_ref().is_some_and(|good| good.lanes[lane].emitted != self.bad.lanes[lane].emitted);
        let cause =
            self.pairs[lane].divergence.clone().filter(|_| counts_differ && !matches!(self.goal, Goal::Memory(..)));
        cause.into_iter().for_each(|Carrier { blame, hop }| self.keep_gravest(unseen(blame, hop), Kind::Opaque));
    }

    /// Outputs count as the lane has left them.
    fn offer_outputs(&mut self, lane: usize) {
        let (program, goal) = (self.bad.program, self.goal);
        let divergence = self.pairs[lane].divergence.clone();
        let is_discarded =
            |machine: &Machine| machine.lanes[lane].was_discarded && program.entry.model == ExecutionModel::Fragment;
        let is_one_discarded = self.good.as_ref().is_some_and(|good| is_discarded(good) != is_discarded(&self.bad));
        if let Some(Carrier { blame, hop }) =
            divergence.clone().filter(|_| is_one_discarded && !matches!(goal, Goal::Memory(..)))
        {
            return self.keep_gravest(unseen(blame, hop), Kind::Opaque);
        }
        for variable in
            program.variables.iter().filter(|it| it.space == Space::Own || (it.space == Space::Shared && lane == 0))
        {
            for (offset, index) in range_of(&variable.value).enumerate() {
                let Some(port) = variable.port(offset as u64) else { break };
                if goal != Goal::Output(port) && goal != Goal::Anything {
                    continue;
                }
                let cell_of = |it: &Machine| {
                    (if variable.space == Space::Own { &it.lanes[lane].cells } else { &it.shared })[index].clone()
                };
                let (kind, own, theirs) =
                    (variable.value.kinds[offset], cell_of(&self.bad), self.good.as_ref().map(cell_of));
                let cell = match (theirs, divergence.clone()) {
                    (theirs, _)
                        if is_discarded(&self.bad)
                            || (own.hop == UNSET && theirs.as_ref().is_none_or(|it| it.hop == UNSET)) =>
                    {
                        continue;
                    }
                    (Some(theirs), _) if self.agree(own.number(kind), theirs.number(kind)) => {
                        Cell { good: theirs.bits, blame: None, ..own }
                    }
                    (Some(theirs), divergence) => {
                        let cause = Carrier::gravest([theirs.cause(), own.cause()]).or(divergence);
                        let (blame, hop) = cause.map(|cause| (cause.blame, cause.hop)).unzip();
                        Cell { good: theirs.bits, blame, hop: hop.unwrap_or(own.hop), ..own }
                    }
                    (None, _) => own,
                };
                self.keep_gravest(cell, kind);
            }
        }
    }
}
