//! Making a failing test stand alone: no compiler, no outside file, and one assertion.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use shadecheck_instrument::Check;
use shadecheck_instrument::ir::bytes_from_words;
use shadecheck_runner::format::{
    self, At, EntryPoint, Expectation, Form, ListedRecord, Reference, ShaderSource, ShortOr, Step, True,
};
use shadecheck_runner::{Export, FailedExpectation, Failure, Optimize, Options, Stage, Symptom, Test, read_text};

use super::candidate::Candidate;
use super::sources::with_includes;
use crate::discover::parent;

/// Forms of the test, the most reducible first. Any of them may have lost the symptom.
pub fn first_form(
    test: &Test,
    overrides: &Options,
    failure: &Failure,
    export: &Export,
) -> Result<Vec<Candidate>, String> {
    let unreadable = |cause: String| format!("cannot read {}: {cause}", test.path.display());
    let text = read_text(&test.path).map_err(|error| unreadable(error.to_string()))?;
    let mut case =
        format::settled_case(&text, test.sweep.as_deref()).map_err(|problem| unreadable(problem.message))?.case;
    settle_options(&mut case, test, overrides, export);
    case.waivers = waivers_by_kind(export, failure)?;
    case.steps.truncate(failure.step.unwrap_or(usize::MAX));
    let assertions = assertions(case.steps.last(), failure);
    for step in &mut case.steps {
        step.expect.clear();
        step.completes = false;
        excuse_listed_records(step, failure)?;
    }
    let source = Candidate { case, files: BTreeMap::new() };
    let mut export = export.clone();
    // A record is the shader's own fault, which naga's safeguards would mend.
    for stage in export.steps.iter_mut().flatten().filter(|_| failure.unlisted.is_some()) {
        stage.words = stage.unguarded.take().unwrap_or_else(|| std::mem::take(&mut stage.words));
    }
    let optimized = compiled(source.clone(), &export);
    // For a bug of `spirv-opt`.
    let to_be_optimized = source.case.optimize.map(|level| {
        for stage in export.steps.iter_mut().flatten() {
            stage.words = stage.unoptimized.take().unwrap_or_else(|| std::mem::take(&mut stage.words));
        }
        let mut form = compiled(source.clone(), &export);
        form.case.optimize = Some(level);
        form
    });
    let mut forms = Vec::new();
    for base in [optimized].into_iter().chain(to_be_optimized).chain([with_whole_sources(source, parent(&test.path))]) {
        for assertion in &assertions {
            let mut form = base.clone();
            if let Some(last) = form.case.steps.last_mut() {
                last.expect.extend(assertion.clone().map(|(target, expectation)| (target, expectation.into())));
                last.completes = assertion.is_none();
            }
            forms.extend(with_its_files(form, parent(&test.path)).map(Candidate::pruned));
        }
    }
    Ok(forms)
}

/// Lines and counts will change, so a listed record stays only as its kind, which may be absent.
fn excuse_listed_records(step: &mut Step, failure: &Failure) -> Result<(), String> {
    let kinds: BTreeSet<Check> = step.records.drain(..).map(|record| record.kind.value).collect();
    let Some(unlisted) = failure.unlisted else { return Ok(()) };
    if kinds.contains(&unlisted) {
        return Err(format!(
            "the case also lists `{unlisted}`, and a smaller one might keep that in place of the new one"
        ));
    }
    step.records.extend(kinds.into_iter().map(ListedRecord::optional));
    Ok(())
}

/// The same for waivers, with those of the suite.
fn waivers_by_kind(export: &Export, failure: &Failure) -> Result<Vec<format::Waiver>, String> {
    if let Some(unlisted) = failure.unlisted.filter(|kind| export.waived.contains(kind)) {
        return Err(format!("`{unlisted}` is also waived, and a smaller case might keep that in place of the new one"));
    }
    let waiver = |&kind: &Check| format::Waiver {
        kind: kind.into(),
        sites: Default::default(),
        why: "the original case waives this kind".to_owned(),
    };
    Ok(export.waived.iter().map(waiver).collect())
}

fn settle_options(case: &mut format::Case, test: &Test, overrides: &Options, export: &Export) {
    case.known_failures.clear();
    case.also_checks.clear();
    case.allow_unused = true;
    case.checks = (export.checks != Check::defaults()).then(|| export.checks.iter().copied().collect());
    case.timeout = overrides.timeout.map(|timeout| timeout.as_secs_f64()).or(case.timeout);
    case.max_memory_mib = export.max_memory_mib;
    case.allow_unchecked = export.allow_unchecked;
    case.repeat = overrides.repeat.or(case.repeat);
    case.native |= overrides.native;
    case.optimize = Some(export.optimize).filter(|&level| level != Optimize::None);
    case.variants.retain(|(name, _)| Some(&name.value) == test.variant.as_ref());
}

