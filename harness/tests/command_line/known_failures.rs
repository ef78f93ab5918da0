//! `[[known_failure]]`, in cases and in a suite's settings.

use crate::support::{SEVEN_WGSL, Suite, fails, passes, seven, status};

fn known(expected: u32, keys: &str) -> String {
    format!("{}[[known_failure]]\nreason = 'the reason'\n{keys}\n", seven(expected))
}

#[test]
fn only_the_listed_symptom_on_the_listed_adapter_is_accepted() {
    let suite = Suite::new();
    let adapter = suite.case("probe", seven(7)).run(&[]).test("probe")["adapter"].clone();
    let on = |conditions: &str| known(8, &format!("symptom = 'mismatch'\non = {{ {conditions} }}"));
    let here = format!(
        "driver = ['other', {}], backend = {}, vendor = {}, adapter = {}",
        adapter["driver"], adapter["backend"], adapter["vendor"], adapter["name"]
    );
    let accepted = || status("known-failure").with("/symptom", "mismatch").saying("the reason");
    let has_version = adapter["version"] != "";
    let rows = [
        ("here", on(&here), accepted()),
        ("any-version", on("version = '>=0'"), if has_version { accepted() } else { fails("mismatch") }),
        ("other-version", on("version = '<0.1'"), fails("mismatch")),
        ("other-driver", on("driver = 'other'"), fails("mismatch")),
        ("other-vendor", on("vendor = 'other'"), fails("mismatch")),
        ("other-adapter", on("adapter = 'other'"), fails("mismatch")),
        ("other-backend", on("backend = 'gl'"), fails("mismatch")),
        ("tool", on("tool = 'spirv-opt', tool_version = '>2020'"), accepted()),
        ("other-tool", on("tool = 'spirv-opt', tool_version = '<2020'"), fails("mismatch")),
        ("list", known(8, "symptom = ['crash', 'mismatch']"), accepted()),
        ("other-symptom", known(8, "symptom = 'crash'"), fails("mismatch").saying("is a crash")),
        ("passes", known(7, "symptom = 'mismatch'"), fails("unexpected-pass").saying("passes.toml:4")),
        ("passes-elsewhere", known(7, "symptom = 'mismatch'\non.driver = 'other'"), passes()),
        ("flaky-passes", known(7, "symptom = 'mismatch'\nflaky = true"), passes()),
        ("flaky-fails", known(8, "symptom = 'mismatch'\nflaky = true"), accepted()),
    ];
    suite.judge(&["--retries", "1"], &rows).exits(1);
    suite.run(&["cases/here.toml"]).exits(0).prints("1 known to fail");
}

