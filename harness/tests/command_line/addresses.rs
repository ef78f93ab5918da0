//! Accesses through an address that lie inside a buffer, and are faults all the same.

use crate::support::{Suite, passes, records};

fn case(alignment: u32, body: &str, offset: u32) -> String {
    format!(
        "shader.main.args = ['--target-env', 'vulkan1.2']
shader.main.glsl = '''
#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference, buffer_reference_align = {alignment}) buffer Row {{ uint head; uint rest[]; }};
layout(push_constant) uniform Push {{ Row a; Row b; }};
void main() {{ uint apart = uvec2(b).x - uvec2(a).x; {body} }}'''
buffer = {{ a = {{ type = 'u32', len = 8, fill = 0 }}, b = {{ type = 'u32', len = 8, fill = 0 }} }}
step = [{{ dispatch = [1], push = {{ a = {{ address_of = 'a', offset = {offset} }}, b.address_of = 'b' }}, completes = true }}]"
    )
}

#[test]
fn an_access_must_have_the_alignment_that_its_pointer_promises() {
    let misaligned = || records("address-out-of-bounds").saying("promises an alignment of 16");
    let rows = [
        ("write", case(16, "a.head = 1;", 8), misaligned()),
        ("read", case(16, "b.head = a.head;", 8), misaligned()),
        ("aligned", case(16, "a.head = 1; a.rest[1] = 2;", 16), passes()),
        ("less-promised", case(8, "a.head = 1;", 8), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn an_index_may_not_lead_into_another_buffer() {
    let from_the_lower = "if (int(apart) > 0) a.rest[apart / 4] = 1; else b.rest[-apart / 4] = 1;";
    let rows = [("stray", case(4, from_the_lower, 0), records("address-out-of-bounds").saying("into another buffer"))];
    Suite::new().judge(&[], &rows);
}
