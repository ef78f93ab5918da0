//! Checks the integer operations whose result SPIR-V leaves undefined for some operands.

use crate::analysis::{NOT_LOOKED_INTO, is_made_of_numbers};
use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction, Module, Operand, Type, malformed};
use crate::model::{Check, Operation, Options, Result};
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};
use crate::taint::{DeferredFaults, emit_tainted};

/// Emits whether an instruction faults on one component of each operand.
type LaneTest = fn(&mut Builder, &Instruction, [Id; 2]) -> Result<Id>;

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let mut faults = DeferredFaults::default();
    walk::rewrite(work, |code, place| {
        faults.advance(code, place)?;
        let inst = place.inst;
        let mut progress = Progress::Unchanged;
        for (operation, lane) in tests_for(inst, place.options) {
            if !is_made_of_numbers(code.module, inst.id(0)) {
                code.recorder.add_unchecked(Check::UndefinedArithmetic, place, NOT_LOOKED_INTO);
                break;
            }
            if is_always_defined(code.module, inst, operation)? {
                continue;
            }
            let site = code.recorder.add_site(Check::UndefinedArithmetic, None, place);
            code.recorder.site(site).operation = Some(operation);
            let operands = [code.scalars(inst.id(0))?, code.scalars(inst.ids().last().unwrap_or(Id::NONE))?];
            let pairs = operands[0].iter().zip(&operands[1]);
            let lanes: Vec<Id> = pairs.map(|(&a, &b)| lane(code, inst, [a, b])).collect::<Result<_>>()?;
            if code.recorder.site(site).needs_observable_effect() && !DeferredFaults::can_defer(code.module, place) {
                emit_tainted(code, place, site, |_, _| Ok(lanes))?;
                progress = Progress::Changed;
            } else {
                faults.raise(code, place, site, &lanes)?;
            }
        }
        Ok(progress)
    })
}

/// A test that taints the result emits the instruction, and so comes last.
fn tests_for(inst: &Instruction, options: &Options) -> Vec<(Operation, LaneTest)> {
    match inst.op() {
        Op::SRem | Op::SMod if options.negative_remainders_are_undefined => {
            vec![(Operation::Divide, division), (Operation::Remainder, negative_remainder)]
        }
        Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod => vec![(Operation::Divide, division)],
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic if !options.shifts_are_defined => {
            vec![(Operation::Shift, shift)]
        }
        Op::ConvertFToS | Op::ConvertFToU => vec![(Operation::Convert, conversion)],
        _ => Vec::new(),
    }
}

/// The bits in each component of `id`.
fn width(module: &Module, id: Id) -> Result<u32> {
    match module.scalar_type(module.type_of(id)?)? {
        Type::Int { width: width @ 1..=64, .. }
        | Type::Float { width: width @ 1..=64 }
        | Type::EncodedFloat { width: width @ 1..=64 } => Ok(width),
        _ => Err(malformed(format!("%{id} is not a number"))),
    }
}

fn is_signed(inst: &Instruction) -> bool {
    matches!(inst.op(), Op::SDiv | Op::SRem | Op::SMod | Op::ConvertFToS)
}

fn is_always_defined(module: &Module, inst: &Instruction, operation: Operation) -> Result<bool> {
    let Some(values) = module.fixed_components(inst.id(1)) else { return Ok(false) };
    let width = width(module, inst.id(0))?;
    let is_safe = |&value: &u64| match operation {
        Operation::Shift => value < width.into(),
        Operation::Remainder => false,
        _ => value != 0 && !(is_signed(inst) && value == u64::MAX >> (64 - width)),
    };
    Ok(values.iter().all(is_safe))
}

fn equals(code: &mut Builder, value: Id, bits: i64) -> Result<Id> {
    let constant = code.module.integer(code.module.type_of(value)?, bits)?;
    Ok(code.test(Op::IEqual, &[value, constant]))
}

fn division(code: &mut Builder, inst: &Instruction, [dividend, divisor]: [Id; 2]) -> Result<Id> {
    let by_zero = equals(code, divisor, 0)?;
    if !is_signed(inst) {
        return Ok(by_zero);
    }
    let least = -1 << (width(code.module, dividend)? - 1);
    let operands = [equals(code, dividend, least)?, equals(code, divisor, -1)?];
    let overflows = code.test(Op::LogicalAnd, &operands);
    Ok(code.any(&[by_zero, overflows]))
}

/// It leaves out the operands that `division` reports.
fn negative_remainder(code: &mut Builder, inst: &Instruction, operands: [Id; 2]) -> Result<Id> {
    let mut signs = Vec::new();
    for operand in operands {
        let zero = code.module.integer(code.module.type_of(operand)?, 0)?;
        signs.push(code.test(Op::SLessThan, &[operand, zero]));
    }
    let is_reported = division(code, inst, operands)?;
    let tests = [code.any(&signs), code.test(Op::LogicalNot, &[is_reported])];
    Ok(code.all(&tests))
}

fn shift(code: &mut Builder, _: &Instruction, [value, amount]: [Id; 2]) -> Result<Id> {
    let limit = code.module.integer(code.module.type_of(amount)?, width(code.module, value)?.into())?;
    Ok(code.test(Op::UGreaterThanEqual, &[amount, limit]))
}

/// The fraction is dropped first, so -0.5 is a good unsigned number.
fn conversion(code: &mut Builder, inst: &Instruction, [value, _]: [Id; 2]) -> Result<Id> {
    let value = code.widened(value)?;
    let ty = code.module.type_of(value)?;
    let is_double = width(code.module, value)? == 64;
    let bits = width(code.module, inst.result_id.unwrap_or(Id::NONE))?.cast_signed();
    let (least, end) =
        if is_signed(inst) { (-(2f64.powi(bits - 1)), 2f64.powi(bits - 1)) } else { (0.0, 2f64.powi(bits)) };
    // The greatest float that is a whole step or more below the least integer.
    let literals = match is_double {
        true => [(least - 1.0).min(least.next_down()), end].map(|bound| Operand::LiteralBit64(bound.to_bits())),
        false => [(least as f32 - 1.0).min((least as f32).next_down()), end as f32]
            .map(|bound| Operand::LiteralBit32(bound.to_bits())),
    };
    let [below, end] = literals.map(|literal| code.module.declare(Op::Constant, Some(ty), [literal]));
    let outside = [
        code.test(Op::FOrdLessThanEqual, &[value, below]),
        code.test(Op::FOrdGreaterThanEqual, &[value, end]),
        code.classify(value)?.0,
    ];
    Ok(code.any(&outside))
}
