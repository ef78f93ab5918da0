//! Golden files. They change only under `--bless`, and only once the whole test has passed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::{Failure, MAX_FILE_BYTES, Run, Symptom, require_inside, write_atomically};
use crate::suite::GoldenPaths;

/// The golden files of one test.
pub(crate) struct Goldens {
    paths: GoldenPaths,
    pub bless: bool,
    blessings: BTreeMap<PathBuf, Blessing>,
}

/// What one run has made of a file under `--bless`.
struct Blessing {
    /// The checked run comes first, and its values stand only if no plain run follows.
    by: Run,
    contents: Vec<u8>,
    is_new: bool,
}

impl Goldens {
    pub fn new(paths: GoldenPaths, bless: bool) -> Self {
        Self { paths, bless, blessings: BTreeMap::new() }
    }

    pub fn path(&self, parts: &[&str]) -> PathBuf {
        if self.bless { self.paths.to_write(parts) } else { self.paths.to_read(parts) }
    }

    /// Judges the result of `run` against a file, or under `--bless` takes it as the file's new contents.
    ///
    /// `judge` sees the file's contents and gives any failure; `render` gives what would pass.
    pub fn check(
        &mut self,
        path: &Path,
        run: Run,
        judge: impl FnOnce(Vec<u8>) -> Result<(), Failure>,
        render: impl FnOnce() -> Result<Vec<u8>, Failure>,
    ) -> Result<(), Failure> {
        match self.blessings.get(path) {
            _ if !self.bless => return read(path).and_then(judge),
            Some(blessing) if blessing.by == Run::Plain || run == Run::Checked => {
                return judge(blessing.contents.clone());
            }
            _ => {}
        }
        let new = render()?;
        if new.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(Failure::new(
                Symptom::Invalid,
                format!("{} would be over {limit} MiB; compare a part", path.display()),
            ));
        }
        let kept = read(path).ok().filter(|stored| judge(stored.clone()).is_ok());
        let blessing = Blessing { by: run, is_new: kept.is_none(), contents: kept.unwrap_or(new) };
        self.blessings.insert(path.to_owned(), blessing);
        Ok(())
    }

    /// What the checked run would have in the file, until a plain run replaces it.
    pub fn provisional(&self, path: &Path) -> Option<&[u8]> {
        self.blessings.get(path).filter(|blessing| blessing.by == Run::Checked).map(|blessing| &*blessing.contents)
    }

    /// Writes the files that changed, and gives their paths.
    pub fn save(self) -> Result<Vec<PathBuf>, Failure> {
        let write = |(path, contents): (PathBuf, Vec<u8>)| match require_inside(&self.paths.folder, &path)
            .and_then(|()| write_atomically(&path, &contents))
        {
            Ok(()) => Ok(path),
            Err(error) => Err(Failure::new(Symptom::Invalid, format!("cannot write {}: {error}", path.display()))),
        };
        let new = self.blessings.into_iter().filter(|(_, blessing)| blessing.is_new);
        new.map(|(path, blessing)| write((path, blessing.contents))).collect()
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
