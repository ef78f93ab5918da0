//! `shadecheck instrument`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use shadecheck_instrument::Check;
use shadecheck_runner::{Optimize, instrument_file};

use super::{say, write_file};
use crate::options::{self, CaseOptions};
use crate::report::{files, printable};

#[derive(Args)]
pub struct Instrument {
    /// The module to check
    #[arg(value_name = "IN.spv")]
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
}

impl Instrument {
    pub fn run(self) -> Result<ExitCode, String> {
        let options =
            CaseOptions { checks: self.checks, optimize: self.optimize, trace: self.trace, ..CaseOptions::default() };
        self.sites.iter().try_for_each(|path| files::require_free(path, &[]))?;
        let module = instrument_file(&self.input, &options.for_runner(), &mut |line| say(line))?;
        write_file(&self.output, &module.bytes)?;
        if let Some(path) = &self.sites {
            write_file(path, module.sites_json().map_err(|error| error.to_string())?.as_bytes())?;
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
