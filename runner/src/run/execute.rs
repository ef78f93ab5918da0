//! The checked run and the plain run.

use std::ops::ControlFlow;

use shadecheck_instrument::{Check, Launch, Record, RecordBuffer, Slot};

use super::expect::{judge_expectations, snapshots};
use super::grid::Grid;
use super::link::Linked;
use super::prepare::{Prepared, require_checkable};
use super::{Context, Progress};
use crate::gpu::{Memory, Pipelines, Work};
use crate::plan::{Plan, PlannedStep};
use crate::verdict::{Coverage, Failure, Found, Gap, Run, Sighting, Stop, Symptom, judge_records, note_prints};

/// Room for prints in a step that asserts a message, in words.
const AMPLE_MESSAGE_WORDS: u32 = 1 << 22;

pub(super) struct Executor<'a, 'b> {
    pub plan: &'a Plan<'a>,
    pub pipelines: Pipelines,
    pub context: &'a mut Context<'b>,
    pub is_screening: bool,
    /// What a screening run found. That run has then told nothing else.
    pub sighted: Option<Sighting>,
}

/// The records of each of a step's stages.
type StageRecords = Vec<Vec<Record>>;

impl Executor<'_, '_> {
    pub fn run_both_ways(&mut self, prepared: &Prepared, has_faulted: bool) -> Result<(), Stop> {
        let Some(checked) = &prepared.checked else { return self.run(Run::Plain, &prepared.plain) };
        self.context.verdict.records.clear();
        self.is_screening = prepared.is_screening;
        let result = self.run(Run::Checked, checked);
        // Without the guards, a shader that faults may do anything.
        if has_faulted
            || self.sighted.is_some()
            || self.context.verdict.records.iter().any(|record| record.kind != Check::Print)
        {
            return result;
        }
        match result {
            Ok(()) => self.run(Run::Plain, &prepared.plain).map_err(|stop| {
                stop.amended(|it| {
                    it.note("the checked run passed and the plain run failed: instrumentation hides this failure")
                })
            }),
            Err(Stop::Failed(mut failure)) if matches!(failure.symptom, Symptom::Mismatch | Symptom::Pipeline) => {
                // The pictures are the checked run's, and later steps are not known to be free of faults.
                let pictures = self.context.pictures.take();
                if failure.step.is_some_and(|step| self.run(Run::Plain, &prepared.plain[..step]).is_ok()) {
                    failure
                        .note("the plain run passed and the checked run failed: the result depends on instrumentation");
                }
                self.context.pictures = pictures;
                Err(failure.into())
            }
            Err(stop) => Err(stop),
        }
    }

