//! Golden files change under `--bless` alone, and only for a test that passes.

use serde_json::{Value, json};

use crate::support::{SEVEN_WGSL, Suite, copy, fails, passes, status};

fn golden(data: &str) -> String {
    copy("u32", data, "expect.dst.golden = true")
}

#[test]
fn a_golden_file_is_written_by_bless_and_never_without_it() {
    const FILE: &str = "expected/deep/copy.1.dst.txt";
    let suite = Suite::new();
    suite.case("deep/copy", golden("[11, 22]"));
    suite.run(&[]).exits(1).has("deep/copy", status("fail").saying("copy.1.dst.txt").saying("--bless"));
    assert!(!suite.path("expected").exists());

    suite.run(&["--bless"]).exits(0).prints("copy.1.dst.txt");
    let blessed = suite.read(FILE);
    assert!(blessed.contains("11, 22"), "{blessed}");
    suite.run(&["cases/deep/copy.toml"]).exits(0);

    suite.case("deep/copy", golden("[11, 23]"));
    suite.run(&[]).exits(1).has("deep/copy", fails("mismatch").saying("dst[1]").saying("expected 22"));
    assert_eq!(suite.read(FILE), blessed);

    suite.run(&["--bless"]).exits(0);
    assert!(suite.read(FILE).contains("11, 23"));
}

#[test]
fn bless_writes_nothing_for_a_test_that_fails() {
    let suite = Suite::new();
    let rows = [
        (
            "unwritten",
            golden("[1]").replace("dst[id.x] = src[id.x];", "_ = dst[0] + src[0];"),
            status("fail").saying("never written"),
        ),
        ("other-expectation", golden("[1]") + "expect.src.all = 2", fails("mismatch")),
        (
            "later-step",
            golden("[1]") + "[[step]]\ndispatch = [1]\nexpect.dst.all = 2",
            fails("mismatch").with("/step", 2),
        ),
        ("faults", golden("[1]").replace("dispatch = [1]", "dispatch = [2]"), fails("record")),
    ];
    suite.judge(&["--bless"], &rows).exits(1);
    assert!(!suite.path("expected").exists());
}

#[test]
fn bless_keeps_a_file_that_is_within_tolerance_and_repairs_a_damaged_one() {
    let suite = Suite::new();
    suite.settings("expected = 'gold'");
    suite.write("cases/gold/near.1.dst.txt", "equals = [11]").write("cases/gold/damaged.1.dst.txt", "equals = [1");
    suite.case("near", golden("[10]") + "expect.dst.within.abs = 1").case("damaged", golden("[10]"));
    suite.run(&[]).has("near", passes()).has("damaged", fails("invalid").saying("damaged.1.dst.txt:1"));
    suite.run(&["--bless"]).exits(0).has("near", passes().with("/blessed", Value::Null));
    assert_eq!(suite.read("cases/gold/near.1.dst.txt"), "equals = [11]");
    assert!(suite.read("cases/gold/damaged.1.dst.txt").contains("10"));
}

#[test]
fn each_variant_has_its_own_golden_file() {
    let suite = Suite::new();
    let case = format!("variant.one.constants.n = 1\nvariant.two.constants.n = 2\n{}", golden("[10]"));
    suite.case("scaled", case.replace("src[id.x]; }", "src[id.x] * n; } override n: u32;"));
    let ended = suite.run(&["--bless"]);
    assert_eq!(ended.exits(0).names(), ["scaled::one", "scaled::two"]);
    assert_ne!(ended.test("scaled::one")["blessed"], ended.test("scaled::two")["blessed"]);
    suite.run(&[]).exits(0).has("scaled::two", passes().with("/records", json!([])));
}

#[test]
fn a_changed_compiler_output_is_shown_as_a_diff() {
    let suite = Suite::new();
    let case = |shader: &str| format!("shader.main = {{ wgsl = '{shader}', output.msl.golden = true }}");
    suite.case("listing", case(SEVEN_WGSL)).run(&["--bless"]).exits(0);
    let blessed = suite.read("expected/listing.main.msl");
    let line = blessed.lines().find(|line| line.contains("= 7u")).unwrap();
    let wanted = fails("mismatch").saying(&format!("\n-{line}\n+{}\n", line.replace("7u", "8u"))).saying("--bless");
    suite.judge(&[], &[("listing", case(&SEVEN_WGSL.replace('7', "8")), wanted)]).exits(1);
    assert_eq!(suite.read("expected/listing.main.msl"), blessed);
}

#[test]
fn no_two_expectations_share_a_golden_file() {
    let suite = Suite::new();
    let with = |data| copy("u32", data, "expect.dst.golden = true");
    suite.case("c", format!("variant.x = {{}}\n{}", with("[1]"))).case("c@x", with("[2]"));
    suite.run(&["--bless"]).exits(0);
    suite.run(&[]).exits(0);
    let twice = copy("u32", "[1]", "expect.dst = [{ golden = true }, { golden = true, type = 'u8' }]");
    suite.judge(&["--bless"], &[("twice", twice, fails("invalid").saying("one golden file"))]);
}

/// Blessing compares one run with what another would write, which is not on disk yet.
#[test]
fn a_file_of_either_format_is_blessed_anew_beside_unwritten_buffers_and_after_a_checked_run() {
    for (len, file) in [(1 << 14, "expected/it.1.dst.txt"), ((1 << 14) + 1, "expected/it.1.dst.npy")] {
        let case = |factor: u32| {
            format!(
                "shader.main.wgsl = '''@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@group(0) @binding(1) var<storage> places: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{ dst[places[id.x]] = {factor} * id.x; }}'''
buffer = {{ dst.len = {len}, places = {{ len = {len}, series.start = 0 }} }}
step = [{{ dispatch = [{len}], expect.dst.golden = true }}]"
            )
        };
        let suite = Suite::new();
        for factor in [2, 3] {
            suite.case("it", case(factor)).run(&[]).exits(1);
            suite.run(&["--bless"]).exits(0).prints(file);
            suite.run(&[]).has("it", passes());
        }
    }
}
