//! Whether an adapter can make a case's resources, and bind and draw to them as it asks.

use wgpu::{
    BindingType, BufferBindingType, Features, StorageTextureAccess, TextureFormatFeatureFlags as Flags, TextureUsages,
};

use super::admit::{Admission, at_most, bound_at, lacking};
use super::texture::{full_usage, is_beyond_wgpu};
use super::{Entry, EntryContents, Gpu, Program};
use crate::plan::{Binding, BoundKernel, Draw, Item, Region, Resources, Texture};
use crate::vocabulary::graphics::{TextureViewDimension as Dimension, spelling};
use crate::vocabulary::{Backend, Feature, Stage};

impl Gpu {
    pub(super) fn admit_wgpu_features(&self, needed: Features, what: &str) -> Admission {
        let missing =
            (needed - self.features).iter_names().next().map(|(name, _)| name.to_lowercase().replace('_', "-"));
        missing.map_or(Ok(()), |name| Err(format!("the adapter lacks `{name}`, for {what}")))
    }

    pub(crate) fn admit_resources(&self, Resources { buffers, textures, geometries, scenes }: &Resources) -> Admission {
        for scene in scenes {
            self.admit_features([Feature::RayQueries])?;
            at_most("instances in a scene", scene.instances.len() as u64, self.limits.max_tlas_instance_count)?;
        }
        for geometry in geometries.iter().filter(|_| !scenes.is_empty()) {
            at_most(
                "primitives in a geometry",
                geometry.primitive_count() as u64,
                self.limits.max_blas_primitive_count,
            )?;
        }
        self.admit_features(buffers.iter().any(|buffer| buffer.is_addressed).then_some(Feature::BufferAddresses))?;
        buffers
            .iter()
            .try_for_each(|buffer| at_most("bytes in a buffer", buffer.padded_size, self.limits.max_buffer_size))?;
        textures.iter().try_for_each(|texture| {
            self.admit_texture(texture).map_err(|reason| format!("{reason}: see the texture `{}`", texture.name))
        })
    }

    fn admit_texture(&self, texture: &Texture) -> Admission {
        let limits = &self.limits;
        let format = texture.form.format;
        let [width, height, depth] = texture.size;
        match texture.dimension {
            Dimension::D1 => at_most("texels along a side", width, limits.max_texture_dimension_1d),
            Dimension::D3 => {
                at_most("texels along a side", width.max(height).max(depth), limits.max_texture_dimension_3d)
            }
            _ => at_most("texels along a side", width.max(height), limits.max_texture_dimension_2d),
        }?;
        at_most("layers", texture.layers(), limits.max_texture_array_layers)?;
        self.admit_wgpu_features(format.required_features(), &spelling(format))?;
        if format.is_compressed() && texture.dimension == Dimension::D3 {
            let sliced = match format {
                _ if format.is_bcn() => Features::TEXTURE_COMPRESSION_BC_SLICED_3D,
                _ if format.is_astc() => Features::TEXTURE_COMPRESSION_ASTC_SLICED_3D,
                _ => return Err(format!("wgpu has no 3d textures of {}", spelling(format))),
            };
            self.admit_wgpu_features(sliced, "a compressed 3d texture")?;
        }
        if self.adapter.backend == Backend::Gl && (texture.samples > 1 || texture.dimension == Dimension::D1) {
            return Err("the adapter lacks 1d and multisampled textures that work under OpenGL".to_owned());
        }
        let features = self.format_features(format);
        if is_beyond_wgpu(texture) {
            self.raw_device().map_err(|lack| format!("{lack}, for such uses of a texture"))?;
        } else if !texture.view_formats.is_empty() && !self.downlevel.contains(wgpu::DownlevelFlags::VIEW_FORMATS) {
            return Err("the adapter lacks views in another format".to_owned());
        }
        // A view's format may have a use that the texture's own has not.
        let formats = texture.view_formats.iter().filter(|_| is_beyond_wgpu(texture));
        let allowed =
            formats.fold(features.allowed_usages, |all, &other| all | self.format_features(other).allowed_usages);
        let missing = full_usage(texture) - allowed;
        let what = match missing {
            _ if missing.contains(TextureUsages::RENDER_ATTACHMENT) => "rendering to".to_owned(),
            _ if missing.intersects(TextureUsages::STORAGE_BINDING | TextureUsages::STORAGE_ATOMIC) => {
                "such storage textures of".to_owned()
            }
            _ if !missing.is_empty() => "textures of".to_owned(),
            _ if !features.flags.sample_count_supported(texture.samples) => format!("{} samples of", texture.samples),
            _ => return Ok(()),
        };
        Err(format!("the adapter lacks {what} {}", spelling(format)))
    }

