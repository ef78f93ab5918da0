//! Finds uses of buffer bytes and push constants that nothing has given a value.
//!
//! Such bytes hold the poison, so a comparison rules most loads out. That is all of the approximate check. The exact one
//! also notes each write in the host's bitmaps, and looks there.

use crate::analysis::{Effect, Kind, MemoryAccess, Place, can_be_taken_apart};
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Id, Module};
use crate::model::{Check, Result};
use crate::record::Builder;
use crate::rewrite::written::{MAX_SCALARS, are_unwritten, equal_the_poison, mark_written};
use crate::rewrite::{Progress, Work, walk};
use crate::taint::emit_tainted;

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    let is_exact = !work.options.approximates(Check::UnwrittenRead);
    walk::rewrite(work, |code, place| {
        let Effect::Tracked(access) = place.effect(code.module)? else { return Ok(Progress::Unchanged) };
        let progress = match place.inst.result_id {
            Some(result) if may_be_unwritten(code.module, place, &access) => check_read(code, place, &access, result)?,
            _ => Progress::Unchanged,
        };
        if is_exact && access.is_to_a_buffer() && matches!(access.kind, Kind::Write | Kind::AtomicWrite) {
            mark_written(code, place, &access)?;
        }
        Ok(progress)
    })
}

fn check_read(code: &mut Builder, place: &Place, access: &MemoryAccess, result: Id) -> Result<Progress> {
    let changes_what_it_reads = access.kind == Kind::AtomicWrite && place.inst.op() != Op::AtomicExchange;
    let is_used = changes_what_it_reads || !place.scope.users(code.module, result).is_empty();
    if !is_used || code.module.storage_class(result).is_some() {
        return Ok(Progress::Unchanged);
    }
    if !can_be_taken_apart(code.module, code.module.type_of(result)?, MAX_SCALARS) {
        code.recorder.add_unchecked(Check::UnwrittenRead, place, "only loads of up to 64 scalars are looked at");
        return Ok(Progress::Unchanged);
    }
    let site =
        code.recorder.add_access_site(Check::UnwrittenRead, access.kind.access(), place, code.module, &access.pointer);
    let is_approximate = place.options.approximates(Check::UnwrittenRead);
    code.recorder.site(site).is_approximate = is_approximate;
    // Before an atomic, since the next invocation's marks the word as written.
    let unwritten = (!is_approximate).then(|| are_unwritten(code, place, access)).transpose()?;
    emit_tainted(code, place, site, |code, loaded| {
        let poisoned = equal_the_poison(code, loaded, place.options.poison)?;
        let Some(unwritten) = unwritten else { return Ok(poisoned) };
        Ok(poisoned.into_iter().zip(unwritten).map(|both| code.all(&<[Id; 2]>::from(both))).collect())
    })?;
    if changes_what_it_reads {
        // What it makes of the value is in the buffer already.
        code.recorder.site(site).taint_bit = None;
    }
    code.recorder.taint_sources.unwritten_bits |= code.recorder.site(site).taint_bit.map_or(0, |bit| 1 << bit);
    Ok(Progress::Changed)
}

fn may_be_unwritten(module: &Module, place: &Place, access: &MemoryAccess) -> bool {
    match access.pointer.class {
        StorageClass::PushConstant => !place.options.push_is_fully_initialized,
        StorageClass::PhysicalStorageBuffer => !place.options.addressed_are_fully_initialized,
        StorageClass::Uniform | StorageClass::StorageBuffer => {
            module.slot(access.pointer.root).is_none_or(|slot| !place.options.fully_initialized_buffers.contains(&slot))
        }
        _ => false,
    }
}
