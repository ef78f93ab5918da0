//! One run of a suite: from attempts at each test to its result, and the files of all results.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::Instant;

use shadecheck_runner::{Adapter, AdapterChoice, Failure, Named, Optimize, Options, Outcome, Symptom, Test, shortened};
use tempfile::TempDir;

use crate::conclusion::conclude;
use crate::discover::parent;
use crate::options::RunOptions;
use crate::outputs::Reports;
use crate::results::{Results, Status, TestResult};
use crate::supervisor::{Supervisor, Unrepeated};
use crate::unused::Leftovers;
use crate::worker::WorkerSetup;
use crate::{known_failures, nan_search, report, unchecked};

/// Validating this many modules one at a time takes as long as the largest batch does.
const MANY_TESTS: usize = 16;

pub struct Session {
    /// One for each adapter that tests run on.
    pub supervisors: Vec<Supervisor>,
    options: RunOptions,
    for_runner: Options,
    results: Mutex<Results>,
    /// Shared while a test runs, so that finishing waits for its result.
    running: RwLock<()>,
    scratch: TempDir,
}

/// A folder for one run's passing files.
pub fn scratch_folder() -> Result<TempDir, String> {
    TempDir::with_prefix("shadecheck-").map_err(|error| format!("cannot make a temporary folder: {error}"))
}

/// What to load for each adapter that `options` asks for.
pub fn setups(options: &RunOptions) -> Result<Vec<WorkerSetup>, String> {
    let setup =
        WorkerSetup { choice: options.device.choice()?, driver: None, keeps_driver_cache: options.cache.is_some() };
    let setups =
        options.device.drivers().iter().map(|driver| setup.with_driver(driver)).collect::<Result<Vec<_>, _>>()?;
    let setups = if setups.is_empty() { vec![setup] } else { setups };
    if !options.device.all_adapters {
        return Ok(setups);
    }
    Ok(setups.iter().map(one_for_each_adapter).collect::<Result<Vec<_>, _>>()?.concat())
}

fn one_for_each_adapter(setup: &WorkerSetup) -> Result<Vec<WorkerSetup>, String> {
    let only = |adapter| WorkerSetup {
        choice: AdapterChoice { exactly: Some(adapter), ..setup.choice.clone() },
        ..setup.clone()
    };
    let each: Vec<WorkerSetup> = setup.adapters()?.into_iter().map(only).collect();
    // Starting this one will say why there is none.
    Ok(if each.is_empty() { vec![setup.clone()] } else { each })
}

