//! The counts of a mesh or a task stage are its first invocation's.

use crate::scenes::where_it_runs;
use crate::support::{Suite, passes, records};

fn case(launch: &str, vertices: &str) -> String {
    format!(
        "shader.task = {{ stage = 'task', glsl = '''
#version 460
#extension GL_EXT_mesh_shader : require
layout(local_size_x = 2) in;
void main() {{ uint i = gl_LocalInvocationIndex; EmitMeshTasksEXT({launch}, 1, 1); }}''' }}
shader.mesh = {{ stage = 'mesh', glsl = '''
#version 460
#extension GL_EXT_mesh_shader : require
layout(local_size_x = 2) in;
layout(points, max_vertices = 2, max_primitives = 1) out;
void main() {{
    uint i = gl_LocalInvocationIndex;
    SetMeshOutputsEXT({vertices}, 0);
    gl_MeshVerticesEXT[i].gl_Position = vec4(0);
}}''' }}
texture.depths = {{ format = 'depth32float', size = [1, 1] }}
step = [{{ draw.mesh = [1], depth = 'depths', completes = true }}]"
    )
}

#[test]
fn only_the_first_invocations_counts_are_checked_and_hold() {
    let rows = [
        ("others-set-too-many", case("1", "2 + i"), passes()),
        ("first-sets-too-many", case("1", "3 - i"), records("out-of-bounds")),
        ("first-sets-too-few", case("1", "1 + i"), records("out-of-bounds").with("/records/0/length", 1)),
        ("others-launch-too-many", case("1 + i * 0x7fffffff", "2"), passes()),
        ("first-launches-too-many", case("0x7fffffff - i * 0x7ffffffe", "2"), records("out-of-bounds")),
    ];
    Suite::new().judge(&[], &rows.map(|(name, case, wanted)| (name, case, where_it_runs(wanted))));
}
