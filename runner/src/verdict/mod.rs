//! What a test came to, and the comparisons that decide it.

mod compare;
mod coverage;
mod finding;
mod golden;
mod overall;
mod records;
mod rule;
mod sighting;
mod unchecked;
mod unordered;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::Check;

pub use self::compare::ValueDifference;
pub(crate) use self::compare::{Comparison, Difference, Tally, is_never_written};
pub use self::coverage::{Coverage, FileCoverage};
pub use self::finding::Finding;
pub(crate) use self::finding::Found;
pub(crate) use self::golden::{Goldens, buffer_text};
pub(crate) use self::overall::Overall;
pub(crate) use self::records::{judge_records, note_prints};
pub(crate) use self::rule::{Relation, Rule, Tolerance};
pub(crate) use self::sighting::Sighting;
pub(crate) use self::unchecked::by_reason;
use crate::source::{Problem, Source};

/// Everything that running one test showed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether it passed.
    pub outcome: Outcome,
    /// What the checked run recorded, whether or not the case lists it.
    pub records: Vec<Finding>,
    /// The checks that did not run, or not everywhere.
    pub unchecked: Vec<Unchecked>,
    /// What fails nothing, but may not be as the user thinks.
    pub warnings: Vec<String>,
    /// The versions of the tools that were used, by name.
    pub tools: BTreeMap<String, String>,
    /// The golden files that were written.
    pub blessed: Vec<PathBuf>,
    /// What the checked run executed, if that was asked for.
    pub coverage: Coverage,
    /// The test's code, if that was asked for in place of a run.
    pub export: Option<crate::Export>,
}

impl Verdict {
    pub(crate) fn note_unchecked(&mut self, check: Check, cause: Gap, reason: &str) {
        let unchecked = Unchecked { check, cause, reason: reason.to_owned() };
        if !self.unchecked.contains(&unchecked) {
            self.unchecked.push(unchecked);
        }
    }
}

/// Whether a test passed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Outcome {
    /// Every assertion held.
    #[default]
    Pass,
    /// It could not run here, for this reason.
    Skip(String),
    /// Something did not hold.
    Fail(Failure),
}

/// A check that did not run, or not everywhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unchecked {
    /// Which one.
    pub check: Check,
    /// What stood in its way.
    pub cause: Gap,
    /// The same, for a person.
    pub reason: String,
}

/// What keeps a check from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    /// The case or an option.
    SwitchedOff,
    /// The adapter lacks what it needs.
    Adapter,
    /// The shader has code that it cannot guard. The rest is checked.
    Shader,
}

/// Why a test failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// The first expectation that did not hold: its target, and its place in that target's list.
    pub target: Option<Box<(String, usize)>>,
    /// The values that the message lists.
    pub differences: Vec<ValueDifference>,
    /// The kind of the first record that the case does not list.
    pub unlisted: Option<Check>,
}

impl Failure {
    /// A failure that belongs to no run or step.
    pub fn new(symptom: Symptom, message: impl Into<String>) -> Self {
        Self {
            symptom,
            message: message.into(),
            run: None,
            step: None,
            pictures: Vec::new(),
            target: None,
            differences: Vec::new(),
            unlisted: None,
        }
    }

    /// Adds a line to the message.
    pub fn note(&mut self, line: &str) {
        self.message = format!("{}\n{line}", self.message.trim_end());
    }
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
    /// The case cannot be run as it is written.
    Invalid,
    /// A known failure passed.
    UnexpectedPass,
}

impl Symptom {
    /// Those that a well-written test can show.
    pub const OF_A_TEST: &[Self] =
        &[Self::Mismatch, Self::Record, Self::Compile, Self::Pipeline, Self::Crash, Self::Timeout, Self::DeviceLost];

    /// The name used in cases, options and results.
    pub fn name(self) -> &'static str {
        ["mismatch", "record", "compile", "pipeline", "crash", "timeout", "device-lost", "invalid", "unexpected-pass"]
            [self as usize]
    }
}

/// One of the two ways in which a case is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Run {
    /// With checks inserted.
    Checked,
    /// As an application would run it.
    Plain,
}

impl Run {
    /// The name used in results.
    pub fn name(self) -> &'static str {
        ["checked", "plain"][self as usize]
    }
}

/// Why a test ends before it has passed.
#[derive(Debug)]
pub(crate) enum Stop {
    /// A mistake in the case file.
    Invalid(Problem),
    Failed(Failure),
    Skip(String),
    /// An ordinary compile error. `said` has the compiler's own words, `shown` the source too.
    Rejected {
        compiler: String,
        said: String,
        shown: String,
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

    pub fn into_outcome(self, case: &Source) -> Outcome {
        match self {
            Self::Invalid(problem) => Outcome::Fail(Failure::new(Symptom::Invalid, case.describe(&problem))),
            Self::Failed(failure) => Outcome::Fail(failure),
            Self::Skip(reason) => Outcome::Skip(reason),
            Self::Rejected { .. } => Outcome::Fail(Failure::new(Symptom::Compile, self.to_string())),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Invalid(Problem { message, .. }) | Self::Failed(Failure { message, .. }) | Self::Skip(message) => {
                f.write_str(message)
            }
            Self::Rejected { compiler, shown, .. } => write!(f, "{compiler} rejected the shader\n{}", shown.trim_end()),
        }
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}
