//! What every other module stands on: files, text, and the ways in which a test can stop.

mod document;
mod failure;
mod files;
mod named;
mod source;
mod step_names;
mod tokens;
mod tool_call;

pub use self::document::{Kind, Parsed, Value};
pub(crate) use self::document::{parse_toml, toml_key};
pub(crate) use self::failure::Stop;
pub use self::failure::{FailedExpectation, Failure, Run, Symptom, ValueDifference};
pub(crate) use self::files::write_cache_file;
pub use self::files::{
    absolute, create_atomically, has_extension, is_a_stream, require_inside, resolved, shortened, write_atomically,
};
pub use self::named::Named;
pub use self::source::{At, MAX_FILE_BYTES, MAX_TOML_BYTES, Problem, read_bytes, read_text};
pub(crate) use self::source::{Source, Span, quoted_list, size_of_file, suggestion};
pub use self::step_names::StepNames;
pub(crate) use self::tokens::{Comments, Token, closing, tokens};
pub use tool_call::ToolCall;
