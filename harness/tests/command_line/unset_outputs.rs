//! Outputs that are still unset when a stage ends, and what the next stage makes of them.

use crate::scenes::where_it_runs;
use crate::support::{Suite, Wanted, passes, records};

fn unset_in(shader: &str) -> Wanted {
    records("uninitialized-read").with("/records/0/shader", shader)
}

const CORNER: &str = "vec4(4.0 * (i % 2) - 1, 4.0 * (i / 2) - 1, 0.5, 1)";

fn fragment(body: &str) -> String {
    format!(
        "shader.fragment = {{ stage = 'fragment', glsl = '''
#version 450
layout(location = 0) in vec2 shade;
layout(location = 1) flat in uint kind;
layout(location = 0) out vec4 colour;
layout(location = 1) out vec4 unattached;
void main() {{ {body} }}''' }}
texture.out = {{ format = 'rgba8unorm', size = [2, 2] }}"
    )
}

fn draw(in_vertex: &str, in_fragment: &str) -> String {
    format!(
        "shader.vertex = {{ stage = 'vertex', glsl = '''
#version 450
layout(location = 0) out vec2 shade;
layout(location = 1) flat out uint kind;
void main() {{ int i = gl_VertexIndex; vec4 corner = {CORNER}; {in_vertex} }}''' }}
{}
step = [{{ draw.vertices = 3, color = ['out'], completes = true }}]",
        fragment(in_fragment)
    )
}

#[test]
fn a_position_or_a_colour_needs_a_value_on_every_path() {
    let (placed, white) = ("gl_Position = corner;", "colour = vec4(1);");
    let rows = [
        ("both", draw(placed, white), passes()),
        ("both-branches", draw("if (i > 0) gl_Position = corner; else gl_Position = corner.yxzw;", white), passes()),
        (
            "early-return",
            draw("if (i == 2) return; gl_Position = corner;", white),
            unset_in("vertex").saying("no value when"),
        ),
        ("no-w", draw("gl_Position.xyz = corner.xyz;", white), unset_in("vertex")),
        ("no-alpha", draw(placed, "colour.rgb = vec3(1);"), unset_in("fragment").with("/records/0/variable", "colour")),
        ("one-pixel", draw(placed, "if (gl_FragCoord.x + gl_FragCoord.y > 1) colour = vec4(1);"), unset_in("fragment")),
        ("discarded", draw(placed, "if (gl_FragCoord.x > 1) colour = vec4(1); else discard;"), passes()),
    ];
    Suite::new().judge(&["--trace"], &rows);
}

#[test]
fn an_unset_varying_is_a_fault_only_where_a_fragment_uses_it() {
    let set = |outputs: &str| format!("gl_Position = corner; {outputs}");
    let optional = "colour = kind == 1 ? shade.xyxy : vec4(1);";
    let rows = [
        ("unread-part", draw(&set("shade.x = 1;"), "colour = shade.xxxx;"), passes()),
        ("read-part", draw(&set("shade.x = 1;"), "colour = shade.xxxy;"), unset_in("fragment")),
        ("copied-part", draw(&set("vec2 own; own.x = 1; shade = own;"), "colour = shade.xxxy;"), unset_in("fragment")),
        ("one-vertex", draw(&set("if (i < 2) shade = vec2(1);"), "colour = shade.xyxy;"), unset_in("fragment")),
        ("switched-off", draw(&set("kind = 0; vec2 own; shade = own;"), optional), passes()),
        ("switched-on", draw(&set("kind = 1;"), optional), unset_in("fragment")),
        ("provoking-vertex", draw(&set("if (i == 0) kind = 0;"), "colour = vec4(kind);"), passes()),
        ("other-vertex", draw(&set("if (i == 1) kind = 0;"), "colour = vec4(kind);"), unset_in("fragment")),
    ];
    Suite::new().judge(&["--trace"], &rows);
}

#[test]
fn a_mesh_needs_corners_for_what_it_draws_and_a_position_for_each() {
    let mesh = |body: &str, in_fragment: &str| {
        format!(
            "shader.mesh = {{ stage = 'mesh', glsl = '''
#version 460
#extension GL_EXT_mesh_shader : require
layout(local_size_x = 4) in;
layout(triangles, max_vertices = 4, max_primitives = 2) out;
layout(location = 0) out vec2 shade[];
layout(location = 1) flat out uint kind[];
#define CORNERS gl_PrimitiveTriangleIndicesEXT
void main() {{
    uint i = gl_LocalInvocationIndex;
    SetMeshOutputsEXT(4, 2);
    if (i < 3) gl_MeshVerticesEXT[i].gl_Position = {CORNER};
    if (i == 3) CORNERS[0] = uvec3(0, 1, 2);
    {body}
}}''' }}
{}
step = [{{ draw.mesh = [1], color = ['out'], completes = true }}]",
            fragment(in_fragment)
        )
    };
    let (second, white) = ("if (i == 0) CORNERS[1] = uvec3(2, 1, 0);", "colour = vec4(1);");
    let culls =
        "gl_MeshPrimitivesEXT[0].gl_CullPrimitiveEXT = false; gl_MeshPrimitivesEXT[1].gl_CullPrimitiveEXT = true;";
    let rows = [
        ("spare-vertex", mesh(second, white), passes()),
        ("no-corners", mesh("", white), unset_in("mesh")),
        ("no-position", mesh("if (i == 0) CORNERS[1] = uvec3(3, 1, 0);", white), unset_in("mesh")),
        ("culled", mesh(&format!("if (i == 0) CORNERS[1] = uvec3(3, 1, 0); {culls}"), white), passes()),
        ("shaded", mesh(&format!("{second} if (i < 3) shade[i] = vec2(1);"), "colour = shade.xyxy;"), passes()),
        (
            "unshaded",
            mesh(&format!("{second} if (i < 2) shade[i] = vec2(1);"), "colour = shade.xyxy;"),
            unset_in("fragment"),
        ),
    ];
    Suite::new().judge(&["--trace"], &rows.map(|(name, case, wanted)| (name, case, where_it_runs(wanted))));
}

#[test]
fn a_clip_distance_needs_a_value_and_a_coordinate_only_if_its_sample_is_used() {
    let clipping = |condition: &str| {
        draw(&format!("gl_Position = corner; if ({condition}) gl_ClipDistance[0] = 1;"), "colour = vec4(1);")
    };
    let sampling = |kind: &str| {
        let in_fragment = "vec4 light = textureLod(map, shade, 0); colour = vec4(1); if (kind == 1) colour *= light;";
        draw(&format!("gl_Position = corner; kind = {kind}; if (i > 9) shade = vec2(0);"), in_fragment)
            .replace("layout(location = 0) in", "layout(binding = 0) uniform sampler2D map;\nlayout(location = 0) in")
            .replace("texture.out", "texture.map = { format = 'rgba8unorm', size = [2, 2], fill = 1 }\ntexture.out")
    };
    let rows = [
        ("all-clipped", clipping("i < 9"), passes()),
        ("one-clipped", clipping("i == 0"), unset_in("vertex")),
        ("unused-sample", sampling("0"), passes()),
        ("used-sample", sampling("1"), unset_in("fragment")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn the_size_of_points_is_named_as_unchecked() {
    let drawing = |topology: &str| {
        format!(
            "shader.corners = {{ stage = 'vertex', glsl = '''#version 450
void main() {{ gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; }}''' }}
shader.paint = {{ stage = 'fragment', glsl = '''#version 450
layout(location = 0) out vec4 colour;
void main() {{ colour = vec4(1); }}''' }}
texture.out = {{ format = 'rgba8unorm', size = [3, 3], fill = 0 }}
step = [{{ draw = {{ vertices = 2, topology = '{topology}' }}, color = ['out'], completes = true }}]"
        )
    };
    let rows = [
        ("points", drawing("point-list"), passes().with("/unchecked", serde_json::json!(["uninitialized-read"]))),
        ("lines", drawing("line-list"), passes().with("/unchecked", serde_json::json!([]))),
    ];
    Suite::new().judge(&[], &rows);
}
