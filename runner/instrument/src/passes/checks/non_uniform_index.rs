//! Checks that a descriptor index which is not marked `NonUniform` is the same in all of a
//! subgroup's invocations that use it.

use crate::analysis::Place;
use crate::ir::spirv::{Op, Scope, StorageClass};
use crate::ir::{Id, Module, Pointer, Pointers, Type};
use crate::model::{Check, Result};
use crate::record::{Builder, Recorder};
use crate::rewrite::{Progress, Work, outline_effect, walk};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let module = &work.module;
    let is_array = |variable| {
        module.pointee(variable).and_then(|(_, ty)| module.ty(ty)).is_ok_and(|ty| matches!(ty, Type::Array { .. }))
    };
    if !module.variables().any(|(id, _)| module.slot(id).is_some() && is_array(id)) {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, place| {
        if place.inst.op() == Op::DemoteToHelperInvocation {
            code.note_demotion();
        }
        let pointers = used_pointers(code.module, code.recorder, place)?;
        let steps = pointers.iter().filter(|pointer| !pointer.non_uniform).filter_map(Pointer::descriptor_step);
        let mut indices: Vec<Id> = steps.map(|step| step.index).filter(|&id| !code.module.is_global(id)).collect();
        indices.dedup();
        if indices.is_empty() {
            return Ok(Progress::Unchanged);
        }
        code.push(place.inst.clone());
        indices.into_iter().try_for_each(|index| vote(code, place, index)).map(|()| Progress::Changed)
    })
}

/// The pointers through which the instruction reaches a resource.
fn used_pointers(module: &Module, recorder: &mut Recorder, place: &Place) -> Result<Vec<Pointer>> {
    let inst = place.inst;
    let only_prepares =
        Pointers::is_link(inst) || Pointers::makes_handle(module, inst) || inst.op() == Op::ImageTexelPointer;
    if only_prepares
        || inst.op() == Op::FunctionCall
        || matches!(inst.op(), Op::ReturnValue | Op::Phi)
        || module.is_debug_info(inst)
    {
        return Ok(Vec::new());
    }
    let mut pointers = place.pointers.descriptors_used_by(module, inst)?.unwrap_or_else(|| {
        recorder.add_unchecked(Check::NonUniformIndex, place, "the image does not lead back to one variable");
        Vec::new()
    });
    for id in inst.ids().filter(|&id| module.is_pointer(id)) {
        let mut pointer = place.pointers.resolve(module, id)?;
        pointer.non_uniform |= inst.op() == Op::Load && inst.result_id.is_some_and(|id| module.is_non_uniform(id));
        pointers.extend((pointer.class != StorageClass::UniformConstant).then_some(pointer));
    }
    Ok(pointers)
}

fn vote(code: &mut Builder, place: &Place, index: Id) -> Result<()> {
    let site = code.recorder.add_site(Check::NonUniformIndex, None, place);
    outline_effect(code, [index], |code, inside| {
        // On some drivers helper lanes vote, with indices that no pixel uses.
        let is_real = code.is_not_helper()?;
        code.when(is_real, |code| {
            let scope = code.uint(Scope::Subgroup as u32);
            let index = code.low_word(inside.get(index))?;
            let agree = code.test(Op::GroupNonUniformAllEqual, &[scope, index]);
            let differ = code.test(Op::LogicalNot, &[agree]);

            code.when(differ, |code| code.report(site, &[index]))
        })
    })
}
