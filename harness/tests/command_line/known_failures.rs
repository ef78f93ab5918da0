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

#[test]
fn a_known_failure_says_that_it_hides_later_steps() {
    let case = known(8, "symptom = 'mismatch'").replace("8 }]", "8 }, { idle = true, expect.out.equals = 1 }]");
    Suite::new().judge(&[], &[("two", case, status("known-failure").saying("after step 1 were not run"))]);
}
