//! Binding pipelines, shaders, descriptors, push constants, vertices and indices.

use std::sync::Arc;

use ash::vk::{self, CommandBuffer, PipelineBindPoint as Point, PipelineLayout, ShaderStageFlags};

use crate::layer::commands::{BoundSet, BoundState};
use crate::layer::device::Device;
use crate::layer::objects::{Objects, Set, Write};
use crate::layer::vulkan::slice;

hooks! { |device, next|
    [c"vkCmdBindPipeline"]
    before bind_pipeline(commands: CommandBuffer, point: Point, pipeline: vk::Pipeline) {
        at_point(device, commands, point, |bound, objects| bound.bind_pipeline(objects, pipeline));
    }

    [c"vkCmdBindShadersEXT"]
    before bind_shaders(commands: CommandBuffer, count: u32, stages: *const ShaderStageFlags, shaders: *const vk::ShaderEXT) {
        for (nth, &stage) in slice(stages, count).iter().enumerate() {
            let shader = slice(shaders, count).get(nth).copied().unwrap_or_default();
            for_stages(device, commands, stage, |bound, objects| bound.bind_shader(objects, stage, shader));
        }
    }

    [c"vkCmdSetDescriptorBufferOffsetsEXT"]
    before bind_buffered_sets(
        commands: CommandBuffer,
        point: Point,
        layout: PipelineLayout,
        first: u32,
        count: u32,
        buffers: *const u32,
        offsets: *const u64,
    ) {
        at_point(device, commands, point, |bound, _| bound.sets = Arc::default());
    }

    [c"vkCmdBindDescriptorSets"]
    before bind_sets(
        commands: CommandBuffer,
        point: Point,
        layout: PipelineLayout,
        first: u32,
        count: u32,
        sets: *const vk::DescriptorSet,
        offset_count: u32,
        offsets: *const u32,
    ) {
        at_point(device, commands, point, |bound, objects| bind(bound, objects, first, slice(sets, count), slice(offsets, offset_count)));
    }

    [c"vkCmdBindDescriptorSets2", c"vkCmdBindDescriptorSets2KHR"]
    before bind_sets_2(commands: CommandBuffer, info: &vk::BindDescriptorSetsInfoKHR) {
        let sets = slice(info.p_descriptor_sets, info.descriptor_set_count);
        let offsets = slice(info.p_dynamic_offsets, info.dynamic_offset_count);
        for_stages(device, commands, info.stage_flags, |bound, objects| bind(bound, objects, info.first_set, sets, offsets));
    }

    [c"vkCmdPushDescriptorSet", c"vkCmdPushDescriptorSetKHR"]
    before push_set(commands: CommandBuffer, point: Point, layout: PipelineLayout, set: u32, count: u32, writes: *const vk::WriteDescriptorSet) {
        at_point(device, commands, point, |bound, objects| {
            push_descriptors(bound, objects, (layout, set), slice(writes, count).iter().map(|write| objects.read_write(write)))
        });
    }

    [c"vkCmdPushDescriptorSet2", c"vkCmdPushDescriptorSet2KHR"]
    before push_set_2(commands: CommandBuffer, info: &vk::PushDescriptorSetInfoKHR) {
        let writes = slice(info.p_descriptor_writes, info.descriptor_write_count);
        for_stages(device, commands, info.stage_flags, |bound, objects| {
            push_descriptors(bound, objects, (info.layout, info.set), writes.iter().map(|write| objects.read_write(write)))
        });
    }

    [c"vkCmdPushDescriptorSetWithTemplate", c"vkCmdPushDescriptorSetWithTemplateKHR"]
    before push_template(commands: CommandBuffer, template: vk::DescriptorUpdateTemplate, layout: PipelineLayout, set: u32, data: *const u8) {
        push_by_template(device, commands, (layout, set), template, data);
    }

    [c"vkCmdPushDescriptorSetWithTemplate2", c"vkCmdPushDescriptorSetWithTemplate2KHR"]
    before push_template_2(commands: CommandBuffer, info: &vk::PushDescriptorSetWithTemplateInfoKHR) {
        push_by_template(device, commands, (info.layout, info.set), info.descriptor_update_template, info.p_data.cast());
    }

    [c"vkCmdPushConstants"]
    before push(commands: CommandBuffer, layout: PipelineLayout, stages: ShaderStageFlags, offset: u32, size: u32, bytes: *const u8) {
        for_stages(device, commands, stages, |bound, _| push_constants(bound, offset, slice(bytes, size)));
    }

    [c"vkCmdPushConstants2", c"vkCmdPushConstants2KHR"]
    before push_2(commands: CommandBuffer, info: &vk::PushConstantsInfoKHR) {
        let bytes = slice(info.p_values.cast(), info.size);
        for_stages(device, commands, info.stage_flags, |bound, _| push_constants(bound, info.offset, bytes));
    }

    [c"vkCmdBindVertexBuffers"]
    before bind_vertices(commands: CommandBuffer, first: u32, count: u32, buffers: *const vk::Buffer, offsets: *const u64) {
        bind_vertex_buffers(device, commands, first, slice(buffers, count), [slice(offsets, count), &[], &[]]);
    }

    [c"vkCmdBindVertexBuffers2", c"vkCmdBindVertexBuffers2EXT"]
    before bind_vertices_2(
        commands: CommandBuffer,
        first: u32,
        count: u32,
        buffers: *const vk::Buffer,
        offsets: *const u64,
        sizes: *const u64,
        strides: *const u64,
    ) {
        bind_vertex_buffers(device, commands, first, slice(buffers, count), [offsets, sizes, strides].map(|all| slice(all, count)));
    }

    [c"vkCmdBindIndexBuffer"]
    before bind_indices(commands: CommandBuffer, buffer: vk::Buffer, offset: u64, kind: vk::IndexType) {
        bind_index_buffer(device, commands, (buffer, offset, vk::WHOLE_SIZE), kind);
    }

    [c"vkCmdBindIndexBuffer2", c"vkCmdBindIndexBuffer2KHR"]
    before bind_indices_2(commands: CommandBuffer, buffer: vk::Buffer, offset: u64, size: u64, kind: vk::IndexType) {
        bind_index_buffer(device, commands, (buffer, offset, size), kind);
    }
}

