//! The checked run and the plain run.

use shadecheck_instrument::{Launch, Record, Slot};

use super::expect::{judge_expectations, snapshots};
use super::grid::Grid;
use super::link::Linked;
use super::prepare::Prepared;
use super::{Context, Progress};
use crate::gpu::{Memory, Pipelines, Work};
use crate::plan::{Plan, PlannedStep};
use crate::verdict::{Failure, Found, Run, Symptom, judge_records};

pub(super) struct Executor<'a, 'b> {
    pub plan: &'a Plan<'a>,
    pub pipelines: Pipelines,
    pub context: &'a mut Context<'b>,
}

/// The records of each of a step's stages.
type StageRecords = Vec<Vec<Record>>;

impl Executor<'_, '_> {
    pub fn run_both_ways(&mut self, prepared: &Prepared) -> Result<(), Failure> {
        let Some(checked) = &prepared.checked else { return self.run(Run::Plain, &prepared.plain) };
        self.context.verdict.records.clear();
        let result = self.run(Run::Checked, checked);
        // Without the guards, a shader that faults may do anything.
        if !self.context.verdict.records.is_empty() {
            return result;
        }
        match result {
            Ok(()) => self.run(Run::Plain, &prepared.plain).map_err(|mut failure| {
                failure.note("the checked run passed and the plain run failed: instrumentation hides this failure");
                failure
            }),
            Err(mut failure) if matches!(failure.symptom, Symptom::Mismatch | Symptom::Pipeline) => {
                // Later steps are not known to be free of faults.
                if self.run(Run::Plain, &prepared.plain[..failure.step.unwrap_or(0)]).is_ok() {
                    failure
                        .note("the plain run passed and the checked run failed: the result depends on instrumentation");
                }
                Err(failure)
            }
            Err(failure) => Err(failure),
        }
    }

    fn run(&mut self, run: Run, steps: &[Linked]) -> Result<(), Failure> {
        (self.context.progress)(Progress::Running(run));
        let in_run = |failure| Failure { run: Some(run), ..failure };
        let memory = Memory::new(self.context.gpu, &self.plan.resources).map_err(in_run)?;
        for number in 1..=steps.len() {
            (self.context.progress)(Progress::Step(number));
            self.step(run, &steps[..number], &memory)
                .map_err(|failure| Failure { step: Some(number), ..in_run(failure) })?;
        }
        Ok(())
    }

    /// Runs and judges the last of `steps`.
    fn step(&mut self, run: Run, steps: &[Linked], memory: &Memory) -> Result<(), Failure> {
        let number = steps.len();
        let (step, linked) = (&self.plan.steps[number - 1], &steps[number - 1]);
        let before = snapshots(step, memory)?;
        let mut records = self.submit(step, linked, memory, None)?;
        if records.iter().flatten().any(|record| record.witness.is_none()) {
            self.replay(steps, &mut records)?;
        }
        if run == Run::Checked {
            let stages = step.stages.iter().zip(&linked.checked).zip(&records);
            let found = stages.filter_map(|((stage, checked), records)| {
                Some(Found::all(&stage.kernel, &checked.as_ref()?.table.sites, records, number))
            });
            let found: Vec<Found> = found.flatten().collect();
            self.context.verdict.records.extend(found.iter().map(|found| found.finding.clone()));
            judge_records(&step.spec.records, &found, self.context.source).map_err(|mut failure| {
                if self.plan.steps.len() > 1 {
                    failure.message = failure.message.replacen('\n', &format!(" in step {number}\n"), 1);
                }
                failure
            })?;
        }
        judge_expectations(step, number, before, memory, self.context)
    }

    /// Runs everything again to fetch the witnesses that the stream had no room for. One is
    /// taken only if the replay agrees with the first run on the count and the invocation.
    fn replay(&mut self, steps: &[Linked], records: &mut StageRecords) -> Result<(), Failure> {
        (self.context.progress)(Progress::Running(Run::Checked));
        (self.context.progress)(Progress::Step(steps.len()));
        let memory = Memory::new(self.context.gpu, &self.plan.resources)?;
        let mut again = Vec::new();
        for (number, (step, linked)) in (1..).zip(self.plan.steps.iter().zip(steps)) {
            again = self.submit(step, linked, &memory, (number == steps.len()).then_some(records))?;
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
    ) -> Result<StageRecords, Failure> {
        let resources = &self.plan.resources;
        let grid = Grid::of(step, resources, memory, self.context.gpu)?;
        let mut before = Vec::new();
        for (position, (stage, checked)) in step.stages.iter().zip(&linked.checked).enumerate() {
            let Some(table) = checked.as_ref().map(|checked| &checked.table) else {
                before.push(Vec::new());
                continue;
            };
            let items = |slot: Slot| stage.bindings.iter().filter(move |it| it.slot == slot).flat_map(|it| &it.items);
            let bound = |slot: Slot| items(slot).map(|item| item.descriptor(resources)).collect();
            let launch = Launch { extent: grid.extent(&stage.kernel)?, bound: &bound };
            before.push(
                replayed.map_or_else(
                    || table.initial_words(launch),
                    |earlier| table.replay_words(launch, &earlier[position]),
                ),
            );
        }
        let work = Work {
            step,
            program: &linked.program,
            bound: &linked.bound,
            workgroups: grid.workgroups,
            records: &before,
        };
        let after = memory.run(&work, &mut self.pipelines)?;
        let decoded = linked.checked.iter().zip(before.iter().zip(&after));
        let decoded = decoded.map(|(checked, (before, after))| {
            checked.as_ref().map_or(Ok(Vec::new()), |it| it.table.decode(before, after))
        });
        decoded.collect::<Result<_, _>>().map_err(|error| Failure::new(Symptom::Record, error.to_string()))
    }
}
