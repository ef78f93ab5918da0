//! The command line.

mod adapters;
mod import;
mod instrument;
mod new;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::report::printable;

/// For wrong usage, no adapter, or nothing run. clap uses it too.
const CANNOT_RUN: u8 = 2;

/// A GPU-executed regression test harness for shaders
#[derive(Parser)]
#[command(name = "shadecheck", version)]
enum Command {
    /// Run cases
    Run(Box<run::Run>),
    /// Write a first draft of a case for a shader
    New(new::New),
    /// List the adapters and tools that were found
    Adapters(adapters::Adapters),
    /// Insert checks into a SPIR-V module
    Instrument(instrument::Instrument),
    /// Turn Amber scripts and Slang tests into cases
    Import(import::Import),
}

pub fn run() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(command) => command.run(),
        Command::New(command) => command.run(),
        Command::Adapters(command) => command.run(),
        Command::Instrument(command) => command.run(),
        Command::Import(command) => command.run(),
    };
    result.unwrap_or_else(|message| {
        _ = writeln!(std::io::stderr(), "error: {}", printable(&message));
        CANNOT_RUN.into()
    })
}

/// Prints a line. A reader that has gone, as `head` does, is no reason to stop.
fn say(line: impl AsRef<str>) {
    _ = writeln!(std::io::stdout(), "{}", line.as_ref());
}

fn write_file(path: &std::path::Path, bytes: &[u8]) -> Result<(), String> {
    shadecheck_runner::write_atomically(path, bytes)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}
