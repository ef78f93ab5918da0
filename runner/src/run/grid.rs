//! How many invocations a step has. Counts and indices may come from a buffer that an earlier
//! step wrote, so they are read back and checked before a driver acts on them.

use std::ops::Range;

use shadecheck_instrument::MeshGrid;

use crate::base::{Failure, Source, Stop, Symptom};
use crate::case::Drawn;
use crate::data::Poison;
use crate::format::{Indirect, MAX_PATCH_VERTICES};
use crate::gpu::Memory;
use crate::plan::{Action, Draw, PlannedStep, Resources};
use crate::shader::Kernel;
use crate::vocabulary::graphics::IndexFormat;
use crate::vocabulary::{Scalar, Stage};

/// What a task stage is taken to launch until a run shows more.
pub(super) const LIKELY_MESHES: MeshGrid = MeshGrid { count: 256, widest: [4096, 16, 16] };

#[derive(Clone, Default)]
pub(crate) struct Grid {
    /// For an indirect step, what its buffer holds.
    pub indirect: Vec<u32>,
    /// Those of its first stage, if that has any.
    pub workgroups: [u32; 3],
    /// The room for what a task stage launches, if there is one.
    pub meshes: Option<MeshGrid>,
    /// One past the highest vertex index, and the highest instance.
    vertices: [u32; 2],
    /// No fewer than an instance has.
    primitives: u32,
    pixels: [u32; 2],
}

/// What a draw of vertices covers.
pub(crate) struct Counts {
    /// Vertices, or positions in the index buffer.
    pub range: Range<u32>,
    pub base_vertex: i32,
    pub instances: Range<u32>,
}

impl Grid {
    pub fn of(step: &PlannedStep, memory: &Memory, source: &Source) -> Result<Self, Stop> {
        let Memory { gpu, resources, .. } = memory;
        let words: Vec<u32> = match step.indirect {
            Some(range) => bytemuck::pod_collect_to_vec(&memory.read(range.buffer, range.bytes())?),
            None => Vec::new(),
        };
        let refused = |why: String| {
            let what = if words.len() == 3 { "workgroups" } else { "as a draw's arguments" };
            let problem = step.spec.indirect().map(|(Indirect { buffer, .. }, _)| {
                buffer.problem(format!("`{}` asks for {words:?} {what}\n{why}", buffer.value))
            });
            Failure::new(Symptom::Mismatch, problem.map_or(why, |problem| source.describe(&problem)))
        };
        if let Some(position) = words.iter().position(|word| Poison::Usual.fills(&word.to_le_bytes(), 0)) {
            return Err(refused(format!("word {position} of these was never written")).into());
        }
        let mut grid = Self::default();
        let given: [u32; 3] = words.first_chunk().copied().unwrap_or_default();
        match &step.action {
            Action::Dispatch(workgroups) => grid.workgroups = *workgroups,
            Action::DispatchIndirect => {
                grid.workgroups = gpu.admit_workgroup_counts(given).map(|()| given).map_err(refused)?
            }
            Action::Copy(_) | Action::Idle => {}
            Action::Draw(draw) => {
                grid.pixels = draw.attachments.size;
                match draw.spec.drawn {
                    Drawn::Meshes(workgroups) => grid.workgroups = workgroups,
                    Drawn::MeshesIndirect(_) => {
                        grid.workgroups = gpu.admit_mesh_counts(step, given).map(|()| given).map_err(refused)?
                    }
                    Drawn::Vertices | Drawn::VerticesIndirect(_) => {
                        let counts = Counts::of(draw, &words, resources).map_err(refused)?;
                        if counts.instances.start > 0 && !words.is_empty() {
                            gpu.admit_indirect_first_instance().map_err(Stop::Skip)?;
                        }
                        grid.primitives = counts.range.len() as u32;
                        grid.vertices = counts.reach(draw, memory, source)?;
                    }
                }
            }
        }
        Ok(Self { indirect: words, ..grid })
    }