    pub(super) fn admit_binding(&self, binding: &Binding, is_native: bool, resources: &Resources) -> Admission {
        let Some(kind) = self.binding_type(binding, resources) else { return Ok(()) };
        for item in &binding.items {
            match item {
                Item::Sampler(sampler) if sampler.address.contains(&wgpu::AddressMode::ClampToBorder) => {
                    self.admit_wgpu_features(Features::ADDRESS_MODE_CLAMP_TO_BORDER, "a sampler's border")?;
                }
                Item::Sampler(sampler)
                    if sampler.anisotropy > 1
                        && !self.downlevel.contains(wgpu::DownlevelFlags::ANISOTROPIC_FILTERING) =>
                {
                    return Err("the adapter lacks anisotropic filtering".to_owned());
                }
                Item::Texture(view) => {
                    let texture = &resources.textures[view.texture.0];
                    let lacks =
                        |what: &str| Err(format!("the adapter lacks {what}: see the texture `{}`", texture.name));
                    let needed = match kind {
                        BindingType::StorageTexture { access: StorageTextureAccess::ReadWrite, .. } => {
                            Flags::STORAGE_READ_WRITE
                        }
                        BindingType::StorageTexture { access: StorageTextureAccess::ReadOnly, .. } => {
                            Flags::STORAGE_READ_ONLY
                        }
                        _ => Flags::empty(),
                    };
                    if !self.format_features(view.format).flags.contains(needed) {
                        return lacks(&format!("storage reads of {}", spelling(view.format)));
                    }
                    if !self.has_any_view()
                        && (texture.viewed_as != Some(view.dimension) || view.layers != (0..texture.layers()))
                    {
                        return lacks("views of one layer, or of a second dimension");
                    }
                }
                Item::Buffer(range) => {
                    // wgpu asks for 32 bytes even where the driver needs fewer.
                    let (limits, own) = (&self.limits, self.raw.as_ref().filter(|_| is_native).map(|raw| &raw.limits));
                    let (kind, size, in_wgpu, in_vulkan) = match kind {
                        BindingType::Buffer { ty: BufferBindingType::Uniform, .. } => (
                            "uniform",
                            limits.max_uniform_buffer_binding_size,
                            limits.min_uniform_buffer_offset_alignment,
                            own.map(|it| it.min_uniform_buffer_offset_alignment),
                        ),
                        _ => (
                            "storage",
                            limits.max_storage_buffer_binding_size,
                            limits.min_storage_buffer_offset_alignment,
                            own.map(|it| it.min_storage_buffer_offset_alignment),
                        ),
                    };
                    at_most(&format!("bytes in a {kind} binding"), range.padded_size, size)?;
                    bound_at(kind, range.offset, in_vulkan.unwrap_or(in_wgpu.into()))?;
                }
                Item::Scene(_) if kind == (BindingType::AccelerationStructure { vertex_return: true }) => {
                    self.admit_wgpu_features(Features::EXPERIMENTAL_RAY_HIT_VERTEX_RETURN, "the vertices of a hit")?
                }
                Item::Sampler(_) | Item::Scene(_) => {}
            }
        }
        Ok(())
    }

