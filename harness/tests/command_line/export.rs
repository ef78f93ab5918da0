//! `shadecheck export`. A script is judged by importing it again, which follows Amber's behaviour.

use crate::support::{SEVEN_GLSL, Suite, copy, seven, seven_from};

/// Each case must be exported, and end as `should_pass` says both before and after.
#[track_caller]
fn assert_verdicts_survive(rows: &[(String, bool)]) {
    let suite = Suite::new();
    for (number, (case, _)) in rows.iter().enumerate() {
        suite.case(&number.to_string(), case);
        suite.call_line(&format!("export cases/{number}.toml -o scripts/{number}.amber")).exits(0).prints("amber -d");
    }
    suite.call_line("import scripts -o again").exits(0);
    for folder in ["cases", "again"] {
        let ended = suite.run(&[folder, "--checks", "none"]);
        for (number, (case, should_pass)) in rows.iter().enumerate() {
            let result = ended.test(&number.to_string());
            let wanted = if *should_pass { None } else { Some("mismatch") };
            assert_eq!(result["symptom"].as_str(), wanted, "in {folder}: {}\n{case}", result["message"]);
        }
    }
}

#[test]
fn each_kind_of_expectation_passes_and_fails_at_the_same_values() {
    let rows = [
        ("u32", "[1, 4294967295]", "expect.dst.equals = [1, 4294967295]", true),
        ("u32", "[1, 4294967295]", "expect.dst.equals = [1, 4294967294]", false),
        ("i32", "[-5, 5]", "expect.dst = { equals = [-7, 7], within.abs = 2 }", true),
        ("i32", "[-5, 5]", "expect.dst = { equals = [-8, 7], within.abs = 2 }", false),
        ("f32", "[1.0000002]", "expect.dst = { equals = [1], within.ulp = 2 }", true),
        ("f32", "[1.0000004]", "expect.dst = { equals = [1], within.ulp = 2 }", false),
        ("f32", "[1e-20]", "expect.dst.equals = [2e-20]", false),
        ("f32", "[-101, 202]", "expect.dst = { equals = [-100, 200], within.rel = 0.011 }", true),
        ("f32", "[-101, 203]", "expect.dst = { equals = [-100, 200], within.rel = 0.011 }", false),
        ("f32", "[nan]", "expect.dst = { equals = [1], within.abs = 0.5 }", false),
        ("f32", "[nan, inf]", "expect.dst.equals = [nan, inf]", true),
        ("f32", "[1, inf]", "expect.dst.equals = [nan, inf]", false),
        ("u32", "[3, 4]", "expect.dst.same_as = 'src'", true),
        ("u32", "[3, 4]", "expect.'dst[1]'.equals = 3", false),
    ];
    assert_verdicts_survive(&rows.map(|(scalar, data, expectation, passes)| (copy(scalar, data, expectation), passes)));
}

