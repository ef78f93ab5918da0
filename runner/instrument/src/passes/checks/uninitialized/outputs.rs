//! The outputs that have to have values when an invocation ends, and those that the next stage has to be told of.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::marks::{Marked, store_mark};
use crate::analysis::{Granularity, Part, Scope, callees_first, scalar_count};
use crate::ir::spirv::{BuiltIn, Capability, Decoration, ExecutionModel, Op, StorageClass};
use crate::ir::{Id, Module, Pointers, Type};
use crate::model::Result;
use crate::record::Builder;
use crate::rewrite::Work;
use crate::taint::Shadows;

/// More than any device lets one vertex or fragment have.
const MAX_SCALARS: u32 = 1024;

/// An output variable. For a mesh it is an array, and all else here is of one element.
#[derive(Clone)]
pub(super) struct Output {
    pub variable: Id,
    pub ty: Id,
    pub role: Role,
    /// The numbers of the scalars that have that role.
    pub scalars: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Or a clip or a cull distance.
    Position,
    /// A colour or a depth.
    Attachment,
    /// The next stage may or may not use it.
    Varying,
    /// Nothing uses it.
    Unread,
    Corners,
    /// Whether a primitive is culled.
    Culling,
}

/// Those that matter, in any stage of a draw but tessellation control. A module with several entry points has none.
pub(super) fn outputs_of(work: &Work) -> Result<Vec<Output>> {
    use ExecutionModel::{Fragment, Geometry, MeshEXT, TessellationEvaluation, Vertex};
    let (module, [entry]) = (&work.module, &work.entries[..]) else { return Ok(Vec::new()) };
    let used = module.variables_used_by(entry.function);
    let mut outputs = Vec::new();
    for &variable in entry.interface.iter().filter(|&&id| module.storage_class(id) == Some(StorageClass::Output)) {
        let (_, ty) = module.pointee(variable)?;
        let ty = match (entry.model, module.ty(ty)?) {
            (MeshEXT, Type::Array { element, .. }) => element,
            (Vertex | TessellationEvaluation | Geometry | Fragment, _) => ty,
            _ => continue,
        };
        let all = 0..scalar_count(module, ty)?.min(MAX_SCALARS);
        let built_in = |which| {
            let (_, member) = module.path_to_built_in(variable, which).filter(|_| used.contains(&variable))?;
            scalars_of(module, ty, member).ok().map(Iterator::collect)
        };
        // glslang declares the distances in every block of built-ins, and their capabilities only if they are used.
        let distances =
            [(Capability::ClipDistance, BuiltIn::ClipDistance), (Capability::CullDistance, BuiltIn::CullDistance)];
        let distances =
            distances.into_iter().filter(|(needed, _)| module.declared_capabilities().any(|it| it == *needed));
        let placing = [BuiltIn::Position].into_iter().chain(distances.map(|(_, which)| which));
        let placing: Vec<u32> = placing.filter_map(built_in).flat_map(|scalars: Vec<u32>| scalars).collect();
        let locations = module.locations(variable, ty);
        let (role, scalars) = match &work.options.next_stage_inputs {
            _ if !placing.is_empty() => (Role::Position, placing),
            _ if let Some(scalars) = built_in(BuiltIn::CullPrimitiveEXT) => (Role::Culling, scalars),
            _ if let Some(scalars) = built_in(BuiltIn::FragDepth).filter(|_| work.options.uses_depth) => {
                (Role::Attachment, scalars)
            }
            _ if module.holds_corners(variable) => (Role::Corners, all.collect()),
            _ if locations.is_empty() => continue,
            _ if entry.model == Fragment => (Role::Attachment, kept_scalars(work, variable, &locations, all.end)),
            Some(read) if !locations.iter().any(|location| read.contains(location)) => (Role::Unread, Vec::new()),
            Some(_) if Marked::Varyings.fits(module, ty) => (Role::Varying, all.collect()),
            _ => continue,
        };
        outputs.push(Output { variable, ty, role, scalars });
    }
    Ok(outputs)
}

/// The numbers of the scalars of the part that `indices` pick.
fn scalars_of(module: &Module, ty: Id, indices: impl IntoIterator<Item = u32>) -> Result<std::ops::Range<u32>> {
    let (start, part) = Granularity::Scalars.pick(module, Part::whole(ty), indices)?;
    Ok(start..start.saturating_add(scalar_count(module, part.ty)?.min(MAX_SCALARS)))
}

/// Those of a colour, or of an array of colours, that reach an attachment.
fn kept_scalars(work: &Work, variable: Id, locations: &[u32], scalars: u32) -> Vec<u32> {
    let number = |decoration| work.module.decoration_value(variable, None, decoration).unwrap_or(0);
    let in_each = (scalars / locations.len() as u32).max(1);
    let is_kept = |&scalar: &u32| {
        let channels = locations.get((scalar / in_each) as usize).and_then(|it| work.options.output_channels.get(it));
        channels
            .is_none_or(|channels| channels.unbounded_shr(scalar % in_each + number(Decoration::Component)) & 1 == 1)
    };
    // A blend may use any part of a second source, or none.
    (0..scalars).filter(is_kept).filter(|_| number(Decoration::Index) == 0).collect()
}

