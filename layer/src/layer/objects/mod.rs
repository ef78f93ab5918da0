//! What is kept of the objects that a program makes.

mod descriptors;
mod handles;
mod passes;
mod pipelines;
mod resources;
mod tables;

pub(crate) use self::descriptors::{
    Descriptor, LayoutBinding, PipelineLayout, Set, SetLayout, Template, Write, is_known,
};
pub(crate) use self::passes::{Attachment, Framebuffer, RenderPass, Subpass};
pub(crate) use self::pipelines::{Code, Module, Pipeline, StageCode};
pub(crate) use self::resources::{Buffer, Image, Memory, Place, Swapchain, new_identity};
pub(crate) use self::tables::Objects;
