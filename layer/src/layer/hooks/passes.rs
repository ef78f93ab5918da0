//! Render passes, framebuffers and dynamic rendering.

use ash::vk::{self, AttachmentLoadOp as Load, AttachmentStoreOp as Store, CommandBuffer};

use super::Allocator;
use crate::layer::capture::{Command, Recording, boundaries};
use crate::layer::device::Device;
use crate::layer::objects::{Attachment, Framebuffer, Objects, RenderPass, Subpass};
use crate::layer::vulkan::states::area_of;
use crate::layer::vulkan::{chained, slice};
use crate::spool::{ClearValue, View};

hooks! { |device, next|
    [c"vkCreateRenderPass"]
    fn create_pass(handle: vk::Device, info: &vk::RenderPassCreateInfo, allocator: Allocator, made: *mut vk::RenderPass) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| state.objects.render_passes.insert(*made, RenderPass::new(info)))
    }

    [c"vkCreateRenderPass2", c"vkCreateRenderPass2KHR"]
    fn create_pass_2(handle: vk::Device, info: &vk::RenderPassCreateInfo2, allocator: Allocator, made: *mut vk::RenderPass) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            state.objects.render_passes.insert(*made, RenderPass::of_version_2(info))
        })
    }

    [c"vkDestroyRenderPass"]
    before destroy_pass(handle: vk::Device, pass: vk::RenderPass, allocator: Allocator) {
        device.with(|state| state.objects.render_passes.remove(&pass));
    }

    [c"vkCreateFramebuffer"]
    fn create_framebuffer(handle: vk::Device, info: &vk::FramebufferCreateInfo, allocator: Allocator, made: *mut vk::Framebuffer) -> vk::Result {
        device.on_success(with_added_usage(info, |info| next(handle, info, allocator, made)), |state| {
            let count = if info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS) { 0 } else { info.attachment_count };
            let views = views_of(&state.objects, slice(info.p_attachments, count));
            state.objects.framebuffers.insert(*made, Framebuffer { views, layers: info.layers })
        })
    }

    [c"vkDestroyFramebuffer"]
    before destroy_framebuffer(handle: vk::Device, framebuffer: vk::Framebuffer, allocator: Allocator) {
        device.with(|state| state.objects.framebuffers.remove(&framebuffer));
    }

    [c"vkCmdBeginRenderPass"]
    before begin(commands: CommandBuffer, info: &vk::RenderPassBeginInfo, contents: u32) {
        device.record(commands, |recording, objects| begin_pass(recording, objects, info));
    }

    [c"vkCmdBeginRenderPass2", c"vkCmdBeginRenderPass2KHR"]
    before begin_2(commands: CommandBuffer, info: &vk::RenderPassBeginInfo, subpass: usize) {
        device.record(commands, |recording, objects| begin_pass(recording, objects, info));
    }

    [c"vkCmdBeginRendering", c"vkCmdBeginRenderingKHR"]
    before begin_dynamic(commands: CommandBuffer, info: &vk::RenderingInfo) {
        device.record(commands, |recording, objects| begin_rendering(recording, objects, info));
    }

    [c"vkCmdNextSubpass"]
    before next_subpass(commands: CommandBuffer, contents: u32) {
        cross_boundary(device, commands);
    }

    [c"vkCmdNextSubpass2", c"vkCmdNextSubpass2KHR"]
    before next_subpass_2(commands: CommandBuffer, beginning: usize, ending: usize) {
        cross_boundary(device, commands);
    }

    [c"vkCmdEndRenderPass"]
    before end(commands: CommandBuffer) {
        cross_boundary(device, commands);
    }

    [c"vkCmdEndRenderPass2", c"vkCmdEndRenderPass2KHR"]
    before end_2(commands: CommandBuffer, ending: usize) {
        cross_boundary(device, commands);
    }

    [c"vkCmdEndRendering", c"vkCmdEndRenderingKHR"]
    before end_dynamic(commands: CommandBuffer) {
        cross_boundary(device, commands);
    }

    [c"vkCmdEndRendering2KHR", c"vkCmdEndRendering2EXT"]
    before end_dynamic_2(commands: CommandBuffer, ending: usize) {
        cross_boundary(device, commands);
    }

    [c"vkCmdClearAttachments"]
    before clear(commands: CommandBuffer, count: u32, all: *const vk::ClearAttachment, area_count: u32, areas: *const vk::ClearRect) {
        device.record(commands, |recording, _| {
            for it in slice(all, count) {
                let (aspects, color, value) = (it.aspect_mask, it.color_attachment, it.clear_value.color.uint32);
                let each = slice(areas, area_count).iter();
                recording.log.extend(each.map(|&rectangle| Command::ClearAttachment { aspects, color, rectangle, value }));
            }
        });
    }
}

