//! Finds the operation that first makes a NaN or an infinity.

use crate::analysis::{NOT_LOOKED_INTO, is_made_of_numbers};
use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction, Module, Type};
use crate::model::{Check, Input, Result};
use crate::record::{Builder, SiteId};
use crate::rewrite::{Progress, Work, walk};
use crate::taint::DeferredFaults;

/// The functions of `GLSL.std.450` that work lane by lane, and can leave the finite numbers.
const BY_LANE: [std::ops::RangeInclusive<u32>; 3] = [11..=32, 46..=46, 49..=53];
/// Those that mix lanes: determinant and inverse, and the geometric ones.
const ACROSS_LANES: [std::ops::RangeInclusive<u32>; 2] = [33..=34, 66..=72];

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let mut faults = DeferredFaults::default();
    walk::rewrite(work, |code, place| {
        faults.advance(code, place)?;
        let inst = place.inst;
        let Some((result, is_by_lane)) = inst.result_id.zip(works_by_lane(code.module, inst)) else {
            return Ok(Progress::Unchanged);
        };
        let is_pair = matches!(code.module.value_type(result), Ok(Type::Struct { .. }));
        if !is_pair && !is_made_of_numbers(code.module, result) {
            code.recorder.add_unchecked(Check::NonFinite, place, NOT_LOOKED_INTO);
            return Ok(Progress::Unchanged);
        }
        let site = code.recorder.add_site(Check::NonFinite, None, place);
        if place.options.can_replace_nans {
            return emit_replaceable(code, inst, site, is_by_lane).map(|()| Progress::Changed);
        }
        code.push(inst.clone());
        let lanes = first_made(code, inst, result, is_by_lane)?;
        let lanes: Vec<Id> = lanes.iter().map(|both| code.any(both)).collect();
        faults.raise(code, place, site, &lanes).map(|()| Progress::Changed)
    })
}

/// For each float in the `result` of `inst`: whether it is a NaN though no operand was, and the same for not being finite.
fn first_made(code: &mut Builder, inst: &Instruction, result: Id, is_by_lane: bool) -> Result<Vec<[Id; 2]>> {
    let made = classes(code, result)?;
    let given = inst.ids().map(|id| classes(code, id)).collect::<Result<Vec<_>>>()?;
    let of_lane = |(lane, &(is_nan, is_non_finite)): (usize, &(Id, Id))| {
        let own =
            given.iter().flat_map(|all| if is_by_lane && all.len() == made.len() { &all[lane..=lane] } else { all });
        let (nans, non_finite): (Vec<Id>, Vec<Id>) = own.copied().unzip();
        [(is_nan, nans), (is_non_finite, non_finite)].map(|(now, before)| {
            let was = code.any(&before);
            let was_not = code.test(Op::LogicalNot, &[was]);
            code.test(Op::LogicalAnd, &[now, was_not])
        })
    };
    Ok(made.iter().enumerate().map(of_lane).collect())
}

/// Emits `inst`, with the host's number in the place of each new NaN if the host has chosen `site`.
fn emit_replaceable(code: &mut Builder, inst: &Instruction, site: SiteId, is_by_lane: bool) -> Result<()> {
    let result = inst.result_id.unwrap_or(Id::NONE);
    let ty = code.module.type_of(result)?;
    let mut value = code.value_with(inst.op(), ty, inst.operands.clone());
    code.module.copy_annotations(result, value);
    let are_new: Vec<Id> = first_made(code, inst, value, is_by_lane)?.into_iter().map(|[is_nan, _]| is_nan).collect();
    let happened = code.any(&are_new);
    code.report_if(happened, site)?;
    if let Type::Float { width } = code.module.scalar_type(ty)? {
        let (chosen, bits) = (code.input(Input::NanSite)?, code.input(Input::NanReplacement)?);
        let tests = [site.position as u32 + 1, u32::MAX].map(|own| code.test_with(Op::IEqual, chosen, own));
        let is_chosen = code.any(&tests);
        let [single, own] = [32, width].map(|width| code.module.declare(Op::TypeFloat, None, [width.into()]));
        let number = code.value(Op::Bitcast, single, &[bits]);
        let number = if width == 32 { number } else { code.value(Op::FConvert, own, &[number]) };
        let are_replaced: Vec<Id> = are_new.iter().map(|&is_new| code.all(&[is_new, is_chosen])).collect();
        value = replaced(code, value, number, &mut are_replaced.into_iter())?;
    }
    code.define(result, Op::CopyObject, ty, &[value]);
    Ok(())
}

/// It takes one of `conditions` for each scalar of `value`.
fn replaced(code: &mut Builder, value: Id, number: Id, conditions: &mut std::vec::IntoIter<Id>) -> Result<Id> {
    let ty = code.module.type_of(value)?;
    let Some(parts) = code.parts(value)? else {
        return Ok(conditions
            .next()
            .map_or(value, |condition| code.value(Op::Select, ty, &[condition, number, value])));
    };
    let parts = parts.into_iter().map(|part| replaced(code, part, number, conditions)).collect::<Result<Vec<_>>>()?;
    Ok(code.value(Op::CompositeConstruct, ty, &parts))
}

/// None for an instruction that cannot make a non-finite number of finite ones.
fn works_by_lane(module: &Module, inst: &Instruction) -> Option<bool> {
    let is_among = |ranges: &[std::ops::RangeInclusive<u32>]| {
        module.instruction_set(inst) == Some("GLSL.std.450")
            && ranges.iter().any(|range| range.contains(&inst.literal(1).unwrap_or(0)))
    };
    let gives_halves = || module.scalar_type(inst.result_type?).ok().filter(|ty| *ty == Type::Float { width: 16 });
    match inst.op() {
        Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::FConvert | Op::QuantizeToF16 => {
            Some(true)
        }
        Op::VectorTimesScalar | Op::MatrixTimesScalar => Some(true),
        Op::ConvertSToF | Op::ConvertUToF => gives_halves().map(|_| true),
        Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix | Op::OuterProduct | Op::Dot => {
            Some(false)
        }
        Op::FmaKHR => Some(true),
        Op::CooperativeMatrixMulAddKHR => {
            let Ok(Type::CooperativeMatrix { component, .. }) = module.ty(inst.result_type?) else { return None };
            (!matches!(module.ty(component), Ok(Type::Int { .. }))).then_some(false)
        }
        _ if is_among(&BY_LANE) => Some(true),
        _ => is_among(&ACROSS_LANES).then_some(false),
    }
}

/// For each float in `id`, whether it is a NaN and whether it is not finite.
fn classes(code: &mut Builder, id: Id) -> Result<Vec<(Id, Id)>> {
    if !matches!(
        code.module.type_of(id).and_then(|ty| code.module.scalar_type(ty)),
        Ok(Type::Float { .. } | Type::EncodedFloat { .. })
    ) {
        return Ok(Vec::new());
    }
    code.scalars(id)?.into_iter().map(|scalar| code.classify(scalar)).collect()
}
