//! Checks the arguments for which a built-in function's result is undefined.

use crate::analysis::{Place, is_made_of_numbers};
use crate::ir::spirv::{ExecutionModel, Op};
use crate::ir::{Id, Instruction, Operand, Type};
use crate::model::{Check, Result};
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};
use crate::taint::emit_tainted;

/// Emits whether a function is undefined for one component of each argument.
type LaneTest = fn(&mut Builder, &[Id]) -> Result<Id>;

/// The functions of `GLSL.std.450`, by number.
fn function(number: u32, is_lenient: bool) -> Option<(&'static str, LaneTest)> {
    Some(match number {
        16 => ("asin", |code, x| beyond_one(code, x[0], Op::FOrdGreaterThan, Op::FOrdLessThan)),
        17 => ("acos", |code, x| beyond_one(code, x[0], Op::FOrdGreaterThan, Op::FOrdLessThan)),
        23 => ("acosh", |code, x| compare(code, x[0], Op::FOrdLessThan, 1.0)),
        24 => ("atanh", |code, x| beyond_one(code, x[0], Op::FOrdGreaterThanEqual, Op::FOrdLessThanEqual)),
        25 => ("atan2", all_zero),
        26 => ("pow", power),
        28 => ("log", |code, x| compare(code, x[0], Op::FOrdLessThanEqual, 0.0)),
        30 => ("log2", |code, x| compare(code, x[0], Op::FOrdLessThanEqual, 0.0)),
        31 => ("sqrt", |code, x| compare(code, x[0], Op::FOrdLessThan, 0.0)),
        32 => ("inversesqrt", |code, x| compare(code, x[0], Op::FOrdLessThanEqual, 0.0)),
        43 | 81 if !is_lenient => ("clamp", |code, x| Ok(code.test(Op::FOrdGreaterThan, &x[1..]))),
        44 if !is_lenient => ("clamp", |code, x| Ok(code.test(Op::UGreaterThan, &x[1..]))),
        45 if !is_lenient => ("clamp", |code, x| Ok(code.test(Op::SGreaterThan, &x[1..]))),
        49 if is_lenient => ("smoothstep", |code, x| Ok(code.test(Op::FOrdEqual, &x[..2]))),
        49 => ("smoothstep", |code, x| Ok(code.test(Op::FOrdGreaterThanEqual, &x[..2]))),
        _ => return None,
    })
}

const NORMALIZE: u32 = 69;

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    // There a helper lane takes part in a quad, and need not be in a ballot.
    let is_fragment_stage = work.entries.iter().any(|entry| entry.model == ExecutionModel::Fragment);
    walk::rewrite(work, |code, place| {
        if !place.inst.result_id.is_some_and(|id| is_made_of_numbers(code.module, id) || is_shuffle(place.inst)) {
            return Ok(Progress::Unchanged);
        }
        if is_of_a_quad(place.inst) && is_fragment_stage {
            let reason = "in a fragment stage, a quad's lanes are taken to be active";
            code.recorder.add_unchecked(Check::UndefinedArgument, place, reason);
            return Ok(Progress::Unchanged);
        }
        let Some((name, lanes)) = test(code, place)? else { return Ok(Progress::Unchanged) };
        let site = code.recorder.add_site(Check::UndefinedArgument, None, place);
        code.recorder.site(site).function = Some(name.to_owned());
        emit_tainted(code, place, site, |_, _| Ok(lanes)).map(|()| Progress::Changed)
    })
}

fn is_shuffle(inst: &Instruction) -> bool {
    (Op::GroupNonUniformShuffle as u32..=Op::GroupNonUniformShuffleDown as u32).contains(&(inst.op() as u32))
        || inst.op() == Op::GroupNonUniformBroadcast
        || is_of_a_quad(inst)
}

fn is_of_a_quad(inst: &Instruction) -> bool {
    matches!(inst.op(), Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap)
}

