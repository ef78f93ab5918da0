//! `shadecheck bisect`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::say;
use crate::bisect::{Search, SearchResult, Trial, TrialOptions};
use crate::discover::tests_of;
use crate::interrupt;
use crate::report::printable;
use crate::worker::WorkerSetup;

#[derive(Args)]
pub struct Bisect {
    #[command(flatten)]
    options: TrialOptions,
    /// The drivers' manifests, oldest first; at least two
    #[arg(long, required = true, num_args = 1.., value_name = "ICD.json")]
    driver: Vec<PathBuf>,
}

impl Bisect {
    pub fn run(self) -> Result<ExitCode, String> {
        if self.driver.len() < 2 {
            return Err("give at least two drivers, oldest first".to_owned());
        }
        self.driver.iter().try_for_each(|driver| WorkerSetup::of_driver(Some(driver), None).map(drop))?;
        let tests = tests_of(&self.options.case)?;
        interrupt::watch(|| {});
        let mut search = Search::new(self.driver.len());
        let mut trials = BTreeMap::new();
        let mut unsaid = Vec::new();
        let mut is_blamed = false;
        while let Some(next) = search.next() {
            let trial = self.options.try_on(&self.driver[next], &tests)?;
            search.tell(next, trial.is_bad());
            if let Some(blame) = trial.blame_on_the_shader().filter(|_| !is_blamed) {
                is_blamed = true;
                say(blame);
            }
            unsaid.push(trial.describe(&self.driver[next]));
            unsaid.extend(self.same_library_note(&trial, &trials));
            // Held back, so that a fault that either end finds in the shader is said first.
            if search.has_both_ends() || search.next().is_none() {
                unsaid.drain(..).for_each(say);
            }
            trials.insert(next, trial);
        }
        let is_mute = |end: &usize| trials.get(end).is_some_and(|trial| trial.is_bad().is_none());
        match (search.found(), [0, self.driver.len() - 1].into_iter().find(is_mute)) {
            (SearchResult::Same { .. }, Some(end)) => {
                Err(format!("the drivers that could tell are alike, but {} could not", self.name(end)))
            }
            (found, _) => self.conclude(found),
        }
    }

    /// A manifest that names its library without a path gets the system's.
    fn same_library_note(&self, trial: &Trial, earlier: &BTreeMap<usize, Trial>) -> Option<String> {
        let library = |trial: &Trial| {
            trial.adapter.as_ref().map(|adapter| adapter.library.clone()).filter(|path| !path.is_empty())
        };
        let own = library(trial)?;
        let (other, _) = earlier.iter().find(|(_, other)| library(other).as_ref() == Some(&own))?;
        Some(format!("  warning: {} loaded this same library", self.name(*other)))
    }

    fn name(&self, driver: usize) -> String {
        printable(&self.driver[driver].to_string_lossy())
    }

    fn conclude(&self, found: SearchResult) -> Result<ExitCode, String> {
        match found {
            SearchResult::TooFew => Err("fewer than two drivers could tell".to_owned()),
            SearchResult::Same { is_bad } => {
                let hint = if is_bad { "" } else { "; for a failure that comes and goes, add --repeat" };
                say(format!("no change: both ends are {}{hint}", if is_bad { "bad" } else { "good" }));
                Ok(ExitCode::FAILURE)
            }
            SearchResult::Change { before, after, is_break } => {
                say(format!("the case {} after {}", if is_break { "broke" } else { "was fixed" }, self.name(before)));
                (before + 1..after).for_each(|mute| {
                    say(format!("the change may already be in {}, which could not tell", self.name(mute)))
                });
                say(format!("first changed: {}", self.name(after)));
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
