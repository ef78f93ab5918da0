//! The modules that have passed `spirv-val` in this process.
//!
//! Starting the validator takes ten times as long as a small module does. So once a suite has
//! shown that it has several `.spv` files, those that come next in a folder share one call.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use shadecheck_instrument::ir::words_from_bytes;

use super::older_tools::without_language;
use crate::base::read_bytes;
use crate::shader::Toolbox;
use crate::vocabulary::Tool;

const BATCH: usize = 96;
const SMALL_BYTES: u64 = 32 << 10;

static VALID: Mutex<BTreeSet<Digest>> = Mutex::new(BTreeSet::new());

/// Of a module, and of the validator that is to judge it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Digest([u8; blake3::OUT_LEN]);

impl Digest {
    pub fn of(words: &[u32], tools: &Toolbox) -> Option<Self> {
        let validator = tools.find(Tool::SpirvVal).ok()?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(validator.as_os_str().as_encoded_bytes()).update(&[0]).update(bytemuck::cast_slice(words));
        Some(Self(hasher.finalize().into()))
    }

    pub fn is_valid(self) -> bool {
        VALID.lock().unwrap_or_else(PoisonError::into_inner).contains(&self)
    }

    pub fn set_valid(self) {
        VALID.lock().unwrap_or_else(PoisonError::into_inner).insert(self);
    }
}

/// Validates the module, which is that in `file`, with some that will soon be wanted. All become known, or none.
pub(in crate::shader) fn validate_ahead(words: &[u32], file: &Path, tools: &Toolbox) {
    static FIRST: OnceLock<PathBuf> = OnceLock::new();
    // A batch fails for one invalid module, and for an older validator, which takes no folder.
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    if size_of_val(words) as u64 > SMALL_BYTES
        || FIRST.get_or_init(|| file.to_owned()) == file
        || HAS_FAILED.load(Ordering::Relaxed)
        || Digest::of(words, tools).is_none_or(Digest::is_valid)
    {
        return;
    }
    match validate_from(words, file, tools) {
        Some(valid) => valid.into_iter().for_each(Digest::set_valid),
        None => HAS_FAILED.store(true, Ordering::Relaxed),
    }
}

/// `first`, and the small modules after `file` that go by the same rules, if all are valid.
fn validate_from(first: &[u32], file: &Path, tools: &Toolbox) -> Option<Vec<Digest>> {
    let file = std::path::absolute(file).ok()?;
    let rules = vulkan_rules(first);
    let neighbours = fs::read_dir(file.parent()?).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
    let later: BTreeSet<PathBuf> =
        neighbours.filter(|other| other.extension() == file.extension() && *other > file).collect();
    let modules =
        later.iter().take(BATCH).filter_map(|path| words_from_bytes(&read_bytes(path, SMALL_BYTES).ok()?).ok());

    // Copies, so that what is validated is what the digests are of.
    let folder = tempfile::tempdir_in(tools.scratch().ok()?).ok()?;
    let mut digests = Vec::new();
    for words in [first.to_vec()].into_iter().chain(modules.filter(|words| vulkan_rules(words) == rules)) {
        let copy = folder.path().join(format!("{}.spv", digests.len()));
        fs::write(copy, bytemuck::cast_slice(&without_language(&words))).ok()?;
        digests.push(Digest::of(&words, tools)?);
    }
    tools.run(Tool::SpirvVal, &rules, folder.path(), None).ok()?.succeeded.then_some(digests)
}

/// The arguments that hold a module to the oldest Vulkan that accepts its version.
pub(super) fn vulkan_rules(words: &[u32]) -> Vec<&'static str> {
    let environment = match words.get(1).map_or(0, |version| version.to_be_bytes()[2]) {
        ..=3 => "vulkan1.1",
        4 | 5 => "vulkan1.2",
        _ => "vulkan1.3",
    };
    // `LocalSizeId` is lowered before a driver sees it.
    vec!["--target-env", environment, "--allow-localsizeid"]
}
