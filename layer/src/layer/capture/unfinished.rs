//! Saving the work that was in flight when a program hung, crashed or lost its device.

use std::time::{Duration, Instant};

use super::copies::Copies;
use super::dispatch::{Progress, alone};
use super::save::{capture_of, present_contents, save};
use super::submissions::{Execution, Submissions};
use crate::layer::objects::Objects;
use crate::layer::session;
use crate::spool;

/// Work that has run for this long is saved, in case the program is killed.
const MAY_BE_HUNG: Duration = Duration::from_secs(1);

impl Submissions {
    pub fn look_for_hangs(&mut self, objects: &Objects) {
        self.collect(false);
        self.save_running_batches(MAY_BE_HUNG);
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
        self.save_running_batches(Duration::ZERO);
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

    fn save_running_batches(&mut self, least_age: Duration) {
        let has_begun = |progress| progress == Progress::Running || (self.is_lost && progress == Progress::Finished);
        let running = self.snapshots.iter_mut().filter(|it| has_begun(it.progress()) && it.made.elapsed() >= least_age);
        running.for_each(|snapshot| snapshot.save_as(spool::State::InFlight));
    }

    fn save_in_flight(&mut self, objects: &Objects, execution: Execution) {
        let (dispatch, order) = (&execution.dispatch, execution.order);
        let mut in_batches = self.snapshots.iter().flat_map(|snapshot| &snapshot.description.operations);
        if self.unfinished.iter().any(|saved| saved.order == order) || in_batches.any(|it| it.order == order) {
            return;
        }
        match (&dispatch.copies, alone(&dispatch.invocation, objects)) {
            (Some(Ok(copies)), _) if dispatch.progress() != Progress::Waiting => {
                let operations = vec![spool::Operation { order, ..copies.operation.clone() }];
                let description = capture_of(operations, &copies.before, &copies.after, &self.driver, objects);
                save(&description, spool::State::InFlight, copies.staging.bytes())
            }
            (_, Ok(mut needs)) => {
                let mut end = 0;
                needs.operations[0].order = order;
                needs.before.subresources.clear();
                let before = Copies::of(&needs.before, objects, &mut end);
                let description = capture_of(needs.operations, &before, &Copies::default(), &self.driver, objects);
                save(
                    &description,
                    spool::State::InFlightUntaken,
                    &present_contents(&self.driver, objects, &before.pieces, end),
                )
            }
            (_, Err(why)) => session::current().tally(|tally| {
                tally.refuse(&dispatch.invocation.pipeline.name, &format!("it was in flight, but {why}"))
            }),
        }
        self.unfinished.push(execution);
    }
}
