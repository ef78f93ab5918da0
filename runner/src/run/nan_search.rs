//! Whether a NaN that some operation makes reaches a wrong value.
//!
//! Correct shaders make NaNs too, and drop them. So each is put to a test: the steps run again, in the same pipelines,
//! with a number in its place. If the wrong value changes with that, the NaN reaches it.

use shadecheck_instrument::{Check, NanReplacement};

use super::execute::{Execution, StepNeeds};
use super::forms::Forms;
use super::{Context, Phase};
use crate::base::{FailedExpectation, Run, Stop};
use crate::gpu::{Linked, Pipelines};
use crate::plan::{Plan, View};
use crate::verdict::SourceSite;

/// A comparison with a NaN is false. One of these makes most comparisons true, and a half can hold both.
const REPLACEMENTS: [f32; 2] = [30_000.0, -30_000.0];
/// Each takes up to two runs.
const MAX_SITES_TRIED: usize = 16;

/// An operation that has made a NaN.
#[derive(Clone, Copy)]
struct Origin {
    /// Positions among the steps, the step's stages and the stage's sites.
    step: usize,
    stage: usize,
    site: usize,
}

struct Search<'a, 'b> {
    plan: &'a Plan<'a>,
    /// As far as the step that failed.
    form: &'a [Linked],
    target: &'a View,
    failed: &'a FailedExpectation,
    pipelines: Pipelines,
    context: &'a mut Context<'b>,
}

/// A note on the first NaN that reaches the values which `failed` found wrong, if any does.
pub(super) fn note_on(failed: &FailedExpectation, plan: &Plan, context: &mut Context) -> Result<Option<String>, Stop> {
    let expectations = plan.steps.get(failed.step - 1).into_iter().flat_map(|step| &step.expectations);
    let Some(expectation) = expectations.filter(|it| it.text == failed.target).nth(failed.position) else {
        return Ok(None);
    };
    let form = Forms::with_replaceable_nans(plan, context)?;
    let (form, target, pipelines) = (&form[..failed.step], &expectation.view, Pipelines::default());
    let mut search = Search { plan, form, target, failed, pipelines, context };
    let Some(Origin { step, stage, site }) = search.first_to_reach()? else { return Ok(None) };
    let sites = form[step].checked[stage].iter().map(|checked| &checked.table.sites[site]);
    let excerpt: String =
        sites.map(|site| SourceSite::of(&plan.steps[step].stages[stage].kernel, site).excerpt()).collect();
    let when =
        if plan.steps.len() > 1 { format!(" in {}", plan.case.step_names.label(step + 1)) } else { String::new() };
    Ok(Some(format!("a NaN that is made here{when} reaches `{}`\n{excerpt}", failed.target)))
}

impl Search<'_, '_> {
    fn first_to_reach(&mut self) -> Result<Option<Origin>, Stop> {
        let (wrong, origins) = self.run(None)?;
        let mut changes_them = |origin: Option<Origin>| {
            let mut changes = false;
            for value in REPLACEMENTS {
                changes = changes || self.run(Some((origin, value)))?.0 != wrong;
            }
            Ok::<_, Stop>(changes)
        };
        if origins.is_empty() || (origins.len() > 1 && !changes_them(None)?) {
            return Ok(None);
        }
        for origin in origins.into_iter().take(MAX_SITES_TRIED) {
            if changes_them(Some(origin))? {
                return Ok(Some(origin));
            }
        }
        Ok(None)
    }

    /// Gives the bytes of the wrong values, and where NaNs were made. With no origin, all NaNs are replaced.
    fn run(&mut self, replaced: Option<(Option<Origin>, f32)>) -> Result<(Vec<u8>, Vec<Origin>), Stop> {
        (self.context.progress)(Phase::Running(Run::Checked));
        let execution = Execution::new(self.context.gpu, self.plan, self.context.source, None, None)?;
        let mut origins = Vec::new();
        for (number, (step, linked)) in self.plan.steps.iter().zip(self.form).enumerate() {
            let in_stage = |stage: usize| {
                let is_here = |origin: &Option<Origin>| origin.is_none_or(|it| (it.step, it.stage) == (number, stage));
                let (origin, value) = replaced.filter(|(origin, _)| is_here(origin))?;
                Some(NanReplacement { site: origin.map(|origin| origin.site), value })
            };
            let needs =
                StepNeeds { nan_replacements: (0..step.stages.len()).map(in_stage).collect(), ..StepNeeds::default() };
            let records = execution.step(number + 1, linked, &needs, &mut self.pipelines, &mut drop)?.records;
            for (stage, (records, checked)) in records.iter().zip(&linked.checked).enumerate() {
                let is_nan =
                    |&site: &usize| checked.as_ref().is_some_and(|it| it.table.sites[site].kind == Check::NonFinite);
                origins.extend(records.iter().map(|it| it.site).filter(is_nan).map(|site| Origin {
                    step: number,
                    stage,
                    site,
                }));
            }
        }
        let all = execution.memory.read_view(self.target)?;
        let wrong =
            self.failed.wrong_bytes.iter().flat_map(|range| all.get(range.clone())).flatten().copied().collect();
        Ok((if self.failed.wrong_bytes.is_empty() { all } else { wrong }, origins))
    }
}
