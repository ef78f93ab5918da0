//! What code needs of an adapter.

use shadecheck_instrument::ir::spirv::Capability;

/// Something that not every adapter has, by the name that `requires` and skips use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Feature {
    F16,
    F64,
    I8,
    I16,
    I64,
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
}

const NAMES: [(Feature, &str); 18] = [
    (Feature::F16, "f16"),
    (Feature::F64, "f64"),
    (Feature::I8, "i8"),
    (Feature::I16, "i16"),
    (Feature::I64, "i64"),
    (Feature::Storage16, "16-bit-storage"),
    (Feature::I64Atomics, "i64-atomics"),
    (Feature::F32Atomics, "f32-atomics"),
    (Feature::Subgroups, "subgroups"),
    (Feature::SubgroupBarrier, "subgroup-barrier"),
    (Feature::PushConstants, "push-constants"),
    (Feature::DescriptorArrays, "descriptor-arrays"),
    (Feature::NonUniformIndexing, "non-uniform-indexing"),
    (Feature::VertexSubgroups, "vertex-subgroups"),
    (Feature::ClipDistances, "clip-distances"),
    (Feature::PrimitiveIndex, "primitive-index"),
    (Feature::DrawParameters, "draw-parameters"),
    (Feature::Multiview, "multiview"),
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
        NAMES.iter().find(|entry| entry.0 == self).map_or("", |entry| entry.1)
    }
}

/// What it takes to use a SPIR-V capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Nothing,
    Feature(Feature),
    /// wgpu creates its devices without the Vulkan feature, so using it would be undefined.
    NotEnabled,
}

const ALWAYS: &[Capability] = &[
    Capability::Shader,
    Capability::Matrix,
    Capability::Sampled1D,
    Capability::Image1D,
    Capability::ImageQuery,
    Capability::DerivativeControl,
    Capability::StorageImageExtendedFormats,
    Capability::StorageImageReadWithoutFormat,
    Capability::StorageImageWriteWithoutFormat,
    Capability::SampledBuffer,
    Capability::ImageBuffer,
    Capability::InputAttachment,
    Capability::DeviceGroup,
    Capability::SampleRateShading,
    Capability::InterpolationFunction,
    Capability::SampledCubeArray,
    Capability::ImageCubeArray,
];

/// wgpu enables these wherever the driver has them, which Vulkan 1.3 requires, but cannot be asked.
const DOT_PRODUCTS: &[Capability] = &[
    Capability::DotProduct,
    Capability::DotProductInputAll,
    Capability::DotProductInput4x8Bit,
    Capability::DotProductInput4x8BitPacked,
];

const BY_FEATURE: &[(Capability, Feature)] = &[
    (Capability::Float16, Feature::F16),
    (Capability::Float64, Feature::F64),
    (Capability::Int8, Feature::I8),
    (Capability::Int16, Feature::I16),
    (Capability::Int64, Feature::I64),
    (Capability::StorageBuffer16BitAccess, Feature::Storage16),
    (Capability::UniformAndStorageBuffer16BitAccess, Feature::Storage16),
    (Capability::Int64Atomics, Feature::I64Atomics),
    (Capability::AtomicFloat32AddEXT, Feature::F32Atomics),
    (Capability::GroupNonUniform, Feature::Subgroups),
    (Capability::GroupNonUniformVote, Feature::Subgroups),
    (Capability::GroupNonUniformArithmetic, Feature::Subgroups),
    (Capability::GroupNonUniformBallot, Feature::Subgroups),
    (Capability::GroupNonUniformShuffle, Feature::Subgroups),
    (Capability::GroupNonUniformShuffleRelative, Feature::Subgroups),
    (Capability::GroupNonUniformQuad, Feature::Subgroups),
    (Capability::RuntimeDescriptorArray, Feature::DescriptorArrays),
    (Capability::UniformBufferArrayDynamicIndexing, Feature::DescriptorArrays),
    (Capability::StorageBufferArrayDynamicIndexing, Feature::DescriptorArrays),
    (Capability::SampledImageArrayDynamicIndexing, Feature::DescriptorArrays),
    (Capability::StorageImageArrayDynamicIndexing, Feature::DescriptorArrays),
    (Capability::ShaderNonUniform, Feature::NonUniformIndexing),
    (Capability::StorageBufferArrayNonUniformIndexing, Feature::NonUniformIndexing),
    (Capability::SampledImageArrayNonUniformIndexing, Feature::NonUniformIndexing),
    (Capability::StorageImageArrayNonUniformIndexing, Feature::NonUniformIndexing),
    (Capability::ClipDistance, Feature::ClipDistances),
    (Capability::Geometry, Feature::PrimitiveIndex),
    (Capability::DrawParameters, Feature::DrawParameters),
    (Capability::MultiView, Feature::Multiview),
];

impl Need {
    pub fn of(capability: Capability) -> Self {
        match BY_FEATURE.iter().find(|entry| entry.0 == capability) {
            Some(&(_, feature)) => Self::Feature(feature),
            None if ALWAYS.contains(&capability) || DOT_PRODUCTS.contains(&capability) => Self::Nothing,
            None => Self::NotEnabled,
        }
    }
}

/// What naga may use in SPIR-V that we ask it for. Left out are those that it only uses as
/// shortcuts, since they would make a shader need more than its source does.
pub(super) fn capabilities_for_naga() -> impl Iterator<Item = Capability> {
    let optional = BY_FEATURE.iter().map(|entry| entry.0).filter(|&capability| capability != Capability::Int8);
    ALWAYS.iter().copied().chain(optional)
}
