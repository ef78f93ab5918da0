//! The functions of `GLSL.std.450` on floats, with the precision that Vulkan's table gives or lets them inherit.

use std::f64::consts::{FRAC_PI_2, PI};

use smallvec::SmallVec;

use super::bounds::{Bounds, Precision};
use super::floats::dot;
use super::number::Kind;
use super::operation::{Expected, Operands};
use crate::ir::spirv::GlslStd450Op as Glsl;

pub(super) fn function(function: Glsl, of: &mut Operands) -> Option<Expected> {
    if let Some(expected) = packing(function, of) {
        return Some(expected);
    }
    if let Some(result) = geometric(function, of) {
        return result.map_or_else(|reason| Some(Expected::Undefined(reason)), |bounds| of.gives(bounds));
    }
    let count = of.operation.lengths.len();
    let [x, y, z] = match function {
        Glsl::Ldexp => {
            let power = 2_f64.powf(of.own(1).signed() as f64);
            let least = Precision::of(of.kind, false).least_normal();
            if power > 4.0 / least {
                return Some(Expected::Undefined("so large an exponent"));
            }
            let scaled = of.float(0).map(|value| value * power);
            return of.gives(if power < least { scaled.rounded().or(scaled.constant(0.0)) } else { scaled.rounded() });
        }
        _ => [0, 1, 2].map(|operand| of.float(operand.min(count - 1))),
    };
    if let Some(reason) = undefined_for(function, [x, y, z].map(|operand| operand.nominal)) {
        return Some(Expected::Undefined(reason));
    }
    let number = |value: f64| x.constant(value);
    let result = match function {
        Glsl::Round => x.map(f64::round).or(x.map(|value| (value.abs() - 0.5).ceil().copysign(value))),
        Glsl::RoundEven => x.map(f64::round_ties_even),
        Glsl::Trunc => x.map(f64::trunc),
        Glsl::Floor => x.map(f64::floor),
        Glsl::Ceil => x.map(f64::ceil),
        Glsl::Fract => x - x.map(f64::floor),
        Glsl::ModfStruct if of.is_in_second_member() => x.map(f64::trunc),
        Glsl::ModfStruct => x - x.map(f64::trunc),
        Glsl::FAbs => x.abs(),
        Glsl::FSign => x.map(|value| if value == 0.0 { 0.0 } else { value.signum() }),
        Glsl::FMin | Glsl::NMin => x.combine(y, f64::min),
        Glsl::FMax | Glsl::NMax => x.combine(y, f64::max),
        Glsl::FClamp | Glsl::NClamp => clamp(x, y, z),
        Glsl::Step => x.combine(y, |edge, value| f64::from(value >= edge)),
        Glsl::FMix => (x * (number(1.0) - z) + y * z).or(x + (y - x) * z).or(Bounds::sum(&[x, -(x * z), y * z])),
        Glsl::SmoothStep => {
            let t = clamp((z - x) / (y - x), number(0.0), number(1.0));
            t * t * (number(3.0) - number(2.0) * t)
        }
        Glsl::Fma => x * y + z,
        Glsl::Radians => x * number(PI / 180.0),
        Glsl::Degrees => x * number(180.0 / PI),
        Glsl::Exp => exponential(x, f64::exp),
        Glsl::Exp2 => exponential(x, f64::exp2),
        Glsl::Log => logarithm(x, f64::ln),
        Glsl::Log2 => logarithm(x, f64::log2),
        Glsl::Pow if x.nominal == 0.0 => number(0.0).or(x.abs().combine(y, f64::powf)),
        Glsl::Pow => exponential(y * logarithm(x, f64::log2), f64::exp2),
        Glsl::Sqrt => sqrt(x),
        Glsl::InverseSqrt => inverse_sqrt(x),
        Glsl::Sin => wave(x, f64::sin),
        Glsl::Cos => wave(x, f64::cos),
        Glsl::Tan => wave(x, f64::sin) / wave(x, f64::cos),
        Glsl::Asin => angle(x, sqrt((number(1.0) - x * x).abs())),
        Glsl::Acos => angle(sqrt((number(1.0) - x * x).abs()), x),
        Glsl::Atan => angle(x, number(1.0)),
        Glsl::Atan2 => angle(x, y),
        Glsl::Sinh | Glsl::Cosh | Glsl::Tanh => hyperbolic(function, x),
        Glsl::Asinh => logarithm(x + sqrt(x * x + number(1.0)), f64::ln),
        Glsl::Acosh => logarithm(x + sqrt(x * x - number(1.0)), f64::ln),
        Glsl::Atanh => logarithm((number(1.0) + x) / (number(1.0) - x), f64::ln) * number(0.5),
        _ => return None,
    };
    of.gives(result)
}

