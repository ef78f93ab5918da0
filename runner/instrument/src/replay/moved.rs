//! The blame of a value that is loaded or rearranged. It mostly comes with the value.

use super::blame::{Carrier, Cell, NO_HOP, Reason, UNSET};
use super::machine::{Machine, kinds_of};
use super::state::{Account, Here, Replay, Source};
use super::world::{Content, Place};
use crate::evaluate::{Code, Expected, Kind, Number};
use crate::ir::spirv::Op;
use crate::trace::{Action, Target};

impl Replay<'_> {
    /// The operands that say where an access goes.
    pub(super) fn place_operands(&self, here: Here) -> impl Iterator<Item = &Cell> {
        let count = match &here.point.action {
            Action::Load(access) | Action::Store(access) | Action::Atomic(access) => {
                1 + usize::from(access.target == Target::Texel)
            }
            _ => 0,
        };
        here.point.operands[..count].iter().flat_map(move |value| self.bad.cells(here.lane, value))
    }

    /// Why the access may go elsewhere than on the good side. None if it is known not to.
    pub(super) fn misplacement(&self, here: Here, component: usize) -> Option<Carrier> {
        let own = self.bad.latest.places.get(component)?;
        let of_operands = || Carrier::gravest(self.place_operands(here).map(Cell::cause));
        match self.good.as_ref().filter(|_| here.is_matched) {
            Some(good) if good.latest.places[component] == *own => None,
            Some(_) => of_operands().or_else(|| self.pairs[here.lane].divergence.clone()),
            None => of_operands(),
        }
    }

    pub(super) fn blame_moved(&mut self, here: Here, component: usize) {
        let kind = kinds_of(here.point)[component];
        let mut cell = self.result_cell(here, component).clone();
        let (good, of_good_side) = self.take_good(here, component).unzip();
        let (bad, place) = (cell.number(kind), self.bad.latest.places.get(component).copied());
        if self.bad.latest.judged[component].is_wrong && matches!(place, Some(Place::Outside(_))) {
            // Another workgroup may have stored there since.
            cell = Cell::of(bad);
        }
        if let (Action::Neighbours(_), Some(operand)) = (&here.point.action, here.point.operands.first()) {
            // One of the four is the pixel's own.
            let own = &self.bad.cells(here.lane, operand)[component % operand.kinds.len()];
            if own.bits == cell.bits && good.is_none_or(|good| good.bits == own.good) {
                cell = own.clone();
            }
        }
        // What the host cannot look into, such as a ray query, is set by instructions that seem to read it.
        cell.hop = if cell.hop == UNSET && kind == Kind::Opaque { NO_HOP } else { cell.hop };
        let is_unset = cell.hop == UNSET;
        let mut account = Account { place, ..Account::new(component, bad, good) };
        account.is_input = matches!(place, Some(Place::Outside(_) | Place::Given { .. })) && cell.hop == NO_HOP;
        account.parents.extend(self.place_operands(here).map(|operand| operand.hop).filter(|&hop| hop < UNSET));
        let is_remarkable = !account.parents.is_empty()
            || !matches!(place, None | Some(Place::Own { .. }))
            || self.lacks_its_probe(here);
        account.parents.push(cell.hop);

        let agrees = good.is_some_and(|good| self.agree(bad, good));
        let source = if agrees {
            Source::Nothing
        } else {
            self.source_of_move(here, &mut account, &cell, of_good_side.flatten())
        };
        let good = match (&source, account.good) {
            (_, Some(good)) => good.bits,
            (Source::Carried(cause), None) if cause.hop == cell.hop => cell.good,
            (_, None) => bad.bits,
        };
        let (hop, blame) = match source {
            Source::Nothing if !is_remarkable => (cell.hop, None),
            Source::Carried(cause) if !is_remarkable && cause.hop == cell.hop => (cell.hop, Some(cause.blame)),
            source => self.record(here, account, source),
        };
        *self.result_cell(here, component) = Cell { good, hop: if is_unset { UNSET } else { hop }, blame, ..cell };
    }

    /// `of_good_side` is the cause of what that side alone has stored there.
    fn source_of_move(&self, here: Here, account: &mut Account, cell: &Cell, of_good_side: Option<Carrier>) -> Source {
        let Account { component, bad, place, .. } = *account;
        let (judged, divergence) = (&self.bad.latest.judged[component], || self.pairs[here.lane].divergence.clone());
        let came_other_way = |good: &Machine| good.lanes[here.lane].came_from != self.bad.lanes[here.lane].came_from;
        let is_another_choice =
            here.point.code == Code::Core(Op::Phi) && self.good.as_ref().is_some_and(came_other_way);
        let carried = Carrier::gravest([of_good_side, is_another_choice.then(divergence).flatten(), cell.cause()]);
        let carried = self.misplacement(here, component).or(carried);
        let is_seen_to_differ = here.is_matched && bad.is_known() && account.good.is_some_and(Number::is_known);
        let is_atomic = matches!(here.point.action, Action::Atomic(_));
        // Only there is it certain what a load must give.
        let is_certain = match place {
            Some(Place::Outside(spot)) => self.bad.world.is_read_only(spot),
            other => matches!(other, None | Some(Place::Own { .. })),
        };
        Source::Here(match place {
            _ if carried.as_ref().is_some_and(|cause| cause.reason().is_a_fault()) => return carried.into(),
            Some(Place::Shared { .. }) if judged.is_wrong => Reason::SharedLoad,
            _ if is_certain && judged.is_wrong => {
                account.good = account.good.or(judged.expected.nominal().map(|bits| Number::new(bad.kind, bits)));
                Reason::Wrong { on_good_side: false }
            }
            _ if is_certain && self.is_wrong_on_good_side(here, component) => Reason::Wrong { on_good_side: true },
            _ if carried.is_some() => return carried.into(),
            Some(Place::Nowhere) => Reason::Undefined("an access that is out of range"),
            _ if cell.hop == UNSET => Reason::Undefined("a value that was never set"),
            _ if !is_seen_to_differ || matches!(here.point.action, Action::Lanes) => return Source::Nothing,
            Some(Place::Outside(spot)) if matches!(self.bad.world.content(spot, bad.kind), Content::Address) => {
                return Source::Nothing;
            }
            Some(Place::Outside(spot)) => Reason::Memory(spot),
            Some(Place::Given { port: Some(port), .. }) => Reason::Input(port),
            // What an atomic has left there is not known.
            Some(Place::Shared { .. }) if is_atomic || matches!(judged.expected, Expected::Unknown) => {
                if self.bad.lanes.len() > 1 { Reason::Scheduling } else { Reason::Unjudged }
            }
            Some(Place::Shared { .. }) => Reason::SharedLoad,
            _ if matches!(here.point.action, Action::Neighbours(_)) => Reason::Neighbour,
            // It is what was moved: an address, or another difference that has no blame.
            _ if !bad.equals(cell.good_number(bad.kind)) => return divergence().filter(|_| is_another_choice).into(),
            _ if let Some(cause) = divergence() => return Source::Carried(cause),
            _ if matches!(judged.expected, Expected::Unknown) => Reason::Unjudged,
            _ => Reason::Permitted,
        })
    }
}
