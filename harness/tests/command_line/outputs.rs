//! No command replaces a file that its user would miss.

use crate::program::SCENARIO;
use crate::recording::{ARGUMENTS, files_in};
use crate::support::{Ended, SEVEN_GLSL, SEVEN_WGSL, Suite, copy, passes, seven};

#[track_caller]
fn assert_spares(suite: &Suite, file: &str, command: &str) {
    let before = std::fs::read(suite.path(file)).unwrap();
    suite.call(&command.split(' ').collect::<Vec<_>>()).exits(2);
    assert_eq!(std::fs::read(suite.path(file)).unwrap(), before, "{command}");
}

#[test]
fn instrument_replaces_only_a_module_that_is_not_its_input() {
    let suite = Suite::new();
    suite.write("a.wgsl", SEVEN_WGSL).write("b.comp", SEVEN_GLSL).write("notes.txt", "mine");
    std::os::unix::fs::symlink("a.wgsl", suite.path("link.spv")).unwrap();
    for _ in 0..2 {
        suite.call(&["instrument", "a.wgsl", "-o", "a.spv", "--sites", "a.json"]).exits(0);
    }
    for output in ["a.wgsl", "link.spv", "absent/../a.wgsl", "b.spv --sites a.wgsl"] {
        assert_spares(&suite, "a.wgsl", &format!("instrument a.wgsl -o {output}"));
    }
    assert_spares(&suite, "b.comp", "instrument a.wgsl -o b.comp");
    assert_spares(&suite, "notes.txt", "instrument a.wgsl -o notes.txt");
    assert_spares(&suite, "notes.txt", "instrument a.wgsl -o a.spv --sites notes.txt");
    assert_spares(&suite, "a.spv", "instrument a.spv -o a.spv");
    assert_spares(&suite, "a.spv", "instrument a.wgsl -o a.spv --sites ./a.spv");
}

#[test]
fn a_path_through_a_folder_that_is_not_there_is_taken_for_where_it_leads() {
    let suite = Suite::new();
    suite.case("faulty", copy("u32", "[1]", "completes = true").replace("dispatch = [1]", "dispatch = [2]"));
    suite.write("case.toml", seven(7)).write("a.wgsl", SEVEN_WGSL);
    for command in [
        "reduce cases/faulty.toml -o absent/..",
        "record -o absent/.. -- true",
        "new absent/../case.toml a.wgsl",
        "run --json absent/../case.toml",
    ] {
        assert_spares(&suite, "case.toml", command);
    }
    // `..` starts from where a link leads.
    suite.write("far/inner/keep", "");
    std::os::unix::fs::symlink("far/inner", suite.path("link")).unwrap();
    suite.call(&["new", "link/../case.toml", "a.wgsl"]).exits(0);
    assert_eq!(suite.read("case.toml"), seven(7));
    assert!(suite.path("far/case.toml").exists());
}

/// Records the tests' program into `cases`, from a shell that runs `first` before it.
fn record_after(suite: &Suite, first: &str) -> Ended {
    let mut command =
        suite.command(&["record", "-o", "cases", "--", "sh", "-c", &format!("{first}; exec \"$@\""), "sh"]);
    command.arg(std::env::current_exe().unwrap()).args(ARGUMENTS).env(SCENARIO, "written");
    Ended::of(command.env("COMMAND", env!("CARGO_BIN_EXE_shadecheck")))
}

#[test]
fn record_spares_a_file_that_appears_while_the_program_runs() {
    let suite = Suite::new();
    record_after(&suite, "echo mine > cases/written.toml").exits(0);
    assert_eq!(suite.read("cases/written.toml"), "mine\n");
    assert_eq!(files_in(&suite, "cases"), ["written", "written-2"]);
}

#[test]
fn two_recordings_cannot_share_a_folder() {
    let suite = Suite::new();
    record_after(&suite, "\"$COMMAND\" record -o cases -- true")
        .exits(0)
        .prints("another shadecheck is writing to cases");
    assert_eq!(files_in(&suite, "cases"), ["written"]);
}

#[test]
fn two_reports_cannot_share_a_file() {
    let suite = Suite::new();
    suite.case("a", seven(7));
    suite.call(&["run", "--json", "r", "--junit", "./r"]).exits(2).prints("the report of --json");
    suite.call(&["run", "--json", "/dev/null", "--junit", "/dev/null"]).exits(0);
}

#[test]
fn another_tools_file_stays_until_there_is_a_report_to_take_its_place() {
    let suite = Suite::new();
    suite.case("a", seven(7)).write("lcov.info", "TN:\nSF:src/lib.rs\nDA:1,1\nend_of_record\n");
    for mistake in ["--bogus", "absent", "--adapter absent"] {
        assert_spares(&suite, "lcov.info", &format!("run --coverage lcov.info {mistake}"));
    }
}

#[test]
fn suites_that_name_one_distant_folder_keep_their_own_golden_files() {
    let suite = Suite::new();
    for (root, value) in [("a/cases", "[1]"), ("b/cases", "[2]")] {
        suite.write(&format!("{root}/shadecheck.toml"), "expected = '../../golden'");
        suite.write(&format!("{root}/same.toml"), copy("u32", value, "expect.dst.golden = true"));
        suite.run(&[root, "--bless"]).exits(0);
    }
    suite.run(&["a/cases"]).has("same", passes());
}

#[test]
fn suites_that_share_a_folder_keep_their_own_golden_files() {
    let golden = |value: &str| copy("u32", value, "expect.dst.golden = true");
    for (roots, settings) in [(["cases", "other"], "other"), (["one", "two"], "one"), (["a/cases", "b/cases"], ".")] {
        let suite = Suite::new();
        suite.write(&format!("{settings}/shadecheck.toml"), if settings == "." { "expected = 'expected'" } else { "" });
        // As a release has stored it, for the first suite.
        suite.write("expected/same.1.dst.txt", "equals = [1]");
        suite.write(&format!("{}/same.toml", roots[0]), golden("[1]")).run(&[roots[0]]).exits(0);
        suite.write(&format!("{}/same.toml", roots[1]), golden("[2]")).run(&[roots[1], "--bless"]).exits(0);
        assert_eq!(suite.read("expected/same.1.dst.txt"), "equals = [1]");
        roots.iter().for_each(|root| _ = suite.run(&[root]).has("same", passes()));
        suite.run(&[roots[0], "--bless"]).has("same", passes().with("/blessed", serde_json::Value::Null));

        suite.write(&format!("{}/same.toml", roots[0]), golden("[3]")).run(&[roots[0], "--bless"]).exits(0);
        roots.iter().for_each(|root| _ = suite.run(&[root]).has("same", passes()));
    }
}
