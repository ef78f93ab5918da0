//! Submitting, and the ways in which a program learns that its work has ended. It may exit straight after.

use std::ffi::c_void;

use ash::vk;

use crate::layer::device::Device;
use crate::layer::session;
use crate::layer::vulkan::slice;

hooks! { |device, next|
    [c"vkQueueSubmit"]
    fn submit(queue: vk::Queue, count: u32, batches: *const vk::SubmitInfo, fence: vk::Fence) -> vk::Result {
        let all = slice(batches, count).iter().flat_map(|it| slice(it.p_command_buffers, it.command_buffer_count));
        submitting(device, queue, &all.copied().collect::<Vec<_>>(), || next(queue, count, batches, fence))
    }

    [c"vkQueueSubmit2", c"vkQueueSubmit2KHR"]
    fn submit_2(queue: vk::Queue, count: u32, batches: *const vk::SubmitInfo2, fence: vk::Fence) -> vk::Result {
        let batches_given = slice(batches, count).iter();
        let all = batches_given.flat_map(|it| slice(it.p_command_buffer_infos, it.command_buffer_info_count));
        let all: Vec<_> = all.map(|info| info.command_buffer).collect();
        submitting(device, queue, &all, || next(queue, count, batches, fence))
    }

    [c"vkQueueWaitIdle"]
    fn wait_for_queue(queue: vk::Queue) -> vk::Result {
        waited(device, next(queue))
    }

    [c"vkDeviceWaitIdle"]
    fn wait_for_device(handle: vk::Device) -> vk::Result {
        waited(device, next(handle))
    }

    [c"vkWaitForFences"]
    fn wait_for_fences(handle: vk::Device, count: u32, fences: *const vk::Fence, all: u32, timeout: u64) -> vk::Result {
        waited(device, next(handle, count, fences, all, timeout))
    }

    [c"vkGetFenceStatus"]
    fn fence_status(handle: vk::Device, fence: vk::Fence) -> vk::Result {
        waited(device, next(handle, fence))
    }

    [c"vkWaitSemaphores", c"vkWaitSemaphoresKHR"]
    fn wait_for_semaphores(handle: vk::Device, info: *const c_void, timeout: u64) -> vk::Result {
        waited(device, next(handle, info, timeout))
    }

    [c"vkGetSemaphoreCounterValue", c"vkGetSemaphoreCounterValueKHR"]
    fn semaphore_value(handle: vk::Device, semaphore: vk::Semaphore, value: *mut u64) -> vk::Result {
        waited(device, next(handle, semaphore, value))
    }
}

fn submitting(
    device: &Device,
    queue: vk::Queue,
    all: &[vk::CommandBuffer],
    submit: impl FnOnce() -> vk::Result,
) -> vk::Result {
    let awaited = device.with(|state| state.submissions.begin(all.iter().filter_map(|it| state.recordings.get(it))));
    let awaited = awaited.unwrap_or_default();
    session::note_submission();
    match submit() {
        vk::Result::SUCCESS if !awaited.is_empty() => {
            device.on_success(vk::Result::SUCCESS, |state| state.submissions.end(queue, &awaited))
        }
        vk::Result::SUCCESS => vk::Result::SUCCESS,
        failure => waited(device, failure),
    }
}

fn waited(device: &Device, result: vk::Result) -> vk::Result {
    if result == vk::Result::ERROR_DEVICE_LOST {
        device.with(|state| state.submissions.note_lost_device(&state.objects));
    }
    device.on_success(result, |state| state.submissions.save_all_finished())
}
