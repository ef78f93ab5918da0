//! Work from its submission until it has ended and is saved.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;

use super::batch;
use super::copies::Copies;
use super::dispatch::{Dispatch, InPlace, Progress};
use super::fence::Fence;
use super::log::Command;
use super::needs::{Extent, Needs};
use super::save::{capture_of, save};
use super::snapshot::{MARK_BYTES, Snapshot};
use super::staging::Staging;
use crate::layer::objects::Objects;
use crate::layer::session;
use crate::layer::support::Refusal;
use crate::layer::vulkan::Driver;
use crate::spool::{CAPTURE, Capture, DATA, Operation, Range, State};

/// The layer's fence comes a moment after the program's own. The program's other threads wait meanwhile.
const FENCE_PATIENCE: Duration = Duration::from_millis(20);
/// For a batch that is captured, and for other queues before it. Either may wait for what the program submits next.
const BATCH_PATIENCE: Duration = Duration::from_secs(2);

/// Those of one device.
pub(crate) struct Submissions {
    pub driver: Arc<Driver>,
    pub progress_words: Option<Arc<Staging>>,
    pub queues: HashMap<vk::Queue, Queue>,
    /// The dispatches not yet seen to have finished, in order.
    pub(super) running: VecDeque<Execution>,
    pub(super) latest: Option<Execution>,
    pub(super) taken: Vec<Taken>,
    pub(super) snapshots: Vec<Snapshot>,
    /// The dispatch that was running at the last look, and since when.
    pub(super) watched: Option<(u64, Instant)>,
    /// Those that have been saved as in flight.
    pub(super) unfinished: Vec<Execution>,
    pub(super) is_lost: bool,
}

#[derive(Default)]
pub(crate) struct Queue {
    pub family: u32,
    /// On a device with several queues, one for each submission that may not have ended.
    pending: VecDeque<Arc<Fence>>,
}

/// The commands that run between one set of semaphores and the next.
pub(crate) struct Batch<'a> {
    pub commands: Vec<&'a Command>,
    /// Whether command buffers can be added to it.
    pub is_extensible: bool,
}

/// One submission of a dispatch.
#[derive(Clone)]
pub(super) struct Execution {
    pub dispatch: Arc<Dispatch>,
    pub order: u64,
}

/// One whose copies are in its own command buffer.
pub(super) struct Taken {
    pub execution: Execution,
    pub description: Capture,
    /// One for each submission that fills its copies. None is there while that submission is being made.
    fences: Vec<Arc<Fence>>,
    submissions: usize,
    is_saved: bool,
}

impl Submissions {
    pub fn new(driver: Arc<Driver>) -> Self {
        let (progress_words, queues, running, latest, taken, snapshots, watched, unfinished) = Default::default();
        Self { driver, progress_words, queues, running, latest, taken, snapshots, watched, unfinished, is_lost: false }
    }

    /// Before `batches` are submitted to `queue`. Gives, for each, any command buffers that are to go before it and after it.
    pub fn begin(
        &mut self,
        queue: vk::Queue,
        batches: &[Batch],
        objects: &mut Objects,
    ) -> Vec<Option<[vk::CommandBuffer; 2]>> {
        self.save_all_finished();
        // If the device is lost from here on, work that has already ended is not the cause.
        self.latest = None;
        let each = |batch: &Batch| {
            let first_order = batch::count(&batch.commands, objects);
            for (order, command) in (first_order..).zip(&batch.commands) {
                if let Command::Dispatch(dispatch) = command {
                    self.add_dispatch(Execution { dispatch: dispatch.clone(), order }, objects);
                }
            }
            let needs = what_is_wanted(batch, first_order, objects);
            let mut end = MARK_BYTES;
            let before = Copies::of(&needs.before, objects, &mut end);
            batch::follow_layouts(&batch.commands, self.queues.get(&queue).map(|own| own.family), objects);
            let after = Copies::of(&without_aliased_images(needs.after, objects), objects, &mut end);
            (!needs.operations.is_empty())
                .then(|| self.add_snapshot((queue, batch), needs.operations, ([before, after], end), objects))?
        };
        batches.iter().map(each).collect()
    }

