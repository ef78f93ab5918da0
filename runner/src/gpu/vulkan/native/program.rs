//! A native step's code and bindings, as data.

use ash::vk;
use shadecheck_instrument::Slot;

use super::render_pass::Pass;
use crate::case::Sampler;
use crate::plan::{BindingKind, Item, RenderState};
use crate::shader::BufferKind;
use crate::vocabulary::Stage;

/// What a compute pipeline asks of its subgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::gpu) struct SubgroupRequest {
    /// Keeps the size from varying.
    pub is_steady: bool,
    /// The size, on a device that lets it be chosen.
    pub size: Option<u32>,
    /// Every subgroup has all its invocations, as cooperative matrices need.
    pub is_full: bool,
}

/// All that a pipeline is made from. Steps with equal programs share one.
#[derive(Clone, PartialEq)]
pub(in crate::gpu) struct NativeProgram {
    pub stages: Vec<NativeStage>,
    pub bindings: Vec<LayoutBinding>,
    pub push_bytes: u32,
    pub subgroups: SubgroupRequest,
    /// Whether it opts out of the robust access that wgpu enables on the device.
    pub disables_robustness: bool,
    /// Present for a draw.
    pub render: Option<(RenderState, Pass)>,
}

#[derive(Clone, PartialEq)]
pub(in crate::gpu) struct NativeStage {
    pub stage: Stage,
    pub entry: String,
    pub words: Vec<u32>,
    /// Specialization constants: the id and the bytes of each.
    pub constants: Vec<(u32, Vec<u8>)>,
}

#[derive(Clone, PartialEq)]
pub(in crate::gpu) struct LayoutBinding {
    pub slot: Slot,
    pub stages: Vec<Stage>,
    pub kind: vk::DescriptorType,
    pub count: u32,
}

/// What a [`LayoutBinding`] refers to in one step.
#[derive(Clone, PartialEq)]
pub(in crate::gpu) enum Descriptors {
    /// The texture of a combined image sampler has its sampler beside it.
    Items(Vec<(Item, Option<Sampler>)>),
    /// The record buffer of the stage at this position.
    Records(usize),
}

pub(in crate::gpu) fn descriptor_type(kind: BindingKind, has_sampler: bool) -> vk::DescriptorType {
    match kind {
        BindingKind::Buffer(BufferKind::Uniform) => vk::DescriptorType::UNIFORM_BUFFER,
        BindingKind::Buffer(_) => vk::DescriptorType::STORAGE_BUFFER,
        BindingKind::TexelBuffer { access: None } => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
        BindingKind::TexelBuffer { access: Some(_) } => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
        BindingKind::Texture { .. } if has_sampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        BindingKind::Texture { .. } => vk::DescriptorType::SAMPLED_IMAGE,
        BindingKind::StorageTexture { .. } => vk::DescriptorType::STORAGE_IMAGE,
        BindingKind::InputAttachment { .. } => vk::DescriptorType::INPUT_ATTACHMENT,
        BindingKind::Sampler { .. } => vk::DescriptorType::SAMPLER,
        BindingKind::Scene { .. } => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
    }
}

pub(crate) fn stage_flags(stages: impl IntoIterator<Item = Stage>) -> vk::ShaderStageFlags {
    let flag = |stage| match stage {
        Stage::Compute => vk::ShaderStageFlags::COMPUTE,
        Stage::Vertex => vk::ShaderStageFlags::VERTEX,
        Stage::TessellationControl => vk::ShaderStageFlags::TESSELLATION_CONTROL,
        Stage::TessellationEvaluation => vk::ShaderStageFlags::TESSELLATION_EVALUATION,
        Stage::Geometry => vk::ShaderStageFlags::GEOMETRY,
        Stage::Task => vk::ShaderStageFlags::TASK_EXT,
        Stage::Mesh => vk::ShaderStageFlags::MESH_EXT,
        Stage::Fragment => vk::ShaderStageFlags::FRAGMENT,
    };
    stages.into_iter().fold(vk::ShaderStageFlags::empty(), |all, stage| all | flag(stage))
}

impl NativeProgram {
    pub fn set_count(&self) -> u32 {
        self.bindings.iter().map(|binding| binding.slot.set.saturating_add(1)).max().unwrap_or(0)
    }

    pub(super) fn all_stages(&self) -> vk::ShaderStageFlags {
        stage_flags(self.stages.iter().map(|own| own.stage))
    }
}