#[test]
fn a_mistake_in_a_known_failure_is_an_invalid_case() {
    let invalid = |phrase| fails("invalid").saying(phrase);
    let rows = [
        ("invalid", known(8, "symptom = 'invalid'"), invalid("symptom")),
        ("no-symptom", known(8, ""), invalid("`symptom` is missing")),
        ("empty", known(8, "symptom = 'mismatch'\non.driver = []"), invalid("empty")),
        ("key", known(8, "symptom = 'mismatch'\non.drivr = 'x'"), invalid("`driver`")),
        ("version", known(8, "symptom = 'mismatch'\non.version = '~25'"), invalid("<25")),
        ("variant", known(8, "symptom = 'mismatch'\non.variant = 'absent'"), invalid("variant `absent`")),
        ("broken-case", known(8, "symptom = 'mismatch'").replace("buffer.out", "buffer.uot"), invalid("uot")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn settings_name_tests_by_pattern_and_a_case_names_its_variants() {
    let suite = Suite::new();
    suite.settings("[[known_failure]]\ntest = ['theirs/*', 'both::b']\nsymptom = 'mismatch'\n");
    let variants = "variant.a = {}\nvariant.b = {}\nvariant.c = {}\n";
    suite.case("theirs/deep/one", seven(8)).case("ours", seven(8));
    suite.case("both", format!("{variants}{}", known(8, "symptom = 'mismatch'\non.variant = 'a'")));
    let ended = suite.run(&[]);
    ended.has("theirs/deep/one", status("known-failure")).has("ours", fails("mismatch"));
    ended
        .has("both::a", status("known-failure"))
        .has("both::b", status("known-failure"))
        .has("both::c", fails("mismatch"));
}

#[test]
fn a_value_that_is_known_to_be_wrong_is_never_blessed() {
    let suite = Suite::new();
    let case = format!(
        "shader.main.wgsl = '{SEVEN_WGSL}'\nbuffer.out = {{}}\nstep = [{{ dispatch = [1], expect.out.golden = true }}]"
    );
    suite
        .case("wrong", format!("{case}\n[[known_failure]]\nsymptom = 'mismatch'"))
        .write("expected/wrong.1.out.txt", "equals = 8");
    suite.run(&["--bless"]).has("wrong", status("known-failure"));
    assert_eq!(suite.read("expected/wrong.1.out.txt"), "equals = 8");
}

#[test]
fn a_pass_is_excused_only_by_an_option_that_turns_checks_off() {
    let suite = Suite::new();
    suite.case("passes", known(7, "symptom = 'record'"));
    suite.run(&["--checks", "none"]).has("passes", passes());
    suite.run(&["--checks", "default,storage-race"]).has("passes", fails("unexpected-pass"));
}

/// `first` writes 1 to `a`, `second` writes 2 to `b`, `follow` copies `a` to `b`, `double` doubles `a`, and `overrun` writes past `b`.
fn steps(steps: &[(&str, &str)], keys: &str) -> String {
    let step = |(entry, expectation): &(&str, &str)| format!("{{ entry = '{entry}', dispatch = [1], {expectation} }}");
    format!(
        "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> b: array<u32>;
@compute @workgroup_size(1) fn first() {{ a[0] = 1; }}
@compute @workgroup_size(1) fn second() {{ b[0] = 2; }}
@compute @workgroup_size(1) fn follow() {{ b[0] = a[0]; }}
@compute @workgroup_size(1) fn double() {{ a[0] *= 2; }}
@compute @workgroup_size(1) fn overrun() {{ b[0] = 2; b[1] = 2; }}
@compute @workgroup_size(1) fn spin() {{ while a[0] != 5 {{ a[0] = 1; }} }}'''
loop_limit = 100
buffer = {{ a.data = [0], b.data = [0] }}
step = [{}]
known_failure = [{{ {keys} }}]",
        steps.iter().map(step).collect::<Vec<_>>().join(", ")
    )
}

#[test]
fn the_steps_after_a_known_failure_are_judged() {
    const MISMATCH: &str = "symptom = 'mismatch'";
    const RECORD: &str = "symptom = 'record'";
    let wrong_a = ("first", "expect.a.all = 9");
    let wrong_b = ("second", "expect.b.all = 9");
    let overrun = ("overrun", "completes = true");
    let spin = ("spin", "completes = true");
    let accepted = || status("known-failure").with("/step", 1);
    let rows = [
        ("then-right", steps(&[wrong_a, ("second", "expect.b.all = 2")], MISMATCH), accepted()),
        (
            "then-a-fault",
            steps(&[wrong_a, overrun], MISMATCH),
            fails("record").with("/step", 2).saying("step 1 failed"),
        ),
        ("then-unrelated", steps(&[wrong_a, wrong_b], MISMATCH), fails("mismatch").saying("`step = [1, 2]`")),
        (
            "then-what-it-read",
            steps(&[("follow", "expect.b.all = 9"), ("double", "expect.a.all = 9")], MISMATCH),
            fails("mismatch").with("/step", 2),
        ),
        ("both-listed", steps(&[wrong_a, wrong_b], "symptom = 'mismatch', step = [1, 2]"), accepted()),
        (
            "other-step",
            steps(&[wrong_a, wrong_b], "symptom = 'mismatch', step = 2"),
            fails("mismatch").with("/step", 1),
        ),
        (
            "consequence",
            steps(&[wrong_a, ("follow", "expect.b.all = 9")], MISMATCH),
            accepted().with("/later_failures/0/step", 2),
        ),
        (
            "stale-step",
            steps(&[wrong_a, ("second", "expect.b.all = 2")], "symptom = 'mismatch', step = [1, 2]"),
            fails("unexpected-pass").saying("step 2 passed"),
        ),
        ("no-such-step", steps(&[wrong_a], "symptom = 'mismatch', step = [1, 9]"), fails("invalid").saying("step 9")),
        (
            "fault-and-wrong",
            steps(&[("overrun", "expect.b.all = 9")], RECORD),
            accepted().with("/later_failures/0/differing", 1),
        ),
        ("fault-then-wrong", steps(&[overrun, wrong_b], RECORD), fails("mismatch").with("/step", 2)),
        ("fatal-then-wrong", steps(&[spin, wrong_b], RECORD), fails("mismatch").with("/step", 2)),
        ("fatal-then-dependent", steps(&[spin, wrong_a], RECORD), accepted().saying("were not run: 2")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn after_a_known_failure_only_the_steps_that_it_does_not_affect_are_blessed() {
    let all =
        [("first", "expect.a.all = 9"), ("second", "expect.b.golden = true"), ("follow", "expect.b.golden = true")];
    let suite = Suite::new();
    suite.case("a", steps(&all, "symptom = 'mismatch'")).run(&[]).has("a", fails("invalid").saying("--bless"));
    suite.run(&["--bless"]).has("a", status("known-failure"));
    assert!(suite.path("expected/a.2.b.txt").exists() && !suite.path("expected/a.3.b.txt").exists());
    suite.run(&[]).has("a", status("known-failure"));
}

#[test]
fn a_known_failure_of_a_compilers_output_hides_no_step() {
    let case =
        |expected| format!("shader.main.output.msl.contains = ['absent']\n{}", known(expected, "symptom = 'mismatch'"));
    let rows = [("right", case(7), status("known-failure")), ("wrong", case(8), fails("mismatch").with("/step", 1))];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_known_failure_for_no_test() {
    let suite = Suite::new();
    suite.case("blur", seven(7)).case("other", seven(7));
    suite.settings("[[known_failure]]\ntest = ['blur', 'blurr']\nsymptom = 'crash'\nflaky = true");
    let ended = suite.run(&[]);
    assert_eq!(
        ended.exits(0).prints("`blurr`, and no test is named so").results["warnings"].as_array().unwrap().len(),
        1
    );
    assert!(!suite.run(&["cases/other.toml"]).text.contains("warning"));
}

#[test]
fn a_later_known_failure_does_not_hide_values_that_were_never_written() {
    let case = |known: &str| {
        format!(
            "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> b: array<u32>;
@compute @workgroup_size(1) fn half() {{ a[0] = 0u; }}
@compute @workgroup_size(1) fn endless() {{ loop {{ b[0] += 1u; if b[1] == 77u {{ break; }} }} }}'''
loop_limit = 1000
buffer = {{ a.len = 2, b.data = [0, 0], c = {{ type = 'u32', len = 2 }} }}
known_failure = [{{ reason = 'the reason', {known} }}]
step = [
    {{ entry = 'half', dispatch = [1], expect.'a[1..2]'.same_as = 'c[1..2]' }},
    {{ entry = 'endless', dispatch = [1], completes = true }},
]"
        )
    };
    let rows = [
        ("second", case("symptom = 'record', step = 2"), fails("mismatch").with("/step", 1)),
        ("both", case("symptom = ['record', 'mismatch'], step = [1, 2]"), status("known-failure")),
    ];
    Suite::new().judge(&[], &rows).exits(1);
}
