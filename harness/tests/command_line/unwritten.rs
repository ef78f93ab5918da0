//! Values that no step gave, and results that only look like those.

use crate::support::{Suite, copy, fails, passes};

/// That check would stop a test before its values are looked at.
const NO_UNWRITTEN_READ: &str = "checks = ['out-of-bounds']\n";
const GOLDEN: &str = "expect.dst.golden = true";

/// Writes all but the last of five values.
fn short(scalar: &str, expectation: &str) -> String {
    copy(scalar, "[1, 2, 3, 4, 5]", expectation).replace("dispatch = [5]", "dispatch = [4]")
}

#[test]
fn a_golden_file_holds_no_value_that_was_never_written() {
    let suite = Suite::new();
    let one_short =
        || fails("mismatch").saying("`dst[4]` was never written by step 1 (1 of 5 values)").saying("`fill`");
    let copied = short("u32", "[[step]]\ncopy = { from = 'dst', to = 'last' }\nexpect.last.golden = true").replacen(
        "[[step]]",
        "buffer.last = { len = 5, type = 'u32', fill = 0 }\n[[step]]",
        1,
    );
    let one_byte = copy("u32", "[1]", "expect.dst = { golden = true, type = 'u8' }")
        .replace("= src[id.x]", "= (dst[0] & 0xff00) | src[0]");
    let one_byte = format!("{NO_UNWRITTEN_READ}{one_byte}");
    let rows = [
        ("one-of-five", short("u32", GOLDEN), one_short()),
        ("one-byte", one_byte, fails("mismatch").saying("`dst[1]` was never written")),
        ("copied", copied, fails("mismatch").saying("`last[4]` comes from a part of `dst` that has no contents")),
        ("written-part", short("u32", "expect.'dst[0..4]'.golden = true"), passes()),
        ("given", short("u32", GOLDEN).replace("dst.len = 5", "dst = { len = 5, fill = 0 }"), passes()),
    ];
    suite.judge(&["--bless"], &rows);
    assert_eq!(std::fs::read_dir(suite.path("expected")).unwrap().count(), 2);
    suite.write("expected/one-of-five.1.dst.txt", "equals = [1, 2, 3, 4, 0xDEADBEEF]");
    suite.run(&[]).has("one-of-five", one_short());
    suite.write("expected/one-of-five.1.dst.txt", "equals = [1, 2, 3, 4, 5]");
    suite
        .run(&[])
        .has("one-of-five", fails("mismatch").saying("expected 5").with("/differences/0/never_written", true));
}

#[test]
fn a_new_golden_file_holds_nothing_that_is_computed_from_memory_with_no_contents() {
    let adding = copy("u32", "[1, 2]", GOLDEN).replace("= src[id.x]", "+= src[id.x]");
    let drawing = |body: &str, texture: &str, keys: &str| {
        format!(
            "shader.main.wgsl = '@fragment fn main() -> @location(0) vec4f {{ {body} return vec4f(0.5); }}'
texture.out = {{ format = 'rgba8unorm', size = [2, 2], {texture} }}
step = [{{ draw = 'fullscreen', color = ['out'], expect.out.golden = true, {keys} }}]"
        )
    };
    let computed =
        |name: &str| fails("mismatch").saying(&format!("is computed from a part of `{name}` that has no contents"));
    let rows = [
        ("added", adding.clone(), fails("record").saying("unwritten-read")),
        ("added-unchecked", format!("{NO_UNWRITTEN_READ}{adding}"), computed("dst")),
        ("added-to-zeros", adding.replace("dst.len = 2", "dst = { len = 2, fill = 0 }"), passes()),
        ("blended", drawing("", "", "blend = 'alpha'"), computed("out")),
        ("cleared", drawing("", "", "blend = 'alpha', clear = true"), passes()),
        ("discarded", drawing("if true { discard; }", "fill = 0", ""), fails("mismatch").saying("drew nothing")),
    ];
    Suite::new().judge(&["--bless"], &rows);
}

