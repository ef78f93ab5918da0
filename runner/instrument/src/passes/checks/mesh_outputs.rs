//! Holds a mesh stage to the counts that it sets: the counts to their declared limits, each output to its count, and
//! each primitive's corners to the count of vertices. `memory_bounds` checks the outputs, with the lengths given here.

use foldhash::HashMap;

use crate::analysis::{Effect, Kind, MemoryAccess, Place};
use crate::ir::spirv::{ExecutionModel, Op, StorageClass};
use crate::ir::{Id, Instruction, Module, Type};
use crate::model::{Access, Check, Result};
use crate::record::{Builder, MeshOutput, MeshOutputs, least, shared_word};
use crate::rewrite::{Comparison, Progress, Work, guard, outline_word, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let module = &work.module;
    let mut limits = HashMap::default();
    let mut variables = HashMap::default();
    for entry in work.entries.iter().filter(|entry| entry.model == ExecutionModel::MeshEXT) {
        let declared = module.output_limits(entry);
        // A function that several entry points share is held to the most that any of them allows.
        for function in module.reachable([entry.function]) {
            let known: &mut [u32; 2] = limits.entry(function.id).or_default();
            *known = [0, 1].map(|which| known[which].max(declared[which]));
        }
        let outputs = entry.interface.iter().filter(|&&id| module.storage_class(id) == Some(StorageClass::Output));
        variables.extend(outputs.map(|&id| (id, counted_by(module, id))));
    }
    if limits.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let mut code = work.builder();
    let counts = [(); 2].map(|()| shared_word(&mut code));
    work.recorder.mesh_outputs = MeshOutputs { variables, counts: counts.into() };

    walk::rewrite(work, |code, place| match (place.inst.op(), place.effect(code.module)?) {
        (Op::SetMeshOutputsEXT, _) if let Some(&limits) = limits.get(&place.scope.id) => {
            set_counts(code, place, limits).map(|()| Progress::Changed)
        }
        (_, Effect::Tracked(access))
            if access.kind == Kind::Write && code.recorder.mesh_outputs.has(&access.pointer) =>
        {
            check_corners(code, place, &access)
        }
        _ => Ok(Progress::Unchanged),
    })
}

fn counted_by(module: &Module, variable: Id) -> MeshOutput {
    let element = module.pointee(variable).ok().and_then(|(_, ty)| module.global(ty)).map_or(Id::NONE, |ty| ty.id(0));
    match module.holds_corners(variable) || module.is_per_primitive(variable, element) {
        true => MeshOutput::Primitives,
        false => MeshOutput::Vertices,
    }
}

/// A count past its limit is recorded as a write to its last element, and the limit takes its place.
fn set_counts(code: &mut Builder, place: &Place, limits: [u32; 2]) -> Result<()> {
    let mut allowed = Vec::new();
    for (output, name) in [(MeshOutput::Vertices, "vertices"), (MeshOutput::Primitives, "primitives")] {
        let which = output as usize;
        let site = code.recorder.add_site(Check::OutOfBounds, Some(Access::Write), place);
        code.recorder.site(site).variable = Some(name.to_owned());
        let given = place.inst.id(which);
        allowed.push(outline_word(code, [given], |code, inside| {
            let limit = code.uint(limits[which]);
            let count = code.low_word(inside.get(given))?;
            let allowed = least(code, count, limit);
            let is_first = code.is_first_in_workgroup()?;
            let is_overridden = code.set_mesh_count(output, allowed, is_first);
            let count = code.word(Op::Select, &[is_overridden, allowed, count]);
            let comparison = Comparison::of_count(code, site, count, limits[which])?;
            guard(code, &[comparison], None, |_| Ok(None))?;
            Ok(Some(allowed))
        })?);
    }
    code.effect(Op::SetMeshOutputsEXT, &allowed);
    Ok(())
}

/// A primitive with a corner past the last vertex is recorded as a read of that vertex, and gets vertex 0 for all that it stores.
fn check_corners(code: &mut Builder, place: &Place, access: &MemoryAccess) -> Result<Progress> {
    let value = place.inst.id(1);
    if matches!(code.module.value_type(value)?, Type::Array { .. }) && access.pointer.steps.is_empty() {
        code.recorder.add_unchecked(Check::OutOfBounds, place, "all of a mesh's outputs are written at once");
        return Ok(Progress::Unchanged);
    }
    if !code.module.holds_corners(access.pointer.root) {
        return Ok(Progress::Unchanged);
    }
    let site = code.recorder.add_site(Check::OutOfBounds, Some(Access::Read), place);
    code.recorder.site(site).variable = Some("vertices".to_owned());
    let is_in_range = outline_word(code, [value], |code, inside| {
        let count = code.mesh_count(MeshOutput::Vertices);
        let corners = code.scalars(inside.get(value))?.into_iter();
        let comparisons =
            corners.map(|corner| Comparison::new(code, site, corner, count)).collect::<Result<Vec<_>>>()?;
        let [no, yes] = [0, 1].map(|word| code.uint(word));
        guard(code, &comparisons, Some(no), |_| Ok(Some(yes)))
    })?;
    let is_in_range = code.test_with(Op::INotEqual, is_in_range, 0);
    let mut store: Instruction = place.inst.clone();
    store.operands[1] = code.value_or_zero(is_in_range, value)?.operand();
    code.push(store);
    Ok(Progress::Changed)
}
