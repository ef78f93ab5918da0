//! What a failure and an explanation show.

use serde_json::json;

use super::{COS_AS_SIN, miscompiled};
use crate::support::{Suite, copy, fails};

const GRADIENT: &str = "shader.main.wgsl = '''
@fragment fn main(@location(0) uv: vec2f) -> @location(0) vec4f {
    return vec4f(cos(uv.x)); // <script>
}'''
texture.out = { format = 'rgba8unorm', size = [4, 4] }
step = [{ name = '<b>sky', draw = 'fullscreen', color = ['out'] }]";

#[test]
fn the_page_has_the_source_the_values_and_three_pictures_and_text_stays_text() {
    let suite = miscompiled(COS_AS_SIN, GRADIENT);
    for _ in 0..2 {
        suite.explain_both(&["--html", "page.html"]).blames_cos();
    }
    let page = suite.read("page.html");
    assert!(page.contains("<mark>   3      return vec4f(cos(uv.x));") && page.contains("on the bad side"), "{page}");
    assert_eq!(page.matches("data:image/png;base64,").count(), 3);
    assert!(page.contains("&lt;b&gt;sky") && !page.contains("<b>sky") && !page.contains("<script>"), "{page}");
}

#[test]
fn a_mismatch_lists_the_worst_values_first_under_its_steps_name() {
    let data = format!("[{}, 9]", ["1"; 20].join(", "));
    let case = copy("u32", &data, "name = 'mirror'\nexpect.dst.all = 0");
    let wanted = fails("mismatch").with("/differences/0/at", "dst[20]").with("/differences/1/at", "dst[0]");
    Suite::new()
        .judge(&[], &[("it", case, wanted.saying("step 1 (mirror)").with("/step_names", json!({ "1": "mirror" })))]);
}

#[test]
fn the_picture_of_differences_is_hotter_where_they_are_larger() {
    let suite = Suite::new();
    let case = "texture.t = { format = 'r8unorm', size = [3, 1], data = [[0, 1, 255]] }
texture.u = { format = 'r8unorm', size = [3, 1] }
step = [{ copy = { from = 't', to = 'u' }, expect.u.all = 0 }]";
    let ended = suite.judge(&[], &[("it", case.to_owned(), fails("mismatch"))]);
    let file = std::fs::File::open(suite.path(ended.test("it")["pictures"][2].as_str().unwrap())).unwrap();
    let mut pixels = [0; 12];
    png::Decoder::new(std::io::BufReader::new(file)).read_info().unwrap().next_frame(&mut pixels).unwrap();
    assert_eq!(pixels.as_chunks::<4>().0, [[0, 0, 0, 255], [0, 40, 160, 255], [255, 0, 0, 255]]);
}
