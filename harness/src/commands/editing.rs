//! `shadecheck schema` and `shadecheck completions`.

use std::process::ExitCode;

use clap::{Args, CommandFactory};
use shadecheck_runner::{case_schema, settings_schema};

use super::{Command, say};

#[derive(Args)]
pub struct Schema {
    /// Print that of shadecheck.toml in its place
    #[arg(long)]
    settings: bool,
}

impl Schema {
    pub fn run(self) -> ExitCode {
        say(format!("{:#}", if self.settings { settings_schema() } else { case_schema() }));
        ExitCode::SUCCESS
    }
}

#[derive(Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> ExitCode {
        // Written to memory first, since the generator panics at a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Command::command(), "shadecheck", &mut script);
        say(String::from_utf8_lossy(&script).trim_end());
        ExitCode::SUCCESS
    }
}
