//! Recording the tests' own Vulkan program, and reading the cases that come of it.

use std::process::Command;

use serde_json::Value;

use crate::program::{SCENARIO, play_if_asked};
use crate::support::{Ended, Suite, fails};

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

/// Records a scenario as a frame and as single draws, with no tolerance. Gives the second suite, whose cases must be `names`.
///
/// The program's picture must stay as it is, each case must give it to the bit, and none may pass without its last draw.
#[track_caller]
pub fn replays_exactly(scenario: &str, names: &[&str]) -> Suite {
    let alone = Ended::of(&mut unrecorded(&Suite::new(), scenario));
    let picture = alone.exits(0).text.lines().find(|line| line.starts_with(&format!("{scenario}: ["))).unwrap();
    let [_, singles] = [("--frame 1", &["frame-1"][..]), ("", names)].map(|(options, names)| {
        let (suite, ended) = record(&format!("--tolerance 0 {options}"), scenario);
        ended.exits(0).prints(picture);
        assert_eq!(files_in(&suite, "cases"), names, "{}", ended.text);
        names.iter().for_each(|name| _ = ended.prints(&format!("wrote cases/{name}.toml\n")));
        assert!(!ended.text.contains("not recorded") && !ended.text.contains("error"), "{}", ended.text);
        suite.run(&["--no-skips"]).exits(0);
        for name in names {
            let text = suite.read(&format!("cases/{name}.toml"));
            suite.write(&format!("cases/idle-{name}.toml"), without_last_work(&text));
        }
        let ended = suite.run(&["--checks", "none", "--filter", "idle-"]);
        names.iter().for_each(|name| _ = ended.has(&format!("idle-{name}"), fails("mismatch")));
        suite
    });
    singles
}

/// A case whose last draw has no pixels, or else whose last dispatch has no workgroups.
pub fn without_last_work(case: &str) -> String {
    let mut case: toml::Table = toml::from_str(case).unwrap();
    let mut steps = case["step"].as_array_mut().unwrap().iter_mut().rev().map(|step| step.as_table_mut().unwrap());
    let last = steps
        .find(|step| step.contains_key("dispatch") || step.get("draw").is_some_and(toml::Value::is_table))
        .unwrap();
    let (key, counts) = if last.contains_key("draw") { ("scissor", 4) } else { ("dispatch", 3) };
    last.insert(key.to_owned(), vec![0; counts].into());
    case.to_string()
}

/// It is also the way into the program, since a test executable has no `main` of its own.
#[test]
fn the_program_works_unrecorded() {
    play_if_asked();
    let ended = Ended::of(&mut unrecorded(&Suite::new(), "written sequence exit"));
    ended.exits(42).prints("written: [15, 25, 35, 45]\nsequence: [1353, 2153]\n");
}
