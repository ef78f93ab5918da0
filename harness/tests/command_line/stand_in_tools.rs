//! Scripts in the place of compilers, to see how they are called and to make them misbehave.

use crate::support::{Ended, SEVEN_GLSL, Suite, copy, fails, passes, seven_from};

/// A suite with a ready module, `seven.spv`, for a script to give as its output.
fn suite() -> Suite {
    let suite = Suite::new();
    suite.write("cases/seven.comp", SEVEN_GLSL);
    Ended::of(suite.program("glslangValidator").args(["-V", "cases/seven.comp", "-o", "cases/seven.spv"])).exits(0);
    suite
}

/// Notes its arguments, one a line, and puts the ready module where the last one says.
const NOTE_ARGUMENTS: &str = r#"[ "$1" = --version ] && { echo stand-in 1.0; exit; }
printf '%s\n' "$@" > "$here/arguments"
for last; do :; done
cp "$here/seven.spv" "$last""#;

#[test]
fn dxc_is_asked_for_spirv_with_the_cases_settings() {
    let suite = suite();
    suite.settings("tools.dxc = './dxc'").script("dxc", NOTE_ARGUMENTS);
    suite.write("cases/a.hlsl", "").write("cases/headers/a.h", "");
    let call = |keys: &str| {
        let case = seven_from(&format!("file = 'a.hlsl', compiler = 'dxc', {keys}"));
        assert_eq!(suite.judge(&[], &[("dxc", case, passes())]).results["tools"]["dxc"], "stand-in 1.0");
        format!("\n{}", suite.read("cases/arguments"))
    };
    let arguments = call("defines.N = 3, include = ['headers'], args = ['-HV', '2021']");
    for part in [
        "\n-spirv\n",
        "\n-T\ncs_6_",
        "\n-E\nmain\n",
        "\n-DN=3\n",
        "\n-I",
        "/headers\n",
        "\n-HV\n2021\n",
        "/a.hlsl\n",
        "\n-Fo\n",
    ] {
        assert!(arguments.contains(part), "{part:?} is not in {arguments}");
    }
    let arguments = call("args = ['-T', 'cs_6_6']");
    assert!(arguments.matches("\n-T\n").count() == 1 && arguments.contains("cs_6_6"), "{arguments}");
}

#[test]
fn arguments_reach_a_compiler_untouched_by_a_shell_or_by_placeholders() {
    let suite = suite();
    suite.settings("compilers.own = [['./own', '{stage}', '{args}', '-D{defines}', '{input}', '{output}']]");
    let awkward = ["two words", "$HOME", "$(touch marker)", "; touch marker", "*", "'", "", "{output}"];
    let keys = format!("file = 'a b;c.rs', compiler = 'own', args = {awkward:?}, defines.A = '`touch marker`'");
    suite.script("own", NOTE_ARGUMENTS).write("cases/a b;c.rs", "");
    suite.judge(&[], &[("own", seven_from(&keys), passes())]);
    let arguments = suite.read("cases/arguments");
    let arguments: Vec<&str> = arguments.lines().collect();
    assert_eq!(arguments[..10], [&["compute"], &awkward[..], &["-DA=`touch marker`"]].concat());
    assert!(arguments[10].ends_with("/a b;c.rs"), "{arguments:?}");
    assert!(!suite.path("cases/marker").exists() && !suite.path("marker").exists());
}

