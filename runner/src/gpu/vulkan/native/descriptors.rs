//! A native step's descriptor sets.

use std::collections::BTreeMap;

use ash::vk;
use wgpu::hal::vulkan::conv;

use super::handles::{Handles, buffer_handle};
use super::program::{Descriptors, LayoutBinding};
use crate::case::Sampler;
use crate::gpu::program::padded;
use crate::gpu::vulkan::raw_device::{Objects, refusal};
use crate::plan::{BufferRange, Item};

pub(super) struct SetWriter<'a> {
    pub handles: &'a Handles<'a>,
    pub image_layouts: &'a BTreeMap<usize, vk::ImageLayout>,
    pub objects: &'a mut Objects,
}

/// The descriptors of one binding. Only one of the lists has any.
#[derive(Default)]
struct Written {
    buffers: Vec<vk::DescriptorBufferInfo>,
    texel_buffers: Vec<vk::BufferView>,
    images: Vec<vk::DescriptorImageInfo>,
    scenes: Vec<vk::AccelerationStructureKHR>,
}

impl SetWriter<'_> {
    /// One set for each of `layouts`. `bound` has one for each of `bindings`.
    pub fn sets(
        &mut self,
        layouts: &[vk::DescriptorSetLayout],
        bindings: &[LayoutBinding],
        bound: &[Descriptors],
    ) -> Result<Vec<vk::DescriptorSet>, String> {
        if layouts.is_empty() {
            return Ok(Vec::new());
        }
        let raw = self.objects.raw.clone();
        let sizes: Vec<_> =
            bindings.iter().map(|it| vk::DescriptorPoolSize { ty: it.kind, descriptor_count: it.count }).collect();
        let pool = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
        // SAFETY: the pool has room for exactly these sets, which go with it.
        let sets = unsafe {
            let pool = self
                .objects
                .keep(raw.device.create_descriptor_pool(&pool, None), ash::Device::destroy_descriptor_pool)?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(layouts);
            raw.device.allocate_descriptor_sets(&info).map_err(refusal)?
        };
        for (binding, descriptors) in bindings.iter().zip(bound) {
            let Written { buffers, texel_buffers, images, scenes } = self.written(binding, descriptors)?;
            let mut structures =
                vk::WriteDescriptorSetAccelerationStructureKHR::default().acceleration_structures(&scenes);
            let write = vk::WriteDescriptorSet::default()
                .dst_set(sets[binding.slot.set as usize])
                .dst_binding(binding.slot.binding)
                .descriptor_type(binding.kind)
                .buffer_info(&buffers)
                .texel_buffer_view(&texel_buffers)
                .image_info(&images)
                .descriptor_count(binding.count);
            let write = if scenes.is_empty() { write } else { write.push_next(&mut structures) };
            // SAFETY: the list that goes with the binding's type has `count` descriptors.
            unsafe { raw.device.update_descriptor_sets(&[write], &[]) };
        }
        Ok(sets)
    }

    fn written(&mut self, binding: &LayoutBinding, descriptors: &Descriptors) -> Result<Written, String> {
        let mut all = Written::default();
        match descriptors {
            Descriptors::Records(stage) => {
                let buffer = buffer_handle(self.handles.records[*stage].as_ref())?;
                all.buffers.push(vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE });
            }
            Descriptors::Items(items) => {
                items
                    .iter()
                    .try_for_each(|(item, sampler)| self.add(binding.kind, item, sampler.as_ref(), &mut all))?;
            }
        }
        all.buffers = padded(all.buffers, binding.count);
        all.texel_buffers = padded(all.texel_buffers, binding.count);
        all.images = padded(all.images, binding.count);
        Ok(all)
    }

    fn add(
        &mut self,
        kind: vk::DescriptorType,
        item: &Item,
        sampler: Option<&Sampler>,
        all: &mut Written,
    ) -> Result<(), String> {
        match item {
            &Item::Buffer(BufferRange { buffer, offset, size, padded_size, is_padding_visible, texels }) => {
                let buffer = buffer_handle(self.handles.buffers.get(buffer.0))?;
                let Some(format) = texels else {
                    let range = if is_padding_visible { size } else { padded_size };
                    all.buffers.push(vk::DescriptorBufferInfo { buffer, offset, range });
                    return Ok(());
                };
                let raw = self.objects.raw.clone();
                let info = vk::BufferViewCreateInfo::default()
                    .buffer(buffer)
                    .format(raw.format(format))
                    .offset(offset)
                    .range(size);
                // SAFETY: the range is whole texels of a buffer that was made for this, and the format has been admitted.
                let view = unsafe {
                    self.objects.keep(raw.device.create_buffer_view(&info, None), ash::Device::destroy_buffer_view)
                };
                all.texel_buffers.push(view?);
            }
            Item::Texture(view) => {
                let usage = match kind {
                    vk::DescriptorType::STORAGE_IMAGE => vk::ImageUsageFlags::STORAGE,
                    vk::DescriptorType::INPUT_ATTACHMENT => vk::ImageUsageFlags::INPUT_ATTACHMENT,
                    _ => vk::ImageUsageFlags::SAMPLED,
                };
                all.images.push(vk::DescriptorImageInfo {
                    sampler: sampler.map(|sampler| self.sampler(sampler)).transpose()?.unwrap_or_default(),
                    image_view: self.handles.view(view, Some(usage), self.objects)?,
                    image_layout: self.image_layouts[&view.texture.0],
                });
            }
            Item::Sampler(sampler) => {
                all.images.push(vk::DescriptorImageInfo::default().sampler(self.sampler(sampler)?))
            }
            Item::Scene(scene) => all.scenes.push(self.handles.scene(*scene)?),
        }
        Ok(())
    }

    fn sampler(&mut self, sampler: &Sampler) -> Result<vk::Sampler, String> {
        let Sampler { filters: [mag, min, between_levels], address, border, lod, compare, lod_bias, anisotropy } =
            *sampler;
        let is_linear = between_levels == wgpu::FilterMode::Linear;
        let [u, v, w] = address.map(conv::map_address_mode);
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(conv::map_filter_mode(mag))
            .min_filter(conv::map_filter_mode(min))
            .mipmap_mode(if is_linear { vk::SamplerMipmapMode::LINEAR } else { vk::SamplerMipmapMode::NEAREST })
            .address_mode_u(u)
            .address_mode_v(v)
            .address_mode_w(w)
            .mip_lod_bias(lod_bias)
            .anisotropy_enable(anisotropy > 1)
            .max_anisotropy(anisotropy.into())
            .compare_enable(compare.is_some())
            .compare_op(compare.map(conv::map_comparison).unwrap_or_default())
            .min_lod(lod[0])
            .max_lod(lod[1])
            .border_color(conv::map_border_color(border));
        // SAFETY: the sampler has been admitted.
        unsafe { self.objects.keep(self.objects.raw.device.create_sampler(&info, None), ash::Device::destroy_sampler) }
    }
}
