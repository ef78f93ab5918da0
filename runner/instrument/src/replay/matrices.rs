//! The blame of a cooperative matrix that is loaded: that of the element which differs most. No probe can look into one.

use super::blame::{Carrier, Cell, Reason};
use super::state::{Account, Here, Replay, Source};
use super::world::Place;
use crate::evaluate::{Kind, Number};

impl Replay<'_> {
    pub(super) fn blame_matrix_load(&mut self, here: Here, kind: Kind) {
        let mut account = Account::new(0, Number::unknown(Kind::Opaque), None);
        let (mut source, mut greatest) = (Source::Nothing, ((false, false), 0.0));
        for index in 0..self.bad.latest.places.len() {
            let (place, own) = (self.bad.latest.places[index], self.bad.element(here.lane, index, kind));
            let theirs =
                self.good.as_mut().filter(|_| here.is_matched).map(|good| good.element(here.lane, index, kind));
            let (bad, good) =
                (own.number(kind), theirs.as_ref().map_or(own.good_number(kind), |cell| cell.number(kind)));
            let cause =
                Carrier::gravest([self.misplacement(here, index), own.cause(), theirs.and_then(|cell| cell.cause())]);
            let distance = if bad.is_known() && good.is_known() { bad.distance(good) } else { 0.0 };
            let (weight, own_source) = match (cause, place) {
                (Some(cause), _) => ((cause.gravity(), distance.max(f64::MIN_POSITIVE)), Source::Carried(cause)),
                (None, Place::Outside(spot)) if distance > 0.0 => {
                    (((false, true), distance), Source::Here(Reason::Memory(spot)))
                }
                (None, _) => (((false, false), 0.0), Source::Nothing),
            };
            if weight > greatest || index == 0 {
                (source, greatest) = (own_source, weight);
                (account.bad, account.good, account.place) = (bad, Some(good), Some(place));
            }
            account.parents.extend((account.parents.last() != Some(&own.hop)).then_some(own.hop));
        }
        account.is_input = matches!(account.place, Some(Place::Outside(_)));
        let (hop, blame) = self.record(here, account, source);
        *self.result_cell(here, 0) = Cell { hop, blame, ..Cell::unknown() };
    }
}
