//! Recording the tests' own Vulkan program, and reading the cases that come of it.

use std::process::Command;

use serde_json::Value;

use crate::program::{SCENARIO, play_if_asked};
use crate::support::{Ended, Suite};

/// With [`SCENARIO`] set, these make this executable the program.
pub const ARGUMENTS: [&str; 4] = ["--exact", "recording::the_program_works_unrecorded", "--nocapture", "--quiet"];

pub fn unrecorded(suite: &Suite, scenarios: &str) -> Command {
    let mut command = suite.program(std::env::current_exe().unwrap());
    command.args(ARGUMENTS).env(SCENARIO, scenarios);
    command
}

/// `options` are separated by spaces.
pub fn recorder(suite: &Suite, options: &str, scenarios: &str) -> Command {
    let mut command = suite.command(&["record"]);
    command.args(options.split_whitespace()).arg("--").arg(std::env::current_exe().unwrap());
    command.args(ARGUMENTS).env(SCENARIO, scenarios);
    command
}

/// Records into `cases`.
pub fn record(options: &str, scenarios: &str) -> (Suite, Ended) {
    let suite = Suite::new();
    let ended = Ended::of(&mut recorder(&suite, &format!("-o cases {options}"), scenarios));
    (suite, ended)
}

pub fn files_in(suite: &Suite, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(suite.path(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> =
        entries.filter(|path| path.is_file()).map(|path| path.file_stem().unwrap().display().to_string()).collect();
    names.sort();
    names
}

pub fn case(suite: &Suite, name: &str) -> Value {
    toml::from_str(&suite.read(&format!("cases/{name}.toml"))).unwrap()
}

/// It is also the way into the program, since a test executable has no `main` of its own.
#[test]
fn the_program_works_unrecorded() {
    play_if_asked();
    let ended = Ended::of(&mut unrecorded(&Suite::new(), "written sequence exit"));
    ended.exits(42).prints("written: [15, 25, 35, 45]\nsequence: [1353, 2153]\n");
}
