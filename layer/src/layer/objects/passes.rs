//! What is kept of render passes and framebuffers.

use ash::vk;

use crate::layer::vulkan::{chained, slice};
use crate::spool::View;

pub(crate) struct RenderPass {
    pub attachments: Vec<Attachment>,
    pub subpasses: Vec<Subpass>,
}

/// Each pair is for its colour or its depth, and for its stencil.
#[derive(Clone, Copy)]
pub(crate) struct Attachment {
    pub loads: [vk::AttachmentLoadOp; 2],
    pub stores: [vk::AttachmentStoreOp; 2],
    /// Absent with dynamic rendering, which changes no layout.
    pub layouts: Option<[[vk::ImageLayout; 2]; 2]>,
}

/// The numbers are positions among the attachments.
#[derive(Default)]
pub(crate) struct Subpass {
    pub colors: Vec<Option<usize>>,
    pub depth: Option<usize>,
    pub inputs: Vec<usize>,
    /// From the first to the second.
    pub resolves: Vec<[usize; 2]>,
    pub view_mask: u32,
}

pub(crate) struct Framebuffer {
    /// Empty for one that is given its views as the pass begins.
    pub views: Vec<Option<View>>,
    pub layers: u32,
}

fn used(attachment: u32) -> Option<usize> {
    (attachment != vk::ATTACHMENT_UNUSED).then_some(attachment as usize)
}

/// What the first and the second version of Vulkan's description have in common.
macro_rules! render_pass {
    ($info:expr) => {{
        let attachments = slice($info.p_attachments, $info.attachment_count).iter().map(|it| Attachment {
            loads: [it.load_op, it.stencil_load_op],
            stores: [it.store_op, it.stencil_store_op],
            layouts: Some([[it.initial_layout, it.final_layout]; 2]),
        });
        let subpasses = slice($info.p_subpasses, $info.subpass_count).iter().map(|it| {
            let colors = slice(it.p_color_attachments, it.color_attachment_count);
            let resolves = colors.iter().zip(slice(it.p_resolve_attachments, it.color_attachment_count));
            Subpass {
                colors: colors.iter().map(|color| used(color.attachment)).collect(),
                depth: it.p_depth_stencil_attachment.as_ref().and_then(|depth| used(depth.attachment)),
                inputs: slice(it.p_input_attachments, it.input_attachment_count)
                    .iter()
                    .filter_map(|it| used(it.attachment))
                    .collect(),
                resolves: resolves
                    .filter_map(|(from, to)| Some([used(from.attachment)?, used(to.attachment)?]))
                    .collect(),
                view_mask: 0,
            }
        });
        RenderPass { attachments: attachments.collect(), subpasses: subpasses.collect() }
    }};
}

impl RenderPass {
    /// # Safety
    ///
    /// `info` must be valid.
    pub unsafe fn new(info: &vk::RenderPassCreateInfo) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let mut pass = render_pass!(info);
            let views = chained::<vk::RenderPassMultiviewCreateInfo>(info.p_next);
            let masks = views.map_or(&[][..], |it| slice(it.p_view_masks, it.subpass_count));
            pass.subpasses.iter_mut().zip(masks).for_each(|(subpass, &mask)| subpass.view_mask = mask);
            pass
        }
    }

    /// # Safety
    ///
    /// `info` must be valid.
    pub unsafe fn of_version_2(info: &vk::RenderPassCreateInfo2) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let mut pass = render_pass!(info);
            for (own, given) in pass.attachments.iter_mut().zip(slice(info.p_attachments, info.attachment_count)) {
                let stencil = chained::<vk::AttachmentDescriptionStencilLayout>(given.p_next);
                if let Some((layouts, stencil)) = own.layouts.as_mut().zip(stencil) {
                    layouts[1] = [stencil.stencil_initial_layout, stencil.stencil_final_layout];
                }
            }
            for (own, given) in pass.subpasses.iter_mut().zip(slice(info.p_subpasses, info.subpass_count)) {
                let resolving = chained::<vk::SubpassDescriptionDepthStencilResolve>(given.p_next);
                let target = resolving.and_then(|it| used(it.p_depth_stencil_resolve_attachment.as_ref()?.attachment));
                own.resolves.extend(own.depth.zip(target).map(<[usize; 2]>::from));
                own.view_mask = given.view_mask;
            }
            pass
        }
    }
}
