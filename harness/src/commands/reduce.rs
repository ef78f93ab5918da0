//! `shadecheck reduce`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::ProgressBar;
use shadecheck_runner::{Export, Failure, Gap, Named, Options, Outcome, Symptom, Test, Tool};

use super::say;
use crate::discover::{parent, tests_of};
use crate::options::{self, CaseOptions};
use crate::outputs::OutputFolder;
use crate::reduce::{Halt, Oracle, Reducer, disassembly, first_form};
use crate::report::{headline, library_note, printable};
use crate::session::scratch_folder;
use crate::supervisor::{Attempt, Supervisor};
use crate::worker::WorkerSetup;
use crate::{interrupt, nan_search};

/// How often progress is printed where there is no terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Reduce {
    /// The case file, or some of its tests: FILE::VARIANT, FILE::N=63
    case: PathBuf,
    /// A new or empty folder for the smaller case
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// The Vulkan driver on which the case fails [default: the one that `run` would use]
    #[arg(long, value_name = "ICD.json")]
    driver: Option<PathBuf>,
    /// Of its adapters, the one whose name contains TEXT
    #[arg(long, env = "SHADECHECK_ADAPTER", value_name = "TEXT")]
    adapter: Option<String>,
    /// A driver on which the case passes. A wrong value needs one
    #[arg(long, value_name = "ICD.json")]
    good: Option<PathBuf>,
    /// When to stop with the best so far
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = options::seconds)]
    budget: Duration,
    #[command(flatten)]
    overrides: CaseOptions,
}

impl Reduce {
    pub fn run(self) -> Result<ExitCode, String> {
        let deadline = Instant::now() + self.budget;
        let tests = tests_of(&self.case)?;
        let output = OutputFolder::claim(&self.output)?;
        interrupt::watch(|| {});
        let (mut oracle, test, export) = self.observe(&tests)?;
        say(printable(&headline(&oracle.original)));
        if !oracle.tools.contains_key(&Tool::SpirvReduce) {
            say("spirv-reduce is not on PATH, so shaders will hardly shrink; install the package spirv-tools");
        }

        let forms = first_form(test, &self.overrides, &oracle.original, &export)?;
        let mut refusal = None;
        for (has_short_loops, is_plain) in [(true, true), (true, false), (false, true), (false, false)] {
            (oracle.has_short_loops, oracle.is_plain) = (has_short_loops, is_plain);
            for best in &forms {
                match oracle.judge(best)? {
                    Ok((failure, goldens)) => {
                        let best = best.clone();
                        let progress = ProgressBar::new_spinner();
                        let saved = Vec::new();
                        let mut reducer =
                            Reducer { oracle: &oracle, best, failure, output, saved, deadline, progress, tried: 0 };
                        reducer.save(reducer.best.files_with(goldens))?;
                        return self.reduce(reducer, &export);
                    }
                    Err(_) if has_short_loops => {}
                    Err(why) => refusal = refusal.or(Some(why)),
                }
            }
        }
        Err(format!("this case cannot be reduced, since on its own {}", refusal.unwrap_or_default()))
    }

