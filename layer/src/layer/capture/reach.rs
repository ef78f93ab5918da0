//! From what is bound in a command buffer to the ranges and images that one dispatch can reach.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType as Type};

use crate::layer::commands::{BoundSet, BoundState, Workgroups};
use crate::layer::objects::{
    Buffer, Code, Descriptor, LayoutBinding, Memory, Place, View, has_sampler, has_view, is_buffer,
};
use crate::layer::support::Refusal;
use crate::layer::vulkan::spelling;
use crate::spool::{self, Address, Contents, Item};

/// Every texel's size divides it, as a copy's offset needs.
const ALIGNMENT: u64 = 16;

/// A dispatch's resources, and where each is to be copied to.
pub(crate) struct Reach {
    pub described: spool::Resources,
    /// One for each of its ranges, with the offset in the buffer.
    pub buffers: Vec<(Arc<Buffer>, u64)>,
    /// One for each of its images.
    pub views: Vec<(Arc<View>, vk::ImageLayout)>,
    /// Of all that is bound, and of the copies before and after.
    pub bound_bytes: u64,
    pub copied_bytes: u64,
}

impl Reach {
    pub fn of(
        state: &BoundState,
        code: &Code,
        workgroups: Workgroups,
        all_buffers: &HashMap<vk::Buffer, Arc<Buffer>>,
    ) -> Result<Self, Refusal> {
        let described = spool::Resources {
            workgroups: spool::Workgroups::Direct([0; 3]),
            bindings: Vec::new(),
            addresses: Vec::new(),
            addressable: Vec::new(),
            ranges: Vec::new(),
            images: Vec::new(),
        };
        let mut reach = Self { described, buffers: Vec::new(), views: Vec::new(), bound_bytes: 0, copied_bytes: 0 };
        reach.described.workgroups = match workgroups {
            Workgroups::Direct(counts) => spool::Workgroups::Direct(counts),
            Workgroups::FromABase(_) => return Err("its workgroups do not start at 0".into()),
            Workgroups::Indirect(buffer, offset) => spool::Workgroups::Indirect(reach.add_range(
                all_buffers.get(&buffer).ok_or(UNKNOWN)?,
                offset,
                12,
                false,
            )?),
        };
        for &(set, binding) in &code.facts.slots {
            let bound = state.sets.get(&set).ok_or("a descriptor set is not bound in a way that the layer knows")?;
            let items = reach.add_binding(bound, binding)?;
            reach.described.bindings.push(spool::Binding { set, binding, items });
        }
        if code.facts.has_addresses {
            reach.add_addressed(&state.push[..state.push.len().min(code.push_bytes)], all_buffers)?;
        }
        Ok(reach)
    }

    /// A buffer may outlive its memory.
    pub fn in_live_memory(self, memories: &HashMap<vk::DeviceMemory, Memory>) -> Result<Self, Refusal> {
        let is_live = |place: &Place| memories.get(&place.memory).is_some_and(|it| it.identity == place.identity);
        match self.buffers.iter().filter_map(|(buffer, _)| buffer.place.get()).all(is_live) {
            true => Ok(self),
            false => Err(UNKNOWN.into()),
        }
    }

    fn add_binding(&mut self, bound: &BoundSet, number: u32) -> Result<Vec<Item>, Refusal> {
        let layout = bound.set.layout.0.get(&number).ok_or(UNKNOWN)?;
        let kind = layout.kind;
        match () {
            () if !(is_buffer(kind) || has_view(kind) || has_sampler(kind)) => {
                return Err(format!("a descriptor has the type {kind:?}"));
            }
            () if layout.flags.contains(Flags::UPDATE_AFTER_BIND) => {
                return Err("a descriptor may be updated after it is bound".into());
            }
            // What the dispatch does not come to may be destroyed, or in any layout, while it runs.
            () if layout.flags.contains(Flags::PARTIALLY_BOUND) => {
                return Err("an array of descriptors may be only partly bound".into());
            }
            () => {}
        }
        let written = bound.set.descriptors.range((number, 0)..=(number, u32::MAX));
        let count = written.last().map_or(0, |((_, element), _)| element + 1).max(if kind == Type::SAMPLER {
            layout.fixed_samplers.len() as u32
        } else {
            0
        });
        (0..count.max(1)).map(|element| self.add_descriptor(bound, layout, (number, element))).collect()
    }

    fn add_descriptor(&mut self, bound: &BoundSet, layout: &LayoutBinding, place: (u32, u32)) -> Result<Item, Refusal> {
        let fixed = layout.fixed_samplers.get(place.1 as usize);
        match (bound.set.descriptors.get(&place), fixed) {
            (_, Some(sampler)) if layout.kind == Type::SAMPLER => Ok(Item::Sampler(sampler.clone()?)),
            (Some(Descriptor::Buffer { buffer, offset, range }), _) => {
                let size = if *range == vk::WHOLE_SIZE { buffer.size.saturating_sub(*offset) } else { *range };
                let moved =
                    bound.dynamic_offsets.iter().find(|(own, _)| *own == place).map_or(0, |&(_, by)| u64::from(by));
                let is_storage = matches!(layout.kind, Type::STORAGE_BUFFER | Type::STORAGE_BUFFER_DYNAMIC);
                self.add_range(buffer, offset + moved, size, is_storage).map(Item::Buffer)
            }
            (Some(Descriptor::Image { view: None, sampler: Some(sampler) }), _) => Ok(Item::Sampler(sampler.clone()?)),
            (Some(Descriptor::Image { view: Some((view, in_layout)), sampler }), _) => Ok(Item::Image(
                self.add_image(view, *in_layout, layout.kind == Type::STORAGE_IMAGE)?,
                fixed.or(sampler.as_ref()).cloned().transpose()?,
            )),
            _ => Err(UNKNOWN.into()),
        }
    }

