//! Recording command buffers: what is bound for compute, and the dispatches.

use std::sync::Arc;

use ash::vk::{self, CommandBuffer, PipelineBindPoint, PipelineLayout, ShaderStageFlags};

use super::Allocator;
use crate::layer::capture::Progress;
use crate::layer::commands::{BoundSet, Workgroups};
use crate::layer::device::{Device, State};
use crate::layer::objects::{Set, Write};
use crate::layer::session;
use crate::layer::vulkan::slice;

hooks! { |device, next|
    [c"vkAllocateCommandBuffers"]
    fn allocate(handle: vk::Device, info: &vk::CommandBufferAllocateInfo, made: *mut CommandBuffer) -> vk::Result {
        device.on_success(next(handle, info, made), |state| {
            state.pools.entry(info.command_pool).or_default().extend(slice(made, info.command_buffer_count))
        })
    }

    [c"vkFreeCommandBuffers"]
    fn free(handle: vk::Device, pool: vk::CommandPool, count: u32, all: *const CommandBuffer) {
        let freed = slice(all, count);
        device.with(|state| state.pools.entry(pool).or_default().retain(|own| !freed.contains(own)));
        forgetting(device, freed, || next(handle, pool, count, all))
    }

    [c"vkResetCommandPool"]
    fn reset_pool(handle: vk::Device, pool: vk::CommandPool, flags: u32) -> vk::Result {
        let all = device.with(|state| state.pools.get(&pool).cloned()).flatten();
        forgetting(device, &all.unwrap_or_default(), || next(handle, pool, flags))
    }

    [c"vkDestroyCommandPool"]
    fn destroy_pool(handle: vk::Device, pool: vk::CommandPool, allocator: Allocator) {
        let all = device.with(|state| state.pools.remove(&pool)).flatten();
        forgetting(device, &all.unwrap_or_default(), || next(handle, pool, allocator))
    }

    [c"vkResetCommandBuffer"]
    fn reset(commands: CommandBuffer, flags: u32) -> vk::Result {
        forgetting(device, &[commands], || next(commands, flags))
    }

    [c"vkBeginCommandBuffer"]
    fn begin(commands: CommandBuffer, info: *const vk::CommandBufferBeginInfo) -> vk::Result {
        forgetting(device, &[commands], || next(commands, info))
    }

    [c"vkCmdBindPipeline"]
    fn bind_pipeline(commands: CommandBuffer, point: PipelineBindPoint, pipeline: vk::Pipeline) {
        if point == PipelineBindPoint::COMPUTE {
            device.with(|state| state.recordings.entry(commands).or_default().bound.pipeline = Some(pipeline));
        }
        next(commands, point, pipeline)
    }

    [c"vkCmdBindShadersEXT"]
    fn bind_shaders(commands: CommandBuffer, count: u32, stages: *const ShaderStageFlags, shaders: *const vk::ShaderEXT) {
        if slice(stages, count).contains(&ShaderStageFlags::COMPUTE) {
            device.with(|state| state.recordings.entry(commands).or_default().bound.pipeline = None);
        }
        next(commands, count, stages, shaders)
    }

    [c"vkCmdSetDescriptorBufferOffsetsEXT"]
    fn bind_buffered_sets(
        commands: CommandBuffer,
        point: PipelineBindPoint,
        layout: PipelineLayout,
        first: u32,
        count: u32,
        buffers: *const u32,
        offsets: *const u64,
    ) {
        if point == PipelineBindPoint::COMPUTE {
            device.with(|state| state.recordings.entry(commands).or_default().bound.sets.clear());
        }
        next(commands, point, layout, first, count, buffers, offsets)
    }

    [c"vkCmdBindDescriptorSets"]
    fn bind_sets(
        commands: CommandBuffer,
        point: PipelineBindPoint,
        layout: PipelineLayout,
        first: u32,
        count: u32,
        sets: *const vk::DescriptorSet,
        offset_count: u32,
        offsets: *const u32,
    ) {
        if point == PipelineBindPoint::COMPUTE {
            device.with(|state| bind(state, commands, first, slice(sets, count), slice(offsets, offset_count)));
        }
        next(commands, point, layout, first, count, sets, offset_count, offsets)
    }

    [c"vkCmdBindDescriptorSets2", c"vkCmdBindDescriptorSets2KHR"]
    fn bind_sets_2(commands: CommandBuffer, info: &vk::BindDescriptorSetsInfoKHR) {
        if info.stage_flags.contains(ShaderStageFlags::COMPUTE) {
            let sets = slice(info.p_descriptor_sets, info.descriptor_set_count);
            let offsets = slice(info.p_dynamic_offsets, info.dynamic_offset_count);
            device.with(|state| bind(state, commands, info.first_set, sets, offsets));
        }
        next(commands, info)
    }

    [c"vkCmdPushDescriptorSet", c"vkCmdPushDescriptorSetKHR"]
    fn push_set(
        commands: CommandBuffer,
        point: PipelineBindPoint,
        layout: PipelineLayout,
        set: u32,
        count: u32,
        writes: *const vk::WriteDescriptorSet,
    ) {
        if point == PipelineBindPoint::COMPUTE {
            device.with(|state| push_writes(state, commands, (layout, set), slice(writes, count)));
        }
        next(commands, point, layout, set, count, writes)
    }

    [c"vkCmdPushDescriptorSet2", c"vkCmdPushDescriptorSet2KHR"]
    fn push_set_2(commands: CommandBuffer, info: &vk::PushDescriptorSetInfoKHR) {
        if info.stage_flags.contains(ShaderStageFlags::COMPUTE) {
            let writes = slice(info.p_descriptor_writes, info.descriptor_write_count);
            device.with(|state| push_writes(state, commands, (info.layout, info.set), writes));
        }
        next(commands, info)
    }

    [c"vkCmdPushDescriptorSetWithTemplate", c"vkCmdPushDescriptorSetWithTemplateKHR"]
    fn push_template(
        commands: CommandBuffer,
        template: vk::DescriptorUpdateTemplate,
        layout: PipelineLayout,
        set: u32,
        data: *const u8,
    ) {
        device.with(|state| push_by_template(state, commands, (layout, set), template, data));
        next(commands, template, layout, set, data)
    }

    [c"vkCmdPushDescriptorSetWithTemplate2", c"vkCmdPushDescriptorSetWithTemplate2KHR"]
    fn push_template_2(commands: CommandBuffer, info: &vk::PushDescriptorSetWithTemplateInfoKHR) {
        let template = info.descriptor_update_template;
        device.with(|state| push_by_template(state, commands, (info.layout, info.set), template, info.p_data.cast()));
        next(commands, info)
    }

    [c"vkCmdPushConstants"]
    fn push(commands: CommandBuffer, layout: PipelineLayout, stages: ShaderStageFlags, offset: u32, size: u32, bytes: *const u8) {
        device.with(|state| push_constants(state, commands, stages, offset, slice(bytes, size)));
        next(commands, layout, stages, offset, size, bytes)
    }

    [c"vkCmdPushConstants2", c"vkCmdPushConstants2KHR"]
    fn push_2(commands: CommandBuffer, info: &vk::PushConstantsInfoKHR) {
        let bytes = slice(info.p_values.cast(), info.size);
        device.with(|state| push_constants(state, commands, info.stage_flags, info.offset, bytes));
        next(commands, info)
    }

    [c"vkCmdDispatch"]
    fn dispatch(commands: CommandBuffer, x: u32, y: u32, z: u32) {
        around(device, commands, Workgroups::Direct([x, y, z]), || next(commands, x, y, z))
    }

    [c"vkCmdDispatchBase", c"vkCmdDispatchBaseKHR"]
    fn dispatch_from(commands: CommandBuffer, from_x: u32, from_y: u32, from_z: u32, x: u32, y: u32, z: u32) {
        let kind = if [from_x, from_y, from_z] == [0; 3] { Workgroups::Direct } else { Workgroups::FromABase };
        around(device, commands, kind([x, y, z]), || next(commands, from_x, from_y, from_z, x, y, z))
    }

    [c"vkCmdDispatchIndirect"]
    fn dispatch_indirect(commands: CommandBuffer, buffer: vk::Buffer, offset: u64) {
        around(device, commands, Workgroups::Indirect(buffer, offset), || next(commands, buffer, offset))
    }

    [c"vkCmdExecuteCommands"]
    fn execute(commands: CommandBuffer, count: u32, secondaries: *const CommandBuffer) {
        device.with(|state| {
            let theirs = slice(secondaries, count).iter().filter_map(|secondary| state.recordings.get(secondary));
            let theirs: Vec<_> = theirs.flat_map(|recording| recording.dispatches.clone()).collect();
            state.recordings.entry(commands).or_default().dispatches.extend(theirs);
        });
        next(commands, count, secondaries)
    }
}

