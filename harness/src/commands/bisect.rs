//! `shadecheck bisect`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use shadecheck_runner::{Options, Test, Tool};

use super::say;
use crate::bisect::{
    Candidate, Comparison, Search, SearchResult, SpeedOptions, Trial, TrialOptions, Untimed, passes_of,
};
use crate::discover::{parent, tests_of};
use crate::interrupt;
use crate::options::folder;
use crate::report::printable;
use crate::worker::WorkerSetup;

#[derive(Args)]
pub struct Bisect {
    #[command(flatten)]
    options: TrialOptions,
    /// The drivers' manifests, oldest first; or the one driver for --tools or --passes
    #[arg(long, num_args = 1.., value_name = "ICD.json")]
    driver: Vec<PathBuf>,
    /// Folders of compilers and SPIRV-Tools, oldest first; or the one folder for --driver or --passes
    #[arg(long, env = "SHADECHECK_TOOLS", num_args = 1.., value_name = "FOLDER", value_parser = folder)]
    tools: Vec<PathBuf>,
    /// Find the first pass of spirv-opt with which the result changes
    #[arg(long)]
    passes: bool,
    #[command(flatten)]
    speed: SpeedOptions,
}

/// What a search has come to.
struct Finding {
    result: SearchResult,
    /// An end of the row that could not tell.
    mute_end: Option<usize>,
    /// How a change of speed is put into words.
    change_of_speed: Option<String>,
}

impl Bisect {
    pub fn run(self) -> Result<ExitCode, String> {
        let is_about_speed = self.options.looks_for_slowness()?;
        if !is_about_speed {
            self.speed.require_unused()?;
        }
        self.driver.iter().try_for_each(|driver| WorkerSetup::of_driver(Some(driver), None).map(drop))?;
        let tests = tests_of(&self.options.case)?;
        interrupt::watch(|| {});
        let row = self.row(&tests)?;
        let finding = if is_about_speed { self.search_by_speed(&row, &tests) } else { self.search(&row, &tests) }?;
        conclude(&row, finding, is_about_speed)
    }

    fn row(&self, tests: &[Test]) -> Result<Vec<Candidate>, String> {
        let (driver, tools) = (self.driver.first(), self.tools.first());
        match (self.driver.len() > 1, self.tools.len() > 1, self.passes) {
            (true, false, false) => Ok(self.driver.iter().map(|own| Candidate::of_driver(own, tools)).collect()),
            (false, true, false) => Ok(self.tools.iter().map(|own| Candidate::of_tools(own, driver)).collect()),
            (false, false, true) => self.row_of_passes(
                Candidate { driver: driver.cloned(), tools: tools.cloned(), ..Candidate::default() },
                tests,
            ),
            (false, false, false) => {
                Err("give at least two drivers or two folders of --tools, oldest first, or else --passes".to_owned())
            }
            _ => Err("bisect one thing at a time: several drivers, several folders of --tools, or --passes".to_owned()),
        }
    }

    /// The first has no pass, and each has one more than that before it.
    fn row_of_passes(&self, side: Candidate, tests: &[Test]) -> Result<Vec<Candidate>, String> {
        let level = self.options.level_of(&side, tests)?;
        let flag = level.flag().ok_or("the case is not optimised; give --optimize performance, or size")?;
        let options = Options { tools: side.tools.clone(), ..Options::default() };
        let program = Tool::SpirvOpt.path(parent(&tests[0].path), &options).ok_or("spirv-opt was not found")?;
        let passes = passes_of(&program, flag)?;
        say(printable(&format!("{} {flag} has {} passes", program.display(), passes.len())));
        Ok((0..=passes.len()).map(|count| side.with_passes(&passes, count)).collect())
    }

    fn search(&self, row: &[Candidate], tests: &[Test]) -> Result<Finding, String> {
        let mut search = Search::new(row.len());
        let mut trials = BTreeMap::new();
        let mut unsaid = Vec::new();
        let mut is_blamed = false;
        while let Some(next) = search.next() {
            let trial = self.options.try_on(&row[next], tests)?;
            search.tell(next, trial.is_bad());
            if let Some(blame) = trial.blame_on_the_shader().filter(|_| !is_blamed) {
                is_blamed = true;
                say(blame);
            }
            unsaid.push(trial.describe(&row[next]));
            unsaid.extend(same_library_note(row, &trial, &trials).filter(|_| self.driver.len() > 1));
            // Held back, so that a fault that either end finds in the shader is said first.
            if search.has_both_ends() || search.next().is_none() {
                unsaid.drain(..).for_each(say);
            }
            trials.insert(next, trial);
        }
        let is_mute = |end: &usize| trials.get(end).is_some_and(|trial| trial.is_bad().is_none());
        let mute_end = [0, row.len() - 1].into_iter().find(is_mute);
        Ok(Finding { result: search.found(), mute_end, change_of_speed: None })
    }

