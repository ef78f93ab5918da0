//! Whether an adapter can run a step's task and mesh stages.

use super::Gpu;
use super::admit::{Admission, at_most};
use crate::base::Named;
use crate::case::Drawn;
use crate::plan::PlannedStep;
use crate::vocabulary::{Feature, Stage};

/// `most` is the limit on all of `sides` together, and then on each.
fn fits(what: &str, sides: [u32; 3], most: [u32; 2]) -> Admission {
    let volume = sides.into_iter().fold(1_u64, |volume, side| volume.saturating_mul(side.into()));
    at_most(what, volume, most[0])?;
    sides.into_iter().try_for_each(|side| at_most(&format!("{what} along an axis"), side, most[1]))
}

impl Gpu {
    pub(super) fn admit_meshes(&self, step: &PlannedStep) -> Admission {
        let limits = &self.limits;
        for kernel in step.stages.iter().map(|stage| &stage.kernel) {
            let most = match kernel.stage {
                Stage::Task => [limits.max_task_invocations_per_workgroup, limits.max_task_invocations_per_dimension],
                Stage::Mesh => [limits.max_mesh_invocations_per_workgroup, limits.max_mesh_invocations_per_dimension],
                Stage::Compute | Stage::Vertex | Stage::Fragment => continue,
            };
            let interface = &kernel.interface;
            self.admit_features([Feature::MeshShaders])?;
            fits(&format!("invocations in a {} workgroup", kernel.stage.name()), interface.workgroup_size, most)?;
            at_most("bytes of payload", interface.payload_bytes, limits.max_task_payload_size)?;
            if let Some(output) = interface.mesh {
                at_most("vertices in a mesh", output.vertices, limits.max_mesh_output_vertices)?;
                at_most("primitives in a mesh", output.primitives, limits.max_mesh_output_primitives)?;
            }
        }
        match step.draw().map(|draw| &draw.spec.drawn) {
            Some(Drawn::Meshes(counts)) => self.admit_mesh_counts(step, *counts),
            _ => Ok(()),
        }
    }

    /// In all, and along an axis.
    pub(crate) fn max_mesh_workgroups(&self) -> [u32; 2] {
        [self.limits.max_mesh_workgroup_total_count, self.limits.max_mesh_workgroups_per_dimension]
    }

    /// They are those of the step's first stage.
    pub(crate) fn admit_mesh_counts(&self, step: &PlannedStep, counts: [u32; 3]) -> Admission {
        let limits = &self.limits;
        match step.has_stage(Stage::Task) {
            true => fits(
                "task workgroups",
                counts,
                [limits.max_task_workgroup_total_count, limits.max_task_workgroups_per_dimension],
            ),
            false => fits("mesh workgroups", counts, self.max_mesh_workgroups()),
        }
    }
}
