//! Compiled modules on disk. A stale one would hide the regressions that a suite looks for, so an
//! entry's name is a digest of all that a compilation can depend on, taken afresh each time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use super::includes::{Inputs, all_that_may_be_read};

/// The place in the cache for one compilation. The file holds a digest of the module, and the module.
#[derive(PartialEq, Eq)]
pub(super) struct Entry(PathBuf);

impl Entry {
    /// None where it is not known what the compiler would read.
    pub fn new(cache: &Path, inputs: &Inputs) -> Option<Self> {
        let Inputs { program, version, arguments, folder, file, text } = inputs;
        let files = all_that_may_be_read(inputs)?;
        let identity = match version {
            Some(version) => Some((program_digest(program)?, slang_libraries(program), version)),
            None => None,
        };
        let key =
            format!("{:?}", (identity.is_none().then_some(program), identity, arguments, folder, file, text, files));
        Some(Self(cache.join("shaders").join(blake3::hash(key.as_bytes()).to_string())))
    }

    pub fn load(&self) -> Option<Vec<u32>> {
        let stored = std::fs::read(&self.0).ok()?;
        let (digest, module) = stored.split_first_chunk()?;
        (blake3::hash(module) == *digest).then(|| bytemuck::pod_collect_to_vec(module))
    }

    /// A cache that cannot be written costs only time.
    pub fn store(&self, words: &[u32]) {
        let module: &[u8] = bytemuck::cast_slice(words);
        _ = crate::base::write_cache_file(&self.0, &[blake3::hash(module).as_bytes(), module].concat());
    }
}

/// A compiler is large, so it is read again only when its size or time changes.
fn program_digest(path: &Path) -> Option<blake3::Hash> {
    type Identity = (PathBuf, u64, SystemTime);
    static KNOWN: Mutex<BTreeMap<Identity, Option<blake3::Hash>>> = Mutex::new(BTreeMap::new());
    let metadata = std::fs::metadata(path).ok()?;
    let identity = (path.to_owned(), metadata.len(), metadata.modified().ok()?);
    let digest = || Some(blake3::Hasher::new().update_reader(std::fs::File::open(path).ok()?).ok()?.finalize());
    *KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(identity).or_insert_with(digest)
}

/// slangc is a small launcher, and the compiler is in the libraries beside it.
fn slang_libraries(program: &Path) -> Vec<Option<blake3::Hash>> {
    let program = program.canonicalize().unwrap_or_default();
    let folders = program.parent().into_iter().flat_map(|folder| [folder.to_owned(), folder.join("../lib")]);
    let files = folders.filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten();
    let libraries: BTreeSet<PathBuf> = files
        .filter(|file| file.file_name().to_string_lossy().trim_start_matches("lib").starts_with("slang-compiler"))
        .filter_map(|library| library.path().canonicalize().ok())
        .collect();
    libraries.iter().map(|library| program_digest(library)).collect()
}
