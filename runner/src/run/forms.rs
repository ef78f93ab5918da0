//! Each step's plain and checked form, or the reason why the adapter cannot run it.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use shadecheck_instrument::{Check, Options};

use super::focus::{Fired, Foreseen};
use super::sequence::RunKind;
use super::{Context, Phase, required_write};
use crate::base::{Problem, Stop};
use crate::case::Case;
use crate::gpu::{Linked, Linker, StageInput};
use crate::plan::{Binding, BoundKernel, Item, Plan, PlannedStep};
use crate::shader::{Checked, Code, Kernel, KernelId, Unfit};
use crate::verdict::{Gap, by_reason};
use crate::vocabulary::{Optimize, Stage, Tool};

/// How to accept a test whose checks cannot run.
pub const ACCEPTING_UNCHECKED: &str = "to judge it on its values alone, set `allow_unchecked = true` in the case or in \
                                       shadecheck.toml, or give --allow-unchecked";

/// What makes values depend on instrumentation, as rounding does, and is not always looked for.
const AUDITED: [Check; 2] = [Check::StorageRace, Check::UnwrittenRead];

/// A test's steps, in each form that its runs execute.
pub(super) struct Forms<'a> {
    plan: &'a Plan<'a>,
    linker: Linker<'a>,
    plain: Vec<Linked>,
    /// The checked forms that have been made, the usual one first.
    checked: Vec<(Instrumentation, Vec<Linked>)>,
    first_run: RunKind,
}

/// What tells one checked form from another.
#[derive(Clone, PartialEq)]
struct Instrumentation {
    checks: BTreeSet<Check>,
    /// The sites that are recorded in full, if the rest are only screened.
    fully_recorded: Option<Fired>,
    /// Whether even a step that has to write something proves that it ran.
    proves_every_step: bool,
}

impl<'a> Forms<'a> {
    /// `own_checks` are those that the case asks for, before any option.
    pub fn new<'b: 'a>(plan: &'a Plan, own_checks: &BTreeSet<Check>, context: &mut Context<'b>) -> Result<Self, Stop> {
        let (case, options) = (plan.case, context.tools.options);
        if options.trace {
            context.tools.find(Tool::SpirvVal)?;
        }
        for &check in Check::defaults().union(own_checks).filter(|check| !case.checks.contains(check)) {
            context.verdict.note_unchecked(check, Gap::SwitchedOff, "it is switched off");
        }
        let mut linker = Linker::new(context.gpu, context.tools, &plan.resources, case.optimize);
        let link_plain = |step: &PlannedStep| {
            let inputs = step.stages.iter().map(|stage| plain_input(case, step, &stage.kernel));
            linker.link(step, inputs.collect::<Result<_, _>>()?)
        };
        let plain = plan.steps.iter().map(link_plain).collect::<Result<_, _>>()?;
        let mut forms = Self { plan, linker, plain, checked: Vec::new(), first_run: RunKind::Plain };
        // Most shaders have no fault, so unless coverage is wanted the checked run only screens.
        let usual = if options.coverage { RunKind::Checked } else { RunKind::Screening };
        if options.trace {
            forms.instrument(&forms.instrumentation(RunKind::Checked, &Fired::default()), context)?;
        }
        let wanted = forms.instrumentation(usual, &Fired::default());
        let steps = forms.instrument(&wanted, context)?;
        let lists_records = case.steps.iter().any(|step| !step.records.is_empty());
        if lists_records || steps.iter().any(Linked::has_checks) {
            forms.first_run = usual;
        } else if steps.iter().any(|step| step.checked.iter().any(Option::is_some)) {
            forms.first_run = RunKind::Proof;
        }
        forms.checked.push((wanted, steps));
        Ok(forms)
    }

    pub fn first_run(&self) -> RunKind {
        self.first_run
    }

    pub fn for_run(&mut self, kind: RunKind, fired: &Fired, context: &mut Context) -> Result<&[Linked], Stop> {
        let steps = match kind {
            RunKind::Plain | RunKind::PlainAsFarAs(_) => &self.plain,
            RunKind::Proof => &self.checked[0].1,
            RunKind::Screening | RunKind::Checked | RunKind::ProofAsFarAs(_) | RunKind::Audit => {
                let wanted = self.instrumentation(kind, fired);
                let known = self.checked.iter().position(|(own, _)| *own == wanted);
                if known.is_none() {
                    (context.progress)(Phase::Preparing);
                    let steps = self.instrument(&wanted, context)?;
                    self.checked.push((wanted, steps));
                }
                &self.checked[known.unwrap_or(self.checked.len() - 1)].1
            }
        };
        Ok(if let RunKind::PlainAsFarAs(last) | RunKind::ProofAsFarAs(last) = kind { &steps[..last] } else { steps })
    }

    fn instrumentation(&self, kind: RunKind, fired: &Fired) -> Instrumentation {
        let audited = AUDITED.into_iter().filter(|_| kind == RunKind::Audit);
        Instrumentation {
            checks: self.plan.case.checks.iter().copied().chain(audited).collect(),
            fully_recorded: matches!(kind, RunKind::Screening | RunKind::ProofAsFarAs(_)).then(|| fired.clone()),
            proves_every_step: matches!(kind, RunKind::ProofAsFarAs(_) | RunKind::Audit),
        }
    }

