//! One test from its file to its verdict.

mod compiler_assertions;
mod execute;
mod expect;
mod expect_large;
mod focus;
mod grid;
mod link;
mod loop_limit;
mod pictures;
mod poison;
mod prepare;
mod reference;
mod rounding;
mod rows;
mod sequence;
mod vacuous;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::{Check, MeshGrid};

use self::focus::Fired;
use self::loop_limit::LoopLimit;
use self::poison::Suspects;
pub use self::prepare::ACCEPTING_UNCHECKED;
use self::prepare::Prepared;
pub use self::reference::end_of_log;
use self::rounding::CheckedMismatches;
use self::sequence::RunKind;
use crate::base::{Failure, Run, Source, Stop, Symptom};
use crate::case::{Case, Circumstances, DEFAULT_MAX_MEMORY_MIB, KnownFailure};
use crate::format::Waiver;
use crate::gpu::{Gpu, Pipelines};
use crate::plan::{Library, Plan, StepDependencies, Storage};
use crate::shader::Toolbox;
use crate::suite::{Excuse, GoldenPaths, Options, Settings, Stem, Test};
use crate::verdict::{Export, Goldens, Outcome, ReportedRecord, Unwritten, Verdict};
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
    /// Those that apply to this test on this adapter.
    pub known_failures: Vec<KnownFailure>,
}

/// How far a test has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Phase {
    /// The case has been read, and its shaders are being compiled.
    Compiling(Heading),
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

/// A fault that has been recorded, for a test that may never end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// As the results file has it. It has no witness if the run only screened.
    pub record: ReportedRecord,
    /// Its place in the source, as a message shows it.
    pub excerpt: String,
}

/// Runs one test. The call may crash or never return, so `progress` hears of each phase first.
pub fn run(test: &Test, options: &Options, gpu: &Gpu, progress: &mut dyn FnMut(Phase)) -> Verdict {
    let unreadable = |error| Failure::new(Symptom::Invalid, format!("cannot read {}: {error}", test.path.display()));
    let read = || Ok((Rc::new(Source::read_toml(&test.path).map_err(unreadable)?), Settings::find(&test.path)?));
    let mut verdict = Verdict::default();
    match read() {
        Ok((source, settings)) => {
            let tools = Toolbox::new(&settings, options);
            let goldens = Goldens::new(GoldenPaths::new(test, &settings), options.bless);
            let pictures = options.artifacts.as_ref().map(|folder| Stem::new(folder, test));
            let context = Context {
                source: &source,
                gpu,
                tools: &tools,
                goldens,
                pictures,
                mismatches: CheckedMismatches::default(),
                unwritten: Vec::new(),
                loop_limits: HashMap::new(),
                fired: Fired::default(),
                meshes: HashMap::new(),
                references: Default::default(),
                waivers: Vec::new(),
                progress,
                verdict: &mut verdict,
            };
            if let Err(stop) = context.run(test) {
                verdict.outcome = Outcome::of(stop, &source);
            }
            verdict.tools = tools.versions();
            verdict.warnings = tools.warnings();
        }
        Err(failure) => verdict.outcome = Outcome::Fail(failure),
    }
    verdict
}

/// What the phases of one test share.
struct Context<'a> {
    source: &'a Rc<Source>,
    gpu: &'a Gpu,
    tools: &'a Toolbox<'a>,
    goldens: Goldens,
    pictures: Option<Stem>,
    mismatches: CheckedMismatches,
    /// What has been found of the values that equal the poison, by the steps before and the target.
    unwritten: Vec<((usize, Storage, Suspects), Unwritten)>,
    /// The limits that loops have reached, by where their steps start in the case.
    loop_limits: HashMap<usize, LoopLimit>,
    fired: Fired,
    /// What task stages have been seen to launch, by where their steps start in the case.
    meshes: HashMap<usize, MeshGrid>,
    references: reference::References,
    /// Those of the case and of its suite.
    waivers: Vec<Waiver>,
    progress: &'a mut dyn FnMut(Phase),
    verdict: &'a mut Verdict,
}

