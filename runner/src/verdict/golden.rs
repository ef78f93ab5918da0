//! Golden files. They change only under `--bless`, and only once the whole test has passed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::base::{Failure, MAX_FILE_BYTES, Run, Symptom, read_bytes, require_inside, write_atomically};
use crate::suite::{GoldenFile, GoldenPaths};

/// The golden files of one test.
pub(crate) struct Goldens {
    paths: GoldenPaths,
    pub bless: bool,
    /// What is known to be wrong must not become the reference.
    known_failure: Option<KnownToFail>,
    /// By where they would be written.
    blessings: BTreeMap<PathBuf, Blessing>,
}

/// The first step that has failed as known, and all that its results reach. None until it has.
type KnownToFail = Option<(usize, BTreeSet<usize>)>;

/// What one run has made of a file under `--bless`.
pub(crate) struct Blessing {
    path: PathBuf,
    /// The checked run comes first, and its values stand only if no plain run follows.
    by: Run,
    contents: Vec<u8>,
    is_new: bool,
}

impl Goldens {
    pub fn new(paths: GoldenPaths, bless: bool) -> Self {
        Self { paths, bless, known_failure: None, blessings: BTreeMap::new() }
    }

    /// Blesses only the steps after a known failure that it does not affect.
    pub fn restrict_to_unaffected(&mut self, failure: KnownToFail) {
        self.known_failure = Some(failure);
    }

    fn may_be_blessed(&self, step: usize) -> bool {
        let is_unaffected = |(first, affected): &(usize, BTreeSet<usize>)| step > *first && !affected.contains(&step);
        self.known_failure.as_ref().is_none_or(|failure| failure.as_ref().is_some_and(is_unaffected))
    }

    pub fn blesses(&self, step: usize) -> bool {
        self.bless && self.may_be_blessed(step)
    }

    pub fn has_known_failure(&self) -> bool {
        self.known_failure.is_some()
    }

    /// Whether `file` is missing, and cannot be made here since a known failure affects its step.
    pub fn cannot_exist(&self, step: usize, file: &GoldenFile) -> bool {
        matches!(self.known_failure, Some(Some(_))) && !self.may_be_blessed(step) && !file.stored.exists()
    }

    /// `parts` follow the test's name.
    pub fn file(&self, parts: &[&str]) -> GoldenFile {
        self.paths.file(parts, self.bless)
    }

    /// Judges the result of a run's step against a file, or under `--bless` gives its new contents, to [keep](Self::keep).
    ///
    /// `judge` sees the file's contents and gives any failure; `render` gives what would pass.
    pub fn check(
        &self,
        file: &GoldenFile,
        (run, step): (Run, usize),
        judge: impl FnOnce(Vec<u8>) -> Result<(), Failure>,
        render: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<Option<Blessing>, Failure> {
        match self.blessings.get(&file.new) {
            _ if !self.blesses(step) => return self.read(file, step).and_then(judge).map(|()| None),
            Some(blessing) if blessing.by == Run::Plain || run == Run::Checked => {
                return judge(blessing.contents.clone()).map(|()| None);
            }
            _ => {}
        }
        let kept = self.read(file, step).ok().filter(|stored| judge(stored.clone()).is_ok());
        let is_new = kept.is_none();
        let contents = kept.map_or_else(render, Ok)?;
        if contents.len() as u64 > MAX_FILE_BYTES {
            let message = format!("{} would be over {} MiB; compare a part", file.new.display(), MAX_FILE_BYTES >> 20);
            return Err(Failure::new(Symptom::Invalid, message));
        }
        Ok(Some(Blessing { path: file.new.clone(), by: run, contents, is_new }))
    }

    pub fn keep(&mut self, blessing: Option<Blessing>) {
        self.blessings.extend(blessing.map(|blessing| (blessing.path.clone(), blessing)));
    }

    /// What the checked run would have in the file, until a plain run replaces it.
    pub fn provisional(&self, file: &GoldenFile) -> Option<&[u8]> {
        self.blessings.get(&file.new).filter(|blessing| blessing.by == Run::Checked).map(|blessing| &*blessing.contents)
    }

    /// Writes the files that changed, and gives their paths.
    pub fn save(self) -> Result<Vec<PathBuf>, Failure> {
        let write = |Blessing { path, contents, .. }| match require_inside(&self.paths.folder, &path)
            .and_then(|()| write_atomically(&path, &contents))
        {
            Ok(()) => Ok(path),
            Err(error) => Err(Failure::new(Symptom::Invalid, format!("cannot write {}: {error}", path.display()))),
        };
        self.blessings.into_values().filter(|blessing| blessing.is_new).map(write).collect()
    }

    pub fn read(&self, GoldenFile { stored: path, .. }: &GoldenFile, step: usize) -> Result<Vec<u8>, Failure> {
        read_bytes(path, MAX_FILE_BYTES).map_err(|error| {
            let place = if self.may_be_blessed(step) { "" } else { " where no known failure applies" };
            let message = match error.kind() {
                std::io::ErrorKind::NotFound => {
                    format!("there is no golden file {}; write it with --bless{place}", path.display())
                }
                _ => format!("cannot read {}: {error}", path.display()),
            };
            Failure::new(Symptom::Invalid, message)
        })
    }
}
