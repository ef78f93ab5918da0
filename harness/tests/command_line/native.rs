//! Native steps: what the driver is given, and what is refused before it sees anything. `cases/native` has what they compute.

use std::process::Command;

use crate::faulty_driver::inject;
use crate::support::{Ended, Suite, fails, passes, seven, status};

/// It has all that wgpu's route has to edit: a gap in its bindings, a second set, a combined sampler and a constant.
const AWKWARD: &str = "#version 450
layout(constant_id = 4) const float GAIN = 1;
layout(set = 0, binding = 5) uniform sampler2D picture;
layout(set = 2, binding = 9) buffer Seen { float seen; };
void main() { seen = GAIN * textureLod(picture, vec2(0.5), 0).r; }";

const COVER: &str = "shader.v = { stage = 'vertex', glsl = '''#version 450
void main() { gl_Position = vec4((gl_VertexIndex & 1) * 4 - 1, (gl_VertexIndex & 2) * 2 - 1, 0.5, 1); }''' }";

fn glsl(name: &str, stage: &str, code: &str) -> String {
    format!("shader.{name} = {{ stage = '{stage}', glsl = '''#version 450\n{code}''' }}\n")
}

#[test]
fn a_native_plain_run_gives_the_driver_the_module_word_for_word() {
    for (key, arguments, is_unchanged) in
        [("native = true", &[][..], true), ("", &["--native"], true), ("", &[], false)]
    {
        let suite = Suite::new();
        suite.write("awkward.comp", AWKWARD).write("seen/.keep", "");
        let case = format!(
            "{key}\nshader.main.file = 'awkward.spv'\ntexture.picture = {{ format = 'r32float', size = [1, 1], fill = 2 }}
buffer.seen = {{}}\nstep = [{{ dispatch = [1], constants.GAIN = 3, expect.seen.equals = 6 }}]"
        );
        suite.case("it", case);
        let [source, module] = ["awkward.comp", "cases/awkward.spv"].map(|file| suite.path(file));
        Ended::of(Command::new("glslangValidator").arg("-V").arg(source).arg("-o").arg(&module)).exits(0);
        let mut command = suite.command(&[&["run", "--checks", "none"], arguments].concat());
        Ended::of(inject(&suite, "none", &mut command).env("MODULES", suite.path("seen"))).exits(0);
        let written = std::fs::read(module).unwrap();
        let seen = std::fs::read(suite.path(&format!("seen/{}.spv", written.len()))).ok();
        assert_eq!(seen == Some(written), is_unchanged, "{key} {arguments:?}");
    }
}

#[test]
fn a_graphics_pipeline_that_the_driver_refuses_is_no_lost_device() {
    let suite = Suite::new();
    let mut command = suite.command(&["run", "--native", "--checks", "none"]);
    let draw = format!("{COVER}\nstep = [{{ draw.vertices = 3, completes = true }}]");
    let rows = [("draw", draw, fails("pipeline").saying("VK_ERROR_UNKNOWN")), ("other", seven(7), passes())];
    suite.judge_command(inject(&suite, "refuse-draws", &mut command), &rows);
}

#[test]
fn stages_with_different_buffers_on_one_binding_are_renumbered_and_that_is_said() {
    let writing = |name: &str| format!("layout(binding = 0) buffer B {{ int {name}; }};");
    let vertex = format!("{} void main() {{ a = 1; gl_PointSize = 1; gl_Position = vec4(0, 0, 0, 1); }}", writing("a"));
    let case = glsl("v", "vertex", &vertex)
        + &glsl("f", "fragment", &format!("{} void main() {{ b = 2; }}", writing("b")))
        + "buffer = { a = {}, b = {} }
step = [{ draw = { vertices = 1, topology = 'point-list' }, expect = { a.equals = 1, b.equals = 2 } }]";
    Suite::new().judge(&["--native"], &[("it", case, passes())]).prints("renumbered");
}

