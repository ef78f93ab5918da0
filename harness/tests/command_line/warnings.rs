//! What keeps its meaning, but is seldom meant.

use crate::support::{Suite, copy, passes, seven};

#[track_caller]
fn assert_warns(case: String, arguments: &[&str], text: &str) {
    let ended = Suite::new().judge(arguments, &[("case", case, passes())]);
    assert!(ended.test("case")["warnings"].to_string().contains(text), "{}", ended.text);
}

#[test]
fn unchanged_on_an_idle_step() {
    assert_warns(seven(7).replace("}]", "}, { idle = true, expect.out.unchanged = true }]"), &[], "tests nothing");
}

#[test]
fn an_expectation_after_a_fatal_record() {
    let endless = seven(8).replace("out = 7;", "while out != 1 { out = 7; }");
    let listed = endless.replace("}]", ", record = [{ kind = 'runaway-loop' }] }]");
    assert_warns(format!("loop_limit = 9\n{listed}"), &[], "never compared");
    let optional = endless.replace("}]", ", record = [{ kind = 'runaway-loop', optional = true }] }]");
    assert_warns(format!("loop_limit = 9\n{optional}"), &[], "not compared when");
    let later = listed
        .replace("expect.out.equals = 8 , ", "")
        .replace("}] }]", "}] }, { dispatch = [1], record = [{ kind = 'out-of-bounds' }] }]");
    assert!(!later.contains("expect"));
    assert_warns(format!("loop_limit = 9\n{later}"), &[], "never compared");
}

#[test]
fn blessing_what_is_mostly_unwritten() {
    let case = copy("u32", "[1, 2, 3, 4]", "expect.dst.golden = true").replace("[4]", "[1]");
    assert_warns(case, &["--bless"], "3 of the 4 values");
}

#[test]
fn attributes_that_overlap_for_lack_of_an_offset() {
    let case = "shader.main.wgsl = '''
@vertex fn main(@location(0) a: vec2f, @location(1) b: vec2f) -> @builtin(position) vec4f { return vec4f(a, b); }'''
buffer.points.data = [0, 0, 0, 1]
[[step]]
draw = { vertices = 1, topology = 'point-list' }
attributes = [
    { location = 0, buffer = 'points', format = 'float32x2' },
    { location = 1, buffer = 'points', format = 'float32x2' },
]
completes = true";
    assert_warns(case.to_owned(), &[], "the same bytes as location 0");
    let meant = case.replace("location = 1,", "location = 1, offset = 0,");
    Suite::new().judge(&[], &[("meant", meant, passes().with("/warnings", serde_json::Value::Null))]);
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
fn a_feature_that_an_imported_script_needs_and_that_is_not_known() {
    let suite = Suite::new();
    let script = "#!amber
DEVICE_FEATURE shaderInt64
DEVICE_FEATURE wideLines
BUFFER b DATA_TYPE uint32 DATA 1 END
EXPECT b IDX 0 EQ 1";
    let ended = suite.write("a.amber", script).call(&["import", "a.amber", "-o", "cases"]);
    ended.exits(0).prints("a.amber:3: warning: the script needs `wideLines`");
    assert!(!ended.text.contains("shaderInt64"));
}
