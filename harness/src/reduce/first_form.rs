//! Making a failing test stand alone: no compiler, no outside file, and one assertion.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use shadecheck_runner::{Export, Failure, Symptom, Test};
use toml::{Table, Value};

use super::Candidate;
use crate::discover::parent;
use crate::options::CaseOptions;

/// Forms of the test, the most reducible first. Any of them may have lost the symptom.
pub fn first_form(
    test: &Test,
    overrides: &CaseOptions,
    failure: &Failure,
    export: &Export,
) -> Result<Vec<Candidate>, String> {
    let unreadable = |cause: String| format!("cannot read {}: {cause}", test.path.display());
    let text = std::fs::read_to_string(&test.path).map_err(|error| unreadable(error.to_string()))?;
    let case = text.parse().map_err(|error: toml::de::Error| unreadable(error.to_string()))?;
    let mut source = Candidate { case, files: BTreeMap::new() };
    settle_options(&mut source.case, test, overrides, export);
    if let Some((Value::Array(steps), last)) = source.case.get_mut("step").zip(failure.step) {
        steps.truncate(last);
    }
    let assertions = assertions(&source, failure);
    for step in source.steps_mut() {
        step.retain(|key, _| !["expect", "completes"].contains(&key));
        excuse_listed_records(step, failure)?;
    }

    let mut forms = Vec::new();
    for base in [compiled(source.clone(), export), source] {
        for (key, value) in &assertions {
            let mut form = base.clone();
            form.steps_mut().last().map(|step| step.insert((*key).to_owned(), value.clone()));
            let Candidate { case, files } = &mut form;
            let mut taken = Ok(());
            visit_files(case, false, &mut |name| taken = taken.and(take_file(name, parent(&test.path), files)));
            forms.extend(taken.is_ok().then_some(form.pruned()));
        }
    }
    Ok(forms)
}

/// Lines and counts will change, so a listed record stays only as its kind, which may be absent.
fn excuse_listed_records(step: &mut Table, failure: &Failure) -> Result<(), String> {
    let (Some(Value::Array(records)), Some(unlisted)) = (step.remove("record"), failure.unlisted) else {
        return Ok(());
    };
    let kinds: BTreeSet<&str> = records.iter().filter_map(|record| record.get("kind")?.as_str()).collect();
    if kinds.contains(unlisted.name()) {
        return Err(format!(
            "the case also lists `{unlisted}`, and a smaller one might keep that in place of the new one"
        ));
    }
    let optional = |kind: &str| Table::from_iter([("kind".into(), kind.into()), ("optional".into(), true.into())]);
    step.insert("record".into(), kinds.into_iter().map(optional).collect::<Vec<_>>().into());
    Ok(())
}

fn settle_options(case: &mut Table, test: &Test, overrides: &CaseOptions, export: &Export) {
    case.retain(|key, _| !["known_failure", "also_checks"].contains(&key));
    case.insert("allow_unused".into(), true.into());
    case.insert("checks".into(), export.checks.iter().map(|check| check.name()).collect::<Vec<_>>().into());
    case.extend(overrides.timeout.map(|timeout| ("timeout".into(), timeout.as_secs_f64().into())));
    case.extend(overrides.repeat.map(|repeat| ("repeat".into(), repeat.into())));
    case.extend(overrides.optimize.map(|level| ("optimize".into(), level.name().into())));
    if let Some(Value::Table(variants)) = case.get_mut("variant") {
        variants.retain(|name, _| Some(name) == test.variant.as_deref());
    }
}

fn single(key: &str, value: impl Into<Value>) -> Value {
    Table::from_iter([(key.to_owned(), value.into())]).into()
}

