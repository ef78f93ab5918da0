//! `reduce` where a compiler or the optimiser fails. Each is a script that fails for an input with a `sin` in it.

use crate::support::{Ended, SEVEN_GLSL, Suite, fails, passes, seven_from};

const SHADER: &str = "#version 450
#extension GL_GOOGLE_include_directive : require
#include \"wave.glsl\"
layout(local_size_x = 1) in;
layout(binding = 0) buffer Out { uint result; };
uint halved(uint value) {
    if (value % 2u == 0u) { return value / 2u; }
    return value;
}
void main() {
    uint sum = 0u;
    for (uint turn = 0u; turn < COUNT; turn++) { sum += halved(turn); }
    result = sum + uint(wave(float(sum)) * 0.0) + 2u;
}
";

/// `cases/bad/TOOL` does `fault` where `has_a_sine` succeeds, and `cases/good/TOOL` is the real one.
fn suite(tool: &str, has_a_sine: &str, fault: &str) -> Suite {
    let suite = Suite::new();
    suite.script(&format!("good/{tool}"), &format!("exec {tool} \"$@\""));
    let body = format!(
        r#"[ "$1" = --version ] && {{ echo stand-in 1.0; exit; }}
for word; do case $word in *.comp|*.spv) if [ -z "$input" ] && [ "$last" != -o ]; then input=$word; else output=$word; fi;; esac; last=$word; done
if {has_a_sine}; then {fault}; fi
exec {tool} "$@""#
    );
    suite.script(&format!("bad/{tool}"), &body).write("cases/it.comp", SHADER);
    suite.write("cases/wave.glsl", "float wave(float x) { return cos(x) + sin(x); }\n");
    suite.case("it", format!("checks = []\n{}", seven_from("file = 'it.comp', defines.COUNT = 4")));
    suite
}

fn run_the_readmes_command(suite: &Suite, tools: &str) -> Ended {
    let readme = suite.read("small/README.txt");
    let command = readme.lines().skip_while(|line| !line.starts_with("In this folder")).nth(1).unwrap();
    Ended::of(suite.program("sh").args(["-c", &format!("cd small; ../cases/{tools}/{}", command.trim())]))
}

const IN_THE_MODULE: &str = r#"spirv-dis "$input" | grep -q ' Sin '"#;
const IN_THE_SOURCE: &str = r#"glslangValidator -E -DCOUNT=4 "$input" | grep -q 'sin *('"#;

#[test]
fn the_optimisers_crash_error_and_invalid_output_each_shrink_to_a_small_valid_module() {
    let invalid = r#"spirv-dis "$input" | sed /OpMemoryModel/d | spirv-as --target-env spv1.3 -o "$output" -; exit"#;
    for (fault, symptom) in
        [("kill -s SEGV $$", "crash"), ("echo error: a sine; exit 1", "compile"), (invalid, "compile")]
    {
        let suite = suite("spirv-opt", IN_THE_MODULE, fault);
        let ended =
            suite.call_line("reduce cases/it.toml -o small --optimize size --tools cases/bad --good-tools cases/good");
        assert!(
            ended.exits(0).size("from", "instructions") > 100 && ended.size("to", "instructions") < 35,
            "{}",
            ended.text
        );
        assert!(suite.read("small/input.spvasm").contains(" Sin "));
        assert!(suite.read("small/README.txt").contains("Fails with spirv-opt: stand-in 1.0"));
        suite.run(&["small", "--tools", "cases/bad"]).has("case", fails(symptom));
        suite.run(&["small"]).has("case", passes());
        run_the_readmes_command(&suite, "good").exits(0);
    }
}

#[test]
fn a_compilers_input_shrinks_as_one_source_that_the_good_version_takes() {
    let suite = suite("glslangValidator", IN_THE_SOURCE, "echo error: a sine; exit 2");
    suite.call_line("reduce cases/it.toml -o small --tools cases/bad").exits(2).prints("--good-tools");
    suite.call_line("reduce cases/it.toml -o small --tools cases/bad --good-tools cases/good").exits(0);
    let source = suite.read("small/input.comp");
    assert!(source.contains("sin") && !source.contains("#include") && !source.contains("halved"), "{source}");
    run_the_readmes_command(&suite, "bad").exits(2).prints("a sine");
    run_the_readmes_command(&suite, "good").exits(0);
}

#[test]
fn one_error_is_not_traded_for_another() {
    let first_error = r#"spirv-dis "$input" | grep -q ' Cos ' && echo error: both || echo error: a lone sine; exit 1"#;
    let suite = suite("spirv-opt", IN_THE_MODULE, first_error);
    suite.call_line("reduce cases/it.toml -o small --optimize size --tools cases/bad").exits(0);
    run_the_readmes_command(&suite, "bad").prints("error: both");
}

#[test]
fn an_own_compiler_is_given_the_smaller_input_even_in_one_argument_with_its_output() {
    let suite = Suite::new();
    let command = "grep -q sin {input} && kill -s SEGV $$; glslangValidator -V {input} -o {output}";
    suite.settings(&format!("compilers.own = [['sh', '-c', '{command}']]"));
    suite.write("cases/it.comp", SEVEN_GLSL.replace("= 7", "= 7 + int(sin(0))"));
    suite
        .case("it", seven_from("file = 'it.comp', compiler = 'own'"))
        .call_line("reduce cases/it.toml -o small")
        .exits(0);
    let source = suite.read("small/input.comp");
    assert!(source.contains("sin") && !source.contains("layout"), "{source}");
}
