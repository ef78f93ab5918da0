//! Slang's `COMPARE_COMPUTE` tests: a shader whose comments say how to run it, and a file of the
//! values that its output buffers must end with.

mod expected;
mod inputs;
mod runs;

use std::collections::BTreeMap;
use std::path::Path;

use self::inputs::{Input, Inputs};
use self::runs::Run;
use super::draft::{Draft, Step, key, list, quoted, table};
use super::{Imported, refuse};

pub(super) fn convert(text: &str, path: &Path, draft: &mut Draft) -> Imported<()> {
    let comments = || {
        (1..).zip(text.lines()).filter_map(|(line, text)| {
            Some((line, text.trim_start().strip_prefix("//")?.trim_start_matches('/').trim()))
        })
    };
    let (runs, inputs) = (runs::on_vulkan(comments(), path)?, Inputs::parse(comments())?);
    let mut source = vec![("file", draft.file("slang", text))];
    if reads_other_files(text) {
        let folder = shadecheck_runner::absolute(crate::discover::parent(path)).unwrap_or_default();
        source.push(("include", list([quoted(&folder.to_string_lossy())])));
    }
    let args = |run: &Run| list(run.args.iter().chain(&inputs.args).map(|arg| quoted(arg)));
    // A variant can change only the arguments. Other runs each get a shader, buffers and a step.
    let are_variants = runs.len() > 1 && runs.iter().all(|run| run.is_variant_of(&runs[0]));
    let steps = if are_variants { &runs[..1] } else { &runs[..] };
    for run in steps {
        let suffix = if steps.len() > 1 { format!("-line{}", run.line) } else { String::new() };
        let mut shader = source.clone();
        shader.extend(run.entry.as_deref().map(|entry| ("entry", quoted(entry))));
        shader.extend((!are_variants).then(|| ("args", args(run))));
        draft.set(format!("shader.main{suffix}"), table(shader));
        for input in &inputs.buffers {
            let name = input.name() + &suffix;
            let contents = input.contents(&name, draft);
            draft.set(format!("buffer.{name}"), table([("type", quoted("u32"))].into_iter().chain(contents)));
        }
        let mut step = Step::default().with("dispatch", list(&run.dispatch));
        if steps.len() > 1 {
            step.set("shader", quoted(&format!("main{suffix}")));
        }
        bind(&inputs.buffers, &parameter_words(text, run.entry.as_deref()), &suffix, &mut step)?;
        draft.steps.push(step);
        expected::write(run, &inputs.buffers, &suffix, draft)?;
    }
    for run in runs.iter().filter(|_| are_variants) {
        draft.set(format!("variant.line-{}.args", run.line), args(run));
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
        let names = items.iter().map(|input| quoted(&(input.name() + suffix)));
        let value: String = if items[0].element.is_some() { list(names) } else { names.collect() };
        // slangc puts this before the name of an entry point's parameter.
        if words(variable).next().is_some_and(|root| parameters.binary_search(&root).is_ok()) {
            step.set(format!("bind.{}", key(&format!("entryPointParams.{variable}"))), &value);
        }
        step.set(format!("bind.{}", key(variable)), value);
    }
    Ok(())
}
