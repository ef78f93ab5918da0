//! Whether an adapter can run something, and if not, what it lacks.

use std::collections::BTreeSet;

use naga::valid::Capabilities;
use wgpu::Features;

use super::refusals::require_expressible;
use super::{EntryContents, Gpu, Program, StageCode};
use crate::base::{Named, Stop, quoted_list};
use crate::plan::{Action, Plan, PlannedStep, Reference, Resources};
use crate::shader::needs::{Declared, Need};
use crate::shader::{Code, module_from_spirv};
use crate::vocabulary::{Backend, Feature, Stage};

/// The reason for a skip.
pub(super) type Admission = Result<(), String>;

/// wgpu's feature of the same meaning, where it has one. WGSL goes by that.
fn in_wgpu(feature: Feature) -> Option<Features> {
    Some(match feature {
        Feature::F16 => Features::SHADER_F16,
        Feature::F64 => Features::SHADER_F64,
        Feature::I16 => Features::SHADER_I16,
        Feature::I64 => Features::SHADER_INT64,
        Feature::I64Atomics => Features::SHADER_INT64_ATOMIC_ALL_OPS,
        Feature::F32Atomics => Features::SHADER_FLOAT32_ATOMIC,
        Feature::Subgroups => Features::SUBGROUP,
        Feature::SubgroupBarrier => Features::SUBGROUP_BARRIER,
        Feature::PushConstants => Features::IMMEDIATES,
        Feature::DescriptorArrays => Features::TEXTURE_BINDING_ARRAY,
        Feature::NonUniformIndexing => Features::SAMPLED_TEXTURE_AND_STORAGE_BUFFER_ARRAY_NON_UNIFORM_INDEXING,
        Feature::VertexSubgroups => Features::SUBGROUP_VERTEX,
        Feature::ClipDistances => Features::CLIP_DISTANCES,
        Feature::PrimitiveIndex => Features::PRIMITIVE_INDEX,
        Feature::DrawParameters => Features::SHADER_DRAW_INDEX,
        Feature::Multiview => Features::MULTIVIEW,
        Feature::CooperativeMatrices => Features::EXPERIMENTAL_COOPERATIVE_MATRIX,
        Feature::RayQueries => Features::EXPERIMENTAL_RAY_QUERY,
        Feature::MeshShaders => Features::EXPERIMENTAL_MESH_SHADER,
        Feature::I8 | Feature::Storage8 | Feature::Storage16 | Feature::ScalarLayout => return None,
        Feature::VariablePointers | Feature::BufferAddresses | Feature::MemoryModel => return None,
    })
}

pub(super) fn lacking(names: impl IntoIterator<Item = impl AsRef<str>>) -> Admission {
    let names = quoted_list(names);
    if names.is_empty() { Ok(()) } else { Err(format!("the adapter lacks {names}")) }
}

/// Our name for one of naga's capabilities, or else its own in the same style.
fn capability_name(name: &str, capability: Capabilities) -> String {
    let provides = |feature: &&Feature| {
        let gives = |features| wgpu_naga_bridge::features_to_naga_capabilities(features, wgpu::DownlevelFlags::empty());
        in_wgpu(**feature).is_some_and(|features| gives(features).contains(capability))
    };
    Feature::ALL
        .iter()
        .find(provides)
        .map_or_else(|| name.to_lowercase().replace('_', "-"), |feature| feature.name().to_owned())
}

pub(super) fn at_most(what: &str, needed: impl Into<u64>, limit: impl Into<u64>) -> Admission {
    let needed = needed.into();
    let limit = limit.into();
    if needed <= limit { Ok(()) } else { Err(format!("the adapter allows {limit} {what}, and this takes {needed}")) }
}

pub(super) fn bound_at(kind: &str, offset: u64, alignment: u64) -> Admission {
    let refusal = || format!("the adapter binds {kind} buffers at multiples of {alignment} bytes, not at {offset}");
    if offset.is_multiple_of(alignment) { Ok(()) } else { Err(refusal()) }
}

impl Gpu {
    pub(crate) fn takes_spirv(&self) -> bool {
        self.adapter.backend == Backend::Vulkan && self.features.contains(Features::PASSTHROUGH_SHADERS)
    }

