//! What is kept of the program's memory, buffers, images and pipelines.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ash::vk;

use crate::layer::support::Refusal;
use crate::layer::vulkan::{Facts, chained, facts_of, slice};
use crate::spool;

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

#[derive(Default)]
pub(crate) struct Buffer {
    pub handle: vk::Buffer,
    pub size: u64,
    pub can_be_copied: bool,
    /// A descriptor may outlive it.
    pub is_destroyed: AtomicBool,
    /// A sparse buffer has none.
    pub place: OnceLock<Place>,
    pub address: OnceLock<u64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub memory: vk::DeviceMemory,
    pub identity: u64,
    pub offset: u64,
}

pub(crate) struct Image {
    pub handle: vk::Image,
    pub identity: u64,
    pub format: vk::Format,
    pub extent: vk::Extent3D,
    pub levels: u32,
    pub layers: u32,
    pub can_be_copied: bool,
    pub is_destroyed: AtomicBool,
}

impl Image {
    pub fn new(handle: vk::Image, info: &vk::ImageCreateInfo) -> Self {
        let is_plain =
            info.samples == vk::SampleCountFlags::TYPE_1 && !info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
        Self {
            handle,
            identity: new_identity(),
            format: info.format,
            extent: info.extent,
            levels: info.mip_levels,
            layers: info.array_layers,
            can_be_copied: is_plain && info.usage.contains(vk::ImageUsageFlags::TRANSFER_SRC),
            is_destroyed: AtomicBool::new(false),
        }
    }
}

pub(crate) struct View {
    pub image: Arc<Image>,
    pub kind: vk::ImageViewType,
    pub format: vk::Format,
    /// With real counts in the place of "the rest".
    pub part: vk::ImageSubresourceRange,
    pub is_swizzled: bool,
}

impl View {
    pub fn new(image: Arc<Image>, info: &vk::ImageViewCreateInfo) -> Self {
        let mut part = info.subresource_range;
        part.level_count = part.level_count.min(image.levels.saturating_sub(part.base_mip_level));
        part.layer_count = part.layer_count.min(image.layers.saturating_sub(part.base_array_layer));
        let vk::ComponentMapping { r, g, b, a } = info.components;
        let own = [vk::ComponentSwizzle::R, vk::ComponentSwizzle::G, vk::ComponentSwizzle::B, vk::ComponentSwizzle::A];
        let is_swizzled =
            [r, g, b, a].into_iter().zip(own).any(|(from, own)| from != own && from != vk::ComponentSwizzle::IDENTITY);
        Self { image, kind: info.view_type, format: info.format, part, is_swizzled }
    }

    /// Of one of its levels, counted from its first.
    pub fn extent(&self, level: u32) -> vk::Extent3D {
        let side = |whole: u32| (whole >> (self.part.base_mip_level + level)).max(1);
        let vk::Extent3D { width, height, depth } = self.image.extent;
        vk::Extent3D { width: side(width), height: side(height), depth: side(depth) }
    }
}

#[derive(Clone)]
pub(crate) struct Module {
    pub words: Arc<[u32]>,
    pub name: Option<String>,
}

impl Module {
    /// # Safety
    ///
    /// `info` must be valid.
    pub unsafe fn new(info: &vk::ShaderModuleCreateInfo) -> Self {
        // SAFETY: the caller's promise.
        Self { words: unsafe { slice(info.p_code, (info.code_size / 4) as u32) }.into(), name: None }
    }
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub name: Arc<str>,
    /// Its module's, until the program gives it a name of its own.
    pub named_after: Option<vk::ShaderModule>,
    /// The same for pipelines that do the same.
    work: u64,
    pub code: Result<Arc<Code>, Refusal>,
}

pub(crate) struct Code {
    pub words: Arc<[u32]>,
    pub facts: Facts,
    /// Push constants past these are left over from other pipelines.
    pub push_bytes: usize,
    pub described: spool::Pipeline,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Pipeline {
    pub fn unknown(why: &str) -> Self {
        Self { name: "unknown".into(), named_after: None, work: 0, code: Err(why.into()) }
    }

    /// `module` is the one that its stage names.
    ///
    /// # Safety
    ///
    /// `info` must be valid.
    pub unsafe fn new(
        info: &vk::ComputePipelineCreateInfo,
        module: Option<Module>,
        push_bytes: usize,
        usual_subgroup_size: Option<u32>,
    ) -> Self {
        let stage = &info.stage;
        // SAFETY: the caller's promise.
        let (module, entry, constants, required_size) = unsafe {
            let constants = stage.p_specialization_info.as_ref().into_iter().flat_map(|given| {
                let data = slice(given.p_data.cast::<u8>(), given.data_size as u32);
                let bytes = move |entry: &vk::SpecializationMapEntry| {
                    Some((entry.constant_id, data.get(entry.offset as usize..)?.get(..entry.size)?.to_vec()))
                };
                slice(given.p_map_entries, given.map_entry_count).iter().filter_map(bytes)
            });
            (
                module.or_else(|| chained(stage.p_next).map(|inline| Module::new(inline))),
                stage.name_as_c_str().unwrap_or_default().to_string_lossy().into_owned(),
                constants.collect(),
                chained::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(stage.p_next)
                    .map(|it| it.required_subgroup_size),
            )
        };
        let Some(Module { words, name }) = module else { return Self::unknown("the pipeline was made with no SPIR-V") };
        let facts = facts_of(&words, &entry);
        let described = spool::Pipeline {
            module: format!("{:016x}", digest(&words)),
            subgroup_size: required_size.or(usual_subgroup_size.filter(|_| facts.has_subgroups)),
            has_halves: facts.has_halves,
            has_atomics: facts.has_atomics,
            entry,
            constants,
        };
        let own_entry = Some(&described.entry).filter(|entry| *entry != "main").cloned();
        let name =
            name.or(own_entry).or(facts.source.clone()).unwrap_or_else(|| format!("kernel-{}", &described.module[..8]));
        let work = digest((&described.module, &described.entry, &described.constants, described.subgroup_size));
        let code = match info.flags.contains(vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT) {
            true => Err("its descriptors are in a buffer".into()),
            false => Ok(Arc::new(Code { words, facts, push_bytes, described })),
        };
        Self { name: name.into(), named_after: Some(stage.module), work, code }
    }

    /// One that is made again keeps it. Those that the program tells apart by name each have their own.
    pub fn identity(&self) -> u64 {
        digest((self.work, &self.name))
    }
}
