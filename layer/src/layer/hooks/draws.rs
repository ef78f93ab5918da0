//! Draws of every kind, and the work that is only counted.

use std::sync::Arc;

use ash::vk::{self, Buffer, CommandBuffer};

use crate::layer::capture::{Command, Invocation, LoggedDraw};
use crate::layer::commands::BoundState;
use crate::layer::device::Device;
use crate::layer::objects::Objects;
use crate::layer::support::Refusal;
use crate::spool::Counts;

/// The words of a draw's arguments.
const PLAIN: u32 = 4;
const INDEXED: u32 = 5;
const MESHES: u32 = 3;

hooks! { |device, next|
    [c"vkCmdDraw"]
    before draw(commands: CommandBuffer, vertices: u32, instances: u32, first: u32, first_instance: u32) {
        add_direct(device, commands, [vec![vertices, instances, first, first_instance]]);
    }

    [c"vkCmdDrawIndexed"]
    before draw_indexed(commands: CommandBuffer, indices: u32, instances: u32, first: u32, base: u32, first_instance: u32) {
        add_direct(device, commands, [vec![indices, instances, first, base, first_instance]]);
    }

    [c"vkCmdDrawMeshTasksEXT"]
    before draw_meshes(commands: CommandBuffer, x: u32, y: u32, z: u32) {
        add_direct(device, commands, [vec![x, y, z]]);
    }

    [c"vkCmdDrawMultiEXT"]
    before draw_several(commands: CommandBuffer, count: u32, all: *const vk::MultiDrawInfoEXT, instances: u32, first_instance: u32, stride: u32) {
        let each = (0..count as usize).map(|nth| all.byte_add(nth * stride as usize).read());
        add_direct(device, commands, each.map(|it| vec![it.vertex_count, instances, it.first_vertex, first_instance]));
    }

    [c"vkCmdDrawMultiIndexedEXT"]
    before draw_several_indexed(
        commands: CommandBuffer,
        count: u32,
        all: *const vk::MultiDrawIndexedInfoEXT,
        instances: u32,
        first_instance: u32,
        stride: u32,
        common_base: *const i32,
    ) {
        let words = |nth: usize| {
            let it = all.byte_add(nth * stride as usize);
            let base = if common_base.is_null() { (*it).vertex_offset } else { *common_base };
            vec![(*it).index_count, instances, (*it).first_index, base.cast_unsigned(), first_instance]
        };
        add_direct(device, commands, (0..count as usize).map(words));
    }

    [c"vkCmdDrawIndirect"]
    before draw_indirect(commands: CommandBuffer, buffer: Buffer, offset: u64, count: u32, stride: u32) {
        add_indirect(device, commands, (buffer, offset), PLAIN, [count, stride], None);
    }

    [c"vkCmdDrawIndexedIndirect"]
    before draw_indexed_indirect(commands: CommandBuffer, buffer: Buffer, offset: u64, count: u32, stride: u32) {
        add_indirect(device, commands, (buffer, offset), INDEXED, [count, stride], None);
    }

    [c"vkCmdDrawMeshTasksIndirectEXT"]
    before draw_meshes_indirect(commands: CommandBuffer, buffer: Buffer, offset: u64, count: u32, stride: u32) {
        add_indirect(device, commands, (buffer, offset), MESHES, [count, stride], None);
    }

    [c"vkCmdDrawIndirectCount", c"vkCmdDrawIndirectCountKHR"]
    before draw_counted(commands: CommandBuffer, buffer: Buffer, offset: u64, counts: Buffer, at: u64, most: u32, stride: u32) {
        add_indirect(device, commands, (buffer, offset), PLAIN, [most, stride], Some((counts, at)));
    }

    [c"vkCmdDrawIndexedIndirectCount", c"vkCmdDrawIndexedIndirectCountKHR"]
    before draw_indexed_counted(commands: CommandBuffer, buffer: Buffer, offset: u64, counts: Buffer, at: u64, most: u32, stride: u32) {
        add_indirect(device, commands, (buffer, offset), INDEXED, [most, stride], Some((counts, at)));
    }

    [c"vkCmdDrawMeshTasksIndirectCountEXT"]
    before draw_meshes_counted(commands: CommandBuffer, buffer: Buffer, offset: u64, counts: Buffer, at: u64, most: u32, stride: u32) {
        add_indirect(device, commands, (buffer, offset), MESHES, [most, stride], Some((counts, at)));
    }

    [c"vkCmdExecuteGeneratedCommandsEXT"]
    before execute_generated(commands: CommandBuffer, is_preprocessed: u32, info: usize) {
        add_unsupported(device, commands, "it runs generated commands");
    }

    [c"vkCmdDrawIndirectByteCountEXT"]
    before draw_fed_back(commands: CommandBuffer, instances: u32, first: u32, counter: Buffer, at: u64, offset: u32, stride: u32) {
        add_unsupported(device, commands, "it draws what transform feedback has counted");
    }

    [c"vkCmdBeginConditionalRenderingEXT"]
    before begin_condition(commands: CommandBuffer, info: usize) {
        set_obstacle(device, commands, IS_CONDITIONAL, true);
    }

    [c"vkCmdEndConditionalRenderingEXT"]
    before end_condition(commands: CommandBuffer) {
        set_obstacle(device, commands, IS_CONDITIONAL, false);
    }

    [c"vkCmdBeginTransformFeedbackEXT"]
    before begin_feedback(commands: CommandBuffer, first: u32, count: u32, counters: usize, offsets: usize) {
        set_obstacle(device, commands, FEEDS_BACK, true);
    }

    [c"vkCmdEndTransformFeedbackEXT"]
    before end_feedback(commands: CommandBuffer, first: u32, count: u32, counters: usize, offsets: usize) {
        set_obstacle(device, commands, FEEDS_BACK, false);
    }

    [c"vkCmdTraceRaysKHR"]
    before trace_rays(commands: CommandBuffer, generating: usize, missing: usize, hitting: usize, callable: usize, x: u32, y: u32, z: u32) {
        add_unsupported(device, commands, TRACES_RAYS);
    }

    [c"vkCmdTraceRaysIndirectKHR"]
    before trace_rays_indirect(commands: CommandBuffer, generating: usize, missing: usize, hitting: usize, callable: usize, address: u64) {
        add_unsupported(device, commands, TRACES_RAYS);
    }

    [c"vkCmdTraceRaysIndirect2KHR"]
    before trace_rays_indirect_2(commands: CommandBuffer, address: u64) {
        add_unsupported(device, commands, TRACES_RAYS);
    }
}

