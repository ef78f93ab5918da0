//! The features that `requires` can name.

use super::SUBGROUPS_IN_VERTEX;

/// Something that not every adapter has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Feature {
    F16,
    F64,
    I8,
    I16,
    I64,
    Storage8,
    Storage16,
    I64Atomics,
    F32Atomics,
    Subgroups,
    SubgroupBarrier,
    PushConstants,
    DescriptorArrays,
    NonUniformIndexing,
    VertexSubgroups,
    ClipDistances,
    PrimitiveIndex,
    DrawParameters,
    Multiview,
    ScalarLayout,
    VariablePointers,
    BufferAddresses,
    MemoryModel,
    CooperativeMatrices,
}

/// Each with its name in a case, and with the Vulkan names that it stands for. One that has none of
/// those is a matter for wgpu, and not for the shader alone.
const NAMES: &[(Feature, &str, &[&str])] = &[
    (Feature::F16, "f16", &["shaderFloat16"]),
    (Feature::F64, "f64", &["shaderFloat64"]),
    (Feature::I8, "i8", &["shaderInt8"]),
    (Feature::I16, "i16", &["shaderInt16"]),
    (Feature::I64, "i64", &["shaderInt64"]),
    (Feature::Storage8, "8-bit-storage", &["storageBuffer8BitAccess"]),
    (Feature::Storage16, "16-bit-storage", &["storageBuffer16BitAccess"]),
    (Feature::I64Atomics, "i64-atomics", &["shaderBufferInt64Atomics"]),
    (Feature::F32Atomics, "f32-atomics", &["shaderBufferFloat32AtomicAdd"]),
    (Feature::Subgroups, "subgroups", &["VK_SUBGROUP_FEATURE_BASIC_BIT"]),
    (Feature::SubgroupBarrier, "subgroup-barrier", &[]),
    (Feature::PushConstants, "push-constants", &[]),
    (Feature::DescriptorArrays, "descriptor-arrays", &[]),
    (
        Feature::NonUniformIndexing,
        "non-uniform-indexing",
        &["shaderSampledImageArrayNonUniformIndexing", "shaderStorageBufferArrayNonUniformIndexing"],
    ),
    (Feature::VertexSubgroups, "vertex-subgroups", &[SUBGROUPS_IN_VERTEX]),
    (Feature::ClipDistances, "clip-distances", &["shaderClipDistance"]),
    (Feature::PrimitiveIndex, "primitive-index", &["geometryShader"]),
    (Feature::DrawParameters, "draw-parameters", &["shaderDrawParameters"]),
    (Feature::Multiview, "multiview", &["multiview"]),
    (Feature::ScalarLayout, "scalar-layout", &["scalarBlockLayout"]),
    (Feature::VariablePointers, "variable-pointers", &["variablePointers"]),
    (Feature::BufferAddresses, "buffer-addresses", &["bufferDeviceAddress"]),
    (Feature::MemoryModel, "memory-model", &["vulkanMemoryModel"]),
    (Feature::CooperativeMatrices, "cooperative-matrices", &["cooperativeMatrix"]),
];

impl Feature {
    pub const ALL: &[Self] = &{
        let mut all = [Self::F16; NAMES.len()];
        let mut at = 0;
        while at < all.len() {
            all[at] = NAMES[at].0;
            at += 1;
        }
        all
    };

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|row| row.0 == self).map_or("", |row| row.1)
    }

    pub fn vulkan_names(self) -> &'static [&'static str] {
        NAMES.iter().find(|row| row.0 == self).map_or(&[], |row| row.2)
    }
}
