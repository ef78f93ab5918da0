//! A tessellation control stage's outputs, which its invocations share. It first fills them with [marks](super::marks).

use super::marks::Marked;
use crate::ir::spirv::{BuiltIn, ExecutionModel, Op, Scope, StorageClass};
use crate::ir::{Id, Module};
use crate::model::Result;
use crate::record::built_in;
use crate::rewrite::{Progress, Work, outline_effect};

/// Those that the evaluation stage reads. A module with several entry points has none.
pub(super) fn marked_patch_outputs(work: &Work) -> Vec<Id> {
    let (module, [entry], Some(read)) = (&work.module, &work.entries[..], &work.options.next_stage_inputs) else {
        return Vec::new();
    };
    let is_marked = |&variable: &Id| {
        entry.model == ExecutionModel::TessellationControl
            && matches!(module.pointee(variable), Ok((StorageClass::Output, ty)) if Marked::Varyings.fits(module, ty))
            && locations(module, variable).iter().any(|location| read.contains(location))
    };
    entry.interface.iter().copied().filter(is_marked).collect()
}

fn locations(module: &Module, variable: Id) -> Vec<u32> {
    let ty = module.type_for_one_vertex(variable).or(module.pointee(variable).ok().map(|(_, ty)| ty));
    ty.map(|ty| module.locations(variable, ty)).unwrap_or_default()
}

pub(crate) fn mark_patches(work: &mut Work) -> Result<Progress> {
    let outputs = marked_patch_outputs(work);
    let Some(entry) = work.entries.first().cloned().filter(|_| !outputs.is_empty()) else {
        return Ok(Progress::Unchanged);
    };
    work.prepend(entry.function, |code| {
        outline_effect(code, [], |code, _| {
            let invocation = built_in(code, &entry, BuiltIn::InvocationId)?[0];
            let is_first = code.test_with(Op::IEqual, invocation, 0);
            for &variable in &outputs {
                code.recorder.table.marked_outputs.extend(locations(code.module, variable));
                match (code.module.type_for_one_vertex(variable), code.module.pointee(variable)?.1) {
                    (Some(element), _) => Marked::Varyings.fill_alone(code, &[variable, invocation], element)?,
                    (None, ty) => code.when(is_first, |code| Marked::Varyings.fill_alone(code, &[variable], ty))?,
                }
            }
            // In this stage a barrier orders the outputs, whatever memory it names.
            let operands = [Scope::Workgroup as u32, Scope::Invocation as u32, 0].map(|word| code.uint(word));
            code.effect(Op::ControlBarrier, &operands);
            Ok(())
        })
    })?;
    Ok(Progress::Changed)
}
