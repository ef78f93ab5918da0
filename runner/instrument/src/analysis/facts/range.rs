//! What is known of a 32-bit integer: a sum of multiples of the invocation's ids, and a rest.

use std::ops::Not;

use num_integer::gcd;

use crate::ir::scalar_operation;
use crate::ir::spirv::Op;

/// Values stay below this, so that signed and unsigned arithmetic agree and nothing wraps.
const END: u64 = 1 << 31;

/// The axes of the local id, and then those of the workgroup's id.
pub(crate) const AXES: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Range {
    pub factors: [u64; AXES],
    /// The least and the greatest that is added to those, and the step between two such numbers: 0 if there is only one.
    pub least: u64,
    most_added: u64,
    stride: u64,
    /// The greatest value of the whole.
    pub greatest: u64,
}

impl Range {
    pub fn between(least: u64, greatest: u64) -> Option<Self> {
        Self::strided(least, greatest, 1)
    }

    /// `least`, and each `stride`th number after it up to `limit`.
    pub fn strided(least: u64, limit: u64, stride: u64) -> Option<Self> {
        let greatest = least + limit.checked_sub(least)?.checked_div(stride).unwrap_or(0) * stride;
        let stride = if greatest == least { 0 } else { stride };
        Self { factors: [0; AXES], least, most_added: greatest, stride, greatest }.if_small()
    }

    /// `sides` has the number of ids along each axis.
    pub fn of_ids(factors: [u64; AXES], sides: [u32; AXES]) -> Option<Self> {
        let terms =
            factors.iter().zip(sides).map(|(factor, side)| factor.saturating_mul(side.saturating_sub(1).into()));
        Self { factors, least: 0, most_added: 0, stride: 0, greatest: terms.fold(0, u64::saturating_add) }.if_small()
    }

    /// This plus any multiple of `step`, as long as that is at most `limit`.
    pub fn counting_up(self, step: u64, limit: u64) -> Option<Self> {
        let counter = self.plus(Self::strided(0, limit.checked_sub(self.least)?, step)?)?;
        Some(Self { greatest: limit, ..counter })
    }

    pub fn constant(self) -> Option<u64> {
        (self.least == self.greatest).then_some(self.least)
    }

    /// Any two of its values differ by a multiple of this.
    fn spacing(self) -> u64 {
        self.factors.into_iter().fold(self.stride, gcd)
    }

    pub fn is_multiple_of(self, number: u64) -> bool {
        gcd(self.spacing(), self.least).is_multiple_of(number)
    }

    pub fn is_zero_or(self, number: u64) -> bool {
        self.greatest <= number && self.is_multiple_of(number)
    }

    /// Either of the two.
    pub fn or(self, other: Self) -> Option<Self> {
        let (least, greatest) = (self.least.min(other.least), self.greatest.max(other.greatest));
        let distance = self.least.abs_diff(other.least);
        if self.factors != other.factors {
            return Self::strided(least, greatest, gcd(gcd(self.spacing(), other.spacing()), distance));
        }
        let (most_added, stride) = (self.most_added.max(other.most_added), gcd(self.stride, other.stride));
        Some(Self { factors: self.factors, least, most_added, stride: gcd(stride, distance), greatest })
    }

    /// Whether two invocations have one value only if they agree on each axis that has a factor.
    /// They are known to agree on the axes past the end of `sides`.
    pub fn tells_its_axes_apart(self, sides: &[u32]) -> bool {
        let of_ids = self.factors.iter().zip(sides).map(|(&factor, side)| (factor, side.saturating_sub(1).into()));
        let of_rest = (self.stride, (self.most_added - self.least).checked_div(self.stride).unwrap_or(0));
        let mut terms: Vec<(u64, u64)> = of_ids.chain([of_rest]).filter(|&(step, most)| step * most > 0).collect();
        terms.sort_unstable();
        let sum_below = |below: u64, (step, most): (u64, u64)| (step > below).then_some(below + step * most);
        terms.into_iter().try_fold(0, sum_below).is_some()
    }

