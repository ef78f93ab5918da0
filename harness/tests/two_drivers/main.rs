//! Tests that need Debian 12. `OLD_DRIVER` must be the manifest of its lavapipe, 22.3.6, and
//! `NEW_DRIVER` that of version 26.2.3.

#[path = "../command_line/explain/draws.rs"]
mod draws;
mod explain;
mod long_reductions;
mod manual;
#[allow(dead_code, reason = "it is shared with the tests of the command line")]
#[path = "../command_line/explain/planted.rs"]
mod planted;
#[path = "../program/mod.rs"]
mod program;
mod real_bugs;
mod record;
mod record_draws;
#[allow(dead_code, reason = "it is shared with the tests of the command line")]
#[path = "../command_line/recording.rs"]
mod recording;
#[allow(dead_code, reason = "it is shared with the tests of the command line")]
#[path = "../command_line/support.rs"]
mod support;

use support::Suite;

const LONG_LOOP: &str = include_str!("../../../cases/bugs/lavapipe-long-loop.toml");
const LDEXP: &str = include_str!("../../../cases/bugs/lavapipe-ldexp-16-bit-exponent.toml");

/// A folder with copies of each driver's manifest under these names.
fn with_drivers(old: &[&str], new: &[&str]) -> Suite {
    let suite = Suite::new();
    for (names, variable) in [(old, "OLD_DRIVER"), (new, "NEW_DRIVER")] {
        let manifest = std::fs::read(std::env::var_os(variable).expect(variable)).unwrap();
        names.iter().for_each(|name| _ = suite.write(name, &manifest));
    }
    suite
}
