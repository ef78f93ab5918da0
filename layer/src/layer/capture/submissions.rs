//! Dispatches from their submission until they have ended and are saved.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ash::vk;

use super::dispatch::{Dispatch, Progress, Recording};
use super::quota::{count, refuse_if_wanted, take};
use super::save::Execution;
use super::staging::Staging;
use crate::layer::session;
use crate::layer::vulkan::Driver;
use crate::spool::{self, CAPTURE, DATA};

/// The layer's fence comes a moment after the program's own. The program's other threads wait meanwhile.
const FENCE_PATIENCE_NS: u64 = 20_000_000;

/// Those of one device.
pub(crate) struct Submissions {
    pub driver: Arc<Driver>,
    pub progress_words: Option<Arc<Staging>>,
    /// Those not yet seen to have finished, in order.
    pub(super) running: VecDeque<Execution>,
    pub(super) latest: Option<Execution>,
    taken: Vec<Taken>,
    /// The one that was running at the last look, and since when.
    pub(super) watched: Option<(u64, Instant)>,
    /// Those that have been saved as in flight.
    pub(super) unfinished: Vec<Execution>,
    pub(super) is_lost: bool,
}

struct Taken {
    execution: Execution,
    /// One for each submission that fills its copies. None is there while that submission is being made.
    fences: Vec<Arc<Fence>>,
    submissions: usize,
    is_saved: bool,
}

struct Fence(Arc<Driver>, vk::Fence);

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: it has been signalled, or else its device is idle or lost.
        unsafe { self.0.calls.destroy_fence(self.1, None) }
    }
}

impl Submissions {
    pub fn new(driver: Arc<Driver>) -> Self {
        Self {
            driver,
            progress_words: None,
            running: VecDeque::new(),
            latest: None,
            taken: Vec::new(),
            watched: None,
            unfinished: Vec::new(),
            is_lost: false,
        }
    }

    /// Before `all` are submitted. Gives those whose copies are awaited.
    pub fn begin<'a>(&mut self, all: impl Iterator<Item = &'a Recording>) -> Vec<Arc<Dispatch>> {
        self.save_all_finished();
        // If the device is lost from here on, work that has already ended is not the cause.
        self.latest = None;
        let mut awaited: Vec<Arc<Dispatch>> = Vec::new();
        for dispatch in all.flat_map(|recording| &recording.dispatches) {
            session::note_unsaved_work();
            dispatch.forget_progress();
            let execution = Execution { dispatch: dispatch.clone(), order: count(dispatch) };
            let is_unsaved = |taken: &&mut Taken| Arc::ptr_eq(&taken.execution.dispatch, dispatch) && !taken.is_saved;
            let is_awaited = match self.taken.iter_mut().find(is_unsaved) {
                // It has one set of copies, which are then those of the later run.
                Some(earlier) => {
                    refuse_if_wanted(dispatch, "it was submitted again before it had ended");
                    let is_new = !awaited.iter().any(|known| Arc::ptr_eq(known, dispatch));
                    earlier.submissions += usize::from(is_new);
                    is_new
                }
                None if take(dispatch) => {
                    self.taken.push(Taken {
                        execution: execution.clone(),
                        fences: Vec::new(),
                        submissions: 1,
                        is_saved: false,
                    });
                    true
                }
                None => false,
            };
            awaited.extend(is_awaited.then(|| dispatch.clone()));
            self.running.push_back(execution.clone());
            self.latest = Some(execution);
        }
        awaited
    }

    /// After they have been submitted to `queue`, which the program still holds for this thread.
    pub fn end(&mut self, queue: vk::Queue, awaited: &[Arc<Dispatch>]) {
        let driver = &self.driver;
        // SAFETY: an empty submission only signals its fence, after all that came before it.
        let fence = unsafe {
            driver.calls.create_fence(&Default::default(), None).and_then(|handle| {
                let fence = Arc::new(Fence(driver.clone(), handle));
                driver.calls.queue_submit(queue, &[], handle).map(|()| fence)
            })
        };
        let Ok(fence) = fence else { return };
        let is_awaited = |taken: &&mut Taken| {
            taken.fences.len() < taken.submissions
                && awaited.iter().any(|dispatch| Arc::ptr_eq(dispatch, &taken.execution.dispatch))
        };
        self.taken.iter_mut().filter(is_awaited).for_each(|taken| taken.fences.push(fence.clone()));
    }

    /// Those whose fences have not come are saved too.
    pub fn save_all_finished(&mut self) {
        self.collect(true);
        self.save_finished_without_fences();
    }

    /// Saves those that have ended. `may_wait` allows a moment for the fence of a submission that has.
    pub(super) fn collect(&mut self, may_wait: bool) {
        let driver = &self.driver;
        while self.running.pop_front_if(|first| first.dispatch.progress() == Progress::Finished).is_some() {}
        if self.is_lost {
            return;
        }
        for execution in self.unfinished.extract_if(.., |execution| execution.dispatch.progress() == Progress::Finished)
        {
            [CAPTURE, DATA]
                .iter()
                .for_each(|ending| session::current().remove(&format!("{}.{ending}", execution.order)));
        }
        // While other work runs, the fence may be far off.
        let mut patience = if may_wait && self.running.is_empty() { FENCE_PATIENCE_NS } else { 0 };
        let has_ended = |taken: &mut Taken| {
            let fences: Vec<vk::Fence> = taken.fences.iter().map(|fence| fence.1).collect();
            let is_due = fences.len() == taken.submissions
                && (taken.is_saved || taken.execution.dispatch.progress() == Progress::Finished);
            // SAFETY: they are the layer's own, and have been submitted.
            is_due
                && unsafe { driver.calls.wait_for_fences(&fences, true, patience) }
                    .inspect_err(|_| patience = 0)
                    .is_ok()
        };
        self.taken.extract_if(.., has_ended).for_each(|mut taken| taken.save(driver));
    }

    /// They stay listed, since their fences cannot be destroyed yet.
    pub fn save_finished_without_fences(&mut self) {
        let Self { driver, taken, unfinished, is_lost, .. } = self;
        // A lost device may go on to the mark after a dispatch, but what that wrote is no expectation.
        let was_lost = |order| *is_lost && unfinished.iter().any(|execution| execution.order == order);
        let has_ended = |taken: &&mut Taken| {
            taken.submissions == 1
                && taken.execution.dispatch.progress() == Progress::Finished
                && !was_lost(taken.execution.order)
        };
        taken.iter_mut().filter(has_ended).for_each(|taken| taken.save(driver));
        self.unfinished.retain(|execution| {
            !self.taken.iter().any(|taken| taken.is_saved && taken.execution.order == execution.order)
        });
    }
}

impl Taken {
    fn save(&mut self, driver: &Driver) {
        if let Some(Ok(staging)) =
            self.execution.dispatch.copies.as_ref().filter(|_| !std::mem::replace(&mut self.is_saved, true))
        {
            self.execution.save(driver, spool::State::Finished, staging.bytes());
        }
    }
}
