//! Losing a worker, and losing the parent. A compiler's parent process is the worker, so a script
//! in a compiler's place can act at a known point of a test.

use std::process::Stdio;

use crate::processes::{Running, has_ended, signal, wait_until};
use crate::support::{Ended, SEVEN_GLSL, Suite, fails, passes, seven, seven_from, status};

/// A suite whose test `2-victim` runs `body` before it is compiled, between two healthy tests.
fn suite_with(body: &str) -> Suite {
    let suite = Suite::new();
    suite.settings("compilers.trap = [['./trap'], ['glslangValidator', '-V', '{input}', '-o', '{output}']]");
    suite.script("trap", body).write("cases/seven.comp", SEVEN_GLSL);
    suite.case("1-before", seven(7)).case("3-after", seven(7));
    suite.case("2-victim", seven_from("file = 'seven.comp', compiler = 'trap'"));
    suite
}

fn run_in_order(suite: &Suite, arguments: &[&str]) -> Ended {
    let ended = suite.run(&[&["--jobs", "1"], arguments].concat());
    ended.has("1-before", passes()).has("3-after", passes());
    ended
}

/// Notes its own id and the worker's, and then hangs.
const STALL: &str = "echo $$ $PPID > ids.new; mv ids.new ids; exec sleep 120";

#[track_caller]
fn wait_until_nothing_is_left(suite: &Suite) {
    let ids = suite.read("cases/ids");
    assert_eq!(ids.split_whitespace().count(), 2);
    wait_until("the worker and its compiler have ended", || ids.split_whitespace().all(has_ended));
}

#[test]
fn a_killed_worker_costs_one_test() {
    let ended = run_in_order(&suite_with("kill -s KILL $PPID"), &[]);
    ended.exits(1).has("2-victim", fails("crash").saying("was killed").saying("SIGKILL"));
}

#[test]
fn a_segmentation_fault_costs_one_test() {
    // Rust's handler for stack overflows swallows the first one that no instruction caused.
    let ended = run_in_order(&suite_with("while kill -s SEGV $PPID; do sleep 0.1; done"), &[]);
    ended.exits(1).has("2-victim", fails("crash").saying("crashed").saying("SIGSEGV"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_lost_workers_last_output_is_shown_without_its_control_characters() {
    let body = "printf 'driver: \\033[2Jassertion failed\\n' > /proc/$PPID/fd/2; kill -s KILL $PPID";
    let ended = run_in_order(&suite_with(body), &[]);
    ended.has("2-victim", fails("crash").saying("assertion failed")).prints("assertion failed");
    assert!(!ended.text.contains('\x1b'));
}

#[test]
fn a_worker_that_is_killed_once_from_outside_makes_a_flaky_test() {
    let ended = run_in_order(&suite_with("[ -e seen ] || { : > seen; kill -s KILL $PPID; }"), &[]);
    ended.exits(0).prints("FLAKY 2-victim").has("2-victim", status("flaky").with("/symptom", "crash"));
}

#[test]
fn a_crash_that_does_not_repeat_fails_unless_retries_are_asked_for() {
    for crash in ["kill -s SEGV $$", "kill -s ABRT $PPID; sleep 60"] {
        let once = || suite_with(&format!("[ -e seen ] || {{ : > seen; {crash}; }}"));
        run_in_order(&once(), &[]).exits(1).has("2-victim", fails("crash").saying("--retries 1"));
        run_in_order(&once(), &["--retries", "1"]).exits(0).has("2-victim", status("flaky").with("/symptom", "crash"));
    }
}

#[test]
fn a_known_mismatch_does_not_cover_a_crash_that_came_first() {
    let suite = suite_with("[ -e seen ] || { : > seen; kill -s SEGV $$; }");
    let case = suite.read("cases/2-victim.toml").replace("= 7", "= 8") + "known_failure = [{ symptom = 'mismatch' }]";
    run_in_order(suite.case("2-victim", case), &[]).exits(1).has("2-victim", fails("crash"));
}

#[test]
fn a_failure_that_a_retry_mends_is_flaky() {
    let ended = run_in_order(&suite_with("[ -e seen ] || { : > seen; exit 1; }"), &["--retries", "1"]);
    ended.exits(0).has("2-victim", status("flaky").with("/symptom", "compile"));
}

#[test]
fn a_compiler_that_hangs_is_a_timeout_and_is_ended() {
    let suite = suite_with(STALL);
    suite.case("2-victim", format!("timeout = 2\n{}", suite.read("cases/2-victim.toml")));
    run_in_order(&suite, &[])
        .exits(1)
        .has("2-victim", fails("timeout").saying("trap is still compiling").before_any_run());
    wait_until_nothing_is_left(&suite);
}

/// Sends a signal to a run that is in the middle of its second test, and gives its exit code.
fn signal_a_stalled_run(suite: &Suite, name: &str) -> Option<i32> {
    let mut command = suite.command(&["run", "--jobs", "1", "--json", "out.json", "--junit", "out.xml"]);
    // A killed run cannot remove its scratch folder, so that goes where the suite's removal takes it.
    let mut run = Running(command.env("TMPDIR", suite.path("")).stdout(Stdio::null()).spawn().unwrap());
    wait_until("the compiler runs", || suite.path("cases/ids").exists());
    assert!(signal(name, &run.0.id().to_string()));
    wait_until("the run has ended", || run.0.try_wait().unwrap().is_some());
    run.0.wait().unwrap().code()
}

#[test]
fn ctrl_c_and_termination_leave_no_process_and_still_write_the_reports() {
    for name in ["INT", "TERM"] {
        let suite = suite_with(STALL);
        let code = signal_a_stalled_run(&suite, name);
        wait_until_nothing_is_left(&suite);
        Ended { code, text: name.to_owned(), results: serde_json::from_str(&suite.read("out.json")).unwrap() }
            .exits(1)
            .has("1-before", passes())
            .has("2-victim", status("not-run").saying("interrupted"))
            .has("3-after", status("not-run"));
        assert_eq!(suite.read("out.xml").matches("<error").count(), 2);
    }
}

#[test]
fn killing_the_parent_leaves_no_process() {
    let suite = suite_with(STALL);
    assert_eq!(signal_a_stalled_run(&suite, "KILL"), None);
    wait_until_nothing_is_left(&suite);
}

#[test]
fn one_job_keeps_one_worker_and_two_jobs_run_at_once() {
    let workers = |body: &str, jobs: &str| {
        let suite = suite_with(&format!("echo $PPID >> workers\n{body}"));
        suite.case("4-victim", suite.read("cases/2-victim.toml"));
        suite.run(&["--jobs", jobs, "--filter", "victim"]).exits(0);
        suite.read("cases/workers").lines().collect::<std::collections::BTreeSet<_>>().len()
    };
    assert_eq!(workers("", "1"), 1);
    // Neither test can end before the other has begun.
    assert_eq!(workers("until [ $(sort -u workers | wc -l) -ge 2 ]; do sleep 0.05; done", "2"), 2);
}
