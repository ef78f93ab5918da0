//! Whether a candidate still shows the bug, and only the bug.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use shadecheck_instrument::Check;
use shadecheck_runner::{Failure, Options, Outcome, SETTINGS_FILE, Symptom, Test, Tool, ToolStatus};
use tempfile::TempDir;

use super::Candidate;
use super::candidate::{CASE_FILE, EXPECTED_FOLDER, settings};
use crate::supervisor::{Attempt, Supervisor};
use crate::worker::Exit;

pub struct Oracle {
    pub bad: Supervisor,
    pub good: Option<Supervisor>,
    pub original: Failure,
    /// For a crash, what ended the worker: another signal is another bug.
    pub original_exit: Option<Exit>,
    /// Whether the bug shows without checks. Then it must go on doing so.
    pub is_plain: bool,
    /// Whether its loops end within the first loop limit. Then no time is spent on candidates whose loops do not.
    pub has_short_loops: bool,
    pub tools: BTreeMap<Tool, PathBuf>,
    pub scratch: TempDir,
}

/// How a candidate fails, and the golden files that the good driver made; or why it will not do.
type Judgement = Result<(Failure, BTreeMap<String, Vec<u8>>), String>;

impl Oracle {
    /// The tools that a case in `folder` would use.
    pub fn tools_for(folder: &Path, options: &Options) -> BTreeMap<Tool, PathBuf> {
        let found = |tool: Tool| match tool.status(folder, options) {
            Ok(ToolStatus::Found { path, .. }) => Some((tool, std::path::absolute(path).ok()?)),
            _ => None,
        };
        [Tool::SpirvVal, Tool::SpirvOpt, Tool::SpirvDis, Tool::SpirvReduce].into_iter().filter_map(found).collect()
    }

    pub fn judge(&self, candidate: &Candidate) -> Result<Judgement, String> {
        let unwritable = |error: std::io::Error| format!("cannot use the temporary folder: {error}");
        let folder = TempDir::new_in(self.scratch.path()).map_err(unwritable)?;
        let test = self.lay_out(candidate, folder.path()).map_err(unwritable)?;
        let needs_reference = self.original.symptom == Symptom::Mismatch;
        if needs_reference && let Some(objection) = self.objection(&test)? {
            return Ok(Err(objection));
        }
        let mut options = self.options();
        options.checks = self.is_plain.then(Default::default);
        let attempt = self.bad.attempt_once(&test, &options)?;
        let Some(failure) = attempt.failure().filter(|_| self.has_the_symptom(&attempt)) else {
            return Ok(Err(format!("it has lost the symptom: {}", ending(&attempt))));
        };
        if !needs_reference && let Some(objection) = self.objection(&test)? {
            return Ok(Err(objection));
        }
        Ok(Ok((failure.clone(), goldens(folder.path()).map_err(unwritable)?)))
    }

    fn options(&self) -> Options {
        // The checks that cannot run were named when the reduction began.
        Options { scratch: Some(self.scratch.path().to_owned()), allow_unchecked: true, ..Options::default() }
    }

    fn lay_out(&self, candidate: &Candidate, folder: &Path) -> std::io::Result<Test> {
        let files = candidate.files_with([(SETTINGS_FILE.to_owned(), settings(&self.tools))].into());
        files.iter().try_for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes))?;
        Ok(Test::all_in(&folder.join(CASE_FILE), folder)?.swap_remove(0))
    }

    fn has_the_symptom(&self, attempt: &Attempt) -> bool {
        attempt.failure().is_some_and(|failure| {
            failure.symptom == self.original.symptom
                && failure.run.is_some()
                && failure.expectation.is_some() == self.original.expectation.is_some()
                && is_unwritten(failure) == is_unwritten(&self.original)
                && attempt.exit == self.original_exit
                && failure.unlisted == self.original.unlisted
        })
    }

    /// Runs the candidate with the checks for undefined behaviour, on the good driver if there is one.
    fn objection(&self, test: &Test) -> Result<Option<String>, String> {
        if self.original.unlisted.is_some() {
            return Ok(None);
        }
        let mut options = self.options();
        options.checks = Some(Check::defaults());
        options.bless = true;
        options.has_fixed_loop_limit = self.has_short_loops;
        let attempt = self.good.as_ref().unwrap_or(&self.bad).attempt_once(test, &options)?;
        let passes = matches!(attempt.verdict.outcome, Outcome::Pass);
        Ok(match attempt.faults().next() {
            Some(_) => Some(format!("the shader itself is at fault: {}", ending(&attempt))),
            None if self.good.is_some() && !passes => {
                Some(format!("it does not pass on the good driver: {}", ending(&attempt)))
            }
            None => None,
        })
    }
}

/// A value that is never written is another bug than one that is wrong.
fn is_unwritten(failure: &Failure) -> bool {
    failure.differences.first().is_some_and(|value| value.never_written)
}

fn ending(attempt: &Attempt) -> &str {
    match &attempt.verdict.outcome {
        Outcome::Pass => "it passes",
        Outcome::Skip(why) => why,
        Outcome::Fail(failure) => &failure.message,
    }
}

fn goldens(folder: &Path) -> std::io::Result<BTreeMap<String, Vec<u8>>> {
    let entries = std::fs::read_dir(folder.join(EXPECTED_FOLDER)).into_iter().flatten().flatten();
    entries
        .map(|entry| Ok((format!("{EXPECTED_FOLDER}/{}", entry.file_name().display()), std::fs::read(entry.path())?)))
        .collect()
}
