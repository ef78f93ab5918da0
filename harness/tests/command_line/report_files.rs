//! A report replaces none of a suite's files, and does not outlast its run.

use crate::support::{SEVEN_GLSL, Suite, seven, seven_from};

#[test]
fn a_report_never_replaces_a_file_of_a_test() {
    let suite = Suite::new();
    suite.case("a", seven(7)).case("glsl", seven_from("file = 'main.comp'"));
    suite.write("cases/main.comp", format!("{SEVEN_GLSL}#include \"more.h\"\n")).write("cases/more.h", "// more\n");
    suite
        .case("data", seven(7).replace("buffer.out = {}", "buffer.out.file = 'first.bin'"))
        .write("cases/first.bin", "abcd");
    suite.write("expected/other.1.out.txt", "equals = 7\n");
    std::os::unix::fs::symlink("cases/a.toml", suite.path("link.json")).unwrap();
    let files =
        ["cases/a.toml", "cases/main.comp", "cases/more.h", "cases/first.bin", "expected/other.1.out.txt", "link.json"];
    for (file, flag) in files.into_iter().zip(["--json", "--junit", "--html", "--coverage"].into_iter().cycle()) {
        let before = suite.read(file);
        suite.call(&["run", flag, file, "cases"]).exits(2).prints("would replace");
        assert_eq!(suite.read(file), before);
    }
    suite.call(&["run", "--json", "cases/a.toml", "cases/glsl.toml"]).exits(2);
    assert_eq!(suite.read("cases/a.toml"), seven(7));
}

#[test]
fn any_other_file_is_replaced() {
    let suite = Suite::new();
    suite.case("a", seven(7)).write("results.json", "old");
    suite.call(&["run", "--json", "results.json"]).exits(0);
    assert!(suite.read("results.json").contains("pass"));
}

#[test]
fn a_run_that_cannot_start_leaves_no_earlier_report() {
    let suite = Suite::new();
    suite.case("a", seven(7));
    let reports = ["--json", "r.json", "--junit", "r.xml", "--html=r.html", "--coverage", "r.info"];
    for mistake in [&["absent"][..], &["--checks", "nonsense"], &["--driver", "absent.json"], &["--unknown"]] {
        suite.call(&[&["run"], &reports[..]].concat()).exits(0);
        suite.call(&[&["run"], mistake, &reports].concat()).exits(2);
        for report in ["r.json", "r.xml", "r.html", "r.info"] {
            assert!(!suite.path(report).exists(), "{report} is left after {mistake:?}");
        }
    }
}

#[test]
fn a_file_is_spared_however_a_case_comes_to_use_it() {
    let suite = Suite::new();
    let reading = |file: &str| seven(7).replace("buffer.out = {}", &format!("buffer.out.file = '{file}'"));
    suite.case("glsl", seven_from("file = 'main.comp'"));
    suite.write("cases/main.comp", format!("{SEVEN_GLSL}#include \"near/one.h\"\n"));
    suite.write("cases/near/one.h", "#include \"../far/two.h\"\n").write("cases/far/two.h", "// two\n");
    suite.case("misspelt", format!("abuot = ''\n{}", reading("first.bin"))).write("cases/first.bin", "abcd");
    suite.case("markup", reading("data.xml")).write("cases/data.xml", "<?xml version='1.0'?><a/>");
    for (file, cases) in [
        ("cases/far/two.h", "cases"),
        ("cases/first.bin", "cases"),
        ("cases/data.xml", "cases"),
        ("cases/data.xml", "cases/glsl.toml"),
    ] {
        let before = suite.read(file);
        suite.call(&["run", "--junit", file, cases]).exits(2).prints("would replace");
        assert_eq!(suite.read(file), before);
    }
}

#[test]
fn a_report_never_replaces_a_drivers_manifest() {
    let suite = Suite::new();
    suite.case("a", seven(7)).write("driver.json", "{}");
    suite.call(&["run", "--driver", "driver.json", "--json", "driver.json"]).exits(2).prints("would replace");
    assert_eq!(suite.read("driver.json"), "{}");
}
