//! The tests of one sweep share what a program compiles for them, whichever worker runs each.
//!
//! Unlike the cache, this need not know what the program reads: it holds for one case, and ends with the run.

use std::fs::File;

use super::Request;
use crate::base::{Stop, write_cache_file};
use crate::shader::Toolbox;

pub(super) fn for_a_sweep(
    request: Request,
    tools: &Toolbox,
    compile: impl FnOnce() -> Result<Vec<u8>, Stop>,
) -> Result<Vec<u8>, Stop> {
    let Request { case, spec, stage, entry, with_lines, call: _, is_swept, libraries: _, amended } = request;
    let Some(folder) = tools.options.scratch.as_ref().filter(|_| is_swept) else { return compile() };
    let key = format!("{:?}", (&case.path, spec, stage, entry, with_lines, amended));
    let path = folder.join(blake3::hash(key.as_bytes()).to_string());
    // Another worker waits here for this one. Without the lock, or the file, only time is lost.
    let _lock = File::create(path.with_extension("lock")).inspect(|file| _ = file.lock());
    std::fs::read(&path).or_else(|_| compile().inspect(|compiled| _ = write_cache_file(&path, compiled)))
}
