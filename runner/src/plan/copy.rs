//! A step that copies all of one resource to another.

use super::names::Class;
use super::{BufferId, Resources, TextureId};
use crate::base::Parsed;
use crate::case::Case;
use crate::format::CopyEnds;

#[derive(Clone, Copy)]
pub(crate) enum Copying {
    Buffers([BufferId; 2]),
    /// Their first levels.
    Textures([TextureId; 2]),
}

impl Copying {
    pub(super) fn new(case: &Case, CopyEnds { from, to }: &CopyEnds, resources: &Resources) -> Parsed<Self> {
        let (copying, is_alike) = if Class::of(case, &from.value) == Some(Class::Texture) {
            let ids = [TextureId::named(case, from)?, TextureId::named(case, to)?];
            let [a, b] = ids.map(|id| &resources.textures[id.0]);
            if [a, b].iter().any(|texture| texture.samples > 1 || texture.form.format.is_depth_stencil_format()) {
                return Err(from.problem("only colour textures with one sample can be copied"));
            }
            (
                Self::Textures(ids),
                (a.size, a.form, a.dimension.compatible_texture_dimension())
                    == (b.size, b.form, b.dimension.compatible_texture_dimension()),
            )
        } else {
            let ids = [BufferId::named(case, from)?, BufferId::named(case, to)?];
            (Self::Buffers(ids), resources.buffers[ids[0].0].bytes.len() == resources.buffers[ids[1].0].bytes.len())
        };
        if is_alike && from.value != to.value {
            Ok(copying)
        } else {
            Err(to.problem(format!("this must be another resource of the size and format of `{}`", from.value)))
        }
    }
}
