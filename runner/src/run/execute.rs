//! One run of a test's steps on the device.

use std::ops::ControlFlow;

use shadecheck_instrument::{Check, Launch, MeshGrid, Record, RecordBuffer, Slot};

use super::expect::{Readings, judge_expectations, read_before};
use super::grid::{Grid, LIKELY_MESHES};
use super::link::Linked;
use super::prepare::{Prepared, require_checkable};
use super::rows::Arguments;
use super::sequence::{Ran, RunKind};
use super::unwritten::Unwritten;
use super::{Context, Fault, Phase, reference};
use crate::base::{Failure, Run, Stop, Symptom};
use crate::gpu::{Memory, Pipelines, Submission};
use crate::plan::{Expectation, Plan, PlannedStep, Reference, View};
use crate::verdict::{Coverage, Gap, LocatedRecord, judge_records, note_prints, waive};
use crate::vocabulary::Stage;

/// Room for prints in a step that asserts a message, in words.
const AMPLE_MESSAGE_WORDS: u32 = 1 << 22;

/// A task stage that launches more each time is run again this often.
const MAX_MESH_ATTEMPTS: usize = 3;

/// The records of each of a step's stages.
type StageRecords = Vec<Vec<Record>>;

/// What came back from one step.
#[derive(Default)]
struct Submitted {
    records: StageRecords,
    coverage: Coverage,
    /// Its mesh stage had more workgroups than there was room for, so that its records mean nothing.
    outgrew_its_room: bool,
}

pub(super) fn run(
    kind: RunKind,
    plan: &Plan,
    prepared: &Prepared,
    pipelines: &mut Pipelines,
    context: &mut Context,
) -> Ran {
    let mut executor = Executor { kind, plan, pipelines, context, records: Vec::new() };
    let steps = prepared.steps_for(kind);
    let is_translated = !executor.context.gpu.takes_spirv() && steps.iter().any(Linked::has_spirv);
    (executor.context.progress)(Phase::Running(kind.run()));
    if is_translated {
        (executor.context.progress)(Phase::Translated);
    }
    let result = executor.run(steps);
    Ran { kind, result, records: executor.records }
}

struct Executor<'a, 'b> {
    kind: RunKind,
    plan: &'a Plan<'a>,
    pipelines: &'a mut Pipelines,
    context: &'a mut Context<'b>,
    records: Vec<LocatedRecord>,
}

