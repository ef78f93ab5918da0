//! WGSL with `#` lines, and WGSL from another preprocessor.

use crate::support::{Suite, fails, passes};

const HEAD: &str = "@group(0) @binding(0) var<storage, read_write> out: u32;";
const TABLE: &str =
    "#pragma once\nfn entry(n: u32) -> u32 {\n    var table = array(5u, SIX);\n    return SIX + table[n];\n}";

fn case(lines: &str, value: &str, rest: &str) -> String {
    let main =
        format!("{HEAD} @compute @workgroup_size(1) fn main(@builtin(num_workgroups) n: vec3u) {{ out = {value}; }}");
    format!(
        "shader.main.wgsl = '''\n{lines}\n{main}'''\nbuffer.out = {{}}\n{rest}\nstep = [{{ dispatch = [1], expect.out.equals = 7 }}]"
    )
}

#[test]
fn directives_choose_and_replace_text() {
    let suite = Suite::new();
    suite
        .write("cases/lib/one.wgsl", "\u{feff}#import two\r\nconst one = 1u; // no line end")
        .write("cases/lib/two.wgsl", "#import one\nconst two = 2u;");
    let chain =
        "#if A > 2 && !defined(B)\n#error no\n#elif defined B\n#define V A + B // sum\n#else\n#define V 0\n#endif";
    let rows = [
        (
            "imports",
            case("#import one\n#import two\n#import one", "4 + one + two", "shader.main.include = ['lib']"),
            passes(),
        ),
        ("included", case("#include \"lib/seven.wgsl\"", "6 + one", ""), passes()),
        ("chain", case(chain, "V", "shader.main.defines = { A = 3, B = '4u' }"), passes()),
        ("negative", case("", "u32(6-N)", "shader.main.defines.N = -1"), passes()),
        ("boolean", case("", "select(0u, 7u, ON)", "shader.main.defines.ON = true"), passes()),
        (
            "comments",
            case("/* /* */\n#error no\n*/ // #error no\n#ifdef X\n#if 1 +\n#nonsense\n#endif\n#endif", "7", ""),
            passes(),
        ),
        ("undefined", case("#define out out\n#define N 1\n#undef N\nconst N = 7;", "N", ""), passes()),
    ];
    suite.write("cases/lib/seven.wgsl", "#import one");
    suite.judge(&[], &rows);
}

