//! A test as one AmberScript. Amber's verdict is to be the plain run's, so what it cannot say is refused.
//!
//! Amber keeps each buffer and image on the host between commands, with one type for all its values. A `COPY` into another
//! of as many elements keeps the bytes, which is how values are given and compared bit for bit.

mod allowed;
mod bindings;
mod clears;
mod draws;
mod expectations;
mod features;
mod probes;
mod resources;
mod script;
mod shaders;
mod spelling;
mod steps;
mod unwritten;

use self::script::{OPENING, Script, refusal};
pub use self::spelling::format_of as amber_format;
use crate::base::{Failure, Problem, Stop};
use crate::case::Case;
use crate::plan::{Library, Plan};
use crate::run::with_case;
use crate::suite::{GoldenPaths, Options, Test};
use crate::verdict::Goldens;

/// A script has its data as text, and Amber holds each value in 24 bytes.
const MAX_RESOURCE_BYTES: u64 = 64 << 20;

/// A script, and how to run it.
#[non_exhaustive]
pub struct AmberScript {
    /// The whole file.
    pub text: String,
    /// What goes between `amber` and the file's name.
    pub flags: String,
    /// Where Amber does otherwise than shadecheck, each in a sentence. The script has them as comments.
    pub notes: Vec<String>,
}

impl AmberScript {
    /// Whether a file is one of these.
    pub fn is_exported(file: &[u8]) -> bool {
        file.starts_with(OPENING.as_bytes())
    }
}

/// Compiles the test, and writes it down. No device is needed. A failure says what Amber cannot express, and where.
pub fn amber_script(test: &Test, options: &Options) -> Result<AmberScript, Failure> {
    with_case(test, options, |case, source, tools| {
        require_only_values(case)?;
        let mut plan = Plan::new(case, &mut Library::new(case, source, tools)).map_err(|stop| match stop {
            Stop::Skip(why) => Stop::Skip(format!("this test cannot be written down with no adapter at hand: {why}")),
            other => other,
        })?;
        if plan.resources.bytes() > MAX_RESOURCE_BYTES {
            let most = MAX_RESOURCE_BYTES >> 20;
            return Err(refusal(&case.steps[0].span, &format!("over {most} MiB of buffers and textures")).into());
        }
        plan.fill_large_resources()?;
        let poisons = unwritten::vary_the_poison(&mut plan);
        let mut script = Script::new(&plan, tools, Goldens::new(GoldenPaths::new(test, tools.settings), false));
        script.poisons = poisons;
        for (number, step) in (1..).zip(&plan.steps) {
            script.add_step(number, step)?;
        }
        let flags = script.flags();
        let notes = script.notes.iter().cloned().collect();
        Ok(AmberScript { text: script.into_text(&test.name(), &flags), flags, notes })
    })
}

fn require_only_values(case: &Case) -> Result<(), Problem> {
    if let Some(shader) = case.shaders.iter().find(|shader| shader.asserts()) {
        return Err(refusal(&shader.name.span, "an assertion on a compiler"));
    }
    match case.steps.iter().flat_map(|step| &step.records).next() {
        Some(record) => Err(refusal(&record.kind.span, "a record of the checks")),
        None => Ok(()),
    }
}
