//! What the host takes to be the right result of an operation.

use super::{COS_AS_SIN, FOUR_VALUES, kernel, miscompiled};
use crate::support::Suite;

#[test]
fn a_load_that_takes_a_matrix_in_the_wrong_order_is_a_wrong_operation() {
    let case = "shader.main.glsl = '''
#version 450
layout(local_size_x = 1) in;
layout(binding = 0, row_major) readonly buffer Src { mat2 turn; };
layout(binding = 1) buffer Dst { float dst; };
void main() { dst = turn[0][1]; }'''
buffer.turn.data = [[1, 2], [3, 4]]
buffer.dst = {}
step = [{ dispatch = [1], expect.dst.equals = 2 }]";
    let suite = miscompiled("sed 's/RowMajor/ColMajor/'", case);
    for ended in [suite.explain_both(&[]), suite.explain_alone(&[])] {
        ended.blames("wrong-operation", "turn[0][1]").gives("/bad", 3.0).gives("/good", 2.0);
    }
}

#[test]
fn relaxed_precision_does_not_excuse_the_wrong_operand() {
    let code = "void main() {\n    mediump float small = src[2];\n    dst[0] = min(small, 50000 * src[3]);\n}";
    let ended = miscompiled("sed 's/ FMin / FMax /'", &kernel(1, code, FOUR_VALUES)).explain_both(&[]);
    ended.blames("wrong-operation", "min(").gives("/operation", "FMin");
}

#[test]
fn an_infinity_of_the_wrong_sign_is_no_rounding() {
    let case = kernel(1, "void main() { dst[0] = src[0] + src[1]; }", &FOUR_VALUES.replace("0.5", "-inf"));
    miscompiled("sed 's/OpFAdd/OpFSub/'", &case).explain_both(&[]).blames("wrong-operation", "src[0] + src[1]");
}

#[test]
fn a_value_is_followed_through_the_part_that_modf_stores() {
    let code = "void main() {\n    float whole;\n    dst[1] = modf(8 * cos(src[0]), whole);\n    dst[0] = whole;\n}";
    let suite = miscompiled(COS_AS_SIN, &kernel(1, code, FOUR_VALUES));
    for ended in [suite.explain_both(&["--at", "dst[0]"]), suite.explain_alone(&["--at", "dst[0]"])] {
        ended.blames_cos().passes_through(&["modf(", "dst[0] = whole"]);
    }
}

#[test]
fn a_right_driver_is_not_blamed_for_wgsls_own_rules_or_for_the_order_of_atomics() {
    let case = "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read> src: array<i32, 3>;
@group(0) @binding(1) var<storage, read_write> dst: array<i32, 3>;
var<workgroup> count: atomic<i32>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
    if i != 0 { atomicAdd(&count, 1); }
    let seen = atomicLoad(&count);
    if i == 1 { dst = array(src[0] % src[1], src[1] << u32(src[2]), seen); }
}'''
buffer.src.data = [-7, 3, 33]
buffer.dst = {}
step = [{ dispatch = [1] }]";
    let suite = Suite::new();
    suite.case("it", case);
    for at in ["dst[0]", "dst[1]", "dst[2]"] {
        suite.explain(&["--at", at]).blames("shader", "dst = array(");
    }
}
