//! What production kernels use, where a case alone cannot assert it: skips, warnings, mistakes, and what
//! is left unchecked. `cases/addresses`, `cases/features` and `cases/matrices` have the rest.

use serde_json::json;

use crate::support::{Ended, SEVEN_GLSL, Suite, fails, passes, seven, seven_from, status};

fn glsl(body: &str, rest: &str) -> String {
    format!("shader.main.args = ['--target-env', 'vulkan1.2']\nshader.main.glsl = '''\n#version 450\n{body}'''\n{rest}")
}

#[test]
fn blocks_that_disagree_are_invalid_unless_the_case_picks_one() {
    let body = "layout(binding = 0) buffer Words { uint words[2]; };
        layout(binding = 0) buffer Reals { float reals[2]; };
        void main() { words[0] = 3; reals[1] = 0; }";
    let case = |keys: &str, variable: &str| {
        let step =
            format!("dispatch = [1], bind.'{variable}' = 'both', expect.both = {{ type = 'u32', equals = [3, 0] }}");
        glsl(body, &format!("buffer.both = {{ {keys} }}\nstep = [{{ {step} }}]"))
    };
    let rows = [
        ("by-number", case("", "0.0"), fails("invalid").saying("bind it by one of `Words`, `Reals`")),
        ("by-name", case("", "Reals"), passes()),
        ("by-type", case("type = 'u32'", "0.0"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_subgroup_size_is_given_to_both_runs_or_named_in_a_skip() {
    let body = "#extension GL_KHR_shader_subgroup_basic : require
        layout(local_size_x = 128) in;
        layout(binding = 0) buffer Sizes { uint sizes[]; };
        void main() { sizes[gl_LocalInvocationIndex] = gl_SubgroupSize; }";
    let (suite, sizes) = (Suite::new(), [1, 2, 4, 8, 16, 32, 64, 128]);
    for size in sizes {
        let step = format!("dispatch = [1], subgroup_size = {size}, expect.sizes.all = {size}");
        suite.case(&size.to_string(), glsl(body, &format!("buffer.sizes.len = 128\nstep = [{{ {step} }}]")));
    }
    let ended = suite.run(&[]);
    ended.exits(0);
    for size in sizes.into_iter().filter(|size| ended.test(&size.to_string())["status"] != "pass") {
        ended.has(&size.to_string(), status("skip").saying(&format!("the adapter lacks subgroups of {size}")));
    }
}

#[test]
fn sizes_of_matrices_are_chosen_for_a_case_only_if_no_workgroup_runs() {
    let idle = include_str!("../../../cases/matrices/sizes-left-to-the-host.toml");
    let rows = [
        ("running", idle.replace("dispatch = [0]", "dispatch = [1]"), status("skip").saying("the adapter lacks")),
        ("given", format!("{idle}constants = {{ 1 = 1, 2 = 1 }}"), status("skip").saying("the adapter lacks")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn mistakes_with_addresses_and_subgroups_are_named() {
    let body = "#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Cell { uint value; };
        layout(push_constant) uniform Where { Cell cell; uint amount; };
        void main() { cell.value = amount; }";
    let case = |keys: &str| glsl(body, &format!("buffer.target = {{}}\nstep = [{{ dispatch = [1], {keys} }}]"));
    let pushing = |push: &str| case(&format!("completes = true, push = {{ {push} }}"));
    let invalid = |phrase| fails("invalid").saying(phrase).saying("^");
    let rows = [
        ("misspelt", pushing("cell.address_of = 'targt'"), invalid("did you mean `target`")),
        ("too-narrow", pushing("amount.address_of = 'target'"), invalid("an address needs a pointer")),
        ("stray-key", pushing("cell = { address_of = 'target', ofset = 4 }"), invalid("did you mean `offset`")),
        (
            "expected",
            case("push.cell.address_of = 'target', expect.target.equals.address_of = 'target'"),
            invalid("address"),
        ),
        ("odd-size", seven(7).replace("[1],", "[1], subgroup_size = 12,"), invalid("power of two")),
    ];
    Suite::new().judge(&[], &rows);
}

/// Writes 7 through a pointer that is chosen at run time, twice, and then past the end of the array.
const KEPT_POINTER: &str = "
OpCapability Shader
OpCapability VariablePointersStorageBuffer
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"main\"
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %words ArrayStride 4
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %out DescriptorSet 0
OpDecorate %out Binding 0
%void = OpTypeVoid
%function = OpTypeFunction %void
%uint = OpTypeInt 32 0
%words = OpTypeRuntimeArray %uint
%block = OpTypeStruct %words
%to_block = OpTypePointer StorageBuffer %block
%to_word = OpTypePointer StorageBuffer %uint
%to_pointer = OpTypePointer Function %to_word
%out = OpVariable %to_block StorageBuffer
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%seven = OpConstant %uint 7
%main = OpFunction %void None %function
%start = OpLabel
%kept = OpVariable %to_pointer Function
%first = OpAccessChain %to_word %out %zero %zero
%unproved = OpBitCount %uint %one
%second = OpAccessChain %to_word %out %zero %unproved
OpStore %kept %first
OpStore %kept %second
%chosen = OpLoad %to_word %kept
OpStore %chosen %one
OpStore %chosen %seven
%outside = OpAccessChain %to_word %out %zero %seven
OpStore %outside %one
OpReturn
OpFunctionEnd
";

#[test]
fn what_cannot_be_followed_runs_and_is_named_once_while_the_rest_is_checked() {
    let case = format!(
        "shader.main.spvasm = '''{KEPT_POINTER}'''\nbuffer.out.data = [0, 0]
step = [{{ dispatch = [2], expect.out.equals = [0, 7], record = [{{ kind = 'out-of-bounds', index = 7 }}] }}]"
    );
    let rows = [("chosen", case, passes().with("/unchecked", json!(["out-of-bounds", "storage-race"])))];
    let ended = Suite::new().judge(&[], &rows);
    let reasons = ended.test("chosen")["unchecked_reasons"]["storage-race"].to_string();
    for reason in ["the pointer is kept or passed on", "the pointer does not lead back to one variable"] {
        assert_eq!(reasons.matches(&format!("and 1 more place, {reason}")).count(), 1, "{reasons}");
    }
}

#[test]
fn a_capability_that_is_newer_than_the_parser_is_not_malformed() {
    let suite = Suite::new();
    suite.write("in.comp", SEVEN_GLSL.replace("uint result;", "uint result[];").replace("result =", "result[1] ="));
    Ended::of(suite.program("glslangValidator").args(["-V", "in.comp", "-o", "in.spv"])).exits(0);
    let mut module = std::fs::read(suite.path("in.spv")).unwrap();
    let bytes_of = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let capability = bytes_of(&[2 << 16 | 17, 59_999]);
    let extension = [bytes_of(&[4 << 16 | 10]), b"SPV_FUTURE\0\0".to_vec()].concat();
    // After the header and `OpCapability Shader`.
    module.splice(28..28, [capability.clone(), extension].concat());
    suite.write("in.spv", module).call(&["instrument", "in.spv", "-o", "out.spv"]).exits(0).prints("sites: 2");
    assert!(std::fs::read(suite.path("out.spv")).unwrap().windows(8).any(|words| words == capability));

    let rows = [(
        "future",
        seven_from("file = '../in.spv'").replace("{}", "{ len = 1 }").replace("equals", "all"),
        status("skip").saying("59999"),
    )];
    suite.judge(&[], &rows);
}

/// Writes `SIX + ONE`. Its header is in another folder, and it asks for no extension.
fn with_unasked_include() -> Suite {
    let suite = Suite::new();
    let shader = SEVEN_GLSL.replace("450\n", "450\n#include \"six.h\"\n").replace("= 7", "= SIX + ONE");
    suite.write("cases/seven.comp", shader).write("headers/six.h", "#define SIX 6\n");
    suite
}

#[test]
fn glslang_includes_as_glslc_does_and_keeps_the_lines() {
    let suite = with_unasked_include();
    let rows = [
        ("whole", seven_from("file = 'seven.comp', include = ['../headers'], defines.ONE = 1"), passes()),
        (
            "broken",
            seven_from("file = 'seven.comp', include = ['../headers']"),
            fails("compile").saying("seven.comp:5"),
        ),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn new_takes_defines_include_folders_and_arguments() {
    let suite = with_unasked_include();
    let new = ["new", "seven", "cases/seven.comp", "-DONE", "-I", "headers", "--", "--target-env", "vulkan1.0"];
    suite.call(&new).exits(0);
    let case = suite.read("cases/seven.toml");
    assert!(case.contains("include = [\"../headers\"]") && case.contains("vulkan1.0"), "{case}");
    suite.judge(&[], &[("seven", case.replace("golden = true", "equals = 7"), passes())]);
}
