//! A step's times in the results, and which of them a timeout was in.

use serde_json::{Value, json};

use crate::faulty_driver::inject;
use crate::support::{Suite, fails, passes, seven};

fn two_steps() -> String {
    seven(7).replace("step = [", "step = [{ dispatch = [1], completes = true }, ")
}

#[test]
fn each_step_has_its_times_and_a_pipeline_is_compiled_once() {
    for arguments in [&["--checks", "none"][..], &["--checks", "all"], &["--native"]] {
        let suite = Suite::new();
        let ended = suite.case("it", two_steps()).run(arguments);
        let wanted = passes().with("/times/0/step", 1).with("/times/1/step", 2).with("/times/2", Value::Null);
        ended.has("it", wanted.with("/times/1/compile_seconds", 0.0));
        let first = &ended.test("it")["times"][0];
        assert!(["compile_seconds", "run_seconds"].iter().all(|time| first[time].as_f64() > Some(0.0)), "{first}");
    }
}

#[test]
fn a_gpu_is_timed_by_its_own_timestamps_and_the_shortest_run_counts() {
    for route in [None, Some("--native")] {
        let suite = Suite::new();
        suite.copy_the_driver(&["gpu.json"]).write("gpu.json.times", "500 125 250 750");
        let mut command = suite.command(&["run", "--driver", "gpu.json", "--repeat", "2"]);
        let wanted = passes().with("/times/0/clock", "device").with("/times/0/run_seconds", 0.25);
        let rows = [("it", two_steps(), wanted.with("/times/1/run_seconds", 0.125))];
        suite.judge_command(inject(&suite, "pose-as-gpu", command.args(route)), &rows);
    }
}

#[test]
fn a_timeout_says_whether_the_driver_was_compiling_or_running() {
    let case = format!("timeout = 3\n{}", seven(7).replace("dispatch = [1]", "dispatch = [13]"));
    for (fault, doing) in [("hang-compiling", "still compiling the pipeline"), ("hang", "still running")] {
        let suite = Suite::new();
        let mut command = suite.command(&["run", "--checks", "none"]);
        let rows = [("it", case.clone(), fails("timeout").at("plain", 1).saying(doing))];
        suite.judge_command(inject(&suite, fault, &mut command), &rows);
    }
}

#[test]
fn diff_lists_wide_changes_of_speed_and_does_not_fail_for_them() {
    let results = |(compile, run, clock): (f64, f64, &str)| {
        let adapter = json!({ "name": "GPU", "backend": "vulkan", "driver": "radv", "version": "24.1" });
        let time = |step, compile, run| json!({ "step": step, "compile_seconds": compile, "run_seconds": run, "clock": clock });
        let times = [time(1, 0.0, 0.0), time(2, compile, run)];
        json!({ "format": 1, "tests": [{ "name": "a", "status": "pass", "adapter": adapter, "times": times }] })
            .to_string()
    };
    let rows = [
        (
            (1.0, 1.0, "processor"),
            (4.0, 1.0, "processor"),
            "much slower:\n  a: compiling 1.00 s -> 4.00 s (4.0 times as slow",
        ),
        ((1.0, 1.0, "processor"), (1.0, 0.5, "processor"), "much faster:\n  a: running"),
        ((1.0, 0.002, "device"), (1.0, 0.008, "device"), "most of all in step 2"),
        ((1.0, 1.0, "processor"), (1.3, 1.3, "processor"), "no change"),
        ((0.01, 0.002, "processor"), (0.1, 0.02, "processor"), "no change"),
        ((1.0, 1.0, "processor"), (1.0, 0.01, "device"), "no change"),
    ];
    let suite = Suite::new();
    for (old, new, text) in rows {
        suite.write("old.json", results(old)).write("new.json", results(new));
        suite.call_line("diff old.json new.json").exits(0).prints(text);
    }
}
