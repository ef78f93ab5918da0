//! Each step's plain and checked form, or the reason why the adapter cannot run it.

use std::collections::BTreeSet;
use std::rc::Rc;

use shadecheck_instrument::{Check, Options};

use super::Context;
use super::focus::Foreseen;
use super::link::{Linked, Linker, StageInput};
use super::sequence::RunKind;
use crate::base::{Problem, Stop};
use crate::case::Case;
use crate::plan::{Binding, BoundKernel, Item, Plan, PlannedStep};
use crate::shader::{Checked, Code, Kernel, Unfit};
use crate::verdict::{Gap, by_reason};
use crate::vocabulary::{Optimize, Stage, Tool};

/// How to accept a test whose checks cannot run.
pub const ACCEPTING_UNCHECKED: &str = "to judge it on its values alone, set `allow_unchecked = true` in the case or in \
                                       shadecheck.toml, or give --allow-unchecked";

pub(super) struct Prepared {
    plain: Vec<Linked>,
    /// Absent when it would be the same as the plain run.
    checked: Option<Vec<Linked>>,
    /// Whether the checked form only tells which sites fault, but for those in focus.
    is_screening: bool,
    /// Whether it has nothing to check, and only shows that each dispatch ran.
    only_proves: bool,
}

impl Prepared {
    pub fn first_run(&self) -> RunKind {
        match self.checked {
            None => RunKind::Plain,
            Some(_) if self.only_proves => RunKind::Proof,
            Some(_) if self.is_screening => RunKind::Screening,
            Some(_) => RunKind::Checked,
        }
    }

    pub fn steps_for(&self, kind: RunKind) -> &[Linked] {
        match kind {
            RunKind::Proof | RunKind::Screening | RunKind::Checked => self.checked.as_ref().unwrap_or(&self.plain),
            RunKind::Plain => &self.plain,
            RunKind::PlainAsFarAs(step) => &self.plain[..step],
        }
    }

    /// `own_checks` are those that the case asks for, before any option.
    pub fn new(
        case: &Case,
        own_checks: &BTreeSet<Check>,
        plan: &Plan,
        is_screening: bool,
        context: &mut Context,
    ) -> Result<Self, Stop> {
        let gpu = context.gpu;
        if context.tools.options.trace {
            context.tools.find(Tool::SpirvVal)?;
        }
        let off = Check::defaults()
            .into_iter()
            .chain(own_checks.iter().copied())
            .filter(|check| !case.checks.contains(check));
        let mut preparer = Preparer {
            case,
            linker: Linker {
                level: case.optimize,
                gpu,
                tools: context.tools,
                resources: &plan.resources,
                optimized: Vec::new(),
            },
            instrumented: Vec::new(),
            is_screening,
            context,
        };
        off.for_each(|check| preparer.note(check, Gap::SwitchedOff, "it is switched off"));
        let plain = plan.steps.iter().map(|step| preparer.plain(step)).collect::<Result<Vec<_>, _>>()?;
        let checked = plan.steps.iter().map(|step| preparer.checked(step)).collect::<Result<Vec<_>, _>>()?;
        let lists_records = case.steps.iter().any(|step| !step.records.is_empty());
        if !lists_records && checked.iter().all(Option::is_none) {
            return Ok(Self { plain, checked: None, is_screening, only_proves: false });
        }
        let only_proves = !lists_records && !checked.iter().flatten().any(Linked::has_checks);
        let checked = checked.into_iter().zip(&plain).map(|(checked, plain)| checked.unwrap_or_else(|| plain.clone()));
        Ok(Self { checked: Some(checked.collect()), plain, is_screening, only_proves })
    }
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

struct Preparer<'a, 'b> {
    case: &'a Case,
    context: &'a mut Context<'b>,
    linker: Linker<'a>,
    is_screening: bool,
    instrumented: Vec<(Rc<Kernel>, Options, Rc<Checked>)>,
}

impl Preparer<'_, '_> {
    fn note(&mut self, check: Check, cause: Gap, reason: &str) {
        self.context.verdict.note_unchecked(check, cause, reason);
    }

    fn plain_input(&self, step: &PlannedStep, kernel: &Kernel) -> Result<StageInput, Stop> {
        let is_edited = step.flips(kernel.stage) || self.case.optimize != Optimize::None;
        Ok(StageInput::Plain(if is_edited { Code::Spirv(kernel.plain_spirv()?) } else { kernel.plain() }))
    }