#[test]
fn two_targets_do_not_agree_in_what_neither_has() {
    let twice = |len: u32, written: u32| {
        format!(
            "shader.main.wgsl = '''@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{ if id.x < {written} {{ dst[id.x] = id.x; }} }}'''
buffer = {{ dst.len = {len}, first.len = {len} }}
step = [{{ dispatch = [{0}], bind.dst = 'first' }}, {{ dispatch = [{0}], expect.dst.same_as = 'first' }}]",
            len.div_ceil(64)
        )
    };
    let rows = [
        ("whole", twice(5, 5), passes()),
        ("one-short", twice(5, 4), fails("mismatch").saying("`first[4]` was never written")),
        (
            "formula",
            twice(5, 4).replace("same_as = 'first'", "all = '= first[i]'"),
            fails("mismatch").saying("`dst[4]` was never written"),
        ),
        ("large", twice(600_000, 599_999), fails("mismatch").saying("`first[599999]` was never written")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_result_that_is_all_nan_agrees_only_with_nans_that_the_case_gives() {
    let broken = |data: &str, expectation: &str| {
        copy("f32", data, expectation).replace("= src[id.x]", "= src[id.x] - src[0] * 2")
    };
    let twice = |data| {
        broken(data, "bind.dst = 'first'\n[[step]]\ndispatch = [2]\nexpect.dst.same_as = 'first'").replacen(
            "[[step]]",
            "buffer.first.len = 2\n[[step]]",
            1,
        )
    };
    let all_nan = || fails("mismatch").saying("`dst` is all NaN").saying("`all = nan`");
    let rows = [
        ("golden", broken("[inf, inf]", GOLDEN), all_nan()),
        ("same-as", twice("[inf, inf]"), all_nan()),
        ("of-given", broken("[inf, inf]", "expect.dst.all = '= src[i] - src[0] * 2'"), passes()),
        ("formula", twice("[inf, inf]").replace("same_as = 'first'", "all = '= first[i]'"), all_nan()),
        (
            "never-ran",
            twice("[1, 1]").replace(".len = 2", " = { len = 2, fill = nan }").replace("[2]", "[0]"),
            all_nan(),
        ),
        ("one-of-two", twice("[inf, 1]"), passes()),
        ("stated", broken("[inf, inf]", "expect.dst.all = nan"), passes()),
        ("given", copy("f32", "[nan, nan]", "expect.dst.same_as = 'src'"), passes()),
    ];
    Suite::new().judge(&["--bless"], &rows);
}

#[test]
fn a_result_that_equals_the_poison_is_a_result() {
    let of_poison = |expectation: &str| copy("u32", "[0xDEADBEEF, 0xDEADBEEF]", expectation);
    let rows = [
        ("golden", of_poison(GOLDEN), passes()),
        ("same-as", of_poison("expect.dst.same_as = 'src'"), passes()),
        ("formula", of_poison("expect.dst.all = '= src[i]'"), passes()),
        ("is", of_poison("expect.dst = { all = 0, is = 'greater' }"), passes()),
        ("wrong", of_poison("expect.dst.all = 1"), fails("mismatch").saying("off by").not_saying("never written")),
    ];
    Suite::new().judge(&["--bless"], &rows);
}

#[test]
fn a_level_with_no_contents_is_named_in_place_of_the_target() {
    let case = |expectation: &str| {
        format!(
            "shader.main.wgsl = '''@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var nearest: sampler;
@fragment fn main(@location(0) uv: vec2f) -> @location(0) vec4f {{ return textureSampleLevel(picture, nearest, uv, 1); }}'''
texture.picture = {{ format = 'rgba8unorm', size = [2, 2], mips = 2, mip.0.fill = 9 }}
texture.out = {{ format = 'rgba8unorm', size = [2, 2] }}
sampler.nearest = {{}}
step = [{{ draw = 'fullscreen', color = ['out'], {expectation} }}]"
        )
    };
    let wanted = || fails("mismatch").saying("`picture.mip1` that has no contents").not_saying("never written");
    let rows = [("golden", case("expect.out.golden = true"), wanted()), ("all", case("expect.out.all = 9"), wanted())];
    Suite::new().judge(&["--bless"], &rows);
}

#[test]
fn a_depth_that_is_cleared_to_one_has_been_written() {
    let case = |clear: &str| {
        format!(
            "texture.z = {{ format = 'depth32float', size = [2, 2] }}\nstep = [{{ draw = 'nothing', depth = 'z', {clear} expect.z.golden = true }}]"
        )
    };
    let rows =
        [("cleared", case("clear = true,"), passes()), ("blank", case(""), fails("mismatch").saying("never written"))];
    Suite::new().judge(&["--bless"], &rows);
}
