//! Compilers from `shadecheck.toml`: chains of commands, each reading what the last one wrote.

use std::path::Path;

use super::messages::failure;
use super::{Request, from_any_folder};
use crate::base::{Failure, Named, Stop, Symptom, ToolCall, read_text};
use crate::format::Compiler;
use crate::shader::spirv::read_module;
use crate::shader::{Sources, Toolbox};
use crate::suite::program_path;
use crate::vocabulary::CompilerOutput;

/// Gives SPIR-V in this machine's byte order, or else WGSL.
pub(super) fn run(
    name: &str,
    compiler: &Compiler,
    request: Request,
    sources: &Sources,
    tools: &Toolbox,
) -> Result<Vec<u8>, Stop> {
    let commands = &compiler.commands.0;
    let language = compiler.output.unwrap_or_default();
    let folder = &tools.settings.folder;
    let source = request.input(tools)?;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let places_args = commands.iter().flatten().any(|word| word.contains("{args}"));
    let mut input = source.clone();
    for (number, command) in commands.iter().enumerate() {
        let output = tools.vacant(&format!("command-{number}.{}", language.name()))?;
        let values = [
            ("{input}", vec![text(&input)]),
            ("{output}", vec![text(&output)]),
            ("{stage}", vec![request.stage.name().to_owned()]),
            ("{entry}", vec![request.entry.unwrap_or("main").to_owned()]),
            ("{args}", request.spec.build.args.clone()),
            ("{defines}", request.defines().collect()),
            ("{include}", request.include_folders()?.iter().map(|folder| text(folder)).collect()),
        ];
        let mut arguments: Vec<String> = command[1..].iter().flat_map(|word| expand(word, &values)).collect();
        if number == 0 && !places_args {
            arguments.extend(request.spec.build.args.iter().cloned());
        }
        let names = [&*command[0], name];
        let missing = |_| {
            let why = "was not found; install it, or correct its path";
            tools.missing(&names, format!("{}, which the compiler `{name}` in shadecheck.toml runs, {why}", command[0]))
        };
        let chosen = tools.options.program_among_tools(&command[0]);
        let program = chosen.map_or_else(|| which::which(program_path(folder, &command[0])), Ok).map_err(missing)?;
        let writes_output = command.iter().any(|word| word.contains("{output}"));
        let call = ToolCall {
            name: name.to_owned(),
            version: None,
            program: from_any_folder(&program)?,
            arguments,
            folder: Some(from_any_folder(folder)?),
            input: input.clone(),
            output: writes_output.then(|| output.clone()),
        };
        let said = tools.run_compiler(&call, &names, &[])?;
        if !said.succeeded {
            return Err(failure(name, &said.text, &source, sources));
        }
        if writes_output {
            input = output;
        }
    }
    let unreadable = |error| Failure::new(Symptom::Compile, format!("{name} wrote no WGSL that can be read: {error}"));
    Ok(match language {
        CompilerOutput::Spv => bytemuck::cast_slice(&read_module(&input, name)?).to_vec(),
        CompilerOutput::Wgsl => read_text(&input).map_err(unreadable)?.into_bytes(),
    })
}

/// One word for each value of the placeholders in `word`. Values are never searched for more.
fn expand(word: &str, values: &[(&str, Vec<String>)]) -> Vec<String> {
    let found =
        values.iter().filter_map(|(placeholder, values)| Some((word.find(placeholder)?, placeholder.len(), values)));
    let Some((start, length, replacements)) = found.min_by_key(|found| found.0) else { return vec![word.to_owned()] };
    let endings = expand(&word[start + length..], values);
    replacements
        .iter()
        .flat_map(|value| endings.iter().map(move |end| format!("{}{value}{end}", &word[..start])))
        .collect()
}