fn undefined_for(function: Glsl, [x, y, z]: [f64; 3]) -> Option<&'static str> {
    let is_outside = match function {
        Glsl::Sqrt => x < 0.0,
        Glsl::InverseSqrt | Glsl::Log | Glsl::Log2 => x <= 0.0,
        Glsl::Pow => x < 0.0 || (x == 0.0 && y <= 0.0),
        Glsl::Asin | Glsl::Acos => x.abs() > 1.0,
        Glsl::Acosh => x < 1.0,
        Glsl::Atanh => x.abs() >= 1.0,
        Glsl::Atan2 => x == 0.0 && y == 0.0,
        Glsl::FClamp | Glsl::NClamp => return (y > z).then_some("a lower bound above the upper"),
        Glsl::SmoothStep => return (x >= y).then_some("edges that are equal or reversed"),
        _ => false,
    };
    is_outside.then_some("an argument outside the function's domain")
}

fn clamp(value: Bounds, low: Bounds, high: Bounds) -> Bounds {
    value.combine(low, f64::max).combine(high, f64::min)
}

fn by_precision(operand: Bounds, half: f64, otherwise: f64) -> f64 {
    if operand.precision == Precision::Half { half } else { otherwise }
}

fn exponential(x: Bounds, function: fn(f64) -> f64) -> Bounds {
    x.map(function).within_ulps(by_precision(x, 1.0, 3.0) + 2.0 * x.magnitude().min(1e6))
}

fn logarithm(x: Bounds, function: fn(f64) -> f64) -> Bounds {
    let exact = x.map(function);
    let absolute = if x.low <= 2.0 && x.high >= 0.5 { 2_f64.powf(by_precision(x, -7.0, -21.0)) } else { 0.0 };
    exact.within_ulps(3.0).or(exact.widened(absolute))
}

fn inverse_sqrt(x: Bounds) -> Bounds {
    x.map(|value| value.sqrt().recip()).within_ulps(2.0)
}

/// The reciprocal of `inversesqrt`, whose error can double in the last place of the result.
fn sqrt(x: Bounds) -> Bounds {
    x.map(|value| value.max(0.0).sqrt()).within_ulps(2.0 * 2.0 + 2.5)
}

/// Vulkan bounds the error only from -π to π. Beyond that it is let grow with the argument, as any range reduction's does.
fn wave(x: Bounds, function: fn(f64) -> f64) -> Bounds {
    let nominal = function(x.nominal);
    let error = 2_f64.powf(by_precision(x, -7.0, -11.0)) * (x.magnitude() / PI).max(1.0) + (x.high - x.low);
    Bounds { nominal, low: nominal, high: nominal, ..x }.widened(error)
}

fn angle(y: Bounds, x: Bounds) -> Bounds {
    let exact = y.combine(x, f64::atan2);
    let crosses_the_cut = y.contains(0.0) && x.low <= 0.0;
    let exact = if crosses_the_cut { exact.or(-exact).or(x.constant(FRAC_PI_2)) } else { exact };
    exact.within_ulps(by_precision(x, 5.0, 4096.0))
}

fn hyperbolic(function: Glsl, x: Bounds) -> Bounds {
    let (rising, falling, half) = (exponential(x, f64::exp), exponential(-x, f64::exp), x.constant(0.5));
    let (sinh, cosh) = ((rising - falling) * half, (rising + falling) * half);
    match function {
        Glsl::Sinh => sinh,
        Glsl::Cosh => cosh,
        _ => Bounds { nominal: x.nominal.tanh(), ..sinh / cosh },
    }
}

