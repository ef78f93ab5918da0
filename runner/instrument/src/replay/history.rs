//! The latest values of a replay, each with those that it was made of. Blames do not depend on it: it only tells the way.

use std::collections::{BTreeSet, BinaryHeap};

use std::rc::Rc;

use smallvec::SmallVec;

use super::blame::{HopId, UNSET};
use super::world::Place;
use crate::evaluate::Number;
use crate::trace::PointId;

const CAPACITY: usize = 1 << 19;

/// One scalar that was computed, loaded, stored or branched on.
#[derive(Clone)]
pub struct Hop {
    pub point: PointId,
    pub lane: usize,
    pub bad: Number,
    /// The bits on the good side.
    pub good: u64,
    pub place: Option<Place>,
    /// Whether the value comes from outside what is replayed.
    pub is_input: bool,
    pub(crate) id: HopId,
    /// Which scalar of the point's result it is.
    pub(crate) component: usize,
    /// If the replay keeps them, and the point computes. The scalars of one result share these.
    pub(crate) operands: Option<Rc<Operands>>,
    pub(super) lacks_its_probe: bool,
    pub(super) parents: SmallVec<[HopId; 4]>,
    /// The one that its blame has come by.
    pub(super) followed: HopId,
}

/// The scalars of each operand of one execution, each with what gave it its value.
pub(crate) type Operands = Vec<Vec<(Number, HopId)>>;

#[derive(Default)]
pub struct HopLog {
    ring: Vec<Hop>,
    count: usize,
}

impl HopLog {
    pub(super) fn is_full(&self) -> bool {
        self.count >= UNSET as usize / 2
    }

    pub(super) fn add(&mut self, mut hop: Hop) -> HopId {
        hop.parents.retain(|parent| *parent < UNSET);
        hop.id = self.count as HopId;
        match self.ring.get_mut(self.count % CAPACITY) {
            Some(oldest) => *oldest = hop,
            None => self.ring.push(hop),
        }
        self.count += 1;
        self.count as HopId - 1
    }

    fn get(&self, id: HopId) -> Option<&Hop> {
        (self.count.saturating_sub(CAPACITY)..self.count)
            .contains(&(id as usize))
            .then(|| &self.ring[id as usize % CAPACITY])
    }

    /// All that are remembered, in order.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Hop> {
        (self.count.saturating_sub(CAPACITY)..self.count).map(|id| &self.ring[id % CAPACITY])
    }

    /// The operation that has computed the value of `id`, which may since have been stored, loaded or moved.
    pub(crate) fn computation_behind(&self, id: HopId) -> Option<&Hop> {
        let moved_from = |hop: &&Hop| {
            let mut parents = hop.parents.iter().rev().filter_map(|&parent| self.get(parent));
            parents.find(|parent| (parent.bad.kind, parent.bad.bits) == (hop.bad.kind, hop.bad.bits))
        };
        std::iter::successors(self.get(id), moved_from).find(|hop| hop.operands.is_some())
    }

    /// The way by which a blame came to `last`, in order, as far back as is remembered.
    pub(super) fn path_to(&self, last: HopId) -> Vec<Hop> {
        let mut path: Vec<Hop> = std::iter::successors(self.get(last), |hop| self.get(hop.followed)).cloned().collect();
        path.reverse();
        path
    }

    /// All that `last` was made of, in order, and whether some of that is forgotten.
    pub(super) fn slice_of(&self, last: HopId) -> (Vec<Hop>, bool) {
        let (mut slice, mut is_cut) = (Vec::new(), false);
        self.visit_ancestors([last].into_iter().filter(|&last| last < UNSET), |hop| {
            is_cut |= hop.is_none();
            slice.extend(hop.cloned());
            true
        });
        slice.reverse();
        (slice, is_cut)
    }

    /// The points with no probe that lie between `parents` and the values before them that had one.
    /// `is_passed` picks those that can have none, such as stores.
    pub(super) fn unprobed_behind(&self, parents: &[HopId], is_passed: impl Fn(PointId) -> bool) -> Vec<PointId> {
        const MAX_VISITS: usize = 4096;
        let (mut points, mut visits) = (BTreeSet::new(), 0);
        self.visit_ancestors(parents.iter().copied(), |hop| {
            visits += 1;
            points.extend(hop.filter(|hop| hop.lacks_its_probe).map(|hop| hop.point));
            visits < MAX_VISITS && hop.is_some_and(|hop| hop.lacks_its_probe || is_passed(hop.point))
        });
        points.into_iter().collect()
    }

    /// Shows `visit` each hop once, the latest first. It says whether to go on to the hop's parents.
    fn visit_ancestors(&self, first: impl Iterator<Item = HopId>, mut visit: impl FnMut(Option<&Hop>) -> bool) {
        let (mut pending, mut latest): (BinaryHeap<HopId>, _) = (first.collect(), None);
        while let Some(id) = pending.pop() {
            if latest.replace(id) != Some(id) && visit(self.get(id)) {
                pending.extend(self.get(id).into_iter().flat_map(|hop| &hop.parents));
            }
        }
    }
}
