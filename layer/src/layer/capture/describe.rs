//! From what is bound in a command buffer to all that one draw or dispatch can reach.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use ash::vk::{DescriptorBindingFlags as Flags, DescriptorType as Type, DynamicState};

use crate::layer::commands::{BoundSet, BoundState};
use crate::layer::objects::{Descriptor, LayoutBinding, Objects, Pipeline, Set, is_known};
use crate::layer::session;
use crate::layer::support::Refusal;
use crate::layer::vulkan::Block;
use crate::spool::{Address, Binding, Counts, Item, Part, Program, Range, Work};

const UNKNOWN: &str = "a descriptor is null or stale, or of a sparse buffer";

/// A draw or a dispatch, as it was put into its command buffer.
pub(crate) struct Invocation {
    pub position: u64,
    pub pipeline: Pipeline,
    pub bound: BoundState,
    pub counts: Result<Counts, Refusal>,
}

impl Invocation {
    pub fn new(bound: &mut BoundState, counts: Result<Counts, Refusal>) -> Self {
        let position = session::current().tally(session::Tally::next_position);
        let counts = bound.obstacles.first().map_or(counts, |&why| Err(why.to_owned()));
        Self { position, pipeline: bound.pipeline(), bound: bound.clone(), counts }
    }

    /// Whether the options choose it, were there room for more of its pipeline.
    pub fn is_chosen(&self) -> bool {
        session::current().chooses(&self.pipeline.name, self.position, self.is_empty())
    }

    /// With no workgroup, no vertex or no pixel. Programs make such calls to have a driver compile.
    fn is_empty(&self) -> bool {
        let own_states = self.pipeline.code.iter().map(|code| &code.states);
        let scissor =
            own_states.chain([&*self.bound.states]).find_map(|it| it.0.get(&(DynamicState::SCISSOR.as_raw(), 0)));
        match &self.counts {
            Ok(Counts::Direct(workgroups)) if workgroups.len() == 3 => workgroups.contains(&0),
            Ok(Counts::Direct(words)) => words[..2].contains(&0) || scissor.is_some_and(|area| area[2..].contains(&0)),
            _ => false,
        }
    }

    pub fn program(&self, objects: &Objects) -> Result<Program, Refusal> {
        let code = self.pipeline.code.as_ref()?;
        let push = self.bound.push[..self.bound.push.len().min(code.push_bytes)].to_vec();
        let has_addresses = code.stages.iter().any(|stage| stage.facts.has_addresses);
        let binding =
            |(set, binding): (u32, u32)| Ok(Binding { set, binding, items: self.items(objects, set, binding)? });
        Ok(Program {
            stages: code.stages.iter().map(|stage| stage.described.clone()).collect(),
            bindings: self.slots().into_iter().map(binding).collect::<Result<_, Refusal>>()?,
            addresses: if has_addresses { addresses_in(&push, objects) } else { Vec::new() },
            push,
        })
    }

    /// Whether copies that are recorded right beside it would be safe, and of the right resources. An image's layout, and a
    /// descriptor that may still change, are known only when the command buffer is submitted.
    pub fn can_be_copied_in_place(&self, objects: &Objects) -> bool {
        let is_settled = |(set, binding): (u32, u32)| {
            let Ok((set, layout)) = self.layout_of(objects, set, binding) else { return true };
            let mut descriptors = set.descriptors.range((binding, 0)..=(binding, u32::MAX));
            !layout.flags.intersects(Flags::UPDATE_AFTER_BIND | Flags::PARTIALLY_BOUND)
                && !descriptors.any(|(_, it)| matches!(it, Descriptor::Image { view: Some(_), .. }))
        };
        self.slots().into_iter().all(is_settled)
    }

    fn slots(&self) -> BTreeSet<(u32, u32)> {
        self.pipeline.code.iter().flat_map(|code| &code.stages).flat_map(|stage| &stage.facts.slots).copied().collect()
    }

    fn layout_of<'a>(
        &'a self,
        objects: &'a Objects,
        set: u32,
        binding: u32,
    ) -> Result<(&'a Set, &'a LayoutBinding), Refusal> {
        let set =
            match self.bound.sets.get(&set).ok_or("a descriptor set is not bound in a way that the layer knows")? {
                BoundSet::Allocated(handle, _) => &objects.sets.get(handle).ok_or(UNKNOWN)?.1,
                BoundSet::Pushed(set) => set,
            };
        Ok((set, set.layout.0.get(&binding).ok_or(UNKNOWN)?))
    }

    /// In an array, any valid descriptor stands in for those that are not. The shader cannot use them.
    fn items(&self, objects: &Objects, set_number: u32, binding: u32) -> Result<Vec<Item>, Refusal> {
        let (set, layout) = self.layout_of(objects, set_number, binding)?;
        if !is_known(layout.kind) {
            return Err(format!("a descriptor has the type {:?}", layout.kind));
        }
        let offsets =
            if let BoundSet::Allocated(_, offsets) = &self.bound.sets[&set_number] { &offsets[..] } else { &[] };
        let written =
            set.descriptors.range((binding, 0)..=(binding, u32::MAX)).last().map_or(0, |(place, _)| place.1 + 1);
        let count =
            if layout.kind == Type::SAMPLER { written.max(layout.fixed_samplers.len() as u32) } else { written };
        let item = |element: u32| {
            let moved = offsets.iter().find(|(place, _)| *place == (binding, element)).map_or(0, |&(_, by)| by.into());
            item(objects, layout, set.descriptors.get(&(binding, element)), (element, moved))
        };
        let items = (0..count).map(item).collect::<Result<Vec<Option<Item>>, _>>()?;
        let valid = items.iter().flatten().next().ok_or(UNKNOWN)?.clone();
        Ok(items.into_iter().map(|item| item.unwrap_or_else(|| valid.clone())).collect())
    }
}

