//! Each variable's descriptors, checked against what the shader declares. wgpu does not do that
//! for SPIR-V that it passes through, and a driver may crash on a mismatch.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use shadecheck_instrument::{Descriptor, Slot};

use super::names::sampler_named;
use super::wiring::Wire;
use super::{BoundKernel, BufferId, BufferRange, Resources, SceneId, TextureId, TextureView};
use crate::base::{Parsed, Span};
use crate::case::{BindSpec, Case, Sampler};
use crate::data::{NumberKind, TexelForm};
use crate::shader::{ArrayLength, BufferKind, Image, ImageUse, Kernel, ResourceKind};
use crate::vocabulary::Format;
use crate::vocabulary::graphics::{
    StorageTextureAccess, TextureFormat, TextureUsages, TextureViewDimension as Dimension, spelling,
};

/// Far more than programs use. A render pass lists every index below the highest.
const MAX_INPUT_ATTACHMENTS: u32 = 256;

#[derive(Clone, Debug)]
pub(crate) struct Binding {
    /// The slot that the shader declares.
    pub slot: Slot,
    /// For the sampler of a combined image sampler, the slot of the two together.
    pub split_from: Option<Slot>,
    pub label: String,
    pub span: Span,
    pub kind: BindingKind,
    /// For an array, its length in the layout. Fewer items may be bound.
    pub count: Option<u32>,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item {
    Buffer(BufferRange),
    Texture(TextureView),
    Sampler(Sampler),
    Scene(SceneId),
}

/// How a shader uses a binding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BindingKind {
    Buffer(BufferKind),
    Texture {
        numbers: NumberKind,
        is_depth: bool,
        dimension: Dimension,
        is_multisampled: bool,
    },
    StorageTexture {
        access: StorageTextureAccess,
        format: Format,
        dimension: Dimension,
    },
    /// A uniform one has no access.
    TexelBuffer {
        access: Option<StorageTextureAccess>,
    },
    InputAttachment {
        index: u32,
    },
    Sampler {
        compares: bool,
    },
    Scene {
        returns_vertices: bool,
    },
}

impl BindingKind {
    pub fn is_writable(self) -> bool {
        self == Self::Buffer(BufferKind::ReadWrite)
            || matches!(self, Self::StorageTexture { access, .. } | Self::TexelBuffer { access: Some(access) } if access != StorageTextureAccess::ReadOnly)
    }
}

impl Binding {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.items.iter().any(|own| other.items.iter().any(|its| own.overlaps(its)))
    }

    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        self.items.iter().filter_map(Item::buffer)
    }

    pub fn views(&self) -> impl Iterator<Item = &TextureView> {
        self.items.iter().filter_map(Item::view)
    }

    /// Whether it has a sampler that interpolates, and does not compare.
    pub fn filters(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Sampler(sampler) if sampler.filters_values()))
    }
}

impl Item {
    pub fn buffer(&self) -> Option<BufferId> {
        if let Self::Buffer(range) = self { Some(range.buffer) } else { None }
    }

    pub fn view(&self) -> Option<&TextureView> {
        if let Self::Texture(view) = self { Some(view) } else { None }
    }

    /// Whether the two have any byte or texel in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Buffer(a), Self::Buffer(b)) => {
                a.buffer == b.buffer && a.offset < b.offset + b.size && b.offset < a.offset + a.size
            }
            (Self::Texture(a), Self::Texture(b)) => a.overlaps(b),
            _ => false,
        }
    }

    /// What the checks hold indices and coordinates to.
    pub fn descriptor(&self, resources: &Resources) -> Descriptor {
        match self {
            Self::Buffer(range) if range.texels.is_some() => Descriptor::Texture {
                // Two views have the same texels only if all of these agree.
                identity: BuildHasherDefault::<DefaultHasher>::new().hash_one((
                    range.buffer.0,
                    range.offset,
                    range.texel_size(),
                )) as usize,
                first_layer: 0,
                size: [range.texel_count().try_into().unwrap_or(u32::MAX), 1, 1],
                levels: 1,
                samples: 1,
            },
            Self::Buffer(range) => {
                Descriptor::Buffer { identity: range.buffer.0, offset: range.offset, bytes: range.size }
            }
            // Neither has anything to measure.
            Self::Sampler(_) | Self::Scene(_) => Descriptor::Sampler,
            Self::Texture(view) => {
                let texture = &resources.textures[view.texture.0];
                let [width, height, depth] = texture.level_size(view.levels.start);
                let depth = if view.dimension == Dimension::D3 { depth } else { view.layers.len() as u32 };
                Descriptor::Texture {
                    // No texture has as many levels as its size has bits.
                    identity: view.texture.0 * u32::BITS as usize + view.levels.start as usize,
                    first_layer: view.layers.start,
                    size: [width, height, depth],
                    levels: view.levels.len() as u32,
                    samples: texture.samples,
                }
            }
        }
    }
}

