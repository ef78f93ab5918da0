//! Facts that follow from a module's instructions. No pass sets them by hand.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::ir::spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};
use crate::ir::{Id, Instruction, Module, Type};
use crate::model::{Flags, Result};

/// Raises the version and adds the capabilities, extensions and interface variables that the code now needs.
pub(crate) fn recompute(module: &mut Module) -> Result<()> {
    // Before the rest, which depends on the version.
    if uses_subgroups(module) {
        module.version = module.version.max((1, 3));
    }
    add_capabilities(module)?;
    add_extensions(module);
    add_interfaces(module);
    Ok(())
}

pub(crate) fn flags(module: &Module) -> Flags {
    Flags {
        spirv_version: format!("{}.{}", module.version.0, module.version.1),
        capabilities: module.capability_numbers().map(capability_name).collect(),
        extensions: module.declared_extensions().map(str::to_owned).collect(),
    }
}

fn capability_name(number: u32) -> String {
    Capability::from_u32(number).map_or_else(|| number.to_string(), |capability| format!("{capability:?}"))
}

fn uses_subgroups(module: &Module) -> bool {
    let is_subgroup_id = |id| module.decoration(id, None, Decoration::BuiltIn) == Some(&[BuiltIn::SubgroupId.into()]);
    let generated = &module.generated;
    generated.votes
        || generated.takes_ballots
        || generated.reads_quads
        || module.variables().any(|(id, _)| is_subgroup_id(id))
}

fn add_capabilities(module: &mut Module) -> Result<()> {
    let mut needed = narrow_arithmetic(module)?;
    needed.extend(uses_subgroups(module).then_some(Capability::GroupNonUniform));
    needed.extend(module.generated.votes.then_some(Capability::GroupNonUniformVote));
    needed.extend(module.generated.takes_ballots.then_some(Capability::GroupNonUniformBallot));
    needed.extend(module.generated.reads_quads.then_some(Capability::GroupNonUniformQuad));
    needed.extend(module.generated.reduces_over_subgroups.then_some(Capability::GroupNonUniformArithmetic));
    needed.extend(module.generated.reads_view.then_some(Capability::MultiView));
    needed.extend(module.generated.reads_layer.then_some(Capability::Geometry));
    needed.extend(module.generated.preserves_nans.then_some(Capability::SignedZeroInfNanPreserve));
    module.declared_capabilities().for_each(|capability| _ = needed.remove(&capability));
    let declare = |capability: Capability| Instruction::new(Op::Capability, None, None, [capability.into()]);
    module.capabilities.extend(needed.into_iter().map(declare));
    Ok(())
}

/// The storage capabilities allow 8- and 16-bit values only in loads, stores and conversions.
/// Passing one to a function, or naming its zero, takes the full capability.
fn narrow_arithmetic(module: &Module) -> Result<BTreeSet<Capability>> {
    let mut pending: Vec<Id> = Vec::new();
    for inst in module.globals() {
        match inst.op() {
            Op::TypeFunction => pending.extend(inst.ids()),
            Op::ConstantNull => pending.extend(inst.result_type),
            _ => {}
        }
    }
    let mut needed = BTreeSet::new();
    let mut seen = HashSet::default();
    while let Some(ty) = pending.pop() {
        match module.ty(ty)? {
            _ if !seen.insert(ty) => {}
            Type::Int { width: 8, .. } => needed.extend([Capability::Int8]),
            Type::Int { width: 16, .. } => needed.extend([Capability::Int16]),
            Type::Float { width: 16 } => needed.extend([Capability::Float16]),
            Type::Vector { component: inner, .. }
            | Type::Matrix { column: inner, .. }
            | Type::Array { element: inner, .. } => pending.push(inner),
            Type::Struct { members } => pending.extend(members),
            _ => {}
        }
    }
    Ok(needed)
}

fn add_extensions(module: &mut Module) {
    let has_storage_buffers = module.variables().any(|(_, class)| class == StorageClass::StorageBuffer);
    let wanted = [
        ("SPV_KHR_storage_buffer_storage_class", module.version < (1, 3) && has_storage_buffers),
        ("SPV_KHR_multiview", module.version < (1, 3) && module.generated.reads_view),
        ("SPV_KHR_float_controls", module.version < (1, 4) && module.generated.preserves_nans),
        // The older extension for addresses cannot turn one into two words.
        ("SPV_KHR_physical_storage_buffer", module.version < (1, 5) && module.generated.reads_addresses),
    ];
    for (name, is_needed) in wanted {
        if is_needed && !module.declared_extensions().any(|declared| declared == name) {
            module.extensions.push(Instruction::new(Op::Extension, None, None, [name.into()]));
        }
    }
}

fn add_interfaces(module: &mut Module) {
    for (position, entry) in module.entries().collect::<Vec<_>>().into_iter().enumerate() {
        for variable in module.variables_used_by(entry.function) {
            let class = module.storage_class(variable);
            let is_listed_kind =
                module.version >= (1, 4) || matches!(class, Some(StorageClass::Input | StorageClass::Output));
            if is_listed_kind && !entry.interface.contains(&variable) {
                module.entry_points[position].operands.push(variable.operand());
            }
        }
    }
}

impl Flags {
    /// The flags of any module.
    pub fn of(words: &[u32]) -> Result<Self> {
        Ok(flags(&Module::parse(words)?))
    }
}