    /// Any eight bytes that lie within a buffer's addresses count. The command drops those that the shader has no pointer for.
    fn add_addressed(&mut self, push: &[u8], all_buffers: &HashMap<vk::Buffer, Arc<Buffer>>) -> Result<(), Refusal> {
        let spans: Vec<_> = all_buffers
            .values()
            .filter_map(|buffer| Some((buffer, *buffer.address.get()?..=buffer.address.get()? + buffer.size - 1)))
            .collect();
        for (at, bytes) in push.array_windows().enumerate().step_by(4) {
            let address = u64::from_le_bytes(*bytes);
            if let Some((buffer, span)) =
                spans.iter().filter(|(_, span)| span.contains(&address)).max_by_key(|(buffer, _)| buffer.size)
            {
                let range = self.add_range(buffer, 0, buffer.size, true)?;
                self.described.addresses.push(Address { at, range, offset: address - span.start() });
            }
        }
        self.described.addressable = spans.into_iter().map(|(_, span)| span).collect();
        Ok(())
    }

    fn add_range(&mut self, buffer: &Arc<Buffer>, offset: u64, size: u64, is_writable: bool) -> Result<usize, Refusal> {
        let place = buffer.place.get().ok_or("a buffer is sparse")?;
        match () {
            () if buffer.is_destroyed.load(Relaxed) => return Err(UNKNOWN.into()),
            () if !buffer.can_be_copied => return Err("a buffer cannot be copied from".into()),
            () if size == 0 || offset.saturating_add(size) > buffer.size => {
                return Err("a descriptor reaches past the end of its buffer".into());
            }
            () => {}
        }
        let start = place.offset + offset;
        let is_same = |known: &spool::Range| {
            (known.memory, known.start, known.contents.size, known.contents.after.is_some())
                == (place.identity, start, size, is_writable)
        };
        if let Some(known) = self.described.ranges.iter().position(is_same) {
            return Ok(known);
        }
        let contents = self.make_room(size, is_writable);
        self.described.ranges.push(spool::Range { memory: place.identity, start, contents });
        self.buffers.push((buffer.clone(), offset));
        Ok(self.buffers.len() - 1)
    }

    fn add_image(&mut self, view: &Arc<View>, layout: vk::ImageLayout, is_writable: bool) -> Result<usize, Refusal> {
        let (format, texel_bytes) = spelling::format(view.format)?;
        match () {
            () if view.image.is_destroyed.load(Relaxed) => return Err(UNKNOWN.into()),
            () if !view.image.can_be_copied => {
                return Err("an image is multisampled, sparse or cannot be copied from".into());
            }
            () if view.is_swizzled => return Err("an image's view moves its channels".into()),
            () if view.image.extent.depth > 1 && view.kind != vk::ImageViewType::TYPE_3D => {
                return Err("a view shows slices of a 3d image".into());
            }
            () if spelling::format(view.image.format)?.1 != texel_bytes => {
                return Err("a view's texels are of another size than its image's".into());
            }
            () => {}
        }
        let vk::ImageSubresourceRange { base_mip_level, level_count, base_array_layer, layer_count, .. } = view.part;
        let identity = format!(
            "{:?}",
            (view.image.identity, view.kind, &format, base_mip_level, level_count, base_array_layer, layer_count)
        );
        let is_same =
            |known: &spool::Image| known.identity == identity && known.levels[0].after.is_some() == is_writable;
        if let Some(known) = self.described.images.iter().position(is_same) {
            return Ok(known);
        }
        let size_of =
            |level| [view.extent(level).width, view.extent(level).height, view.extent(level).depth * layer_count];
        let bytes_of = |level| size_of(level).into_iter().map(u64::from).product::<u64>() * texel_bytes;
        let levels = (0..level_count).map(|level| self.make_room(bytes_of(level), is_writable)).collect();
        self.described.images.push(spool::Image {
            identity,
            format,
            dimension: spelling::dimension(view.kind)?.to_owned(),
            size: size_of(0),
            levels,
        });
        self.views.push((view.clone(), layout));
        Ok(self.views.len() - 1)
    }

    fn make_room(&mut self, size: u64, is_writable: bool) -> Contents {
        self.bound_bytes += size;
        let mut next = || {
            let start = self.copied_bytes;
            self.copied_bytes += size.next_multiple_of(ALIGNMENT);
            start
        };
        Contents { size, before: next(), after: is_writable.then(next) }
    }
}

const UNKNOWN: &str = "a descriptor is null or stale, or of an object that the program did not make";
