//! All of one device's objects, by their handles.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk;

use super::descriptors::{
    Descriptor, PipelineLayout, Set, SetLayout, Template, Write, has_sampler, has_view, is_buffer, is_known,
    is_texel_buffer,
};
use super::handles::Handles;
use super::passes::{Framebuffer, RenderPass};
use super::pipelines::{Module, Pipeline, StageCode};
use super::resources::{Buffer, Image, Memory, Swapchain, new_identity};
use crate::layer::support::Refusal;
use crate::spool::{Range, Sampler, View};

#[derive(Default)]
pub(crate) struct Objects {
    pub memories: HashMap<vk::DeviceMemory, Memory>,
    /// Those that are alive, by identity. Descriptors and commands may outlive them.
    pub buffers: HashMap<u64, Buffer>,
    pub images: HashMap<u64, Image>,
    pub buffer_identities: HashMap<vk::Buffer, u64>,
    pub image_identities: HashMap<vk::Image, u64>,
    pub swapchains: HashMap<vk::SwapchainKHR, Swapchain>,
    pub views: Handles<vk::ImageView, View>,
    pub buffer_views: Handles<vk::BufferView, Descriptor>,
    pub samplers: Handles<vk::Sampler, Result<Sampler, Refusal>>,
    pub modules: Handles<vk::ShaderModule, Module>,
    pub shaders: Handles<vk::ShaderEXT, Result<Arc<StageCode>, Refusal>>,
    pub pipelines: Handles<vk::Pipeline, Pipeline>,
    pub render_passes: Handles<vk::RenderPass, RenderPass>,
    pub framebuffers: Handles<vk::Framebuffer, Framebuffer>,
    pub set_layouts: Handles<vk::DescriptorSetLayout, Arc<SetLayout>>,
    pub pipeline_layouts: Handles<vk::PipelineLayout, PipelineLayout>,
    pub templates: Handles<vk::DescriptorUpdateTemplate, Arc<Template>>,
    pub sets: HashMap<vk::DescriptorSet, (vk::DescriptorPool, Set)>,
}

impl Objects {
    pub fn add_image(&mut self, handle: vk::Image, info: &vk::ImageCreateInfo) {
        let identity = new_identity();
        self.image_identities.insert(handle, identity);
        self.images.insert(identity, Image::new(handle, info));
    }

    pub fn remove_image(&mut self, handle: vk::Image) {
        if let Some(identity) = self.image_identities.remove(&handle) {
            self.images.remove(&identity);
        }
    }

    pub fn image_mut(&mut self, handle: vk::Image) -> Option<&mut Image> {
        self.images.get_mut(self.image_identities.get(&handle)?)
    }

    pub fn buffer_mut(&mut self, handle: vk::Buffer) -> Option<&mut Buffer> {
        self.buffers.get_mut(self.buffer_identities.get(&handle)?)
    }

    /// Absent for a null or a sparse buffer. `size` may be `VK_WHOLE_SIZE`.
    pub fn range(&self, handle: vk::Buffer, offset: u64, size: u64) -> Option<Range> {
        Some(self.buffers.get(self.buffer_identities.get(&handle)?)?.place?.range.part(offset, size))
    }

    pub fn part(&self, handle: vk::Image, range: vk::ImageSubresourceRange) -> Option<View> {
        let &identity = self.image_identities.get(&handle)?;
        Some(self.images.get(&identity)?.part(identity, range))
    }

    /// Absent if it has been destroyed, or has outlived its memory.
    pub fn live_buffer(&self, range: &Range) -> Option<&Buffer> {
        let buffer = self.buffers.get(&range.buffer)?;
        self.memories.get(&buffer.place?.memory).filter(|memory| memory.identity == range.memory).and(Some(buffer))
    }

    /// An unused descriptor may be of an image whose memory has been freed. A swapchain's image keeps its own.
    pub fn has_its_memory(&self, image: &Image) -> bool {
        image
            .place
            .is_none_or(|place| self.memories.get(&place.memory).is_some_and(|it| it.identity == place.range.memory))
    }

    /// # Safety
    ///
    /// `write` must be valid.
    pub unsafe fn read_write(&self, write: &vk::WriteDescriptorSet) -> Write {
        let (first, stride) = match write.descriptor_type {
            kind if is_buffer(kind) => (write.p_buffer_info.cast(), size_of::<vk::DescriptorBufferInfo>()),
            kind if is_texel_buffer(kind) => (write.p_texel_buffer_view.cast(), size_of::<vk::BufferView>()),
            _ => (write.p_image_info.cast(), size_of::<vk::DescriptorImageInfo>()),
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
        // SAFETY: the caller's promise. The handles that its type leaves unused are not looked up.
        let read = |nth: usize| unsafe {
            let at = data.wrapping_add(entry.offset + nth * entry.stride);
            if is_buffer(kind) {
                let vk::DescriptorBufferInfo { buffer, offset, range } =
                    at.cast::<vk::DescriptorBufferInfo>().read_unaligned();
                let whole = self.range(buffer, 0, vk::WHOLE_SIZE)?;
                return Some(Descriptor::Buffer { whole, offset, size: whole.part(offset, range).size });
            } else if is_texel_buffer(kind) {
                return self.buffer_views.get(&at.cast::<vk::BufferView>().read_unaligned()).cloned();
            }
            let info = at.cast::<vk::DescriptorImageInfo>().read_unaligned();
            Some(Descriptor::Image {
                view: if has_view(kind) { Some(self.views.get(&info.image_view)?.clone()) } else { None },
                sampler: has_sampler(kind).then(|| self.samplers.get(&info.sampler).cloned()).flatten(),
            })
        };
        let count = if is_known(kind) { entry.descriptor_count as usize } else { 0 };
        let descriptors = (0..count).map(|nth| read(nth).unwrap_or(Descriptor::Unknown)).collect();
        Write { binding: entry.dst_binding, element: entry.dst_array_element, descriptors }
    }
}
