//! What a command may write. Each file or folder is claimed here first, so that none replaces an input, another
//! output, or anything that its user would miss.

mod folder;
mod reports;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_runner::{
    AmberScript, GoldenPaths, MAX_FILE_BYTES, Test, Uses, create_atomically, has_extension, is_a_stream, read_bytes,
    resolved, write_atomically,
};

pub use self::folder::OutputFolder;
pub use self::reports::{Reports, remove_earlier_reports, reports_named_by};

/// The existing files that an output may take the place of.
#[derive(Clone, Copy)]
pub enum MayReplace<'a> {
    Nothing,
    /// One with these very bytes.
    Identical(&'a [u8]),
    /// A SPIR-V module.
    Module,
    /// A table of sites.
    Sites,
    /// An Amber script that shadecheck has written.
    Export,
    /// Any but a case, a shader, a golden file, or a file that one of these tests uses.
    AllButTestFiles(&'a [Test]),
    /// Any plain file, since the user has said so.
    Anything,
}

/// The files of one command.
#[derive(Default)]
pub struct Outputs {
    /// What each is, by where it really lies.
    taken: BTreeMap<PathBuf, String>,
}

/// A file that may be written.
pub struct Output {
    path: PathBuf,
    /// Whether a file that appears there later must stay too.
    must_be_new: bool,
}

impl Outputs {
    /// Keeps every output off `path`. `what` completes "which is".
    pub fn protect(&mut self, path: &Path, what: &str) {
        self.taken.extend(resolved(path).ok().map(|real| (real, what.to_owned())));
    }

    /// Claims `path` for `what`, such as "the report of --json".
    pub fn claim(&mut self, path: &Path, what: &str, may_replace: MayReplace) -> Result<Output, String> {
        let real = resolved(path).map_err(|error| cannot_write(path, &error))?;
        let mut output = Output { path: path.to_owned(), must_be_new: false };
        let exists = real.symlink_metadata().is_ok();
        // A device or a pipe is only appended to.
        let is_a_sink = is_a_stream(path) || (real.exists() && !real.is_file() && !real.is_dir());
        if is_a_sink
            && matches!(
                may_replace,
                MayReplace::Module | MayReplace::Sites | MayReplace::Export | MayReplace::AllButTestFiles(_)
            )
        {
            return Ok(output);
        }
        let in_the_way = self.taken.get(&real).map(String::as_str);
        if let Some(other) = in_the_way.or_else(|| exists.then(|| may_replace.objection(path, &real)).flatten()) {
            return Err(format!("{what} would replace {}, which is {other}", path.display()));
        }
        output.must_be_new = !exists && matches!(may_replace, MayReplace::Nothing | MayReplace::Identical(_));
        self.taken.insert(real, what.to_owned());
        Ok(output)
    }
}

impl Output {
    pub fn write(&self, bytes: &[u8]) -> Result<(), String> {
        let write = if self.must_be_new { create_atomically } else { write_atomically };
        write(&self.path, bytes).map_err(|error| cannot_write(&self.path, &error))
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

impl MayReplace<'_> {
    /// What the file is, if it has to stay.
    fn objection(self, path: &Path, real: &Path) -> Option<&'static str> {
        let holds = |is_so: &dyn Fn(&[u8]) -> bool| read_bytes(real, MAX_FILE_BYTES).is_ok_and(|bytes| is_so(&bytes));
        match self {
            Self::Nothing => Some("there already"),
            _ if !real.is_file() => Some("no plain file"),
            Self::Identical(new) => (!holds(&|old| old == new)).then_some("there already"),
            Self::Module => {
                (!holds(&|old| old.is_empty() || words_from_bytes(old).is_ok())).then_some("no SPIR-V module")
            }
            Self::Sites => {
                let has_sites =
                    |old: &[u8]| serde_json::from_slice::<Value>(old).is_ok_and(|it| it["sites"].is_array());
                (!holds(&|old| old.is_empty() || has_sites(old))).then_some("no table of sites")
            }
            Self::Export => {
                (!holds(&|old| old.is_empty() || AmberScript::is_exported(old))).then_some("no earlier export")
            }
            Self::AllButTestFiles(_) if reports::is_a_report(real) => None,
            Self::AllButTestFiles(tests) => match [path, real] {
                names if names.into_iter().any(|name| has_extension(name, "toml")) => Some("a case or settings"),
                names if names.into_iter().any(Uses::is_shader) => Some("a shader"),
                _ if is_golden(real, tests) => Some("a golden file"),
                _ => is_in_use(real, tests).then_some("a file that a case uses"),
            },
            Self::Anything => None,
        }
    }
}

fn is_in_use(file: &Path, tests: &[Test]) -> bool {
    let entries = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let neighbours: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    // A case that has a mistake in it, or is not run this time, still needs its files.
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let quotes_it = |case: &PathBuf| {
        let text = String::from_utf8_lossy(&std::fs::read(case).unwrap_or_default()).replace(['\'', '/'], "\"");
        text.contains(&format!("\"{name}\""))
    };
    let of_tests = tests.chunk_by(|a, b| a.path == b.path).map(|same| &same[0].path);
    // It may be included by way of a header beside it.
    of_tests.chain(neighbours.iter().filter(|path| has_extension(path, "toml"))).any(quotes_it)
        || !Uses::of(tests).unused(neighbours).iter().any(|unused| unused == file)
}

fn is_golden(path: &Path, tests: &[Test]) -> bool {
    let one_of_each_suite = tests.chunk_by(|a, b| a.root == b.root).map(|suite| &suite[0]);
    let mut folders = one_of_each_suite.filter_map(|test| resolved(&GoldenPaths::folder_of(test)?.0).ok());
    let is_among_them =
        path.ancestors().any(|folder| folder.ends_with("expected")) || folders.any(|folder| path.starts_with(folder));
    is_among_them && GoldenPaths::has_such_a_name(path)
}
