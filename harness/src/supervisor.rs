//! The workers of one adapter, and finding out whom to blame when one is lost.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};

use shadecheck_instrument::Check;
use shadecheck_runner::{
    Adapter, Failure, Heading, KnownFailure, Named, Options, Outcome, ReportedRecord, StepDependencies, Symptom, Test,
    Verdict, describe_failed_tool,
};

use crate::interrupt::is_interrupted;
use crate::worker::{Ending, Exit, Progress, Worker, WorkerSetup, note_output};

/// A device that cannot pass this can tell nothing about any test.
const HEALTH_CHECK: &str = "
checks = []
shader.main.wgsl = '@group(0) @binding(0) var<storage, read_write> n: u32; @compute @workgroup_size(1) fn main() { n = 1; }'
buffer.n = {}
step = [{ dispatch = [1], expect.n.equals = 1 }]
";

/// How often a worker may fail to start, one time after another, before the run is given up.
const STARTS: usize = 3;
/// The same for workers that something else kills, which says nothing of the driver.
const KILLED_STARTS: usize = 20;

pub struct Supervisor {
    pub setup: WorkerSetup,
    pub adapter: Adapter,
    idle: Mutex<Vec<Worker>>,
    /// Shared while a test runs; held alone to run one with the others paused.
    turn: RwLock<()>,
    losses: Mutex<Losses>,
    /// Why no more tests can run.
    broken: OnceLock<String>,
    health_check: PathBuf,
}

/// One go at a test.
#[derive(Default)]
pub struct Attempt {
    /// Absent if the case could not be read.
    pub heading: Option<Heading>,
    pub verdict: Verdict,
    /// How the worker ended, if it died.
    pub exit: Option<Exit>,
    pub unrepeated: Option<Unrepeated>,
    /// The path of each compiler and tool that was run, by its name.
    pub programs_run: BTreeMap<String, PathBuf>,
    /// One for each step, if a known failure applies.
    pub dependencies: Vec<StepDependencies>,
    /// The known failure that covers the verdict's failure, once that has been decided.
    pub known: Option<KnownFailure>,
    /// The failures of later steps, which are known too.
    pub later_failures: Vec<Failure>,
}

/// A failure that came first, and did not come again.
pub struct Unrepeated {
    pub failure: Failure,
    /// Whether the worker was killed from outside, or another test has answered for the lost device.
    pub is_anothers_doing: bool,
}

/// The tests that lost their devices at about one time, as all do that are running when a GPU is reset.
#[derive(Default)]
struct Losses {
    /// Those that have not run again yet.
    unconfirmed: usize,
    /// Whether one of them has lost it again.
    has_culprit: bool,
}

impl Losses {
    /// Notes how a second attempt went. One of the tests has to fail, so if none repeats, the last is not excused.
    fn is_anothers_doing(&mut self, has_repeated: bool) -> bool {
        self.unconfirmed -= 1;
        let is_excused = self.has_culprit || self.unconfirmed > 0;
        self.has_culprit = self.unconfirmed > 0 && (self.has_culprit || has_repeated);
        is_excused
    }
}

