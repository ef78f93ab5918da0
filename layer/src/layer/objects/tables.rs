//! All of one device's objects, by their handles.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk;

use super::descriptors::{
    Descriptor, PipelineLayout, Set, SetLayout, Template, Write, has_sampler, has_view, is_buffer,
};
use super::resources::{Buffer, Image, Memory, Module, Pipeline, View};
use crate::layer::support::Refusal;
use crate::spool::Sampler;

#[derive(Default)]
pub(crate) struct Objects {
    pub memories: HashMap<vk::DeviceMemory, Memory>,
    pub buffers: HashMap<vk::Buffer, Arc<Buffer>>,
    pub images: HashMap<vk::Image, Arc<Image>>,
    pub views: HashMap<vk::ImageView, Arc<View>>,
    pub samplers: HashMap<vk::Sampler, Result<Sampler, Refusal>>,
    pub modules: HashMap<vk::ShaderModule, Module>,
    pub pipelines: HashMap<vk::Pipeline, Pipeline>,
    pub set_layouts: HashMap<vk::DescriptorSetLayout, Arc<SetLayout>>,
    pub pipeline_layouts: HashMap<vk::PipelineLayout, PipelineLayout>,
    pub templates: HashMap<vk::DescriptorUpdateTemplate, Arc<Template>>,
    pub sets: HashMap<vk::DescriptorSet, (vk::DescriptorPool, Arc<Set>)>,
}

impl Objects {
    /// # Safety
    ///
    /// `write` must be valid.
    pub unsafe fn read_write(&self, write: &vk::WriteDescriptorSet) -> Write {
        let (first, stride) = match is_buffer(write.descriptor_type) {
            true => (write.p_buffer_info.cast(), size_of::<vk::DescriptorBufferInfo>()),
            false => (write.p_image_info.cast(), size_of::<vk::DescriptorImageInfo>()),
        };
        let entry = vk::DescriptorUpdateTemplateEntry {
            dst_binding: write.dst_binding,
            dst_array_element: write.dst_array_element,
            descriptor_count: write.descriptor_count,
            descriptor_type: write.descriptor_type,
            offset: 0,
            stride,
        };
        // SAFETY: the caller's promise.
        unsafe { self.read_entry(&entry, first) }
    }

    /// # Safety
    ///
    /// `data` must be what `entry` describes.
    pub unsafe fn read_entry(&self, entry: &vk::DescriptorUpdateTemplateEntry, data: *const u8) -> Write {
        let kind = entry.descriptor_type;
        let count =
            if is_buffer(kind) || has_view(kind) || has_sampler(kind) { entry.descriptor_count as usize } else { 0 };
        let read = |nth: usize| {
            let at = data.wrapping_add(entry.offset + nth * entry.stride);
            if is_buffer(kind) {
                // SAFETY: the caller's promise.
                let vk::DescriptorBufferInfo { buffer, offset, range } =
                    unsafe { at.cast::<vk::DescriptorBufferInfo>().read_unaligned() };
                return Some(Descriptor::Buffer { buffer: self.buffers.get(&buffer)?.clone(), offset, range });
            }
            // SAFETY: the caller's promise. The handles that its type leaves unused are not looked up.
            let info = unsafe { at.cast::<vk::DescriptorImageInfo>().read_unaligned() };
            let view = if has_view(kind) {
                Some((self.views.get(&info.image_view)?.clone(), info.image_layout))
            } else {
                None
            };
            Some(Descriptor::Image {
                view,
                sampler: has_sampler(kind).then(|| self.samplers.get(&info.sampler).cloned()).flatten(),
            })
        };
        let descriptors = (0..count).map(|nth| read(nth).unwrap_or(Descriptor::Unknown)).collect();
        Write { binding: entry.dst_binding, element: entry.dst_array_element, descriptors }
    }
}
