//! The memory and the time that a test is charged.

use std::process::Command;

use crate::processes::Running;
use crate::support::{SEVEN_GLSL, Suite, copy, fails, passes, seven, seven_from, status};

/// A suite in which `body` runs before the compiler of the case `greedy`.
fn suite_with(body: &str, settings: &str, keys: &str) -> Suite {
    let suite = Suite::new();
    suite.settings(&format!(
        "{settings}\ncompilers.own = [['./own'], ['glslangValidator', '-V', '{{input}}', '-o', '{{output}}']]"
    ));
    suite.script("own", body).write("cases/seven.comp", SEVEN_GLSL).case("later", seven(7));
    suite.case("greedy", format!("{keys}\n{}", seven_from("file = 'seven.comp', compiler = 'own'")));
    suite
}

#[test]
fn a_test_that_passes_its_memory_limit_fails_and_the_limit_can_be_raised() {
    // `dd` fills its buffer of 400 MiB, and holds it for as long as nothing reads.
    const TAKES_400_MIB: &str = "dd if=/dev/zero bs=400M count=1 2>/dev/null | sleep 2";
    let run = |settings, keys, arguments: &[&str]| suite_with(TAKES_400_MIB, settings, keys).run(arguments);
    let too_much = || fails("out-of-memory").saying("limit of 300 MiB").saying("`max_memory_mib`");
    run("max_memory_mib = 300", "", &["--jobs", "1"]).exits(1).has("greedy", too_much()).has("later", passes());
    run("max_memory_mib = 300", "max_memory_mib = 900", &[]).exits(0);
    run("", "max_memory_mib = 900", &["--max-memory-mib", "300"]).has("greedy", too_much());
    run("", "max_memory_mib = 300\nknown_failure = [{ symptom = 'out-of-memory' }]", &[])
        .has("greedy", status("known-failure"));
}

#[test]
fn a_cases_own_buffers_do_not_count_towards_the_limit() {
    let case = copy("u32", "[1]", "expect.'dst[0]'.equals = 1").replace("dst.len = 1", "dst.len = 30_000_000");
    Suite::new().judge(&["--max-memory-mib", "200"], &[("large", case, passes())]);
}

#[test]
fn time_spent_waiting_for_a_processor_is_not_charged() {
    // The compiler gives way to the busy process for six seconds, and gets about a sixtieth of them.
    let allowed = std::fs::read_to_string("/proc/self/status").unwrap();
    let core = allowed.split_once("Cpus_allowed_list:").unwrap().1.trim().split([',', '-', '\n']).next().unwrap();
    let _busy = Running(Command::new("taskset").args(["-c", core, "sh", "-c", "while :; do :; done"]).spawn().unwrap());
    let starved = format!("timeout --foreground 6 taskset -c {core} nice -n 19 sh -c 'while :; do :; done'; true");
    suite_with(&starved, "", "timeout = 4").run(&["cases/greedy.toml"]).has("greedy", passes());
}
