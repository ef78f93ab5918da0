//! Slang's `COMPARE_COMPUTE` tests: a shader whose comments say how to run it, and a file of the
//! values that its output buffers must end with.

mod expected;
mod inputs;
mod runs;

use std::collections::BTreeMap;
use std::path::Path;

use shadecheck_runner::format::{Action, Bind, BufferRange, Build, Deferred, OneOrMany, Shader, Step, Variant};

use self::inputs::{Input, Inputs};
use self::runs::Run;
use super::draft::Draft;
use super::{Imported, refuse};

pub(super) fn convert(text: &str, path: &Path, draft: &mut Draft) -> Imported<()> {
    let comments = || {
        (1..).zip(text.lines()).filter_map(|(line, text)| {
            Some((line, text.trim_start().strip_prefix("//")?.trim_start_matches('/').trim()))
        })
    };
    let runs = runs::on_vulkan(comments(), path)?;
    let inputs = Inputs::parse(comments())?;
    let mut source = Shader::in_file(draft.file("slang", text).value);
    if reads_other_files(text) {
        let folder = shadecheck_runner::absolute(crate::discover::parent(path)).unwrap_or_default();
        source.include.push(folder.into());
    }
    let build = |run: &Run| Build { args: Some([&run.args[..], &inputs.args].concat()), ..Build::default() };
    // A variant can change only the arguments. Other runs each get a shader, buffers and a step.
    let are_variants = runs.len() > 1 && runs.iter().all(|run| run.is_variant_of(&runs[0]));
    let steps = if are_variants { &runs[..1] } else { &runs[..] };
    for run in steps {
        let suffix = if steps.len() > 1 { format!("-line{}", run.line) } else { String::new() };
        let name = format!("main{suffix}");
        let shader = Shader {
            entry: run.entry.clone().map(Into::into),
            build: if are_variants { Build::default() } else { build(run) },
            ..source.clone()
        };
        draft.case.shaders.push((name.clone().into(), shader));
        for input in &inputs.buffers {
            let name = input.name() + &suffix;
            let buffer = input.buffer(&name, draft);
            draft.case.buffers.push((name.into(), buffer));
        }
        let shader = (steps.len() > 1).then(|| name.into());
        let mut step = Step { shader, ..Action::dispatch(run.dispatch.clone()).into() };
        bind(&inputs.buffers, &parameter_words(text, run.entry.as_deref()), &suffix, &mut step)?;
        draft.case.steps.push(step);
        expected::write(run, &inputs.buffers, &suffix, draft)?;
    }
    for run in runs.iter().filter(|_| are_variants) {
        let variant = Variant { build: build(run), ..Variant::default() };
        draft.case.variants.push((format!("line-{}", run.line).into(), Deferred(Ok(variant))));
    }
    Ok(())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn reads_other_files(text: &str) -> bool {
    let code = text.lines().flat_map(|line| words(line.split("//").next().unwrap_or_default()));
    code.into_iter().any(|word| ["import", "__import", "include", "__include", "implementing"].contains(&word))
}

/// The words between the entry point's name and its body.
fn parameter_words<'a>(text: &'a str, entry: Option<&str>) -> Vec<&'a str> {
    let code = || text.lines().map(|line| line.split("//").next().unwrap_or_default());
    let is_start = |line: &str| words(line).any(|word| Some(word) == entry);
    let mut found = Vec::new();
    for line in code().skip_while(|line| !is_start(line)) {
        found.extend(words(line.split('{').next().unwrap_or_default()));
        if line.contains('{') {
            break;
        }
    }
    found.sort_unstable();
    found
}

/// `parameters` is sorted.
fn bind(inputs: &[Input], parameters: &[&str], suffix: &str, step: &mut Step) -> Imported<()> {
    let mut variables: BTreeMap<&str, Vec<&Input>> = BTreeMap::new();
    inputs.iter().for_each(|input| variables.entry(&input.variable).or_default().push(input));
    for (variable, mut items) in variables {
        items.sort_by_key(|input| input.element);
        if let Some((_, input)) = items.iter().enumerate().find(|(index, input)| input.element.unwrap_or(0) != *index) {
            return refuse(input.line, format!("`{variable}` is given twice, or with gaps"));
        }
        let value = OneOrMany(
            items
                .iter()
                .map(|input| match ((input.name() + suffix).into(), input.format) {
                    (buffer, None) => Bind::Whole(buffer),
                    (buffer, format) => Bind::Range(BufferRange { buffer, offset: None, size: None, format }),
                })
                .collect(),
        );
        // slangc puts this before the name of an entry point's parameter.
        if words(variable).next().is_some_and(|root| parameters.binary_search(&root).is_ok()) {
            step.bind.push((format!("entryPointParams.{variable}").into(), value.clone()));
        }
        step.bind.push((variable.into(), value));
    }
    Ok(())
}