/// The function's name, and a boolean for each component of its result or one for all.
fn test(code: &mut Builder, place: &Place) -> Result<Option<(&'static str, Vec<Id>)>> {
    let inst = place.inst;
    let number = inst.literal(1).filter(|_| code.module.instruction_set(inst) == Some("GLSL.std.450"));
    Ok(Some(match inst.op() {
        Op::BitFieldInsert => ("bitfieldInsert", vec![leaves_the_word(code, inst, 2)?]),
        Op::BitFieldSExtract | Op::BitFieldUExtract => ("bitfieldExtract", vec![leaves_the_word(code, inst, 1)?]),
        Op::GroupNonUniformBallotFindLSB => ("ballotFindLSB", vec![has_no_lane(code, inst.id(1))?]),
        Op::GroupNonUniformBallotFindMSB => ("ballotFindMSB", vec![has_no_lane(code, inst.id(1))?]),
        Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast => {
            ("broadcast", vec![reads_no_lane(code, inst)?])
        }
        _ if is_shuffle(inst) => ("shuffle", vec![reads_no_lane(code, inst)?]),
        _ if number == Some(NORMALIZE) => {
            let components = code.scalars(inst.id(2))?;
            ("normalize", vec![all_zero(code, &components)?])
        }
        _ => {
            let Some((name, lane)) = number.and_then(|number| function(number, place.options.takes_reversed_bounds))
            else {
                return Ok(None);
            };
            let arguments = inst.ids().skip(1).map(|id| code.scalars(id)).collect::<Result<Vec<_>>>()?;
            let needed = match name {
                "clamp" | "smoothstep" => 3,
                "pow" | "atan2" => 2,
                _ => 1,
            };
            let count = arguments.iter().map(Vec::len).min().filter(|_| arguments.len() == needed).unwrap_or(0);
            let lanes = (0..count).map(|which| lane(code, &arguments.iter().map(|all| all[which]).collect::<Vec<_>>()));
            (name, lanes.collect::<Result<_>>()?)
        }
    }))
}

pub(crate) fn compare(code: &mut Builder, float: Id, op: Op, constant: f32) -> Result<Id> {
    let float = code.widened(float)?;
    let ty = code.module.type_of(float)?;
    let literal = match code.module.ty(ty)? {
        Type::Float { width: 64 } => Operand::LiteralBit64(f64::from(constant).to_bits()),
        _ => Operand::LiteralBit32(constant.to_bits()),
    };
    let constant = code.module.declare(Op::Constant, Some(ty), [literal]);
    Ok(code.test(op, &[float, constant]))
}

fn beyond_one(code: &mut Builder, float: Id, above: Op, below: Op) -> Result<Id> {
    let sides = [compare(code, float, above, 1.0)?, compare(code, float, below, -1.0)?];
    Ok(code.any(&sides))
}

fn all_zero(code: &mut Builder, floats: &[Id]) -> Result<Id> {
    let zeros = floats.iter().map(|&float| compare(code, float, Op::FOrdEqual, 0.0)).collect::<Result<Vec<_>>>()?;
    Ok(code.all(&zeros))
}

fn power(code: &mut Builder, arguments: &[Id]) -> Result<Id> {
    let at_zero =
        [compare(code, arguments[0], Op::FOrdEqual, 0.0)?, compare(code, arguments[1], Op::FOrdLessThanEqual, 0.0)?];
    let cases = [compare(code, arguments[0], Op::FOrdLessThan, 0.0)?, code.all(&at_zero)];
    Ok(code.any(&cases))
}

/// `first` is the position of the offset, which the count follows.
fn leaves_the_word(code: &mut Builder, inst: &Instruction, first: usize) -> Result<Id> {
    let width = 8 * code.module.scalar_bytes(inst.result_type.unwrap_or(Id::NONE)).unwrap_or(4);
    let offset = code.low_word(inst.id(first))?;
    let count = code.low_word(inst.id(first + 1))?;
    let end = code.saturating_sum(offset, count);
    Ok(code.test_with(Op::UGreaterThan, end, width))
}

fn has_no_lane(code: &mut Builder, ballot: Id) -> Result<Id> {
    let zeros: Vec<Id> = code.scalars(ballot)?.into_iter().map(|word| code.test_with(Op::IEqual, word, 0)).collect();
    Ok(code.all(&zeros))
}

/// Whether the lane that a shuffle reads is absent or inactive.
fn reads_no_lane(code: &mut Builder, inst: &Instruction) -> Result<Id> {
    let own = code.lane()?;
    let given = code.low_word(inst.id(2))?;
    let lane = match inst.op() {
        Op::GroupNonUniformShuffleXor => code.word(Op::BitwiseXor, &[own, given]),
        Op::GroupNonUniformShuffleUp => code.word(Op::ISub, &[own, given]),
        Op::GroupNonUniformShuffleDown => code.saturating_sum(own, given),
        // The directions count from 0, and the lanes that they swap differ by 1, 2 and 3.
        Op::GroupNonUniformQuadSwap => {
            let flipped = code.plus(given, 1);
            code.word(Op::BitwiseXor, &[own, flipped])
        }
        Op::GroupNonUniformQuadBroadcast => {
            let (first, absent) = (code.word_with(Op::BitwiseAnd, own, !3), code.uint(u32::MAX));
            let (lane, is_in_quad) = (code.step(first, given, 1), code.test_with(Op::ULessThan, given, 4));
            code.word(Op::Select, &[is_in_quad, lane, absent])
        }
        _ => given,
    };
    let active = code.active_lanes();
    let bit = code.ballot_bits(active, lane, 1)?;
    Ok(code.test_with(Op::IEqual, bit, 0))
}
