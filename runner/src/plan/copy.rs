//! A step that copies a buffer, or copies or blits texels.

use super::names::Class;
use super::textures::Texture;
use super::view::View;
use super::{BufferId, Resources, TextureId};
use crate::base::{At, Parsed};
use crate::case::Case;
use crate::format::Target;
use crate::vocabulary::graphics::{FilterMode, TextureViewDimension as Dimension, spelling};

/// From the first to the second.
#[derive(Clone, Copy)]
pub(crate) enum Copying {
    Buffers([BufferId; 2], CopiedBytes),
    Textures([TexelBox; 2]),
    Blit([TexelBox; 2], FilterMode),
}

#[derive(Clone, Copy)]
pub(crate) struct CopiedBytes {
    /// In the source and in the destination.
    pub offsets: [u64; 2],
    pub size: u64,
}

/// Some texels of one level. The third axis is depth, or layers.
#[derive(Clone, Copy)]
pub(crate) struct TexelBox {
    pub texture: TextureId,
    pub level: u32,
    pub origin: [u32; 3],
    pub size: [u32; 3],
}

impl Copying {
    pub(super) fn new(case: &Case, ends @ [from, to]: &[Target; 2], resources: &Resources) -> Parsed<Self> {
        let (copying, is_alike) = if Class::of(case, &from.resource.value) == Some(Class::Texture) {
            let (boxes, [a, b]) = texel_boxes(case, ends, resources)?;
            let shape = |own: TexelBox, texture: &Texture| {
                (own.size, texture.form, texture.is_1d_array, texture.dimension.compatible_texture_dimension())
            };
            (Self::Textures(boxes), shape(boxes[0], a) == shape(boxes[1], b))
        } else {
            if let Some(part) = ends.iter().find(|end| !end.parts.is_empty()) {
                return Err(part.text.problem("a buffer is copied whole, or by its `size` and offsets in bytes"));
            }
            let [a, b] = [BufferId::named(case, &from.resource)?, BufferId::named(case, &to.resource)?];
            let [size, other] = [a, b].map(|id| resources.buffers[id.0].bytes.len() as u64);
            (Self::Buffers([a, b], CopiedBytes { offsets: [0; 2], size }), a != b && size == other)
        };
        let message =
            format!("this must be another resource of the size, format and dimension of `{}`", from.text.value);
        if is_alike { Ok(copying) } else { Err(to.text.problem(message)) }
    }

    pub(super) fn of_bytes(
        case: &Case,
        ends: &[Target; 2],
        (size, offsets): &(At<u64>, [u64; 2]),
        resources: &Resources,
    ) -> Parsed<Self> {
        let ids = [BufferId::named(case, &ends[0].resource)?, BufferId::named(case, &ends[1].resource)?];
        let fits =
            |end: usize| offsets[end].saturating_add(size.value) <= resources.buffers[ids[end].0].bytes.len() as u64;
        let objection = match () {
            () if ids[0] == ids[1] || ends.iter().any(|end| !end.parts.is_empty()) => {
                "`from` and `to` must name two buffers"
            }
            () if size.value == 0 || offsets.iter().chain([&size.value]).any(|bytes| !bytes.is_multiple_of(4)) => {
                "the size and the offsets must be multiples of 4, and the size above 0"
            }
            () if !fits(0) || !fits(1) => "this reaches past the end of a buffer",
            () => return Ok(Self::Buffers(ids, CopiedBytes { offsets: *offsets, size: size.value })),
        };
        Err(size.problem(objection))
    }

    pub(super) fn blit(case: &Case, ends: &[Target; 2], filter: FilterMode, resources: &Resources) -> Parsed<Self> {
        let (boxes, [from, to]) = texel_boxes(case, ends, resources)?;
        let is_flat = |texture: &Texture| texture.dimension != Dimension::D3;
        let objection = match from.form.kind() {
            _ if to.form.format.is_compressed() => "a compressed texture cannot be blitted to".to_owned(),
            kind if kind != to.form.kind() => {
                format!("{} cannot be blitted to {}", spelling(from.form.format), spelling(to.form.format))
            }
            kind if kind != crate::data::NumberKind::Float && filter == FilterMode::Linear => {
                "integers cannot be filtered".to_owned()
            }
            _ if is_flat(from) != is_flat(to) && boxes.iter().any(|own| own.origin[2] + own.size[2] > 1) => {
                "only one end is 3d, so each can have only its first layer or slice; see `dimension`".to_owned()
            }
            _ if is_flat(from) && boxes[0].size[2] != boxes[1].size[2] => {
                format!("this has {} layers, and the other end has {}", boxes[1].size[2], boxes[0].size[2])
            }
            _ => return Ok(Self::Blit(boxes, filter)),
        };
        Err(ends[1].text.problem(objection))
    }
}

impl TexelBox {
    /// Where in `self` the texel `at` of `other` lies, if both are stretched over each other. None if it is not of `other`.
    pub fn matching(&self, other: &Self, at: [u32; 3]) -> Option<[u32; 3]> {
        let along = |axis: usize| {
            let within = at[axis].checked_sub(other.origin[axis]).filter(|&within| within < other.size[axis])?;
            let centre = (f64::from(within) + 0.5) / f64::from(other.size[axis]);
            Some(self.origin[axis] + (centre * f64::from(self.size[axis])) as u32)
        };
        Some([along(0)?, along(1)?, along(2)?])
    }
}

fn texel_boxes<'a>(
    case: &Case,
    [from, to]: &[Target; 2],
    resources: &'a Resources,
) -> Parsed<([TexelBox; 2], [&'a Texture; 2])> {
    let find = |end: &Target| {
        let id = TextureId::named(case, &end.resource)?;
        let texture = &resources.textures[id.0];
        if texture.samples > 1 || texture.form.format.is_depth_stencil_format() {
            return Err(end.text.problem("only colour textures with one sample can be copied"));
        }
        let whole = TexelBox { texture: id, level: 0, origin: [0; 3], size: texture.size };
        if end.parts.is_empty() {
            return Ok(whole);
        } else if texture.form.format.is_compressed() {
            return Err(end.text.problem("a compressed texture is copied whole"));
        }
        let view = View::of(case, end, None, resources)?;
        Ok(view.region().map_or(whole, |it| TexelBox { level: it.level, origin: it.origin, size: it.size, ..whole }))
    };
    let [a, b] = [find(from)?, find(to)?];
    let is_volume = resources.textures[a.texture.0].dimension == Dimension::D3;
    let share_a_layer = is_volume || (a.origin[2] < b.origin[2] + b.size[2] && b.origin[2] < a.origin[2] + a.size[2]);
    if (a.texture, a.level) == (b.texture, b.level) && share_a_layer {
        return Err(to
            .text
            .problem(format!("this must be another resource, level or layer than `{}`", from.text.value)));
    }
    Ok(([a, b], [a, b].map(|own| &resources.textures[own.texture.0])))
}
