//! One test from its file to its verdict.

mod blind_spots;
mod compiler_assertions;
mod execute;
mod expect;
mod expect_large;
mod focus;
mod forms;
mod golden_values;
mod grid;
mod instrumenter;
mod judge;
mod known_inputs;
mod loop_limit;
mod nan_search;
mod pictures;
mod poison;
mod probes;
mod progress;
mod readings;
mod reference;
mod required_write;
mod rerun_state;
mod rounding;
mod rounds;
mod rows;
mod sequence;
mod stage_options;
mod subject;
mod timing;
mod vacuous;
mod written;

use std::cell::RefCell;
use std::rc::Rc;

pub(crate) use self::expect::rearranged;
pub(crate) use self::golden_values::{golden_file, read_golden};
pub(crate) use self::grid::{Counts, Grid};
pub use self::instrumenter::ACCEPTING_UNCHECKED;
pub(crate) use self::instrumenter::plain_input;
pub use self::progress::{Activity, Fault, Heading, Phase};
pub(crate) use self::reference::compute as compute_reference;
pub use self::reference::end_of_log;
use self::subject::{configured_case, read_files};
pub(crate) use self::subject::{failure_of, with_case};
use crate::base::{Source, Stop, ToolCall};
use crate::case::{Circumstances, KnownFailure};
use crate::gpu::Gpu;
use crate::plan::{Library, Plan, downstream};
use crate::shader::Toolbox;
use crate::suite::{GoldenPaths, Options, Stem, Test};
use crate::verdict::{Export, Goldens, Outcome, Verdict, describe_failed_tool};

/// Runs one test. The call may crash or never return, so `progress` hears of each phase first.
pub fn run(test: &Test, options: &Options, gpu: &Gpu, progress: &mut dyn FnMut(Phase)) -> Verdict {
    let mut verdict = Verdict::default();
    match read_files(test) {
        Ok((source, settings)) => {
            let shared = RefCell::new(progress);
            let progress = &mut |phase| shared.borrow_mut()(phase);
            let on_call = |call: Option<&ToolCall>| shared.borrow_mut()(Phase::Calling(call.cloned().map(Box::new)));
            let mut tools = Toolbox::new(&settings, options);
            tools.on_call = &on_call;
            let goldens = Goldens::new(GoldenPaths::new(test, &settings), options.bless);
            let pictures = options.artifacts.as_ref().map(|folder| Stem::new(folder, test));
            let context =
                Context { source: &source, gpu, tools: &tools, goldens, pictures, progress, verdict: &mut verdict };
            if let Err(stop) = context.run(test) {
                verdict.outcome = Outcome::of(stop, &source);
            }
            if let Outcome::Fail(failure) = &mut verdict.outcome {
                describe_failed_tool(failure, test, options);
            }
            verdict.tools = tools.versions();
            verdict.tool_seconds = tools.compile_time().as_secs_f64();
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
    progress: &'a mut dyn FnMut(Phase),
    verdict: &'a mut Verdict,
}

impl Context<'_> {
    fn run(mut self, test: &Test) -> Result<(), Stop> {
        let (case, own_checks) = configured_case(test, self.source, self.tools)?;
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
        let has_known_failures = !known_failures.is_empty();
        if has_known_failures {
            self.goldens.restrict_to_unaffected(None);
        }
        (self.progress)(Phase::Compiling(Heading::of(&case, known_failures)));

        let mut library = Library::new(&case, self.source, self.tools);
        library.usual_subgroup_size = self.gpu.usual_subgroup_size();
        library.matrix_products = self.gpu.matrix_products();
        for shader in case.shaders.iter().filter(|_| !self.tools.options.excuse(0).values) {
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
            self.gpu.admit(&case.requires, &plan)?;
            let dependencies = if has_known_failures { plan.dependencies() } else { Vec::new() };
            let excused = &self.tools.options.excused_steps;
            if let Some(&first) = excused.keys().next() {
                let affected =
                    excused.keys().flat_map(|&step| downstream(step, &dependencies).into_iter().chain([step]));
                self.goldens.restrict_to_unaffected(Some((first, affected.collect())));
            }
            (self.progress)(Phase::Planned { resource_bytes: plan.resources.bytes(), dependencies });
            plan.fill_large_resources()?;
            match &self.tools.options.nan_search {
                Some(failed) => self.verdict.nan_note = nan_search::note_on(failed, &plan, &mut self)?,
                None => rounds::run_all(&plan, &own_checks, &mut self)?,
            }
        }
        if !self.tools.options.defers_blessing {
            self.verdict.blessed = self.goldens.save()?;
        }
        Ok(())
    }
}
