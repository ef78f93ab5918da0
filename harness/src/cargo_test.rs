//! A suite as a libtest harness.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use clap::Parser;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use shadecheck_runner::Test;

use crate::discover::discover;
use crate::options::RunOptions;
use crate::outputs::{Reports, remove_earlier_reports, reports_named_by};
use crate::results::{Status, TestResult};
use crate::session::Session;
use crate::{interrupt, report, unused};

/// libtest's own status for failed tests.
const FAILED: i32 = 101;

#[derive(Parser)]
struct Environment {
    #[command(flatten)]
    options: RunOptions,
}

/// Started by the first test that runs, so that listing loads no driver.
struct Shared {
    options: RunOptions,
    reports: Reports,
    unused: unused::Search,
    session: OnceLock<Result<(Session, report::Annotations), String>>,
}

pub fn run(folder: &Path) -> ! {
    let mut arguments = Arguments::from_args();
    if !arguments.list {
        remove_earlier_reports(&reports_named_by(&[]));
    }
    let options = Environment::parse_from(["SHADECHECK_*"]).options;
    arguments.test_threads = arguments.test_threads.or(Some(options.jobs()));
    let is_filtered =
        arguments.filter.is_some() || !arguments.skip.is_empty() || arguments.ignored || !options.filter.is_empty();
    let paths = [folder.to_owned()];
    let claimed = discover(&paths).and_then(|tests| Ok((Reports::claim(&options, &tests)?, tests)));
    let (reports, found) =
        claimed.map_or_else(|why| (Reports::default(), Err(why)), |(reports, tests)| (reports, Ok(tests)));
    let whole = found.as_ref().ok().filter(|_| !is_filtered && !arguments.list);
    let unused = whole.map(|tests| unused::Search::begin(&paths, tests)).unwrap_or_default();
    let shared = Arc::new(Shared { options, reports, unused, session: OnceLock::new() });
    let on_interrupt = Arc::clone(&shared);
    interrupt::watch(move || {
        _ = on_interrupt.finish(true);
        std::process::exit(FAILED)
    });
    let conclusion = libtest_mimic::run(&arguments, trials(folder, found, &shared));
    if let Err(message) = shared.finish(is_filtered) {
        eprintln!("error: {message}");
        std::process::exit(FAILED)
    }
    conclusion.exit()
}

fn trials(folder: &Path, found: Result<Vec<Test>, String>, shared: &Arc<Shared>) -> Vec<Trial> {
    let none = || format!("there is no case in {}", folder.display());
    let found = found.and_then(|tests| if tests.is_empty() { Err(none()) } else { Ok(tests) });
    let trial = |test: Test| {
        let shared = Arc::clone(shared);
        Trial::ignorable_test(test.name(), move || shared.run(&test))
    };
    match found {
        Ok(tests) => shared.options.select(tests).into_iter().map(trial).collect(),
        Err(message) => vec![Trial::test("shadecheck", move || Err(message.into()))],
    }
}

impl Shared {
    fn run(&self, test: &Test) -> Result<Completion, Failed> {
        let start = || Ok((Session::start(&self.options, 1)?, report::Annotations::begin()));
        let (session, _) = self.session.get_or_init(start).as_ref()?;
        let results: Vec<TestResult> =
            session.supervisors.iter().map(|supervisor| session.run(test, supervisor)).collect();
        let describe = |result: &TestResult| report::describe(result, results.len() > 1);
        let bad: Vec<String> = results.iter().filter(|result| result.is_bad()).map(describe).collect();
        if !bad.is_empty() {
            return Err(bad.join("\n").into());
        }
        if results.iter().all(|result| result.status == Status::Skip) {
            return Ok(Completion::ignored_with(report::printable(&results[0].message)));
        }
        let is_worth_a_word = |result: &&TestResult| {
            matches!(result.status, Status::Flaky | Status::KnownFailure)
                || !result.gaps.is_empty()
                || !result.warnings.is_empty()
                || !result.blessed.is_empty()
        };
        results.iter().filter(is_worth_a_word).for_each(|result| eprintln!("{}", describe(result)));
        Ok(Completion::Completed)
    }

    fn finish(&self, may_skip_all: bool) -> Result<(), String> {
        let Some(Ok((session, annotations))) = self.session.get() else { return Ok(()) };
        let (results, written) = session.finish(self.unused.finish(), &self.reports);
        let remarks = report::differences(&results).into_iter().chain(unused::describe(&results));
        remarks.for_each(|remark| eprintln!("{remark}"));
        annotations.end(&results);
        if results.ran_nothing() && !may_skip_all {
            return Err("every test was skipped".to_owned());
        }
        written
    }
}
