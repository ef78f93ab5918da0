//! A function of ours in the place of `vkCreateComputePipelines`. wgpu has no way to ask for a
//! subgroup size, and it takes a pipeline that the driver refuses for a lost device.

use std::cell::Cell;

use ash::vk;

use super::originals::originals;
use super::raw_device::refusal;

/// What a compute pipeline asks of its subgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SubgroupRequest {
    /// Keeps the size from varying.
    pub is_steady: bool,
    /// The size, on a device that lets it be chosen.
    pub size: Option<u32>,
    /// Every subgroup has all its invocations, as cooperative matrices need.
    pub is_full: bool,
}

thread_local! {
    /// Present while one of our pipelines is being made. wgpu makes some of its own too.
    static REQUEST: Cell<Option<SubgroupRequest>> = const { Cell::new(None) };
    static REFUSAL: Cell<Option<vk::Result>> = const { Cell::new(None) };
}

/// Runs `create`, which makes one compute pipeline. On other backends it does no more.
pub(in crate::gpu) fn with_own_rules<T>(request: SubgroupRequest, create: impl FnOnce() -> T) -> Result<T, String> {
    REQUEST.set(Some(request));
    let pipeline = create();
    REQUEST.set(None);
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
    let Some(request) = REQUEST.get().filter(|_| count == 1) else {
        // SAFETY: these are wgpu's own arguments.
        return unsafe { create(device, cache, count, infos, allocator, pipelines) };
    };
    // SAFETY: there is one.
    let mut info = unsafe { *infos };
    let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
    if let Some(chosen) = request.size {
        size.required_subgroup_size = chosen;
        size.p_next = info.stage.p_next.cast_mut();
        info.stage.p_next = (&raw const size).cast();
    }
    if request.is_steady {
        info.stage.flags &= !vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE;
    }
    if request.is_full {
        info.stage.flags |= vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
    }
    // SAFETY: the request has been admitted, and `size` outlives the call.
    match unsafe { create(device, cache, 1, &info, allocator, pipelines) } {
        result @ (vk::Result::SUCCESS | vk::Result::ERROR_DEVICE_LOST) => result,
        refused => {
            REFUSAL.set(Some(refused));
            // SAFETY: there is room for one. wgpu only destroys it, which a null handle allows.
            unsafe { *pipelines = vk::Pipeline::null() };
            vk::Result::SUCCESS
        }
    }
}
