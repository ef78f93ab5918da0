//! The shader's side of the record buffer.

mod identity;
mod mesh_outputs;
mod prologue;
mod recorder;

pub(crate) use self::identity::{InWorkgroup, built_in};
pub(crate) use self::mesh_outputs::{MeshOutput, MeshOutputs, least, shared_word};
pub(crate) use self::recorder::{Paths, Recorder, SiteId, TaintSources};
#[cfg(feature = "internals")]
pub(crate) use self::recorder::{declare_storage_block, declare_word_buffer, widest_allowed};
