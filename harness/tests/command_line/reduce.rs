//! `shadecheck reduce` on any driver, with a record as the symptom. `real_bugs` has drivers' own.

use crate::support::{Suite, fails, seven};

const OVERRUN: &str = "shader.main.glsl = '''
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer A { uint small[]; };
layout(binding = 1) buffer B { float noise[]; };
layout(constant_id = 0) const uint FAR = 0;
void main() {
    noise[0] = sin(noise[1]) * cos(noise[2]) + sqrt(abs(noise[3]));
    small[gl_WorkGroupID.x + FAR] = 1;
}'''
buffer.small.len = 40
buffer.noise.file = '../noise.bin'
step = [
  { dispatch = [2], expect.'small[0]'.equals = 1 },
  { dispatch = [30, 2], constants.FAR = 20, completes = true },
  { dispatch = [1], completes = true },
]
";

#[test]
fn a_case_shrinks_into_a_folder_that_runs_anywhere() {
    let suite = Suite::new();
    suite.case("overrun", OVERRUN).write("noise.bin", [0; 16]);
    let ended = suite.call(&["reduce", "cases/overrun.toml", "-o", "small"]);
    ended.exits(0).prints("to steps: 1, resources: 1").prints("nothing more can be removed");
    assert!(suite.read("small/README.txt").contains("Fails on"));
    assert!(!suite.read("small/shader-2.spvasm").contains("Sin"));
    assert!(suite.read("small/case.toml").contains("dispatch = [1, 1]"));
    suite.call(&["reduce", "cases/overrun.toml", "-o", "small"]).exits(2).prints("not an empty folder");

    let elsewhere = Suite::new();
    std::fs::rename(suite.path("small"), elsewhere.path("moved")).unwrap();
    elsewhere.run(&["moved"]).has("case", fails("record").with("/records/0/kind", "out-of-bounds"));
}

#[test]
fn a_reduced_inline_shader_still_cites_the_line_of_its_case() {
    let suite = Suite::new();
    suite.case("overrun", OVERRUN).write("noise.bin", [0; 16]);
    suite.call(&["reduce", "cases/overrun.toml", "-o", "small", "--budget", "0.001"]).exits(0);
    suite.run(&["small"]).has("case", fails("record").saying("overrun.toml:9").not_saying("shadecheck-inline"));
}

#[test]
fn with_no_time_the_first_form_is_left() {
    let suite = Suite::new();
    suite.case("overrun", OVERRUN).write("noise.bin", [0; 16]);
    suite.call(&["reduce", "cases/overrun.toml", "-o", "small", "--budget", "0.001"]).exits(0).prints("the time is up");
    suite.run(&["small"]).has("case", fails("record").at("checked", 2));
}

#[test]
fn what_cannot_be_reduced_is_refused_with_the_reason() {
    let suite = Suite::new();
    suite.case("passes", seven(7)).case("wrong", seven(8)).case("invalid", "shadr = 1");
    for (case, reason) in [("passes", "does not fail"), ("wrong", "--good"), ("invalid", "shadr")] {
        suite.call(&["reduce", &format!("cases/{case}.toml"), "-o", "small"]).exits(2).prints(reason);
        assert!(!suite.path("small").exists());
    }
}

#[test]
fn a_listed_record_never_takes_the_place_of_the_unexpected_one() {
    let case = |listed: &str| {
        format!(
            "shader.main.wgsl = '''@group(0) @binding(0) var<storage, read_write> data: array<u32>; var<workgroup> last: u32;
@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {{
data[i] = 1;\nlast = i; }}'''
buffer.data.file = '../word.bin'\nstep = [{{ dispatch = [1], record = [{listed}] }}]"
        )
    };
    let (suite, overrun) = (Suite::new(), "{ kind = 'out-of-bounds', line = 3 }");
    let reduce = |listed: &str| suite.case("both", case(listed)).call(&["reduce", "cases/both.toml", "-o", "small"]);
    suite.write("word.bin", [0; 4]);
    reduce("{ kind = 'out-of-bounds', line = 1 }, { kind = 'workgroup-race' }")
        .exits(2)
        .prints("also lists `out-of-bounds`");
    reduce(&format!("{overrun}, {{ kind = 'workgroup-race' }}, {{ kind = 'unreachable' }}")).exits(2).prints("missing");
    reduce(overrun).exits(0);
    suite.run(&["small"]).has("case", fails("record").saying("workgroup-race").not_saying("out-of-bounds"));
}
