//! Compiled modules on disk. A stale one would hide the regressions that a suite looks for, so an
//! entry is used only if the compiler, its arguments and every file that it looked at are the same.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// What is known of a compilation before it runs.
pub(super) struct Inputs<'a> {
    pub program: &'a Path,
    /// Absent where the cache ends with the run, so that the path is enough to know the program by.
    pub version: Option<&'a str>,
    pub arguments: &'a [OsString],
    /// Where the compiler runs.
    pub folder: &'a Path,
    /// The shader's path, unless it is inline.
    pub file: Option<&'a Path>,
    pub text: &'a str,
}

/// The place in the cache for one compilation.
pub(super) struct Entry {
    path: PathBuf,
    began: SystemTime,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// Each file's digest, or none for a place where a new file would hide an included one.
    files: BTreeMap<PathBuf, Option<String>>,
    words: Vec<u32>,
    words_digest: String,
}

fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_string()
}

fn file_digest(path: &Path) -> Option<String> {
    if path.is_dir() {
        return Some(path.canonicalize().ok()?.to_string_lossy().into_owned());
    }
    Some(blake3::Hasher::new().update_reader(std::fs::File::open(path).ok()?).ok()?.finalize().to_string())
}

/// A compiler is large, so it is read again only when its size or time changes.
fn program_digest(path: &Path) -> Option<String> {
    type Identity = (PathBuf, u64, SystemTime);
    static KNOWN: Mutex<BTreeMap<Identity, Option<String>>> = Mutex::new(BTreeMap::new());
    let metadata = std::fs::metadata(path).ok()?;
    let identity = (path.to_owned(), metadata.len(), metadata.modified().ok()?);
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(identity).or_insert_with(|| file_digest(path)).clone()
}

/// slangc is a small launcher, and the compiler is in the libraries beside it.
fn slang_libraries(program: &Path) -> Vec<Option<String>> {
    let program = program.canonicalize().unwrap_or_default();
    let folders = program.parent().into_iter().flat_map(|folder| [folder.to_owned(), folder.join("../lib")]);
    let is_library = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().trim_start_matches("lib").starts_with("slang-compiler"))
    };
    let libraries: BTreeSet<PathBuf> = folders
        .flat_map(|folder| entries(&folder))
        .filter(is_library)
        .filter_map(|library| library.canonicalize().ok())
        .collect();
    libraries.iter().map(|library| program_digest(library)).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

impl Entry {
    pub fn new(cache: &Path, inputs: &Inputs) -> Option<Self> {
        let Inputs { program, version, arguments, folder, file, text } = inputs;
        let identity = match version {
            Some(version) => Some((program_digest(program)?, slang_libraries(program), version)),
            None => None,
        };
        let key = format!("{:?}", (identity.is_none().then_some(program), identity, arguments, folder, file, text));
        Some(Self { path: cache.join("shaders").join(digest(key.as_bytes())), began: SystemTime::now() })
    }

    pub fn load(&self) -> Option<Vec<u32>> {
        let stored: Stored = serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()?;
        let is_whole = stored.words_digest == digest(bytemuck::cast_slice(&stored.words));
        (is_whole && stored.files.iter().all(|(path, known)| file_digest(path) == *known)).then_some(stored.words)
    }

    /// Keeps `words` if that can be done safely. A cache that cannot be written costs only time.
    pub fn store(&self, inputs: &Inputs, dependencies: &Path, scratch: &Path, words: &[u32]) -> Option<()> {
        let rule = std::fs::read_to_string(dependencies).ok()?;
        let listed = prerequisites(&rule).into_iter().map(|path| inputs.folder.join(path));
        let read: Vec<PathBuf> = listed.filter(|path| !path.starts_with(scratch)).collect();
        // A file that changed while the compiler ran may not be the one that it read.
        let is_settled = |path: &PathBuf| {
            path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| time <= self.began)
        };
        if !read.iter().all(is_settled) {
            return None;
        }
        let named =
            inputs.arguments.iter().map(|word| inputs.folder.join(word.to_string_lossy().trim_start_matches('@')));
        let watched = rivals(&read, inputs).into_iter().chain(named.filter(|path| path.is_file())).chain(read);
        let files = watched.map(|path| (path.clone(), file_digest(&path))).collect();
        let stored = Stored { files, words: words.to_vec(), words_digest: digest(bytemuck::cast_slice(words)) };
        crate::base::write_atomically(&self.path, &serde_json::to_vec(&stored).ok()?).ok()
    }
}

/// Every place where the compiler might have found one of the files that it read.
fn rivals(read: &[PathBuf], inputs: &Inputs) -> BTreeSet<PathBuf> {
    let given = inputs.arguments.iter().map(|word| inputs.folder.join(word.to_string_lossy().trim_start_matches("-I")));
    let beside = read.iter().filter_map(|path| Some(path.parent()?.to_owned()));
    let searched: BTreeSet<PathBuf> =
        given.filter(|path| path.is_dir()).chain(beside).chain([inputs.folder.into()]).collect();
    let names = read.iter().flat_map(|path| searched.iter().filter_map(|folder| path.strip_prefix(folder).ok()));
    // slangc lists where a link led, and the link may lead elsewhere by now.
    let links = searched.iter().flat_map(|folder| entries(folder)).filter(|path| path.is_symlink());
    names.flat_map(|name| searched.iter().map(move |folder| folder.join(name))).chain(links).collect()
}

/// The files after the colon of a Makefile rule.
pub(super) fn prerequisites(rule: &str) -> Vec<String> {
    let mut files = vec![String::new()];
    let mut letters = rule.split_once(": ").map_or("", |rule| rule.1).chars().peekable();
    while let Some(letter) = letters.next() {
        let escaped = match letter {
            '\\' => letters.next_if(|next| " :#[]\\".contains(*next)),
            '$' => letters.next_if_eq(&'$'),
            _ => None,
        };
        match files.last_mut() {
            Some(file) if escaped.is_some() || !letter.is_whitespace() => file.push(escaped.unwrap_or(letter)),
            _ => files.push(String::new()),
        }
    }
    files.retain(|file| !file.is_empty() && file != "\\");
    files
}
