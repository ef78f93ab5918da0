//! The copies that take some bytes and texels to a buffer of the layer's.

use std::collections::BTreeMap;

use ash::vk::{self, ImageAspectFlags as Aspect, ImageLayout as Layout};

use super::needs::Extent;
use crate::layer::objects::{Image, Objects};
use crate::layer::vulkan::{Block, aspects_of};
use crate::spool::{Held, Piece, Range, Subresource};

#[derive(Default)]
pub(super) struct Copies {
    pub pieces: Vec<Piece>,
    pub buffers: Vec<(vk::Buffer, vk::BufferCopy)>,
    pub images: Vec<(vk::Image, Layout, vk::BufferImageCopy)>,
    /// The subresources that are in a layout which cannot be copied from, each with that.
    pub transitions: Vec<(vk::Image, vk::ImageSubresourceRange, Layout)>,
}

fn can_be_copied_in(layout: Layout) -> bool {
    matches!(layout, Layout::GENERAL | Layout::TRANSFER_SRC_OPTIMAL | Layout::SHARED_PRESENT_KHR)
}

impl Copies {
    /// Images are in the layouts that `objects` has for them. The copies go from `end` on, which is moved past them.
    pub fn of(extent: &Extent, objects: &Objects, end: &mut u64) -> Self {
        let mut copies = Self::default();
        let mut ranges: Vec<&Range> = extent.ranges.iter().collect();
        ranges.sort_by_key(|range| (range.memory, range.start));
        ranges.into_iter().for_each(|range| copies.add_range(range, objects, end));
        // A depth and its stencil change layouts together, unless they have different ones.
        let mut moved = BTreeMap::new();
        for &subresource in &extent.subresources {
            let Some(image) = objects
                .images
                .get(&subresource.image)
                .filter(|image| image.can_be_copied && objects.has_its_memory(image))
            else {
                continue;
            };
            let layout = image.layout(subresource);
            let Some(size) =
                image.bytes_of(subresource).filter(|_| !matches!(layout, Layout::UNDEFINED | Layout::PREINITIALIZED))
            else {
                continue;
            };
            let own = if subresource.is_stencil {
                Aspect::STENCIL
            } else {
                aspects_of(image.described.format) & !Aspect::STENCIL
            };
            if !can_be_copied_in(layout) {
                let is_alike =
                    image.layout(Subresource { is_stencil: !subresource.is_stencil, ..subresource }) == layout;
                let aspects = if is_alike { aspects_of(image.described.format) } else { own };
                moved.insert((image.handle, subresource.level, subresource.layer, aspects), layout);
            }
            copies.add_subresource(image, subresource, (own, size), end);
        }
        let transition = |((image, base_mip_level, base_array_layer, aspect_mask), layout)| {
            (
                image,
                vk::ImageSubresourceRange {
                    aspect_mask,
                    base_mip_level,
                    level_count: 1,
                    base_array_layer,
                    layer_count: 1,
                },
                layout,
            )
        };
        Self { transitions: moved.into_iter().map(transition).collect(), ..copies }
    }

    /// One that overlaps or follows the latest piece extends that.
    fn add_range(&mut self, range: &Range, objects: &Objects, end: &mut u64) {
        let Some((buffer, place)) =
            objects.live_buffer(range).filter(|it| it.can_be_copied).and_then(|it| Some((it, it.place?)))
        else {
            return;
        };
        let covered = match self.pieces.last() {
            Some(&Piece { of: Held::Bytes { memory, start }, size, .. })
                if memory == range.memory && range.start <= start + size =>
            {
                start + size
            }
            _ => {
                *end = end.next_multiple_of(Block::ALIGNMENT);
                self.pieces.push(Piece {
                    of: Held::Bytes { memory: range.memory, start: range.start },
                    at: *end,
                    size: 0,
                });
                range.start
            }
        };
        let size = range.end().saturating_sub(covered);
        if let Some(piece) = self.pieces.last_mut().filter(|_| size > 0) {
            self.buffers.push((
                buffer.handle,
                vk::BufferCopy { src_offset: covered - place.range.start, dst_offset: *end, size },
            ));
            (piece.size, *end) = (piece.size + size, *end + size);
        }
    }

    fn add_subresource(
        &mut self,
        image: &Image,
        subresource: Subresource,
        (aspect_mask, size): (Aspect, u64),
        end: &mut u64,
    ) {
        let (at, [width, height, depth]) =
            (end.next_multiple_of(Block::ALIGNMENT), image.described.level_size(subresource.level));
        let (mip_level, base_array_layer) = (subresource.level, subresource.layer);
        let region = vk::BufferImageCopy::default()
            .buffer_offset(at)
            .image_subresource(vk::ImageSubresourceLayers { aspect_mask, mip_level, base_array_layer, layer_count: 1 })
            .image_extent(vk::Extent3D { width, height, depth });
        let layout = Some(image.layout(subresource))
            .filter(|&own| can_be_copied_in(own))
            .unwrap_or(Layout::TRANSFER_SRC_OPTIMAL);
        self.images.push((image.handle, layout, region));
        self.pieces.push(Piece { of: Held::Texels(subresource), at, size });
        *end = at + size;
    }
}