/// They are forgotten before the driver can give their handles out again, and their copies are freed after it has let go.
fn forgetting<T>(device: &Device, all: &[CommandBuffer], call: impl FnOnce() -> T) -> T {
    let _recordings: Option<Vec<_>> =
        device.with(|state| all.iter().filter_map(|commands| state.recordings.remove(commands)).collect());
    call()
}

fn around(device: &Device, commands: CommandBuffer, workgroups: Workgroups, dispatch: impl FnOnce()) {
    let begun = device.with(|State { objects, recordings, submissions, .. }| {
        let recording = recordings.entry(commands).or_default();
        recording.begin_dispatch(&device.driver, objects, &mut submissions.progress_words, commands, workgroups)
    });
    dispatch();
    session::guarded(|| begun.map(|begun| begun.add_commands(commands, Progress::Finished)));
}

fn bind(state: &mut State, commands: CommandBuffer, first: u32, sets: &[vk::DescriptorSet], offsets: &[u32]) {
    let bound = &mut state.recordings.entry(commands).or_default().bound.sets;
    let mut offsets = offsets.iter().copied();
    for (number, handle) in (first..).zip(sets) {
        match state.objects.sets.get(handle) {
            Some((_, set)) => {
                _ = bound.insert(
                    number,
                    BoundSet {
                        set: set.clone(),
                        dynamic_offsets: set.layout.dynamic_places().zip(&mut offsets).collect(),
                    },
                )
            }
            None => _ = bound.remove(&number),
        }
    }
}

