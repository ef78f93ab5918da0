//! The ways in which a test can end before it has passed.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::Check;

use super::{Problem, ToolCall};

/// Why a test failed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The kind of failure.
    pub symptom: Symptom,
    /// A line that sums it up, then the details.
    pub message: String,
    /// The run that failed, unless it was before any.
    pub run: Option<Run>,
    /// The step that failed, counted from 1.
    pub step: Option<usize>,
    /// For each texture that differs: what was expected, what came, and the difference.
    pub pictures: Vec<PathBuf>,
    /// The first expectation that did not hold.
    pub expectation: Option<Box<FailedExpectation>>,
    /// The values that the message lists, the worst first.
    pub differences: Vec<ValueDifference>,
    /// How many values differ in all.
    pub differing: u32,
    /// The value that differs most, which a failed bound on the whole has too.
    pub worst: Option<Box<ValueDifference>>,
    /// The kind of the first record that the case does not list.
    pub unlisted: Option<Check>,
    /// The compiler, or other tool, that has failed.
    pub tool: Option<Box<ToolCall>>,
}

impl Failure {
    /// A failure that belongs to no run or step.
    pub fn new(symptom: Symptom, message: impl Into<String>) -> Self {
        Self { symptom, message: message.into(), ..Self::default() }
    }

    /// Adds a line to the message.
    pub fn note(&mut self, line: &str) {
        self.message = format!("{}\n{line}", self.message.trim_end());
    }
}

/// One of a step's expectations.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedExpectation {
    /// Its target, as the case writes it.
    pub target: String,
    /// Its place in that target's list.
    pub position: usize,
    /// Its step, counted from 1.
    pub step: usize,
    /// Where in the target the values are that the message lists.
    pub wrong_bytes: Vec<Range<usize>>,
    /// Where in the target the value starts that differs most.
    pub worst_byte: Option<usize>,
    /// Whether its reference is a Rust function, which only the suite's own program has.
    pub has_function: bool,
    /// Whether any step up to it computes with floats.
    pub follows_floats: bool,
}

/// One value that differs from its reference, in words.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ValueDifference {
    /// Its path, such as `dst[3].x`.
    pub at: String,
    /// The reference, with any tolerance.
    pub expected: String,
    /// The value, with its distance from that.
    pub actual: String,
    /// Whether nothing has written the value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_written: bool,
    /// Where it is in its target.
    #[serde(skip)]
    pub(crate) bytes: Range<usize>,
}

/// The kinds of failure.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Symptom {
    /// A value or a compiler's output differs from its reference.
    Mismatch,
    /// A record is unlisted, missing, or not as listed.
    Record,
    /// A shader did not compile, or compiled where it should not.
    Compile,
    /// The driver or wgpu refused the work.
    Pipeline,
    /// The driver or a compiler crashed.
    Crash,
    /// The driver or a compiler did not finish in time.
    Timeout,
    /// The driver reported the device lost.
    DeviceLost,
    /// The driver or a compiler took more memory than the test may.
    OutOfMemory,
    /// The case cannot be run as it is written.
    #[default]
    Invalid,
    /// A known failure passed.
    UnexpectedPass,
}

impl Symptom {
    /// Those that a well-written test can show.
    pub const OF_A_TEST: &[Self] = &[
        Self::Mismatch,
        Self::Record,
        Self::Compile,
        Self::Pipeline,
        Self::Crash,
        Self::Timeout,
        Self::DeviceLost,
        Self::OutOfMemory,
    ];
}

/// One of the two ways in which a case is run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Run {
    /// With checks inserted.
    Checked,
    /// As an application would run it.
    Plain,
}

/// Why a test ends before it has passed.
#[derive(Clone, Debug, derive_more::Display, derive_more::From)]
pub(crate) enum Stop {
    /// A mistake in the case file.
    #[display("{}", _0.message)]
    #[from]
    Invalid(Problem),
    #[display("{}", _0.message)]
    #[from]
    Failed(Failure),
    Skip(String),
    /// An ordinary compile error. `said` has the compiler's own words, `shown` the source too.
    #[display("{compiler} rejected the shader\n{}", shown.trim_end())]
    Rejected {
        compiler: String,
        said: String,
        shown: String,
        /// Absent unless the compiler is a program.
        tool: Option<Box<ToolCall>>,
    },
}

impl Stop {
    /// With `amend` applied if it is a failure.
    pub fn amended(mut self, amend: impl FnOnce(&mut Failure)) -> Self {
        if let Self::Failed(failure) = &mut self {
            amend(failure);
        }
        self
    }
}
