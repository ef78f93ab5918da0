//! Each reference and tolerance holds at its bound and fails just outside it.

use crate::support::{Suite, Wanted, copy, fails, passes};

fn differs() -> Wanted {
    fails("mismatch").with("/step", 1)
}

const BODIES: &str = "shader.main.wgsl = '''
struct Body { position: vec3f, mass: u32 }
@group(0) @binding(0) var<storage, read_write> bodies: array<Body>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
    bodies[id.x] = Body(vec3f(1.0, 2.0, 3.0), id.x);
}'''
buffer.bodies.len = 2
[[step]]
";

#[test]
fn a_mismatch_names_the_value_its_bits_and_its_distance() {
    let one = |expectation| copy("u32", "[1]", expectation);
    let rows = [
        (
            "path",
            format!("{BODIES}dispatch = [2]\nexpect.bodies.equals = [{{}}, {{ position = [1, 2.0000005, 3] }}]"),
            differs()
                .saying("1 of 3 values differs")
                .saying("bodies[1].position.y")
                .saying("(0x40000002), got 2.0 (0x40000000): 2 ulp")
                .saying("path.toml:10"),
        ),
        (
            "unwritten",
            format!("{BODIES}dispatch = [1]\nexpect.bodies.equals = [{{ mass = 0 }}, {{ mass = 0 }}]"),
            differs().saying("bodies[1].mass").saying("never written").not_saying("bodies[0]"),
        ),
        ("integer", one("expect.dst.equals = [26]"), differs().saying("26 (0x0000001a)").saying("off by 25")),
        ("nothing-to-check", one("expect.dst.all = 2"), differs().with("/run", "plain")),
        ("plain", format!("checks = []\n{}", one("expect.dst.all = 2")), differs().with("/run", "plain")),
        (
            "second-step",
            one("expect.dst.all = 1\n[[step]]\ndispatch = [1]\nexpect.dst.all = 2")
                .replace("dst[id.x]", "dst[src[0] - 1]"),
            fails("mismatch").at("checked", 2).saying("after step 2"),
        ),
        ("two-targets", one("expect.dst.all = 2\nexpect.src.all = 3"), differs().saying("dst[0]").saying("src[0]")),
        (
            "many",
            copy("u32", &format!("{:?}", [1; 100]), "expect.dst.all = 0"),
            differs().saying("100 of 100 values differ").saying("more").not_saying("dst[99]"),
        ),
    ];
    Suite::new().judge(&[], &rows).exits(1).prints("FAIL path").prints("bodies[1].position.y");
}

#[test]
fn each_kind_of_reference_tells_right_from_wrong() {
    let suite = Suite::new();
    suite.write("cases/right.bin", [1u32, 2, 3].map(u32::to_le_bytes).concat());
    suite.write("cases/wrong.bin", [1u32, 2, 4].map(u32::to_le_bytes).concat());
    let case = |expectation| copy("u32", "[1, 2, 3]", expectation);
    let unwritten = |expectation| case(expectation).replace("dst.len = 3", "dst.len = 5");
    let rows = [
        ("equals", case("expect.dst.equals = [1, 2, 3]"), passes()),
        ("equals-not", case("expect.dst.equals = [1, 2, 4]"), differs().saying("dst[2]")),
        ("any", case("expect.dst.equals = [1, 'any', 3]"), passes()),
        ("any-not", case("expect.dst.equals = ['any', 'any', 4]"), differs().saying("dst[2]")),
        ("all", copy("u32", "[5, 5]", "expect.dst.all = 5"), passes()),
        ("all-not", copy("u32", "[5, 6]", "expect.dst.all = 5"), differs().saying("dst[1]")),
        ("part", case("expect.'dst[1..2]'.all = 2"), passes()),
        ("part-not", case("expect.'dst[1..3]'.all = 2"), differs().saying("dst[2]")),
        ("same-as", case("expect.dst.same_as = 'src'"), passes()),
        ("same-as-not", case("expect.'dst[0..2]'.same_as = 'src[1..3]'"), differs().saying("2 of 2")),
        ("same-as-unwritten", unwritten("expect.'dst[3..4]'.same_as = 'dst[4..5]'"), differs().saying("never written")),
        ("unchanged", unwritten("expect.'dst[3..5]'.unchanged = true"), passes()),
        ("unchanged-not", unwritten("expect.'dst[2..5]'.unchanged = true"), differs().saying("dst[2]")),
        ("unchanged-since-step", case("[[step]]\ndispatch = [3]\nexpect.dst.unchanged = true"), passes()),
        ("file", case("expect.dst.file = 'right.bin'"), passes()),
        ("file-not", case("expect.dst.file = 'wrong.bin'"), differs().saying("dst[2]")),
        ("type", copy("f32", "[1.0]", "expect.dst = { type = 'u32', all = 0x3f800000 }"), passes()),
        ("type-not", copy("f32", "[1.0]", "expect.dst = { type = 'u32', all = 1 }"), differs()),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn a_tolerance_holds_at_its_bound_and_no_further() {
    let case = |actual: &str, keys: &str| copy("f32", &format!("[{actual}]"), &format!("expect.dst = {{ {keys} }}"));
    let (ulp, abs, rel) = ("all = 1, within.ulp = 2", "all = 1, within.abs = 0.5", "all = 4, within.rel = 0.25");
    let rows = [
        ("exact-not", case("'bits:0x3f800001'", "all = 1"), differs().saying("1 ulp")),
        ("ulp", case("'bits:0x3f800002'", ulp), passes()),
        ("ulp-not", case("'bits:0x3f800003'", ulp), differs().saying("within 2 ulp").saying("3 ulp")),
        ("abs", case("1.5", abs), passes()),
        ("abs-not", case("'bits:0x3fc00001'", abs), differs().saying("within 0.5")),
        ("rel", case("3", rel), passes()),
        ("rel-not", case("'bits:0x40a00001'", rel), differs().saying("0.25 relative")),
        ("one-bound-suffices", case("1.5", "all = 1, within = { ulp = 0, abs = 0.5 }"), passes()),
        ("zeros", case("-0.0", "all = 0.0"), passes()),
        ("zeros-as-bits", case("-0.0", "all = 0.0, bits = true"), differs().saying("0x80000000")),
        ("nan", case("'bits:0xffc00123'", "all = nan"), passes()),
        ("nan-is-near-nothing", case("nan", "all = 1, within.abs = 1e300"), differs()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn unordered_compares_as_a_multiset() {
    let case = |data, keys: &str| copy("i32", data, &format!("expect.dst = {{ unordered = true, {keys} }}"));
    // Both expected pairs are near the first actual one, and only the first is near the second.
    let pairs = |second: &str| {
        copy("vec2i", &format!("[[1, 1], {second}]"), "expect.dst.unordered = true\nexpect.dst.within.abs = 1")
            .replace("len = 4", "len = 2")
            .replace("dispatch = [4]", "dispatch = [2]\nexpect.dst.equals = [[1, 1], [2, 0]]")
    };
    let rows = [
        ("permuted", case("[3, 1, 2]", "equals = [1, 2, 3]"), passes()),
        (
            "other-counts",
            case("[1, 1, 2]", "equals = [1, 2, 2]"),
            differs().saying("nothing in dst is 2").saying("is 1: not expected"),
        ),
        ("first-fit-is-wrong", case("[2, 0]", "equals = [1, 3], within.abs = 1"), passes()),
        ("any-must-wait", case("[1, 2]", "equals = ['any', 1]"), passes()),
        ("one-value-for-two", case("[2, 9]", "equals = [1, 3], within.abs = 1"), differs().saying("is 9")),
        ("nearest-fit-is-wrong", pairs("[2, 2]"), passes()),
        ("no-pairing", pairs("[3, 3]"), differs().saying("1 of 2")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_tolerance_leaves_integers_exact_beside_floats() {
    let case = |expectation: &str| {
        format!(
            "shader.main.wgsl = '''