    fn add_snapshot(
        &mut self,
        (queue, batch): (vk::Queue, &Batch),
        operations: Vec<Operation>,
        copies: ([Copies; 2], u64),
        objects: &Objects,
    ) -> Option<[vk::CommandBuffer; 2]> {
        let chosen: Vec<String> = operations.iter().filter(|it| it.is_chosen).map(|it| it.name.clone()).collect();
        let (bytes, changes_layouts) = (copies.1, copies.0.iter().any(|it| !it.transitions.is_empty()));
        let snapshot = match self.queues.get(&queue).filter(|_| batch.is_extensible) {
            None => Err(Refusal::from("its submission is protected, or for a group of devices")),
            Some(_) if changes_layouts && !self.others_come_to_rest(queue) => {
                Err("another queue may be reading its images".into())
            }
            Some(own) => Snapshot::new((&self.driver, objects), own.family, operations, copies),
        };
        session::current().tally(|tally| match &snapshot {
            Ok(_) => {
                (tally.taken_bytes, tally.summary.taken) =
                    (tally.taken_bytes + bytes, tally.summary.taken + chosen.len() as u64)
            }
            Err(why) => chosen.iter().for_each(|name| tally.refuse(name, why)),
        });
        session::note_unsaved_work();
        self.snapshots.push(snapshot.ok()?);
        self.snapshots.last().map(|snapshot| snapshot.commands)
    }

    fn others_come_to_rest(&self, queue: vk::Queue) -> bool {
        let others = self.queues.iter().filter(|(other, _)| **other != queue);
        others.filter_map(|(_, other)| other.pending.back()).all(|fence| fence.comes_within(BATCH_PATIENCE))
    }

    fn add_dispatch(&mut self, execution: Execution, objects: &Objects) {
        let dispatch = &execution.dispatch;
        session::note_unsaved_work();
        dispatch.forget_progress();
        let is_unsaved = |taken: &&mut Taken| Arc::ptr_eq(&taken.execution.dispatch, dispatch) && !taken.is_saved;
        match (self.taken.iter_mut().find(is_unsaved), &dispatch.copies) {
            // It has one set of copies, which are then those of the later run.
            (Some(earlier), _) => {
                refuse_if_wanted(dispatch, "it was submitted again before it had ended");
                earlier.submissions = earlier.fences.len() + 1;
            }
            (None, Some(Err(why))) => refuse_if_wanted(dispatch, why),
            (None, Some(Ok(InPlace { operation, before, after, staging })))
                if take(dispatch, staging.bytes().len() as u64) =>
            {
                let operations = vec![Operation { order: execution.order, ..operation.clone() }];
                let description = capture_of(operations, before, after, &self.driver, objects);
                self.taken.push(Taken {
                    execution: execution.clone(),
                    description,
                    fences: Vec::new(),
                    submissions: 1,
                    is_saved: false,
                });
            }
            (None, _) => {}
        }
        self.running.push_back(execution.clone());
        self.latest = Some(execution);
    }

    /// After they have been submitted to `queue`, which the program still holds for this thread. If a batch is being copied, it
    /// gives a way to wait for that. The program may then destroy what the layer reads and its own commands do not.
    pub fn end(&mut self, queue: vk::Queue) -> Option<impl FnOnce() + use<>> {
        let is_awaited = |taken: &Taken| taken.fences.len() < taken.submissions;
        let is_copying = self.snapshots.iter().any(|snapshot| snapshot.fence.is_none());
        let has_others = self.queues.len() > 1;
        let fence = (is_copying || has_others || self.taken.iter().any(is_awaited))
            .then(|| Fence::after(&self.driver, queue))??;
        self.taken.iter_mut().filter(|taken| is_awaited(taken)).for_each(|taken| taken.fences.push(fence.clone()));
        self.snapshots.iter_mut().for_each(|snapshot| _ = snapshot.fence.get_or_insert_with(|| fence.clone()));
        if let Some(Queue { pending, .. }) = self.queues.get_mut(&queue).filter(|_| has_others) {
            while pending.pop_front_if(|first| first.comes_within(Duration::ZERO)).is_some() {}
            pending.push_back(fence.clone());
        }
        is_copying.then_some(move || _ = fence.comes_within(BATCH_PATIENCE))
    }

    /// Those whose fences have not come are saved too.
    pub fn save_all_finished(&mut self) {
        self.collect(true);
        self.save_finished_without_fences();
    }

