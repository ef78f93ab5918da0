//! Making the runs that [`sequence`] asks for, once for each `repeat`.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use shadecheck_instrument::Check;

use super::execute::{Execution, StepNeeds};
use super::forms::Forms;
use super::judge::Judge;
use super::rerun_state::RerunState;
use super::sequence::{self, Conclusion, Request, RunOutcome};
use super::{Context, Phase, written};
use crate::base::{Failure, Run, Stop};
use crate::gpu::{Linked, Pipelines};
use crate::plan::Plan;

/// `own_checks` are those that the case asks for, before any option.
pub(super) fn run_all(plan: &Plan, own_checks: &BTreeSet<Check>, context: &mut Context) -> Result<(), Stop> {
    let mut rerun_state = RerunState { needs: vec![StepNeeds::default(); plan.steps.len()], ..RerunState::default() };
    let mut forms = Forms::new(plan, own_checks, context)?;
    // A tool that hangs when asked for its version must not be taken for a step that does.
    context.verdict.tools = context.tools.versions();
    let mut pipelines = Pipelines::default();
    let repeat = plan.case.repeat;
    for round in 1..=repeat {
        let first = forms.first_run;
        let mut runs: Vec<RunOutcome> = Vec::new();
        while let Some(request) = sequence::next(first, &runs) {
            let form = forms.for_run(request.kind, &rerun_state.fired, context)?;
            let mut ran = RunOutcome::new(request);
            ran.result = run_once(form, plan, &mut ran, &mut rerun_state, &mut pipelines, context)
                .map_err(|stop| stop.amended(|failure| failure.run = Some(request.kind.run())));
            rerun_state.take_in(&mut ran, plan)?;
            runs.push(ran);
        }
        let Conclusion { result, records, coverage } = sequence::conclude(&runs);
        context.verdict.records = records;
        context.verdict.coverage.merge(coverage);
        let note = |failure: &mut Failure| failure.note(&format!("this was repeat {round} of {repeat}"));
        result.map_err(|stop| if repeat > 1 { stop.amended(note) } else { stop })?;
    }
    Ok(())
}

fn run_once(
    form: &[Linked],
    plan: &Plan,
    ran: &mut RunOutcome,
    rerun_state: &mut RerunState,
    pipelines: &mut Pipelines,
    context: &mut Context,
) -> Result<(), Stop> {
    let Request { kind, inverted } = ran.request;
    (context.progress)(Phase::Running(kind.run()));
    if !context.gpu.takes_spirv() && form.iter().any(|linked| linked.has_spirv) {
        (context.progress)(Phase::Translated);
    }
    let first_contents = inverted.map(|source| source.inverted(plan)).transpose()?.flatten();
    let keeps_track = kind.run() == Run::Checked && rerun_state.fired.is_exact_anywhere(Check::UnwrittenRead);
    let written = keeps_track.then(|| written::at_start(plan)).transpose()?;
    let execution = Execution::new(context.gpu, plan, context.source, first_contents, written)?;
    let last_step = if inverted.is_some() { rerun_state.probes.last_step() } else { form.len() };
    let mut judge = Judge { plan, memory: &execution.memory, ran, rerun_state, context };
    inverted.map_or(Ok(()), |source| judge.answer_probes(0, source))?;
    for (number, linked) in (1..=last_step).zip(form) {
        (judge.context.progress)(Phase::Step(number));
        let is_left_out = judge.context.tools.options.excuse(number).is_left_out;
        let mut run_step = |judge: &mut Judge| {
            execution.step(number, linked, &judge.rerun_state.needs[number - 1], pipelines, judge.context.progress)
        };
        let flow = match inverted {
            _ if is_left_out && inverted.is_none() => continue,
            Some(source) => (if is_left_out { Ok(()) } else { run_step(&mut judge).map(drop) })
                .and_then(|()| judge.answer_probes(number, source))
                .map(ControlFlow::Continue),
            None => judge.read_before(number).and_then(|before| {
                let mut observed = run_step(&mut judge)?;
                let times = observed.times.take().filter(|_| linked.checked.iter().all(Option::is_none));
                times.into_iter().for_each(|times| times.add_to(&mut judge.context.verdict.times));
                judge.step(number, linked, before, observed)
            }),
        };
        if flow.map_err(|stop| stop.amended(|failure| failure.step = Some(number)))?.is_break() {
            break;
        }
        judge.ran.steps_passed = number;
    }
    Ok(())
}