#[test]
fn each_command_of_a_chain_reads_what_the_last_one_wrote() {
    let suite = Suite::new();
    suite.script("edit", r#"sed "$1" "$2" > "$3""#).write("cases/five.comp", SEVEN_GLSL.replace("= 7", "= 5"));
    let [six, seven] =
        ["s/= 5/= 6/", "s/= 6/= 7/"].map(|edit| format!("['./edit', '{edit}', '{{input}}', '{{output}}']"));
    let compile = "['glslangValidator', '-V', '-S', 'comp', '{input}', '-o', '{output}']";
    suite.settings(&format!("compilers.whole = [{six}, {seven}, {compile}]\ncompilers.short = [{six}, {compile}]"));
    let variants =
        "variant.whole.compiler = 'whole'\nvariant.short.compiler = 'short'\nvariant.typo.compiler = 'hole'\n";
    suite
        .case("chain", format!("{variants}{}", seven_from("file = 'five.comp'")))
        .run(&[])
        .has("chain::whole", passes())
        .has("chain::short", fails("mismatch").saying("got 6"))
        .has("chain::typo", fails("invalid").saying("did you mean `whole`"));
}

#[test]
fn only_an_ordinary_error_is_a_rejection() {
    let suite = Suite::new();
    let scripts = [
        ("refuses", "echo bad shader >&2; exit 1"),
        ("dies", "echo bad shader >&2; kill -s KILL $$"),
        ("wraps", "echo bad shader >&2; exit 139"),
        ("apologises", "echo internal error: bad shader >&2; exit 1"),
        ("panics", r#"echo "thread 'main' panicked at src/lib.rs:1:1:" >&2; echo bad shader >&2; exit 101"#),
        ("lacks-a-program", "echo bad shader >&2; exit 127"),
        ("idles", "echo bad shader"),
    ];
    scripts.iter().for_each(|(name, body)| _ = suite.script(name, body));
    let names = scripts.iter().map(|script| script.0).chain(["absent"]);
    suite.settings(&names.map(|name| format!("compilers.{name} = [['./{name}', '{{output}}']]\n")).collect::<String>());
    let rejected = |name| format!("shader.main = {{ glsl = 'x', compiler = '{name}', rejected = 'bad shader' }}");
    let wanted = |name| seven_from(&format!("glsl = 'x', compiler = '{name}'"));
    let rows = [
        ("refuses", rejected("refuses"), passes()),
        ("dies", rejected("dies"), fails("crash").saying("dies crashed").saying("bad shader")),
        ("wraps", rejected("wraps"), fails("crash")),
        ("apologises", rejected("apologises"), fails("crash")),
        ("panics", rejected("panics"), fails("crash").saying("panicked")),
        ("lacks-a-program", rejected("lacks-a-program"), fails("invalid").saying("could not start a program")),
        ("idles", rejected("idles"), fails("compile").saying("left no module")),
        ("absent", rejected("absent"), fails("invalid").saying("./absent")),
        ("unwanted-error", wanted("refuses"), fails("compile").saying("bad shader")),
        ("unwanted-crash", wanted("dies"), fails("crash").before_any_run()),
    ];
    suite.judge(&[], &rows);
}

/// A suite whose optimizer turns the constant 4242 into 4243, unless the command `spares` succeeds.
fn with_wrong_optimizer(spares: &str) -> Suite {
    let suite = Suite::new();
    let body = format!(
        r#"[ "$1" = --version ] && exit
for word; do case $word in *.spv) input=$output; output=$word;; esac; done
{spares} && exec cp "$input" "$output"
spirv-dis "$input" | sed 's/ 4242$/ 4243/' | spirv-as --target-env spv1.3 -o "$output" -"#
    );
    suite.settings("tools.spirv-opt = './optimizer'").script("optimizer", &body);
    suite
}

/// No proof bounds its index, so it has a checked form.
fn adds_4242(top: &str, expected: u32) -> String {
    let case = copy("u32", "[0]", &format!("expect.dst.all = {expected}"));
    format!("{top}\n{}", case.replace("dst[id.x] = src[id.x];", "dst[src[0]] = src[id.x] + 4242u;"))
}

#[test]
fn a_failure_of_the_optimised_shader_alone_is_named_as_such() {
    const REMARK: &str = "only the optimised shader fails";
    let suite = with_wrong_optimizer("false");
    let blamed = |level: &str| fails("mismatch").saying(REMARK).with("/optimize", level);
    let rows = [
        ("as-written", adds_4242("", 4242), passes().with("/optimize", "none")),
        ("optimised", adds_4242("optimize = 'size'", 4242), blamed("size")),
        ("wrong-anyway", adds_4242("optimize = 'size'", 1), fails("mismatch").not_saying(REMARK)),
    ];
    suite.judge(&[], &rows);
    suite.run(&["cases/as-written.toml", "--optimize", "performance"]).has("as-written", blamed("performance"));
}

#[test]
fn a_miscompile_that_instrumentation_hides_fails_the_plain_run() {
    let wanted = fails("mismatch").at("plain", 1).saying("got 4243").saying("the checked run passed");
    with_wrong_optimizer(r#"grep -q shadecheck_records "$input""#)
        .judge(&[], &[("hidden", adds_4242("optimize = 'performance'", 4242), wanted)]);
}

#[test]
fn a_wrong_integer_in_the_checked_run_alone_is_no_rounding() {
    let suite = with_wrong_optimizer(r#"! grep -q shadecheck_records "$input""#);
    let case = adds_4242("optimize = 'performance'", 4242);
    let wanted = fails("mismatch").at("checked", 1).saying("depends on instrumentation");
    suite.judge(&[], &[("literal", case.clone(), wanted)]);
    suite.judge(&["--bless"], &[("golden", case.replace("all = 4242", "golden = true"), fails("mismatch"))]);
    assert!(!suite.path("expected").exists());
}

#[test]
fn modules_share_calls_of_a_validator_but_two_validators_share_nothing() {
    let suite = suite();
    let versioned = |body: &str| format!("[ \"$1\" = --version ] && {{ echo stand-in 1.0; exit; }}\n{body}");
    suite.settings("tools.spirv-val = './lax'").script("lax", &versioned("echo call >> \"$here/calls\""));
    suite.write("cases/strict/shadecheck.toml", "tools.spirv-val = './strict'");
    suite.script("strict/strict", &versioned("echo refused; exit 1"));
    let mut module = std::fs::read(suite.path("cases/seven.spv")).unwrap();
    for number in 10..40 {
        // The generator's version, so that no two are the same.
        module[8] = number;
        suite.write(&format!("cases/{number}.spv"), &module);
        suite.case(&number.to_string(), seven_from(&format!("file = '{number}.spv'")));
    }
    suite.case("strict/last", seven_from("file = '../20.spv'"));
    let ended = suite.run(&["--jobs", "2", "--checks", "none"]);
    ended.prints("30 passed").has("last", fails("compile").saying("refused"));
    assert_eq!(suite.read("cases/calls").lines().count(), 1);

    // A test with little time is not made to wait for its neighbours' modules.
    suite.write("cases/calls", "").run(&["--checks", "none", "--timeout", "4.9"]).prints("30 passed");
    assert_eq!(suite.read("cases/calls").lines().count(), 30);
}

#[test]
fn a_tool_that_never_gives_its_version_times_out_before_any_run() {
    let suite = suite();
    suite.settings("tools.spirv-val = './mute'").script("mute", "if [ \"$1\" = --version ]; then sleep 600; fi");
    let case = format!("timeout = 1\n{}", seven_from("file = 'seven.spv'"));
    suite.judge(&[], &[("mute", case, fails("timeout").before_any_run())]);
}
