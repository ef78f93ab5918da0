//! The corners of AmberScript, on scripts written for these tests.

use crate::support::{Suite, Wanted, fails, passes};

/// A pipeline that is still open, and that paints green. The first four corners are the left half.
const PAINTER: &str = "SHADER vertex corners PASSTHROUGH
SHADER fragment green GLSL
#version 450
layout(location = 0) out vec4 colour;
void main() { colour = vec4(0, 1, 0, 1); } END
BUFFER framebuffer FORMAT R8G8B8A8_UNORM
BUFFER points DATA_TYPE vec2<float> DATA -1 -1  0 -1  0 1  -1 1   0 -1  1 -1  1 1  0 1 END
BUFFER bytes DATA_TYPE uint8 DATA 0 1 2 0 2 3  0 0 0 0 END
BUFFER both FORMAT D32_SFLOAT_S8_UINT
BUFFER other FORMAT D32_SFLOAT_S8_UINT
PIPELINE graphics paint
  ATTACH corners
  ATTACH green
  FRAMEBUFFER_SIZE 8 8
  VERTEX_DATA points LOCATION 0
  INDEX_DATA bytes
";
const LEFT: &str =
    "EXPECT framebuffer IDX 0 0 SIZE 4 8 EQ_RGB 0 255 0\nEXPECT framebuffer IDX 4 0 SIZE 4 8 EQ_RGB 0 0 0\n";
const RIGHT: &str =
    "EXPECT framebuffer IDX 4 0 SIZE 4 8 EQ_RGB 0 255 0\nEXPECT framebuffer IDX 0 0 SIZE 4 8 EQ_RGB 0 0 0\n";
const HALF: &str = "RUN paint DRAW_RECT POS 0 0 SIZE 4 8\n";

/// Each row is a name, a script without its first line, and how its case must end.
#[track_caller]
fn judge(rows: Vec<(&str, String, Wanted)>) {
    let suite = Suite::new();
    rows.iter().for_each(|(name, text, _)| _ = suite.write(&format!("old/{name}.amber"), format!("#!amber\n{text}")));
    suite.call(&["import", "old", "-o", "cases"]).exits(0);
    let ended = suite.run(&[]);
    rows.into_iter().for_each(|(name, _, wanted)| _ = ended.has(name, wanted));
}

#[test]
fn draws_cover_what_they_do_in_amber() {
    let draw = |options: &str, half: &str| format!("{PAINTER}END\nRUN paint DRAW_ARRAY AS {options}\n{half}");
    let with = |state: &str| format!("{PAINTER}{state}\nEND\nCLEAR paint\n{HALF}{LEFT}");
    let stencil = |back: &str| {
        let front = "STENCIL front\nTEST on\nREFERENCE 7\nEND";
        with(&format!("BIND BUFFER both AS depth_stencil\n{front}\nSTENCIL back\n{back}\nEND"))
    };
    let (top, bottom) = ("RUN paint DRAW_RECT POS 0 0 SIZE 8 2", "EXPECT framebuffer IDX 0 6 SIZE 8 2 EQ_RGB 0 255 0");
    judge(vec![
        ("fan", draw("TRIANGLE_FAN START_IDX 0 COUNT 4", LEFT), passes()),
        ("later-fan", draw("TRIANGLE_FAN START_IDX 4", RIGHT), passes()),
        ("byte-indices", draw("TRIANGLE_LIST INDEXED", LEFT), passes()),
        ("start-is-added", draw("TRIANGLE_FAN INDEXED START_IDX 4 COUNT 6", RIGHT), passes()),
        ("start-is-added-to-a-list", draw("TRIANGLE_LIST INDEXED START_IDX 4 COUNT 6", RIGHT), passes()),
        ("no-depth-buffer", with("DEPTH\nTEST on\nCOMPARE_OP never\nBOUNDS min 0.2 max 0.3\nEND"), passes()),
        ("one-face", stencil("COMPARE_OP equal\nREFERENCE 0"), passes()),
        ("viewport", with("VIEWPORT 0 0 SIZE 8 8 MAX_DEPTH 0.5 MIN_DEPTH 0.25"), passes()),
        ("upside-down", format!("{PAINTER}VIEWPORT 0 8 SIZE 8 -8\nEND\n{top}\n{bottom}"), passes()),
        ("idle-blocks", with("PATCH_CONTROL_POINTS 4\nSUBGROUP green\nFULLY_POPULATED off\nEND"), passes()),
    ]);
}

