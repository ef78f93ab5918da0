//! What is past a limit is refused before memory or time is spent on it.

use std::fs::File;

use crate::support::{Ended, Row, SEVEN_WGSL, Suite, copy, fails, passes, seven, seven_from};

/// For each process: 1 GiB of data, which is less than any of these asks for, and 20 s of processor time.
const CAPS: &str = "ulimit -d 1048576; ulimit -t 20";

fn refused(name: &'static str, text: String, cause: &str) -> Row {
    (name, text, fails("invalid").before_any_run().saying(&format!("{name}.toml")).saying(cause))
}

/// A PNG of one pixel whose header claims another size.
fn boastful_png(side: u32) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = png::Encoder::new(&mut file, side, side).write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, &[0x78, 0x9c, 0x63, 0x60, 0, 0, 0, 2, 0, 1]).unwrap();
    drop(writer);
    file
}

fn with_texture(keys: &str) -> String {
    format!(
        "shader.main.wgsl = '''@group(0) @binding(0) var t: texture_2d<f32>;
@compute @workgroup_size(1) fn main() {{ _ = textureLoad(t, vec2u(), 0); }}'''
texture.t = {{ {keys} }}\nstep = [{{ dispatch = [1], completes = true }}]"
    )
}

#[test]
fn each_limit_holds_under_caps_on_memory_and_time() {
    let suite = Suite::new();
    suite.write("cases/billion.png", boastful_png(32_000)).write("cases/hollow.png", boastful_png(20_000));
    for file in ["sparse.toml", "sparse.bin", "sparse.wgsl", "sparse.spv"] {
        File::create(suite.path(&format!("cases/{file}"))).unwrap().set_len(1 << 36).unwrap();
    }
    let header = [0x0723_0203_u32, 0x1_0000, 0, u32::MAX, 0];
    suite.write("cases/ids.spv", header.map(u32::to_le_bytes).concat());
    let edited = |from, to: &str| copy("u32", "[1]", "expect.dst.all = 1").replace(from, to);
    let nested = |open: &str, close: &str| open.repeat(100_000) + "1" + &close.repeat(100_000);
    let rows = [
        refused("len", edited("dst.len = 1", "dst.len = 1_000_000_000_000"), "2 GiB"),
        refused(
            "sum",
            edited("dst.len = 1", "dst.len = 300_000_000").replace("data = [1]", "len = 300_000_000"),
            "2 GiB",
        ),
        refused(
            "fixed-size",
            edited("read_write> dst: array<u32>", "read_write> dst: array<u32, 500000000>")
                .replace("dst.len = 1", "dst = {}")
                .replace("data = [1]", "len = 300_000_000"),
            "2 GiB",
        ),
        refused("data-file", edited("src.data = [1]", "src.file = 'sparse.bin'"), "2 GiB"),
        refused("expected-file", edited("dst.all = 1", "dst.file = 'sparse.bin'"), "sparse.bin"),
        refused("endless-file", edited("src.data = [1]", "src.file = '/dev/zero'"), "not a file"),
        refused("shader-file", seven_from("file = 'sparse.wgsl'"), "64 MiB"),
        refused("module-file", seven_from("file = 'sparse.spv'"), "64 MiB"),
        refused("lists", edited("data = [1]", &format!("data = {}", nested("[", "]"))), "80"),
        refused("tables", edited("data = [1]", &format!("data = {}", nested("{a=", "}"))), "80"),
        refused("keys", edited("data = [1]", &format!("data.{} = 1 # variant", nested("a.", ""))), "80"),
        refused("dispatch", edited("dispatch = [1]", "dispatch = [65535, 65535, 65535]"), "2147483647 workgroups"),
        refused("long-name", "k".repeat(4_000_000) + " = 1", "unknown key"),
        refused("repeat", format!("repeat = 1_000_001\n{}", seven(7)), "1000000"),
        refused("side", with_texture("format = 'rgba8unorm', size = [65537, 1]"), "65536"),
        refused("area", with_texture("format = 'rgba8unorm', size = [65536, 65536]"), "2 GiB"),
        refused("picture", with_texture("file = 'billion.png'"), "2 GiB"),
        refused("hollow-picture", with_texture("file = 'hollow.png'"), "not a whole PNG"),
        ("id-bound", seven_from("file = 'ids.spv'"), fails("compile").before_any_run().saying("bound")),
        (
            "deep-shader",
            seven(7).replace(SEVEN_WGSL, &SEVEN_WGSL.replace("= 7", &format!("= {}", nested("(", ")")))),
            fails("compile").before_any_run(),
        ),
        ("within-limits", seven(7), passes()),
    ];
    let ended = suite.judge_command(&mut suite.limited(CAPS, &["run"]), &rows);
    ended.exits(1).has("sparse", fails("invalid").saying("8 MiB"));
    assert!(ended.text.len() < 50_000, "a long line is shown whole");
    Ended::of(&mut suite.limited(CAPS, &["instrument", "cases/ids.spv", "-o", "out.spv"])).exits(2).prints("bound");
    Ended::of(&mut suite.limited(CAPS, &["diff", "cases/sparse.bin", "cases/sparse.bin"])).exits(2).prints("1 GiB");
}

#[test]
fn what_is_past_the_adapters_limit_is_skipped_before_it_is_filled() {
    let uniform = copy("vec4u", "[[1, 1, 1, 1]]", "completes = true")
        .replace("var<storage> src: array<vec4u>", "var<uniform> src: array<vec4u, 1>");
    let huge = uniform
        .replace("data = [[1, 1, 1, 1]]", "type = 'u32'\nbuffer.src.len = 200_000_000\nbuffer.src.series.step = -1");
    // Filling it would find that the series leaves its type.
    Suite::new().judge(&[], &[("huge", huge, crate::support::status("skip").saying("bytes in a"))]);
}