fn at_point(device: &Device, commands: CommandBuffer, point: Point, change: impl FnOnce(&mut BoundState, &Objects)) {
    device.record(commands, |recording, objects| recording.bound(point).map(|bound| change(bound, objects)));
}

fn for_stages(
    device: &Device,
    commands: CommandBuffer,
    stages: ShaderStageFlags,
    change: impl Fn(&mut BoundState, &Objects),
) {
    device.record(commands, |recording, objects| recording.bound_for(stages).for_each(|bound| change(bound, objects)));
}

fn bind(bound: &mut BoundState, objects: &Objects, first: u32, sets: &[vk::DescriptorSet], offsets: &[u32]) {
    let mut offsets = offsets.iter().copied();
    for (number, &handle) in (first..).zip(sets) {
        let own = objects.sets.get(&handle).map(|(_, set)| set.layout.dynamic_places().zip(&mut offsets).collect());
        Arc::make_mut(&mut bound.sets).insert(number, BoundSet::Allocated(handle, own.unwrap_or_default()));
    }
}

unsafe fn push_by_template(
    device: &Device,
    commands: CommandBuffer,
    to: (PipelineLayout, u32),
    template: vk::DescriptorUpdateTemplate,
    data: *const u8,
) {
    device.record(commands, |recording, objects| {
        let template = objects.templates.get(&template)?;
        // SAFETY: the data is the program's, from this call.
        let writes = template.entries.iter().map(|entry| unsafe { objects.read_entry(entry, data) });
        recording.bound(template.point).map(|bound| push_descriptors(bound, objects, to, writes))
    });
}

/// They add to those that were pushed before.
fn push_descriptors(
    bound: &mut BoundState,
    objects: &Objects,
    (layout, number): (PipelineLayout, u32),
    writes: impl Iterator<Item = Write>,
) {
    let sets = Arc::make_mut(&mut bound.sets);
    let descriptors = match sets.remove(&number) {
        Some(BoundSet::Pushed(earlier)) => Arc::unwrap_or_clone(earlier).descriptors,
        _ => Default::default(),
    };
    if let Some(layout) = objects.pipeline_layouts.get(&layout).and_then(|it| it.sets.get(number as usize)?.clone()) {
        let mut set = Set { layout, descriptors };
        writes.for_each(|write| set.write(write));
        sets.insert(number, BoundSet::Pushed(Arc::new(set)));
    }
}

fn push_constants(bound: &mut BoundState, offset: u32, bytes: &[u8]) {
    let push = Arc::make_mut(&mut bound.push);
    push.resize(push.len().max(offset as usize + bytes.len()), 0);
    push[offset as usize..][..bytes.len()].copy_from_slice(bytes);
}

/// The sizes and the strides may be empty.
fn bind_vertex_buffers(
    device: &Device,
    commands: CommandBuffer,
    first: u32,
    buffers: &[vk::Buffer],
    [offsets, sizes, strides]: [&[u64]; 3],
) {
    at_point(device, commands, Point::GRAPHICS, |bound, objects| {
        let all = Arc::make_mut(&mut bound.vertex_buffers);
        for (nth, (binding, &buffer)) in (first..).zip(buffers).enumerate() {
            let range = objects.range(buffer, offsets[nth], sizes.get(nth).copied().unwrap_or(vk::WHOLE_SIZE));
            all.remove(&binding);
            all.extend(range.map(|range| (binding, range)));
        }
        for (binding, &stride) in (first..).zip(strides) {
            let states = Arc::make_mut(&mut bound.states);
            states.set_at(vk::DynamicState::VERTEX_INPUT_BINDING_STRIDE, binding, [stride as u32]);
        }
    });
}

fn bind_index_buffer(
    device: &Device,
    commands: CommandBuffer,
    (buffer, offset, size): (vk::Buffer, u64, u64),
    kind: vk::IndexType,
) {
    let bytes = match kind {
        vk::IndexType::UINT32 => 4,
        vk::IndexType::UINT16 => 2,
        _ => 1,
    };
    at_point(device, commands, Point::GRAPHICS, |bound, objects| {
        bound.indices = objects.range(buffer, offset, size).map(|range| (range, bytes));
    });
}
