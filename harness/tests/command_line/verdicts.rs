//! Cases at the edge between a pass and a failure.

use crate::support::{Suite, copy, fails, passes, status};

/// Draws `colour` over 5 by 2 texels, but for the pixels at which `is_left_out`.
fn drawing(format: &str, is_left_out: &str, colour: &str, expectation: &str) -> String {
    format!(
        "shader.main.wgsl = '''@fragment fn main(@builtin(position) p: vec4f) -> @location(0) vec4f {{
    if {is_left_out} {{ discard; }}
    return vec4f({colour});
}}'''
texture.out = {{ format = '{format}', size = [5, 2] }}
[[step]]
draw = 'fullscreen'
color = ['out']
{expectation}"
    )
}

#[test]
fn is_fails_on_every_value_that_was_never_written_and_on_no_other() {
    const NOT_ZERO: &str = "expect.out = { all = 0, is = 'different' }";
    let unwritten = || fails("mismatch").saying("never written");
    let masked =
        drawing("rgba8unorm", "false", "1", NOT_ZERO).replace("['out']", "[{ texture = 'out', write_mask = 'rgb' }]");
    let bytes = |body: &str| {
        copy("u32", "[1]", "expect.dst = { all = 0, is = 'greater', type = 'u8' }")
            .replace("dst[id.x] = src[id.x]", body)
    };
    let rows = [
        ("all", drawing("r8unorm", "true", "1", NOT_ZERO), unwritten()),
        ("one", drawing("r8unorm", "all(p.xy == vec2f(1.5))", "1", NOT_ZERO), unwritten().saying("1 of 10")),
        ("two-channels", drawing("rg8unorm", "p.x < 1", "1", NOT_ZERO), unwritten()),
        ("one-channel", masked, unwritten()),
        ("written-like-the-poison", drawing("r8unorm", "false", "239.0 / 255", NOT_ZERO), passes()),
        ("one-byte", bytes("dst[0] = (dst[0] & 0xff00) | (0x1010001 * src[0])"), unwritten().saying("1 of 4")),
        ("byte-like-the-poison", bytes("dst[0] = 0x101be01 * src[0]"), passes()),
    ];
    Suite::new().judge(&["--checks", "out-of-bounds"], &rows);
}

#[test]
fn is_fails_against_a_reference_that_was_never_written() {
    let case = copy("f32", "[1, 2]", "expect.dst = { same_as = 'other', is = 'greater' }");
    let with = |other: &str| case.replace("[[step]]", &format!("buffer.other = {other}\n[[step]]"));
    let rows = [
        ("unwritten", with("{ len = 2, type = 'f32' }"), fails("mismatch").saying("`other` was never written")),
        ("given", with("{ data = [0, 1], type = 'f32' }"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn rmse_is_of_the_floats_and_takes_equal_infinities_for_equal() {
    let pairs = |n: u32| {
        format!(
            "shader.main.wgsl = '''struct Pair {{ x: f32, n: u32 }}
@group(0) @binding(0) var<storage, read_write> dst: Pair;
@compute @workgroup_size(1) fn main() {{ dst = Pair(1.5, 6); }}'''
buffer.dst = {{}}
step = [{{ dispatch = [1], expect.dst = {{ equals = {{ x = 1, n = {n} }}, within.rmse = 2 }} }}]"
        )
    };
    let floats = |expected: &str| {
        copy("f32", "[inf, nan, 1]", &format!("expect.dst = {{ equals = {expected}, within.rmse = 0.1 }}"))
    };
    let rows = [
        ("same-integer", pairs(6), passes()),
        ("other-integer", pairs(5), fails("mismatch").saying("dst.n")),
        ("only-integers", copy("u32", "[1, 2]", "expect.dst = { equals = [1, 3], within.rmse = 1 }"), passes()),
        ("same-infinity", floats("[inf, nan, 1.01]"), passes()),
        ("other-infinity", floats("[-inf, nan, 1]"), fails("mismatch")),
        ("one-nan", floats("[inf, 0, 1]"), fails("mismatch")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn many_unordered_values_are_paired_within_a_bound() {
    let case = |stray: &str| {
        format!(
            "shader.main.wgsl = '''@group(0) @binding(0) var<storage, read_write> dst: array<vec2f>;
