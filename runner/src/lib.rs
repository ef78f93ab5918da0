//! Runs one shadecheck case on one device and returns a verdict. Prints nothing.
//!
//! Drivers crash and hang, so call [`run`] in a process that can be lost. The `shadecheck` crate
//! does that, and is the supported way in. This crate's interface follows its needs, and is not stable.

// From the bottom up: a module imports only those before it. `tests/layers.rs` holds them to that.
mod base;

mod vocabulary;

pub mod format;

mod data;

mod case;

mod suite;

mod shader;

mod plan;

mod gpu;

mod verdict;

mod run;

pub mod explain;

mod tasks;

pub use base::{
    FailedExpectation, Failure, MAX_FILE_BYTES, MAX_TOML_BYTES, Named, Run, StepNames, Symptom, ToolCall,
    ValueDifference, absolute, create_atomically, has_extension, is_a_stream, read_bytes, read_text, require_inside,
    resolved, shortened, write_atomically,
};
pub use case::{DEFAULT_MAX_MEMORY_MIB, DEFAULT_TIMEOUT, KnownFailure};
pub use gpu::{AdapterChoice, Gpu, is_enabled_where_offered};
pub use plan::{StepDependencies, downstream};
pub use run::{ACCEPTING_UNCHECKED, Activity, Fault, Heading, Phase, end_of_log, run};
pub use shader::{ToolStatus, means_a_crash};
pub use suite::{Element, Excuse, Functions, GoldenPaths, Inputs, Options, SETTINGS_FILE, Test};
#[cfg(feature = "fuzzing")]
pub use tasks::fuzzing;
pub use tasks::{
    AmberScript, Conversion, Converter, Cut, Expects, ModuleReport, Reach, RecordedCase, Span as RecordedSpan, Uses,
    amber_format, amber_script, instrument_file, instrument_source, skeleton, unused_name,
};
pub use verdict::{
    Clock, Coverage, Export, ExportedStage, FileCoverage, Gap, Outcome, ReportedRecord, StepTime, Unchecked, Verdict,
    WaivedRecord, describe_failed_tool,
};
pub use vocabulary::{
    Adapter, AttributeFormat, Backend, Feature, Format, Number, Optimize, Relation, Scalar, Stage, Tool, graphics,
};
