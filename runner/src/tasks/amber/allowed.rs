//! The values that a rule allows for one scalar, as ranges of its bits. Those are all that Amber compares exactly.

use std::ops::RangeInclusive;

use super::spelling::integer;
use crate::vocabulary::Scalar;

/// The bits lie in both ranges, read once as an unsigned and once as a signed integer.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Allowed {
    pub unsigned: RangeInclusive<i128>,
    pub signed: RangeInclusive<i128>,
}

fn sign_bit(scalar: Scalar) -> i128 {
    1 << (8 * scalar.size() - 1)
}

fn infinity_rank(scalar: Scalar) -> i128 {
    match scalar {
        Scalar::F16 => half::f16::INFINITY.to_bits().into(),
        Scalar::F32 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits().into(),
    }
}

/// The reverse of [`Scalar::rank`].
pub(super) fn bits_at(scalar: Scalar, rank: i128) -> u64 {
    let bits =
        if scalar.is_float() && rank < 0 { sign_bit(scalar) - rank } else { rank.rem_euclid(2 * sign_bit(scalar)) };
    bits as u64
}

/// The ranks of the values that `matches`, which have to lie side by side, and near `expected`. None if there is none.
pub(super) fn matching_ranks(
    scalar: Scalar,
    expected: i128,
    matches: impl Fn(u64) -> bool,
) -> Option<RangeInclusive<i128>> {
    let (least, most) =
        if scalar.is_float() { (-infinity_rank(scalar), infinity_rank(scalar)) } else { scalar.range() };
    let matches = |rank| (least..=most).contains(&rank) && matches(bits_at(scalar, rank));
    let inside = [expected, expected - 1, expected + 1].into_iter().find(|&rank| matches(rank))?;
    let edge = |mut outside: i128| {
        let mut inside = inside;
        // Most rules allow one value alone.
        let mut next = inside + (outside - inside).signum();
        while next != inside && next != outside {
            if matches(next) {
                inside = next
            } else {
                outside = next
            }
            next = inside.midpoint(outside);
        }
        inside
    };
    Some(edge(least - 1)..=edge(most + 1))
}

impl Allowed {
    pub fn anything(scalar: Scalar) -> Self {
        let [unsigned, signed] = [false, true].map(|is_signed| integer(scalar.size(), is_signed).range());
        Self { unsigned: unsigned.0..=unsigned.1, signed: signed.0..=signed.1 }
    }

    pub fn only(scalar: Scalar, bits: u64) -> Self {
        Self { unsigned: bits.into()..=bits.into(), ..Self::anything(scalar) }
    }

    pub fn any_nan(scalar: Scalar) -> Self {
        let (all, least) = (Self::anything(scalar), infinity_rank(scalar) + 1);
        Self { unsigned: least..=*all.unsigned.end(), signed: least - sign_bit(scalar)..=*all.signed.end() }
    }

    pub fn finite(scalar: Scalar) -> Self {
        Self::ranks(scalar, 1 - infinity_rank(scalar)..=infinity_rank(scalar) - 1)
    }

    pub fn number(scalar: Scalar) -> Self {
        Self::ranks(scalar, -infinity_rank(scalar)..=infinity_rank(scalar))
    }

    /// A float's magnitude rises with its bits, on either side of zero.
    pub fn ranks(scalar: Scalar, ranks: RangeInclusive<i128>) -> Self {
        let (all, sign, (low, high)) = (Self::anything(scalar), sign_bit(scalar), ranks.clone().into_inner());
        match () {
            () if !scalar.is_float() && scalar.is_signed() => Self { signed: ranks, ..all },
            () if !scalar.is_float() || low > 0 => Self { unsigned: ranks, ..all },
            () if high < 0 => Self { unsigned: sign - high..=sign - low, ..all },
            () => Self { unsigned: 0..=sign - low, signed: *all.signed.start()..=high },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Rule, Tolerance};
    use crate::vocabulary::Relation;

    fn holds(allowed: &Allowed, bits: u16) -> bool {
        allowed.unsigned.contains(&bits.into()) && allowed.signed.contains(&bits.cast_signed().into())
    }

    #[test]
    fn the_ranges_hold_just_the_values_that_the_rule_matches() {
        let within = |ulp, abs, rel| Rule { within: Some(Tolerance { ulp, abs, rel }), ..Rule::default() };
        let related = |relation| Rule { relation, ..Rule::default() };
        let rules = [
            Rule::default(),
            within(Some(3), None, None),
            within(None, Some(2.5), Some(0.25)),
            related(Relation::Less),
            related(Relation::AtLeast),
        ];
        for scalar in [Scalar::F16, Scalar::I16, Scalar::U16] {
            for (rule, expected) in
                rules.iter().flat_map(|rule| [0, 1, 0x3c00, 0x7c00, 0x8000, 0xc500].map(|bits| (rule, bits)))
            {
                let matches = |actual| rule.matches(scalar, expected, actual);
                let allowed =
                    matching_ranks(scalar, scalar.rank(expected), matches).map(|it| Allowed::ranks(scalar, it));
                let is_wrong = |&bits: &u16| allowed.as_ref().is_some_and(|it| holds(it, bits)) != matches(bits.into());
                assert_eq!((0..=u16::MAX).find(is_wrong), None, "{scalar:?} {rule:?} {expected:#x}");
            }
        }
    }

    #[test]
    fn nans_and_finite_values_are_told_from_the_rest() {
        for bits in 0..=u16::MAX {
            let value = half::f16::from_bits(bits);
            assert_eq!(holds(&Allowed::any_nan(Scalar::F16), bits), value.is_nan());
            assert_eq!(holds(&Allowed::finite(Scalar::F16), bits), value.is_finite());
        }
    }
}
