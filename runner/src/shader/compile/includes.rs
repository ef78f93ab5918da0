//! Every file that a compilation may read, found without running the compiler.
//!
//! The compilers' own preprocessors will not do: glslang has none for Vulkan, and slangc's takes as
//! long as compiling and does not follow imports. So every `#include` counts, whatever `#if` it
//! stands under, and each name is tried in every folder. That is more than any compiler reads.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::base::{MAX_FILE_BYTES, read_bytes};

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

/// Past this many places to look in, compiling is quicker.
const MAX_PLACES: usize = 20_000;
/// With these Slang finds modules by rules of its own, and may prefer one that is compiled already.
const MODULE_WORDS: [&str; 4] = ["import", "__import", "__include", "implementing"];

/// By the path that leads to it, each file's real path and digest. None if the list might be incomplete.
pub(super) fn all_that_may_be_read(inputs: &Inputs) -> Option<BTreeMap<PathBuf, (PathBuf, String)>> {
    let words: Vec<&str> = inputs.arguments.iter().map(|word| word.to_str()).collect::<Option<_>>()?;
    let may_name_a_file = |word: &&str| word.starts_with('@') || *word == "-r" || inputs.folder.join(word).is_file();
    if words.iter().any(may_name_a_file) {
        return None;
    }
    let named = words.iter().map(|word| inputs.folder.join(word.strip_prefix("-I").unwrap_or(word)));
    let own = [Some(inputs.folder), inputs.file.and_then(Path::parent)].into_iter().flatten().map(Path::to_owned);
    let mut folders: BTreeSet<PathBuf> = named.filter(|path| path.is_dir()).chain(own).collect();
    // Slang's `import` is no directive, so a macro can paste it together.
    let is_glslang = inputs.program.file_stem().is_some_and(|name| name.to_string_lossy().starts_with("glslang"));
    let names_in = |text: &str| included_names(text).filter(|_| is_glslang || !text.contains("##"));
    let mut names = names_in(inputs.text)?;
    for word in words.iter().filter(|word| !word.starts_with("-I")) {
        names.extend(names_in(word)?);
    }

    let mut files = BTreeMap::new();
    let mut tried = BTreeSet::new();
    let mut real_folders = BTreeSet::new();
    loop {
        if folders.len() * names.len() > MAX_PLACES {
            return None;
        }
        let places = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let own_file = inputs.file.map(Path::to_owned);
        let found: Vec<PathBuf> =
            places.chain(own_file).filter(|path| tried.insert(path.clone()) && path.is_file()).collect();
        if found.is_empty() {
            return Some(files);
        }
        for path in found {
            let bytes = read_bytes(&path, MAX_FILE_BYTES).ok()?;
            let real = path.canonicalize().ok()?;
            names.extend(names_in(&String::from_utf8_lossy(&bytes))?);
            // Its own includes start from beside the link, or from where that leads.
            for folder in [path.parent()?.canonicalize().ok()?, real.parent()?.to_owned()] {
                folders.extend(real_folders.insert(folder.clone()).then_some(folder));
            }
            files.insert(path, (real, blake3::hash(&bytes).to_string()));
        }
    }
}

/// None if `text` may reach a file in any other way than by `#include` and a plain name.
fn included_names(text: &str) -> Option<BTreeSet<String>> {
    // UTF-16, which slangc reads.
    if text.contains('\0') {
        return None;
    }
    let text = text.replace("\r\n", "\n").replace("\\\n", "");
    let mut names = BTreeSet::new();
    for line in text.split(['\n', '\r']).filter(|line| !is_only_a_comment(line)) {
        let words = || line.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        if words().any(|word| MODULE_WORDS.contains(&word)) {
            return None;
        }
        if words().any(|word| ["include", "__has_include"].contains(&word)) {
            let (_, rest) = line.split_once("include")?;
            let mut parts = rest.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']);
            names.insert(parts.next().filter(|name| !name.contains('\\'))?.to_owned());
        }
    }
    Some(names)
}

fn is_only_a_comment(line: &str) -> bool {
    line.trim_start().starts_with("//") && !line.contains("*/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_include_counts_however_it_is_written() {
        let text = "#if 0\n  # include <a.h>\n#endif\n/* */ #inc\\\nlude \"b/c.h\" // important\n// #include MACRO\n";
        assert_eq!(included_names(text), Some(["a.h".to_owned(), "b/c.h".to_owned()].into()));
    }

    #[test]
    fn what_leads_to_unknown_files_gives_no_list() {
        for text in [
            "#include MACRO",
            "import common;",
            "__exported import a.b;",
            "__include part;",
            "#include /**/ <a>",
            "#\0i\0n\0",
        ] {
            assert_eq!(included_names(text), None, "{text}");
        }
    }
}