impl<'a> Executor<'a, '_> {
    fn run(&mut self, steps: &[Linked]) -> Result<(), Stop> {
        let run = self.kind.run();

        let memory = Memory::new(self.context.gpu, &self.plan.resources)
            .map_err(|failure| Failure { run: Some(run), ..failure })?;
        for number in 1..=steps.len() {
            (self.context.progress)(Phase::Step(number));
            let place = |stop: Stop| stop.amended(|failure| (failure.run, failure.step) = (Some(run), Some(number)));
            if self.step(&steps[..number], &memory).map_err(place)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Runs and judges the last of `steps`. After a fatal record nothing more can be judged.
    fn step(&mut self, steps: &[Linked], memory: &Memory) -> Result<ControlFlow<()>, Stop> {
        let number = steps.len();
        let step = &self.plan.steps[number - 1];
        let linked = &steps[number - 1];
        let mut readings = read_before(step, memory)?;
        let arguments = Arguments::read(step, &self.plan.resources, memory)?;
        let Submitted { mut records, coverage, .. } = self.submit_with_room(steps, memory)?;
        self.context.verdict.coverage.merge(coverage);
        for (stage, own) in step.stages.iter().zip(&records) {
            self.context
                .fired
                .add(&stage.kernel, own.iter().filter(|record| record.is_screened).map(|record| record.site));
        }
        let lacks_details = records.iter().flatten().any(|record| record.is_screened);
        if !lacks_details && records.iter().flatten().any(|record| record.witness.is_none()) {
            self.replay(steps, &mut records)?;
        }
        let stages = step.stages.iter().zip(&linked.checked).zip(&records);
        let buffers: Vec<&str> = self.plan.resources.buffers.iter().map(|buffer| &*buffer.name).collect();
        let found = stages.filter_map(|((stage, checked), records)| {
            Some(LocatedRecord::all(&stage.kernel, &checked.as_ref()?.table.sites, records, number, &buffers))
        });
        let mut found: Vec<LocatedRecord> = found.flatten().collect();
        let waived = waive(&self.context.waivers, &step.spec.records, &mut found);
        if self.kind.run() == Run::Checked {
            self.context.verdict.waived.retain(|earlier| earlier.record.step != number);
            self.context.verdict.waived.extend(waived);
        }
        self.records.extend(found.iter().cloned());
        self.announce_faults(&found);
        if self.kind == RunKind::Proof {
            return Ok(ControlFlow::Continue(()));
        }
        if lacks_details {
            return Ok(ControlFlow::Break(()));
        }
        let with_prints = |mut failure| {
            arguments.note(&mut failure, &found);
            note_prints(&mut failure, &found);
            failure
        };
        if self.kind.run() == Run::Checked {
            judge_records(&step.spec.records, &found, self.context.source).map_err(|mut failure| {
                if self.plan.steps.len() > 1 {
                    failure.message = failure.message.replacen('\n', &format!(" in step {number}\n"), 1);
                }
                with_prints(failure)
            })?;
        }
        if found.iter().any(|found| found.reported.kind.is_fatal()) {
            return Ok(ControlFlow::Break(()));
        }
        self.resolve_doubts(steps, memory, &mut readings)?;
        self.compute_references(number, &mut readings)?;
        // What a fault has led to is no matter of rounding.
        if self.records.iter().any(LocatedRecord::is_fault) {
            self.context.values.clear();
        }
        judge_expectations(step, number, readings, self.kind, memory, self.context).map_err(with_prints)?;
        Ok(ControlFlow::Continue(()))
    }

    /// Runs the last of `steps`. Only a run shows how many workgroups a task stage launches, so that may take two.
    fn submit_with_room(&mut self, steps: &[Linked], memory: &Memory) -> Result<Submitted, Stop> {
        let mut submitted = self.submit(&self.plan.steps[steps.len() - 1], &steps[steps.len() - 1], memory, None)?;
        for _ in 0..MAX_MESH_ATTEMPTS {
            if submitted.outgrew_its_room {
                submitted = self.submit_all_afresh(steps, None)?;
            }
        }
        if submitted.outgrew_its_room {
            return Err(Failure::new(
                Symptom::Invalid,
                "the task stage launches more on each run, so its meshes cannot be checked",
            )
            .into());
        }
        Ok(submitted)
    }

    /// Gives what the last of `steps` comes to.
    fn submit_all_afresh(&mut self, steps: &[Linked], replayed: Option<&StageRecords>) -> Result<Submitted, Stop> {
        let memory = self.fresh_memory(steps.len())?;
        let mut last = Submitted::default();
        for (number, (step, linked)) in (1..).zip(self.plan.steps.iter().zip(steps)) {
            last = self.submit(step, linked, &memory, replayed.filter(|_| number == steps.len()))?;
        }
        Ok(last)
    }

    fn compute_references(&mut self, number: usize, readings: &mut [Readings]) -> Result<(), Stop> {
        let Context { references, progress, tools, .. } = &mut *self.context;
        for (position, (expectation, readings)) in
            self.plan.steps[number - 1].expectations.iter().zip(readings).enumerate()
        {
            let Reference::Computed(computed) = &expectation.reference else { continue };
            let inputs = std::mem::take(&mut readings.inputs);
            readings.computed = references.get((number, position), &inputs, || {
                progress(Phase::Computing(expectation.text.clone()));
                let expected = reference::compute(computed, &expectation.view, &inputs, tools);
                progress(Phase::Running(self.kind.run()));
                progress(Phase::Step(number));
                expected
            })?;
        }
        Ok(())
    }

    fn announce_faults(&mut self, found: &[LocatedRecord]) {
        let fault = |found: &LocatedRecord| {
            let mut record = found.reported.clone();
            if found.is_screened {
                record.witness = Default::default();
            }
            Fault { record, excerpt: found.origin.excerpt() }
        };
        let faults: Vec<Fault> = found.iter().filter(|found| found.is_fault()).map(fault).collect();
        if !faults.is_empty() {
            (self.context.progress)(Phase::Faulted(faults));
        }
    }

    /// Finds out which values still hold the poison, where a verdict hangs on it.
    fn resolve_doubts(&mut self, steps: &[Linked], memory: &Memory, readings: &mut [Readings]) -> Result<(), Stop> {
        let all = self.plan.steps[steps.len() - 1].expectations.iter().zip(readings);
        for (expectation, readings) in all {
            if expectation.rule.could_pass_the_poison() {
                readings.inverted = self.with_poison_inverted(steps, memory, &expectation.view)?;
                if let Reference::SameAs(other) = &expectation.reference {
                    readings.reference_inverted = self.with_poison_inverted(steps, memory, other)?;
                }
            } else if self.would_be_refused_as_blank(expectation, memory)? {
                readings.inverted = self.with_poison_inverted(steps, memory, &expectation.view)?;
            }
        }
        Ok(())
    }

    /// A narrow texture that is drawn all in one shade may look as if nothing had written it.
    fn would_be_refused_as_blank(&self, expectation: &Expectation, memory: &Memory) -> Result<bool, Failure> {
        let Expectation { view, reference, .. } = expectation;
        let must_be_written = match reference {
            Reference::Golden => self.context.goldens.bless,
            Reference::SameAs(_) | Reference::Computed(_) => true,
            Reference::Values(_) | Reference::Unchanged => false,
        };
        let is_narrow =
            view.region().is_some_and(|region| region.form.size() < 4 && region.form.format.has_color_aspect());
        Ok(must_be_written && is_narrow && Unwritten::new(view, &memory.read_view(view)?, &[]).is_everything())
    }

    /// What `view` holds after `steps` if its resource starts so. Empty if that would tell nothing new.
    fn with_poison_inverted(&mut self, steps: &[Linked], memory: &Memory, view: &View) -> Result<Vec<u8>, Stop> {
        if !Unwritten::new(view, &memory.read_view(view)?, &[]).is_in_doubt() {
            return Ok(Vec::new());
        }
        let mut again = self.fresh_memory(steps.len())?;
        again.invert_poison(&view.storage)?;
        for (step, linked) in self.plan.steps.iter().zip(steps) {
            self.submit(step, linked, &again, None)?;
        }
        Ok(again.read_view(view)?)
    }

    /// For running as far as step `number` again, with a time limit of its own.
    fn fresh_memory(&mut self, number: usize) -> Result<Memory<'a>, Failure> {
        (self.context.progress)(Phase::Running(self.kind.run()));
        (self.context.progress)(Phase::Step(number));
        Memory::new(self.context.gpu, &self.plan.resources)
    }

    /// Runs everything again to fetch the witnesses that the stream had no room for. One is
    /// taken only if the replay agrees with the first run on the count and the invocation.
    fn replay(&mut self, steps: &[Linked], records: &mut StageRecords) -> Result<(), Stop> {
        let again = self.submit_all_afresh(steps, Some(records))?.records;
        for (first, again) in records.iter_mut().zip(again) {
            for record in first.iter_mut().filter(|record| record.witness.is_none()) {
                let is_same = |other: &&Record| {
                    (other.site, other.count, other.invocation) == (record.site, record.count, record.invocation)
                };
                record.witness = again.iter().find(is_same).and_then(|other| other.witness.clone());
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
    ) -> Result<Submitted, Stop> {
        let mut grid = Grid::of(step, &self.plan.resources, memory, self.context)?;
        let key = step.spec.span.start;
        grid.meshes =
            step.has_stage(Stage::Task).then(|| self.context.meshes.get(&key).copied().unwrap_or(LIKELY_MESHES));
        let before = (0..step.stages.len())
            .map(|stage| self.record_buffer(step, linked, stage, &grid, memory, replayed))
            .collect::<Result<Vec<_>, _>>()?;
        let work = Submission {
            step,
            program: &linked.program,
            bound: &linked.bound,
            indirect: &grid.indirect,
            records: &before,
        };
        let after = memory.run(&work, self.pipelines).map_err(|stop| match stop {
            // As a failure it can name its run and its step.
            Stop::Invalid(problem) => Failure::new(Symptom::Invalid, self.context.source.describe(&problem)).into(),
            other => other,
        })?;
        let mut records = vec![Vec::new(); before.len()];
        let mut coverage = Coverage::default();
        for (stage, (before, after)) in before.iter().zip(&after).enumerate() {
            let Some((checked, before)) = linked.checked[stage].as_ref().zip(before.as_ref()) else { continue };
            if let Some((room, found)) = grid.meshes.zip(checked.table.mesh_grid(after))
                && !room.holds(found)
            {
                // With some to spare, for a count that differs from run to run.
                self.context
                    .meshes
                    .insert(key, MeshGrid { count: found.count.saturating_add(found.count / 4), ..found });
                return Ok(Submitted { outgrew_its_room: true, ..Submitted::default() });
            }
            if checked.table.has_run(after) == Some(false) && !grid.workgroups.contains(&0) {
                let message = "the dispatch never ran, though the driver reported no error";
                return Err(Failure::new(Symptom::DeviceLost, message).into());
            }
            records[stage] = checked
                .table
                .decode(before, after)
                .map_err(|error| Failure::new(Symptom::Record, error.to_string()))?;
            coverage.merge(Coverage::of(&step.stages[stage].kernel, &checked.table.counters, after));
            for check in checked.table.overrun(after) {
                if check != Check::RunawayLoop {
                    let reason = "it stopped early, after more barriers than it can count";
                    self.context.verdict.note_unchecked(check, Gap::Shader, reason);
                } else if !records[stage].iter().any(|record| checked.table.sites[record.site].kind == check) {
                    let reason = "the adapter lacks long loops: the driver ended a loop by itself, before `loop_limit`";
                    self.context.verdict.note_unchecked(check, Gap::Adapter, reason);
                    require_checkable(step, check, reason)?;
                }
            }
        }
        Ok(Submitted { records, coverage, outgrew_its_room: false })
    }

    fn record_buffer(
        &mut self,
        step: &PlannedStep,
        linked: &Linked,
        stage: usize,
        grid: &Grid,
        memory: &Memory,
        replayed: Option<&StageRecords>,
    ) -> Result<Option<RecordBuffer>, Stop> {
        let Some(table) = linked.checked[stage].as_ref().map(|checked| &checked.table) else { return Ok(None) };
        let own = &step.stages[stage];
        let resources = &self.plan.resources;
        let items = |slot: Slot| {
            own.bindings.iter().filter(move |binding| binding.slot == slot).flat_map(|binding| &binding.items)
        };
        let bound = |slot: Slot| items(slot).map(|item| item.descriptor(resources)).collect();
        let mut launch = Launch::new(grid.extent(&own.kernel)?, &bound);
        launch.workgroup_size = own.kernel.interface.workgroup_size.map(|side| side.max(1));
        launch.addressed = Some(&memory.addressed);
        launch.mesh_workgroups = grid.meshes.filter(|_| own.kernel.stage == Stage::Mesh).map(|meshes| meshes.count);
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