    fn run(&mut self, run: Run, steps: &[Linked]) -> Result<(), Stop> {
        (self.context.progress)(Progress::Running(run));
        let memory = Memory::new(self.context.gpu, &self.plan.resources)
            .map_err(|failure| Failure { run: Some(run), ..failure })?;
        for number in 1..=steps.len() {
            (self.context.progress)(Progress::Step(number));
            let place = |stop: Stop| stop.amended(|failure| (failure.run, failure.step) = (Some(run), Some(number)));
            if self.step(run, &steps[..number], &memory).map_err(place)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Runs and judges the last of `steps`. After a fatal record nothing more can be judged.
    fn step(&mut self, run: Run, steps: &[Linked], memory: &Memory) -> Result<ControlFlow<()>, Stop> {
        let number = steps.len();
        let (step, linked) = (&self.plan.steps[number - 1], &steps[number - 1]);
        let before = snapshots(step, memory)?;
        let (mut records, coverage) = self.submit(step, linked, memory, None)?;
        self.context.verdict.coverage.merge(coverage);
        if !self.is_screening && records.iter().flatten().any(|record| record.witness.is_none()) {
            self.replay(steps, &mut records)?;
        }
        let stages = step.stages.iter().zip(&linked.checked).zip(&records);
        let buffers: Vec<&str> = self.plan.resources.buffers.iter().map(|buffer| &*buffer.name).collect();
        let found = stages.filter_map(|((stage, checked), records)| {
            Some(Found::all(&stage.kernel, &checked.as_ref()?.table.sites, records, number, &buffers))
        });
        let found: Vec<Found> = found.flatten().collect();
        if self.is_screening && !found.is_empty() {
            self.sighted = Some(Sighting(found));
            return Ok(ControlFlow::Break(()));
        }
        self.context.verdict.records.extend(found.iter().map(|found| found.finding.clone()));
        let with_prints = |mut failure| {
            note_prints(&mut failure, &found);
            failure
        };
        if run == Run::Checked {
            judge_records(&step.spec.records, &found, self.context.source).map_err(|mut failure| {
                if self.plan.steps.len() > 1 {
                    failure.message = failure.message.replacen('\n', &format!(" in step {number}\n"), 1);
                }
                with_prints(failure)
            })?;
        }
        if found.iter().any(|found| found.finding.kind.is_fatal()) {
            return Ok(ControlFlow::Break(()));
        }
        judge_expectations(step, number, before, memory, self.context).map_err(with_prints)?;
        Ok(ControlFlow::Continue(()))
    }

    /// Runs everything again to fetch the witnesses that the stream had no room for. One is
    /// taken only if the replay agrees with the first run on the count and the invocation.
    fn replay(&mut self, steps: &[Linked], records: &mut StageRecords) -> Result<(), Stop> {
        (self.context.progress)(Progress::Running(Run::Checked));
        (self.context.progress)(Progress::Step(steps.len()));
        let memory = Memory::new(self.context.gpu, &self.plan.resources)?;
        let mut again = Vec::new();
        for (number, (step, linked)) in (1..).zip(self.plan.steps.iter().zip(steps)) {
            (again, _) = self.submit(step, linked, &memory, (number == steps.len()).then_some(records))?;
        }
        for (first, again) in records.iter_mut().zip(again) {
            for record in first.iter_mut().filter(|record| record.witness.is_none()) {
                let is_same =
                    |it: &&Record| (it.site, it.count, it.invocation) == (record.site, record.count, record.invocation);
                record.witness = again.iter().find(is_same).and_then(|it| it.witness.clone());
            }
        }
        Ok(())
    }

    fn submit(
        &mut self,
        step: &PlannedStep,
        linked: &Linked,
        memory: &Memory,
        replayed: Option<&StageRecords>,
    ) -> Result<(StageRecords, Coverage), Stop> {
        let grid = Grid::of(step, &self.plan.resources, memory, self.context.gpu)?;
        let before = (0..step.stages.len())
            .map(|stage| self.record_buffer(step, linked, stage, grid, memory, replayed))
            .collect::<Result<Vec<_>, _>>()?;
        let work = Work {
            step,
            program: &linked.program,
            bound: &linked.bound,
            workgroups: grid.workgroups,
            records: &before,
        };
        let after = memory.run(&work, &mut self.pipelines)?;
        let (mut records, mut coverage) = (vec![Vec::new(); before.len()], Coverage::default());
        for (stage, (before, after)) in before.iter().zip(&after).enumerate() {
            let Some((checked, before)) = linked.checked[stage].as_ref().zip(before.as_ref()) else { continue };
            records[stage] = checked
                .table
                .decode(before, after)
                .map_err(|error| Failure::new(Symptom::Record, error.to_string()))?;
            coverage.merge(Coverage::of(&step.stages[stage].kernel, &checked.table.counters, after));
            for check in checked.table.overrun(after) {
                self.context.verdict.note_unchecked(
                    check,
                    Gap::Shader,
                    "it stopped early, after more barriers than it can count",
                );
            }
        }
        Ok((records, coverage))
    }

    fn record_buffer(
        &mut self,
        step: &PlannedStep,
        linked: &Linked,
        stage: usize,
        grid: Grid,
        memory: &Memory,
        replayed: Option<&StageRecords>,
    ) -> Result<Option<RecordBuffer>, Stop> {
        let Some(table) = linked.checked[stage].as_ref().map(|checked| &checked.table) else { return Ok(None) };
        let (own, resources) = (&step.stages[stage], &self.plan.resources);
        let items = |slot: Slot| own.bindings.iter().filter(move |it| it.slot == slot).flat_map(|it| &it.items);
        let bound = |slot: Slot| items(slot).map(|item| item.descriptor(resources)).collect();
        let mut launch = Launch::new(grid.extent(&own.kernel)?, &bound);
        launch.workgroup_size = own.kernel.interface.workgroup_size.map(|side| side.max(1));
        launch.addressed = Some(&memory.addressed);
        launch.max_words = launch.max_words.min(self.context.gpu.max_storage_words());
        if step.spec.records.iter().any(|record| record.text.is_some()) {
            launch.message_words = AMPLE_MESSAGE_WORDS;
        }
        let buffer =
            replayed.map_or_else(|| table.prepare(launch), |earlier| table.prepare_replay(launch, &earlier[stage]));
        let reason = format!(
            "this dispatch is past the limits of its shadow memory: {} MiB, 1,024 invocations in a workgroup, or a stamp's bits",
            launch.max_words >> 18
        );
        for &check in &buffer.left_out {
            self.context.verdict.note_unchecked(check, Gap::Adapter, &reason);
            require_checkable(step, check, &reason)?;
        }
        Ok(Some(buffer))
    }
}
