//! Images, and the commands that fill, move and read them.

use ash::vk::{
    self, AccessFlags as Access, ImageAspectFlags as Aspect, ImageLayout as Layout, ImageUsageFlags as Usage,
};

use super::commands::Commands;
use super::gpu::Gpu;

/// The width and the height of every image's first level.
pub const SIDE: u32 = 32;
pub const AREA: vk::Rect2D =
    vk::Rect2D { offset: vk::Offset2D { x: 0, y: 0 }, extent: vk::Extent2D { width: SIDE, height: SIDE } };
pub const COLOR: vk::Format = vk::Format::B8G8R8A8_UNORM;
pub const DEPTH: vk::Format = vk::Format::D32_SFLOAT_S8_UINT;

#[derive(Clone, Copy)]
pub struct Image {
    pub handle: vk::Image,
    pub view: vk::ImageView,
    pub format: vk::Format,
    pub samples: vk::SampleCountFlags,
}

fn all_of(format: vk::Format) -> vk::ImageSubresourceRange {
    let aspect_mask = if format == DEPTH { Aspect::DEPTH | Aspect::STENCIL } else { Aspect::COLOR };
    vk::ImageSubresourceRange {
        aspect_mask,
        level_count: vk::REMAINING_MIP_LEVELS,
        layer_count: 1,
        ..Default::default()
    }
}

fn level(mip_level: u32) -> vk::ImageSubresourceLayers {
    vk::ImageSubresourceLayers { aspect_mask: Aspect::COLOR, mip_level, base_array_layer: 0, layer_count: 1 }
}

impl Image {
    pub fn target(gpu: &Gpu, name: &str) -> Self {
        Self::new(
            gpu,
            name,
            COLOR,
            Usage::COLOR_ATTACHMENT | Usage::INPUT_ATTACHMENT | Usage::TRANSFER_SRC | Usage::TRANSFER_DST,
            [1, 1],
        )
    }

    /// It is not made to be copied from: that is left to the layer.
    pub fn texture(gpu: &Gpu, name: &str, format: vk::Format) -> Self {
        Self::new(gpu, name, format, Usage::SAMPLED | Usage::TRANSFER_DST, [1, 1])
    }

    pub fn new(gpu: &Gpu, name: &str, format: vk::Format, usage: Usage, [levels, samples]: [u32; 2]) -> Self {
        let info =
            vk::ImageCreateInfo::default().image_type(vk::ImageType::TYPE_2D).format(format).extent(AREA.extent.into());
        let info =
            info.mip_levels(levels).array_layers(1).samples(vk::SampleCountFlags::from_raw(samples)).usage(usage);
        unsafe {
            let handle = gpu.keep(gpu.device.create_image(&info, None), ash::Device::destroy_image);
            gpu.device
                .bind_image_memory(handle, gpu.memory_for(gpu.device.get_image_memory_requirements(handle)), 0)
                .unwrap();
            gpu.name(handle, name);
            Self { samples: info.samples, ..Self::viewing(gpu, handle, format) }
        }
    }

    pub fn viewing(gpu: &Gpu, handle: vk::Image, format: vk::Format) -> Self {
        let info =
            vk::ImageViewCreateInfo::default().image(handle).view_type(vk::ImageViewType::TYPE_2D).format(format);
        let view = unsafe { gpu.device.create_image_view(&info.subresource_range(all_of(format)), None) };
        Self {
            handle,
            view: gpu.keep(view, ash::Device::destroy_image_view),
            format,
            samples: vk::SampleCountFlags::TYPE_1,
        }
    }

    /// Two words that tell its texels from any others. It must be in the general layout.
    pub fn digest(self, gpu: &Gpu) -> Vec<u32> {
        let (commands, texels) = (Commands::primary(gpu), gpu.buffer(&[0; (SIDE * SIDE) as usize]));
        let region = vk::BufferImageCopy::default().image_subresource(level(0)).image_extent(AREA.extent.into());
        unsafe {
            gpu.device.cmd_copy_image_to_buffer(
                commands.barrier().handle,
                self.handle,
                Layout::GENERAL,
                texels.handle,
                &[region],
            )
        };
        commands.barrier().run();
        let colors: std::collections::BTreeSet<u32> = texels.read().into_iter().collect();
        vec![
            colors.len() as u32,
            texels.read().into_iter().fold(0, |hash: u32, texel| hash.wrapping_mul(31).wrapping_add(texel)),
        ]
    }
}