/// What the last step could expect, where none means that it only has to complete. A smaller shader
/// gives other values, so at best that is one value that differs, with the good driver's as its reference.
fn assertions(last: Option<&Step>, failure: &Failure) -> Vec<Option<(At<String>, Expectation)>> {
    let find = |FailedExpectation { target, position, .. }: &FailedExpectation| {
        let (target, all) = last?.expect.iter().find(|(own, _)| own.value == *target)?;
        Some((target, all.0.get(*position)?))
    };
    let failed = failure.expectation.as_deref().filter(|_| failure.symptom == Symptom::Mismatch).and_then(find);
    let Some((target, own)) = failed else { return vec![None] };
    let targets: Vec<&str> = match (failure.differences.first(), &own.reference) {
        // Two right drivers need not agree on a value that is only held to a bound.
        _ if own.is.is_some() => Vec::new(),
        // An edge can be seen to have moved only beside other texels.
        _ if own.within.as_ref().is_some_and(|within| within.edges.is_some()) => vec![&target.value],
        // The first value that differs may be one of those that are allowed to.
        (Some(value), _) if own.outliers.is_none() => {
            // A texel's channel is no target.
            let texel = value.at.rsplit_once('.').map(|(whole, _)| whole).filter(|whole| whole.ends_with(']'));
            [&*value.at].into_iter().chain(texel).collect()
        }
        (_, Some(Reference::Equals(values) | Reference::All(values))) if values.has_text(|text| text == "any") => {
            Vec::new()
        }
        _ => vec![&target.value],
    };
    let golden = Expectation { reference: Some(Reference::Golden(True)), ..own.clone() };
    let by_reference = targets.into_iter().map(|target| (target.into(), golden.clone()));
    by_reference.chain([(target.clone(), own.clone())]).map(Some).collect()
}

/// With each step's shaders as the modules that they come to.
fn compiled(mut form: Candidate, export: &Export) -> Candidate {
    form.case.variants.clear();
    form.case.optimize = None;
    let allow_invalid = form.case.shaders.drain(..).find_map(|(_, shader)| shader.allow_invalid);
    dispatch_in_place_of_calls(&mut form.case, export);
    let mut names: BTreeMap<&[u32], String> = BTreeMap::new();
    for (step, stages) in form.case.steps.iter_mut().zip(&export.steps) {
        step.constants.clear();
        [step.shader, step.entry] = [None, None];
        [step.state.vertex, step.state.mesh] = [None, None];
        for stage in [&mut step.state.task, &mut step.state.fragment] {
            stage.take_if(|stage| stage.choice().is_some());
        }
        for stage in stages {
            let name = names.entry(&stage.words).or_insert_with(|| {
                let name = format!("shader-{}", form.case.shaders.len() + 1);
                let file = format!("{name}.spv");
                form.case.shaders.push((
                    name.clone().into(),
                    format::Shader { allow_invalid: allow_invalid.clone(), ..format::Shader::in_file(&file) },
                ));
                form.files.insert(file, bytes_from_words(&stage.words).into());
                name
            });
            let choice = EntryPoint { shader: Some(name.clone().into()), entry: Some(stage.entry.clone().into()) };
            match stage.stage {
                Stage::Compute => [step.shader, step.entry] = [choice.shader, choice.entry],
                other => step.state.choose_stage(other, Some(ShortOr::Table(choice))),
            }
        }
    }
    form
}

/// A module has the caller in it, whose variable for what is returned is named `return`.
fn dispatch_in_place_of_calls(case: &mut format::Case, export: &Export) {
    if export.rows.iter().all(Option::is_none) {
        return;
    }
    for (name, len) in &export.lengths {
        match case.buffers.iter_mut().find(|(own, _)| own.value == *name) {
            Some((_, buffer)) => buffer.len = Some((*len).into()),
            None => case
                .buffers
                .push((name.clone().into(), format::Buffer { len: Some((*len).into()), ..Default::default() })),
        }
    }
    let has_result = case.buffers.iter().any(|(name, _)| name.value == "result");
    for (step, rows) in case.steps.iter_mut().zip(&export.rows).filter_map(|(step, rows)| Some((step, (*rows)?))) {
        step.action = Some(format::Action::dispatch(vec![rows]));
        if has_result && step.bind.iter().all(|(variable, _)| variable.value != "return") {
            step.bind.push(("return".into(), format::Bind::Whole("result".into()).into()));
        }
    }
}

/// With each source in a file of its own, which holds all that it includes.
fn with_whole_sources(mut form: Candidate, folder: &Path) -> Candidate {
    for (number, (_, shader)) in (1..).zip(&mut form.case.shaders) {
        let (text, extension, own_folder) = match &shader.source {
            Some(ShaderSource::File(file)) => {
                let path = folder.join(&file.value);
                let extension = path.extension().unwrap_or_default().to_string_lossy().into_owned();
                let Some(text) = read_text(&path).ok().filter(|_| extension != "spv") else { continue };
                (text, extension, parent(&path).to_owned())
            }
            Some(
                source @ (ShaderSource::Wgsl(text)
                | ShaderSource::Wesl(text)
                | ShaderSource::Glsl(text)
                | ShaderSource::Hlsl(text)
                | ShaderSource::Slang(text)
                | ShaderSource::Spvasm(text)),
            ) => (text.value.clone(), source.key().to_owned(), folder.to_owned()),
            None => continue,
        };
        let searched: Vec<PathBuf> = shader.include.drain(..).map(|own| folder.join(own.value)).collect();
        let name = format!("source-{number}.{extension}");
        form.files.insert(name.clone(), with_includes(&text, &own_folder, &searched).into_bytes().into());
        shader.source = Some(ShaderSource::File(PathBuf::from(name).into()));
    }
    form
}

/// With a copy of each file that it names in `folder`, if all can be read.
fn with_its_files(mut form: Candidate, folder: &Path) -> Option<Candidate> {
    let mut has_all = true;
    form.case.visit_paths(&mut |path| {
        if path.to_str().is_some_and(|name| form.files.contains_key(name)) || folder.join(&path).is_dir() {
            return;
        }
        let extension =
            path.extension().and_then(|extension| extension.to_str()).filter(|extension| *extension != "toml");
        let name = format!("file-{}.{}", form.files.len() + 1, extension.unwrap_or("bin"));
        match std::fs::read(folder.join(&path)) {
            Ok(bytes) => _ = form.files.insert(name.clone(), bytes.into()),
            Err(_) => has_all = false,
        }
        *path = PathBuf::from(name);
    });
    has_all.then_some(form)
}
