//! The plain run defines values, however the checks make a driver round.

use crate::support::{Suite, fails, passes};

/// lavapipe works the plain form's `sin` out as it compiles, and the checked form's as it runs.
const ROUNDING: &str = "loop_limit = 5
shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> dst: array<f32>;
@compute @workgroup_size(16)
fn main(@builtin(local_invocation_index) i: u32) {
    let a = f32(i) * 0.1234567 + 0.3;
    var x = 0.0;
    for (var k = 0.0; k < 4; k += 1) { x += pow(a, k) * sin(k * 0.7) / (k + 3); }
    dst[i] = x;
}'''
buffer.dst.len = 16
step = [{ dispatch = [1], expect.dst.golden = true }, { dispatch = [1], expect.dst.golden = true }]";

#[test]
fn the_plain_run_defines_a_golden_file_that_checks_round_otherwise() {
    let suite = Suite::new();
    suite.case("sum", ROUNDING).run(&["--bless"]).exits(0);
    let golden = suite.read("expected/sum.2.dst.txt");
    suite.run(&["--repeat", "2"]).exits(0);
    suite.run(&["--checks", "none"]).exits(0);
    suite.run(&["--bless"]).has("sum", passes().with("/blessed", serde_json::Value::Null));

    // The plain run's own comparison stays exact.
    let first: f32 = golden.split([' ', ',']).find_map(|word| word.parse().ok()).unwrap();
    suite.write("expected/sum.2.dst.txt", golden.replacen(&format!("{first:?}"), &format!("{:?}", first.next_up()), 1));
    suite.run(&[]).has("sum", fails("mismatch").with("/step", 2));
}

#[test]
fn rounding_that_fract_blows_up_is_blessed_as_the_plain_run_has_it() {
    let exact = ROUNDING.replace("dst[i] = x;", "dst[i] = fract(x * 1000);");
    let tolerant = exact.replace("expect.dst.golden = true", "expect.dst = { golden = true, within.abs = 0.5 }");
    for case in [exact, tolerant] {
        let (checked, plain) = (Suite::new(), Suite::new());
        checked.case("hash", &case).run(&["--bless"]).exits(0);
        plain.case("hash", &case).run(&["--bless", "--checks", "none"]).exits(0);
        assert_eq!(checked.read("expected/hash.2.dst.txt"), plain.read("expected/hash.2.dst.txt"));
        checked.run(&[]).exits(0);
    }
}

#[test]
fn a_race_does_not_pass_for_rounding() {
    let racing =
        ROUNDING.replace("dst[i] = x;", "dst[i] = fract(x * 1000); dst[16] = f32(i);").replace("len = 16", "len = 17");
    let suite = Suite::new();
    let ended = suite.case("racing", format!("checks = ['runaway-loop']\n{racing}")).run(&["--bless"]);
    // Only a driver that rounds the two forms differently gives cause to look for a race.
    if ended.test("racing")["rounded_by_checks"].is_array() {
        ended.has("racing", fails("record").saying("storage-race").saying("more checks were run"));
    } else {
        ended.has("racing", passes());
    }
}

#[test]
fn a_result_that_the_checks_round_to_the_fill_is_no_dropped_dispatch() {
    let (shader, _) = ROUNDING.split_once("buffer.dst").unwrap();
    let shader = shader.replace("dst[i] = x;", "dst[i] = f32(bitcast<u32>(x) & 1);");
    let suite = Suite::new();
    let case = |expectations: &str| {
        format!("{shader}buffer.dst = {{ len = 16, fill = 0 }}\n[[step]]\ndispatch = [1]\n{expectations}")
    };
    suite.case("bit", case("expect.dst.golden = true")).run(&["--bless", "--checks", "none"]).exits(0);
    let golden = suite.read("expected/bit.1.dst.txt");
    let bits = golden.split([' ', ',', '\n']).filter_map(|word| word.parse::<f32>().ok());
    let each: Vec<String> = bits.enumerate().map(|(i, bit)| format!("expect.'dst[{i}]'.equals = {bit:?}")).collect();
    suite.case("bit", case(&each.join("\n"))).run(&[]).has("bit", passes());
}
