//! Sweeps and formulas.

use crate::support::{SEVEN_GLSL, Suite, copy, fails, passes, seven, seven_from, status};

/// Copies `N` values, of which the shader handles at most 64.
fn sized(keys: &str, expectation: &str) -> String {
    format!(
        "{keys}
shader.main.wgsl = '''
@group(0) @binding(0) var<storage> src: array<T>;
@group(0) @binding(1) var<storage, read_write> dst: array<T>;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{ if id.x < min(arrayLength(&dst), 64) {{ dst[id.x] = src[id.x]; }} }}'''
shader.main.defines.T = '= T'
buffer.src = {{ len = '= N', fill = '= (i - N) % 5' }}
buffer.dst.len = '= 2 * N / 2'
step = [{{ dispatch = ['= (N + 7) // 8'], expect.dst.{expectation} }}]"
    )
}

const SWEEP: &str = "sweep = { N = [1, 65], T = ['f32', 'u32'] }";

#[test]
fn each_combination_is_a_test_with_its_own_name_and_golden_file() {
    let suite = Suite::new();
    suite.case("a", sized(SWEEP, "all = '= src[i]'"));
    let ended = suite.run(&[]);
    assert_eq!(ended.names(), ["a::N=1,T=f32", "a::N=1,T=u32", "a::N=65,T=f32", "a::N=65,T=u32"]);
    ended
        .has("a::N=1,T=u32", passes())
        .has("a::N=65,T=f32", fails("mismatch").saying("dst[64]"))
        .prints("run 'cases/a.toml::N=65,T=f32'");
    suite.case("a", sized("variant.v = {}\nsweep = { T = ['i32'], N = [2, 3] }", "golden = true"));
    assert_eq!(suite.run(&["--bless", "--filter", "N=2"]).exits(0).names(), ["a::v::T=i32,N=2"]);
    assert!(suite.read("expected/a@v@T=i32,N=2.1.dst.txt").contains('4'));
    assert!(suite.run(&["--bless"]).exits(0).results["unused"].is_null());
}

#[test]
fn a_known_failure_can_name_a_sweeps_values() {
    let suite = Suite::new();
    let known = |on: &str| {
        sized(&format!("{SWEEP}\nknown_failure = [{{ symptom = 'mismatch', on.sweep.{on} }}]"), "same_as = 'src'")
    };
    suite.case("own", known("N = 65")).case("listed", sized(SWEEP, "same_as = 'src'"));
    suite.settings("known_failure = [{ test = 'listed::N=65,*', symptom = 'mismatch' }]");
    suite.run(&[]).exits(0).has("own::N=1,T=f32", passes()).has("own::N=65,T=u32", status("known-failure"));
    suite
        .case("own", known("N = 66"))
        .run(&["--filter", "own"])
        .has("own::N=1,T=f32", fails("invalid").saying("did you mean `65`"));
}

#[test]
fn reduce_takes_one_test_of_a_sweep() {
    let suite = Suite::new();
    suite.case("a", sized(SWEEP, "all = '= src[i]'").replace("min(arrayLength(&dst), 64)", "2"));
    suite.call(&["reduce", "cases/a.toml::N=2", "-o", "none"]).exits(2).prints("has no test `N=2`");
    suite.call(&["reduce", "cases/a.toml::N=1,T=u32", "-o", "small", "--budget", "2"]).exits(0);
    assert_eq!(suite.run(&["small"]).has("case", fails("record")).names(), ["case"]);
}

#[cfg(unix)]
#[test]
fn each_distinct_shader_is_compiled_once() {
    let suite = Suite::new();
    suite
        .script("counting", "echo \"$3\" >>\"$here/calls\"; exec glslangValidator -V \"$1\" -o \"$2\"")
        .write("cases/a.comp", SEVEN_GLSL);
    suite.settings("compilers.counting = [['./counting', '{input}', '{output}', '{defines}']]");
    let case = seven_from("file = 'a.comp', compiler = 'counting', defines.D = '= T'").replace("[1]", "['= N']");
    suite
        .case("a", format!("sweep = {{ T = ['a', 'b'], N = [1, 2, 3] }}\n{case}"))
        .run(&["-j", "2"])
        .exits(0)
        .prints("6 passed");
    assert_eq!(suite.read("cases/calls").lines().count(), 2);
}

#[test]
fn text_that_starts_like_a_formula_stays_text() {
    let listed =
        "expect.dst.equals = ['= 1 + 1']\nrecord = [{ kind = 'print', at = '= src', text = '= 1', optional = true }]";
    let rows = [
        ("about", format!("about = '= x y'\n{}", copy("u32", "[2]", listed)), passes().with("/about", "= x y")),
        ("macro", format!("shader.main.defines.SET = '= 7'\n{}", seven(7).replace("out = 7", "out SET")), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn positions_count_from_the_start_of_the_array() {
    let texture = "texture.t = { format = 'rg8uint', size = [2, 1], fill = '= 3 * i' }\nallow_unused = true
        step = [{ idle = true, expect.t = [{ equals = [[[0, 3], [6, 9]]] }, { all = '= i + 2 * i' }] }]";
    let rows = [
        (
            "range",
            copy("i32", "[5, 6, 7]", "expect.'dst[1..]'.all = '= 5 + i'\nexpect.'dst[2]'.all = '= src[i]'"),
            passes(),
        ),
        (
            "before",
            copy("i32", "[5]", "expect.dst.all = '= dst[i]'").replace(".len = 1", " = { len = 1, fill = 4 }"),
            fails("mismatch"),
        ),
        (
            "unwritten-input",
            copy("i32", "[5]", "expect.dst.all = '= 5 + 0 * dst[i]'"),
            fails("invalid").saying("nothing has written"),
        ),
        ("texture", texture.to_owned(), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_mistake_is_pointed_at() {
    let with = |keys: &str| format!("{keys}\n{}", seven(7));
    let all = |formula: &str| copy("u32", "[1, 2]", &format!("expect.dst.all = '= {formula}'"));
    let many = format!("[{}]", (0..65).map(|n| n.to_string()).collect::<Vec<_>>().join(", "));
    let rows = [
        (
            "fraction",
            with("repeat = '= 3 / 2'"),
            fails("invalid").saying("expected an integer").saying("fraction.toml:1:10"),
        ),
        ("unknown", with("repeat = '= N'"), fails("invalid").saying("`sweep.N = [...]`")),
        ("position", with("repeat = '= i'"), fails("invalid").saying("can use `i`")),
        ("reserved", with("sweep.i = [1]"), fails("invalid").saying("reserved")),
        ("empty", with("sweep.N = []"), fails("invalid").saying("no test")),
        ("twice", with("sweep.N = [1, '1']"), fails("invalid").saying("twice")),
        ("many", with(&format!("sweep = {{ A = {many}, B = {many} }}")), fails("invalid").saying("limit of 4096")),
        ("past-the-end", all("src[i + 1]"), fails("invalid").saying("where i is 1, there is no `src[2]`")),
        ("negative", all("src[i - 1]"), fails("invalid").saying("no `src[-1]`")),
        ("half", all("src[i] / 2"), fails("invalid").saying("0.5, which does not fit in u32")),
        ("no-buffer", all("srd[i]"), fails("invalid").saying("did you mean `src`")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_sweep_may_hold_infinities() {
    let case = copy("f32", "['= 2 * X', 1]", "expect.dst.all = '= max(src[i], min(X, 1))'");
    let ended = Suite::new().case("a", format!("sweep.X = [inf, -inf, 1.5]\n{case}")).run(&[]);
    ended.exits(0).prints("3 passed").has("a::X=-inf", passes());
}
