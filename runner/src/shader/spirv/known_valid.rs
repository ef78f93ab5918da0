//! The modules that this process has seen pass `spirv-val`.
//!
//! Starting the validator takes ten times as long as a small module does. So once a suite has
//! shown that it has several `.spv` files, those that come next in a folder share one call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use shadecheck_instrument::ir::words_from_bytes;

use super::programs::vulkan_rules;
use crate::shader::{Tool, Toolbox};
use crate::source::read_bytes;
use crate::verdict::Stop;

const BATCH: usize = 64;
const SMALL_BYTES: u64 = 32 << 10;

/// A validator, and a digest of a module's words.
type Key = (PathBuf, [u8; 32]);

fn known() -> MutexGuard<'static, BTreeSet<Key>> {
    static KNOWN: Mutex<BTreeSet<Key>> = Mutex::new(BTreeSet::new());
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn key(words: &[u32], tools: &Toolbox) -> Result<Key, Stop> {
    Ok((tools.find(Tool::SpirvVal)?.0, blake3::hash(bytemuck::cast_slice(words)).into()))
}

/// Whether the module, which is that in `file`, is known to be valid. If not, it may still be.
pub(in crate::shader) fn is_known_valid(words: &[u32], file: &Path, tools: &Toolbox) -> Result<bool, Stop> {
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    // A batch fails for one invalid module, and for an older validator, which takes no folder.
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    let own = key(words, tools)?;
    let is_small = size_of_val(words) as u64 <= SMALL_BYTES;
    if is_small
        && !known().contains(&own)
        && !IS_FIRST.swap(false, Ordering::Relaxed)
        && !HAS_FAILED.load(Ordering::Relaxed)
    {
        match validate_from(file, &vulkan_rules(words), tools) {
            Some(valid) => known().extend(valid),
            None => HAS_FAILED.store(true, Ordering::Relaxed),
        }
    }
    Ok(known().contains(&own))
}

/// `first`, and the small modules after it that go by the same rules, if all are valid.
fn validate_from(first: &Path, rules: &[&str], tools: &Toolbox) -> Option<Vec<Key>> {
    let first = std::path::absolute(first).ok()?;
    let files = std::fs::read_dir(first.parent()?).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
    let files: BTreeSet<PathBuf> = files.filter(|it| it.extension() == first.extension() && *it >= first).collect();
    let modules = files.iter().take(BATCH).filter_map(|it| words_from_bytes(&read_bytes(it, SMALL_BYTES).ok()?).ok());
    // Copies, so that what is validated is what the digests are of.
    let (folder, mut keys) = (tempfile::tempdir_in(tools.scratch().ok()?).ok()?, Vec::new());
    for words in modules.filter(|words| vulkan_rules(words) == rules) {
        let key = key(&words, tools).ok()?;
        if !known().contains(&key) {
            std::fs::write(folder.path().join(format!("{}.spv", keys.len())), bytemuck::cast_slice(&words)).ok()?;
            keys.push(key);
        }
    }
    let arguments = [rules, &[folder.path().to_str()?]].concat();
    (keys.is_empty() || tools.run(Tool::SpirvVal, &arguments).ok()?.succeeded).then_some(keys)
}
