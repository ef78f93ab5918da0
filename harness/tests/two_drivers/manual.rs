//! The manual's examples, as they are written. A page that gains one fails here until it is run.

use std::path::{Path, PathBuf};

use shadecheck_instrument::Check;

use crate::program::SCENARIO;
use crate::recording::ARGUMENTS;
use crate::support::{Ended, SEVEN_GLSL, Suite, fails, passes, seven, seven_from, status};
use crate::{LDEXP, LONG_LOOP, with_drivers};

fn project(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file)
}

fn text_of(file: &str) -> String {
    std::fs::read_to_string(project(file)).unwrap()
}

#[track_caller]
fn examples<const N: usize>(page: &str) -> [String; N] {
    let text = text_of(page);
    let blocks = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1.to_owned());
    blocks.collect::<Vec<_>>().try_into().unwrap_or_else(|_| panic!("{page} no longer has {N} examples"))
}

fn shell(suite: &Suite, script: &str) -> Ended {
    let own = Path::new(env!("CARGO_BIN_EXE_shadecheck")).parent().unwrap();
    let path = format!("{}:{}", own.display(), std::env::var("PATH").unwrap());
    Ended::of(suite.program("bash").args(["-e", "-c", script]).env("PATH", path).env("HOME", suite.path("")))
}

/// An adapter's name depends on the processor.
#[track_caller]
fn assert_shows(ended: &Ended, output: &str) {
    output.lines().filter(|line| *line != "..." && !line.contains("loaded")).for_each(|line| _ = ended.prints(line));
}

#[track_caller]
fn assert_pass(cases: &[String]) {
    for case in cases {
        Suite::new().case("example", case).run(&["--no-skips"]).exits(0);
    }
}

#[test]
fn every_page_with_examples_is_run() {
    let _run_by_try_install: [_; 2] = examples("docs/ci.md");
    let _only_a_drawing: [_; 1] = examples("docs/architecture.md");
    let tested = text_of("harness/tests/two_drivers/manual.rs");
    for page in std::fs::read_dir(project("docs")).unwrap() {
        let page = format!("docs/{}", page.unwrap().file_name().display());
        assert!(!text_of(&page).contains("```") || tested.contains(&page), "{page}");
    }
}

#[test]
fn readme() {
    let [_run_by_ci_itself, case, output, explain, explanation] = examples("README.md");
    assert_shows(shell(&with_both_bugs(), &explain).exits(0), &explanation);
    let suite = Suite::new();
    suite.case("double", &case).run(&[]).exits(0);
    let short = case.replace(", 4]", "]").replace(", 8]", "]");
    assert_shows(suite.case("double", short).run(&[]).exits(1), &output);
}

#[test]
fn cases_and_graphics() {
    assert_pass(&examples::<2>("docs/case-format.md"));
    assert_pass(&examples::<1>("docs/graphics.md"));
    assert_pass(&examples::<2>("docs/features.md"));
    assert_pass(&examples::<2>("docs/native.md"));
}

#[test]
fn getting_started() {
    let [_run_by_try_install, _, shader, case, _, caught] = examples("docs/getting-started.md");
    let suite = Suite::new();
    suite.write("src/blur.wgsl", &shader).case("blur", case).run(&[]).has("blur", passes());
    assert_shows(suite.write("src/blur.wgsl", shader.replace(" < ", " <= ")).run(&[]).exits(1), &caught);
}

#[test]
fn each_check_has_a_faulty_case_with_its_output() {
    let blocks: [String; 2 * Check::ALL.len()] = examples("docs/checks.md");
    for check in Check::ALL {
        let is_its_own = |[_, output]: &&[String; 2]| output.starts_with(&format!("FAIL {check}:"));
        let [case, output] = blocks.as_chunks().0.iter().find(is_its_own).unwrap();
        assert_shows(Suite::new().case(check.name(), case).run(&[]).exits(1), output);
    }
}

#[test]
fn records() {
    let [case, waiver, coverage] = examples("docs/records.md");
    assert_pass(&[waiver]);
    let suite = Suite::new();
    shell(suite.case("example", case), &coverage).exits(0);
    assert!(suite.read("coverage/index.html").contains("cases"));
}

