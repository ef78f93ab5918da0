//! When one value counts as another.

use std::cmp::Ordering;

use crate::vocabulary::{Number, Relation, Scalar};

/// Exact by default, except that any two NaNs match, and so do the two zeros.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rule {
    pub within: Option<Tolerance>,
    pub bits: bool,
    pub unordered: bool,
    /// Where a target also holds floats, the tolerance is meant for them.
    pub spares_integers: bool,
    pub relation: Relation,
    /// Takes the place of comparing value by value.
    pub overall: Option<Overall>,
    /// How many values, or in a texture texels, may miss.
    pub outliers: u64,
    /// In a texture, by how many texels an edge may have moved.
    pub edges: u32,
}

/// A bound on the error of a whole target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Overall {
    /// The root of the mean squared difference.
    Rmse(f64),
    /// The sum of squared differences, over the sum of the reference's squares.
    Nmse(f64),
    /// The earth mover's distance between the histograms of each 8-bit channel, from 0 to 1.
    Histogram(f64),
}

/// Any one bound suffices. NaNs and infinities are within none of any other value.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tolerance {
    pub ulp: Option<u64>,
    pub abs: Option<f64>,
    pub rel: Option<f64>,
}

/// How far a value is from the expected one.
struct Distance {
    steps: u128,
    abs: f64,
    expected_magnitude: f64,
}

fn distance(scalar: Scalar, expected: u64, actual: u64) -> Option<Distance> {
    let steps = scalar.rank(expected).abs_diff(scalar.rank(actual));
    match (scalar.number(expected), scalar.number(actual)) {
        (Number::Float(expected), Number::Float(actual)) => (expected.is_finite() && actual.is_finite())
            .then(|| Distance { steps, abs: (expected - actual).abs(), expected_magnitude: expected.abs() }),
        _ => Some(Distance { steps, abs: steps as f64, expected_magnitude: scalar.rank(expected).abs() as f64 }),
    }
}

/// With no branch, so that it is vectorised.
fn all_floats(expected: &[u8], actual: &[u8], holds: impl Fn(f32, f32) -> bool) -> bool {
    let pairs = expected.as_chunks().0.iter().zip(actual.as_chunks().0);
    pairs.fold(0, |misses, (a, b)| misses | u32::from(!holds(f32::from_le_bytes(*a), f32::from_le_bytes(*b)))) == 0
}

impl Rule {
    pub fn is_value_by_value(&self) -> bool {
        !self.unordered && self.overall.is_none()
    }

    /// Whether a value that nothing wrote could pass by chance, and so has to be told from the rest.
    pub fn could_pass_the_poison(&self) -> bool {
        self.relation != Relation::Equal
            || self.outliers > 0
            || self.edges > 0
            || matches!(self.overall, Some(Overall::Nmse(_)))
    }

    /// A quick test of many values of one type. A no only means that each has to be looked at.
    pub fn surely_matches(&self, scalar: Scalar, expected: &[u8], actual: &[u8]) -> bool {
        if self.relation != Relation::Equal {
            return false;
        }
        let (Scalar::F32, Some(within)) = (scalar, &self.within) else { return expected == actual };
        // A little less, to leave room for rounding in 32 bits.
        let [abs, rel] =
            [within.abs, within.rel].map(|bound| (bound.unwrap_or(0.0).min(f32::MAX.into()) * 0.999_999) as f32);
        let ulp = within.ulp.unwrap_or(0).min(u32::MAX.into()) as u32;
        // Neither holds of a NaN or an infinity.
        let is_within_abs = |a: f32, b: f32| (a - b).abs() < abs;
        let is_within_rel = |a: f32, b: f32| (a - b).abs() < rel * a.abs();
        let is_within_ulp = |a: f32, b: f32| {
            let is_same_sign = (a.to_bits() ^ b.to_bits()) >> 31 == 0;
            a.is_finite() & b.is_finite() & is_same_sign & (a.to_bits().abs_diff(b.to_bits()) <= ulp)
        };
        let is_same = |a: f32, b: f32| a.to_bits() == b.to_bits();
        match (within.abs, within.rel, within.ulp) {
            (Some(_), None, None) => all_floats(expected, actual, |a, b| is_same(a, b) | is_within_abs(a, b)),
            (_, _, None) => {
                all_floats(expected, actual, |a, b| is_same(a, b) | is_within_abs(a, b) | is_within_rel(a, b))
            }
            _ => all_floats(expected, actual, |a, b| {
                is_same(a, b) | is_within_abs(a, b) | is_within_rel(a, b) | is_within_ulp(a, b)
            }),
        }
    }

    pub fn matches(&self, scalar: Scalar, expected: u64, actual: u64) -> bool {
        let order = || match (scalar.number(actual), scalar.number(expected)) {
            (Number::Float(actual), Number::Float(expected)) => actual.partial_cmp(&expected),
            _ => Some(scalar.rank(actual).cmp(&scalar.rank(expected))),
        };
        match self.relation {
            Relation::Equal => self.is_equal(scalar, expected, actual),
            Relation::Different => !self.is_equal(scalar, expected, actual),
            Relation::Less => order().is_some_and(Ordering::is_lt),
            Relation::AtMost => order().is_some_and(Ordering::is_le),
            Relation::Greater => order().is_some_and(Ordering::is_gt),
            Relation::AtLeast => order().is_some_and(Ordering::is_ge),
        }
    }

