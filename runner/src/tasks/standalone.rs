//! Instrumenting a module on its own, for a host other than this runner.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_instrument::{Check, Error, SiteTable};

use crate::base::{Failure, MAX_FILE_BYTES, Named, Stop, Symptom, read_bytes};
use crate::shader::{Toolbox, optimize, validate, validate_pass};
use crate::suite::{Options, Settings};
use crate::verdict::by_reason;
use crate::vocabulary::Optimize;

/// An instrumented module, and what its host needs to know.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModuleReport {
    /// The module, in this machine's byte order.
    pub bytes: Vec<u8>,
    /// What was checked.
    pub table: SiteTable,
    optimize: Optimize,
}

impl ModuleReport {
    /// A line for each check and reason that something is left unchecked for.
    pub fn unchecked(&self) -> Vec<String> {
        let reasons = by_reason(&self.table.unchecked).into_iter();
        reasons
            .map(|group| {
                format!("{} at {}{}: {}", group.check, group.first_place(), group.other_places(), group.reason)
            })
            .collect()
    }

    /// The table as JSON, with the optimizer's level among the module's flags.
    pub fn sites_json(&self) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct File<'a> {
            format: u32,
            layout: shadecheck_instrument::BufferLayout,
            #[serde(flatten)]
            table: &'a SiteTable,
        }
        let mut json = serde_json::to_value(File { format: 1, layout: self.table.layout(), table: &self.table })?;
        json["flags"]["optimize"] = self.optimize.name().into();
        serde_json::to_string_pretty(&json)
    }
}

/// Inserts checks into the module at `path`. Under `options.trace`, `trace` hears of each pass.
pub fn instrument_file(path: &Path, options: &Options, trace: &mut dyn FnMut(&str)) -> Result<ModuleReport, String> {
    let settings = Settings::find(Path::new(".")).map_err(|failure| failure.message)?;
    let bytes = read_bytes(path, MAX_FILE_BYTES).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    instrument(&bytes, &Toolbox::new(&settings, options), trace).map_err(|stop| format!("{}: {stop}", path.display()))
}

fn instrument(bytes: &[u8], tools: &Toolbox, trace: &mut dyn FnMut(&str)) -> Result<ModuleReport, Stop> {
    let refused = |message: String| Stop::from(Failure::new(Symptom::Compile, message));
    let words = words_from_bytes(bytes).map_err(|error| refused(error.to_string()))?;
    let checks: BTreeSet<Check> = tools.options.checks.clone().unwrap_or_else(Check::defaults);
    let options = shadecheck_instrument::Options::new(checks);
    let result = if tools.options.trace {
        let mut validate = validate_pass(tools, &words)?;
        let verdict = if validate.is_some() { "valid" } else { "too new for spirv-val" };
        shadecheck_instrument::instrument_observed(&words, &options, &mut |pass, module| {
            module.zip(validate.as_mut()).map_or(Ok(()), |(words, validate)| validate(words))?;
            trace(&module.map_or_else(
                || format!("{pass}: unchanged"),
                |words| format!("{pass}: changed, {} words, {verdict}", words.len()),
            ));
            Ok(())
        })
    } else {
        shadecheck_instrument::instrument(&words, &options)
    };
    let mut instrumented = result.map_err(|error| match error {
        Error::Malformed(why) if matches!(validate(&words, tools), Ok(Ok(_))) => {
            refused(format!("the module is valid, but the instrumenter cannot follow it: {why}"))
        }
        error => refused(error.to_string()),
    })?;
    let level = tools.options.optimize.unwrap_or_default();
    let words = optimize(instrumented.words, level, tools)?;
    if level != Optimize::None {
        // The optimizer drops capabilities that nothing uses.
        instrumented.table.flags = shadecheck_instrument::Flags::of(&words)?;
    }
    Ok(ModuleReport { bytes: bytemuck::cast_slice(&words).to_vec(), table: instrumented.table, optimize: level })
}
