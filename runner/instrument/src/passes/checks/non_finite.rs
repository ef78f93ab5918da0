//! Finds the operation that first makes a NaN or an infinity.

use crate::analysis::{NOT_LOOKED_INTO, is_made_of_numbers};
use crate::ir::spirv::Op;
use crate::ir::{Emitter, Id, Instruction, Module, Type};
use crate::model::{Check, Result};
use crate::rewrite::{Progress, Work, walk};
use crate::taint::DeferredFaults;

/// The functions of `GLSL.std.450` that work lane by lane, and can leave the finite numbers.
const BY_LANE: [std::ops::RangeInclusive<u32>; 3] = [11..=32, 46..=46, 49..=53];
/// Those that mix lanes: determinant and inverse, and the geometric ones.
const ACROSS_LANES: [std::ops::RangeInclusive<u32>; 2] = [33..=34, 66..=72];

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let mut faults = DeferredFaults::default();
    walk::rewrite(work, |code, recorder, place| {
        faults.advance(code, recorder, place)?;
        let inst = place.inst;
        let Some((result, is_by_lane)) = inst.result_id.zip(works_by_lane(code.module, inst)) else {
            return Ok(Progress::Unchanged);
        };
        let is_pair = matches!(code.module.value_type(result), Ok(Type::Struct { .. }));
        if !is_pair && !is_made_of_numbers(code.module, result) {
            recorder.add_unchecked(Check::NonFinite, place, NOT_LOOKED_INTO);
            return Ok(Progress::Unchanged);
        }
        code.push(inst.clone());
        let made = classes(code, result)?;
        let given = inst.ids().map(|id| classes(code, id)).collect::<Result<Vec<_>>>()?;
        let lanes = made.iter().enumerate().map(|(lane, &(is_nan, is_non_finite))| {
            let own = given
                .iter()
                .flat_map(|all| if is_by_lane && all.len() == made.len() { &all[lane..=lane] } else { all });
            let (nans, non_finite): (Vec<Id>, Vec<Id>) = own.copied().unzip();
            let new = [(is_nan, nans), (is_non_finite, non_finite)].map(|(now, before)| {
                let was = code.any(&before);
                let was_not = code.test(Op::LogicalNot, &[was]);
                code.test(Op::LogicalAnd, &[now, was_not])
            });
            code.any(&new)
        });
        let lanes: Vec<Id> = lanes.collect();
        let site = recorder.add_site(Check::NonFinite, None, place);
        faults.raise(code, recorder, place, site, &lanes).map(|()| Progress::Changed)
    })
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
fn classes(code: &mut Emitter, id: Id) -> Result<Vec<(Id, Id)>> {
    if !matches!(
        code.module.type_of(id).and_then(|ty| code.module.scalar_type(ty)),
        Ok(Type::Float { .. } | Type::EncodedFloat { .. })
    ) {
        return Ok(Vec::new());
    }
    code.scalars(id)?.into_iter().map(|scalar| code.classify(scalar)).collect()
}