unsafe fn push_writes(
    state: &mut State,
    commands: CommandBuffer,
    to: (PipelineLayout, u32),
    writes: &[vk::WriteDescriptorSet],
) {
    // SAFETY: they are the program's, from this call.
    let writes = writes.iter().map(|write| unsafe { state.objects.read_write(write) }).collect();
    push_descriptors(state, commands, to, writes);
}

unsafe fn push_by_template(
    state: &mut State,
    commands: CommandBuffer,
    to: (PipelineLayout, u32),
    template: vk::DescriptorUpdateTemplate,
    data: *const u8,
) {
    let Some(template) = state.objects.templates.get(&template).filter(|template| template.is_for_compute) else {
        return;
    };
    // SAFETY: the data is the program's, from this call.
    let writes = template.entries.iter().map(|entry| unsafe { state.objects.read_entry(entry, data) }).collect();
    push_descriptors(state, commands, to, writes);
}

/// They add to those that were pushed before.
fn push_descriptors(
    state: &mut State,
    commands: CommandBuffer,
    (layout, number): (PipelineLayout, u32),
    writes: Vec<Write>,
) {
    let bound = &mut state.recordings.entry(commands).or_default().bound.sets;
    let earlier = bound.remove(&number).map(|earlier| Arc::unwrap_or_clone(earlier.set).descriptors);
    let Some(layout) = state.objects.pipeline_layouts.get(&layout).and_then(|it| it.sets.get(number as usize)?.clone())
    else {
        return;
    };
    let mut set = Set { layout, descriptors: earlier.unwrap_or_default() };
    writes.into_iter().for_each(|write| set.write(write));
    bound.insert(number, BoundSet { set: Arc::new(set), dynamic_offsets: Vec::new() });
}

fn push_constants(state: &mut State, commands: CommandBuffer, stages: ShaderStageFlags, offset: u32, bytes: &[u8]) {
    if stages.contains(ShaderStageFlags::COMPUTE) {
        let push = &mut state.recordings.entry(commands).or_default().bound.push;
        push.resize(push.len().max(offset as usize + bytes.len()), 0);
        push[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}
