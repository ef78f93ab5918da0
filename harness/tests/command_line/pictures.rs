//! What cases of pictures need: a tolerance for edges, shared passes, and golden files that stay small.

use crate::support::{Suite, fails, passes};

/// One row of texels, and what it is compared with.
fn row(format: &str, actual: &str, expected: &str) -> String {
    let width = actual.split(',').count();
    format!(
        "allow_unused = true
        texture.out = {{ format = '{format}', size = [{width}, 1], data = [[{actual}]] }}
        step = [{{ draw = 'nothing', color = 'out', expect.out = {{ equals = [[{expected}]], within = {{ abs = 1, edges = 1 }} }} }}]"
    )
}

const DRAW: &str =
    "shader.main.wgsl = '''@group(0) @binding(0) var<uniform> a: u32; @group(0) @binding(1) var<uniform> b: u32;
@fragment fn main() -> @location(0) vec4u { return vec4u(a + b); }'''
buffer = { one.data = 1, two.data = 2, ten.data = 10 }
texture.out = { format = 'r32uint', size = [200, 100], fill = 0 }
";

#[test]
fn an_edge_may_move_but_nothing_may_be_missing_or_another_colour() {
    let edge = "0, 0, 0, 200, 200, 200";
    let of_a_buffer = crate::support::copy("u32", "[1]", "expect.dst = { all = 1, within.edges = 1 }");
    let rows = [
        ("moved", row("r8unorm", "0, 0, 200, 200, 200, 200", edge), passes()),
        ("blurred", row("r8unorm", "0, 0, 60, 150, 200, 200", edge), passes()),
        ("thin-and-weaker", row("r8unorm", "0, 0, 190, 0, 0", "0, 0, 200, 0, 0"), passes()),
        ("moved-far", row("r8unorm", "0, 200, 200, 200, 200, 200", edge), fails("mismatch")),
        ("dimmer", row("r8unorm", "0, 0, 0, 196, 196, 196", edge), fails("mismatch")),
        ("thin-and-missing", row("r8unorm", "0, 0, 0, 0, 0", "0, 0, 200, 0, 0"), fails("mismatch")),
        ("thin-and-extra", row("r8unorm", "0, 0, 200, 0, 0", "0, 0, 0, 0, 0"), fails("mismatch")),
        ("thin-and-faint", row("r8unorm", "0, 0, 150, 0, 0", "0, 0, 200, 0, 0"), fails("mismatch")),
        ("integers-moved", row("r8uint", "0, 0, 200, 200, 200, 200", edge), passes()),
        ("integers-between", row("r8uint", "0, 0, 60, 200, 200, 200", edge), fails("mismatch")),
        ("buffer", of_a_buffer, fails("invalid").saying("`edges` needs a texture")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_step_has_the_keys_of_its_pass_unless_it_gives_its_own() {
    let case = |pass: &str, second: &str| {
        format!(
            "{DRAW}pass.sum = {{ color = 'out', bind = {{ a = 'one', b = 'two' }}{pass} }}
            step = [{{ pass = 'sum', draw = 'fullscreen', expect.out.all = 3 }}, {{ {second}, draw = 'fullscreen', expect.out.all = 11 }}]"
        )
    };
    let rows = [
        ("inherits", case("", "pass = 'sum', bind.b = 'ten'"), passes()),
        ("unknown", case("", "pass = 'sun', bind.b = 'ten'"), fails("invalid").saying("unknown pass `sun`")),
        (
            "asserts",
            case(", completes = true", "pass = 'sum'"),
            fails("invalid").saying("a pass cannot have `completes`"),
        ),
        ("misspelt", case(", colour = 'out'", "pass = 'sum'"), fails("invalid").saying("colour")),
        (
            "unused",
            case(" }\npass.other = { cull = 'back'", "pass = 'sum'"),
            fails("invalid").saying("no step has `pass = \"other\"`"),
        ),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_large_golden_file_is_an_array() {
    let case = |b: &str| {
        let buffers = DRAW.replace(", ten.data = 10", "").replace("two.data = 2", &format!("two.data = {b}"));
        format!(
            "{buffers}step = [{{ draw = 'fullscreen', color = 'out', bind = {{ a = 'one', b = 'two' }}, expect.out.golden = true }}]"
        )
    };
    let suite = Suite::new();
    suite.case("large", case("2")).run(&["--bless"]).exits(0);
    let golden = std::fs::read(suite.path("expected/large.1.out.npy")).unwrap();
    assert!(golden.ends_with(&3_u32.to_le_bytes().repeat(200 * 100)) && golden.len() < 81_000);
    suite.run(&[]).has("large", passes());
    suite.case("large", case("10")).run(&[]).has("large", fails("mismatch"));
}
