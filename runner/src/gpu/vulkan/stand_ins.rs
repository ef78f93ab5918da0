//! Making a device on which wgpu calls two functions of ours in the place of the driver's.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::{Mutex, PoisonError};

use ash::{DeviceFnV1_0, vk};
use shadecheck_instrument::link::with_layouts_only_in_buffers;

use super::Physical;
use super::raw_device::refusal;

/// The driver's own functions.
static ORIGINALS: Mutex<BTreeMap<vk::Device, DeviceFnV1_0>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// wgpu makes some pipelines of its own too.
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
    static REFUSAL: Cell<Option<vk::Result>> = const { Cell::new(None) };
    static MENDS: Cell<bool> = const { Cell::new(false) };
}

fn originals(device: vk::Device) -> Option<DeviceFnV1_0> {
    ORIGINALS.lock().unwrap_or_else(PoisonError::into_inner).get(&device).cloned()
}

/// # Safety
///
/// `info` must be valid for `physical`.
pub(super) unsafe fn create_device(physical: Physical, info: &vk::DeviceCreateInfo) -> Result<ash::Device, vk::Result> {
    // SAFETY: the caller's promise. Each function is loaded by its own name, and ours has that one's type.
    unsafe {
        let device = physical.instance.create_device(physical.handle, info, None)?;
        ORIGINALS.lock().unwrap_or_else(PoisonError::into_inner).insert(device.handle(), device.fp_v1_0().clone());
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

/// Runs `create`, which makes one compute pipeline. On other backends it does no more.
pub(in crate::gpu) fn noticing_refusal<T>(create: impl FnOnce() -> T) -> Result<T, String> {
    IS_OURS.set(true);
    let pipeline = create();
    IS_OURS.set(false);
    REFUSAL.take().map_or(Ok(pipeline), |result| Err(refusal(result)))
}

/// wgpu takes a pipeline that the driver refuses for a lost device.
unsafe extern "system" fn create_compute_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    let Some(create) = originals(device).map(|originals| originals.create_compute_pipelines) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    // SAFETY: these are wgpu's own arguments.
    match unsafe { create(device, cache, count, infos, allocator, pipelines) } {
        result @ (vk::Result::SUCCESS | vk::Result::ERROR_DEVICE_LOST) => result,
        result if !IS_OURS.get() || count != 1 => result,
        refused => {
            REFUSAL.set(Some(refused));
            // SAFETY: there is room for one. wgpu only destroys it, which a null handle allows.
            unsafe { *pipelines = vk::Pipeline::null() };
            vk::Result::SUCCESS
        }
    }
}

/// Runs `create`, which makes a pipeline, and takes naga's stray layouts off the modules that wgpu compiles meanwhile.
/// On other backends it does no more than run it.
pub(in crate::gpu) fn with_layouts_mended<T>(create: impl FnOnce() -> T) -> T {
    MENDS.set(true);
    let pipeline = create();
    MENDS.set(false);
    pipeline
}

/// Mends the SPIR-V that wgpu makes of WGSL.
unsafe extern "system" fn create_shader_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    module: *mut vk::ShaderModule,
) -> vk::Result {
    let Some(originals) = originals(device) else { return vk::Result::ERROR_INITIALIZATION_FAILED };
    // SAFETY: these are wgpu's own arguments, and code that takes the place of its code outlives the call.
    unsafe {
        let words = std::slice::from_raw_parts((*info).p_code, (*info).code_size / size_of::<u32>());
        let mended = MENDS.get().then(|| with_layouts_only_in_buffers(words));
        let info = (*info).code(mended.as_deref().unwrap_or(words));
        (originals.create_shader_module)(device, &info, allocator, module)
    }
}
