//! `shadecheck run`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use shadecheck_runner::Test;

use super::{deliver, say};
use crate::discover::discover;
use crate::options::RunOptions;
use crate::outputs::{Reports, remove_earlier_reports};
use crate::results::{Results, Status, TestResult};
use crate::session::Session;
use crate::supervisor::Supervisor;
use crate::{interrupt, report, unused};

#[derive(Args)]
pub struct Run {
    /// Case files, folders of them, or some tests of one: FILE::VARIANT, FILE::N=63
    #[arg(default_value = "cases", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print the tests' names in place of running them
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    options: RunOptions,
}

impl Run {
    pub fn run(self) -> Result<ExitCode, String> {
        let began = Instant::now();
        if !self.list {
            remove_earlier_reports(self.options.reports().map(|(_, path)| path));
        }
        let found = discover(&self.paths)?;
        let reports = Reports::claim(&self.options, &found)?;
        let total = found.len();
        let is_whole = self.options.filter.is_empty() && !self.list;
        let unused = if is_whole { unused::Search::begin(&self.paths, &found) } else { unused::Search::default() };
        let tests = self.options.select(found);
        if self.list {
            return deliver(&tests.iter().map(|test| report::printable(&test.name()) + "\n").collect::<String>());
        }
        interrupt::watch(|| {});
        let jobs = self.options.jobs().min(tests.len());
        let session = Session::start(&self.options, tests.len())?;
        let annotations = report::Annotations::begin();
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")
            .map_err(|error| error.to_string())?;
        let bar = ProgressBar::new((tests.len() * session.supervisors.len()) as u64).with_style(style);
        for supervisor in &session.supervisors {
            bar.suspend(|| say(format!("adapter: {}", report::printable(&supervisor.adapter.to_string()))));
            run_all(&tests, jobs, &session, supervisor, &bar);
        }
        bar.finish_and_clear();
        let (results, written) = session.finish(unused.finish(), &reports);
        conclude(&results, began);
        annotations.end(&results);
        written?;
        match total {
            _ if results.tests.iter().any(TestResult::is_bad) => Ok(ExitCode::FAILURE),
            _ if !results.ran_nothing() => Ok(ExitCode::SUCCESS),
            0 => Err("no case was found".to_owned()),
            _ if tests.is_empty() => Err(format!("none of the {total} tests fits --filter and --shard")),
            _ => Err("every test was skipped".to_owned()),
        }
    }
}

fn run_all(tests: &[Test], jobs: usize, session: &Session, supervisor: &Supervisor, bar: &ProgressBar) {
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(test) = tests.get(next.fetch_add(1, Ordering::Relaxed)) {
            bar.set_message(report::printable(&test.name()));
            let result = session.run(test, supervisor);
            let text = report::describe(&result, session.supervisors.len() > 1);
            // The bar already shows passes, and what was not run is summed up at the end.
            let is_news = result.status != Status::Pass || text.contains('\n') || bar.is_hidden();
            if is_news && result.status != Status::NotRun {
                bar.suspend(|| say(if result.rerun.is_empty() { text } else { text + "\n" }));
            }
            bar.inc(1);
        }
        // A worker takes some time to end, which it can do while the others finish their tests.
        supervisor.dismiss();
    };
    std::thread::scope(|scope| (0..jobs).for_each(|_| _ = scope.spawn(work)));
}

fn conclude(results: &Results, began: Instant) {
    if let Some(first) = results.tests.iter().find(|test| test.status == Status::NotRun) {
        say(format!("NOT RUN {} tests: {}", results.count(Status::NotRun), report::details(first)));
    }
    let failed: Vec<&str> =
        results.tests.iter().filter(|test| test.status == Status::Fail).map(|test| &*test.name).dedup().collect();
    if !failed.is_empty() && results.tests.len() > 1 {
        say(format!("failed:\n  {}", report::printable(&failed.join("\n  "))));
    }
    report::differences(results).into_iter().chain(unused::describe(results)).for_each(say);
    say(format!("{} in {:.2} s", report::summary(results), began.elapsed().as_secs_f64()));
}
