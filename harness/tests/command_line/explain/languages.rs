//! Each language gets its own line, and a module with none gets its instruction.

use serde_json::json;

use super::{COS_AS_SIN, miscompiled};
use crate::support::Ended;

const REST: &str = "
buffer.src.data = [0, 0.5]
buffer.dst.len = 2
step = [{ dispatch = [1] }]";

const WGSL: &str = "
@group(0) @binding(0) var<storage> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;
fn wave(x: f32) -> f32 {
    return cos(x);
}
@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
    dst[i] = 2 * wave(src[i]);
}";

const GLSL: &str = "#version 450
layout(local_size_x = 2) in;
layout(binding = 0) readonly buffer Src { float src[]; }; layout(binding = 1) buffer Dst { float dst[]; };
float wave(float x) {
    return cos(x);
}
void main() { uint i = gl_LocalInvocationIndex;
    dst[i] = 2 * wave(src[i]);
}";

const HLSL: &str = "
[[vk::binding(0)]] StructuredBuffer<float> src;
[[vk::binding(1)]] RWStructuredBuffer<float> dst;
float wave(float x) {
    return cos(x);
}
[shader(\"compute\")] [numthreads(2, 1, 1)] void main(uint i: SV_GroupIndex) {
    dst[i] = 2 * wave(src[i]);
}";

#[test]
fn each_language_has_its_file_its_line_and_the_values() {
    for (file, source) in [("a.wgsl", WGSL), ("a.comp", GLSL), ("a.hlsl", HLSL), ("a.slang", HLSL)] {
        let suite = miscompiled(COS_AS_SIN, &format!("shader.main.file = '{file}'{REST}"));
        let ended = suite.write(&format!("cases/{file}"), source).explain_both(&["--at", "dst[1]"]);
        ended.blames_cos().gives("/file", format!("cases/{file}")).gives("/file_line", 5);
        ended.gives("/format", 1).gives("/step", 1).gives("/shader", "main").gives("/stage", "compute");
        ended
            .gives("/invocation", json!([1, 0, 0]))
            .gives("/operands", json!([0.5]))
            .passes_through(&["cos(x)", "dst[i] ="]);
        for (side, wanted) in [("bad", 0.5_f64.sin()), ("good", 0.5_f64.cos())] {
            assert!((ended.results[side].as_f64().unwrap() - wanted).abs() < 1e-3, "{}", ended.text);
        }
    }
}

#[test]
fn a_module_with_no_lines_is_shown_as_disassembly_with_its_names() {
    let suite = miscompiled(COS_AS_SIN, &format!("shader.main.file = 'a.spv'{REST}"));
    suite.write("a.comp", GLSL);
    Ended::of(suite.program("glslangValidator").args(["-V", "a.comp", "-o", "cases/a.spv"])).exits(0);
    let ended = suite.explain_both(&[]);
    ended.blames("wrong-operation", "= Cos %").gives("/file_line", ()).gives("/calls", json!(["%main"]));
    ended.prints("--> %wave, in a module with no lines").prints("= OpLoad %x\n").prints("stores `dst[0]`");
    let own =
        ended.results["disassembly"].as_array().unwrap().iter().filter(|line| line.as_str().unwrap().starts_with('>'));
    assert_eq!(own.count(), 1);
}

#[test]
fn assembly_is_shown_on_its_own_lines() {
    let suite = miscompiled(COS_AS_SIN, &format!("shader.main.file = 'a.spvasm'{REST}"));
    suite.write("a.comp", GLSL);
    Ended::of(suite.program("glslangValidator").args(["-V", "a.comp", "-o", "a.spv"])).exits(0);
    Ended::of(suite.program("spirv-dis").args(["a.spv", "-o", "cases/a.spvasm"])).exits(0);
    suite.explain_both(&[]).blames("wrong-operation", " Cos %").gives("/file", "cases/a.spvasm");
}
