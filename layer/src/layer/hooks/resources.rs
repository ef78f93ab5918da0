//! Making and destroying memory, buffers, images, views and samplers.

use std::ffi::c_void;

use ash::vk::{self, BufferUsageFlags as BufferUsage, ImageUsageFlags as ImageUsage};

use super::Allocator;
use crate::layer::device::Device;
use crate::layer::objects::{Buffer, Descriptor, Memory, Objects, Place, new_identity};
use crate::layer::vulkan::{Driver, chained, slice, spelling};
use crate::spool::{Range, View};

hooks! { |device, next|
    [c"vkDestroyDevice"]
    before destroy_device(handle: vk::Device, allocator: Allocator) {
        device.remove();
    }

    [c"vkAllocateMemory"]
    fn allocate_memory(handle: vk::Device, info: &vk::MemoryAllocateInfo, allocator: Allocator, made: *mut vk::DeviceMemory) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            let properties = device.driver.memory.memory_types[info.memory_type_index as usize].property_flags;
            let is_host_visible = properties.contains(vk::MemoryPropertyFlags::HOST_VISIBLE);
            state.objects.memories.insert(*made, Memory { identity: new_identity(), is_host_visible, mapped: None })
        })
    }

    [c"vkFreeMemory"]
    before free_memory(handle: vk::Device, memory: vk::DeviceMemory, allocator: Allocator) {
        device.with(|state| state.objects.memories.remove(&memory));
    }

    [c"vkMapMemory"]
    fn map(handle: vk::Device, memory: vk::DeviceMemory, offset: u64, size: u64, flags: u32, address: *mut *mut c_void) -> vk::Result {
        while_mapping(device, memory, || next(handle, memory, offset, size, flags, address), (offset, size), address)
    }

    [c"vkMapMemory2", c"vkMapMemory2KHR"]
    fn map_2(handle: vk::Device, info: &vk::MemoryMapInfoKHR, address: *mut *mut c_void) -> vk::Result {
        while_mapping(device, info.memory, || next(handle, info, address), (info.offset, info.size), address)
    }

    [c"vkUnmapMemory"]
    fn unmap(handle: vk::Device, memory: vk::DeviceMemory) {
        set_mapped(device, memory, Some((0, 0..0)));
        next(handle, memory);
        set_mapped(device, memory, None);
    }

    [c"vkUnmapMemory2", c"vkUnmapMemory2KHR"]
    fn unmap_2(handle: vk::Device, info: &vk::MemoryUnmapInfoKHR) -> vk::Result {
        set_mapped(device, info.memory, Some((0, 0..0)));
        let result = next(handle, info);
        set_mapped(device, info.memory, None);
        result
    }

    [c"vkCreateBuffer"]
    fn create_buffer(handle: vk::Device, info: &vk::BufferCreateInfo, allocator: Allocator, made: *mut vk::Buffer) -> vk::Result {
        // This structure overrides the plain flags, and belongs to the program.
        let wider = chained::<vk::BufferUsageFlags2CreateInfoKHR>(info.p_next);
        let info = &info.usage(info.usage | copying_for(info.usage));
        let usage = wider.map_or(info.usage, |wider| BufferUsage::from_raw(wider.usage.as_raw() as u32));
        device.on_success(next(handle, info, allocator, made), |state| {
            let (identity, can_be_copied) = (new_identity(), usage.contains(BufferUsage::TRANSFER_SRC));
            state.objects.buffer_identities.insert(*made, identity);
            state.objects.buffers.insert(identity, Buffer { handle: *made, size: info.size, can_be_copied, place: None, address: None })
        })
    }

    [c"vkGetDeviceBufferMemoryRequirements", c"vkGetDeviceBufferMemoryRequirementsKHR"]
    fn buffer_requirements(handle: vk::Device, query: &vk::DeviceBufferMemoryRequirements, answer: *mut c_void) {
        let info = *query.p_create_info;
        next(handle, &query.create_info(&info.usage(info.usage | copying_for(info.usage))), answer)
    }

    [c"vkDestroyBuffer"]
    before destroy_buffer(handle: vk::Device, buffer: vk::Buffer, allocator: Allocator) {
        device.with(|state| state.objects.buffer_identities.remove(&buffer).map(|identity| state.objects.buffers.remove(&identity)));
    }

    [c"vkBindBufferMemory"]
    fn bind_buffer(handle: vk::Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) -> vk::Result {
        device.on_success(next(handle, buffer, memory, offset), |state| place_buffer(&mut state.objects, buffer, memory, offset))
    }

    [c"vkBindBufferMemory2", c"vkBindBufferMemory2KHR"]
    fn bind_buffers(handle: vk::Device, count: u32, infos: *const vk::BindBufferMemoryInfo) -> vk::Result {
        device.on_success(next(handle, count, infos), |state| {
            slice(infos, count).iter().for_each(|info| _ = place_buffer(&mut state.objects, info.buffer, info.memory, info.memory_offset))
        })
    }

    [c"vkGetBufferDeviceAddress", c"vkGetBufferDeviceAddressKHR", c"vkGetBufferDeviceAddressEXT"]
    fn buffer_address(handle: vk::Device, info: &vk::BufferDeviceAddressInfo) -> u64 {
        let address = next(handle, info);
        device.with(|state| state.objects.buffer_mut(info.buffer).map(|buffer| buffer.address = Some(address)));
        address
    }

    [c"vkCreateImage"]
    fn create_image(handle: vk::Device, info: &vk::ImageCreateInfo, allocator: Allocator, made: *mut vk::Image) -> vk::Result {
        let info = &fit_to_be_copied(&device.driver, info);
        device.on_success(next(handle, info, allocator, made), |state| state.objects.add_image(*made, info))
    }

    [c"vkGetDeviceImageMemoryRequirements", c"vkGetDeviceImageMemoryRequirementsKHR"]
    fn image_requirements(handle: vk::Device, query: &vk::DeviceImageMemoryRequirements, answer: *mut c_void) {
        next(handle, &query.create_info(&fit_to_be_copied(&device.driver, &*query.p_create_info)), answer)
    }

    [c"vkDestroyImage"]
    before destroy_image(handle: vk::Device, image: vk::Image, allocator: Allocator) {
        device.with(|state| state.objects.remove_image(image));
    }

    [c"vkCreateImageView"]
    fn create_view(handle: vk::Device, info: &vk::ImageViewCreateInfo, allocator: Allocator, made: *mut vk::ImageView) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            let vk::ComponentMapping { r, g, b, a } = info.components;
            let (format, swizzle) = (info.format.as_raw(), [r, g, b, a].map(vk::ComponentSwizzle::as_raw));
            let part = state.objects.part(info.image, info.subresource_range);
            part.map(|part| state.objects.views.insert(*made, View { format, swizzle, ..part }))
        })
    }

    [c"vkCreateBufferView"]
    fn create_buffer_view(handle: vk::Device, info: &vk::BufferViewCreateInfo, allocator: Allocator, made: *mut vk::BufferView) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            let range = state.objects.range(info.buffer, info.offset, info.range);
            range.map(|range| state.objects.buffer_views.insert(*made, Descriptor::Texels { range, format: info.format.as_raw() }))
        })
    }

    [c"vkDestroyBufferView"]
    before destroy_buffer_view(handle: vk::Device, view: vk::BufferView, allocator: Allocator) {
        device.with(|state| state.objects.buffer_views.remove(&view));
    }

    [c"vkBindImageMemory"]
    fn bind_image(handle: vk::Device, image: vk::Image, memory: vk::DeviceMemory, offset: u64) -> vk::Result {
        device.on_success(next(handle, image, memory, offset), |state| place_image(&device.driver, &mut state.objects, image, memory, offset))
    }

    [c"vkBindImageMemory2", c"vkBindImageMemory2KHR"]
    fn bind_images(handle: vk::Device, count: u32, infos: *const vk::BindImageMemoryInfo) -> vk::Result {
        device.on_success(next(handle, count, infos), |state| {
            let whole = slice(infos, count).iter().filter(|it| chained::<vk::BindImagePlaneMemoryInfo>(it.p_next).is_none());
            whole.for_each(|it| _ = place_image(&device.driver, &mut state.objects, it.image, it.memory, it.memory_offset))
        })
    }

    [c"vkDestroyImageView"]
    before destroy_view(handle: vk::Device, view: vk::ImageView, allocator: Allocator) {
        device.with(|state| state.objects.views.remove(&view));
    }

    [c"vkCreateSampler"]
    fn create_sampler(handle: vk::Device, info: &vk::SamplerCreateInfo, allocator: Allocator, made: *mut vk::Sampler) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| state.objects.samplers.insert(*made, spelling::sampler(info)))
    }

    [c"vkDestroySampler"]
    before destroy_sampler(handle: vk::Device, sampler: vk::Sampler, allocator: Allocator) {
        device.with(|state| state.objects.samplers.remove(&sampler));
    }
}

