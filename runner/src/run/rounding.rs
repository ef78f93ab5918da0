//! Values that are wrong only in the checked run.
//!
//! A driver fuses and orders float arithmetic by the code around it, and checks are more code. `fract`, `floor` or a
//! comparison can make any difference of that. So the plain run defines values: the checked run may differ from it if
//! the shaders compute with floats, it has recorded no fault, and it gives the same values twice. An audit then looks
//! for the faults that would do the same.

use std::collections::HashMap;

use super::poison::pieces;
use crate::base::Failure;
use crate::gpu::Memory;
use crate::plan::{PlannedStep, View};

/// An expectation, by its step and its position there.
pub(super) type Place = (usize, usize);

/// Whether the checks can have changed how `steps` round.
pub(super) fn may_round(steps: &[PlannedStep]) -> bool {
    steps.iter().flat_map(|step| &step.stages).any(|stage| stage.kernel.computes_with_floats())
}

#[derive(Default)]
pub(super) struct CheckedMismatches {
    by_place: HashMap<Place, Mismatch>,
    /// The last step up to which a plain run has passed.
    pub plain_passed_up_to: usize,
}

struct Mismatch {
    values: blake3::Hash,
    failure: Failure,
    /// Whether a plain run has since had the right values.
    is_rounding: bool,
}

impl CheckedMismatches {
    /// Gives the verdict on a target of the checked run, for which comparing gave `result`.
    pub fn judge(
        &mut self,
        place: Place,
        result: Result<(), Failure>,
        view: &View,
        memory: &Memory,
    ) -> Result<(), Failure> {
        match (self.by_place.get_mut(&place), result) {
            (Some(earlier), _) if earlier.is_rounding || place.0 <= self.plain_passed_up_to => {
                earlier.is_rounding = true;
                // Rounding repeats. A result that comes and goes is a fault.
                if earlier.values == digest(view, memory)? { Ok(()) } else { Err(earlier.failure.clone()) }
            }
            (_, Ok(())) => Ok(()),
            (_, Err(failure)) => {
                let values = digest(view, memory)?;
                self.by_place.insert(place, Mismatch { values, failure: failure.clone(), is_rounding: false });
                Err(failure)
            }
        }
    }

    pub fn has(&self, place: Place) -> bool {
        self.by_place.contains_key(&place)
    }
}

fn digest(view: &View, memory: &Memory) -> Result<blake3::Hash, Failure> {
    let mut hasher = blake3::Hasher::new();
    for piece in pieces(view) {
        hasher.update(&memory.read_part(view, &piece)?);
    }
    Ok(hasher.finalize())
}
