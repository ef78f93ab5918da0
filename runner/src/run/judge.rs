//! Holding what one step has done to what the case says of it.

use std::ops::ControlFlow;

use shadecheck_instrument::{Check, Record};

use super::execute::{Observed, StageRecords};
use super::expect::ExpectationJudge;
use super::focus::{Foreseen, settle_if_enough, sites_to_record};
use super::forms::AUDITED;
use super::poison::{PoisonSource, Search};
use super::readings::{Readings, read_before};
use super::rerun_state::RerunState;
use super::rounding::may_round;
use super::rows::Arguments;
use super::sequence::{Restart, RunKind, RunOutcome};
use super::{Context, Fault, Phase, reference, required_write};
use crate::base::{FailedExpectation, Failure, Run, Stop, Symptom};
use crate::gpu::{Linked, Memory};
use crate::plan::{Method, Plan, Reference};
use crate::verdict::{LocatedRecord, judge_records, note_prints, waive};

/// A task stage that launches more each time is run again this often.
const MAX_MESH_ATTEMPTS: usize = 3;

/// It follows one run. Steps are counted from 1.
pub(super) struct Judge<'a, 'b> {
    pub plan: &'a Plan<'a>,
    pub memory: &'a Memory<'a>,
    pub ran: &'a mut RunOutcome,
    pub rerun_state: &'a mut RerunState,
    pub context: &'a mut Context<'b>,
}

/// What has to be read before a step, which may overwrite it.
pub(super) struct BeforeStep<'a> {
    /// One for each expectation, if values are judged.
    readings: Vec<Readings>,
    arguments: Arguments<'a>,
}

