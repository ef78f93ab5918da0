//! `shadecheck record` publishes no more than a case needs, loses nothing in silence, and leaves nothing behind.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::faulty_driver::inject;
use crate::program::{SCENARIO, SECRET};
use crate::recording::{ARGUMENTS, case, files_in, record, recorder};
use crate::support::{Ended, Suite, seven};

/// In a file of raw bytes, or as a case lists a word, a float, a half of one or a byte.
fn assert_no_secret(suite: &Suite) {
    let spellings = [
        SECRET.to_string(),
        format!("{:e}", f32::from_bits(SECRET))[..6].to_owned(),
        (SECRET as u16).to_string(),
        "hush".to_owned(),
    ];
    for entry in
        walkdir::WalkDir::new(suite.path("cases")).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file())
    {
        let text = String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned();
        assert!(
            text.len() < 10_000 && !spellings.iter().any(|it| text.contains(it)),
            "{}: {text}",
            entry.path().display()
        );
    }
}

/// Runs the tests' program from a shell, in which `"$@"` starts it.
fn record_script(suite: &Suite, script: &str, scenarios: &str) -> Ended {
    let mut command = suite.command(&["record", "-o", "cases", "--", "sh", "-c", script, "sh"]);
    command.env_remove("VK_ADD_LAYER_PATH");
    Ended::of(command.arg(std::env::current_exe().unwrap()).args(ARGUMENTS).env(SCENARIO, scenarios))
}

#[test]
fn an_address_publishes_only_what_is_reached() {
    for options in ["", "--frame 1", "--no-replay"] {
        let (suite, ended) = record(options, "amid_secrets");
        ended.exits(0).prints("amid_secrets: [7, 8]").prints(".toml\n");
        assert_eq!(case(&suite, &files_in(&suite, "cases")[0])["buffer"]["source"]["data"], json!([7, 8, 0, 0]));
        assert_no_secret(&suite);
        suite.run(&["--no-skips"]).exits(0);
    }
}

#[test]
fn a_draw_publishes_only_its_own_vertices_and_indices() {
    for (options, scenario) in [("", "indirect_draws"), ("--frame 1", "indirect_draws"), ("--frame 1", "arena")] {
        let (suite, ended) = record(options, scenario);
        ended.exits(0).prints(".toml\n");
        assert_no_secret(&suite);
    }
}

#[test]
fn a_number_that_looks_like_an_address_stays_a_number() {
    let (suite, ended) = record("", "number");
    ended.exits(0).prints("number.toml\n");
    let case = case(&suite, "number");
    assert_eq!(case["step"][0]["push"]["target"]["address_of"], "target");
    assert!(case["step"][0]["push"]["seed"].is_array() && case["buffer"]["seed"].is_null(), "{case:#}");
}

#[test]
fn a_subgroup_size_that_the_program_did_not_ask_for_is_left_open() {
    assert_eq!(case(&record("", "written").0, "written")["step"][0]["subgroup_size"], Value::Null);
}

#[test]
fn an_output_folder_that_cannot_be_written_is_noticed_before_the_program_runs() {
    // Not even root can make a file there.
    let ended = Ended::of(&mut recorder(&Suite::new(), "-o /proc/self/attr/cases", "written"));
    assert!(!ended.exits(2).prints("cannot write").text.contains("written:"), "{}", ended.text);
}

#[test]
fn a_temporary_folder_that_fills_up_is_an_error() {
    let (suite, ended) = record("", "full_disk written pushed");
    ended.exits(2).prints("pushed: [15, 25, 35, 45]").prints("No space left").prints("the recording is incomplete");
    ended.prints("dispatches: 2; cases in cases: 1\n");
    assert_eq!(files_in(&suite, "cases"), ["written"]);
}

#[test]
fn nothing_stays_in_the_temporary_folder_after_a_kill() {
    let suite = Suite::new();
    std::fs::create_dir(suite.path("tmp")).unwrap();
    let mut command = recorder(&suite, "-o cases", "written asleep");
    let mut child = command.env("TMPDIR", suite.path("tmp")).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().any(|line| line.unwrap().contains("asleep")));
    let is_empty = || suite.path("tmp").read_dir().unwrap().next().is_none();
    assert!(!is_empty());
    Ended::of(suite.program("sh").args(["-c", &format!("kill -KILL -{}", child.id())])).exits(0);
    child.wait().unwrap();
    let mut looks = (0..600).map(|_| std::thread::sleep(Duration::from_millis(100)));
    assert!(looks.any(|()| is_empty()));
}

#[test]
fn a_program_that_daemonises_is_waited_for() {
    let suite = Suite::new();
    record_script(&suite, r#"(sleep 0.3; exec setsid "$@") >/dev/null 2>&1 &"#, "written").exits(0);
    assert_eq!(files_in(&suite, "cases"), ["written"]);
}

#[test]
fn the_layer_is_found_by_a_loader_that_knows_no_added_paths() {
    let suite = Suite::new();
    record_script(&suite, r#"unset VK_ADD_LAYER_PATH; exec "$@""#, "written").exits(0);
    assert_eq!(files_in(&suite, "cases"), ["written"]);
}

#[test]
fn no_layout_is_changed_while_another_queue_is_at_work() {
    for (fault, code, outcome) in
        [("busy-queue", 1, "another queue may be reading"), ("none", 0, "cases in cases: 1\n")]
    {
        let suite = Suite::new();
        let ended = Ended::of(inject(&suite, fault, &mut recorder(&suite, "-o cases", "second_queue texels")));
        ended.exits(code).prints(outcome).prints("texels: [");
    }
}

#[test]
fn a_pipelines_first_call_is_its_first_that_does_anything() {
    let case = seven(7).replace("step = [", "step = [{ dispatch = [0], completes = true }, ");
    let program = format!("-- {} run --checks none seven.toml", env!("CARGO_BIN_EXE_shadecheck"));
    let suite = Suite::new();
    suite.write("seven.toml", case).call_line(&format!("record -o cases {program}")).exits(0);
    let [name] = &files_in(&suite, "cases")[..] else { panic!("there is not just one case") };
    assert!(suite.read(&format!("cases/{name}.toml")).contains("dispatch = [1, 1, 1]"));
}
