//! The folder that holds the best so far, and the display of progress.

use std::collections::BTreeMap;
use std::fmt::Display;

use indicatif::ProgressBar;

use crate::outputs::OutputFolder;

pub struct Workbench {
    pub output: OutputFolder,
    pub progress: ProgressBar,
    pub tried: usize,
    /// The names of the latest files.
    saved: Vec<String>,
}

impl Workbench {
    pub fn new(output: OutputFolder) -> Self {
        Self { output, progress: ProgressBar::new_spinner(), tried: 0, saved: Vec::new() }
    }

    /// Puts these files in the place of the last ones.
    pub(super) fn save(&mut self, files: BTreeMap<String, Vec<u8>>) -> Result<(), String> {
        files.iter().try_for_each(|(name, bytes)| self.output.write(name, bytes))?;
        self.saved.iter().filter(|name| !files.contains_key(*name)).for_each(|name| self.output.remove(name));
        self.saved = files.into_keys().collect();
        Ok(())
    }

    pub(super) fn count_try(&mut self, best: &impl Display) {
        self.tried += 1;
        self.progress.set_message(format!("{} tried; {best}", self.tried));
    }
}
