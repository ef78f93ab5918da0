//! Instrumenting a module on its own, for a host other than this runner.

use std::path::Path;
use std::rc::Rc;

use serde::Serialize;
use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_instrument::{Check, Error, SiteTable, Slot};

use super::lone::compiled;
use crate::base::{At, Failure, MAX_FILE_BYTES, Named, Stop, Symptom, quoted_list, read_bytes};
use crate::format;
use crate::shader::{Kernel, Shader, Toolbox, optimize, validate, validate_pass};
use crate::suite::{Options, Settings};
use crate::verdict::by_reason;
use crate::vocabulary::{Optimize, Stage};

/// An instrumented module, and what its host needs to know.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModuleReport {
    /// The module, in this machine's byte order.
    pub bytes: Vec<u8>,
    /// What was checked.
    pub table: SiteTable,
    /// Uniform buffers of WGSL that the module reads as storage buffers, to check indices into their matrices.
    pub as_storage: Vec<Slot>,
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
    let tools = Toolbox::new(&settings, options);
    let words = words_from_bytes(&bytes).map_err(|error| format!("{}: {error}", path.display()))?;
    instrument(&words, &wanted(options), &tools, trace).map_err(|stop| format!("{}: {stop}", path.display()))
}

/// The same for one entry point of a source, which is compiled as a case's would be.
pub fn instrument_source(
    shader: &format::Shader,
    options: &Options,
    trace: &mut dyn FnMut(&str),
) -> Result<ModuleReport, String> {
    let settings = Settings::find(Path::new(".")).map_err(|failure| failure.message)?;
    let tools = Toolbox::new(&settings, options);
    let mut work = || -> Result<ModuleReport, Stop> {
        let kernel = only_kernel(compiled(shader, None, &tools)?, shader.entry.as_ref())?;
        let mut options = wanted(options);
        kernel.shader.leave_out_what_is_defined(&mut options);
        let (mut module, as_storage) = kernel.to_be_checked(&options, false)?;
        kernel.shader.sources.name_lines_as_stored(&mut module);
        let report = instrument(&module.assemble(), &options, &tools, trace)?;
        Ok(ModuleReport { as_storage, ..report })
    };
    work().map_err(|stop| stop.to_string())
}

fn only_kernel(shader: Rc<Shader>, wanted: Option<&At<String>>) -> Result<Kernel, Stop> {
    let all: Vec<(Stage, String)> = Stage::ALL
        .iter()
        .flat_map(|&stage| shader.entries(stage).into_iter().map(move |entry| (stage, entry)))
        .collect();
    match all.iter().filter(|(_, entry)| wanted.is_none_or(|name| name.value == *entry)).collect::<Vec<_>>()[..] {
        [(stage, entry)] => Kernel::new(shader, *stage, entry.clone(), &[]),
        _ if all.is_empty() => Err(Failure::new(Symptom::Invalid, "the shader has no entry point").into()),
        _ => Err(Failure::new(
            Symptom::Invalid,
            format!("give --entry one of {}", quoted_list(all.iter().map(|(_, entry)| entry))),
        )
        .into()),
    }
}

fn wanted(options: &Options) -> shadecheck_instrument::Options {
    shadecheck_instrument::Options::new(options.checks.clone().unwrap_or_else(Check::defaults))
}

fn instrument(
    words: &[u32],
    options: &shadecheck_instrument::Options,
    tools: &Toolbox,
    trace: &mut dyn FnMut(&str),
) -> Result<ModuleReport, Stop> {
    let refused = |message: String| Stop::from(Failure::new(Symptom::Compile, message));
    let result = if tools.options.trace {
        let mut validate = validate_pass(tools, words)?;
        let verdict = if validate.is_some() { "valid" } else { "too new for spirv-val" };
        shadecheck_instrument::instrument_observed(words, options, &mut |pass, module| {
            module.zip(validate.as_mut()).map_or(Ok(()), |(words, validate)| validate(words))?;
            trace(&module.map_or_else(
                || format!("{pass}: unchanged"),
                |words| format!("{pass}: changed, {} words, {verdict}", words.len()),
            ));
            Ok(())
        })
    } else {
        shadecheck_instrument::instrument(words, options)
    };
    let mut instrumented = result.map_err(|error| match error {
        Error::Malformed(why) if matches!(validate(words, tools), Ok(Ok(_))) => {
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
    Ok(ModuleReport {
        bytes: bytemuck::cast_slice(&words).to_vec(),
        table: instrumented.table,
        as_storage: Vec::new(),
        optimize: level,
    })
}