#[test]
fn clear_values_follow_the_order_of_the_commands() {
    let all = |colour: &str| format!("EXPECT framebuffer IDX 0 0 SIZE 8 8 EQ_RGB {colour}\n");
    let repeated = format!("{PAINTER}END\nREPEAT 2\nCLEAR paint\nCLEAR_COLOR paint 9 9 9 9\nEND\n{}", all("9 9 9"));
    let derived = "END\nCLEAR_COLOR paint 9 9 9 9\nDERIVE_PIPELINE child FROM paint\nEND\nCLEAR child\n";
    judge(vec![("repeated", repeated, passes()), ("derived", format!("{PAINTER}{derived}{}", all("0 0 0")), passes())]);
}

#[test]
fn no_comparison_is_looser_than_amber_makes_it() {
    let grey = |actual: u8| {
        let image = format!("IMAGE grey FORMAT R8G8B8A8_UNORM DIM_2D WIDTH 1 HEIGHT 1 FILL {actual}");
        format!("{image}\nEXPECT grey IDX 0 0 SIZE 1 1 EQ_RGB 100 100 100 TOLERANCE 25%\n")
    };
    let triples = |bound: f32| {
        let buffers = "BUFFER a DATA_TYPE vec3<float> DATA 0 0 0 END\nBUFFER b DATA_TYPE vec3<float> DATA 1 1 1 END";
        format!("{buffers}\nEXPECT a RMSE_BUFFER b TOLERANCE {bound}\n")
    };
    let stencils = |value: u8| {
        let second = "DERIVE_PIPELINE second FROM paint\nBIND BUFFER other AS depth_stencil\nEND";
        let first = "DERIVE_PIPELINE first FROM paint\nBIND BUFFER both AS depth_stencil\nEND";
        let commands = format!("CLEAR_STENCIL second {value}\nCLEAR first\nCLEAR second");
        format!("{PAINTER}END\n{first}\n{second}\n{commands}\nEXPECT both IDX 20 EQ 1.0\nEXPECT both EQ_BUFFER other\n")
    };
    judge(vec![
        ("percent-under", grey(79), fails("mismatch")),
        ("percent-least", grey(80), passes()),
        ("percent-greatest", grey(133), passes()),
        ("percent-over", grey(134), fails("mismatch")),
        ("padded-rmse", triples(1.01), passes()),
        ("padded-rmse-over", triples(0.95), fails("mismatch")),
        ("same-stencil", stencils(0), passes()),
        ("other-stencil", stencils(1), fails("mismatch")),
    ]);
}

#[test]
fn buffers_have_the_bytes_that_amber_gives_them() {
    let laid_out = |declarations: &str, words: &str| {
        format!(
            "{declarations}\nBUFFER words DATA_TYPE uint32 DATA 0 END\nCOPY it TO words\nEXPECT words IDX 0 EQ {words}\n"
        )
    };
    let mixed = "STRUCT s\nuint32 a\nuint32 b\nvec2<uint32> c\nvec3<uint32> d\nuint32 e\nEND
        BUFFER it DATA_TYPE s DATA 1 2 3 4 5 6 7 8 END";
    let placed = "STRUCT s STRIDE 16\nuint32 a\nuint32[] b OFFSET 8 ARRAY_STRIDE 4\nEND
        BUFFER it DATA_TYPE s DATA 1 2 3 4 END";
    let chain = "IMAGE a FORMAT R8_UNORM DIM_2D WIDTH 1 HEIGHT 1 FILL 3\nEXPECT a IDX 0 0 SIZE 1 1 EQ_RGB 3 0 0\n";
    let links = ["e", "d", "c", "b"].map(|name| format!("BUFFER {name} DATA_TYPE R8_UNORM DATA 3 END\n")).concat();
    let pairs = "EXPECT e EQ_BUFFER d\nEXPECT d EQ_BUFFER c\nEXPECT c EQ_BUFFER b\nEXPECT b EQ_BUFFER a\n";
    judge(vec![
        ("mixed", laid_out(mixed, "1 2 0 0  3 4 0 0  5 6 7 8"), passes()),
        ("placed", laid_out(placed, "1 0 2 0  3 0 4 0"), passes()),
        ("std140", laid_out("BUFFER it DATA_TYPE uint32[] STD140 DATA 1 2 END", "1 0 0 0  2 0 0 0"), passes()),
        ("unfilled", "IMAGE it DATA_TYPE uint32 DIM_2D WIDTH 2 HEIGHT 2\nEXPECT it IDX 12 EQ 0\n".to_owned(), passes()),
        ("chain", format!("{chain}{links}{pairs}"), passes()),
    ]);
}

