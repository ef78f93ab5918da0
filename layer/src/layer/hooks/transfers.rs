//! Copies, blits, resolves and clears outside of render passes.

use ash::vk::{self, Buffer, CommandBuffer, Image};

use crate::layer::device::Device;
use crate::layer::objects::Objects;
use crate::layer::vulkan::{Block, slice};
use crate::spool::{ClearValue, TexelBox, Work};

// The first and the second version of each command's regions have the same fields.

macro_rules! byte_copies {
    ($device:expr, $commands:expr, $from:expr, $to:expr, $regions:expr) => {
        add($device, $commands, "copy", $regions, |objects, it| {
            let (from, to) =
                (objects.range($from, it.src_offset, it.size)?, objects.range($to, it.dst_offset, it.size)?);
            Some(Work::CopyBytes { from, to })
        })
    };
}

macro_rules! texel_copies {
    ($device:expr, $commands:expr, $name:literal, $from:expr, $to:expr, $regions:expr, $work:expr) => {
        add($device, $commands, $name, $regions, |objects, it| {
            let from = texel_box(objects, $from, it.src_subresource, corners(it.src_offset, it.extent))?;
            Some($work(from, texel_box(objects, $to, it.dst_subresource, corners(it.dst_offset, it.extent))?))
        })
    };
}

macro_rules! blits {
    ($device:expr, $commands:expr, $from:expr, $to:expr, $regions:expr, $filter:expr) => {
        add($device, $commands, "blit", $regions, |objects, it| {
            let from = texel_box(objects, $from, it.src_subresource, it.src_offsets)?;
            let to = texel_box(objects, $to, it.dst_subresource, it.dst_offsets)?;
            Some(Work::Blit { from, to, is_linear: $filter == vk::Filter::LINEAR })
        })
    };
}

macro_rules! buffer_and_image {
    ($device:expr, $commands:expr, $buffer:expr, $image:expr, $regions:expr, $is_upload:literal) => {
        add($device, $commands, "copy", $regions, |objects, it| {
            let texels = texel_box(objects, $image, it.image_subresource, corners(it.image_offset, it.image_extent))?;
            let pitch = [it.buffer_row_length, it.buffer_image_height];
            with_buffer(objects, ($buffer, it.buffer_offset), pitch, texels, $is_upload)
        })
    };
}

hooks! { |device, next|
    [c"vkCmdCopyBuffer"]
    before copy_buffer(commands: CommandBuffer, from: Buffer, to: Buffer, count: u32, all: *const vk::BufferCopy) {
        byte_copies!(device, commands, from, to, slice(all, count));
    }

    [c"vkCmdCopyBuffer2", c"vkCmdCopyBuffer2KHR"]
    before copy_buffer_2(commands: CommandBuffer, info: &vk::CopyBufferInfo2) {
        byte_copies!(device, commands, info.src_buffer, info.dst_buffer, slice(info.p_regions, info.region_count));
    }

    [c"vkCmdUpdateBuffer"]
    before update_buffer(commands: CommandBuffer, to: Buffer, offset: u64, size: u64, bytes: *const u8) {
        set_bytes(device, commands, (to, offset, size), slice(bytes, size as u32));
    }

    [c"vkCmdFillBuffer"]
    before fill_buffer(commands: CommandBuffer, to: Buffer, offset: u64, size: u64, word: u32) {
        set_bytes(device, commands, (to, offset, size), &word.to_le_bytes());
    }

    [c"vkCmdCopyQueryPoolResults"]
    before copy_queries(commands: CommandBuffer, pool: u64, first: u32, count: u32, to: Buffer, offset: u64, stride: u64, flags: u32) {
        let size = (u64::from(count) * stride).max(4);
        add(device, commands, "copy", &[()], |objects, ()| {
            Some(Work::Unsupported { why: "it copies the results of queries".to_owned(), to: objects.range(to, offset, size) })
        });
    }

    [c"vkCmdCopyImage"]
    before copy_image(commands: CommandBuffer, from: Image, from_layout: u32, to: Image, to_layout: u32, count: u32, all: *const vk::ImageCopy) {
        texel_copies!(device, commands, "copy", from, to, slice(all, count), copy_of);
    }

    [c"vkCmdCopyImage2", c"vkCmdCopyImage2KHR"]
    before copy_image_2(commands: CommandBuffer, info: &vk::CopyImageInfo2) {
        texel_copies!(device, commands, "copy", info.src_image, info.dst_image, slice(info.p_regions, info.region_count), copy_of);
    }

    [c"vkCmdResolveImage"]
    before resolve(commands: CommandBuffer, from: Image, from_layout: u32, to: Image, to_layout: u32, count: u32, all: *const vk::ImageResolve) {
        texel_copies!(device, commands, "resolve", from, to, slice(all, count), resolve_of);
    }

    [c"vkCmdResolveImage2", c"vkCmdResolveImage2KHR"]
    before resolve_2(commands: CommandBuffer, info: &vk::ResolveImageInfo2) {
        texel_copies!(device, commands, "resolve", info.src_image, info.dst_image, slice(info.p_regions, info.region_count), resolve_of);
    }

    [c"vkCmdBlitImage"]
    before blit(
        commands: CommandBuffer,
        from: Image,
        from_layout: u32,
        to: Image,
        to_layout: u32,
        count: u32,
        all: *const vk::ImageBlit,
        filter: vk::Filter,
    ) {
        blits!(device, commands, from, to, slice(all, count), filter);
    }

    [c"vkCmdBlitImage2", c"vkCmdBlitImage2KHR"]
    before blit_2(commands: CommandBuffer, info: &vk::BlitImageInfo2) {
        blits!(device, commands, info.src_image, info.dst_image, slice(info.p_regions, info.region_count), info.filter);
    }

    [c"vkCmdCopyBufferToImage"]
    before upload(commands: CommandBuffer, from: Buffer, to: Image, layout: u32, count: u32, all: *const vk::BufferImageCopy) {
        buffer_and_image!(device, commands, from, to, slice(all, count), true);
    }

    [c"vkCmdCopyBufferToImage2", c"vkCmdCopyBufferToImage2KHR"]
    before upload_2(commands: CommandBuffer, info: &vk::CopyBufferToImageInfo2) {
        buffer_and_image!(device, commands, info.src_buffer, info.dst_image, slice(info.p_regions, info.region_count), true);
    }

    [c"vkCmdCopyImageToBuffer"]
    before download(commands: CommandBuffer, from: Image, layout: u32, to: Buffer, count: u32, all: *const vk::BufferImageCopy) {
        buffer_and_image!(device, commands, to, from, slice(all, count), false);
    }

    [c"vkCmdCopyImageToBuffer2", c"vkCmdCopyImageToBuffer2KHR"]
    before download_2(commands: CommandBuffer, info: &vk::CopyImageToBufferInfo2) {
        buffer_and_image!(device, commands, info.dst_buffer, info.src_image, slice(info.p_regions, info.region_count), false);
    }

    [c"vkCmdClearColorImage"]
    before clear_color(commands: CommandBuffer, image: Image, layout: u32, value: &ClearValue, count: u32, all: *const vk::ImageSubresourceRange) {
        clear(device, commands, image, *value, slice(all, count));
    }

    [c"vkCmdClearDepthStencilImage"]
    before clear_depth(commands: CommandBuffer, image: Image, layout: u32, value: &[u32; 2], count: u32, all: *const vk::ImageSubresourceRange) {
        clear(device, commands, image, [value[0], value[1], 0, 0], slice(all, count));
    }
}

