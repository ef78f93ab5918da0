//! Making one checked form of a test's steps, with as many of its checks as the adapter can run.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use shadecheck_instrument::{Check, Options};

use super::blind_spots::blind_spots;
use super::focus::{Fired, Foreseen, is_worth_comparing_values};
use super::known_inputs::KnownInputs;
use super::stage_options::StageInPlan;
use super::{Context, required_write, written};
use crate::base::{Problem, Stop};
use crate::case::Case;
use crate::gpu::{Linked, Linker, StageInput};
use crate::plan::{BufferId, Plan, PlannedStep};
use crate::shader::{Checked, Code, Kernel, KernelId, Unfit};
use crate::verdict::{Gap, by_reason};
use crate::vocabulary::{Optimize, Stage};

/// How to accept a test whose checks cannot run.
pub const ACCEPTING_UNCHECKED: &str = "to judge it on its values alone, set `allow_unchecked = true` in the case or in \
                                       shadecheck.toml, or give --allow-unchecked";

/// What tells one checked form from another.
#[derive(Clone, PartialEq)]
pub(super) struct Instrumentation {
    pub checks: BTreeSet<Check>,
    /// Whether the sites that have not fired are only screened.
    pub screens: bool,
    pub fired: Fired,
    pub can_replace_nans: bool,
    /// Whether even a step that has to write something proves that it ran.
    pub proves_every_step: bool,
}

pub(crate) fn plain_input(case: &Case, step: &PlannedStep, kernel: &Kernel) -> Result<StageInput, Stop> {
    let is_edited = step.flips(kernel.stage) || case.optimize != Optimize::None;
    Ok(StageInput::Plain(if is_edited { Code::Spirv(kernel.plain_spirv()?) } else { kernel.plain() }))
}

/// Skips a step that must have a record of a check that cannot run, for `reason`.
pub(super) fn require_checkable(step: &PlannedStep, check: Check, reason: &str) -> Result<(), Stop> {
    match step.spec.records.iter().any(|record| record.kind.value == check && !record.optional) {
        true => Err(Stop::Skip(format!("the case lists a record of `{check}`, and that check cannot run: {reason}"))),
        false => Ok(()),
    }
}

/// What keeps some checks from running in a step.
struct Obstacle {
    cause: Gap,
    reason: String,
    /// The check needs a feature that the adapter lacks. Anything else would stop any check.
    is_a_missing_feature: bool,
}

impl Obstacle {
    fn new(cause: Gap, reason: String) -> Self {
        Self { cause, reason, is_a_missing_feature: false }
    }
}

struct Instrumenter<'a, 'b, 'c> {
    plan: &'a Plan<'a>,
    wanted: &'a Instrumentation,
    context: &'a mut Context<'b>,
    linker: &'a mut Linker<'c>,
    /// The buffers that may have a scalar with no value when the next step begins.
    partly_written: BTreeSet<BufferId>,
    known_inputs: HashMap<KernelId, KnownInputs>,
    instrumented: HashMap<KernelId, Vec<(Options, Rc<Checked>)>>,
}

