//! The layer's own buffers, which the host can read, and the commands that fill them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use ash::prelude::VkResult;
use ash::vk::{self, AccessFlags, MemoryPropertyFlags as Property, PipelineStageFlags as Stage};

use super::copies::Copies;
use crate::layer::vulkan::Driver;

/// Of all that exist.
static BYTES_IN_USE: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Staging {
    driver: Arc<Driver>,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    address: usize,
    size: u64,
}

impl Staging {
    pub fn bytes_in_use() -> u64 {
        BYTES_IN_USE.load(Ordering::Relaxed)
    }

    pub fn new(driver: &Arc<Driver>, size: u64) -> VkResult<Self> {
        let size = size.max(4);
        let calls = &driver.calls;
        BYTES_IN_USE.fetch_add(size, Ordering::Relaxed);
        let mut own = Self {
            driver: driver.clone(),
            buffer: vk::Buffer::null(),
            memory: vk::DeviceMemory::null(),
            address: 0,
            size,
        };
        // SAFETY: plain calls on a live device. Whatever has been made when one fails is freed by `drop`.
        unsafe {
            own.buffer = calls.create_buffer(
                &vk::BufferCreateInfo::default().size(size).usage(vk::BufferUsageFlags::TRANSFER_DST),
                None,
            )?;
            let needs = calls.get_buffer_memory_requirements(own.buffer);
            let with = |wanted: Property| {
                (0..)
                    .zip(driver.memory.memory_types_as_slice())
                    .find(|(index, it)| needs.memory_type_bits >> index & 1 == 1 && it.property_flags.contains(wanted))
            };
            let readable = Property::HOST_VISIBLE | Property::HOST_COHERENT;
            let (index, _) = with(readable | Property::HOST_CACHED)
                .or(with(readable))
                .ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?;
            own.memory = calls.allocate_memory(
                &vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index),
                None,
            )?;
            calls.bind_buffer_memory(own.buffer, own.memory, 0)?;
            own.address = calls.map_memory(own.memory, 0, vk::WHOLE_SIZE, Default::default())? as usize;
        }
        Ok(own)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: it stays mapped until it is dropped.
        unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size as usize) }
    }

    /// One that the device may be writing.
    pub fn word(&self, index: u64) -> &AtomicU32 {
        // SAFETY: it stays mapped until it is dropped, and the offset is aligned and within it.
        unsafe { AtomicU32::from_ptr((self.address + self.offset_of_word(index) as usize) as *mut u32) }
    }

    fn offset_of_word(&self, index: u64) -> u64 {
        index % (self.size / 4) * 4
    }

    /// Sets a word once all earlier commands have ended, and before any later one begins.
    pub fn add_mark(&self, commands: vk::CommandBuffer, index: u64, value: u32) {
        self.add_barrier(commands, &[]);
        // SAFETY: the command buffer is being recorded, outside of any render pass.
        unsafe { self.driver.calls.cmd_fill_buffer(commands, self.buffer, self.offset_of_word(index), 4, value) };
        self.add_barrier(commands, &[]);
    }

    pub(super) fn add_copies(&self, commands: vk::CommandBuffer, copies: &Copies) {
        let transition = |&(image, range, layout): &(vk::Image, vk::ImageSubresourceRange, vk::ImageLayout)| {
            vk::ImageMemoryBarrier::default()
                .image(image)
                .subresource_range(range)
                .old_layout(layout)
                .new_layout(vk::ImageLayout::TRANSFER_SRC_OPTIMAL)
                .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
                .src_access_mask(AccessFlags::MEMORY_WRITE)
                .dst_access_mask(AccessFlags::MEMORY_READ | AccessFlags::MEMORY_WRITE)
        };
        let there: Vec<_> = copies.transitions.iter().map(transition).collect();
        self.add_barrier(commands, &there);
        // SAFETY: each is within a live resource that can be copied from, in the layout given, and there is room for it here.
        unsafe {
            let calls = &self.driver.calls;
            for &(from, region) in &copies.buffers {
                calls.cmd_copy_buffer(commands, from, self.buffer, &[region]);
            }
            for &(from, layout, region) in &copies.images {
                calls.cmd_copy_image_to_buffer(commands, from, layout, self.buffer, &[region]);
            }
        }
        let back: Vec<_> = there.iter().map(|it| it.old_layout(it.new_layout).new_layout(it.old_layout)).collect();
        self.add_barrier(commands, &back);
    }

    fn add_barrier(&self, commands: vk::CommandBuffer, images: &[vk::ImageMemoryBarrier]) {
        let later = AccessFlags::MEMORY_READ | AccessFlags::MEMORY_WRITE | AccessFlags::HOST_READ;
        let all = [vk::MemoryBarrier::default().src_access_mask(AccessFlags::MEMORY_WRITE).dst_access_mask(later)];
        // SAFETY: the command buffer is being recorded, outside of any render pass.
        unsafe {
            self.driver.calls.cmd_pipeline_barrier(
                commands,
                Stage::ALL_COMMANDS,
                Stage::ALL_COMMANDS | Stage::HOST,
                Default::default(),
                &all,
                &[],
                images,
            )
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        BYTES_IN_USE.fetch_sub(self.size, Ordering::Relaxed);
        // SAFETY: every command buffer that uses it holds it, until the program resets or frees that. Null is allowed.
        unsafe {
            self.driver.calls.destroy_buffer(self.buffer, None);
            self.driver.calls.free_memory(self.memory, None);
        }
    }
}
