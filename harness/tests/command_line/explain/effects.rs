//! Faults that reach a value without being its operands: by what they keep from happening, or through other invocations.

use serde_json::json;

use super::{COS_AS_SIN, FOUR_VALUES, kernel, miscompiled};
use crate::support::Ended;

#[track_caller]
fn blamed_with_one_side_and_two(case: &str, at: &str) -> [Ended; 2] {
    let suite = miscompiled(COS_AS_SIN, case);
    let both = [suite.explain_both(&["--at", at]), suite.explain_alone(&["--at", at])];
    both.iter().for_each(|ended| _ = ended.blames_cos());
    both
}

#[test]
fn a_store_that_is_skipped_or_sent_elsewhere_is_followed_to_why() {
    for body in [
        "dst[0] = 1; if (cos(src[0]) > 0.5) dst[0] = 2;",
        "float gain = 1; if (cos(src[0]) > 0.5) gain = 3; dst[0] = gain + 1;",
        "float slots[2] = float[](0, 0); slots[cos(src[0]) > 0.5 ? 0 : 1] = 2; dst[0] = slots[0];",
        "dst[cos(src[0]) > 0.5 ? 0 : 9] = 7;",
    ] {
        blamed_with_one_side_and_two(&kernel(1, &format!("void main() {{ {body} }}"), FOUR_VALUES), "dst[0]");
    }
}

#[test]
fn a_wrong_branch_that_cannot_touch_the_value_is_not_named() {
    let code = "void main() {\n    float gain = 1;\n    if (cos(src[0]) > 0.5) gain = 2;\n    dst[1] = gain;\n    dst[0] = src[1] + 1;\n}";
    miscompiled(COS_AS_SIN, &kernel(1, code, FOUR_VALUES))
        .explain_alone(&["--at", "dst[0]"])
        .blames("shader", "src[1] + 1");
}

#[test]
fn a_lane_that_is_missing_from_a_subgroup_operation_is_followed_to_why() {
    let code = "
void main() {
    float count = 0;
    if (gl_LocalInvocationIndex != 2 || cos(src[0]) > 0.5) count = subgroupAdd(1.0);
    if (gl_LocalInvocationIndex == 0) dst[0] = count;
}";
    for ended in blamed_with_one_side_and_two(&kernel(4, code, FOUR_VALUES), "dst[0]") {
        ended.gives("/invocation", json!([2, 0, 0]));
    }
}

#[test]
fn a_count_that_goes_to_another_bin_is_followed_to_the_workgroup_that_no_longer_adds_to_it() {
    let case = "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> bins: array<atomic<u32>, 2>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
    atomicAdd(&bins[select(1, u32(cos(f32(id.x) - 5)), id.x == 5)], 1u);
}'''
buffer.bins.fill = 0
step = [{ dispatch = [8] }]";
    for ended in blamed_with_one_side_and_two(case, "bins[1]") {
        ended.gives("/invocation", json!([5, 0, 0]));
    }
}

#[test]
fn a_wrong_store_of_the_value_that_was_there_before_is_still_a_store() {
    let case = "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> total: f32;
@compute @workgroup_size(1) fn first() { total = 5; }
@compute @workgroup_size(1) fn second() { total += cos(total - 5); }'''
buffer.total = {}
step = [{ entry = 'first', dispatch = [1] }, { entry = 'second', dispatch = [1] }]";
    for ended in blamed_with_one_side_and_two(case, "total") {
        ended.gives("/step", 2);
    }
}

