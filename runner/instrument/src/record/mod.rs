//! The shader's side of the record buffer.

mod builder;
mod identity;
mod mesh_outputs;
mod prologue;
mod recorder;
mod report;

pub(crate) use self::builder::Builder;
#[cfg(feature = "internals")]
pub(crate) use self::builder::{declare_storage_block, declare_word_buffer, widest_allowed};
pub(crate) use self::identity::{InWorkgroup, built_in};
pub(crate) use self::mesh_outputs::{least, shared_word};
pub(crate) use self::recorder::{MeshOutput, MeshOutputs, Paths, Recorder, SiteId, TaintSources};
