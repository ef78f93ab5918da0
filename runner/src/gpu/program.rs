//! A step's code and bindings in the form that wgpu takes.

use shadecheck_instrument::Slot;

use crate::plan::{Item, RenderState};
use crate::shader::Code;
use crate::vocabulary::Stage;

/// A step that wgpu binds and runs.
#[derive(Default)]
pub(super) struct WgpuStep {
    pub program: Program,
    /// One for each of the program's entries.
    pub bound: Vec<EntryContents>,
}

/// All that a pipeline is made from. Steps with equal programs share one.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Program {
    pub stages: Vec<StageCode>,
    pub entries: Vec<Entry>,
    pub push_bytes: u32,
    /// Present for a draw.
    pub render: Option<RenderState>,
    /// For a full-screen draw: how its `uv` is interpolated, as a WGSL attribute. wgpu wants both stages to agree.
    pub uv_interpolation: String,
}

#[derive(Clone, PartialEq)]
pub(super) struct StageCode {
    pub stage: Stage,
    pub entry: String,
    pub code: Code,
}

/// One binding of a pipeline's layout.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub slot: Slot,
    pub stages: Vec<Stage>,
    pub kind: wgpu::BindingType,
    /// Present for an array.
    pub count: Option<u32>,
}

/// What an [`Entry`] refers to in one step.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum EntryContents {
    Items(Vec<Item>),
    /// The record buffer of the stage at this position.
    Records(usize),
}

impl Program {
    /// For these naga adds code of its own that Vulkan forbids, however the shader is written.
    pub(super) fn has_meshes_or_rays(&self) -> bool {
        self.stages.iter().any(|it| it.stage == Stage::Mesh)
            || self.entries.iter().any(|entry| matches!(entry.kind, wgpu::BindingType::AccelerationStructure { .. }))
    }

    pub fn group_count(&self) -> u32 {
        self.entries.iter().map(|entry| entry.slot.set.saturating_add(1)).max().unwrap_or(0)
    }
}

/// A list of descriptors that is shorter than its array is filled up with its first item.
pub(super) fn padded<T: Clone>(items: impl IntoIterator<Item = T>, count: u32) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    if let Some(first) = items.first().cloned() {
        items.resize(count as usize, first);
    }
    items
}
