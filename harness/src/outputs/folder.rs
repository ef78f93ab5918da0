//! A new or empty folder that one command fills.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use shadecheck_runner::{create_atomically, require_inside, resolved, write_atomically};

use super::cannot_write;

/// It replaces and removes only the files that it has written itself.
pub struct OutputFolder {
    path: PathBuf,
    /// A hash of each file's contents, by name.
    written: BTreeMap<String, u64>,
    hasher: RandomState,
    /// Keeps another command from taking the folder while it is still empty.
    _lock: Option<File>,
    was_made: bool,
}

impl OutputFolder {
    /// Makes the folder now, so that a mistake shows before any long work.
    pub fn claim(given: &Path) -> Result<Self, String> {
        let unusable = |error| cannot_write(given, &error);
        let real = resolved(given).map_err(unusable)?;
        let not_empty = || format!("{} is not an empty folder; nothing is overwritten", given.display());
        let was_made = !real.exists();
        if !was_made && !real.is_dir() {
            return Err(not_empty());
        }
        std::fs::create_dir_all(&real).map_err(unusable)?;
        // Where a folder cannot be locked, still no file is replaced.
        let lock = File::open(&real).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(format!("another shadecheck is writing to {}; give each its own folder", given.display()));
        }
        if real.read_dir().map_err(unusable)?.next().is_some() {
            return Err(not_empty());
        }
        tempfile::tempfile_in(&real).map_err(unusable)?;
        let path = if given.is_dir() { given.to_owned() } else { real };
        Ok(Self { path, written: BTreeMap::new(), hasher: RandomState::new(), _lock: lock, was_made })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_written(&self, name: &str) -> bool {
        self.written.contains_key(name)
    }

    /// Writes a file, unless someone else's has that name.
    pub fn try_write(&mut self, name: &str, bytes: &[u8]) -> Result<bool, String> {
        let path = self.path.join(name);
        let hash = self.hasher.hash_one(bytes);
        let result = require_inside(&self.path, &path).and_then(|()| match self.written.get(name) {
            Some(&old) if old == hash => Ok(()),
            Some(_) => write_atomically(&path, bytes),
            None => create_atomically(&path, bytes),
        });
        match result {
            Ok(()) => _ = self.written.insert(name.to_owned(), hash),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            Err(error) => return Err(cannot_write(&path, &error)),
        }
        Ok(true)
    }

    pub fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), String> {
        match self.try_write(name, bytes)? {
            true => Ok(()),
            false => Err(format!("{} has appeared meanwhile; nothing is overwritten", self.path.join(name).display())),
        }
    }

    pub fn remove(&mut self, name: &str) {
        if self.written.remove(name).is_some() {
            _ = std::fs::remove_file(self.path.join(name));
        }
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        if self.was_made && self.written.is_empty() {
            _ = std::fs::remove_dir(&self.path);
        }
    }
}
