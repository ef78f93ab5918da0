//! What a compiler's failure tells, so that it can be seen again without shadecheck.

use crate::support::{Ended, SEVEN_GLSL, Suite, fails, seven, seven_from};

#[test]
fn every_way_to_fail_gives_the_version_the_command_and_the_input() {
    let ways = [
        ("kill -s SEGV $$", "crash"),
        ("echo error: no >&2; exit 1", "compile"),
        ("for last; do :; done; head -c 40 input.spv > \"$last\"", "compile"),
        ("sleep 600", "timeout"),
    ];
    for (body, symptom) in ways {
        let suite = Suite::new();
        suite.script("old/spirv-opt", &format!("[ \"$1\" = --version ] && {{ echo stand-in 1.0; exit; }}\n{body}"));
        suite.case("it", format!("optimize = 'performance'\ntimeout = 3\nchecks = []\n{}", seven(7)));
        let ended = suite.run(&["--tools", "cases/old", "--artifacts", "left"]);
        ended.has("it", fails(symptom).saying("version: stand-in 1.0").saying("cases/old/spirv-opt ").saying(" -O "));
        ended.has("it", fails(symptom).with("/tool/name", "spirv-opt").with("/tool/version", "stand-in 1.0"));
        let saved = line_after(&ended, "its input is saved as ");
        assert!(saved.contains("/left/") && line_after(&ended, "command: ").contains(saved), "{}", ended.text);
        Ended::of(suite.program("spirv-val").arg(saved)).exits(0);
    }
}

#[test]
fn the_command_shows_the_failure_again_whatever_the_files_are_called() {
    let suite = Suite::new();
    let wrong = SEVEN_GLSL.replace("= 7", "= UNKNOWN");
    suite.write("cases/it's a $file.comp", &wrong);
    suite.case("file", seven_from("file = \"it's a $file.comp\", defines.UNKNOWN = 'no_such + 1'"));
    suite.case("inline", seven_from(&format!("glsl = '''{wrong}''', defines.UNKNOWN = 'no_such + 1'")));
    for case in ["file", "inline"] {
        let ended = suite.run(&[&format!("cases/{case}.toml")]);
        ended.has(case, fails("compile").saying("version: "));
        let again = Ended::of(suite.program("sh").args(["-c", line_after(&ended, "command: ")]));
        assert_ne!(again.prints("'no_such' : undeclared identifier").code, Some(0));
    }
}

#[test]
fn an_own_compiler_that_never_tells_its_version_keeps_its_error() {
    let suite = Suite::new();
    suite.settings("compilers.own = [['./own', '{input}', '{output}']]");
    suite.script("own", "[ \"$1\" = --version ] && exec sleep 600\necho error: no; exit 1");
    suite.judge(&[], &[("it", seven_from("glsl = 'x', compiler = 'own'"), fails("compile").saying("error: no"))]);
}

#[test]
fn a_rejection_that_the_case_expects_leaves_nothing() {
    let suite = Suite::new();
    suite.case(
        "it",
        "shader.main = { glsl = '#version 450\\nx', stage = 'compute', rejected = 'error' }".replace('\'', "\""),
    );
    suite.run(&["--artifacts", "left"]).exits(0);
    assert!(!suite.path("left").exists());
}

#[track_caller]
fn line_after<'a>(ended: &'a Ended, start: &str) -> &'a str {
    let found = ended.text.lines().find_map(|line| line.trim_start().strip_prefix(start));
    found.unwrap_or_else(|| panic!("no {start:?} in:\n{}", ended.text))
}
