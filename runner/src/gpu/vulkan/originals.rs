//! The driver's functions that ours stand in for.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use ash::vk;

/// The driver's own functions.
#[derive(Clone, Copy)]
pub(super) struct Originals {
    pub create_compute_pipelines: vk::PFN_vkCreateComputePipelines,
    pub create_shader_module: vk::PFN_vkCreateShaderModule,
}

static ORIGINALS: Mutex<BTreeMap<vk::Device, Originals>> = Mutex::new(BTreeMap::new());

pub(super) fn originals(device: vk::Device) -> Option<Originals> {
    ORIGINALS.lock().unwrap_or_else(PoisonError::into_inner).get(&device).copied()
}

pub(super) fn remember(device: vk::Device, originals: Originals) {
    ORIGINALS.lock().unwrap_or_else(PoisonError::into_inner).insert(device, originals);
}
