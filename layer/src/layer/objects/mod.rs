//! What is kept of the objects that a program makes.

mod descriptors;
mod resources;
mod tables;

pub(crate) use self::descriptors::{
    Descriptor, LayoutBinding, PipelineLayout, Set, SetLayout, Template, Write, has_sampler, has_view, is_buffer,
};
pub(crate) use self::resources::{Buffer, Code, Image, Memory, Module, Pipeline, Place, View, new_identity};
pub(crate) use self::tables::Objects;
