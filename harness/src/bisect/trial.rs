//! Whether a case is good or bad with one candidate. Known failures, retries and caches play no part.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use itertools::Itertools;
use shadecheck_runner::{Adapter, Failure, Named, Optimize, Outcome, ReportedRecord, Symptom, Test};

use super::candidate::{Candidate, Subject};
use crate::interrupt::is_interrupted;
use crate::nan_search;
use crate::options::{CaseOptions, OptimizeOption, folder, one_of};
use crate::report::{headline, library_note, printable};
use crate::session::scratch_folder;
use crate::side::Side;
use crate::supervisor::{Attempt, Supervisor};
use crate::worker::{Exit, WorkerSetup};

#[derive(Args)]
pub struct TrialOptions {
    /// The case file, or some of its tests: FILE::VARIANT, FILE::N=63
    pub case: PathBuf,
    /// What counts as bad, separated by commas, or else `slower` [default: any symptom, but among drivers not `compile`]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = sign)]
    symptom: Vec<Sign>,
    /// Of each driver's adapters, use the one whose name contains TEXT
    #[arg(long, env = "SHADECHECK_ADAPTER", value_name = "TEXT")]
    adapter: Option<String>,
    #[command(flatten)]
    pub(super) overrides: CaseOptions,
    #[command(flatten)]
    optimize: OptimizeOption,
}

/// What makes a candidate bad.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Failure(Symptom),
    Slower,
}

fn sign(text: &str) -> Result<Sign, String> {
    let all: Vec<Sign> = Symptom::OF_A_TEST.iter().copied().map(Sign::Failure).chain([Sign::Slower]).collect();
    one_of(text, &all, |sign| if let Sign::Failure(symptom) = sign { symptom.name() } else { "slower" })
}

/// A kill, or a compiler's crash or hang, is seldom the driver's doing. So it counts only if it repeats.
fn may_be_chance(attempt: &Attempt) -> bool {
    let is_the_compilers = |failure: &Failure| {
        matches!(failure.symptom, Symptom::Crash | Symptom::Timeout | Symptom::OutOfMemory) && failure.run.is_none()
    };
    attempt.exit.is_some_and(Exit::was_killed) || attempt.failure().is_some_and(is_the_compilers)
}

#[derive(Default)]
enum Answer {
    #[default]
    Good,
    Bad(Box<Failure>),
    CannotTell(String),
}

#[derive(Default)]
pub struct Trial {
    answer: Answer,
    pub adapter: Option<Adapter>,
    programs_used: BTreeSet<String>,
    faults: Vec<ReportedRecord>,
    /// Where a NaN is made that reaches the wrong value.
    nan_note: Option<String>,
}

impl TrialOptions {
    pub fn looks_for_slowness(&self) -> Result<bool, String> {
        match self.symptom.contains(&Sign::Slower) {
            true if self.symptom.len() > 1 => Err("`--symptom slower` goes with no other symptom".to_owned()),
            is_named => Ok(is_named),
        }
    }

    /// A worker for `candidate`, and the options that it runs tests with.
    pub(super) fn start(&self, candidate: &Candidate, scratch: &Path) -> Result<Side, String> {
        let tools = candidate.tools.as_ref().map(|tools| folder(&tools.to_string_lossy())).transpose()?;
        let mut options = self.overrides.for_runner(tools, self.optimize.level);
        options.optimizer_passes = candidate.passes.clone();
        options.scratch = Some(scratch.to_owned());
        // A driver with no room for the checks can still be told good or bad.
        options.allow_unchecked = true;
        let setup = WorkerSetup::of_driver(candidate.driver.as_deref(), self.adapter.clone())?;
        Ok(Side { supervisor: Supervisor::start(setup, 1, scratch)?.into(), options })
    }

    /// The one level at which `tests` are optimised, or none.
    pub fn level_of(&self, candidate: &Candidate, tests: &[Test]) -> Result<Optimize, String> {
        let options = self.overrides.for_runner(candidate.tools.clone(), self.optimize.level);
        let levels = tests.iter().map(|test| test.optimize(&options).map_err(|failure| failure.message));
        let mut levels = levels.filter(|level| *level != Ok(Optimize::None)).collect::<Result<Vec<_>, _>>()?;
        levels.dedup();
        match levels[..] {
            [] => Ok(Optimize::None),
            [only] => Ok(only),
            _ => Err("the case's tests have several levels; name one as FILE::VARIANT, or give --optimize".to_owned()),
        }
    }

