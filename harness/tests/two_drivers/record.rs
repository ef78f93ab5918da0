//! Recording a program that crashes its driver, or keeps it busy for ever.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::recording::{case, files_in, recorder};
use crate::support::{Ended, fails, passes};
use crate::with_drivers;

const KILLED_BY_SIGSEGV: i32 = 128 + libc::SIGSEGV;
const PATIENCE: Duration = Duration::from_secs(120);

#[test]
fn a_crash_leaves_whole_cases_and_the_dispatch_in_flight() {
    for (choice, is_taken) in [("", true), ("--name written", false)] {
        let suite = with_drivers(&[], &["new.json"]);
        let ended = Ended::of(&mut recorder(&suite, &format!("-o cases --driver new.json {choice}"), "written crash"));
        ended.exits(KILLED_BY_SIGSEGV).prints("crash-in-flight.toml: it fails on its own too");
        assert_eq!(files_in(&suite, "cases"), ["crash-in-flight", "written"]);
        let in_flight = case(&suite, "crash-in-flight");
        assert_eq!([&in_flight["step"][0]["completes"], &in_flight["step"][0]["expect"]], [&json!(true), &Value::Null]);
        assert_eq!(in_flight["about"].as_str().unwrap().contains("as they were found then"), !is_taken);
        let again = suite.run(&["--driver", "new.json", "--checks", "none"]);
        again.has("written", passes()).has("crash-in-flight", fails("crash"));
    }
}

#[test]
fn a_hang_that_is_interrupted_leaves_the_dispatch_in_flight() {
    let suite = with_drivers(&[], &["new.json"]);
    let mut command = recorder(&suite, "-o cases --driver new.json --no-replay", "written hang");
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.env("TMPDIR", suite.path("")).process_group(0).spawn().unwrap();
    let files = || walkdir::WalkDir::new(suite.path("")).into_iter().flatten();
    let is_saved = || files().filter(|it| it.path().extension().is_some_and(|ending| ending == "capture")).count() == 2;
    let began = Instant::now();
    while !is_saved() && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(20));
    }
    // To the whole group, as a terminal sends it.
    Ended::of(Command::new("sh").args(["-c", &format!("kill -INT -{}", child.id())])).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(128 + libc::SIGINT));
    assert_eq!(files_in(&suite, "cases"), ["hang-in-flight", "written"]);
    let in_flight = case(&suite, "hang-in-flight");
    assert_eq!(in_flight["step"][0]["completes"], true);
    assert_eq!(in_flight["buffer"]["Last"]["data"], u32::MAX);
}