/// What the last step could assert. A smaller shader gives other values, so at best that is one
/// value that differs, with the good driver's as its reference.
fn assertions(source: &Candidate, failure: &Failure) -> Vec<(&'static str, Value)> {
    let failed =
        failure.target.as_deref().filter(|_| failure.symptom == Symptom::Mismatch).and_then(|(target, nth)| {
            let listed = source.steps().last()?.get("expect")?.get(target)?;
            Some((target, listed.get(nth).unwrap_or(listed).as_table()?))
        });
    let Some((target, own)) = failed else { return vec![("completes", true.into())] };
    let mut golden = own.clone();
    golden.retain(|key, _| ["within", "bits", "type", "unordered"].contains(&key));
    golden.insert("golden".into(), true.into());
    let mut targets = Vec::new();
    match failure.differences.first() {
        // Two right drivers need not agree on a value that is only held to a bound.
        _ if own.contains_key("is") => {}
        // A texel's channel is no target.
        Some(value) => targets.extend(
            [&*value.at].into_iter().chain(value.at.rsplit_once('.').map(|it| it.0).filter(|it| it.ends_with(']'))),
        ),
        None if super::candidate::mentions(&own.clone().into(), "any") => {}
        None => targets.push(target),
    }
    let by_reference = targets.into_iter().map(|target| single(target, golden.clone()));
    by_reference.chain([single(target, own.clone())]).map(|expect| ("expect", expect)).collect()
}

/// With each step's shaders as the modules that they come to.
fn compiled(mut form: Candidate, export: &Export) -> Candidate {
    form.case.retain(|key, _| !["variant", "optimize"].contains(&key));
    let mut modules: Vec<&[u32]> = Vec::new();
    for (step, stages) in form.steps_mut().zip(&export.steps) {
        step.retain(|key, _| !["shader", "entry", "vertex", "fragment", "constants"].contains(&key));
        for stage in stages {
            let position = modules.iter().position(|known| *known == stage.words).unwrap_or(modules.len());
            modules.extend((position == modules.len()).then_some(&*stage.words));
            let choice = [("shader", format!("shader-{}", position + 1)), ("entry", stage.entry.clone())];
            let choice = choice.map(|(key, value)| (key.to_owned(), value.into()));
            match &*stage.stage {
                "compute" => step.extend(choice),
                name => _ = step.insert(name.to_owned(), Table::from_iter(choice).into()),
            }
        }
    }
    let mut shaders = Table::new();
    for (number, words) in (1..).zip(modules) {
        let file = format!("shader-{number}.spv");
        form.files.insert(file.clone(), words.iter().flat_map(|word| word.to_le_bytes()).collect());
        shaders.insert(format!("shader-{number}"), single("file", file));
    }
    form.case.insert("shader".into(), shaders.into());
    form
}

/// Shows each path under a key `file`. With `holds_names` the keys are the user's own.
fn visit_files(table: &mut Table, holds_names: bool, visit: &mut impl FnMut(&mut String)) {
    for (key, value) in table {
        let is_one_of = |keys: &[&str]| !holds_names && keys.contains(&&**key);
        match value {
            _ if is_one_of(&["data", "fill", "equals", "all", "push", "bind", "defines"]) => {}
            Value::String(path) if key == "file" => visit(path),
            Value::Table(inner) => visit_files(inner, is_one_of(&["shader", "buffer", "texture", "expect"]), visit),
            Value::Array(items) => {
                items.iter_mut().filter_map(Value::as_table_mut).for_each(|it| visit_files(it, false, visit))
            }
            _ => {}
        }
    }
}

fn take_file(name: &mut String, folder: &Path, files: &mut BTreeMap<String, std::rc::Rc<[u8]>>) -> Result<(), ()> {
    if !files.contains_key(name) {
        let bytes = std::fs::read(folder.join(&name)).map_err(drop)?;
        let extension = Path::new(name).extension().and_then(|it| it.to_str()).filter(|it| *it != "toml");
        *name = format!("file-{}.{}", files.len() + 1, extension.unwrap_or("bin"));
        files.insert(name.clone(), bytes.into());
    }
    Ok(())
}