#[test]
fn a_pixel_that_a_stencil_masks_is_followed_to_the_draw_that_made_the_mask() {
    let case = "shader.main.wgsl = '''
@group(0) @binding(0) var<uniform> angle: f32;
@fragment fn mask() { if cos(angle) < 0.5 { discard; } }
@fragment fn paint() -> @location(0) vec4f { return vec4f(1); }'''
buffer.angle.data = 0.0
texture.mask = { format = 'depth24plus-stencil8', size = [4, 4] }
texture.out = { format = 'rgba8unorm', size = [4, 4], fill = [0, 0, 0, 0] }
[[step]]
draw = 'fullscreen'
fragment = 'mask'
depth = { texture = 'mask', compare = 'always' }
stencil = { compare = 'always', pass = 'replace', reference = 1 }
[[step]]
draw = 'fullscreen'
fragment = 'paint'
color = ['out']
depth = { texture = 'mask', compare = 'always' }
stencil = { compare = 'equal', reference = 1 }";
    for ended in blamed_with_one_side_and_two(case, "out[1, 1].r") {
        ended.gives("/step", 1);
    }
}

#[test]
fn a_derivative_is_followed_to_the_neighbour_whose_value_is_wrong() {
    let case = "shader.main.wgsl = '''
@fragment fn main(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return vec4f(dpdx(select(0, cos(at.x - 1.5), at.x > 1)));
}'''
texture.out = { format = 'rgba8unorm', size = [2, 2] }
step = [{ draw = 'fullscreen', color = ['out'] }]";
    for ended in blamed_with_one_side_and_two(case, "out[0, 0].r") {
        ended.gives("/pixel", json!([1, 0]));
    }
}

#[test]
fn a_texel_that_is_fetched_with_an_offset_is_followed_to_its_writer() {
    let case = "shader.write.glsl = '''
#version 450
layout(local_size_x = 8) in;
layout(binding = 0, r32f) uniform writeonly image2D row;
void main() { imageStore(row, ivec2(gl_LocalInvocationIndex, 0), vec4(cos(float(gl_LocalInvocationIndex)))); }'''
shader.read.glsl = '''
#version 450
#extension GL_EXT_samplerless_texture_functions : enable
layout(local_size_x = 1) in;
layout(binding = 0) uniform texture2D row;
layout(binding = 1) buffer Dst { float dst; };
void main() { dst = texelFetchOffset(row, ivec2(0), 0, ivec2(3, 0)).x; }'''
texture.row = { format = 'r32float', size = [8, 1] }
buffer.dst = {}
step = [{ shader = 'write', dispatch = [1] }, { shader = 'read', dispatch = [1] }]";
    for ended in blamed_with_one_side_and_two(case, "dst") {
        ended.gives("/invocation", json!([3, 0, 0]));
    }
}

#[test]
fn a_value_is_followed_through_a_texel_buffer_a_blit_and_a_copy_of_a_region() {
    let case = "shader.fill.glsl = '''
#version 450
layout(local_size_x = 4) in;
layout(binding = 0, r32f) uniform writeonly imageBuffer waves;
void main() { imageStore(waves, int(gl_LocalInvocationIndex), vec4(cos(gl_LocalInvocationIndex / 2.0))); }'''
shader.paint.glsl = '''
#version 450
layout(local_size_x = 4) in;
layout(binding = 0, r32f) uniform readonly imageBuffer waves;
layout(binding = 1, r32f) uniform writeonly image2D row;
void main() { imageStore(row, ivec2(gl_LocalInvocationIndex, 0), imageLoad(waves, 3 - int(gl_LocalInvocationIndex))); }'''
buffer.waves.len = 4
texture.row = { format = 'r32float', size = [4, 1] }
texture.wide = { format = 'r32float', size = [8, 1] }
texture.end = { format = 'r32float', size = [2, 1] }
step = [
    { shader = 'fill', dispatch = [1] },
    { shader = 'paint', dispatch = [1] },
    { blit = { from = 'row', to = 'wide' } },
    { copy = { from = 'wide[4..6]', to = 'end' } },
]";
    for ended in blamed_with_one_side_and_two(case, "end[1, 0]") {
        ended.gives("/step", 1).gives("/invocation", json!([1, 0, 0]));
    }
}
