//! Whether an adapter can run a native step, in what wgpu's own features and limits do not tell.

use std::sync::Arc;

use ash::vk::{self, DescriptorType as Type, FormatFeatureFlags as Can};
use wgpu::Features;

use crate::format::{LineMode, ProvokingVertex};
use crate::gpu::Gpu;
use crate::gpu::admit::{Admission, at_most, bound_at, lacking};
use crate::gpu::vulkan::{NativeProgram, RawDevice};
use crate::plan::{Action, Binding, BindingKind, BufferRange, Copying, Draw, Item, PlannedStep, Resources};
use crate::shader::needs::Declared;
use crate::vocabulary::Format;
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::{FilterMode, spelling};

impl Gpu {
    pub(in crate::gpu) fn raw_device(&self) -> Result<&Arc<RawDevice>, String> {
        self.raw.as_ref().ok_or_else(|| "the adapter lacks Vulkan's own pipelines".to_owned())
    }

    /// `why` is what makes the step native.
    pub(in crate::gpu) fn admit_native(&self, step: &PlannedStep, resources: &Resources, why: &str) -> Admission {
        let raw = self.raw_device().map_err(|lack| format!("{lack}, for {why}"))?;
        self.admit_names([(true, "VK_VERSION_1_1"), (step.draw().is_some(), "VK_VERSION_1_2")])?;
        for binding in step.bindings() {
            binding.items.iter().try_for_each(|item| self.admit_item(raw, binding, item, resources))?;
        }
        match &step.action {
            Action::Draw(draw) => self.admit_native_draw(raw, step, draw),
            Action::Copy(Copying::Blit(ends, filter)) => {
                let [from, to] = ends.map(|end| resources.textures[end.texture.0].form.format);
                let filtering =
                    if *filter == FilterMode::Linear { Can::SAMPLED_IMAGE_FILTER_LINEAR } else { Can::empty() };
                admit_images(raw, from, Can::BLIT_SRC | filtering, "such blits from")?;
                admit_images(raw, to, Can::BLIT_DST, "blits to")
            }
            _ => Ok(()),
        }
    }

    /// Each of Vulkan's names, beside whether it is needed.
    fn admit_names<const N: usize>(&self, rows: [(bool, &str); N]) -> Admission {
        lacking(
            rows.into_iter()
                .filter(|&(is_needed, name)| is_needed && !self.offer.names.contains(name))
                .map(|row| row.1),
        )
    }

    fn admit_item(&self, raw: &RawDevice, binding: &Binding, item: &Item, resources: &Resources) -> Admission {
        match (item, binding.kind) {
            (&Item::Buffer(range @ BufferRange { texels: Some(format), .. }), BindingKind::TexelBuffer { access }) => {
                let (needed, what) = match access {
                    None => (Can::UNIFORM_TEXEL_BUFFER, "uniform"),
                    Some(_) => (Can::STORAGE_TEXEL_BUFFER, "storage"),
                };
                if !raw.format_properties(format).buffer_features.contains(needed) {
                    return Err(format!("the adapter lacks {what} texel buffers of {}", spelling(format)));
                }
                bound_at("texel", range.offset, raw.limits.min_texel_buffer_offset_alignment)?;
                if resources.buffers[range.buffer.0].is_addressed {
                    return Err("a case cannot take the address of a texel buffer".to_owned());
                }
                at_most("texels in a buffer", range.texel_count(), raw.limits.max_texel_buffer_elements)
            }
            (Item::Texture(view), BindingKind::StorageTexture { .. }) => {
                let samples = resources.textures[view.texture.0].samples;
                self.admit_names([(samples > 1, "shaderStorageImageMultisample")])?;
                if !raw.limits.storage_image_sample_counts.contains(vk::SampleCountFlags::from_raw(samples)) {
                    return Err(format!("the adapter lacks storage images with {samples} samples"));
                }
                admit_images(raw, view.format, Can::STORAGE_IMAGE, "storage textures of")
            }
            (Item::Texture(view), BindingKind::InputAttachment { .. }) => admit_attachment(raw, view.format),
            (Item::Texture(view), _) => admit_images(raw, view.format, Can::SAMPLED_IMAGE, "textures of"),
            (Item::Sampler(sampler), _) => {
                at_most(
                    "levels of a sampler's bias",
                    sampler.lod_bias.abs().ceil() as u64,
                    raw.limits.max_sampler_lod_bias as u64,
                )?;
                at_most("samples of anisotropy", sampler.anisotropy, (raw.limits.max_sampler_anisotropy as u64).max(1))
            }
            _ => Ok(()),
        }
    }

