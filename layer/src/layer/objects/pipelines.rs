//! What is kept of the program's modules, shader objects and pipelines.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ash::vk;

use crate::layer::support::Refusal;
use crate::layer::vulkan::states::States;
use crate::layer::vulkan::{Facts, chained, facts_of, slice};
use crate::spool;

#[derive(Clone)]
pub(crate) struct Module {
    pub words: Arc<[u32]>,
    pub name: Option<String>,
}

impl Module {
    /// # Safety
    ///
    /// `code` must have so many bytes.
    pub unsafe fn new(code: *const u32, bytes: usize) -> Self {
        // SAFETY: the caller's promise.
        Self { words: unsafe { slice(code, (bytes / 4) as u32) }.into(), name: None }
    }
}

/// One entry point with its constants.
#[derive(Clone)]
pub(crate) struct StageCode {
    pub words: Arc<[u32]>,
    pub facts: Facts,
    pub described: spool::Stage,
    /// The module's debug name, or else one that its code suggests.
    pub name: Option<String>,
    /// Null if the code was given in another way.
    pub module: vk::ShaderModule,
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl StageCode {
    /// `module` is the one that `stage` names.
    ///
    /// # Safety
    ///
    /// `stage` must be valid.
    pub unsafe fn new(stage: &vk::PipelineShaderStageCreateInfo, module: Option<Module>) -> Result<Arc<Self>, Refusal> {
        // SAFETY: the caller's promise.
        let (module, entry, constants, subgroup_size) = unsafe {
            let constants = stage.p_specialization_info.as_ref().into_iter().flat_map(|given| {
                let data = slice(given.p_data.cast::<u8>(), given.data_size as u32);
                let bytes = move |entry: &vk::SpecializationMapEntry| {
                    Some((entry.constant_id, data.get(entry.offset as usize..)?.get(..entry.size)?.to_vec()))
                };
                slice(given.p_map_entries, given.map_entry_count).iter().filter_map(bytes)
            });
            let inline =
                || chained::<vk::ShaderModuleCreateInfo>(stage.p_next).map(|it| Module::new(it.p_code, it.code_size));
            (
                module.or_else(inline),
                stage.name_as_c_str().unwrap_or_default().to_string_lossy().into_owned(),
                constants.collect(),
                chained::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(stage.p_next)
                    .map(|it| it.required_subgroup_size),
            )
        };
        let Module { words, name } = module.ok_or("a shader was made with no SPIR-V")?;
        let facts = facts_of(&words, stage.stage, &entry);
        let name = name.or(Some(&entry).filter(|entry| *entry != "main").cloned()).or(facts.source.clone());
        let described = spool::Stage {
            kind: stage.stage.as_raw(),
            module: format!("{:016x}", digest(&words)),
            entry,
            constants,
            subgroup_size,
            has_halves: facts.has_halves,
            has_atomics: facts.has_atomics,
            reads_draw_index: facts.reads_draw_index,
        };
        Ok(Arc::new(Self { words, facts, described, name, module: stage.module }))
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

#[derive(Default)]
pub(crate) struct Code {
    pub stages: Vec<Arc<StageCode>>,
    /// Those that are static.
    pub states: States,
    /// Push constants past these are left over from other pipelines.
    pub push_bytes: usize,
}

impl Pipeline {
    pub fn new(code: Result<Code, Refusal>) -> Self {
        let Ok(own) = &code else {
            return Self { name: "unknown".into(), named_after: None, work: 0, code: code.map(Arc::new) };
        };
        let stages: Vec<_> = own.stages.iter().map(|stage| &stage.described).collect();
        let is_compute = stages.iter().any(|stage| stage.kind == vk::ShaderStageFlags::COMPUTE.as_raw());
        let last =
            own.stages.iter().max_by_key(|stage| stage.described.kind == vk::ShaderStageFlags::FRAGMENT.as_raw());
        let name = last.and_then(|stage| stage.name.clone()).unwrap_or_else(|| match stages[..] {
            [only] if is_compute => format!("kernel-{}", &only.module[..8]),
            _ => format!("draw-{:08x}", digest(&stages) >> 32),
        });
        let (named_after, work) = (last.map(|stage| stage.module), digest((&stages, &own.states)));
        Self { name: name.into(), named_after, work, code: code.map(Arc::new) }
    }

    /// One that is made again keeps it. Those that the program tells apart by name each have their own.
    pub fn identity(&self) -> u64 {
        digest((self.work, &self.name))
    }
}
