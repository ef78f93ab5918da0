//! Whom a fault of the driver is laid to. The faults come from a layer of the tests' own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::support::{Ended, Row, Suite, fails, passes, seven, status};

static LAYER: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("faulty-{}.so", std::process::id()));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/layer/faulty.rs");
    let arguments = ["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", source, "-o"];
    Ended::of(Command::new("rustc").args(arguments).arg(&library)).exits(0);
    library
});

pub fn inject<'a>(suite: &Suite, fault: &str, command: &'a mut Command) -> &'a mut Command {
    let layer = json!({
        "name": "VK_LAYER_TEST_faulty", "type": "GLOBAL", "library_path": *LAYER,
        "api_version": "1.3.0", "implementation_version": "1", "description": "injects faults",
    });
    suite.write("layers/faulty.json", json!({ "file_format_version": "1.0.0", "layer": layer }).to_string());
    command
        .env("VK_LAYER_PATH", suite.path("layers"))
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_TEST_faulty")
        .env("FAULT", fault)
}

fn command(suite: &Suite, fault: &str, arguments: &[&str]) -> Command {
    let mut command = suite.command(&[&["run"], arguments].concat());
    inject(suite, fault, &mut command);
    command
}

fn judge(fault: &str, arguments: &[&str], rows: &[Row]) -> Ended {
    let suite = Suite::new();
    suite.judge_command(&mut command(&suite, fault, arguments), rows)
}

/// The layer picks on a dispatch of this size.
fn picked_on(body: &str) -> String {
    format!(
        "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> out: array<u32, 13>;
@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{ {body} }}'''
buffer.out = {{}}
step = [{{ dispatch = [13], completes = true }}]"
    )
}

/// No proof bounds this index, so there is a checked form.
const INDEXED: &str = "out[firstTrailingBit(1u << id.x)] = 1;";

#[test]
fn a_lost_device_is_laid_to_the_test_that_loses_it_and_the_rest_run() {
    let rows = [
        ("a", seven(7), passes()),
        ("loses", picked_on(INDEXED), fails("device-lost").at("checked", 1)),
        ("y", seven(7), passes()),
        ("z", seven(7), passes()),
    ];
    judge("lose", &["--jobs", "2"], &rows).exits(1);
}

#[test]
fn a_device_that_is_lost_only_once_fails_unless_retries_are_asked_for() {
    for (retries, wanted) in [("0", fails("device-lost")), ("1", status("flaky").with("/symptom", "device-lost"))] {
        let suite = Suite::new();
        let mut command = command(&suite, "lose", &["--retries", retries]);
        suite.judge_command(command.env("FAULT_ONCE", suite.path("happened")), &[("once", picked_on(INDEXED), wanted)]);
    }
}

#[test]
fn a_dispatch_that_is_dropped_fails_even_with_nothing_to_check() {
    let never_ran = || fails("device-lost").saying("never ran");
    let rows = [
        ("checked", picked_on(INDEXED), never_ran()),
        ("nothing-to-check", picked_on("out[0] = 1;"), never_ran()),
        ("no-workgroups", picked_on(INDEXED).replace("[13]", "[13, 0]"), passes()),
    ];
    judge("drop", &[], &rows);
}

#[test]
fn commands_that_are_aborted_fail_with_no_checks_too() {
    judge("abort", &[], &[("checked", picked_on(INDEXED), fails("device-lost"))]);
    judge("abort", &["--checks", "none"], &[("plain", picked_on(INDEXED), fails("device-lost").saying("dropped"))]);
}

#[test]
fn a_test_whose_checked_form_alone_fails_passes_only_where_that_is_allowed() {
    for (fault, symptom) in [("crash", "crash"), ("refuse", "pipeline")] {
        let expecting = |value| {
            let case = picked_on(INDEXED).replace("completes = true", &format!("expect.out.all = {value}"));
            format!("checks = ['out-of-bounds']\n{case}")
        };
        let faulty =
            picked_on("out[id.x + 1] = 1;").replace("completes = true", "record = [{ kind = 'out-of-bounds' }]");
        let allowed = || format!("allow_unchecked = true\n{}", expecting(1));
        let rows = [
            ("right", expecting(1), fails(symptom).saying("the plain run passes").saying("`allow_unchecked = true`")),
            (
                "allowed",
                allowed(),
                passes().with(
                    "/unchecked_reasons/out-of-bounds",
                    format!("the driver {} the checked form", if fault == "crash" { "crashes on" } else { "refuses" }),
                ),
            ),
            ("wrong", expecting(2), fails("mismatch").at("plain", 1)),
            ("lists-a-fault", faulty, fails(symptom).saying("no plain run")),
        ];
        judge(fault, &[], &rows).prints("the checked form alone");
        judge(fault, &["--no-skips"], &[("allowed", allowed(), fails("invalid").saying("the checked form"))]);
    }
}

#[test]
fn checks_that_crash_a_driver_together_run_one_at_a_time() {
    let with = |body: &str| {
        let case =
            picked_on(&format!("for (var k = 0u; k < out[0]; k++) {{ {body} }}")).replace("= {}", "= { fill = 1 }");
        format!("checks = ['out-of-bounds', 'runaway-loop']\n{case}")
    };
    let rows = [
        ("right", with(INDEXED), passes().with("/unchecked_reasons/out-of-bounds", serde_json::Value::Null)),
        ("faulty", with("out[id.x + 1] = 1;"), fails("record").saying("out-of-bounds write")),
    ];
    judge("crash-on-both", &[], &rows).prints("a run of its own");
}

#[test]
fn nothing_is_blessed_by_a_test_whose_checks_cannot_run() {
    let suite = Suite::new();
    let case = format!("checks = ['out-of-bounds']\n{}", picked_on(INDEXED).replace("completes", "expect.out.golden"));
    suite.judge_command(&mut command(&suite, "crash", &["--bless"]), &[("a", case.clone(), fails("crash"))]);
    assert!(!suite.path("expected").exists());
    suite.judge_command(&mut command(&suite, "crash", &["--bless", "--allow-unchecked"]), &[("a", case, passes())]);
    assert!(suite.path("expected/a.1.out.txt").exists());
}

#[test]
fn the_plain_run_that_gives_the_verdict_is_not_left_to_a_worker_that_another_test_spoiled() {
    let spoiling = format!("checks = []\n{}", picked_on(INDEXED).replace("[13]", "[11]"));
    let crashing = format!("checks = ['out-of-bounds']\n{}", picked_on(INDEXED));
    let rows = [("crashes", crashing, passes()), ("spoils", spoiling, passes())];
    judge("crash", &["--jobs", "2", "--allow-unchecked"], &rows).prints("the checked form alone");
}

#[test]
fn a_fault_stands_if_the_run_for_its_details_crashes() {
    let wanted = fails("crash").saying("step 1 recorded out-of-bounds").with("/records/0/kind", "out-of-bounds");
    judge("crash-later", &[], &[("faults", picked_on("out[id.x + 1] = 1;"), wanted)]);
}