    /// Finds the first of `tests` that fails, and how.
    fn observe<'a>(&self, tests: &'a [Test]) -> Result<(Oracle, &'a Test, Export), String> {
        let scratch = scratch_folder()?;
        let start = |driver: Option<&Path>, adapter| {
            Supervisor::start(WorkerSetup::of_driver(driver, adapter)?, 1, scratch.path())
        };
        let bad = start(self.driver.as_deref(), self.adapter.clone())?;
        let good = self.good.as_deref().map(|driver| start(Some(driver), None)).transpose()?;
        let mut options = self.overrides.for_runner(None);
        options.scratch = Some(scratch.path().to_owned());
        options.allow_unchecked = true;
        for test in tests {
            let mut attempt = bad.attempt(test, &options)?;
            if let Some(good) = good.as_ref().filter(|_| attempt.failure().is_some_and(|it| it.unlisted.is_some())) {
                // A record that only the bad driver has comes of its own wrong values, and those are what to keep.
                let plain = Options { checks: Some(Default::default()), ..options.clone() };
                let unchecked = bad.attempt(test, &plain)?;
                if unchecked.failure().is_some()
                    && matches!(good.attempt(test, &options)?.verdict.outcome, Outcome::Pass)
                {
                    (attempt, options) = (unchecked, plain);
                }
            }
            let Some(original) = attempt.failure().cloned() else {
                if let Outcome::Skip(why) = attempt.verdict.outcome {
                    say(printable(&format!("{} is skipped: {why}", test.name())));
                }
                continue;
            };
            let original_exit = attempt.exit;
            self.require_reducible(&original)?;
            nan_search::note_on(&original, test, &bad, &options).iter().for_each(|note| say(printable(note)));
            // A record is the shader's own fault, on any driver.
            let good = good.filter(|_| original.unlisted.is_none());
            let reference = good.as_ref().map(|good| good.attempt(test, &options)).transpose()?;
            if let Some(failure) = reference.as_ref().and_then(Attempt::failure) {
                return Err(format!("the case fails on the good driver too\n{}", failure.message));
            }
            for gap in reference.unwrap_or(attempt).verdict.unchecked.iter().filter(|gap| gap.cause != Gap::SwitchedOff)
            {
                say(printable(&format!("warning: a smaller case may gain `{}` unseen: {}", gap.check, gap.reason)));
            }
            options.export = true;
            let export = bad.attempt(test, &options)?.verdict.export.ok_or("the shaders cannot be had as SPIR-V")?;
            let tools = Oracle::tools_for(parent(&test.path), &options);
            return Ok((
                Oracle { bad, good, original, original_exit, is_plain: true, has_short_loops: true, tools, scratch },
                test,
                export,
            ));
        }
        Err(format!("the case does not fail on {}, so there is nothing to reduce", bad.adapter))
    }

    fn require_reducible(&self, failure: &Failure) -> Result<(), String> {
        let why = match failure.symptom {
            _ if failure.run.is_none() || failure.symptom == Symptom::Invalid => {
                "the case fails before a driver runs it"
            }
            Symptom::Record if failure.unlisted.is_none() => {
                "a listed record is missing or not as listed, and an empty shader would do that"
            }
            Symptom::Mismatch if self.good.is_none() => {
                "a wrong value needs a driver that gets it right: give --good ICD.json"
            }
            _ => return Ok(()),
        };
        Err(format!("{why}\n{}", failure.message))
    }

    fn reduce(&self, mut reducer: Reducer, export: &Export) -> Result<ExitCode, String> {
        say(format!("from {}", reducer.best));
        if reducer.best.modules().next().is_none() {
            say("as SPIR-V the shaders lose the symptom or are refused, so they keep their source and will not shrink");
            for (number, stage) in (1..).zip(export.steps.iter().flatten()) {
                let bytes: Vec<u8> = stage.words.iter().flat_map(|word| word.to_le_bytes()).collect();
                reducer.output.write(&format!("compiled-{number}.spv"), &bytes)?;
            }
        }
        reducer.output.write("README.txt", notes(reducer.oracle, &reducer.failure).as_bytes())?;
        let (running, ended) = channel::<()>();
        let progress = reducer.progress.clone();
        std::thread::spawn(move || {
            while progress.is_hidden() && ended.recv_timeout(LOG_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                say(progress.message());
            }
        });
        let ending = reducer.run();
        drop(running);
        reducer.progress.finish_and_clear();

        reducer.output.write("README.txt", notes(reducer.oracle, &reducer.failure).as_bytes())?;
        for (name, module) in reducer.best.modules() {
            disassembly(reducer.oracle, module)
                .map_or(Ok(()), |text| reducer.output.write(&format!("{name}asm"), &text))?;
        }
        say(format!("to {}, after {} tries", reducer.best, reducer.tried));
        let folder = printable(&self.output.to_string_lossy());
        say(match ending {
            Ok(()) => format!("nothing more can be removed; the case is in {folder}"),
            Err(Halt::OutOfTime) => format!("the time is up; the best so far is in {folder}"),
            Err(Halt::Interrupted) => format!("interrupted; the best so far is in {folder}"),
            Err(Halt::Error(message)) => return Err(format!("{message}\nthe best so far is in {folder}")),
        });
        Ok(ExitCode::SUCCESS)
    }
}

/// What a driver's maintainer needs to know.
fn notes(oracle: &Oracle, failure: &Failure) -> String {
    let mut text = format!("Reduced by shadecheck {}.\n\n", env!("CARGO_PKG_VERSION"));
    for (word, supervisor) in [("Fails", Some(&oracle.bad)), ("Passes", oracle.good.as_ref())] {
        if let Some(adapter) = supervisor.map(|supervisor| &supervisor.adapter) {
            let driver = &adapter.driver;
            let version = &adapter.version;
            let vendor = &adapter.vendor;
            _ = writeln!(
                text,
                "{word} on {}\n  driver {driver}, version {version}, vendor {vendor}",
                library_note(adapter)
            );
        }
    }
    let checks = if oracle.is_plain { " --checks none" } else { "" };
    _ = writeln!(text, "\nIn this folder, run:\n  shadecheck run case.toml{checks} --driver YOUR-ICD.json\n");
    let scratch = oracle.scratch.path().to_string_lossy();
    let lines = failure.message.lines().filter(|line| !line.contains("-->") || !line.contains(&*scratch));
    let shorten = |line: &str| {
        line.split_once(" from ")
            .filter(|&(_, path)| path.contains(&*scratch))
            .map_or(line, |(start, _)| start)
            .to_owned()
    };
    _ = writeln!(
        text,
        "The symptom is `{}`:\n  {}",
        failure.symptom.name(),
        lines.map(shorten).collect::<Vec<_>>().join("\n  ")
    );
    printable(&text)
}