#[test]
fn stages_that_do_not_fit_each_other_are_refused() {
    let geometry = |input: &str, rest: &str| {
        glsl("g", "geometry", &format!("layout({input}) in; layout(points, max_vertices = 1) out; {rest}"))
    };
    let control = glsl("c", "tessellation-control", "layout(vertices = 3) out; void main() {}");
    let by_patch =
        control.replace("void main() {}", "layout(location = 0) patch out vec4 glow; void main() { glow = vec4(1); }");
    let evaluation = |domain: &str, body: &str| {
        glsl(
            "e",
            "tessellation-evaluation",
            &format!("layout({domain}) in; layout(location = 0) in vec4 glow[]; void main() {{ {body} }}"),
        )
    };
    let drawing = |shaders: &str, draw: &str| {
        format!("{COVER}\n{shaders}step = [{{ draw = {{ vertices = 3{draw} }}, completes = true }}]")
    };
    let invalid = |phrase| fails("invalid").saying(phrase);
    let idle = geometry("triangles", "void main() {}");
    let reading =
        geometry("triangles", "layout(location = 2) in float size[]; void main() { gl_Position = vec4(size[0]); }");
    let rows = [
        ("lines", drawing(&geometry("lines", "void main() {}"), ""), invalid("takes primitives of 2 vertices")),
        ("input", drawing(&reading, ""), invalid("at location 2, the geometry shader takes 1 floats")),
        (
            "isolines",
            drawing(&(control.clone() + &evaluation("isolines", "") + &idle), ""),
            invalid("is given those of 2"),
        ),
        (
            "by-patch",
            drawing(&(by_patch + &evaluation("quads", "gl_Position = glow[0];")), ""),
            invalid("a value for the patch"),
        ),
        ("half", drawing(&control, ""), invalid("both a control stage and an evaluation stage")),
        ("patches", drawing("", ", topology = 'patch-list'"), invalid("if, and only if")),
        ("patch-size", drawing("", ", patch_vertices = 4"), invalid("`patch_vertices` is for")),
        ("two", drawing(&(idle.clone() + &idle.replace("shader.g", "shader.h")), ""), invalid("say with `geometry`")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_texel_buffer_needs_a_format_that_suits_its_variable() {
    let case = |declaration: &str, bind: &str| {
        glsl(
            "main",
            "compute",
            &format!("{declaration} layout(binding = 1) buffer O {{ int n; }}; void main() {{ n = SIZE; }}"),
        )
        .replace("SIZE", if declaration.contains("image") { "imageSize(t)" } else { "textureSize(t)" })
            + &format!(
                "buffer = {{ t = {{ type = 'u32', data = [1, 2, 3] }}, n = {{}} }}\nstep = [{{ dispatch = [1], {bind} expect.n.equals = 3 }}]"
            )
    };
    let (uniform, storage) =
        ("layout(binding = 0) uniform usamplerBuffer t;", "layout(binding = 0, r32ui) uniform uimageBuffer t;");
    let bound = |format: &str| format!("bind.t = {{ buffer = 't', format = '{format}' }},");
    let invalid = |phrase| fails("invalid").saying(phrase);
    let rows = [
        ("declared", case(storage, ""), passes()),
        ("given", case(uniform, &bound("rgba8uint")), passes()),
        ("none", case(uniform, ""), invalid("give its format")),
        ("other", case(storage, &bound("rgba8uint")), invalid("declares it as r32uint")),
        ("floats", case(uniform, &bound("r32float")), invalid("and not r32float")),
        ("part", case(uniform, &bound("rg32uint")), invalid("12 bytes are not one or more texels of 8")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn blits_and_views_that_vulkan_forbids_are_refused() {
    let with = |step: &str| {
        format!(
            "allow_unused = true
texture.a = {{ format = 'r8unorm', size = [2, 2], fill = 0 }}
texture.b = {{ format = 'r8uint', size = [2, 2], fill = 0 }}
texture.c = {{ format = 'r8uint', size = [1, 1], fill = 0 }}
texture.d = {{ format = 'r8unorm', size = [2, 2, 2], dimension = '2d-array', fill = 0 }}
step = [{{ {step}, completes = true }}]"
        )
    };
    let invalid = |phrase| fails("invalid").saying(phrase);
    let rows = [
        ("kinds", with("blit = { from = 'a', to = 'b' }"), invalid("r8unorm cannot be blitted to r8uint")),
        ("filter", with("blit = { from = 'b', to = 'c', filter = 'linear' }"), invalid("integers cannot be filtered")),
        ("itself", with("blit = { from = 'a[0, 0]', to = 'a[1, 1]' }"), invalid("another resource, level or layer")),
        (
            "layers",
            with("draw = 'nothing', color = [{ texture = 'd', layer = [0, 2] }, 'a']"),
            invalid("`d` has 2, `a` has 1"),
        ),
        (
            "lines",
            with("draw = 'nothing', line_mode = 'smooth', alpha_to_coverage = true"),
            invalid("cannot be given together"),
        ),
        ("outside", with("copy = { from = 'b[2, 0]', to = 'c' }"), invalid("past the end")),
        (
            "view",
            with("draw = 'nothing', color = [{ texture = 'a', format = 'r32float' }]"),
            invalid("cannot be seen as"),
        ),
        ("views", with("draw = 'nothing', color = ['a'], view_mask = 2"), invalid("a layer that an attachment lacks")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_race_between_two_views_of_one_buffer_is_named_as_unchecked() {
    let code = "layout(binding = 0, r32ui) uniform uimageBuffer views[2];
void main() { imageStore(views[0], 64, uvec4(1)); imageStore(views[1], 1, uvec4(2)); }";
    let case = glsl("main", "compute", code)
        + "buffer.words = { len = 128, fill = 0 }
step = [{ dispatch = [1], bind.views = ['words', { buffer = 'words', offset = 256 }], expect.'words[64..66]'.equals = [1, 2] }]";
    Suite::new().judge(&[], &[("it", case, passes())]).prints("a race between the two is not looked for");
}

#[test]
fn another_backend_skips_a_native_step_and_says_what_made_it_one() {
    let blit = "texture.a = { format = 'r8unorm', size = [2, 2], mips = 2, fill = 0 }
step = [{ blit = { from = 'a', to = 'a.mip1' }, expect.a.all = 0 }]";
    let rows = [
        ("blit", blit.to_owned(), status("skip").saying("lacks Vulkan's own pipelines, for a blit")),
        ("other", seven(7), passes()),
    ];
    Suite::new().judge(&["--backend", "gl"], &rows);
}

#[test]
fn coverage_counts_the_lines_of_a_geometry_stage() {
    let code = "layout(triangles) in; layout(points, max_vertices = 1) out;
void main() {
    if (gl_PrimitiveIDIn == 7)
        EmitVertex();
    EndPrimitive();
}";
    let suite = Suite::new();
    suite.write("cases/some.geom", format!("#version 450\n{code}"));
    suite.case(
        "it",
        format!("{COVER}\nshader.g.file = 'some.geom'\nstep = [{{ draw.vertices = 6, completes = true }}]"),
    );
    suite.call(&["run", "--coverage", "lines.info"]).exits(0);
    let counts = suite.read("lines.info");
    assert!(counts.contains("DA:5,0\n") && counts.contains("DA:6,2\n"), "{counts}");
}

#[test]
fn new_drafts_a_case_that_runs_for_a_fragment_stage_with_inputs_and_a_texel_buffer() {
    let suite = Suite::new();
    suite.write(
        "lit.frag",
        "#version 450
layout(location = 0) in vec3 normal;
layout(location = 3) flat in ivec2 material;
layout(binding = 0) uniform samplerBuffer palette;
layout(location = 1) out vec4 colour;
void main() { colour = vec4(normal, 1) + texelFetch(palette, material.x); }",
    );
    suite.call(&["new", "lit", "lit.frag"]).exits(0);
    suite.call(&["run", "--bless"]).exits(0);
    suite.run(&[]).has("lit", passes());
}

#[test]
fn a_shader_sees_the_true_length_of_an_array_or_is_refused() {
    let counting = |shader: &str, len: u32| {
        format!(
            "{shader}\nbuffer = {{ halves = {{ len = {len}, fill = 1 }}, count = {{}} }}
step = [{{ dispatch = [1], expect.count.equals = {len} }}]"
        )
    };
    let in_glsl = glsl(
        "main",
        "compute",
        "#extension GL_EXT_shader_16bit_storage : require
layout(binding = 0) buffer Halves { float16_t halves[]; };
layout(binding = 1) buffer Count { int count; };
void main() { count = halves.length(); }",
    );
    let in_wgsl = "shader.main.wgsl = '''enable f16;
@group(0) @binding(0) var<storage> halves: array<f16>;
@group(0) @binding(1) var<storage, read_write> count: u32;
@compute @workgroup_size(1) fn main() { count = arrayLength(&halves); }'''";
    let rows = [
        ("odd", counting(&in_glsl, 3), passes()),
        ("odd-in-wgsl", counting(in_wgsl, 3), fails("invalid").saying("WebGPU binds whole words")),
        ("odd-in-native-wgsl", format!("native = true\n{}", counting(in_wgsl, 3)), passes()),
        ("even-in-wgsl", counting(in_wgsl, 4), passes()),
        ("empty", counting(&in_glsl, 0), fails("invalid").saying("no binding can be empty")),
    ];
    Suite::new().judge(&[], &rows);
    Suite::new().judge(&["--checks", "none"], &rows);
}
