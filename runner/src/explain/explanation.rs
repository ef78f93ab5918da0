//! What `explain` has found. The JSON has the fields that are not skipped.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use shadecheck_instrument::shrink::Clues;

use crate::format::Witness;
use crate::verdict::ReportedRecord;

/// Whose fault a value is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    /// A driver or a compiler has given what Vulkan does not permit.
    WrongOperation,
    /// Both results are permitted.
    Rounding,
    /// The shader relies on what is not defined.
    Undefined,
    /// Coverage, interpolation, filtering, blending or a copy.
    FixedFunction,
    /// With one side: each operation is right.
    Shader,
    /// It goes when it is looked at.
    Hidden,
    /// A side has crashed, or lost its device.
    Crash,
    /// A side has not finished.
    Timeout,
    /// The value could not be followed to where it begins.
    Unknown,
    /// There is nothing to explain.
    #[default]
    None,
}

impl Cause {
    /// Whether it says where the value comes from.
    pub fn is_an_answer(self) -> bool {
        !matches!(self, Self::Crash | Self::Timeout | Self::Unknown | Self::None)
    }
}

/// Where a value begins, why, and how it gets to where it is seen.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Whose fault it is.
    pub cause: Cause,
    /// The value that is explained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<ExplainedValue>,
    /// Where it begins, as far as that is known.
    #[serde(flatten)]
    pub origin: Occurrence,
    /// The operations that have made a small difference a large one, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub amplifiers: Vec<Occurrence>,
    /// The lines that cannot be told apart, since probes between them make the difference go.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub span: Vec<SourcePlace>,
    /// The places through which it came to the value, in order.
    pub path: Vec<Waypoint>,
    /// What else has to be known, each in a sentence.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The faults that the checks have found in the case, whether or not they bear on the value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<ReportedRecord>,
    /// Of the value's texture.
    #[serde(skip)]
    pub pictures: Vec<Picture>,
    /// For shrinking the origin's shader, if they were wanted.
    #[serde(skip)]
    pub clues: Option<Arc<Clues>>,
}

impl Explanation {
    pub(super) fn new(cause: Cause, origin: Occurrence) -> Self {
        Self { cause, origin, ..Self::default() }
    }
}

/// One scalar of a buffer or a texture.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ExplainedValue {
    /// Such as `out[17, 4].r`.
    pub at: String,
    /// The step after which it is read.
    pub step: usize,
    /// What it is on the bad side, or on the only one.
    pub bad: Value,
    /// What it is on the good side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub good: Option<Value>,
    /// What the case expects, if it finds the value wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// All that in a sentence.
    #[serde(skip)]
    pub sentence: String,
}

/// An instruction's place in the source.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SourcePlace {
    /// The source file, or for an inline shader the case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// Counted from 1 within the shader's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The same line, counted in `file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_line: Option<u32>,
    /// The line's text, or in a module with no lines the instruction.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
}

/// One execution of an instruction, or as much of one as is known.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Occurrence {
    /// Counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// The shader's name in the case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shader: Option<String>,
    /// As a case spells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<&'static str>,
    /// The invocation, the pixel or the vertex.
    #[serde(flatten)]
    pub witness: Witness,
    /// Where the instruction is.
    #[serde(flatten)]
    pub place: SourcePlace,
    /// The calls that led there, the innermost first. Each is `FILE:LINE`, or with no lines the caller's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    /// The turn of each loop around it, counted from 1, the outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub iterations: Vec<u32>,
    /// SPIR-V's name, or that in GLSL.std.450.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// On the bad side: of each operand, the scalars that the result depends on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<Value>,
    /// The result on the bad side, or on the only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad: Option<Value>,
    /// The result on the good side, or with none the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub good: Option<Value>,
    /// In a module with no lines: the instructions around it. Its own starts with `>`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disassembly: Vec<String>,
    /// What has happened there, in words.
    pub finding: String,
    /// The step, the invocation and the turns in words.
    #[serde(skip)]
    pub whereabouts: String,
    /// The line as a message shows it.
    #[serde(skip)]
    pub excerpt: String,
}

/// One line on the way to a value.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Waypoint {
    /// Counted from 1.
    pub step: usize,
    /// The invocation, the pixel or the vertex.
    #[serde(flatten)]
    pub witness: Witness,
    /// The line.
    #[serde(flatten)]
    pub place: SourcePlace,
    /// Such as ``loads `src[3]`, stores `sum` ``.
    pub action: String,
    /// The line's last value on the bad side, or on the only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad: Option<Value>,
    /// The same on the good side, if that is known to differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub good: Option<Value>,
    /// How often the way passes this line. The values are those of the last time.
    pub times: usize,
    /// The step and the invocation in words.
    #[serde(skip)]
    pub whereabouts: String,
}

/// A picture with its caption.
#[derive(Debug)]
#[non_exhaustive]
pub struct Picture {
    /// What it shows.
    pub caption: &'static str,
    /// The file's bytes.
    pub png: Vec<u8>,
}
