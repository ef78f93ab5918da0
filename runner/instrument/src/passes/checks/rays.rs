//! Checks the ray that a query starts with. One that Vulkan does not allow is replaced by a ray that hits nothing,
//! since a driver may search for ever.

use foldhash::HashSet;

use super::arguments::compare;
use crate::analysis::Place;
use crate::ir::spirv::{Op, RayFlags};
use crate::ir::{Function, Id, Module, Type};
use crate::model::{Check, Result, Site};
use crate::record::Builder;
use crate::rewrite::{Progress, Work, walk};

/// Of each of these sets, a ray may have at most one flag.
const EXCLUSIVE_FLAGS: [RayFlags; 3] = [
    RayFlags::SKIP_TRIANGLES_KHR.union(RayFlags::SKIP_AAB_BS_KHR),
    RayFlags::SKIP_TRIANGLES_KHR
        .union(RayFlags::CULL_BACK_FACING_TRIANGLES_KHR)
        .union(RayFlags::CULL_FRONT_FACING_TRIANGLES_KHR),
    RayFlags::OPAQUE_KHR
        .union(RayFlags::NO_OPAQUE_KHR)
        .union(RayFlags::CULL_OPAQUE_KHR)
        .union(RayFlags::CULL_NO_OPAQUE_KHR),
];

struct Ray {
    flags: Id,
    origin: Id,
    direction: Id,
    start: Id,
    end: Id,
}

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let helpers: HashSet<Id> =
        work.functions().into_iter().filter(|it| is_nagas_helper(&work.module, it)).map(|it| it.id).collect();
    walk::rewrite(work, |code, place| {
        let inst = place.inst;
        match inst.op() {
            Op::FunctionCall if helpers.contains(&inst.id(0)) => {
                if let Some(description) = inst.ids().skip(1).find(|&id| is_description(code.module, id)) {
                    let ray = described_ray(code, description)?;
                    check(code, place, &ray)?;
                }
                Ok(Progress::Unchanged)
            }
            Op::RayQueryInitializeKHR if !helpers.contains(&place.scope.id) => {
                let [flags, origin, start, direction, end] = [2, 4, 5, 6, 7].map(|operand| inst.id(operand));
                let is_faulty = check(code, place, &Ray { flags, origin, direction, start, end })?;
                let is_allowed = code.test(Op::LogicalNot, &[is_faulty]);
                let mut harmless = inst.clone();
                // With a mask of zero among them.
                for operand in 2..inst.operands.len() {
                    harmless.operands[operand] = code.value_or_zero(is_allowed, inst.id(operand))?.operand();
                }
                code.push(harmless);
                Ok(Progress::Changed)
            }
            _ => Ok(Progress::Unchanged),
        }
    })
}

/// naga starts every query in one function, which has no lines and drops a faulty ray in silence. So its calls are checked.
fn is_nagas_helper(module: &Module, function: &Function) -> bool {
    module.is_made_by_naga()
        && function.body.iter().any(|inst| inst.op() == Op::RayQueryInitializeKHR)
        && function.parameters.iter().filter_map(|parameter| parameter.result_id).any(|id| is_description(module, id))
}

fn is_description(module: &Module, value: Id) -> bool {
    matches!(module.value_type(value), Ok(Type::Struct { members }) if members.len() == 6)
}

/// From WGSL's `RayDesc`.
fn described_ray(code: &mut Builder, description: Id) -> Result<Ray> {
    let ty = code.module.type_of(description)?;
    let [flags, start, end, origin, direction] = [0_u32, 2, 3, 4, 5].map(|member| {
        let own = code.module.global(ty).map_or(Id::NONE, |declared| declared.id(member as usize));
        code.value_with(Op::CompositeExtract, own, [description.operand(), member.into()])
    });
    Ok(Ray { flags, origin, direction, start, end })
}

/// Gives whether it is faulty.
fn check(code: &mut Builder, place: &Place, ray: &Ray) -> Result<Id> {
    let mut faults = Vec::new();
    for component in [code.scalars(ray.origin)?, code.scalars(ray.direction)?].concat() {
        faults.push(code.classify(component)?.1);
    }
    // The range may reach to infinity.
    faults.extend([code.classify(ray.start)?.0, code.classify(ray.end)?.0]);
    faults.push(compare(code, ray.start, Op::FOrdLessThan, 0.0)?);
    faults.push(code.test(Op::FOrdGreaterThan, &[ray.start, ray.end]));
    let flags = code.low_word(ray.flags)?;
    for set in EXCLUSIVE_FLAGS {
        let given = code.word_with(Op::BitwiseAnd, flags, set.bits());
        let count = code.word(Op::BitCount, &[given]);
        faults.push(code.test_with(Op::UGreaterThan, count, 1));
    }
    let is_faulty = code.any(&faults);
    let site = code.recorder.add_site(Check::UndefinedArgument, None, place);
    code.recorder.site(site).function = Some(Site::RAY_FUNCTION.to_owned());
    code.report_if(is_faulty, site).map(|()| is_faulty)
}
