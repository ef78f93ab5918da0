//! Which accesses to workgroup memory are proved not to race, and so have no site.

use shadecheck_instrument::{Check, Options, instrument};

use crate::support::{STORE, Shader, assemble};

const TILE: Shader = Shader {
    interface: "%local %global",
    decorations: "OpDecorate %local BuiltIn LocalInvocationId\nOpDecorate %global BuiltIn GlobalInvocationId",
    globals: "%uint_2 = OpConstant %uint 2
        %of_workgroup = OpConstant %uint 264
        %of_storage = OpConstant %uint 72
        %bool = OpTypeBool
        %row = OpTypeArray %uint %of_storage
        %to_row = OpTypePointer Workgroup %row
        %to_cell = OpTypePointer Workgroup %uint
        %tile = OpVariable %to_row Workgroup
        %uvec3 = OpTypeVector %uint 3
        %to_id = OpTypePointer Input %uvec3
        %local = OpVariable %to_id Input
        %global = OpVariable %to_id Input
        %to_own = OpTypePointer Function %uint
        %takes_own = OpTypeFunction %void %to_own",
    functions: "%change = OpFunction %void None %takes_own
        %changed = OpFunctionParameter %to_own
        %change_start = OpLabel
        OpStore %changed %uint_0
        OpReturn
        OpFunctionEnd
        %wait = OpFunction %void None %signature
        %wait_start = OpLabel
        OpControlBarrier %uint_2 %uint_2 %of_workgroup
        OpReturn
        OpFunctionEnd",
    ..STORE
};

/// `script` has steps between commas. In it `%x` and `%y` are of the local id, and `%far` is the global x.
fn sites(shader: Shader, size: &str, script: &str) -> usize {
    let step = |(n, step): (usize, &str)| match step.split_once(' ').unwrap_or((step, "")) {
        ("write", index) => format!("%p{n} = OpAccessChain %to_cell %tile {index}\nOpStore %p{n} %at"),
        ("read", index) => format!("%p{n} = OpAccessChain %to_cell %tile {index}\n%v{n} = OpLoad %uint %p{n}"),
        ("barrier", memory) => format!("OpControlBarrier %uint_2 %uint_2 %of_{memory}"),
        ("call", callee) => format!("%c{n} = OpFunctionCall %void {callee}"),
        ("if", _) => "OpSelectionMerge %end None\nOpBranchConditional %may %then %end\n%then = OpLabel".into(),
        ("end", _) => "OpBranch %end\n%end = OpLabel".into(),
        ("do", _) => "OpBranch %top\n%top = OpLabel\nOpLoopMerge %out %latch None\nOpBranch %in\n%in = OpLabel".into(),
        ("while", _) => "OpBranch %latch\n%latch = OpLabel\nOpBranchConditional %may %top %out\n%out = OpLabel".into(),
        _ => step.to_owned(),
    };
    let body = "%id = OpLoad %uvec3 %local
        %x = OpCompositeExtract %uint %id 0
        %y = OpCompositeExtract %uint %id 1
        %whole = OpLoad %uvec3 %global
        %far = OpCompositeExtract %uint %whole 0
        %may = OpIEqual %bool %at %x\n"
        .to_owned()
        + &script.split(", ").enumerate().map(step).collect::<Vec<_>>().join("\n");
    let text = Shader { body: &body, ..shader }.text().replace("LocalSize 1 1 1", &format!("LocalSize {size}"));
    let text = text.replace("%start = OpLabel", "%start = OpLabel\n%own = OpVariable %to_own Function");
    instrument(&assemble(&text, 3), &Options::new([Check::WorkgroupRace].into())).unwrap().table.sites.len()
}

#[track_caller]
fn assert_sites(size: &str, rows: &[(usize, &str)]) {
    rows.iter().for_each(|&(count, script)| assert_eq!(sites(TILE, size, script), count, "{script}"));
}

