//! `shadecheck record`, on a Vulkan program of the tests' own and on a wgpu program.

use serde_json::{Value, json};

use crate::faulty_driver::inject;
use crate::recording::{case, files_in, record, recorder, unrecorded};
use crate::support::{Ended, Suite, fails, passes, seven};

const NPY_HEADER_BYTES: usize = 128;
/// Where a SPIR-V module names its compiler.
const GENERATOR_BYTES: std::ops::Range<usize> = 8..12;

/// The cases must be these, with no remark from their replay, and must pass with every default check.
#[track_caller]
fn recorded(options: &str, scenarios: &str, names: &[&str]) -> Suite {
    let (suite, ended) = record(options, scenarios);
    ended.exits(0);
    assert_eq!(files_in(&suite, "cases"), names, "{}", ended.text);
    names.iter().for_each(|name| _ = ended.prints(&format!("wrote cases/{name}.toml\n")));
    assert!(!ended.text.contains("not recorded") && !ended.text.contains("error"), "{}", ended.text);
    suite.run(&["--no-skips"]).exits(0).prints(&format!("{} passed", names.len()));
    suite
}

/// The one value in a table.
#[track_caller]
fn only(table: &Value) -> &Value {
    let table = table.as_object().unwrap();
    assert_eq!(table.len(), 1, "{table:?}");
    table.values().next().unwrap()
}

/// What the first step finds in the buffer that it has at a binding.
#[track_caller]
fn data_at<'a>(case: &'a Value, binding: &str) -> &'a Value {
    let bound = &case["step"][0]["bind"][binding];
    let name = bound.as_str().or(bound["buffer"].as_str()).unwrap_or_else(|| panic!("{case:#}"));
    &case["buffer"][name]["data"]
}

#[track_caller]
fn expected(suite: &Suite, name: &str) -> Value {
    only(&case(suite, name)["step"][0]["expect"])["equals"].clone()
}

#[test]
fn each_way_of_binding_gives_a_case_with_the_programs_values() {
    let names = ["pushed", "pushed_template", "secondary", "template", "written"];
    let suite = recorded("", &names.join(" "), &names);
    for name in names {
        let case = case(&suite, name);
        let step = &case["step"][0];
        assert_eq!([data_at(&case, "0.0"), data_at(&case, "0.1")], [&json!([1, 2, 3, 4]), &json!([0, 0, 0, 0])]);
        assert_eq!(step["constants"], json!({ "FACTOR": 10 }));
        assert_eq!(step["push"], json!({ "addend": 5 }));
        assert_eq!(step["dispatch"], json!([4, 1, 1]));
        assert_eq!(only(&step["expect"]), &json!({ "equals": [15, 25, 35, 45] }));
    }
    assert_eq!(files_in(&suite, "cases/modules").len(), 1);
    suite.case("written", suite.read("cases/written.toml").replace("addend = 5", "addend = 6"));
    suite.run(&[]).has("written", fails("mismatch"));
}

#[test]
fn of_a_large_buffer_only_the_bound_ranges_are_taken() {
    let suite = recorded("", "dynamic ranges", &["dynamic", "ranges"]);
    for name in ["dynamic", "ranges"] {
        assert_eq!(data_at(&case(&suite, name), "0.0"), &json!([64, 65, 66, 67]));
        assert_eq!(data_at(&case(&suite, name), "0.1"), &json!([192, 193, 194, 195]));
        assert_eq!(expected(&suite, name), json!([645, 655, 665, 675]));
    }
}

#[test]
fn ranges_that_overlap_stay_in_one_buffer() {
    let suite = recorded("", "in_place", &["in_place"]);
    let case = case(&suite, "in_place");
    assert_eq!(only(&case["buffer"])["data"], json!([64, 65, 66, 67, 68, 69]));
    assert_eq!(case["step"][0]["bind"]["0.1"]["size"], 16);
    assert_eq!(expected(&suite, "in_place"), json!([645, 655, 665, 675]));
}

#[test]
fn an_indirect_dispatch_has_the_counts_that_the_device_wrote() {
    let suite = recorded("", "indirect", &["counter", "indirect"]);
    assert_eq!(case(&suite, "indirect")["step"][0]["dispatch"], json!([3, 1, 1]));
    assert_eq!(expected(&suite, "indirect"), json!([15, 25, 35, 0]));
}

#[test]
fn each_submission_of_a_command_buffer_has_its_own_values() {
    assert_eq!(expected(&recorded("", "resubmitted", &["resubmitted"]), "resubmitted"), json!([15, 25]));
    let names = ["resubmitted", "resubmitted-2", "resubmitted-3"];
    let suite = recorded("--each 5", "resubmitted", &names);
    assert_eq!(names.map(|name| expected(&suite, name)), [json!([15, 25]), json!([155, 255]), json!([1555, 2555])]);
}

