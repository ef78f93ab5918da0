//! A test does not pass with none of its checks run.

use crate::support::{Suite, fails, passes};

/// A shader that uses every storage buffer that the adapter has.
fn using_every_binding(suite: &Suite, backend: &str) -> Option<String> {
    let case = |count: usize| {
        let each = |text: &dyn Fn(usize) -> String| (1..count).map(text).collect::<String>();
        format!(
            "shader.main.wgsl = '''@group(0) @binding(0) var<storage, read_write> out: array<u32>;
{}@compute @workgroup_size(1) fn main() {{ out[in1] = 7u{}; }}'''
buffer.out.len = 1\n{}step = [{{ dispatch = [1], expect.out.all = 7 }}]",
            each(&|n| format!("@group(0) @binding({n}) var<storage> in{n}: u32;\n")),
            each(&|n| format!(" + in{n}")),
            each(&|n| format!("buffer.in{n}.data = 0\n")),
        )
    };
    let ended = suite.case("probe", case(200)).run(&["cases/probe.toml", "--backend", backend]);
    let (_, rest) = ended.test("probe")["message"].as_str()?.split_once("the adapter allows ")?;
    Some(case(rest.split(' ').next()?.parse().unwrap()))
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_spare_binding_and_no_other_way_the_test_fails_and_says_how_to_accept_it() {
    let suite = Suite::new();
    let case = using_every_binding(&suite, "gl").unwrap();
    let run = |arguments: &[&str], case: String, wanted| {
        suite.judge(&[&["cases/full.toml", "--backend", "gl"], arguments].concat(), &[("full", case, wanted)]);
    };
    let unchecked = || passes().with("/unchecked/0", "out-of-bounds");
    run(&[], case.clone(), fails("invalid").saying("none of this step's checks").saying("`allow_unchecked = true`"));
    run(&[], format!("allow_unchecked = true\n{case}"), unchecked());
    run(&["--allow-unchecked"], case.clone(), unchecked());
    suite.settings("allow_unchecked = true");
    run(&[], case, unchecked());
}
