//! One run of a test's steps on the device.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use shadecheck_instrument::{Check, Launch, MeshGrid, Record, RecordBuffer, Slot};

use super::expect::{Judge, Readings, RunInProgress, read_before};
use super::grid::{Grid, LIKELY_MESHES};
use super::link::Linked;
use super::poison::{Inverted, Search, Suspects};
use super::prepare::{Prepared, require_checkable};
use super::rows::Arguments;
use super::sequence::{Ran, RunKind};
use super::{Context, Fault, Phase, reference};
use crate::base::{FailedExpectation, Failure, Run, Stop, Symptom};
use crate::gpu::{Memory, Pipelines, Submission};
use crate::plan::{Method, Plan, PlannedStep, Reference, View};
use crate::suite::Excuse;
use crate::verdict::{Coverage, Gap, Goldens, LocatedRecord, Unwritten, judge_records, note_prints, waive};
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
    elapsed: Duration,
}

pub(super) fn run(
    kind: RunKind,
    plan: &Plan,
    prepared: &Prepared,
    pipelines: &mut Pipelines,
    context: &mut Context,
) -> Ran {
    let mut executor = Executor { kind, plan, pipelines, context, records: Vec::new(), raised_loop_limit: false };
    let steps = prepared.steps_for(kind);
    let is_translated = !executor.context.gpu.takes_spirv() && steps.iter().any(Linked::has_spirv);
    (executor.context.progress)(Phase::Running(kind.run()));
    if is_translated {
        (executor.context.progress)(Phase::Translated);
    }
    let result = executor.run(steps);
    Ran { kind, result, records: executor.records, raised_loop_limit: executor.raised_loop_limit }
}

struct Executor<'a, 'b> {
    kind: RunKind,
    plan: &'a Plan<'a>,
    pipelines: &'a mut Pipelines,
    context: &'a mut Context<'b>,
    records: Vec<LocatedRecord>,
    raised_loop_limit: bool,
}

/// A run as far as the last of `steps`.
struct AfterStep<'e, 'a, 'b> {
    executor: &'e mut Executor<'a, 'b>,
    steps: &'e [Linked],
    memory: &'e Memory<'e>,
}