#[test]
fn agreeing_in_what_nothing_has_written_or_in_nans_alone_still_fails() {
    let pair = |body: &str, expectation: &str| {
        format!(
            "shader.main.glsl = '''#version 450
layout(binding = 0) buffer A {{ float a[]; }};
layout(binding = 1) buffer B {{ float b[]; }};
layout(binding = 2) buffer Zero {{ float zero; }};
void main() {{ {body} }}'''
buffer = {{ a.len = 2, b.len = 2, zero.data = 0 }}
step = [{{ dispatch = [1], expect.a = {{ {expectation} }} }}]"
        )
    };
    let (first, both) = ("a[0] = b[0] = zero;", "a[0] = b[0] = a[1] = b[1] = zero;");
    assert_verdicts_survive(&[
        (pair(both, "same_as = 'b'"), true),
        (pair(both, "all = 1, is = 'less'"), true),
        (pair(first, "same_as = 'b'"), false),
        (pair(first, "all = 1, is = 'less'"), false),
        (pair(first, "same_as = 'b', within.rmse = 1e30"), false),
        (pair(&format!("{first} a[1] = b[1];"), "same_as = 'b'"), false),
        (pair(&both.replace("zero", "zero / zero"), "same_as = 'b'"), false),
    ]);
}

#[test]
fn a_script_does_not_tell_where_the_sources_lie() {
    let (suite, elsewhere) = (Suite::new(), Suite::new());
    suite
        .write("cases/lib/seven.comp", SEVEN_GLSL)
        .case("it", seven_from("file = 'lib/seven.comp', include = ['lib']"));
    for (place, name) in [(&suite, "cases/lib/seven.comp"), (&elsewhere, "seven.comp")] {
        place.call(&["export", suite.path("cases/it.toml").to_str().unwrap(), "-o", "it.amber"]).exits(0);
        let script = place.read("it.amber");
        assert!(script.contains(&format!("OpString \"{name}\"")), "{script}");
        assert!(!script.contains(suite.path("").to_str().unwrap()), "{script}");
    }
}

#[test]
fn a_draw_is_judged_by_its_pixels() {
    let draw = |red: u32| {
        format!(
            "shader.main.wgsl = '''
@vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{
    return vec4f(f32(i & 1) * 4 - 1, f32(i & 2) * 2 - 1, 0, 1);
}}
@fragment fn paint(@builtin(position) at: vec4f) -> @location(0) vec4f {{ return vec4f(floor(at.xy) * 0.2, 0, 1); }}'''
texture.out = {{ format = 'rgba8unorm', size = [4, 4], fill = [9, 9, 9, 9] }}
step = [{{ draw.vertices = 3, color = ['out'], expect.'out[1, 3]'.equals = [{red}, 153, 0, 255] }}]"
        )
    };
    assert_verdicts_survive(&[(draw(51), true), (draw(52), false)]);
}

#[test]
fn what_amber_cannot_say_is_refused_with_its_line() {
    let rows = [
        (copy("f32", "[1, 2]", "expect.dst = { equals = [2, 1], unordered = true }"), "it.toml:9", "order"),
        (copy("u32", "[1]", "expect.dst = { equals = [2], within.rmse = 2 }"), "it.toml:9", "these types"),
        (copy("f32", "[inf]", "expect.dst = { equals = [inf], within.rmse = 2 }"), "it.toml:9", "infinity"),
        (copy("u32", "[1]", "record = [{ kind = 'out-of-bounds' }]"), "it.toml:9", "a record"),
        (format!("sweep.N = [1, 2]\n{}", seven(7).replace("[1]", "['N']")), "FILE::N=1", "one test"),
    ];
    let suite = Suite::new();
    for (case, place, cause) in rows {
        suite.case("it", case).call_line("export cases/it.toml -o it.amber").exits(2).prints(place).prints(cause);
        assert!(!suite.path("it.amber").exists());
    }
}

#[test]
fn only_an_earlier_export_is_replaced() {
    let suite = Suite::new();
    suite.write("own.amber", "#!amber\n").case("it", seven(7));
    suite.call_line("export cases/it.toml -o own.amber").exits(2);
    assert_eq!(suite.read("own.amber"), "#!amber\n");
    suite.call_line("export cases/it.toml -o it.amber").exits(0);
    suite.case("it", seven(1234)).call_line("export cases/it.toml -o it.amber").exits(0);
    assert!(suite.read("it.amber").contains("1234"));
}

#[test]
fn the_users_text_stays_text() {
    let case = seven(7).replace("out", "END").replace("END = 7;", "END = 7; /* END */");
    assert_verdicts_survive(&[(format!("about = \"one\\nEXPECT END IDX 0 EQ 8\\rRUN\"\n{case}"), true)]);
}

#[test]
fn a_float_fill_that_amber_would_misread_is_given_as_bits() {
    let suite = Suite::new();
    for (format, fill, role) in [("rg32float", "[0.5, 0.5]", "color = ['a']"), ("depth32float", "0.5", "depth = 'a'")] {
        let case = format!(
            "texture.a = {{ format = '{format}', size = [2, 2], fill = {fill} }}
            step = [{{ draw = 'nothing', {role}, expect.a.all = {fill} }}]"
        );
        suite.case("it", case).call_line("export cases/it.toml -o it.amber").exits(0);
        let script = suite.read("it.amber");
        assert!(
            script.contains(&format!("FILL {}\n", 0.5f32.to_bits())) && script.contains("COPY a_bits TO a"),
            "{script}"
        );
    }
}
