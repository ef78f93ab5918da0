//! What a command buffer has bound while it is recorded.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk;

use crate::layer::objects::Set;

#[derive(Default)]
pub(crate) struct BoundState {
    pub pipeline: Option<vk::Pipeline>,
    pub sets: BTreeMap<u32, BoundSet>,
    pub push: Vec<u8>,
}

pub(crate) struct BoundSet {
    pub set: Arc<Set>,
    /// By binding and element.
    pub dynamic_offsets: Vec<((u32, u32), u32)>,
}

#[derive(Clone, Copy)]
pub(crate) enum Workgroups {
    Direct([u32; 3]),
    FromABase([u32; 3]),
    Indirect(vk::Buffer, u64),
}
