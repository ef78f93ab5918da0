//! `--cache` may save time, but must never hide a change.

use std::fs;

use crate::support::{Ended, Suite, fails, passes, seven_from};

/// The real glslang, with each compilation noted.
const COUNTING: &str = r#"[ "$1" = --version ] || echo >> "$here/compilations"
exec glslangValidator "$@""#;

fn case(keys: &str) -> String {
    seven_from(&format!("file = 'main.comp', include = ['headers'], {keys}"))
}

/// A suite whose shader adds `EXTRA` to a value from an included file.
fn suite() -> Suite {
    let suite = Suite::new();
    let main = "#version 450
#extension GL_GOOGLE_include_directive : require
#include \"value.glsl\"
layout(binding = 0) buffer Out { uint result; };
void main() { result = VALUE + EXTRA; }";
    suite.settings("tools.glslang = './counting'").script("counting", COUNTING).write("cases/main.comp", main);
    suite.write("cases/headers/value.glsl", "#define VALUE 7\n");
    suite.case("cached", case("args = ['-DEXTRA=0']"));
    suite
}

const CACHE: &[&str] = &["--cache", "cache"];

fn compilations(suite: &Suite) -> usize {
    suite.read("cases/compilations").lines().count()
}

#[test]
fn only_a_run_with_the_option_reuses_an_earlier_compilation() {
    let suite = suite();
    for (arguments, total) in [(&[][..], 1), (&[], 2), (CACHE, 3), (CACHE, 3), (&[], 4)] {
        suite.run(arguments).exits(0);
        assert_eq!(compilations(&suite), total);
    }
}

/// `change` must make the shader write 8.
#[track_caller]
fn assert_is_noticed(change: impl FnOnce(&Suite) -> &Suite) {
    let suite = suite();
    suite.run(CACHE).exits(0);
    assert_eq!(fs::read_dir(suite.path("cache/shaders")).unwrap().count(), 1);
    change(&suite).run(CACHE).has("cached", fails("mismatch").saying("got 8"));
}

#[test]
fn an_edited_shader_misses() {
    assert_is_noticed(|suite| suite.write("cases/main.comp", suite.read("cases/main.comp").replace("+ EXTRA", "+ 1")));
}

#[test]
fn an_edited_include_misses() {
    assert_is_noticed(|suite| suite.write("cases/headers/value.glsl", "#define VALUE 8\n"));
}

#[test]
fn a_new_file_that_hides_an_include_misses() {
    assert_is_noticed(|suite| suite.write("cases/value.glsl", "#define VALUE 8\n"));
}

#[test]
fn a_changed_argument_misses() {
    assert_is_noticed(|suite| suite.case("cached", case("args = ['-DEXTRA=1']")));
}

#[test]
fn a_swapped_tool_of_the_same_path_and_version_misses() {
    let swapped = r#"for word; do shift; [ "$word" = -DEXTRA=0 ] && word=-DEXTRA=1; set -- "$@" "$word"; done"#;
    assert_is_noticed(|suite| suite.script("counting", &format!("{swapped}\n{COUNTING}")));
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let suite = suite();
    suite.run(CACHE).exits(0);
    for entry in fs::read_dir(suite.path("cache/shaders")).unwrap() {
        let path = entry.unwrap().path();
        let bytes = fs::read(&path).unwrap();
        fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
    }
    suite.run(CACHE).has("cached", passes());
    assert_eq!(compilations(&suite), 2);
}

#[test]
fn two_runs_at_once_leave_a_cache_that_works() {
    let suite = suite();
    // Each run's compiler waits for the other's, so both miss and both store.
    let meet = r#"until [ "$1" = --version ] || [ $(wc -l < "$here/compilations") -ge 2 ]; do sleep 0.02; done; exec"#;
    suite.script("counting", &COUNTING.replace("exec", meet));
    std::thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(|| _ = suite.run(CACHE).exits(0))));
    suite.run(CACHE).exits(0);
    assert_eq!(compilations(&suite), 2);
}

