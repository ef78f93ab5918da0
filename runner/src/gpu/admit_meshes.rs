//! Whether an adapter can run a step's task and mesh stages.

use super::Gpu;
use super::admit::{Admission, at_most};
use super::offer::SharedMemoryLimit;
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

impl SharedMemoryLimit {
    fn admit(self, stage: Stage, workgroup_bytes: u64, payload_bytes: u64) -> Admission {
        let stage = stage.name();
        at_most(&format!("bytes of workgroup memory in a {stage} stage"), workgroup_bytes, self.alone)?;
        let together = workgroup_bytes.saturating_add(payload_bytes);
        at_most(&format!("bytes of workgroup memory and payload in a {stage} stage"), together, self.with_payload)
    }
}

impl Gpu {
    pub(super) fn admit_meshes(&self, step: &PlannedStep) -> Admission {
        let limits = &self.limits;
        for kernel in step.stages.iter().map(|stage| &stage.kernel) {
            let most = match kernel.stage {
                Stage::Task => [limits.max_task_invocations_per_workgroup, limits.max_task_invocations_per_dimension],
                Stage::Mesh => [limits.max_mesh_invocations_per_workgroup, limits.max_mesh_invocations_per_dimension],
                _ => continue,
            };
            let interface = &kernel.interface;
            self.admit_features([Feature::MeshShaders])?;
            fits(&format!("invocations in a {} workgroup", kernel.stage.name()), interface.workgroup_size, most)?;
            at_most("bytes of payload", interface.payload_bytes, limits.max_task_payload_size)?;
            self.admit_shared_memory(kernel.stage, interface.workgroup_bytes, interface.payload_bytes)?;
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

    fn admit_shared_memory(&self, stage: Stage, workgroup_bytes: u64, payload_bytes: u64) -> Admission {
        // wgpu reports only the limit of compute shaders, which has to do on the other backends.
        let of_compute = self.limits.max_compute_workgroup_storage_size;
        let limit = if stage == Stage::Task { self.offer.task_memory } else { self.offer.mesh_memory };
        limit.unwrap_or(SharedMemoryLimit { alone: of_compute, with_payload: of_compute }).admit(
            stage,
            workgroup_bytes,
            payload_bytes,
        )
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_memory_is_held_to_its_own_limit_and_to_that_with_the_payload() {
        let limit = SharedMemoryLimit { alone: 28_672, with_payload: 32_768 };
        assert!(limit.admit(Stage::Mesh, 28_672, 4_096).is_ok());
        assert!(limit.admit(Stage::Mesh, 28_676, 0).unwrap_err().contains("28672 bytes of workgroup memory in a mesh"));
        assert!(limit.admit(Stage::Task, 20_000, 16_384).unwrap_err().contains("and payload in a task stage"));
    }
}
