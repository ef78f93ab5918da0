//! What can be done with cases and shaders besides running them.

mod amber;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod lone;
mod recorded;
mod skeleton;
mod standalone;
mod uses;

pub use self::amber::{AmberScript, amber_format, amber_script};
pub use self::recorded::{Conversion, Converter, Cut, Expects, Reach, RecordedCase, Span, unused_name};
pub use self::skeleton::skeleton;
pub use self::standalone::{ModuleReport, instrument_file, instrument_source};
pub use self::uses::Uses;
