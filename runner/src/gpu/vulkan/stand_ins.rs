//! Making a device on which wgpu calls two functions of ours in the place of the driver's.

use std::ffi::{CStr, c_void};

use ash::vk;

use super::Physical;
use super::modules::create_shader_module;
use super::originals::remember;
use super::pipelines::create_compute_pipelines;

/// # Safety
///
/// `info` must be valid for `physical`.
pub(super) unsafe fn create_device(physical: Physical, info: &vk::DeviceCreateInfo) -> Result<ash::Device, vk::Result> {
    // SAFETY: the caller's promise. Each function is loaded by its own name, and ours has that one's type.
    unsafe {
        let device = physical.instance.create_device(physical.handle, info, None)?;
        remember(device.handle(), device.fp_v1_0().clone());
        let load = |name: &CStr| match name.to_bytes() {
            b"vkCreateComputePipelines" => {
                create_compute_pipelines as vk::PFN_vkCreateComputePipelines as *const c_void
            }
            b"vkCreateShaderModule" => create_shader_module as vk::PFN_vkCreateShaderModule as *const c_void,
            _ => physical
                .instance
                .get_device_proc_addr(device.handle(), name.as_ptr())
                .map_or(std::ptr::null(), |function| function as _),
        };
        Ok(ash::Device::load_with(load, device.handle()))
    }
}
