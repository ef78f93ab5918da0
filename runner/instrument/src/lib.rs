//! Adds run-time checks to a SPIR-V module, and decodes what they record.
//!
//! [`instrument`] returns the checked module and a [`SiteTable`]. The host fills one storage
//! buffer from [`SiteTable::prepare`], binds it, runs the shader and hands the buffer's
//! contents to [`SiteTable::decode`].

// Each imports only those above it, and `host` only `model`.
mod model;

mod host;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod ir;
#[cfg(not(feature = "internals"))]
#[allow(dead_code, unused_imports)]
mod ir;

mod analysis;

mod record;

mod rewrite;

mod taint;

mod passes;

mod pipeline;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod link;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod evaluate;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod trace;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod replay;

#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod shrink;

pub use host::{
    BufferLayout, Descriptor, Launch, MeshGrid, Message, NanReplacement, Record, RecordBuffer, Witness, WrittenBytes,
};
use model::Result;
pub use model::{
    Access, AddressedBuffer, Argument, Check, Counted, Counter, DEFAULT_LOOP_LIMIT, Detail, Error, Flags, Format,
    Input, Location, LoopLocal, MAX_LOOP_LIMIT, NearbyBuffer, Operation, Options, Site, SiteTable, Slot, Texel,
    UncheckedSite,
};
#[cfg(feature = "internals")]
#[doc(hidden)]
pub use pipeline::instrument_parsed;
pub use pipeline::{Instrumented, Observer};

/// Inserts the checks that `options` names.
pub fn instrument(words: &[u32], options: &Options) -> Result<Instrumented> {
    pipeline::instrument_parsed(ir::Module::parse(words)?, words, options, None)
}

/// Like [`instrument`], but shows the module to `observer` after each pass, to trace or validate.
pub fn instrument_observed(words: &[u32], options: &Options, observer: &mut Observer) -> Result<Instrumented> {
    pipeline::instrument_parsed(ir::Module::parse(words)?, words, options, Some(observer))
}
