//! Files as people save them give the same result as clean ones, or a message with the cause.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Ended, Row, SEVEN_GLSL, SEVEN_WGSL, Suite, copy, fails, passes, seven, seven_from};

fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn a_byte_order_mark_and_crlf_change_no_result() {
    let cases = [
        ("pass", copy("u32", "[1]", "expect.dst.all = 1"), "pass"),
        ("mismatch", copy("u32", "[1]", "expect.dst.all = 2"), "fail"),
        ("record", copy("u32", "[1]", "completes = true").replace("dispatch = [1]", "dispatch = [2]"), "fail"),
        ("compile", copy("u33", "[1]", "completes = true"), "fail"),
        ("invalid", copy("u32", "[1]", "expect.dst.al = 1"), "fail"),
    ];
    let suite = Suite::new();
    let run = |encode: fn(&str) -> String| {
        cases.iter().for_each(|(name, text, _)| _ = suite.case(name, encode(text)));
        suite.run(&[])
    };
    let (unix, windows) = (run(str::to_owned), run(as_on_windows));
    for (name, _, status) in cases {
        assert_eq!(windows.test(name)["status"], status);
        for field in ["symptom", "message", "records"] {
            assert_eq!(unix.test(name)[field], windows.test(name)[field], "{field} of {name}");
        }
    }
}

const ASSEMBLY: &str = "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute %main \"main\"
OpExecutionMode %main LocalSize 1 1 1\n%void = OpTypeVoid\n%call = OpTypeFunction %void
%main = OpFunction %void None %call\n%start = OpLabel\nOpReturn\nOpFunctionEnd\n";

/// Each language overruns an array on line 3 of its file, or of the one that it includes.
fn shaders(suite: &Suite, folder: &str, name: fn(&str) -> String, save: fn(&str) -> String) -> Vec<Row> {
    let slang = "RWStructuredBuffer<uint> result;\n[numthreads(1, 1, 1)] void main() {\n\tresult[9] = 1; }\n";
    let glsl = "#version 450\nlayout(binding = 0) buffer Out { uint result[]; };\nvoid main() {\tresult[9] = 1; }\n";
    let wgsl = "@group(0) @binding(0) var<storage, read_write> result: array<u32>;
@compute @workgroup_size(1) fn main() {\n\tresult[9] = 1; }\n";
    let include =
        format!("#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"{}\"\n", name("h"));
    suite.write(&format!("{folder}/{}", name("h")), save(&glsl[12..]).trim_start_matches('\u{feff}'));
    let row = |(test, extension, text, keys): (&'static str, &str, &str, &str)| {
        suite.write(&format!("{folder}/{}", name(extension)), save(text));
        let record = "{ kind = 'out-of-bounds', line = 3, at = 'result[9] = 1' }";
        let rest = format!("buffer.result.len = 1\nstep = [{{ dispatch = [1], record = [{record}] }}]\n");
        let rest = if text == ASSEMBLY { "step = [{ dispatch = [1], completes = true }]" } else { &rest };
        (test, save(&format!("shader.main\t=\t{{ file = '{}'{keys} }}\n{rest}", name(extension))), passes())
    };
    let all = [
        ("wgsl", "wgsl", wgsl, ""),
        ("glsl", "comp", glsl, ""),
        ("naga", "comp", glsl, ", compiler = 'naga'"),
        ("include", "glsl", &include, ""),
        ("slang", "slang", slang, ""),
        ("hlsl", "hlsl", slang, ""),
        ("assembly", "spvasm", ASSEMBLY, ""),
    ];
    all.map(row).into()
}

#[test]
fn shaders_from_windows_with_odd_names_keep_their_lines() {
    let suite = Suite::new();
    suite.settings(&as_on_windows("format = 1\n"));
    let name = |extension: &str| format!("-größe 二.{}", extension.to_uppercase());
    let ended = suite.judge(&["--no-skips"], &shaders(&suite, "cases", name, as_on_windows));
    assert!(!ended.exits(0).text.contains("warning"), "{}", ended.text);
}

#[test]
fn a_suite_in_an_odd_folder_runs_from_anywhere_and_writes_nothing_there() {
    let (suite, root) = (Suite::new(), "my tests/é\t'$x/cases");
    let rows = shaders(&suite, root, |extension| format!("a.{extension}"), str::to_owned);
    rows.iter().for_each(|(name, text, _)| _ = suite.write(&format!("{root}/{name}.TOML"), text));
    suite.write(&format!("{root}/naïve golden.toml"), copy("u32", "[1]", "expect.dst.golden = true"));
    suite.run(&[root, "--bless", "--filter", "golden"]).exits(0);
    let listing = || Ended::of(suite.program("find").args(["my tests", "-printf", "%p %T@\n"])).text;
    let (before, elsewhere) = (listing(), Suite::new());
    Ended::of(suite.program("chmod").args(["-R", "a-w", "my tests"])).exits(0);
    let ended = elsewhere.with_results(elsewhere.command(&["run", "--no-skips"]).arg(suite.path(root)));
    Ended::of(suite.program("chmod").args(["-R", "u+w", "my tests"])).exits(0);
    assert_eq!(ended.exits(0).has("naïve golden", passes()).names().len(), rows.len() + 1);
    assert_eq!(listing(), before);
}