struct Hit {{ id: u32, distance: f32 }}
@group(0) @binding(0) var<storage, read_write> hit: Hit;
@compute @workgroup_size(1) fn main() {{ hit = Hit(7, 2.5); }}'''
buffer.hit = {{}}
step = [{{ dispatch = [1], expect.{expectation}, within.abs = 1 }} }}]"
        )
    };
    let rows = [
        ("near-float", case("hit = { equals = { id = 7, distance = 3 }"), passes()),
        ("near-integer", case("hit = { equals = { id = 8, distance = 2.5 }"), fails("mismatch").saying("hit.id")),
        ("integer-alone", case("'hit.id' = { equals = 8"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn same_as_refuses_an_unwritten_array_behind_a_written_header() {
    let case = |more: &str| {
        format!(
            "shader.main.wgsl = '''
struct List {{ count: u32, items: array<u32> }}
@group(0) @binding(0) var<storage, read_write> a: List;
@group(0) @binding(1) var<storage, read_write> b: List;
@compute @workgroup_size(1) fn main() {{ a.count = 1; b.count = 1; {more} }}'''
buffer.a.len = 2
buffer.b.len = 2
step = [{{ dispatch = [1], expect.a.same_as = 'b' }}]"
        )
    };
    let rows = [
        ("header", case(""), fails("mismatch").saying("never written")),
        ("one-item", case("a.items[0] = 5; b.items[0] = 5;"), fails("mismatch").saying("`b.items[1]` was never")),
        ("all", case("for (var i = 0; i < 2; i++) { a.items[i] = 5; b.items[i] = 5; }"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn an_ordering_or_an_overall_bound_fails_just_past_its_edge() {
    let case = |expectation: &str| copy("i32", "[-1, 5]", &format!("expect.dst = {{ {expectation} }}"));
    let unwritten = "allow_unused = true\nbuffer.b = { type = 'u32', len = 1 }
step = [{ idle = true, expect.b = { all = 0, is = 'greater' } }]";
    let rows = [
        ("less", case("equals = [0, 5], is = 'less'"), fails("mismatch")),
        ("at-most", case("equals = [-2, 5], is = 'at-most'"), fails("mismatch")),
        ("greater", case("all = -1, is = 'greater'"), fails("mismatch")),
        ("at-least", case("all = 0, is = 'at-least'"), fails("mismatch")),
        ("different", case("all = 5, is = 'different'"), fails("mismatch")),
        ("rmse", case("equals = [1, 7], within.rmse = 1.99"), fails("mismatch")),
        (
            "histogram",
            case("type = 'u8', equals = [255, 255, 255, 255, 6, 0, 0, 0], within.histogram = 0"),
            fails("mismatch"),
        ),
        ("unwritten", unwritten.to_owned(), fails("mismatch").saying("never written")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_large_buffer_is_compared_in_every_piece() {
    // A header, and a stride that no piece is a multiple of.
    let case = |changed: u32, expectation: &str| {
        format!(
            "shader.main.wgsl = '''
