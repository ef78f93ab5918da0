//! The blame of what is stored, and whether that is the goal.

use std::rc::Rc;

use super::blame::{Blame, Carrier, Cell, HopId, Reason, UNSET};
use super::machine::kinds_of;
use super::state::{Account, Goal, Here, Replay, Source, StoreName};
use super::world::{Place, Spot};
use crate::evaluate::{Expected, Kind, Number};
use crate::trace::{Access, Action, Point};

/// No more of a run's stores are kept for another program to be compared with.
const MAX_NAMED_STORES: usize = 1 << 20;
/// The last places of a float in which two compilers' code for one line may differ by rounding alone.
const ROUNDING_SHARE: f64 = 1.0 / 4096.0;

fn stored_kind(point: &Point, component: usize) -> Kind {
    match &point.action {
        Action::Store(Access { matrix: Some(lines), .. }) => lines.element,
        Action::Atomic(_) => kinds_of(point)[component],
        _ => point.operands[point.operands.len() - 1].kinds[component],
    }
}

impl Replay<'_> {
    pub(super) fn blame_stored(&mut self, here: Here, component: usize) {
        let (place, kind) = (self.bad.latest.places[component], stored_kind(here.point, component));
        let is_atomic = matches!(here.point.action, Action::Atomic(_));
        let operand = here
            .point
            .operands
            .last()
            .and_then(|value| self.bad.cells(here.lane, value).get(component % value.kinds.len()));
        let value = operand.cloned().unwrap_or_else(Cell::unknown);
        let old = is_atomic.then(|| self.result_cell(here, component).clone());
        let (pair, misplacement) = (&self.pairs[here.lane], self.misplacement(here, component));
        let guard = pair.guards.last();
        let of_control =
            if pair.is_apart { pair.divergence.clone() } else { guard.and_then(|guard| guard.cause.clone()) };
        let is_comparable = misplacement.is_none() && of_control.is_none();
        let cause =
            Carrier::gravest([misplacement.clone(), of_control, value.cause(), old.as_ref().and_then(Cell::cause)]);

        let (bad, good) = (value.number(kind), is_comparable.then(|| value.good_number(kind)));
        let mut account = Account { place: Some(place), ..Account::new(component, bad, good) };
        let parents = self.place_operands(here).chain([&value]).chain(&old).map(|cell| cell.hop);
        account.parents.extend(parents.chain(guard.map(|guard| guard.hop)));
        let source = match (cause, self.compare_by_name(here, place, bad)) {
            (Some(cause), _) => Source::Carried(cause),
            (None, Some(theirs)) if !self.agree(bad, theirs) => {
                account.good = Some(theirs);
                let is_rounding = Expected::copy_of(bad, false).permits(theirs)
                    || (kind.is_float() && bad.relative_distance(theirs) < ROUNDING_SHARE);
                Source::Here(if is_rounding { Reason::Permitted } else { Reason::Compilers })
            }
            (None, _) => Source::Nothing,
        };
        let good = account.good.unwrap_or(bad).bits;
        let (hop, blame) = self.record(here, account, source);
        let stored = Cell { good, hop, blame, ..value };
        if let Some(cell) = self.bad.memory(here.lane, place) {
            let hop = if cell.hop == UNSET { UNSET } else { hop };
            *cell = Cell {
                good: if is_atomic { cell.bits } else { good },
                hop,
                blame: stored.blame.clone(),
                ..cell.clone()
            };
        }
        // The good side has stored elsewhere, so what is there differs for the same reason.
        match misplacement {
            Some(cause) if here.is_matched => self.blame_good_store(here.lane, here.point, component, cause),
            Some(cause) if self.good.is_none() => self.tie_to_store(here, place, cause),
            _ => {}
        }
        self.offer_to_goal(place, stored, kind, is_atomic);
    }

    /// For a scalar that the good side has just stored where the bad side has not.
    pub(super) fn blame_good_store(
        &mut self,
        lane: usize,
        point: &Point,
        component: usize,
        Carrier { blame, hop }: Carrier,
    ) {
        let Some(good) = &mut self.good else { return };
        let place = good.latest.places[component];
        if let Some(cell) = good.memory(lane, place) {
            (cell.blame, cell.hop) = (Some(blame.clone()), hop);
        }
        let adds_to_it = self.goal == Goal::Anything || matches!(point.action, Action::Atomic(_));
        self.offer_to_goal(place, unseen(blame, hop), stored_kind(point, component), adds_to_it);
    }

    fn offer_to_goal(&mut self, place: Place, cell: Cell, kind: Kind, adds_to_it: bool) {
        let replaces = match (self.goal, place) {
            (Goal::Anything, Place::Outside(_)) => false,
            (
                Goal::Memory(Spot::Buffer { buffer, offset }, bytes),
                Place::Outside(Spot::Buffer { buffer: own, offset: start }),
            ) if buffer == own && start < offset + bytes && offset < start + kind.bytes() => {
                !adds_to_it && start <= offset && offset + bytes <= start + kind.bytes()
            }
            (Goal::Memory(wanted, _), Place::Outside(spot)) if wanted == spot => !adds_to_it,
            _ => return,
        };
        if replaces {
            (self.reached, self.diversion) = (None, None);
        }
        self.keep_gravest(cell, kind);
    }

    pub(super) fn keep_gravest(&mut self, cell: Cell, kind: Kind) {
        let gravity = |cell: &Cell| cell.cause().map(|cause| cause.gravity());
        if self.reached.as_ref().is_none_or(|(kept, _)| kept.blame.is_none() || gravity(&cell) > gravity(kept)) {
            self.reached = Some((cell, kind));
        }
    }

    /// Notes a store under its name, and gives what the other program has stored by that name.
    fn compare_by_name(&mut self, here: Here, place: Place, value: Number) -> Option<Number> {
        self.own_stores
            .as_ref()
            .or(self.their_stores.as_ref())
            .filter(|_| value.is_known() && value.kind != Kind::Address)?;
        let name = match place {
            Place::Own { variable, offset } | Place::Shared { variable, offset } => {
                // glslang gives each argument a variable of this name.
                let name = self.bad.program.variables[variable].name.clone().filter(|name| name != "param")?;
                StoreName::Variable { name, offset, line: here.point.location.as_ref()?.line }
            }
            Place::Outside(spot) => StoreName::Outside(spot),
            Place::Given { .. } | Place::Nowhere => return None,
        };
        if let Some(own) = self.own_stores.as_mut() {
            if own.count < MAX_NAMED_STORES {
                own.count += 1;
                own.values.entry((here.lane, name)).or_default().push_back(value);
            }
            return None;
        }
        self.their_stores
            .as_mut()?
            .values
            .get_mut(&(here.lane, name))?
            .pop_front()
            .filter(|theirs| theirs.kind == value.kind)
    }
}

/// A value that the bad side does not have.
pub(super) fn unseen(blame: Rc<Blame>, hop: HopId) -> Cell {
    Cell { hop, blame: Some(blame), ..Cell::unknown() }
}