impl<'a> Judge<'a, '_> {
    fn kind(&self) -> RunKind {
        self.ran.request.kind
    }

    fn label(&self, number: usize) -> String {
        self.plan.case.step_names.label(number)
    }

    pub fn read_before(&mut self, number: usize) -> Result<BeforeStep<'a>, Stop> {
        let step = &self.plan.steps[number - 1];
        let mut readings = Vec::new();
        if self.kind().judges_values() && !self.context.tools.options.excuse(number).values {
            self.require_formula_inputs(number)?;
            readings = read_before(step, self.memory, self.context.goldens.bless)?;
        }
        Ok(BeforeStep { readings, arguments: Arguments::read(step, self.memory)? })
    }

    /// It breaks where the run has to be made again, and after a fatal record.
    pub fn step(
        &mut self,
        number: usize,
        linked: &Linked,
        BeforeStep { mut readings, arguments }: BeforeStep,
        mut observed: Observed,
    ) -> Result<ControlFlow<()>, Stop> {
        observed.gaps.iter().for_each(|gap| self.context.verdict.note_unchecked(gap.check, gap.cause, &gap.reason));
        if matches!(self.kind(), RunKind::Proof | RunKind::ProofAsFarAs(_)) {
            return Ok(ControlFlow::Continue(()));
        }
        self.ran.restart = self.adjust_needs(number, linked, &mut observed)?;
        if self.ran.restart.is_some() {
            return Ok(ControlFlow::Break(()));
        }
        self.ran.coverage.merge(observed.coverage);
        let found = self.locate(number, linked, &observed.records);
        if self.ran.restart.is_some() || found.iter().any(|found| found.is_screened) {
            return Ok(ControlFlow::Break(()));
        }
        let with_notes = |mut failure| {
            arguments.note(&mut failure, &found);
            note_prints(&mut failure, &found);
            failure
        };
        if self.kind().judges_records() && !self.context.tools.options.excuse(number).records {
            self.judge_records(number, &found).map_err(with_notes)?;
        }
        if found.iter().any(|found| found.reported.kind.is_fatal()) {
            return Ok(ControlFlow::Break(()));
        }
        self.compute_references(number, &mut readings)?;
        self.judge_expectations(number, readings)?.map_err(with_notes)?;
        Ok(ControlFlow::Continue(()))
    }

    /// Notes what the step has turned out to need. If that is anything new, the run has to be made again.
    fn adjust_needs(
        &mut self,
        number: usize,
        linked: &Linked,
        observed: &mut Observed,
    ) -> Result<Option<Restart>, Stop> {
        let is_checked = self.kind().run() == Run::Checked;
        let (case, needs) = (self.plan.case, &mut self.rerun_state.needs[number - 1]);
        if let Some(launched) = observed.outgrown {
            needs.mesh_grids.push(launched);
            let message = "the task stage launches more on each run, so its meshes cannot be checked";
            return match needs.mesh_grids.len() > MAX_MESH_ATTEMPTS {
                true => Err(Failure::new(Symptom::Invalid, message).into()),
                false => Ok(Some(Restart::RoomForMoreMeshes)),
            };
        }
        if let Some(first) = needs.replayed.clone() {
            observed.records = with_witnesses(first, &observed.records);
            return Ok(None);
        }
        let records = || observed.records.iter().flatten();
        let stages = linked.checked.iter().zip(&observed.records);
        let mut kinds = stages.flat_map(|(checked, records)| {
            checked.iter().flat_map(|checked| records.iter().map(|record| checked.table.sites[record.site].kind))
        });
        if case.has_growing_loop_limit(self.plan.steps[number - 1].spec) && is_checked {
            let is_in_software = self.context.gpu.is_in_software();
            if !kinds.any(|kind| kind == Check::RunawayLoop) {
                if needs.loop_limit.is_nearly_reached(observed.elapsed, case.timeout, is_in_software) {
                    self.context.tools.warn(format!(
                        "{} loops for so long that a slower machine may take it for endless; set `loop_limit`",
                        case.step_names.label(number)
                    ));
                }
            } else if needs.loop_limit.raise(observed.elapsed, case.timeout, is_in_software) {
                return Ok(Some(Restart::HigherLoopLimit));
            }
        }
        if records().all(|record| !record.is_screened) && records().any(|record| record.witness.is_none()) {
            needs.replayed = Some(observed.records.clone());
            return Ok(Some(Restart::MissingWitnesses));
        }
        Ok(None)
    }

    /// Puts records on their source lines, and gives those that are not waived.
    fn locate(&mut self, number: usize, linked: &Linked, records: &StageRecords) -> Vec<LocatedRecord> {
        let step = &self.plan.steps[number - 1];
        let buffers: Vec<&str> = self.plan.resources.buffers.iter().map(|buffer| &*buffer.name).collect();
        let mut found = Vec::new();
        for ((stage, checked), records) in step.stages.iter().zip(&linked.checked).zip(records) {
            let Some(checked) = checked else { continue };
            found.extend(LocatedRecord::all(&stage.kernel, &checked.table.sites, records, number, &buffers));
        }
        let waived = waive(&self.plan.case.waivers, &step.spec.records, &mut found);
        let foreseen = Foreseen { listed: &step.spec.records, waivers: &self.plan.case.waivers };
        let faults = found.iter().filter(|found| found.is_fault() && !foreseen.needs_exact_check(found));
        let faults: Vec<Fault> = faults.map(Fault::of).collect();
        for record in found.iter().filter(|record| foreseen.needs_exact_check(record)) {
            step.stage(record.stage())
                .iter()
                .for_each(|own| self.rerun_state.fired.make_exact(&own.kernel, record.reported.kind));
            // After one that was only screened, another run follows anyway.
            self.ran.restart = self.ran.restart.or((!record.is_screened).then_some(Restart::ExactChecks));
        }
        settle_if_enough(&mut found);
        for (stage, site) in sites_to_record(&found) {
            step.stage(stage).iter().for_each(|own| self.rerun_state.fired.add(&own.kernel, site));
        }
        if self.kind().judges_records() {
            self.context.verdict.waived.retain(|earlier| earlier.record.step != number);
            self.context.verdict.waived.extend(waived);
        }
        if !faults.is_empty() {
            (self.context.progress)(Phase::Faulted(faults));
        }
        self.ran.records.extend(found.iter().cloned());
        found
    }

    fn judge_records(&self, number: usize, found: &[LocatedRecord]) -> Result<(), Failure> {
        let spec = self.plan.steps[number - 1].spec;
        judge_records(&spec.records, found, self.context.source).map_err(|mut failure| {
            if self.plan.steps.len() > 1 || !self.plan.case.step_names.is_empty() {
                failure.message = failure.message.replacen('\n', &format!(" in {}\n", self.label(number)), 1);
            }
            if failure.unlisted == Some(Check::RunawayLoop) && self.plan.case.has_growing_loop_limit(spec) {
                let iterations = self.rerun_state.needs[number - 1].loop_limit.iterations;
                failure.note(&format!(
                    "it was stopped after {iterations} iterations; if it does end, set a higher `loop_limit`"
                ));
            }
            if failure.unlisted == Some(Check::UnwrittenRead)
                && let Some(padded) =
                    self.plan.resources.buffers.iter().find(|it| it.is_fully_initialized && it.has_readable_padding())
            {
                let name = &padded.name;
                failure.note(&format!("the padding of `{name}` gets no value; with a `type` it would have no padding"));
            }
            failure
        })
    }

    fn expectation_judge(&mut self, number: usize, position: usize, readings: Readings) -> ExpectationJudge<'_> {
        let (kind, steps) = (self.kind(), &self.plan.steps[..number]);
        let expectation = &steps[number - 1].expectations[position];
        // The pictures of the failure that is being looked into must stay.
        let pictures = self.context.pictures.as_ref().filter(|_| !matches!(kind, RunKind::PlainAsFarAs(_)));
        ExpectationJudge {
            expectation,
            run: kind.run(),
            step: number,
            step_label: self.label(number),
            steps,
            readings,
            memory: self.memory,
            case: self.context.source,
            pictures: pictures.map(|stem| stem.with(&[number.to_string(), expectation.text.clone()])),
            probes: &mut self.rerun_state.probes,
            goldens: &mut self.context.goldens,
        }
    }

    /// Judges all of a step's expectations, so that one failure shows everything that differs.
    fn judge_expectations(&mut self, number: usize, readings: Vec<Readings>) -> Result<Result<(), Failure>, Stop> {
        let expectations = &self.plan.steps[number - 1].expectations;
        // After a fault there is no plain run to define the values.
        let defers_to_plain = self.kind().run() == Run::Checked && !self.ran.has_fault();
        let mut all: Option<Failure> = None;
        for (position, (expectation, readings)) in expectations.iter().zip(readings).enumerate() {
            let mut result = self.expectation_judge(number, position, readings).judge()?;
            let place = (number, position);
            let is_a_mismatch = result.as_ref().is_err_and(|failure| failure.symptom == Symptom::Mismatch);
            if is_a_mismatch && required_write::is_missing(self.plan, place, self.memory)? {
                self.ran.may_be_dropped = !self.plan.case.checks.is_empty();
            }
            if defers_to_plain
                && (is_a_mismatch || self.rerun_state.mismatches.has(place))
                && may_round(&self.plan.steps[..number])
            {
                result = self.rerun_state.mismatches.judge(place, result, &expectation.view, self.memory);
                if result.is_ok() {
                    self.ran.needs_audit = !AUDITED.iter().all(|check| self.plan.case.checks.contains(check));
                    let target = format!("`{}` after {}", expectation.text, self.label(number));
                    self.context.verdict.rounded_by_checks.insert(target);
                }
            }
            let is_golden = matches!(expectation.reference, Reference::Golden);
            if is_golden && !defers_to_plain && self.context.goldens.blesses(number) {
                self.rerun_state.probes.ask_about_golden_file(place);
            }
            let Err(mut failure) = result else { continue };
            let target = expectation.text.clone();
            let position = expectations[..position].iter().filter(|earlier| earlier.text == target).count();
            let wrong_bytes = failure.differences.iter().map(|value| value.bytes.clone()).collect();
            let worst_byte = failure.worst.as_ref().map(|value| value.bytes.start);
            let has_function =
                matches!(&expectation.reference, Reference::Computed(it) if matches!(it.method, Method::Function(..)));
            let follows_floats = may_round(&self.plan.steps[..number]);
            failure.expectation = Some(Box::new(FailedExpectation {
                target,
                position,
                step: number,
                wrong_bytes,
                worst_byte,
                has_function,
                follows_floats,
            }));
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

    /// Reads what a probe of `source` shows after `steps_run` steps.
    pub fn answer_probes(&mut self, steps_run: usize, source: PoisonSource) -> Result<(), Stop> {
        let description = source.describe(self.plan);
        self.rerun_state.probes.answer(steps_run, source, &description, self.memory)?;
        for position in self.rerun_state.probes.golden_files_after(steps_run) {
            self.expectation_judge(steps_run, position, Readings::default()).require_same_as_blessed(&description)?;
        }
        Ok(())
    }

    /// A formula over a buffer that nothing has written would only repeat the shader's work on the poison.
    fn require_formula_inputs(&mut self, number: usize) -> Result<(), Stop> {
        for expectation in &self.plan.steps[number - 1].expectations {
            let Reference::Computed(computed) = &expectation.reference else { continue };
            let Method::Formula(formula) = &computed.method else { continue };
            for input in computed.inputs.iter().filter(|input| input.layout.extent() > 0) {
                if !self.rerun_state.probes.unwritten(number - 1, input, Search::WholeTarget, self.memory)?.is_empty() {
                    let message =
                        format!("`{}` has no values when the step begins: nothing has written it", input.name);
                    return Err(formula.0.problem(message).into());
                }
            }
        }
        Ok(())
    }

    fn compute_references(&mut self, number: usize, readings: &mut [Readings]) -> Result<(), Stop> {
        let run = self.kind().run();
        let Context { progress, tools, source, .. } = &mut *self.context;
        for (position, (expectation, readings)) in
            self.plan.steps[number - 1].expectations.iter().zip(readings).enumerate()
        {
            let Reference::Computed(computed) = &expectation.reference else { continue };
            let inputs = std::mem::take(&mut readings.inputs);
            readings.computed = self.rerun_state.references.get((number, position), &inputs, || {
                let log = tools.vacant("reference.log")?;
                let excerpt = source.excerpt(&expectation.span);
                progress(Phase::Computing { target: expectation.text.clone(), excerpt, log: log.clone() });
                let expected = reference::compute(computed, &expectation.view, &inputs, &log, tools);
                progress(Phase::Running(run));
                progress(Phase::Step(number));
                expected
            })?;
        }
        Ok(())
    }
}

/// A witness is taken from the replay only if that agrees with the first run on the count and the invocation.
fn with_witnesses(mut first: StageRecords, replay: &StageRecords) -> StageRecords {
    for (first, replay) in first.iter_mut().zip(replay) {
        for record in first.iter_mut().filter(|record| record.witness.is_none()) {
            let is_same = |other: &&Record| {
                (other.site, other.count, other.invocation) == (record.site, record.count, record.invocation)
            };
            record.witness = replay.iter().find(is_same).and_then(|other| other.witness.clone());
        }
    }
    first
}
