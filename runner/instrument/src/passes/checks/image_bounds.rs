//! Checks the descriptor that an image instruction uses, and the texel that it names.
//!
//! Sampling needs its neighbours' derivatives, so it stays where it is: it is given a descriptor
//! that exists, and its result is dropped afterwards. What names a texel is guarded instead.

use crate::analysis::Place;
use crate::ir::spirv::Op;
use crate::ir::{Id, Pointer, Pointers};
use crate::model::{Access, Check, Result};
use crate::record::Builder;
use crate::rewrite::{
    Progress, TexelAccess, Work, clamped, descriptors, guard, needs_guard, outline, outline_word, unproved_index, walk,
};

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    if !work.module.globals().iter().any(|inst| matches!(inst.op(), Op::TypeImage | Op::TypeSampler)) {
        return Ok(Progress::Unchanged);
    }
    walk::rewrite(work, |code, place| {
        let inst = place.inst;
        if Pointers::makes_handle(code.module, inst) || inst.op() == Op::ImageTexelPointer {
            return pick_a_bound_descriptor(code, place);
        }
        if code.module.is_debug_info(inst) {
            return Ok(Progress::Unchanged);
        }
        let texel = TexelAccess::of(code.module, place)?;
        let pointers = match place.pointers.descriptors_used_by(code.module, inst)? {
            Some(pointers) if inst.result_id.is_none_or(|id| !code.module.is_handle(id)) => pointers,
            _ => {
                let reason = "the image does not lead back to one variable";
                code.recorder.add_unchecked(Check::DescriptorOutOfBounds, place, reason);
                if texel.is_some() {
                    code.recorder.add_unchecked(Check::TexelOutOfBounds, place, reason);
                }
                return Ok(Progress::Unchanged);
            }
        };
        match texel {
            Some(texel) if place.wants(Check::TexelOutOfBounds) || needs_guard(code.module, place, &pointers) => {
                guard_texel(code, place, &pointers, &texel)?;
            }
            None if inst.op() != Op::FunctionCall && needs_guard(code.module, place, &pointers) => {
                filter_result(code, place, &pointers)?;
            }
            _ => return Ok(Progress::Unchanged),
        }
        Ok(Progress::Changed)
    })
}

fn pick_a_bound_descriptor(code: &mut Builder, place: &Place) -> Result<Progress> {
    let inst = place.inst;
    if !place.wants(Check::DescriptorOutOfBounds) || !code.module.is_pointer(inst.id(0)) {
        return Ok(Progress::Unchanged);
    }
    let pointer = place.pointers.resolve(code.module, inst.id(0))?;
    let Some(index) = unproved_index(code.module, place, &pointer).filter(|_| code.module.slot(pointer.root).is_some())
    else {
        return Ok(Progress::Unchanged);
    };
    let safe = clamped(code, place, &pointer, index)?;
    let mut redirected = inst.clone();
    redirected.operands[0] = code.chain(&pointer, &[pointer.root, safe]).operand();
    code.push(redirected);
    Ok(Progress::Changed)
}

fn filter_result(code: &mut Builder, place: &Place, pointers: &[Pointer]) -> Result<()> {
    let inst = place.inst;
    let Some(ty) = inst.result_type else {
        code.recorder.add_unchecked(
            Check::DescriptorOutOfBounds,
            place,
            "the instruction is not a known use of an image",
        );
        code.push(inst.clone());
        return Ok(());
    };
    // lavapipe 25.3 and later can crash on a branch that follows a sample through a non-uniform
    // index, even in a shader with no checks. So the branch comes first, and only a choice after.
    let is_bound = outline_word(code, pointers.iter().flat_map(Pointer::parts), |code, inside| {
        let comparisons = descriptors::comparisons(code, (place, Access::Read), pointers, |id| inside.get(id))?;
        let no = code.uint(0);
        guard(code, &comparisons, Some(no), |code| Ok(Some(code.uint(1))))
    })?;
    let is_bound = code.test_with(Op::INotEqual, is_bound, 0);
    let raw = code.value_with(inst.op(), ty, inst.operands.clone());
    let kept = code.value_or_zero(is_bound, raw)?;
    code.define(inst.result_id.unwrap_or(Id::NONE), Op::CopyObject, ty, &[kept]);
    Ok(())
}

fn guard_texel(code: &mut Builder, place: &Place, pointers: &[Pointer], texel: &TexelAccess) -> Result<()> {
    let inst = place.inst;
    let own = inst
        .ids()
        .skip(1)
        .chain(place.pointers.texel_pointer(inst).into_iter().flat_map(|pointer| pointer.ids().skip(1)));
    let needed: Vec<Id> = pointers.iter().flat_map(Pointer::parts).chain(own).collect();
    outline(code, inst, needed, |code, inside| {
        let comparisons = descriptors::comparisons(code, (place, texel.access), pointers, |id| inside.get(id))?;
        let zero = inst.result_type.map(|ty| code.module.zero(ty));
        guard(code, &comparisons, zero, |code| {
            let check = place
                .wants(Check::TexelOutOfBounds)
                .then(|| texel.check(code, place, &pointers[0], inside))
                .transpose()?;
            let mut access = |code: &mut Builder| {
                inside.rebuild_handle(code, place.pointers, inst.id(0))?;
                Ok(inside.repeat(code, inst))
            };
            let Some(check) = check else { return access(code) };
            let site =
                code.recorder.add_access_site(Check::TexelOutOfBounds, texel.access, place, code.module, &pointers[0]);
            code.if_else(check.in_range, access, |code| code.report(site, &check.detail).map(|()| zero))
        })
    })
}
