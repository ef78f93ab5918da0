//! `rejected` and `output`: what a case asserts of a compiler, with no device involved.

use super::Context;
use crate::base::{At, Failure, Named, Run, Source, Stop, Symptom};
use crate::case::ShaderSpec;
use crate::format::Output;
use crate::plan::Library;
use crate::shader::{Toolbox, listing, listing_of_module};
use crate::vocabulary::{Listing, Optimize, Stage};

/// How many lines of a difference a failure shows.
const SHOWN_LINES: usize = 60;

pub(super) fn judge(
    spec: &ShaderSpec,
    level: Optimize,
    library: &mut Library,
    context: &mut Context,
) -> Result<(), Stop> {
    if let Some(wanted) = &spec.given.rejected {
        let compiled = library.shader(spec, Stage::Compute, spec.entry_name(), true);
        return require_rejection(compiled.err(), wanted, context.source);
    }
    for (At { value: language, .. }, output) in &spec.given.output {
        let text = output_text(spec, *language, level, library, context.tools)?;
        let subject = format!("the {} of `{}`", language.name(), spec.name.value);
        search(output, &text, &subject, context.source)?;
        if output.golden.is_some() {
            let file = context.goldens.file(&[&spec.name.value, language.name()]);
            let judge = |bytes| {
                let golden = Source::from_bytes(&file.stored, bytes)
                    .map_err(|error| Failure::new(Symptom::Invalid, format!("{}: {error}", file.stored.display())))?;
                require_same_text(&golden, &text, &subject)
            };
            let blessing = context.goldens.check(&file, (Run::Plain, 0), judge, || Ok(text.clone().into_bytes()))?;
            context.goldens.keep(blessing);
        }
    }
    Ok(())
}

fn output_text(
    spec: &ShaderSpec,
    language: Listing,
    level: Optimize,
    library: &mut Library,
    tools: &Toolbox,
) -> Result<String, Stop> {
    let shader = library.shader(spec, Stage::Compute, spec.entry_name(), false)?;
    let mut stages = Stage::ALL
        .iter()
        .filter(|&&stage| spec.stage.is_none_or(|given| given == stage) && !shader.entries(stage).is_empty())
        .peekable();
    if stages.peek().is_some() && stages.all(|stage| !stage.is_in_wgpu()) {
        return listing_of_module(&shader, language, level, tools);
    }
    let kernels = library.kernels_to_list(spec)?;
    let listings = kernels.iter().map(|kernel| listing(kernel, language, level, tools));
    let mut listings = listings.collect::<Result<Vec<_>, _>>()?;
    listings.dedup();
    Ok(listings.join("\n"))
}

fn require_rejection(stop: Option<Stop>, wanted: &At<String>, case: &Source) -> Result<(), Stop> {
    let (message, tool) = match stop {
        Some(Stop::Rejected { said, .. }) if said.contains(&wanted.value) => return Ok(()),
        Some(Stop::Rejected { compiler, shown, tool, .. }) => {
            (format!("{compiler} rejected the shader, but in other words\n{}", shown.trim_end()), tool)
        }
        Some(other) => return Err(other),
        None => ("the shader compiled, but must be rejected".to_owned(), None),
    };
    Err(Failure { tool, ..Failure::new(Symptom::Compile, format!("{message}\n{}", case.excerpt(&wanted.span))) }.into())
}

fn search(output: &Output, text: &str, subject: &str, case: &Source) -> Result<(), Failure> {
    let failed = |message: String, at: &At<String>| {
        Err(Failure::new(Symptom::Mismatch, format!("{message}\n{}", case.excerpt(&at.span))))
    };
    if let Some(wanted) = output.contains.iter().find(|wanted| !text.contains(&wanted.value)) {
        let likeness = |line: &&str| (strsim::sorensen_dice(line.trim(), &wanted.value) * 1e6) as u32;
        let nearest = text.lines().max_by_key(likeness).unwrap_or_default().trim();
        return failed(
            format!("{subject} does not contain `{}`\nthe most similar line is: {nearest}", wanted.value),
            wanted,
        );
    }
    for unwanted in &output.lacks {
        if let Some(start) = text.find(&unwanted.value) {
            let number = text[..start].matches('\n').count();
            let line = text.lines().nth(number).unwrap_or_default().trim();
            return failed(
                format!("{subject} contains `{}`\non its line {}: {line}", unwanted.value, number + 1),
                unwanted,
            );
        }
    }
    Ok(())
}

fn require_same_text(golden: &Source, text: &str, subject: &str) -> Result<(), Failure> {
    // Editors add and remove the last line's end.
    let [old, new] = [&*golden.text, text].map(|text| format!("{}\n", text.trim_end()));
    if old == new {
        return Ok(());
    }
    let path = golden.path.display().to_string();
    let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().header(&path, "now").to_string();
    let mut failure = Failure::new(Symptom::Mismatch, format!("{subject} differs from its golden file"));
    diff.lines().take(SHOWN_LINES).for_each(|line| failure.note(line));
    if let Some(more @ 1..) = diff.lines().count().checked_sub(SHOWN_LINES) {
        failure.note(&format!("and {more} more lines"));
    }
    failure.note("if the change is meant, run with --bless");
    Err(failure)
}
