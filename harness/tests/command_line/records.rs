//! What the checked run records, against what the case lists.

use serde_json::json;

use crate::support::{Suite, Wanted, fails, passes, status};

/// Invocations 4 and 5 write past the end, on line 3 of the shader.
fn overrun(step: &str) -> String {
    format!(
        "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
    dst[id.x] = 1;
}}'''
buffer.dst.len = 4
[[step]]
dispatch = [6]
{step}
"
    )
}

fn listing(fields: &str) -> String {
    overrun(&format!("record = [{{ kind = 'out-of-bounds', {fields} }}]"))
}

fn wrong() -> Wanted {
    fails("record").at("checked", 1)
}

#[test]
fn a_record_must_be_listed_and_as_listed() {
    let clean = |fields| listing(fields).replace("dispatch = [6]", "dispatch = [4]\nexpect.dst.all = 1");
    let right =
        "line = 3, at = 'dst[id.x]', access = 'write', count = 2, index = 4, length = 4, invocation = [4, 0, 0]";
    let rows = [
        ("right", listing(right), passes().with("/records/0/count", 2)),
        (
            "unlisted",
            overrun("expect.dst.all = 1"),
            wrong()
                .saying("unexpected record")
                .saying("index 4, length 4")
                .saying("unlisted.toml:4")
                .saying("dst[id.x] = 1;")
                .saying("^")
                .with("/records/0/kind", "out-of-bounds")
                .with("/records/0/line", 3)
                .with("/records/0/invocation", json!([4, 0, 0])),
        ),
        ("missing", clean("line = 3"), wrong().saying("missing record").saying("missing.toml:10")),
        ("optional", clean("optional = true"), passes()),
        (
            "optional-but-wrong",
            listing("optional = true, count = 1") + "expect.dst.all = 1",
            wrong().saying("`count` is 2"),
        ),
        ("count", listing("count = 3"), wrong().saying("`count` is 2, but the case lists 3")),
        ("index", listing("index = 5"), wrong().saying("`index` is 4, but the case lists 5")),
        ("length", listing("length = 5"), wrong().saying("`length` is 4, but the case lists 5")),
        ("invocation", listing("invocation = [5, 0, 0]"), wrong().saying("`invocation` is [4, 0, 0]")),
        ("other-line", listing("line = 2"), wrong().saying("unexpected record")),
        ("other-text", listing("at = 'fn main'"), wrong().saying("unexpected record")),
        ("other-access", listing("access = 'read'"), wrong().saying("unexpected record")),
        ("record-wins-over-mismatch", overrun("expect.dst.all = 2"), wrong()),
        ("listed-but-mismatch", listing("count = 2") + "expect.dst.all = 2", fails("mismatch").at("checked", 1)),
        (
            "listed-for-another-step",
            listing("count = 2") + "[[step]]\ndispatch = [5]\ncompletes = true",
            fails("record").at("checked", 2).saying("step 2"),
        ),
    ];
    Suite::new().judge(&[], &rows).exits(1);
}

#[test]
fn without_its_check_a_listed_fault_is_skipped_and_other_cases_say_what_went_unchecked() {
    let suite = Suite::new();
    let rows = [
        ("lists", listing("count = 2"), status("skip").saying("out-of-bounds").before_any_run()),
        ("clean", overrun("expect.dst.all = 1").replace("[6]", "[4]"), passes()),
    ];
    let is_unchecked = |ended: &crate::support::Ended| {
        ended.test("clean")["unchecked"].as_array().unwrap().contains(&json!("out-of-bounds"))
    };
    assert!(is_unchecked(suite.judge(&["--checks", "none"], &rows).exits(0)));
    assert!(!is_unchecked(suite.run(&[]).exits(0).has("lists", passes())));
    // Switching a check off is the user's choice, and no shortcoming of the adapter.
    suite.run(&["--checks", "none", "--no-skips"]).exits(1).has("lists", status("fail")).has("clean", passes());
}

/// Barriers make the invocations fault from the highest down, so that each is the lowest so far
/// and takes an entry in the stream. That is several times what it holds, and the witnesses come last.
#[test]
fn the_witness_is_right_after_the_stream_overflows() {
    const SITES: u32 = 24;
    let reads: String = (0..SITES).map(|site| format!("sum += src[me + {}];\n", 100 + site)).collect();
    let record = |site| {
        let (line, index) = (7 + site, 100 + site);
        format!("{{ kind = 'out-of-bounds', line = {line}, count = 128, index = {index}, invocation = [0, 0, 0] }},\n")
    };
    let records: String = (0..SITES).map(record).collect();
    let case = format!(
        "checks = ['out-of-bounds']
shader.main.wgsl = '''
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(128) fn main(@builtin(local_invocation_index) me: u32) {{
var sum = 1u;
for (var turn = 0u; turn < 128; turn++) {{
if me == 127 - turn {{
{reads}}}
storageBarrier();
}}
dst[me] += sum;
}}'''
buffer.src.data = [9, 9]
buffer.dst = {{ len = 128, fill = 0 }}
[[step]]
dispatch = [1]
expect.dst.all = 1
record = [{records}]
"
    );
    Suite::new().judge(&[], &[("overflow", case, passes().with("/records/23/length", 2))]);
}

#[test]
fn a_failure_shows_the_first_prints_in_order() {
    let case = |invocations: u32, expected: u32| {
        format!(
            "shader.main.glsl = '''