/// The variables of `outputs` that some way through the shader may not write all that matters of.
pub(super) fn not_always_written(work: &Work, outputs: &[Output]) -> Result<Vec<Id>> {
    let module = &work.module;
    let mut of_functions = HashMap::<Id, BTreeSet<(Id, u32)>>::default();
    let is_looked_for =
        !outputs.is_empty() && !work.is_stage(ExecutionModel::MeshEXT) && !work.is_stage(ExecutionModel::Geometry);
    for function in is_looked_for.then(|| callees_first(&work.functions())).flatten().unwrap_or_default() {
        let (scope, pointers) = (Scope::new(module, function.id, &function.body), Pointers::of(module, function));
        let code = || function.body.iter().enumerate();
        let returns: Vec<usize> =
            code().filter(|(_, inst)| matches!(inst.op(), Op::Return | Op::ReturnValue)).map(|(at, _)| at).collect();
        let is_unavoidable = |position| returns.iter().all(|&end| scope.dominates(position, end));
        let mut written = BTreeSet::new();
        for (position, inst) in code() {
            let is_to_output = inst.op() == Op::Store && module.storage_class(inst.id(0)) == Some(StorageClass::Output);
            if inst.op() == Op::FunctionCall && is_unavoidable(position) {
                written.extend(of_functions.get(&inst.id(0)).into_iter().flatten());
            } else if is_to_output && is_unavoidable(position) {
                let pointer = pointers.resolve(module, inst.id(0))?;
                let indices = pointer.steps.iter().map(|step| module.fixed_value(step.index)?.try_into().ok());
                let Some(indices) = indices.collect::<Option<Vec<u32>>>() else { continue };
                written
                    .extend(scalars_of(module, module.pointee(pointer.root)?.1, indices)?.map(|it| (pointer.root, it)));
            }
        }
        of_functions.insert(function.id, written);
    }
    let written = work.entries.first().and_then(|entry| of_functions.remove(&entry.function)).unwrap_or_default();
    let lacks_any = |output: &&Output| output.scalars.iter().any(|&it| !written.contains(&(output.variable, it)));
    Ok(outputs.iter().filter(|output| output.role != Role::Culling).filter(lacks_any).map(|it| it.variable).collect())
}

impl Output {
    /// A boolean: whether any scalar that matters is unset. `element` is a word that picks one of a mesh's.
    pub fn is_unset(&self, code: &mut Builder, shadows: &Shadows, element: Option<Id>) -> Result<Id> {
        let mut tests = Vec::new();
        for &scalar in &self.scalars {
            tests.push(self.is_scalar_unset(code, shadows, element, scalar)?);
        }
        Ok(code.any(&tests))
    }

    /// The number of a scalar among all of the variable's.
    pub fn scalar_number(&self, code: &mut Builder, element: Option<Id>, scalar: u32) -> Result<Id> {
        let (scalar, stride) = (code.uint(scalar), scalar_count(code.module, self.ty)?);
        Ok(element.map_or(scalar, |element| code.step(scalar, element, stride)))
    }

    fn is_scalar_unset(&self, code: &mut Builder, shadows: &Shadows, element: Option<Id>, scalar: u32) -> Result<Id> {
        let number = self.scalar_number(code, element, scalar)?;
        let label = shadows.label_at(code, self.variable, number)?;
        Ok(code.test_with(Op::INotEqual, label, 0))
    }

    /// Puts the mark in each scalar of a varying that is unset. Only for generated functions.
    pub fn mark_unset_scalars(&self, code: &mut Builder, shadows: &Shadows, element: Option<Id>) -> Result<()> {
        code.recorder.table.marked_outputs.extend(code.module.locations(self.variable, self.ty));
        let mut pending = vec![([self.variable].into_iter().chain(element).collect::<Vec<Id>>(), self.ty)];
        let mut scalars = self.scalars.iter();
        while let Some((path, ty)) = pending.pop() {
            if let Some(parts) = code.module.part_types(ty)? {
                let part = |(index, ty): (usize, Id)| ([&path[..], &[code.uint(index as u32)]].concat(), ty);
                pending.extend(parts.into_iter().enumerate().rev().map(part));
            } else if let Some(&scalar) = scalars.next() {
                let is_unset = self.is_scalar_unset(code, shadows, element, scalar)?;
                code.when(is_unset, |code| store_mark(code, &path, ty))?;
            }
        }
        Ok(())
    }

    pub fn name(&self, module: &Module) -> Option<String> {
        let of_member = || module.name(self.ty, module.path_to_position(self.variable)?.1);
        module.name(self.variable, None).or_else(of_member).map(str::to_owned)
    }
}
