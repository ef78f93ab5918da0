//! The driver tools on two real bugs of the old driver.

use std::fmt::Write;

use crate::support::{Ended, Suite, fails, passes, seven};
use crate::{LDEXP, LONG_LOOP, with_drivers};

fn suite() -> Suite {
    let suite = with_drivers(&["old.json"], &["new.json"]);
    suite.case("loop", LONG_LOOP).case("ldexp", LDEXP);
    suite
}

fn words(line: &str) -> Vec<&str> {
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

/// The crash's exponent and its result each pass through a long chain of stores, loads and branches.
fn buried_ldexp() -> String {
    let mut chains = [String::new(), String::new()];
    for (side, chain) in chains.iter_mut().enumerate() {
        for n in (0..50).map(|link| 50 * side + link) {
            _ = write!(
                chain,
                "%a{n} = OpLoad %i32 %at_power\n%b{n} = OpSLessThan %bool %a{n} %second
OpSelectionMerge %m{n} None\nOpBranchConditional %b{n} %t{n} %m{n}\n%t{n} = OpLabel
%c{n} = OpLoad %f32 %at_value\n%d{n} = OpExtInst %f32 %glsl Sin %c{n}\n%e{n} = OpConvertFToS %i32 %d{n}
OpStore %at_power %e{n}\nOpBranch %m{n}\n%m{n} = OpLabel\n"
            );
        }
    }
    LDEXP
        .replace("%f32 = OpTypeFloat", "%bool = OpTypeBool\n%f32 = OpTypeFloat")
        .replace("   %value = OpLoad", &format!("{}%value = OpLoad", chains[0]))
        .replace("OpReturn", &format!("{}OpReturn", chains[1]))
}

fn instructions(line: &str) -> usize {
    line.split_once("instructions: ").unwrap().1.split(',').next().unwrap().parse().unwrap()
}

#[test]
fn a_crash_is_reduced_to_under_a_fifth() {
    let suite = suite();
    suite.case("buried", buried_ldexp());
    let ended = suite.call(&words("reduce cases/buried.toml -o small --driver old.json --good new.json"));
    let count = |start| instructions(ended.exits(0).text.lines().find(|line| line.starts_with(start)).unwrap());
    assert!(count("from ") >= 1000 && count("to ") < count("from ") / 5, "{}", ended.text);
    assert!(suite.read("small/shader-1.spvasm").contains("Ldexp"));
    suite.run(&words("small --driver old.json")).has("case", fails("crash"));
    suite.run(&words("small --driver new.json")).has("case", passes());
}

#[test]
fn a_wrong_value_is_reduced_against_the_good_driver_with_no_fault_brought_in() {
    let suite = suite();
    suite.call(&words("reduce cases/loop.toml -o small --driver old.json --good new.json")).exits(0);
    assert!(!suite.read("small/shader-1.spvasm").contains("OpBitwiseXor"));
    suite.run(&words("small --driver old.json")).has("case", fails("mismatch").not_saying("never written"));
    suite
        .run(&words("small --driver new.json --checks all"))
        .has("case", passes().with("/records", serde_json::json!([])));

    suite.case("wrong-everywhere", seven(8));
    suite
        .call(&words("reduce cases/wrong-everywhere.toml -o none --driver old.json --good new.json"))
        .exits(2)
        .prints("good driver");
}

#[test]
fn an_endless_loop_that_the_old_driver_ends_is_named_as_unchecked() {
    let suite = with_drivers(&["old.json"], &["new.json"]);
    suite.case(
        "endless",
        seven(7).replace("out = 7;", "var k = out | 1; while k != 100 { k += 2; } out = 7 | (k >> 31);"),
    );
    suite.case(
        "short",
        seven(7).replace("out = 7;", "var k = out & 6; while k != 100 { k += 2; } out = 7 | (k >> 31);"),
    );
    suite.run(&words("--driver new.json")).has("endless", fails("record"));
    let old = suite.run(&words("--driver old.json"));
    assert_eq!(old.test("endless")["unchecked"], serde_json::json!(["runaway-loop"]));
    old.has("short", passes().with("/unchecked/0", serde_json::Value::Null));
}