    fn is_equal(&self, scalar: Scalar, expected: u64, actual: u64) -> bool {
        let is_near = |within: &Tolerance| {
            distance(scalar, expected, actual).is_some_and(|off| {
                within.ulp.is_some_and(|ulp| off.steps <= ulp.into())
                    || within.abs.is_some_and(|abs| off.abs <= abs)
                    || within.rel.is_some_and(|rel| off.abs <= rel * off.expected_magnitude)
            })
        };
        expected == actual
            || self.key(scalar, expected) == self.key(scalar, actual)
            || self.within.as_ref().filter(|_| scalar.is_float() || !self.spares_integers).is_some_and(is_near)
    }

    /// Orders values by size, and is equal for two that match with no tolerance.
    pub fn key(&self, scalar: Scalar, bits: u64) -> i128 {
        match scalar.number(bits) {
            _ if self.bits => bits.into(),
            Number::Float(value) if value.is_nan() => i128::MAX,
            _ => scalar.rank(bits),
        }
    }

    /// Such as ` within 2 ulp or 0.001`.
    pub fn describe(&self) -> String {
        let Some(Tolerance { ulp, abs, rel }) = &self.within else {
            return if self.bits { " bit for bit" } else { "" }.to_owned();
        };
        let bounds = [
            ulp.map(|ulp| format!("{ulp} ulp")),
            abs.map(|abs| format!("{abs:?}")),
            rel.map(|rel| format!("{rel:?} relative")),
        ];
        format!(" within {}", bounds.into_iter().flatten().collect::<Vec<_>>().join(" or "))
    }

    /// The distance between two values, in the terms of the tolerance.
    pub fn describe_distance(&self, scalar: Scalar, expected: u64, actual: u64) -> Option<String> {
        let Distance { steps, abs, expected_magnitude } =
            distance(scalar, expected, actual).filter(|off| off.steps > 0)?;
        if !scalar.is_float() {
            return Some(format!("off by {steps}"));
        }
        let within = self.within.clone().unwrap_or_default();
        let mut terms = vec![format!("{steps} ulp")];
        terms.extend(within.abs.map(|_| format!("off by {abs:.3e}")));
        terms.extend(within.rel.map(|_| format!("{:.3e} relative", abs / expected_magnitude)));
        Some(terms.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(within: Option<Tolerance>, expected: f32, actual: f32) -> bool {
        let rule = Rule { within, ..Rule::default() };
        let matches = rule.matches(Scalar::F32, expected.to_bits().into(), actual.to_bits().into());
        assert!(matches || !rule.surely_matches(Scalar::F32, &expected.to_le_bytes(), &actual.to_le_bytes()));
        matches
    }

    #[test]
    fn zeros_and_nans_match_their_own_kind_unless_bits_are_compared() {
        assert!(matches(None, 0.0, -0.0));
        assert!(matches(None, f32::NAN, -f32::NAN));
        assert!(!matches(None, 1.0, 1f32.next_up()));
        assert!(!Rule { bits: true, ..Rule::default() }.matches(Scalar::F32, 0, 1 << 31));
    }

    #[test]
    fn no_tolerance_reaches_a_nan_or_an_infinity() {
        for (ulp, rel) in [(Some(u64::MAX), Some(f64::MAX)), (None, Some(f64::MAX)), (None, None)] {
            let huge = Some(Tolerance { ulp, abs: Some(f64::MAX), rel });
            for (a, b) in [(1.0, f32::NAN), (f32::MAX, f32::INFINITY), (f32::INFINITY, f32::NEG_INFINITY)] {
                assert!(!matches(huge.clone(), a, b) && !matches(huge.clone(), b, a));
            }
        }
    }

    #[test]
    fn ulps_are_counted_across_zero() {
        let ulp = |ulp| Some(Tolerance { ulp: Some(ulp), ..Tolerance::default() });
        assert!(matches(ulp(2), 0f32.next_up(), 0f32.next_down()));
        assert!(!matches(ulp(1), 0f32.next_up(), 0f32.next_down()));
    }

    #[test]
    fn a_bound_is_exact_at_every_magnitude() {
        for expected in [0f32.next_up(), f32::MIN_POSITIVE, 0.1, 1.0, 1e20, f32::MAX / 4.0] {
            for actual in [expected.next_up(), expected * 3.0, -expected, 0.0] {
                let gap = (f64::from(expected) - f64::from(actual)).abs();
                for (scale, is_within) in [(1.0 + 1e-12, true), (1.0 - 1e-12, false)] {
                    let abs = Tolerance { abs: Some(gap * scale), ..Tolerance::default() };
                    let rel = Tolerance { rel: Some(gap / f64::from(expected) * scale), ..Tolerance::default() };
                    assert_eq!([abs, rel].map(|tolerance| matches(Some(tolerance), expected, actual)), [is_within; 2]);
                }
            }
        }
    }

    #[test]
    fn rel_is_relative_to_the_expected_value() {
        let half = Some(Tolerance { rel: Some(0.5), ..Tolerance::default() });
        assert!(matches(half.clone(), 2.0, 1.0));
        assert!(!matches(half, 1.0, 2.0));
    }

    #[test]
    fn integers_do_not_wrap_or_lose_their_low_bits() {
        let one = Rule { within: Some(Tolerance { abs: Some(1.0), ..Tolerance::default() }), ..Rule::default() };
        assert!(!one.matches(Scalar::U32, 0, u32::MAX.into()));
        assert!(one.matches(Scalar::I32, 0, u32::MAX.into()));
        assert!(!one.matches(Scalar::U64, u64::MAX, u64::MAX - 2));
    }
}
