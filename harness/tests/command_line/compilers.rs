//! The real compilers: their errors, and assertions on what they make.

use crate::support::{Ended, Row, SEVEN_GLSL, SEVEN_WGSL, Suite, fails, passes, seven_from};

/// The shader's second line, which has the mistake, is the case's fourth.
fn inline_error(name: &'static str, language: &str, compiler: &str, text: &str) -> Row {
    let case =
        format!("{compiler}\nshader.main.{language} = '''\n{text}'''\nstep = [{{ dispatch = [1], completes = true }}]");
    (name, case, fails("compile").before_any_run().saying(&format!("{name}.toml:4")).saying("mistake"))
}

#[test]
fn an_error_in_an_inline_shader_is_at_its_line_of_the_case() {
    let glsl = "#version 450\nvoid main() { mistake = 1; }";
    let hlsl = "[numthreads(1, 1, 1)]\nvoid main() { mistake = 1; }";
    let rows = [
        inline_error("wgsl", "wgsl", "", "@compute @workgroup_size(1)\nfn main() { mistake = 1; }"),
        inline_error("glsl", "glsl", "", glsl),
        inline_error("glsl-naga", "glsl", "shader.main.compiler = 'naga'", glsl),
        inline_error("hlsl", "hlsl", "", hlsl),
        inline_error("hlsl-glslang", "hlsl", "shader.main.compiler = 'glslang'", hlsl),
        inline_error("slang", "slang", "", hlsl),
        inline_error("spvasm", "spvasm", "", "OpCapability Shader\nOpCapability mistake"),
    ];
    Suite::new().judge(&[], &rows).exits(1);
}

