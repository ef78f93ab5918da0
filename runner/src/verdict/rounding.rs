//! Telling a result that checks have only rounded differently. A driver fuses and orders
//! arithmetic by the code around it, and checks are more code.

use crate::data::{Layout, Rule};
use crate::vocabulary::{Number, Scalar};

/// Whether `checked` differs from `plain` only in floats, each by a tiny part of the largest of `plain`.
/// `is_unwritten` tells the values of `plain` that hold the poison, which is huge.
pub(crate) fn is_only_rounding(
    layout: &Layout,
    plain: &[u8],
    checked: &[u8],
    is_unwritten: impl Fn(usize, usize) -> bool,
) -> bool {
    let finite = |scalar: Scalar, bytes: &[u8], at| match scalar.number(scalar.read(bytes, at)) {
        Number::Float(value) if value.is_finite() => Some(value),
        _ => None,
    };
    let mut largest = 0.0_f64;
    layout.for_each_scalar(0, &mut |at, scalar| {
        let value = finite(scalar, plain, at).filter(|_| !is_unwritten(at, scalar.size()));
        largest = largest.max(value.unwrap_or(0.0).abs());
    });

    let exact = Rule::default();
    let mut is_near = true;
    layout.for_each_scalar(0, &mut |at, scalar| {
        let bound = largest / if scalar == Scalar::F16 { 256.0 } else { 262_144.0 };
        is_near &= match finite(scalar, plain, at).zip(finite(scalar, checked, at)) {
            Some((plain, checked)) => (plain - checked).abs() <= bound,
            None => exact.matches(scalar, scalar.read(plain, at), scalar.read(checked, at)),
        };
    });
    is_near
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_rounding(scalar: Scalar, plain: &[f64], checked: &[f64]) -> bool {
        let bytes = |values: &[f64]| -> Vec<u8> {
            let number =
                |&value: &f64| if scalar.is_float() { Number::Float(value) } else { Number::Integer(value as i128) };
            let bits = values.iter().map(|value| scalar.bits(number(value)).unwrap());
            bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(scalar.size())).collect()
        };
        let is_unwritten = |at: usize, size: usize| plain[at / size] < -1e18;
        is_only_rounding(&Layout::vector(scalar, plain.len()), &bytes(plain), &bytes(checked), is_unwritten)
    }

    #[test]
    fn the_bound_is_a_part_of_the_largest_magnitude() {
        assert!(is_rounding(Scalar::F32, &[-262_144.0, 0.0], &[-262_144.0, 1.0]));
        assert!(!is_rounding(Scalar::F32, &[-262_144.0, 0.0], &[-262_144.0, 1.001]));
        assert!(is_rounding(Scalar::F16, &[256.0, 0.0], &[256.0, 1.0]));
        assert!(!is_rounding(Scalar::F16, &[256.0, 0.0], &[256.0, 1.01]));
    }

    #[test]
    fn the_poison_and_infinities_widen_no_bound() {
        assert!(!is_rounding(Scalar::F32, &[-6e18, 1.0], &[-6e18, 2.0]));
        assert!(!is_rounding(Scalar::F32, &[f64::INFINITY, 1.0], &[f64::INFINITY, 2.0]));
        assert!(!is_rounding(Scalar::F32, &[1e30, f64::NAN], &[1e30, 0.0]));
    }

    #[test]
    fn integers_do_not_round() {
        assert!(!is_rounding(Scalar::U32, &[4e9, 0.0], &[4e9, 1.0]));
    }
}