const TRACES_RAYS: &str = "it runs a ray-tracing pipeline";
const IS_CONDITIONAL: &str = "it is under conditional rendering";
const FEEDS_BACK: &str = "it writes transform feedback";

fn set_obstacle(device: &Device, commands: CommandBuffer, why: &'static str, is_on: bool) {
    device.record(commands, |recording, _| {
        for bound in [&mut recording.compute, &mut recording.graphics] {
            bound.obstacles.retain(|&own| own != why);
            bound.obstacles.extend(is_on.then_some(why));
        }
    });
}

fn logged(bound: &mut BoundState, counts: Result<Counts, Refusal>, words: u32, draw_index: u32) -> Command {
    Command::Draw(Arc::new(LoggedDraw {
        invocation: Invocation::new(bound, counts),
        is_indexed: words == INDEXED,
        draw_index,
    }))
}

fn add_direct(device: &Device, commands: CommandBuffer, draws: impl IntoIterator<Item = Vec<u32>>) {
    device.record(commands, |recording, _| {
        for (draw_index, words) in (0..).zip(draws) {
            let count = words.len() as u32;
            recording.log.push(logged(&mut recording.graphics, Ok(Counts::Direct(words)), count, draw_index));
        }
    });
}

fn add_indirect(
    device: &Device,
    commands: CommandBuffer,
    at: (Buffer, u64),
    words: u32,
    rows: [u32; 2],
    count: Option<(Buffer, u64)>,
) {
    device.record(commands, |recording, objects| {
        recording.log.push(logged(&mut recording.graphics, indirect(objects, at, words, rows, count), words, 0));
    });
}

fn add_unsupported(device: &Device, commands: CommandBuffer, why: &str) {
    device.record(commands, |recording, _| {
        recording.log.push(logged(&mut BoundState::default(), Err(why.to_owned()), 0, 0))
    });
}

/// Up to `most` rows of so many `words`, and perhaps a `count` of them.
pub(super) fn indirect(
    objects: &Objects,
    (buffer, offset): (Buffer, u64),
    words: u32,
    [most, stride]: [u32; 2],
    count: Option<(Buffer, u64)>,
) -> Result<Counts, Refusal> {
    const SPARSE: &str = "its counts are in a sparse buffer";
    let size = u64::from(most.saturating_sub(1)) * u64::from(stride) + 4 * u64::from(words);
    let count = count.map(|(buffer, offset)| objects.range(buffer, offset, 4).ok_or(SPARSE)).transpose()?;
    Ok(Counts::Indirect { range: objects.range(buffer, offset, size).ok_or(SPARSE)?, stride, most, count })
}
