//! Generates workloads, and reports ratios from one run. Arguments pick parts by name.
//!
//! It needs glslang and SPIRV-Tools. Amber, `perf` and the validation layers are used if they are there.

mod buffers;
mod dispatch;
mod explaining;
mod growth;
mod instrumenting;
mod kernels;
mod measure;
#[path = "../../tests/program/mod.rs"]
mod program;
mod record;
mod suites;

use std::process::Command;

use measure::Bench;

type Part = fn(&Bench);

const PARTS: &[(&str, Part)] = &[
    ("small", suites::small_tests),
    ("dispatch", dispatch::matrix_products),
    ("kernel", kernels::large_kernel),
    ("explain", explaining::explanations),
    ("instrument", instrumenting::large_modules),
    ("many", suites::many_cases),
    ("growth", growth::ten_times_the_work),
    ("buffer", buffers::large_buffer),
    ("record", record::recordings),
];

fn main() {
    program::play_if_asked();
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, part) in PARTS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        if wanted.len() == 1 {
            println!("{name}");
            part(&Bench::new());
        } else {
            // A program's peak memory starts from its parent's, so each part gets a parent of its own.
            assert!(Command::new(std::env::current_exe().unwrap()).arg(name).status().unwrap().success());
        }
    }
}
