//! `shadecheck schema` and `shadecheck completions`.

use std::process::ExitCode;

use clap::{Args, CommandFactory};
use shadecheck_runner::format::{case_schema, settings_schema};

use super::{Command, deliver};

#[derive(Args)]
pub struct Schema {
    /// Print that of shadecheck.toml in its place
    #[arg(long)]
    settings: bool,
}

impl Schema {
    pub fn run(self) -> Result<ExitCode, String> {
        deliver(&format!("{:#}\n", if self.settings { settings_schema() } else { case_schema() }))
    }
}

#[derive(Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode, String> {
        // Written to memory first, since the generator panics at a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "shadecheck", &mut script);
        deliver(&String::from_utf8_lossy(&script))
    }
}
