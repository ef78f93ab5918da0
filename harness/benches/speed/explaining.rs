//! What `explain` costs beside the failing test, and its memory for a long loop.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::kernels::kernel;
use crate::measure::{Bench, Cost, cost, cost_with_status, show};

/// In the place of `spirv-opt`: every cosine becomes a sine.
const WRONG_OPTIMISER: &str = r#"#!/bin/sh
[ "$1" = --version ] && { echo stand-in; exit; }
spirv-dis --raw-id input.spv | sed 's/ Cos / Sin /' | spirv-as --preserve-numeric-ids --target-env spv1.3 -o optimized.spv -
"#;
const BAD_SIDE: &str = "--tools wrong --optimize performance";

const MILLION_TURNS: &str = "#version 450
layout(binding = 0) readonly buffer Src { float src[]; };
layout(binding = 1) buffer Dst { float dst[]; };
void main() {
    uint hash = 1;
    for (uint turn = 1; turn <= 1000000; turn++) {
        hash = hash * 5 + (hash >> 7) + (turn == 999999 ? uint(1000 * cos(src[0])) : turn);
    }
    dst[0] = float(hash >> 8);
}";

/// The failing test's cost, then that of explaining it with two sides and with one. Each is the best of three.
fn costs(bench: &Bench, glsl: &str, rest: &str) -> [Cost; 3] {
    bench.write("shader.comp", glsl);
    bench.write("it.toml", format!("shader.main.file = 'shader.comp'\n{rest}\nexpect.dst.golden = true"));
    cost(&mut bench.shadecheck("run it.toml --checks none --bless"));
    let best = |mut command: Command, exit_code: i32| {
        let mut once = || {
            let (cost, status) = cost_with_status(command.stderr(Stdio::null()));
            assert_eq!(status.code(), Some(exit_code), "{command:?}");
            cost
        };
        [once(), once(), once()].into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
    };
    [("run", "", 1), ("explain", "--good-optimize none", 0), ("explain", "", 0)].map(|(command, good, exit_code)| {
        best(bench.shadecheck(&format!("{command} it.toml {BAD_SIDE} {good}")), exit_code)
    })
}

pub fn explanations(bench: &Bench) {
    bench.write("wrong/spirv-opt", WRONG_OPTIMISER);
    std::fs::set_permissions(bench.path("wrong/spirv-opt"), PermissionsExt::from_mode(0o755)).unwrap();
    let small = MILLION_TURNS.replace("1000000", "100").replace("999999", "99");
    let large = kernel(0).replacen("scale[0 % count]", "cos(scale[0 % count])", 1);
    let one_value = "buffer = { src.data = [0.25], dst.len = 1 }\n[[step]]\ndispatch = [1]";
    let tiles = "buffer = { src = { len = 256, fill = 1 }, scale = { len = 8, fill = 0.125 }, dst.len = 256 }\n[[step]]\ndispatch = [4]";
    for (what, glsl, rest) in [
        ("a small kernel", &*small, one_value),
        ("a large kernel", &large, tiles),
        ("a million turns", MILLION_TURNS, one_value),
    ] {
        let [test, two_sides, one_side] = costs(bench, glsl, rest);
        show(&format!("{what}: the failing test"), format!("{:.2} s", test.seconds));
        for (sides, own) in [("two sides", two_sides), ("one side", one_side)] {
            let figures =
                format!("{:.2} s, {:.1} times; {:.0} MiB", own.seconds, own.seconds / test.seconds, own.peak_mib);
            show(&format!("{what}: explaining with {sides}"), figures);
        }
    }
}