    /// An error is one that no other candidate would mend.
    pub fn try_on(&self, candidate: &Candidate, tests: &[Test]) -> Result<Trial, String> {
        let scratch = scratch_folder()?;
        let mut trial = Trial::default();
        match self.start(candidate, scratch.path()) {
            Ok(side) => self.repeat(candidate, side, tests, &mut trial)?,
            Err(why) => trial.answer = Answer::CannotTell(why),
        }
        if let (Answer::Good | Answer::Bad(_), Err(why)) =
            (&trial.answer, candidate.require_its_tools(&trial.programs_used))
        {
            trial.answer = Answer::CannotTell(why);
        }
        if is_interrupted() { Err("interrupted".to_owned()) } else { Ok(trial) }
    }

    fn repeat(&self, candidate: &Candidate, side: Side, tests: &[Test], trial: &mut Trial) -> Result<(), String> {
        let Side { supervisor, mut options } = side;
        trial.adapter = Some(supervisor.adapter.clone());
        options.cache = options.scratch.clone();
        // Repeated here, so that another failure in one round does not hide the symptom in the next.
        let rounds = options.repeat.as_mut().map_or(1, |repeat| std::mem::replace(repeat, 1));
        for test in (0..rounds).flat_map(|_| tests) {
            let attempt = match supervisor.attempt_once(test, &options) {
                Ok(attempt) if may_be_chance(&attempt) => supervisor.attempt_once(test, &options),
                other => other,
            };
            let attempt = match attempt {
                Ok(attempt) => attempt,
                Err(why) => {
                    trial.answer = Answer::CannotTell(why);
                    break;
                }
            };
            trial.programs_used.extend(candidate.programs_used(&attempt));
            if trial.faults.is_empty() {
                trial.faults.extend(attempt.faults().cloned());
            }
            trial.answer = match attempt.verdict.outcome {
                Outcome::Pass => continue,
                Outcome::Skip(why) => Answer::CannotTell(
                    match test.name().strip_prefix(&format!("{}::", test.case)).filter(|_| tests.len() > 1) {
                        Some(variant) => {
                            format!("the variant `{variant}` is skipped, so name another as FILE::VARIANT: {why}")
                        }
                        None => format!("skipped: {why}"),
                    },
                ),
                Outcome::Fail(failure) if failure.symptom == Symptom::Invalid => return Err(failure.message),
                Outcome::Fail(failure) if self.is_bad(&failure, candidate.subject) => {
                    trial.nan_note = nan_search::note_on(&failure, test, &supervisor, &options);
                    Answer::Bad(Box::new(failure))
                }
                Outcome::Fail(other) => Answer::CannotTell(format!("{}: {}", other.symptom.name(), other.message)),
            };
            if trial.is_bad() == Some(true) {
                break;
            }
        }
        Ok(())
    }

    fn is_bad(&self, failure: &Failure, subject: Subject) -> bool {
        if self.symptom.is_empty() {
            failure.symptom != Symptom::Compile || subject != Subject::Driver
        } else {
            self.symptom.contains(&Sign::Failure(failure.symptom))
        }
    }
}

impl Trial {
    pub fn is_bad(&self) -> Option<bool> {
        match self.answer {
            Answer::Good => Some(false),
            Answer::Bad(_) => Some(true),
            Answer::CannotTell(_) => None,
        }
    }

    /// A warning, if the checked run recorded any fault.
    pub fn blame_on_the_shader(&self) -> Option<String> {
        let line = |fault: &ReportedRecord| match fault.place() {
            Some(place) => format!("  {} at {place}\n", fault.kind),
            None => format!("  {} in the shader `{}`\n", fault.kind, fault.shader),
        };
        let lines: String = self.faults.iter().map(line).dedup().take(10).collect();
        let advice = "  Mend that before blaming a driver or a compiler. To bisect the unchecked shader anyway, add --checks none.";
        (!lines.is_empty())
            .then(|| printable(&format!("the shader itself is at fault: the checked run recorded\n{lines}{advice}")))
    }

    pub fn describe(&self, candidate: &Candidate) -> String {
        let (word, why) = match &self.answer {
            Answer::Good => ("good", String::new()),
            Answer::Bad(failure) => {
                let nan_note = self.nan_note.as_ref().map(|note| format!("\n{note}")).unwrap_or_default();
                ("bad", format!("\n{}{nan_note}", headline(failure)))
            }
            Answer::CannotTell(why) => ("cannot tell", format!("\n{why}")),
        };
        let loaded = self.adapter.iter().filter(|_| candidate.subject == Subject::Driver);
        let loaded = loaded.map(|adapter| format!("loaded {}", library_note(adapter)));
        let used: String = loaded.chain(self.programs_used.iter().cloned()).map(|line| format!("\n{line}")).collect();
        printable(&format!("{word}: {}{used}{why}", candidate.name)).replace('\n', "\n  ")
    }
}
