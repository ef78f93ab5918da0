//! Buffers and textures with uses that wgpu has no flag for. They are made here, and then belong to wgpu.

use ash::vk;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::{TextureMemory, conv};
use wgpu::{TextureDimension, TextureUsages, TextureUses};

use super::raw_device::{RawDevice, refusal};
use crate::plan::Texture;

impl RawDevice {
    /// One that can be bound as texels too. The caller has to fill all of it, since wgpu will not clear it.
    pub(in crate::gpu) fn texel_buffer(
        &self,
        descriptor: &wgpu::BufferDescriptor,
        is_storage: bool,
    ) -> Result<wgpu::Buffer, String> {
        use vk::BufferUsageFlags as Usage;
        let storage = if is_storage { Usage::STORAGE_TEXEL_BUFFER } else { Usage::empty() };
        let usage = (Usage::UNIFORM_TEXEL_BUFFER | storage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
            | (Usage::UNIFORM_BUFFER | Usage::STORAGE_BUFFER | Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER);
        let info = vk::BufferCreateInfo::default().size(descriptor.size).usage(usage);
        // SAFETY: the buffer has the size and the uses that wgpu is told of, and nothing else keeps its handles.
        unsafe {
            let buffer = self.device.create_buffer(&info, None).map_err(refusal)?;
            let needs = self.device.get_buffer_memory_requirements(buffer);
            let memory =
                self.allocate(needs).inspect_err(|_| self.device.destroy_buffer(buffer, None)).map_err(refusal)?;
            let bound = self.device.bind_buffer_memory(buffer, memory, 0);
            let hal = wgpu::hal::vulkan::Buffer::from_raw_managed(buffer, memory, 0, needs.size);
            let owned = self.owner.create_buffer_from_hal::<Vulkan>(hal, descriptor);
            bound.map(|()| owned).map_err(refusal)
        }
    }

    /// One that can be viewed in any format of its texels' size. The caller has to fill all of it.
    pub(in crate::gpu) fn versatile_texture(
        &self,
        descriptor: &wgpu::TextureDescriptor,
        &Texture { form, is_input_attachment, is_1d_array, .. }: &Texture,
    ) -> Result<wgpu::Texture, String> {
        let wgpu::TextureDescriptor { size, mip_level_count, sample_count, dimension, format, .. } = *descriptor;
        let usage = uses(descriptor);
        let (is_volume, layers) = (dimension == TextureDimension::D3, descriptor.array_layer_count());
        let is_cube =
            dimension == TextureDimension::D2 && size.width == size.height && layers >= 6 && sample_count == 1;
        let flags = [
            (format.has_color_aspect(), vk::ImageCreateFlags::MUTABLE_FORMAT | vk::ImageCreateFlags::EXTENDED_USAGE),
            (is_cube && !is_1d_array, vk::ImageCreateFlags::CUBE_COMPATIBLE),
            (is_volume && usage.contains(TextureUses::COLOR_TARGET), vk::ImageCreateFlags::TYPE_2D_ARRAY_COMPATIBLE),
        ];
        let as_input = if is_input_attachment { vk::ImageUsageFlags::INPUT_ATTACHMENT } else { Default::default() };
        let depth = if is_volume { size.depth_or_array_layers } else { 1 };
        let info = vk::ImageCreateInfo::default()
            .flags(flags.into_iter().filter(|row| row.0).fold(Default::default(), |all, row| all | row.1))
            .image_type(conv::map_texture_dimension(if is_1d_array { TextureDimension::D1 } else { dimension }))
            .format(self.format(form.format))
            .extent(vk::Extent3D { width: size.width, height: size.height, depth })
            .mip_levels(mip_level_count)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::from_raw(sample_count))
            .usage(conv::map_texture_usage(usage) | as_input);
        let in_hal = wgpu::hal::TextureDescriptor {
            label: descriptor.label,
            size,
            mip_level_count,
            sample_count,
            dimension,
            format,
            usage,
            memory_flags: wgpu::hal::MemoryFlags::empty(),
            view_formats: descriptor.view_formats.to_vec(),
            texture_binding_view_dimension: None,
        };
        // SAFETY: the texture has been admitted, is as wgpu is told, and nothing else keeps its handles.
        unsafe {
            let hal = self.owner.as_hal::<Vulkan>().ok_or("the device is not Vulkan's")?;
            let image = self.device.create_image(&info, None).map_err(refusal)?;
            let memory = self.allocate(self.device.get_image_memory_requirements(image));
            let memory = memory.inspect_err(|_| self.device.destroy_image(image, None)).map_err(refusal)?;
            let bound = self.device.bind_image_memory(image, memory, 0);
            let texture = hal.texture_from_raw(image, &in_hal, None, TextureMemory::Dedicated(memory));
            drop(hal);
            let owned =
                self.owner.create_texture_from_hal::<Vulkan>(texture, descriptor, TextureUses::UNINITIALIZED, true);
            bound.map(|()| owned).map_err(refusal)
        }
    }
}

fn uses(descriptor: &wgpu::TextureDescriptor) -> TextureUses {
    let target =
        if descriptor.format.has_color_aspect() { TextureUses::COLOR_TARGET } else { TextureUses::DEPTH_WRITE };
    let rows = [
        (TextureUsages::COPY_SRC, TextureUses::COPY_SRC),
        (TextureUsages::COPY_DST, TextureUses::COPY_DST),
        (TextureUsages::TEXTURE_BINDING, TextureUses::RESOURCE),
        (TextureUsages::STORAGE_BINDING, TextureUses::STORAGE_READ_WRITE),
        (TextureUsages::RENDER_ATTACHMENT, target),
    ];
    rows.into_iter().filter(|row| descriptor.usage.contains(row.0)).map(|row| row.1).collect()
}