    /// A step with nothing to check stays plain.
    fn instrument(&mut self, wanted: &Instrumentation, context: &mut Context) -> Result<Vec<Linked>, Stop> {
        let mut instrumenter =
            Instrumenter { plan: self.plan, wanted, context, linker: &mut self.linker, instrumented: HashMap::new() };
        let step =
            |(number, plain): (usize, &Linked)| Ok(instrumenter.checked(number)?.unwrap_or_else(|| plain.clone()));
        (1..).zip(&self.plain).map(step).collect()
    }
}

fn plain_input(case: &Case, step: &PlannedStep, kernel: &Kernel) -> Result<StageInput, Stop> {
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
        for &check in Check::ALL.iter().filter(|check| !running.contains(check)) {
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
        for BoundKernel { kernel, bindings, .. } in &step.stages {
            let mut options = Options::new(checks.clone());
            options.entry = Some(kernel.entry.clone());
            options.coverage = coverage;
            options.screening = self.wanted.fully_recorded.is_some();
            options.constants_are_final = true;
            options.stops_after_runaway = !foreseen.needs_every_runaway();
            options.output_channels = step.draw().map(|draw| draw.state.kept_channels()).unwrap_or_default();
            if checks.contains(&Check::UnwrittenRead) {
                options.fully_initialized_buffers = bindings
                    .iter()
                    .filter(|binding| self.is_fully_initialized(binding))
                    .map(|binding| binding.slot)
                    .collect();
            }
            // A task stage has to mark its payload, which it does only if it has a record buffer.
            let needs_proof = self.wanted.proves_every_step || !is_proved_by_values || kernel.stage == Stage::Task;
            options.proves_dispatch = needs_proof && !step.spec.dispatches_nothing();
            options.max_mesh_workgroups = self.context.gpu.max_mesh_workgroups();
            options.driver_cuts_loops = self.context.gpu.cuts_loops();
            options.loop_limit = self.plan.case.loop_limit.unwrap_or(options.loop_limit);
            options.loop_limit_can_grow = self.plan.case.has_growing_loop_limit(step.spec);
            kernel.shader.leave_out_what_is_defined(&mut options);
            if kernel.stage == Stage::Mesh && kernel.interface.payload_bytes > 0 {
                // Its payload is as the task stage has left it, whatever its own language.
                let mut tasks = step.stages.iter().filter(|other| other.kernel.stage == Stage::Task);
                options.variables_start_at_zero &= tasks.all(|task| task.kernel.shader.starts_variables_at_zero());
            }
            if kernel.shader.hides_unset_variables() && checks.contains(&Check::UninitializedRead) {
                self.note(Check::UninitializedRead, Gap::Shader, "naga zeroes the variables of GLSL");
            }
            options.descriptor_counts = bindings
                .iter()
                .filter(|binding| binding.count.is_some())
                .map(|binding| (binding.slot, binding.items.len() as u32))
                .collect();
            let addressed = self.plan.resources.buffers.iter().filter(|buffer| buffer.is_addressed);
            options.addressed_buffers = Some(addressed.count() as u32);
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
            inputs.push(if checked.table.record_buffer.is_none() {
                plain_input(self.plan.case, step, kernel)?
            } else {
                StageInput::Checked(checked)
            });
        }
        let checked = || {
            inputs
                .iter()
                .filter_map(|input| if let StageInput::Checked(checked) = input { Some(checked) } else { None })
        };
        let has_checks = checked().any(|checked| checked.has_checks());
        if checked().next().is_none() {
            return Ok(Ok(None));
        }
        match self.linker.link(step, inputs) {
            // An adapter with no room for the proof alone leaves no check out.
            Err(Stop::Skip(_)) if !has_checks => Ok(Ok(None)),
            linked => Ok(Ok(Some(linked?))),
        }
    }

    /// The poison is a value like any other in a buffer that the case has filled, and no step copies to.
    fn is_fully_initialized(&self, binding: &Binding) -> bool {
        binding.items.iter().all(|item| {
            let Item::Buffer(range) = item else { return true };
            let spec = &self.plan.case.buffers[range.buffer.0];
            let is_filled = spec.file.is_some() || (spec.generator.is_some() && spec.data.is_none());
            is_filled && !self.plan.case.copies(&spec.name.value)
        })
    }

    /// The sites have to be known before any can be picked out.
    fn instrument_in_focus(
        &mut self,
        kernel: &Rc<Kernel>,
        mut options: Options,
        foreseen: &Foreseen,
    ) -> Result<Result<Rc<Checked>, Unfit>, Stop> {
        options.recorded_sites = self.wanted.fully_recorded.as_ref().map(|fired| fired.of(kernel)).unwrap_or_default();
        let first = self.instrument(kernel, options.clone())?;
        let Ok(checked) = &first else { return Ok(first) };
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
