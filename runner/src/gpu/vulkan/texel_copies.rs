//! Copies between a buffer and a texture that wgpu does not make: of depths, and of a format that it lacks and so takes for another.

use ash::vk;
use wgpu::hal::api::Vulkan;
use wgpu::{BufferUses, TextureUses};

use super::raw_device::RawDevice;

/// A box of one level. In the buffer its texels lie side by side, from the start.
pub(in crate::gpu) struct TexelCopy<'a> {
    pub texture: &'a wgpu::Texture,
    pub buffer: &'a wgpu::Buffer,
    pub is_upload: bool,
    pub level: u32,
    pub origin: [u32; 3],
    pub size: [u32; 3],
}

impl RawDevice {
    /// To be submitted together, in this order. wgpu must know the buffer to be filled.
    pub(in crate::gpu) fn copy_texels(&self, copy: &TexelCopy) -> Result<[wgpu::CommandBuffer; 2], String> {
        let &TexelCopy { texture, buffer, is_upload, level, origin: [x, y, z], size: [width, height, depth] } = copy;
        let (of_buffer, of_texture) = match is_upload {
            true => (BufferUses::COPY_SRC, TextureUses::COPY_DST),
            false => (BufferUses::COPY_DST, TextureUses::COPY_SRC),
        };
        let [mut before, mut own] = [(); 2].map(|()| self.owner.create_command_encoder(&Default::default()));
        before.transition_resources(
            [wgpu::BufferTransition { buffer, state: of_buffer }].into_iter(),
            [wgpu::TextureTransition { texture, selector: None, state: of_texture }].into_iter(),
        );
        let is_volume = texture.dimension() == wgpu::TextureDimension::D3;
        let ((base_array_layer, layer_count), (z, depth)) =
            if is_volume { ((0, 1), (z, depth)) } else { ((z, depth), (0, 1)) };
        let aspect_mask =
            if texture.format().has_depth_aspect() { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
        let regions = [vk::BufferImageCopy::default()
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask,
                mip_level: level,
                base_array_layer,
                layer_count,
            })
            .image_offset(vk::Offset3D { x: x.cast_signed(), y: y.cast_signed(), z: z.cast_signed() })
            .image_extent(vk::Extent3D { width, height, depth })];
        // SAFETY: the box lies in the texture, the buffer has room for it, and `before` keeps both alive.
        let recorded = unsafe {
            own.as_hal_mut::<Vulkan, _, _>(|encoder| {
                let commands = encoder?.raw_handle();
                let image = texture.as_hal::<Vulkan>()?.raw_handle();
                let buffer = buffer.as_hal::<Vulkan>()?.raw_handle();
                if is_upload {
                    let layout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
                    self.device.cmd_copy_buffer_to_image(commands, buffer, image, layout, &regions);
                } else {
                    let layout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
                    self.device.cmd_copy_image_to_buffer(commands, image, layout, buffer, &regions);
                }
                Some(())
            })
        };
        recorded.map(|()| [before.finish(), own.finish()]).ok_or_else(|| "wgpu could not make the texture".to_owned())
    }
}
