//! Interval arithmetic with Vulkan's rules of precision. A formula in these gives the bounds that a function inherits from it.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::number::{Kind, Number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    /// Also that of a relaxed operation.
    Half,
    Single,
    Double,
}

impl Precision {
    pub fn of(kind: Kind, is_relaxed: bool) -> Self {
        match kind.width() {
            64 => Self::Double,
            32 if !is_relaxed => Self::Single,
            _ => Self::Half,
        }
    }

    /// The gap above 1, the least normal number and the greatest.
    fn limits(self) -> [f64; 3] {
        match self {
            Self::Half => [half::f16::EPSILON, half::f16::MIN_POSITIVE, half::f16::MAX].map(f64::from),
            Self::Single => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
            Self::Double => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
        }
    }

    pub fn least_normal(self) -> f64 {
        self.limits()[1]
    }

    /// A unit in the last place.
    pub fn ulp(self, value: f64) -> f64 {
        const EXPONENT: u64 = 0x7ff << 52;
        let [epsilon, least, _] = self.limits();
        f64::from_bits(value.to_bits() & EXPONENT).max(least) * epsilon
    }

    /// The host's own doubles are rounded, so none of those is known to be exact.
    fn holds(self, value: f64) -> bool {
        self != Self::Double && value % self.ulp(value) == 0.0
    }
}

/// The values that a float may have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    /// What exact arithmetic gives.
    pub nominal: f64,
    pub low: f64,
    pub high: f64,
    pub precision: Precision,
}

impl Bounds {
    pub fn of(number: Number, precision: Precision) -> Self {
        let nominal = number.value();
        let slack = f64::from(number.slack);
        let own = Self { nominal, low: nominal - slack, high: nominal + slack, precision };
        match nominal {
            _ if nominal.is_nan() => own.anything(),
            _ if nominal.is_infinite() => own,
            // A relaxed operation may first round its operands.
            _ if precision != Precision::of(number.kind, false) => own.rounded(),
            _ => own.widened(0.0),
        }
    }

    pub fn constant(self, value: f64) -> Self {
        Self { nominal: value, low: value, high: value, ..self }.rounded()
    }

    /// A driver may assume that there are no NaNs and no infinities, and so may give anything in the place of one.
    pub fn anything(self) -> Self {
        Self { low: f64::NEG_INFINITY, high: f64::INFINITY, ..self }
    }

    pub fn is_anything(self) -> bool {
        self.low == f64::NEG_INFINITY && self.high == f64::INFINITY
    }

    pub fn is_point(self) -> bool {
        self.low == self.high
    }

    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn contains(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// With an absolute error. A denormal may be flushed to zero.
    pub fn widened(self, error: f64) -> Self {
        let [_, least, greatest] = self.precision.limits();
        let flushed = |end: f64| if end.abs() < least { 0.0 } else { end };
        let (low, high) = (self.low - error, self.high + error);
        if !(low >= -greatest && high <= greatest) {
            return self.anything();
        }
        Self { low: low.min(flushed(low)), high: high.max(flushed(high)), ..self }
    }

    /// With an error in units of the last place. Doubles need be no better than singles at that.
    pub fn within_ulps(self, ulps: f64) -> Self {
        let precision = if self.precision == Precision::Double { Precision::Single } else { self.precision };
        self.widened(ulps * precision.ulp(self.magnitude()))
    }

    /// Correctly rounded, in any direction.
    pub fn rounded(self) -> Self {
        if self.is_point() && self.precision.holds(self.low) { self.widened(0.0) } else { self.rounded_inexactly() }
    }

    fn rounded_inexactly(self) -> Self {
        self.widened(self.precision.ulp(self.magnitude()))
    }

    /// Also `other`'s values.
    pub fn or(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high), ..self }
    }

    /// Applies a function that only rises or only falls, with no error of its own.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        self.combine(self, |value, _| function(value))
    }

    /// The same for two operands, in each of which it only rises or only falls.
    pub fn combine(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        let ends = [self.low, self.high].map(|own| [other.low, other.high].map(|its| function(own, its)));
        let ends = ends.as_flattened().iter().copied();
        let result = Self {
            nominal: function(self.nominal, other.nominal),
            low: ends.clone().fold(f64::INFINITY, f64::min),
            high: ends.clone().fold(f64::NEG_INFINITY, f64::max),
            precision: self.precision,
        };
        if self.is_anything() || other.is_anything() || ends.clone().any(f64::is_nan) {
            result.anything()
        } else {
            result
        }
    }

    pub fn abs(self) -> Self {
        let result = self.map(f64::abs);
        if self.contains(0.0) && !self.is_anything() { Self { low: 0.0, ..result } } else { result }
    }

    /// The sum of `terms`, taken in any order. There is at least one.
    pub fn sum(terms: &[Self]) -> Self {
        let exact = terms[1..].iter().fold(terms[0], |sum, &term| sum.combine(term, |a, b| a + b));
        let ulp = exact.precision.ulp(terms.iter().map(|term| term.magnitude()).sum());
        let is_exact = terms.iter().all(|term| term.is_point() && term.low % ulp == 0.0);
        exact.widened(if is_exact { 0.0 } else { ulp * (terms.len() - 1) as f64 })
    }
}

impl Neg for Bounds {
    type Output = Self;
    fn neg(self) -> Self {
        self.map(|value| -value)
    }
}

/// Whether `sum` is not exactly `a + b`.
fn is_rounded(sum: f64, a: f64, b: f64) -> bool {
    sum - a != b || sum - b != a
}

impl Add for Bounds {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let sum = self.combine(other, |a, b| a + b);
        let host_has_rounded = is_rounded(sum.low, self.low, other.low) || is_rounded(sum.high, self.high, other.high);
        if host_has_rounded { sum.rounded_inexactly() } else { sum.rounded() }
    }
}

impl Sub for Bounds {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl Mul for Bounds {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.combine(other, |a, b| a * b).rounded()
    }
}

impl Div for Bounds {
    type Output = Self;
    fn div(self, divisor: Self) -> Self {
        let quotient = self.combine(divisor, |a, b| a / b);
        let has_no_bound = divisor.contains(0.0) || divisor.magnitude() > 1.0 / self.precision.limits()[1];
        if has_no_bound { quotient.anything() } else { quotient.within_ulps(2.5) }
    }
}
