//! What a whole run asks of each case.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::{Check, DEFAULT_LOOP_LIMIT};

use crate::base::FailedExpectation;
use crate::case::Case;
use crate::format::Reference;
use crate::vocabulary::Optimize;

/// Settings that come from outside a case. Each one that is given overrides the case's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// The checks to run.
    pub checks: Option<BTreeSet<Check>>,
    /// What `spirv-opt` does.
    pub optimize: Option<Optimize>,
    /// The flags that `spirv-opt` is given in place of the level's.
    pub optimizer_passes: Option<Vec<String>>,
    /// Makes every step native.
    pub native: bool,
    /// A folder whose compilers and SPIRV-Tools are used in place of any others.
    pub tools: Option<PathBuf>,
    /// The time that one run may take.
    pub timeout: Option<Duration>,
    /// How often to run.
    pub repeat: Option<u32>,
    /// Keeps the loop limit of a case that sets none from growing.
    pub has_fixed_loop_limit: bool,
    /// The memory that a test may take beside its resources.
    pub max_memory_mib: Option<u32>,
    /// Judges a step on its values alone where its checks cannot run.
    pub allow_unchecked: bool,
    /// Skips a test whose tool is missing, whatever its suite says.
    pub tools_are_optional: bool,
    /// Fails a module that is too new for `spirv-val`.
    pub requires_validation: bool,
    /// The steps, counted from 1, whose failures are known, so that the later ones can be judged.
    /// Step 0 is the assertions on compilers.
    pub excused_steps: BTreeMap<usize, Excuse>,
    /// Excuses the records and the values of every step.
    pub judges_nothing: bool,
    /// The case need assert nothing, and runs as if it listed no record and had no reference that is a Rust function.
    pub is_for_explaining: bool,
    /// An explanation also has clues for shrinking the shader.
    pub wants_clues: bool,
    /// Leaves the checked run out, and names each check as unchecked for this reason.
    pub checks_fail: Option<String>,
    /// Writes golden files where they are missing or differ.
    pub bless: bool,
    /// Judges as `bless` does, but writes nothing yet.
    pub defers_blessing: bool,
    /// Counts the executions of lines and branches.
    pub coverage: bool,
    /// Compiles, and gives the code in place of running it.
    pub export: bool,
    /// In place of a run, looks for a NaN that reaches the values which this found wrong.
    pub nan_search: Option<FailedExpectation>,
    /// Validates the module after each pass of the instrumenter.
    pub trace: bool,
    /// So many tests are to run that their modules are best validated in batches from the first one on.
    pub has_many_tests: bool,
    /// Where compiled shaders are kept.
    pub cache: Option<PathBuf>,
    /// Where the pictures of a failed comparison go, and a failed tool's input. Without it there are none.
    pub artifacts: Option<PathBuf>,
    /// A folder of this run's own, for tools' files.
    pub scratch: Option<PathBuf>,
    /// The references that the process can compute.
    #[serde(skip)]
    pub functions: super::Functions,
}

/// What is passed over in a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excuse {
    /// Its records are not judged.
    pub records: bool,
    /// Its expectations are not judged.
    pub values: bool,
    /// It does not run.
    pub is_left_out: bool,
}

impl Options {
    pub(crate) fn excuse(&self, step: usize) -> Excuse {
        let usual = Excuse { records: self.judges_nothing, values: self.judges_nothing, is_left_out: false };
        self.excused_steps.get(&step).copied().unwrap_or(usual)
    }

    /// The program of this name in the folder of `tools`.
    pub fn program_among_tools(&self, name: &str) -> Option<PathBuf> {
        which::which(self.tools.as_ref()?.join(std::path::Path::new(name).file_name()?)).ok()
    }

    pub(crate) fn override_keys_of(&self, case: &mut Case) {
        case.loop_limit = case.loop_limit.or(self.has_fixed_loop_limit.then_some(DEFAULT_LOOP_LIMIT));
        case.checks = self.checks.clone().unwrap_or_else(|| std::mem::take(&mut case.checks));
        case.optimize = self.optimize.unwrap_or(case.optimize);
        case.timeout = self.timeout.unwrap_or(case.timeout);
        case.repeat = self.repeat.unwrap_or(case.repeat);
        case.max_memory_mib = self.max_memory_mib.or(case.max_memory_mib);
        case.native |= self.native;
        case.allow_unchecked |= self.allow_unchecked;
        for step in case.steps.iter_mut().filter(|_| self.is_for_explaining) {
            step.records.clear();
            step.expectations.retain(|expectation| !matches!(expectation.reference, Reference::Function(_)));
        }
    }
}
