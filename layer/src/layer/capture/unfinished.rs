//! Saving the dispatch that was in flight when a program hung, crashed or lost its device.

use std::time::{Duration, Instant};

use super::dispatch::Progress;
use super::save::{Execution, present_contents};
use super::submissions::Submissions;
use crate::layer::objects::Objects;
use crate::layer::session;
use crate::spool;

/// A dispatch that has run for this long is saved, in case the program is killed.
const MAY_BE_HUNG: Duration = Duration::from_secs(1);

impl Submissions {
    pub fn look_for_hangs(&mut self, objects: &Objects) {
        self.collect(false);
        let running = self.running.iter().find(|execution| execution.dispatch.progress() == Progress::Running).cloned();
        match (running, self.watched) {
            (Some(running), Some((order, since))) if order == running.order => {
                if since.elapsed() > MAY_BE_HUNG {
                    self.save_finished_without_fences();
                    self.save_in_flight(objects, running);
                }
            }
            (running, _) => self.watched = running.map(|running| (running.order, Instant::now())),
        }
    }

    /// The program is crashing.
    pub fn rescue(&mut self, objects: &Objects) {
        self.save_finished_without_fences();
        let with =
            |progress| self.running.iter().filter(move |execution| execution.dispatch.progress() == progress).cloned();
        let mut unfinished: Vec<Execution> = with(Progress::Running).collect();
        if unfinished.is_empty() {
            unfinished.extend(with(Progress::Waiting).next().or(self.latest.clone().filter(|_| self.is_lost)));
        }
        unfinished.into_iter().for_each(|execution| self.save_in_flight(objects, execution));
    }

    pub fn note_lost_device(&mut self, objects: &Objects) {
        if !std::mem::replace(&mut self.is_lost, true) {
            session::current().tally(|tally| tally.summary.lost_its_device = true);
            self.rescue(objects);
            session::write_summary();
        }
    }

    fn save_in_flight(&mut self, objects: &Objects, execution: Execution) {
        let dispatch = &execution.dispatch;
        if self.unfinished.iter().any(|saved| saved.order == execution.order) {
            return;
        }
        match (&dispatch.reach, &dispatch.copies) {
            (Err(why), _) => session::current()
                .tally(|tally| tally.refuse(&dispatch.pipeline.name, &format!("it was in flight, but {why}"))),
            (Ok(_), Some(Ok(staging))) if dispatch.progress() != Progress::Waiting => {
                execution.save(&self.driver, spool::State::InFlight, staging.bytes())
            }
            (Ok(reach), _) => execution.save(
                &self.driver,
                spool::State::InFlightUntaken,
                &present_contents(&self.driver, objects, reach),
            ),
        }
        self.unfinished.push(execution);
    }
}
