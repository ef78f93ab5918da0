//! Finding the step, and following a value backwards through control and memory.

use serde_json::json;

use super::{COS_AS_SIN, FOUR_VALUES, kernel, miscompiled};

#[test]
fn the_first_difference_that_reaches_the_value_is_named_with_its_calls_and_turns() {
    let code = "
float unused(float x) { return cos(x + 1); }
float wave(float x) { return cos(x); }
void main() {
    dst[0] = unused(src[0]);
    float sum = 0;
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 4; column++) {
            sum += row == 1 && column == 2 ? wave(src[column]) : src[column];
        }
    }
    if (sum > 10.95) { dst[1] = 1; }
}";
    let ended = miscompiled(COS_AS_SIN, &kernel(1, code, FOUR_VALUES)).explain_both(&["--at", "dst[1]"]);
    ended.blames("wrong-operation", "float wave").gives("/iterations", json!([2, 3]));
    ended.gives("/calls", json!(["cases/it.toml:15"])).passes_through(&["float wave", "sum +=", "if (sum > 10.95)"]);
    ended.prints("turn 2 of the loop at line 13, turn 3 of the loop at line 14");
}

#[test]
fn a_value_is_followed_through_workgroup_memory_and_a_subgroup_operation() {
    let code = "
shared float tile[4];
void main() {
    uint i = gl_LocalInvocationIndex;
    tile[i] = i == 3 ? cos(src[i]) : src[i];
    barrier();
    float sum = subgroupAdd(i == 1 ? tile[3] : 0);
    if (i == 0) { dst[0] = sum; }
}";
    let ended = miscompiled(COS_AS_SIN, &kernel(4, code, FOUR_VALUES)).explain_both(&[]);
    ended.blames_cos().gives("/invocation", json!([3, 0, 0])).passes_through(&[
        "tile[i] =",
        "subgroupAdd",
        "dst[0] = sum",
    ]);
}

#[test]
fn of_many_invocations_that_add_to_a_counter_the_wrong_one_is_found() {
    let case = "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> total: atomic<u32>;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
    var weight = 1.0;
    if id.x == 77 { weight = cos(f32(id.x) / 100); }
    atomicAdd(&total, u32(weight * 1000));
}'''
buffer.total.fill = 0
step = [{ dispatch = [20] }]";
    miscompiled(COS_AS_SIN, case).explain_both(&[]).blames_cos().gives("/invocation", json!([77, 0, 0]));
}

/// The first step differs harmlessly, and the second wrongly. A texture, a copy and an index bring that to `out`.
const CHAIN: &str = "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> noise: array<f32, 4>;
@group(0) @binding(1) var target_: texture_storage_2d<r32float, write>;
@group(0) @binding(2) var copied: texture_2d<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<f32, 4>;
@compute @workgroup_size(4) fn first(@builtin(local_invocation_index) i: u32) {
    noise[i] = 1e-4 * cos(f32(i));
}
@compute @workgroup_size(4) fn second(@builtin(local_invocation_index) i: u32) {
    textureStore(target_, vec2u(i, 0), vec4f(noise[i] + cos(0.125 * f32(i))));
}
@compute @workgroup_size(4) fn last(@builtin(local_invocation_index) i: u32) {
    out[3 - i] = noise[i] + textureLoad(copied, vec2u(i, 0), 0).x;
}'''
buffer.noise = {}
buffer.out = {}
texture.target_ = { format = 'r32float', size = [4, 1] }
texture.copied = { format = 'r32float', size = [4, 1] }
step = [
    { entry = 'first', dispatch = [1] },
    { name = 'waves', entry = 'second', dispatch = [1] },
    { copy = { from = 'target_', to = 'copied' } },
    { entry = 'last', dispatch = [1], expect.out = { equals = [0.93, 0.969, 0.992, 1], within.abs = 0.01 } },
]";

#[test]
fn the_step_is_the_one_that_makes_the_value_wrong_from_the_good_sides_inputs() {
    let suite = miscompiled(COS_AS_SIN, CHAIN);
    for ended in [suite.explain_both(&[]), suite.explain_both(&["--at", "target_[0, 0].r", "--step", "2"])] {
        ended.blames("wrong-operation", "textureStore").gives("/step", 2).gives("/invocation", json!([0, 0, 0]));
        ended.prints("It begins in step 2 (waves), invocation [0, 0, 0]:");
    }
    let ended = suite.explain_both(&[]);
    ended.gives("/value/at", "out[3]").gives("/value/step", 4).passes_through(&["textureStore", "out[3 - i] ="]);
    ended.prints("stores `target_[0, 0]`").prints("loads `copied[0, 0]`");
}

#[test]
fn a_wrong_count_of_workgroups_is_followed_to_the_step_that_wrote_it() {
    let case = "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> counts: array<u32, 3>;
@group(0) @binding(1) var<storage, read_write> out: array<u32, 8>;
@compute @workgroup_size(1) fn plan() {
    counts = array(u32(8 * cos(f32(counts[0]))), 1, 1);
}
@compute @workgroup_size(1) fn fill(@builtin(workgroup_id) id: vec3u) { out[id.x] = 1; }'''
buffer.counts.fill = 1
buffer.out.fill = 0
step = [{ entry = 'plan', dispatch = [1] }, { entry = 'fill', dispatch.indirect = 'counts' }]";
    miscompiled(COS_AS_SIN, case)
        .explain_both(&["--at", "out"])
        .blames_cos()
        .gives("/step", 1)
        .gives("/value/at", "out[4]");
}

#[test]
fn a_value_is_followed_through_a_buffers_address() {
    let case = "shader.main.glsl = '''
#version 460
#extension GL_EXT_buffer_reference : require
layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(push_constant) uniform Push { Floats from; Floats to; };
void main() { to.at[1] = cos(from.at[1]); }'''
buffer.a.data = [0, 0.5]
buffer.b.data = [0, 0]
step = [{ dispatch = [1], push = { from = { address_of = 'a' }, to = { address_of = 'b' } } }]";
    miscompiled(COS_AS_SIN, case).explain_both(&[]).blames_cos().gives("/value/at", "b[1]");
}

#[test]
fn a_late_turn_of_a_loop_that_is_longer_than_one_trace_is_found() {
    let code = "
void main() {
    float sum = 0;
    for (int turn = 1; turn <= 30000; turn++) {
        sum += turn == 29000 ? 100 * cos(src[0]) : src[0];
    }
    dst[0] = sum;
}";
    miscompiled(COS_AS_SIN, &kernel(1, code, FOUR_VALUES))
        .explain_both(&[])
        .blames_cos()
        .gives("/iterations", json!([29000]));
}
