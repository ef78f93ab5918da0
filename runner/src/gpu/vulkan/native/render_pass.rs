//! A draw's render pass, which has one subpass.

use ash::vk;

use super::image_layouts::image_layouts;
use crate::data::{NumberKind, TexelForm};
use crate::gpu::vulkan::raw_device::Objects;
use crate::plan::{BindingKind, Draw, PlannedStep, TextureView};
use crate::vocabulary::Format;

/// What pipelines have to agree on. The lists hold positions in `attachments`.
#[derive(Clone, Default, PartialEq)]
pub(in crate::gpu) struct Pass {
    attachments: Vec<Attachment>,
    colors: Vec<Option<u32>>,
    resolves: Vec<Option<u32>>,
    inputs: Vec<Option<u32>>,
    depth: Option<u32>,
    depth_resolve: Option<u32>,
    view_mask: u32,
    /// Whether the device has a store operation that does not count as a write.
    can_leave_untouched: bool,
}

#[derive(Clone, PartialEq)]
struct Attachment {
    format: Format,
    samples: u32,
    layout: vk::ImageLayout,
    is_written: bool,
}

/// What one attachment is in one step.
pub(super) struct Attached<'a> {
    pub view: &'a TextureView,
    pub clear: vk::ClearValue,
    clears_values: bool,
    clears_stencil: bool,
}

impl Pass {
    pub fn of(step: &PlannedStep, draw: &Draw, can_leave_untouched: bool) -> Self {
        let (views, layouts) = (attached(step, draw), image_layouts(step));
        let position = |view: &TextureView| views.iter().position(|it| it.view.overlaps(view)).map(|it| it as u32);
        let mut pass = Self { view_mask: draw.state.view_mask, can_leave_untouched, ..Self::default() };
        for (&location, color) in draw.state.locations.iter().zip(&draw.attachments.colors) {
            put(&mut pass.colors, location, position(&color.view));
            put(&mut pass.resolves, location, color.resolve.as_ref().and_then(position));
        }
        input_attachments(step).for_each(|(index, view)| put(&mut pass.inputs, index, position(view)));
        if let Some(depth) = &draw.attachments.depth {
            (pass.depth, pass.depth_resolve) = (position(&depth.view), depth.resolve.as_ref().and_then(position));
        }
        let is_resolved_to = |nth| pass.resolves.contains(&Some(nth)) || pass.depth_resolve == Some(nth);
        let writes_depth = draw.attachments.depth.as_ref().is_some_and(|depth| !depth.is_read_only);
        let describe = |(nth, Attached { view, .. }): (u32, &Attached)| Attachment {
            format: view.format,
            samples: if is_resolved_to(nth) { 1 } else { draw.attachments.samples },
            layout: layouts[&view.texture.0],
            is_written: pass.colors.contains(&Some(nth))
                || is_resolved_to(nth)
                || (pass.depth == Some(nth) && writes_depth),
        };
        Self { attachments: (0..).zip(&views).map(describe).collect(), ..pass }
    }