    /// The result of `op`. An operand of which nothing is known may be any word.
    pub fn of_operation(op: Op, a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let divisor = b.filter(|b| b.least > 0);
        let power = || b?.constant().filter(|&bits| bits < 31).map(|bits| 1 << bits);
        let constants = a.and_then(Self::constant).zip(b.and_then(Self::constant));
        match op {
            Op::UMod
            | Op::SMod
            | Op::SRem
            | Op::BitwiseAnd
            | Op::BitwiseOr
            | Op::BitwiseXor
            | Op::ShiftRightLogical
            | Op::ShiftRightArithmetic
                if let Some((a, b)) = constants =>
            {
                let result = scalar_operation(op, [a, b, 0], u32::BITS)?;
                Self::between(result, result)
            }
            Op::IAdd => a?.plus(b?),
            Op::ISub => {
                let (a, b) = (a?, Self::strided(b?.least, b?.greatest, b?.spacing())?);
                Self::strided(a.least.checked_sub(b.greatest)?, a.greatest - b.least, gcd(a.spacing(), b.stride))
            }
            Op::IMul => match (a?.constant(), b?.constant()) {
                (_, Some(factor)) => a?.times(factor),
                (Some(factor), _) => b?.times(factor),
                _ => Self::between(a?.least * b?.least, a?.greatest * b?.greatest),
            },
            Op::ShiftLeftLogical => a?.times(power()?),
            Op::ShiftRightLogical => Self::between(0, a.map_or(u32::MAX.into(), |a| a.greatest) / power()?),
            Op::ShiftRightArithmetic => Self::between(0, a?.greatest / power()?),
            Op::UDiv | Op::SDiv => Self::between(a?.least / divisor?.greatest, a?.greatest / divisor?.least),
            Op::UMod => Self::between(0, (divisor?.greatest - 1).min(a.map_or(END, |a| a.greatest))),
            Op::SMod | Op::SRem => Self::between(0, (divisor?.greatest - 1).min(a?.greatest)),
            Op::BitwiseAnd => Self::between(0, a.into_iter().chain(b).map(|known| known.greatest).min()?),
            Op::BitwiseOr | Op::BitwiseXor => a?.merged_by_bits(b?),
            _ => None,
        }
    }

