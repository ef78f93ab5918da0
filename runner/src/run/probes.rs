//! Runs that tell which values no step has given.
//!
//! A real result can equal the poison too. So where a target has such values, probes follow the run: the same steps, with
//! the poison inverted in one resource at a time. Only a value that no step gave changes with it.

use super::poison::{PoisonSource, Search, Suspects};
use super::rounding::Place;
use crate::base::{Failure, Stop};
use crate::gpu::Memory;
use crate::plan::{Plan, View};
use crate::verdict::{Origin, Unwritten};

/// Which suspects of one target no step gave.
struct Question {
    steps_run: usize,
    view: View,
    asked: Suspects,
    unexplained: Suspects,
    answer: Unwritten,
}

/// The questions that runs have left for probes, and the answers.
#[derive(Default)]
pub(super) struct Probes {
    open: Vec<Question>,
    closed: Vec<Question>,
    /// The expectations whose new golden files must not depend on the poison.
    golden_files: Vec<Place>,
    probed: Vec<PoisonSource>,
}

impl Probes {
    /// The values of `view` that the first `steps_run` steps have not given. Until probes have told, that is none.
    pub fn unwritten(
        &mut self,
        steps_run: usize,
        view: &View,
        search: Search,
        memory: &Memory,
    ) -> Result<Unwritten, Failure> {
        let asked = Suspects::of(view, memory, search)?;
        if asked.ranges.is_empty() {
            return Ok(Unwritten::default());
        }
        let is_the_same = |it: &&Question| {
            (it.steps_run, &it.view.storage, &it.view.layout) == (steps_run, &view.storage, &view.layout)
                && (it.asked == asked || !it.answer.is_empty())
        };
        if let Some(known) = self.closed.iter().chain(&self.open).find(is_the_same) {
            return Ok(known.answer.clone());
        }
        let answer = Unwritten::default();
        self.open.push(Question { steps_run, view: view.clone(), unexplained: asked.clone(), asked, answer });
        Ok(Unwritten::default())
    }

    pub fn ask_about_golden_file(&mut self, place: Place) {
        self.golden_files.push(place);
    }

    /// The memory to probe next, if any question is left that a probe can answer.
    pub fn next_source(&mut self, plan: &Plan) -> Result<Option<PoisonSource>, Stop> {
        let unanswered = || self.open.iter().filter(|it| !it.unexplained.ranges.is_empty());
        let needs_all = !self.golden_files.is_empty() || unanswered().any(|it| it.asked.is_beyond_chance);
        let own = unanswered().map(|it| PoisonSource::of(&it.view));
        for source in own.chain(PoisonSource::all(plan).filter(|_| needs_all)).collect::<Vec<_>>() {
            if !self.probed.contains(&source) {
                self.probed.push(source);
                if source.inverted(plan)?.is_some() {
                    return Ok(Some(source));
                }
            }
        }
        Ok(None)
    }

    /// How far a probe has to run.
    pub fn last_step(&self) -> usize {
        self.open
            .iter()
            .map(|it| it.steps_run)
            .chain(self.golden_files.iter().map(|&(step, _)| step))
            .max()
            .unwrap_or(0)
    }

    /// `probed` is the memory after `steps_run` steps, with the poison inverted in `source`, which has `description`.
    pub fn answer(
        &mut self,
        steps_run: usize,
        source: PoisonSource,
        description: &str,
        probed: &Memory,
    ) -> Result<(), Failure> {
        for Question { view, unexplained, answer, .. } in self.open.iter_mut().filter(|it| it.steps_run == steps_run) {
            let origin = if source == PoisonSource::of(view) {
                Origin::NeverWritten
            } else {
                Origin::TakenFrom(description.into())
            };
            answer.add(unexplained.take_changed(view, probed)?.into_iter().map(|(range, _)| range), &origin);
        }
        // A value that was never written is the plainer thing to report.
        if self.open.iter().any(|it| !it.answer.is_empty()) {
            self.abandon_golden_files();
        }
        Ok(())
    }

    /// The positions of the expectations that are to be compared after `steps_run` steps.
    pub fn golden_files_after(&self, steps_run: usize) -> Vec<usize> {
        self.golden_files.iter().filter(|&&(step, _)| step == steps_run).map(|&(_, position)| position).collect()
    }

    pub fn abandon_golden_files(&mut self) {
        self.golden_files.clear();
    }

    pub fn abandon_after(&mut self, steps_run: usize) {
        self.open.retain(|it| it.steps_run <= steps_run);
        self.abandon_golden_files();
    }

    pub fn abandon(&mut self) {
        self.open.clear();
        self.abandon_golden_files();
    }

    /// Keeps the answers. True if any has found a value that no step gave.
    pub fn close(&mut self) -> bool {
        let has_found_any = self.open.iter().any(|it| !it.answer.is_empty());
        self.closed.append(&mut self.open);
        self.abandon_golden_files();
        self.probed.clear();
        has_found_any
    }
}
