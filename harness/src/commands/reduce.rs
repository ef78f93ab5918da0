//! `shadecheck reduce`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::ProgressBar;
use shadecheck_instrument::ir::bytes_from_words;
use shadecheck_runner::{Export, Test, Tool};

use super::say;
use crate::discover::tests_of;
use crate::interrupt::{self, is_interrupted, was_signalled};
use crate::options::{self, CaseOptions};
use crate::outputs::OutputFolder;
use crate::reduce::{CompilerReducer, Halt, Observed, Oracle, Reducer, Workbench, first_form, observe};
use crate::report::{finding, headline, printable};
use crate::session::scratch_folder;
use crate::side::SideOptions;
use crate::worker::on_a_large_stack;

/// How often progress is printed where there is no terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// What making the first form may take, whatever the budget.
const LEAST_TIME_TO_BEGIN: Duration = Duration::from_secs(20);
/// Kept back for the README and the script: a tenth of the budget, and at most this.
const MOST_TIME_TO_FINISH: Duration = Duration::from_secs(5);
/// `explain` is given the time of this many tries, at the least.
const TRIES_TO_EXPLAIN: u32 = 10;

#[derive(Args)]
pub struct Reduce {
    /// The case file, or some of its tests: FILE::VARIANT, FILE::N=63
    case: PathBuf,
    /// A new or empty folder for the smaller case
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    #[command(flatten)]
    sides: SideOptions,
    /// When to stop with the best so far
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = options::seconds)]
    budget: Duration,
    #[command(flatten)]
    overrides: CaseOptions,
}

/// When each part of the work is cut short.
#[derive(Clone, Copy)]
struct Deadlines {
    first_form: Instant,
    shrinking: Instant,
    all: Instant,
}

impl Reduce {
    pub fn run(self) -> Result<ExitCode, String> {
        let (began, reserve) = (Instant::now(), (self.budget / 10).min(MOST_TIME_TO_FINISH));
        let shrinking = began + self.budget - reserve;
        let deadlines =
            Deadlines { first_form: shrinking.max(began + LEAST_TIME_TO_BEGIN), shrinking, all: began + self.budget };
        let tests = tests_of(&self.case)?;
        let mut bench = Workbench::new(OutputFolder::claim(&self.output)?);
        interrupt::watch(|| {});
        let ending = on_a_large_stack(|| self.reduce(&tests, &mut bench, deadlines))?;
        let folder = printable(&self.output.to_string_lossy());
        say(match ending {
            Ok(()) => format!("nothing more can be removed; the case is in {folder}"),
            Err(Halt::OutOfTime) => format!("the time is up; the best so far is in {folder}"),
            Err(Halt::Interrupted) => format!("interrupted; the best so far is in {folder}"),
            Err(Halt::Error(message)) => return Err(format!("{message}\nthe best so far is in {folder}")),
        });
        Ok(ExitCode::SUCCESS)
    }

    /// With the outer error nothing is left.
    fn reduce(&self, tests: &[Test], bench: &mut Workbench, deadlines: Deadlines) -> Result<Result<(), Halt>, String> {
        let scratch = scratch_folder()?;
        let mut common = self.overrides.for_runner(None, None);
        (common.scratch, common.allow_unchecked) = (Some(scratch.path().to_owned()), true);
        let observed = beginning(deadlines, || {
            observe(tests, self.sides.start(&common, scratch.path())?, scratch.path(), &|line| say(printable(line)))
        })?;
        match observed {
            Observed::Run { mut oracle, test, export } => {
                say(printable(&headline(&oracle.original)));
                let reducer = beginning(deadlines, || begin(&mut oracle, test, &export, bench))?;
                reduce_case(reducer, &export, deadlines)
            }
            Observed::Tool { failure, bad, good, timeout, toolkit } => {
                say(printable(&headline(&failure)));
                let mut reducer =
                    beginning(deadlines, || CompilerReducer::new(*bad, good.map(|it| *it), timeout, &toolkit, bench))?;
                say(format!("from {reducer}"));
                let ending =
                    logging(reducer.bench.progress.clone(), || interrupt::until(deadlines.shrinking, || reducer.run()));
                reducer.write_report()?;
                say(format!("to {reducer}, after {} tries", reducer.bench.tried));
                Ok(ending)
            }
        }
    }
}

