//! Runs one shadecheck case on one device and returns a verdict. Prints nothing.
//!
//! Drivers crash and hang, so call [`run`] in a process that can be lost. The `shadecheck` crate
//! does that, and is the supported way in. This crate's interface follows its needs, and is not stable.

mod case;
mod data;
mod files;
#[doc(hidden)]
pub mod fuzzing;
mod gpu;
mod options;
mod plan;
mod run;
mod settings;
mod shader;
mod skeleton;
mod source;
mod standalone;
mod suite;
mod uses;
mod verdict;

pub use case::known_failure::KnownFailure;
pub use case::schema::{case_schema, settings_schema};
pub use case::{DEFAULT_TIMEOUT, MAX_REPEAT, MAX_TIMEOUT_SECONDS};
pub use files::{absolute, resolved, shortened, write_atomically};
pub use gpu::{Adapter, AdapterChoice, Backend, Gpu};
pub use options::Options;
pub use run::{Export, ExportedStage, Heading, Progress, get_ready, run};
pub use settings::SETTINGS_FILE;
pub use shader::{Optimize, Tool, ToolStatus};
pub use skeleton::{ShaderSource, SharedPath, skeleton};
pub use source::{MAX_FILE_BYTES, MAX_TOML_BYTES, read_bytes, read_text};
pub use standalone::{ModuleReport, instrument_file};
pub use suite::Test;
pub use uses::Uses;
pub use verdict::{
    Coverage, Failure, FileCoverage, Finding, Gap, Outcome, Run, Symptom, Unchecked, ValueDifference, Verdict,
};