fn set_mapped(device: &Device, memory: vk::DeviceMemory, mapped: Option<(usize, std::ops::Range<u64>)>) {
    device.with(|state| state.objects.memories.get_mut(&memory).map(|memory| memory.mapped = mapped));
}

/// Meanwhile it counts as mapped with no bytes, so that a rescue neither maps nor reads it.
unsafe fn while_mapping(
    device: &Device,
    memory: vk::DeviceMemory,
    map: impl FnOnce() -> vk::Result,
    (offset, size): (u64, u64),
    address: *mut *mut c_void,
) -> vk::Result {
    set_mapped(device, memory, Some((0, 0..0)));
    let result = map();
    // SAFETY: a call that succeeds has written it.
    set_mapped(
        device,
        memory,
        (result == vk::Result::SUCCESS).then(|| (unsafe { *address } as usize, offset..offset.saturating_add(size))),
    );
    result
}

fn copying_for(usage: BufferUsage) -> BufferUsage {
    let only_moved = BufferUsage::TRANSFER_SRC | BufferUsage::TRANSFER_DST;
    if only_moved.contains(usage) { BufferUsage::empty() } else { BufferUsage::TRANSFER_SRC }
}

/// One that is shared with another process or API has to be just as that makes it.
unsafe fn fit_to_be_copied<'a>(driver: &Driver, info: &vk::ImageCreateInfo<'a>) -> vk::ImageCreateInfo<'a> {
    let usage = info.usage | ImageUsage::TRANSFER_SRC;
    // SAFETY: the caller gives a valid `info`.
    let can_be = unsafe {
        !info.usage.contains(ImageUsage::TRANSIENT_ATTACHMENT)
            && chained::<vk::ImageStencilUsageCreateInfo>(info.p_next).is_none()
            && chained::<vk::ImageSwapchainCreateInfoKHR>(info.p_next).is_none()
            && info.tiling.as_raw() <= vk::ImageTiling::LINEAR.as_raw()
            && chained::<vk::ExternalMemoryImageCreateInfo>(info.p_next).is_none()
            && driver
                .instance
                .calls
                .get_physical_device_image_format_properties(
                    driver.physical,
                    info.format,
                    info.image_type,
                    info.tiling,
                    usage,
                    info.flags,
                )
                .is_ok()
    };
    if can_be { info.usage(usage) } else { *info }
}

fn place_buffer(objects: &mut Objects, buffer: vk::Buffer, memory: vk::DeviceMemory, start: u64) -> Option<()> {
    let (identity, of_memory) = (*objects.buffer_identities.get(&buffer)?, objects.memories.get(&memory)?.identity);
    let own = objects.buffers.get_mut(&identity)?;
    own.place = Some(Place { memory, range: Range { buffer: identity, memory: of_memory, start, size: own.size } });
    Some(())
}

unsafe fn place_image(
    driver: &Driver,
    objects: &mut Objects,
    image: vk::Image,
    memory: vk::DeviceMemory,
    start: u64,
) -> Option<()> {
    let of_memory = objects.memories.get(&memory)?.identity;
    // SAFETY: the image is alive, and is bound as a whole.
    let size = unsafe { driver.calls.get_image_memory_requirements(image) }.size;
    objects.image_mut(image)?.place =
        Some(Place { memory, range: Range { buffer: 0, memory: of_memory, start, size } });
    Some(())
}