#[test]
fn a_pipeline_that_is_made_again_is_taken_once() {
    assert_eq!(expected(&recorded("", "written written", &["written"]), "written"), json!([15, 25, 35, 45]));
}

#[test]
fn each_thread_gives_its_case() {
    let suite = recorded("", "threads", &["thread_2", "thread_3", "thread_4", "thread_5"]);
    for factor in 2..=5 {
        assert_eq!(expected(&suite, &format!("thread_{factor}")), json!([1, 2, 3, 4].map(|word| word * factor)));
    }
}

#[test]
fn an_address_in_push_constants_is_followed() {
    let case = case(&recorded("", "address", &["address"]), "address");
    let step = &case["step"][0];
    assert_eq!(step["push"]["source"], json!({ "address_of": "source", "offset": 8 }));
    assert_eq!(case["buffer"]["source"]["data"], json!([0, 0, 7, 8]));
    assert_eq!(step["expect"]["source"]["equals"], json!([0, 0, 8, 9]));
    assert_eq!(step["expect"][step["bind"]["0.1"].as_str().unwrap()]["equals"], json!([7, 8]));
}

#[test]
fn floats_get_a_stated_tolerance() {
    let within = |options| {
        only(&case(&recorded(options, "floats", &["floats"]), "floats")["step"][0]["expect"])["within"].clone()
    };
    assert_eq!(within(""), json!({ "abs": 0.00033, "rel": 0.001 }));
    assert_eq!(within("--tolerance 0.1"), json!({ "abs": 0.033, "rel": 0.1 }));
    assert_eq!(within("--tolerance 0"), Value::Null);
}