struct Item {{ a: f32, b: u32, c: f32 }}
struct All {{ count: u32, items: array<Item> }}
@group(0) @binding(0) var<storage, read_write> all: All;
@compute @workgroup_size(1) fn main() {{ all.items[{changed}].c = 4; }}'''
buffer.all = {{ data.count = 9, len = 500_000, fill = {{ a = 1, b = 2, c = 3 }} }}
step = [{{ dispatch = [1], expect.all = {{ {expectation} }} }}]"
        )
    };
    let one_differs = |index: u32, of: u32| {
        fails("mismatch")
            .saying(&format!("1 of {of} values"))
            .with("/differences/0/at", format!("all.items[{index}].c"))
    };
    let twins = |contents: &str| {
        format!(
            "buffer.a = {{ type = 'u32', len = 600_000{contents} }}\nbuffer.b = {{ type = 'u32', len = 600_000{contents} }}
allow_unused = true\nstep = [{{ idle = true, expect.a.same_as = 'b' }}]"
        )
    };
    let rows = [
        ("last", case(499_999, "all = { a = 1, b = 2, c = 3 }"), one_differs(499_999, 1_500_000)),
        ("edge", case(174_762, "all = { a = 1, c = 3 }"), one_differs(174_762, 1_000_000)),
        ("before-edge", case(174_761, "unchanged = true"), one_differs(174_761, 1_500_001)),
        ("left-out", case(300_000, "all = { a = 1, b = 2 }"), passes()),
        ("within", case(300_000, "all = { a = 1, b = 2, c = 3 }, within.abs = 1"), passes()),
        ("outside", case(300_000, "all = { a = 1, b = 2, c = 3 }, within.abs = 0.9"), one_differs(300_000, 1_500_000)),
        ("same", twins(", series = {}"), passes()),
        ("both-unwritten", twins(""), fails("mismatch").saying("never written")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_large_buffer_is_judged_as_a_small_one_is() {
    // In the second piece, with a range that starts inside a word.
    let bytes = "buffer.d = { type = 'u8', len = 3000000, fill = 239 }\nallow_unused = true
step = [{ idle = true, expect.'d[1..]' = { all = 0, is = 'greater' } }]";
    let one_wrong = |len: u32, at: u32| {
        format!(
            "shader.main.wgsl = '''struct D {{ v: array<f32> }} @group(0) @binding(0) var<storage, read_write> d: D;
