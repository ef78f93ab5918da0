//! Dispatches from their submission until they are saved: once they have ended, or once it seems that they never will.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;

use super::device::{Driver, State};
use super::dispatch::{Dispatch, Progress, Workgroups, total_is_reached};
use super::resolve::Reach;
use super::staging::Staging;
use super::{session, watcher};
use crate::spool::{self, CAPTURE, Capture, DATA, Listed, MODULE};

/// A dispatch that has run for this long is saved, in case the program is killed.
const SUSPICIOUS: Duration = Duration::from_secs(1);
/// The layer's fence comes a moment after the program's own. The program's other threads wait meanwhile.
const FENCE_PATIENCE_NS: u64 = 20_000_000;

#[derive(Default)]
pub(super) struct Flight {
    pub progress_words: Option<Arc<Staging>>,
    /// Those not yet seen to have finished, in order.
    running: VecDeque<Execution>,
    latest: Option<Execution>,
    taken: Vec<Taken>,
    /// The one that was running at the last look, and since when.
    watched: Option<(u64, Instant)>,
    /// Those that have been saved as in flight.
    suspects: Vec<Execution>,
    is_lost: bool,
}

#[derive(Clone)]
struct Execution {
    dispatch: Arc<Dispatch>,
    order: u64,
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

impl State {
    /// Before `all` are submitted. Gives those whose copies are awaited.
    pub fn begin_submission(&mut self, driver: &Arc<Driver>, all: &[vk::CommandBuffer]) -> Vec<Arc<Dispatch>> {
        self.save_all_finished(driver);
        // If the device is lost from here on, work that has already ended is not the cause.
        self.flight.latest = None;
        let mut awaited: Vec<Arc<Dispatch>> = Vec::new();
        for dispatch in
            all.iter().filter_map(|commands| self.recordings.get(commands)).flat_map(|recording| &recording.dispatches)
        {
            watcher::note_news();
            dispatch.forget_progress();
            let execution = Execution { dispatch: dispatch.clone(), order: count(dispatch) };
            let flight = &mut self.flight;
            let is_unsaved = |taken: &&mut Taken| Arc::ptr_eq(&taken.execution.dispatch, dispatch) && !taken.is_saved;
            let is_awaited = match flight.taken.iter_mut().find(is_unsaved) {
                // It has one set of copies, which are then those of the later run.
                Some(earlier) => {
                    refuse_if_wanted(dispatch, "it was submitted again before it had ended");
                    let is_new = !awaited.iter().any(|known| Arc::ptr_eq(known, dispatch));
                    earlier.submissions += usize::from(is_new);
                    is_new
                }
                None if take(dispatch) => {
                    flight.taken.push(Taken {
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
            flight.running.push_back(execution.clone());
            flight.latest = Some(execution);
        }
        awaited
    }

    /// After they have been submitted to `queue`, which the program still holds for this thread.
    pub fn end_submission(&mut self, driver: &Arc<Driver>, queue: vk::Queue, awaited: &[Arc<Dispatch>]) {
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
        self.flight.taken.iter_mut().filter(is_awaited).for_each(|taken| taken.fences.push(fence.clone()));
    }

    /// Those whose fences have not come are saved too.
    pub fn save_all_finished(&mut self, driver: &Driver) {
        self.collect(driver, true);
        self.save_finished_without_fences(driver);
    }

    /// Saves those that have ended. `may_wait` allows a moment for the fence of a submission that has.
    fn collect(&mut self, driver: &Driver, may_wait: bool) {
        let flight = &mut self.flight;
        while flight.running.pop_front_if(|first| first.dispatch.progress() == Progress::Finished).is_some() {}
        if flight.is_lost {
            return;
        }
        for suspect in flight.suspects.extract_if(.., |suspect| suspect.dispatch.progress() == Progress::Finished) {
            [CAPTURE, DATA].iter().for_each(|ending| session::current().remove(&format!("{}.{ending}", suspect.order)));
        }
        // While other work runs, the fence may be far off.
        let mut patience = if may_wait && flight.running.is_empty() { FENCE_PATIENCE_NS } else { 0 };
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
        flight.taken.extract_if(.., has_ended).for_each(|mut taken| taken.save(driver));
    }

    pub fn look_for_hangs(&mut self, driver: &Driver) {
        self.collect(driver, false);
        let running =
            self.flight.running.iter().find(|execution| execution.dispatch.progress() == Progress::Running).cloned();
        match (running, self.flight.watched) {
            (Some(running), Some((order, since))) if order == running.order => {
                if since.elapsed() > SUSPICIOUS {
                    self.save_finished_without_fences(driver);
                    self.save_in_flight(driver, running);
                }
            }
            (running, _) => self.flight.watched = running.map(|running| (running.order, Instant::now())),
        }
    }

    /// The program is crashing.
    pub fn rescue(&mut self, driver: &Driver) {
        self.save_finished_without_fences(driver);
        let with = |progress| {
            self.flight.running.iter().filter(move |execution| execution.dispatch.progress() == progress).cloned()
        };
        let mut suspects: Vec<Execution> = with(Progress::Running).collect();
        if suspects.is_empty() {
            suspects
                .extend(with(Progress::Waiting).next().or(self.flight.latest.clone().filter(|_| self.flight.is_lost)));
        }
        suspects.into_iter().for_each(|suspect| self.save_in_flight(driver, suspect));
    }

    pub fn note_lost_device(&mut self, driver: &Driver) {
        if !std::mem::replace(&mut self.flight.is_lost, true) {
            session::current().tally(|tally| tally.summary.lost_its_device = true);
            self.rescue(driver);
            session::write_summary();
        }
    }

    /// They stay listed, since their fences cannot be destroyed yet.
    pub fn save_finished_without_fences(&mut self, driver: &Driver) {
        let Flight { taken, suspects, is_lost, .. } = &mut self.flight;
        // A lost device may go on to the mark after a dispatch, but what that wrote is no expectation.
        let was_lost = |order| *is_lost && suspects.iter().any(|suspect| suspect.order == order);
        let has_ended = |taken: &&mut Taken| {
            taken.submissions == 1
                && taken.execution.dispatch.progress() == Progress::Finished
                && !was_lost(taken.execution.order)
        };
        taken.iter_mut().filter(has_ended).for_each(|taken| taken.save(driver));
        self.flight.suspects.retain(|suspect| {
            !self.flight.taken.iter().any(|taken| taken.is_saved && taken.execution.order == suspect.order)
        });
    }

    fn save_in_flight(&mut self, driver: &Driver, execution: Execution) {
        let dispatch = &execution.dispatch;
        if self.flight.suspects.iter().any(|suspect| suspect.order == execution.order) {
            return;
        }
        match (&dispatch.reach, &dispatch.copies) {
            (Err(why), _) => session::current()
                .tally(|tally| tally.refuse(&dispatch.pipeline.name, &format!("it was in flight, but {why}"))),
            (Ok(_), Some(Ok(staging))) if dispatch.progress() != Progress::Waiting => {
                execution.save(driver, spool::State::InFlight, staging.bytes())
            }
            (Ok(reach), _) => execution.save(driver, spool::State::InFlightUntaken, &self.as_it_stands(driver, reach)),
        }
        self.flight.suspects.push(execution);
    }

    /// The buffers' contents now, where the host can reach their memory, and otherwise zeros.
    fn as_it_stands(&self, driver: &Driver, reach: &Reach) -> Vec<u8> {
        let mut data = vec![0; reach.copied_bytes as usize];
        for ((buffer, _), spool::Range { start, contents, .. }) in reach.buffers.iter().zip(&reach.described.ranges) {
            let Some(place) = buffer.place.get() else { continue };
            let Some(memory) = self
                .memories
                .get(&place.memory)
                .filter(|memory| memory.is_host_visible && memory.identity == place.identity)
            else {
                continue;
            };
            let to = &mut data[contents.before as usize..][..contents.size as usize];
            // SAFETY: the range is within what is mapped. The program cannot map, unmap or free it while the state is locked.
            unsafe {
                match &memory.mapped {
                    Some((address, part)) if part.contains(start) && start + contents.size <= part.end => {
                        std::ptr::copy_nonoverlapping(
                            (address + (start - part.start) as usize) as *const u8,
                            to.as_mut_ptr(),
                            to.len(),
                        );
                    }
                    Some(_) => {}
                    None => {
                        let Ok(from) = driver.calls.map_memory(place.memory, *start, contents.size, Default::default())
                        else {
                            continue;
                        };
                        std::ptr::copy_nonoverlapping(from.cast(), to.as_mut_ptr(), to.len());
                        driver.calls.unmap_memory(place.memory);
                    }
                }
            }
        }
        data
    }
}

/// Counts one submission of a dispatch, and gives its number.
fn count(dispatch: &Dispatch) -> u64 {
    let session = session::current();
    session.tally(|session::Tally { summary, .. }| {
        if session.settings.only_lists {
            let workgroups = match dispatch.workgroups {
                Workgroups::Direct(counts) | Workgroups::FromABase(counts) => Some(counts),
                Workgroups::Indirect(..) => None,
            };
            summary
                .listed
                .entry(dispatch.position)
                .or_insert_with(|| Listed { name: dispatch.pipeline.name.to_string(), workgroups, submissions: 0 })
                .submissions += 1;
        }
        summary.dispatches += 1;
        summary.dispatches
    })
}

fn refuse_if_wanted(dispatch: &Dispatch, why: &str) {
    let session = session::current();
    session.tally(|tally| {
        if tally.taken_of(dispatch.pipeline.identity()) < session.settings.each {
            tally.refuse(&dispatch.pipeline.name, &why.to_owned());
        }
    });
}

fn take(dispatch: &Dispatch) -> bool {
    let session = session::current();
    let size = match &dispatch.copies {
        None => return false,
        Some(Err(why)) => {
            refuse_if_wanted(dispatch, why);
            return false;
        }
        Some(Ok(staging)) => staging.bytes().len() as u64,
    };
    session.tally(|tally| {
        let is_wanted = tally.taken_of(dispatch.pipeline.identity()) < session.settings.each;
        let fits = tally.taken_bytes + size <= session.settings.max_total_bytes;
        if is_wanted && fits {
            *tally.taken.entry(dispatch.pipeline.identity()).or_default() += 1;
            tally.taken_bytes += size;
            tally.summary.taken += 1;
        } else if is_wanted {
            tally.refuse(&dispatch.pipeline.name, &total_is_reached());
        }
        is_wanted && fits
    })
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

impl Execution {
    fn save(&self, driver: &Driver, state: spool::State, data: &[u8]) {
        let session = session::current();
        let Dispatch { position, pipeline, push, reach, .. } = &*self.dispatch;
        let (Ok(code), Ok(reach)) = (&pipeline.code, reach) else { return };
        let capture = Capture {
            name: pipeline.name.to_string(),
            position: *position,
            order: self.order,
            adapter: driver.name.clone(),
            pipeline: code.described.clone(),
            push: push.clone(),
            resources: reach.described.clone(),
            state,
        };
        // The capture last, so that none is there without its files.
        if save_module(&code.described.module, &code.words) && session.write(&format!("{}.{DATA}", self.order), data) {
            session.write(&format!("{}.{CAPTURE}", self.order), &serde_json::to_vec(&capture).unwrap_or_default());
        }
        session::write_summary();
    }
}

pub(super) fn save_module(name: &str, words: &[u32]) -> bool {
    let session = session::current();
    let file = format!("{name}.{MODULE}");
    session.has(&file) || session.write(&file, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
}
