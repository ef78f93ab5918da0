//! The results file, format 1. Fields are only ever added.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::Check;
use shadecheck_runner::{
    Adapter, Coverage, Failure, Named, Optimize, ReportedRecord, Run, StepNames, StepTime, Symptom, ToolCall,
    ValueDifference, WaivedRecord,
};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    /// The versions of shadecheck and of the tools that the tests used.
    #[serde(default)]
    pub tools: BTreeMap<String, String>,
    pub tests: Vec<TestResult>,
    /// Shaders and golden files that no case uses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unused: Vec<String>,
    /// Those that are about a suite, and no one test.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub coverage: Coverage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Pass,
    Fail,
    Skip,
    KnownFailure,
    Flaky,
    #[default]
    NotRun,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestResult {
    pub name: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symptom: Option<Symptom>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    #[serde(default, skip_serializing_if = "StepNames::is_empty")]
    pub step_names: StepNames,
    pub adapter: Adapter,
    #[serde(default)]
    pub records: Vec<ReportedRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<WaivedRecord>,
    #[serde(default)]
    pub unchecked: Vec<Check>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unchecked_reasons: BTreeMap<Check, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub optimize: Optimize,
    #[serde(default)]
    pub file: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bug: Option<String>,
    /// The command that runs this test again.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rerun: String,
    /// For a wrong value, the command that explains it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub explain: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blessed: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<ValueDifference>,
    /// How many values differ. Zero where none was compared, and in a file that is older than this field.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub differing: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_failures: Vec<LaterFailure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rounded_by_checks: Vec<String>,
    #[serde(default)]
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub times: Vec<StepTime>,
    /// The compiler, or other tool, that has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<Box<ToolCall>>,
    /// Checks that were asked for and did not run everywhere.
    #[serde(skip)]
    pub gaps: Vec<Check>,
}

/// A failure of a step after the first, which a known failure covers too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaterFailure {
    pub step: Option<usize>,
    pub symptom: Symptom,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub differing: u32,
}

impl LaterFailure {
    pub fn of(failure: &Failure) -> Self {
        Self { step: failure.step, symptom: failure.symptom, differing: failure.differing }
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl TestResult {
    pub fn set_failure(&mut self, status: Status, failure: Failure) {
        self.status = status;
        self.symptom = Some(failure.symptom);
        self.run = failure.run;
        self.step = failure.step;
        self.message = failure.message;
        self.tool = failure.tool;
        self.pictures = failure.pictures;
        self.differences = failure.differences;
        self.differing = failure.differing;
    }

    pub fn note(&mut self, line: &str) {
        self.message = format!("{}\n{line}", self.message).trim().to_owned();
    }

    /// The status in a word, or for a failure the symptom.
    pub fn outcome(&self) -> String {
        let symptom = self.symptom.map_or("fail", Symptom::name);
        match self.status {
            Status::Pass => "pass".to_owned(),
            Status::Fail => symptom.to_owned(),
            Status::Skip => "skip".to_owned(),
            Status::KnownFailure => format!("known {symptom}"),
            Status::Flaky => format!("flaky {symptom}"),
            Status::NotRun => "not run".to_owned(),
        }
    }

    /// Whether it makes the run fail.
    pub fn is_bad(&self) -> bool {
        matches!(self.status, Status::Fail | Status::NotRun)
    }
}

impl Results {
    pub fn new() -> Self {
        let tools = [("shadecheck".to_owned(), env!("CARGO_PKG_VERSION").to_owned())].into();
        Self { format: FORMAT, tools, ..Self::default() }
    }

    /// In the order in which they first appear.
    pub fn adapters(&self) -> Vec<&Adapter> {
        let mut seen = std::collections::BTreeSet::new();
        self.tests.iter().map(|test| &test.adapter).filter(|adapter| seen.insert(*adapter)).collect()
    }

    pub fn count(&self, status: Status) -> usize {
        self.tests.iter().filter(|test| test.status == status).count()
    }

    pub fn ran_nothing(&self) -> bool {
        self.tests.iter().all(|test| test.status == Status::Skip)
    }
}