    fn admit_native_draw(
        &self,
        raw: &RawDevice,
        step: &PlannedStep,
        Draw { state, attachments, .. }: &Draw,
    ) -> Admission {
        let (rules, limits, has_views) = (&state.rasterization, &raw.limits, state.view_mask != 0);
        let (has_geometry, has_patches) = (step.has_stage(Stage::Geometry), step.has_stage(Stage::TessellationControl));
        self.admit_names([
            (has_geometry || state.topology.has_adjacency(), "geometryShader"),
            (has_patches, "tessellationShader"),
            (has_views, "multiview"),
            (has_views && has_geometry, "multiviewGeometryShader"),
            (has_views && has_patches, "multiviewTessellationShader"),
            (rules.clips_from_minus_one, "depthClipControl"),
            (rules.clips_depth.is_some(), "depthClipEnable"),
            (rules.provoking_vertex == ProvokingVertex::Last, "provokingVertexLast"),
            (rules.line_width != 1.0, "wideLines"),
            (rules.line_mode == Some(LineMode::Rectangular), "rectangularLines"),
            (rules.line_mode == Some(LineMode::Bresenham), "bresenhamLines"),
            (rules.line_mode == Some(LineMode::Smooth), "smoothLines"),
        ])?;
        if has_views && step.has_stage(Stage::Mesh) {
            self.admit_wgpu_features(Features::EXPERIMENTAL_MESH_SHADER_MULTIVIEW, "views of meshes")?;
        }
        let [thinnest, widest] = limits.line_width_range;
        if !(thinnest..=widest).contains(&rules.line_width) {
            return Err(format!("the adapter lacks lines {} wide: it has {thinnest} to {widest}", rules.line_width));
        }
        at_most("views", u32::BITS - state.view_mask.leading_zeros(), self.limits.max_multiview_view_count)?;
        at_most("layers to draw to", attachments.layers, limits.max_framebuffer_layers)?;
        at_most(
            "vertices in a patch",
            if has_patches { state.patch_vertices } else { 0 },
            limits.max_tessellation_patch_size,
        )?;
        for interface in step.stages.iter().map(|stage| &stage.kernel.interface) {
            let Some(geometry) = interface.geometry else { continue };
            at_most("vertices from a geometry stage", geometry.output_vertices, limits.max_geometry_output_vertices)?;
            at_most("invocations of a geometry stage", geometry.invocations, limits.max_geometry_shader_invocations)?;
        }
        let is_fetched = |format| raw.format_properties(format).buffer_features.contains(Can::VERTEX_BUFFER);
        if let Some(it) = state.attributes.iter().find(|it| !is_fetched(Format::Vulkan(it.format.in_vulkan()))) {
            return Err(format!("the adapter lacks attributes of {}", spelling(it.format)));
        }
        attachments.views().into_iter().try_for_each(|view| admit_attachment(raw, view.format))
    }

    pub(super) fn admit_native_program(&self, step: &PlannedStep, program: &NativeProgram) -> Admission {
        let limits = &self.raw_device()?.limits;
        let classes: [(&str, &[Type], u32); 6] = [
            ("samplers", &[Type::SAMPLER, Type::COMBINED_IMAGE_SAMPLER], limits.max_per_stage_descriptor_samplers),
            ("uniform buffers", &[Type::UNIFORM_BUFFER], limits.max_per_stage_descriptor_uniform_buffers),
            ("storage buffers", &[Type::STORAGE_BUFFER], limits.max_per_stage_descriptor_storage_buffers),
            (
                "textures",
                &[Type::SAMPLED_IMAGE, Type::COMBINED_IMAGE_SAMPLER, Type::UNIFORM_TEXEL_BUFFER],
                limits.max_per_stage_descriptor_sampled_images,
            ),
            (
                "storage textures",
                &[Type::STORAGE_IMAGE, Type::STORAGE_TEXEL_BUFFER],
                limits.max_per_stage_descriptor_storage_images,
            ),
            ("input attachments", &[Type::INPUT_ATTACHMENT], limits.max_per_stage_descriptor_input_attachments),
        ];
        for (nth, code) in program.stages.iter().enumerate() {
            let own = || program.bindings.iter().filter(|binding| binding.stages.contains(&code.stage));
            for (what, kinds, limit) in classes {
                let count: u64 = own().filter(|it| kinds.contains(&it.kind)).map(|it| u64::from(it.count)).sum();
                at_most(&format!("{what} in a stage"), count, limit)?;
            }
            self.admit_capabilities(&code.words, code.stage)?;
            self.admit_needs(&Declared::of(&code.words).extension_needs()?)?;
            let Some(stage) = step.stages.get(nth) else { continue };
            let has_records = own().count() > stage.bindings.iter().filter(|it| it.split_from.is_none()).count();
            if has_records || stage.bindings.iter().any(|binding| binding.kind.is_writable()) {
                self.admit_stores_in(code.stage, "a stage before the fragment stage")?;
            }
        }
        self.admit_interfaces(step)
    }
}

fn admit_attachment(raw: &RawDevice, format: Format) -> Admission {
    let needed = if format.has_color_aspect() { Can::COLOR_ATTACHMENT } else { Can::DEPTH_STENCIL_ATTACHMENT };
    admit_images(raw, format, needed, "attachments of")
}

fn admit_images(raw: &RawDevice, format: Format, needed: Can, what: &str) -> Admission {
    match raw.format_properties(format).optimal_tiling_features.contains(needed) {
        true => Ok(()),
        false => Err(format!("the adapter lacks {what} {}", spelling(format))),
    }
}
