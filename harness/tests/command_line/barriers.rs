//! What a barrier orders, and when invocations have met at one.

use serde_json::json;

use crate::support::{Suite, passes, records};

fn case(body: &str) -> String {
    format!(
        "shader.main.glsl = '''
#version 450
#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#define WAIT(scope, memory, way) controlBarrier(gl_ScopeWorkgroup, gl_Scope##scope, gl_StorageSemantics##memory, gl_Semantics##way)
#define FENCE memoryBarrier(gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease)
layout(local_size_x = 128) in;
layout(binding = 0) buffer Dst {{ uint of_groups[2][128]; }};
#define dst of_groups[gl_WorkGroupID.x]
shared uint ring[128];
void meet() {{ barrier(); }}
void meet_twice() {{ meet(); meet(); }}
void main() {{ uint i = gl_LocalInvocationIndex; {body} }}'''
buffer.of_groups.fill = 70
step = [{{ dispatch = [2], completes = true }}]"
    )
}

#[test]
fn a_barrier_orders_only_what_it_releases_and_acquires_within_its_scope() {
    let exchange = |between: &str, other: &str| case(&format!("ring[i] = i; {between}; dst[i] = ring[{other}];"));
    let far = |between: &str| exchange(between, "127 - i");
    let buffers_only = "WAIT(Workgroup, Buffer, AcquireRelease)";
    let race = || records("workgroup-race");
    let rows = [
        ("whole", far("WAIT(Workgroup, Shared, AcquireRelease)"), passes()),
        ("narrow", far("WAIT(Subgroup, Shared, AcquireRelease)"), race()),
        ("narrow-and-near", exchange("WAIT(Subgroup, Shared, AcquireRelease)", "i ^ 1"), passes()),
        ("acquire", far("WAIT(Workgroup, Shared, Acquire)"), race()),
        ("release", far("WAIT(Workgroup, Shared, Release)"), race()),
        ("halves", far("WAIT(Workgroup, Shared, Release); WAIT(Workgroup, Shared, Acquire)"), passes()),
        ("fenced", far(&format!("FENCE; {buffers_only}")), passes()),
        ("fenced-in-a-branch", far(&format!("if (dst[0] < 200) FENCE; {buffers_only}")), passes()),
        ("fenced-by-some", far(&format!("if (i < 127) FENCE; {buffers_only}")), race()),
        ("fenced-by-none", far(&format!("if (dst[0] > 200) FENCE; {buffers_only}")), race()),
        ("written-after", far(&format!("FENCE; ring[i] = 1; {buffers_only}")), race()),
        (
            "fenced-by-some-beside-a-subgroup",
            far(&format!("subgroupMemoryBarrierShared(); if (i == 0) FENCE; {buffers_only}")),
            passes().with("/unchecked", json!(["workgroup-race"])),
        ),
        (
            "acquired-elsewhere",
            case("ring[i] = i; WAIT(Workgroup, Shared, Release); dst[i] = ring[127 - i]; FENCE;"),
            passes().with("/unchecked", json!(["workgroup-race"])),
        ),
        ("fenced-too-late", far(&format!("{buffers_only}; FENCE")), race()),
        ("fenced-earlier", far(&format!("FENCE; {buffers_only}; ring[i ^ 64] = 0; {buffers_only}")), race()),
    ];
    Suite::new().judge(&[], &rows);
}

/// Two workgroups of 16, each with its own `a` and `b`, and its own row of `image`.
fn in_storage(body: &str) -> String {
    format!(
        "allow_unused = true
shader.main.glsl = '''
#version 450
layout(local_size_x = 16) in;
layout(binding = 0) coherent buffer Data {{ uint zero; uint all[2][2][16]; }};
layout(binding = 1, r32ui) coherent uniform uimage2D image;
#define a all[gl_WorkGroupID.x][0]
#define b all[gl_WorkGroupID.x][1]
#define TEXEL(column) image, ivec2(column, gl_WorkGroupID.x)
#define FENCE memoryBarrierBuffer()
void fence() {{ FENCE; }}
void main() {{ uint i = gl_LocalInvocationIndex; {body} }}'''
buffer.Data.fill = 0
texture.image = {{ format = 'r32uint', size = [16, 2], fill = 0 }}
step = [{{ dispatch = [2], completes = true }}]"
    )
}

#[test]
fn a_fence_releases_only_what_its_own_invocation_did_before_it() {
    let race = || records("storage-race");
    let then_reading = |before: &str| in_storage(&format!("{before}; barrier(); b[i] = a[15 - i];"));
    let rows = [
        ("all", then_reading("a[i] = i; FENCE"), passes().with("/unchecked", json!([]))),
        ("in-a-helper", then_reading("a[i] = i; fence()"), passes()),
        ("the-only-writer", then_reading("if (i == 3) { a[0] = 1; FENCE; }"), passes()),
        ("another-write-after", then_reading("a[i] = i; FENCE; b[i] = 1"), passes()),
        ("each-turn", then_reading("for (uint n = 0; n < 3 + zero; n++) { a[i] = n; FENCE; }"), passes()),
        ("a-round-later", then_reading("a[i] = i; if (i < 4) FENCE; barrier(); if (i >= 4) FENCE"), passes()),
        ("the-leader", then_reading("a[i] = i; if (i == 0) FENCE"), race()),
        ("never", then_reading("a[i] = i; if (zero == 1) fence()"), race()),
        ("write-after", then_reading("b[i] = 1; FENCE; a[i] = i"), race()),
        ("last-turn", then_reading("for (uint n = 0; n < 3 + zero; n++) { FENCE; a[i] = n; }"), race()),
        ("two-rounds-ago", then_reading("a[i] = i; if (i > 0) FENCE; barrier(); if (i > 0) FENCE"), race()),
        (
            "read-for-a-choice",
            in_storage("uint v = 1; b[i] = mix(0u, a[15 - i], i > 0); FENCE; b[i] += v; barrier(); a[i] = 1;"),
            passes(),
        ),
        ("read-then-write", in_storage("b[i] = a[15 - i]; if (i == 0) FENCE; barrier(); a[i] = 1;"), race()),
        ("write-then-write", in_storage("a[15 - i] = 1; if (i == 0) FENCE; barrier(); a[i] = 2;"), race()),
        (
            "an-ordered-value-first",
            in_storage("a[15 - i] = 5; FENCE; barrier(); a[15 - i] = 1; if (i == 0) FENCE; barrier(); a[i] = 1;"),
            passes(),
        ),
        (
            "large",
            in_storage("if (gl_WorkGroupID.y > 0) return; for (uint n = 0; n < 20; n++) { FENCE; b[i] = n; barrier(); } a[i] = a[15 - i];")
                .replace("dispatch = [2]", "dispatch = [2, 65535]"),
            race(),
        ),
        ("one-value-twice", in_storage("a[15 - i] = 1; if (i == 0) FENCE; barrier(); a[i] = 1;"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_fence_for_buffers_orders_no_texture_nor_the_reverse() {
    let (store, load) = ("imageStore(TEXEL(i), uvec4(i))", "imageLoad(TEXEL(15 - i)).x");
    let texture = |fence: &str| in_storage(&format!("{store}; {fence}(); barrier(); b[i] = {load};"));
    let buffer = |fence: &str| in_storage(&format!("{store}; a[i] = i; {fence}(); barrier(); b[i] = a[15 - i];"));
    let both = in_storage(&format!("{store}; a[i] = i; FENCE; barrier(); b[i] = a[15 - i] + {load};"));
    let rows = [
        ("texture", texture("memoryBarrierImage"), passes().with("/unchecked", json!([]))),
        ("texture-by-buffer", texture("memoryBarrierBuffer"), records("storage-race")),
        ("buffer", buffer("memoryBarrierBuffer"), passes().with("/unchecked", json!([]))),
        ("buffer-by-image", buffer("memoryBarrierImage"), records("storage-race")),
        ("both", both, passes().with("/unchecked", json!(["storage-race"]))),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_race_is_found_after_many_subgroup_barriers() {
    let many =
        "for (uint n = 0; n < 70; n++) { ring[i] = n; subgroupBarrier(); dst[i] = ring[i ^ 1]; subgroupBarrier(); }";
    let rows = [
        ("ordered", case(many), passes()),
        ("racing", case(&format!("{many} ring[i] = 0; dst[i] = ring[i ^ 1];")), records("workgroup-race")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn invocations_must_reach_a_helpers_barrier_by_the_same_calls() {
    let rows = [
        ("apart", case("if (i < 64) meet(); else meet();"), records("divergent-barrier")),
        ("apart-above", case("if (i < 64) meet_twice(); else meet_twice();"), records("divergent-barrier")),
        ("together", case("if (gl_WorkGroupID.x == 0) meet_twice(); else meet(); meet();"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn invocations_must_reach_a_barrier_in_the_same_iteration() {
    let turns = |wait: &str| case(&format!("for (uint n = 0; n < 4; n++) {{ {wait} }}"));
    let rows = [
        ("apart", turns("if (n == i % 2) barrier();"), records("divergent-barrier")),
        ("equal-sums", turns("if ((n % 3 == 0) == (i == 0)) barrier();"), records("divergent-barrier")),
        ("apart-in-a-helper", turns("if (n == i % 2) meet();"), records("divergent-barrier")),
        ("together", turns("if (n == gl_WorkGroupID.x) meet(); if (n % 2 == 0) barrier();"), passes()),
        // Each subgroup has the same longest loop, or lavapipe 22 would never finish the later ones.
        ("then-uneven", case("for (uint n = 0; n < 2 + i % 4; n++) { if (n == 1) barrier(); } barrier();"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_subgroup_barrier_in_a_branch_orders_only_the_lanes_that_take_it() {
    let exchange =
        |body: &str| case(&format!("uint lane = i % 4; subgroupBarrier(); if (lane == 0) ring[i] = 1; {body}"));
    let (wait, read) = ("subgroupBarrier();", "dst[i] = ring[i - lane];");
    let rows = [
        ("met", exchange(&format!("if (lane < 2) {{ {wait} {read} }}")), passes()),
        ("apart", exchange(&format!("if (lane < 2) {wait} else {{ {wait} {read} }}")), records("workgroup-race")),
        ("handed-on", exchange(&format!("if (lane < 2) {wait} if (lane > 0) {{ {wait} {read} }}")), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_subgroup_barrier_does_not_order_the_reads_of_other_subgroups() {
    let writing = |who: &str| {
        case(&format!(
            "if (i == 0) ring[0] = 1; barrier(); dst[i] = ring[0]; subgroupBarrier(); if (i == {who}) ring[0] = 2;"
        ))
    };
    let rows = ["0", "64", "127"].map(|who| (who, writing(who), records("workgroup-race")));
    Suite::new().judge(&[], &rows);
}