#[test]
fn compilers() {
    let [variants, assertions, settings] = examples("docs/compilers.md");
    assert_pass(&[variants, assertions]);
    let suite = Suite::new();
    suite.settings(&settings).write("cases/seven.comp", SEVEN_GLSL);
    suite.case("example", seven_from("file = 'seven.comp', compiler = 'unrolled', defines.UNUSED = 1"));
    let own_build = "mkdir -p spirv-tools/build/tools; ln -s \"$(which spirv-opt)\" spirv-tools/build/tools";
    shell(&suite, own_build).exits(0);
    suite.run(&["--no-skips"]).has("example", passes());
    suite.run(&["--no-skips", "--optimize", "size"]).has("example", passes());
}

#[test]
fn bug_report() {
    let [shader, draft, case, old_tool, output] = examples("docs/bug-report.md");
    let suite = Suite::new();
    shell(suite.write("cases/bugs/remainder.comp", shader), &draft).exits(0);
    assert!(suite.read("cases/bugs/remainder.toml").contains("buffer.Result"));
    assert_shows(shell(suite.case("bugs/remainder", case), &old_tool).exits(1), &output);
    suite.run(&[]).exits(0).prints("2 passed");
}

#[test]
fn importing() {
    let suite = Suite::new();
    suite.write("tests/amber/sum.amber", text_of("fuzz/seeds/amber/compute"));
    let slang = text_of("fuzz/seeds/slang/plain");
    let (test, expected) = slang.split_once("=====\n").unwrap();
    suite.write("tests/slang/sum.slang", test).write("tests/slang/sum.slang.expected.txt", expected);
    for page in ["docs/from-amber.md", "docs/from-slang.md"] {
        let [commands] = examples(page);
        assert_eq!(shell(&suite, &commands).exits(0).text.matches("1 passed").count(), 2);
    }
}

fn with_both_bugs() -> Suite {
    let suite = with_drivers(&["old.json", "bad.json", "22.3.6.json"], &["new.json", "good.json", "26.2.3.json"]);
    suite.case("bugs/lavapipe-long-loop", LONG_LOOP).case("bugs/lavapipe-ldexp-16-bit-exponent", LDEXP);
    suite
}

#[test]
fn drivers() {
    let [known, settings, matrix, table, diff] = examples("docs/drivers.md");
    let suite = with_both_bugs();
    assert_shows(shell(suite.settings(&settings), &matrix).exits(0), &table);

    suite.case("own", LONG_LOOP.split("[[known_failure]]").next().unwrap().to_owned() + &known);
    suite.run(&["cases/own.toml", "--driver", "old.json"]).has("own", status("known-failure"));
    let results = "run() { shadecheck run --driver $1.json --filter $2 --json $3; }
        run old bugs before.json; run old long a1.json; run old ldexp a2.json
        run new bugs after.json; run new long b1.json; run new ldexp b2.json
        mkdir before after; cp a?.json before; cp b?.json after";
    shell(&suite, results).exits(0);
    assert_eq!(shell(&suite, &diff).exits(0).text.matches("2 fixed").count(), 3);
}

#[test]
fn bisecting() {
    let [
        drivers,
        driver,
        compilers,
        compiler,
        passes,
        pass,
        slow_case,
        slowdown,
        _timed,
        _builds_mesa,
        _builds_spirv_opt,
    ] = examples("docs/bisecting.md");
    let suite = with_both_bugs();
    suite.write("25.0.5.json", suite.read("new.json"));
    assert_shows(shell(&suite, &drivers).exits(0), &driver);

    let modulo = "cases/bugs/spirv-tools-5499-signed-modulo.toml";
    shell(suite.write(modulo, text_of(modulo)), "mkdir -p 2026.4/bin; ln -s \"$(which spirv-opt)\" 2026.4/bin")
        .exits(0);
    assert_shows(shell(&suite, &compilers).exits(0), &compiler);
    assert_shows(shell(&suite, &passes).exits(0), &pass);

    // What it finds depends on time, so a shorter kernel is only seen to be timed.
    suite
        .write("25.3.5.json", suite.read("new.json"))
        .case("tally", slow_case.replace("dispatch = [256]", "dispatch = [1]"));
    shell(&suite, &format!("{} --repeat 3", slowdown.trim())).prints("in 3 rounds").prints("running: ");
}

