//! Operations on integers and booleans, and those that only choose or reinterpret. All have one right result.

use super::bounds::Precision;
use super::number::{Kind, Number};
use super::operation::{Expected, Operands};
use crate::ir::scalar_operation;
use crate::ir::spirv::{GlslStd450Op as Glsl, Op};

pub(super) fn core(op: Op, of: &mut Operands) -> Option<Expected> {
    match op {
        Op::Select => {
            let chosen = if of.own(0).bits != 0 { 1 } else { 2 };
            let number = of.own(chosen);
            of.gives_copy(number)
        }
        Op::VectorExtractDynamic | Op::VectorInsertDynamic => indexed(op == Op::VectorInsertDynamic, of),
        Op::Any | Op::All => {
            let decides = op == Op::Any;
            let is_decided = (0..of.len(0)).any(|index| (of.at(0, index).bits != 0) == decides);
            of.gives_bits((is_decided == decides).into())
        }
        Op::LogicalAnd | Op::LogicalOr => {
            let decides = op == Op::LogicalOr;
            let is_decided = (0..2).any(|operand| (of.own(operand).bits != 0) == decides);
            of.gives_bits((is_decided == decides).into())
        }
        Op::Bitcast => reinterpreted(of),
        Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => bit_field(op, of),
        Op::SDot | Op::UDot | Op::SUDot => integer_dot(op, of),
        _ if of.operation.lengths.len() == 1 => {
            let number = of.own(0);
            of.gives_bits(unary(op, number)?)
        }
        _ if of.operation.lengths.len() == 2 && has_two_integers(op) => {
            let (a, b) = (of.own(0), of.own(1));
            match binary(op, a, b, of.is_in_second_member())? {
                Ok(bits) => of.gives_bits(bits),
                Err(reason) => Some(Expected::Undefined(reason)),
            }
        }
        _ => None,
    }
}

fn has_two_integers(op: Op) -> bool {
    binary(op, Number::new(Kind::WORD, 1), Number::new(Kind::WORD, 1), false).is_some()
}

fn unary(op: Op, a: Number) -> Option<u64> {
    Some(match op {
        Op::ConvertPtrToU | Op::ConvertUToPtr => a.bits,
        Op::BitCount => a.bits.count_ones().into(),
        Op::BitReverse => a.bits.reverse_bits() >> (64 - a.kind.width()),
        _ => scalar_operation(op, [a.bits, 0, 0], a.kind.width())?,
    })
}

/// An error says what the result is undefined for.
pub(super) fn binary(op: Op, left: Number, right: Number, wants_high_part: bool) -> Option<Result<u64, &'static str>> {
    let (a, b, width) = (left.bits, right.bits, left.kind.width());
    let (signed_a, signed_b) = (i128::from(left.signed()), i128::from(right.signed()));
    let part = |whole: u128| (whole >> if wants_high_part { width } else { 0 }) as u64;
    let is_shift = matches!(op, Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic);
    Some(Ok(match op {
        Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod if b == 0 => return Some(Err("a division by zero")),
        Op::SDiv if signed_b == -1 && signed_a == -(1 << (width - 1)) => {
            return Some(Err("a division of the least integer by -1"));
        }
        Op::SRem | Op::SMod if signed_a < 0 || signed_b < 0 => return Some(Err("a negative operand")),
        _ if is_shift && b >= width.into() => return Some(Err("a shift by the value's width or more")),
        Op::IAddCarry => part(u128::from(a) + u128::from(b)),
        Op::ISubBorrow if wants_high_part => (a < b).into(),
        Op::ISubBorrow => a.wrapping_sub(b),
        Op::UMulExtended => part(u128::from(a) * u128::from(b)),
        Op::SMulExtended => part((signed_a * signed_b).cast_unsigned()),
        _ => scalar_operation(op, [a, b, 0], width)?,
    }))
}

fn indexed(inserts: bool, of: &mut Operands) -> Option<Expected> {
    let index = of.at(if inserts { 2 } else { 1 }, 0).bits;
    let number = match usize::try_from(index).ok().filter(|&index| index < of.len(0)) {
        None => return Some(Expected::Undefined("an index outside the vector")),
        Some(index) if inserts => of.own((index == of.component).into()),
        Some(index) => of.at(0, index),
    };
    of.gives_copy(number)
}

