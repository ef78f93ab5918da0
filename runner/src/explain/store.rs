//! The folder through which the parent and its workers share contents. Equal contents are kept once.

use std::path::PathBuf;

use super::protocol::Key;
use crate::base::{Failure, Symptom};
use crate::suite::Options;

pub(super) struct Store(PathBuf);

fn unusable(error: std::io::Error) -> Failure {
    Failure::new(Symptom::Invalid, format!("cannot use the temporary folder: {error}"))
}

impl Store {
    pub fn open(options: &Options) -> Result<Self, Failure> {
        let scratch = options.scratch.as_ref().ok_or_else(|| unusable(std::io::ErrorKind::NotFound.into()))?;
        let folder = scratch.join("contents");
        std::fs::create_dir_all(&folder).map(|()| Self(folder)).map_err(unusable)
    }

    pub fn add(&self, bytes: &[u8]) -> Result<Key, Failure> {
        let key = blake3::hash(bytes).to_string();
        if !self.0.join(&key).exists() {
            // The other side may be adding the same.
            let own = format!("{key}.{}", std::process::id());
            self.write(&own, bytes)?;
            std::fs::rename(self.0.join(own), self.0.join(&key)).map_err(unusable)?;
        }
        Ok(key)
    }

    pub fn write(&self, key: &Key, bytes: &[u8]) -> Result<(), Failure> {
        std::fs::write(self.0.join(key), bytes).map_err(unusable)
    }

    pub fn remove(&self, key: &Key) {
        _ = std::fs::remove_file(self.0.join(key));
    }

    pub fn read(&self, key: &Key) -> Result<Vec<u8>, Failure> {
        std::fs::read(self.0.join(key)).map_err(unusable)
    }

    pub fn read_words(&self, key: &Key) -> Result<Vec<u32>, Failure> {
        Ok(bytemuck::pod_collect_to_vec(&self.read(key)?))
    }
}
