//! A mismatch names the operation that makes a NaN, if that NaN reaches the wrong value.

use crate::support::{Suite, fails};

/// `nan` is made on line 7, and `other` on line 8.
fn case(body: &str) -> String {
    format!(
        "shader.main.glsl = '''
#version 450
layout(binding = 0) buffer Src {{ float huge; }};
layout(binding = 1) buffer Dst {{ float wrong, spare; }};
void main() {{
    float infinite = huge * huge, also = huge * 3e30;
    float nan = infinite - also;
    float other = infinite / also;
    {body}
}}'''
buffer = {{ huge.data = 1e30, Dst.fill = 0 }}
step = [{{ dispatch = [1], expect.Dst.equals.wrong = 5 }}]"
    )
}

#[test]
fn only_a_nan_that_reaches_the_wrong_value_is_named() {
    let named = |line: &str| fails("mismatch").saying("a NaN that is made here reaches `Dst`").saying(line);
    let rows = [
        ("stored", case("wrong = nan;"), named("float nan =")),
        ("compared", case("wrong = nan < 0.0 ? 5.0 : 1.0;"), named("float nan =")),
        (
            "second",
            case("spare = nan; wrong = other > 1.0 ? 5.0 : 1.0;"),
            named("float other =").not_saying("float nan ="),
        ),
        ("elsewhere", case("spare = nan + other; wrong = 4.0;"), fails("mismatch").not_saying("a NaN that")),
    ];
    let suite = Suite::new();
    suite.judge(&["--trace"], &rows);
    suite.run(&["--checks", "none"]).has("stored", fails("mismatch").not_saying("a NaN that"));
}
