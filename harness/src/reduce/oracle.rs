//! Whether a candidate still shows the bug, and only the bug.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use shadecheck_instrument::Check;
use shadecheck_runner::explain::{Explanation, Inquiry, Participant};
use shadecheck_runner::{Failure, Options, Outcome, SETTINGS_FILE, Symptom, Test, Tool};
use tempfile::TempDir;

use super::candidate::{CASE_FILE, Candidate, EXPECTED_FOLDER, settings};
use super::halt::time_for_a_try;
use super::programs::Toolkit;
use crate::explain::WorkerLink;
use crate::side::Side;
use crate::supervisor::Attempt;
use crate::worker::Exit;

pub struct Oracle {
    pub bad: Side,
    pub good: Option<Side>,
    pub original: Failure,
    /// For a crash, what ended the worker: another signal is another bug.
    pub original_exit: Option<Exit>,
    /// Whether the bug shows without checks. Then it must go on doing so.
    pub is_plain: bool,
    /// Whether its loops end within the first loop limit. Then no time is spent on candidates whose loops do not.
    pub has_short_loops: bool,
    /// What judging the first form took. Zero until then.
    pub first_try: Duration,
    pub toolkit: Toolkit,
    /// Those that the original would use if no side had a folder of its own.
    pub case_tools: BTreeMap<Tool, PathBuf>,
}

/// A candidate that shows the bug.
#[derive(Clone)]
pub struct Evidence {
    pub failure: Failure,
    /// The files that the good side has made, by name.
    pub goldens: BTreeMap<String, Vec<u8>>,
}

/// A candidate in a folder of its own.
pub(super) struct LaidOut {
    pub test: Test,
    folder: TempDir,
}

fn unusable(error: std::io::Error) -> String {
    format!("cannot use the temporary folder: {error}")
}

impl Oracle {
    /// The inner error says why the candidate will not do.
    pub fn judge(&self, candidate: &Candidate) -> Result<Result<Evidence, String>, String> {
        let laid_out = self.lay_out(candidate, &BTreeMap::new())?;
        let needs_reference = self.original.symptom == Symptom::Mismatch;
        if needs_reference && let Some(objection) = self.objection(&laid_out)? {
            return Ok(Err(objection));
        }
        // An edit can make a loop endless.
        let is_limited = self.is_plain && !self.first_try.is_zero() && self.original.symptom != Symptom::Timeout;
        let bad = self.side_for(&self.bad, &laid_out).with(|options| {
            options.checks = self.is_plain.then(Default::default);
            options.timeout = Some(time_for_a_try(self.first_try)).filter(|_| is_limited);
        });
        let attempt = bad.attempt_once(&laid_out.test)?;
        let Some(failure) = attempt.failure().filter(|_| self.has_the_symptom(&attempt)) else {
            return Ok(Err(format!("it has lost the symptom: {}", ending(&attempt))));
        };
        if !needs_reference && let Some(objection) = self.objection(&laid_out)? {
            return Ok(Err(objection));
        }
        Ok(Ok(Evidence { failure: failure.clone(), goldens: goldens(laid_out.folder.path()).map_err(unusable)? }))
    }

    /// Where a wrong value begins, with clues to a smaller shader. None if that cannot be found out.
    pub fn explain(&self, candidate: &Candidate, evidence: &Evidence) -> Option<Explanation> {
        let good = self.good.as_ref().filter(|_| self.original.symptom == Symptom::Mismatch)?;
        let laid_out = self.lay_out(candidate, &evidence.goldens).ok()?;
        let [bad, good] = [&self.bad, good].map(|side| {
            let side = self.side_for(side, &laid_out);
            side.with(|options| {
                (options.is_for_explaining, options.wants_clues, options.repeat) = (true, true, Some(1))
            })
        });
        let links = [&bad, &good].map(|side| WorkerLink::new(side, &laid_out.test));
        let inquiry = Inquiry {
            test: &laid_out.test,
            bad: Participant { options: &bad.options, link: &links[0] },
            good: Some(Participant { options: &good.options, link: &links[1] }),
            at: None,
            step: None,
            failure: Some(&evidence.failure),
            records: &[],
            waived: &[],
            has_pictures: false,
            progress: &drop,
        };
        let mut explanation = inquiry.explain().ok().filter(|explanation| explanation.cause.is_an_answer())?;
        // A module's names of source files were taken to start from the candidate's folder, which is about to go.
        let (folder, origin) = (laid_out.folder.path().join(""), &mut explanation.origin);
        for text in [&mut origin.excerpt, &mut origin.finding].into_iter().chain(&mut origin.calls) {
            *text = text.replace(&*folder.to_string_lossy(), "");
        }
        Some(explanation)
    }

    /// What an option has said of the original is in the candidate's own keys by now.
    pub(super) fn side_for(&self, side: &Side, laid_out: &LaidOut) -> Side {
        side.with(|options| {
            let differs_in_level = options.optimize != self.bad.options.optimize;
            *options = Options {
                tools: options.tools.take(),
                optimize: options.optimize.filter(|_| differs_in_level),
                scratch: Some(laid_out.folder.path().to_owned()),
                // The checks that cannot run were named when the reduction began.
                allow_unchecked: true,
                ..Options::default()
            }
        })
    }

    pub(super) fn lay_out(
        &self,
        candidate: &Candidate,
        goldens: &BTreeMap<String, Vec<u8>>,
    ) -> Result<LaidOut, String> {
        let folder = TempDir::new_in(&self.toolkit.scratch).map_err(unusable)?;
        let mut files = candidate.files_with(goldens.clone());
        files.insert(SETTINGS_FILE.to_owned(), settings(&self.case_tools));
        std::fs::create_dir(folder.path().join(EXPECTED_FOLDER)).map_err(unusable)?;
        files.iter().try_for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes)).map_err(unusable)?;
        let test = Test::all_in(&folder.path().join(CASE_FILE), folder.path()).map_err(unusable)?.swap_remove(0);
        Ok(LaidOut { test, folder })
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

    /// Runs the candidate with the checks for undefined behaviour, on the good side if there is one.
    fn objection(&self, laid_out: &LaidOut) -> Result<Option<String>, String> {
        if self.original.unlisted.is_some() {
            return Ok(None);
        }
        let side = self.side_for(self.good.as_ref().unwrap_or(&self.bad), laid_out).with(|options| {
            options.checks = Some(Check::defaults());
            options.bless = true;
            options.has_fixed_loop_limit = self.has_short_loops;
        });
        let attempt = side.attempt_once(&laid_out.test)?;
        let passes = matches!(attempt.verdict.outcome, Outcome::Pass);
        Ok(match attempt.faults().next() {
            Some(_) => Some(format!("the shader itself is at fault: {}", ending(&attempt))),
            None if self.good.is_some() && !passes => {
                Some(format!("it does not pass on the good side: {}", ending(&attempt)))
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
