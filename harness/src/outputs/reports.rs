//! The files that a run's reports go to. None may outlast its run.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use shadecheck_runner::{Test, is_a_stream};

use super::{MayReplace, Output, Outputs};
use crate::options::RunOptions;

/// Each report's flag, without its dashes.
const FLAGS: [&str; 4] = ["json", "junit", "html", "coverage"];
/// How each kind of report starts, and what tells it from anyone else's file of that kind.
const SIGNATURES: [(&str, &str); 4] = [
    ("{\n  \"format\": ", "\n    \"shadecheck\": "),
    ("<?xml", "<testsuites name=\"shadecheck\""),
    ("<!doctype html", "<title>shadecheck: "),
    ("TN:shadecheck\n", ""),
];
/// A signature lies within this many bytes.
const HEAD_BYTES: u64 = 4096;

/// Removes an earlier run's reports, which CI would publish if this one ended before it had its own.
pub fn remove_earlier_reports<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) {
    for path in paths.into_iter().filter(|path| is_a_report(path)) {
        // A link stays, for this run's report to be written through.
        _ = if path.is_symlink() { File::create(path).map(drop) } else { std::fs::remove_file(path) };
    }
}

/// Where reports were to go, for a command line that cannot be parsed as a whole.
pub fn reports_named_by(arguments: &[OsString]) -> Vec<PathBuf> {
    let named = |flag: &str| {
        let separate = arguments.windows(2).filter(|pair| pair[0] == *format!("--{flag}")).map(|pair| pair[1].clone());
        let joined =
            arguments.iter().filter_map(|word| Some(word.to_str()?.strip_prefix(&format!("--{flag}="))?.into()));
        separate.chain(joined).next().or_else(|| std::env::var_os(format!("SHADECHECK_{}", flag.to_uppercase())))
    };
    FLAGS.into_iter().filter_map(named).map(PathBuf::from).collect()
}

/// Where a run's reports go, by their flags.
#[derive(Default)]
pub struct Reports(Vec<(&'static str, Output)>);

impl Reports {
    /// Refuses a run if one of its reports would replace another, or a file that it needs.
    pub fn claim(options: &RunOptions, tests: &[Test]) -> Result<Self, String> {
        let mut outputs = Outputs::default();
        options.device.drivers().iter().for_each(|path| outputs.protect(path, "a driver's manifest"));
        let mut claim =
            |flag, path| outputs.claim(path, &format!("the report of {flag}"), MayReplace::AllButTestFiles(tests));
        let claimed = options.reports().map(|(flag, path)| Ok((flag, claim(flag, path)?)));
        claimed
            .collect::<Result<_, String>>()
            .map(Self)
            .map_err(|why| format!("{why}; give the report a name of its own"))
    }

    /// Writes the one of `flag`, if it was asked for.
    pub fn write(&self, flag: &str, render: impl FnOnce() -> Result<String, String>) -> Result<(), String> {
        let output = self.0.iter().find(|(own, _)| *own == flag);
        output.map_or(Ok(()), |(_, output)| output.write(render()?.as_bytes()))
    }
}

pub(super) fn is_a_report(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = !is_a_stream(path)
        && path.is_file()
        && File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut start)).is_ok();
    let start = String::from_utf8_lossy(&start);
    is_read && SIGNATURES.iter().any(|(opening, mark)| start.starts_with(opening) && start.contains(mark))
}
