//! How long each step takes as an application would run it.

use serde::{Deserialize, Serialize};

/// The times of one step with no checks in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepTime {
    /// Counted from 1.
    pub step: usize,
    /// What making its pipeline took. Zero if an earlier step had the same.
    pub compile_seconds: f64,
    /// The shortest of its runs.
    pub run_seconds: f64,
    /// What has measured `run_seconds`.
    pub clock: Clock,
    /// Whether the driver may have compiled during that time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub run_includes_compiling: bool,
}

/// A way to measure how long a step runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clock {
    /// The device's timestamps.
    Device,
    /// The processor time of all threads, on a software driver.
    Processor,
    /// From submitting the step until it has finished.
    Wall,
}

impl StepTime {
    /// Adds this run of a step to what is known of `all`, which are in order.
    pub(crate) fn add_to(self, all: &mut Vec<Self>) {
        match all.binary_search_by_key(&self.step, |known| known.step) {
            Ok(at) if self.run_seconds < all[at].run_seconds => {
                all[at] = Self { compile_seconds: all[at].compile_seconds + self.compile_seconds, ..self }
            }
            Ok(at) => all[at].compile_seconds += self.compile_seconds,
            Err(at) => all.insert(at, self),
        }
    }
}
