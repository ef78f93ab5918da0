//! Two command buffers of the layer's own, which copy resources before and after one batch of a submission.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use super::copies::Copies;
use super::dispatch::{Progress, room_for};
use super::fence::Fence;
use super::save::{capture_of, save};
use super::staging::Staging;
use crate::layer::objects::Objects;
use crate::layer::support::Refusal;
use crate::layer::vulkan::{Driver, key_of};
use crate::spool::{Capture, Operation, State};

/// The first word of the copies' buffer marks their progress.
pub(super) const MARK_BYTES: u64 = 4;

pub(super) struct Snapshot {
    pub description: Capture,
    pub commands: [vk::CommandBuffer; 2],
    /// Absent until it has been submitted.
    pub fence: Option<Arc<Fence>>,
    pub made: Instant,
    saved_as: Option<State>,
    driver: Arc<Driver>,
    pool: vk::CommandPool,
    staging: Staging,
}

impl Snapshot {
    /// The copies take `bytes` in all, and are for a queue of `family`.
    pub fn new(
        (driver, objects): (&Arc<Driver>, &Objects),
        family: u32,
        operations: Vec<Operation>,
        (copies, bytes): ([Copies; 2], u64),
    ) -> Result<Self, Refusal> {
        let mut own = Self {
            description: capture_of(operations, &copies[0], &copies[1], driver, objects),
            commands: Default::default(),
            fence: None,
            made: Instant::now(),
            saved_as: None,
            driver: driver.clone(),
            pool: vk::CommandPool::null(),
            staging: room_for(driver, bytes)?,
        };
        own.staging.word(0).store(Progress::Waiting as u32, SeqCst);
        own.record(family, &copies).map(|()| own).map_err(|error| format!("its copies cannot be recorded: {error}"))
    }

    fn record(&mut self, family: u32, copies: &[Copies; 2]) -> VkResult<()> {
        let calls = &self.driver.calls;
        // SAFETY: plain calls on a live device. The loader sets a command buffer's first word only for the program's own.
        unsafe {
            self.pool =
                calls.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None)?;
            let made = calls.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(2),
            )?;
            for (nth, progress) in [Progress::Running, Progress::Finished].into_iter().enumerate() {
                *(made[nth].as_raw() as *mut usize) = key_of(calls.handle());
                calls.begin_command_buffer(made[nth], &Default::default())?;
                self.staging.add_copies(made[nth], &copies[nth]);
                self.staging.add_mark(made[nth], 0, progress as u32);
                calls.end_command_buffer(made[nth])?;
                self.commands[nth] = made[nth];
            }
        }
        Ok(())
    }

    pub fn progress(&self) -> Progress {
        Progress::in_word(&self.staging, 0)
    }

    pub fn save_as(&mut self, state: State) {
        if self.saved_as.replace(state) != Some(state) {
            save(&self.description, state, self.staging.bytes());
        }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        // SAFETY: its commands have run or were never submitted, or else its device is idle or lost. Null is allowed.
        unsafe { self.driver.calls.destroy_command_pool(self.pool, None) }
    }
}
