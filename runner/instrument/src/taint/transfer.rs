//! How one instruction passes taint from its operands to its result.

use crate::analysis::{
    Granularity, Part, combines_lanes, gate, is_by_lane, moves_between_lanes, scalar_count, scalars_in,
};
use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction};
use crate::model::Result;
use crate::record::Builder;

/// A label for each scalar of a value, or none for a scalar that is known to be clean.
pub(crate) type Taint = Vec<Option<Id>>;

/// The bits of all `labels`.
pub(crate) fn union(code: &mut Builder, labels: impl IntoIterator<Item = Option<Id>>) -> Option<Id> {
    let mut labels: Vec<Id> = labels.into_iter().flatten().collect();
    labels.dedup();
    labels.into_iter().reduce(|all, one| code.word(Op::BitwiseOr, &[all, one]))
}

/// A boolean: whether `label` is not zero.
pub(crate) fn is_tainted(code: &mut Builder, label: Option<Id>) -> Id {
    match label {
        Some(label) => code.test_with(Op::INotEqual, label, 0),
        None => code.module.boolean(false),
    }
}

pub(crate) fn is_any_tainted(code: &mut Builder, taint: &Taint) -> Id {
    let all = union(code, taint.iter().copied());
    is_tainted(code, all)
}

/// Gives each scalar of `value` the `label` if its boolean in `lanes` holds. One boolean may stand for all.
pub(crate) fn taint_where(code: &mut Builder, value: Id, lanes: &[Id], label: Id) -> Result<Taint> {
    let labels = lanes.iter().map(|&lane| code.value_or_zero(lane, label).map(Some)).collect::<Result<Taint>>()?;
    Ok(labels.into_iter().cycle().take(scalars_in(code.module, value)? as usize).collect())
}

/// If `inst` may drop its operand `id`, a boolean for each lane that says whether it keeps it.
pub(crate) fn lanes_kept(code: &mut Builder, inst: &Instruction, id: Id) -> Result<Option<Vec<Id>>> {
    let Some((condition, keeps_when)) = gate(inst, id) else { return Ok(None) };
    let conditions = code.scalars(condition)?.into_iter();
    Ok(Some(conditions.map(|lane| if keeps_when { lane } else { code.test(Op::LogicalNot, &[lane]) }).collect()))
}

/// The operands that pick another invocation's lane. Their taint does not pass to the result.
pub(crate) fn lane_selectors(inst: &Instruction) -> impl Iterator<Item = Id> {
    let first = value_across_lanes(inst).map_or(inst.operands.len(), |value| value + 1);
    (first..inst.operands.len()).map(|operand| inst.id(operand))
}

/// For a subgroup operation, the position of the operand that goes to other invocations.
fn value_across_lanes(inst: &Instruction) -> Option<usize> {
    combines_lanes(inst).then_some(2).or(moves_between_lanes(inst).then_some(1))
}

/// The taint of the result of `inst`, which only computes.
pub(crate) fn transfer<'a>(
    code: &mut Builder,
    inst: &Instruction,
    taint_of: impl Fn(Id) -> Option<&'a Taint>,
) -> Result<Taint> {
    let module = &*code.module;
    let ty = inst.result_type.unwrap_or(Id::NONE);
    let count = scalar_count(module, ty)? as usize;
    let labels_of = |id: Id| match taint_of(id) {
        Some(taint) => Ok(taint.clone()),
        None => scalars_in(module, id).map(|scalars| vec![None; scalars as usize]),
    };
    let literals = || (0..inst.operands.len()).filter_map(|operand| inst.literal(operand));
    let joined = || inst.ids().map(labels_of).collect::<Result<Vec<_>>>().map(|all| all.concat());
    let mut taint: Taint = match inst.op() {
        Op::CopyObject | Op::CopyLogical | Op::CompositeConstruct => joined()?,
        Op::VectorShuffle => {
            let both = joined()?;
            literals().map(|from| *both.get(from as usize)?).collect()
        }
        Op::CompositeExtract => {
            let (start, _) = Granularity::Scalars.pick(module, Part::whole(module.type_of(inst.id(0))?), literals())?;
            labels_of(inst.id(0))?.into_iter().skip(start as usize).collect()
        }
        Op::CompositeInsert if count > 1 => {
            let (start, _) = Granularity::Scalars.pick(module, Part::whole(ty), literals())?;
            let mut whole = labels_of(inst.id(1))?;
            whole.iter_mut().skip(start as usize).zip(labels_of(inst.id(0))?).for_each(|(label, new)| *label = new);
            whole
        }
        _ if let Some(position) = value_across_lanes(inst) => {
            let labels = labels_of(inst.id(position))?;
            labels.into_iter().map(|label| label.map(|label| across_lanes(code, inst, position, label))).collect()
        }
        _ => lane_by_lane(code, inst, count, &taint_of)?,
    };
    taint.resize(count, None);
    Ok(taint)
}

/// A label goes from invocation to invocation just as its value does.
fn across_lanes(code: &mut Builder, inst: &Instruction, position: usize, label: Id) -> Id {
    let op = if combines_lanes(inst) { Op::GroupNonUniformBitwiseOr } else { inst.op() };
    let uint = code.module.uint_type();
    let mut operands = inst.operands.clone();
    operands[position] = label.operand();
    code.value_with(op, uint, operands)
}

fn lane_by_lane<'a>(
    code: &mut Builder,
    inst: &Instruction,
    count: usize,
    taint_of: impl Fn(Id) -> Option<&'a Taint>,
) -> Result<Taint> {
    let mut all = vec![None; count];
    for (id, taint) in inst.ids().filter_map(|id| Some((id, taint_of(id)?))) {
        let keeps_lanes = is_by_lane(inst) && taint.len() == count;
        let mut own = if keeps_lanes { taint.clone() } else { vec![union(code, taint.iter().copied()); count] };
        for (label, &is_kept) in own.iter_mut().zip(lanes_kept(code, inst, id)?.iter().flatten().cycle()) {
            *label = label.map(|label| code.value_or_zero(is_kept, label)).transpose()?;
        }
        all = all.into_iter().zip(own).map(|(a, b)| union(code, [a, b])).collect();
    }
    Ok(all)
}
