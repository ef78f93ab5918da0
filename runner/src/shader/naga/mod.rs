//! Shaders that naga reads: WGSL, and GLSL where a case asks for it.

mod lower;
mod mesh;
mod reflect;

use std::collections::BTreeMap;
use std::error::Error;

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::front::{glsl, spv, wgsl};
use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use naga::{Module, ShaderStage, Span, WithSpan};
use shadecheck_instrument::Slot;

pub(super) use self::lower::Lowering;
pub(super) use self::mesh::expose_mesh_outputs;
use super::{Constant, Sources};
use crate::base::{Failure, Stop, Symptom};
use crate::vocabulary::Stage;

pub(crate) struct NagaShader {
    pub text: String,
    pub is_wgsl: bool,
    /// As the option of wgpu's pipelines.
    pub zeroes_workgroup_memory: bool,
    pub module: Module,
    pub info: ModuleInfo,
}

impl PartialEq for NagaShader {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// One entry point, with its overrides replaced by their values.
pub(super) struct Specialized {
    /// Even a fragment stage may have inputs that only the SPIR-V of mesh stages has.
    enables_meshes: bool,
    zeroes_workgroup_memory: bool,
    module: Module,
    info: ModuleInfo,
    /// The values that the case gave, as wgpu takes them.
    pub constants: Vec<(String, f64)>,
}

pub(crate) fn naga_stage(stage: Stage) -> Option<ShaderStage> {
    match stage {
        Stage::Compute => Some(ShaderStage::Compute),
        Stage::Vertex => Some(ShaderStage::Vertex),
        Stage::Task => Some(ShaderStage::Task),
        Stage::Mesh => Some(ShaderStage::Mesh),
        Stage::Fragment => Some(ShaderStage::Fragment),
        Stage::TessellationControl | Stage::TessellationEvaluation | Stage::Geometry => None,
    }
}

impl NagaShader {
    pub(super) fn from_wgsl(text: &str, sources: &Sources) -> Result<Self, Stop> {
        let module = wgsl::parse_str(text).map_err(|error| {
            let said = [error.message()].into_iter().chain(error.notes()).collect::<Vec<_>>().join("\n");
            rejection(said, error.labels().map(|(span, label)| (span, label.to_owned())), sources)
        })?;
        Self::validated(module, text, true, sources)
    }

    /// Changes the names by which a case knows variables. wgpu goes by their slots.
    pub(super) fn rename_variables(&mut self, new_names: &BTreeMap<String, String>) {
        for name in self.module.global_variables.iter_mut().filter_map(|(_, variable)| variable.name.as_mut()) {
            if let Some(new) = new_names.get(name) {
                name.clone_from(new);
            }
        }
    }

    pub(super) fn from_glsl(
        text: &str,
        stage: ShaderStage,
        defines: &BTreeMap<String, String>,
        sources: &Sources,
    ) -> Result<Self, Stop> {
        let options = glsl::Options { stage, defines: defines.clone().into_iter().collect() };
        let module = glsl::Frontend::default().parse(&options, text).map_err(|all| {
            let labels = all.errors.iter().map(|error| (error.meta, error.kind.to_string()));
            rejection(all.errors.first().map(|error| error.kind.to_string()).unwrap_or_default(), labels, sources)
        })?;
        Self::validated(module, text, false, sources)
    }

    fn validated(module: Module, text: &str, is_wgsl: bool, sources: &Sources) -> Result<Self, Stop> {
        let info = validate(&module, Capabilities::all()).map_err(|error| invalid_module(&error, sources))?;
        Ok(Self { text: text.to_owned(), is_wgsl, zeroes_workgroup_memory: true, module, info })
    }

    /// The capabilities beyond `available` without which naga refuses this shader.
    pub fn missing_capabilities(&self, available: Capabilities) -> Capabilities {
        let is_accepted = |capabilities| {
            // An `enable` needs its capability even if nothing uses it.
            let options = wgsl::Options { capabilities, ..wgsl::Options::new() };
            let has_directives = self.is_wgsl && self.text.contains("enable");
            (!has_directives || wgsl::Frontend::new_with_options(options).parse(&self.text).is_ok())
                && validate(&self.module, capabilities).is_ok()
        };
        if is_accepted(available) {
            return Capabilities::empty();
        }
        available.complement().iter().filter(|&one| !is_accepted(Capabilities::all() - one)).collect()
    }