    /// With no `attached` it clears nothing, which does for making a pipeline.
    pub(super) fn create(&self, attached: &[Attached], objects: &mut Objects) -> Result<vk::RenderPass, String> {
        let raw = objects.raw.clone();
        let describe = |(nth, own): (usize, &Attachment)| {
            let load = |clears| if clears { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::LOAD };
            let is_stored = own.is_written || !self.can_leave_untouched;
            let store = if is_stored { vk::AttachmentStoreOp::STORE } else { vk::AttachmentStoreOp::NONE };
            vk::AttachmentDescription2::default()
                .format(raw.format(own.format))
                .samples(vk::SampleCountFlags::from_raw(own.samples))
                .load_op(load(attached.get(nth).is_some_and(|it| it.clears_values)))
                .stencil_load_op(load(attached.get(nth).is_some_and(|it| it.clears_stencil)))
                .store_op(store)
                .stencil_store_op(store)
                .initial_layout(own.layout)
                .final_layout(own.layout)
        };
        let attachments: Vec<_> = self.attachments.iter().enumerate().map(describe).collect();
        let [colors, resolves, inputs] = [&self.colors, &self.resolves, &self.inputs]
            .map(|list| list.iter().map(|&position| self.reference(position)).collect::<Vec<_>>());
        let [depth, depth_resolve] = [self.depth, self.depth_resolve].map(|position| self.reference(position));
        let mut resolving = vk::SubpassDescriptionDepthStencilResolve::default()
            .depth_resolve_mode(vk::ResolveModeFlags::SAMPLE_ZERO)
            .stencil_resolve_mode(vk::ResolveModeFlags::SAMPLE_ZERO)
            .depth_stencil_resolve_attachment(&depth_resolve);
        let mut subpass = vk::SubpassDescription2::default()
            .view_mask(self.view_mask)
            .input_attachments(&inputs)
            .color_attachments(&colors)
            .depth_stencil_attachment(&depth);
        if self.resolves.iter().any(Option::is_some) {
            subpass = subpass.resolve_attachments(&resolves);
        }
        if self.depth_resolve.is_some() {
            subpass = subpass.push_next(&mut resolving);
        }
        let subpasses = [subpass];
        let info = vk::RenderPassCreateInfo2::default().attachments(&attachments).subpasses(&subpasses);
        // SAFETY: the draw has been admitted, so the device has Vulkan 1.2 and these formats.
        unsafe { objects.keep(raw.device.create_render_pass2(&info, None), ash::Device::destroy_render_pass) }
    }

    fn reference(&self, position: Option<u32>) -> vk::AttachmentReference2<'static> {
        let reference = vk::AttachmentReference2::default().attachment(position.unwrap_or(vk::ATTACHMENT_UNUSED));
        position
            .map(|nth| &self.attachments[nth as usize])
            .map_or(reference, |own| reference.layout(own.layout).aspect_mask(super::handles::aspects(*own.format)))
    }
}

fn put(list: &mut Vec<Option<u32>>, at: u32, position: Option<u32>) {
    list.resize(list.len().max(at as usize + 1), None);
    list[at as usize] = position;
}

fn input_attachments<'a>(step: &'a PlannedStep) -> impl Iterator<Item = (u32, &'a TextureView)> {
    let firsts = step.bindings().filter_map(|binding| match binding.kind {
        BindingKind::InputAttachment { index } => Some((index, binding)),
        _ => None,
    });
    firsts.flat_map(|(first, binding)| (first..).zip(binding.views()))
}

/// In the order of the pass. What is both drawn to and an input attachment is there once.
pub(super) fn attached<'a>(step: &'a PlannedStep, draw: &'a Draw) -> Vec<Attached<'a>> {
    let loaded = |view| Attached { view, clear: Default::default(), clears_values: false, clears_stencil: false };
    let mut all = Vec::new();
    for color in &draw.attachments.colors {
        let values = color.clear.unwrap_or_default();
        let clear = match TexelForm::of(color.view.format).kind() {
            NumberKind::Float => vk::ClearColorValue { float32: values.map(|it| it as f32) },
            NumberKind::Signed => vk::ClearColorValue { int32: values.map(|it| it as i32) },
            NumberKind::Unsigned => vk::ClearColorValue { uint32: values.map(|it| it as u32) },
        };
        let clear = vk::ClearValue { color: clear };
        all.push(Attached { clear, clears_values: color.clear.is_some(), ..loaded(&color.view) });
        all.extend(color.resolve.as_ref().map(loaded));
    }
    if let Some(depth) = &draw.attachments.depth {
        let depth_stencil = vk::ClearDepthStencilValue {
            depth: depth.clear_depth.unwrap_or_default(),
            stencil: depth.clear_stencil.unwrap_or_default().into(),
        };
        let (clears_values, clears_stencil) = (depth.clear_depth.is_some(), depth.clear_stencil.is_some());
        all.push(Attached {
            view: &depth.view,
            clear: vk::ClearValue { depth_stencil },
            clears_values,
            clears_stencil,
        });
        all.extend(depth.resolve.as_ref().map(loaded));
    }
    for (_, view) in input_attachments(step) {
        if !all.iter().any(|known| known.view.overlaps(view)) {
            all.push(loaded(view));
        }
    }
    all
}