#[test]
fn a_small_update_in_place_is_not_lost_in_the_tolerance() {
    let update = "shader.main.wgsl = '''
        @group(0) @binding(0) var<storage, read_write> weights: array<f32>;
        @group(0) @binding(1) var<storage> rate: f32;
        @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) i: u32) { weights[i] *= 1 - rate; }'''
        buffer = { weights.data = [1, 2, 3], rate.data = 0.00006103515625 }
        step = [{ dispatch = [1], completes = true }]";
    let suite = Suite::new();
    let program = [env!("CARGO_BIN_EXE_shadecheck"), "run", "--checks", "none", "update.toml"];
    suite.write("update.toml", update).call(&[&["record", "-o", "cases", "--"], &program[..]].concat()).exits(0);
    let name = &files_in(&suite, "cases")[0];
    suite.run(&[]).has(name, passes());
    suite.case(name, suite.read(&format!("cases/{name}.toml")).replace("dispatch = [1,", "dispatch = [0,"));
    suite.run(&["--checks", "none"]).has(name, fails("mismatch"));
    // Its worker is killed as soon as it is done, so the layer cannot wait to write the list.
    suite.call(&[&["record", "--list", "--"], &program[..]].concat()).prints("[1, 1, 1]");
}

#[test]
fn a_choice_of_nothing_gets_a_hint() {
    record("--name absent", "written").1.exits(1).prints("no draw or dispatch was chosen; --list shows");
}

#[test]
fn a_list_has_each_dispatch_and_makes_no_files() {
    let suite = Suite::new();
    let ended = Ended::of(&mut recorder(&suite, "--list", "indirect resubmitted"));
    ended.exits(0).prints(
        "position  submitted  frame  pass  target  counts     pipeline     labels
       1          1      1     -  -       [4, 1, 1]  counter
       2          1      1     -  -       indirect   indirect
       3          3      1     -  -       [2, 1, 1]  resubmitted
",
    );
    assert_eq!(std::fs::read_dir(suite.path("")).unwrap().count(), 0);
}

#[test]
fn options_choose_the_dispatches() {
    let rows: [(&str, &[(&str, u32)]); 6] = [
        ("", &[("double", 1), ("tenfold", 2)]),
        ("--name fold", &[("tenfold", 2)]),
        ("--at 3", &[("double", 3)]),
        ("--at 1,4-5", &[("double", 1), ("double-2", 5), ("tenfold", 4)]),
        ("--at 2-5 --each 1", &[("double", 3), ("tenfold", 2)]),
        ("--name double --each 2", &[("double", 1), ("double-2", 3)]),
    ];
    for (options, wanted) in rows {
        let suite = recorded(options, "sequence", &Vec::from_iter(wanted.iter().map(|(name, _)| *name)));
        for &(name, position) in wanted {
            assert_eq!(case(&suite, name)["step"][0]["push"]["addend"], position, "{options}");
        }
    }
}

#[test]
fn a_chain_passes_its_buffer_from_step_to_step() {
    let case = case(&recorded("--chain --at 2-4", "sequence", &["chain"]), "chain");
    assert_eq!(only(&case["buffer"])["data"], json!([3, 5]));
    let results: Vec<_> =
        case["step"].as_array().unwrap().iter().map(|step| &only(&step["expect"])["equals"]).collect();
    assert_eq!(results, [&json!([32, 52]), &json!([67, 107]), &json!([674, 1074])]);
}

#[test]
fn a_chain_with_gaps_has_what_came_between() {
    let case = case(&recorded("--chain --name double", "sequence", &["chain"]), "chain");
    let mut contents: Vec<_> = case["buffer"].as_object().unwrap().values().map(|it| it["data"].to_string()).collect();
    contents.sort();
    assert_eq!(contents, ["[1,2]", "[32,52]", "[674,1074]"]);
}

#[test]
fn the_output_and_the_exit_code_are_the_programs() {
    let (suite, scenarios) = (Suite::new(), "in_place resubmitted indirect exit");
    let alone = unrecorded(&suite, scenarios).output().unwrap();
    let recorded = recorder(&suite, "-o cases", scenarios).output().unwrap();
    let printed = String::from_utf8(recorded.stdout).unwrap();
    assert!(printed.contains("in_place: [645, 655, 665, 675, 68, 69]\nresubmitted: [1555, 2555]\n"), "{printed}");
    assert_eq!((printed.into_bytes(), recorded.status.code()), (alone.stdout, Some(42)));
    assert_eq!(files_in(&suite, "cases"), ["counter", "in_place", "indirect", "resubmitted"]);
}

#[test]
fn what_cannot_be_recorded_is_counted_and_named() {
    let (suite, ended) = record("", "from_a_base written");
    ended.exits(0).prints("from_a_base: [0, 25, 0, 45]");
    ended.prints("not recorded: 2 of from_a_base: its workgroups do not start at 0");
    ended.prints("dispatches: 3; cases in cases: 1\n");
    assert_eq!(files_in(&suite, "cases"), ["written"]);
}

#[test]
fn the_limits_on_bytes_hold() {
    let (suite, ended) = record("--max-case-mib 1", "large written");
    ended.exits(0).prints("not recorded: 3 of large: it binds more than the 1 MiB of --max-case-mib");
    assert_eq!(files_in(&suite, "cases"), ["written"]);

    let (suite, ended) = record("--max-total-mib 7 --each 3", "large");
    ended.exits(0).prints("large: [12]").prints("not recorded: 1 of large: the 7 MiB of --max-total-mib are used up");
    assert_eq!(files_in(&suite, "cases"), ["large", "large-2"]);
    assert_eq!(files_in(&suite, "cases/data").len(), 1);
}

#[test]
fn a_replay_that_differs_is_reported_with_its_cause() {
    let (suite, ended) = record("", "past_the_end");
    ended
        .exits(0)
        .prints("past_the_end: [8, 12345]")
        .prints("past_the_end.toml: it does NOT give what the program got");
    ended.prints("the likely cause is the shader's own fault: the checks find").prints("not as the program got it: 1");
    assert_eq!(files_in(&suite, "cases"), ["past_the_end"]);
    record("--no-replay", "past_the_end").1.prints("past_the_end.toml\n").prints("cases in cases: 1\n");
}

#[test]
fn a_lost_device_leaves_the_dispatch_in_flight() {
    // The second takes only the earlier dispatch.
    for options in ["-o cases", "-o cases --at 1"] {
        let suite = Suite::new();
        let ended = Ended::of(inject(&suite, "lose", &mut recorder(&suite, options, "written lost")));
        ended.exits(3).prints("lost: Err(ERROR_DEVICE_LOST)").prints("the program lost its device");
        assert_eq!(files_in(&suite, "cases"), ["lost-in-flight", "written"], "{}", ended.text);
        let in_flight = case(&suite, "lost-in-flight");
        assert_eq!([&in_flight["step"][0]["completes"], &in_flight["step"][0]["expect"]], [&json!(true), &Value::Null]);
        assert_eq!(data_at(&in_flight, "0.0"), &json!(vec![3; 13]));
        assert_eq!(expected(&suite, "written"), json!([15, 25, 35, 45]));
        let again = suite.with_results(inject(&suite, "lose", &mut suite.command(&["run"])));
        again.has("written", passes()).has("lost-in-flight", fails("device-lost"));
    }
}

#[test]
fn a_wgpu_program_gives_its_textures_and_samplers() {
    let textured = "shader.main.wgsl = '''
