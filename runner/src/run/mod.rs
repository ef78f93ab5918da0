//! One test from its file to its verdict.

mod compiler_assertions;
mod execute;
mod expect;
mod expect_large;
mod focus;
mod grid;
mod link;
mod pictures;
mod prepare;
mod reference;
mod rows;
mod sequence;
mod unwritten;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shadecheck_instrument::{Check, MeshGrid};

use self::expect::TargetInRun;
use self::focus::Fired;
use self::prepare::Prepared;
use self::sequence::RunKind;
use crate::base::{Failure, Run, Source, Stop, Symptom};
use crate::case::{Case, Circumstances, KnownFailure};
use crate::format::Waiver;
use crate::gpu::{Gpu, Pipelines};
use crate::plan::{Library, Plan};
use crate::shader::Toolbox;
use crate::suite::{Options, Settings, Stem, Test};
use crate::verdict::{Export, Goldens, Outcome, ReportedRecord, Verdict};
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
    /// The reference of this target is being computed, within a run and with a time limit of its own.
    Computing(String),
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
            let goldens = Goldens::new(&settings.expected_folder(&test.root), test, options.bless);
            let pictures = options.artifacts.as_ref().map(|folder| Stem::new(folder, test));
            let context = Context {
                source: &source,
                gpu,
                tools: &tools,
                goldens,
                pictures,
                values: HashMap::new(),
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
    /// The targets that one run has left for the other to be held to.
    values: HashMap<TargetInRun, Vec<u8>>,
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
        self.goldens.bless &= known_failures.is_empty();
        let Case { about, bug, timeout, optimize, .. } = &case;
        (self.progress)(Phase::Compiling(Heading {
            about: about.clone(),
            bug: bug.clone(),
            timeout: *timeout,
            optimize: *optimize,
            steps: case.steps.len(),
            known_failures,
        }));

        let mut library = Library::new(&case, self.source, self.tools);
        library.usual_subgroup_size = self.gpu.usual_subgroup_size();
        library.matrix_products = self.gpu.matrix_products();
        library.require_stages_of_wgpu()?;
        for shader in &case.shaders {
            compiler_assertions::judge(shader, case.optimize, &mut library, &mut self)?;
        }
        let mut plan = Plan::new(&case, &mut library).map_err(|stop| match stop {
            // A machine that lacks the feature may well have a compiler that lacks it too.
            Stop::Rejected { .. } => {
                self.gpu.admit_features(case.requires.iter().copied()).err().map_or(stop, Stop::Skip)
            }
            stop => stop,
        })?;
        plan.warnings.iter().for_each(|warning| self.tools.warn(self.source.describe(warning)));
        if self.tools.options.export {
            self.verdict.export = Some(Export::of(&case, &plan, self.tools)?);
        } else if !plan.steps.is_empty() {
            reference::require_functions(&plan, &self.tools.options.functions)?;
            self.gpu.admit(&case.requires, &plan).map_err(Stop::Skip)?;
            plan.fill_large_resources(&case)?;
            self.run_steps(&case, &own_checks, &plan)?;
        }
        self.verdict.blessed = self.goldens.save()?;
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
                runs.push(execute::run(kind, plan, &prepared, &mut pipelines, self));
            }
            let (result, records) = sequence::conclude(runs);
            self.verdict.records = records;
            let note = |failure: &mut Failure| failure.note(&format!("this was repeat {round} of {}", case.repeat));
            result.map_err(|stop| if case.repeat > 1 { stop.amended(note) } else { stop })?;
        }
        Ok(())
    }
}