#version 450
#extension GL_EXT_debug_printf : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Dst {{ uint dst[]; }};
void main() {{
    debugPrintfEXT(\"square %u.\", gl_GlobalInvocationID.x * gl_GlobalInvocationID.x);
    dst[gl_GlobalInvocationID.x] = 1;
}}'''
buffer.dst.len = 23
step = [{{ dispatch = [{invocations}], expect.dst.all = {expected} }}]
"
        )
    };
    let first = |wanted: Wanted| wanted.saying("line 6: square 0.").saying("square 361.").not_saying("square 400.");
    let rows = [
        ("right", case(23, 1), passes().not_saying("square")),
        ("mismatch", case(23, 2), first(fails("mismatch")).saying("and 3 more messages")),
        ("record", case(24, 1), first(wrong()).saying("and 4 more messages")),
    ];
    let ended = Suite::new().judge(&[], &rows);
    let message = ended.test("mismatch")["message"].as_str().unwrap();
    assert!((0..20).map(|id| message.find(&format!("square {}.", id * id)).unwrap()).is_sorted(), "{message}");
}

/// Each workgroup's shadow takes 48 KiB, so 8,192 of them need more than 256 MiB.
#[test]
fn past_the_limit_of_shadow_memory_only_the_first_workgroups_are_checked() {
    let case = |workgroups: u32, listed: &str| {
        format!(
            "checks = ['workgroup-race', 'out-of-bounds']
shader.main.glsl = '''
#version 450
layout(local_size_x = 2) in;
layout(binding = 0) buffer Dst {{ uint dst; }};
shared uint tile[4096];
void main() {{
    tile[0] = 7;
    barrier();
    if (gl_GlobalInvocationID.x == 0) dst = tile[0];
}}'''
buffer.dst = {{}}
step = [{{ dispatch = [{workgroups}], expect.dst.equals = 7, record = [{listed}] }}]
"
        )
    };
    const RACE: &str = "{ kind = 'workgroup-race', line = 6 }";
    const ONE_WRITER: &str = "if (gl_LocalInvocationIndex == 0) tile[0] = 7";
    const REASON: &str = "past the limits of its shadow memory";
    let in_storage = case(8192, "")
        .replace("'out-of-bounds'", "'storage-race'")
        .replace("tile[0] = 7", ONE_WRITER)
        .replace("x == 0) dst = tile[0]", "x < 2) dst = tile[0] + gl_GlobalInvocationID.x");
    let suite = Suite::new();
    let rows = [
        ("within", case(2, RACE), passes()),
        ("past", case(8192, "").replace("tile[0] = 7", ONE_WRITER), passes().with("/records", json!([]))),
        ("past-in-storage", in_storage, fails("record").saying("storage-race")),
        ("past-and-racing", case(8192, ""), fails("record").saying("workgroup-race")),
        ("past-and-listed", case(8192, RACE), status("skip").saying("workgroup-race").saying(REASON)),
    ];
    let ended = suite.judge(&[], &rows);
    let is_unchecked = |name, check| ended.test(name)["unchecked"].as_array().unwrap().contains(&json!(check));
    assert!(is_unchecked("past", "workgroup-race"));
    assert!(!is_unchecked("past", "out-of-bounds") && !is_unchecked("within", "workgroup-race"));
    suite.run(&["cases/past.toml"]).exits(0).prints(REASON).prints("only the first ");
    suite.run(&["--no-skips"]).exits(1).has("past", status("fail").saying(REASON)).has("within", passes());
}

#[test]
fn after_a_fatal_record_outputs_are_not_judged_and_later_steps_do_not_run() {
    let case = |end: u32, assertion: &str| {
        format!(
            "loop_limit = 50
shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
    dst[id.x] = 0;
    for (var i = 0; i < {end}; i++) {{ dst[0] += 1; }}
}}'''
buffer.dst.len = 1
step = [{{ dispatch = [1], {assertion} }}, {{ dispatch = [2], completes = true }}]
"
        )
    };
    const LISTED: &str = "record = [{ kind = 'runaway-loop', line = 4 }]";
    let only_the_loop = |wanted: Wanted| wanted.with("/records/0/kind", "runaway-loop").with("/records/1", json!(null));
    let rows = [
        ("ends", case(10, "expect.dst.all = 10"), fails("record").at("checked", 2).saying("out-of-bounds")),
        ("listed", case(100, LISTED).replace(", { dispatch = [2], completes = true }", ""), only_the_loop(passes())),
        ("unreached", case(100, LISTED), fails("invalid").saying("never reached")),
        ("unlisted", case(100, "expect.dst.all = 100"), only_the_loop(wrong())),
    ];
    Suite::new().judge(&[], &rows).exits(1);
}
