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

/// The layers of a box of one level, and its two corners in each. Its third axis is depth, or layers.
pub(super) fn locate(
    texture: &wgpu::Texture,
    mip_level: u32,
    [x, y, z]: [u32; 3],
    [width, height, depth]: [u32; 3],
) -> (vk::ImageSubresourceLayers, [vk::Offset3D; 2]) {
    let is_volume = texture.dimension() == wgpu::TextureDimension::D3;
    let ((base_array_layer, layer_count), (z, depth)) =
        if is_volume { ((0, 1), (z, depth)) } else { ((z, depth), (0, 1)) };
    let aspect_mask =
        if texture.format().has_depth_aspect() { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
    let layers = vk::ImageSubresourceLayers { aspect_mask, mip_level, base_array_layer, layer_count };
    let corner = |x: u32, y: u32, z: u32| vk::Offset3D { x: x.cast_signed(), y: y.cast_signed(), z: z.cast_signed() };
    (layers, [corner(x, y, z), corner(x + width, y + height, z + depth)])
}

impl RawDevice {
    /// To be submitted together, in this order. wgpu must know the buffer to be filled.
    pub(in crate::gpu) fn copy_texels(&self, copy: &TexelCopy) -> Result<[wgpu::CommandBuffer; 2], String> {
        let &TexelCopy { texture, buffer, is_upload, level, origin, size } = copy;
        let (of_buffer, of_texture) = match is_upload {
            true => (BufferUses::COPY_SRC, TextureUses::COPY_DST),
            false => (BufferUses::COPY_DST, TextureUses::COPY_SRC),
        };
        let [mut before, mut own] = [(); 2].map(|()| self.owner.create_command_encoder(&Default::default()));
        before.transition_resources(
            [wgpu::BufferTransition { buffer, state: of_buffer }].into_iter(),
            [wgpu::TextureTransition { texture, selector: None, state: of_texture }].into_iter(),
        );
        let (layers, [start, end]) = locate(texture, level, origin, size);
        let extent = vk::Extent3D { width: size[0], height: size[1], depth: end.z.abs_diff(start.z) };
        let regions =
            [vk::BufferImageCopy::default().image_subresource(layers).image_offset(start).image_extent(extent)];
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
