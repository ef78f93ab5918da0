//! `shadecheck instrument`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use shadecheck_instrument::Check;
use shadecheck_instrument::ir::words_from_bytes;
use shadecheck_runner::{
    MAX_FILE_BYTES, Optimize, Uses, format, has_extension, instrument_file, instrument_source, read_bytes,
};

use super::building::Building;
use super::say;
use crate::options::{self, CaseOptions};
use crate::outputs::{MayReplace, Outputs};
use crate::report::printable;

#[derive(Args)]
pub struct Instrument {
    /// The module to check, or a source to compile first
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where the checked module goes
    #[arg(short, long, value_name = "OUT.spv")]
    output: PathBuf,
    /// The checks to insert, separated by commas; also `none`, `default` and `all`
    #[arg(long, value_name = "LIST", value_parser = options::checks)]
    checks: Option<BTreeSet<Check>>,
    /// Run spirv-opt afterwards: none, performance or size
    #[arg(long, value_name = "LEVEL", value_parser = options::optimize)]
    optimize: Option<Optimize>,
    /// Name each pass, and validate the module after it
    #[arg(long)]
    trace: bool,
    /// Write the sites, the record buffer's binding and layout, and the module's flags as JSON
    #[arg(long, value_name = "FILE")]
    sites: Option<PathBuf>,
    /// Of a source with several entry points, the one to check
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    building: Building,
}

impl Instrument {
    pub fn run(self) -> Result<ExitCode, String> {
        let options = CaseOptions { checks: self.checks, trace: self.trace, ..CaseOptions::default() };
        let mut outputs = Outputs::default();
        outputs.protect(&self.input, "the input");
        let output = outputs.claim(&self.output, "the checked module", MayReplace::Module)?;
        let sites = self.sites.map(|path| outputs.claim(&path, "the table of sites", MayReplace::Sites)).transpose()?;
        let is_a_module = !Uses::is_shader(&self.input) || is_spirv(&self.input);
        let module = if is_a_module && self.entry.is_none() && self.building == Building::default() {
            instrument_file(&self.input, &options.for_runner(None, self.optimize), &mut |line| say(line))?
        } else {
            let shader = format::Shader {
                entry: self.entry.map(Into::into),
                ..self.building.shader(&self.input, |path| Ok(path.to_owned()))?
            };
            instrument_source(&shader, &options.for_runner(None, self.optimize), &mut |line| say(line))?
        };
        for slot in &module.as_storage {
            say(format!("bind set {}, binding {} as a read-only storage buffer", slot.set, slot.binding));
        }
        output.write(&module.bytes)?;
        if let Some(sites) = sites {
            sites.write(module.sites_json().map_err(|error| error.to_string())?.as_bytes())?;
        }
        module.unchecked().iter().for_each(|line| say(printable(&format!("unchecked: {line}"))));
        say(match module.table.record_buffer {
            Some(slot) => {
                format!("sites: {}; records go to set {}, binding {}", module.table.sites.len(), slot.set, slot.binding)
            }
            None => "sites: 0; there is nothing to check".to_owned(),
        });
        Ok(ExitCode::SUCCESS)
    }
}

/// A module may have any name, such as `blur.comp`.
fn is_spirv(path: &Path) -> bool {
    has_extension(path, "spv") || read_bytes(path, MAX_FILE_BYTES).is_ok_and(|bytes| words_from_bytes(&bytes).is_ok())
}
