//! From a pixel to its fragment, and on to the stages before that.

use serde_json::json;

use super::{COS_AS_SIN, miscompiled};

/// Two triangles, each over one half of `out`. `vertex` may change `shade` and `at`, and `fragment` is the colour.
fn triangles(vertex: &str, fragment: &str, step_keys: &str) -> String {
    format!(
        "shader.main.wgsl = '''
struct Corner {{ @builtin(position) at: vec4f, @location(0) shade: f32 }}
@vertex fn vs(@builtin(vertex_index) index: u32, @location(0) point: vec2f) -> Corner {{
    var at = vec4f(point, 0.5, 1);
    var shade = 0.25 * point.x + 0.5;
    {vertex}
    return Corner(at, shade);
}}
@fragment fn fs(corner: Corner) -> @location(0) vec4f {{
    return {fragment};
}}'''
buffer.points.data = [[-1, -1], [1, -1], [1, 1], [-1, 1]]
buffer.corners = {{ type = 'u32', data = [0, 1, 2, 0, 2, 3] }}
texture.out = {{ format = 'rgba8unorm', size = [8, 8] }}
[[step]]
draw.index = 'corners'
attributes = [{{ location = 0, buffer = 'points', format = 'float32x2' }}]
color = ['out']
clear = true
{step_keys}"
    )
}

#[test]
fn a_pixel_is_followed_to_its_fragment() {
    let suite = miscompiled(COS_AS_SIN, &triangles("", "vec4f(0, cos(corner.shade), 0, 1)", ""));
    for ended in [suite.explain_both(&["--at", "out[2, 5]"]), suite.explain_alone(&["--at", "out[2, 5].g"])] {
        ended.blames_cos().gives("/stage", "fragment").gives("/pixel", json!([2, 5])).gives("/value/at", "out[2, 5].g");
    }
}

#[test]
fn a_fragments_input_is_followed_to_a_vertex_of_its_own_triangle() {
    let suite = miscompiled(
        COS_AS_SIN,
        &triangles("if index % 2 == 1 { shade = cos(shade - 0.25); }", "vec4f(corner.shade)", ""),
    );
    for (at, vertex) in [("out[6, 6].r", 1), ("out[1, 1].r", 3)] {
        for ended in [suite.explain_both(&["--at", at]), suite.explain_alone(&["--at", at])] {
            ended
                .blames_cos()
                .gives("/stage", "vertex")
                .gives("/vertex", vertex)
                .passes_through(&["cos(", "vec4f(corner.shade)"]);
        }
    }
}

#[test]
fn a_pixel_that_is_no_longer_covered_is_followed_to_a_position() {
    let suite = miscompiled(COS_AS_SIN, &triangles("if index == 1 { at.x = cos(at.x - 1); }", "vec4f(1)", ""));
    for ended in [suite.explain_both(&[]), suite.explain_alone(&["--at", "out[7, 7].r"])] {
        ended.blames_cos().gives("/vertex", 1);
    }
}

#[test]
fn a_derivative_is_judged_by_its_whole_quad() {
    let suite = miscompiled("sed s/OpDPdx/OpDPdy/", &triangles("", "vec4f(8 * dpdx(corner.shade))", ""));
    suite.explain_both(&[]).blames("wrong-operation", "dpdx").gives("/operation", "OpDPdx");
}

#[test]
fn a_discard_is_followed_to_its_condition() {
    let case = triangles("", "vec4f(1)", "")
        .replace("    return vec4f(1)", "    if cos(corner.shade) > 0.8 { discard; }\n    return vec4f(1)");
    miscompiled(COS_AS_SIN, &case).explain_both(&[]).blames_cos().gives("/stage", "fragment");
}

#[test]
fn equal_vertices_that_are_interpolated_otherwise_are_fixed_function() {
    let flat = r#"awk '$3 == "Location" && $4 == 0 { print $1, $2, "Flat" } { print }' |
        awk 'NR == FNR { if ($3 == "OpEntryPoint" || $1 == "OpEntryPoint") model = $2; if ($3 == "OpVariable") class[$1] = $5; next }
        $3 == "Flat" && !(model == "Fragment" && class[$2] == "Input") { next } { print }' input.spvasm -"#;
    let ended = miscompiled(&format!("{{ {flat}; }}"), &triangles("", "vec4f(corner.shade)", "")).explain_both(&[]);
    ended.exits(0).gives("/cause", "fixed-function").gives("/step", 1).prints("interpolate them differently");
    assert!(ended.results["pixel"].is_array(), "{}", ended.text);
}

#[test]
fn a_pixel_is_followed_through_blending_and_sampling_to_earlier_draws() {
    let case = "shader.main.wgsl = '''
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var smooth_: sampler;
@fragment fn paint(@location(0) uv: vec2f) -> @location(0) vec4f { return vec4f(cos(uv.x)); }
@fragment fn tint() -> @location(0) vec4f { return vec4f(0, 0, 0.25, 0.25); }
@fragment fn show(@location(0) uv: vec2f) -> @location(0) vec4f { return textureSample(picture, smooth_, uv.yx); }'''
texture.picture = { format = 'rgba8unorm', size = [8, 8] }
texture.out = { format = 'rgba8unorm', size = [4, 4] }
sampler.smooth_.filter = 'linear'
step = [
    { draw = 'fullscreen', fragment.entry = 'paint', color = ['picture'] },
    { draw = 'fullscreen', fragment.entry = 'tint', color = ['picture'], blend = 'alpha' },
    { draw = 'fullscreen', fragment.entry = 'show', color = ['out'] },
]";
    let suite = miscompiled(COS_AS_SIN, case);
    for ended in [suite.explain_both(&["--at", "out[3, 0].r"]), suite.explain_alone(&["--at", "out[3, 0].r"])] {
        ended.blames_cos().gives("/step", 1).passes_through(&["fn paint", "fn show"]);
    }
}

#[test]
fn a_resolved_pixel_is_followed_to_the_draw_into_its_samples() {
    let case = "shader.main.wgsl = '''
@fragment fn paint(@location(0) uv: vec2f) -> @location(0) vec4f { return vec4f(cos(uv.x)); }
@fragment fn tint() -> @location(0) vec4f { return vec4f(0, 0, 0.25, 0.25); }'''
texture.samples = { format = 'rgba8unorm', size = [4, 4], samples = 4 }
texture.out = { format = 'rgba8unorm', size = [4, 4] }
step = [
    { draw = 'fullscreen', fragment.entry = 'paint', color = ['samples'] },
    { draw = 'fullscreen', fragment.entry = 'tint', color = [{ texture = 'samples', resolve = 'out' }], blend = 'alpha' },
]";
    miscompiled(COS_AS_SIN, case).explain_both(&["--at", "out"]).blames_cos().gives("/step", 1);
}

#[test]
fn a_vertexs_attribute_is_followed_to_the_step_that_wrote_it() {
    let compute = "@group(0) @binding(0) var<storage, read_write> points: array<vec2f>;
@compute @workgroup_size(1) fn place() { points[1].x = cos(points[1].x - 1); }
struct Corner";
    let case = triangles("", "vec4f(1)", "")
        .replace("struct Corner", compute)
        .replace("[[step]]", "[[step]]\ndispatch = [1]\n[[step]]");
    miscompiled(COS_AS_SIN, &case)
        .explain_both(&["--at", "out"])
        .blames_cos()
        .gives("/step", 1)
        .gives("/stage", "compute");
}

fn meshes(in_task: &str, in_mesh: &str) -> String {
    format!(
        "shader.launch.stage = 'task'
shader.launch.glsl = '''
#version 460
#extension GL_EXT_mesh_shader : require
layout(push_constant) uniform Push {{ float angle; }};
taskPayloadSharedEXT float light;
void main() {{
    light = {in_task}(angle);
    EmitMeshTasksEXT(1, 1, 1);
}}'''
shader.build.stage = 'mesh'
shader.build.glsl = '''
#version 460
#extension GL_EXT_mesh_shader : require
layout(local_size_x = 3) in;
layout(triangles, max_vertices = 3, max_primitives = 1) out;
layout(location = 0) out float shade[];
taskPayloadSharedEXT float light;
void main() {{
    uint i = gl_LocalInvocationIndex;
    SetMeshOutputsEXT(3, 1);
    gl_MeshVerticesEXT[i].gl_Position = vec4(4.0 * (i % 2) - 1, 4.0 * (i / 2) - 1, 0, 1);
    shade[i] = {in_mesh}(light);
    if (i == 0) {{ gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2); }}
}}'''
shader.paint.stage = 'fragment'
shader.paint.glsl = '''
#version 460
layout(location = 0) in float shade;
layout(location = 0) out float result;
void main() {{ result = shade; }}'''
texture.out = {{ format = 'r32float', size = [2, 2] }}
step = [{{ draw.mesh = [1], push.angle = 0.25, color = ['out'] }}]"
    )
}

#[test]
fn a_pixel_is_followed_to_a_mesh_stage_and_through_its_payload_to_a_task_stage() {
    let support = crate::support::Suite::new()
        .case("it", meshes("", "").replace("color = ['out']", "color = ['out'], completes = true"))
        .run(&[]);
    for (case, stage) in [(meshes("", "cos"), "mesh"), (meshes("cos", ""), "task")] {
        let ended = miscompiled(COS_AS_SIN, &case).explain_both(&[]);
        if support.test("it")["status"] == "skip" {
            ended.exits(2).prints("is skipped: the adapter lacks");
        } else {
            ended.blames_cos().gives("/stage", stage).passes_through(&["cos(", "result = shade"]);
        }
    }
}
