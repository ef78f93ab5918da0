//! Golden files. They change only under `--bless`, and only once the whole test has passed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::{Failure, MAX_FILE_BYTES, Symptom, write_atomically};
use crate::suite::{Stem, Test};

/// The golden files of one test.
pub(crate) struct Goldens {
    folder: PathBuf,
    stem: Stem,
    pub bless: bool,
    /// What the first run made of each file that it may rewrite. Later runs must agree with it.
    settled: BTreeMap<PathBuf, Option<Vec<u8>>>,
}

impl Goldens {
    pub fn new(folder: &Path, test: &Test, bless: bool) -> Self {
        Self { folder: folder.to_owned(), stem: Stem::new(folder, test), bless, settled: BTreeMap::new() }
    }

    pub fn path(&self, parts: &[&str]) -> PathBuf {
        self.stem.with(parts)
    }

    /// Judges a result against a file, or under `--bless` takes it as the file's new contents.
    ///
    /// `judge` sees the file's contents and gives any failure; `render` gives what would pass.
    pub fn check(
        &mut self,
        path: &Path,
        judge: impl FnOnce(Vec<u8>) -> Result<(), Failure>,
        render: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<(), Failure> {
        let stored = match self.settled.get(path) {
            Some(Some(new)) => Ok(new.clone()),
            _ => read(path),
        };
        if !self.bless || self.settled.contains_key(path) {
            return stored.and_then(judge);
        }
        let new = render()?;
        if new.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(Failure::new(
                Symptom::Invalid,
                format!("{} would be over {limit} MiB; compare a part", path.display()),
            ));
        }
        self.settled.insert(path.to_owned(), stored.and_then(judge).is_err().then_some(new));
        Ok(())
    }

    pub fn is_settled(&self, path: &Path) -> bool {
        self.settled.contains_key(path)
    }

    /// Lets the next run that comes to `path` settle it anew.
    pub fn unsettle(&mut self, path: &Path) {
        self.settled.remove(path);
    }

    /// Writes the files that changed, and gives their paths.
    pub fn save(self) -> Result<Vec<PathBuf>, Failure> {
        let write = |(path, contents): (PathBuf, Vec<u8>)| match require_inside(&self.folder, &path)
            .and_then(|()| write_atomically(&path, &contents))
        {
            Ok(()) => Ok(path),
            Err(error) => Err(Failure::new(Symptom::Invalid, format!("cannot write {}: {error}", path.display()))),
        };
        self.settled.into_iter().filter_map(|(path, contents)| Some((path, contents?))).map(write).collect()
    }
}

fn require_inside(folder: &Path, path: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let folder = folder.canonicalize()?;
    match crate::base::resolved(path)?.starts_with(&folder) {
        true => Ok(()),
        false => Err(std::io::Error::other(format!("a link leads out of {}", folder.display()))),
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    crate::base::read_bytes(path, MAX_FILE_BYTES).map_err(|error| {
        let message = match error.kind() {
            std::io::ErrorKind::NotFound => {
                format!("there is no golden file {}; write it with --bless", path.display())
            }
            _ => format!("cannot read {}: {error}", path.display()),
        };
        Failure::new(Symptom::Invalid, message)
    })
}
