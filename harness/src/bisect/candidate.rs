//! One of the things that a bisect chooses among.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::report::printable;
use crate::supervisor::Attempt;

#[derive(Clone, Default)]
pub struct Candidate {
    /// The manifest or the folder as it was given, or the pass.
    pub name: String,
    pub driver: Option<PathBuf>,
    pub tools: Option<PathBuf>,
    /// The flags of `spirv-opt`, in place of the case's level.
    pub passes: Option<Vec<String>>,
    pub subject: Subject,
}

/// What candidates differ in.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Subject {
    #[default]
    Driver,
    Tools,
    Passes,
}

impl Candidate {
    pub fn of_driver(driver: &Path, tools: Option<&PathBuf>) -> Self {
        let name = printable(&driver.to_string_lossy());
        Self { name, driver: Some(driver.to_owned()), tools: tools.cloned(), ..Self::default() }
    }

    pub fn of_tools(tools: &Path, driver: Option<&PathBuf>) -> Self {
        let name = printable(&tools.to_string_lossy());
        Self { name, driver: driver.cloned(), tools: Some(tools.to_owned()), passes: None, subject: Subject::Tools }
    }

    /// With only the first `count` of `passes`.
    pub fn with_passes(&self, passes: &[String], count: usize) -> Self {
        let name = match count.checked_sub(1) {
            Some(last) => format!("{} (pass {count} of {})", printable(&passes[last]), passes.len()),
            None => "no pass".to_owned(),
        };
        let flags = passes[..count].iter().map(|pass| format!("--{pass}")).collect();
        Self { name, passes: Some(flags), subject: Subject::Passes, ..self.clone() }
    }

    /// A line for each program that a test has taken from its folder, if that is what is being judged.
    pub fn programs_used(&self, Attempt { verdict, programs_run, .. }: &Attempt) -> Vec<String> {
        let line = |name: &String| match verdict.tools.get(name) {
            Some(version) => format!("ran {name}: {version}"),
            None => format!("ran {name}"),
        };
        let folder =
            self.tools.as_ref().filter(|_| self.subject == Subject::Tools).and_then(|it| std::path::absolute(it).ok());
        let own = programs_run.iter().filter(|(_, path)| folder.as_ref().is_some_and(|it| path.starts_with(it)));
        own.map(|(name, _)| line(name)).collect()
    }

    /// The result would otherwise be owed to the programs on PATH.
    pub fn require_its_tools(&self, programs_used: &BTreeSet<String>) -> Result<(), String> {
        match self.subject == Subject::Tools && programs_used.is_empty() {
            true => Err("the case runs none of the programs in this folder".to_owned()),
            false => Ok(()),
        }
    }
}
