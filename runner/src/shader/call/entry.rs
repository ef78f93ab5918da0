//! What a compiled caller still needs: its parameters' names, and to be a dispatch of single invocations.

use shadecheck_instrument::Slot;
use shadecheck_instrument::ir::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use shadecheck_instrument::ir::{Id, Instruction, Module, Operand, instruction_ranges};

use super::c_like::ROW;
use super::{FIRST_LINE, Variable};
use crate::base::{At, Stop};

pub(in crate::shader) fn settle_entry(
    words: &[u32],
    variables: &[Variable],
    function: &At<String>,
) -> Result<Vec<u32>, Stop> {
    let mut module = Module::parse(&without_workgroup_size(words))?;
    let globals: Vec<Id> = module.variables().map(|(id, _)| id).collect();
    for &id in &globals {
        if let Some(variable) =
            variables.iter().find(|variable| module.slot(id) == Some(Slot { set: 0, binding: variable.binding }))
        {
            module.set_name(id, &variable.own_name);
        }
    }
    let is_ours = |inst: &&mut Instruction| inst.op() == Op::Line && inst.literal(1) >= Some(FIRST_LINE);
    for line in module.functions.iter_mut().flat_map(|function| &mut function.body).filter(is_ours) {
        *line = Instruction::new(Op::NoLine, None, None, Vec::new());
    }
    if let Some(&row) = globals.iter().find(|&&id| module.name(id, None) == Some(ROW)) {
        make_a_dispatch(&mut module, row, function)?;
    }
    Ok(module.assemble())
}

/// That built-in would override the entry point's own size.
fn without_workgroup_size(words: &[u32]) -> Vec<u32> {
    let gives_it = |inst: &[u32]| {
        inst[0] & 0xffff == Op::Decorate as u32
            && inst.get(2..) == Some(&[Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32])
    };
    let mut kept = words.to_vec();
    if let Some(range) = instruction_ranges(words).find(|range| gives_it(&words[range.clone()])) {
        kept.drain(range);
    }
    kept
}

/// GLSL is compiled for its own stage, whose declarations no other would take.
fn make_a_dispatch(module: &mut Module, row: Id, function: &At<String>) -> Result<(), Stop> {
    let Some(mut entry) = module.entries().next() else { return Ok(()) };
    if entry.model != ExecutionModel::GLCompute {
        let varying = |(id, class)| matches!(class, StorageClass::Input | StorageClass::Output).then_some(id);
        let varyings: Vec<Id> = module.variables().filter_map(varying).collect();
        let mut mentioned = module.functions.iter().flat_map(|function| &function.body).flat_map(Instruction::ids);
        if let Some(used) = mentioned.find(|id| varyings.contains(id)) {
            let name = module.name(used, None).unwrap_or_default();
            return Err(function
                .problem(format!("this function uses `{name}`, an input or an output that only a draw has"))
                .into());
        }
        if module.functions.iter().flat_map(|function| &function.body).any(needs_a_fragment) {
            return Err(function
                .problem(
                    "this function cannot run in a dispatch: it takes a derivative or an implicit level, or discards",
                )
                .into());
        }
        entry.interface.retain(|id| !varyings.contains(id));
        module.execution_modes.clear();
    }
    let global_id = [Operand::BuiltIn(BuiltIn::GlobalInvocationId)];
    let declared = entry
        .interface
        .iter()
        .copied()
        .find(|&id| module.decoration(id, None, Decoration::BuiltIn) == Some(&global_id));
    let built_in = match declared {
        Some(id) => id,
        None => {
            let vector = module.global(module.type_of(row)?).map_or(row, |pointer| pointer.id(1));
            let id = module.variable(StorageClass::Input, vector, None);
            module.decorate(id, Decoration::BuiltIn, &global_id);
            entry.interface.push(id);
            id
        }
    };
    for load in module.functions.iter_mut().flat_map(|function| &mut function.body).filter(|inst| inst.op() == Op::Load)
    {
        load.replace_ids(|id| if id == row { built_in } else { id });
    }
    let head = [ExecutionModel::GLCompute.into(), entry.function.operand(), entry.name.as_str().into()];
    let operands: Vec<Operand> = head.into_iter().chain(entry.interface.iter().map(|id| id.operand())).collect();
    module.entry_points = vec![Instruction::new(Op::EntryPoint, None, None, operands)];
    let sizes = [ExecutionMode::LocalSize, ExecutionMode::LocalSizeId].map(Operand::from);
    module.execution_modes.retain(|mode| !mode.operands.get(1).is_some_and(|kind| sizes.contains(kind)));
    let single =
        vec![entry.function.operand(), ExecutionMode::LocalSize.into(), 1_u32.into(), 1_u32.into(), 1_u32.into()];
    module.execution_modes.push(Instruction::new(Op::ExecutionMode, None, None, single));
    Ok(())
}

/// Not every validator objects to these, and a driver would give a derivative of zero.
fn needs_a_fragment(inst: &Instruction) -> bool {
    let name = format!("{:?}", inst.op());
    ["DPd", "Fwidth", "ImplicitLod", "QueryLod", "Kill", "TerminateInvocation", "Demote"]
        .iter()
        .any(|part| name.contains(part))
}
