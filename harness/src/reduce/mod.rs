//! Shrinking a failing case while it keeps its symptom.

mod candidate;
mod draws;
mod edits;
mod first_form;
mod oracle;
mod shaders;

use std::collections::BTreeMap;
use std::time::Instant;

use indicatif::ProgressBar;
use shadecheck_runner::Failure;

pub use self::candidate::Candidate;
pub use self::first_form::first_form;
pub use self::oracle::Oracle;
pub use self::shaders::{disassembly, relay_if_asked};
use crate::interrupt::is_interrupted;
use crate::outputs::OutputFolder;

/// Why reducing ends before nothing more can be removed.
pub enum Halt {
    OutOfTime,
    Interrupted,
    Error(String),
}

impl From<String> for Halt {
    fn from(message: String) -> Self {
        if is_interrupted() { Self::Interrupted } else { Self::Error(message) }
    }
}

pub struct Reducer<'a> {
    pub oracle: &'a Oracle,
    pub best: Candidate,
    /// How `best` fails.
    pub failure: Failure,
    /// The folder that holds the best case so far.
    pub output: OutputFolder,
    /// The names of that case's files.
    pub saved: Vec<String>,
    pub deadline: Instant,
    pub progress: ProgressBar,
    pub tried: usize,
}

impl Reducer<'_> {
    /// Shrinks the case and its shaders in turn, since each frees parts of the other.
    pub fn run(&mut self) -> Result<(), Halt> {
        loop {
            let before = self.best.size();
            edits::drop_steps(self)?;
            draws::shrink(self)?;
            edits::shrink(self)?;
            shaders::shrink(self)?;
            if self.best.size() >= before {
                return Ok(());
            }
        }
    }

    fn require_time(&self) -> Result<(), Halt> {
        match () {
            () if is_interrupted() => Err(Halt::Interrupted),
            () if Instant::now() >= self.deadline => Err(Halt::OutOfTime),
            () => Ok(()),
        }
    }

    /// Keeps `candidate`, on disk too, if it still has the symptom.
    fn offer(&mut self, candidate: Candidate) -> Result<bool, Halt> {
        self.require_time()?;
        let candidate = candidate.pruned();
        self.tried += 1;
        let verdict = self.oracle.judge(&candidate)?;
        let is_kept = verdict.is_ok();
        if let Ok((failure, goldens)) = verdict {
            self.save(candidate.files_with(goldens))?;
            self.best = candidate;
            self.failure = failure;
        }
        self.progress.set_message(format!("{} tried; {}", self.tried, self.best));
        Ok(is_kept)
    }

    /// Puts a case's files in the place of the last one's.
    pub fn save(&mut self, files: BTreeMap<String, Vec<u8>>) -> Result<(), String> {
        files.iter().try_for_each(|(name, bytes)| self.output.write(name, bytes))?;
        self.saved.iter().filter(|name| !files.contains_key(*name)).for_each(|name| self.output.remove(name));
        self.saved = files.into_keys().collect();
        Ok(())
    }
}