impl Commands<'_> {
    pub fn transition(&self, image: Image, from: Layout, to: Layout) -> &Self {
        let (stages, access) = (vk::PipelineStageFlags::ALL_COMMANDS, Access::MEMORY_READ | Access::MEMORY_WRITE);
        let barrier = vk::ImageMemoryBarrier::default().image(image.handle).subresource_range(all_of(image.format));
        let barrier = barrier.old_layout(from).new_layout(to).src_access_mask(access).dst_access_mask(access);
        unsafe {
            self.gpu.device.cmd_pipeline_barrier(self.handle, stages, stages, Default::default(), &[], &[], &[barrier])
        };
        self
    }

    /// Leaves it ready to be sampled.
    pub fn upload(&self, image: Image, words: &[u32]) -> &Self {
        self.transition(image, Layout::UNDEFINED, Layout::TRANSFER_DST_OPTIMAL);
        self.copy_in(image, Layout::TRANSFER_DST_OPTIMAL, SIDE, words);
        self.transition(image, Layout::TRANSFER_DST_OPTIMAL, Layout::SHADER_READ_ONLY_OPTIMAL)
    }

    /// To a square at its top left.
    pub fn copy_in(&self, image: Image, layout: Layout, side: u32, words: &[u32]) {
        let source = self.gpu.buffer_for(vk::BufferUsageFlags::TRANSFER_SRC, words, &[]);
        let size = vk::Extent3D { width: side, height: side, depth: 1 };
        let region = vk::BufferImageCopy::default().image_subresource(level(0)).image_extent(size);
        unsafe {
            self.gpu.device.cmd_copy_buffer_to_image(self.handle, source.handle, image.handle, layout, &[region])
        };
    }

    /// Leaves it in the general layout, which the next two need.
    pub fn clear(&self, image: Image, float32: [f32; 4]) -> &Self {
        self.transition(image, Layout::UNDEFINED, Layout::GENERAL);
        let value = vk::ClearColorValue { float32 };
        unsafe {
            self.gpu.device.cmd_clear_color_image(
                self.handle,
                image.handle,
                Layout::GENERAL,
                &value,
                &[all_of(image.format)],
            )
        };
        self.barrier()
    }

    /// From all of the first level of one to all of the second of the other.
    pub fn halve(&self, from: Image, to: Image) -> &Self {
        let corners = |side: u32| [vk::Offset3D::default(), vk::Offset3D { x: side as i32, y: side as i32, z: 1 }];
        let region = vk::ImageBlit {
            src_subresource: level(0),
            src_offsets: corners(SIDE),
            dst_subresource: level(1),
            dst_offsets: corners(SIDE / 2),
        };
        let general = Layout::GENERAL;
        unsafe {
            self.gpu.device.cmd_blit_image(
                self.handle,
                from.handle,
                general,
                to.handle,
                general,
                &[region],
                vk::Filter::LINEAR,
            )
        };
        self.barrier()
    }

    /// From all of the second level of one to the lower right of the other.
    pub fn inset(&self, from: Image, to: Image) -> &Self {
        let half = SIDE / 2;
        let region = vk::ImageCopy::default().src_subresource(level(1)).dst_subresource(level(0));
        let region = region.dst_offset(vk::Offset3D { x: half as i32, y: half as i32, z: 0 }).extent(vk::Extent3D {
            width: half,
            height: half,
            depth: 1,
        });
        unsafe {
            self.gpu.device.cmd_copy_image(
                self.handle,
                from.handle,
                Layout::GENERAL,
                to.handle,
                Layout::GENERAL,
                &[region],
            )
        };
        self.barrier()
    }
}
