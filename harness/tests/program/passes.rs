//! Render passes and dynamic rendering. Both clear their attachments, and leave them in the general layout.

use ash::vk::{self, AccessFlags as Access, ImageLayout as Layout, PipelineStageFlags as Stage};

use super::commands::Commands;
use super::gpu::Gpu;
use super::images::{AREA, DEPTH, Image, SIDE};

const BACKGROUND: vk::ClearValue = vk::ClearValue { color: vk::ClearColorValue { float32: [0.2, 0.4, 0.6, 1.0] } };
const FAR: vk::ClearValue = vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 } };

pub struct Pass {
    pub handle: vk::RenderPass,
    framebuffer: vk::Framebuffer,
    clears: Vec<vk::ClearValue>,
}

pub fn attachment(attachment: u32) -> vk::AttachmentReference {
    vk::AttachmentReference { attachment, layout: Layout::GENERAL }
}

impl Pass {
    /// Each subpass may read what the one before has drawn.
    pub fn new(gpu: &Gpu, images: &[Image], subpasses: &[vk::SubpassDescription]) -> Self {
        let described = |image: &Image| {
            let own = vk::AttachmentDescription::default()
                .format(image.format)
                .samples(image.samples)
                .final_layout(Layout::GENERAL);
            own.load_op(vk::AttachmentLoadOp::CLEAR).stencil_load_op(vk::AttachmentLoadOp::CLEAR)
        };
        let dependency = |dst_subpass: u32| vk::SubpassDependency {
            src_subpass: dst_subpass - 1,
            dst_subpass,
            src_stage_mask: Stage::COLOR_ATTACHMENT_OUTPUT,
            dst_stage_mask: Stage::FRAGMENT_SHADER,
            src_access_mask: Access::COLOR_ATTACHMENT_WRITE,
            dst_access_mask: Access::INPUT_ATTACHMENT_READ,
            ..Default::default()
        };
        let (attachments, dependencies) =
            (Vec::from_iter(images.iter().map(described)), Vec::from_iter((1..subpasses.len() as u32).map(dependency)));
        let info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(subpasses)
            .dependencies(&dependencies);
        let handle = gpu.keep(unsafe { gpu.device.create_render_pass(&info, None) }, ash::Device::destroy_render_pass);
        let views = Vec::from_iter(images.iter().map(|image| image.view));
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(handle)
            .attachments(&views)
            .width(SIDE)
            .height(SIDE)
            .layers(1);
        let framebuffer =
            gpu.keep(unsafe { gpu.device.create_framebuffer(&info, None) }, ash::Device::destroy_framebuffer);
        Self {
            handle,
            framebuffer,
            clears: images.iter().map(|image| if image.format == DEPTH { FAR } else { BACKGROUND }).collect(),
        }
    }
}

impl Commands<'_> {
    pub fn in_pass(&self, pass: &Pass, contents: vk::SubpassContents, draw: impl FnOnce()) -> &Self {
        let info =
            vk::RenderPassBeginInfo::default().render_pass(pass.handle).framebuffer(pass.framebuffer).render_area(AREA);
        unsafe { self.gpu.device.cmd_begin_render_pass(self.handle, &info.clear_values(&pass.clears), contents) };
        draw();
        unsafe { self.gpu.device.cmd_end_render_pass(self.handle) };
        self.barrier()
    }

    pub fn rendering(&self, target: Image, draw: impl FnOnce()) -> &Self {
        self.transition(target, Layout::UNDEFINED, Layout::GENERAL).rendering_with(
            vk::AttachmentLoadOp::CLEAR,
            target,
            draw,
        )
    }

    pub fn rendering_with(&self, load: vk::AttachmentLoadOp, target: Image, draw: impl FnOnce()) -> &Self {
        let color = vk::RenderingAttachmentInfo::default().image_view(target.view).image_layout(Layout::GENERAL);
        let colors = [color.load_op(load).clear_value(BACKGROUND)];
        let info = vk::RenderingInfo::default().render_area(AREA).layer_count(1).color_attachments(&colors);
        unsafe { self.gpu.device.cmd_begin_rendering(self.handle, &info) };
        draw();
        unsafe { self.gpu.device.cmd_end_rendering(self.handle) };
        self.barrier()
    }

    pub fn labelled(&self, label: &std::ffi::CStr, work: impl FnOnce()) -> &Self {
        let calls = ash::ext::debug_utils::Device::new(&self.gpu.instance, &self.gpu.device);
        unsafe { calls.cmd_begin_debug_utils_label(self.handle, &vk::DebugUtilsLabelEXT::default().label_name(label)) };
        work();
        unsafe { calls.cmd_end_debug_utils_label(self.handle) };
        self
    }
}
