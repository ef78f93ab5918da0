//! Where `uninitialized-read` follows a value that is partly unset, or that is no local variable's.

use crate::support::{Suite, Wanted, fails, passes, records};

fn unset() -> Wanted {
    records("uninitialized-read")
}

/// `half_set` has only its `x`.
fn compute(body: &str) -> String {
    format!(
        "shader.main.glsl = '''
#version 450
layout(local_size_x = 2) in;
layout(binding = 0) buffer Dst {{ uvec2 dst[2]; }};
uvec2 global;
uint seeded = 3;
shared uvec2 stage[2];
uvec2 same(const uvec2 value) {{ return value; }}
uvec2 made() {{ uvec2 own; own.x = 1; return own; }}
void main() {{
    uint i = gl_LocalInvocationIndex;
    uvec2 half_set;
    half_set.x = seeded;
    {body}
}}'''
buffer.dst.fill = 0
step = [{{ dispatch = [1], completes = true }}]"
    )
}

#[test]
fn the_unset_part_of_a_value_is_followed_wherever_it_is_copied() {
    let ways = [
        ("argument", "uvec2 last = same(half_set);"),
        ("result", "uvec2 last = made();"),
        ("global", "global = half_set; uvec2 last = global;"),
        ("part-of-a-global", "global.x = 1; uvec2 last = global;"),
        ("workgroup", "stage[i] = half_set; barrier(); uvec2 last = stage[1 - i];"),
        ("large-copy", "uvec2 many[20]; many[i] = half_set; uvec2 copy[20] = many; uvec2 last = copy[i];"),
    ];
    let mut rows = Vec::new();
    for (name, way) in ways {
        let mut add = |end: &str, store: &str, wanted| {
            rows.push((&*format!("{name}-{end}").leak(), compute(&format!("{way} {store}")), wanted))
        };
        add("set", "dst[i].x = last.x;", passes());
        add("unset", "dst[i].x = last.y;", unset());
        add("whole", "dst[i] = last;", unset());
    }
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_listed_race_excuses_only_values_from_workgroup_memory() {
    let racing = |value: &str| {
        compute(&format!("uint seen = stage[1 - i].x; stage[i].x = i; dst[i].x = {value};"))
            .replace("completes = true", "record = [{ kind = 'workgroup-race' }]")
    };
    let rows = [
        ("shared", racing("seen"), passes()),
        ("local", racing("half_set.y + seen"), fails("record").saying("uninitialized-read")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_fragments_output_needs_every_channel_that_its_target_has() {
    let case = |format: &str, body: &str| {
        format!(
            "shader.main = {{ stage = 'fragment', glsl = '''
#version 450
layout(location = 0) out vec4 colour;
void main() {{ vec4 own; own.rg = vec2(1); {body} }}''' }}
texture.out = {{ format = '{format}', size = [1, 1] }}
step = [{{ draw = 'fullscreen', color = ['out'], completes = true }}]"
        )
    };
    let rows = [
        ("stored", case("rgba8unorm", "colour = own;"), unset()),
        ("two-channels", case("rg8unorm", "colour = own;"), passes()),
        ("filled-in", case("rgba8unorm", "colour = own; colour.ba = colour.rg;"), passes()),
        ("replaced", case("rgba8unorm", "colour = own; if (gl_FragCoord.x > 0) colour = vec4(1);"), passes()),
        ("discarded", case("rgba8unorm", "colour = own; if (gl_FragCoord.x > 0) discard;"), passes()),
        ("one-branch", case("rgba8unorm", "if (gl_FragCoord.x > 0) colour = own; else colour = vec4(1);"), unset()),
        ("read-back", case("rgba8unorm", "colour.r = 1; colour *= 0.5;"), unset()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_variable_that_a_loop_declares_is_new_in_each_iteration() {
    let turns = |before: &str, inside: &str| {
        compute(&format!(
            "{before}\nfor (uint n = 0; n < 2; n++) {{\n{inside}\nif (n == 0) own = 1;\ndst[i].x += own;\n}}"
        ))
    };
    let nested = "for (uint n = 0; n < 2; n++) { uint own; for (uint m = 0; m < 2; m++) { if (m == 0) own = 1; dst[i].x += own; } }";
    let rows = [
        ("inside", turns("", "uint own;"), unset()),
        ("shadowing", turns("uint own = 1;", "uint other, own;"), unset()),
        ("before", turns("uint own;", ""), passes()),
        ("in-an-inner-block", turns("uint own;", "{ uint own; }"), passes()),
        ("between-two-loops", compute(nested), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_value_in_workgroup_memory_that_only_equals_the_mark_is_set() {
    let exchange = |writes: &str| compute(&format!("{writes} barrier(); dst[i] = stage[1 - i] + 1;"));
    let rows = [
        ("equal", exchange("stage[i] = uvec2(0x7e5a17c3);"), passes()),
        ("half-written", exchange("stage[i].x = 0x7e5a17c3;"), unset()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_local_that_slangc_may_have_given_a_value_is_named_as_unchecked() {
    let case = |declaration: &str| {
        format!(
            "shader.main.hlsl = '''RWStructuredBuffer<float> data;
[numthreads(1, 1, 1)] void main() {{ {declaration}; if (data[0] > 0) shade = 0.5; data[0] = shade; }}'''
buffer.data.data = [0]
step = [{{ dispatch = [1], completes = true }}]"
        )
    };
    let rows = [
        ("unset", case("float shade"), passes().with("/unchecked", serde_json::json!(["uninitialized-read"]))),
        ("set", case("float shade = 0"), passes().with("/unchecked", serde_json::json!([]))),
    ];
    Suite::new().judge(&[], &rows);
}
