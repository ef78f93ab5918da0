//! `--coverage`, against counts worked out by hand.

use crate::support::Suite;

const SORTING_GLSL: &str = "#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Dst { uint dst[]; };
void main() {
    uint id = gl_GlobalInvocationID.x;
    if (id < 3) {
        dst[id] = 1;
    } else {
        dst[id] = 2;
    }
    if (id == 100) {
        if (dst[0] == 1)
            dst[id] = 3;
    }
}
";

/// The lines of the one section about `file`.
#[track_caller]
fn section<'a>(lcov: &'a str, file: &str) -> Vec<&'a str> {
    let is_about = |section: &&str| section.lines().any(|line| line.starts_with("SF:") && line.ends_with(file));
    let sections: Vec<&str> = lcov.split("end_of_record").filter(is_about).collect();
    assert_eq!(sections.len(), 1, "{file} in:\n{lcov}");
    sections[0].lines().collect()
}

#[track_caller]
fn assert_has(section: &[&str], wanted: &str) {
    let missing: Vec<&str> = wanted.split_whitespace().filter(|line| !section.contains(line)).collect();
    assert!(missing.is_empty(), "{missing:?} are not in {section:?}");
}

#[test]
fn counts_are_merged_over_cases_and_unreached_lines_have_zero() {
    let case = |data: &[u32]| {
        let len = data.len();
        format!(
            "shader.main.file = 'sorting.comp'
buffer.dst.len = {len}
step = [{{ dispatch = [{len}], expect.dst.equals = {data:?} }}]"
        )
    };
    let suite = Suite::new();
    suite.write("cases/sorting.comp", SORTING_GLSL).case("two", case(&[1, 1])).case("four", case(&[1, 1, 1, 2]));

    suite.run(&["cases/two.toml", "--coverage", "two.info"]).exits(0);
    assert_has(&section(&suite.read("two.info"), "sorting.comp"), "DA:7,2 DA:9,0 BRDA:6,0,0,2 BRDA:6,0,1,0 BRH:2");

    suite.run(&["--coverage", "both.info"]).exits(0);
    let lcov = suite.read("both.info");
    let both = section(&lcov, "sorting.comp");
    assert_has(&both, "DA:5,6 DA:6,6 DA:7,5 DA:9,1 DA:11,6 DA:12,0 DA:13,0");
    assert_has(&both, "BRDA:6,0,0,5 BRDA:6,0,1,1 BRDA:11,0,0,0 BRDA:11,0,1,6 BRDA:12,0,0,- BRDA:12,0,1,- BRF:6 BRH:3");
}

#[test]
fn an_inline_shader_is_counted_on_the_lines_of_its_case() {
    let case = "buffer.dst = { len = 4, fill = 0 }
step = [{ dispatch = [4], expect.dst.equals = [0, 1, 2, 3] }]
shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
    for (var i = 0u; i < id.x; i++) {
        dst[id.x] += 1;
    }
    if id.x == 9 {
        dst[0] = 9;
    }
}'''
";
    let suite = Suite::new();
    suite.case("inline", case).run(&["--coverage", "inline.info"]).exits(0);
    let lcov = suite.read("inline.info");
    assert_has(
        &section(&lcov, "inline.toml"),
        "DA:6,10 DA:7,6 DA:9,4 DA:10,0 BRDA:6,0,0,6 BRDA:6,0,1,4 BRDA:9,0,0,0 BRDA:9,0,1,4",
    );
}

#[test]
fn a_wgsl_function_that_nothing_calls_has_zero() {
    let library = "fn used(x: u32) -> u32 { return x + 1u; }\nfn unused(x: u32) -> u32 { return x * 3u; }\n";
    let entry =
        "@group(0) @binding(0) var<storage, read_write> x: u32; @compute @workgroup_size(1) fn main() { x = used(x); }";
    let ways = [
        (entry, "buffer.x.data = 1\nstep = [{ dispatch = [1], expect.x.equals = 2 }]"),
        ("", "buffer.x.data = [1]\nstep = [{ call = 'used', expect.result.equals = [2] }]"),
    ];
    for (entry, keys) in ways {
        let suite = Suite::new();
        suite
            .write("cases/add.wgsl", format!("{library}{entry}"))
            .case("add", format!("shader.main.file = 'add.wgsl'\n{keys}"));
        suite.run(&["--coverage", "lcov.info"]).exits(0);
        assert_has(&section(&suite.read("lcov.info"), "add.wgsl"), "DA:1,1 DA:2,0");
    }
}
