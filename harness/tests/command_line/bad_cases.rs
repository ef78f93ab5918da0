//! A mistake in a case gives its file, its line and its cause, and costs no other test.

use crate::support::{Row, SEVEN_WGSL, Suite, copy, fails, passes, seven};

fn invalid(name: &'static str, text: String, line: u32, cause: &str) -> Row {
    let wanted = fails("invalid").before_any_run().saying(&format!("{name}.toml:{line}:")).saying(cause);
    (name, text, wanted.not_saying("panicked"))
}

#[test]
fn each_mistake_is_placed_and_explained_and_the_rest_still_run() {
    // The buffers are on lines 5 and 6, and the expectation is on line 9.
    let expecting = |expectation| copy("u32", "[1, 2]", expectation);
    let edited = |from, to| expecting("expect.dst.equals = [1, 2]").replace(from, to);
    let rows = [
        invalid("syntax", edited("dst.len = 2", "dst.len = = 2"), 6, "extra `=`"),
        invalid("duplicate-key", expecting("dispatch = [2]"), 9, "duplicate key"),
        invalid("unknown-key", edited("equals", "equal"), 9, "did you mean `equals`"),
        invalid("unknown-step-key", edited("expect.", "expects."), 9, "did you mean `expect`"),
        invalid("unknown-top-key", format!("timout = 1\n{}", seven(7)), 1, "did you mean `timeout`"),
        invalid("unknown-check", format!("checks = ['out-of-bound']\n{}", seven(7)), 1, "`out-of-bounds`"),
        invalid("wrong-type", edited("dispatch = [2]", "dispatch = [true]"), 8, "expected an integer"),
        invalid("too-short", expecting("expect.dst.equals = [1]"), 9, "expected 2 values, found 1"),
        invalid("too-long", expecting("expect.dst.equals = [1, 2, 3]"), 9, "expected 2 values, found 3"),
        invalid("overflow", edited("data = [1, 2]", "data = [1, 4294967296]"), 5, "does not fit in u32"),
        invalid("negative", expecting("expect.dst.all = -1"), 9, "does not fit in u32"),
        invalid("float-overflow", copy("f32", "[1e39]", "completes = true"), 5, "f32"),
        invalid("unknown-target", edited("expect.dst", "expect.dts"), 9, "`dst`"),
        invalid("not-in-the-shader", expecting("completes = true\nbind.sorc = 'src'"), 10, "`src`"),
        invalid("no-such-entry", expecting("completes = true\nentry = 'mian'"), 10, "`main`"),
        invalid(
            "no-shader-file",
            seven(7).replace(SEVEN_WGSL, "gone.wgsl").replace(".wgsl =", ".file ="),
            1,
            "cannot read",
        ),
        invalid("no-data-file", edited("src.data = [1, 2]", "src.file = 'gone.bin'"), 5, "cannot read"),
        invalid("no-assertion", expecting(""), 7, "asserts nothing"),
        invalid("false-assertion", expecting("expect.dst.unchanged = false"), 9, "asserts nothing"),
        invalid("no-elements", expecting("expect.'dst[1..1]'.all = 1"), 9, "empty"),
        invalid("past-the-end", expecting("expect.'dst[1..3]'.all = 1"), 9, "has 2 elements"),
        invalid("all-any", expecting("expect.dst.equals = ['any', 'any']"), 9, "compares nothing"),
        invalid("only-within", expecting("expect.dst.within.ulp = 1"), 9, "`equals`"),
        invalid("two-references", expecting("expect.dst = { all = 1, golden = true }"), 9, "together"),
        invalid("later-format", format!("new_key = 1\nformat = 2\n{}", seven(7)), 2, "upgrade"),
        invalid("huge-len", edited("dst.len = 2", "dst.len = 9223372036854775807"), 6, "GiB"),
        invalid("blank", String::new(), 1, "no shader"),
        ("good", seven(7), passes()),
    ];
    let suite = Suite::new();
    suite.case("not-text", b"about = '\xff\xfe'");
    suite.judge(&[], &rows).exits(1).has("not-text", fails("invalid").saying("not-text.toml").saying("UTF-8"));
}

#[test]
fn a_mistake_in_the_settings_is_placed_there() {
    let wanted = fails("invalid").saying("shadecheck.toml:2:").saying("did you mean `glslang`");
    Suite::new().settings("[tools]\nglslan = 'x'").judge(&[], &[("good", seven(7), wanted)]).exits(1);
}
