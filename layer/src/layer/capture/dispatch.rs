//! The commands that go around each dispatch: marks of its progress, and copies of its buffers if it is chosen.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use ash::vk;

use super::copies::Copies;
use super::describe::{Invocation, require_copyable, require_within_the_limit};
use super::needs::{Event, Needs};
use super::staging::Staging;
use crate::layer::objects::Objects;
use crate::layer::session;
use crate::layer::support::Refusal;
use crate::layer::vulkan::Driver;
use crate::spool::{Operation, Work};

/// A word for each dispatch, which the device sets as it comes to it. After this many, the first is used again.
const PROGRESS_WORDS: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Waiting,
    Running,
    Finished,
}

pub(crate) struct Dispatch {
    pub invocation: Invocation,
    /// Whether it can be captured only with its whole submission.
    pub is_deferred: bool,
    /// Present if it was chosen. Whether it is taken is settled each time that it is submitted.
    pub(super) copies: Option<Result<InPlace, Refusal>>,
    progress_words: Option<Arc<Staging>>,
}

/// The copies that are recorded right before and after a dispatch.
pub(super) struct InPlace {
    pub operation: Operation,
    pub before: Copies,
    pub after: Copies,
    pub staging: Staging,
}

impl Dispatch {
    /// `chosen` counts those of its command buffer by pipeline, since another that has been recorded may never be submitted.
    /// `progress_words` are the device's, and are made on first use.
    pub fn new(
        invocation: Invocation,
        (driver, objects): (&Arc<Driver>, &Objects),
        chosen: &mut HashMap<u64, u64>,
        progress_words: &mut Option<Arc<Staging>>,
    ) -> Self {
        let (session, identity) = (session::current(), invocation.pipeline.identity());
        let (taken, chosen) = (session.tally(|tally| tally.taken_of(identity)), chosen.entry(identity).or_default());
        let is_deferred = !invocation.can_be_copied_in_place(objects);
        let is_chosen = invocation.is_chosen() && taken.max(*chosen) < session.settings.each;
        let copies = (is_chosen && !is_deferred).then(|| InPlace::new(&invocation, driver, objects));
        *chosen += u64::from(matches!(copies, Some(Ok(_))));
        if progress_words.is_none() && !session.settings.only_lists {
            *progress_words =
                Some(Arc::new(Staging::new(driver, 4 * PROGRESS_WORDS).expect("the device has no memory to spare")));
        }
        Self { invocation, is_deferred, copies, progress_words: progress_words.clone() }
    }

    /// The copies that belong before it or after it, and then the mark that they have been made.
    pub fn add_commands(&self, commands: vk::CommandBuffer, progress: Progress) {
        if let Some(Ok(InPlace { before, after, staging, .. })) = &self.copies {
            staging.add_copies(commands, if progress == Progress::Running { before } else { after });
        }
        self.progress_words
            .iter()
            .for_each(|words| words.add_mark(commands, self.invocation.position, progress as u32));
    }

    pub fn progress(&self) -> Progress {
        self.progress_words
            .as_ref()
            .map_or(Progress::Finished, |words| Progress::in_word(words, self.invocation.position))
    }

    pub fn forget_progress(&self) {
        self.progress_words
            .iter()
            .for_each(|words| words.word(self.invocation.position).store(Progress::Waiting as u32, SeqCst));
    }
}

impl Progress {
    pub(super) fn in_word(words: &Staging, index: u64) -> Self {
        match words.word(index).load(SeqCst) {
            0 => Self::Waiting,
            1 => Self::Running,
            _ => Self::Finished,
        }
    }
}

/// A dispatch on its own, with what it needs.
pub(super) fn alone(invocation: &Invocation, objects: &Objects) -> Result<Needs, Refusal> {
    let work = Work::Dispatch(invocation.program(objects)?, invocation.counts.clone()?);
    require_copyable(&work, objects).and_then(|()| require_within_the_limit(&work, objects))?;
    let (name, position) = (invocation.pipeline.name.to_string(), Some(invocation.position));
    let operation = Operation { name, position, order: 0, is_chosen: true, labels: Vec::new(), work };
    Ok(Needs::of(vec![Event::Operation(operation)], objects))
}

impl InPlace {
    fn new(invocation: &Invocation, driver: &Arc<Driver>, objects: &Objects) -> Result<Self, Refusal> {
        let (mut needs, mut end) = (alone(invocation, objects)?, 0);
        let [before, after] = [&needs.before, &needs.after].map(|extent| Copies::of(extent, objects, &mut end));
        Ok(Self { operation: needs.operations.remove(0), before, after, staging: room_for(driver, end)? })
    }
}

pub(super) fn room_for(driver: &Arc<Driver>, bytes: u64) -> Result<Staging, Refusal> {
    let session = session::current();
    let in_use =
        session.tally(|tally| tally.taken_bytes).max(Staging::bytes_in_use().saturating_sub(4 * PROGRESS_WORDS));
    if in_use + bytes > session.settings.max_total_bytes {
        return Err(session.total_is_reached());
    }
    Staging::new(driver, bytes).map_err(|error| format!("there is no memory for its copies: {error}"))
}
