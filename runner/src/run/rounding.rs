//! Values that are wrong only in the checked run.
//!
//! A driver fuses and orders float arithmetic by the code around it, and checks are more code. `fract`, `floor` or a
//! comparison can make any difference of that. So the plain run defines values: the checked run may differ from it if
//! the shaders compute with floats, it has recorded no fault, and it gives the same values twice.

use std::collections::HashMap;

use super::poison::pieces;
use crate::base::Failure;
use crate::gpu::Memory;
use crate::plan::View;

/// An expectation, by its step and its position there.
pub(super) type Place = (usize, usize);

#[derive(Default)]
pub(super) struct CheckedMismatches {
    by_place: HashMap<Place, Mismatch>,
    /// The last step up to which a plain run has passed.
    pub plain_passed_up_to: usize,
}

enum Mismatch {
    SeenOnce { values: blake3::Hash, failure: Box<Failure> },
    Rounding,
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
        match (self.by_place.get(&place), result) {
            (Some(Mismatch::Rounding), _) => Ok(()),
            (Some(Mismatch::SeenOnce { values, failure }), _) if place.0 <= self.plain_passed_up_to => {
                // Rounding repeats. A result that comes and goes is a fault.
                if *values != digest(view, memory)? {
                    return Err((**failure).clone());
                }
                self.by_place.insert(place, Mismatch::Rounding);
                Ok(())
            }
            (_, Ok(())) => Ok(()),
            (_, Err(failure)) => {
                let values = digest(view, memory)?;
                self.by_place.insert(place, Mismatch::SeenOnce { values, failure: Box::new(failure.clone()) });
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
