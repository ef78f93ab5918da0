//! Which key of a draw is for which stage, for all that writes cases.

use crate::format::{DrawState, OptionalStage, StageChoice};
use crate::vocabulary::Stage;

impl DrawState {
    /// Says what runs as `stage`. A draw has no key for a compute stage.
    pub fn choose_stage(&mut self, stage: Stage, choice: Option<StageChoice>) {
        match stage {
            Stage::Vertex => self.vertex = choice,
            Stage::Mesh => self.mesh = choice,
            _ => {
                if let Some(key) = self.optional_stage(stage) {
                    *key = choice.map(OptionalStage::Chosen);
                }
            }
        }
    }

    /// The key for a stage that a draw can do without.
    pub(super) fn optional_stage(&mut self, stage: Stage) -> Option<&mut Option<OptionalStage>> {
        match stage {
            Stage::Task => Some(&mut self.task),
            Stage::TessellationControl => Some(&mut self.tessellation_control),
            Stage::TessellationEvaluation => Some(&mut self.tessellation_evaluation),
            Stage::Geometry => Some(&mut self.geometry),
            Stage::Fragment => Some(&mut self.fragment),
            Stage::Compute | Stage::Vertex | Stage::Mesh => None,
        }
    }
}