#[test]
fn what_glslang_cannot_include_is_named_and_is_no_rejection() {
    let suite = Suite::new();
    let includer = "#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"a.h\"\n";
    suite.write("cases/marked/a.h", as_on_windows("void main() {}")).write("cases/\"/a.h", "void main() {}");
    let row = |name, folder: &str, cause| {
        suite.write(&format!("cases/{folder}/a.comp"), includer);
        let case = format!("shader.main = {{ file = '{folder}/a.comp', rejected = 'unexpected' }}");
        (name, case, fails("invalid").saying(cause))
    };
    suite.judge(&[], &[row("mark", "marked", "byte-order mark"), row("quote", "\"", "where a path holds")]);
}

#[test]
fn golden_files_from_windows_match_and_are_not_blessed_again() {
    let suite = Suite::new();
    suite.case("values", copy("u32", "[1, 2]", "expect.dst.golden = true"));
    suite.case("listing", format!("shader.main = {{ wgsl = '{SEVEN_WGSL}', output.msl.golden = true }}"));
    suite.run(&["--bless"]).exits(0);
    let files = ["expected/values.1.dst.txt", "expected/listing.main.msl"];
    let saved = files.map(|file| suite.write(file, as_on_windows(&suite.read(file))).read(file));
    suite.run(&[]).exits(0);
    suite.run(&["--bless"]).exits(0);
    assert_eq!(files.map(|file| suite.read(file)), saved);
}

#[test]
fn text_in_another_encoding_is_named_as_such() {
    let suite = Suite::new();
    let wide = |text: &str| as_on_windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    suite.case("wide-case", wide(&seven(7))).write("cases/wide.comp", wide(SEVEN_GLSL));
    suite
        .judge(&[], &[("wide-shader", seven_from("file = 'wide.comp'"), fails("invalid").saying("save it as UTF-8"))])
        .has("wide-case", fails("invalid").saying("save it as UTF-8"));
}

#[test]
fn links_are_followed_and_a_loop_of_them_is_named() {
    let suite = Suite::new();
    suite.write("elsewhere/seven.comp", SEVEN_GLSL).write("elsewhere/folder/deep.toml", seven(7));
    suite.case("shader", seven_from("file = 'seven.comp'")).case("looped-shader", seven_from("file = 'loop.comp'"));
    for (link, target) in [
        ("seven.comp", "../elsewhere/seven.comp"),
        ("folder", "../elsewhere/folder"),
        ("twin.toml", "shader.toml"),
        ("itself", "."),
        ("loop.comp", "loop.comp"),
        ("looped.toml", "looped.toml"),
        ("broken.toml", "gone.toml"),
        ("absent-folder", "../gone"),
    ] {
        symlink(target, suite.path("cases").join(link)).unwrap();
    }
    let ended = suite.run(&[]);
    assert_eq!(ended.names(), ["absent-folder", "broken", "folder/deep", "looped", "looped-shader", "shader", "twin"]);
    ended.has("folder/deep", passes()).has("shader", passes()).has("twin", passes());
    ended.has("broken", fails("invalid").saying("No such file"));
    ended.has("looped", fails("invalid").saying("symbolic links"));
    ended.has("looped-shader", fails("invalid").saying("symbolic links"));
}

#[test]
fn bless_writes_only_inside_its_folder() {
    let suite = Suite::new();
    let golden = copy("u32", "[1]", "expect.'/../../up'.golden = true\nbind.dst = '/../../up'");
    suite.case("target", golden.replace("buffer.dst", "buffer.'/../../up'").replace("../", "/"));
    suite.case("shader", format!("shader.'/../../up' = {{ wgsl = '{SEVEN_WGSL}', output.msl.golden = true }}"));
    let plain = copy("u32", "[1]", "expect.dst.golden = true");
    suite
        .case("linked", &plain)
        .case("folder/inside", &plain)
        .write("outside/mine", "mine")
        .write("expected/.keep", "");
    symlink("../outside/mine", suite.path("expected/linked.1.dst.txt")).unwrap();
    symlink("../outside", suite.path("expected/folder")).unwrap();
    let ended = suite.run(&["--bless"]);
    ended.has("target", passes()).has("shader", passes());
    ended
        .has("linked", fails("invalid").saying("leads out"))
        .has("folder/inside", fails("invalid").saying("leads out"));
    let count = |folder| fs::read_dir(suite.path(folder)).unwrap().count();
    assert_eq!((count(""), count("outside"), count("expected"), &*suite.read("outside/mine")), (3, 1, 5, "mine"));
}

#[test]
fn a_linked_suite_finds_what_lies_beside_its_real_folder() {
    let suite = Suite::new();
    suite.write("real/suite/shadecheck.toml", "expected = '../golden'").write("seven.wgsl", SEVEN_WGSL);
    symlink("real/suite", suite.path("cases")).unwrap();
    suite.case("values", copy("u32", "[1]", "expect.dst.golden = true")).run(&["--bless"]).exits(0);
    suite.run(&["real/suite"]).exits(0);
    suite.call(&["new", "cases/draft.TOML", "seven.wgsl"]).exits(0);
    assert!(suite.read("cases/draft.TOML").contains("\"../../seven.wgsl\""));
    suite.call(&["new", "Cargo", "seven.wgsl"]).exits(2).prints("no case can have");
}