    /// Saves those that have ended. `may_wait` allows a moment for the fence of a submission that has.
    pub(super) fn collect(&mut self, may_wait: bool) {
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
        let mut patience = if may_wait && self.running.is_empty() { FENCE_PATIENCE } else { Duration::ZERO };
        let has_ended = |taken: &mut Taken| {
            let is_due = taken.fences.len() == taken.submissions
                && (taken.is_saved || taken.execution.dispatch.progress() == Progress::Finished);
            let has_come = is_due && taken.fences.iter().all(|fence| fence.comes_within(patience));
            patience = if is_due && !has_come { Duration::ZERO } else { patience };
            has_come
        };
        self.taken.extract_if(.., has_ended).for_each(|mut taken| taken.save());
        let has_ended =
            |snapshot: &mut Snapshot| snapshot.fence.as_ref().is_some_and(|fence| fence.comes_within(Duration::ZERO));
        self.snapshots.extract_if(.., has_ended).for_each(|mut snapshot| snapshot.save_as(State::Finished));
    }

    /// They stay listed, since their fences cannot be destroyed yet.
    pub fn save_finished_without_fences(&mut self) {
        let Self { taken, snapshots, unfinished, is_lost, .. } = self;
        // A lost device may go on to the mark after a dispatch, but what that wrote is no expectation.
        let was_lost = |order| *is_lost && unfinished.iter().any(|execution| execution.order == order);
        let has_ended = |taken: &&mut Taken| {
            taken.submissions == 1
                && taken.execution.dispatch.progress() == Progress::Finished
                && !was_lost(taken.execution.order)
        };
        taken.iter_mut().filter(has_ended).for_each(Taken::save);
        let ended = snapshots.iter_mut().filter(|snapshot| snapshot.progress() == Progress::Finished && !*is_lost);
        ended.for_each(|snapshot| snapshot.save_as(State::Finished));
        unfinished
            .retain(|execution| !taken.iter().any(|taken| taken.is_saved && taken.execution.order == execution.order));
    }
}

impl Taken {
    fn save(&mut self) {
        if let Some(Ok(copies)) =
            self.execution.dispatch.copies.as_ref().filter(|_| !std::mem::replace(&mut self.is_saved, true))
        {
            save(&self.description, State::Finished, copies.staging.bytes());
        }
    }
}

/// Nothing, if the contents that it starts from cannot be had. A later use of the same pipelines may then be taken.
fn what_is_wanted(batch: &Batch, first_order: u64, objects: &Objects) -> Needs {
    let (events, taken) = batch::events(&batch.commands, first_order, objects);
    let needs = Needs::of(events, objects);
    let Some(why) = needs.before.obstacle(objects) else { return needs };
    session::current().tally(|tally| {
        taken.into_iter().for_each(|pipeline| _ = tally.taken.entry(pipeline).and_modify(|count| *count -= 1));
        needs.operations.iter().filter(|it| it.is_chosen).for_each(|it| tally.refuse(&it.name, why));
    });
    Needs::of(Vec::new(), objects)
}

/// By the end of a batch an image's memory may hold another resource, which a change of its layout would spoil.
fn without_aliased_images(mut extent: Extent, objects: &Objects) -> Extent {
    let places = || {
        let of_images = objects.images.values().map(|image| image.place);
        of_images.chain(objects.buffers.values().map(|buffer| buffer.place)).flatten().map(|place| place.range)
    };
    let is_shared = |own: Range| places().filter(|other| other.overlaps(&own)).count() > 1;
    let mut known = HashMap::new();
    extent.subresources.retain(|it| {
        !*known
            .entry(it.image)
            .or_insert_with(|| objects.images[&it.image].place.is_some_and(|place| is_shared(place.range)))
    });
    extent
}

fn refuse_if_wanted(dispatch: &Dispatch, why: &str) {
    let (session, pipeline) = (session::current(), &dispatch.invocation.pipeline);
    session.tally(|tally| {
        if tally.taken_of(pipeline.identity()) < session.settings.each {
            tally.refuse(&pipeline.name, why);
        }
    });
}

/// Whether its copies, of so many bytes, are to be saved this time.
fn take(dispatch: &Dispatch, size: u64) -> bool {
    let (session, pipeline) = (session::current(), &dispatch.invocation.pipeline);
    session.tally(|tally| {
        let is_wanted = tally.taken_of(pipeline.identity()) < session.settings.each;
        let fits = tally.taken_bytes + size <= session.settings.max_total_bytes;
        if is_wanted && fits {
            *tally.taken.entry(pipeline.identity()).or_default() += 1;
            tally.taken_bytes += size;
            tally.summary.taken += 1;
        } else if is_wanted {
            tally.refuse(&pipeline.name, &session.total_is_reached());
        }
        is_wanted && fits
    })
}
