//! What is known of a 32-bit integer: a sum of multiples of the invocation's local id, and a rest.

use crate::ir::spirv::Op;

/// Values stay below this, so that signed and unsigned arithmetic agree and nothing wraps.
const END: u64 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Range {
    /// For the local id's x, y and z.
    pub factors: [u64; 3],
    /// The least and the greatest that is added to those.
    pub least: u64,
    most_added: u64,
    /// The greatest value of the whole.
    pub greatest: u64,
}

impl Range {
    pub fn between(least: u64, greatest: u64) -> Option<Self> {
        (least <= greatest && greatest < END).then_some(Self { factors: [0; 3], least, most_added: greatest, greatest })
    }

    pub fn of_local_id(factors: [u64; 3], workgroup: [u32; 3]) -> Option<Self> {
        let greatest = (0..3).map(|axis| factors[axis].saturating_mul(workgroup[axis].saturating_sub(1).into()));
        let greatest = greatest.fold(0, u64::saturating_add);
        (greatest < END).then_some(Self { factors, least: 0, most_added: 0, greatest })
    }

    fn constant(self) -> Option<u64> {
        (self.least == self.greatest).then_some(self.least)
    }

    /// Either of the two.
    pub fn or(self, other: Self) -> Option<Self> {
        if self == other {
            Some(self)
        } else {
            Self::between(self.least.min(other.least), self.greatest.max(other.greatest))
        }
    }

    /// Whether two invocations have one value only if they agree on each axis that has a factor.
    pub fn tells_its_axes_apart(self, workgroup: [u32; 3]) -> bool {
        let mut terms: Vec<(u64, u32)> = self.factors.into_iter().zip(workgroup).filter(|term| term.0 > 0).collect();
        terms.sort_unstable();
        let mut below = 0;
        let exceeds_the_smaller = |(factor, side): (u64, u32)| {
            let exceeds = factor > below || side == 1;
            below += factor * u64::from(side.saturating_sub(1));
            exceeds
        };
        self.least == self.most_added && terms.into_iter().all(exceeds_the_smaller)
    }

    /// The result of `op`. An operand of which nothing is known may be any word.
    pub fn of_operation(op: Op, a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let divisor = b.filter(|b| b.least > 0);
        let power = || b?.constant().filter(|&bits| bits < 31).map(|bits| 1 << bits);
        match op {
            Op::IAdd => a?.plus(b?),
            Op::ISub => Self::between(a?.least.checked_sub(b?.greatest)?, a?.greatest - b?.least),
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
            Op::BitwiseOr | Op::BitwiseXor => {
                Self::between(0, (a?.greatest.max(b?.greatest) + 1).next_power_of_two() - 1)
            }
            _ => None,
        }
    }

    fn plus(self, other: Self) -> Option<Self> {
        let sum = Self {
            factors: [0, 1, 2].map(|axis| self.factors[axis] + other.factors[axis]),
            least: self.least + other.least,
            most_added: self.most_added + other.most_added,
            greatest: self.greatest + other.greatest,
        };
        sum.if_small()
    }

    fn times(self, by: u64) -> Option<Self> {
        let Self { factors, least, most_added, greatest } = self;
        Self {
            factors: factors.map(|factor| factor * by),
            least: least * by,
            most_added: most_added * by,
            greatest: greatest * by,
        }
        .if_small()
    }

    fn if_small(self) -> Option<Self> {
        self.factors.into_iter().chain([self.greatest]).all(|number| number < END).then_some(self)
    }
}
