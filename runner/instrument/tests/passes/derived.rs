//! Capabilities, extensions and interfaces follow from the code that the passes leave.

use shadecheck_instrument::Flags;

use crate::support::{STORE, Shader, assemble, checked, lines_with};

const STORAGE_CLASS: &str = "SPV_KHR_storage_buffer_storage_class";

#[test]
fn the_storage_class_extension_is_declared_once_and_only_before_1_3() {
    let declared = format!("OpExtension \"{STORAGE_CLASS}\"");
    for (minor, capabilities, count) in [(0, "", 1), (0, &*declared, 1), (3, "", 0), (4, "", 0)] {
        let output = Shader { minor, capabilities, ..STORE }.checked();
        assert_eq!(lines_with(&output.words, STORAGE_CLASS).len(), count, "SPIR-V 1.{minor}");
        assert_eq!(output.table.flags.extensions, vec![STORAGE_CLASS; count]);
        assert_eq!(output.table.flags.spirv_version, format!("1.{minor}"));
        assert_eq!(output.table.flags.capabilities, ["Shader"]);
        assert_eq!(output.table.flags, Flags::of(&output.words).unwrap());
    }
}

#[test]
fn an_interface_lists_inputs_before_1_4_and_every_variable_since() {
    for (minor, lists_buffers) in [(0, false), (3, false), (4, true), (6, true)] {
        let entry = lines_with(&Shader { minor, ..STORE }.checked().words, "OpEntryPoint").concat();
        assert!(entry.contains("%gl_GlobalInvocationID"), "{entry}");
        assert_eq!(entry.contains("%shadecheck_records"), lists_buffers, "{entry}");
    }
}

#[test]
fn guarding_a_value_that_could_only_be_stored_adds_the_capability_to_compute_with_it() {
    for (narrow, capability) in [("OpTypeFloat 16", "Float16"), ("OpTypeInt 16 0", "Int16")] {
        let globals = format!(
            "%narrow = {narrow}
            %narrows = OpTypeRuntimeArray %narrow
            %holder = OpTypeStruct %narrows
            %to_holder = OpTypePointer StorageBuffer %holder
            %to_narrow = OpTypePointer StorageBuffer %narrow
            %small = OpVariable %to_holder StorageBuffer"
        );
        let shader = Shader {
            capabilities: "OpCapability StorageBuffer16BitAccess",
            decorations: "OpDecorate %narrows ArrayStride 2
                OpDecorate %holder Block
                OpMemberDecorate %holder 0 Offset 0
                OpDecorate %small DescriptorSet 0
                OpDecorate %small Binding 1",
            globals: &globals,
            body: "%target = OpAccessChain %to_narrow %small %uint_0 %at
                %value = OpLoad %narrow %target
                OpStore %target %value",
            ..STORE
        };
        assert_eq!(shader.checked().table.flags.capabilities, ["Shader", "StorageBuffer16BitAccess", capability]);
    }
}

#[test]
fn the_vulkan_memory_model_needs_no_capability_for_device_scope() {
    let text = Shader { minor: 5, capabilities: "OpCapability VulkanMemoryModel", ..STORE }.text();
    let output = checked(&assemble(&text.replace("Logical GLSL450", "Logical Vulkan"), 5));
    assert_eq!(output.table.flags.capabilities, ["Shader", "VulkanMemoryModel"]);
}

#[test]
fn each_entry_point_lists_the_built_ins_of_its_own_stage() {
    let calls_main = |name: &str| {
        format!(
            "%{name} = OpFunction %void None %signature
            %{name}_start = OpLabel
            %{name}_call = OpFunctionCall %void %main
            OpReturn
            OpFunctionEnd\n"
        )
    };
    let functions = ["compute", "vertex", "fragment"].map(calls_main).concat();
    let interface = "OpEntryPoint Vertex %vertex \"v\" %data
        OpEntryPoint Fragment %fragment \"f\" %data
        OpExecutionMode %fragment OriginUpperLeft";
    let text = Shader { minor: 4, interface, functions: &functions, ..STORE }.text();
    let text = text.replace("GLCompute %main", "GLCompute %compute").replace("Mode %main", "Mode %compute");
    let entries = lines_with(&checked(&assemble(&text, 4)).words, "OpEntryPoint");
    let built_ins = ["%gl_GlobalInvocationID", "%gl_VertexIndex", "%gl_FragCoord"];
    assert_eq!(entries.len(), built_ins.len());
    for (entry, own) in entries.iter().zip(built_ins) {
        assert!(built_ins.iter().all(|name| entry.contains(name) == (*name == own)), "{entry}");
    }
}
