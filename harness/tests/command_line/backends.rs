//! Checked shaders beyond Vulkan, where they go back through naga.

use std::fs;
use std::path::Path;

use crate::support::{Ended, Suite, copy, fails, passes};

const FETCHES_PAST_THE_EDGE: &str = "shader.main.wgsl = '''
@group(0) @binding(0) var photo: texture_2d<f32>;
@fragment fn main(@builtin(position) at: vec4f) -> @location(0) vec4f { return textureLoad(photo, vec2i(at.xy), 0); }'''
texture.photo = { format = 'r8unorm', size = [4, 3], fill = 9 }
texture.canvas = { format = 'r8unorm', size = [4, 4] }
[[step]]
draw = 'fullscreen'
color = ['canvas']
expect.'canvas[0..4, 0..3]'.all = 9
expect.'canvas[0..4, 3]'.all = 0
record = [{ kind = 'texel-out-of-bounds', pixel = [0, 3], coordinate = [0, 3], size = [4, 3] }]
";

const READS_PAST_THE_CORNERS: &str = "shader.main.wgsl = '''
@group(0) @binding(0) var<storage> corners: array<vec4f>;
@vertex fn main(@builtin(vertex_index) nth: u32) -> @builtin(position) vec4f { return corners[nth]; }'''
buffer.corners.data = [[0, 0, 0, 1], [1, 0, 0, 1]]
texture.z = { format = 'depth32float', size = [2, 2] }
[[step]]
draw = { vertices = 3 }
depth = 'z'
record = [{ kind = 'out-of-bounds', vertex = 2, instance = 0, index = 2, length = 2 }]
";

#[test]
fn records_have_the_same_fields_on_opengl() {
    let overrun = |step| copy("u32", "[1, 2]", step).replace("dispatch = [2]", "dispatch = [5]");
    let listed = "record = [{ kind = 'out-of-bounds', index = 2, length = 2, invocation = [2, 0, 0] }]";
    let rows = [
        ("listed", overrun(listed), passes().with("/records/0/count", 3)),
        ("unlisted", overrun("completes = true"), fails("record")),
        ("fragment", FETCHES_PAST_THE_EDGE.to_owned(), passes()),
        ("vertex", READS_PAST_THE_CORNERS.to_owned(), passes()),
    ];
    let suite = Suite::new();
    let [vulkan, gl] = ["vulkan", "gl"].map(|backend| suite.judge(&["--backend", backend], &rows));
    for (name, ..) in rows {
        assert_eq!(gl.test(name)["adapter"]["backend"], "gl");
        assert_eq!(gl.test(name)["records"], vulkan.test(name)["records"], "{name}");
    }
}

#[test]
fn a_multisampled_draw_on_opengl_never_passes_for_what_it_did_not_draw() {
    let case = |expectation: &str| {
        format!(
            "shader.main.wgsl = '@fragment fn main() -> @location(0) vec4f {{ return vec4f(1); }}'
texture.canvas = {{ format = 'rgba8unorm', size = [2, 2], samples = 4, fill = [1, 1, 1, 1] }}
step = [{{ draw = 'fullscreen', color = ['canvas'], expect.canvas.{expectation} }}]"
        )
    };
    let suite = Suite::new();
    suite.case("white", case("all = [255, 255, 255, 255]")).case("unchanged", case("unchanged = true"));
    let ended = suite.run(&["--backend", "gl"]);
    let statuses = ["white", "unchanged"].map(|name| ended.test(name)["status"].as_str().unwrap());
    assert!(matches!(statuses, ["pass", "fail"] | ["skip", "skip"]), "{statuses:?}\n{}", ended.text);
}

/// The name of each case in `cases/bounds` that has a `shader.main`, and that shader as keys of a case.
fn bounds_shaders() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cases/bounds");
    let shader = |path: &Path| {
        let text = fs::read_to_string(path).unwrap();
        let from_key = &text[text.find("shader.main.")?..];
        let [key, source, _] = from_key.splitn(3, "'''").collect::<Vec<_>>()[..] else {
            panic!("{} has no inline shader", path.display());
        };
        // Those of the first variant.
        let defines = text.lines().find_map(|line| line.split_once(".defines."));
        let defines = defines.map(|(_, define)| format!("shader.main.defines.{define}\n")).unwrap_or_default();
        Some((path.file_stem().unwrap().to_str().unwrap().to_owned(), format!("{key}'''{source}'''\n{defines}")))
    };
    fs::read_dir(folder).unwrap().filter_map(|entry| shader(&entry.unwrap().path())).collect()
}

/// Keys that ask for the shader in MSL and in HLSL, with `text` in both.
fn translating(text: &str) -> String {
    ["msl", "hlsl"].map(|language| format!("shader.main.output.{language}.contains = ['{text}']\n")).concat()
}

#[test]
fn instrumented_compute_shaders_translate_to_msl_and_hlsl() {
    let (suite, shaders) = (Suite::new(), bounds_shaders());
    for (name, keys) in &shaders {
        suite.case(&format!("listed/{name}"), format!("{keys}shader.main.output.spvasm.golden = true"));
    }
    suite.run(&["cases/listed", "--bless"]).exits(0);

    for (name, _) in &shaders {
        let (listing, plain) = (format!("expected/listed/{name}.main.spvasm"), format!("{name}.spv"));
        Ended::of(suite.program("spirv-as").args(["--target-env", "spv1.3", &listing, "-o", &plain])).exits(0);
        let checked = format!("{name}.checked.spv");
        let has_sites = !suite.call(&["instrument", &plain, "-o", &checked]).exits(0).text.contains("sites: 0");
        let case = |file, text| format!("shader.main.file = '../../{file}'\n{}", translating(text));
        suite.case(&format!("translated/{name}-plain"), case(&plain, "void"));
        suite
            .case(&format!("translated/{name}"), case(&checked, if has_sites { "shadecheck_records" } else { "void" }));
    }
    let ended = suite.run(&["cases/translated"]);
    let result = |name: &str| ended.test(&format!("translated/{name}"));
    let is_readable = |name: &&String| result(&format!("{name}-plain"))["status"] == "pass";
    let readable: Vec<_> = shaders.iter().map(|(name, _)| name).filter(is_readable).collect();
    assert!(4 * readable.len() > 3 * shaders.len(), "naga reads only {readable:?}:\n{}", ended.text);
    let lost = readable.iter().filter(|name| result(name)["status"] != "pass");
    let lost: Vec<_> = lost.map(|name| format!("{name}: {}", result(name)["message"])).collect();
    assert!(lost.is_empty(), "{}", lost.join("\n"));
}

#[test]
fn a_slang_loop_ends_on_opengl_and_a_failure_says_that_it_was_translated() {
    let case = |last: u32| {
        format!(
            "timeout = 20
shader.main.slang = '''RWStructuredBuffer<uint> dst;
[numthreads(1, 1, 1)] void main() {{ for (uint i = 0; i < dst[4]; i++) dst[i] = 7; dst[3] = 9; }}'''
buffer.dst.data = [0, 0, 0, 0, 2]
step = [{{ dispatch = [1], expect.dst.equals = [7, 7, 0, {last}, 2] }}]"
        )
    };
    let rows = [("right", case(9), passes()), ("wrong", case(8), fails("mismatch").saying("naga translated"))];
    Suite::new().judge(&["--backend", "gl"], &rows);
}
