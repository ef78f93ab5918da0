//! The blame of a value that is computed: that of the operand whose difference counts most, unless the operation is at fault.

use std::rc::Rc;

use smallvec::SmallVec;

use super::blame::{Blame, Carrier, Reason};
use super::machine::kinds_of;
use super::state::{Account, Here, Replay, Source};
use super::world::{Place, Spot};
use crate::evaluate::{Code, Expected, Number};
use crate::ir::spirv::Op;
use crate::trace::Action;

/// An operation amplifies a difference if that grows by this much, as a share of the value.
const AMPLIFYING_GAIN: f64 = 8.0;
const MAX_AMPLIFIERS: usize = 3;
/// An approximation's own difference is a new beginning if it is this many times what its operands account for.
const DOMINANCE: f64 = 16.0;
/// An operation with more differing operands than this, such as a subgroup's sum, goes by their differences alone.
const MAX_SUBSTITUTIONS: usize = 8;

/// A scalar of an operand that differs, or may.
struct Suspect {
    read: (usize, usize),
    cause: Carrier,
    bad: Number,
    good: Number,
    /// How far its difference alone moves the result.
    effect: f64,
}

impl Replay<'_> {
    pub(super) fn blame_computed(&mut self, here: Here, component: usize) {
        let kind = kinds_of(here.point)[component];
        let bad = self.result_cell(here, component).number(kind);
        let mut account = Account::new(component, bad, self.take_good(here, component).map(|(good, _)| good));
        let mut suspects = SmallVec::<[Suspect; 2]>::new();
        let mut has_blameless_difference = false;
        for &read in &self.bad.latest.reads[self.bad.latest.judged[component].reads.clone()] {
            let (Some(cell), kind) = self.bad.operand(here.lane, here.point, read) else { continue };
            let (bad, good) = (cell.number(kind), cell.good_number(kind));
            account.parents.push(cell.hop);
            has_blameless_difference |= cell.blame.is_none() && !bad.equals(good);
            suspects.extend(cell.cause().map(|cause| Suspect { read, cause, bad, good, effect: 0.0 }));
        }
        let texel = self.texel_read(here, component);
        let stored = texel.and_then(|(spot, _)| self.bad.outside.get(&spot)).cloned();
        (account.place, account.is_input) =
            (texel.map(|(spot, _)| Place::Outside(spot)), texel.is_some() && stored.is_none());
        account.parents.extend(stored.as_ref().map(|cell| cell.hop));

        let judged = &self.bad.latest.judged[component];
        let (expected, is_wrong) = (judged.expected, judged.is_wrong);
        if account.good.is_none() {
            account.good = self.corrected(here, &account, &suspects);
        }
        let strayed = self.strayed_lane(here);
        let agrees = strayed.is_none() && account.good.is_some_and(|good| self.agree(bad, good));
        let followed = if agrees { None } else { self.most_telling(here, component, suspects) };
        let cause = followed.as_ref().map(|suspect| suspect.cause.clone()).or(strayed);
        let is_seen_to_differ = here.is_matched && bad.is_known();
        let is_its_own_doing = || followed.as_ref().is_some_and(|it| self.outweighs(here, &account, it));
        let source = match (expected, texel) {
            _ if agrees => Source::Nothing,
            _ if cause.as_ref().is_some_and(|cause| cause.reason().is_a_fault()) => cause.into(),
            _ if is_wrong => Source::Here(Reason::Wrong { on_good_side: false }),
            _ if self.is_wrong_on_good_side(here, component) => Source::Here(Reason::Wrong { on_good_side: true }),
            (Expected::Undefined(why), _) if cause.is_none() || !here.is_matched || is_its_own_doing() => {
                Source::Here(Reason::Undefined(why))
            }
            (_, Some((spot, is_sampled))) if is_sampled || cause.is_none() => {
                match stored.and_then(|cell| cell.cause()) {
                    None if here.is_matched => Source::Here(Reason::Memory(spot)),
                    stored => stored.or(cause).into(),
                }
            }
            _ if is_its_own_doing() => Source::Here(Reason::Permitted),
            // Whether it differs shows only when a later load agrees or does not.
            _ if cause.is_none()
                && here.is_matched
                && here.point.code == Code::Core(Op::CooperativeMatrixMulAddKHR) =>
            {
                Source::Here(Reason::Unjudged)
            }
            _ if cause.is_some() || !is_seen_to_differ || has_blameless_difference && !here.point.computes() => {
                cause.into()
            }
            _ if matches!(here.point.action, Action::Subgroup(_)) && has_blameless_difference => {
                // A lane that has gone another way is missing from the operation, or joins it.
                let parted = self
                    .pairs
                    .iter()
                    .map(|pair| pair.divergence.clone().filter(|cause| pair.is_apart || !cause.reason().is_harmless()));
                Carrier::gravest(parted).map_or(Source::Here(Reason::Scheduling), Source::Carried)
            }
            _ if has_blameless_difference => Source::Nothing,
            (Expected::Unknown, _) => Source::Here(Reason::Unjudged),
            _ => Source::Here(Reason::Permitted),
        };
        let source = match (source, &followed) {
            (Source::Carried(cause), Some(suspect)) => Source::Carried(self.amplified(here, &account, suspect, cause)),
            (source, _) => source,
        };
        let good = account.good.unwrap_or(bad).bits;
        let (hop, blame) = self.record(here, account, source);
        let cell = self.result_cell(here, component);
        (cell.good, cell.hop, cell.blame) = (good, hop, blame);
    }

    /// What the result would be with the operands that `is_bad` picks as they are, and the others as on the good side.
    fn substituted(&self, here: Here, component: usize, is_bad: impl Fn((usize, usize)) -> bool) -> Option<Number> {
        let (Action::Compute(operation) | Action::Subgroup(operation)) = &here.point.action else { return None };
        let mut read = |operand, index| match self.bad.operand(here.lane, here.point, (operand, index)) {
            (Some(cell), kind) if is_bad((operand, index)) => cell.number(kind),
            (Some(cell), kind) => cell.good_number(kind),
            (None, kind) => Number::unknown(kind),
        };
        Some(Number::new(operation.result[component], operation.expected(component, &mut read).nominal()?))
    }

    /// With no result from the good side, what the host takes that to be.
    fn corrected(&self, here: Here, account: &Account, suspects: &[Suspect]) -> Option<Number> {
        let judged = &self.bad.latest.judged[account.component];
        if matches!(judged.expected, Expected::Undefined(_)) || suspects.iter().any(|it| it.bad.bits == it.good.bits) {
            return None;
        }
        if suspects.is_empty() && !judged.is_wrong {
            return Some(account.bad);
        }
        // What the other pixels of the quad should have had is not known.
        if !suspects.is_empty() && here.point.code.is_a_derivative() {
            return None;
        }
        let right = self.substituted(here, account.component, |_| false)?;
        Some(if !judged.is_wrong && judged.expected.nominal() == Some(right.bits) { account.bad } else { right })
    }

    fn most_telling(&self, here: Here, component: usize, mut suspects: SmallVec<[Suspect; 2]>) -> Option<Suspect> {
        let is_approximate = matches!(&here.point.action, Action::Compute(operation) if operation.is_approximate());
        if suspects.len() == 1 && !is_approximate {
            return suspects.pop();
        }
        let all_good = (1..=MAX_SUBSTITUTIONS)
            .contains(&suspects.len())
            .then(|| self.substituted(here, component, |_| false))
            .flatten();
        for suspect in &mut suspects {
            let alone = all_good.and_then(|_| self.substituted(here, component, |read| read == suspect.read));
            suspect.effect = match all_good.zip(alone) {
                _ if suspect.bad.bits == suspect.good.bits => f64::MIN_POSITIVE,
                Some((all_good, alone)) => all_good.distance(alone),
                None => suspect.bad.distance(suspect.good),
            };
        }
        // A fault that has any effect counts for more than a harmless difference does, however large.
        let has_a_fault = suspects.iter().any(|it| it.effect > 0.0 && it.cause.reason().is_a_fault());
        suspects.retain(|it| !has_a_fault || !it.cause.reason().is_harmless());
        let weight = |it: &Suspect| (it.effect, it.cause.gravity(), it.bad.relative_distance(it.good));
        suspects.into_iter().reduce(|best, other| if weight(&other) > weight(&best) { other } else { best })
    }

    /// Whether the operation's own approximation makes far more of a difference than `suspect` does.
    fn outweighs(&self, here: Here, account: &Account, suspect: &Suspect) -> bool {
        let Some(good) = account.good.filter(|good| here.is_matched && good.kind.is_float()) else { return false };
        let last_places = good.value().abs() * f64::from(f32::EPSILON) * DOMINANCE;
        matches!(&here.point.action, Action::Compute(operation) if operation.is_approximate())
            && account.bad.distance(good) > (DOMINANCE * suspect.effect).max(last_places)
    }

    fn amplified(&self, here: Here, account: &Account, suspect: &Suspect, cause: Carrier) -> Carrier {
        let Blame { origin, amplifiers } = &*cause.blame;
        let Some(good) = account.good.filter(|_| suspect.bad.kind.is_float() && amplifiers.len() < MAX_AMPLIFIERS)
        else {
            return cause;
        };
        let before = suspect.bad.relative_distance(suspect.good);
        let decides = !good.kind.is_float() && here.point.code != Code::Core(Op::Bitcast) && amplifiers.is_empty();
        let grows = before > 0.0 && account.bad.relative_distance(good) >= AMPLIFYING_GAIN * before;
        let jumps = matches!(&here.point.action, Action::Compute(operation) if operation.is_discontinuous())
            && account.bad.distance(good) >= AMPLIFYING_GAIN * suspect.bad.distance(suspect.good);
        if cause.reason().is_a_fault() || !(decides || grows || jumps) {
            return cause;
        }
        let amplifiers = amplifiers.iter().cloned().chain([Rc::new(self.event(here, account))]).collect();
        Carrier { blame: Rc::new(Blame { origin: origin.clone(), amplifiers }), ..cause }
    }

    /// For a read of an image: the texel, and whether that is only one of those that were filtered.
    fn texel_read(&self, here: Here, component: usize) -> Option<(Spot, bool)> {
        let operands = Some(&here.point.operands).filter(|_| here.point.code.reads_texels())?;
        let (image, numbers) = (self.bad.image(here.lane, here.point)?, |operand: usize| {
            Some(self.bad.numbers(here.lane, operands.get(operand)?))
        });
        let (mut coordinate, shift) = (numbers(1)?, here.point.texel_offset.and_then(numbers).unwrap_or_default());
        let offset = [0, 1, 2].map(|axis| shift.get(axis).map_or(0, |number| number.signed()));
        if !matches!(here.point.code, Code::Core(Op::ImageFetch | Op::ImageRead)) {
            let channel =
                if here.point.code == Code::Core(Op::ImageGather) { numbers(2)?[0].bits as usize } else { component };
            return Some((self.bad.world.sampled(image, &coordinate, offset, channel)?, true));
        }
        coordinate.iter_mut().zip(offset).for_each(|(axis, by)| axis.bits = axis.bits.wrapping_add_signed(by));
        let level = operands
            .get(2)
            .filter(|value| value.kinds.len() == 1)
            .map_or(0, |value| self.bad.cells(here.lane, value)[0].bits);
        Some((self.bad.world.texel(image, &coordinate, level, component)?, false))
    }
}
