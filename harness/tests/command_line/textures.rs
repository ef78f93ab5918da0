//! Image comparisons, PNG files, and textures that cannot be used as a case asks.

use std::fs;

use crate::support::{Suite, fails, passes, status};

/// Paints a texture of 3 by 2 with each pixel's x and y, and with `blue`.
fn gradient(blue: &str, expectation: &str) -> String {
    format!(
        "shader.main.wgsl = '''
@fragment fn main(@builtin(position) at: vec4f) -> @location(0) vec4u {{
    let pixel = vec2u(at.xy);
    return vec4u(pixel, {blue}, 255);
}}'''
texture.canvas = {{ format = 'rgba8uint', size = [3, 2] }}
[[step]]
draw = 'fullscreen'
color = ['canvas']
{expectation}
"
    )
}

const ONE_BLUE_PIXEL: &str = "select(0u, 9u, all(pixel == vec2u(2, 1)))";

/// Reads a texture that the shader declares as `kind`, and that the case describes with `keys`.
fn reading(kind: &str, keys: &str, expectation: &str) -> String {
    format!(
        "shader.main.wgsl = '''
@group(0) @binding(0) var photo: {kind};
@compute @workgroup_size(1) fn main() {{ _ = textureDimensions(photo); }}'''
texture.photo = {{ {keys} }}
[[step]]
dispatch = [1]
{expectation}
"
    )
}

/// Passes if the PNG `file` holds `rows`.
fn picture_holds(file: &str, rows: &str) -> String {
    reading("texture_2d<f32>", &format!("file = '{file}'"), &format!("expect.photo.equals = {rows}"))
}

/// The rows of [`gradient`], with `blue` in the last pixel.
fn gradient_rows(blue: u8) -> String {
    format!("[[[0, 0, 0, 255], [1, 0, 0, 255], [2, 0, 0, 255]], [[0, 1, 0, 255], [1, 1, 0, 255], [2, 1, {blue}, 255]]]")
}

#[test]
fn a_failed_comparison_names_the_texel_and_writes_three_pictures() {
    let suite = Suite::new();
    let expectation = format!("expect.canvas.equals = {}", gradient_rows(0));
    let wanted = fails("mismatch").saying("1 of 24 values").saying("canvas[2, 1]").saying("expected 0").saying("got 9");
    let rows =
        [("right", gradient("0", &expectation), passes()), ("wrong", gradient(ONE_BLUE_PIXEL, &expectation), wanted)];
    let ended = suite.judge(&["--artifacts", "pictures"], &rows);
    assert!(ended.test("right")["pictures"].is_null());
    let pictures: [String; 3] = serde_json::from_value(ended.test("wrong")["pictures"].clone()).unwrap();
    let [expected, actual, difference] = pictures.map(|path| {
        ended.prints(&path);
        assert!(path.contains("pictures"), "{path}");
        suite.path(&path).display().to_string()
    });

    let black = "[0, 0, 0, 255]";
    // An error of 9 steps is between cyan and yellow.
    let marked = format!("[[{black}, {black}, {black}], [{black}, {black}, [49, 206, 162, 255]]]");
    let rows = [
        ("expected", picture_holds(&expected, &gradient_rows(0)), passes()),
        ("actual", picture_holds(&actual, &gradient_rows(9)), passes()),
        ("difference", picture_holds(&difference, &marked), passes()),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn a_texel_of_a_region_is_named_by_its_place_in_the_texture() {
    let case = gradient(ONE_BLUE_PIXEL, "expect.'canvas[1..3, 1..2]'.all = ['any', 1, 0, 255]");
    Suite::new().judge(&[], &[("region", case, fails("mismatch").saying("canvas[2, 1]"))]);
}

const GOLDEN: &str = "expected/paint.1.canvas.png";

/// A suite with the golden file of a plain [`gradient`], and that file's bytes.
fn blessed() -> (Suite, Vec<u8>) {
    let suite = Suite::new();
    suite.case("paint", gradient("0", "expect.canvas.golden = true")).run(&["--bless"]).exits(0);
    let png = fs::read(suite.path(GOLDEN)).unwrap();
    (suite, png)
}

#[test]
fn the_golden_file_of_an_8_bit_texture_is_a_png() {
    let (suite, png) = blessed();
    assert!(png.starts_with(b"\x89PNG"));
    suite.judge(&[], &[("contents", picture_holds(&format!("../{GOLDEN}"), &gradient_rows(0)), passes())]).exits(0);

    let changed = gradient(ONE_BLUE_PIXEL, "expect.canvas.golden = true");
    suite.judge(&[], &[("paint", changed, fails("mismatch").saying("canvas[2, 1]").saying("paint.1.canvas.png"))]);
    assert_eq!(fs::read(suite.path(GOLDEN)).unwrap(), png);

    suite.run(&["cases/paint.toml", "--bless"]).exits(0);
    suite.judge(&[], &[("contents", picture_holds(&format!("../{GOLDEN}"), &gradient_rows(9)), passes())]).exits(0);
}

#[test]
fn a_golden_png_of_another_shape_is_refused_though_it_has_as_many_pixels() {
    let case = gradient("0", "expect.canvas.golden = true").replace("[3, 2]", "[2, 3]");
    blessed().0.judge(&[], &[("paint", case, fails("invalid").saying("paint.1.canvas.png").saying("3 by 2"))]);
}

#[test]
fn a_texture_that_was_never_drawn_to_is_not_blessed() {
    let suite = Suite::new();
    let case = gradient("0", "expect.canvas.golden = true").replace("let pixel", "if at.x > 0 { discard; } let pixel");
    suite.judge(&["--bless"], &[("paint", case, fails("mismatch").saying("never written"))]);
    assert!(!suite.path("expected").exists());
}

#[test]
fn a_texture_of_the_wrong_kind_is_named() {
    let row = |name, kind, keys, cause| {
        let wanted = fails("invalid").before_any_run().saying("the texture `photo`").saying(cause);
        (name, reading(kind, keys, "completes = true"), wanted)
    };
    let plain = "format = 'rgba8unorm', size = [2, 2]";
    let rows = [
        row("integers", "texture_2d<u32>", plain, "rgba8unorm"),
        row("depth", "texture_depth_2d", plain, "a depth texture"),
        row("samples", "texture_multisampled_2d<f32>", plain, "not multisampled"),
        row("storage-format", "texture_storage_2d<r32float, write>", plain, "r32float"),
        row("volume", "texture_3d<f32>", plain, "3d"),
        row("cube", "texture_cube<f32>", plain, "cube"),
        ("right", reading("texture_2d<f32>", plain, "completes = true"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_format_that_cannot_be_rendered_to_is_named() {
    let case = |format| {
        format!(
            "shader.main.wgsl = '@fragment fn main() -> @location(0) vec4f {{ return vec4f(1); }}'
texture.canvas = {{ format = '{format}', size = [2, 2] }}
step = [{{ draw = 'fullscreen', color = ['canvas'], completes = true }}]"
        )
    };
    let row = |format, wanted: crate::support::Wanted| {
        (format, case(format), wanted.before_any_run().saying("the texture `canvas`").saying(format))
    };
    Suite::new().judge(&[], &[row("rgb9e5ufloat", status("skip")), row("depth32float", fails("invalid"))]);
}

/// `png` with another width and height in its header, and the checksum to match.
fn claiming(png: &[u8], size: [u32; 2]) -> Vec<u8> {
    let mut png = png.to_vec();
    png[16..24].copy_from_slice(&size.map(u32::to_be_bytes).concat());
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    let crc = !png[12..29].iter().fold(u32::MAX, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift));
    png[29..33].copy_from_slice(&crc.to_be_bytes());
    png
}

#[test]
fn a_damaged_png_is_named_with_its_texture() {
    let (suite, png) = blessed();
    let mut flipped = png.clone();
    flipped[png.len() - 20] ^= 0xff;
    let files = [
        ("empty", Vec::new()),
        ("text", b"no picture at all".to_vec()),
        ("cut-in-the-header", png[..20].to_vec()),
        ("cut-in-the-pixels", png[..png.len() - 24].to_vec()),
        ("flipped", flipped),
        ("too-few-rows", claiming(&png, [3, 50])),
    ];
    let rows = files.map(|(name, bytes)| {
        let file = format!("{name}.png");
        suite.write(&format!("cases/{file}"), bytes);
        let wanted = fails("invalid").before_any_run().saying("the texture `photo`").saying("not a whole PNG");
        (name, reading("texture_2d<f32>", &format!("file = '{file}'"), "completes = true"), wanted.saying(&file))
    });
    suite.judge(&[], &rows).has("paint", passes());
}

#[test]
fn a_png_that_claims_a_billion_pixels_is_refused_for_its_size() {
    let (suite, png) = blessed();
    let huge = claiming(&png, [32_000, 32_000]);
    suite.write("cases/huge.png", &huge).write(GOLDEN, &huge);
    let input = |keys| reading("texture_2d<f32>", keys, "completes = true");
    let refused = |name| fails("invalid").before_any_run().saying(name).not_saying("not a whole PNG");
    let rows = [
        ("gives-the-size", input("file = 'huge.png'"), refused("texture.photo").saying("GiB")),
        ("has-another-size", input("file = 'huge.png', size = [3, 2]"), refused("`photo`").saying("32000 by 32000")),
        ("reference", gradient("0", "expect.canvas.file = 'huge.png'"), refused("`canvas`").saying("32000 by 32000")),
    ];
    suite.judge(&[], &rows).has("paint", fails("invalid").saying("paint.1.canvas.png").saying("32000 by 32000"));
}

#[test]
fn a_wgsl_load_at_an_unsigned_coordinate_can_be_optimised() {
    let case = "optimize = 'performance'
shader.main.wgsl = '''
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var<storage, read_write> out: f32;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { out = textureLoad(picture, id.xy, 0).x; }'''
buffer.out = {}
texture.picture = { format = 'r32float', size = [2, 1], fill = 3 }
step = [{ dispatch = [1], expect.out.equals = 3 }]";
    Suite::new().judge(&[], &[("it", case.to_owned(), passes())]);
}
