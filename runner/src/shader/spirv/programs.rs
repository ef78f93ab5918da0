//! `spirv-opt` and `spirv-dis`, and reading the module that any program has left.

use std::path::Path;

use shadecheck_instrument::ir::spirv::SourceLanguage;
use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_instrument::link::leaves_a_loop_from_a_switch;

use super::older_tools::{could_not_read, is_only_newer, newer_language, restore_language, too_old, without_language};
use super::validate_pass;
use crate::base::{Failure, MAX_FILE_BYTES, Stop, Symptom, read_bytes};
use crate::shader::Toolbox;
use crate::vocabulary::{Optimize, Tool};

/// Reads the module that `writer` was to leave at `path`.
pub(in crate::shader) fn read_module(path: &Path, writer: &str) -> Result<Vec<u32>, Failure> {
    let failed =
        |cause: String| Failure::new(Symptom::Compile, format!("{writer} succeeded, but left no module: {cause}"));
    let bytes = read_bytes(path, MAX_FILE_BYTES).map_err(|error| failed(error.to_string()))?;
    words_from_bytes(&bytes).map_err(|error| failed(error.to_string()))
}

/// Runs `tool` on `words`, and gives what it says.
fn run_on(
    words: &[u32],
    tool: Tool,
    flags: &[&str],
    result: Option<&Path>,
    doing: &str,
    tools: &Toolbox,
) -> Result<String, Stop> {
    let input = tools.write("input.spv", bytemuck::cast_slice(&without_language(words)))?;
    let output = tools.run(tool, flags, &input, result)?;
    match output.succeeded {
        true => Ok(output.text),
        false if could_not_read(&output.text) && is_only_newer(words) => {
            Err(Stop::Skip(too_old(tool, &output.text, tools)))
        }
        false => Err(Failure::new(Symptom::Compile, format!("{doing} failed\n{}", output.text)).into()),
    }
}

pub(crate) fn optimize(words: Vec<u32>, level: Optimize, tools: &Toolbox) -> Result<Vec<u32>, Stop> {
    match (level.flag(), &tools.options.optimizer_passes) {
        (None, _) => Ok(words),
        (Some(flag), None) => run_optimizer(&words, &[flag], tools),
        (Some(_), Some(passes)) if passes.is_empty() => Ok(words),
        (Some(_), Some(passes)) => run_optimizer(&words, &passes.iter().map(String::as_str).collect::<Vec<_>>(), tools),
    }
}

const UNTRANSLATABLE: &str =
    "naga cannot translate a branch that leaves a loop from inside a `switch`, which slangc also makes of a `continue`";

/// The same code in a shape that naga translates rightly. Compilers wrap a loop's body in a `switch` of one case.
pub(crate) fn normalize_for_naga(mut words: Vec<u32>, tools: &Toolbox) -> Result<Vec<u32>, Stop> {
    // The least change first, since what runs should be what the case names.
    let mut remedies = ["--eliminate-dead-branches", "-O"].into_iter();
    while leaves_a_loop_from_a_switch(&words)? {
        let hopeless = || Stop::Skip(UNTRANSLATABLE.into());
        words = run_optimizer(&words, &[remedies.next().ok_or_else(hopeless)?], tools)?;
    }
    Ok(words)
}

fn run_optimizer(words: &[u32], flags: &[&str], tools: &Toolbox) -> Result<Vec<u32>, Stop> {
    tools.blaming_compiler(|| optimized_and_validated(words, flags, tools))
}

fn optimized_and_validated(words: &[u32], flags: &[&str], tools: &Toolbox) -> Result<Vec<u32>, Stop> {
    let doing = if let [only] = flags { format!("spirv-opt {only}") } else { "spirv-opt".to_owned() };
    let validate = validate_pass(tools, words)?;
    let path = tools.vacant("optimized.spv")?;
    run_on(words, Tool::SpirvOpt, &[flags, &["--skip-validation"]].concat(), Some(&path), &doing, tools)?;
    let mut optimized = read_module(&path, "spirv-opt")?;
    if let Some(language) = newer_language(words) {
        restore_language(&mut optimized, language);
    }
    let invalid = |message| Failure::new(Symptom::Compile, format!("{doing} made an invalid module\n{message}"));
    validate.map_or(Ok(()), |mut validate| validate(&optimized)).map_err(invalid)?;
    Ok(optimized)
}

pub(crate) fn disassemble(words: &[u32], tools: &Toolbox) -> Result<String, Stop> {
    // The header names the compiler's version, which would date a golden file.
    let arguments = ["--no-header", "--no-color", "--no-indent"];
    let mut text = run_on(words, Tool::SpirvDis, &arguments, None, "spirv-dis", tools)?.replace("\r\n", "\n") + "\n";
    if let Some(language) = newer_language(words).and_then(SourceLanguage::from_u32) {
        text = text.replace("\nOpSource Unknown ", &format!("\nOpSource {language:?} "));
    }
    Ok(text)
}
