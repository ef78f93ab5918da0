//! Vulkan's handles for one run's resources, and views of them.

use std::collections::BTreeMap;

use ash::vk;
use wgpu::hal::api::Vulkan;
use wgpu::hal::vulkan::conv;

use crate::gpu::vulkan::raw_device::Objects;
use crate::plan::{SceneId, TextureView};
use crate::vocabulary::graphics::{TextureFormat, TextureViewDimension as Dimension};

/// wgpu's objects, which outlive the step.
#[derive(Clone, Copy)]
pub(in crate::gpu) struct Handles<'a> {
    pub buffers: &'a [wgpu::Buffer],
    pub textures: &'a [wgpu::Texture],
    /// For each stage that has one.
    pub records: &'a [Option<wgpu::Buffer>],
    pub indirect: Option<&'a wgpu::Buffer>,
    pub scenes: &'a BTreeMap<SceneId, wgpu::Tlas>,
}

const GONE: &str = "wgpu could not make one of the step's resources";

pub(super) fn buffer_handle(buffer: Option<&wgpu::Buffer>) -> Result<vk::Buffer, String> {
    // SAFETY: nothing destroys the handle.
    unsafe { buffer.and_then(|it| Some(it.as_hal::<Vulkan>()?.raw_handle())).ok_or_else(|| GONE.to_owned()) }
}

pub(super) fn aspects(format: TextureFormat) -> vk::ImageAspectFlags {
    conv::map_aspects(format.into())
}

impl Handles<'_> {
    pub(super) fn image(&self, position: usize) -> Result<vk::Image, String> {
        // SAFETY: nothing destroys the handle.
        unsafe { Ok(self.textures[position].as_hal::<Vulkan>().ok_or(GONE)?.raw_handle()) }
    }

    pub(super) fn scene(&self, id: SceneId) -> Result<vk::AccelerationStructureKHR, String> {
        // SAFETY: nothing destroys the handle.
        unsafe { Ok(self.scenes[&id].clone().as_hal::<Vulkan>().ok_or(GONE)?.raw_handle()) }
    }

    /// A view for a descriptor with `usage`, or with none for a framebuffer.
    pub(super) fn view(
        &self,
        view: &TextureView,
        usage: Option<vk::ImageUsageFlags>,
        objects: &mut Objects,
    ) -> Result<vk::ImageView, String> {
        let aspect_mask = match usage {
            Some(_) if view.is_stencil => vk::ImageAspectFlags::STENCIL,
            Some(_) if view.format.has_depth_aspect() => vk::ImageAspectFlags::DEPTH,
            _ => aspects(*view.format),
        };
        let (dimension, layers) = match (view.dimension, usage) {
            (Dimension::D3, Some(_)) => (Dimension::D3, 0..1),
            (Dimension::D3, None) => (Dimension::D2Array, view.layers.clone()),
            (own, _) => (own, view.layers.clone()),
        };
        let range = vk::ImageSubresourceRange {
            aspect_mask,
            base_mip_level: view.levels.start,
            level_count: view.levels.len() as u32,
            base_array_layer: layers.start,
            layer_count: layers.len() as u32,
        };
        // The texture may have other uses, which the view's format does not.
        let is_stored_to = self.textures[view.texture.0].usage().contains(wgpu::TextureUsages::STORAGE_BINDING);
        let usage =
            usage.or((is_stored_to && view.format.has_srgb_suffix()).then_some(vk::ImageUsageFlags::COLOR_ATTACHMENT));
        let mut only_for = usage.map(|usage| vk::ImageViewUsageCreateInfo::default().usage(usage));
        let info = vk::ImageViewCreateInfo::default()
            .image(self.image(view.texture.0)?)
            .view_type(if view.is_1d_array {
                vk::ImageViewType::TYPE_1D_ARRAY
            } else {
                conv::map_view_dimension(dimension)
            })
            .format(objects.raw.format(view.format))
            .components(conv::map_texture_component_swizzle(view.swizzle))
            .subresource_range(range);
        let info = only_for.iter_mut().fold(info, |info, only_for| info.push_next(only_for));
        // SAFETY: the plan has checked the view against its texture, which was made for these uses.
        unsafe { objects.keep(objects.raw.device.create_image_view(&info, None), ash::Device::destroy_image_view) }
    }
}
