//! Making and writing descriptor sets.

use std::sync::Arc;

use ash::vk;

use super::Allocator;
use crate::layer::device::State;
use crate::layer::objects::{PipelineLayout, Set, SetLayout, Template, Write};
use crate::layer::vulkan::slice;

hooks! { |device, next|
    [c"vkCreateDescriptorSetLayout"]
    fn create_set_layout(
        handle: vk::Device,
        info: &vk::DescriptorSetLayoutCreateInfo,
        allocator: Allocator,
        made: *mut vk::DescriptorSetLayout,
    ) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            state.objects.set_layouts.insert(*made, Arc::new(SetLayout::new(info, &state.objects.samplers)))
        })
    }

    [c"vkDestroyDescriptorSetLayout"]
    before destroy_set_layout(handle: vk::Device, layout: vk::DescriptorSetLayout, allocator: Allocator) {
        device.with(|state| state.objects.set_layouts.remove(&layout));
    }

    [c"vkCreatePipelineLayout"]
    fn create_layout(
        handle: vk::Device,
        info: &vk::PipelineLayoutCreateInfo,
        allocator: Allocator,
        made: *mut vk::PipelineLayout,
    ) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            let sets = slice(info.p_set_layouts, info.set_layout_count).iter();
            let sets = sets.map(|set| state.objects.set_layouts.get(set).cloned()).collect();
            let ranges = slice(info.p_push_constant_ranges, info.push_constant_range_count).iter();
            let push_bytes = ranges.map(|range| (range.offset + range.size) as usize).max().unwrap_or(0);
            state.objects.pipeline_layouts.insert(*made, PipelineLayout { sets, push_bytes })
        })
    }

    [c"vkDestroyPipelineLayout"]
    before destroy_layout(handle: vk::Device, layout: vk::PipelineLayout, allocator: Allocator) {
        device.with(|state| state.objects.pipeline_layouts.remove(&layout));
    }

    [c"vkAllocateDescriptorSets"]
    fn allocate(handle: vk::Device, info: &vk::DescriptorSetAllocateInfo, made: *mut vk::DescriptorSet) -> vk::Result {
        let count = info.descriptor_set_count;
        device.on_success(next(handle, info, made), |state| {
            for (&set, layout) in slice(made, count).iter().zip(slice(info.p_set_layouts, count)) {
                let layout = state.objects.set_layouts.get(layout).cloned().unwrap_or_default();
                state.objects.sets.insert(set, (info.descriptor_pool, Set { layout, descriptors: Default::default() }));
            }
        })
    }

    [c"vkFreeDescriptorSets"]
    before free(handle: vk::Device, pool: vk::DescriptorPool, count: u32, sets: *const vk::DescriptorSet) -> vk::Result {
        device.with(|state| slice(sets, count).iter().for_each(|set| _ = state.objects.sets.remove(set)));
    }

    [c"vkResetDescriptorPool"]
    before reset_pool(handle: vk::Device, pool: vk::DescriptorPool, flags: u32) -> vk::Result {
        device.with(|state| state.objects.sets.retain(|_, (own, _)| *own != pool));
    }

    [c"vkDestroyDescriptorPool"]
    before destroy_pool(handle: vk::Device, pool: vk::DescriptorPool, allocator: Allocator) {
        device.with(|state| state.objects.sets.retain(|_, (own, _)| *own != pool));
    }

    [c"vkUpdateDescriptorSets"]
    before update(
        handle: vk::Device,
        write_count: u32,
        writes: *const vk::WriteDescriptorSet,
        copy_count: u32,
        copies: *const vk::CopyDescriptorSet,
    ) {
        device.with(|state| {
            for write in slice(writes, write_count) {
                let read = state.objects.read_write(write);
                apply(state, write.dst_set, read);
            }
            for copy in slice(copies, copy_count) {
                let Some(read) = state.objects.sets.get(&copy.src_set).map(|(_, from)| from.copied(copy)) else { continue };
                apply(state, copy.dst_set, read);
            }
        });
    }

    [c"vkCreateDescriptorUpdateTemplate", c"vkCreateDescriptorUpdateTemplateKHR"]
    fn create_template(
        handle: vk::Device,
        info: &vk::DescriptorUpdateTemplateCreateInfo,
        allocator: Allocator,
        made: *mut vk::DescriptorUpdateTemplate,
    ) -> vk::Result {
        device.on_success(next(handle, info, allocator, made), |state| {
            let entries = slice(info.p_descriptor_update_entries, info.descriptor_update_entry_count).to_vec();
            state.objects.templates.insert(*made, Arc::new(Template { entries, point: info.pipeline_bind_point }))
        })
    }

    [c"vkDestroyDescriptorUpdateTemplate", c"vkDestroyDescriptorUpdateTemplateKHR"]
    before destroy_template(handle: vk::Device, template: vk::DescriptorUpdateTemplate, allocator: Allocator) {
        device.with(|state| state.objects.templates.remove(&template));
    }

    [c"vkUpdateDescriptorSetWithTemplate", c"vkUpdateDescriptorSetWithTemplateKHR"]
    before update_by_template(handle: vk::Device, set: vk::DescriptorSet, template: vk::DescriptorUpdateTemplate, data: *const u8) {
        device.with(|state| {
            for entry in &state.objects.templates.get(&template)?.clone().entries {
                let read = state.objects.read_entry(entry, data);
                apply(state, set, read);
            }
            Some(())
        });
    }
}

fn apply(state: &mut State, set: vk::DescriptorSet, write: Write) {
    if let Some((_, set)) = state.objects.sets.get_mut(&set) {
        set.write(write);
    }
}
