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
mod explain;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod import;
mod interrupt;
mod known_failures;
mod nan_search;
mod options;
mod outputs;
mod record;
mod reduce;
mod report;
mod results;
mod session;
mod side;
mod supervisor;
mod system;
mod unchecked;
mod unused;
mod worker;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use shadecheck_runner::Functions;
pub use shadecheck_runner::{Element, Inputs};

/// Runs the cases in `folder` as a libtest harness would run tests, and exits.
///
/// A relative `folder` starts from the working folder, which under Cargo is the package's.
/// The process is also started as a worker, so call this before doing anything else.
pub fn main(folder: impl AsRef<Path>) -> ! {
    Suite::new(folder).main()
}

/// [`main`], with Rust functions that compute references.
///
/// ```no_run
/// fn main() {
///     shadecheck::Suite::new("cases")
///         .function("doubled", |inputs| inputs.buffer::<f32>("src").iter().map(|x| 2.0 * x).collect())
///         .main();
/// }
/// ```
#[derive(Debug)]
#[must_use = "a suite runs only when its `main` is called"]
pub struct Suite {
    folder: PathBuf,
    functions: Functions,
}

impl Suite {
    /// The cases in `folder`.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().to_owned(), functions: Functions::default() }
    }

    /// Registers what `function = "NAME"` means. It gives the target's scalars, in the order of `data`.
    ///
    /// # Panics
    ///
    /// If `name` is registered already.
    pub fn function<T: Element>(
        mut self,
        name: &str,
        function: impl Fn(&Inputs) -> Vec<T> + Send + Sync + 'static,
    ) -> Self {
        assert!(self.functions.add(name, function), "the function `{name}` is registered twice");
        self
    }

    /// Runs the cases and exits. The process is also started as a worker, so do nothing before this but register.
    pub fn main(self) -> ! {
        worker::serve_if_asked(self.functions);
        cargo_test::run(&self.folder)
    }
}

#[doc(hidden)]
pub fn command_line() -> ExitCode {
    worker::serve_if_asked(Functions::default());
    reduce::relay_if_asked().unwrap_or_else(commands::run)
}
