//! A GPU-executed regression test harness for shaders.
//!
//! Each TOML case in a folder becomes one test under `cargo test`. Give a test target
//! `harness = false` in `Cargo.toml`, and this as its whole source:
//!
//! ```no_run
//! fn main() {
//!     shadecheck::main("cases");
//! }
//! ```

#![allow(clippy::needless_doctest_main)]

mod bisect;
mod cargo_test;
mod commands;
mod conclusion;
mod diff;
mod discover;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod import;
mod interrupt;
mod options;
mod reduce;
mod report;
mod results;
mod session;
mod supervisor;
mod unused;
mod worker;

use std::path::Path;
use std::process::ExitCode;

/// Runs the cases in `folder` as a libtest harness would run tests, and exits.
///
/// A relative `folder` starts from the working folder, which under Cargo is the package's.
/// The process is also started as a worker, so call this before doing anything else.
pub fn main(folder: impl AsRef<Path>) -> ! {
    worker::serve_if_asked();
    cargo_test::run(folder.as_ref())
}

#[doc(hidden)]
pub fn command_line() -> ExitCode {
    worker::serve_if_asked();
    reduce::relay_if_asked().unwrap_or_else(commands::run)
}
