//! What lavapipe 22.3.6 itself gets wrong: it draws every view to layer 0, and numbers tessellated primitives and not their patches.

use serde_json::json;

use crate::draws::{assert_blamed, draw, geometry, tessellation};
use crate::planted::{COS_AS_SIN, miscompiled};

#[test]
fn a_value_is_followed_through_all_five_stages_to_a_vertex() {
    let case = draw("if (corner == 0) shade = cos(shade);", &(tessellation("", "") + &geometry(1, "")), 1);
    assert_blamed(&case, "out[3, 2, 0]", json!({ "stage": "vertex", "vertex": 3 }));
}

#[test]
fn a_pixel_of_a_view_is_followed_to_a_vertex_of_that_view() {
    let suite = miscompiled(COS_AS_SIN, &draw("if (gl_ViewIndex == 0) shade = cos(shade);", "", 2));
    suite.explain_both(&["--at", "out[3, 2, 0]"]).blames_cos().prints("in view 0");
    suite.explain_alone(&["--at", "out[3, 2, 1]"]).gives("/cause", "shader");
}
