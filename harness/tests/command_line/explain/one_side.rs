//! With no good side, the host judges each operation.

use super::{COS_AS_SIN, FOUR_VALUES, kernel, miscompiled};
use crate::support::Suite;

const TWO_STEPS: &str = "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> waves: array<f32, 2>;
@group(0) @binding(1) var<storage, read_write> out: f32;
@compute @workgroup_size(2) fn first(@builtin(local_invocation_index) i: u32) {
    waves[i] = cos(f32(i));
}
@compute @workgroup_size(1) fn second() {
    let spare = waves[1] * 3;
    var gain = 1.0;
    if waves[1] > 2 { gain = spare; }
    let doubled = 2 * waves[0];
    out = doubled * gain;
}'''
buffer.waves = {}
buffer.out = {}
step = [{ entry = 'first', dispatch = [1] }, { entry = 'second', dispatch = [1], expect.out.equals = 3 }]";

#[test]
fn a_wrong_operation_in_an_earlier_step_is_found() {
    let ended = miscompiled(COS_AS_SIN, TWO_STEPS).explain_alone(&[]);
    ended.blames_cos().gives("/step", 1).passes_through(&["cos(", "out = doubled"]).gives("/value/good", ());
}

#[test]
fn if_all_is_right_the_lines_that_make_the_value_are_shown_and_no_others() {
    let ended = Suite::new().case("it", TWO_STEPS).explain(&[]);
    ended.blames("shader", "out = doubled * gain").prints("`out` is 2.0 after step 2, where the case expects 3");
    ended.passes_through(&["waves[i] = cos", "if waves[1] > 2", "let doubled", "out = doubled"]);
    ended.prints("branches on false").prints("stores `out` = 2.0");
    assert!(!ended.text.contains("let spare"), "{}", ended.text);
}

#[test]
fn a_value_that_nothing_writes_is_said_to_be_that() {
    let ended = Suite::new()
        .case("it", kernel(1, "void main() { dst[0] = src[0]; }", FOUR_VALUES))
        .explain(&["--at", "dst[2]"]);
    ended.exits(0).gives("/cause", "shader").prints("No invocation writes it");
}

#[test]
fn a_fault_that_sends_a_store_elsewhere_is_found() {
    let suite = miscompiled(COS_AS_SIN, &kernel(1, "void main() { dst[uint(3.5 * cos(src[0]))] = 1; }", FOUR_VALUES));
    suite.explain_alone(&["--at", "dst[3]"]).blames_cos();
}

#[test]
fn a_test_that_fails_by_a_record_alone_has_that_for_its_cause() {
    let suite = Suite::new();
    suite.case("it", kernel(1, "void main() {\n    float unset;\n    dst[0] = src[0] + unset;\n}", FOUR_VALUES));
    suite.explain(&[]).blames("undefined", "+ unset").prints("uninitialized-read");
}
