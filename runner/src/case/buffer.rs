//! `buffer.NAME`: a buffer's size and first contents.

use std::path::PathBuf;

use crate::base::{At, Parsed, Value};
use crate::format::{self, Generator, keys};
use crate::vocabulary::Scalar;

/// The buffer that takes what a function returns.
pub(crate) const RESULT: &str = "result";

#[derive(Clone, Debug)]
pub(crate) struct BufferSpec {
    pub name: At<String>,
    /// Replaces the layout that reflection gives.
    pub scalar: Option<Scalar>,
    pub len: Option<At<u64>>,
    pub data: Option<Value>,
    pub generator: Option<Generator>,
    pub file: Option<At<PathBuf>>,
    /// Whether it is a `result` that the case leaves undeclared.
    pub is_implied: bool,
}

impl BufferSpec {
    /// The first item of `data`, if both are lists.
    pub fn first_row(&self) -> Option<&[Value]> {
        self.data.as_ref()?.list().ok()?.first()?.list().ok()
    }

    pub(super) fn new(name: At<String>, table: format::Buffer) -> Parsed<Self> {
        let format::Buffer { scalar, len, data, generator, file, written } = table;
        require_plain_name(&name)?;
        // A table can give a header while a generator fills the array behind it.
        if !data.as_ref().is_some_and(Value::is_table) {
            written.at_most_one(&keys![data; Option<Generator>])?;
        }
        written.at_most_one(&keys![data, file])?;
        written.at_most_one(&keys![file; Option<Generator>])?;
        Ok(Self { name, scalar, len, data, generator, file, is_implied: false })
    }

    pub(super) fn implied(name: At<String>) -> Self {
        Self { name, scalar: None, len: None, data: None, generator: None, file: None, is_implied: true }
    }

    pub fn states_its_length(&self) -> bool {
        self.len.is_some() || self.data.is_some() || self.file.is_some()
    }
}

/// These characters name a part of a resource in an expectation.
pub(super) fn require_plain_name(name: &At<String>) -> Parsed<()> {
    if name.value.is_empty() || name.value.contains(['.', '[', ']']) {
        return Err(name.problem("a resource's name cannot be empty, or hold `.`, `[` or `]`"));
    }
    Ok(())
}
