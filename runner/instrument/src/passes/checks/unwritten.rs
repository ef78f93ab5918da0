//! Finds uses of buffer bytes that nothing has given a value, by the word that the host leaves in them.

use crate::analysis::{Effect, Kind, MemoryAccess, Place, scalar_count};
use crate::ir::spirv::{Op, StorageClass};
use crate::ir::{Emitter, Id, Module, Type};
use crate::model::{Check, Result};
use crate::rewrite::{Progress, Work, walk};
use crate::taint::emit_tainted;

/// A load of more scalars than this is not looked into.
const MAX_SCALARS: u32 = 64;

pub(crate) fn run(work: &mut Work) -> Result<Progress> {
    walk::rewrite(work, |code, recorder, place| {
        let inst = place.inst;
        let (Some(result), Effect::Tracked(access)) = (inst.result_id, place.effect(code.module)?) else {
            return Ok(Progress::Unchanged);
        };
        if !may_be_unwritten(code.module, place, &access)
            || place.scope.users(code.module, result).is_empty() && !changes_what_it_reads(place, &access)
        {
            return Ok(Progress::Unchanged);
        }
        let ty = code.module.type_of(result)?;
        if !is_made_of_words(code.module, ty)? || scalar_count(code.module, ty)? > MAX_SCALARS {
            recorder.add_unchecked(
                Check::UnwrittenRead,
                place,
                "only loads of up to 64 scalars of 32 or 64 bits are looked at",
            );
            return Ok(Progress::Unchanged);
        }
        let site =
            recorder.add_access_site(Check::UnwrittenRead, access.kind.access(), place, code.module, &access.pointer);
        emit_tainted(code, recorder, place, site, |code, loaded| {
            let mut lanes = Vec::new();
            hold_the_poison(code, loaded, place.options.poison, &mut lanes).map(|()| lanes)
        })?;
        if changes_what_it_reads(place, &access) {
            // What it makes of the value is in the buffer already.
            recorder.site(site).taint_bit = None;
        }
        Ok(Progress::Changed)
    })
}

fn changes_what_it_reads(place: &Place, access: &MemoryAccess) -> bool {
    access.kind == Kind::AtomicWrite && place.inst.op() != Op::AtomicExchange
}

fn may_be_unwritten(module: &Module, place: &Place, access: &MemoryAccess) -> bool {
    match access.pointer.class {
        StorageClass::PushConstant | StorageClass::PhysicalStorageBuffer => true,
        StorageClass::Uniform | StorageClass::StorageBuffer => {
            module.slot(access.pointer.root).is_none_or(|slot| !place.options.fully_initialized_buffers.contains(&slot))
        }
        _ => false,
    }
}

/// A byte or two would equal the poison by chance.
fn is_made_of_words(module: &Module, ty: Id) -> Result<bool> {
    Ok(match module.ty(ty)? {
        Type::Struct { members } => {
            members.into_iter().try_fold(true, |all, member| is_made_of_words(module, member).map(|own| all && own))?
        }
        Type::Array { element, length } => {
            length.is_some_and(|length| module.fixed_value(length).is_some()) && is_made_of_words(module, element)?
        }
        Type::CooperativeMatrix { .. } => false,
        _ => module.scalar_bytes(ty).is_some_and(|bytes| bytes >= 4),
    })
}

/// Adds a boolean for each scalar of `value`.
fn hold_the_poison(code: &mut Emitter, value: Id, poison: u32, lanes: &mut Vec<Id>) -> Result<()> {
    if let Some(parts) = code.parts(value)? {
        return parts.into_iter().try_for_each(|part| hold_the_poison(code, part, poison, lanes));
    }
    // A bad address is another check's to find.
    if code.module.storage_class(value).is_some() {
        lanes.push(code.module.boolean(false));
        return Ok(());
    }
    let tests: Vec<Id> =
        code.words_of(value)?.into_iter().map(|word| code.test_with(Op::IEqual, word, poison)).collect();
    lanes.push(code.all(&tests));
    Ok(())
}
