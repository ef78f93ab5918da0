//! The contents of descriptor sets, however they are written.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk::{self, DescriptorType as Type};

use super::handles::Handles;
use crate::layer::support::Refusal;
use crate::layer::vulkan::{chained, slice};
use crate::spool::{Range, Sampler, View};

#[derive(Default)]
pub(crate) struct SetLayout(pub BTreeMap<u32, LayoutBinding>);

pub(crate) struct PipelineLayout {
    pub sets: Vec<Option<Arc<SetLayout>>>,
    /// Where its push constants end.
    pub push_bytes: usize,
}

pub(crate) struct LayoutBinding {
    pub kind: Type,
    pub count: u32,
    pub flags: vk::DescriptorBindingFlags,
    pub fixed_samplers: Vec<Result<Sampler, Refusal>>,
}

#[derive(Clone)]
pub(crate) struct Set {
    pub layout: Arc<SetLayout>,
    /// By binding and element.
    pub descriptors: BTreeMap<(u32, u32), Descriptor>,
}

#[derive(Clone)]
pub(crate) enum Descriptor {
    /// A dynamic offset moves it within the `whole` buffer.
    Buffer {
        whole: Range,
        offset: u64,
        size: u64,
    },
    Texels {
        range: Range,
        format: i32,
    },
    /// Either part is absent where its type has none.
    Image {
        view: Option<View>,
        sampler: Option<Result<Sampler, Refusal>>,
    },
    /// It is null, or of a sparse buffer.
    Unknown,
}

pub(crate) struct Template {
    pub entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    pub point: vk::PipelineBindPoint,
}

pub(crate) fn is_texel_buffer(kind: Type) -> bool {
    matches!(kind, Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER)
}

pub(crate) fn is_buffer(kind: Type) -> bool {
    matches!(kind, Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER) || is_dynamic(kind)
}

pub(crate) fn is_dynamic(kind: Type) -> bool {
    matches!(kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC)
}

pub(crate) fn has_sampler(kind: Type) -> bool {
    matches!(kind, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
}

pub(crate) fn has_view(kind: Type) -> bool {
    matches!(kind, Type::COMBINED_IMAGE_SAMPLER | Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE | Type::INPUT_ATTACHMENT)
}

/// Whether a case can bind it.
pub(crate) fn is_known(kind: Type) -> bool {
    is_buffer(kind) || is_texel_buffer(kind) || has_view(kind) || has_sampler(kind)
}

impl LayoutBinding {
    pub fn is_storage(&self) -> bool {
        matches!(
            self.kind,
            Type::STORAGE_BUFFER | Type::STORAGE_BUFFER_DYNAMIC | Type::STORAGE_TEXEL_BUFFER | Type::STORAGE_IMAGE
        )
    }
}

/// Descriptors for consecutive elements, which go on into the next bindings.
pub(crate) struct Write {
    pub binding: u32,
    pub element: u32,
    pub descriptors: Vec<Descriptor>,
}

impl SetLayout {
    /// # Safety
    ///
    /// `info` must be valid.
    pub unsafe fn new(
        info: &vk::DescriptorSetLayoutCreateInfo,
        samplers: &Handles<vk::Sampler, Result<Sampler, Refusal>>,
    ) -> Self {
        // SAFETY: the caller's promise. The pointer to samplers is read only for the types that have one.
        unsafe {
            let flags = chained::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>(info.p_next)
                .map_or(&[][..], |it| slice(it.p_binding_flags, it.binding_count));
            let binding = |(nth, it): (usize, &vk::DescriptorSetLayoutBinding)| {
                let fixed = if has_sampler(it.descriptor_type) {
                    slice(it.p_immutable_samplers, it.descriptor_count)
                } else {
                    &[]
                };
                let fixed_samplers = fixed.iter().filter_map(|sampler| samplers.get(sampler).cloned()).collect();
                (
                    it.binding,
                    LayoutBinding {
                        kind: it.descriptor_type,
                        count: it.descriptor_count,
                        flags: flags.get(nth).copied().unwrap_or_default(),
                        fixed_samplers,
                    },
                )
            };
            Self(slice(info.p_bindings, info.binding_count).iter().enumerate().map(binding).collect())
        }
    }

    /// The binding and the element of each descriptor from this one on.
    fn places_from(&self, binding: u32, element: u32) -> impl Iterator<Item = (u32, u32)> {
        self.0.range(binding..).flat_map(places_of).skip(element as usize)
    }

    /// Those that take a dynamic offset, in the order in which the offsets are given.
    pub fn dynamic_places(&self) -> impl Iterator<Item = (u32, u32)> {
        self.0.iter().filter(|(_, it)| is_dynamic(it.kind)).flat_map(places_of)
    }
}

fn places_of((&number, binding): (&u32, &LayoutBinding)) -> impl Iterator<Item = (u32, u32)> + use<> {
    (0..binding.count).map(move |element| (number, element))
}

impl Set {
    pub fn write(&mut self, Write { binding, element, descriptors }: Write) {
        if !descriptors.is_empty() {
            self.descriptors.extend(self.layout.places_from(binding, element).zip(descriptors));
        }
    }

    /// What a copy from this set writes to another.
    pub fn copied(&self, copy: &vk::CopyDescriptorSet) -> Write {
        let places =
            self.layout.places_from(copy.src_binding, copy.src_array_element).take(copy.descriptor_count as usize);
        let descriptors =
            places.map(|place| self.descriptors.get(&place).cloned().unwrap_or(Descriptor::Unknown)).collect();
        Write { binding: copy.dst_binding, element: copy.dst_array_element, descriptors }
    }
}
