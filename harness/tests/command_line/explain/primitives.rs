//! From a pixel through geometry and tessellation stages, and in draws to several layers.

use serde_json::json;

use super::draws::{assert_blamed, draw, geometry, tessellation};
use super::{COS_AS_SIN, miscompiled};

#[test]
fn a_pixel_is_followed_to_the_geometry_invocation_that_made_its_primitive() {
    let case = draw("", &geometry(1, "if (i == 0) shade = cos(shade);"), 1);
    assert_blamed(&case, "out[3, 2, 0]", json!({ "stage": "geometry", "primitive": 1, "iterations": [1] }));
    assert_blamed(&case, "out[0, 2, 0]", json!({ "stage": "geometry", "primitive": 0 }));
}

#[test]
fn a_primitive_that_is_not_emitted_is_followed_to_why() {
    let case = draw("", &geometry(1, "if (gl_PrimitiveIDIn == 1 && cos(shade) < 0.7) return;"), 1);
    let ended = miscompiled(COS_AS_SIN, &case).explain_both(&["--at", "out[3, 2, 0]"]);
    ended.blames_cos().gives("/stage", "geometry").gives("/primitive", 1);
}

#[test]
fn a_pixel_is_followed_to_each_tessellation_stage_of_its_patch() {
    let in_control = draw("", &tessellation("if (gl_InvocationID == 1) shade = cos(shade);", ""), 1);
    assert_blamed(
        &in_control,
        "out[3, 2, 0]",
        json!({ "stage": "tessellation-control", "primitive": 1, "invocation": [1, 0, 0] }),
    );
    let in_evaluation = draw("", &tessellation("", "shade = cos(shade);"), 1);
    assert_blamed(&in_evaluation, "out[3, 2, 0]", json!({ "stage": "tessellation-evaluation", "primitive": 1 }));
}

#[test]
fn a_patch_that_is_dropped_is_followed_to_its_level() {
    let case = draw("", &tessellation("if (gl_PrimitiveID == 1) level = cos(shade) - 0.5;", ""), 1);
    let ended = miscompiled(COS_AS_SIN, &case).explain_both(&["--at", "out[3, 2, 0]"]);
    ended.blames_cos().gives("/stage", "tessellation-control").gives("/primitive", 1);
}

#[test]
fn a_pixel_of_a_later_layer_is_followed_to_what_was_drawn_there() {
    let code = "gl_Layer = gl_InvocationID; if (gl_InvocationID == 1) shade = cos(shade);";
    let case = draw("", &geometry(2, code), 2);
    assert_blamed(&case, "out[3, 2, 1]", json!({ "stage": "geometry", "primitive": 1, "invocation": [1, 0, 0] }));
    miscompiled(COS_AS_SIN, &case).explain_alone(&["--at", "out[3, 2, 0]"]).gives("/cause", "shader");
}