#[test]
fn a_script_that_is_malformed_or_asks_for_too_much_is_refused() {
    let doubling: String = (1..40).map(|n| format!("STRUCT s{n}\ns{0} a\ns{0} b\nEND\n", n - 1)).collect();
    let nesting: String = (1..5000).map(|n| format!("STRUCT s{n}\ns{} a\nEND\n", n - 1)).collect();
    let one = "BUFFER a DATA_TYPE float DATA 1 END\n";
    let sparse = |n| format!("BUFFER b{n} DATA_TYPE wide DATA 0 END\n");
    let rows = [
        ("BUFFER a DATA_TYPE R8G32_UINT DATA 1 2 END".to_owned(), "R8G32_UINT"),
        (format!("{one}{one}"), "declared twice"),
        (format!("{one}EXPECT a IDX 0 TOLERANCE 1 NE 5"), "only `EQ`"),
        ("BUFFER a DATA_TYPE double DATA 1 END\nEXPECT a IDX 0 NE 2".to_owned(), "`NE` on a double"),
        (format!("{one}REPEAT 99999999999\nEND"), "`REPEAT`"),
        (format!("STRUCT s0\nfloat a\nEND\n{doubling}"), "too large"),
        (format!("STRUCT s0\nfloat a\nEND\n{nesting}"), "declarations"),
        (format!("STRUCT wide STRIDE 200000000\nfloat a\nEND\n{}", [0, 1, 2, 3].map(sparse).concat()), "512 MiB"),
        ("BUFFER a DATA_TYPE float SIZE 1 FILE BINARY .".to_owned(), "not a file"),
        (format!("{PAINTER}SUBGROUP green\nREQUIRED_SIZE 8\nEND\nEND"), "REQUIRED_SIZE"),
        (format!("{PAINTER}DEPTH\nTEST yes\nEND\nEND"), "`yes`"),
        (format!("{PAINTER}VIEWPORT nan 0 SIZE 8 8\nEND"), "`nan`"),
        (format!("{PAINTER}VERTEX_DATA points LOCATION 1 STRIDE 18446744073709551615\nEND"), "not a number"),
    ];
    for (script, reason) in rows {
        let suite = Suite::new();
        suite.write("bad.amber", format!("#!amber\n{script}\n"));
        suite.call(&["import", "bad.amber", "-o", "cases"]).exits(1).prints(reason);
    }
}

#[test]
fn a_strip_does_not_restart_at_an_index_of_all_ones() {
    let corners = "-1 -1  0 -1  -1 1 ".to_owned() + &"0 1 ".repeat(65_533);
    let painter = PAINTER.replace("-1 -1  0 -1  0 1  -1 1   0 -1  1 -1  1 1  0 1", &corners);
    let painter = painter.replace("uint8 DATA 0 1 2 0 2 3  0 0 0 0", "uint16 DATA 0 1 2 65535");
    judge(vec![("strip", format!("{painter}END\nRUN paint DRAW_ARRAY AS TRIANGLE_STRIP INDEXED\n{LEFT}"), passes())]);
}

#[test]
fn a_geometry_stage_a_gap_among_attachments_and_texel_buffers_are_carried_over() {
    let shift = "SHADER geometry shift GLSL
#version 450
layout(triangles) in;
layout(triangle_strip, max_vertices = 3) out;
void main() { for (int i = 0; i < 3; i++) { gl_Position = gl_in[i].gl_Position + vec4(1, 0, 0, 0); EmitVertex(); } } END\n";
    let shifted = format!("{shift}{PAINTER}ATTACH shift\nEND\nCLEAR paint\n{HALF}{RIGHT}");
    let pipeline = &PAINTER[PAINTER.find("PIPELINE").unwrap()..];
    let beside = format!(
        "{shift}{PAINTER}END\n{}ATTACH shift\nEND\nCLEAR paint\n{HALF}{LEFT}{}",
        pipeline.replace("paint", "moved"),
        HALF.replace("paint", "moved")
    );
    let gap = format!("{PAINTER}BIND BUFFER framebuffer AS color LOCATION 2\nEND\nCLEAR paint\n{HALF}{LEFT}")
        .replace("location = 0) out", "location = 2) out");
    let texels = "SHADER compute copy GLSL
#version 450
layout(binding = 0) uniform samplerBuffer from;
layout(binding = 1, r32f) uniform writeonly imageBuffer to;
void main() { imageStore(to, 0, texelFetch(from, 1).yyyy); } END
BUFFER from FORMAT R32G32_SFLOAT DATA 1.0 2.0 3.0 4.0 END
BUFFER to FORMAT R32_SFLOAT DATA 0.0 END
PIPELINE compute p
ATTACH copy
BIND BUFFER from AS uniform_texel_buffer DESCRIPTOR_SET 0 BINDING 0
BIND BUFFER to AS storage_texel_buffer DESCRIPTOR_SET 0 BINDING 1
END
RUN p 1 1 1
EXPECT to IDX 0 EQ 4.0\n";
    judge(vec![
        ("shifted", shifted, passes()),
        ("beside", beside, passes()),
        ("gap", gap, passes()),
        ("texels", texels.to_owned(), passes()),
    ]);
}
