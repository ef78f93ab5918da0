//! Recording what only the newer driver can draw, and reducing a picture that the older one gets wrong.

use serde_json::json;

use crate::recording::{case, files_in, record, recorder, replays_exactly};
use crate::support::Ended;
use crate::with_drivers;

#[test]
fn shader_objects_are_followed() {
    let case = case(&replays_exactly("objects", &["objects"]), "objects");
    let step = &case["step"][0];
    assert_eq!([&step["cull"], &step["front_face"], &step["color"]["write_mask"]], ["front", "cw", "rg"]);
    assert_eq!(step["viewport"], json!([0.0, 32.0, 32.0, -32.0, 0.0, 1.0]));
}

#[test]
fn mesh_draws_are_taken() {
    assert_eq!(case(&replays_exactly("meshes", &["meshes"]), "meshes")["step"][0]["draw"]["mesh"], json!([2, 1, 1]));
}

#[test]
fn an_array_has_the_descriptors_that_it_had_when_it_was_submitted() {
    let case = case(&replays_exactly("partly_bound", &["partly_bound"]), "partly_bound");
    assert_eq!(case["step"][0]["bind"]["0.0"][2]["texture"], "used");
    // It has no layout, so the layer must not have copied it.
    assert_eq!(case["texture"]["idle"]["fill"], json!([0, 0, 0, 0]));
}

#[test]
fn a_frame_expects_what_was_presented() {
    let (suite, ended) = record("--frame 2 --tolerance 0", "frames");
    ended.exits(0).prints("frame-2.toml\n").prints("draws: 3;");
    let case = case(&suite, "frame-2");
    let expected = case["step"].as_array().unwrap().last().unwrap()["expect"].as_object().unwrap();
    assert_eq!(Vec::from_iter(expected.keys()), ["color"]);
    assert_eq!(case["buffer"]["Frame"]["data"], 2);
    suite.run(&["--no-skips"]).exits(0);
    record("--frame 4", "frames").1.exits(1).prints("the program has only 3");
    assert_eq!(files_in(&record("--each 9", "frames").0, "cases"), ["frames", "frames-2", "frames-3"]);
}

#[test]
fn a_recorded_draw_is_reduced_to_few_triangles_and_pixels() {
    let suite = with_drivers(&["old.json"], &["new.json"]);
    Ended::of(&mut recorder(&suite, "--frame 1 -o cases --driver new.json", "mosaic")).exits(0);
    let sides = ["--driver", "old.json", "--good", "new.json"];
    suite.call(&[&["reduce", "cases/frame-1.toml", "-o", "small", "--budget", "45"], &sides[..]].concat()).exits(0);
    let small: serde_json::Value = toml::from_str(&suite.read("small/case.toml")).unwrap();
    let [step] = &small["step"].as_array().unwrap()[..] else { panic!("{small:#}") };
    let sides = small["texture"]["picture"]["size"].as_array().unwrap();
    assert!(step["draw"]["vertices"] == 3 && sides.iter().all(|side| side.as_u64() <= Some(5)), "{small:#}");
    suite.call(&["run", "small/case.toml", "--checks", "none", "--driver", "old.json"]).exits(1);
    suite.call(&["run", "small/case.toml", "--driver", "new.json"]).exits(0);
}
