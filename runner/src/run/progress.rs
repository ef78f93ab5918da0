//! What a test tells its supervisor as it goes, since it may never end.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::Check;

use crate::base::{Run, StepNames, ToolCall};
use crate::case::{Case, DEFAULT_MAX_MEMORY_MIB, KnownFailure};
use crate::plan::StepDependencies;
use crate::verdict::{LocatedRecord, ReportedRecord};
use crate::vocabulary::Optimize;

/// What a supervisor has to know of a case in order to report it even if it never ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Heading {
    /// The case's `about`.
    pub about: Option<String>,
    /// The case's `bug`.
    pub bug: Option<String>,
    /// The time that compiling, and each run, may take.
    pub timeout: Duration,
    /// The memory that the test may take beside its resources.
    pub max_memory_mib: u32,
    /// The checks in force.
    pub checks: BTreeSet<Check>,
    /// Whether the test may pass on its values alone where its checks cannot run.
    pub allow_unchecked: bool,
    /// The level in force.
    pub optimize: Optimize,
    /// How many steps the case has.
    pub steps: usize,
    /// What they are called.
    pub step_names: StepNames,
    /// Those that apply to this test on this adapter.
    pub known_failures: Vec<KnownFailure>,
}

impl Heading {
    pub(crate) fn of(case: &Case, known_failures: Vec<KnownFailure>) -> Self {
        Self {
            about: case.about.clone(),
            bug: case.bug.clone(),
            timeout: case.timeout,
            max_memory_mib: case.max_memory_mib.unwrap_or(DEFAULT_MAX_MEMORY_MIB),
            checks: case.checks.clone(),
            allow_unchecked: case.allow_unchecked,
            optimize: case.optimize,
            steps: case.steps.len(),
            step_names: case.step_names.clone(),
            known_failures,
        }
    }
}

/// How far a test has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Phase {
    /// The case has been read, and its shaders are being compiled.
    Compiling(Heading),
    /// A compiler or another tool starts, or with none has ended.
    Calling(Option<Box<ToolCall>>),
    /// The steps are known, and are about to run.
    Planned {
        /// The size of all buffers and textures together.
        resource_bytes: u64,
        /// One for each step, if a known failure applies.
        dependencies: Vec<StepDependencies>,
    },
    /// A run begins, with a time limit of its own.
    Running(Run),
    /// That run has code which naga has translated from SPIR-V for another backend.
    Translated,
    /// A step of that run begins, counted from 1.
    Step(usize),
    /// What the driver does for that step from now on. It starts by running.
    Doing(Activity),
    /// That step has recorded these faults, which stand whatever becomes of the test.
    Faulted(Vec<Fault>),
    /// The shaders are being instrumented again, between two runs and with a time limit of its own.
    Preparing,
    /// A reference is being computed, within a run and with a time limit of its own.
    Computing {
        /// As the case writes it.
        target: String,
        /// Its place in the case, as a message shows it.
        excerpt: String,
        /// Where a program's output goes.
        log: PathBuf,
    },
}

/// What a driver is doing for a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    /// It is making the pipeline.
    Compiling,
    /// It is a software driver, and compiles a pipeline as that is first used.
    CompilingOrRunning,
    /// It has compiled all that the step needs.
    #[default]
    Running,
}

/// A fault that has been recorded, for a test that may never end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// As the results file has it. It has no witness if the run only screened.
    pub record: ReportedRecord,
    /// Its place in the source, as a message shows it.
    pub excerpt: String,
}

impl Fault {
    pub(super) fn of(found: &LocatedRecord) -> Self {
        let mut record = found.reported.clone();
        if found.is_screened {
            record.witness = Default::default();
        }
        Self { record, excerpt: found.origin.excerpt() }
    }
}
