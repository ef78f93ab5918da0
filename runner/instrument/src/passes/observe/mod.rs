//! Passes that record what a shader does, and find no fault.

pub(crate) mod call_paths;
pub(crate) mod coverage;
pub(crate) mod print;
pub(crate) mod proof;
