//! `storage-race` under the default checks: what is proved away, what equal values excuse, and where it looks.

use serde_json::json;

use crate::support::{Suite, Wanted, passes, records};

fn race() -> Wanted {
    records("storage-race")
}

/// Two workgroups of 2 by 2, side by side. `keys` go in the step.
fn case(body: &str, keys: &str) -> String {
    format!(
        "shader.main.glsl = '''
#version 450
layout(local_size_x = 2, local_size_y = 2) in;
layout(binding = 0) readonly buffer Src {{ uint src[]; }};
layout(binding = 1) buffer Dst {{ uint flag; uvec2 pair; uint dst[]; }};
void main() {{
    uint x = gl_GlobalInvocationID.x, y = gl_GlobalInvocationID.y, zero = src[0];
    {body}
}}'''
buffer.src = {{ len = 1, fill = 0 }}
buffer.Dst = {{ len = 64, fill = 0 }}
step = [{{ dispatch = [2], completes = true, {keys} }}]"
    )
}

#[test]
fn indices_that_are_proved_apart_never_meet() {
    let rows = [
        ("rows", case("dst[y * 4 + x] += x;", ""), passes()),
        ("narrow-rows", case("dst[y * 3 + x] += x;", ""), race()),
        ("one-axis", case("dst[x] += y;", ""), race()),
        ("local-id", case("dst[gl_LocalInvocationIndex] += x;", ""), race()),
        ("group-and-local", case("dst[gl_WorkGroupID.x * 4 + gl_LocalInvocationIndex] += x;", ""), passes()),
        ("runs", case("for (uint k = 0; k < 3; k++) dst[(y * 4 + x) * 3 + k] += x;", ""), passes()),
        ("long-runs", case("for (uint k = 0; k < 4; k++) dst[(y * 4 + x) * 3 + k] += x;", ""), race()),
        ("strides", case("for (uint k = y * 4 + x; k < 64; k += 8) dst[k] += x;", ""), passes()),
        ("short-strides", case("for (uint k = y * 4 + x; k < 64; k += 7) dst[k] += x;", ""), race()),
        ("neighbour", case("dst[y * 4 + x] = dst[y * 4 + x + 1];", ""), race()),
        ("other-member", case("dst[y * 4 + x] = flag;", ""), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn of_accesses_that_follow_each_other_only_the_one_that_races_is_recorded() {
    const FIRST_LINE: usize = 7;
    let with_a_race_in = |racing: usize| {
        let store = |nth| match nth == racing {
            true => "dst[zero] = x;\n".to_owned(),
            false => format!("dst[1 + (y * 4 + x) * 20 + {nth} + zero] = x;\n"),
        };
        case(&(0..20).map(store).collect::<String>(), "").replace("len = 64", "len = 161")
    };
    let suite = Suite::new();
    let racing = [0, 7, 15, 16, 19];
    racing.iter().chain(&[20]).for_each(|&nth| _ = suite.case(&nth.to_string(), with_a_race_in(nth)));
    let ended = suite.run(&[]);
    for nth in racing {
        ended.has(&nth.to_string(), race().with("/records/0/line", FIRST_LINE + nth));
        assert_eq!(ended.test(&nth.to_string())["records"].as_array().unwrap().len(), 1);
    }
    ended.has("20", passes());
}

#[test]
fn a_struct_races_in_each_of_its_members_and_not_in_its_padding() {
    let case = |word: u32| {
        format!(
            "shader.main.glsl = '''#version 450
layout(local_size_x = 2) in;
struct Gappy {{ uint first; uvec2 second; uint third; uvec4 fourth; }};
layout(binding = 0) buffer Whole {{ Gappy whole[]; }};
layout(binding = 1) buffer Words {{ uint words[]; }};
layout(binding = 2) buffer Source {{ Gappy source; }};
void main() {{ if (gl_LocalInvocationIndex == 0) whole[0] = source; else words[{word}] = 7; }}'''
buffer = {{ both = {{ type = 'u32', len = 13, fill = 0 }}, other = {{ type = 'u32', len = 12, fill = 0 }} }}
step = [{{ dispatch = [1], bind = {{ Whole = 'both', Words = 'both', Source = 'other' }}, completes = true }}]"
        )
    };
    let suite = Suite::new();
    (0..13).for_each(|word| _ = suite.case(&word.to_string(), case(word)));
    let ended = suite.run(&[]);
    for word in 0..13 {
        ended.has(&word.to_string(), if matches!(word, 0 | 2..=4 | 8..=11) { race() } else { passes() });
    }
}

#[test]
fn writes_of_one_value_race_only_if_the_case_lists_them() {
    let rounds = "if (gl_WorkGroupID.x == 0) { flag = 1; memoryBarrierBuffer(); barrier(); flag = 2; }";
    let rows = [
        ("equal", case("flag = 7; pair = uvec2(1, 2);", ""), passes().with("/records", json!([]))),
        ("listed", case("flag = 7;", "record = [{ kind = 'storage-race' }]"), passes()),
        ("one-differs", case("flag = x + y == 4 ? 8 : 7;", ""), race()),
        ("one-part-differs", case("pair = uvec2(1, x / 3);", ""), race()),
        ("then-another", case("flag = 7; if (x + y == 4) flag = 8;", ""), race()),
        ("then-a-read", case("flag = 7; if (x + y == 4) dst[0] = flag;", ""), race()),
        ("other-round", case(rounds, ""), passes()),
        ("other-workgroup", case(&format!("{rounds} else flag = 2;"), ""), race()),
        (
            "beside-a-listed-one",
            case("flag = 7;\npair.x = x;", "record = [{ kind = 'storage-race', at = 'pair.x' }]"),
            passes(),
        ),
    ];
    let suite = Suite::new();
    suite.judge(&[], &rows);
    suite.judge(&["--coverage", "lines.info"], &rows);
}

#[test]
fn a_write_that_is_dropped_races_with_nothing() {
    let dropped = case("dst[64 + zero] = x;", "record = [{ kind = 'out-of-bounds', count = 8 }]");
    Suite::new().judge(&[], &[("dropped", dropped, passes().with("/records/1", json!(null)))]);
}

#[test]
fn two_bindings_race_only_where_they_overlap() {
    let buffers = |offset: u32| {
        format!(
            "shader.main.glsl = '''
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Src {{ uint src[]; }};
layout(binding = 1) buffer Dst {{ uint dst[]; }};
void main() {{ dst[gl_GlobalInvocationID.x] = src[gl_GlobalInvocationID.x + src.length() - 64]; }}'''
buffer.all = {{ len = 192, fill = 1 }}
step = [{{ dispatch = [1], completes = true, bind = {{ dst = {{ buffer = 'all', offset = 256 }}, src = {{ buffer = 'all', size = {offset} }} }} }}]"
        )
    };
    let textures = |layer: u32| {
        format!(
            "shader.main.glsl = '''
#version 450
layout(local_size_x = 2) in;
layout(binding = 0, r32ui) uniform uimage2DArray src;
layout(binding = 1, r32ui) uniform uimage2D dst;
void main() {{ int x = int(gl_GlobalInvocationID.x); imageStore(dst, ivec2(x, 0), imageLoad(src, ivec3(1 - x, 0, {layer}))); }}'''
texture.both = {{ format = 'r32uint', size = [2, 1, 2], fill = 3 }}
step = [{{ dispatch = [1], completes = true, bind = {{ src = 'both', dst = {{ texture = 'both', layer = 1 }} }} }}]"
        )
    };
    let rows = [
        ("apart", buffers(256), passes()),
        ("same-slots", buffers(512), passes()),
        ("shifted", buffers(516), race()),
        ("other-layer", textures(0), passes()),
        ("same-layer", textures(1), race()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn vertices_and_fragments_race_as_invocations_do() {
    let draw = |in_vertex: &str, in_fragment: &str, instances: u32| {
        format!(
            "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> words: array<u32, 8>;
@vertex fn vertex(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{
    {in_vertex}
    return vec4f(f32(i % 2) * 4 - 1, f32(i / 2) * 4 - 1, 0, 1);
}}
@fragment fn fragment(@builtin(position) at: vec4f) -> @location(0) vec4f {{
    let pixel = u32(at.y) * 2 + u32(at.x);
    {in_fragment}
    return vec4f(1);
}}'''
buffer.words.fill = 0
texture.out = {{ format = 'rgba8unorm', size = [2, 2] }}
step = [{{ draw = {{ vertices = 3, instances = {instances} }}, color = ['out'], completes = true }}]"
        )
    };
    let between_stages = passes().with("/unchecked", json!(["storage-race"]));
    let rows = [
        ("own-vertex", draw("words[i] = i;", "", 1), passes()),
        ("all-vertices", draw("words[0] = i;", "", 1), race().with("/records/0/instance", 0)),
        ("own-pixel", draw("", "words[pixel] += 1;", 1), passes()),
        ("overdrawn", draw("", "words[pixel] += 1;", 2), race()),
        ("overdrawn-alike", draw("", "words[pixel] = pixel;", 2), passes()),
        ("both-stages", draw("words[4 + i] = 1;", "words[pixel] = 1;", 1), between_stages),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn of_a_buffer_too_large_for_its_shadow_the_start_is_checked() {
    let large = |body: &str| case(body, "").replace("len = 64", "len = 25000000");
    let partly = passes().with("/unchecked", json!(["storage-race"]));
    let rows =
        [("start", large("dst[x + zero] += 1;"), race()), ("end", large("dst[24999990 + x + zero] += 1;"), partly)];
    Suite::new().judge(&["--jobs", "1"], &rows).prints("MiB of each buffer and texture are checked");
}

#[test]
fn equal_values_that_overlap_in_part_race() {
    let case = "shader.main.glsl = '''
#version 450
layout(local_size_x = 2) in;
struct Pair { uint first, second; };
layout(binding = 0) buffer Early { Pair early; };
layout(binding = 1) buffer Late { uint skipped; Pair late; };
void main() { if (gl_LocalInvocationIndex == 0) early = Pair(1, 2); else late = Pair(1, 2); }'''
buffer.both = { type = 'u32', len = 3, fill = 0 }
step = [{ dispatch = [1], completes = true, bind = { Early = 'both', Late = 'both' } }]";
    Suite::new().judge(&[], &[("shifted", case.to_owned(), race())]);
}
