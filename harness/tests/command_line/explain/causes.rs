//! Whose fault a difference is, and what is said when probes change it.

use serde_json::json;

use super::{BAD_SIDE, COS_AS_SIN, FOUR_VALUES, kernel, miscompiled};
use crate::support::Suite;

const WAVE: &str = "void main() {\n    float angle = src[0] + 0.125;\n    dst[0] = cos(angle);\n}";

#[test]
fn permitted_rounding_is_named_with_the_floor_that_makes_it_large() {
    let code = "
void main() {
    float tenth = (src[3] + 28) / 10.0;
    dst[0] = floor(tenth);
}";
    let one_place_off = r"sed -E 's/(OpConstant %[0-9]+) 10$/\1 10.000001/'";
    let ended = miscompiled(one_place_off, &kernel(1, code, FOUR_VALUES)).explain_both(&[]);
    ended.blames("rounding", "/ 10.0").gives("/operation", "OpFDiv").gives("/amplifiers/0/operation", "Floor");
    ended.gives("/amplifiers/0/bad", 2.0).gives("/amplifiers/0/good", 3.0).prints("It grows in step 1");
}

#[test]
fn a_branch_that_goes_against_its_condition_is_a_wrong_operation() {
    let swap = r#"awk '$3 == "OpFOrdGreaterThan" { of_floats[$1] = 1 }
        $1 == "OpBranchConditional" && of_floats[$2] { print $1, $2, $4, $3; next } { print }'"#;
    let suite =
        miscompiled(swap, &kernel(1, "void main() {\n    if (src[3] > 1)\n        dst[0] = 1;\n}", FOUR_VALUES));
    for ended in [suite.explain_both(&[]), suite.explain_alone(&["--at", "dst[0]"])] {
        ended.blames("wrong-operation", "if (src[3] > 1)").gives("/operation", "OpBranchConditional");
        ended.prints("goes against its condition");
    }
}

#[test]
fn undefined_behaviour_is_the_shaders_fault_whatever_the_case_says_of_checks() {
    let code = "void main() {\n    int parts = int(src[0]);\n    dst[0] = float(7 / parts);\n}";
    let suite = miscompiled("sed 's/OpSDiv/OpISub/'", &kernel(1, code, &format!("checks = []\n{FOUR_VALUES}")));
    let ended = suite.explain_both(&[]);
    ended
        .blames("undefined", "7 / parts")
        .gives("/operands", json!([7, 0]))
        .gives("/records/0/kind", "undefined-arithmetic");
}

#[test]
fn a_race_on_the_way_is_the_shaders_fault() {
    let code = "
shared float tile[64];
void main() {
    uint i = gl_LocalInvocationIndex;
    tile[i] = src[i % 4];
    if (i == 0) { dst[0] = tile[63]; }
}";
    let suite = Suite::new();
    suite.case("it", kernel(64, code, &format!("checks = []\n{FOUR_VALUES}")));
    suite.explain(&["--at", "dst[0]"]).blames("undefined", "tile[");
}

#[test]
fn a_wrong_operation_on_the_good_side_is_said_to_be_there() {
    let suite = miscompiled(COS_AS_SIN, &kernel(1, WAVE, FOUR_VALUES));
    let ended = suite.explain(&["--good-tools", "cases/wrong", "--good-optimize", "performance"]);
    ended.blames_cos().prints("It is the good side that has a wrong operation");
}

#[test]
fn two_compilers_that_make_different_code_are_matched_by_line() {
    let suite = Suite::new();
    let compiler = r#"[ "$1" = --version ] && { echo stand-in 1.0; exit; }
for argument; do case $argument in *.comp | *.glsl) sed -i 's/+ 0.125/+ 0.125 + src[1]/' "$argument";; esac; done
exec glslangValidator "$@""#;
    suite.script("wrong/glslang", compiler).script("right/other", "").case("it", kernel(1, WAVE, FOUR_VALUES));
    let ended = suite.explain(&["--tools", "cases/wrong", "--good-tools", "cases/right"]);
    ended.blames("wrong-operation", "float angle").gives("/bad", 0.875).gives("/good", 0.375);
}

#[test]
fn a_wrong_fusion_that_a_probe_undoes_is_found_with_fewer_probes() {
    let wrong_fusion = r#"awk 'NR == FNR { for (i = 2; i <= NF; i++) uses[$i]++; if ($3 == "OpFMul") product[$1] = 1; next }
        $3 == "OpFAdd" && product[$5] && uses[$5] == 1 { $3 = "OpFSub" } { print }' input.spvasm -"#;
    let code = "
void main() {
    float scale = src[0] + src[1];
    dst[0] = sqrt(src[3] * src[2]) * scale + src[3];
}";
    let suite = miscompiled(wrong_fusion, &kernel(1, code, FOUR_VALUES));
    for ended in [suite.explain_both(&[]), suite.explain_alone(&["--at", "dst[0]"])] {
        ended.blames("wrong-operation", "* scale +").gives("/operation", "OpFAdd").prints("fused or folded");
        assert_eq!(ended.results["span"].as_array().unwrap().len(), 1, "{}", ended.text);
    }
}

#[test]
fn a_fault_that_any_probe_removes_is_hidden_among_the_lines_that_make_the_value() {
    let unless_probed = format!("if grep -q shadecheck_trace input.spvasm; then cat; else {COS_AS_SIN}; fi");
    let code = WAVE.replace("float angle", "dst[1] = src[1] * 2;\n    float angle");
    let ended = miscompiled(&unless_probed, &kernel(1, &code, FOUR_VALUES)).explain_both(&[]);
    ended.exits(0).gives("/cause", "hidden").gives("/operation", ()).gives("/invocation", json!([0, 0, 0]));
    let span: Vec<_> = ended.results["span"].as_array().unwrap().iter().map(|place| place["source"].clone()).collect();
    assert_eq!(span, ["float angle = src[0] + 0.125;", "dst[0] = cos(angle);"]);
}

#[test]
fn a_fault_in_the_arithmetic_that_probes_use_too_is_still_found() {
    let code = "
void main() {
    uint a = uint(src[3]) + 5;
    uint b = a * uint(src[3]);
    dst[0] = float(b);
}";
    for (filter, operation, source) in
        [("sed s/OpIAdd/OpISub/", "OpIAdd", "uint a"), ("sed s/OpIMul/OpUDiv/", "OpIMul", "uint b")]
    {
        let ended = miscompiled(filter, &kernel(1, code, FOUR_VALUES)).explain_both(&[]);
        ended.blames("wrong-operation", source).gives("/operation", operation);
    }
}

#[test]
fn a_crash_or_a_hang_of_either_side_is_reported_as_that() {
    let case = kernel(1, WAVE, FOUR_VALUES);
    let crashing = miscompiled("kill -SEGV $$; cat", &case);
    crashing.explain_both(&[]).exits(1).gives("/cause", "crash").prints("The bad side does not finish");
    let ended = crashing.explain(&["--good-tools", BAD_SIDE[1], "--good-optimize", "performance"]);
    ended.exits(1).gives("/cause", "crash").prints("The good side does not finish");
    miscompiled("sleep 60; cat", &case).explain_both(&["--timeout", "3"]).exits(1).gives("/cause", "timeout");
}