    /// The module with one entry point, and each slot in `moved` changed to the one beside it.
    pub fn with_slots(&self, stage: Stage, entry: &str, moved: &[(Slot, Slot)]) -> Module {
        let mut module = self.module.clone();
        module.entry_points.retain(|point| Some(point.stage) == naga_stage(stage) && point.name == entry);
        for binding in module.global_variables.iter_mut().filter_map(|(_, variable)| variable.binding.as_mut()) {
            if let Some((_, to)) = moved.iter().find(|(from, _)| *from == slot_of(*binding)) {
                binding.group = to.set;
                binding.binding = to.binding;
            }
        }
        module
    }

    pub(super) fn entries(&self, stage: Stage) -> Vec<String> {
        let entries = self.module.entry_points.iter().filter(|entry| Some(entry.stage) == naga_stage(stage));
        entries.map(|entry| entry.name.clone()).collect()
    }

    pub(super) fn constants(&self) -> Vec<Constant> {
        let constant = |(_, it): (_, &naga::Override)| Constant {
            name: it.name.clone(),
            id: it.id.map(u32::from),
            scalar: self.module.types[it.ty].inner.scalar().and_then(reflect::scalar),
            has_default: it.init.is_some(),
        };
        self.module.overrides.iter().map(constant).filter(|constant| constant.keys().next().is_some()).collect()
    }

    pub(super) fn specialize(
        &self,
        stage: Stage,
        entry: &str,
        values: &[(Constant, u64)],
        sources: &Sources,
    ) -> Result<Specialized, Stop> {
        let as_wgpu_takes_it = |(constant, bits): &(Constant, u64)| {
            let value = constant.scalar.map_or(*bits as f64, |scalar| scalar.number(*bits).as_float());
            // An override that has an id is known only by it.
            (constant.keys().last().unwrap_or_default(), value)
        };
        let constants: Vec<(String, f64)> = values.iter().map(as_wgpu_takes_it).collect();
        let by_key = constants.iter().cloned().collect();
        let invalid = |message: String| Failure::new(Symptom::Invalid, message).into();
        match process_overrides(&self.module, &self.info, naga_stage(stage).map(|stage| (stage, entry)), &by_key) {
            Ok((module, info)) => Ok(Specialized {
                module: module.into_owned(),
                info: info.into_owned(),
                enables_meshes: self.text.contains("wgpu_mesh_shader"),
                constants,
                zeroes_workgroup_memory: self.zeroes_workgroup_memory,
            }),
            Err(PipelineConstantError::MissingValue(key)) => {
                Err(invalid(format!("the override `{key}` has no default; give it a value with `constants.{key}`")))
            }
            Err(PipelineConstantError::SrcNeedsToBeFinite) => Err(invalid("a WGSL override must be finite".into())),
            Err(PipelineConstantError::ValidationError(error)) => Err(invalid_module(&error, sources)),
            Err(error) => Err(rejection(with_causes(&error), [], sources)),
        }
    }
}

/// Reads SPIR-V as wgpu's other backends have to.
pub(crate) fn module_from_spirv(
    words: &[u32],
    entry: &str,
    capabilities: Capabilities,
) -> Result<(Module, ModuleInfo), String> {
    let options =
        spv::Options { adjust_coordinate_space: false, strict_capabilities: true, block_ctx_dump_prefix: None };
    let words = shadecheck_instrument::link::for_naga(words, entry).map_err(|error| error.to_string())?;
    let module = spv::Frontend::new(words.into_iter(), &options).parse().map_err(|error| with_causes(&error))?;
    let info = validate(&module, capabilities).map_err(|error| with_causes(error.as_inner()))?;
    Ok((module, info))
}

fn slot_of(binding: naga::ResourceBinding) -> Slot {
    Slot { set: binding.group, binding: binding.binding }
}

fn validate(module: &Module, capabilities: Capabilities) -> Result<ModuleInfo, Box<WithSpan<ValidationError>>> {
    Validator::new(ValidationFlags::all(), capabilities).validate(module)
}

fn with_causes(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn invalid_module(error: &WithSpan<ValidationError>, sources: &Sources) -> Stop {
    // The spans narrow from the function to the expression, and their labels are naga's own terms.
    let narrowest = error.spans().last().map(|(span, _)| (*span, String::new()));
    rejection(with_causes(error.as_inner()), narrowest, sources)
}

fn rejection(mut said: String, labels: impl IntoIterator<Item = (Span, String)>, sources: &Sources) -> Stop {
    let mut shown = said.clone();
    for (span, label) in labels {
        if let Some(range) = span.to_range() {
            shown = format!("{shown}\n{} {label}", sources.excerpt_of_compiled(&range)).trim_end().to_owned();
        }
        said = format!("{said}\n{label}");
    }
    Stop::Rejected { compiler: "naga".into(), said, shown, tool: None }
}
