//! The Vulkan objects and commands of a native step. wgpu owns the device, the resources and the submission.

mod commands;
mod descriptors;
mod fixed_function;
mod handles;
mod image_layouts;
mod pipeline;
mod program;
mod render_pass;

pub(in crate::gpu) use self::commands::{NativeWork, record};
pub(in crate::gpu) use self::handles::Handles;
pub(in crate::gpu) use self::pipeline::NativePipeline;
pub(crate) use self::program::stage_flags;
pub(in crate::gpu) use self::program::{
    Descriptors, LayoutBinding, NativeProgram, NativeStage, SubgroupRequest, descriptor_type,
};
pub(in crate::gpu) use self::render_pass::Pass;