@group(0) @binding(0) var src: texture_2d<f32>;
@group(0) @binding(1) var how: sampler;
@group(0) @binding(2) var dst: texture_storage_2d<r32uint, write>;
@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
    textureStore(dst, vec2u(i, 0), vec4u(u32(3 * textureSampleLevel(src, how, vec2f(1.25 + f32(i) / 2, 0.5), 0).r)));
}'''
texture.src = { format = 'r16float', size = [2, 1], data = [[2, 4]] }
texture.dst = { format = 'r32uint', size = [2, 1] }
sampler.how.address = 'repeat'
step = [{ dispatch = [1], expect.dst.equals = [[6, 12]] }]";
    let suite = Suite::new();
    let program = [env!("CARGO_BIN_EXE_shadecheck"), "run", "--checks", "none", "textured.toml"];
    let ended = suite.write("textured.toml", textured).call(&[&["record", "-o", "cases", "--"], &program[..]].concat());
    ended.exits(0).prints("1 passed").prints("cases in cases: 1\n");
    let case = case(&suite, &files_in(&suite, "cases")[0]);
    let values = |it: &Value| {
        std::fs::read(suite.path("cases").join(it["file"].as_str().unwrap())).unwrap().split_off(NPY_HEADER_BYTES)
    };
    let source = case["texture"].as_object().unwrap().values().find(|it| it["format"] == "r16float").unwrap();
    assert_eq!(values(source), [2.0, 4.0].map(|value| half::f16::from_f32(value).to_le_bytes()).concat());
    assert_eq!(only(&case["sampler"])["address"], "repeat");
    assert_eq!(values(only(&case["step"][0]["expect"])), [6, 12].map(u32::to_le_bytes).concat());
    suite.run(&["--no-skips"]).exits(0).prints("1 passed");
}

#[test]
fn a_program_without_vulkan_is_told_of() {
    let ended = Suite::new().call(&["record", "-o", "cases", "--", "sh", "-c", "echo own; exit 7"]);
    ended.exits(7).prints("own\n").prints("NOTHING WAS RECORDED: the program loaded no Vulkan layer");
}

#[test]
fn wrong_usage_runs_nothing() {
    let suite = Suite::new();
    suite.write("full/file", "");
    for (options, said) in [("-o full", "empty"), ("-o cases --at 0", "counting from 1"), ("--list --chain", "--chain")]
    {
        let ended = Ended::of(&mut recorder(&suite, options, "written"));
        assert!(!ended.exits(2).prints(said).text.contains("written:"));
    }
    suite.call(&["record", "-o", "cases", "--", "./absent"]).exits(2).prints("cannot run ./absent");
}

#[test]
fn a_wgpu_program_replays_though_naga_breaks_rules_of_vulkan() {
    for body in ["var table = array(7u, 8u); out = table[i];", "subgroupBarrier(); out = 7;"] {
        let program =
            seven(7).replace("main()", "main(@builtin(local_invocation_index) i: u32)").replace("out = 7;", body);
        let suite = Suite::new();
        let run = [env!("CARGO_BIN_EXE_shadecheck"), "run", "--no-skips", "--checks", "none", "program.toml"];
        suite.write("program.toml", program).call(&[&["record", "-o", "cases", "--"], &run[..]].concat()).exits(0);
        suite.run(&["--no-skips"]).exits(0).prints("1 passed");
        // Whether a rule is broken depends on the version of spirv-val. In a module of naga's own it is forgiven anyway.
        let name = &files_in(&suite, "cases")[0];
        let mut stored: toml::Table = toml::from_str(&suite.read(&format!("cases/{name}.toml"))).unwrap();
        let module = suite.path("cases").join(stored["shader"]["main"]["file"].as_str().unwrap());
        let mut bytes = std::fs::read(&module).unwrap();
        bytes[GENERATOR_BYTES].fill(0);
        std::fs::write(&module, bytes).unwrap();
        suite.run(&[]).has(name, passes());
        let excuse = stored["shader"]["main"].as_table_mut().unwrap().remove("allow_invalid");
        suite.case(name, stored.to_string()).run(&[]).has(name, excuse.map_or(passes(), |_| fails("compile")));
    }
}

#[test]
fn an_uneven_stencil_that_a_shader_samples_is_not_taken_for_zeros() {
    // The program draws a stencil in one submission, and samples it in a later one to read it back.
    let case = concat!(env!("CARGO_MANIFEST_DIR"), "/../cases/textures/parts.toml");
    let program = [env!("CARGO_BIN_EXE_shadecheck"), "run", "--checks", "none", case];
    let ended = Suite::new().call(&[&["record", "-o", "cases", "--each", "9", "--"], &program[..]].concat());
    ended.exits(0).prints("has a stencil from an earlier submission");
    assert!(!ended.text.contains("NOT"), "{}", ended.text);
}
