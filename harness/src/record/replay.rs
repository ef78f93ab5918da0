//! Running each new case once, and finding the likely cause where it does not give what the program got.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use shadecheck_instrument::Check;
use shadecheck_runner::{Options, Outcome, Symptom, Test};

use crate::discover::parent;
use crate::report::headline;
use crate::supervisor::Supervisor;
use crate::worker::WorkerSetup;

pub struct Replayer {
    driver: Option<PathBuf>,
    scratch: PathBuf,
    /// By the name of the adapter that the program used.
    started: Vec<(String, Result<Supervisor, String>)>,
}

pub enum Replay {
    Passes,
    /// With what happened, and perhaps why.
    Fails(String),
    NotRun(String),
    /// The dispatch is one that a case cannot say.
    Invalid(String),
}

impl Replayer {
    pub fn new(driver: Option<&Path>, scratch: &Path) -> Self {
        Self { driver: driver.map(Path::to_owned), scratch: scratch.to_owned(), started: Vec::new() }
    }

    pub fn replay(&mut self, case: &Path, adapter: &str, has_atomics: bool) -> Replay {
        self.try_to_replay(case, adapter, has_atomics).unwrap_or_else(Replay::NotRun)
    }

    fn try_to_replay(&mut self, case: &Path, adapter: &str, has_atomics: bool) -> Result<Replay, String> {
        let test = Test::all_in(case, parent(case)).map_err(|error| error.to_string())?.swap_remove(0);
        let mut options = Options {
            scratch: Some(self.scratch.clone()),
            checks: Some(BTreeSet::new()),
            // What this machine lacks is no fault of the case's.
            tools_are_optional: true,
            allow_unchecked: true,
            ..Options::default()
        };
        let supervisor = self.supervisor(adapter)?;
        let failure = match supervisor.attempt_once(&test, &options)?.verdict.outcome {
            Outcome::Pass => return Ok(Replay::Passes),
            Outcome::Skip(why) => return Err(why),
            Outcome::Fail(failure) => failure,
        };
        let what = headline(&failure);
        match failure.symptom {
            Symptom::Invalid | Symptom::Compile => return Ok(Replay::Invalid(what)),
            Symptom::Mismatch => {}
            _ => return Ok(Replay::Fails(what)),
        }
        options.checks = Some(Check::defaults());
        let faults: BTreeSet<&str> =
            supervisor.attempt_once(&test, &options)?.faults().map(|record| record.kind.name()).collect();
        let cause = match Vec::from_iter(faults).join(", ") {
            faults if !faults.is_empty() => format!("the shader's own fault: the checks find {faults}"),
            _ if has_atomics => "the order of its atomics".to_owned(),
            _ => "not known: the checks find nothing, and it has no atomics. It may depend on state that a case does not hold".to_owned(),
        };
        Ok(Replay::Fails(format!("{what}\nthe likely cause is {cause}")))
    }

    fn supervisor(&mut self, adapter: &str) -> Result<&Supervisor, String> {
        let position = self.started.iter().position(|(own, _)| own == adapter).unwrap_or_else(|| {
            let setup = WorkerSetup::of_driver(self.driver.as_deref(), Some(adapter.to_owned()));
            self.started.push((adapter.to_owned(), setup.and_then(|setup| Supervisor::start(setup, 1, &self.scratch))));
            self.started.len() - 1
        });
        self.started[position].1.as_ref().map_err(Clone::clone)
    }
}
