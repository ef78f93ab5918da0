//! `shadecheck diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use serde::Deserialize;
use shadecheck_runner::has_extension;

use super::say;
use crate::diff::{Change, Kind, changes};
use crate::discover::files_in;
use crate::report::printable;
use crate::results::{FORMAT, Results, Status, TestResult};

const MAX_BYTES: u64 = 1 << 30;

#[derive(Args)]
pub struct Diff {
    /// The results of each run: a file from `run --json`, or a folder of a sharded run's files
    #[arg(num_args = 2, value_names = ["OLD", "NEW"], required_unless_present = "old", conflicts_with_all = ["old", "new"])]
    runs: Vec<PathBuf>,
    /// In place of OLD, several files
    #[arg(long, num_args = 1.., value_name = "FILE", requires = "new")]
    old: Vec<PathBuf>,
    /// In place of NEW, several files
    #[arg(long, num_args = 1.., value_name = "FILE", requires = "old")]
    new: Vec<PathBuf>,
    /// Do not count a test that vanished as a regression
    #[arg(long)]
    allow_vanished: bool,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode, String> {
        let (old, new) = if self.runs.is_empty() { (&self.old[..], &self.new[..]) } else { self.runs.split_at(1) };
        let old = read_all(old)?;
        let new = read_all(new)?;
        let changes = changes(&old, &new);
        let names_adapters = [&old, &new].iter().any(|run| run.iter().any(|result| result.adapter != run[0].adapter));
        let mut counts = Vec::new();
        for group in changes.chunk_by(|a, b| a.kind == b.kind) {
            let title: &str = group[0].kind.into();
            say(format!("{title}:"));
            group.iter().for_each(|change| say(describe(change, names_adapters)));
            counts.push(format!("{} {title}", group.len()));
        }
        say(if counts.is_empty() { format!("no change in {} results", new.len()) } else { counts.join(", ") });
        let is_regression = |change: &Change| {
            matches!(change.kind, Kind::Broke | Kind::Worse) || (change.kind == Kind::Vanished && !self.allow_vanished)
        };
        Ok(if changes.iter().any(is_regression) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

fn describe(change: &Change, names_adapter: bool) -> String {
    let Some(latest) = change.new.or(change.old) else { return String::new() };
    let [old, new] =
        [change.old, change.new].map(|result| result.map_or_else(|| "absent".to_owned(), TestResult::outcome));
    let on =
        if names_adapter { format!(" on {} {}", latest.adapter.driver, latest.adapter.version) } else { String::new() };
    // A known failure's message starts with a line for its reason.
    let headline = |result: &TestResult| {
        let is_known = result.status == Status::KnownFailure && old == new;
        let later = result
            .later_failures
            .iter()
            .filter_map(|later| later.step)
            .map(|step| format!(", and {}", result.step_names.label(step)));
        Some(result.message.lines().nth(is_known.into())?.to_owned() + &later.collect::<String>())
    };
    let why = match [change.old, change.new].map(|result| result.and_then(headline)) {
        [Some(before), Some(now)] if old == new && before != now => format!(" (was: {before}; now: {now})"),
        [_, now] => now.map(|line| format!(" ({line})")).unwrap_or_default(),
    };
    let what = change.speed.as_ref().map_or_else(|| format!("{old} -> {new}{why}"), ToString::to_string);
    printable(&format!("  {}{on}: {what}", latest.name)).replace('\n', "\\n")
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<TestResult>, String> {
    let is_json = |file: &Path| has_extension(file, "json");
    let mut tests = Vec::new();
    for path in paths {
        let files = if path.is_dir() { files_in(path, is_json)? } else { vec![path.clone()] };
        if files.is_empty() {
            return Err(format!("there is no .json file in {}", path.display()));
        }
        for file in files {
            tests.extend(
                read(&file).map_err(|cause| format!("cannot read the results in {}: {cause}", file.display()))?,
            );
        }
    }
    Ok(tests)
}

fn read(file: &Path) -> Result<Vec<TestResult>, Box<dyn std::error::Error>> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    if file.metadata()?.len() > MAX_BYTES {
        return Err(format!("the file is larger than the limit of {} GiB", MAX_BYTES >> 30).into());
    }
    let text = std::fs::read_to_string(file)?;
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str::<Header>(text)?.format {
        FORMAT => Ok(serde_json::from_str::<Results>(text)?.tests),
        other => Err(format!("they are in format {other}; upgrade shadecheck, which reads format {FORMAT}").into()),
    }
}