#[test]
fn a_link_in_an_include_path_that_leads_elsewhere_misses() {
    let suite = suite();
    suite
        .write("cases/seven/deep/value.glsl", "#define VALUE 7\n")
        .write("cases/eight/deep/value.glsl", "#define VALUE 8\n");
    suite.write("cases/headers/value.glsl", "#include \"links/current/deep/value.glsl\"\n");
    fs::create_dir(suite.path("cases/headers/links")).unwrap();
    for (target, wanted) in [("../../seven", passes()), ("../../eight", fails("mismatch"))] {
        _ = fs::remove_file(suite.path("cases/headers/links/current"));
        std::os::unix::fs::symlink(target, suite.path("cases/headers/links/current")).unwrap();
        suite.run(CACHE).has("cached", wanted);
    }
}

#[test]
fn an_include_folder_that_comes_into_being_misses() {
    let suite = suite();
    let keys = "file = 'main.comp', args = ['-DEXTRA=0', '-Ilater', '-Iheaders', '-Ilater']";
    suite.case("cached", seven_from(keys)).run(CACHE).exits(0);
    suite.write("cases/later/value.glsl", "#define VALUE 8\n").run(CACHE).has("cached", fails("mismatch"));
}

#[test]
fn a_new_header_that_hides_one_named_by_way_of_a_parent_misses() {
    let suite = suite();
    suite.write("cases/headers/value.glsl", "#include \"../more.glsl\"\n").write("more.glsl", "#define VALUE 7\n");
    suite.run(CACHE).exits(0);
    suite.write("cases/more.glsl", "#define VALUE 8\n").run(CACHE).has("cached", fails("mismatch"));
}

const SLANG_CASE: &str =
    "shader.main.file = 'main.slang'\nbuffer.result.len = 1\nstep = [{ dispatch = [1], expect.result.all = 7 }]";

#[test]
fn a_slang_module_that_is_rebuilt_is_never_served_stale() {
    let suite = Suite::new();
    let main = "import value;
RWStructuredBuffer<uint> result;
[numthreads(1, 1, 1)] void main() { result[0] = get(); }";
    suite.write("cases/main.slang", main).case("cached", SLANG_CASE);
    for (value, wanted) in [(7, passes()), (8, fails("mismatch"))] {
        suite.write("value.slang", format!("public uint get() {{ return {value}; }}"));
        Ended::of(suite.program("slangc").args(["value.slang", "-o", "cases/value.slang-module"])).exits(0);
        suite.run(CACHE).has("cached", wanted);
    }
}

#[test]
fn a_slang_import_that_a_macro_pastes_together_is_never_served_stale() {
    let suite = Suite::new();
    let main = "#define JOIN(a, b) a##b
JOIN(imp, ort) value;
RWStructuredBuffer<uint> result;
[numthreads(1, 1, 1)] void main() { result[0] = get(); }";
    suite.write("cases/main.slang", main).case("cached", SLANG_CASE);
    for (value, wanted) in [(7, passes()), (8, fails("mismatch"))] {
        suite.write("cases/value.slang", format!("public uint get() {{ return {value}; }}"));
        suite.run(CACHE).has("cached", wanted);
    }
}

/// slangc names the files that it has read by their real paths, which hide the way that led to them.
fn slang_suite_including(name: &str) -> Suite {
    let suite = Suite::new();
    let body = "RWStructuredBuffer<uint> result;\n[numthreads(1, 1, 1)] void main() { result[0] = VALUE; }";
    suite.write("cases/main.slang", format!("#include \"{name}\"\n{body}"));
    suite.case("cached", format!("shader.main.include = ['headers/near']\n{SLANG_CASE}"));
    suite.write("cases/headers/near/unused.h", "");
    suite
}

#[test]
fn a_link_deep_in_a_slang_include_that_leads_elsewhere_misses() {
    let suite = slang_suite_including("links/current/value.h");
    suite.write("seven/value.h", "#define VALUE 7\n").write("eight/value.h", "#define VALUE 8\n");
    fs::create_dir(suite.path("cases/links")).unwrap();
    for (target, wanted) in [("../../seven", passes()), ("../../eight", fails("mismatch"))] {
        _ = fs::remove_file(suite.path("cases/links/current"));
        std::os::unix::fs::symlink(target, suite.path("cases/links/current")).unwrap();
        suite.run(CACHE).has("cached", wanted);
    }
}

#[test]
fn a_new_slang_header_that_hides_one_named_by_way_of_a_parent_misses() {
    let suite = slang_suite_including("../value.h");
    suite.write("cases/headers/value.h", "#define VALUE 7\n").run(CACHE).has("cached", passes());
    suite.write("value.h", "#define VALUE 8\n").run(CACHE).has("cached", fails("mismatch"));
}
