//! Finding the tests under some paths, and choosing among them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use shadecheck_runner::{SETTINGS_FILE, Test, absolute};
use walkdir::{DirEntry, WalkDir};

/// The tests in `paths`, in order of their names. Each path is a folder, a case file, or some tests of one:
/// `FILE::VARIANT`, `FILE::N=63` or `FILE::VARIANT::N=63`.
pub fn discover(paths: &[PathBuf]) -> Result<Vec<Test>, String> {
    let mut by_name = BTreeMap::new();
    for path in paths {
        for test in tests_in(path)? {
            let known = by_name.entry(test.name()).or_insert_with(|| test.clone());
            if absolute(&known.path).ok() != absolute(&test.path).ok() {
                let first = known.path.display();
                let second = test.path.display();
                return Err(format!(
                    "{first} and {second} are both named `{}`; rename one, or run each suite on its own",
                    test.name()
                ));
            }
        }
    }
    Ok(by_name.into_values().collect())
}

/// The same for one path that is no folder.
pub fn tests_of(case: &Path) -> Result<Vec<Test>, String> {
    if case.is_dir() {
        return Err(format!("{} is a folder; name one case file", case.display()));
    }
    discover(&[case.to_owned()])
}

fn tests_in(given: &Path) -> Result<Vec<Test>, String> {
    let text = given.to_str().filter(|_| !given.exists()).unwrap_or_default();
    let mut splits = text.match_indices("::").map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 2..])));
    let (path, wanted) = splits.clone().find(|(file, _)| file.exists()).or(splits.next()).unwrap_or((given, None));
    let unreadable = |error: std::io::Error| format!("cannot read {}: {error}", path.display());
    let is_folder = path.metadata().map_err(unreadable)?.is_dir();
    let (files, folder) =
        if is_folder { (files_in(path, is_case)?, path) } else { (vec![path.to_owned()], parent(path)) };
    let tests = files.iter().map(|file| Test::all_in(file, folder)).collect::<Result<Vec<_>, _>>();
    let mut tests = tests.map_err(unreadable)?.concat();
    let Some(wanted) = wanted else { return Ok(tests) };
    // A value may itself hold a comma.
    let is_exactly = |test: &Test| test.name()[test.case.len()..].strip_prefix("::") == Some(wanted);
    let has_exact_match = tests.iter().any(is_exactly);
    tests.retain(|test| if has_exact_match { is_exactly(test) } else { is_named_by(test, wanted) });
    let what = if wanted.contains('=') { "test" } else { "variant" };
    if tests.is_empty() { Err(format!("{} has no {what} `{wanted}`", path.display())) } else { Ok(tests) }
}

/// `wanted` is a variant, values for any of a sweep's names, or both.
fn is_named_by(test: &Test, wanted: &str) -> bool {
    let has_values = |values: &str| {
        let label = format!(",{},", test.sweep.as_deref().unwrap_or_default());
        test.sweep.as_deref() == Some(values)
            || values.split(',').all(|value| value.contains('=') && label.contains(&format!(",{value},")))
    };
    match test.variant.as_ref().and_then(|variant| wanted.strip_prefix(variant)) {
        Some("") => true,
        Some(rest) if let Some(values) = rest.strip_prefix("::") => has_values(values),
        _ => has_values(wanted),
    }
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

pub fn is_case(path: &Path) -> bool {
    let is_other_toml = [SETTINGS_FILE, "Cargo.toml"].iter().any(|name| path.ends_with(name));
    // A broken link with no extension may have led to a folder of cases.
    let is_lost = || path.is_symlink() && !path.exists();
    path.extension().map_or_else(is_lost, |extension| extension.eq_ignore_ascii_case("toml")) && !is_other_toml
}

/// The files below `folder` that are `wanted`, outside Cargo's target folder and whatever starts with a dot.
pub fn files_in(folder: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, String> {
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_skipped = |entry: &DirEntry| {
        is_hidden(entry.path()) || (entry.file_type().is_dir() && is_cargos_target_folder(entry.path()))
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            // What a loop of links leads to has been seen.
            Err(error) if error.loop_ancestor().is_some() => {}
            // A broken link to a case is a test that fails, not one that is missing.
            Err(error) => match error.path().filter(|path| path.is_symlink() && !path.exists()) {
                Some(link) => files.extend((!is_hidden(link)).then(|| link.to_owned())),
                None => {
                    let cause = error.io_error().map(ToString::to_string).unwrap_or_default();
                    return Err(format!("cannot read {}: {cause}", error.path().unwrap_or(folder).display()));
                }
            },
        }
    }
    files.retain(|file| wanted(file));
    Ok(files)
}

/// Cargo makes it beside a manifest unless told otherwise, and marks it wherever it is.
fn is_cargos_target_folder(folder: &Path) -> bool {
    let is_tagged = std::fs::read_to_string(folder.join("CACHEDIR.TAG")).is_ok_and(|tag| tag.contains("cargo"));
    is_tagged
        || folder.join(".rustc_info.json").is_file()
        || (folder.ends_with("target") && folder.with_file_name("Cargo.toml").is_file())
}

/// One of several parts of a suite.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// Counted from 1.
    index: u64,
    count: u64,
}

impl Shard {
    /// By the upper half of the name's 64-bit FNV-1a hash, mixed once, so adding a test moves no other.
    pub fn holds(self, name: &str) -> bool {
        let hash = name
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers
            .map(|(index, count)| Self { index, count })
            .filter(|shard| (1..=shard.count).contains(&shard.index));
        shard.ok_or("write it like 2/4, counting from 1")
    }
}
