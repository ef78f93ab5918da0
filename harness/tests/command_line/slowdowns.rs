//! `--symptom slower`. The device's timestamps come from the tests' own layer, so no real time counts.

use crate::faulty_driver::inject;
use crate::support::{Ended, Suite, manifest, seven};

/// Each driver's steps take these milliseconds in turn.
const DRIVERS: [(&str, &str); 6] = [
    ("fast1.json", "10"),
    ("fast2.json", "11 10"),
    ("slow1.json", "30 31"),
    ("slow2.json", "32"),
    ("noisy.json", "4 70"),
    ("at-the-limit.json", "12"),
];

fn suite() -> Suite {
    let suite = Suite::new();
    suite.copy_the_driver(&DRIVERS.map(|driver| driver.0)).case("it", seven(7)).case("wrong", seven(8));
    DRIVERS.iter().for_each(|(name, times)| _ = suite.write(&format!("{name}.times"), times));
    suite.write("broken.json", manifest("/absent/libvulkan.so"));
    suite
}

fn timed(suite: &Suite, line: &str) -> Ended {
    let line = format!("{line} --symptom slower --time run --repeat 6");
    Ended::of(inject(suite, "pose-as-gpu", &mut suite.command(&line.split(' ').collect::<Vec<_>>())))
}

#[test]
fn the_first_driver_of_another_speed_is_named() {
    let suite = suite();
    let bisect = |drivers: &str| timed(&suite, &format!("bisect cases/it.toml --driver {drivers}"));
    bisect("fast1.json fast2.json slow1.json slow2.json")
        .finds("slow1.json")
        .prints("running became 3.2 times as slow");
    bisect("slow2.json slow1.json fast1.json").finds("fast1.json").prints("times as fast after slow1.json");
    bisect("broken.json fast1.json slow2.json").finds("slow2.json").prints("cannot tell: broken.json");
    bisect("fast1.json fast1.json").exits(1).prints("no change");
}

#[test]
fn noise_and_wrong_results_are_never_guessed_at() {
    let suite = suite();
    let bisect = |drivers: &str| timed(&suite, &format!("bisect cases/it.toml --driver {drivers}"));
    bisect("fast1.json noisy.json").exits(2).prints("cannot tell whether the ends differ");
    bisect("fast1.json noisy.json slow2.json").finds("slow2.json").prints("may already be in noisy.json");
    timed(&suite, "bisect cases/wrong.toml --driver fast1.json slow2.json").exits(2).prints("mismatch");
}

#[test]
fn bisect_step_compares_with_a_good_side_of_the_same_run() {
    let suite = suite();
    for (rest, code) in [
        ("--driver fast1.json --good fast1.json", 0),
        ("--driver fast1.json --good slow2.json", 0),
        ("--driver slow1.json --good fast1.json", 1),
        ("--driver slow1.json --good fast1.json --slower-by 4", 0),
        ("--driver at-the-limit.json --good fast1.json", 125),
        ("--driver broken.json --good fast1.json", 125),
        ("--driver fast1.json --good broken.json", 128),
        ("--driver slow1.json", 128),
    ] {
        timed(&suite, &format!("bisect-step cases/it.toml {rest}")).exits(code);
    }
}
