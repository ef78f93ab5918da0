//! A command buffer while it is recorded, and the commands that go around each of its dispatches.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use ash::vk;

use super::reach::Reach;
use super::staging::Staging;
use crate::layer::commands::{BoundState, Workgroups};
use crate::layer::objects::{Objects, Pipeline};
use crate::layer::session;
use crate::layer::support::Refusal;
use crate::layer::vulkan::Driver;

/// A word for each dispatch, which the device sets as it comes to it. After this many, the first is used again.
const PROGRESS_WORDS: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Recording {
    pub bound: BoundState,
    /// With those of its secondary command buffers, in order.
    pub dispatches: Vec<Arc<Dispatch>>,
    /// By pipeline, how many of its own were chosen.
    chosen: HashMap<u64, u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Waiting,
    Running,
    Finished,
}

pub(crate) struct Dispatch {
    pub position: u64,
    pub pipeline: Pipeline,
    pub workgroups: Workgroups,
    pub push: Vec<u8>,
    pub reach: Result<Reach, Refusal>,
    /// Present if it was chosen. Whether it is taken is settled each time that it is submitted.
    pub copies: Option<Result<Staging, Refusal>>,
    progress_words: Option<Arc<Staging>>,
}

impl Recording {
    /// Adds what goes before a dispatch. `progress_words` are the device's, and are made on first use.
    pub fn begin_dispatch(
        &mut self,
        driver: &Arc<Driver>,
        objects: &Objects,
        progress_words: &mut Option<Arc<Staging>>,
        commands: vk::CommandBuffer,
        workgroups: Workgroups,
    ) -> Arc<Dispatch> {
        let session = session::current();
        let pipeline = self.bound.pipeline.and_then(|handle| objects.pipelines.get(&handle)).cloned();
        let pipeline = pipeline.unwrap_or_else(|| {
            Pipeline::unknown("it runs a shader object, or a pipeline that the layer does not know")
        });
        let (position, taken) = session.tally(|tally| {
            tally.latest_position += 1;
            (tally.latest_position, tally.taken_of(pipeline.identity()))
        });
        let reach = pipeline
            .code
            .clone()
            .and_then(|code| Reach::of(&self.bound, &code, workgroups, &objects.buffers))
            .and_then(|reach| reach.in_live_memory(&objects.memories))
            .and_then(within_the_limit);
        // Only this command buffer's count, since another that has been recorded may never be submitted.
        let chosen = self.chosen.entry(pipeline.identity()).or_default();
        let is_chosen = session.chooses(&pipeline.name, position) && taken.max(*chosen) < session.settings.each;
        let copies = is_chosen.then(|| room_for(driver, reach.as_ref()?));
        *chosen += u64::from(matches!(copies, Some(Ok(_))));
        if progress_words.is_none() && !session.settings.only_lists {
            *progress_words =
                Some(Arc::new(Staging::new(driver, 4 * PROGRESS_WORDS).expect("the device has no memory to spare")));
        }
        let progress_words = progress_words.clone();
        let dispatch = Arc::new(Dispatch {
            position,
            pipeline,
            workgroups,
            push: self.bound.push.clone(),
            reach,
            copies,
            progress_words,
        });
        // First, so that the copies' buffer lives as long as any command that names it.
        self.dispatches.push(dispatch.clone());
        dispatch.add_commands(commands, Progress::Running);
        dispatch
    }
}

fn within_the_limit(reach: Reach) -> Result<Reach, Refusal> {
    let limit = session::current().settings.max_case_bytes;
    if reach.bound_bytes <= limit {
        Ok(reach)
    } else {
        Err(format!("it binds more than the {} MiB of --max-case-mib", limit >> 20))
    }
}

pub(crate) fn total_is_reached() -> Refusal {
    format!("the {} MiB of --max-total-mib are used up", session::current().settings.max_total_bytes >> 20)
}

fn room_for(driver: &Arc<Driver>, reach: &Reach) -> Result<Staging, Refusal> {
    let session = session::current();
    let in_use =
        session.tally(|tally| tally.taken_bytes).max(Staging::bytes_in_use().saturating_sub(4 * PROGRESS_WORDS));
    if in_use + reach.copied_bytes > session.settings.max_total_bytes {
        return Err(total_is_reached());
    }
    Staging::new(driver, reach.copied_bytes).map_err(|error| format!("there is no memory for its copies: {error}"))
}

impl Dispatch {
    /// The copies that belong before it or after it, and then the mark that they have been made.
    pub fn add_commands(&self, commands: vk::CommandBuffer, progress: Progress) {
        if let (Some(Ok(staging)), Ok(reach)) = (&self.copies, &self.reach) {
            staging.add_copies(
                commands,
                reach,
                if progress == Progress::Running {
                    |contents| Some(contents.before)
                } else {
                    |contents| contents.after
                },
            );
        }
        self.progress_words.iter().for_each(|words| words.add_mark(commands, self.position, progress as u32));
    }

    pub fn progress(&self) -> Progress {
        match self.progress_words.as_ref().map(|words| words.word(self.position).load(SeqCst)) {
            Some(0) => Progress::Waiting,
            Some(1) => Progress::Running,
            _ => Progress::Finished,
        }
    }

    pub fn forget_progress(&self) {
        self.progress_words.iter().for_each(|words| words.word(self.position).store(Progress::Waiting as u32, SeqCst));
    }
}
