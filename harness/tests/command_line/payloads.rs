//! What a task stage hands to its mesh stage: parts that are unset, and stages that disagree.

use crate::scenes::{TASK, edited, where_it_runs};
use crate::support::{Suite, Wanted, fails, passes};

const GLSL_MESH: &str = "stage = 'mesh'
glsl = '''
#version 460
#extension GL_EXT_mesh_shader : require
layout(points, max_vertices = 1, max_primitives = 1) out;
layout(binding = 0) buffer Seen { uint seen; };
struct Pair { uint first; uint second; };
taskPayloadSharedEXT Pair pair;
void main() { SetMeshOutputsEXT(0, 0); seen = pair.second; }'''";

const WGSL_MESH: &str = "wgsl = '''
enable wgpu_mesh_shader;
struct Vertex { @builtin(position) position: vec4f }
struct Primitive { @builtin(triangle_indices) corners: vec3u }
struct Mesh {
    @builtin(vertices) vertices: array<Vertex, 3>,
    @builtin(primitives) primitives: array<Primitive, 1>,
    @builtin(vertex_count) vertex_count: u32,
    @builtin(primitive_count) primitive_count: u32,
}
struct Pair { first: u32, second: u32 }
var<workgroup> made: Mesh;
var<task_payload> pair: Pair;
@group(0) @binding(0) var<storage, read_write> seen: u32;
@mesh(made) @payload(pair) @workgroup_size(2) fn build() { seen = pair.second; }'''";

/// A task stage that does `work`, and a mesh stage that has to find 2 in the second of a pair.
fn launching(work: &str, mesh: &str) -> String {
    format!(
        "buffer.seen = {{}}
step = [{{ draw.mesh = [1], expect.seen.equals = 2 }}]
[shader.launch]
stage = 'task'
glsl = '''
#version 460
#extension GL_EXT_mesh_shader : require
struct Pair {{ uint first; uint second; }};
taskPayloadSharedEXT Pair pair;
void main() {{ {work} EmitMeshTasksEXT(1, 1, 1); }}'''
[shader.build]
{mesh}"
    )
}

const BOTH: &str = "pair.first = 1; pair.second = 2;";

fn is_unset() -> Wanted {
    where_it_runs(fails("record").with("/records/0/kind", "uninitialized-read"))
}

#[test]
fn an_unset_payload_is_a_fault_only_where_it_is_used() {
    let slang = include_str!("../../../cases/meshes/unset-payload-slang.toml").split("record =").next().unwrap();
    let is_unchecked = || where_it_runs(passes().with("/unchecked/0", "uninitialized-read"));
    let filled = "for (uint i = 0; i < 64; i++) own.labels[i] = 7;";
    let unused = edited(&edited(slang, "own.labels[0] = 7;", ""), "taken.labels[id.x]", "7");
    let half_written = edited(TASK, "column = id.x;", "if id.x == 1 { column = 1; }");
    let rows = [
        ("used", slang.to_owned(), is_unset()),
        ("wide", edited(slang, "uint labels", "uint64_t labels"), is_unset()),
        ("narrow", edited(slang, "uint labels", "uint16_t labels"), is_unchecked()),
        ("large", edited(&edited(slang, "labels[2]", "labels[64]"), "own.labels[0] = 7;", filled), is_unchecked()),
        ("unused", unused, where_it_runs(passes())),
        ("not-zeroed", format!("shader.main.zero_workgroup_memory = false\n{half_written}"), is_unset()),
        ("zeroed", half_written, where_it_runs(passes())),
        ("set-for-wgsl", launching(BOTH, WGSL_MESH), where_it_runs(passes())),
        ("unset-for-wgsl", launching("pair.first = 2;", WGSL_MESH), is_unset()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn stages_that_disagree_on_the_payload_are_never_run() {
    let shorter = launching(BOTH, &edited(GLSL_MESH, "uint first; ", ""));
    let rows = [
        ("shorter", shorter, fails("invalid").saying("of 4 bytes, but the task stage gives 8")),
        ("none", launching("", GLSL_MESH), fails("invalid").saying("the task stage gives none")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn members_that_the_optimiser_drops_are_no_false_pass() {
    let reads_both = edited(GLSL_MESH, "= pair.second", "= pair.first * pair.second");
    let rows = [
        ("all-used", launching(BOTH, &reads_both), where_it_runs(passes())),
        ("same-dropped", launching("pair.second = 2;", GLSL_MESH), where_it_runs(passes())),
        ("one-dropped", launching(BOTH, GLSL_MESH), where_it_runs(fails("compile").saying("no longer agree"))),
        ("each-another", launching("pair.first = 2;", GLSL_MESH), is_unset()),
    ];
    Suite::new().judge(&["--optimize", "size"], &rows);
}
