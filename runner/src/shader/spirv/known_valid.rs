//! The modules that have passed `spirv-val` in this run, in any worker.
//!
//! Starting the validator takes ten times as long as a small module does. So once a suite has
//! shown that it has several `.spv` files, those that come next in a folder share one call.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use shadecheck_instrument::ir::words_from_bytes;

use super::older_tools::without_language;
use super::validate::vulkan_rules;
use crate::base::read_bytes;
use crate::shader::Toolbox;
use crate::vocabulary::Tool;

const BATCH: usize = 48;
const SMALL_BYTES: u64 = 32 << 10;

/// A file in the run's own folder, which is empty once a batch has taken the module, and has a byte
/// once it has passed.
pub(super) struct Mark(PathBuf);

impl Mark {
    pub fn of(words: &[u32], tools: &Toolbox) -> Option<Self> {
        let validator = tools.find(Tool::SpirvVal).ok()?;
        let parts = [validator.as_os_str().as_encoded_bytes(), &[0], bytemuck::cast_slice(words)];
        let digest = parts.into_iter().fold(&mut blake3::Hasher::new(), |so_far, part| so_far.update(part)).finalize();
        Some(Self(tools.options.scratch.as_ref()?.join(format!("valid-{digest}"))))
    }

    pub fn is_valid(&self) -> bool {
        self.0.metadata().is_ok_and(|metadata| metadata.len() > 0)
    }

    /// A mark that cannot be written only costs another call.
    pub fn set_valid(&self) {
        _ = fs::write(&self.0, [1]);
    }

    fn claim(&self) -> bool {
        File::create_new(&self.0).is_ok()
    }
}

/// Validates the module, which is that in `file`, with some that will soon be wanted. It marks all or none.
pub(in crate::shader) fn validate_ahead(words: &[u32], file: &Path, tools: &Toolbox) {
    static FIRST: OnceLock<PathBuf> = OnceLock::new();
    // A batch fails for one invalid module, and for an older validator, which takes no folder.
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    if size_of_val(words) as u64 > SMALL_BYTES
        || FIRST.get_or_init(|| file.to_owned()) == file
        || HAS_FAILED.load(Ordering::Relaxed)
    {
        return;
    }
    if let Some(own) = Mark::of(words, tools).filter(|mark| !mark.is_valid()) {
        match validate_from((own, words.to_vec()), file, tools) {
            Some(valid) => valid.iter().for_each(Mark::set_valid),
            None => HAS_FAILED.store(true, Ordering::Relaxed),
        }
    }
}

/// `first`, and small modules after `file` that go by the same rules and that no other batch has, if all are valid.
fn validate_from(first: (Mark, Vec<u32>), file: &Path, tools: &Toolbox) -> Option<Vec<Mark>> {
    let file = std::path::absolute(file).ok()?;
    let rules = vulkan_rules(&first.1);
    first.0.claim();
    let files = fs::read_dir(file.parent()?).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
    let files: BTreeSet<PathBuf> =
        files.filter(|other| other.extension() == file.extension() && *other > file).collect();
    let modules =
        files.iter().take(8 * BATCH).filter_map(|path| words_from_bytes(&read_bytes(path, SMALL_BYTES).ok()?).ok());
    let others = modules.filter(|words| vulkan_rules(words) == rules);
    let others = others.filter_map(|words| Some((Mark::of(&words, tools).filter(Mark::claim)?, words)));
    // Copies, so that what is validated is what the marks are of.
    let folder = tempfile::tempdir_in(tools.scratch().ok()?).ok()?;
    let mut marks = Vec::new();
    for (mark, words) in [first].into_iter().chain(others).take(BATCH) {
        fs::write(folder.path().join(format!("{}.spv", marks.len())), bytemuck::cast_slice(&without_language(&words)))
            .ok()?;
        marks.push(mark);
    }
    let arguments = [&rules[..], &[folder.path().to_str()?]].concat();
    tools.run(Tool::SpirvVal, &arguments).ok()?.succeeded.then_some(marks)
}
