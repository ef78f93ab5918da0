//! Records as the results file has them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::{Access, Check, Operation};

use crate::format::Witness;

/// The faults of one kind at one place, in one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReportedRecord {
    /// The check that found them.
    pub kind: Check,
    /// The step, counted from 1.
    pub step: usize,
    /// The shader's name in the case.
    pub shader: String,
    /// The source file, or for an inline shader the case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// Counted from 1 within the shader's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The same line, counted in `file`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_line: Option<u32>,
    /// What the instruction does to memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// For `undefined-arithmetic`, what was worked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// For `undefined-argument`, the built-in function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The variable that was accessed, if the module names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// In a helper function, the calls that led the witness there, the innermost first. Each is `FILE:LINE`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    /// For a race, the line of the other access.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_line: Option<u32>,
    /// How many executions faulted.
    pub count: u64,
    /// The first fault of the lowest invocation to have one, under the keys that a case lists.
    #[serde(flatten)]
    pub witness: Witness,
    /// For a print, the witness's message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl ReportedRecord {
    /// As `FILE:LINE`, if both are known.
    pub fn place(&self) -> Option<String> {
        Some(format!("{}:{}", self.file.as_ref()?.display(), self.file_line?))
    }
}

/// Records that an `[[allow]]` has waived.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaivedRecord {
    /// What was found.
    #[serde(flatten)]
    pub record: ReportedRecord,
    /// The waiver's reason.
    pub why: String,
}
