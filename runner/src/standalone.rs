//! Instrumenting a module on its own, for a host other than this runner.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_instrument::{Check, SiteTable};

use crate::settings::Settings;
use crate::shader::{Toolbox, optimize, validate_pass};
use crate::source::{MAX_FILE_BYTES, read_bytes};
use crate::verdict::Stop;
use crate::{Optimize, Options};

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
    let words = words_from_bytes(bytes)?;
    let checks: BTreeSet<Check> = tools.options.checks.clone().unwrap_or_else(Check::defaults);
    let options = shadecheck_instrument::Options::new(checks);
    let mut instrumented = if tools.options.trace {
        let mut validate = validate_pass(tools, &words)?;
        shadecheck_instrument::instrument_observed(&words, &options, &mut |pass, module| {
            module.map_or(Ok(()), &mut validate)?;
            trace(&module.map_or_else(
                || format!("{pass}: unchanged"),
                |words| format!("{pass}: changed, {} words, valid", words.len()),
            ));
            Ok(())
        })?
    } else {
        shadecheck_instrument::instrument(&words, &options)?
    };
    let level = tools.options.optimize.unwrap_or_default();
    let words = optimize(instrumented.words, level, tools)?;
    if level != Optimize::None {
        // The optimizer drops capabilities that nothing uses.
        instrumented.table.flags = shadecheck_instrument::Flags::of(&words)?;
    }
    Ok(ModuleReport { bytes: bytemuck::cast_slice(&words).to_vec(), table: instrumented.table, optimize: level })
}