    fn plain(&mut self, step: &PlannedStep) -> Result<Linked, Stop> {
        let inputs = step.stages.iter().map(|stage| self.plain_input(step, &stage.kernel)).collect::<Result<_, _>>()?;
        self.linker.link(step, inputs)
    }

    /// The step with as many of the checks as the adapter can run, if that leaves anything to check.
    fn checked(&mut self, step: &PlannedStep) -> Result<Option<Linked>, Stop> {
        let mut running = self.case.checks.clone();
        let mut left_out = Vec::new();
        let linked = match self.link_with(step, &running)? {
            Ok(linked) => linked,
            Err(_) => {
                running.clear();
                let mut best = None;
                for &check in &self.case.checks {
                    match self.link_with(step, &running.iter().copied().chain([check]).collect())? {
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
        let runs_none = !linked.as_ref().is_some_and(Linked::has_checks) && !self.case.allow_unchecked;
        match left_out.iter().find(|(_, obstacle)| runs_none && !obstacle.is_a_missing_feature) {
            Some((_, Obstacle { reason, .. })) => Err(Problem::new(
                &step.spec.span,
                format!("none of this step's checks can run: {reason}\n{ACCEPTING_UNCHECKED}"),
            )
            .into()),
            None => Ok(linked),
        }
    }

    fn link_with(
        &mut self,
        step: &PlannedStep,
        checks: &BTreeSet<Check>,
    ) -> Result<Result<Option<Linked>, Obstacle>, Stop> {
        match self.try_to_link(step, checks) {
            Err(Stop::Skip(reason)) => Ok(Err(Obstacle::new(Gap::Adapter, reason))),
            other => other,
        }
    }

    fn try_to_link(
        &mut self,
        step: &PlannedStep,
        checks: &BTreeSet<Check>,
    ) -> Result<Result<Option<Linked>, Obstacle>, Stop> {
        let coverage = self.context.tools.options.coverage;
        if checks.is_empty() && !coverage {
            return Ok(Ok(None));
        }
        if let Some(reason) = self.context.tools.options.checks_fail.clone() {
            return Ok(Err(Obstacle::new(Gap::Adapter, reason)));
        }
        let mut inputs = Vec::new();
        let foreseen = Foreseen { listed: &step.spec.records, waivers: &self.case.waivers };
        for BoundKernel { kernel, bindings, .. } in &step.stages {
            let mut options = Options::new(checks.clone());
            options.entry = Some(kernel.entry.clone());
            options.coverage = coverage;
            options.screening = self.is_screening;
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
            options.proves_dispatch = !step.spec.dispatches_nothing();
            options.max_mesh_workgroups = self.context.gpu.max_mesh_workgroups();
            options.driver_cuts_loops = self.context.gpu.cuts_loops();
            options.loop_limit = self.case.loop_limit.unwrap_or(options.loop_limit);
            options.loop_limit_can_grow = self.case.has_growing_loop_limit(step.spec);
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
            let addressed = self.linker.resources.buffers.iter().filter(|buffer| buffer.is_addressed);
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
                self.plain_input(step, kernel)?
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
            let spec = &self.case.buffers[range.buffer.0];
            let is_filled = spec.file.is_some() || (spec.generator.is_some() && spec.data.is_none());
            is_filled && !self.case.copies(&spec.name.value)
        })
    }

    /// The sites have to be known before any can be picked out.
    fn instrument_in_focus(
        &mut self,
        kernel: &Rc<Kernel>,
        mut options: Options,
        foreseen: &Foreseen,
    ) -> Result<Result<Rc<Checked>, Unfit>, Stop> {
        options.recorded_sites = self.context.fired.of(kernel);

        let first = self.instrument(kernel, options.clone())?;
        let Ok(checked) = &first else { return Ok(first) };
        foreseen.fit(&mut options, kernel, &checked.table.sites);
        self.instrument(kernel, options)
    }

    fn instrument(&mut self, kernel: &Rc<Kernel>, mut options: Options) -> Result<Result<Rc<Checked>, Unfit>, Stop> {
        // Only a full record has room for its calls.
        options.names_calls = !options.screening || !options.recorded_sites.is_empty();
        if let Some((.., checked)) = self
            .instrumented
            .iter()
            .find(|(known, its_options, _)| Rc::ptr_eq(known, kernel) && *its_options == options)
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
        self.instrumented.push((kernel.clone(), options, checked.clone()));
        Ok(Ok(checked))
    }
}
