//! A function of ours in the place of `vkCreateComputePipelines`. wgpu takes a pipeline that the driver refuses for a lost device.

use std::cell::Cell;

use ash::vk;

use super::originals::originals;
use super::raw_device::refusal;

thread_local! {
    /// wgpu makes some pipelines of its own too.
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
    static REFUSAL: Cell<Option<vk::Result>> = const { Cell::new(None) };
}

/// Runs `create`, which makes one compute pipeline. On other backends it does no more.
pub(in crate::gpu) fn noticing_refusal<T>(create: impl FnOnce() -> T) -> Result<T, String> {
    IS_OURS.set(true);
    let pipeline = create();
    IS_OURS.set(false);
    REFUSAL.take().map_or(Ok(pipeline), |result| Err(refusal(result)))
}

pub(super) unsafe extern "system" fn create_compute_pipelines(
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