impl Context<'_> {
    fn run(mut self, test: &Test) -> Result<(), Stop> {
        let mut case = Case::parse(self.source, test.variant.as_deref(), test.sweep.as_deref())?;
        case.checks.extend(&self.tools.settings.also_checks);
        case.waivers.extend(self.tools.settings.waivers.iter().cloned());
        case.allow_unchecked |= self.tools.settings.allow_unchecked;
        self.waivers.clone_from(&case.waivers);
        let own_checks = case.checks.clone();
        self.tools.options.override_keys_of(&mut case);
        let listed = case.known_failures.iter().chain(&self.tools.settings.known_failures);
        let here = Circumstances {
            names: &test.names(),
            combination: &case.combination,
            variant: test.variant.as_deref(),
            adapter: self.gpu.adapter(),
            version_of: &|tool| self.tools.version(tool).ok(),
        };
        let applying = listed.filter(|known| known.applies(&here));
        let known_failures: Vec<KnownFailure> = applying.map(|known| known.failure.clone()).collect();
        // What is known to be wrong must not become the reference.
        let has_known_failures = !known_failures.is_empty();
        self.goldens.bless &= !has_known_failures;
        let Case { about, bug, timeout, optimize, .. } = &case;
        (self.progress)(Phase::Compiling(Heading {
            about: about.clone(),
            bug: bug.clone(),
            timeout: *timeout,
            max_memory_mib: case
                .max_memory_mib
                .or(self.tools.settings.max_memory_mib)
                .unwrap_or(DEFAULT_MAX_MEMORY_MIB),
            checks: case.checks.clone(),
            allow_unchecked: case.allow_unchecked,
            optimize: *optimize,
            steps: case.steps.len(),
            known_failures,
        }));

        let mut library = Library::new(&case, self.source, self.tools);
        library.usual_subgroup_size = self.gpu.usual_subgroup_size();
        library.matrix_products = self.gpu.matrix_products();
        for shader in case.shaders.iter().filter(|_| !self.tools.options.excuses(0, Excuse::Values)) {
            compiler_assertions::judge(shader, case.optimize, &mut library, &mut self)?;
        }
        let mut plan = Plan::new(&case, &mut library).map_err(|stop| match stop {
            // A machine that lacks the feature may well have a compiler that lacks it too.
            Stop::Rejected { .. } => {
                self.gpu.admit_features(case.requires.iter().copied()).err().map_or(stop, Stop::Skip)
            }
            stop => stop,
        })?;
        if self.tools.options.export {
            self.verdict.export = Some(Export::of(&case, &plan, self.tools)?);
        } else if !plan.steps.is_empty() {
            reference::require_functions(&plan, &self.tools.options.functions)?;
            self.gpu.admit(&case.requires, &plan).map_err(Stop::Skip)?;
            let dependencies = if has_known_failures { plan.dependencies() } else { Vec::new() };
            (self.progress)(Phase::Planned { resource_bytes: plan.resources.bytes(), dependencies });
            plan.fill_large_resources()?;
            self.run_steps(&case, &own_checks, &plan)?;
        }
        if !self.tools.options.keeps_golden_files {
            self.verdict.blessed = self.goldens.save()?;
        }
        Ok(())
    }

    /// Most shaders have no fault, so the checked run only screens, and is repeated for the sites that fire.
    fn run_steps(&mut self, case: &Case, own_checks: &BTreeSet<Check>, plan: &Plan) -> Result<(), Stop> {
        let options = self.tools.options;
        // A driver may drop all that leads to an `OpUnreachable`, and the note of a fault with it.
        let may_screen = case.checks.contains(&Check::Unreachable) && !options.coverage;
        if may_screen && options.trace {
            Prepared::new(case, own_checks, plan, false, self)?;
        }
        let mut prepared = Prepared::new(case, own_checks, plan, may_screen, self)?;
        // A tool that hangs when asked for its version must not be taken for a step that does.
        self.verdict.tools = self.tools.versions();
        let mut pipelines = Pipelines::default();
        for round in 1..=case.repeat {
            let mut runs: Vec<sequence::Ran> = Vec::new();
            while let Some(kind) = sequence::next(prepared.first_run(), &runs) {
                if runs.last().is_some_and(sequence::Ran::lacks_details) {
                    (self.progress)(Phase::Preparing);
                    prepared = Prepared::new(case, own_checks, plan, kind == RunKind::Screening, self)?;
                }
                let mut ran = execute::run(kind, plan, &prepared, &mut pipelines, self);
                while ran.raised_loop_limit {
                    ran = execute::run(kind, plan, &prepared, &mut pipelines, self);
                }
                if let (RunKind::PlainAsFarAs(step), Ok(())) = (kind, &ran.result) {
                    self.mismatches.plain_passed_up_to = step;
                }
                runs.push(ran);
            }
            let (result, records) = sequence::conclude(runs);
            self.verdict.records = records;
            let note = |failure: &mut Failure| failure.note(&format!("this was repeat {round} of {}", case.repeat));
            result.map_err(|stop| if case.repeat > 1 { stop.amended(note) } else { stop })?;
        }
        Ok(())
    }
}
