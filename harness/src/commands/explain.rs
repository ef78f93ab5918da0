//! `shadecheck explain`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use clap::builder::FalseyValueParser;
use indicatif::ProgressBar;
use shadecheck_runner::explain::{Explanation, Inquiry, Participant};
use shadecheck_runner::{Options, Outcome, Symptom, Test};

use super::say;
use crate::discover::tests_of;
use crate::explain::{FirstRuns, WorkerLink, plain_run};
use crate::interrupt::{self, is_interrupted};
use crate::options::{mebibytes, seconds};
use crate::outputs::{MayReplace, Outputs, remove_earlier_reports};
use crate::report::{Explained, printable};
use crate::session::scratch_folder;
use crate::side::{Side, SideOptions};
use crate::worker::on_a_large_stack;

/// Where there is no terminal, progress is printed once the work has taken this long.
const QUIET_TIME: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Explain {
    /// The case file, or some of its tests: FILE::VARIANT, FILE::N=63
    case: PathBuf,
    /// The value to explain, such as 'out[17, 4].r' [default: the worst that fails or differs]
    #[arg(long, value_name = "TARGET")]
    at: Option<String>,
    /// Take the value as it is after step N [default: the step that fails, or the last]
    #[arg(long, value_name = "N")]
    step: Option<NonZeroUsize>,
    #[command(flatten)]
    sides: SideOptions,
    /// Write the explanation as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write it as one self-contained page, with the source and the pictures
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The time that compiling, and each run, may take
    #[arg(long, env = "SHADECHECK_TIMEOUT", value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The memory that a side may take beside the buffers and textures [default: 3072]
    #[arg(long, env = "SHADECHECK_MAX_MEMORY_MIB", value_name = "MIB", value_parser = mebibytes)]
    max_memory_mib: Option<u32>,
    /// Give each step a Vulkan pipeline of its own, with its modules unchanged
    #[arg(long, env = "SHADECHECK_NATIVE", value_parser = FalseyValueParser::new())]
    native: bool,
    /// Validate each module that has checks or probes
    #[arg(long, env = "SHADECHECK_TRACE", value_parser = FalseyValueParser::new())]
    trace: bool,
}

impl Explain {
    pub fn run(self) -> Result<ExitCode, String> {
        remove_earlier_reports(self.json.iter().chain(&self.html));
        let tests = tests_of(&self.case)?;
        let mut outputs = Outputs::default();
        self.sides.manifests().iter().for_each(|path| outputs.protect(path, "a driver's manifest"));
        let mut claim = |path: &Option<PathBuf>, what| {
            path.as_ref().map(|path| outputs.claim(path, what, MayReplace::AllButTestFiles(&tests))).transpose()
        };
        let (json, html) = (claim(&self.json, "the report of --json")?, claim(&self.html, "the report of --html")?);
        interrupt::watch(|| {});
        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(100));
        // This process compiles the shaders too.
        let explained = on_a_large_stack(|| self.explain(&tests, &spinner));
        spinner.finish_and_clear();
        let explained = if is_interrupted() { Err("interrupted".to_owned()) } else { explained }?;
        say(explained.text());
        json.map_or(Ok(()), |output| output.write(explained.json()?.as_bytes()))?;
        html.map_or(Ok(()), |output| output.write(explained.html()?.as_bytes()))?;
        Ok(if explained.explanation.cause.is_an_answer() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn explain(&self, tests: &[Test], spinner: &ProgressBar) -> Result<Explained, String> {
        let progress = |doing: String| {
            if spinner.is_hidden() && spinner.elapsed() > QUIET_TIME && spinner.message() != doing {
                eprintln!("{}", printable(&doing));
            }
            spinner.set_message(printable(&doing));
        };
        let scratch = scratch_folder()?;
        let common = Options {
            is_for_explaining: true,
            timeout: self.timeout,
            max_memory_mib: self.max_memory_mib,
            native: self.native,
            trace: self.trace,
            repeat: Some(1),
            scratch: Some(scratch.path().to_owned()),
            cache: Some(scratch.path().to_owned()),
            ..Options::default()
        };
        progress("running the test, with and without checks".to_owned());
        let (bad, good) = self.sides.start(&common, scratch.path())?;
        let (test, step) = (self.choose_test(tests, &bad)?, self.step.map(NonZeroUsize::get));
        let FirstRuns { plain, records, waived, unchecked } = FirstRuns::make(test, &bad, good.as_ref(), step)?;
        let mut explanation = match plain {
            Outcome::Skip(why) => return Err(format!("{} is skipped: {why}", test.name())),
            Outcome::Fail(failure) if failure.symptom != Symptom::Mismatch => {
                Explanation::of_failure(failure, good.as_ref().map(|_| "bad")).map_err(|failure| failure.message)?
            }
            plain => {
                let links = (WorkerLink::new(&bad, test), good.as_ref().map(|side| WorkerLink::new(side, test)));
                let inquiry = Inquiry {
                    test,
                    bad: Participant { options: &bad.options, link: &links.0 },
                    good: good
                        .as_ref()
                        .zip(links.1.as_ref())
                        .map(|(side, link)| Participant { options: &side.options, link }),
                    at: self.at.as_deref(),
                    step,
                    failure: if let Outcome::Fail(failure) = &plain { Some(failure) } else { None },
                    records: &records,
                    waived: &waived,
                    has_pictures: self.html.is_some(),
                    progress: &progress,
                };
                inquiry.explain().map_err(|failure| failure.message)?
            }
        };
        explanation.records = records;
        let unchecked = unchecked.filter(|_| explanation.cause.is_an_answer());
        explanation.notes.extend(unchecked.map(|why| format!("The checks could not finish: {why}")));
        explanation.notes.extend((tests.len() > 1).then(|| format!("This is the test {}.", test.name())));
        Ok(Explained { name: test.name(), bad: bad.summary(), good: good.as_ref().map(Side::summary), explanation })
    }

    /// Of several, the first that fails, or else the first that runs.
    fn choose_test<'a>(&self, tests: &'a [Test], side: &Side) -> Result<&'a Test, String> {
        let mut runnable = None;
        for test in tests.iter().filter(|_| tests.len() > 1) {
            match plain_run(test, side, self.step.map(NonZeroUsize::get))? {
                Outcome::Fail(_) => return Ok(test),
                Outcome::Pass => runnable = runnable.or(Some(test)),
                Outcome::Skip(_) => {}
            }
        }
        runnable.or(tests.first()).ok_or_else(|| "the case has no test".to_owned())
    }
}
