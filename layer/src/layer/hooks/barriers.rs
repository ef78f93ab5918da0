//! Changes of an image's layout.

use ash::vk::{self, CommandBuffer, ImageLayout};

use crate::layer::capture::Command;
use crate::layer::device::Device;
use crate::layer::vulkan::slice;

hooks! { |device, next|
    [c"vkCmdPipelineBarrier"]
    before barrier(
        commands: CommandBuffer,
        from: u32,
        to: u32,
        flags: u32,
        memory_count: u32,
        memory: usize,
        buffer_count: u32,
        buffers: usize,
        count: u32,
        images: *const vk::ImageMemoryBarrier,
    ) {
        add(device, commands, slice(images, count).iter().map(Transition::from));
    }

    [c"vkCmdWaitEvents"]
    before wait(
        commands: CommandBuffer,
        event_count: u32,
        events: usize,
        from: u32,
        to: u32,
        memory_count: u32,
        memory: usize,
        buffer_count: u32,
        buffers: usize,
        count: u32,
        images: *const vk::ImageMemoryBarrier,
    ) {
        add(device, commands, slice(images, count).iter().map(Transition::from));
    }

    [c"vkCmdPipelineBarrier2", c"vkCmdPipelineBarrier2KHR"]
    before barrier_2(commands: CommandBuffer, info: &vk::DependencyInfo) {
        add(device, commands, slice(info.p_image_memory_barriers, info.image_memory_barrier_count).iter().map(Transition::from));
    }

    [c"vkCmdWaitEvents2", c"vkCmdWaitEvents2KHR"]
    before wait_2(commands: CommandBuffer, count: u32, events: usize, infos: *const vk::DependencyInfo) {
        let all = slice(infos, count).iter().flat_map(|it| slice(it.p_image_memory_barriers, it.image_memory_barrier_count));
        add(device, commands, all.map(Transition::from));
    }

    [c"vkTransitionImageLayout", c"vkTransitionImageLayoutEXT"]
    fn on_the_host(handle: vk::Device, count: u32, all: *const vk::HostImageLayoutTransitionInfoEXT) -> vk::Result {
        device.on_success(next(handle, count, all), |state| {
            for it in slice(all, count) {
                let Some(view) = state.objects.part(it.image, it.subresource_range) else { continue };
                state.objects.image_mut(it.image).into_iter().for_each(|image| image.set_layout(&view, it.new_layout));
            }
        })
    }
}

struct Transition {
    image: vk::Image,
    range: vk::ImageSubresourceRange,
    layouts: [ImageLayout; 2],
    /// The queue families that it goes from and to.
    families: [u32; 2],
}

macro_rules! transitions {
    ($($barrier:ident)*) => {$(
        impl From<&vk::$barrier<'_>> for Transition {
            fn from(it: &vk::$barrier) -> Self {
                let families = [it.src_queue_family_index, it.dst_queue_family_index];
                Self { image: it.image, range: it.subresource_range, layouts: [it.old_layout, it.new_layout], families }
            }
        }
    )*};
}

transitions!(ImageMemoryBarrier ImageMemoryBarrier2);

fn add(device: &Device, commands: CommandBuffer, all: impl Iterator<Item = Transition>) {
    device.record(commands, |recording, objects| {
        for Transition { image, range, layouts: [old, new], families: [from, to] } in all {
            let Some(view) = objects.part(image, range) else { continue };
            if from != to {
                recording.log.push(Command::Handover { view, layout: new, family: to });
            } else if old != new {
                recording.log.extend((old == ImageLayout::UNDEFINED).then(|| Command::Discard(view.clone(), None)));
                recording.log.push(Command::Transition(view, new));
            }
        }
    });
}
