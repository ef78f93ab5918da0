//! Parts of a case that would silently test nothing.

use crate::support::{Suite, fails, passes, seven};

#[track_caller]
fn assert_invalid(case: String, text: &str) {
    Suite::new().judge(&[], &[("case", case, fails("invalid").saying(text).saying("case.toml:"))]);
}

#[test]
fn unchanged_on_an_idle_step() {
    assert_invalid(seven(7).replace("}]", "}, { idle = true, expect.out.unchanged = true }]"), "move it to the step");
}

#[test]
fn an_expectation_after_a_fatal_record() {
    let endless = seven(8).replace("out = 7;", "while out != 1 { out = 7; }");
    let listed = endless.replace("}]", ", record = [{ kind = 'runaway-loop' }] }]");
    assert_invalid(format!("loop_limit = 9\n{listed}"), "never reached");
    let optional = endless.replace("}]", ", record = [{ kind = 'runaway-loop', optional = true }] }]");
    assert_invalid(format!("loop_limit = 9\n{optional}"), "not reached when");
    let later = listed
        .replace("expect.out.equals = 8 , ", "")
        .replace("}] }]", "}] }, { dispatch = [1], record = [{ kind = 'out-of-bounds' }] }]");
    assert!(!later.contains("expect"));
    assert_invalid(format!("loop_limit = 9\n{later}"), "never reached");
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
    assert_invalid(case.to_owned(), "the same bytes as location 0; write `offset = 8`");
    let meant = case.replace("location = 1,", "location = 1, offset = 0,");
    Suite::new().judge(&[], &[("meant", meant, passes())]);
}
