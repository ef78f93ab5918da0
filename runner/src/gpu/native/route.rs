//! Whether a step goes through wgpu, or is native.

use wgpu::Features;

use crate::base::Named;
use crate::case::Case;
use crate::format::ProvokingVertex;
use crate::gpu::Gpu;
use crate::gpu::draw::format_in_wgpu;
use crate::plan::{Action, Binding, BindingKind, Copying, Draw, Item, PlannedStep, Resources, TextureView};
use crate::shader::BufferKind;
use crate::vocabulary::graphics::{FilterMode, TextureViewDimension as Dimension};

const LACKING_FORMAT: &str = "a format that WebGPU lacks";

impl Gpu {
    /// What makes `step` native, in words. None if it goes through wgpu.
    pub(in crate::gpu) fn why_native(&self, case: &Case, step: &PlannedStep, resources: &Resources) -> Option<String> {
        let is_asked_for = case.native && (step.draw().is_some() || !step.stages.is_empty());
        let other =
            is_asked_for.then_some("a native step").or(self.asks_for_subgroups(step).then_some("a subgroup size"));
        self.beyond_wgpu(step, resources).or(other.map(str::to_owned))
    }

    /// Other backends have no size to choose.
    pub(in crate::gpu) fn asks_for_subgroups(&self, step: &PlannedStep) -> bool {
        self.raw.is_some()
            && step.draw().is_none()
            && self.subgroup_request(step).is_ok_and(|request| request.is_steady)
    }

    /// The first thing in `step` that wgpu cannot express.
    fn beyond_wgpu(&self, step: &PlannedStep, resources: &Resources) -> Option<String> {
        if let Some(stage) = step.stages.iter().map(|own| own.kernel.stage).find(|stage| !stage.is_in_wgpu()) {
            return Some(format!("a {} stage", stage.name()));
        }
        let of_bindings = step.bindings().find_map(|binding| self.in_binding(binding, step, resources));
        match &step.action {
            _ if of_bindings.is_some() => of_bindings.map(str::to_owned),
            Action::Draw(draw) if draw.state.topology.in_wgpu().is_none() => {
                Some(format!("a {}", draw.state.topology.name()))
            }
            Action::Draw(draw) => in_draw(draw, resources).map(str::to_owned),
            Action::Copy(Copying::Blit(..)) => Some("a blit".to_owned()),
            _ => None,
        }
    }

    fn in_binding(&self, binding: &Binding, step: &PlannedStep, resources: &Resources) -> Option<&'static str> {
        let is_storage = matches!(binding.kind, BindingKind::StorageTexture { .. });
        let in_item = |item: &Item| match item {
            Item::Texture(view) => first_of([
                (view.is_1d_array, "a 1d array"),
                (view.format.only_in_vulkan().is_some(), LACKING_FORMAT),
                (is_reinterpreted(view, resources), "a view in another format"),
                (
                    is_storage && view.format != resources.textures[view.texture.0].form.format,
                    "a storage view in another format",
                ),
                (
                    is_storage && matches!(view.dimension, Dimension::Cube | Dimension::CubeArray),
                    "a cube storage image",
                ),
                (is_storage && resources.textures[view.texture.0].samples > 1, "a multisampled storage image"),
                (view.is_swizzled() && !self.features.contains(Features::TEXTURE_COMPONENT_SWIZZLE), "a swizzle"),
            ]),
            Item::Sampler(sampler) => first_of([
                (sampler.lod_bias != 0.0, "a sampler's bias"),
                (
                    sampler.anisotropy > 1 && sampler.filters.contains(&FilterMode::Nearest),
                    "anisotropy with a nearest filter",
                ),
            ]),
            Item::Buffer(range) => range.is_padding_visible.then_some("the length of an array that ends within a word"),
            Item::Scene(_) => None,
        };
        let is_also_written = || {
            let mut written = step.bindings().filter(|it| it.kind.is_writable()).flat_map(Binding::buffers);
            written.any(|buffer| binding.buffers().any(|own| own == buffer))
        };
        // What WebGPU itself forbids is refused for its shaders.
        let is_for_webgpu = step.stages.iter().any(|it| it.kernel.shader.is_nagas());
        match binding.kind {
            BindingKind::TexelBuffer { .. } => Some("a texel buffer"),
            BindingKind::InputAttachment { .. } => Some("an input attachment"),
            BindingKind::Buffer(_) if is_for_webgpu => None,
            BindingKind::Buffer(BufferKind::Uniform) if is_also_written() => {
                Some("a buffer that is both uniform and written")
            }
            _ => binding.items.iter().find_map(in_item),
        }
    }
}

/// wgpu lets a view differ from its texture only in being sRGB.
fn is_reinterpreted(view: &TextureView, resources: &Resources) -> bool {
    resources.textures[view.texture.0].is_reinterpreted_by(view.format)
}

fn in_draw(Draw { spec, state, attachments, .. }: &Draw, resources: &Resources) -> Option<&'static str> {
    let (rules, views) = (&state.rasterization, attachments.views());
    let is_larger =
        |view: &&TextureView| resources.textures[view.texture.0].level_size(view.levels.start)[..2] != attachments.size;
    first_of([
        (state.view_mask != 0, "multiview"),
        (spec.given.area.is_some(), "a draw's `area`"),
        (views.iter().any(|view| view.format.only_in_vulkan().is_some()), LACKING_FORMAT),
        (state.attributes.iter().any(|it| format_in_wgpu(it).is_none()), "an attribute's format or alignment"),
        (views.iter().any(|view| view.layers.len() > 1), "layered rendering"),
        (views.iter().any(|view| is_reinterpreted(view, resources)), "a view in another format"),
        (views.iter().any(is_larger), "attachments of different sizes"),
        (attachments.depth.as_ref().is_some_and(|depth| depth.resolve.is_some()), "resolving depth"),
        (rules.clips_from_minus_one, "clip depth from -1"),
        (rules.clips_depth.is_some(), "clipping depth apart from clamping it"),
        (rules.provoking_vertex == ProvokingVertex::Last, "a last vertex that provokes"),
        (rules.line_width != 1.0 || rules.line_mode.is_some(), "a line's width or mode"),
        (rules.alpha_to_coverage && state.samples == 1, "alpha to coverage with one sample"),
        (spec.given.viewport.is_some_and(|[.., height, near, far]| height < 0.0 || near > far), "a reversed viewport"),
    ])
}

fn first_of<const N: usize>(rows: [(bool, &'static str); N]) -> Option<&'static str> {
    rows.into_iter().find_map(|(applies, what)| applies.then_some(what))
}