@compute @workgroup_size(1) fn main() {{ d.v[{at}] = 2.01; }}'''
buffer.d = {{ len = {len}, fill = 2.0001 }}\nstep = [{{ dispatch = [1], expect.d = {{ all = 2, within.abs = 0.001 }} }}]"
        )
    };
    let row = |name, len, at| {
        let wanted =
            fails("mismatch").saying(&format!("1 of {len} values")).with("/differences/0/at", format!("d[{at}]"));
        (name, one_wrong(len, at), wanted)
    };
    let rows = [
        ("bytes", bytes.to_owned(), passes()),
        row("small", 9, 5),
        row("before-an-edge", 1_100_000, 524_287),
        row("after-an-edge", 1_100_000, 524_288),
        row("last", 1_100_000, 1_099_999),
    ];
    Suite::new().judge(&[], &rows);
}

/// Small targets come back with their step's commands, and must not be mistaken for a later state or another part.
#[test]
fn a_target_is_read_as_its_own_step_left_it() {
    let case = |len: usize, later_step: &str, later: u32| {
        let parts = (1..=20).map(|at| format!("expect.'bytes[{at}..{}]'.equals = [{at}, {}]\n", at + 2, at + 1));
        format!(
            "shader.main.wgsl = '''@group(0) @binding(0) var<storage, read_write> counts: array<u32>;
@group(0) @binding(1) var<storage> twos: array<u32>;
@group(0) @binding(2) var<storage> bytes: array<u32>;
@compute @workgroup_size(1) fn main() {{ for (var i = 0; i < {len}; i++) {{ counts[i] += twos[i] / 2; }} }}'''
buffer.counts = {{ len = {len}, fill = 0 }}\nbuffer.twos = {{ type = 'u32', len = {len}, fill = 2 }}
buffer.bytes = {{ type = 'u8', len = 23, series.start = 0 }}
[[step]]\ndispatch = [1]\nexpect.counts.all = 1\n{}
[[step]]\n{later_step}\nexpect.counts.all = {later}",
            parts.collect::<String>()
        )
    };
    const COPY: &str = "copy = { from = 'twos', to = 'counts' }";
    let stale = || fails("mismatch").with("/step", 2);
    let rows = [
        ("dispatched", case(3, "dispatch = [1]", 2), passes()),
        ("dispatched-stale", case(3, "dispatch = [1]", 1), stale()),
        ("copied", case(3, COPY, 2), passes()),
        ("copied-stale", case(3, COPY, 1), stale()),
        ("large", case(4097, COPY, 2), passes()),
    ];
    for arguments in [&[][..], &["--checks", "none"], &["--checks", "none", "--native"]] {
        Suite::new().judge(arguments, &rows);
    }
}
