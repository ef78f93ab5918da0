//! Results in the forms that people and other programs read.

mod explanation;
mod github;
mod html;
mod junit;
mod lcov;
mod matrix;
mod text;

pub use self::explanation::{Explained, SideSummary, finding};
pub use self::github::Annotations;
pub use self::html::html;
pub use self::junit::junit;
pub use self::lcov::lcov;
pub use self::matrix::differences;
pub use self::text::{Seconds, amber_command, describe, details, headline, library_note, printable, summary};
