//! Whether a case is good or bad on one driver. Known failures, retries and caches play no part.

use std::path::{Path, PathBuf};

use clap::Args;
use shadecheck_runner::{Adapter, Failure, Named, Outcome, ReportedRecord, Symptom, Test};

use crate::interrupt::is_interrupted;
use crate::nan_search;
use crate::options::{CaseOptions, one_of};
use crate::report::{headline, library_note, printable};
use crate::session::scratch_folder;
use crate::supervisor::{Attempt, Supervisor};
use crate::worker::{Exit, WorkerSetup};

#[derive(Args)]
pub struct TrialOptions {
    /// The case file, or some of its tests: FILE::VARIANT, FILE::N=63
    pub case: PathBuf,
    /// What counts as bad, separated by commas [default: any symptom but `compile`]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = symptom)]
    symptom: Vec<Symptom>,
    /// Of each driver's adapters, use the one whose name contains TEXT
    #[arg(long, env = "SHADECHECK_ADAPTER", value_name = "TEXT")]
    adapter: Option<String>,
    #[command(flatten)]
    overrides: CaseOptions,
}

fn symptom(text: &str) -> Result<Symptom, String> {
    one_of(text, Symptom::OF_A_TEST, Symptom::name)
}

/// A kill, or a compiler's crash or hang, is seldom the driver's doing. So it counts only if it repeats.
fn may_be_chance(attempt: &Attempt) -> bool {
    let is_the_compilers = |failure: &Failure| {
        matches!(failure.symptom, Symptom::Crash | Symptom::Timeout | Symptom::OutOfMemory) && failure.run.is_none()
    };
    attempt.exit.is_some_and(Exit::was_killed) || attempt.failure().is_some_and(is_the_compilers)
}

enum Answer {
    Good,
    Bad(Failure),
    CannotTell(String),
}

pub struct Trial {
    answer: Answer,
    pub adapter: Option<Adapter>,
    faults: Vec<ReportedRecord>,
    /// Where a NaN is made that reaches the wrong value.
    nan_note: Option<String>,
}

impl TrialOptions {
    /// An error is one that no other driver would mend.
    pub fn try_on(&self, driver: &Path, tests: &[Test]) -> Result<Trial, String> {
        let scratch = scratch_folder()?;
        let mut trial = Trial { answer: Answer::Good, adapter: None, faults: Vec::new(), nan_note: None };
        let started = WorkerSetup::of_driver(Some(driver), self.adapter.clone());
        match started.and_then(|setup| Supervisor::start(setup, 1, scratch.path())) {
            Ok(supervisor) => self.repeat(&supervisor, tests, scratch.path(), &mut trial)?,
            Err(why) => trial.answer = Answer::CannotTell(why),
        }
        if is_interrupted() { Err("interrupted".to_owned()) } else { Ok(trial) }
    }

    fn repeat(&self, supervisor: &Supervisor, tests: &[Test], scratch: &Path, trial: &mut Trial) -> Result<(), String> {
        trial.adapter = Some(supervisor.adapter.clone());
        let mut options = self.overrides.for_runner();
        options.scratch = Some(scratch.to_owned());
        options.cache = Some(scratch.to_owned());
        // A driver with no room for the checks can still be told good or bad.
        options.allow_unchecked = true;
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
                Outcome::Fail(failure) if self.is_bad(&failure) => {
                    trial.nan_note = nan_search::note_on(&failure, test, supervisor, &options);
                    Answer::Bad(failure)
                }
                Outcome::Fail(other) => Answer::CannotTell(format!("{}: {}", other.symptom.name(), other.message)),
            };
            if trial.is_bad() == Some(true) {
                break;
            }
        }
        Ok(())
    }

    fn is_bad(&self, failure: &Failure) -> bool {
        if self.symptom.is_empty() {
            failure.symptom != Symptom::Compile
        } else {
            self.symptom.contains(&failure.symptom)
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
        let line = |fault: &ReportedRecord| match fault.file.as_ref().zip(fault.file_line) {
            Some((file, line)) => format!("  {} at {}:{line}\n", fault.kind, file.display()),
            None => format!("  {} in the shader `{}`\n", fault.kind, fault.shader),
        };
        let mut lines: Vec<String> = self.faults.iter().map(line).collect();
        lines.dedup();
        let lines: String = lines.into_iter().take(10).collect();
        let advice = "  Mend that before blaming a driver. To bisect the unchecked shader anyway, add --checks none.";
        (!lines.is_empty())
            .then(|| printable(&format!("the shader itself is at fault: the checked run recorded\n{lines}{advice}")))
    }

    pub fn describe(&self, driver: &Path) -> String {
        let (word, why) = match &self.answer {
            Answer::Good => ("good", String::new()),
            Answer::Bad(failure) => {
                let nan_note = self.nan_note.as_ref().map(|note| format!("\n{note}")).unwrap_or_default();
                ("bad", format!("\n{}{nan_note}", headline(failure)))
            }
            Answer::CannotTell(why) => ("cannot tell", format!("\n{why}")),
        };
        let loaded =
            self.adapter.as_ref().map(|adapter| format!("\nloaded {}", library_note(adapter))).unwrap_or_default();
        printable(&format!("{word}: {}{loaded}{why}", driver.display())).replace('\n', "\n  ")
    }
}