/// Absent if the descriptor is not written, null or stale. `moved` is its dynamic offset.
fn item(
    objects: &Objects,
    layout: &LayoutBinding,
    descriptor: Option<&Descriptor>,
    (element, moved): (u32, u64),
) -> Result<Option<Item>, Refusal> {
    let (fixed, is_storage) = (layout.fixed_samplers.get(element as usize), layout.is_storage());
    let buffer = |range: Range, format| objects.live_buffer(&range).map(|_| Item::Buffer { range, format, is_storage });
    Ok(match (descriptor, fixed) {
        (_, Some(sampler)) if layout.kind == Type::SAMPLER => Some(Item::Sampler(sampler.clone()?)),
        (Some(&Descriptor::Buffer { whole, offset, size }), _) => buffer(whole.part(offset + moved, size), None),
        (Some(&Descriptor::Texels { range, format }), _) => buffer(range, Some(format)),
        (Some(Descriptor::Image { view: None, sampler: Some(sampler) }), _) => Some(Item::Sampler(sampler.clone()?)),
        (Some(Descriptor::Image { view: Some(view), sampler }), _) if objects.images.contains_key(&view.image) => {
            Some(Item::Image {
                view: view.clone(),
                sampler: fixed.or(sampler.as_ref()).cloned().transpose()?,
                is_storage,
            })
        }
        _ => None,
    })
}

/// Each buffer that has an address, with those that it covers.
pub(super) fn addressable(objects: &Objects) -> impl Iterator<Item = (Range, RangeInclusive<u64>)> {
    objects.buffers.values().filter_map(|it| Some((it.place?.range, it.address?..=it.address? + it.size - 1)))
}

/// Any eight bytes that lie within a buffer's addresses count. The command drops those that the shader makes no pointer of.
fn addresses_in(push: &[u8], objects: &Objects) -> Vec<Address> {
    let address = |(at, bytes): (usize, &[u8; 8])| {
        let value = u64::from_le_bytes(*bytes);
        let holders =
            addressable(objects).filter(|(range, span)| span.contains(&value) && objects.live_buffer(range).is_some());
        holders.max_by_key(|(range, _)| range.size).map(|(range, span)| Address {
            at,
            range,
            offset: value - span.start(),
        })
    };
    push.array_windows().enumerate().step_by(4).filter_map(address).collect()
}

/// Whether the contents of all that it uses can be had, and what its shaders bind is within the limit.
pub(super) fn require_copyable(work: &Work, objects: &Objects) -> Result<(), Refusal> {
    for (part, is_written) in work.parts() {
        let is_only_filled = is_written && work.program().is_none();
        match part {
            Part::Bytes(range) if !objects.live_buffer(range).ok_or(UNKNOWN)?.can_be_copied && !is_only_filled => {
                return Err("a buffer cannot be copied from".into());
            }
            Part::Bytes(_) => {}
            Part::Texels(view) => {
                let format = objects.images.get(&view.image).ok_or(UNKNOWN)?.described.format;
                Block::of(format, false)
                    .ok_or_else(|| format!("an image has the format {:?}", ash::vk::Format::from_raw(format)))?;
            }
        }
    }
    Ok(())
}

/// The bytes of all that it uses, but for vertices and indices, of which only a part is kept.
pub(super) fn require_within_the_limit(work: &Work, objects: &Objects) -> Result<(), Refusal> {
    let is_fetched = |range: &Range| matches!(work, Work::Draw(draw) if draw.fetched_from().any(|it| it == range));
    let (mut ranges, mut subresources) = (HashSet::<&Range>::new(), BTreeSet::new());
    for (part, _) in work.parts() {
        match part {
            Part::Bytes(range) => ranges.extend((!is_fetched(range)).then_some(range)),
            Part::Texels(view) => subresources.extend(view.subresources(&objects.images[&view.image].described)),
        }
    }
    let texels = subresources.into_iter().filter_map(|it| objects.images[&it.image].bytes_of(it));
    let limit = session::current().settings.max_case_bytes;
    match ranges.into_iter().map(|range| range.size).chain(texels).sum::<u64>() <= limit {
        true => Ok(()),
        false => Err(format!("it binds more than the {} MiB of --max-case-mib", limit >> 20)),
    }
}
