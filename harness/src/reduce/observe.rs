//! Running the original on both sides, to learn what has to be kept.

use std::path::Path;
use std::time::Duration;

use shadecheck_runner::{DEFAULT_TIMEOUT, Export, Failure, Named, Options, Outcome, Symptom, Test, Tool, ToolCall};

use super::oracle::Oracle;
use super::programs::Toolkit;
use crate::discover::parent;
use crate::nan_search;
use crate::side::{Side, side_by_side};
use crate::supervisor::Attempt;

pub enum Observed<'a> {
    /// A test that fails as it runs.
    Run { oracle: Box<Oracle>, test: &'a Test, export: Export },
    /// A tool that fails, and the good side's call in its place.
    Tool { failure: Box<Failure>, bad: Box<ToolCall>, good: Option<Box<ToolCall>>, timeout: Duration, toolkit: Toolkit },
}

/// Finds the first of `tests` that fails, and how. `say` hears what the user should know.
pub fn observe<'a>(
    tests: &'a [Test],
    (mut bad, mut good): (Side, Option<Side>),
    scratch: &Path,
    say: &dyn Fn(&str),
) -> Result<Observed<'a>, String> {
    for test in tests {
        let folder = parent(&test.path);
        let toolkit = Toolkit::find(folder, &good.as_ref().unwrap_or(&bad).options, scratch);
        let on_the_good_side = |good: &Option<Side>| good.as_ref().map(|good| good.attempt(test)).transpose();
        let keeping_inputs = bad.with(|options| options.artifacts = Some(scratch.join("artifacts")));
        let (attempt, reference) = side_by_side(|| keeping_inputs.attempt(test), || on_the_good_side(&good));
        let (mut attempt, mut reference) = (attempt?, reference?);
        let passes = |attempt: &Attempt| matches!(attempt.verdict.outcome, Outcome::Pass);
        if attempt.failure().is_some_and(|it| it.unlisted.is_some()) && reference.as_ref().is_some_and(passes) {
            // A record that only the bad side has comes of its own wrong values, and those are what to keep.
            let plain = bad.with(|options| options.checks = Some(Default::default()));
            let unchecked = plain.attempt(test)?;
            if unchecked.failure().is_some() {
                (attempt, bad) = (unchecked, plain);
            }
        }
        let Some(original) = attempt.failure().cloned() else {
            if let Outcome::Skip(why) = attempt.verdict.outcome {
                say(&format!("{} is skipped: {why}", test.name()));
            }
            continue;
        };
        if let Some(call) = original.tool.clone() {
            let good =
                good.map(|good| counterpart(&call, &good, &bad, test, reference.as_ref())).transpose()?.flatten();
            let timeout = attempt.heading.map_or(DEFAULT_TIMEOUT, |heading| heading.timeout);
            return Ok(Observed::Tool { failure: Box::new(original), bad: call, good, timeout, toolkit });
        }
        require_reducible(&original, good.is_some())?;
        nan_search::note_on(&original, test, &bad.supervisor, &bad.options).iter().for_each(|note| say(note));
        // A record is the shader's own fault, on any side.
        if original.unlisted.is_some() {
            (good, reference) = (None, None);
        }
        if let Some(failure) = reference.as_ref().and_then(Attempt::failure) {
            return Err(format!("the case fails on the good side too\n{}", failure.message));
        }
        let original_exit = attempt.exit;
        for gap in &reference.unwrap_or(attempt).verdict.unchecked {
            say(&format!("warning: a smaller case may gain `{}` unseen: {}", gap.check, gap.reason));
        }
        let export = bad.with(|options| options.export = true).attempt(test)?.verdict.export;
        let export = export.ok_or("the shaders cannot be had as SPIR-V")?;
        let case_tools = Toolkit::find(folder, &Options::default(), scratch).paths;
        let (is_plain, has_short_loops) = (true, true);
        let oracle = Oracle {
            bad,
            good,
            original,
            original_exit,
            is_plain,
            has_short_loops,
            first_try: Duration::ZERO,
            toolkit,
            case_tools,
        };
        return Ok(Observed::Run { oracle: Box::new(oracle), test, export });
    }
    Err(format!("the case does not fail on {}, so there is nothing to reduce", bad.supervisor.adapter))
}

fn require_reducible(failure: &Failure, has_good_side: bool) -> Result<(), String> {
    let why = match failure.symptom {
        _ if failure.run.is_none() || failure.symptom == Symptom::Invalid => "the case fails before a driver runs it",
        Symptom::Record if failure.unlisted.is_none() => {
            "a listed record is missing or not as listed, and an empty shader would do that"
        }
        Symptom::Mismatch if !has_good_side => {
            "a wrong value needs a side that gets it right: give --good ICD.json, --good-tools FOLDER or --good-optimize LEVEL"
        }
        _ => return Ok(()),
    };
    Err(format!("{why}\n{}", failure.message))
}

/// The same call as the good side makes it. None if it makes no other.
fn counterpart(
    call: &ToolCall,
    good: &Side,
    bad: &Side,
    test: &Test,
    attempt: Option<&Attempt>,
) -> Result<Option<Box<ToolCall>>, String> {
    let mut own = call.clone();
    let program = match Tool::ALL.iter().find(|tool| tool.name() == call.name) {
        Some(tool) => tool.path(parent(&test.path), &good.options),
        None => good
            .options
            .program_among_tools(&call.program.to_string_lossy())
            .and_then(|it| std::path::absolute(it).ok()),
    };
    own.program = program.unwrap_or(own.program);
    own.version = attempt.and_then(|attempt| attempt.verdict.tools.get(&call.name).cloned());
    if call.name == Tool::SpirvOpt.name() {
        let [old, new] = [bad, good].map(|side| test.optimize(&side.options).map_err(|failure| failure.message));
        let (old, Some(new)) = (old?.flag(), new?.flag()) else { return Ok(None) };
        own.arguments.iter_mut().filter(|own| Some(own.as_str()) == old).for_each(|own| *own = new.to_owned());
    }
    Ok(((&own.program, &own.arguments) != (&call.program, &call.arguments)).then(|| Box::new(own)))
}