#[test]
fn reducing_and_exporting() {
    let ([reduce], [export, advice]) = (examples("docs/reducing.md"), examples("docs/export.md"));
    let suite = with_both_bugs();
    shell(suite.case("blur", LDEXP), &reduce).exits(0);
    assert!(suite.read("blur-report/README.txt").contains("22.3.6"));
    assert_shows(shell(&suite, &export).exits(0), &advice);
    for (script, symptom) in [("long-loop.amber", "mismatch"), ("blur-report/case.amber", "crash")] {
        suite.call(&["import", script, "-o", symptom]).exits(0);
        suite.run(&[symptom, "--driver", "good.json"]).exits(0);
        suite.run(&[symptom, "--driver", "bad.json"]).exits(1).prints("1 failed");
    }
}

#[test]
fn explaining() {
    let [case, explain, explanation] = examples("docs/explain.md");
    let suite = with_both_bugs();
    assert_shows(shell(suite.case("fog", case), &explain).exits(0), &explanation);
    shell(&suite, "shadecheck explain cases/bugs/lavapipe-long-loop.toml --driver bad.json")
        .exits(0)
        .prints("turn 65535");
    let crash = "shadecheck explain cases/bugs/lavapipe-ldexp-16-bit-exponent.toml --driver bad.json --good good.json";
    shell(&suite, crash).exits(1).prints("cause: crash");
}

#[test]
fn recording() {
    let [record, failure, explain, cause, narrow_down, found] = examples("docs/recording.md");
    let suite = with_drivers(&["22.3.6.json"], &["26.2.3.json"]);
    let program = format!("'{}' {}", std::env::current_exe().unwrap().display(), ARGUMENTS.join(" "));
    for (name, scenarios) in [("game", "mosaic"), ("simulate", "written long_loop")] {
        suite.write(name, format!("#!/bin/sh\n{SCENARIO}='{scenarios}' exec {program}\n"));
    }
    shell(&suite, "chmod +x game simulate").exits(0);
    assert_shows(shell(&suite, &record).exits(1), &failure);
    assert_shows(shell(&suite, &explain).exits(0), &cause);
    assert_shows(shell(&suite, &narrow_down).exits(0), &found);
    suite.run(&["report/case.toml", "--driver", "22.3.6.json"]).has("case", fails("mismatch"));
    suite.run(&["report/case.toml", "--driver", "26.2.3.json"]).has("case", passes());
}

#[test]
fn scenes() {
    let [rays, mesh, record, task] = examples("docs/scenes.md");
    assert_pass(&[task]);
    let suite = Suite::new();
    suite.case("rays", rays).run(&[]).has("rays", passes());
    assert_shows(suite.case("mesh", mesh).run(&[]).has("mesh", fails("record")), &record);
    suite.run(&["--checks", "none"]).exits(0);
}

#[test]
fn installing() {
    let [_run_by_try_install, editor, directive] = examples("docs/install.md");
    let suite = Suite::new();
    shell(suite.case("example", directive + &seven(7)), &editor).exits(0);
    suite.run(&[]).has("example", passes());
    assert!(suite.read("case.schema.json").contains("also_checks"));
    let complete = "source ~/.local/share/bash-completion/completions/shadecheck
        COMP_WORDS=(shadecheck run --no-s); COMP_CWORD=2; _shadecheck shadecheck --no-s run; echo $COMPREPLY";
    shell(&suite, complete).prints("--no-skips");
}

#[test]
fn libraries() {
    let [colour, linear, row, falloff, of_falloff, settings] = examples("docs/libraries.md");
    let suite = Suite::new();
    suite.write("src/colour.wgsl", colour).write("src/lighting/falloff.wesl", falloff).settings(&settings);
    suite
        .case("linear", &linear)
        .case("falloff", of_falloff)
        .case("cpp", format!("shader.main.compiler = 'cpp'\n{linear}"));
    suite.run(&["--no-skips"]).exits(0).prints("3 passed");
    assert_shows(suite.case("linear", format!("shader.main.defines.GAMMA = 2.2\n{linear}")).run(&[]).exits(1), &row);
}

#[test]
fn sweeps() {
    let [case, by_program, script, _, _run_by_try_install, figures] = examples("docs/sweeps.md");
    let suite = Suite::new();
    suite
        .write("cases/scale.py", script)
        .case("scale", format!("{}{by_program}", &case[..case.find("expect.").unwrap()]));
    suite.case("formula", &case).run(&["--no-skips"]).exits(0).prints("8 passed");
    assert_shows(suite.case("scale", case.replace("= 3 * src[id", "= 3.01 * src[id")).run(&[]).exits(1), &figures);
}
