//! Faults of the machine in the middle of a run.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::processes::{Running, signal};
use crate::support::{Ended, SEVEN_GLSL, SEVEN_WGSL, Suite, copy, fails, passes, seven, seven_from};

fn children_of(id: u32) -> Vec<String> {
    let parent = |process: &str| {
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    };
    let all = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    all.filter(|process| parent(process) == Some(id)).collect()
}

#[test]
fn with_workers_killed_at_random_each_test_is_reported_once_and_none_wrongly_passes() {
    let suite = Suite::new();
    let is_wrong = |number: u32| number.is_multiple_of(3);
    let names: Vec<String> = (0..1000).map(|number| format!("{number:03}")).collect();
    (0..).zip(&names).for_each(|(number, name)| _ = suite.case(name, seven(7 + u32::from(is_wrong(number)))));
    let printed = || fs::read_to_string(suite.path("printed")).unwrap();
    let mut command = suite.command(&["run", "--jobs", "3", "--checks", "none", "--json", "out.json"]);
    let mut run = Running(command.stdout(fs::File::create(suite.path("printed")).unwrap()).spawn().unwrap());

    // By progress, so that a slow machine does not have every worker killed as it starts.
    let (mut kills, mut next, mut random) = (0, 1, 1_u32);
    while run.0.try_wait().unwrap().is_none() {
        let (done, workers) = (printed().matches("PASS").count(), children_of(run.0.id()));
        if done >= next && !workers.is_empty() {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            kills += usize::from(signal("KILL", &workers[(random >> 8) as usize % workers.len()]));
            next = done + 1 + (random >> 28) as usize;
        }
        std::thread::sleep(Duration::from_millis(20));
    }

    let text = printed();
    let ended = Ended { code: run.0.wait().unwrap().code(), text, results: ().into() }.reading(&suite.path("out.json"));
    assert_eq!(ended.exits(1).names(), names);
    for (number, name) in (0..).zip(&names) {
        let (status, symptom) = (&ended.test(name)["status"], &ended.test(name)["symptom"]);
        let is_right = if is_wrong(number) { status == "fail" } else { status == "pass" || symptom == "crash" };
        let is_its_line = |line: &&str| line.split([' ', ':']).nth(1) == Some(name);
        assert!(is_right && ended.text.lines().filter(is_its_line).count() == 1, "{}", ended.test(name));
    }
    assert!(kills > 10 && ended.text.contains("FLAKY"), "only {kills} workers were killed");
}

#[test]
fn a_write_that_fails_or_is_killed_half_way_leaves_the_old_golden_file() {
    let listing = |value: u32| {
        let source = SEVEN_WGSL.replace("out = 7;", &format!("out += {value};").repeat(2000));
        format!("shader.main = {{ wgsl = '{source}', output.msl.golden = true }}")
    };
    let suite = Suite::new();
    suite.case("large", listing(1)).run(&["--bless"]).exits(0);
    let old = suite.read("expected/large.main.msl");
    // A driver's memory may be a file too, so the limit is put on the worker once that has opened its device.
    let shader = "shader.limit = { file = 'seven.comp', compiler = 'limit', output.spvasm.contains = ['OpStore'] }";
    suite.settings("compilers.limit = [['./limit'], ['glslangValidator', '-V', '{input}', '-o', '{output}']]");
    suite.script("limit", "prlimit --pid $PPID --fsize=10000 --core=0").write("cases/seven.comp", SEVEN_GLSL);
    suite.case("large", format!("{shader}\n{}", listing(2)));
    for (limits, wanted) in
        [("trap '' XFSZ", fails("invalid").saying("cannot write")), (":", fails("crash").saying("SIGXFSZ"))]
    {
        suite.with_results(&mut suite.limited(limits, &["run", "--bless"])).exits(1).has("large", wanted);
        assert_eq!(suite.read("expected/large.main.msl"), old);
    }
    suite.case("large", listing(1)).run(&[]).exits(0);
}

fn large_golden(value: u32) -> String {
    let small = copy("u32", &format!("[{value}]"), "expect.dst.golden = true");
    format!("checks = []\n{}", small.replace("dst.len = 1", "dst = { len = 20000, fill = 123456789 }"))
}

#[test]
fn two_runs_at_once_bless_the_same_files_whole() {
    let suite = Suite::new();
    (0..6).for_each(|number| _ = suite.case(&number.to_string(), large_golden(number)));
    let start = |()| suite.command(&["run", "--bless", "--json", "out.json"]).stdout(Stdio::null()).spawn().unwrap();
    for mut run in [(); 2].map(start).map(Running) {
        assert!(run.0.wait().unwrap().success());
    }
    assert_eq!(fs::read_dir(suite.path("expected")).unwrap().count(), 6);
    assert_eq!(suite.call(&["run"]).reading(&suite.path("out.json")).exits(0).names().len(), 6);
}

/// Prints megabytes as it is loaded, some of them in the workers' own protocol.
const NOISY_DRIVER: &str = r#"#include <stdio.h>
__attribute__((constructor)) static void chatter(void) {
    for (int i = 0; i < 50000; i++) {
        printf("{\"Opened\":{\"Err\":\"only noise\"}}\n\xff");
        fprintf(stderr, "%099d\n", i);
    }
    fflush(stdout);
}"#;

#[test]
fn a_driver_may_print_to_either_stream_without_end() {
    let suite = Suite::new();
    Ended::of(
        suite.write("noisy.c", NOISY_DRIVER).program("cc").args(["-shared", "-fPIC", "noisy.c", "-o", "noisy.so"]),
    )
    .exits(0);
    suite.write("noisy.json", crate::support::manifest("./noisy.so"));
    suite.settings("compilers.noisy = [['./noise'], ['glslangValidator', '-V', '{input}', '-o', '{output}']]");
    suite.script("noise", "for stream in 1 2; do head -c 20000000 /dev/urandom > /proc/$PPID/fd/$stream; done");
    suite.write("cases/seven.comp", SEVEN_GLSL).case("good", seven_from("file = 'seven.comp', compiler = 'noisy'"));
    let mut command = suite.case("wrong", seven(8)).command(&["run"]);
    // The loader loads it beside the real driver, and only then finds that it is none.
    let variable =
        if std::env::var_os("VK_DRIVER_FILES").is_some() { "VK_DRIVER_FILES" } else { "VK_ADD_DRIVER_FILES" };
    let drivers = format!("{}:{}", suite.path("noisy.json").display(), std::env::var(variable).unwrap_or_default());
    let ended = suite.with_results(command.env(variable, drivers));
    ended.exits(1).has("good", passes()).has("wrong", fails("mismatch"));
    assert!(ended.text.len() < 2000, "{}", ended.text);
}
