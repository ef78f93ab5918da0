//! Tools that are older than the module, as a distribution's are. Scripts stand in for them, so that
//! these tests are the same whichever versions are installed.

use serde_json::Value;

use crate::support::{Ended, SEVEN_GLSL, Suite, fails, passes, seven_from, status};

const SEVEN_SLANG: &str =
    "RWStructuredBuffer<uint> result; [shader(\"compute\")] [numthreads(1, 1, 1)] void main() { result[0] = 7; }";

/// A suite in which `tool` first runs `check`, with the module that it is given in `$module`.
fn with_older(tool: &str, check: &str) -> Suite {
    let suite = Suite::new();
    let body = format!(
        r#"[ "$1" = --version ] && {{ echo SPIRV-Tools v2020.1; exit; }}
for word; do case $word in *.spv) module=${{module:-$word}};; esac; done
{check}
exec {tool} "$@""#
    );
    suite.settings(&format!("tools.{tool} = './older'")).script("older", &body).write("cases/seven.comp", SEVEN_GLSL);
    suite
}

#[test]
fn a_source_language_that_a_tool_has_not_heard_of_is_kept_from_it() {
    let knows_no_slang = r#"spirv-dis "$module" 2>&1 | grep -Eq 'OpSource Slang|language operand' &&
{ echo 'error: 3: Invalid source language operand: 11'; exit 1; }"#;
    let case = format!(
        "optimize = 'size'\nshader.main.slang = '{SEVEN_SLANG}'\nbuffer.result.len = 1
step = [{{ dispatch = [1], expect.result.all = 7 }}]"
    );
    for tool in ["spirv-val", "spirv-opt"] {
        let rows = [("slang", case.clone(), passes().with("/warnings", Value::Null))];
        with_older(tool, knows_no_slang).judge(&["--trace"], &rows);
    }
}

const READS_NOTHING: &str = "echo 'error: 1: Invalid capability operand: 6022'; exit 1";

#[test]
fn a_module_that_is_too_new_for_the_validator_runs_with_a_warning() {
    let rows = [("newer", seven_from("file = 'seven.comp'"), passes())];
    let ended = with_older("spirv-val", READS_NOTHING).judge(&["--trace"], &rows);
    ended.exits(0).prints("was not validated: spirv-val 2020.1 is too old");
    assert!(ended.test("newer")["warnings"][0].as_str().unwrap().contains("Invalid capability operand"));
    let rows = [("newer", seven_from("file = 'seven.comp'"), fails("invalid").saying("was not validated"))];
    with_older("spirv-val", READS_NOTHING).judge(&["--no-skips"], &rows).exits(1);
}

#[test]
fn a_module_that_is_too_new_for_the_optimizer_is_skipped() {
    let case = format!("optimize = 'size'\n{}", seven_from("file = 'seven.comp'"));
    let rows = [("newer", case, status("skip").saying("spirv-opt 2020.1 is too old"))];
    with_older("spirv-opt", READS_NOTHING).judge(&[], &rows);
}

#[test]
fn damage_is_not_taken_for_novelty() {
    let suite = Suite::new();
    suite.write("cases/seven.comp", SEVEN_GLSL);
    Ended::of(suite.program("glslangValidator").args(["-V", "cases/seven.comp", "-o", "cases/seven.spv"])).exits(0);
    let mut module = std::fs::read(suite.path("cases/seven.spv")).unwrap();
    // The opcode of `OpReturn`, which stands before `OpFunctionEnd`.
    let opcode = module.len() - 8;
    module[opcode..opcode + 2].copy_from_slice(&60_000_u16.to_le_bytes());
    let rows = [("damaged", seven_from("file = 'seven.spv'"), fails("compile").saying("Invalid opcode"))];
    suite.write("cases/seven.spv", module).judge(&[], &rows);
}

#[test]
fn a_glslang_that_looks_nowhere_for_a_header_is_not_the_shaders_fault() {
    let suite = Suite::new();
    let body = r#"[ "$1" = --version ] && { echo 'Glslang Version: 11:12.0.0'; exit; }
echo "ERROR: '#include' : Could not process include directive for header name: seven.h"; exit 2"#;
    suite.settings("tools.glslang = './older'").script("older", body).write("cases/headers/seven.h", "");
    suite.write("cases/seven.comp", "#version 450\n#include <seven.h>\n");
    let rows = [
        ("there", seven_from("file = 'seven.comp', include = ['headers']"), status("skip").saying("too old")),
        ("absent", seven_from("file = 'seven.comp'"), fails("compile").saying("seven.h")),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn comments_in_any_encoding_reach_no_parser() {
    let suite = Suite::new();
    let overrun = SEVEN_GLSL.replace("result;", "result[];").replace("result = 7; }", "result[9] = 7; } // größe 二");
    suite.write("cases/overrun.comp", overrun);
    let compile = ["-V", "-g", "cases/overrun.comp", "-o", "cases/overrun.spv"];
    Ended::of(suite.program("glslangValidator").args(compile)).exits(0);
    let mut module = std::fs::read(suite.path("cases/overrun.spv")).unwrap();
    let comment = module.windows(5).position(|bytes| bytes == b"// gr").unwrap();
    // Latin-1.
    module[comment + 3] = 0xe9;
    suite.write("cases/overrun.spv", module);
    let case = |file: &str, text: &str| {
        let record = format!("{{ kind = 'out-of-bounds', line = 4, at = '{text}' }}");
        format!(
            "shader.main.file = '{file}'\nbuffer.result.len = 1\nstep = [{{ dispatch = [1], record = [{record}] }}]"
        )
    };
    let source = ("source", case("overrun.comp", "größe 二"), passes());
    suite.judge(&[], &[source, ("binary", case("overrun.spv", "result[9]"), passes())]);
}
