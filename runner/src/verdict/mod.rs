//! What a test came to, and the comparisons that decide it.

mod compare;
mod coverage;
mod edges;
mod export;
mod failed_tool;
mod golden;
pub(crate) mod golden_text;
mod listed;
mod overall;
mod record;
mod reported;
mod source_site;
mod tally;
mod times;
mod unchecked;
mod unordered;
mod unwritten;
mod waivers;
mod whole_target;
mod witness;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::Check;

pub(crate) use self::compare::{Comparison, Difference};
pub use self::coverage::{Coverage, FileCoverage};
pub(crate) use self::edges::{differing_texels, texels_beyond_edges, with_edges_moved};
pub use self::export::{Export, ExportedStage};
pub use self::failed_tool::describe_failed_tool;
pub(crate) use self::golden::Goldens;
pub(crate) use self::listed::{is_listed, judge_records, note_prints};
pub(crate) use self::record::LocatedRecord;
pub use self::reported::{ReportedRecord, WaivedRecord};
pub(crate) use self::source_site::SourceSite;
pub(crate) use self::tally::Tally;
pub use self::times::{Clock, StepTime};
pub(crate) use self::unchecked::by_reason;
pub(crate) use self::unwritten::{Origin, Unwritten};
pub(crate) use self::waivers::waive;
use crate::base::{Failure, Source, Stop, Symptom};

/// Everything that running one test showed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether it passed.
    pub outcome: Outcome,
    /// What the checked run recorded, whether or not the case lists it.
    pub records: Vec<ReportedRecord>,
    /// What it recorded besides, and an `[[allow]]` has waived.
    #[serde(default)]
    pub waived: Vec<WaivedRecord>,
    /// The default checks and the case's own that the case or an option has turned off.
    pub switched_off: Vec<Check>,
    /// The other checks that did not run, or not everywhere.
    pub unchecked: Vec<Unchecked>,
    /// The targets whose values only the plain run got right, since the checks changed how the driver rounds.
    pub rounded_by_checks: BTreeSet<String>,
    /// What fails nothing, but may not be as the user thinks.
    pub warnings: Vec<String>,
    /// The versions of the tools that were used, by name.
    pub tools: BTreeMap<String, String>,
    /// The time that compilers and `spirv-opt` took.
    pub tool_seconds: f64,
    /// One for each step that has run with no checks in it.
    pub times: Vec<StepTime>,
    /// The golden files that were written.
    pub blessed: Vec<PathBuf>,
    /// What the checked run executed, if that was asked for.
    pub coverage: Coverage,
    /// The test's code, if that was asked for in place of a run.
    pub export: Option<Export>,
    /// Where a NaN is made that reaches a wrong value, if a search for one was asked for in place of a run.
    pub nan_note: Option<String>,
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

impl Outcome {
    pub(crate) fn of(stop: Stop, case: &Source) -> Self {
        match stop {
            Stop::Invalid(problem) => Self::Fail(Failure::new(Symptom::Invalid, case.describe(&problem))),
            Stop::Failed(failure) => Self::Fail(failure),
            Stop::Skip(reason) => Self::Skip(reason),
            Stop::Rejected { ref tool, .. } => {
                Self::Fail(Failure { tool: tool.clone(), ..Failure::new(Symptom::Compile, stop.to_string()) })
            }
        }
    }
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
    /// The adapter lacks what it needs.
    Adapter,
    /// The shader has code that it cannot guard. The rest is checked.
    Shader,
}
