//! The one way to run: a form's steps go in, one at a time, and observations come out. Nothing here judges them.

use std::cell::RefCell;
use std::time::Duration;

use shadecheck_instrument::{
    Check, Launch, MeshGrid, NanReplacement, Record, RecordBuffer, SiteTable, Slot, WrittenBytes,
};

use super::grid::{Grid, LIKELY_MESHES};
use super::instrumenter::require_checkable;
use super::loop_limit::LoopLimit;
use super::poison::Inverted;
use super::progress::Phase;
use super::timing::{Stopwatch, compile_and_run};
use super::written;
use crate::base::{Failure, Source, Stop, Symptom};
use crate::gpu::{Gpu, Linked, Memory, Pipelines, Submission};
use crate::plan::{Plan, PlannedStep};
use crate::verdict::{Coverage, Gap, StepTime, Unchecked};
use crate::vocabulary::Stage;

/// Room for prints in a step that asserts a message, in words.
const AMPLE_MESSAGE_WORDS: u32 = 1 << 22;

/// The records of each of a step's stages.
pub(super) type StageRecords = Vec<Vec<Record>>;

/// What earlier runs have shown that one step needs.
#[derive(Clone, Default)]
pub(super) struct StepNeeds {
    pub loop_limit: LoopLimit,
    /// The grids that its task stage has outgrown the room with, the latest last.
    pub mesh_grids: Vec<MeshGrid>,
    /// Records that lack witnesses, which the next run is to fetch.
    pub replayed: Option<StageRecords>,
    /// In a search for NaNs, one for each stage.
    pub nan_replacements: Vec<Option<NanReplacement>>,
}

impl StepNeeds {
    /// Forgets what holds only while one run is being restarted.
    pub fn settle(&mut self) {
        self.replayed = None;
        self.mesh_grids.drain(..self.mesh_grids.len().saturating_sub(1));
    }
}

/// What came back from one step.
#[derive(Default)]
pub(super) struct Observed {
    pub records: StageRecords,
    pub coverage: Coverage,
    /// The checks that could not run, or stopped early.
    pub gaps: Vec<Unchecked>,
    /// What its task stage launched, if there was no room for that. The rest then means nothing.
    pub outgrown: Option<MeshGrid>,
    /// Compiling and running together.
    pub elapsed: Duration,
    pub times: Option<StepTime>,
}

/// One run, on resources of its own.
pub(super) struct Execution<'a> {
    pub memory: Memory<'a>,
    plan: &'a Plan<'a>,
    source: &'a Source,
    inverts_push: bool,
    /// Present if the checks keep track of that.
    written: RefCell<Option<WrittenBytes>>,
}

impl<'a> Execution<'a> {
    pub fn new(
        gpu: &'a Gpu,
        plan: &'a Plan,
        source: &'a Source,
        inverted: Option<Inverted>,
        written: Option<WrittenBytes>,
    ) -> Result<Self, Failure> {
        let mut memory = Memory::new(gpu, &plan.resources)?;
        match &inverted {
            Some(Inverted::Buffer(id, bytes)) => memory.refill_buffer(*id, bytes)?,
            Some(Inverted::Texture(id, texture)) => memory.refill_texture(*id, texture)?,
            Some(Inverted::PushConstants) | None => {}
        }
        let inverts_push = matches!(inverted, Some(Inverted::PushConstants));
        Ok(Self { memory, plan, source, inverts_push, written: written.into() })
    }

