//! Results in the forms that people and other programs read.

mod junit;
mod text;

pub use self::junit::junit;
pub use self::text::{describe, details, printable, summary};
