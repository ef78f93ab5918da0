//! What recording adds to a program's own time and memory.

use std::process::Command;

use crate::measure::{Bench, SHADECHECK, medians, show};
use crate::program::SCENARIO;

const ROUNDS: usize = 5;

/// With no `options`, it is not recorded. Each starts from a shell, since each round needs the folder to be empty.
fn program(bench: &Bench, scenarios: &str, options: Option<&str>) -> Command {
    let script = options
        .map_or(r#"exec "$0""#.to_owned(), |it| format!(r#"exec "$1" record {it} -o cases -- "$0" 2>/dev/null"#));
    let mut command = bench.command("sh", "-c");
    command.arg(format!("rm -rf cases; {script}")).arg(std::env::current_exe().unwrap());
    command.arg(SHADECHECK).env(SCENARIO, scenarios);
    command
}

fn compare(bench: &Bench, what: &str, scenarios: &str, options: &str) {
    let costs = medians(ROUNDS, &mut [None, Some(options)].map(|options| program(bench, scenarios, options)));
    assert!(bench.path("cases/modules").exists());
    let (own, recorded) = (costs[0].seconds, costs[1].seconds);
    show(&format!("{what}: the program alone"), format!("{own:.2} s"));
    show(&format!("{what}: record {options}"), format!("{recorded:.2} s, {:.2} times", recorded / own));
}

pub fn recordings(bench: &Bench) {
    compare(bench, "2,000 dispatches", "many", "--no-replay");
    let drawings = "blended libraries stencil samples subpasses indirect_draws texels transfers";
    ["--each 1", "--frame 1"].into_iter().for_each(|options| compare(bench, "14 draws", drawings, options));
    let costs = medians(
        ROUNDS,
        &mut ["many_frames", "more_frames"].map(|it| program(bench, it, Some("--frame 1 --no-replay"))),
    );
    show(
        "one frame of 300, and of 3,000: peak memory",
        format!("{:.0} and {:.0} MiB", costs[0].peak_mib, costs[1].peak_mib),
    );
}
