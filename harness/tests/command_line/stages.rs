//! A module's stages and a texture's layers are never left out in silence, and never in the way of what does not need them.

use crate::support::{Suite, fails, passes};

const TARGET: &str = "texture.out = { format = 'r8unorm', size = [2, 2], fill = 0 }";

const WITH_GEOMETRY: &str = r#"shader.all.slang = '''
struct Corner { float4 position : SV_Position; };
[shader("vertex")] Corner place(uint n : SV_VulkanVertexID) {
    Corner corner = { float4((n & 1) * 4.0 - 1, (n & 2) * 2.0 - 1, 0, 1) };
    return corner;
}
[shader("geometry")] [maxvertexcount(1)] void first(triangle Corner corners[3], inout PointStream<Corner> points) {
    points.Append(corners[0]);
}
[shader("fragment")] float paint() : SV_Target { return 1; }'''"#;

#[test]
fn a_modules_geometry_stage_is_left_out_only_on_request() {
    let case = |keys: &str, shade: u8| {
        format!("{WITH_GEOMETRY}\n{TARGET}\nstep = [{{ {keys}, color = ['out'], expect.out.all = {shade} }}]")
    };
    // The geometry stage drops the triangle.
    let rows = [
        ("unsaid", case("draw.vertices = 3", 0), passes()),
        ("entries-named", case("draw.vertices = 3, vertex = 'place', fragment = 'paint'", 0), passes()),
        ("left-out", case("draw.vertices = 3, geometry = false", 255), passes()),
        ("fullscreen", case("draw = 'fullscreen'", 255), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn an_assertion_on_the_compiler_needs_no_stage_that_can_run() {
    const CONTROL: &str = "#version 450\nlayout(vertices = 3) out;\nvoid main() { gl_TessLevelInner[0] = 2; }";
    let inline = |keys: &str, source: &str| {
        format!("[shader.main]\nstage = 'tessellation-control'\n{keys}\nglsl = '''{source}'''")
    };
    let suite = Suite::new();
    suite.write("cases/levels.tesc", CONTROL);
    let slang = WITH_GEOMETRY.replace(
        "shader.all.",
        "[shader.all]\nstage = 'geometry'\nentry = 'first'\noutput.spvasm.contains = ['OpEmitVertex']\n",
    );
    let rows = [
        ("holds", inline("output.spvasm.contains = ['TessLevelInner']", CONTROL), passes()),
        ("lacks", inline("output.spvasm.contains = ['TessCoord']", CONTROL), fails("mismatch")),
        ("rejected", inline("rejected = 'undeclared'", &CONTROL.replace("= 2", "= absent")), passes()),
        ("accepted", inline("rejected = 'undeclared'", CONTROL), fails("compile").saying("must be rejected")),
        ("translated", inline("output.msl.contains = ['x']", CONTROL), fails("invalid").saying("`output.spvasm`")),
        (
            "file",
            "shader.main = { file = 'levels.tesc', output.spvasm.contains = ['OutputVertices 3'] }".into(),
            passes(),
        ),
        ("slang", slang, passes()),
    ];
    suite.judge(&[], &rows);
}

fn drawing(vertex: &str, fragment: &str, rest: &str) -> String {
    format!(
        "shader.v = {{ stage = 'vertex', args = ['--target-env', 'vulkan1.2'], glsl = '''#version 450
#extension GL_ARB_shader_viewport_layer_array : require
void main() {{ gl_Position = vec4((gl_VertexIndex & 1) * 4 - 1, (gl_VertexIndex & 2) * 2 - 1, 0, 1); {vertex} }}''' }}
shader.f = {{ stage = 'fragment', glsl = '''#version 450
#extension GL_EXT_multiview : require
layout(location = 0) out vec4 ink;
{fragment}''' }}
{rest}"
    )
}

#[test]
fn a_draw_has_all_layers_only_if_a_shader_chooses_among_them() {
    let to = |color: &str, [first, second]: [u8; 2]| {
        format!(
            "texture.out = {{ format = 'r8unorm', size = [1, 1, 2], fill = 9 }}
step = [{{ draw.vertices = 3, color = [{color}], expect.out.equals = [[[{first}]], [[{second}]]] }}]"
        )
    };
    const BY_VIEW: &str = "void main() { ink = vec4(gl_ViewIndex); }";
    const WHITE: &str = "void main() { ink = vec4(1); }";
    let rows = [
        ("layer", drawing("gl_Layer = 1;", WHITE, &to("'out'", [9, 255])), passes()),
        ("one-layer", drawing("", BY_VIEW, &to("{ texture = 'out', layer = 1 }", [9, 0])), passes()),
        ("neither", drawing("", WHITE, &to("'out'", [255, 9])), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_blend_that_reads_a_second_source_needs_one() {
    let blending = format!(
        "{TARGET}\nstep = [{{ draw.vertices = 3, color = ['out'], blend.color.src = 'src1', completes = true }}]"
    );
    let case = drawing("", "layout(location = 1) out vec4 cover;\nvoid main() { ink = cover = vec4(1); }", &blending);
    Suite::new().judge(&[], &[("second-location", case, fails("invalid").saying("`index = 1`"))]);
}
