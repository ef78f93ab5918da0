//! `spirv-val` and `spirv-opt`. Invalid SPIR-V is undefined behaviour in a driver, so what comes
//! from outside naga never reaches one without passing here.

use std::path::Path;

use shadecheck_instrument::ir::words_from_bytes;

use super::known_valid::Mark;
use crate::shader::{Optimize, Tool, Toolbox};
use crate::source::{MAX_FILE_BYTES, read_bytes};
use crate::verdict::{Failure, Stop, Symptom};

/// Reads the module that `writer` was to leave at `path`.
pub(in crate::shader) fn read_module(path: &Path, writer: &str) -> Result<Vec<u32>, Failure> {
    let failed =
        |cause: String| Failure::new(Symptom::Compile, format!("{writer} succeeded, but left no module: {cause}"));
    let bytes = read_bytes(path, MAX_FILE_BYTES).map_err(|error| failed(error.to_string()))?;
    words_from_bytes(&bytes).map_err(|error| failed(error.to_string()))
}

/// The arguments that hold a module to the oldest Vulkan that accepts its version.
pub(super) fn vulkan_rules(words: &[u32]) -> Vec<&'static str> {
    let environment = match words.get(1).map_or(0, |version| version.to_be_bytes()[2]) {
        ..=3 => "vulkan1.1",
        4 | 5 => "vulkan1.2",
        _ => "vulkan1.3",
    };
    // `LocalSizeId` is lowered before a driver sees it.
    vec!["--target-env", environment, "--allow-localsizeid"]
}

/// What the validator holds against a module, if anything.
fn objection(words: &[u32], rules: &[&str], tools: &Toolbox) -> Result<Option<String>, Stop> {
    tools.write("module.spv", bytemuck::cast_slice(words))?;
    let output = tools.run(Tool::SpirvVal, &[rules, &["module.spv"]].concat())?;
    Ok((!output.succeeded).then_some(output.text))
}

/// The same under Vulkan's rules, by which no module need pass twice in a run.
fn vulkan_objection(words: &[u32], tools: &Toolbox) -> Result<Option<String>, Stop> {
    let mark = Mark::of(words, tools);
    if mark.as_ref().is_some_and(Mark::is_valid) {
        return Ok(None);
    }
    let objection = objection(words, &vulkan_rules(words), tools)?;
    if let (None, Some(mark)) = (&objection, mark) {
        mark.set_valid();
    }
    Ok(objection)
}

/// `Ok(Err(message))` for a module that breaks Vulkan's rules.
pub(in crate::shader) fn require_valid(words: &[u32], tools: &Toolbox) -> Result<Result<(), String>, Stop> {
    let Some(message) = vulkan_objection(words, tools)? else { return Ok(Ok(())) };
    if message.contains("layout rules")
        && objection(words, &[&vulkan_rules(words)[..], &["--scalar-block-layout"]].concat(), tools)?.is_none()
    {
        return Err(Stop::Skip("the shader needs scalar block layout, which wgpu does not enable".into()));
    }
    Ok(Err(message))
}

/// A validator for what is made from `original`, which holds it only to rules that `original`
/// keeps: naga's own output breaks one of Vulkan's, harmlessly.
pub(crate) fn validate_pass<'a>(
    tools: &'a Toolbox,
    original: &[u32],
) -> Result<impl FnMut(&[u32]) -> Result<(), String> + use<'a>, Stop> {
    let rules = if vulkan_objection(original, tools)?.is_none() { vulkan_rules(original) } else { Vec::new() };
    Ok(move |words: &[u32]| match objection(words, &rules, tools) {
        Ok(objection) => objection.map_or(Ok(()), Err),
        Err(stop) => Err(stop.to_string()),
    })
}

pub(crate) fn optimize(words: Vec<u32>, level: Optimize, tools: &Toolbox) -> Result<Vec<u32>, Stop> {
    let flag = match level {
        Optimize::None => return Ok(words),
        Optimize::Performance => "-O",
        Optimize::Size => "-Os",
    };
    let failed = |what: &str, text: String| Failure::new(Symptom::Compile, format!("spirv-opt {flag} {what}\n{text}"));
    let mut validate = validate_pass(tools, &words)?;
    tools.write("unoptimized.spv", bytemuck::cast_slice(&words))?;
    let path = tools.vacant("optimized.spv")?;
    let output = tools.run(Tool::SpirvOpt, &[flag, "--skip-validation", "unoptimized.spv", "-o", "optimized.spv"])?;
    if !output.succeeded {
        return Err(failed("failed", output.text).into());
    }
    let optimized = read_module(&path, "spirv-opt")?;
    validate(&optimized).map_err(|message| failed("made an invalid module", message))?;
    Ok(optimized)
}
