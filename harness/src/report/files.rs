//! The files that reports go to. None may take the place of a test's own, and none may outlast its run.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use shadecheck_runner::{Test, Uses, is_a_stream, resolved};

/// Each report's flag, without its dashes.
const FLAGS: [&str; 4] = ["json", "junit", "html", "coverage"];
/// How each kind of report starts.
const OPENINGS: [&str; 5] = ["{\n  \"format\": ", "<?xml", "<!doctype html", "TN:", "SF:"];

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

/// Refuses a path that is a case's, a shader's or a golden file's, or that any of `tests` reads.
pub fn require_free(path: &Path, tests: &[Test]) -> Result<(), String> {
    let Some(real) = path.canonicalize().ok().filter(|real| real.is_file() && !is_a_stream(path) && !is_a_report(path))
    else {
        return Ok(());
    };
    let is_toml = |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let is_in_use = || {
        tests
            .iter()
            .filter_map(|test| Uses::of(std::slice::from_ref(test)))
            .any(|uses| uses.unused(vec![real.clone()]).is_empty())
    };
    let what = match [path, &real] {
        names if names.into_iter().any(is_toml) => "a case or settings",
        names if names.into_iter().any(Uses::is_shader) => "a shader",
        _ if is_golden(&real, tests) => "a golden file",
        _ if is_in_use() => "a file that a case uses",
        _ => return Ok(()),
    };
    Err(format!("a report would replace {}, which is {what}; give the report a name of its own", path.display()))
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
        && File::open(path).and_then(|file| file.take(32).read_to_end(&mut start)).is_ok();
    let start = String::from_utf8_lossy(&start).to_lowercase();
    is_read && OPENINGS.iter().any(|opening| start.starts_with(&opening.to_lowercase()))
}
