//! The harness's part of `explain`: the first runs of the test, and each side's worker.

mod first_runs;
mod link;

pub use self::first_runs::{FirstRuns, plain_run};
pub use self::link::WorkerLink;
