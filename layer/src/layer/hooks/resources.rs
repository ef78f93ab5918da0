//! Making and destroying memory, buffers, images, samplers and pipelines.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, BufferUsageFlags as BufferUsage, Handle, ImageUsageFlags as ImageUsage};

use super::{Allocator, SET_NAME};
use crate::layer::capture::save_module;
use crate::layer::device::{Device, State};
use crate::layer::objects::{Buffer, Image, Memory, Module, Pipeline, Place, View, new_identity};
use crate::layer::session;
use crate::layer::vulkan::{Driver, chained, slice, spelling};

hooks! { |device, next|
    [c"vkDestroyDevice"]
    fn destroy_device(handle: vk::Device, allocator: Allocator) {
        device.remove();
        next(handle, allocator)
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
    fn free_memory(handle: vk::Device, memory: vk::DeviceMemory, allocator: Allocator) {
        device.with(|state| state.objects.memories.remove(&memory));
        next(handle, memory, allocator)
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
            let can_be_copied = usage.contains(BufferUsage::TRANSFER_SRC);
            state.objects.buffers.insert(*made, Arc::new(Buffer { handle: *made, size: info.size, can_be_copied, ..Buffer::default() }))
        })
    }

    [c"vkGetDeviceBufferMemoryRequirements", c"vkGetDeviceBufferMemoryRequirementsKHR"]
    fn buffer_requirements(handle: vk::Device, query: &vk::DeviceBufferMemoryRequirements, answer: *mut c_void) {
        let info = *query.p_create_info;
        next(handle, &query.create_info(&info.usage(info.usage | copying_for(info.usage))), answer)
    }

    [c"vkDestroyBuffer"]
    fn destroy_buffer(handle: vk::Device, buffer: vk::Buffer, allocator: Allocator) {
        device.with(|state| state.objects.buffers.remove(&buffer).map(|buffer| buffer.is_destroyed.store(true, Relaxed)));
        next(handle, buffer, allocator)
    }

    [c"vkBindBufferMemory"]
    fn bind_buffer(handle: vk::Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) -> vk::Result {
        device.on_success(next(handle, buffer, memory, offset), |state| place(state, buffer, memory, offset))
    }

    [c"vkBindBufferMemory2", c"vkBindBufferMemory2KHR"]
    fn bind_buffers(handle: vk::Device, count: u32, infos: *const vk::BindBufferMemoryInfo) -> vk::Result {
        device.on_success(next(handle, count, infos), |state| {
            slice(infos, count).iter().for_each(|info| place(state, info.buffer, info.memory, info.memory_offset))
        })
    }

    [c"vkGetBufferDeviceAddress", c"vkGetBufferDeviceAddressKHR", c"vkGetBufferDeviceAddressEXT"]
    fn buffer_address(handle: vk::Device, info: &vk::BufferDeviceAddressInfo) -> u64 {
        let address = next(handle, info);
        device.with(|state| state.objects.buffers.get(&info.buffer).map(|buffer| buffer.address.set(address)));
        address
    }

    [c"vkCreateImage"]
    fn create_image(handle: vk::Device, info: &vk::ImageCreateInfo, allocator: Allocator, made: *mut vk::Image) -> vk::Result {
        let info = &fit_to_be_copied(&device.driver, info);
        device.on_success(next(handle, info, allocator, made), |state| state.objects.images.insert(*made, Arc::new(Image::new(*made, info))))
    }

    [c"vkGetDeviceImageMemoryRequirements", c"vkGetDeviceImageMemoryRequirementsKHR"]
    fn image_requirements(handle: vk::Device, query: &vk::DeviceImageMemoryRequirements, answer: *mut c_void) {
        next(handle, &query.create_info(&fit_to_be_copied(&device.driver, &*query.p_create_info)), answer)
    }

    [c"vkDestroyImage"]
    fn destroy_image(handle: vk::Device, image: vk::Image, allocator: Allocator) {
        device.with(|state| state.objects.images.remove(&image).map(|image| image.is_destroyed.store(true, Relaxed)));
        next(handle, image, allocator)
    }

    [c"vkCreateImageView"]
    fn create_view(handle: vk::Device, info: &vk::ImageViewCreateInfo, allocator: Allocator, made: *mut vk::ImageView) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            state.objects.views.extend(state.objects.images.get(&info.image).map(|image| (*made, Arc::new(View::new(image.clone(), info)))))
        })
    }

    [c"vkDestroyImageView"]
    fn destroy_view(handle: vk::Device, view: vk::ImageView, allocator: Allocator) {
        device.with(|state| state.objects.views.remove(&view));
        next(handle, view, allocator)
    }

    [c"vkCreateSampler"]
    fn create_sampler(handle: vk::Device, info: &vk::SamplerCreateInfo, allocator: Allocator, made: *mut vk::Sampler) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| state.objects.samplers.insert(*made, spelling::sampler(info)))
    }

    [c"vkDestroySampler"]
    fn destroy_sampler(handle: vk::Device, sampler: vk::Sampler, allocator: Allocator) {
        device.with(|state| state.objects.samplers.remove(&sampler));
        next(handle, sampler, allocator)
    }

    [c"vkCreateShaderModule"]
    fn create_module(handle: vk::Device, info: &vk::ShaderModuleCreateInfo, allocator: Allocator, made: *mut vk::ShaderModule) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| state.objects.modules.insert(*made, Module::new(info)))
    }

    [c"vkDestroyShaderModule"]
    fn destroy_module(handle: vk::Device, module: vk::ShaderModule, allocator: Allocator) {
        device.with(|state| {
            state.objects.modules.remove(&module);
            state.objects.pipelines.values_mut().for_each(|pipeline| _ = pipeline.named_after.take_if(|own| *own == module));
        });
        next(handle, module, allocator)
    }

    [c"vkCreateComputePipelines"]
    fn create_pipelines(
        handle: vk::Device,
        cache: vk::PipelineCache,
        count: u32,
        infos: *const vk::ComputePipelineCreateInfo,
        allocator: Allocator,
        made: *mut vk::Pipeline,
    ) -> vk::Result {
        let describe = |state: &State, info: &vk::ComputePipelineCreateInfo| {
            let module = state.objects.modules.get(&info.stage.module).cloned();
            let push_bytes = state.objects.pipeline_layouts.get(&info.layout).map_or(usize::MAX, |layout| layout.push_bytes);
            Pipeline::new(info, module, push_bytes, device.driver.subgroup_size)
        };
        let described: Option<Vec<Pipeline>> = device.with(|state| {
            slice(infos, count).iter().map(|info| describe(state, info)).inspect(|it| note_compiling(it, true)).collect()
        });
        let result = next(handle, cache, count, infos, allocator, made);
        // Some may have been made even if others failed.
        device.with(|state| {
            let all = slice(made, count).iter().copied().zip(described.unwrap_or_default());
            state.objects.pipelines.extend(all.inspect(|(_, it)| note_compiling(it, false)).filter(|(own, _)| !own.is_null()));
        });
        result
    }

    [c"vkDestroyPipeline"]
    fn destroy_pipeline(handle: vk::Device, pipeline: vk::Pipeline, allocator: Allocator) {
        device.with(|state| state.objects.pipelines.remove(&pipeline));
        next(handle, pipeline, allocator)
    }

    [SET_NAME]
    fn set_name(handle: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT) -> vk::Result {
        if let Some(name) = info.object_name_as_c_str().filter(|name| !name.is_empty()) {
            device.with(|state| rename(state, info.object_type, info.object_handle, &name.to_string_lossy()));
        }
        next(handle, info)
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
    let of_dispatches = BufferUsage::STORAGE_BUFFER
        | BufferUsage::UNIFORM_BUFFER
        | BufferUsage::INDIRECT_BUFFER
        | BufferUsage::SHADER_DEVICE_ADDRESS;
    if usage.intersects(of_dispatches) { BufferUsage::TRANSFER_SRC } else { BufferUsage::empty() }
}