/// Does a part of what comes before any shrinking.
fn beginning<T>(deadlines: Deadlines, work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    interrupt::until(deadlines.first_form, || {
        work().map_err(|why| match is_interrupted() && !was_signalled() {
            true => "the time was up before the case had failed on its own; give a larger --budget".to_owned(),
            false => why,
        })
    })
}

/// With the first form of the test that shows the bug.
fn begin<'a>(
    oracle: &'a mut Oracle,
    test: &Test,
    export: &Export,
    bench: &'a mut Workbench,
) -> Result<Reducer<'a>, String> {
    let forms = first_form(test, &oracle.bad.options, &oracle.original, export)?;
    let mut refusal = None;
    for (has_short_loops, is_plain) in [(true, true), (true, false), (false, true), (false, false)] {
        (oracle.has_short_loops, oracle.is_plain) = (has_short_loops, is_plain);
        for best in &forms {
            let began = Instant::now();
            match oracle.judge(best)? {
                Ok(evidence) => {
                    oracle.first_try = began.elapsed();
                    let mut reducer =
                        Reducer { oracle, best: best.clone(), evidence, cause: None, has_fixed_values: false, bench };
                    return reducer.save().map(|()| reducer);
                }
                Err(_) if has_short_loops => {}
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
    }
    Err(format!("this case cannot be reduced, since on its own {}", refusal.unwrap_or_default()))
}

fn reduce_case(mut reducer: Reducer, export: &Export, deadlines: Deadlines) -> Result<Result<(), Halt>, String> {
    say(format!("from {}", reducer.best));
    if reducer.best.modules().next().is_none() {
        say("as SPIR-V the shaders lose the symptom or are refused, so they shrink as source");
        for (number, stage) in (1..).zip(export.steps.iter().flatten()) {
            reducer.bench.output.write(&format!("compiled-{number}.spv"), &bytes_from_words(&stage.words))?;
        }
    } else if !reducer.oracle.toolkit.paths.contains_key(&Tool::SpirvOpt) {
        say("spirv-opt is not on PATH, so shaders will hardly shrink; install the package spirv-tools");
    }
    let explain = |reducer: &Reducer, deadline| {
        interrupt::until(deadline, || reducer.oracle.explain(&reducer.best, &reducer.evidence))
    };
    let (first, ending) = logging(reducer.bench.progress.clone(), || {
        reducer.bench.progress.set_message("looking for where the wrong value begins");
        // Half of the time is left for shrinking with no clue, unless that would be only a few tries.
        let left = deadlines.shrinking.saturating_duration_since(Instant::now());
        let first =
            explain(&reducer, Instant::now() + (left / 2).max(TRIES_TO_EXPLAIN * reducer.oracle.first_try).min(left));
        first.iter().for_each(|explanation| reducer.bench.progress.suspend(|| say(printable(&finding(explanation)))));
        reducer.cause = first.as_ref().map(|explanation| explanation.cause);
        let ending = interrupt::until(deadlines.shrinking, || reducer.run(first.as_ref()));
        (first, ending)
    });
    let halfway = deadlines.shrinking + (deadlines.all - deadlines.shrinking) / 2;
    let last = explain(&reducer, halfway).or(first);
    reducer.write_report(last.as_ref())?;
    say(format!("to {}, after {} tries", reducer.best, reducer.bench.tried));
    Ok(ending)
}

/// Prints the progress of `work` now and then, where no terminal shows it.
fn logging<T>(progress: ProgressBar, work: impl FnOnce() -> T) -> T {
    let (running, ended) = channel::<()>();
    let shown = progress.clone();
    std::thread::spawn(move || {
        while shown.is_hidden() && ended.recv_timeout(LOG_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            say(shown.message());
        }
    });
    let result = work();
    drop(running);
    progress.finish_and_clear();
    result
}
