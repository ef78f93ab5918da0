//! The files that reports go to. None may take the place of a test's own, and none may outlast its run.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use shadecheck_runner::{Test, Uses, is_a_stream, resolved};

use crate::options::RunOptions;

/// Each report's flag, without its dashes.
const FLAGS: [&str; 4] = ["json", "junit", "html", "coverage"];
/// How each kind of report starts, and what tells it from anyone else's file of that kind.
const SIGNATURES: [(&str, &str); 4] = [
    ("{\n  \"format\": ", "\n    \"shadecheck\": "),
    ("<?xml", "<testsuites name=\"shadecheck\""),
    ("<!doctype html", "<title>shadecheck: "),
    ("TN:\nSF:", ""),
];
/// A signature lies within this many bytes.
const HEAD_BYTES: u64 = 4096;

/// Removes an earlier run's reports, which CI would publish if this one ended before it had its own.
pub fn remove_earlier<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) {
    for path in paths.into_iter().filter(|path| is_a_report(path)) {
        // A link stays, for this run's report to be written through.
        _ = if path.is_symlink() { File::create(path).map(drop) } else { std::fs::remove_file(path) };
    }
}

/// Where reports were to go, for a command line that cannot be parsed as a whole.
pub fn named_by(arguments: &[OsString]) -> Vec<PathBuf> {
    let named = |flag: &str| {
        let separate = arguments.windows(2).filter(|pair| pair[0] == *format!("--{flag}")).map(|pair| pair[1].clone());
        let joined =
            arguments.iter().filter_map(|word| Some(word.to_str()?.strip_prefix(&format!("--{flag}="))?.into()));
        separate.chain(joined).next().or_else(|| std::env::var_os(format!("SHADECHECK_{}", flag.to_uppercase())))
    };
    FLAGS.into_iter().filter_map(named).map(PathBuf::from).collect()
}

/// Refuses a run if any of its reports would take the place of a file that it needs.
pub fn require_all_free(options: &RunOptions, tests: &[Test]) -> Result<(), String> {
    let manifests: Vec<PathBuf> = options.device.drivers().iter().filter_map(|path| path.canonicalize().ok()).collect();
    options.reports().try_for_each(|path| match path.canonicalize() {
        Ok(real) if manifests.contains(&real) => Err(refusal(path, "a driver's manifest")),
        _ => require_free(path, tests),
    })
}

/// Refuses a path that is a case's, a shader's or a golden file's, or that any of `tests` reads.
pub fn require_free(path: &Path, tests: &[Test]) -> Result<(), String> {
    let Some(real) = path.canonicalize().ok().filter(|real| real.is_file() && !is_a_stream(path) && !is_a_report(path))
    else {
        return Ok(());
    };

    let what = match [path, &real] {
        names if names.into_iter().any(is_toml) => "a case or settings",
        names if names.into_iter().any(Uses::is_shader) => "a shader",
        _ if is_golden(&real, tests) => "a golden file",
        _ if is_in_use(&real, tests) => "a file that a case uses",
        _ => return Ok(()),
    };
    Err(refusal(path, what))
}

fn refusal(path: &Path, what: &str) -> String {
    format!("a report would replace {}, which is {what}; give the report a name of its own", path.display())
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn is_in_use(file: &Path, tests: &[Test]) -> bool {
    let entries = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let neighbours: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    // It may be included by way of a header beside it.
    let leads_to_it = |uses: Uses| !uses.unused(neighbours.clone()).iter().any(|unused| unused == file);
    // A case that has a mistake in it, or is not run this time, still needs its files.
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let quotes_it = |case: &PathBuf| {
        let text = String::from_utf8_lossy(&std::fs::read(case).unwrap_or_default()).replace(['\'', '/'], "\"");
        text.contains(&format!("\"{name}\""))
    };
    let mut cases = tests.iter().map(|test| &test.path).chain(neighbours.iter().filter(|path| is_toml(path)));
    cases.any(quotes_it) || tests.iter().filter_map(|test| Uses::of(std::slice::from_ref(test))).any(leads_to_it)
}

fn is_golden(path: &Path, tests: &[Test]) -> bool {
    let one_of_each_suite = tests.chunk_by(|a, b| a.root == b.root).map(|suite| &suite[0]);
    let mut folders = one_of_each_suite.filter_map(|test| resolved(&test.own_expected_folder()?).ok());
    let is_among_them =
        path.ancestors().any(|folder| folder.ends_with("expected")) || folders.any(|folder| path.starts_with(folder));
    is_among_them && crate::unused::is_golden(path)
}

fn is_a_report(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = !is_a_stream(path)
        && path.is_file()
        && File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut start)).is_ok();
    let start = String::from_utf8_lossy(&start);
    is_read && SIGNATURES.iter().any(|(opening, mark)| start.starts_with(opening) && start.contains(mark))
}
