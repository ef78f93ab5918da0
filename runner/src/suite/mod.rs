//! What surrounds a case: its place in a suite, the suite's settings, and a run's options.

mod functions;
mod golden_paths;
mod options;
mod settings;
mod test;

pub use self::functions::{Element, Functions, Inputs};
pub(crate) use self::golden_paths::GoldenFile;
pub use self::golden_paths::GoldenPaths;
pub use self::options::{Excuse, Options};
pub use self::settings::SETTINGS_FILE;
pub(crate) use self::settings::{Settings, program_path};
pub(crate) use self::test::Stem;
pub use self::test::Test;
