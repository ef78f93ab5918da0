//! What a module already has is shared, and what it already uses is left to it.

use std::collections::BTreeSet;

use shadecheck_instrument::{Check, Instrumented, Options, Slot};

use crate::support::{BUSY, FETCH, STORE, Shader, assemble, checked_with, disassemble, lines_with};

#[track_caller]
fn assert_nothing_is_declared_twice(words: &[u32]) {
    let listing = disassemble(words);
    // Structs and arrays carry layouts, so those are not shared.
    let is_shared = |declaration: &&str| {
        (declaration.starts_with("OpType") || declaration.starts_with("OpConstant"))
            && !["OpTypeStruct", "OpTypeRuntimeArray"].iter().any(|op| declaration.starts_with(op))
    };
    let mut seen = BTreeSet::new();
    for declaration in listing.lines().filter_map(|line| Some(line.split_once(" = ")?.1)).filter(is_shared) {
        assert!(seen.insert(declaration), "{declaration} is there twice:\n{listing}");
    }
    assert!(seen.contains("OpConstant %uint 1"));
}

#[test]
fn no_type_or_constant_is_declared_twice() {
    assert_nothing_is_declared_twice(&BUSY.checked().words);
}

#[test]
fn a_specialization_constant_is_not_taken_for_a_constant() {
    let shader =
        Shader { decorations: "OpDecorate %special SpecId 9", globals: "%special = OpSpecConstant %uint 2", ..STORE };
    let listing = disassemble(&shader.checked().words);
    let (id, _) = listing.lines().find_map(|line| line.split_once(" = OpSpecConstant ")).unwrap();
    assert_eq!(listing.split_whitespace().filter(|word| *word == id).count(), 2, "{listing}");
}

#[test]
fn the_modules_own_built_in_is_used_whether_signed_or_listed() {
    for (signed, interface) in [(false, "%id"), (true, "%id"), (false, "")] {
        let component = if signed { "%int" } else { "%uint" };
        let globals = format!(
            "%int = OpTypeInt 32 1
            %vector = OpTypeVector {component} 3
            %to_vector = OpTypePointer Input %vector
            %id = OpVariable %to_vector Input"
        );
        let decorations = "OpDecorate %id BuiltIn GlobalInvocationId";
        let words = Shader { interface, decorations, globals: &globals, ..STORE }.checked().words;
        assert_eq!(lines_with(&words, "BuiltIn GlobalInvocationId").len(), 1);
        assert_eq!(lines_with(&words, "OpEntryPoint")[0].matches("%gl_GlobalInvocationID").count(), 1);
    }
}

#[test]
fn the_record_buffer_takes_a_set_that_is_free() {
    let other = |set| format!("OpDecorate %other DescriptorSet {set}\nOpDecorate %other Binding 3");
    for (other_set, free) in [(0, 1), (1, 2), (2, 1)] {
        let globals = "%other = OpVariable %to_block StorageBuffer";
        let output = Shader { decorations: &other(other_set), globals, ..STORE }.checked();
        assert_eq!(output.table.record_buffer, Some(Slot { set: free, binding: 0 }));
        assert_eq!(lines_with(&output.words, &format!("DescriptorSet {free}")).len(), 1);
    }
}

#[test]
fn a_users_block_that_looks_like_the_record_buffer_is_not_shared() {
    let shader = Shader {
        decorations: "OpDecorate %wide ArrayStride 16\nOpDecorate %twin Block\nOpMemberDecorate %twin 0 Offset 16",
        globals: "%wide = OpTypeRuntimeArray %uint\n%twin = OpTypeStruct %wide",
        ..STORE
    };
    let words = shader.checked().words;
    assert_eq!((lines_with(&words, "OpTypeStruct").len(), lines_with(&words, "ArrayStride 4").len()), (3, 2));
}

/// `shader` as the vertex or the fragment stage, with every check.
fn checked_as(stage: &str, shader: Shader) -> Instrumented {
    let mode = if stage == "Fragment" { "OpExecutionMode %main OriginUpperLeft" } else { "" };
    let text = shader.text().replace("GLCompute", stage).replace("OpExecutionMode %main LocalSize 1 1 1", mode);
    checked_with(&assemble(&text, shader.minor), &Options::new(Check::defaults()))
}

#[test]
fn the_built_ins_and_types_of_a_vertex_or_fragment_shader_are_reused() {
    let stages = [
        ("Vertex", [("VertexIndex", "%int"), ("InstanceIndex", "%int")]),
        ("Vertex", [("VertexIndex", "%uint"), ("InstanceIndex", "%int")]),
        ("Fragment", [("FragCoord", "%vec4"), ("HelperInvocation", "%bool")]),
    ];
    for (stage, built_ins) in stages {
        let (mut decorations, mut globals) = (FETCH.decorations.to_owned(), FETCH.globals.to_owned());
        globals +=
            "\n%bool = OpTypeBool\n%int = OpTypeInt 32 1\n%float = OpTypeFloat 32\n%vec4 = OpTypeVector %float 4";
        for ty in ["bool", "int", "uint", "vec4"] {
            globals += &format!("\n%input_{ty} = OpTypePointer Input %{ty}");
        }
        for (name, ty) in built_ins {
            decorations += &format!("\nOpDecorate %{name} BuiltIn {name}");
            globals += &format!("\n%{name} = OpVariable %input_{} Input", &ty[1..]);
        }
        for interface in ["", &built_ins.map(|(name, _)| format!("%{name}")).join(" ")] {
            let words =
                checked_as(stage, Shader { interface, decorations: &decorations, globals: &globals, ..FETCH }).words;
            assert_nothing_is_declared_twice(&words);
            assert_eq!(lines_with(&words, " BuiltIn ").len(), built_ins.len(), "{}", disassemble(&words));
            let entry = lines_with(&words, "OpEntryPoint").concat();
            assert!(built_ins.iter().all(|(name, _)| entry.matches(name).count() == 1), "{entry}");
        }
    }
}

#[test]
fn the_record_buffer_of_a_vertex_or_fragment_shader_avoids_the_set_of_its_images() {
    let decorations = FETCH.decorations.replace("DescriptorSet 0", "DescriptorSet 1");
    for stage in ["Vertex", "Fragment"] {
        assert_eq!(checked_as(stage, FETCH).table.record_buffer, Some(Slot { set: 1, binding: 0 }));
        let output = checked_as(stage, Shader { decorations: &decorations, ..FETCH });
        assert_eq!(output.table.record_buffer, Some(Slot { set: 2, binding: 0 }));
        assert_eq!(lines_with(&output.words, "DescriptorSet 2").len(), 1);
    }
}
