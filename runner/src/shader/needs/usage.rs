//! Needs that depend on how a capability is used. A device may have float atomics in buffers but not
//! in workgroup memory, or round 32-bit floats in a way that it cannot round 64-bit ones.

use std::collections::BTreeSet;

use shadecheck_instrument::ir::spirv::{ExecutionMode, Op, Scope, StorageClass};
use shadecheck_instrument::ir::{EntryPoint, Id, Instruction, Module, Operand, Type};

use super::Need;
use crate::vocabulary::Stage;

pub(in crate::shader) fn needs_of_use(module: &Module, entry: &EntryPoint, stage: Stage) -> Vec<Need> {
    let own_modes = module.execution_modes.iter().filter(|mode| mode.id(0) == entry.function);
    let mut names: BTreeSet<String> = own_modes.filter_map(float_control).collect();
    for inst in module.reachable([entry.function]).into_iter().flat_map(|function| &function.body) {
        names.extend(atomic(module, inst));
        names.extend(subgroup_operation(module, inst, stage).map(str::to_owned));
        if inst.op() == Op::ReadClockKHR {
            let is_shared = module.value(inst.id(0)) == Some(Scope::Device as u64);
            names.insert(if is_shared { "shaderDeviceClock" } else { "shaderSubgroupClock" }.to_owned());
        }
    }
    let is_initialized =
        |variable: Id| module.global(variable).is_some_and(|inst| inst.op() == Op::Variable && inst.operands.len() > 1);
    if module.variables().any(|(variable, class)| class == StorageClass::Workgroup && is_initialized(variable)) {
        names.insert("shaderZeroInitializeWorkgroupMemory".to_owned());
    }
    names.into_iter().map(|name| Need(vec![name])).collect()
}

fn float_control(mode: &Instruction) -> Option<String> {
    use ExecutionMode::{
        DenormFlushToZero, DenormPreserve, RoundingModeRTE, RoundingModeRTZ, SignedZeroInfNanPreserve,
    };
    match mode.operands.get(1)? {
        Operand::ExecutionMode(
            control @ (DenormPreserve
            | DenormFlushToZero
            | SignedZeroInfNanPreserve
            | RoundingModeRTE
            | RoundingModeRTZ),
        ) => Some(format!("shader{control:?}Float{}", mode.literal(2)?)),
        _ => None,
    }
}

fn atomic(module: &Module, inst: &Instruction) -> Option<String> {
    if !inst.is_atomic() {
        return None;
    }
    let place = match module.storage_class(inst.id(0))? {
        StorageClass::Workgroup => "Shared",
        StorageClass::Image => "Image",
        _ => "Buffer",
    };
    let operation = match inst.op() {
        Op::AtomicFAddEXT => "AtomicAdd",
        Op::AtomicFMinEXT | Op::AtomicFMaxEXT => "AtomicMinMax",
        _ => "Atomics",
    };
    match module.value_type(inst.result_id.unwrap_or(inst.id(3))).ok()? {
        Type::Float { width } => Some(format!("shader{place}Float{width}{operation}")),
        Type::Int { width: 64, .. } => Some(format!("shader{place}Int64Atomics")),
        _ => None,
    }
}

fn subgroup_operation(module: &Module, inst: &Instruction, stage: Stage) -> impl Iterator<Item = &'static str> {
    let op = inst.op();
    let in_core = Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32;
    let is_in_subgroup = in_core.contains(&(op as u32)) || op == Op::GroupNonUniformRotateKHR;
    let has_extended_type = |id: Id| {
        let scalar = match module.value_type(id) {
            Ok(Type::Vector { component, .. }) => module.ty(component),
            other => other,
        };
        matches!(scalar, Ok(Type::Int { width: 8 | 16 | 64, .. } | Type::Float { width: 16 }))
    };
    let is_in_quad = matches!(op, Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap);
    let needs = [
        ("shaderSubgroupExtendedTypes", is_in_subgroup && has_extended_type(inst.ids().nth(1).unwrap_or(Id::NONE))),
        ("shaderSubgroupRotateClustered", op == Op::GroupNonUniformRotateKHR && inst.operands.len() > 3),
        ("quadOperationsInAllStages", is_in_quad && !matches!(stage, Stage::Compute | Stage::Fragment)),
    ];
    needs.into_iter().filter_map(|(name, is_needed)| is_needed.then_some(name))
}