#[test]
fn errors_and_records_in_a_file_are_at_its_own_line() {
    let suite = Suite::new();
    let main = "#version 450
#extension GL_GOOGLE_include_directive : require
layout(binding = 0) buffer Out { uint result; };
#include \"part.glsl\"
void main() { result = pick(INDEX); }";
    suite.write("cases/main.comp", main).write("cases/bad.wgsl", "\n\nfn main( {");
    suite.write("cases/good/part.glsl", "uint pick(uint at) {\n uint all[2] = uint[](6, 7);\n return all[at];\n}\n");
    suite.write("cases/bad/part.glsl", "\nmistake here;\n");
    let case =
        |folder, index| seven_from(&format!("file = 'main.comp', include = ['{folder}'], defines.INDEX = {index}"));
    let rows = [
        ("good", case("good", 1), passes()),
        ("record", case("good", 2), fails("record").saying("part.glsl:3").saying("return all[at];")),
        ("included-error", case("bad", 1), fails("compile").saying("part.glsl:2")),
        ("error", seven_from("file = 'bad.wgsl'"), fails("compile").saying("bad.wgsl:3")),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn rejected_needs_an_error_in_the_compilers_own_words() {
    let case = |shader: &str, text: &str| format!("shader.main = {{ {shader}, rejected = '{text}' }}");
    let (wgsl, glsl) = ("wgsl = 'const a = b; // remark'", "glsl = \"#version 450\\nint a = b; // remark\"");
    let rows = [
        ("naga", case(wgsl, "no definition in scope"), passes()),
        ("glslang", case(glsl, "undeclared identifier"), passes()),
        ("other-words", case(wgsl, "division by zero"), fails("compile").saying("no definition in scope")),
        ("only-in-the-source", case(wgsl, "remark"), fails("compile")),
        ("only-in-slang-source", case("slang = 'int f() { return b; } // remark'", "remark"), fails("compile")),
        ("only-in-the-path", case(glsl, "only-in-the-path"), fails("compile")),
        ("compiles", case(&format!("wgsl = '{SEVEN_WGSL}'"), "error"), fails("compile").saying("must be rejected")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn assertions_on_a_compilers_output_tell_right_from_wrong() {
    let suite = Suite::new();
    suite.write("cases/seven.wgsl", SEVEN_WGSL).write("cases/seven.comp", format!("{SEVEN_GLSL}// remark\n"));
    let case = |extension, output| format!("shader.main = {{ file = 'seven.{extension}', output.{output} }}");
    let rows = [
        ("spvasm", case("comp", "spvasm = { contains = ['OpStore'], lacks = ['remark'] }"), passes()),
        ("msl", case("wgsl", "msl.contains = ['kernel void']"), passes()),
        ("hlsl", case("wgsl", "hlsl.contains = ['numthreads']"), passes()),
        ("glsl", case("wgsl", "glsl.contains = ['local_size_x']"), passes()),
        ("contains", case("wgsl", "spvasm.contains = ['OpStore', 'OpFMul']"), fails("mismatch").saying("`OpFMul`")),
        ("lacks", case("wgsl", "spvasm.lacks = ['OpFMul', 'OpStore']"), fails("mismatch").saying("`OpStore`")),
    ];
    suite.judge(&[], &rows);
}

/// Assembles, but stores a float through a pointer to an integer.
const INVALID: &str = "OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"main\"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%signature = OpTypeFunction %void
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%one = OpConstant %float 1
%pointer = OpTypePointer Function %uint
%main = OpFunction %void None %signature
%start = OpLabel
%local = OpVariable %pointer Function
OpStore %local %one
OpReturn
OpFunctionEnd
";

#[test]
fn invalid_spirv_is_stopped_before_any_run() {
    let suite = Suite::new();
    suite.write("cases/bad.spvasm", INVALID).write("cases/text.spv", "not a module");
    suite.settings("compilers.assembler = [['spirv-as', '--target-env', 'spv1.3', '{input}', '-o', '{output}']]");
    let assemble = ["--target-env", "spv1.3", "cases/bad.spvasm", "-o", "cases/bad.spv"];
    assert!(suite.program("spirv-as").args(assemble).status().unwrap().success());
    let case =
        |keys| format!("checks = []\nshader.main = {{ {keys} }}\nstep = [{{ dispatch = [1], completes = true }}]");
    let stopped = |cause| fails("compile").before_any_run().saying(cause);
    let rows = [
        ("assembly", case("file = 'bad.spvasm'"), stopped("OpStore")),
        ("binary", case("file = 'bad.spv'"), stopped("OpStore")),
        ("text", case("file = 'text.spv'"), stopped("magic number")),
        ("produced", case("file = 'bad.spvasm', compiler = 'assembler'"), stopped("assembler made invalid SPIR-V")),
        (
            "produced-is-no-rejection",
            "shader.main = { file = 'bad.spvasm', compiler = 'assembler', rejected = 'OpStore' }".to_owned(),
            stopped("invalid SPIR-V"),
        ),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn a_usage_error_is_no_rejection() {
    let case =
        |source: &str, args: &str| format!("shader.main = {{ {source}, args = [{args}], rejected = 'nonsense' }}");
    let (glsl, slang) = (format!("glsl = '''{SEVEN_GLSL}'''"), "slang = '[numthreads(1, 1, 1)] void main() {}'");
    let refused = || fails("invalid").saying("refused its arguments");
    let rows = [
        ("glslang-option", case(&glsl, "'--nonsense'"), refused()),
        ("slangc-option", case(slang, "'-nonsense'"), refused()),
        ("slangc-value", case(slang, "'-profile', 'nonsense'"), refused()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn the_path_of_an_included_file_does_not_satisfy_rejected() {
    let suite = Suite::new();
    suite.write("cases/headers/overflow.h", "int x = ;\n").write("cases/my headers/overflow.h", "int x = ;\n");
    let case = |language: &str, folder: &str, text: &str| {
        let opening =
            if language == "glsl" { "#version 450\n#extension GL_GOOGLE_include_directive : enable\n" } else { "" };
        let source = format!("{opening}#include \"overflow.h\"\nvoid main() {{}}");
        format!("shader.main = {{ {language} = {source:?}, include = ['{folder}'], rejected = '{text}' }}")
    };
    let other_words = || fails("compile").saying("in other words").saying("overflow.h");
    let rows = [
        ("its-error", case("glsl", "headers", "syntax error"), passes()),
        ("glsl", case("glsl", "headers", "overflow"), other_words()),
        ("slang", case("slang", "headers", "overflow"), other_words()),
        ("glsl-with-a-space", case("glsl", "my headers", "overflow"), other_words()),
        ("slang-with-a-space", case("slang", "my headers", "overflow"), other_words()),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn two_resources_on_one_hlsl_binding_are_refused() {
    let case = |compiler: &str, register: &str| {
        format!(
            "shader.main.compiler = '{compiler}'
shader.main.hlsl = '''
StructuredBuffer<uint> src : register(t0);
RWStructuredBuffer<uint> dst : register({register});
[numthreads(1, 1, 1)] void main() {{ dst[0] = src[0]; }}'''
buffer.src.data = [7]
buffer.dst.len = 1
step = [{{ dispatch = [1], expect.dst.all = 7 }}]"
        )
    };
    let refused = || fails("invalid").before_any_run().saying("`src`").saying("`dst`").saying("binding 0.0");
    let rows = [
        ("slangc", case("slangc", "u0"), refused()),
        ("glslang", case("glslang", "u0"), refused()),
        ("apart", case("slangc", "u1"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn an_invalid_module_among_many_is_refused_alone() {
    let suite = Suite::new();
    let mut compile = suite.write("seven.comp", SEVEN_GLSL).program("glslangValidator");
    Ended::of(compile.args(["-V", "seven.comp", "-o", "seven.spv"])).exits(0);
    let valid = std::fs::read(suite.path("seven.spv")).unwrap();
    let row = |(position, name): (u8, &'static str)| {
        let mut module = valid.clone();
        // The generator's version, so that no two are alike.
        module[8] = position;
        if name == "e" {
            // The first capability, Shader, becomes Matrix.
            module[24] = 0;
        }
        suite.write(&format!("cases/{name}.spv"), module);
        let wanted = if name == "e" { fails("compile").before_any_run() } else { passes() };
        (name, seven_from(&format!("file = '{name}.spv'")), wanted)
    };
    suite.judge(&["--jobs", "1"], &(0..).zip(["a", "b", "c", "d", "e", "f", "g"]).map(row).collect::<Vec<_>>());
}
