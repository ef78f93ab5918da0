//! Which tests are found, what they are called, and choosing among them.

use crate::support::{Suite, seven};

#[test]
fn discovery_passes_over_what_is_not_a_case() {
    let suite = Suite::new();
    for name in [
        "top",
        "a/b/deep",
        "v1.2",
        "with space é",
        "target",
        "Cargo",
        "target/built",
        ".git/config",
        "a/target/kept",
        "b/out/built",
    ] {
        suite.case(name, seven(7));
    }
    suite.settings("").write("cases/notes.md", "");
    suite.write("cases/b/out/CACHEDIR.TAG", "# This file is a cache directory tag created by cargo.");
    assert_eq!(suite.run(&[]).exits(0).names(), ["a/b/deep", "a/target/kept", "target", "top", "v1.2", "with space é"]);
}

#[test]
fn a_name_starts_at_the_suite_root_however_the_test_is_reached() {
    let suite = Suite::new();
    suite.case("group/one", seven(7)).write("loose/group/two.toml", seven(7));
    suite.write("marked/shadecheck.toml", "").write("marked/group/three.toml", seven(7));
    for (paths, name) in [
        (&["cases/group/one.toml", "cases", "cases/group/../group"][..], "group/one"),
        (&["marked/group"], "group/three"),
        (&["loose"], "group/two"),
        (&["loose/group"], "two"),
    ] {
        assert_eq!(suite.run(paths).exits(0).names(), [name]);
    }
    let from_inside = suite.with_results(suite.command(&["run", "one.toml"]).current_dir(suite.path("cases/group")));
    assert_eq!(from_inside.exits(0).names(), ["group/one"]);
}

#[test]
fn two_files_with_one_name_are_refused() {
    let suite = Suite::new();
    suite.write("a/cases/same.toml", seven(7)).write("b/cases/same.toml", seven(8));
    suite.call(&["run", "a", "b"]).exits(2).prints("both named `same`");
}

#[test]
fn filters_choose_by_name_and_reach_variants() {
    let suite = Suite::new();
    suite.case("math/add", seven(7)).case("math/sub", seven(7)).case("other", seven(7));
    suite.case("both", format!("variant.checked = {{}}\nvariant.bare.checks = []\n{}", seven(7)));
    assert_eq!(suite.run(&["--filter", "math/", "--filter", "::bare"]).names(), ["both::bare", "math/add", "math/sub"]);
    let from_variable = suite.with_results(suite.command(&["run"]).env("SHADECHECK_FILTER", "both"));
    assert_eq!(from_variable.names(), ["both::bare", "both::checked"]);
}

#[test]
fn shards_partition_the_suite_and_a_new_test_moves_no_other() {
    let suite = Suite::new();
    // Blank cases fail at once, and have names like any other.
    let mut all: Vec<String> = (10..40).map(|number| format!("old-{number}")).collect();
    all.iter().for_each(|name| _ = suite.case(name, ""));
    let shards = || {
        ["1/3", "2/3", "3/3"].map(|shard| {
            let ended = suite.run(&["--shard", shard, "--jobs", "1"]);
            ended.names().into_iter().filter(|name| name.starts_with("old")).map(str::to_owned).collect::<Vec<_>>()
        })
    };
    let before = shards();
    assert!(before.iter().all(|shard| !shard.is_empty()), "{before:?}");
    let mut together = before.concat();
    together.sort();
    all.sort();
    assert_eq!(together, all);
    suite.case("a-new-one", "");
    assert_eq!(shards(), before);
}

#[test]
fn results_do_not_depend_on_the_number_of_jobs() {
    let suite = Suite::new();
    (3..10).for_each(|expected| _ = suite.case(&format!("expects-{expected}"), seven(expected)));
    let [one, three] = ["1", "3"].map(|jobs| {
        let mut ended = suite.run(&["--jobs", jobs]);
        ended.exits(1).prints("1 passed, 6 failed");
        ended.results["tests"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|test| ["seconds", "times"].iter().for_each(|time| test[time] = 0.into()));
        ended.results
    });
    assert_eq!(one, three);
}

#[test]
fn a_rerun_line_selects_its_own_test_alone() {
    let suite = Suite::new();
    let case = format!(
        "sweep = {{ N = [1, 10], M = [0, 2] }}\nvariant = {{ a = {{}}, ab = {{}} }}\n{}",
        seven(7).replace("= 7 }", "= '= N + M' }")
    );
    suite.case("swept", &case).write("loose/deep/swept.toml", &case);
    for (folder, name) in [("cases", "swept::a::N=1,M=0"), ("loose", "deep/swept::a::N=1,M=0")] {
        let ended = suite.run(&[folder]);
        let words = shlex::split(ended.test(name)["rerun"].as_str().unwrap()).unwrap();
        assert_eq!(suite.run(&words[2..].iter().map(String::as_str).collect::<Vec<_>>()).names(), [name]);
    }
    assert_eq!(suite.run(&["cases/swept.toml::ab::N=10"]).names(), ["swept::ab::N=10,M=0", "swept::ab::N=10,M=2"]);
    suite.case("texts", format!("sweep.T = ['1', '1,2']\nshader.main.defines.T = '= T'\n{}", seven(7)));
    assert_eq!(suite.run(&["cases/texts.toml::T=1"]).names(), ["texts::T=1"]);
    assert_eq!(suite.run(&["cases/swept.toml::M=2,N=1"]).names(), ["swept::a::N=1,M=2", "swept::ab::N=1,M=2"]);
    suite.call(&["run", "cases/swept.toml::N=20"]).exits(2).prints("has no test `N=20`");
}
