//! The next layer's functions, for the layer's own calls.

use std::sync::Arc;

use ash::vk::{self, Handle};

pub(crate) struct Instance {
    pub key: usize,
    pub calls: ash::Instance,
    pub surfaces: ash::khr::surface::InstanceFn,
    pub lookup: vk::PFN_vkGetInstanceProcAddr,
}

/// What the layer's own commands need.
pub(crate) struct Driver {
    pub calls: ash::Device,
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    pub name: String,
    /// Whether the program has enabled robust buffer access.
    pub is_robust: bool,
    pub memory: vk::PhysicalDeviceMemoryProperties,
}

/// The same for an instance and its physical devices, and for a device, its queues and its command buffers.
///
/// # Safety
///
/// `handle` must be a live one of those.
pub(crate) unsafe fn key_of(handle: impl Handle) -> usize {
    // SAFETY: each starts with a pointer to the loader's table.
    unsafe { *(handle.as_raw() as *const usize) }
}