#[test]
fn a_mistake_is_shown_in_the_file_that_has_it() {
    let suite = Suite::new();
    suite
        .write("cases/bad.wgsl", "// first\n#define N 1\nconst c = N + nothing;")
        .write("cases/again.wgsl", "#include \"again.wgsl\"");
    let doubling: String = (0..40).map(|n| format!("#define M{n} M{next} M{next}\n", next = n + 1)).collect();
    let rows = [
        ("in-a-file", case("#import bad", "7", ""), fails("compile").saying("cases/bad.wgsl:3:15")),
        ("after-a-file", case("#define N 1\n\n", "N + absent", ""), fails("compile").saying("after-a-file.toml:5:")),
        ("open", case("\n#ifdef A", "7", ""), fails("compile").saying("no `#endif`").saying("open.toml:3:1")),
        ("absent", case("#import absent", "7", ""), fails("compile").saying("there is no absent.wgsl")),
        ("misspelt", case("#inclde \"a\"", "7", ""), fails("compile").saying("did you mean `include`")),
        (
            "text",
            case("#if T == f16\n#endif", "7", "shader.main.defines.T = 'f32'"),
            fails("compile").saying("only numbers"),
        ),
        ("two-elses", case("#if 1\n#else\n#else\n#endif", "7", ""), fails("compile").saying("after the `#else`")),
        ("endless", case("#include \"again.wgsl\"", "7", ""), fails("compile").saying("64 deep")),
        ("doubling", case(&doubling, "M0", ""), fails("compile").saying("past the limit")),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn records_and_coverage_are_of_the_users_lines() {
    let suite = Suite::new();
    let in_table = fails("record")
        .with("/records/0/line", 4)
        .saying("cases/table.wgsl:4:18")
        .saying("called from cases/faulty.toml:5");
    let faulty = case("#define SIX (2u * 3u)\n#import table\n#include \"table.wgsl\"", "entry(n.x + 1)", "");
    suite.write("cases/table.wgsl", TABLE).judge(&["--coverage", "lcov"], &[("faulty", faulty, in_table)]);
    assert!(
        suite.read("lcov").split("end_of_record").any(|file| file.contains("table.wgsl") && file.contains("DA:4,1"))
    );
    suite.write(
        "lone.wgsl",
        format!("#import table\n{HEAD} @compute @workgroup_size(1) fn main() {{ out = entry(out); }}"),
    );
    suite
        .call(&["instrument", "lone.wgsl", "-I", "cases", "-DSIX=6u", "-o", "out.spv", "--sites", "sites.json"])
        .exits(0);
    assert!(suite.read("sites.json").contains("table.wgsl"));
}

#[cfg(unix)]
#[test]
fn a_compiler_may_end_in_wgsl_and_its_line_marks_are_kept() {
    let suite = Suite::new();
    let paste = "{ echo '#line 2 \"table.txt\"'; tail -n +2 table.txt; echo; echo \"# 1 \\\"$1\\\"\"; cat \"$1\"; } | sed s/SIX/6u/ >\"$2\"";
    suite.script("paste", paste).write("cases/table.txt", TABLE).settings(
        "compilers.pasted = { commands = [['./paste', '{input}', '{output}']], output = 'wgsl' }
        compilers.copied = { commands = [['cp', '{input}', '{output}']], output = 'wgsl' }",
    );
    let rows = [
        ("right", case("", "entry(0) - 4", "shader.main.compiler = 'pasted'"), passes()),
        (
            "faulty",
            case("", "entry(n.x + 1)", "shader.main.compiler = 'pasted'"),
            fails("record").saying("table.txt:4:"),
        ),
        ("broken", case("", "absent", "shader.main.compiler = 'pasted'"), fails("compile").saying("broken.toml:3:")),
        (
            "unmarked",
            case("", "absent", "shader.main.compiler = 'copied'"),
            fails("compile").saying("(the output of copied):2:"),
        ),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn workgroup_memory_may_be_left_unzeroed() {
    let reads = |zeroes: bool| {
        case(
            "var<workgroup> tile: u32;",
            "7 + local + tile; }\nvar<private> local: u32;\nfn f() { var x: u32",
            &format!("shader.main.zero_workgroup_memory = {zeroes}"),
        )
    };
    let of_glsl = "shader.main = { glsl = '', zero_workgroup_memory = false, rejected = 'x' }".to_owned();
    let rows = [
        ("zeroed", reads(true), passes()),
        (
            "unzeroed",
            reads(false),
            fails("record").with("/records/0/variable", "tile").with("/records/1", serde_json::Value::Null),
        ),
        (
            "locals",
            reads(false).replace("+ tile;", "; for (var k = 0; k < 2; k++) { var v: array<u32, 2>; out += v[k]; }"),
            passes(),
        ),
        ("glsl", of_glsl, fails("invalid").saying("takes no `zero_workgroup_memory`")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_deep_diamond_of_includes_is_refused() {
    let suite = Suite::new();
    for level in 0..30 {
        suite.write(&format!("cases/{level}.wgsl"), format!("#include \"{}.wgsl\"\n", level + 1).repeat(2));
    }
    let case = "shader.main.file = '0.wgsl'\nstep = [{ dispatch = [1], completes = true }]";
    suite
        .write("cases/30.wgsl", "")
        .judge(&[], &[("diamond", case.to_owned(), fails("compile").saying("65536 includes"))]);
}