@group(0) @binding(1) var<storage> src: array<vec2f>;
@compute @workgroup_size(100) fn main(@builtin(global_invocation_id) id: vec3u) {{
    dst[99999 - id.x] = src[id.x] + select(1.0, {stray}, id.x == 50000);
}}'''
buffer.src = {{ len = 100000, series.step = 0.5 }}
buffer.dst.len = 100000
step = [{{ dispatch = [1000], expect.dst = {{ same_as = 'src', unordered = true, within.abs = 1.5 }} }}]"
        )
    };
    Suite::new().judge(
        &[],
        &[("near", case("-1.0"), passes()), ("far", case("-1e6"), fails("mismatch").saying("1 of 100000"))],
    );
}

#[test]
fn an_optional_record_of_a_check_that_is_off_skips_nothing() {
    let case = |expected, optional| {
        let record = format!("record = [{{ kind = 'non-finite', optional = {optional} }}]");
        copy("u32", "[1]", &format!("expect.dst.all = {expected}\n{record}"))
    };
    let rows = [
        ("right", case(1, true), passes()),
        ("wrong", case(2, true), fails("mismatch")),
        ("required", case(1, false), status("skip")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_warning_does_not_satisfy_rejected() {
    const HLSL: &str = "hlsl = '''RWStructuredBuffer<int> dst;
[numthreads(1, 1, 1)] void main() { float f = 1.5; int k = f; dst[0] = k; undeclared(); }'''";
    const GLSL: &str = "glsl = '''#version 450\n#extension GL_no_such : warn\nvoid main() { absent = 1; }'''";
    let case = |source: &str, text: &str| format!("[shader.main]\nrejected = '{text}'\n{source}");
    let rows = [
        ("slangc-warning", case(HLSL, "implicit conversion"), fails("compile").saying("other words")),
        ("slangc-error", case(HLSL, "undefined identifier"), passes()),
        ("glslang-warning", case(GLSL, "extension not supported"), fails("compile").saying("other words")),
        ("glslang-error", case(GLSL, "undeclared identifier"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[cfg(unix)]
#[test]
fn dxcs_own_failures_do_not_satisfy_rejected() {
    let rows = [
        ("Internal Compiler Error: invalid cast", fails("crash")),
        ("$input:1:1: error: Internal Compiler Error: invalid cast", fails("crash")),
        ("fatal error: generated SPIR-V is invalid: invalid cast", fails("compile").saying("made invalid SPIR-V")),
        ("$input:1:1: warning: invalid cast\nnote: invalid cast\n$input:2:1: error: other", fails("compile")),
        ("$input:1:1: warning: other\n$input:2:1: error: invalid cast", passes()),
    ];
    for (said, wanted) in rows {
        let suite = Suite::new();
        let script = format!("for word; do case $word in *.hlsl) input=$word;; esac; done\necho \"{said}\"; exit 1");
        suite.settings("tools.dxc = './dxc'").script("dxc", &script);
        let case = "shader.main = { hlsl = 'x', compiler = 'dxc', rejected = 'invalid cast' }";
        suite.judge(&[], &[("case", case.into(), wanted)]);
    }
}

#[test]
fn what_wgpu_would_refuse_is_said_in_the_cases_terms_or_made_to_work() {
    let sampling = "shader.main.wgsl = '''@group(0) @binding(0) var depths: texture_2d<f32>;
@group(0) @binding(1) var blend: sampler;
@group(0) @binding(2) var<storage, read_write> out: f32;
@compute @workgroup_size(1) fn main() { out = textureSampleLevel(depths, blend, vec2f(0.5), 0).x; }'''
texture.depths = { format = 'depth32float', size = [2, 2], fill = 0.5 }
sampler.blend.filter = 'linear'
buffer.out = {}
step = [{ dispatch = [1], expect.out.equals = 0.5 }]";
    let interpolated = |how: &str| {
        let input = format!("@location(0) @interpolate({how}) uv: vec2f");
        drawing("rgba8unorm", "uv.x > 9", "1", "expect.out.all = 255").replace("@builtin(position) p: vec4f", &input)
    };
    let rows = [
        ("depth", sampling.to_owned(), fails("invalid").saying("holds depths").saying("nearest")),
        ("depth-type", sampling.replace("texture_2d<f32>", "texture_depth_2d").replace("0).x", "0)"), passes()),
        ("flat", interpolated("flat"), passes()),
        ("linear", interpolated("linear, centroid"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_narrow_target_in_the_shade_of_the_poison_can_be_blessed() {
    let golden = |discards| drawing("r8unorm", discards, "190.0 / 255", "expect.out.golden = true");
    let rows = [
        ("drawn", golden("false"), passes()),
        ("discarded", golden("true"), fails("mismatch").saying("never written")),
    ];
    Suite::new().judge(&["--bless"], &rows);
}