    /// A stage's invocations along each axis. Records name an invocation in one word.
    pub fn extent(&self, kernel: &Kernel) -> Result<[u32; 3], Failure> {
        let flat = |[x, y]: [u32; 2]| [x, y, 1].map(u128::from);
        let of = |workgroups: [u32; 3]| {
            [0, 1, 2].map(|axis| u128::from(workgroups[axis]) * u128::from(kernel.interface.workgroup_size[axis]))
        };
        let [x, y, z] = match kernel.stage {
            Stage::Compute | Stage::Task => of(self.workgroups),
            Stage::Mesh => of(self.meshes.map_or(self.workgroups, |meshes| meshes.widest)),
            Stage::Vertex => flat(self.vertices),
            Stage::TessellationControl => flat([MAX_PATCH_VERTICES, self.primitives]),
            Stage::TessellationEvaluation => flat([1, self.primitives]),
            Stage::Geometry => flat([kernel.interface.geometry.map_or(1, |it| it.invocations), self.primitives]),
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

impl Counts {
    /// `words` are the arguments of an indirect draw, or none.
    pub fn of(draw: &Draw, words: &[u32], resources: &Resources) -> Result<Self, String> {
        if words.is_empty() {
            let (base_vertex, instances) = (draw.spec.base_vertex, draw.spec.instances.clone());
            return Ok(Self { range: draw.range.clone(), base_vertex, instances });
        }
        let range = |first: u32, count: u32| {
            let too_far = || format!("{count} more from {first} is more than a word holds");
            first.checked_add(count).map(|end| first..end).ok_or_else(too_far)
        };
        let base_vertex = if draw.index.is_some() { words[3].cast_signed() } else { 0 };
        let counts = Self {
            range: range(words[2], words[0])?,
            base_vertex,
            instances: range(words[words.len() - 1], words[1])?,
        };
        if counts.is_empty() {
            return Ok(counts);
        }
        // With an index buffer, `draw.range` is all of it.
        if draw.index.is_some() && counts.range.end > draw.range.end {
            return Err(format!("there are only {} indices", draw.range.end));
        }
        let vertices = if draw.index.is_some() { 0 } else { counts.range.end };
        draw.require_enough_data([vertices, counts.instances.end], &resources.buffers).map(|()| counts)
    }

    fn is_empty(&self) -> bool {
        self.range.is_empty() || self.instances.is_empty()
    }

    /// One past the highest vertex, and the highest instance.
    fn reach(&self, draw: &Draw, memory: &Memory, source: &Source) -> Result<[u32; 2], Failure> {
        if self.is_empty() {
            return Ok([0; 2]);
        }
        let Some(((buffer, format), name)) = draw.index.zip(draw.spec.index.as_ref()) else {
            return Ok([self.range.end, self.instances.end]);
        };
        let scalar = if format == IndexFormat::Uint16 { Scalar::U16 } else { Scalar::U32 };
        let bytes =
            memory.read(buffer, self.range.start as usize * scalar.size()..self.range.end as usize * scalar.size())?;
        let restarts_strip = |index: i128| index == scalar.range().1 && draw.state.topology.is_strip();
        let mut reach = [0, self.instances.end];
        for (position, bytes) in (self.range.start..).zip(bytes.chunks(scalar.size())) {
            let index = i128::from(scalar.read(bytes, 0));
            let vertex = index + i128::from(self.base_vertex);
            if restarts_strip(index) || (0..reach[0].into()).contains(&vertex) {
                continue;
            }
            let refused = |why: String| {
                let what = match self.base_vertex {
                    _ if scalar == Scalar::U32 && Poison::Usual.fills(bytes, 0) => "was never written".to_owned(),
                    0 => format!("is {index}\n{why}"),
                    base => format!("is {index}, and the base vertex is {base}\n{why}"),
                };
                let buffer = &name.value;
                let message = format!("an index in `{buffer}` leads to no vertex\n`{buffer}[{position}]` {what}");
                Failure::new(Symptom::Invalid, source.describe(&name.problem(message)))
            };
            let end = u32::try_from(vertex + 1).ok().filter(|&end| end > 0);
            reach[0] = end.ok_or_else(|| refused(format!("no vertex has the number {vertex}")))?;
            draw.require_enough_data(reach, &memory.resources.buffers).map_err(refused)?;
        }
        Ok(reach)
    }
}