/// An error says what the result is undefined for.
fn geometric(function: Glsl, of: &mut Operands) -> Option<Result<Bounds, &'static str>> {
    let own = of.component;
    Some(Ok(match function {
        Glsl::Length => {
            let x = of.vector(0);
            sqrt(dot(&x, &x))
        }
        Glsl::Distance => {
            let apart: SmallVec<[_; 4]> = of.vector(0).into_iter().zip(of.vector(1)).map(|(x, y)| x - y).collect();
            sqrt(dot(&apart, &apart))
        }
        Glsl::Normalize => match of.vector(0) {
            x if x.iter().all(|part| part.nominal == 0.0) => return Some(Err("a vector of length zero")),
            x => (x[own] * inverse_sqrt(dot(&x, &x))).or(x[own] / sqrt(dot(&x, &x))),
        },
        Glsl::Cross => {
            let (next, last) = ((own + 1) % 3, (own + 2) % 3);
            of.float_at(0, next) * of.float_at(1, last) - of.float_at(0, last) * of.float_at(1, next)
        }
        Glsl::FaceForward => {
            let (normal, facing) = (of.float(0), dot(&of.vector(2), &of.vector(1)));
            normal * facing.map(|value| if value < 0.0 { 1.0 } else { -1.0 })
        }
        Glsl::Reflect => {
            let (incident, normal) = (of.vector(0), of.vector(1));
            incident[own] - normal[own].constant(2.0) * dot(&normal, &incident) * normal[own]
        }
        Glsl::Refract => {
            let (incident, normal, eta) = (of.vector(0), of.vector(1), of.float(2));
            let (cosine, zero, one) = (dot(&normal, &incident), eta.constant(0.0), eta.constant(1.0));
            let k = one - eta * eta * (one - cosine * cosine);
            let refracted = eta * incident[own] - (eta * cosine + sqrt(k)) * normal[own];
            let (likely, other) = if k.nominal < 0.0 { (zero, refracted) } else { (refracted, zero) };
            if k.contains(0.0) { likely.or(other) } else { likely }
        }
        _ => return None,
    }))
}

fn packing(function: Glsl, of: &mut Operands) -> Option<Expected> {
    // The bits of a field, and whether a normalised one has a sign. A half is not normalised.
    let (field_bits, is_signed) = match function {
        Glsl::PackSnorm4x8 | Glsl::UnpackSnorm4x8 => (8, Some(true)),
        Glsl::PackUnorm4x8 | Glsl::UnpackUnorm4x8 => (8, Some(false)),
        Glsl::PackSnorm2x16 | Glsl::UnpackSnorm2x16 => (16, Some(true)),
        Glsl::PackUnorm2x16 | Glsl::UnpackUnorm2x16 => (16, Some(false)),
        Glsl::PackHalf2x16 | Glsl::UnpackHalf2x16 => (16, None),
        _ => return None,
    };
    let field = is_signed.map_or(Kind::Float { width: 16 }, |signed| Kind::Int { width: field_bits as u8, signed });
    let mask = (1_u64 << field_bits) - 1;
    let unit = is_signed.map(|signed| (mask >> u32::from(signed)) as f64);
    if of.kind.is_float() {
        let stored = field.stored(of.at(0, 0).bits >> (field_bits * of.component as u32) & mask);
        let value = unit.map_or(stored.value(), |unit| (stored.value() / unit).max(-1.0));
        let exact = Bounds { nominal: value, low: value, high: value, precision: Precision::Single };
        return of.gives(if unit.is_some() { exact.within_ulps(2.5) } else { of.bounds(stored) });
    }
    let (mut nominal, mut is_vague) = (0, false);
    for (nth, part) in (0..).zip(of.vector(0)) {
        let least = if is_signed == Some(true) { -1.0 } else { 0.0 };
        let step = unit.map_or(Precision::Half.ulp(part.nominal), f64::recip);
        // A half may be flushed, or overflow.
        let as_half = Bounds { precision: Precision::Half, ..part }.widened(0.0);
        let spread = if unit.is_some() { part.high - part.low } else { as_half.high - as_half.low };
        is_vague |= spread > step / 4.0;
        let bits = match unit {
            Some(unit) => (part.nominal.clamp(least, 1.0) * unit).round() as i64 as u64,
            None => half::f16::from_f64(part.nominal).to_bits().into(),
        };
        nominal |= (bits & mask) << (nth * field_bits);
    }
    Some(match is_vague {
        true => Expected::Between { nominal, low: f64::NEG_INFINITY, high: f64::INFINITY },
        false => Expected::Packed { nominal, field_bits },
    })
}
