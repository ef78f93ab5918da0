//! The workers of one adapter, and finding out whom to blame when one is lost.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};

use shadecheck_instrument::Check;
use shadecheck_runner::{
    Adapter, Failure, Fault, Heading, KnownFailure, Named, Options, Outcome, Phase, ReportedRecord, Run, Symptom, Test,
    Verdict,
};

use crate::interrupt::is_interrupted;
use crate::worker::{Ending, Exit, Worker, WorkerSetup};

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
    /// Why no more tests can run.
    broken: OnceLock<String>,
    health_check: PathBuf,
}

/// One go at a test.
pub struct Attempt {
    /// Absent if the case could not be read.
    pub heading: Option<Heading>,
    pub verdict: Verdict,
    /// How the worker ended, if it died.
    pub exit: Option<Exit>,
    /// A crash or a lost device that came first, and did not repeat.
    pub unrepeated: Option<Failure>,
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

    pub fn known(&self, symptom: Symptom) -> Option<&KnownFailure> {
        self.known_failures().iter().find(|known| known.symptoms.contains(&symptom))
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
        let first = self.attempt_in(first_worker(self)?, test, options)?;
        let mut second = match first.symptom() {
            Some(Symptom::Crash) => self.attempt_in(self.new_worker()?, test, options)?,
            Some(Symptom::DeviceLost) => {
                drop(shared);
                let _alone = self.turn.write().unwrap_or_else(PoisonError::into_inner);
                self.idle.lock().unwrap_or_else(PoisonError::into_inner).clear();
                let Ok(second) = self.healthy_worker().and_then(|worker| self.attempt_in(worker, test, options)) else {
                    return Ok(first);
                };
                if second.symptom() == Some(Symptom::DeviceLost) {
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
            second.unrepeated = first.failure().cloned();
        }
        Ok(second)
    }

    /// An [`Self::attempt`], but a driver that fails only on the checked form of a test fails no test.
    pub fn verdict(&self, test: &Test, options: &Options) -> Result<Attempt, String> {
        let mut attempt = self.attempt(test, options)?;
        let has_faults = attempt.faults().next().is_some();
        let Outcome::Fail(failure) = &mut attempt.verdict.outcome else { return Ok(attempt) };
        let is_killed = attempt.exit.is_some_and(Exit::was_killed);
        let what = match failure.symptom {
            _ if failure.run != Some(Run::Checked) || has_faults || is_killed => return Ok(attempt),
            Symptom::Crash => "crashes on",
            Symptom::Pipeline => "refuses",
            _ => return Ok(attempt),
        };
        let mut without_checks = options.clone();
        without_checks.checks_fail = Some(format!("the driver {what} the checked form"));
        // What an earlier test left in a worker can change how a driver's bug shows.
        let mut plain = self.confirmed_attempt(Self::new_worker, test, &without_checks)?;
        if plain.symptom() == Some(failure.symptom) {
            failure.note("the plain run fails in the same way, so the checks are not the cause");
            return Ok(attempt);
        }
        if let Outcome::Skip(_) = plain.verdict.outcome {
            failure.note("the case lists a fault, so it has no plain run to tell whether the checks are the cause");
            return Ok(attempt);
        }
        let warning = format!(
            "the driver {what} the checked form alone, so this is the plain run's verdict\n{}",
            failure.message
        );
        plain.verdict.warnings.push(warning);
        Ok(plain)
    }

    /// Runs a test, and takes a crash at its word.
    pub fn attempt_once(&self, test: &Test, options: &Options) -> Result<Attempt, String> {
        self.attempt_in(self.any_worker()?, test, options)
    }

    fn attempt_in(&self, mut worker: Worker, test: &Test, options: &Options) -> Result<Attempt, String> {
        let mut heading = None;
        let mut run = None;
        let mut step = None;
        let mut reference = None;
        let mut translated = Vec::new();
        let mut faults = Vec::new();
        let ended = worker.run(test, options, &mut |progress| match progress {
            Phase::Compiling(read) => heading = Some(read),
            Phase::Running(begun) => (run, step, reference) = (Some(begun), None, None),
            Phase::Computing(target) => (run, reference) = (None, Some(target)),
            Phase::Translated => translated.extend(run),
            Phase::Step(number) => step = Some(number),
            Phase::Preparing => (run, step) = (None, None),
            Phase::Faulted(of_step) => add_faults(&mut faults, of_step),
        });
        let exit = if let Err(Ending::Died { exit, .. }) = ended { Some(exit) } else { None };
        let mut verdict = ended.or_else(|ending| lost(ending, run, step, reference, faults))?;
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
                    Symptom::Crash | Symptom::Timeout | Symptom::DeviceLost | Symptom::Pipeline
                ) =>
            {
                note_output(failure, &worker.take_output());
            }
            _ => self.idle.lock().unwrap_or_else(PoisonError::into_inner).push(worker),
        }
        Ok(Attempt { heading, verdict, exit, unrepeated: None })
    }

    fn any_worker(&self) -> Result<Worker, String> {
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
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

/// The results file has them all.
const FAULTS_SHOWN: usize = 10;
const INTERRUPTED: &str = "the run was interrupted";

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

/// A later run of a step says more than an earlier one.
fn add_faults(faults: &mut Vec<Fault>, of_step: Vec<Fault>) {
    faults.retain(|earlier| of_step.iter().all(|fault| fault.record.step != earlier.record.step));
    faults.extend(of_step);
}

/// The verdict on a test whose worker gave none. `reference` is the target whose reference it was computing.
fn lost(
    ending: Ending,
    run: Option<Run>,
    step: Option<usize>,
    reference: Option<String>,
    faults: Vec<Fault>,
) -> Result<Verdict, String> {
    let phase = match (run, step) {
        (Some(run), Some(step)) => format!("in step {step} of the {} run", run.name()),
        (Some(run), None) => format!("as the {} run began", run.name()),
        (None, _) if let Some(target) = &reference => format!("while computing the reference of `{target}`"),
        (None, _) => "while compiling".to_owned(),
    };
    let (mut failure, output) = match ending {
        Ending::Interrupted => return Err(INTERRUPTED.to_owned()),
        Ending::Died { exit, output } => {
            let verb = if exit.was_killed() { "was killed" } else { "crashed" };
            let is_nagas = output.lines().any(|line| line.contains("panicked at") && line.contains("naga"));
            let verb = if is_nagas { "crashed in the compiler naga," } else { verb };
            (Failure::new(Symptom::Crash, format!("the worker {verb} {phase} ({exit})")), output)
        }
        Ending::TimedOut { after, output } => (
            Failure::new(Symptom::Timeout, format!("timeout: still running after {} s, {phase}", after.as_secs_f64())),
            output,
        ),
    };
    // A function that takes its worker down has failed, as a program can.
    if reference.is_some() && failure.symptom == Symptom::Crash {
        failure.symptom = Symptom::Invalid;
    }
    failure.run = run;
    failure.step = step;
    for Fault { record, excerpt, .. } in faults.iter().take(FAULTS_SHOWN) {
        failure.note(&format!("before that, step {} recorded {}", record.step, record.kind));
        failure.note(excerpt);
    }
    note_output(&mut failure, &output);
    let mut verdict = Verdict::default();
    verdict.records = faults.into_iter().map(|fault| fault.record).collect();
    verdict.outcome = Outcome::Fail(failure);
    Ok(verdict)
}

fn note_output(failure: &mut Failure, output: &str) {
    if !output.is_empty() {
        failure.note("the last output of the worker and its driver:");
        output.lines().for_each(|line| failure.note(&format!("  {line}")));
    }
}
