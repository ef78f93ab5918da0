//! What recording adds to a program's own time.

use crate::measure::{Bench, SHADECHECK, medians, show};
use crate::program::SCENARIO;

const ROUNDS: usize = 5;

pub fn many_dispatches(bench: &Bench) {
    // Both start from a shell, since each round needs the folder to be empty.
    let scripts = [r#"exec "$0""#, r#"exec "$1" record --no-replay -o cases -- "$0" 2>/dev/null"#];
    let mut commands = scripts.map(|script| {
        let mut command = bench.command("sh", "-c");
        command.arg(format!("rm -rf cases; {script}")).arg(std::env::current_exe().unwrap());
        command.arg(SHADECHECK).env(SCENARIO, "many");
        command
    });
    let costs = medians(ROUNDS, &mut commands);
    assert!(bench.path("cases/many.toml").exists());
    let (own, recorded) = (costs[0].seconds, costs[1].seconds);
    show("2,000 dispatches: the program alone", format!("{own:.2} s"));
    show("2,000 dispatches: recorded, with no replay", format!("{recorded:.2} s, {:.2} times", recorded / own));
}