impl Instrumenter<'_, '_, '_> {
    fn note(&mut self, check: Check, cause: Gap, reason: &str) {
        self.context.verdict.note_unchecked(check, cause, reason);
    }

    /// The step with as many of the checks as the adapter can run, if that leaves anything to check.
    fn checked(&mut self, number: usize) -> Result<Option<Linked>, Stop> {
        let step = &self.plan.steps[number - 1];
        let mut running = self.wanted.checks.clone();
        let mut left_out = Vec::new();
        let linked = match self.link_with(number, &running)? {
            Ok(linked) => linked,
            Err(_) => {
                running.clear();
                let mut best = None;
                for &check in &self.wanted.checks {
                    match self.link_with(number, &running.iter().copied().chain([check]).collect())? {
                        Ok(linked) => (best, _) = (linked, running.insert(check)),
                        Err(obstacle) => left_out.push((check, obstacle)),
                    }
                }
                best
            }
        };
        left_out.iter().for_each(|(check, obstacle)| self.note(*check, obstacle.cause, &obstacle.reason));
        for (check, reason) in blind_spots(self.plan, number).into_iter().filter(|(check, _)| running.contains(check)) {
            self.note(check, Gap::Shader, &reason);
        }
        for &check in Check::ALL.iter().filter(|check| !running.contains(check) && !self.wanted.can_replace_nans) {
            let obstacle = left_out.iter().find(|&&(own, _)| own == check);
            require_checkable(step, check, obstacle.map_or("it is switched off", |(_, obstacle)| &obstacle.reason))?;
        }
        let runs_none = !linked.as_ref().is_some_and(Linked::has_checks) && !self.plan.case.allow_unchecked;
        match left_out.iter().find(|(_, obstacle)| runs_none && !obstacle.is_a_missing_feature) {
            Some((_, Obstacle { reason, .. })) => Err(Problem::new(
                &step.spec.span,
                format!("none of this step's checks can run: {reason}\n{ACCEPTING_UNCHECKED}"),
            )
            .into()),
            None => Ok(linked),
        }
    }

    fn link_with(&mut self, number: usize, checks: &BTreeSet<Check>) -> Result<Result<Option<Linked>, Obstacle>, Stop> {
        match self.try_to_link(number, checks) {
            Err(Stop::Skip(reason)) => Ok(Err(Obstacle::new(Gap::Adapter, reason))),
            other => other,
        }
    }

    fn try_to_link(
        &mut self,
        number: usize,
        checks: &BTreeSet<Check>,
    ) -> Result<Result<Option<Linked>, Obstacle>, Stop> {
        let coverage = self.context.tools.options.coverage;
        if checks.is_empty() && !coverage {
            return Ok(Ok(None));
        }
        if let Some(reason) = self.context.tools.options.checks_fail.clone() {
            return Ok(Err(Obstacle::new(Gap::Adapter, reason)));
        }
        let step = &self.plan.steps[number - 1];
        // A known failure may leave expectations unjudged.
        let is_proved_by_values =
            !self.context.goldens.has_known_failure() && required_write::is_expected(self.plan, number);
        let mut inputs = Vec::new();
        let foreseen = Foreseen { listed: &step.spec.records, waivers: &self.plan.case.waivers };
        let mut marked_inputs = BTreeSet::new();
        for stage in &step.stages {
            let (kernel, partly_written) = (&stage.kernel, &self.partly_written);
            let known_inputs = &self.known_inputs[&kernel.id()];
            let in_plan = StageInPlan { plan: self.plan, step, stage, known_inputs, partly_written, marked_inputs };
            let mut options = in_plan.options(checks, self.context.gpu);
            options.coverage = coverage;
            options.screening = self.wanted.screens;
            options.approximated = self.wanted.fired.approximated(kernel);
            options.can_replace_nans = self.wanted.can_replace_nans;
            options.specializes &= !self.wanted.can_replace_nans;
            options.stops_after_runaway = !foreseen.needs_every_runaway();
            // A task stage has to mark its payload, which it does only if it has a record buffer.
            let needs_proof = self.wanted.proves_every_step || !is_proved_by_values || kernel.stage == Stage::Task;
            options.proves_dispatch = needs_proof && !step.spec.dispatches_nothing();
            let checked = match self.instrument_in_focus(kernel, options, &foreseen)? {
                Ok(checked) => checked,
                Err(Unfit(why)) => {
                    let reason = format!("the instrumenter cannot follow `{}`: {why}", kernel.shader.name);
                    return Ok(Err(Obstacle::new(Gap::Shader, reason)));
                }
            };
            if checked.has_checks()
                && let Err(reason) = self.context.gpu.admit_capabilities(&checked.words, kernel.stage)
            {
                return Ok(Err(Obstacle { is_a_missing_feature: true, ..Obstacle::new(Gap::Adapter, reason) }));
            }
            marked_inputs = checked.table.marked_outputs.clone();
            inputs.push(if !checked.table.serves_any_check() {
                plain_input(self.plan.case, step, kernel)?
            } else {
                StageInput::Checked(checked)
            });
        }
        if !inputs.iter().any(|input| matches!(input, StageInput::Checked(_))) {
            return Ok(Ok(None));
        }
        let has_checks = inputs.iter().any(|input| matches!(input, StageInput::Checked(it) if it.has_checks()));
        match self.linker.link(step, inputs) {
            // An adapter with no room for the proof alone leaves no check out.
            Err(Stop::Skip(_)) if !has_checks => Ok(Ok(None)),
            linked => Ok(Ok(Some(linked?))),
        }
    }

    /// The sites have to be known before any can be picked out.
    fn instrument_in_focus(
        &mut self,
        kernel: &Rc<Kernel>,
        mut options: Options,
        foreseen: &Foreseen,
    ) -> Result<Result<Rc<Checked>, Unfit>, Stop> {
        options.recorded_sites = self.wanted.fired.of(kernel);
        let first = self.instrument(kernel, options.clone())?;
        let Ok(checked) = &first else { return Ok(first) };
        if is_worth_comparing_values(checked) {
            options.approximated.remove(&Check::StorageRace);
        }
        foreseen.fit(&mut options, kernel, &checked.table.sites);
        self.instrument(kernel, options)
    }

    fn instrument(&mut self, kernel: &Rc<Kernel>, mut options: Options) -> Result<Result<Rc<Checked>, Unfit>, Stop> {
        // Only a full record has room for its calls.
        options.names_calls = !options.screening || !options.recorded_sites.is_empty();
        if let Some((_, checked)) =
            self.instrumented.get(&kernel.id()).into_iter().flatten().find(|(own, _)| *own == options)
        {
            return Ok(Ok(checked.clone()));
        }
        let checked = match kernel.checked(&options, !self.context.gpu.takes_spirv(), self.context.tools)? {
            Ok(checked) => Rc::new(checked),
            Err(unfit) => return Ok(Err(unfit)),
        };
        for it in by_reason(&checked.table.unchecked) {
            let first = it.first_place();
            let shader = &kernel.shader.name;
            let others = it.other_places();
            self.note(it.check, Gap::Shader, &format!("at {first} of `{shader}`{others}, {}", it.reason));
        }
        self.instrumented.entry(kernel.id()).or_default().push((options, checked.clone()));
        Ok(Ok(checked))
    }
}

/// A step with nothing to check stays as it is in `plain`.
pub(super) fn instrument_all(
    plan: &Plan,
    plain: &[Linked],
    wanted: &Instrumentation,
    linker: &mut Linker,
    context: &mut Context,
) -> Result<Vec<Linked>, Stop> {
    let (partly_written, known_inputs) = (written::partly_given(plan), KnownInputs::by_kernel(plan));
    let mut instrumenter =
        Instrumenter { plan, wanted, context, linker, partly_written, known_inputs, instrumented: HashMap::new() };
    let step = |(number, plain): (usize, &Linked)| {
        let linked = instrumenter.checked(number)?.unwrap_or_else(|| plain.clone());
        let earlier = instrumenter.partly_written.len();
        written::add_copies(&mut instrumenter.partly_written, plan, &plan.steps[number - 1], &linked);
        // The step may read its own copies.
        let again = if instrumenter.partly_written.len() > earlier { instrumenter.checked(number)? } else { None };
        Ok(again.unwrap_or(linked))
    };
    (1..).zip(plain).map(step).collect()
}
