//! Accesses through a pointer that is chosen at run time are checked as any other.

use serde_json::json;

use crate::support::{Suite, passes, records, status};

/// Invocation 1 goes to `odd`, and the others to `even`. `choice` makes `%word`, whose index there is `%at`.
fn case(choice: &str, at: &str, even: &str) -> String {
    format!(
        "shader.main.spvasm = '''
OpCapability Shader
OpCapability VariablePointers
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main \"main\" %index
OpExecutionMode %main LocalSize 3 1 1
OpName %word \"word\"
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %words ArrayStride 4
OpDecorate %Block Block
OpMemberDecorate %Block 0 Offset 0
OpDecorate %even DescriptorSet 0
OpDecorate %even Binding 0
OpDecorate %odd DescriptorSet 0
OpDecorate %odd Binding 1
%void = OpTypeVoid
%signature = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%words = OpTypeRuntimeArray %uint
%Block = OpTypeStruct %words
%to_block = OpTypePointer StorageBuffer %Block
%to_word = OpTypePointer StorageBuffer %uint
%to_input = OpTypePointer Input %uint
%index = OpVariable %to_input Input
%even = OpVariable %to_block StorageBuffer
%odd = OpVariable %to_block StorageBuffer
%main = OpFunction %void None %signature
%start = OpLabel
%i = OpLoad %uint %index
%is_odd = OpIEqual %bool %i %one
%at = OpCopyObject %uint {at}
{choice}
%old = OpLoad %uint %word
%new = OpIAdd %uint %old %one
OpStore %word %new
OpReturn
OpFunctionEnd'''
buffer = {{ even = {{ {even} }}, odd.data = [0, 0] }}
step = [{{ dispatch = [1], completes = true }}]"
    )
}

const SELECT: &str = "%block = OpSelect %to_block %is_odd %odd %even\n%word = OpAccessChain %to_word %block %zero %at";
const PHI: &str = "OpSelectionMerge %joined None
OpBranchConditional %is_odd %first %second
%first = OpLabel
%in_odd = OpAccessChain %to_word %odd %zero %at
OpBranch %joined
%second = OpLabel
%own = OpIAdd %uint %at %zero
%in_even = OpAccessChain %to_word %even %zero %own
OpBranch %joined
%joined = OpLabel
%word = OpPhi %to_word %in_odd %first %in_even %second";

#[test]
fn a_selected_pointer_and_a_phi_of_pointers_get_every_check() {
    let suite = Suite::new();
    suite.case("probe", case(SELECT, "%i", "data = [0, 0, 0]"));
    let lacks_them = suite.run(&["--checks", "none"]).test("probe")["status"] == "skip";
    for choice in [SELECT, PHI] {
        let rows = [
            ("sound", case(choice, "%i", "data = [0, 0, 0]"), passes().with("/unchecked", json!([]))),
            (
                "short",
                case(choice, "%i", "data = [0, 0]"),
                records("out-of-bounds").with("/records/0/variable", "even"),
            ),
            ("shared", case(choice, "%zero", "data = [0]"), records("storage-race")),
            ("blank", case(choice, "%i", "len = 3"), records("unwritten-read")),
        ];
        let here = |(name, case, wanted)| (name, case, if lacks_them { status("skip") } else { wanted });
        suite.judge(&["--trace"], &rows.map(here));
    }
}