    fn search_by_speed(&self, row: &[Candidate], tests: &[Test]) -> Result<Finding, String> {
        let (parts, limit) = (self.speed.parts(&row[0]), self.speed.limit());
        let mut finding = Finding { result: SearchResult::TooFew, mute_end: None, change_of_speed: None };
        let (mut first, mut last) = (0, row.len() - 1);
        let ends = loop {
            if first == last {
                return Ok(finding);
            }
            let is_settled = |so_far: &Comparison| so_far.greatest_change(&parts, limit).is_some();
            match self.options.compare([&row[first], &row[last]], tests, is_settled)? {
                Ok(comparison) => break comparison,
                Err(untimed @ Untimed { is_the_reference, .. }) => {
                    let mute = if is_the_reference { first } else { last };
                    say(untimed.describe(&row[mute]));
                    finding.mute_end.get_or_insert(mute);
                    if is_the_reference { first += 1 } else { last -= 1 }
                }
            }
        };
        say(ends.describe([&row[first], &row[last]], &parts));
        let too_noisy = format!(
            "cannot tell whether the ends differ by {limit} times; give another --slower-by, or more rounds with --repeat"
        );
        let Some(part) = ends.greatest_change(&parts, limit).ok_or(too_noisy)? else {
            return Ok(Finding { result: SearchResult::Same { is_bad: false }, ..finding });
        };

        let ratio = ends.ratio(part).estimate;
        let is_break = ratio > 1.0;
        let (faster, gap) = if is_break { (&row[first], ratio) } else { (&row[last], ratio.recip()) };
        let mut search = Search::new(row.len());
        search.tell(first, Some(!is_break));
        search.tell(last, Some(is_break));
        while let Some(next) = search.next() {
            // It is bad if it is nearer to the slower end.
            let is_bad = |so_far: &Comparison| so_far.is_slower(&[part], gap.sqrt());
            let answer = match self.options.compare([faster, &row[next]], tests, |so_far| is_bad(so_far).is_some())? {
                Ok(comparison) => {
                    say(comparison.verdict(is_bad(&comparison), [faster, &row[next]], &[part]));
                    is_bad(&comparison)
                }
                Err(untimed) => {
                    say(untimed.describe(if untimed.is_the_reference { faster } else { &row[next] }));
                    None
                }
            };
            search.tell(next, answer);
        }
        let change = format!("{part} became {gap:.1} times as {}", if is_break { "slow" } else { "fast" });
        Ok(Finding { result: search.found(), change_of_speed: Some(change), ..finding })
    }
}

/// A manifest that names its library without a path gets the system's.
fn same_library_note(row: &[Candidate], trial: &Trial, earlier: &BTreeMap<usize, Trial>) -> Option<String> {
    let library =
        |trial: &Trial| trial.adapter.as_ref().map(|adapter| adapter.library.clone()).filter(|path| !path.is_empty());
    let own = library(trial)?;
    let (other, _) = earlier.iter().find(|(_, other)| library(other).as_ref() == Some(&own))?;
    Some(format!("  warning: {} loaded this same library", row[*other].name))
}

fn conclude(row: &[Candidate], finding: Finding, is_about_speed: bool) -> Result<ExitCode, String> {
    match (finding.result, finding.mute_end) {
        (SearchResult::TooFew, _) => Err("fewer than two could tell".to_owned()),
        (SearchResult::Same { .. }, Some(end)) => {
            Err(format!("those that could tell are alike, but {} could not", row[end].name))
        }
        (SearchResult::Same { is_bad }, None) => {
            say(match is_bad {
                _ if is_about_speed => "no change: both ends are as fast",
                true => "no change: both ends are bad",
                false => "no change: both ends are good; for a failure that comes and goes, add --repeat",
            });
            Ok(ExitCode::FAILURE)
        }
        (SearchResult::Change { before, after, is_break }, _) => {
            let of_result = || format!("the case {}", if is_break { "broke" } else { "was fixed" });
            say(format!("{} after {}", finding.change_of_speed.unwrap_or_else(of_result), row[before].name));
            for mute in &row[before + 1..after] {
                say(format!("the change may already be in {}, which could not tell", mute.name));
            }
            if let Some(flags) = &row[after].passes {
                say(printable(&format!("the passes so far: spirv-opt {}", flags.join(" "))));
            }
            say(format!("first changed: {}", row[after].name));
            Ok(ExitCode::SUCCESS)
        }
    }
}
