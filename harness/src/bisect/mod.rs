//! Finding the driver, the compiler or the optimiser's pass at which a case's result or its speed changes.

mod candidate;
mod passes;
mod search;
mod speed;
mod timed_trial;
mod trial;

pub use self::candidate::Candidate;
pub use self::passes::passes_of;
pub use self::search::{Search, SearchResult};
pub use self::speed::Comparison;
pub use self::timed_trial::{SpeedOptions, Untimed};
pub use self::trial::{Trial, TrialOptions};
