//! Cases that draw through geometry and tessellation stages.

use super::planted::{COS_AS_SIN, miscompiled};

fn glsl(name: &str, stage: &str, code: &str) -> String {
    format!("shader.{name} = {{ stage = '{stage}', glsl = '''#version 450\n{code}''' }}\n")
}

/// Two triangles, of which the first covers the left half of the target and the second the right. Each stage's code may change `shade`.
pub fn draw(vertex: &str, later_stages: &str, layers: u32) -> String {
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

pub fn geometry(invocations: u32, code: &str) -> String {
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

pub fn tessellation(control: &str, evaluation: &str) -> String {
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
pub fn assert_blamed(case: &str, at: &str, wanted: serde_json::Value) {
    let suite = miscompiled(COS_AS_SIN, case);
    for ended in [suite.explain_both(&["--at", at]), suite.explain_alone(&["--at", at])] {
        ended.blames_cos();
        wanted.as_object().unwrap().iter().for_each(|(key, value)| _ = ended.gives(&format!("/{key}"), value.clone()));
    }
}