fn add<T>(
    device: &Device,
    commands: CommandBuffer,
    name: &'static str,
    regions: &[T],
    work: impl Fn(&Objects, &T) -> Option<Work>,
) {
    device.record(commands, |recording, objects| {
        regions.iter().for_each(|region| recording.add(name, work(objects, region)))
    });
}

fn set_bytes(device: &Device, commands: CommandBuffer, (to, offset, size): (Buffer, u64, u64), pattern: &[u8]) {
    add(device, commands, "fill", &[()], |objects, ()| {
        // A fill to the end of a buffer leaves out a last part of a word.
        let to = objects.range(to, offset, size)?;
        Some(Work::SetBytes { pattern: pattern.to_vec(), to: to.part(0, to.size / 4 * 4) })
    });
}

fn clear(
    device: &Device,
    commands: CommandBuffer,
    image: Image,
    value: ClearValue,
    ranges: &[vk::ImageSubresourceRange],
) {
    add(device, commands, "clear", ranges, |objects, &range| {
        Some(Work::Clear { view: objects.part(image, range)?, area: None, value })
    });
}

fn corners(origin: vk::Offset3D, vk::Extent3D { width, height, depth }: vk::Extent3D) -> [vk::Offset3D; 2] {
    let vk::Offset3D { x, y, z } = origin;
    [origin, vk::Offset3D { x: x + width.cast_signed(), y: y + height.cast_signed(), z: z + depth.cast_signed() }]
}

fn texel_box(
    objects: &Objects,
    image: Image,
    layers: vk::ImageSubresourceLayers,
    corners: [vk::Offset3D; 2],
) -> Option<TexelBox> {
    let vk::ImageSubresourceLayers { aspect_mask, mip_level, base_array_layer, layer_count } = layers;
    let range = vk::ImageSubresourceRange {
        aspect_mask,
        base_mip_level: mip_level,
        level_count: 1,
        base_array_layer,
        layer_count,
    };
    Some(TexelBox { view: objects.part(image, range)?, corners: corners.map(|it| [it.x, it.y, it.z]) })
}

fn copy_of(from: TexelBox, to: TexelBox) -> Work {
    Work::CopyTexels { from, to }
}

fn resolve_of(from: TexelBox, to: TexelBox) -> Work {
    let ([x, y, _], [width, height, _]) = (to.origin(), to.size());
    match from.origin() == to.origin() {
        true => Work::Resolve { from: from.view, to: to.view, area: [x, y, width, height] },
        false => Work::Unsupported { why: "a case cannot have a resolve that moves texels".to_owned(), to: None },
    }
}

/// A `pitch` of 0 is that of the texels themselves.
fn with_buffer(
    objects: &Objects,
    (buffer, offset): (Buffer, u64),
    pitch: [u32; 2],
    texels: TexelBox,
    is_upload: bool,
) -> Option<Work> {
    let size = texels.size();
    let pitch = [0, 1].map(|axis| pitch[axis].max(size[axis]));
    let block = Block::of(texels.view.format, texels.view.aspects == vk::ImageAspectFlags::STENCIL.as_raw())?;
    let bytes = block.bytes_of([pitch[0], pitch[1], size[2] * texels.view.layers.len() as u32]);
    let range = objects.range(buffer, offset, bytes)?;
    Some(match is_upload {
        true => Work::Upload { from: range, pitch, to: texels },
        false => Work::Unsupported {
            why: "it copies an image to a buffer that later work reads".to_owned(),
            to: Some(range),
        },
    })
}
