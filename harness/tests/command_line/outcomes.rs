//! Exit codes, skips and timeouts.

use crate::support::{NEEDS_DXC, NO_DXC, Suite, fails, passes, seven, seven_from, status, without_drivers};

#[test]
fn the_exit_code_tells_success_from_failure_and_from_nothing_run() {
    let suite = Suite::new();
    suite.settings(NO_DXC).case("good", seven(7)).case("bad", seven(8)).case("skipped", NEEDS_DXC);
    suite.write("empty/notes.txt", "");
    suite.call(&["run", "cases/good.toml", "cases/skipped.toml"]).exits(0).prints("1 passed, 1 skipped");
    suite.call(&["run"]).exits(1).prints("1 passed, 1 failed, 1 skipped");
    suite.call(&["run", "cases/skipped.toml"]).exits(2).prints("every test was skipped");
    suite.call(&["run", "--filter", "nothing"]).exits(2).prints("--filter");
    suite.call(&["run", "empty"]).exits(2).prints("no case");
    suite.call(&["run", "absent"]).exits(2).prints("absent");
}

#[test]
fn wrong_usage_exits_with_2_and_names_the_value() {
    let suite = Suite::new();
    suite.case("good", seven(7));
    for [option, value] in [
        ["--shard", "0/2"],
        ["--shard", "3/2"],
        ["--jobs", "0"],
        ["--timeout", "nan"],
        ["--repeat", "0"],
        ["--checks", "out-of-bound"],
        ["--optimize", "fast"],
        ["--backend", "glide"],
        ["--driver", "absent.json"],
        ["--adapter", "no such adapter"],
    ] {
        suite.call(&["run", option, value]).exits(2).prints(value);
    }
}

#[test]
fn having_no_adapter_exits_with_2() {
    let suite = Suite::new();
    suite.case("good", seven(7));
    suite.with_results(without_drivers(&mut suite.command(&["run", "--backend", "vulkan"]))).exits(2).prints("adapter");
}

const FOR_ARM: &str = "shader.main.spvasm = '''
OpCapability Shader
OpCapability CoreBuiltinsARM
OpExtension \"SPV_ARM_core_builtins\"
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"main\"
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%start = OpLabel
OpReturn
OpFunctionEnd'''
step = [{ dispatch = [1], completes = true }]
";

#[test]
fn a_skip_names_what_is_lacking_and_no_skips_fails_it() {
    let suite = Suite::new();
    suite.settings(NO_DXC);
    let rows = |wanted: &str| {
        [
            ("capability", FOR_ARM.to_owned(), status(wanted).saying("shaderCoreBuiltins")),
            ("limit", seven(7).replace("[1]", "[1, 2000000000]"), status(wanted).saying("workgroups")),
            ("tool", NEEDS_DXC.to_owned(), status(wanted).saying("dxc").saying("shadecheck.toml")),
            ("runs", seven(7), passes()),
        ]
    };
    suite.judge(&[], &rows("skip")).exits(0).prints("SKIP tool");
    suite.judge(&["--no-skips"], &rows("fail")).exits(1).prints("--no-skips");
}

#[test]
fn wgsl_needs_no_tool_and_other_languages_fail_without_theirs() {
    let suite = Suite::new();
    suite.case("wgsl", seven(7)).case("spvasm", FOR_ARM);
    suite.case("glsl", seven_from("glsl = 'x'")).case("slang", seven_from("slang = 'x'"));
    suite
        .with_results(suite.command(&["run"]).env("PATH", suite.path("nowhere")))
        .exits(1)
        .has("wgsl", passes())
        .has("glsl", fails("invalid").saying("glslang is not on PATH; install"))
        .has("slang", fails("invalid").saying("slangc is not on PATH; install").saying("optional_tools = [\"slangc\"]"))
        .has("spvasm", fails("invalid").saying("spirv-tools"));
}

#[test]
fn only_a_tool_that_is_called_optional_may_be_missing() {
    const TOOLS: &str = "tools.glslang = 'absent/glslang'\ncompilers.own = [['absent-program', '{output}']]";
    let suite = Suite::new();
    suite.case("glsl", seven_from("glsl = 'x'")).case("own", seven_from("glsl = 'x', compiler = 'own'"));
    let with = |optional: &str| suite.settings(&format!("optional_tools = [{optional}]\n{TOOLS}")).run(&[]);
    with("").has("glsl", fails("invalid").saying("correct `tools.glslang`")).has("own", fails("invalid"));
    with("'glslang'").has("glsl", status("skip")).has("own", fails("invalid").saying("absent-program"));
    with("'own'").has("glsl", fails("invalid")).has("own", status("skip"));
    with("'absent-program'").has("own", status("skip"));
    with("'glslangg'").has("own", fails("invalid").saying("did you mean `glslang`"));
}

/// The dispatch is huge as well, since some drivers cut long loops short.
const HANG: &str = "checks = []
timeout = 3
shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> flag: atomic<u32>;
@compute @workgroup_size(1) fn main() { while atomicOr(&flag, 2u) != 1u {} }'''
buffer.flag.data = 0
step = [{ dispatch = [65535, 1000], completes = true }]
";

#[test]
fn a_shader_that_hangs_costs_only_its_own_test() {
    let rows = [
        ("1-before", seven(7), passes()),
        ("2-hangs", HANG.to_owned(), fails("timeout").at("plain", 1).saying("after 3 s")),
        ("3-after", seven(7), passes()),
    ];
    Suite::new().judge(&["--jobs", "1"], &rows).exits(1);
}