    pub(crate) fn max_storage_words(&self) -> u32 {
        (self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size) / 4)
            .try_into()
            .unwrap_or(u32::MAX)
    }

    pub(crate) fn admit_features(&self, features: impl IntoIterator<Item = Feature>) -> Admission {
        let missing = features.into_iter().filter(|&feature| !self.has(feature));
        lacking(missing.map(Feature::name).collect::<BTreeSet<_>>())
    }

    fn has(&self, feature: Feature) -> bool {
        match feature.vulkan_names() {
            [] => in_wgpu(feature).is_some_and(|features| self.features.contains(features)),
            names => names.iter().all(|name| self.offer.names.contains(name)),
        }
    }

    pub(super) fn admit_needs<'a>(&self, needs: impl IntoIterator<Item = &'a Need>) -> Admission {
        let missing = needs.into_iter().filter(|need| !self.offer.meets(need));
        lacking(missing.map(Need::name).collect::<BTreeSet<_>>())
    }

    pub(crate) fn admit_workgroup_counts(&self, counts: [u32; 3]) -> Admission {
        counts.iter().try_for_each(|&count| {
            at_most("workgroups along an axis", count, self.limits.max_compute_workgroups_per_dimension)
        })
    }

    /// All that does not depend on how the code is lowered.
    pub(crate) fn admit(&self, required: &[Feature], Plan { case, steps, resources, .. }: &Plan) -> Result<(), Stop> {
        let routes: Vec<_> = steps.iter().map(|step| (step, self.why_native(case, step, resources))).collect();
        routes.iter().try_for_each(|(step, why_native)| require_expressible(step, why_native.is_some(), resources))?;
        self.admit_features(required.iter().copied())
            .and_then(|()| self.admit_resources(resources))
            .map_err(Stop::Skip)?;
        for (step, why_native) in routes {
            let native = why_native.map(|why| self.admit_native(step, resources, &why));
            let is_native = native.is_some();
            native.unwrap_or(Ok(())).and_then(|()| self.admit_step(step, is_native, resources)).map_err(Stop::Skip)?;
        }
        Ok(())
    }

    fn admit_step(&self, step: &PlannedStep, is_native: bool, resources: &Resources) -> Admission {
        let limits = &self.limits;
        match &step.action {
            Action::Dispatch(counts) => self.admit_workgroup_counts(*counts)?,
            Action::Draw(draw) => self.admit_meshes(step).and_then(|()| self.admit_draw(draw))?,
            Action::DispatchIndirect | Action::Copy(_) | Action::Idle => {}
        }
        step.bindings().try_for_each(|binding| self.admit_binding(binding, is_native, resources))?;
        for expectation in &step.expectations {
            let other = if let Reference::SameAs(other) = &expectation.reference { other.region() } else { None };
            expectation
                .view
                .region()
                .into_iter()
                .chain(other)
                .try_for_each(|region| self.admit_readback(region, &resources.textures[region.texture.0]))?;
        }
        step.stages.iter().try_for_each(|stage| self.admit_filtering(stage, resources))?;
        if !step.push.bytes.is_empty() {
            self.admit_features([Feature::PushConstants])?;
            at_most("bytes of push constants", step.push.bytes.len() as u64, limits.max_immediate_size)?;
        }
        for kernel in step.stages.iter().map(|stage| &stage.kernel) {
            let interface = &kernel.interface;
            let locations = interface
                .inputs
                .iter()
                .chain(&interface.outputs)
                .map(|varying| varying.location + 1)
                .max()
                .unwrap_or(0);
            at_most("locations", locations, limits.max_inter_stage_shader_variables.max(limits.max_vertex_attributes))?;
            if interface.second_source.is_some() {
                self.admit_wgpu_features(Features::DUAL_SOURCE_BLENDING, "the fragment shader's second source")?;
            }
            if kernel.stage != Stage::Compute {
                continue;
            }
            at_most("bytes of workgroup memory", interface.workgroup_bytes, limits.max_compute_workgroup_storage_size)?;
            let [x, y, z] = interface.workgroup_size;
            let invocations = (u64::from(x) * u64::from(y)).saturating_mul(z.into());
            at_most("invocations in a workgroup", invocations, limits.max_compute_invocations_per_workgroup)?;
            at_most("invocations along a workgroup's x", x, limits.max_compute_workgroup_size_x)?;
            at_most("invocations along a workgroup's y", y, limits.max_compute_workgroup_size_y)?;
            at_most("invocations along a workgroup's z", z, limits.max_compute_workgroup_size_z)?;
        }
        Ok(())
    }

    pub(super) fn admit_program(&self, step: &PlannedStep, program: &Program, bound: &[EntryContents]) -> Admission {
        self.admit_layout(program, bound)?;
        program.stages.iter().try_for_each(|stage| self.admit_code(stage))?;
        self.admit_interfaces(step)
    }

    pub(super) fn admit_interfaces(&self, step: &PlannedStep) -> Admission {
        let mut interfaces = step.stages.iter().map(|stage| &stage.kernel.interface);
        interfaces.try_for_each(|interface| self.admit_needs(&interface.needs))?;
        self.admit_matrices(step)
    }

    pub(crate) fn admit_capabilities(&self, words: &[u32], stage: Stage) -> Admission {
        self.admit_needs(&Declared::of(words).capability_needs(stage)?)
    }

    /// Whether a stage with this many storage buffers can have another only as an array of one descriptor. Those have
    /// a limit of their own, and Vulkan does not tell such an array from a single buffer.
    pub(super) fn needs_array_for_storage_buffer(&self, bound: usize) -> bool {
        self.takes_spirv()
            && bound >= self.limits.max_storage_buffers_per_shader_stage as usize
            && self.features.contains(Features::BUFFER_BINDING_ARRAY | Features::STORAGE_RESOURCE_BINDING_ARRAY)
    }

    fn admit_code(&self, stage: &StageCode) -> Admission {
        let available = wgpu_naga_bridge::features_to_naga_capabilities(self.features, self.downlevel);
        let words = match &stage.code {
            Code::Naga { shader, .. } => {
                return lacking(
                    shader.missing_capabilities(available).iter_names().map(|(name, it)| capability_name(name, it)),
                );
            }
            Code::Spirv(words) => words,
        };
        self.admit_capabilities(words, stage.stage)?;
        if self.takes_spirv() {
            self.admit_needs(&Declared::of(words).extension_needs()?)?;
        } else {
            let backend = self.adapter.backend.name();
            module_from_spirv(words, &stage.entry, available)
                .map_err(|error| format!("naga cannot translate this SPIR-V for {backend}: {error}"))?;
        }
        Ok(())
    }
}
