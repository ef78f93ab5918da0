//! Why instrumenting or decoding failed.

/// Why a module could not be instrumented, or its records not decoded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is not a well-formed SPIR-V module.
    #[error("malformed SPIR-V: {0}")]
    Malformed(String),
    /// The module is larger than the instrumenter accepts.
    #[error("{0}")]
    Limit(String),
    /// The observer of [`crate::instrument_observed`] refused what a pass produced.
    #[error("the module is invalid after the pass `{pass}`: {message}")]
    BrokenByPass {
        /// The pass that ran last.
        pass: &'static str,
        /// What the observer said.
        message: String,
    },
    /// The record buffer holds something that no instrumented shader writes.
    #[error("the record buffer is damaged: {0}")]
    DamagedRecords(&'static str),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
