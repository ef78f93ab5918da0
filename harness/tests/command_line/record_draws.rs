//! `shadecheck record`, on the draws of the tests' own program.

use serde_json::{Value, json};

use crate::recording::{case, files_in, record, recorder, replays_exactly, without_last_work};
use crate::support::{Ended, Suite, fails, passes};

fn step_names(case: &Value) -> Vec<&str> {
    case["step"].as_array().unwrap().iter().map(|step| step["name"].as_str().unwrap()).collect()
}

#[test]
fn the_first_draw_of_a_pipeline_is_taken_with_its_state() {
    let case = case(&replays_exactly("blended", &["blended"]), "blended");
    let step = &case["step"][0];
    assert_eq!([&case["native"], &step["flip_y"]], [true, true]);
    assert_eq!(case["texture"]["picture"]["fill"], json!([51, 102, 153, 255]));
    assert_eq!(step["scissor"], json!([0, 0, 28, 32]));
    assert_eq!(step["color"]["blend"]["constant"], json!([0.5, 0.5, 0.5, 0.5]));
    assert_eq!(step["push"], json!({ "tint": [1.0, 1.0, 1.0, 1.0] }));
}

#[test]
fn a_later_draw_starts_from_what_its_attachment_held() {
    let (suite, ended) = record("--each 2", "blended");
    ended.exits(0).prints("blended.toml\n").prints("blended-2.toml\n");
    let [first, second] = ["blended", "blended-2"].map(|name| case(&suite, name));
    assert_eq!(second["texture"]["picture"]["file"], first["step"][0]["expect"]["picture"]["file"]);
    assert!(second["texture"]["picture"]["file"].as_str().unwrap().ends_with(".png"));
    assert_eq!(files_in(&record("--at 2", "blended").0, "cases"), ["blended"]);
    let chain = case(&record("--chain", "blended").0, "chain");
    assert_eq!(step_names(&chain), ["blended at 1", "blended at 2"]);
    assert_eq!(chain["step"][1]["expect"]["picture"], second["step"][0]["expect"]["picture"]);
}

#[test]
fn a_draw_is_judged_though_a_later_one_overwrites_it() {
    replays_exactly("continued", &["continued"]);
}

#[test]
fn a_frame_keeps_its_own_results_when_a_later_submission_adds_to_them() {
    replays_exactly("overlaid", &["overlaid"]);
}

#[test]
fn pipeline_libraries_are_followed() {
    replays_exactly("libraries", &["libraries"]);
}

#[test]
fn a_draw_that_tests_a_stencil_comes_with_those_that_wrote_it() {
    let suite = replays_exactly("stencil", &["inside", "mark"]);
    assert_eq!(
        step_names(&case(&suite, "inside")),
        ["the portal: clear", "the portal: mark at 1", "the portal: inside at 2"]
    );
}

#[test]
fn multisampled_draws_are_resolved() {
    assert_eq!(case(&replays_exactly("samples", &["inside", "mark"]), "mark")["texture"]["samples"]["samples"], 4);
}

#[test]
fn subpasses_become_steps() {
    replays_exactly("subpasses", &["fill", "turn"]);
}

#[test]
fn indirect_draws_have_the_counts_that_the_device_wrote() {
    let case = case(&replays_exactly("indirect_draws", &["counts", "indirect_draws"]), "indirect_draws");
    let draws = Vec::from_iter(case["step"].as_array().unwrap().iter().map(|step| &step["draw"]["vertices"]));
    assert_eq!(draws, [3, 3]);
}

#[test]
fn compressed_textures_and_texel_buffers_are_taken() {
    assert_eq!(
        case(&replays_exactly("texels", &["texels"]), "texels")["texture"]["blocks"]["format"],
        "bc1-rgba-unorm"
    );
}

#[test]
fn a_frame_has_named_steps_that_share_their_passes() {
    replays_exactly("transfers", &["transfers"]);
    let case = case(&record("--frame 1", "transfers").0, "frame-1");
    assert_eq!(step_names(&case), ["clear", "transfers at 1", "transfers at 2", "clear", "clear", "blit", "copy"]);
    assert_eq!([&case["pass"]["picture"]["color"], &case["step"][1]["pass"]], ["picture"; 2]);
    assert_eq!([&case["step"][1]["color"], &case["step"][1]["vertex"]], [&Value::Null; 2]);
    assert_eq!(case["step"][6]["copy"], json!({ "from": "small.mip1", "to": "picture[16..32, 16..32]" }));
}

#[test]
fn the_usual_tolerance_fails_a_draw_that_is_missing_or_wrongly_shaded() {
    // A frame allows for fewer outliers, and so for less of a shift.
    for (options, name, shift) in [("--frame 1", "frame-1", "0.02, 0.02"), ("--at 2", "libraries", "0.3, 0.2")] {
        let (suite, _) = record(options, "libraries");
        let text = suite.read(&format!("cases/{name}.toml"));
        suite.case("missing", without_last_work(&text)).case("dimmer", text.replace("[1.0, 0.6, ", "[0.95, 0.6, "));
        suite.case("rounded", text.replace("[1.0, 0.6, ", "[1.0, 0.604, "));
        suite.case("moved", text.replace("flip_y = true", &format!("flip_y = true\nviewport = [{shift}, 32, 32]")));
        let ended = suite.run(&[]);
        ended.has("missing", fails("mismatch")).has("dimmer", fails("mismatch"));
        ended.has("rounded", passes()).has("moved", passes());
    }
}

#[test]
fn a_list_has_each_draws_frame_pass_target_and_labels() {
    Ended::of(&mut recorder(&Suite::new(), "--list", "stencil subpasses")).exits(0).prints(
        "position  submitted  frame  pass  target         counts      pipeline  labels
       1          1      1     1  picture 32x32  3 vertices  mark      the portal
       2          1      1     1  picture 32x32  3 vertices  inside    the portal
       3          1      1     2  between 32x32  3 vertices  fill
",
    );
}

#[test]
fn a_recording_with_no_case_fails_and_says_why() {
    let (_, ended) = record("", "logic_op");
    ended
        .exits(1)
        .prints("not recorded: 1 of logic_op: a case cannot have a logic operation")
        .prints("NOTHING WAS RECORDED");
    record("--frame 2", "blended").1.exits(1).prints("there is no frame 2, since the program has only 1");
}
