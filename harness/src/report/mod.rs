//! Results in the forms that people and other programs read.

mod junit;
mod lcov;
mod text;

pub use self::junit::junit;
pub use self::lcov::lcov;
pub use self::text::{describe, details, printable, summary};