    /// The result of `op`, if that is a comparison which has the same for all values of its operands.
    pub fn of_comparison(op: Op, operands: impl Fn() -> Option<(Self, Self)>) -> Option<bool> {
        let is_less =
            |(a, b): (Self, Self)| (a.greatest < b.least || a.least >= b.greatest).then_some(a.greatest < b.least);
        let swapped = || operands().map(|(a, b)| (b, a));
        let differ = || match (is_less(operands()?), is_less(swapped()?)) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (below, above) => below.and(above),
        };
        match op {
            Op::ULessThan | Op::SLessThan => is_less(operands()?),
            Op::UGreaterThan | Op::SGreaterThan => is_less(swapped()?),
            Op::UGreaterThanEqual | Op::SGreaterThanEqual => is_less(operands()?).map(Not::not),
            Op::ULessThanEqual | Op::SLessThanEqual => is_less(swapped()?).map(Not::not),
            Op::INotEqual => differ(),
            Op::IEqual => differ().map(Not::not),
            _ => None,
        }
    }

    /// For `|` and `^`.
    fn merged_by_bits(self, other: Self) -> Option<Self> {
        let bits_above = |low: Self| (low.greatest + 1).next_power_of_two();
        match other.constant().filter(|&flipped| self.is_zero_or(flipped)) {
            Some(flipped) => Self::strided(0, flipped, flipped),
            None if self.is_multiple_of(bits_above(other)) || other.is_multiple_of(bits_above(self)) => {
                self.plus(other)
            }
            None => Self::between(0, bits_above(self).max(bits_above(other)) - 1),
        }
    }

    fn plus(self, other: Self) -> Option<Self> {
        let sum = Self {
            factors: std::array::from_fn(|axis| self.factors[axis] + other.factors[axis]),
            least: self.least + other.least,
            most_added: self.most_added + other.most_added,
            stride: gcd(self.stride, other.stride),
            greatest: self.greatest + other.greatest,
        };
        sum.if_small()
    }

    fn times(self, by: u64) -> Option<Self> {
        let Self { factors, least, most_added, stride, greatest } = self;
        Self {
            factors: factors.map(|factor| factor * by),
            least: least * by,
            most_added: most_added * by,
            stride: stride * by,
            greatest: greatest * by,
        }
        .if_small()
    }

    fn if_small(self) -> Option<Self> {
        let numbers = [self.most_added, self.stride, self.greatest];
        self.factors.into_iter().chain(numbers).all(|number| number < END).then_some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIDES: [u32; AXES] = [3, 2, 1, 2, 1, 1];
    const INVOCATIONS: usize = 12;

    /// A range, beside the values that each invocation can really have.
    type Sample = (Range, Vec<Vec<u64>>);

    fn ids(invocation: usize) -> [u64; AXES] {
        [invocation % 3, invocation / 3 % 2, 0, invocation / 6, 0, 0].map(|id| id as u64)
    }

    fn leaves() -> Vec<Sample> {
        let axis = |axis: usize| {
            let range = Range::of_ids(std::array::from_fn(|own| (own == axis).into()), SIDES).unwrap();
            (range, (0..INVOCATIONS).map(|invocation| vec![ids(invocation)[axis]]).collect())
        };
        let constant = |value| (Range::between(value, value).unwrap(), vec![vec![value]; INVOCATIONS]);
        [0, 1, 3].map(axis).into_iter().chain([0, 1, 2, 3, 4, 6, 12].map(constant)).collect()
    }

    fn combined(choice: usize, (a, of_a): &Sample, (b, of_b): &Sample) -> Option<Sample> {
        type Operation = (Op, fn(u64, u64) -> u64);
        const OPERATIONS: [Operation; 6] = [
            (Op::IAdd, |a, b| a + b),
            (Op::IMul, |a, b| a * b),
            (Op::ISub, |a, b| a - b),
            (Op::BitwiseOr, |a, b| a | b),
            (Op::BitwiseXor, |a, b| a ^ b),
            (Op::BitwiseAnd, |a, b| a & b),
        ];
        let pairs = of_a.iter().zip(of_b);
        Some(match OPERATIONS.get(choice) {
            Some(&(op, apply)) => {
                let all = |(a, b): (&Vec<u64>, &Vec<u64>)| {
                    a.iter().flat_map(|&a| b.iter().map(move |&b| apply(a, b))).take(40).collect()
                };
                (Range::of_operation(op, Some(*a), Some(*b))?, pairs.map(all).collect())
            }
            None if choice == OPERATIONS.len() => (a.or(*b)?, pairs.map(|(a, b)| [&a[..], b].concat()).collect()),
            None => {
                let step = b.constant().filter(|&step| step > 0)?;
                let counts =
                    |firsts: &Vec<u64>| firsts.iter().flat_map(|&first| (first..=20).step_by(step as usize)).collect();
                (a.counting_up(step, 20)?, of_a.iter().map(counts).collect())
            }
        })
    }

    #[test]
    fn a_range_holds_every_value_and_tells_apart_only_invocations_that_never_agree() {
        let mut seed = 7_u64;
        let mut below = |end: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % end
        };
        let mut told_apart = 0;
        for _ in 0..1500 {
            let mut samples = leaves();
            for _ in 0..8 {
                let operands = [samples.len() - 1 - below(3), below(samples.len())].map(|at| &samples[at]);
                samples.extend(combined(below(8), operands[0], operands[1]));
            }
            for (range, values) in &samples {
                for &value in values.iter().flatten() {
                    assert!((range.least..=range.greatest).contains(&value), "{value} in {range:?}");
                    assert!((value - range.least).is_multiple_of(range.spacing()), "{value} in {range:?}");
                }
                let pairs = (0..INVOCATIONS).flat_map(|a| (0..a).map(move |b| (a, b)));
                let differ =
                    |&(a, b): &(usize, usize)| (0..AXES).any(|at| range.factors[at] > 0 && ids(a)[at] != ids(b)[at]);
                for (a, b) in pairs.filter(differ).filter(|_| range.tells_its_axes_apart(&SIDES)) {
                    assert!(values[a].iter().all(|value| !values[b].contains(value)), "{a} and {b} in {range:?}");
                    told_apart += 1;
                }
            }
        }
        assert!(told_apart > 10_000);
    }
}