impl Attempt {
    pub fn failure(&self) -> Option<&Failure> {
        match &self.verdict.outcome {
            Outcome::Fail(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn known_failures(&self) -> &[KnownFailure] {
        self.heading.as_ref().map_or(&[], |heading| &heading.known_failures)
    }

    /// What the checked run recorded, but for prints.
    pub fn faults(&self) -> impl Iterator<Item = &ReportedRecord> {
        self.verdict.records.iter().filter(|record| record.kind != Check::Print)
    }

    pub fn symptom(&self) -> Option<Symptom> {
        self.failure().map(|failure| failure.symptom)
    }
}

impl Supervisor {
    /// Starts `workers` workers, and waits for the first. `scratch` is a folder of this run's own.
    pub fn start(setup: WorkerSetup, workers: usize, scratch: &std::path::Path) -> Result<Self, String> {
        let mut idle = (1..workers).map(|_| setup.start()).collect::<Result<Vec<_>, _>>()?;
        let (worker, adapter) = fresh_worker(&setup)?;
        idle.push(worker);
        let health_check = scratch.join("health-check.toml");
        Ok(Self {
            setup,
            adapter,
            idle: Mutex::new(idle),
            turn: RwLock::default(),
            losses: Mutex::default(),
            broken: OnceLock::new(),
            health_check,
        })
    }

    /// Runs a test, and again in a fresh worker if that ended badly: the worker may have been
    /// harmed by an earlier test, or its device by another worker's. An error says why it was not run.
    pub fn attempt(&self, test: &Test, options: &Options) -> Result<Attempt, String> {
        self.confirmed_attempt(Self::any_worker, test, options)
    }

    fn confirmed_attempt(
        &self,
        first_worker: fn(&Self) -> Result<Worker, String>,
        test: &Test,
        options: &Options,
    ) -> Result<Attempt, String> {
        let shared = self.turn.read().unwrap_or_else(PoisonError::into_inner);
        let worker = first_worker(self)?;
        let was_used = worker.was_used;
        let first = self.attempt_in(worker, test, options)?;
        let losses = || self.losses.lock().unwrap_or_else(PoisonError::into_inner);
        let mut is_anothers_doing = first.exit.is_some_and(Exit::was_killed);
        let mut second = match first.symptom() {
            Some(Symptom::Crash) => self.attempt_in(self.new_worker()?, test, options)?,
            // Earlier tests may have left the memory in use.
            Some(Symptom::OutOfMemory) if was_used => return self.attempt_in(self.new_worker()?, test, options),
            Some(Symptom::DeviceLost) => {
                losses().unconfirmed += 1;
                drop(shared);
                let _alone = self.turn.write().unwrap_or_else(PoisonError::into_inner);
                self.dismiss();
                let second = self.healthy_worker().and_then(|worker| self.attempt_in(worker, test, options));
                let has_repeated = !second.as_ref().is_ok_and(|second| second.symptom() != first.symptom());
                is_anothers_doing = losses().is_anothers_doing(has_repeated);
                let Ok(second) = second else { return Ok(first) };
                if has_repeated {
                    _ = self.healthy_worker();
                }
                second
            }
            _ => return Ok(first),
        };
        // A fault that depends on scheduling is no less a fault.
        if first.faults().next().is_some() && second.faults().next().is_none() {
            return Ok(first);
        }
        // A worker that died before it had read the case says nothing about the case.
        if second.symptom() != first.symptom() && first.heading.is_some() {
            second.unrepeated = first.failure().cloned().map(|failure| Unrepeated { failure, is_anothers_doing });
        }
        Ok(second)
    }

    /// An [`Self::attempt`] that no earlier test can have influenced.
    pub fn attempt_afresh(&self, test: &Test, options: &Options) -> Result<Attempt, String> {
        self.confirmed_attempt(Self::new_worker, test, options)
    }

    /// Runs a test, and takes a crash at its word.
    pub fn attempt_once(&self, test: &Test, options: &Options) -> Result<Attempt, String> {
        self.attempt_in(self.any_worker()?, test, options)
    }

    fn attempt_in(&self, mut worker: Worker, test: &Test, options: &Options) -> Result<Attempt, String> {
        let mut progress = Progress::default();
        let ended = worker.run(test, options, &mut |phase| progress.follow(phase));
        let exit = if let Err(Ending::Died { exit, .. }) = ended { Some(exit) } else { None };
        let mut verdict = match ended {
            Ok(verdict) => verdict,
            Err(ending) => {
                let mut verdict = progress.verdict_on(ending).ok_or(INTERRUPTED)?;
                if let Outcome::Fail(failure) = &mut verdict.outcome {
                    describe_failed_tool(failure, test, options);
                }
                verdict
            }
        };
        let Progress { heading, dependencies, translated, programs_run, .. } = progress;
        if let Outcome::Fail(failure) = &mut verdict.outcome
            && failure.run.is_some_and(|run| translated.contains(&run))
            && failure.symptom != Symptom::Invalid
        {
            let backend = self.adapter.backend.name();
            failure.note(&format!("naga translated this run's code from SPIR-V for {backend}, which may be the cause"));
        }
        match &mut verdict.outcome {
            Outcome::Fail(failure)
                if matches!(
                    failure.symptom,
                    Symptom::Crash | Symptom::Timeout | Symptom::DeviceLost | Symptom::Pipeline | Symptom::OutOfMemory
                ) =>
            {
                note_output(failure, &worker.take_output());
            }
            _ if worker.has_ended() => {}
            _ => self.take_back(worker),
        }
        Ok(Attempt { heading, verdict, exit, programs_run, dependencies, ..Attempt::default() })
    }

    pub fn take_back(&self, worker: Worker) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(worker);
    }

    /// An idle one, or else a new one.
    pub fn any_worker(&self) -> Result<Worker, String> {
        self.require_usable()?;
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        idle.and_then(|mut worker| worker.adapter().is_ok_and(|adapter| adapter == self.adapter).then_some(worker))
            .map_or_else(|| self.new_worker(), Ok)
    }

    fn new_worker(&self) -> Result<Worker, String> {
        self.require_usable()?;
        match fresh_worker(&self.setup) {
            Ok((worker, adapter)) if adapter == self.adapter => Ok(worker),
            Ok((_, other)) => Err(self.give_up(format!("the adapter is gone, and {other} came in its place"))),
            Err(_) if is_interrupted() => Err(INTERRUPTED.to_owned()),
            Err(message) => Err(self.give_up(message)),
        }
    }

    fn healthy_worker(&self) -> Result<Worker, String> {
        let mut worker = self.new_worker()?;
        let path = &self.health_check;
        let tests = std::fs::write(path, HEALTH_CHECK).and_then(|()| Test::all_in(path, crate::discover::parent(path)));
        let verdict = tests.ok().and_then(|tests| worker.run(tests.first()?, &Options::default(), &mut drop).ok());
        match verdict.map(|verdict| verdict.outcome) {
            Some(Outcome::Pass) => Ok(worker),
            _ => Err(self.give_up("the device was lost, and cannot run a trivial shader since".to_owned())),
        }
    }

    fn require_usable(&self) -> Result<(), String> {
        match self.broken.get() {
            _ if is_interrupted() => Err(INTERRUPTED.to_owned()),
            Some(reason) => Err(reason.clone()),
            None => Ok(()),
        }
    }

    fn give_up(&self, reason: String) -> String {
        self.broken.get_or_init(|| reason).clone()
    }

    /// Ends the workers that are not running a test.
    pub fn dismiss(&self) {
        // Taken out first, so that the list is not locked while they end.
        let idle = std::mem::take(&mut *self.idle.lock().unwrap_or_else(PoisonError::into_inner));
        drop(idle);
    }
}

pub const INTERRUPTED: &str = "the run was interrupted";

fn fresh_worker(setup: &WorkerSetup) -> Result<(Worker, Adapter), String> {
    let open = |mut worker: Worker| worker.adapter().map(|adapter| (worker, adapter));
    let mut tries = 0;
    loop {
        tries += 1;
        match setup.start().and_then(open) {
            Err(cause) if !is_interrupted() && tries < if cause.was_killed() { KILLED_STARTS } else { STARTS } => {}
            result => return Ok(result?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_tests_that_lose_the_device_together_one_is_not_excused() {
        let excused = |repeats: &[bool]| {
            let mut losses = Losses { unconfirmed: repeats.len(), ..Losses::default() };
            repeats.iter().map(|&again| losses.is_anothers_doing(again) && !again).collect::<Vec<_>>()
        };
        assert_eq!(excused(&[false]), [false]);
        assert_eq!(excused(&[false, false]), [true, false]);
        assert_eq!(excused(&[true, false, false]), [false, true, true]);
        assert_eq!(excused(&[false, true]), [true, false]);
    }
}
