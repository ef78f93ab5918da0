//! From a pixel through geometry and tessellation stages, and in draws to several layers.

use serde_json::json;

use super::{COS_AS_SIN, miscompiled};

fn glsl(name: &str, stage: &str, code: &str) -> String {
    format!("shader.{name} = {{ stage = '{stage}', glsl = '''#version 450\n{code}''' }}\n")
}

/// Two triangles, of which the first covers the left half of the target and the second the right. Each stage's code may change `shade`.
fn draw(vertex: &str, later_stages: &str, layers: u32) -> String {
    let vertex = format!(
        "#extension GL_EXT_multiview : enable
layout(location = 0) out float shade;
void main() {{
    int corner = gl_VertexIndex % 3, side = gl_VertexIndex / 3 * 2 - 1;
    gl_Position = vec4(side * (corner & 1) * 2, (corner & 2) * 2 - 1, 0.5, 1);
    shade = 0.25 + 0.125 * side;
    {vertex}
}}"
    );
    let fragment =
        "layout(location = 0) in float shade; layout(location = 0) out float ink; void main() { ink = shade; }";
    format!(
        "{}{later_stages}{}texture.out = {{ format = 'r32float', size = [4, 4, {layers}] }}
step = [{{ draw.vertices = 6, color = ['out'], clear = true }}]",
        glsl("v", "vertex", &vertex),
        glsl("f", "fragment", fragment)
    )
}

fn geometry(invocations: u32, code: &str) -> String {
    let code = format!(
        "layout(triangles, invocations = {invocations}) in; layout(triangle_strip, max_vertices = 3) out;
layout(location = 0) in float given[]; layout(location = 0) out float shade;
void main() {{
    for (int i = 0; i < 3; i++) {{
        gl_Position = gl_in[i].gl_Position;
        shade = given[i];
        {code}
        EmitVertex();
    }}
}}"
    );
    glsl("g", "geometry", &code)
}

fn tessellation(control: &str, evaluation: &str) -> String {
    let control = format!(
        "layout(vertices = 3) out; layout(location = 0) in float given[]; layout(location = 0) out float kept[];
void main() {{
    float shade = given[gl_InvocationID], level = 2;
    {control}
    kept[gl_InvocationID] = shade;
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    gl_TessLevelOuter[gl_InvocationID] = level;
    if (gl_InvocationID == 0) gl_TessLevelInner[0] = 2;
}}"
    );
    let evaluation = format!(
        "layout(triangles) in; layout(location = 0) in float kept[]; layout(location = 0) out float shade;
void main() {{
    gl_Position = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position) * gl_TessCoord;
    shade = dot(vec3(kept[0], kept[1], kept[2]), gl_TessCoord);
    {evaluation}
}}"
    );
    glsl("c", "tessellation-control", &control) + &glsl("e", "tessellation-evaluation", &evaluation)
}

/// With a good side and without, the cosine is blamed at the `wanted` place.
#[track_caller]
fn assert_blamed(case: &str, at: &str, wanted: serde_json::Value) {
    let suite = miscompiled(COS_AS_SIN, case);
    for ended in [suite.explain_both(&["--at", at]), suite.explain_alone(&["--at", at])] {
        ended.blames_cos();
        wanted.as_object().unwrap().iter().for_each(|(key, value)| _ = ended.gives(&format!("/{key}"), value.clone()));
    }
}

#[test]
fn a_pixel_is_followed_to_the_geometry_invocation_that_made_its_primitive() {
    let case = draw("", &geometry(1, "if (i == 0) shade = cos(shade);"), 1);
    assert_blamed(&case, "out[3, 2, 0]", json!({ "stage": "geometry", "primitive": 1, "iterations": [1] }));
    assert_blamed(&case, "out[0, 2, 0]", json!({ "stage": "geometry", "primitive": 0 }));
}

#[test]
fn a_primitive_that_is_not_emitted_is_followed_to_why() {
    let case = draw("", &geometry(1, "if (gl_PrimitiveIDIn == 1 && cos(shade) < 0.7) return;"), 1);
    let ended = miscompiled(COS_AS_SIN, &case).explain_both(&["--at", "out[3, 2, 0]"]);
    ended.blames_cos().gives("/stage", "geometry").gives("/primitive", 1);
}

#[test]
fn a_value_is_followed_through_all_five_stages_to_a_vertex() {
    let case = draw("if (corner == 0) shade = cos(shade);", &(tessellation("", "") + &geometry(1, "")), 1);
    assert_blamed(&case, "out[3, 2, 0]", json!({ "stage": "vertex", "vertex": 3 }));
}

#[test]
fn a_pixel_is_followed_to_each_tessellation_stage_of_its_patch() {
    let in_control = draw("", &tessellation("if (gl_InvocationID == 1) shade = cos(shade);", ""), 1);
    assert_blamed(
        &in_control,
        "out[3, 2, 0]",
        json!({ "stage": "tessellation-control", "primitive": 1, "invocation": [1, 0, 0] }),
    );
    let in_evaluation = draw("", &tessellation("", "shade = cos(shade);"), 1);
    assert_blamed(&in_evaluation, "out[3, 2, 0]", json!({ "stage": "tessellation-evaluation", "primitive": 1 }));
}

#[test]
fn a_patch_that_is_dropped_is_followed_to_its_level() {
    let case = draw("", &tessellation("if (gl_PrimitiveID == 1) level = cos(shade) - 0.5;", ""), 1);
    let ended = miscompiled(COS_AS_SIN, &case).explain_both(&["--at", "out[3, 2, 0]"]);
    ended.blames_cos().gives("/stage", "tessellation-control").gives("/primitive", 1);
}

#[test]
fn a_pixel_of_a_later_layer_is_followed_to_what_was_drawn_there() {
    let code = "gl_Layer = gl_InvocationID; if (gl_InvocationID == 1) shade = cos(shade);";
    let case = draw("", &geometry(2, code), 2);
    assert_blamed(&case, "out[3, 2, 1]", json!({ "stage": "geometry", "primitive": 1, "invocation": [1, 0, 0] }));
    miscompiled(COS_AS_SIN, &case).explain_alone(&["--at", "out[3, 2, 0]"]).gives("/cause", "shader");
}

#[test]
fn a_pixel_of_a_view_is_followed_to_a_vertex_of_that_view() {
    let suite = miscompiled(COS_AS_SIN, &draw("if (gl_ViewIndex == 0) shade = cos(shade);", "", 2));
    suite.explain_both(&["--at", "out[3, 2, 0]"]).blames_cos().prints("in view 0");
    suite.explain_alone(&["--at", "out[3, 2, 1]"]).gives("/cause", "shader");
}