    /// Steps are counted from 1.
    pub fn step(
        &self,
        number: usize,
        linked: &Linked,
        needs: &StepNeeds,
        pipelines: &mut Pipelines,
        progress: &mut dyn FnMut(Phase),
    ) -> Result<Observed, Stop> {
        let (step, gpu) = (&self.plan.steps[number - 1], self.memory.gpu);
        let mut observed = Observed { records: vec![Vec::new(); step.stages.len()], ..Observed::default() };
        let mut grid = Grid::of(step, &self.memory, self.source)?;
        grid.meshes =
            step.has_stage(Stage::Task).then(|| needs.mesh_grids.last().map_or(LIKELY_MESHES, with_spare_room));
        self.written.borrow_mut().iter_mut().for_each(|written| written::begin_step(written, self.plan, step));
        let tables =
            || linked.checked.iter().map(|it| it.as_ref().map(|it| &it.table).filter(|it| it.record_buffer.is_some()));
        let prepare = |(stage, table): (usize, Option<&SiteTable>)| {
            table.map(|table| self.record_buffer(step, (stage, table), &grid, needs, &mut observed)).transpose()
        };
        let before = tables().enumerate().map(prepare).collect::<Result<Vec<_>, _>>()?;
        let push = step.push.inverted.as_ref().filter(|_| self.inverts_push).unwrap_or(&step.push.bytes);
        let work = Submission::new(step, push, &grid.indirect, &before);

        let began = Stopwatch::start();
        let ran = compile_and_run(gpu, &self.memory, number, (linked, work), pipelines, progress);
        let (after, times) = ran.map_err(|stop| match stop {
            // As a failure it can name its run and its step.
            Stop::Invalid(problem) => Failure::new(Symptom::Invalid, self.source.describe(&problem)).into(),
            other => other,
        })?;
        // A software driver may have waited for a processor.
        observed.elapsed = began.wall().min(if gpu.is_in_software() { began.processor() } else { Duration::MAX });
        observed.times = Some(times);

        for (stage, ((table, before), after)) in tables().zip(&before).zip(&after).enumerate() {
            let Some((table, before)) = table.zip(before.as_ref()) else { continue };
            if let Some((room, launched)) = grid.meshes.zip(table.mesh_grid(after))
                && !room.holds(launched)
            {
                return Ok(Observed { outgrown: Some(launched), ..observed });
            }
            if table.has_run(after) == Some(false) && !grid.workgroups.contains(&0) {
                let message = "the dispatch never ran, though the driver reported no error";
                return Err(Failure::new(Symptom::DeviceLost, message).into());
            }
            let records =
                table.decode(before, after).map_err(|error| Failure::new(Symptom::Record, error.to_string()))?;
            self.written.borrow_mut().iter_mut().for_each(|written| written.update(before, after));
            observed.coverage.merge(Coverage::of(&step.stages[stage].kernel, &table.counters, after));
            for check in table.overrun(after) {
                if check != Check::RunawayLoop {
                    let reason = "it stopped early, after more barriers or fences than it can count".to_owned();
                    observed.gaps.push(Unchecked { check, cause: Gap::Shader, reason });
                } else if !records.iter().any(|record| table.sites[record.site].kind == check) {
                    let reason = "the adapter lacks long loops: the driver ended a loop by itself, before `loop_limit`";
                    observed.leave_out(step, check, reason)?;
                }
            }
            observed.records[stage] = records;
        }
        Ok(observed)
    }

    fn record_buffer(
        &self,
        step: &PlannedStep,
        (stage, table): (usize, &SiteTable),
        grid: &Grid,
        needs: &StepNeeds,
        observed: &mut Observed,
    ) -> Result<RecordBuffer, Stop> {
        let own = &step.stages[stage];
        let items = |slot: Slot| {
            own.bindings.iter().filter(move |binding| binding.slot == slot).flat_map(|binding| &binding.items)
        };
        let bound = |slot: Slot| items(slot).map(|item| item.descriptor(&self.plan.resources)).collect();
        let written = self.written.borrow();
        let mut launch = Launch::new(grid.extent(&own.kernel)?, &bound);
        launch.written = written.as_ref();
        launch.nan_replacement = needs.nan_replacements.get(stage).copied().flatten();
        launch.workgroup_size = own.kernel.interface.workgroup_size.map(|side| side.max(1));
        launch.extra_iterations = needs.loop_limit.extra_iterations();
        launch.addressed = Some(&self.memory.addressed);
        launch.mesh_workgroups = grid.meshes.filter(|_| own.kernel.stage == Stage::Mesh).map(|meshes| meshes.count);
        launch.max_words = launch.max_words.min(self.memory.gpu.max_storage_words());
        if step.spec.records.iter().any(|record| record.text.is_some()) {
            launch.message_words = AMPLE_MESSAGE_WORDS;
        }
        let buffer = table.prepare_replay(launch, needs.replayed.as_ref().map_or(&[], |earlier| &earlier[stage]));
        for &check in &buffer.left_out {
            let reason = format!(
                "this dispatch is past the limits of its shadow memory: {} MiB, 1,024 invocations in a workgroup, or a stamp's bits",
                launch.max_words >> 18
            );
            observed.leave_out(step, check, &reason)?;
        }
        for (&check, count) in &buffer.partly_checked {
            let reason = format!(
                "only the first {count} workgroups are checked: the rest are past the limits of its shadow memory, {} MiB",
                launch.max_words >> 18
            );
            observed.leave_out(step, check, &reason)?;
        }
        if let Some(bytes) = buffer.shadowed_bytes {
            let reason = format!(
                "only the first {} MiB of each buffer and texture are checked: the rest are past the limits of its shadow memory, {} MiB",
                bytes >> 20,
                launch.max_words >> 18
            );
            observed.leave_out(step, Check::StorageRace, &reason)?;
        }
        Ok(buffer)
    }
}

impl Observed {
    fn leave_out(&mut self, step: &PlannedStep, check: Check, reason: &str) -> Result<(), Stop> {
        self.gaps.push(Unchecked { check, cause: Gap::Adapter, reason: reason.to_owned() });
        require_checkable(step, check, reason)
    }
}

/// The count may differ from run to run.
fn with_spare_room(grid: &MeshGrid) -> MeshGrid {
    MeshGrid { count: grid.count.saturating_add(grid.count / 4), ..*grid }
}
