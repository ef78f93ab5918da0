//! `new`, `adapters` and `instrument`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ended, SEVEN_GLSL, SEVEN_WGSL, Suite, passes, seven, status, without_drivers};

const SCALE: &str = "
struct Settings { factor: f32, offset: vec2f }
override bias: f32;
@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage> src: array<f32>;
@group(1) @binding(5) var<storage, read_write> dst: array<f32>;
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
    dst[id.x] = src[id.x] * settings.factor + bias;
}";

#[test]
fn a_new_case_is_valid_and_fails_until_it_is_filled_in() {
    let suite = Suite::new();
    suite.write("shaders/scale.wgsl", SCALE).write("shaders/seven.comp", SEVEN_GLSL);
    suite.call(&["new", "math/scale", "shaders/scale.wgsl"]).exits(0).prints("scale.toml");
    suite.call(&["new", "seven", "shaders/seven.comp"]).exits(0);
    let unfinished = || status("fail").saying("--bless");
    suite.run(&[]).exits(1).has("math/scale", unfinished()).has("seven", unfinished());
    suite.case("math/scale", suite.read("cases/math/scale.toml").replace("golden = true", "all = 1"));
    suite.run(&[]).has("math/scale", passes());
    suite.run(&["--bless"]).exits(0);
}

#[test]
fn new_overwrites_nothing_and_writes_nothing_for_a_bad_shader() {
    let suite = Suite::new();
    suite.case("taken", "mine").write("good.wgsl", SEVEN_WGSL).write("bad.wgsl", "\nfn main( {");
    suite.call(&["new", "taken", "good.wgsl"]).exits(2).prints("is there already");
    assert_eq!(suite.read("cases/taken.toml"), "mine");
    suite.call(&["new", "fresh", "bad.wgsl"]).exits(2).prints("bad.wgsl:2");
    suite.call(&["new", "fresh", "absent.wgsl"]).exits(2).prints("absent.wgsl");
    assert!(!suite.path("cases/fresh.toml").exists());
}

#[test]
fn adapters_lists_the_one_that_runs_and_says_how_to_get_missing_tools() {
    let suite = Suite::new();
    let ran = suite.case("good", seven(7)).run(&[]);
    let name = ran.test("good")["adapter"]["name"].as_str().unwrap();
    let listed = Ended::of(suite.command(&["adapters"]).env("PATH", suite.path("nowhere")));
    listed.exits(0).prints(name).prints("spirv-val is not on PATH; install");
    suite.call(&["run", "--adapter", name]).exits(0).prints(name);
}

#[test]
fn adapters_says_how_to_get_a_driver_when_there_is_none() {
    let suite = Suite::new();
    Ended::of(without_drivers(&mut suite.command(&["adapters", "--backend", "vulkan"]))).exits(2).prints("lavapipe");
}

const INDEXED: &str = "#version 450
layout(binding = 0) buffer Data { uint at; uint values[]; };
void main() {
    values[at] = 1;
}";

/// A suite with `source` compiled to `in.spv`.
fn compiled(source: &str) -> Suite {
    let suite = Suite::new();
    suite.write("in.comp", source);
    Ended::of(suite.program("glslangValidator").args(["-V", "-g", "in.comp", "-o", "in.spv"])).exits(0);
    suite
}

/// Runs with no driver, which `instrument` must not need. Gives the sites file as the results.
fn instrument(suite: &Suite, arguments: &[&str]) -> Ended {
    let mut command = suite.command(&["instrument", "in.spv", "-o", "out.spv", "--sites", "sites.json"]);
    Ended::of(without_drivers(command.args(arguments))).reading(&suite.path("sites.json"))
}

fn bytes(suite: &Suite, file: &str) -> Vec<u8> {
    fs::read(suite.path(file)).unwrap()
}

#[test]
fn instrument_writes_a_valid_module_and_describes_its_sites() {
    let suite = compiled(INDEXED);
    let ended = instrument(&suite, &["--checks", "out-of-bounds", "--trace"]);
    ended.exits(0).prints("out-of-bounds: changed").prints("valid").prints("sites: 1");
    Ended::of(suite.program("spirv-val").args(["--target-env", "vulkan1.0", "out.spv"])).exits(0);
    for (pointer, value) in [
        ("/record_buffer", json!({ "set": 1, "binding": 0 })),
        ("/sites/0/kind", json!("out-of-bounds")),
        ("/sites/0/access", json!("write")),
        ("/sites/0/location/line", json!(4)),
        ("/layout/site/0", json!("count-low")),
        ("/flags/optimize", json!("none")),
    ] {
        assert_eq!(ended.results.pointer(pointer), Some(&value), "{pointer} in {}", ended.results);
    }
    let traced = bytes(&suite, "out.spv");
    instrument(&suite, &["--checks", "out-of-bounds"]).exits(0);
    assert!(bytes(&suite, "out.spv") == traced, "tracing changed the output");

    let optimized = instrument(&suite, &["--checks", "out-of-bounds", "--optimize", "size"]);
    assert_eq!(optimized.exits(0).results["flags"]["optimize"], "size");
    assert!(bytes(&suite, "out.spv") != traced, "the optimizer did not run");
}

#[test]
fn instrument_returns_a_module_with_nothing_to_check_word_for_word() {
    for (source, checks) in [(SEVEN_GLSL, "out-of-bounds"), (INDEXED, "none")] {
        let suite = compiled(source);
        let ended = instrument(&suite, &["--checks", checks]);
        assert_eq!(ended.exits(0).results["record_buffer"], Value::Null);
        assert!(bytes(&suite, "out.spv") == bytes(&suite, "in.spv"));
    }
}

#[test]
fn instrument_refuses_bad_input_and_writes_nothing() {
    let suite = compiled(INDEXED);
    let good = bytes(&suite, "in.spv");
    for bad in [&[][..], INDEXED.as_bytes(), &good[..12], &good[..good.len() - 1], &good[..good.len() - 4]] {
        instrument(suite.write("in.spv", bad), &[]).exits(2).prints("in.spv").prints("malformed");
    }
    suite.call(&["instrument", "absent.spv", "-o", "out.spv"]).exits(2).prints("absent.spv");
    assert!(!suite.path("out.spv").exists() && !suite.path("sites.json").exists());
}
