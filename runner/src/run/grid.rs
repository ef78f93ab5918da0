//! How many invocations a step has. Counts and indices may come from a buffer that an earlier
//! step wrote, so they are read back and checked before a driver acts on them.

use crate::base::{Failure, Symptom};
use crate::data::is_poison;
use crate::gpu::{Gpu, Memory};
use crate::plan::{Action, Draw, PlannedStep, Resources};
use crate::shader::Kernel;
use crate::vocabulary::graphics::IndexFormat;
use crate::vocabulary::{Scalar, Stage};

#[derive(Clone, Copy, Default)]
pub(super) struct Grid {
    pub workgroups: [u32; 3],
    /// One past the highest vertex index, and the highest instance.
    vertices: [u32; 2],
    pixels: [u32; 2],
}

impl Grid {
    pub fn of(step: &PlannedStep, resources: &Resources, memory: &Memory, gpu: &Gpu) -> Result<Self, Failure> {
        let workgroups = match &step.action {
            Action::Dispatch(workgroups) => *workgroups,
            Action::Copy(_) | Action::Idle => [0; 3],
            Action::Draw(draw) => {
                let vertices = [vertex_count(draw, resources, memory)?, draw.spec.instances.end];
                return Ok(Self { vertices, pixels: draw.attachments.size, ..Self::default() });
            }
            Action::DispatchIndirect(range) => {
                let bytes = memory.read(range.buffer, range.offset as usize..(range.offset + range.size) as usize)?;
                let counts: [u32; 3] = bytemuck::pod_read_unaligned(&bytes);
                let name = &resources.buffers[range.buffer.0].name;
                let refused = |why: String| {
                    Failure::new(Symptom::Mismatch, format!("`{name}` asks for {counts:?} workgroups\n{why}"))
                };
                if bytes.chunks(4).any(|count| is_poison(count, 0)) {
                    return Err(refused("a count was never written".to_owned()));
                }
                gpu.admit_workgroup_counts(counts).map(|()| counts).map_err(refused)?
            }
        };
        Ok(Self { workgroups, ..Self::default() })
    }

    /// A stage's invocations along each axis. Records name an invocation in one word.
    pub fn extent(&self, kernel: &Kernel) -> Result<[u32; 3], Failure> {
        let flat = |[x, y]: [u32; 2]| [x, y, 1].map(u128::from);
        let [x, y, z] = match kernel.stage {
            Stage::Compute => [0, 1, 2]
                .map(|axis| u128::from(self.workgroups[axis]) * u128::from(kernel.interface.workgroup_size[axis])),
            Stage::Vertex => flat(self.vertices),
            Stage::Fragment => flat(self.pixels),
        };
        if x.saturating_mul(y).saturating_mul(z) >= u32::MAX.into() {
            let message =
                format!("a checked step must have under {} invocations; split it, or set `checks = []`", u32::MAX);
            return Err(Failure::new(Symptom::Invalid, message));
        }
        Ok([x as u32, y as u32, z as u32])
    }
}

fn vertex_count(draw: &Draw, resources: &Resources, memory: &Memory) -> Result<u32, Failure> {
    let Some((buffer, format)) = draw.index.filter(|_| !draw.range.is_empty()) else { return Ok(draw.range.end) };
    let scalar = if format == IndexFormat::Uint16 { Scalar::U16 } else { Scalar::U32 };
    let bytes =
        memory.read(buffer, draw.range.start as usize * scalar.size()..draw.range.end as usize * scalar.size())?;
    let restarts_strip = |index: i128| index == scalar.range().1 && draw.state.primitive.topology.is_strip();
    let indices = bytes
        .chunks(scalar.size())
        .map(|index| i128::from(scalar.read(index, 0)))
        .filter(|&index| !restarts_strip(index));
    let refused = |why: String| {
        Failure::new(
            Symptom::Invalid,
            format!("an index in `{}` leads to no vertex\n{why}", resources.buffers[buffer.0].name),
        )
    };
    let mut count = 0;
    for vertex in indices.map(|index| index + i128::from(draw.spec.base_vertex)) {
        count = count.max(
            u32::try_from(vertex + 1)
                .ok()
                .filter(|&end| end > 0)
                .ok_or_else(|| refused(format!("it gives {vertex}")))?,
        );
    }
    draw.require_enough_data(count, &resources.buffers).map(|()| count).map_err(refused)
}