    pub(crate) fn admit_indirect_first_instance(&self) -> Admission {
        self.admit_wgpu_features(
            Features::INDIRECT_FIRST_INSTANCE,
            "an indirect draw that does not start at instance 0",
        )
    }

    pub(super) fn admit_filtering(&self, stage: &BoundKernel, resources: &Resources) -> Admission {
        let is_unfilterable = |texture: &&Binding| {
            let kind = self.binding_type(texture, resources);
            matches!(
                kind,
                Some(BindingType::Texture { sample_type: wgpu::TextureSampleType::Float { filterable: false }, .. })
            )
        };
        match stage.filtered_textures().find(is_unfilterable) {
            Some(texture) => {
                Err(format!("the adapter lacks linear filtering of the format that is bound to `{}`", texture.label))
            }
            None => Ok(()),
        }
    }

    /// wgpu reads an OpenGL texture through a framebuffer, and gives zeros for what cannot be one.
    pub(super) fn admit_readback(&self, region: &Region, texture: &Texture) -> Admission {
        let format = texture.form.format;
        let name = spelling(texture.form.format);
        let is_unreadable = name.contains("snorm")
            || format == wgpu::TextureFormat::Rgb9e5Ufloat
            || (texture.dimension == Dimension::D3 && texture.size[2] > 1)
            || (format.is_depth_stencil_format() && (texture.layers() > 1 || region.form.format != format));
        match self.adapter.backend == Backend::Gl && is_unreadable {
            true => Err(format!(
                "the adapter lacks a way to read this back under OpenGL: see the texture `{}`",
                texture.name
            )),
            false => Ok(()),
        }
    }

    pub(super) fn admit_draw(&self, draw: &Draw) -> Admission {
        let state = &draw.state;
        let limits = &self.limits;
        at_most("colour attachments", state.targets_by_location().len() as u64, limits.max_color_attachments)?;
        at_most(
            "attributes",
            state.attributes.len() as u64,
            limits.max_vertex_buffers.min(limits.max_vertex_attributes),
        )?;
        at_most(
            "pixels along a side",
            draw.attachments.size[0].max(draw.attachments.size[1]),
            limits.max_texture_dimension_2d,
        )?;
        let viewport = draw
            .spec
            .given
            .viewport
            .iter()
            .flat_map(|viewport| &viewport[..4])
            .fold(0.0, |most: f32, side| most.max(side.abs()));
        at_most("pixels along a viewport's side", viewport.ceil() as u64, limits.max_texture_dimension_2d)?;
        let clamps_bias = state.depth_stencil.as_ref().is_some_and(|state| state.bias.clamp != 0.0);
        if clamps_bias && !self.downlevel.contains(wgpu::DownlevelFlags::DEPTH_BIAS_CLAMP) {
            return Err("the adapter lacks `depth-bias-clamp`".to_owned());
        }
        let mode = match state.primitive.polygon_mode {
            wgpu::PolygonMode::Fill => Features::empty(),
            wgpu::PolygonMode::Line => Features::POLYGON_MODE_LINE,
            wgpu::PolygonMode::Point => Features::POLYGON_MODE_POINT,
        };
        self.admit_wgpu_features(
            if state.primitive.unclipped_depth { mode | Features::DEPTH_CLIP_CONTROL } else { mode },
            "this draw",
        )?;
        for (color, spec) in draw.attachments.colors.iter().zip(&draw.spec.colors) {
            let needed = [
                (spec.blend.is_some(), Flags::BLENDABLE, "blending"),
                (spec.resolve.is_some(), Flags::MULTISAMPLE_RESOLVE, "resolving"),
            ];
            if let Some((.., what)) = needed
                .into_iter()
                .find(|&(asked, flag, _)| asked && !self.format_features(color.view.format).flags.contains(flag))
            {
                return Err(format!(
                    "the adapter lacks {what} of {}: see the texture `{}`",
                    spelling(color.view.format),
                    spec.target.resource.value
                ));
            }
        }
        Ok(())
    }

