//! Finding the driver at which a case's result changes.

mod search;
mod trial;

pub use self::search::{Search, SearchResult};
pub use self::trial::{Trial, TrialOptions};
