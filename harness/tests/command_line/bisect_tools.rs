//! `bisect --tools`, `bisect --passes` and `bisect-step --tools`, with scripts as the versions of `spirv-opt`.

use crate::support::{Suite, copy};

const HELP: &str =
    r"  -O\n    These:\n    \tstrip-debug\n    \tccp\n    \tmerge-blocks\n    \tccp\n  -Os\n    \tcfg-cleanup\n";

/// Each folder's optimiser does what its name says, and only with `-O` or the pass `ccp`.
fn suite() -> Suite {
    let suite = Suite::new();
    let faults = [
        ("good1", ":"),
        ("good2", ":"),
        ("wrong1", "edit='s/ 4242$/ 4243/'"),
        ("wrong2", "edit='s/ 4242$/ 4243/'"),
        ("crashes", "kill -s SEGV $$"),
        ("hangs", "sleep 600"),
        ("refuses", "echo error: no >&2; exit 1"),
    ];
    for (folder, fault) in faults {
        let body = format!(
            r#"case $1 in --version) echo {folder} 1.0; exit;; --help) printf '{HELP}'; exit;; esac
for word; do case $word in *.spv) input=$output; output=$word;; -O|--ccp) {fault};; esac; done
spirv-dis "$input" | sed "$edit" | spirv-as --target-env spv1.3 -o "$output" -"#
        );
        suite.script(&format!("{folder}/spirv-opt"), &body);
    }
    suite.script("unrelated/dxc", "exit 1");
    let case = copy("u32", "[0]", "expect.dst.all = 4242").replace("src[id.x];", "src[id.x] + 4242u;");
    suite.case("plain", &case).case("it", format!("optimize = 'performance'\n{case}"));
    suite
}

#[test]
fn the_first_version_that_changed_is_named() {
    let suite = suite();
    let bisect = |folders: &str| {
        let folders: Vec<String> = folders.split(' ').map(|name| format!("cases/{name}")).collect();
        suite.call_line(&format!("bisect cases/it.toml --tools {}", folders.join(" ")))
    };
    bisect("good1 good2 wrong1 wrong2").finds("cases/wrong1").prints("ran spirv-opt: wrong1 1.0").prints("broke after");
    bisect("crashes good1").finds("cases/good1").prints("was fixed after");
    bisect("good1 refuses").finds("cases/refuses");
    suite.call_line("bisect-step cases/it.toml --tools cases/hangs --timeout 1").exits(1);
    bisect("good1 good2").exits(1).prints("no change");
    bisect("good1 absent").exits(2).prints("cases/absent");
}

#[test]
fn a_folder_whose_programs_are_not_run_is_neither_good_nor_bad() {
    let suite = suite();
    suite
        .call_line("bisect cases/it.toml --tools cases/good1 cases/unrelated cases/wrong1")
        .finds("cases/wrong1")
        .prints("may already be in cases/unrelated");
    suite.case("wrong", suite.read("cases/it.toml").replace("all = 4242", "all = 1"));
    suite.call_line("bisect-step cases/wrong.toml --tools cases/unrelated").exits(125);
    suite.call_line("bisect cases/plain.toml --tools cases/good1 cases/wrong1").exits(2).prints("runs none of");
}

#[test]
fn the_first_pass_that_does_harm_is_named_with_its_position() {
    let suite = suite();
    for folder in ["wrong1", "crashes"] {
        suite
            .call_line(&format!("bisect cases/it.toml --passes --tools cases/{folder}"))
            .finds("ccp (pass 2 of 4)")
            .prints("spirv-opt --strip-debug --ccp\n");
    }
    suite.call_line("bisect cases/it.toml --passes --tools cases/wrong1 --optimize size").exits(1).prints("no change");
    suite.call_line("bisect cases/plain.toml --passes").exits(2).prints("--optimize");
    suite.call_line("bisect cases/it.toml --passes --tools cases/good1 cases/good2").exits(2).prints("one thing");
}

#[test]
fn the_passes_of_the_installed_optimiser_can_be_run_one_by_one() {
    for level in ["performance", "size"] {
        let ended = suite().call_line(&format!("bisect cases/plain.toml --passes --optimize {level}"));
        ended.exits(1).prints("good: no pass").prints("both ends are good");
    }
}

#[test]
fn bisect_step_judges_a_compiler_that_the_build_makes() {
    let suite = suite();
    for (build, code) in [
        ("cp -r cases/good1 built", 0),
        ("cp -r cases/wrong1 built", 1),
        ("cp -r cases/crashes built", 1),
        ("cp -r cases/unrelated built", 125),
        ("true", 125),
    ] {
        let build = format!("rm -rf built; {build}");
        suite.call(&["bisect-step", "cases/it.toml", "--tools", "built", "--build", &build]).exits(code);
    }
}