#[test]
fn a_read_has_a_site_if_any_path_puts_it_in_the_round_of_a_write() {
    let rows = [
        (0, "write %x, barrier workgroup, read %at"),
        (0, "write %x, call %wait, read %at"),
        (0, "do, write %x, barrier workgroup, read %at, call %wait, while"),
        (0, "write %x, barrier workgroup, do, read %at, barrier workgroup, while"),
        (2, "write %x, read %at"),
        (2, "write %x, barrier storage, read %at"),
        (2, "write %x, if, barrier workgroup, end, read %at"),
        (2, "do, write %x, barrier workgroup, read %at, while"),
        // One invocation's first barrier would meet another's, though it is not the same one.
        (2, "if, barrier workgroup, end, write %x, barrier workgroup, read %at"),
    ];
    assert_sites("4 1 1", &rows);
}

#[test]
fn a_write_has_a_site_unless_its_index_is_surely_the_invocations_own() {
    let rows = [
        (0, "write %x, read %x, write %x"),
        (0, "write %far"),
        (0, "OpStore %own %x, %i = OpLoad %uint %own, write %i, read %x"),
        (1, "write %y"),
        (1, "write %at"),
        (2, "write %x, write %far"),
        (1, "%i = OpLoad %uint %own, OpStore %own %x, write %i"),
        (1, "if, OpStore %own %x, end, %i = OpLoad %uint %own, write %i"),
        (1, "OpStore %own %x, if, OpStore %own %at, end, %i = OpLoad %uint %own, write %i"),
        (1, "OpStore %own %x, call %change %own, %i = OpLoad %uint %own, write %i"),
    ];
    assert_sites("4 1 1", &rows);
    assert_sites("4 2 1", &[(1, "write %x"), (1, "write %y")]);
    assert_sites("1 4 1", &[(1, "write %x"), (0, "write %y")]);
    assert_sites("4 1 2", &[(1, "write %x")]);
}

#[test]
fn a_side_of_the_workgroup_that_can_be_specialized_may_be_long() {
    let decorations =
        TILE.decorations.to_owned() + "\nOpDecorate %side SpecId 0\nOpDecorate %size BuiltIn WorkgroupSize";
    for (sides, count) in [("%side %uint_1 %uint_1", 0), ("%uint_2 %side %uint_1", 1)] {
        let globals =
            format!("{}\n%side = OpSpecConstant %uint 1\n%size = OpSpecConstantComposite %uvec3 {sides}", TILE.globals);
        assert_eq!(sites(Shader { decorations: &decorations, globals: &globals, ..TILE }, "1 1 1", "write %x"), count);
    }
}

#[test]
fn the_halves_of_a_double_buffer_have_no_site_if_they_change_with_every_barrier() {
    let write = "%w = OpLoad %uint %own, %q = OpAccessChain %to_cell %halves %w %x, OpStore %q %at";
    let read = "%r = OpLoad %uint %own, %s = OpAccessChain %to_cell %halves %r %at, %t = OpLoad %uint %s";
    let flip = "%a = OpLoad %uint %own, %b = OpBitwiseXor %uint %a %uint_1, OpStore %own %b";
    let rows = [
        (0, format!("do, {write}, barrier workgroup, {read}, {flip}, while")),
        (0, format!("do, {write}, call %wait, {read}, {flip}, while")),
        (2, format!("do, {write}, barrier workgroup, {flip}, {read}, while")),
        (2, format!("do, {write}, barrier workgroup, {read}, while")),
        (2, format!("do, {write}, barrier workgroup, {read}, if, {flip}, end, while")),
        (2, format!("do, {write}, barrier workgroup, {read}, {flip}, call %change %own, while")),
        (2, format!("OpStore %own %x, do, {write}, barrier workgroup, {read}, {flip}, while")),
    ];
    let globals = TILE.globals.to_owned()
        + "\n%rows = OpTypeArray %row %uint_2\n%to_rows = OpTypePointer Workgroup %rows\n%halves = OpVariable %to_rows Workgroup";
    for (count, script) in rows {
        let script = format!("OpStore %own %uint_0, {script}");
        assert_eq!(sites(Shader { globals: &globals, ..TILE }, "4 1 1", &script), count, "{script}");
    }
}
