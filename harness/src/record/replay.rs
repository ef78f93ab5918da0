//! Running a case on the adapter that the program used: to see what lies between its steps, or whether it gives what the program got.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use shadecheck_instrument::Check;
use shadecheck_runner::explain::Participant;
use shadecheck_runner::{Failure, Options, Outcome, RecordedCase, Symptom, Test};

use crate::discover::parent;
use crate::explain::WorkerLink;
use crate::report::headline;
use crate::side::Side;
use crate::supervisor::Supervisor;
use crate::worker::WorkerSetup;

pub struct Replayer {
    driver: Option<PathBuf>,
    scratch: PathBuf,
    /// By the name of the adapter that the program used.
    started: BTreeMap<String, Result<Side, String>>,
}

pub enum Replay {
    Passes,
    /// With what happened, and perhaps why.
    Fails(String),
    NotRun(String),
    /// The work is one that a case cannot say.
    Invalid(String),
}

impl Replayer {
    pub fn new(driver: Option<&Path>, scratch: &Path) -> Self {
        Self { driver: driver.map(Path::to_owned), scratch: scratch.to_owned(), started: BTreeMap::new() }
    }

    /// The next case can be made meanwhile.
    pub fn start_replay(&mut self, case: &Path, adapter: &str, has_atomics: bool) -> JoinHandle<Replay> {
        let (case, side) = (case.to_owned(), self.side(adapter).cloned());
        std::thread::spawn(move || {
            side.and_then(|side| replay(&case, &side, has_atomics)).unwrap_or_else(Replay::NotRun)
        })
    }

    /// Gives `made` to `inspect` as a test that is run step by step. It is kept only in the temporary folder.
    pub fn play_back<T>(
        &mut self,
        made: &RecordedCase,
        adapter: &str,
        inspect: impl FnOnce(&Test, Participant) -> Result<T, Failure>,
    ) -> Result<T, String> {
        let unusable = |error: std::io::Error| format!("cannot use the temporary folder: {error}");
        let (folder, text) = (tempfile::tempdir_in(&self.scratch).map_err(unusable)?, made.text().into_bytes());
        let case = folder.path().join("case.toml");
        for (path, bytes) in
            made.files.iter().map(|(name, bytes)| (folder.path().join(name), bytes)).chain([(case.clone(), &text)])
        {
            std::fs::create_dir_all(parent(&path)).and_then(|()| std::fs::write(&path, bytes)).map_err(unusable)?;
        }
        let test = Test::all_in(&case, folder.path()).map_err(|error| error.to_string())?.swap_remove(0);
        let side = self.side(adapter)?;
        let earlier = side.options.scratch.replace(folder.path().to_owned());
        let link = WorkerLink::new(side, &test);
        let result = inspect(&test, Participant { options: &side.options, link: &link });
        if result.is_ok() {
            link.release()
        } else {
            drop(link)
        }
        side.options.scratch = earlier;
        result.map_err(|failure| format!("its replay failed: {}", headline(&failure)))
    }

    fn side(&mut self, adapter: &str) -> Result<&mut Side, String> {
        let side = self.started.entry(adapter.to_owned()).or_insert_with(|| {
            let setup = WorkerSetup::of_driver(self.driver.as_deref(), Some(adapter.to_owned()));
            // The driver has just compiled these shaders for the program.
            let start = |setup| Supervisor::start(WorkerSetup { keeps_driver_cache: true, ..setup }, 1, &self.scratch);
            let supervisor = setup.and_then(start)?.into();
            Ok(Side { supervisor, options: replay_options(&self.scratch) })
        });
        side.as_mut().map_err(|why| why.clone())
    }
}

fn replay(case: &Path, side: &Side, has_atomics: bool) -> Result<Replay, String> {
    let test = Test::all_in(case, parent(case)).map_err(|error| error.to_string())?.swap_remove(0);
    let failure = match side.attempt_once(&test)?.verdict.outcome {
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
    let checked = side.with(|options| options.checks = Some(Check::defaults())).attempt_once(&test)?;
    let faults: BTreeSet<&str> = checked.faults().map(|record| record.kind.name()).collect();
    let cause = match Vec::from_iter(faults).join(", ") {
        faults if !faults.is_empty() => format!("the shader's own fault: the checks find {faults}"),
        _ if has_atomics => "the order of its atomics".to_owned(),
        _ => "not known: the checks find nothing, and it has no atomics. It may depend on state that a case does not hold".to_owned(),
    };
    Ok(Replay::Fails(format!("{what}\nthe likely cause is {cause}")))
}

pub fn replay_options(scratch: &Path) -> Options {
    Options {
        scratch: Some(scratch.to_owned()),
        cache: Some(scratch.to_owned()),
        checks: Some(BTreeSet::new()),
        // What this machine lacks is no fault of the case's.
        tools_are_optional: true,
        allow_unchecked: true,
        ..Options::default()
    }
}
