//! The driver tools on two real bugs of the old driver.

use crate::support::{Ended, Suite, fails, passes, seven};
use crate::{LDEXP, LONG_LOOP, with_drivers};

pub fn suite() -> Suite {
    let suite = with_drivers(&["old.json"], &["new.json"]);
    suite.case("loop", LONG_LOOP).case("ldexp", LDEXP);
    suite
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn the_matrix_shows_only_the_tests_that_differ() {
    let suite = suite();
    suite.case("same", seven(7));
    let ended = suite.run(&words("--driver old.json --driver new.json"));
    let (_, table) = ended.exits(0).text.split_once("tests that differ").unwrap();
    let rows: Vec<String> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[2..4], ["ldexp known crash pass", "loop known mismatch pass"]);
    assert!(!table.contains("same"));

    // The newer first, since it needs the newer C++ library.
    let both = std::env::join_paths([suite.path("new.json"), suite.path("old.json")]);
    let mut command = suite.command(&["run", "--all-adapters"]);
    Ended::of(command.env("VK_DRIVER_FILES", both.unwrap())).exits(0).prints("4 passed, 2 known to fail");
}

#[test]
fn bisect_and_diff_find_both_bugs() {
    let suite = suite();
    for (case, symptom) in [("loop", "mismatch:"), ("ldexp", "SIGSEGV")] {
        let ended = suite.call(&words(&format!("bisect cases/{case}.toml --driver old.json --driver new.json")));
        ended.exits(0).prints(symptom).prints("first changed: new");
    }
    suite.call(&words("run --driver old.json --json before"));
    suite.call(&words("run --driver new.json --json after"));
    suite.call(&words("diff before after")).exits(0).prints("2 fixed");
    suite.call(&words("diff after before")).exits(1).prints("2 broke");
}

#[test]
fn git_bisect_finds_the_commit_that_changed_the_driver_past_one_that_does_not_build() {
    let suite = suite();
    let git = |arguments: &[&str]| {
        let mut command = suite.program("git");
        command.args(words("-C history -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false"));
        let ended = Ended::of(command.args(arguments));
        ended.exits(0);
        ended
    };
    suite.write("history/build", "");
    git(&["init"]);
    let builds = [
        "cp ../new.json icd.json",
        "cp ../new.json icd.json",
        "cp ../new.json icd.json",
        "exit 1",
        "cp ../new.json icd.json",
        "cp ../old.json icd.json",
        "cp ../old.json icd.json",
    ];
    for (number, build) in builds.iter().enumerate() {
        suite.write("history/build", format!("{build} # {number}\n"));
        git(&["add", "build"]);
        git(&["commit", "-m", &format!("change {number}")]);
    }
    for case in ["../cases/loop.toml", "../cases/ldexp.toml"] {
        git(&words("bisect start HEAD HEAD~6"));
        let step =
            [env!("CARGO_BIN_EXE_shadecheck"), "bisect-step", case, "--driver", "icd.json", "--build", "sh build"];
        git(&[&["bisect", "run"], &step[..]].concat()).prints("cannot tell: the build failed");
        git(&words("log -1 --format=%s bisect/bad")).prints("change 5");
        git(&words("bisect reset"));
    }
}

#[test]
fn an_endless_loop_that_the_old_driver_ends_is_named_as_unchecked() {
    let suite = with_drivers(&["old.json"], &["new.json"]);
    let counting_from = |start: &str| {
        let body = format!("var k = {start}; while k != 100 {{ k += 2; }} out = 7 | (k >> 31);");
        seven(7).replace("out = 7;", &body).replace("buffer.out = {}", "buffer.out.data = 0")
    };
    suite.case("endless", counting_from("out | 1")).case("short", counting_from("out & 6"));
    suite.run(&words("--driver new.json")).has("endless", fails("record"));
    let old = suite.run(&words("--driver old.json"));
    assert_eq!(old.test("endless")["unchecked"], serde_json::json!(["runaway-loop"]));
    old.has("short", passes().with("/unchecked/0", serde_json::Value::Null));
}

#[test]
fn a_print_after_a_loop_that_the_old_driver_ends_has_the_shaders_own_values() {
    let case = "shader.main.glsl = '''#version 450
#extension GL_EXT_debug_printf : require
layout(binding = 0) buffer Out { uint count, last; };
void main() {
    uint i = 0;
    while (i < count) i++;
    debugPrintfEXT(\"i %u, then %u\", i, 5u);
    last = i;
}'''
buffer.Out.data = { count = 70000, last = 0 }
step = [{ dispatch = [1], expect.Out.equals.last = 70000 }]";
    let ended = with_drivers(&["old.json"], &[]).case("print", case).run(&words("--driver old.json"));
    let stored = ended.test("print")["differences"][0]["actual"].as_str().unwrap().split(' ').next().unwrap();
    ended.prints(&format!("printed at invocation [0, 0, 0], line 7: i {stored}, then 5"));
}
