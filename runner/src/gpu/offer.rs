//! What an open device offers to shaders. On Vulkan it is what was really enabled.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use wgpu::Features;

use crate::shader::needs::{MatrixProduct, Need};
use crate::vocabulary::{Stage, subgroups_in};

#[derive(Debug, Default)]
pub(super) struct Offer {
    /// Features, extensions, versions and properties, as a [`Need`] names them.
    pub names: BTreeSet<&'static str>,
    pub subgroups: Option<Subgroups>,
    pub products: Vec<MatrixProduct>,
    pub task_memory: Option<SharedMemoryLimit>,
    pub mesh_memory: Option<SharedMemoryLimit>,
}

/// The bytes of workgroup memory that a task or a mesh stage may have.
#[derive(Clone, Copy, Debug)]
pub(super) struct SharedMemoryLimit {
    pub alone: u32,
    pub with_payload: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Subgroups {
    /// The size that a shader gets unless it asks, where that is known.
    pub usual_size: Option<u32>,
    pub sizes: RangeInclusive<u32>,
    /// If a dispatch can ask for one of `sizes`: the most subgroups that its workgroup may then have.
    pub most_of_a_chosen_size: Option<u32>,
}

/// On the other backends naga translates the shader, so what counts is what wgpu has.
const NAMES_OF_WGPU_FEATURES: &[(Features, &[&str])] = &[
    (
        Features::empty(),
        &[
            "VK_VERSION_1_0",
            "VK_VERSION_1_1",
            "VK_VERSION_1_2",
            "VK_VERSION_1_3",
            "sampleRateShading",
            "imageCubeArray",
        ],
    ),
    (
        Features::empty(),
        &["shaderIntegerDotProduct", "shaderZeroInitializeWorkgroupMemory", "shaderSubgroupExtendedTypes"],
    ),
    (Features::SHADER_F16, &["shaderFloat16", "storageBuffer16BitAccess", "uniformAndStorageBuffer16BitAccess"]),
    (
        Features::SHADER_I16,
        &["shaderInt8", "shaderInt16", "storageBuffer16BitAccess", "uniformAndStorageBuffer16BitAccess"],
    ),
    (Features::SHADER_F64, &["shaderFloat64"]),
    (Features::SHADER_INT64, &["shaderInt64"]),
    (Features::SHADER_INT64_ATOMIC_ALL_OPS, &["shaderBufferInt64Atomics", "shaderSharedInt64Atomics"]),
    (Features::TEXTURE_INT64_ATOMIC, &["shaderImageInt64Atomics"]),
    (Features::SHADER_FLOAT32_ATOMIC, &["shaderBufferFloat32Atomics", "shaderBufferFloat32AtomicAdd"]),
    (
        Features::SUBGROUP,
        &[
            subgroups_in(Stage::Compute),
            subgroups_in(Stage::Fragment),
            "VK_SUBGROUP_FEATURE_BASIC_BIT",
            "VK_SUBGROUP_FEATURE_VOTE_BIT",
            "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT",
            "VK_SUBGROUP_FEATURE_BALLOT_BIT",
            "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
            "VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT",
            "VK_SUBGROUP_FEATURE_QUAD_BIT",
        ],
    ),
    (Features::SUBGROUP_VERTEX, &[subgroups_in(Stage::Vertex), "quadOperationsInAllStages"]),
    (
        Features::TEXTURE_BINDING_ARRAY,
        &[
            "runtimeDescriptorArray",
            "shaderUniformBufferArrayDynamicIndexing",
            "shaderStorageBufferArrayDynamicIndexing",
            "shaderSampledImageArrayDynamicIndexing",
            "shaderStorageImageArrayDynamicIndexing",
        ],
    ),
    (
        Features::SAMPLED_TEXTURE_AND_STORAGE_BUFFER_ARRAY_NON_UNIFORM_INDEXING,
        &[
            "shaderStorageBufferArrayNonUniformIndexing",
            "shaderSampledImageArrayNonUniformIndexing",
            "shaderStorageImageArrayNonUniformIndexing",
        ],
    ),
    (Features::CLIP_DISTANCES, &["shaderClipDistance"]),
    (Features::PRIMITIVE_INDEX, &["geometryShader"]),
    (Features::SHADER_DRAW_INDEX, &["shaderDrawParameters"]),
    (Features::MULTIVIEW, &["multiview"]),
];

/// These take resources or pipelines that only wgpu makes, so they go by wgpu on Vulkan too.
pub(super) const ENABLED_BY_WGPU: [(Features, &str); 3] = [
    (Features::EXPERIMENTAL_RAY_QUERY, "rayQuery"),
    (Features::EXPERIMENTAL_RAY_HIT_VERTEX_RETURN, "rayTracingPositionFetch"),
    (Features::EXPERIMENTAL_MESH_SHADER, "meshShader"),
];

impl Offer {
    pub fn add_what_wgpu_enables(&mut self, features: Features) {
        self.names.extend(ENABLED_BY_WGPU.iter().filter(|row| features.contains(row.0)).map(|row| row.1));
    }

    /// For a backend other than Vulkan.
    pub fn of_wgpu(features: Features, info: &wgpu::AdapterInfo) -> Self {
        let rows = NAMES_OF_WGPU_FEATURES.iter().filter(|(needed, _)| features.contains(*needed));
        let least = info.subgroup_min_size;
        let greatest = info.subgroup_max_size;
        let subgroups = Subgroups {
            usual_size: (least == greatest).then_some(least),
            sizes: least..=greatest,
            most_of_a_chosen_size: None,
        };
        Self {
            names: rows.flat_map(|(_, names)| names.iter().copied()).collect(),
            subgroups: features.contains(Features::SUBGROUP).then_some(subgroups),
            ..Self::default()
        }
    }

    pub fn meets(&self, need: &Need) -> bool {
        need.0.iter().any(|name| self.names.contains(name.as_str()))
    }
}