    pub(super) fn admit_layout(&self, program: &Program, bound: &[EntryContents]) -> Admission {
        let limits = &self.limits;
        at_most("bind groups", program.group_count(), limits.max_bind_groups)?;
        program
            .entries
            .iter()
            .zip(bound)
            .try_for_each(|(entry, bound)| self.admit_entry(entry, matches!(bound, EntryContents::Records(_))))?;
        for stage in program.stages.iter().map(|code| code.stage) {
            let own = || program.entries.iter().filter(|entry| entry.stages.contains(&stage));
            let class = |entry: &Entry| match entry.kind {
                BindingType::Sampler(_) if entry.count.is_some() => {
                    ("samplers in arrays", limits.max_binding_array_sampler_elements_per_shader_stage)
                }
                _ if entry.count.is_some() => {
                    ("descriptors in arrays", limits.max_binding_array_elements_per_shader_stage)
                }
                BindingType::Buffer { ty: BufferBindingType::Uniform, .. } => {
                    ("uniform buffers", limits.max_uniform_buffers_per_shader_stage)
                }
                BindingType::Buffer { .. } => ("storage buffers", limits.max_storage_buffers_per_shader_stage),
                BindingType::StorageTexture { .. } => {
                    ("storage textures", limits.max_storage_textures_per_shader_stage)
                }
                BindingType::Sampler(_) => ("samplers", limits.max_samplers_per_shader_stage),
                BindingType::AccelerationStructure { .. } => {
                    ("acceleration structures", limits.max_acceleration_structures_per_shader_stage)
                }
                _ => ("textures", limits.max_sampled_textures_per_shader_stage),
            };
            for (what, limit) in own().map(class) {
                let count: u64 =
                    own().filter(|entry| class(entry).0 == what).map(|entry| u64::from(entry.count.unwrap_or(1))).sum();
                at_most(&format!("{what} in a stage"), count, limit)?;
            }
        }
        Ok(())
    }

    fn admit_entry(&self, entry: &Entry, is_for_records: bool) -> Admission {
        let (array, writes) = match entry.kind {
            BindingType::Buffer { ty: BufferBindingType::Uniform, .. } => (Features::BUFFER_BINDING_ARRAY, false),
            BindingType::Buffer { ty: BufferBindingType::Storage { read_only }, .. } => {
                (Features::BUFFER_BINDING_ARRAY | Features::STORAGE_RESOURCE_BINDING_ARRAY, !read_only)
            }
            BindingType::StorageTexture { access, .. } => {
                (Features::STORAGE_RESOURCE_BINDING_ARRAY, access != StorageTextureAccess::ReadOnly)
            }
            _ => (Features::empty(), false),
        };
        if entry.count.is_some() {
            self.admit_features([Feature::DescriptorArrays])?;
            self.admit_wgpu_features(array, "an array of descriptors")?;
        }
        let what = if is_for_records { "its records" } else { "this vertex shader" };
        entry.stages.iter().filter(|_| writes).try_for_each(|&stage| self.admit_stores_in(stage, what))
    }

    /// `what` is named as the cause, where a stage before the fragment stage cannot store.
    pub(super) fn admit_stores_in(&self, stage: Stage, what: &str) -> Admission {
        match stage {
            Stage::Fragment if !self.downlevel.contains(wgpu::DownlevelFlags::FRAGMENT_WRITABLE_STORAGE) => {
                lacking(["fragment-writable-storage"])
            }
            Stage::Fragment | Stage::Compute | Stage::Task | Stage::Mesh => Ok(()),
            _ => self.admit_wgpu_features(Features::VERTEX_WRITABLE_STORAGE, what),
        }
    }
}
