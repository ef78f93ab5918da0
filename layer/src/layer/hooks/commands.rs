//! The life of command buffers, their debug labels, and dispatches.

use std::sync::Arc;

use ash::vk::{self, CommandBuffer};

use super::Allocator;
use super::draws::indirect;
use crate::layer::capture::{Command, Dispatch, Invocation, Progress};
use crate::layer::device::{Device, State};
use crate::layer::objects::Objects;
use crate::layer::session;
use crate::layer::support::Refusal;
use crate::layer::vulkan::slice;
use crate::spool::Counts;

hooks! { |device, next|
    [c"vkAllocateCommandBuffers"]
    fn allocate(handle: vk::Device, info: &vk::CommandBufferAllocateInfo, made: *mut CommandBuffer) -> vk::Result {
        device.on_success(next(handle, info, made), |state| {
            state.pools.entry(info.command_pool).or_default().extend(slice(made, info.command_buffer_count))
        })
    }

    [c"vkFreeCommandBuffers"]
    fn free(handle: vk::Device, pool: vk::CommandPool, count: u32, all: *const CommandBuffer) {
        let freed = slice(all, count);
        device.with(|state| state.pools.entry(pool).or_default().retain(|own| !freed.contains(own)));
        forgetting(device, freed, || next(handle, pool, count, all))
    }

    [c"vkResetCommandPool"]
    fn reset_pool(handle: vk::Device, pool: vk::CommandPool, flags: u32) -> vk::Result {
        let all = device.with(|state| state.pools.get(&pool).cloned()).flatten();
        forgetting(device, &all.unwrap_or_default(), || next(handle, pool, flags))
    }

    [c"vkDestroyCommandPool"]
    fn destroy_pool(handle: vk::Device, pool: vk::CommandPool, allocator: Allocator) {
        let all = device.with(|state| state.pools.remove(&pool)).flatten();
        forgetting(device, &all.unwrap_or_default(), || next(handle, pool, allocator))
    }

    [c"vkResetCommandBuffer"]
    fn reset(commands: CommandBuffer, flags: u32) -> vk::Result {
        forgetting(device, &[commands], || next(commands, flags))
    }

    [c"vkBeginCommandBuffer"]
    fn begin(commands: CommandBuffer, info: *const vk::CommandBufferBeginInfo) -> vk::Result {
        forgetting(device, &[commands], || next(commands, info))
    }

    [c"vkCmdDispatch"]
    fn dispatch(commands: CommandBuffer, x: u32, y: u32, z: u32) {
        around(device, commands, |_| Ok(Counts::Direct(vec![x, y, z])), || next(commands, x, y, z))
    }

    [c"vkCmdDispatchBase", c"vkCmdDispatchBaseKHR"]
    fn dispatch_from(commands: CommandBuffer, from_x: u32, from_y: u32, from_z: u32, x: u32, y: u32, z: u32) {
        let counts = ([from_x, from_y, from_z] == [0; 3]).then(|| Counts::Direct(vec![x, y, z]));
        let counts = counts.ok_or_else(|| "its workgroups do not start at 0".to_owned());
        around(device, commands, |_| counts, || next(commands, from_x, from_y, from_z, x, y, z))
    }

    [c"vkCmdDispatchIndirect"]
    fn dispatch_indirect(commands: CommandBuffer, buffer: vk::Buffer, offset: u64) {
        around(device, commands, |objects| indirect(objects, (buffer, offset), 3, [1, 0], None), || next(commands, buffer, offset))
    }

    [c"vkCmdExecuteCommands"]
    before execute(commands: CommandBuffer, count: u32, secondaries: *const CommandBuffer) {
        device.with(|state| {
            let theirs = slice(secondaries, count).iter().filter_map(|secondary| state.recordings.get(secondary));
            let theirs: Vec<_> = theirs.flat_map(|recording| recording.log.clone()).collect();
            state.recordings.entry(commands).or_default().log.extend(theirs);
        });
    }

    [c"vkCmdBeginDebugUtilsLabelEXT"]
    before begin_label(commands: CommandBuffer, label: &vk::DebugUtilsLabelEXT) {
        let name = label.label_name_as_c_str().unwrap_or_default().to_string_lossy();
        device.record(commands, |recording, _| recording.log.push(Command::BeginLabel(name.into())));
    }

    [c"vkCmdEndDebugUtilsLabelEXT"]
    before end_label(commands: CommandBuffer) {
        device.record(commands, |recording, _| recording.log.push(Command::EndLabel));
    }
}

/// They are forgotten before the driver can give their handles out again, and their copies are freed after it has let go.
fn forgetting<T>(device: &Device, all: &[CommandBuffer], call: impl FnOnce() -> T) -> T {
    let _recordings: Option<Vec<_>> =
        device.with(|state| all.iter().filter_map(|commands| state.recordings.remove(commands)).collect());
    call()
}

fn around(
    device: &Device,
    commands: CommandBuffer,
    counts: impl FnOnce(&Objects) -> Result<Counts, Refusal>,
    dispatch: impl FnOnce(),
) {
    let begun = device.with(|State { objects, recordings, submissions, .. }| {
        let recording = recordings.entry(commands).or_default();
        let invocation = Invocation::new(&mut recording.compute, counts(objects));
        let begun = Arc::new(Dispatch::new(
            invocation,
            (&device.driver, objects),
            &mut recording.chosen,
            &mut submissions.progress_words,
        ));
        // First, so that the copies' buffer lives as long as any command that names it.
        recording.log.push(Command::Dispatch(begun.clone()));
        begun.add_commands(commands, Progress::Running);
        begun
    });
    dispatch();
    session::guarded(|| begun.map(|begun| begun.add_commands(commands, Progress::Finished)));
}
