//! Accesses to storage textures, whose shadows have a cell for each sample of each texel.

use crate::analysis::{Kind, Place};
use crate::ir::spirv::Op;
use crate::ir::{Id, Module, Pointer};
use crate::model::{Access, Input, Result};
use crate::record::Builder;
use crate::rewrite::{Inside, TexelAccess, compare, descriptors, slot_of};

pub(super) struct TextureAccess {
    pub kind: Kind,
    /// Absent if it does not lead back to one variable.
    pub image: Option<Pointer>,
    pub texel: TexelAccess,
}

impl TextureAccess {
    pub fn of(module: &Module, place: &Place) -> Result<Option<Self>> {
        // What is fetched is a sampled texture, which the same dispatch cannot write.
        let Some(texel) = TexelAccess::of(module, place)?.filter(|_| place.inst.op() != Op::ImageFetch) else {
            return Ok(None);
        };
        let kind = match texel.access {
            Access::Read => Kind::Read,
            Access::Write => Kind::Write,
            Access::Atomic if place.inst.op() == Op::AtomicLoad => Kind::AtomicRead,
            Access::Atomic => Kind::AtomicWrite,
        };
        let image = place.pointers.descriptors_used_by(module, place.inst)?.and_then(|all| all.into_iter().next());
        Ok(Some(Self { kind, image, texel }))
    }
}

/// The word at which the shadow of `image` starts, and a boolean that says whether its descriptor is bound.
pub(super) fn shadow_start(
    code: &mut Builder,
    (place, inside): (&Place, &Inside),
    image: &Pointer,
    cell_words: u32,
) -> Result<(Id, Id)> {
    let slot = slot_of(code.module, image)?;
    let table = code.input(Input::TextureShadows { slot, cell_words })?;
    let row = descriptors::safe_index(code, (place, inside), image)?;
    let is_bound = match image.descriptor_step() {
        Some(step) => {
            let count = descriptors::count(code, place, image)?;
            compare(code, inside.get(step.index), count)?.1
        }
        None => code.module.boolean(true),
    };
    let entry = code.step(table, row, 1);
    Ok((code.read_record(entry)?, is_bound))
}