/// A framebuffer with no images names their usage, to which the layer has added.
unsafe fn with_added_usage(
    info: &vk::FramebufferCreateInfo,
    create: impl FnOnce(&vk::FramebufferCreateInfo) -> vk::Result,
) -> vk::Result {
    // SAFETY: it is the program's, from this call. Only the first structure of a chain can be replaced.
    let first = unsafe { chained::<vk::FramebufferAttachmentsCreateInfo>(info.p_next) }
        .filter(|&it| std::ptr::addr_eq(it, info.p_next));
    let Some(given) = first.filter(|_| info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS)) else {
        return create(info);
    };
    // SAFETY: the same.
    let mut images = unsafe { slice(given.p_attachment_image_infos, given.attachment_image_info_count) }.to_vec();
    let lasting = images.iter_mut().filter(|it| !it.usage.contains(vk::ImageUsageFlags::TRANSIENT_ATTACHMENT));
    lasting.for_each(|it| it.usage |= vk::ImageUsageFlags::TRANSFER_SRC);
    let own = given.attachment_image_infos(&images);
    create(&vk::FramebufferCreateInfo { p_next: (&raw const own).cast(), ..*info })
}

fn cross_boundary(device: &Device, commands: CommandBuffer) {
    device.record(commands, |recording, _| recording.cross_boundary());
}

fn views_of(objects: &Objects, handles: &[vk::ImageView]) -> Vec<Option<View>> {
    handles.iter().map(|handle| objects.views.get(handle).cloned()).collect()
}

unsafe fn begin_pass(recording: &mut Recording, objects: &Objects, info: &vk::RenderPassBeginInfo) -> Option<()> {
    let (pass, framebuffer) =
        objects.render_passes.get(&info.render_pass).zip(objects.framebuffers.get(&info.framebuffer))?;
    // SAFETY: it is the program's, from this call. Any bits are a valid colour.
    let attached: Vec<_> = unsafe {
        let given = chained::<vk::RenderPassAttachmentBeginInfo>(info.p_next).filter(|_| framebuffer.views.is_empty());
        let views = given.map_or_else(
            || framebuffer.views.clone(),
            |it| views_of(objects, slice(it.p_attachments, it.attachment_count)),
        );
        let values = slice(info.p_clear_values, info.clear_value_count).iter().map(|value| value.color.uint32);
        views.into_iter().zip(values.chain(std::iter::repeat([0; 4]))).collect()
    };
    recording.boundaries = boundaries(pass, &attached, (area_of(info.render_area), framebuffer.layers));
    recording.cross_boundary();
    Some(())
}

/// As a pass of one subpass.
unsafe fn begin_rendering(recording: &mut Recording, objects: &Objects, info: &vk::RenderingInfo) {
    let (mut attachments, mut attached) = (Vec::new(), Vec::<(Option<View>, ClearValue)>::new());
    let mut subpass = Subpass { view_mask: info.view_mask, ..Subpass::default() };
    let [resumes, suspends] =
        [vk::RenderingFlags::RESUMING, vk::RenderingFlags::SUSPENDING].map(|flag| info.flags.contains(flag));
    // `aspects` describe one view: its colour or its depth, and its stencil.
    let mut attach = |aspects: [Option<&vk::RenderingAttachmentInfo>; 2]| {
        let aspects = aspects.map(|it| it.filter(|it| it.image_view != vk::ImageView::null()));
        let first = aspects[0].or(aspects[1])?;
        // SAFETY: any bits are a valid colour.
        let [mut value, of_stencil] = aspects.map(|it| it.map_or([0; 4], |it| unsafe { it.clear_value.color.uint32 }));
        value[1] = if aspects[1].is_some() { of_stencil[1] } else { value[1] };
        let loads = aspects.map(|it| it.filter(|_| !resumes).map_or(Load::LOAD, |it| it.load_op));
        let stores = aspects.map(|it| it.filter(|_| !suspends).map_or(Store::STORE, |it| it.store_op));
        let position = attachments.len();
        attachments.push(Attachment { loads, stores, layouts: None });
        attached.push((objects.views.get(&first.image_view).cloned(), value));
        if first.resolve_mode != vk::ResolveModeFlags::NONE && !suspends {
            attachments.push(Attachment { loads: [Load::LOAD; 2], stores: [Store::STORE; 2], layouts: None });
            attached.push((objects.views.get(&first.resolve_image_view).cloned(), [0; 4]));
            subpass.resolves.push([position, position + 1]);
        }
        Some(position)
    };
    // SAFETY: they are the program's, from this call.
    unsafe {
        let colors = slice(info.p_color_attachments, info.color_attachment_count);
        subpass.colors = colors.iter().map(|it| attach([Some(it), None])).collect();
        subpass.depth = attach([info.p_depth_attachment.as_ref(), info.p_stencil_attachment.as_ref()]);
    }
    let pass = RenderPass { attachments, subpasses: vec![subpass] };
    recording.boundaries = boundaries(&pass, &attached, (area_of(info.render_area), info.layer_count));
    recording.cross_boundary();
}
