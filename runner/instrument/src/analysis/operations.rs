//! What kind of operation an instruction is.

use crate::ir::spirv::{Op, Scope};
use crate::ir::{Id, Instruction, Module, Type};

/// Why arithmetic on a value that fails [`is_made_of_numbers`] is not checked.
pub(crate) const NOT_LOOKED_INTO: &str = "the elements of a cooperative matrix or a long vector are not looked at";

/// Whether `value` is a number, or a vector or a matrix that can be taken apart into numbers.
pub(crate) fn is_made_of_numbers(module: &Module, value: Id) -> bool {
    let scalar = module.type_of(value).and_then(|ty| module.scalar_type(ty));
    module.components_of(value) <= 16
        && matches!(scalar, Ok(Type::Int { .. } | Type::Float { .. } | Type::EncodedFloat { .. }))
}

/// Whether `inst` only makes a value of other values.
pub(crate) fn is_pure(module: &Module, inst: &Instruction) -> bool {
    let ranges = [Op::VectorExtractDynamic as u32..=Op::Transpose as u32, Op::ConvertFToU as u32..=Op::BitCount as u32];
    ranges.iter().any(|range| range.contains(&(inst.op() as u32)))
        || module.instruction_set(inst) == Some("GLSL.std.450")
}

/// Whether each component of its result depends only on that component of each operand.
pub(crate) fn is_by_lane(inst: &Instruction) -> bool {
    let mixes = Op::VectorTimesMatrix as u32..=Op::Dot as u32;
    match inst.op() {
        // All but the inverse of a matrix, and the packing and the geometric functions.
        Op::ExtInst => inst.literal(1).is_some_and(|function| !matches!(function, 34 | 54..=72)),
        op => op as u32 >= Op::ConvertFToU as u32 && !mixes.contains(&(op as u32)),
    }
}

/// If `inst` may drop its operand `id`: the condition, and the value that it has when it does not.
pub(crate) fn gate(inst: &Instruction, id: Id) -> Option<(Id, bool)> {
    match inst.op() {
        _ if inst.id(0) == id => None,
        Op::Select if inst.id(1) != inst.id(2) => Some((inst.id(0), inst.id(1) == id)),
        Op::LogicalAnd => Some((inst.id(0), true)),
        Op::LogicalOr => Some((inst.id(0), false)),
        _ => None,
    }
}

/// Whether `inst` only rearranges its operands' scalars.
pub(crate) fn is_move(inst: &Instruction) -> bool {
    use Op::{CompositeConstruct, CompositeExtract, CompositeInsert, CopyLogical, CopyObject, VectorShuffle};
    matches!(
        inst.op(),
        CompositeConstruct | CompositeExtract | CompositeInsert | CopyLogical | CopyObject | VectorShuffle
    )
}

/// Whether `inst` only makes a value of other values, here or in other lanes.
/// A derivative or a product of cooperative matrices mixes lanes in ways that are not followed.
pub(crate) fn only_computes(module: &Module, inst: &Instruction) -> bool {
    let is_index = matches!(inst.op(), Op::VectorExtractDynamic | Op::VectorInsertDynamic);
    let is_other = matches!(inst.op(), Op::CopyLogical | Op::FmaKHR);
    (is_pure(module, inst) && !is_index) || is_other || moves_between_lanes(inst) || combines_lanes(inst)
}

/// Its operands are a scope, the value, and perhaps what picks the lane.
pub(crate) fn moves_between_lanes(inst: &Instruction) -> bool {
    (Op::GroupNonUniformShuffle as u32..=Op::GroupNonUniformShuffleDown as u32).contains(&(inst.op() as u32))
        || matches!(
            inst.op(),
            Op::GroupNonUniformBroadcast
                | Op::GroupNonUniformBroadcastFirst
                | Op::GroupNonUniformQuadBroadcast
                | Op::GroupNonUniformQuadSwap
                | Op::GroupNonUniformRotateKHR
        )
}

/// Its operands are a scope, the kind of reduction, and the value.
pub(crate) fn combines_lanes(inst: &Instruction) -> bool {
    (Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32).contains(&(inst.op() as u32))
}

/// Whether `inst` is a barrier at which all of a workgroup meets, or with `Subgroup` a subgroup.
pub(crate) fn is_barrier(module: &Module, inst: &Instruction, scope: Scope) -> bool {
    inst.op() == Op::ControlBarrier && module.value(inst.id(0)) == Some(scope as u64)
}

/// Any coordinate may be sampled at, so it is no index. With an implicit level it would bear on other pixels too.
pub(crate) fn only_affects_its_result(module: &Module, inst: &Instruction) -> bool {
    only_computes(module, inst) || matches!(inst.op(), Op::ImageSampleExplicitLod | Op::ImageSampleDrefExplicitLod)
}