/// One that is shared with another process or API has to be just as that makes it.
unsafe fn fit_to_be_copied<'a>(driver: &Driver, info: &vk::ImageCreateInfo<'a>) -> vk::ImageCreateInfo<'a> {
    let usage = info.usage | ImageUsage::TRANSFER_SRC;
    // SAFETY: the caller gives a valid `info`.
    let can_be = unsafe {
        info.usage.intersects(ImageUsage::SAMPLED | ImageUsage::STORAGE)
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

fn place(state: &State, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) {
    if let Some((buffer, known)) = state.objects.buffers.get(&buffer).zip(state.objects.memories.get(&memory)) {
        _ = buffer.place.set(Place { memory, identity: known.identity, offset });
    }
}

/// A driver may crash as it compiles, and the module is then the bug report.
fn note_compiling(pipeline: &Pipeline, begins: bool) {
    let Ok(code) = &pipeline.code else { return };
    if begins {
        save_module(&code.described.module, &code.words);
        session::note_unsaved_work();
    }
    session::current().tally(|tally| {
        let count = tally.summary.compiling.entry(code.described.module.clone()).or_default();
        *count = if begins { *count + 1 } else { count.saturating_sub(1) };
        tally.summary.compiling.retain(|_, count| *count > 0);
    });
}

fn rename(state: &mut State, kind: vk::ObjectType, handle: u64, name: &str) {
    if kind == vk::ObjectType::PIPELINE
        && let Some(pipeline) = state.objects.pipelines.get_mut(&vk::Pipeline::from_raw(handle))
    {
        (pipeline.name, pipeline.named_after) = (name.into(), None);
    }
    let module = vk::ShaderModule::from_raw(handle);
    if kind == vk::ObjectType::SHADER_MODULE
        && let Some(known) = state.objects.modules.get_mut(&module)
    {
        known.name = Some(name.to_owned());
        state
            .objects
            .pipelines
            .values_mut()
            .filter(|pipeline| pipeline.named_after == Some(module))
            .for_each(|pipeline| pipeline.name = name.into());
    }
}
