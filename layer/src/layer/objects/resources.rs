//! What is kept of the program's memory, buffers and images.

use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;

use crate::layer::vulkan::{Block, aspects_of};
use crate::spool::{self, Range, Subresource, View};

/// A number that nothing else has had. A driver gives a handle out again.
pub(crate) fn new_identity() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) struct Memory {
    pub identity: u64,
    pub is_host_visible: bool,
    /// While the program has it mapped: the address at which that starts, and the bytes that it covers.
    pub mapped: Option<(usize, std::ops::Range<u64>)>,
}

pub(crate) struct Buffer {
    pub handle: vk::Buffer,
    pub size: u64,
    pub can_be_copied: bool,
    /// A sparse buffer has none.
    pub place: Option<Place>,
    pub address: Option<u64>,
}

/// The memory that a resource is bound to.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub memory: vk::DeviceMemory,
    pub range: Range,
}

pub(crate) struct Image {
    pub handle: vk::Image,
    pub described: spool::Image,
    pub can_be_copied: bool,
    /// A swapchain's image has none.
    pub place: Option<Place>,
    /// Each subresource's, once all that has been submitted has run.
    layouts: Vec<vk::ImageLayout>,
}

impl Image {
    pub fn new(handle: vk::Image, info: &vk::ImageCreateInfo) -> Self {
        let unreadable = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::PROTECTED;
        let is_plain = info.samples == vk::SampleCountFlags::TYPE_1 && !info.flags.intersects(unreadable);
        let described = spool::Image {
            name: None,
            format: info.format.as_raw(),
            axes: info.image_type.as_raw().cast_unsigned() + 1,
            size: [info.extent.width, info.extent.height, info.extent.depth],
            levels: info.mip_levels,
            layers: info.array_layers,
            samples: info.samples.as_raw(),
        };
        Self {
            handle,
            described,
            can_be_copied: is_plain && info.usage.contains(vk::ImageUsageFlags::TRANSFER_SRC),
            place: None,
            layouts: vec![info.initial_layout; 2 * (info.mip_levels * info.array_layers) as usize],
        }
    }

    /// With real counts in the place of "the rest". `identity` is its own.
    pub fn part(&self, identity: u64, range: vk::ImageSubresourceRange) -> View {
        let spool::Image { format, levels, layers, size, .. } = self.described;
        let within = |first: u32, count: u32, all: u32| first..first.saturating_add(count).min(all);
        View {
            image: identity,
            format,
            swizzle: [0; 4],
            levels: within(range.base_mip_level, range.level_count, levels),
            layers: within(range.base_array_layer, range.layer_count, layers.max(size[2])),
            aspects: (range.aspect_mask & aspects_of(format)).as_raw(),
        }
    }

    /// Absent for a format that no case has.
    pub fn bytes_of(&self, subresource: Subresource) -> Option<u64> {
        Some(
            Block::of(self.described.format, subresource.is_stencil)?
                .bytes_of(self.described.level_size(subresource.level)),
        )
    }

    fn index_of(&self, Subresource { level, layer, is_stencil, .. }: Subresource) -> usize {
        2 * (level * self.described.layers + layer) as usize + usize::from(is_stencil)
    }

    pub fn layout(&self, subresource: Subresource) -> vk::ImageLayout {
        self.layouts[self.index_of(subresource)]
    }

    pub fn set_layout(&mut self, view: &View, layout: vk::ImageLayout) {
        for subresource in view.subresources(&self.described) {
            let index = self.index_of(subresource);
            self.layouts[index] = layout;
        }
    }
}

pub(crate) struct Swapchain {
    pub format: vk::Format,
    pub extent: vk::Extent2D,
    pub layers: u32,
    pub usage: vk::ImageUsageFlags,
    /// Empty until the program asks for them.
    pub images: Vec<vk::Image>,
}