/// Sizes each binding, and notes in `resources` how this step sees them.
pub(super) fn bind(
    case: &Case,
    kernels: &[Rc<Kernel>],
    wires: &[Vec<Wire>],
    resources: &mut Resources,
) -> Parsed<Vec<BoundKernel>> {
    let mut stages = Vec::new();
    // Backwards, so that of several variables the first decides how a buffer is viewed.
    for (kernel, wires) in kernels.iter().zip(wires).rev() {
        let unsized_lists = wires.iter().filter(|wire| wire.resource.array == Some(ArrayLength::Unsized));
        let unsized_count = unsized_lists.map(|wire| wire.items.len() as u32).max();
        let mut bindings = Vec::new();
        for wire in wires.iter().rev() {
            bindings.splice(0..0, Binder { case, wire, resources }.bindings(unsized_count)?);
        }
        stages.insert(0, BoundKernel { kernel: kernel.clone(), bindings, unsized_count });
    }
    Ok(stages)
}

struct Binder<'a> {
    case: &'a Case,
    wire: &'a Wire,
    resources: &'a mut Resources,
}

impl Binder<'_> {
    /// One binding, or two for a combined image sampler.
    fn bindings(&mut self, unsized_count: Option<u32>) -> Parsed<Vec<Binding>> {
        let Wire { resource, items, .. } = self.wire;
        let count = resource
            .array
            .and_then(|length| if let ArrayLength::Sized(count) = length { Some(count) } else { unsized_count });
        let room = count.unwrap_or(1);
        if let Some(surplus) = items.get(room as usize) {
            return Err(surplus.resource.problem(format!("`{}` has room for only {room}", resource.label())));
        }
        let mut bindings = vec![self.binding(count, Self::item)?];
        if let Some(Image { usage: ImageUse::Combined { compares }, kind, .. }) = resource.kind.image() {
            let slot = Slot { set: u32::MAX - resource.slot.set, ..resource.slot };
            let samplers =
                self.binding(count, |binder, spec| binder.sampler(spec.sampler.as_ref(), spec, Some(*compares)))?;
            if samplers.filters() && *kind != NumberKind::Float {
                let name = &items[0].resource;
                return Err(
                    name.problem(format!("the texture `{}` holds integers, which cannot be filtered", name.value))
                );
            }
            bindings.push(Binding { slot, split_from: Some(resource.slot), ..samplers });
        } else if let Some(sampler) = items.iter().find_map(|item| item.sampler.as_ref()) {
            return Err(sampler.problem(format!("`{}` is not a combined image sampler", resource.label())));
        }
        Ok(bindings)
    }

    fn binding(
        &mut self,
        count: Option<u32>,
        item: impl Fn(&mut Self, &BindSpec) -> Parsed<(BindingKind, Item)>,
    ) -> Parsed<Binding> {
        let Wire { resource, items: specs, .. } = self.wire;
        let (kind, first) = item(self, &specs[0])?;
        let mut items = vec![first];
        for spec in &specs[1..] {
            let (own, next) = item(self, spec)?;
            if own != kind {
                return Err(spec.resource.problem("this is of another kind than those before it in the array"));
            }
            items.push(next);
        }
        Ok(Binding {
            slot: resource.slot,
            split_from: None,
            label: resource.label(),
            span: specs[0].resource.span.clone(),
            kind,
            count,
            items,
        })
    }

    fn item(&mut self, spec: &BindSpec) -> Parsed<(BindingKind, Item)> {
        match &self.wire.resource.kind {
            ResourceKind::Buffer { .. } if spec.format.is_some() => Err(spec
                .resource
                .problem(format!("`{}` is no texel buffer, so it takes no `format`", self.wire.resource.label()))),
            &ResourceKind::TexelBuffer { kind, format, access } => {
                let range = self.texels(spec, kind, format)?;
                self.resources.buffers[range.buffer.0].stores_texels |= access.is_some();
                Ok((BindingKind::TexelBuffer { access }, Item::Buffer(range)))
            }
            ResourceKind::Buffer { kind, min_binding, .. } => {
                Ok((BindingKind::Buffer(*kind), Item::Buffer(self.range(spec, *min_binding)?)))
            }
            ResourceKind::Image(image) => self.texture(spec, image),
            ResourceKind::Sampler { compares } => self.sampler(Some(&spec.resource), spec, *compares),
            &ResourceKind::Scene { returns_vertices } => {
                Ok((BindingKind::Scene { returns_vertices }, Item::Scene(SceneId::named(self.case, &spec.resource)?)))
            }
            ResourceKind::Unsupported(what) => Err(spec.resource.problem(format!("this cannot be bound as {what}"))),
        }
    }

    fn range(&mut self, spec: &BindSpec, min_binding: usize) -> Parsed<BufferRange> {
        let BindSpec { resource: name, offset, size, .. } = spec;
        let id = BufferId::named(self.case, name)?;
        let buffer = &mut self.resources.buffers[id.0];
        let whole = buffer.bytes.len() as u64;
        let size = size.unwrap_or(whole.saturating_sub(*offset));
        if offset.saturating_add(size) > whole {
            return Err(
                name.problem(format!("{size} bytes at offset {offset} do not fit in this buffer of {whole} bytes"))
            );
        }
        let blocks = self.wire.resource.used_blocks();
        let is_measured = blocks.iter().any(|block| block.length_is_read);
        let layout = self.wire.layout().and_then(|layout| layout.as_ref().ok());
        // Where SPIR-V goes through naga, a block counts with its padding and one element.
        let as_naga_counts = layout
            .filter(|_| !is_measured)
            .map_or(0, |layout| layout.clone().with_runtime_len(1).size().next_multiple_of(16));
        let padded_size = size.max(min_binding.max(as_naga_counts) as u64).max(1).next_multiple_of(4);
        let texels = self.wire.texel_format(spec);
        let mut range =
            BufferRange { buffer: id, offset: *offset, size, padded_size, is_padding_visible: false, texels };
        for block in &blocks {
            let Ok(layout) = &block.layout else { continue };
            // Only an index into a runtime-sized array is checked against what is bound, so the rest must fit.
            if size < layout.extent() as u64 {
                let label = block.names.first().cloned().unwrap_or_else(|| self.wire.resource.label());
                return Err(
                    name.problem(format!("`{label}` takes {} bytes, but only {size} are bound", layout.extent()))
                );
            }
            let length = |size: u64| layout.fitted_to(size as usize).runtime_array().map(|(_, array)| array.len);
            range.is_padding_visible |= block.length_is_read && length(size) != length(padded_size);
            buffer.note_view(*offset, layout);
        }
        buffer.note_binding(range, layout);
        Ok(range)
    }

    /// `kind` and `declared` are what the shader says of them.
    fn texels(&mut self, spec: &BindSpec, kind: NumberKind, declared: Option<TextureFormat>) -> Parsed<BufferRange> {
        let (range, label) = (self.range(spec, 0)?, self.wire.resource.label());
        let objection = match range.texels {
            None => format!(
                "give its format, as in `bind.{label} = {{ buffer = \"{}\", format = \"r32float\" }}`",
                spec.resource.value
            ),
            Some(format) if format.is_compressed() || !format.has_color_aspect() => {
                format!("it cannot be {}", spelling(format))
            }
            Some(format) if let Some(declared) = declared.filter(|&declared| format != declared) => {
                format!("the shader declares it as {}, and not {}", spelling(declared), spelling(format))
            }
            Some(format) if TexelForm::of(format).kind() != kind => {
                format!("it is read as {}, and not {}", kind.name(), spelling(format))
            }
            Some(_) if range.size == 0 || !range.size.is_multiple_of(range.texel_size()) => {
                format!("{} bytes are not one or more texels of {}", range.size, range.texel_size())
            }
            Some(_) => return Ok(range),
        };
        Err(spec.resource.problem(format!("`{label}` is a texel buffer: {objection}")))
    }

    fn sampler(
        &self,
        name: Option<&crate::base::At<String>>,
        spec: &BindSpec,
        compares: Option<bool>,
    ) -> Parsed<(BindingKind, Item)> {
        let sampler = name.map_or(Ok(Sampler::DEFAULT), |name| sampler_named(self.case, name))?;
        if let Some(needed) = compares.filter(|&needed| needed != sampler.compare.is_some()) {
            let label = self.wire.resource.label();
            let with = if needed { "with" } else { "without" };
            return Err(name.unwrap_or(&spec.resource).problem(format!("`{label}` needs a sampler {with} `compare`")));
        }
        Ok((BindingKind::Sampler { compares: sampler.compare.is_some() }, Item::Sampler(sampler)))
    }

    fn texture(&mut self, spec: &BindSpec, image: &Image) -> Parsed<(BindingKind, Item)> {
        let id = TextureId::named(self.case, &spec.resource)?;
        let texture = &mut self.resources.textures[id.0];
        let is_sampled = matches!(image.usage, ImageUse::Sampled | ImageUse::Combined { .. });
        if spec.swizzle.is_some() && !is_sampled {
            return Err(spec.resource.problem("only a sampled texture has a `swizzle`"));
        }
        let is_input = matches!(image.usage, ImageUse::InputAttachment { .. });
        // Each layer that is drawn to reads its own of an input attachment.
        let has_layers = is_input && spec.layer.as_ref().map_or(texture.layers() > 1, |layers| layers.len() > 1);
        let view_dimension = if has_layers { Dimension::D2Array } else { image.dimension };
        let mut view = texture.view(id, spec, view_dimension, !is_sampled)?;
        let format = view.format;
        view.is_stencil = format.has_stencil_aspect() && image.kind == NumberKind::Unsigned;
        let kind = if view.is_stencil { NumberKind::Unsigned } else { TexelForm::of(format).kind() };
        let is_square = texture.size[0] == texture.size[1];
        let layers = view.layers.len();
        let has_dimension = match (view_dimension, texture.dimension) {
            (Dimension::D1 | Dimension::D3, own) | (_, own @ (Dimension::D1 | Dimension::D3)) => {
                own == view_dimension && spec.layer.is_none()
            }
            (Dimension::D2, _) => layers == 1,
            (Dimension::D2Array, _) => true,
            (Dimension::Cube, _) => is_square && layers == 6,
            (Dimension::CubeArray, _) => is_square && layers % 6 == 0,
        };
        let declared = if let ImageUse::Storage { format, .. } = image.usage { format } else { None };
        let samples = |many: bool| if many { "multisampled" } else { "not multisampled" }.to_owned();
        let mismatch = match declared {
            _ if texture.is_1d_array && !image.is_1d_array => Some((spelling(view_dimension), "a 1d array".to_owned())),
            _ if !has_dimension => Some((spelling(view_dimension), spelling(texture.dimension))),
            _ if image.is_multisampled != (texture.samples > 1) => {
                Some((samples(image.is_multisampled), samples(!image.is_multisampled)))
            }
            _ if format.is_compressed() && !is_sampled => Some((
                if is_input { "an input attachment" } else { "a storage texture" }.to_owned(),
                "compressed".to_owned(),
            )),
            Some(declared) if format != declared => Some((spelling(declared), spelling(format))),
            _ if image.is_depth && !format.has_depth_aspect() => Some(("a depth texture".to_owned(), spelling(format))),
            _ if image.kind != kind => Some((format!("read as {}", image.kind.name()), spelling(format))),
            _ => None,
        };
        if let Some((wanted, found)) = mismatch {
            let name = &texture.name;
            let label = self.wire.resource.label();
            return Err(spec
                .resource
                .problem(format!("the texture `{name}` is {found}, but the shader's `{label}` is {wanted}")));
        }
        let kind = match image.usage {
            ImageUse::Storage { access, .. } => {
                BindingKind::StorageTexture { access, format, dimension: view_dimension }
            }
            ImageUse::InputAttachment { index } if index >= MAX_INPUT_ATTACHMENTS => {
                return Err(spec
                    .resource
                    .problem(format!("an input attachment's index must be under {MAX_INPUT_ATTACHMENTS}")));
            }
            ImageUse::InputAttachment { index } => BindingKind::InputAttachment { index },
            _ => BindingKind::Texture {
                numbers: kind,
                is_depth: image.is_depth,
                dimension: view_dimension,
                is_multisampled: image.is_multisampled,
            },
        };
        texture.usage |= match image.usage {
            ImageUse::Storage { access: StorageTextureAccess::Atomic, .. } => {
                TextureUsages::STORAGE_BINDING | TextureUsages::STORAGE_ATOMIC
            }
            ImageUse::Storage { .. } => TextureUsages::STORAGE_BINDING,
            _ => TextureUsages::TEXTURE_BINDING,
        };
        texture.is_input_attachment |= is_input;
        texture.viewed_as.get_or_insert(view_dimension);
        Ok((kind, Item::Texture(view)))
    }
}
