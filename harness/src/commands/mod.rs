//! The command line.

mod adapters;
mod bisect;
mod bisect_step;
mod building;
mod diff;
mod explain;
mod export;
mod import;
mod instrument;
mod new;
mod record;
mod reduce;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use shadecheck_runner::format::{case_schema, settings_schema};

use crate::outputs::{remove_earlier_reports, reports_named_by};
use crate::report::printable;

/// For wrong usage, no adapter, or nothing run.
const CANNOT_RUN: u8 = 2;

/// A GPU-executed regression test harness for shaders
#[derive(Parser)]
#[command(name = "shadecheck", version)]
enum Command {
    /// Run cases
    Run(Box<run::Run>),
    /// Follow a wrong value back to the line where it begins
    Explain(Box<explain::Explain>),
    /// Write a first draft of a case for a shader
    New(new::New),
    /// List the adapters and tools that were found
    Adapters(adapters::Adapters),
    /// Insert checks into a SPIR-V module, or into a source
    Instrument(instrument::Instrument),
    /// Turn Amber scripts and Slang tests into cases
    Import(import::Import),
    /// Write a test as an Amber script
    Export(export::Export),
    /// Run a Vulkan program, and write its draws and dispatches as cases
    Record(record::Record),
    /// List what changed between the results of two runs
    Diff(diff::Diff),
    /// Find the driver, the compiler or the optimiser's pass at which a case's result or speed changes
    Bisect(bisect::Bisect),
    /// Judge one build of a driver or a compiler, for `git bisect run`
    BisectStep(bisect_step::BisectStep),
    /// Shrink a failing case, and keep its symptom
    Reduce(reduce::Reduce),
    /// Print the JSON Schema of a case file, for editors
    Schema {
        /// Print that of shadecheck.toml in its place
        #[arg(long)]
        settings: bool,
    },
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> ExitCode {
    // git takes any other status for a verdict on the commit.
    let is_for_git = std::env::args_os().nth(1).is_some_and(|command| command == "bisect-step");
    let cannot_run = ExitCode::from(if is_for_git { bisect_step::ABORT } else { CANNOT_RUN });
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(error) => {
            _ = error.print();
            let arguments: Vec<_> = std::env::args_os().skip(1).collect();
            if error.use_stderr() && arguments.first().is_some_and(|command| command == "run") {
                remove_earlier_reports(&reports_named_by(&arguments));
            }
            return if error.use_stderr() { cannot_run } else { ExitCode::SUCCESS };
        }
    };
    let result =
        std::panic::catch_unwind(|| command.run()).unwrap_or_else(|_| Err("this is a bug in shadecheck".to_owned()));
    result.unwrap_or_else(|message| {
        _ = writeln!(std::io::stderr(), "error: {}", printable(&message));
        cannot_run
    })
}

impl Command {
    fn run(self) -> Result<ExitCode, String> {
        match self {
            Self::Run(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::New(command) => command.run(),
            Self::Adapters(command) => command.run(),
            Self::Instrument(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Record(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Bisect(command) => command.run(),
            Self::BisectStep(command) => command.run(),
            Self::Reduce(command) => command.run(),
            Self::Schema { settings } => {
                deliver(&format!("{:#}\n", if settings { settings_schema() } else { case_schema() }))
            }
            Self::Completions { shell } => {
                // Written to memory first, since the generator panics at a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "shadecheck", &mut script);
                deliver(&String::from_utf8_lossy(&script))
            }
        }
    }
}

/// Prints a line. A reader that has gone, as `head` does, is no reason to stop.
fn say(line: impl AsRef<str>) {
    _ = writeln!(std::io::stdout(), "{}", line.as_ref());
}

/// Prints what a command is run for.
fn deliver(text: &str) -> Result<ExitCode, String> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(format!("cannot print: {error}")),
        _ => Ok(ExitCode::SUCCESS),
    }
}
