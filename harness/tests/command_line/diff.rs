//! `shadecheck diff`.

use serde_json::json;

use crate::support::{Suite, copy, seven};

/// Each test is its name, its status and any symptom, then after `@` its driver and version.
fn results(tests: &[&str]) -> String {
    let test = |text: &&str| {
        let (own, driver) = text.split_once(" @").unwrap_or((text, "radv 24.1"));
        let ((driver, version), words) = (driver.split_once(' ').unwrap(), own.split(' ').collect::<Vec<_>>());
        let adapter =
            json!({ "name": format!("GPU ({version})"), "backend": "vulkan", "driver": driver, "version": version });
        json!({ "name": words[0], "status": words[1], "symptom": words.get(2), "adapter": adapter })
    };
    json!({ "format": 1, "tests": tests.iter().map(test).collect::<Vec<_>>() }).to_string()
}

#[test]
fn each_change_is_named_and_only_a_regression_exits_with_1() {
    let rows: [(&[&str], &[&str], i32, &str); 14] = [
        (
            &["a pass @anv 9.1", "a fail crash @anv 24.1"],
            &["a fail crash @anv 10.1", "a pass @anv 25.0"],
            1,
            "a on anv 10.1",
        ),
        (&["a known-failure crash"], &["a fail mismatch"], 1, "1 broke"),
        (&["a pass", "b fail crash"], &["a pass", "b fail crash"], 0, "no change"),
        (&["a pass"], &["a fail crash"], 1, "broke:\n  a: pass -> crash"),
        (&["a pass"], &["a fail crash @radv 25.0"], 1, "1 broke"),
        (&["a pass"], &["a pass @nvidia 550.1"], 0, "no change"),
        (&["a fail crash"], &["a pass"], 0, "fixed:\n  a: crash -> pass"),
        (&["a known-failure crash"], &["a fail unexpected-pass"], 0, "1 fixed"),
        (&["a pass", "b pass"], &["a pass"], 1, "vanished:\n  b: pass -> absent"),
        (&["a pass"], &["a skip"], 1, "1 vanished"),
        (&["a pass"], &["a pass", "b pass"], 0, "1 new"),
        (&["a pass"], &["a pass", "b fail mismatch"], 1, "b: absent -> mismatch"),
        (&["a pass"], &["a flaky crash"], 0, "1 changed"),
        (
            &["a pass", "a fail crash @anv 24.1"],
            &["a pass @anv 25.0", "a fail crash @radv 25.0"],
            1,
            "broke:\n  a on radv 25.0",
        ),
    ];
    let suite = Suite::new();
    for (old, new, code, text) in rows {
        suite.write("old.json", results(old)).write("new.json", results(new));
        suite.call(&["diff", "old.json", "new.json"]).exits(code).prints(text);
    }
}

#[test]
fn the_files_of_a_sharded_run_are_read_together_and_a_lost_shard_is_noticed() {
    let suite = Suite::new();
    (0..6).for_each(|number| _ = suite.case(&number.to_string(), seven(7)));
    suite.call(&["run", "--json", "whole.json"]).exits(0);
    for shard in ["1", "2"] {
        suite.call(&["run", "--shard", &format!("{shard}/2"), "--json", &format!("parts/{shard}.json")]).exits(0);
    }
    suite.call(&["diff", "whole.json", "parts"]).exits(0).prints("no change in 6");
    suite
        .call(&["diff", "--old", "parts/1.json", "parts/2.json", "--new", "whole.json"])
        .exits(0)
        .prints("no change in 6");
    suite.call(&["diff", "whole.json", "parts/1.json"]).exits(1).prints("vanished");
    suite.call(&["diff", "whole.json", "parts/1.json", "--allow-vanished"]).exits(0);
}

#[test]
fn what_is_not_a_results_file_exits_with_2() {
    let suite = Suite::new();
    suite
        .write("good.json", results(&["a pass"]))
        .write("later.json", "{\"format\": 2}")
        .write("cut.json", "{\"format\": 1,\n");
    suite.write("empty/notes.txt", "");
    for (file, cause) in
        [("later.json", "upgrade"), ("cut.json", "line 2"), ("absent.json", "absent"), ("empty", "no .json")]
    {
        suite.call(&["diff", "good.json", file]).exits(2).prints(cause);
    }
}

#[test]
fn a_known_failure_that_has_spread_is_a_regression() {
    let suite = Suite::new();
    let run = |wrong: usize, by: u32, file: &str| {
        let expected: Vec<u32> = (0..20).map(|at| if at < wrong { by } else { 0 }).collect();
        let case = copy("u32", &format!("{:?}", [0; 20]), &format!("expect.dst.equals = {expected:?}"));
        let case = case.replace("src[id.x];", &format!("src[id.x] + select(0u, 7u * {by}u, id.x < {wrong});"));
        suite
            .case("a", format!("{case}[[known_failure]]\nsymptom = 'mismatch'"))
            .call(&["run", "--json", file])
            .exits(0);
    };
    for (wrong, by, file) in [(1, 1, "one"), (1, 2, "other"), (10, 1, "ten"), (20, 1, "all")] {
        run(wrong, by, file);
    }
    suite.call(&["diff", "one", "one"]).exits(0).prints("no change");
    suite.call(&["diff", "one", "other"]).exits(0).prints("1 changed");
    suite.call(&["diff", "all", "one"]).exits(0).prints("1 changed");
    suite.call(&["diff", "ten", "all"]).exits(1).prints("1 changed for the worse").prints("now: 20 of 20");
    // A file of a release that did not count them.
    suite.write("old", suite.read("one").replace("\"differing\": 1,", ""));
    suite.call(&["diff", "old", "one"]).exits(0).prints("no change");
    let mut unlisted: serde_json::Value = serde_json::from_str(&suite.read("old")).unwrap();
    unlisted["tests"][0]["differences"] = serde_json::json!([]);
    suite
        .write("unlisted", unlisted.to_string())
        .write("counted", unlisted.to_string().replace("\"differences\":[]", "\"differing\":1"));
    suite.call(&["diff", "unlisted", "counted"]).exits(0).prints("no change");
    suite.call(&["diff", "old", "all"]).exits(1).prints("was: 1 of 20");
}
