//! Shaders and golden files that no case uses.

use serde_json::{Value, json};

use crate::support::{SEVEN_GLSL, SEVEN_WGSL, Suite, copy, seven};

fn suite() -> Suite {
    let suite = Suite::new();
    suite.case("golden", format!("variant.a = {{}}\n{}", copy("u32", "[1]", "expect.dst.golden = true")));
    suite.case("group/named", "shader.main = { file = '../named.wgsl', output.msl.golden = true }");
    suite.case("includer", "shader.main = { slang = 'import first_part;', rejected = 'broken' }");
    suite
        .write("cases/first-part.slang", "#include \"between.inc\"")
        .write("cases/between.inc", "#include \"lib/second.hlsl\"")
        .write("cases/lib/second.hlsl", "#error broken");
    suite.write("cases/named.wgsl", SEVEN_WGSL).run(&["--bless"]).exits(0);
    suite
}

#[test]
fn only_files_that_nothing_uses_are_reported() {
    let suite = suite();
    assert_eq!(suite.run(&[]).exits(0).results["unused"], Value::Null);
    let strays = [
        "cases/group/named.wgsl",
        "cases/sec.COMP",
        "expected/golden.1.dst.txt",
        "expected/golden@a.2.dst.txt",
        "expected/gone.main.msl",
    ];
    strays.iter().for_each(|file| _ = suite.write(file, SEVEN_GLSL));
    let ended = suite.write("expected/README.txt", "").write("cases/notes.txt", "").run(&[]);
    ended.exits(0).prints("no case uses these files:\n  cases/group/named.wgsl\n");
    assert_eq!(ended.results["unused"], json!(strays));
}

#[test]
fn nothing_is_reported_unless_every_case_was_read() {
    let suite = Suite::new();
    suite.case("group/good", seven(7)).write("cases/group/stray.wgsl", SEVEN_WGSL);
    let is_reported = |arguments: &[&str]| suite.run(arguments).text.contains("stray.wgsl");
    assert!(is_reported(&[]) && is_reported(&["."]));
    assert!(!is_reported(&["cases/group"]) && !is_reported(&["--filter", "good"]));
    suite.case("broken", "shader.main.file = 'group/stray");
    assert!(!is_reported(&[]));
}
