//! The modules that are known to have passed `spirv-val`.
//!
//! Starting the validator takes ten times as long as a small module does. So once a suite has
//! shown that it has several `.spv` files, those of a folder are validated in batches. A run's workers
//! share the results through its scratch folder, so each batch is validated once.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use itertools::Itertools;
use shadecheck_instrument::ir::words_from_bytes;

use super::older_tools::without_language;
use crate::base::{read_bytes, write_cache_file};
use crate::shader::Toolbox;
use crate::vocabulary::Tool;

const MAX_BATCH: usize = 128;
const SMALL_BYTES: u64 = 32 << 10;
/// The test that starts a batch has to wait for all of it, within its own time limit.
const LEAST_TIMEOUT: Duration = Duration::from_secs(5);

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

/// Validates the module, which is that in `file`, with some that will soon be wanted. All of a batch become known, or none.
pub(in crate::shader) fn validate_ahead(words: &[u32], file: &Path, tools: &Toolbox) {
    static FIRST: OnceLock<PathBuf> = OnceLock::new();
    // A batch fails for one invalid module, and for an older validator, which takes no folder.
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    if size_of_val(words) as u64 > SMALL_BYTES
        || tools.timeout.get() < LEAST_TIMEOUT
        || (!tools.options.has_many_tests && FIRST.get_or_init(|| file.to_owned()) == file)
        || HAS_FAILED.load(Ordering::Relaxed)
        || Digest::of(words, tools).is_none_or(Digest::is_valid)
    {
        return;
    }
    if learn_batch_of(file, &vulkan_rules(words), tools).is_none() {
        HAS_FAILED.store(true, Ordering::Relaxed);
    }
}

fn learn_batch_of(file: &Path, rules: &[&str], tools: &Toolbox) -> Option<()> {
    let file = std::path::absolute(file).ok()?;
    let neighbours = fs::read_dir(file.parent()?).ok()?.filter_map(|entry| Some(entry.ok()?.path()));
    let all = neighbours.filter(|other| other.extension() == file.extension()).sorted().collect_vec();
    let position = all.binary_search(&file).ok()?;
    // Equal in size, so that two workers finish theirs together.
    let size = all.len().div_ceil(all.len().div_ceil(MAX_BATCH));
    let mut batches = all.chunks(size).skip(position / size);
    let own = Batch::open(batches.next()?, rules, tools)?;
    if own.lock.try_lock().is_err() {
        // Another worker is at it, and both will soon want the next.
        let next = batches.next().and_then(|files| Batch::open(files, rules, tools));
        _ = next.filter(|next| next.lock.try_lock().is_ok()).and_then(Batch::learn);
        own.lock.lock().ok()?;
    }
    own.learn()
}

/// The small modules among some files that go by the same rules.
struct Batch<'a> {
    files: &'a [PathBuf],
    rules: &'a [&'a str],
    tools: &'a Toolbox<'a>,
    /// Where their digests are left, if all are valid.
    digests: PathBuf,
    lock: File,
}

impl<'a> Batch<'a> {
    fn open(files: &'a [PathBuf], rules: &'a [&'a str], tools: &'a Toolbox) -> Option<Self> {
        let key = format!("{:?}", (&files[0], rules, tools.find(Tool::SpirvVal).ok()?));
        let digests = tools.options.scratch.as_ref()?.join(blake3::hash(key.as_bytes()).to_string());
        Some(Self { files, rules, tools, lock: File::create(digests.with_extension("lock")).ok()?, digests })
    }

    fn learn(self) -> Option<()> {
        let validate = || self.validate().inspect(|digests| _ = write_cache_file(&self.digests, digests));
        let digests = fs::read(&self.digests).ok().or_else(validate)?;
        digests.as_chunks().0.iter().for_each(|&digest| Digest(digest).set_valid());
        Some(())
    }

    fn validate(&self) -> Option<Vec<u8>> {
        let Self { files, rules, tools, .. } = *self;
        let modules = files.iter().filter_map(|path| words_from_bytes(&read_bytes(path, SMALL_BYTES).ok()?).ok());
        // Copies, so that what is validated is what the digests are of.
        let folder = tempfile::tempdir_in(tools.scratch().ok()?).ok()?;
        let mut digests = Vec::new();
        for (number, words) in modules.filter(|words| vulkan_rules(words) == rules).enumerate() {
            let copy = folder.path().join(format!("{number}.spv"));
            fs::write(copy, bytemuck::cast_slice(&without_language(&words))).ok()?;
            digests.extend(Digest::of(&words, tools)?.0);
        }
        tools.run(Tool::SpirvVal, rules, folder.path(), None).ok()?.succeeded.then_some(digests)
    }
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
