//! The features that `requires` can name.

use super::Stage;

/// Vulkan has a mask of the stages that can work with their subgroups. These names stand for its bits.
pub(crate) const fn subgroups_in(stage: Stage) -> &'static str {
    match stage {
        Stage::Compute => "subgroups in compute shaders",
        Stage::Vertex => "subgroups in vertex shaders",
        Stage::TessellationControl => "subgroups in tessellation control shaders",
        Stage::TessellationEvaluation => "subgroups in tessellation evaluation shaders",
        Stage::Geometry => "subgroups in geometry shaders",
        Stage::Task => "subgroups in task shaders",
        Stage::Mesh => "subgroups in mesh shaders",
        Stage::Fragment => "subgroups in fragment shaders",
    }
}

/// Something that not every adapter has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Feature {
    F16,
    F64,
    I8,
    I16,
    I64,
    #[strum(serialize = "8-bit-storage")]
    Storage8,
    #[strum(serialize = "16-bit-storage")]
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
    RayQueries,
    MeshShaders,
}

impl Feature {
    /// The Vulkan names that it stands for. One that has none is a matter for wgpu, not for the shader alone.
    pub(crate) fn vulkan_names(self) -> &'static [&'static str] {
        match self {
            Self::F16 => &["shaderFloat16"],
            Self::F64 => &["shaderFloat64"],
            Self::I8 => &["shaderInt8"],
            Self::I16 => &["shaderInt16"],
            Self::I64 => &["shaderInt64"],
            Self::Storage8 => &["storageBuffer8BitAccess"],
            Self::Storage16 => &["storageBuffer16BitAccess"],
            Self::I64Atomics => &["shaderBufferInt64Atomics"],
            Self::F32Atomics => &["shaderBufferFloat32AtomicAdd"],
            Self::Subgroups => &["VK_SUBGROUP_FEATURE_BASIC_BIT"],
            Self::NonUniformIndexing => {
                &["shaderSampledImageArrayNonUniformIndexing", "shaderStorageBufferArrayNonUniformIndexing"]
            }
            Self::VertexSubgroups => const { &[subgroups_in(Stage::Vertex)] },
            Self::ClipDistances => &["shaderClipDistance"],
            Self::PrimitiveIndex => &["geometryShader"],
            Self::DrawParameters => &["shaderDrawParameters"],
            Self::Multiview => &["multiview"],
            Self::ScalarLayout => &["scalarBlockLayout"],
            Self::VariablePointers => &["variablePointers"],
            Self::BufferAddresses => &["bufferDeviceAddress"],
            Self::MemoryModel => &["vulkanMemoryModel"],
            Self::CooperativeMatrices => &["cooperativeMatrix"],
            Self::RayQueries => &["rayQuery"],
            Self::MeshShaders => &["meshShader"],
            Self::SubgroupBarrier | Self::PushConstants | Self::DescriptorArrays => &[],
        }
    }
}
