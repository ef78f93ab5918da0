//! SPIR-V's own operations on floats.

use smallvec::SmallVec;

use super::bounds::{Bounds, Precision};
use super::number::Kind;
use super::operation::{Expected, Operands};
use crate::ir::spirv::Op;

pub(super) fn core(op: Op, of: &mut Operands) -> Option<Expected> {
    let result = match op {
        Op::FNegate => -of.float(0),
        Op::FAdd => of.float(0) + of.float(1),
        Op::FSub => of.float(0) - of.float(1),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => of.float(0) * of.float(1),
        Op::FDiv => of.float(0) / of.float(1),
        Op::FmaKHR => of.float(0) * of.float(1) + of.float(2),
        Op::FRem | Op::FMod => {
            let (x, y) = (of.float(0), of.float(1));
            if y.nominal == 0.0 {
                return Some(Expected::Undefined("a division by zero"));
            }
            x - y * (x / y).map(if op == Op::FRem { f64::trunc } else { f64::floor })
        }
        Op::Dot => dot(&of.vector(0), &of.vector(1)),
        Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix | Op::OuterProduct => product(of),
        Op::FConvert => Bounds { precision: Precision::of(of.kind, of.operation.is_relaxed), ..of.float(0) }.rounded(),
        Op::QuantizeToF16 => Bounds { precision: Precision::Half, ..of.float(0) }.rounded(),
        Op::ConvertSToF | Op::ConvertUToF => {
            let integer = of.own(0);
            let value = if op == Op::ConvertSToF { integer.signed() as f64 } else { integer.bits as f64 };
            let precision = Precision::of(of.kind, of.operation.is_relaxed);
            let exact = Bounds { nominal: value, low: value, high: value, precision };
            // The host's own conversion may have rounded.
            if value.abs() < 2_f64.powi(53) { exact.rounded() } else { exact.widened(precision.ulp(value)) }
        }
        Op::ConvertFToS | Op::ConvertFToU => return Some(to_integer(of.float(0), op == Op::ConvertFToS, of.kind)),
        Op::IsNan | Op::IsInf => {
            let value = of.float(0).nominal;
            let holds = if op == Op::IsNan { value.is_nan() } else { value.is_infinite() };
            return Some(Expected::truth(holds, [true, !value.is_finite()]));
        }
        _ if (Op::FOrdEqual as u32..=Op::FUnordGreaterThanEqual as u32).contains(&(op as u32)) => {
            return Some(compare(op, of.float(0), of.float(1)));
        }
        _ if of.operation.code.is_a_derivative() => derivative(op, of),
        _ => return None,
    };
    of.gives(result)
}

pub(super) fn dot(a: &[Bounds], b: &[Bounds]) -> Bounds {
    Bounds::sum(&a.iter().zip(b).map(|(&a, &b)| a * b).collect::<SmallVec<[_; 4]>>())
}

/// Each of these is a product of two matrices, whose sizes follow from the three lengths. They are held by columns.
fn product(of: &mut Operands) -> Bounds {
    let inner = (of.len(0) * of.len(1) / of.operation.result.len()).isqrt();
    let rows = of.len(0) / inner;
    let (column, row) = (of.component / rows, of.component % rows);
    let terms = (0..inner).map(|k| of.float_at(0, k * rows + row) * of.float_at(1, column * inner + k));
    Bounds::sum(&terms.collect::<SmallVec<[_; 4]>>())
}

fn to_integer(float: Bounds, is_signed: bool, kind: Kind) -> Expected {
    let whole = float.map(f64::trunc);
    let end = 2_f64.powi(kind.width().cast_signed() - i32::from(is_signed));
    let range = if is_signed { -end..end } else { 0.0..end };
    let nominal = kind.truncate(whole.nominal as i128 as u64);
    let reads_alike = matches!(kind, Kind::Int { signed, .. } if signed == is_signed);
    match whole {
        _ if !range.contains(&whole.nominal) => Expected::Undefined("a float that the integer cannot hold"),
        _ if whole.is_point() => Expected::Exactly(nominal),
        Bounds { low, high, .. } if reads_alike && range.contains(&low) && range.contains(&high) => {
            Expected::Between { nominal, low, high }
        }
        _ => Expected::Between { nominal, low: f64::NEG_INFINITY, high: f64::INFINITY },
    }
}

fn compare(op: Op, a: Bounds, b: Bounds) -> Expected {
    // The opcodes come in pairs, the ordered one first. A row says whether it holds for less, equal and greater.
    const HOLDS: [[bool; 3]; 6] = [
        [false, true, false],
        [true, false, true],
        [true, false, false],
        [false, false, true],
        [true, true, false],
        [false, true, true],
    ];
    let position = op as usize - Op::FOrdEqual as usize;
    let holds = HOLDS[position / 2];
    let can_occur = [a.low < b.high, a.low <= b.high && b.low <= a.high, a.high > b.low];
    let can_be = [false, true].map(|wanted| (0..3).any(|order| can_occur[order] && holds[order] == wanted));
    match a.nominal.partial_cmp(&b.nominal) {
        Some(order) => Expected::truth(holds[(order as i8 + 1) as usize], can_be),
        None => Expected::truth(position % 2 == 1, [true; 2]),
    }
}

/// The second operand has the first as each pixel of the quad has it. Either row, or either column, may be taken.
fn derivative(op: Op, of: &mut Operands) -> Bounds {
    of.own(0);
    let [a, b, c, d] = [0, 1, 2, 3].map(|pixel| of.float_at(1, pixel * of.len(0) + of.component));
    let (across, down) = ((b - a).or(d - c), (c - a).or(d - b));
    match op {
        Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => across,
        Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => down,
        _ => across.abs() + down.abs(),
    }
}
