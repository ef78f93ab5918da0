//! How messages refer to a step.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The names of the steps that have one, by their numbers from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepNames(pub BTreeMap<usize, String>);

impl StepNames {
    /// Whether no step has a name.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Such as `step 4 (flatten)`.
    pub fn label(&self, number: usize) -> String {
        self.0.get(&number).map_or_else(|| format!("step {number}"), |name| format!("step {number} ({name})"))
    }
}
