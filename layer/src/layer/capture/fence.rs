//! The layer's own fences.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use crate::layer::vulkan::Driver;

pub(crate) struct Fence(Arc<Driver>, vk::Fence);

impl Fence {
    /// One that is signalled after all that has been submitted to `queue`, which the program must hold for this thread.
    pub(super) fn after(driver: &Arc<Driver>, queue: vk::Queue) -> Option<Arc<Self>> {
        // SAFETY: an empty submission only signals its fence.
        unsafe {
            let fence = Arc::new(Self(driver.clone(), driver.calls.create_fence(&Default::default(), None).ok()?));
            driver.calls.queue_submit(queue, &[], fence.1).ok().map(|()| fence)
        }
    }

    pub fn comes_within(&self, patience: Duration) -> bool {
        // SAFETY: it has been submitted.
        unsafe { self.0.calls.wait_for_fences(&[self.1], true, patience.as_nanos() as u64) }.is_ok()
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: it has been signalled, or else its device is idle or lost.
        unsafe { self.0.calls.destroy_fence(self.1, None) }
    }
}