/// The result's bits may be part of one scalar, or come from several.
pub(super) fn reinterpreted(of: &mut Operands) -> Option<Expected> {
    let width = of.kind.width() as usize;
    let source_width = width * of.operation.result.len() / of.len(0);
    let first_bit = of.component * width;
    let (mut bits, mut ulps) = (0, 0.0);
    for (nth, index) in (first_bit / source_width..(first_bit + width).div_ceil(source_width)).enumerate() {
        let part = of.at(0, index);
        bits |= part.stored_bits() >> (first_bit % source_width) << (nth * source_width);
        // A NaN's payload need not survive, not even a probe.
        if part.value().is_nan() {
            ulps = f64::INFINITY;
        } else if part.slack > 0.0 {
            ulps += (f64::from(part.slack) / Precision::of(part.kind, false).ulp(part.value())).ceil() * 2.0;
        }
    }
    let result = of.kind.stored(bits & (u64::MAX >> (64 - width)));
    Some(match ulps {
        0.0 => Expected::Exactly(result.bits),
        _ if source_width == width && !of.kind.is_float() && ulps < 1024.0 => {
            Expected::Between { nominal: result.bits, low: result.value() - ulps, high: result.value() + ulps }
        }
        _ => Expected::Between { nominal: result.bits, low: f64::NEG_INFINITY, high: f64::INFINITY },
    })
}

fn bit_field(op: Op, of: &mut Operands) -> Option<Expected> {
    let first = if op == Op::BitFieldInsert { 2 } else { 1 };
    let (base, offset, count) = (of.own(0).bits, of.own(first).bits, of.own(first + 1).bits);
    if offset.saturating_add(count) > of.kind.width().into() {
        return Some(Expected::Undefined("a field that does not fit its word"));
    }
    if count == 0 {
        return of.gives_bits(if op == Op::BitFieldInsert { base } else { 0 });
    }
    let mask = u64::MAX >> (64 - count);
    let bits = match op {
        Op::BitFieldInsert => base & !(mask << offset) | (of.own(1).bits & mask) << offset,
        Op::BitFieldUExtract => base >> offset & mask,
        _ => ((base << (64 - offset - count)).cast_signed() >> (64 - count)).cast_unsigned(),
    };
    of.gives_bits(bits)
}

fn integer_dot(op: Op, of: &mut Operands) -> Option<Expected> {
    let is_packed = of.len(0) == 1;
    let count = if is_packed { 4 } else { of.len(0) };
    let mut factor = |operand: usize, index: usize| {
        let byte = Kind::Int { width: 8, signed: false };
        let number = if is_packed {
            Number::new(byte, of.at(operand, 0).bits >> (8 * index) & 0xff)
        } else {
            of.at(operand, index)
        };
        if op == Op::SDot || (op == Op::SUDot && operand == 0) { number.signed().cast_unsigned() } else { number.bits }
    };
    let sum = (0..count).fold(0_u64, |sum, index| sum.wrapping_add(factor(0, index).wrapping_mul(factor(1, index))));
    of.gives_bits(sum)
}

pub(super) fn function(function: Glsl, of: &mut Operands) -> Option<Expected> {
    let is_signed =
        matches!(function, Glsl::SMin | Glsl::SMax | Glsl::SClamp | Glsl::SAbs | Glsl::SSign | Glsl::FindSMsb);
    let mut operand = |which: usize| {
        let number = of.own(which);
        if is_signed { i128::from(number.signed()) } else { number.bits.into() }
    };
    let highest_bit = |value: i128| value.checked_ilog2().map_or(-1, i128::from);
    let result = match function {
        Glsl::SAbs => operand(0).abs(),
        Glsl::SSign => operand(0).signum(),
        Glsl::UMin | Glsl::SMin => operand(0).min(operand(1)),
        Glsl::UMax | Glsl::SMax => operand(0).max(operand(1)),
        Glsl::UClamp | Glsl::SClamp => match [0, 1, 2].map(operand) {
            [_, low, high] if low > high => return Some(Expected::Undefined("a lower bound above the upper")),
            [value, low, high] => value.clamp(low, high),
        },
        Glsl::FindILsb => {
            let value = operand(0);
            highest_bit(value & -value)
        }
        Glsl::FindUMsb | Glsl::FindSMsb => {
            let value = operand(0);
            highest_bit(value.max(!value))
        }
        Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32 => return reinterpreted(of),
        _ => return None,
    };
    of.gives_bits(result as u64)
}
