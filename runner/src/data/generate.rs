//! Contents made by rule. The results are part of the case format, and must never change.

use super::{Encoder, Layout, ScalarFormula};
use crate::base::{Named, Parsed, Problem, Span, Value};
use crate::format::{Generator, Random, Series};
use crate::vocabulary::{Number, Scalar};

impl Generator {
    pub(crate) fn generate(&self, layout: &Layout, bytes: &mut [u8]) -> Parsed<()> {
        match self {
            Self::Fill(value) if let Some(formula) = ScalarFormula::in_value(value)? => formula.fill(layout, bytes),
            Self::Fill(value) => Encoder::new(bytes).repeated(layout, value),
            Self::Series(table) => {
                let Series { start, step } = &table.value;
                let parameters = |scalar| Ok([wide(start, scalar, 0)?, wide(step, scalar, 1)?]);
                each_scalar(&table.span, layout, bytes, parameters, |nth, parameters| match parameters {
                    [Number::Integer(start), Number::Integer(step)] => {
                        Number::Integer(step.saturating_mul(nth.into()).saturating_add(start))
                    }
                    [start, step] => Number::Float(start.as_float() + nth as f64 * step.as_float()),
                })
            }
            Self::Random(table) => {
                let Random { seed, min, max } = &table.value;
                let parameters = |scalar| random_bounds(&table.span, scalar, min, max);
                let draw = |nth, bounds| random(split_mix(seed.unwrap_or(0), nth), bounds);
                each_scalar(&table.span, layout, bytes, parameters, draw)
            }
        }
    }
}

fn random_bounds(table: &Span, scalar: Scalar, min: &Option<Value>, max: &Option<Value>) -> Parsed<[Number; 2]> {
    let (least, greatest) = if scalar.is_float() { (0, 1) } else { scalar.range() };
    let bounds = [wide(min, scalar, least)?, wide(max, scalar, greatest)?];
    let [least, greatest] = bounds;
    if greatest.is_less_than(least) || bounds.iter().any(|&bound| scalar.bits(bound).is_none()) {
        return Err(Problem::new(table, format!("`min` and `max` must be in order, and fit in {}", scalar.name())));
    }
    Ok(bounds)
}

/// Gives the scalars their values in order. Parameters are read once for each type.
fn each_scalar(
    table: &Span,
    layout: &Layout,
    bytes: &mut [u8],
    parameters: impl Fn(Scalar) -> Parsed<[Number; 2]>,
    value: impl Fn(u64, [Number; 2]) -> Number,
) -> Parsed<()> {
    let by_type: Vec<_> = Scalar::ALL.iter().map(|&scalar| parameters(scalar)).collect();
    layout.try_for_each_scalar(|nth, offset, scalar| {
        let number = value(nth as u64, by_type[scalar as usize].clone()?);
        let overflow = || Problem::new(table, format!("the value at position {nth} does not fit in {}", scalar.name()));
        scalar.write(bytes, offset, scalar.bits(number).ok_or_else(overflow)?);
        Ok(())
    })
}

/// A parameter in the widest type of `scalar`'s kind: a step may be negative for an unsigned type.
fn wide(value: &Option<Value>, scalar: Scalar, default: i128) -> Parsed<Number> {
    match value {
        Some(value) if scalar.is_float() => value.number().map(Number::Float),
        Some(value) => value.integer(i64::MIN.into()..=i128::from(u64::MAX)).map(Number::Integer),
        None if scalar.is_float() => Ok(Number::Float(default as f64)),
        None => Ok(Number::Integer(default)),
    }
}

/// Output `nth`, counted from 0, of SplitMix64.
fn split_mix(seed: u64, nth: u64) -> u64 {
    let mut z = seed.wrapping_add((nth + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

fn random(draw: u64, bounds: [Number; 2]) -> Number {
    match bounds {
        [Number::Integer(min), Number::Integer(max)] => {
            let choices = (max - min).cast_unsigned() + 1;
            Number::Integer(min + ((u128::from(draw) * choices) >> 64).cast_signed())
        }
        [min, max] => {
            let min = min.as_float();
            let max = max.as_float();
            let fraction = (draw >> 11) as f64 / (1u64 << 53) as f64;
            Number::Float((min * (1.0 - fraction) + max * fraction).clamp(min, max))
        }
    }
}