impl RunInProgress for AfterStep<'_, '_, '_> {
    fn unwritten(&mut self, view: &View, search: Search) -> Result<Unwritten, Stop> {
        let Self { executor, steps, memory } = self;
        let suspects = Suspects::of(view, memory, search)?;
        let key = (steps.len(), view.storage.clone(), suspects.clone());
        if let Some((_, known)) = executor.context.unwritten.iter().find(|(known, _)| *known == key) {
            return Ok(known.clone());
        }
        let unwritten = suspects.resolve(view, memory, executor.plan, |inverted| executor.rerun(steps, inverted))?;
        executor.context.unwritten.push((key, unwritten.clone()));
        Ok(unwritten)
    }

    fn may_round(&self) -> bool {
        let mut stages = self.executor.plan.steps[..self.steps.len()].iter().flat_map(|step| &step.stages);
        stages.any(|stage| stage.kernel.computes_with_floats())
    }

    fn goldens(&mut self) -> &mut Goldens {
        &mut self.executor.context.goldens
    }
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
        let options = self.context.tools.options;
        if options.excuses(number, Excuse::WholeStep) {
            return Ok(ControlFlow::Continue(()));
        }
        let judges_values = self.kind != RunKind::Proof && !options.excuses(number, Excuse::Values);
        if judges_values {
            self.require_formula_inputs(steps, memory)?;
        }
        let mut readings = read_before(step, memory)?;
        let arguments = Arguments::read(step, &self.plan.resources, memory)?;
        let Submitted { mut records, coverage, elapsed, .. } = self.submit_with_room(steps, memory)?;
        if self.raise_loop_limit(step, linked, &records, elapsed) {
            self.raised_loop_limit = true;
            return Ok(ControlFlow::Break(()));
        }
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
        if self.kind.run() == Run::Checked && !options.excuses(number, Excuse::RecordsAndValues) {
            judge_records(&step.spec.records, &found, self.context.source).map_err(|mut failure| {
                if self.plan.steps.len() > 1 {
                    failure.message = failure.message.replacen('\n', &format!(" in step {number}\n"), 1);
                }
                if failure.unlisted == Some(Check::RunawayLoop) && self.plan.case.has_growing_loop_limit(step.spec) {
                    let iterations = self.context.loop_limits[&step.spec.span.start].iterations;
                    failure.note(&format!(
                        "it was stopped after {iterations} iterations; if it does end, set a higher `loop_limit`"
                    ));
                }
                with_prints(failure)
            })?;
        }
        if found.iter().any(|found| found.reported.kind.is_fatal()) {
            return Ok(ControlFlow::Break(()));
        }
        if judges_values {
            self.compute_references(number, &mut readings)?;
            self.judge_expectations(steps, readings, memory)?.map_err(with_prints)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Judges all of a step's expectations, so that one failure shows everything that differs.
    fn judge_expectations(
        &mut self,
        steps: &[Linked],
        readings: Vec<Readings>,
        memory: &Memory,
    ) -> Result<Result<(), Failure>, Stop> {
        let (number, plan, kind, case) = (steps.len(), self.plan, self.kind, self.context.source);
        let expectations = &plan.steps[number - 1].expectations;
        // After a fault there is no plain run to define the values.
        let defers_to_plain = kind.run() == Run::Checked && !self.records.iter().any(LocatedRecord::is_fault);
        let mut all: Option<Failure> = None;
        for (position, (expectation, readings)) in expectations.iter().zip(readings).enumerate() {
            // The pictures of the failure that is being looked into must stay.
            let pictures = self.context.pictures.as_ref().filter(|_| !matches!(kind, RunKind::PlainAsFarAs(_)));
            let pictures = pictures.map(|stem| stem.with(&[number.to_string(), expectation.text.clone()]));
            let resources = &plan.resources;
            let judge =
                Judge { expectation, run: kind.run(), step: number, readings, memory, resources, case, pictures };
            let mut run = AfterStep { executor: self, steps, memory };
            let mut result = judge.judge(&mut run)?;
            let place = (number, position);
            let is_a_mismatch = result.as_ref().is_err_and(|failure| failure.symptom == Symptom::Mismatch);
            if defers_to_plain && (is_a_mismatch || run.executor.context.mismatches.has(place)) && run.may_round() {
                result = self.context.mismatches.judge(place, result, &expectation.view, memory);
                if result.is_ok() {
                    self.context
                        .verdict
                        .rounded_by_checks
                        .insert(format!("`{}` after step {number}", expectation.text));
                }
            }
            let Err(mut failure) = result else { continue };
            let target = expectation.text.clone();
            let position = expectations[..position].iter().filter(|earlier| earlier.text == target).count();
            failure.expectation = Some(Box::new(FailedExpectation { target, position }));
            match &mut all {
                _ if failure.symptom != Symptom::Mismatch => return Ok(Err(failure)),
                Some(all) => {
                    all.note(&failure.message);
                    all.pictures.append(&mut failure.pictures);
                    all.differences.append(&mut failure.differences);
                    all.differing = all.differing.saturating_add(failure.differing);
                }
                None => all = Some(failure),
            }
        }
        Ok(all.map_or(Ok(()), Err))
    }

    /// A formula over a buffer that nothing has written would only repeat the shader's work on the poison.
    fn require_formula_inputs(&mut self, steps: &[Linked], memory: &Memory) -> Result<(), Stop> {
        let (number, plan) = (steps.len(), self.plan);
        for expectation in &plan.steps[number - 1].expectations {
            let Reference::Computed(computed) = &expectation.reference else { continue };
            let Method::Formula(formula) = &computed.method else { continue };
            for input in computed.inputs.iter().filter(|input| input.layout.extent() > 0) {
                let mut before = AfterStep { executor: self, steps: &steps[..number - 1], memory };
                let unwritten = before.unwritten(input, Search::WholeTarget)?;
                if !unwritten.is_empty() {
                    let message =
                        format!("`{}` has no values when the step begins: nothing has written it", input.name);
                    return Err(formula.0.problem(message).into());
                }
            }
        }
        Ok(())
    }

    /// Whether the step has reached a loop limit that could be, and now is, raised.
    fn raise_loop_limit(
        &mut self,
        step: &PlannedStep,
        linked: &Linked,
        records: &StageRecords,
        elapsed: Duration,
    ) -> bool {
        let has_run_away = linked.checked.iter().zip(records).any(|(checked, records)| {
            let is_runaway =
                |site: usize| checked.as_ref().is_some_and(|it| it.table.sites[site].kind == Check::RunawayLoop);
            records.iter().any(|record| is_runaway(record.site))
        });
        let Context { loop_limits, gpu, .. } = &mut *self.context;
        has_run_away
            && self.plan.case.has_growing_loop_limit(step.spec)
            && loop_limits.entry(step.spec.span.start).or_default().raise(
                elapsed,
                self.plan.case.timeout,
                gpu.is_in_software(),
            )
    }

    /// Runs the last of `steps`. Only a run shows how many workgroups a task stage launches, so that may take two.
    fn submit_with_room(&mut self, steps: &[Linked], memory: &Memory) -> Result<Submitted, Stop> {
        let mut submitted =
            self.submit(&self.plan.steps[steps.len() - 1], &steps[steps.len() - 1], memory, None, false)?;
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
        for (number, step, linked) in self.steps_to_repeat(steps) {
            last = self.submit(step, linked, &memory, replayed.filter(|_| number == steps.len()), false)?;
        }
        Ok(last)
    }

    fn steps_to_repeat<'s>(&self, steps: &'s [Linked]) -> Vec<(usize, &'a PlannedStep<'a>, &'s Linked)> {
        let numbered = (1..).zip(&self.plan.steps).zip(steps).map(|((number, step), linked)| (number, step, linked));
        numbered.filter(|&(number, ..)| !self.context.tools.options.excuses(number, Excuse::WholeStep)).collect()
    }

    fn compute_references(&mut self, number: usize, readings: &mut [Readings]) -> Result<(), Stop> {
        let Context { references, progress, tools, source, .. } = &mut *self.context;
        for (position, (expectation, readings)) in
            self.plan.steps[number - 1].expectations.iter().zip(readings).enumerate()
        {
            let Reference::Computed(computed) = &expectation.reference else { continue };
            let inputs = std::mem::take(&mut readings.inputs);
            readings.computed = references.get((number, position), &inputs, || {
                let log = tools.vacant("reference.log")?;
                let excerpt = source.excerpt(&expectation.span);
                progress(Phase::Computing { target: expectation.text.clone(), excerpt, log: log.clone() });
                let expected = reference::compute(computed, &expectation.view, &inputs, &log, tools);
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

    /// The memory after `steps` have run again from other first contents.
    fn rerun(&mut self, steps: &[Linked], inverted: &Inverted) -> Result<Memory<'a>, Stop> {
        let mut memory = self.fresh_memory(steps.len().max(1))?;
        match inverted {
            Inverted::Buffer(id, bytes) => memory.refill_buffer(*id, bytes)?,
            Inverted::Texture(id, texture) => memory.refill_texture(*id, texture)?,
            Inverted::PushConstants => {}
        }
        for (_, step, linked) in self.steps_to_repeat(steps) {
            self.submit(step, linked, &memory, None, matches!(inverted, Inverted::PushConstants))?;
        }
        Ok(memory)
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
        inverts_push: bool,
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
            push: step.push.inverted.as_ref().filter(|_| inverts_push).unwrap_or(&step.push.bytes),
            indirect: &grid.indirect,
            records: &before,
        };
        let began = Instant::now();
        let after = memory.run(&work, self.pipelines).map_err(|stop| match stop {
            // As a failure it can name its run and its step.
            Stop::Invalid(problem) => Failure::new(Symptom::Invalid, self.context.source.describe(&problem)).into(),
            other => other,
        })?;
        let elapsed = began.elapsed();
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
        Ok(Submitted { records, coverage, outgrew_its_room: false, elapsed })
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
        launch.extra_iterations =
            self.context.loop_limits.get(&step.spec.span.start).map_or(0, |it| it.extra_iterations());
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
