//! Submitting, and the ways in which a program learns that its work has ended. It may exit straight after.

use std::ffi::c_void;

use ash::vk;

use crate::layer::capture::Batch;
use crate::layer::device::{Device, State};
use crate::layer::session;
use crate::layer::support::locked;
use crate::layer::vulkan::{chained, slice};

hooks! { |device, next|
    [c"vkGetDeviceQueue"]
    fn get_queue(handle: vk::Device, family: u32, index: u32, queue: &mut vk::Queue) {
        next(handle, family, index, queue);
        device.with(|state| state.submissions.queues.entry(*queue).or_default().family = family);
    }

    [c"vkGetDeviceQueue2"]
    fn get_queue_2(handle: vk::Device, info: &vk::DeviceQueueInfo2, queue: &mut vk::Queue) {
        next(handle, info, queue);
        device.with(|state| state.submissions.queues.entry(*queue).or_default().family = info.queue_family_index);
    }

    [c"vkQueueSubmit"]
    fn submit(queue: vk::Queue, count: u32, batches: *const vk::SubmitInfo, fence: vk::Fence) -> vk::Result {
        let batches = slice(batches, count);
        let own = |it: &vk::SubmitInfo| slice(it.p_command_buffers, it.command_buffer_count).to_vec();
        let is_extensible = |it: &vk::SubmitInfo| {
            chained::<vk::DeviceGroupSubmitInfo>(it.p_next).is_none() && chained::<vk::ProtectedSubmitInfo>(it.p_next).is_none()
        };
        submitting(device, queue, batches.iter().map(|it| (own(it), is_extensible(it))).collect(), |added| {
            let lists: Vec<_> = batches.iter().zip(added).map(|(it, added)| surrounded(own(it), *added)).collect();
            let batches: Vec<_> = batches.iter().zip(&lists).map(|(it, list)| it.command_buffers(list)).collect();
            next(queue, count, batches.as_ptr(), fence)
        })
    }

    [c"vkQueueSubmit2", c"vkQueueSubmit2KHR"]
    fn submit_2(queue: vk::Queue, count: u32, batches: *const vk::SubmitInfo2, fence: vk::Fence) -> vk::Result {
        let batches = slice(batches, count);
        let own: Vec<_> = batches.iter().map(|it| slice(it.p_command_buffer_infos, it.command_buffer_info_count)).collect();
        let described = batches.iter().zip(&own).map(|(it, own)| {
            (own.iter().map(|info| info.command_buffer).collect(), !it.flags.contains(vk::SubmitFlags::PROTECTED))
        });
        submitting(device, queue, described.collect(), |added| {
            let info = |commands| vk::CommandBufferSubmitInfo::default().command_buffer(commands);
            let lists: Vec<_> = own.iter().zip(added).map(|(own, added)| surrounded(own.to_vec(), added.map(|it| it.map(info)))).collect();
            let batches: Vec<_> = batches.iter().zip(&lists).map(|(it, list)| it.command_buffer_infos(list)).collect();
            next(queue, count, batches.as_ptr(), fence)
        })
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

fn surrounded<T>(own: Vec<T>, added: Option<[T; 2]>) -> Vec<T> {
    let Some([before, after]) = added else { return own };
    [before].into_iter().chain(own).chain([after]).collect()
}

/// Each of `batches` has its command buffers, and whether others can be added. `submit` gets those that are to be.
fn submitting(
    device: &Device,
    queue: vk::Queue,
    batches: Vec<(Vec<vk::CommandBuffer>, bool)>,
    submit: impl FnOnce(&[Option<[vk::CommandBuffer; 2]>]) -> vk::Result,
) -> vk::Result {
    let _alone = locked(&device.submitting);
    let added = device.with(|State { objects, recordings, submissions, .. }| {
        let batch = |(own, is_extensible): &(Vec<vk::CommandBuffer>, bool)| Batch {
            commands: own.iter().filter_map(|it| recordings.get(it)).flat_map(|recording| &recording.log).collect(),
            is_extensible: *is_extensible,
        };
        submissions.begin(queue, &batches.iter().map(batch).collect::<Vec<_>>(), objects)
    });
    session::note_submission();
    let result = submit(&added.unwrap_or_else(|| vec![None; batches.len()]));
    if result != vk::Result::SUCCESS {
        return waited(device, result);
    }
    if let Some(wait_for_copies) = device.with(|state| state.submissions.end(queue)).flatten() {
        wait_for_copies();
        device.with(|state| state.submissions.save_all_finished());
    }
    result
}

fn waited(device: &Device, result: vk::Result) -> vk::Result {
    if result == vk::Result::ERROR_DEVICE_LOST {
        device.with(|state| state.submissions.note_lost_device(&state.objects));
    }
    device.on_success(result, |state| state.submissions.save_all_finished())
}
