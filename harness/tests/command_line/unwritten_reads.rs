//! `unwritten-read` goes by what was given or written, and not by what a value looks like.

use serde_json::json;

use crate::support::{Suite, Wanted, passes, records};

fn unwritten() -> Wanted {
    records("unwritten-read")
}

/// Each of `bodies` is a step. `middle` starts with what `given` gives it.
fn case(given: &str, bodies: &[&str]) -> String {
    let entries =
        bodies.iter().enumerate().map(|(n, body)| format!("@compute @workgroup_size(1) fn step{n}() {{ {body} }}\n"));
    let steps = (0..bodies.len()).map(|n| format!("{{ entry = 'step{n}', dispatch = [1], completes = true }},"));
    format!(
        "allow_unused = true
shader.main.wgsl = '''
struct Pair {{ used: u32, spare: u32 }}
@group(0) @binding(0) var<storage, read_write> middle: Pair;
@group(0) @binding(1) var<storage, read_write> last: Pair;
{}'''
buffer = {{ middle = {{ {given} }}, last.fill = 0 }}
step = [{}]",
        entries.collect::<String>(),
        steps.collect::<String>()
    )
}

const USES_SPARE: &str = "last.used = middle.spare + 1;";

#[test]
fn a_value_that_only_equals_the_poison_is_written() {
    let rows = [
        ("given", case("data.spare = 0xdeadbeef", &[USES_SPARE]), passes()),
        ("not-given", case("data.used = 0xdeadbeef", &[USES_SPARE]), unwritten().saying("`data`, `fill` or `push`")),
        ("written-earlier", case("", &["middle.spare = 0xdeadbeef;", USES_SPARE]), passes()),
        ("written-here", case("", &[&format!("middle.spare = 0xdeadbeef + last.used; {USES_SPARE}")]), passes()),
        ("neighbour-written", case("", &["middle.used = 0xdeadbeef;", USES_SPARE]), unwritten().with("/step", 2)),
    ];
    let suite = Suite::new();
    suite.judge(&[], &rows);
    suite.judge(&["--coverage", "lines.info"], &rows);
}

#[test]
fn a_copy_of_a_spare_member_is_no_use_of_it_and_stays_unwritten() {
    let copied_by_a_step = |given: &str| {
        case(given, &["middle.used = last.spare + 1;"])
            .replace("step = [", "step = [{ copy = { from = 'middle', to = 'last' } }, ")
    };
    let rows = [
        ("copied", case("data.used = 1", &["last = middle;", "middle.used = last.used + 1;"]), passes()),
        (
            "used",
            case("data.used = 1", &["last = middle;", "middle.used = last.spare + 1;"]),
            unwritten().with("/step", 2),
        ),
        (
            "replaced",
            case("data.used = 1", &["last = middle; last.spare = 0xdeadbeef;", "middle.used = last.spare + 1;"]),
            passes(),
        ),
        ("by-a-step", copied_by_a_step("data.used = 1"), unwritten()),
        ("given-by-a-step", copied_by_a_step("data.spare = 0xdeadbeef"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

fn glsl(declarations: &str, body: &str, buffers: &str, keys: &str) -> String {
    format!(
        "shader.main.glsl = '''
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Dst {{ uint dst[4]; }};
{declarations}
void main() {{ uint i = gl_LocalInvocationIndex; {body} }}'''
buffer = {{ dst.fill = 0, {buffers} }}
step = [{{ dispatch = [1], completes = true, {keys} }}]"
    )
}

#[test]
fn narrow_values_atomics_and_push_constants_are_covered() {
    let narrow = |ty: &str, wide: &str, given: &str| {
        let declaration = format!("layout(binding = 1) buffer Src {{ {ty} first; {ty} second; }};");
        glsl(&declaration, &format!("dst[i] = uint(abs(({wide}(second)).x)) + 1;"), &format!("Src.data.{given}"), "")
    };
    let atomic = |given: &str| {
        glsl(
            "layout(binding = 1) buffer Src { uint least, other; };",
            "atomicMin(least, i);",
            &format!("Src.data.{given}"),
            "",
        )
    };
    let push =
        |given: &str| glsl("layout(push_constant) uniform Push { uint a, b; };", "if (i < b) dst[i] = 1;", "", given);
    let rows = [
        ("bytes", narrow("u8vec2", "ivec2", "first = [1, 2]"), unwritten()),
        ("given-bytes", narrow("u8vec2", "ivec2", "second = [0xad, 0xde]"), passes()),
        ("halves", narrow("f16vec2", "vec2", "first = [1, 2]"), unwritten()),
        ("given-halves", narrow("f16vec2", "vec2", "second = [-1.7333984375, -427.25]"), passes()),
        ("atomic", atomic("other = 1"), unwritten().with("/records/0/access", "atomic")),
        ("given-atomic", atomic("least = 0xdeadbeef"), passes()),
        ("push", push("push.a = 1"), unwritten()),
        ("given-push", push("push.b = 0xdeadbeef"), passes()),
    ];
    Suite::new().judge(&["--trace"], &rows);
}

#[test]
fn a_texture_with_no_contents_is_named_as_unchecked() {
    let sampling = |contents: &str| {
        glsl("layout(binding = 1) uniform usampler2D image;", "dst[i] = texelFetch(image, ivec2(0), 0).x;", "", "")
            + &format!("\ntexture.image = {{ format = 'r32uint', size = [1, 1], {contents} }}")
    };
    let rows = [
        ("blank", sampling(""), passes().with("/unchecked", json!(["unwritten-read"]))),
        ("filled", sampling("fill = 1"), passes().with("/unchecked", json!([]))),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn arithmetic_that_leaves_the_poison_as_it_is_makes_no_copy() {
    let adding = "last.used = bitcast<u32>(bitcast<f32>(middle.spare) + 1);";
    let rows = [
        ("float-sum", case("", &[adding]), unwritten()),
        ("greatest", case("", &["last.used = max(middle.spare, 1u);"]), unwritten()),
        ("beside-a-copy", case("data.used = 1", &["var own = middle; own.used += 1; last = own;"]), passes()),
        ("own-copy", case("", &["last.spare = middle.spare; last.used = last.spare * 3 + 1;"]), unwritten()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn padding_has_no_value_for_a_block_that_lays_the_buffer_out_otherwise() {
    let reading = |index: u32| {
        format!(
            "shader.main.glsl = '''#version 450
layout(binding = 0) buffer Vectors {{ vec3 vectors[]; }};
layout(binding = 0) buffer Floats {{ float floats[]; }};
layout(binding = 1) buffer Sum {{ float sum; }};
void main() {{ sum = vectors[0].x + floats[{index}]; }}'''
buffer = {{ vectors.data = [[1, 2, 3], [4, 5, 6]], sum = {{}} }}
step = [{{ dispatch = [1], completes = true }}]"
        )
    };
    Suite::new().judge(
        &[],
        &[("padding", reading(3), unwritten().saying("the padding of `vectors`")), ("value", reading(4), passes())],
    );
}