impl Session {
    /// Opens every adapter. The first gets as many workers as the `tests` that are sure to run can keep busy.
    pub fn start(options: &RunOptions, tests: usize) -> Result<Self, String> {
        let scratch = scratch_folder()?;
        let mut for_runner = options.case.for_runner(options.tools.folder.clone(), options.optimize.level);
        for_runner.bless = options.bless;
        for_runner.allow_unchecked = options.allow_unchecked;
        for_runner.requires_validation = options.no_skips;
        for_runner.coverage = options.coverage.is_some();
        for_runner.has_many_tests = tests >= MANY_TESTS;
        let target = || PathBuf::from(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()));
        for_runner.artifacts = Some(options.artifacts.clone().unwrap_or_else(|| target().join("shadecheck")));
        for_runner.scratch = Some(scratch.path().to_owned());
        // Even with no cache on disk, a shader that several cases share is compiled once a run.
        for_runner.cache = Some(options.cache.clone().unwrap_or_else(|| scratch.path().to_owned()));
        let start = |(position, setup): (usize, WorkerSetup)| {
            let named = setup.driver.as_ref().map(|driver| format!("{}: ", driver.display())).unwrap_or_default();
            let workers = if position == 0 { options.jobs().min(tests) } else { 1 };
            Supervisor::start(setup, workers, scratch.path()).map_err(|message| named + &message)
        };
        let mut supervisors: Vec<Supervisor> =
            setups(options)?.into_iter().enumerate().map(start).collect::<Result<_, _>>()?;
        // Results are told apart by their adapter.
        let mut seen = std::collections::BTreeSet::new();
        for twin in supervisors.extract_if(.., |supervisor| !seen.insert(supervisor.adapter.clone())) {
            if let Some(driver) = &twin.setup.driver {
                let warning = format!("warning: {} loads the same driver as an earlier one", driver.display());
                eprintln!("{}", report::printable(&warning));
            }
        }
        Ok(Self {
            supervisors,
            options: options.clone(),
            for_runner,
            results: Mutex::new(Results::new()),
            running: RwLock::default(),
            scratch,
        })
    }

    /// Runs a test on one adapter, and keeps the result.
    pub fn run(&self, test: &Test, supervisor: &Supervisor) -> TestResult {
        let began = Instant::now();
        let _running = self.running.read();
        let (file, adapter) = (text(&test.path).into(), supervisor.adapter.clone());
        let mut result = TestResult { name: test.name(), status: Status::NotRun, file, adapter, ..Default::default() };
        if let Err(reason) = self.judge(test, supervisor, &mut result) {
            result.note(&reason);
        }
        if matches!(result.status, Status::Fail | Status::Flaky) {
            result.rerun = self.rerun_command(test, supervisor);
        }
        result.seconds = (began.elapsed().as_secs_f64() * 1e4).round() / 1e4;
        self.results.lock().unwrap_or_else(PoisonError::into_inner).tests.push(result.clone());
        result
    }

    fn judge(&self, test: &Test, supervisor: &Supervisor, result: &mut TestResult) -> Result<(), String> {
        if test.path.to_str().is_none() || test.root.to_str().is_none() {
            result.set_failure(
                Status::Fail,
                Failure::new(Symptom::Invalid, "the path of this case is not valid UTF-8; rename it"),
            );
            return Ok(());
        }
        let mut options = self.for_runner.clone();
        // The first adapter makes the golden files, and the others are held to them.
        options.bless &= std::ptr::eq(supervisor, &self.supervisors[0]);
        options.artifacts = options.artifacts.map(|folder| folder.join(self.folder_for(&supervisor.adapter)));
        let judge =
            || known_failures::judge_every_step(&options, |options| unchecked::attempt(supervisor, test, options));
        let mut attempt = judge()?;
        for _ in 0..self.options.retries {
            let Some(failure) = attempt
                .failure()
                .filter(|failure| failure.symptom != Symptom::Invalid && attempt.known.is_none())
                .cloned()
            else {
                break;
            };
            let Ok(mut retry) = judge() else { break };
            let earlier = Unrepeated { failure, is_anothers_doing: false };
            retry.unrepeated = Some(earlier).filter(|earlier| retry.symptom() != Some(earlier.failure.symptom));
            attempt = retry;
        }
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        results.tools.append(&mut attempt.verdict.tools);
        results.coverage.merge(std::mem::take(&mut attempt.verdict.coverage));
        drop(results);
        // With no checks, nothing but the plain run is wanted.
        let has_checks = attempt.heading.as_ref().is_some_and(|heading| !heading.checks.is_empty());
        let new_failure = attempt.failure().filter(|_| has_checks && attempt.known.is_none());
        let nan_note = new_failure.and_then(|failure| nan_search::note_on(failure, test, supervisor, &options));
        let explain = attempt.failure().and_then(|failure| self.explain_command(test, supervisor, failure));
        conclude(attempt, &self.options, result);
        result.explain = explain.filter(|_| result.status == Status::Fail).unwrap_or_default();
        nan_note.iter().for_each(|note| result.note(note));
        let may_be_the_optimizer = result.status == Status::Fail
            && result.optimize != Optimize::None
            && !matches!(result.symptom, Some(Symptom::Invalid | Symptom::UnexpectedPass));
        if may_be_the_optimizer && passes_unoptimized(test, supervisor, options) {
            result.note(&format!(
                "only the optimised shader fails: the test passes with optimize = \"none\", and fails with \"{}\"",
                result.optimize.name()
            ));
        }
        Ok(())
    }

    /// A name for an adapter's pictures that no other adapter of this run has.
    fn folder_for(&self, adapter: &Adapter) -> String {
        let name = |adapter: &Adapter| format!("{}-{}-{}", adapter.driver, adapter.version, adapter.backend.name());
        let earlier =
            self.supervisors.iter().map(|supervisor| &supervisor.adapter).take_while(|other| *other != adapter);
        let own = match earlier.filter(|other| name(other) == name(adapter)).count() {
            0 => name(adapter),
            alike => format!("{}-{}", name(adapter), alike + 1),
        };
        own.replace(|letter: char| !letter.is_alphanumeric() && letter != '.', "-")
    }

    fn rerun_command(&self, test: &Test, supervisor: &Supervisor) -> String {
        let subject = match keeps_its_name(test) {
            true => vec![path_of(test)],
            false => vec![
                text(&Path::new(".").join(shortened(&test.root))),
                "--exact".to_owned(),
                "--filter".to_owned(),
                test.name(),
            ],
        };
        command_line("run", subject, supervisor, self.options.flags_to_repeat(&supervisor.adapter))
    }

    /// Absent unless `failure` is of a value.
    fn explain_command(&self, test: &Test, supervisor: &Supervisor, failure: &Failure) -> Option<String> {
        let failed = failure.expectation.as_deref().filter(|_| failure.symptom == Symptom::Mismatch)?;
        let mut subject = vec![path_of(test)];
        // It could not find the value for itself.
        if failed.has_function || !keeps_its_name(test) {
            let at = failure.worst.as_ref().map_or(&failed.target, |worst| &worst.at);
            subject.extend(["--at".to_owned(), at.clone(), "--step".to_owned(), failed.step.to_string()]);
        }
        Some(command_line("explain", subject, supervisor, self.options.flags_of_the_side(&supervisor.adapter)))
    }

    /// Ends the workers and writes the reports. The results come back even if a file fails.
    pub fn finish(
        &self,
        Leftovers { unused, warnings }: Leftovers,
        reports: &Reports,
    ) -> (Results, Result<(), String>) {
        let _idle = self.running.write();
        self.supervisors.iter().for_each(Supervisor::dismiss);
        _ = std::fs::remove_dir_all(self.scratch.path());
        let mut results =
            std::mem::replace(&mut *self.results.lock().unwrap_or_else(PoisonError::into_inner), Results::new());
        results.unused = unused;
        results.warnings = warnings;
        // Stable, so that a test's adapters stay in the order in which they were given.
        results.tests.sort_by(|a, b| a.name.cmp(&b.name));
        let json =
            reports.write("--json", || serde_json::to_string_pretty(&results).map_err(|error| error.to_string()));
        let junit = reports.write("--junit", || report::junit(&results));
        let coverage = reports.write("--coverage", || Ok(report::lcov(&results.coverage)));
        let html = reports.write("--html", || report::html(&results));
        (results, json.and(junit).and(html).and(coverage))
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Its file, with any variant and sweep.
fn path_of(test: &Test) -> String {
    text(&test.path) + &test.name()[test.case.len()..]
}

/// A suite with no marked root takes its names, and so its golden files, from the folder given.
fn keeps_its_name(test: &Test) -> bool {
    Test::root_of(&test.path, parent(&test.path)).is_ok_and(|root| root == test.root)
}

fn command_line(command: &str, subject: Vec<String>, supervisor: &Supervisor, flags: Vec<String>) -> String {
    let driver = supervisor.setup.driver.iter().flat_map(|driver| ["--driver".to_owned(), text(driver)]);
    let words: Vec<String> = subject.into_iter().chain(driver).chain(flags).collect();
    shlex::try_join(["shadecheck", command].into_iter().chain(words.iter().map(String::as_str))).unwrap_or_default()
}

fn passes_unoptimized(test: &Test, supervisor: &Supervisor, mut options: Options) -> bool {
    options.optimize = Some(Optimize::None);
    options.bless = false;
    options.artifacts = None;
    supervisor.attempt(test, &options).is_ok_and(|attempt| matches!(attempt.verdict.outcome, Outcome::Pass))
}
