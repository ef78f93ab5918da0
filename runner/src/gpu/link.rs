//! Giving a step's code the form that its route takes. For wgpu that means the slots which it will really use.

use std::rc::Rc;

use shadecheck_instrument::{Error, Slot, link as edits};
use wgpu::{BindingType, BufferBindingType};

use super::binding_types::buffer_type;
use super::native::{NativeCode, NativeStep};
use super::program::WgpuStep;
use super::vulkan::NativeStage;
use super::{Entry, EntryContents, Gpu, Linked, StageCode, StageInput};
use crate::base::{Failure, Stop, Symptom};
use crate::case::Case;
use crate::plan::{Binding, BindingKind, BoundKernel, Item, Plan, PlannedStep, Resources};
use crate::shader::{
    BufferKind, Checked, Code, Kernel, Toolbox, normalize_for_naga, optimize, payload_bytes, validate_pass,
};
use crate::vocabulary::{Optimize, Stage};

/// No device has more bindings in a group.
const MAX_KEPT_BINDING: u32 = 999;

const RENUMBERED: &str =
    "a native step's sets and bindings are renumbered, since its stages disagree on one, or the adapter has too few";

/// Makes steps [executable](super::Executable).
pub(crate) struct Linker<'a> {
    gpu: &'a Gpu,
    tools: &'a Toolbox<'a>,
    resources: &'a Resources,
    case: &'a Case,
    /// Modules that were optimised, each beside its level and its result.
    optimized: Vec<(Vec<u32>, Optimize, Vec<u32>)>,
}

impl<'a> Linker<'a> {
    pub fn new(gpu: &'a Gpu, tools: &'a Toolbox, Plan { case, resources, .. }: &'a Plan) -> Self {
        Self { gpu, tools, resources, case, optimized: Vec::new() }
    }

    /// A skip says what the adapter lacks.
    pub fn link(&mut self, step: &PlannedStep, inputs: Vec<StageInput>) -> Result<Linked, Stop> {
        match self.gpu.why_native(self.case, step, self.resources) {
            Some(_) => self.link_natively(step, inputs),
            None => self.link_for_wgpu(step, inputs),
        }
    }

    fn link_natively(&mut self, step: &PlannedStep, inputs: Vec<StageInput>) -> Result<Linked, Stop> {
        let level = self.level_for(step, &inputs);
        let as_checked = |input| if let StageInput::Checked(checked) = input { Some(checked) } else { None };
        let checked: Vec<_> = inputs.into_iter().map(as_checked).collect();
        let mut code = Vec::new();
        for (BoundKernel { kernel, .. }, checked) in step.stages.iter().zip(&checked) {
            let (mut words, constants) =
                match (checked, kernel.as_written(self.gpu.offer.names.contains("maintenance4"))) {
                    (Some(checked), _) => (checked.words.clone(), Vec::new()),
                    (None, Some(words)) => (words.to_vec(), kernel.specialization()),
                    (None, None) => (kernel.plain_spirv()?, Vec::new()),
                };
            if kernel.shader.is_nagas() {
                words = self.with_layouts_mended(&with_arrays_zeroed_in_loops(words, kernel)?)?;
            }
            let stage = NativeStage {
                stage: kernel.stage,
                entry: kernel.entry.clone(),
                words: self.optimize(words, level)?,
                constants,
            };
            code.push(NativeCode { stage, checked: checked.as_deref() });
        }
        if level != Optimize::None && has_payload(step) {
            require_same_payload(
                code.iter().map(|NativeCode { stage: it, .. }| (it.stage, &it.words[..], &*it.entry)),
            )?;
        }
        // naga's code counts on robust access, and a check that is switched off must not crash the others.
        // A case that only asks for a subgroup size has not asked to lose it.
        let is_robust = self.case.robust
            || (!self.case.native && self.gpu.asks_for_subgroups(step))
            || checked.iter().any(Option::is_some)
            || step.stages.iter().any(|it| it.kernel.shader.is_nagas());
        let native = NativeStep::new(self.gpu, step, code, is_robust)?;
        if native.is_renumbered && checked.iter().all(Option::is_none) {
            self.tools.warn(RENUMBERED.to_owned());
        }
        Ok(Linked { executable: Rc::new(native), checked, has_spirv: !step.stages.is_empty() })
    }

    fn link_for_wgpu(&mut self, step: &PlannedStep, inputs: Vec<StageInput>) -> Result<Linked, Stop> {
        let mut linked = WgpuStep::default();
        let mut tables = Vec::new();
        linked.program.push_bytes = step.push.bytes.len() as u32;
        self.gpu.subgroup_request(step).map_err(Stop::Skip)?;
        linked.program.render = step.draw().map(|draw| draw.state.clone());
        linked.program.uv_interpolation =
            step.stages.last().map(|stage| stage.kernel.interface.first_interpolation.clone()).unwrap_or_default();
        let is_wgsl = |input: &StageInput| matches!(input, StageInput::Plain(Code::Naga { .. }));
        let keeps_slots = inputs.iter().all(is_wgsl) && self.can_keep_slots(step);
        let level = self.level_for(step, &inputs);
        for (stage, input) in step.stages.iter().zip(inputs) {
            let follows_spirv = self.gpu.takes_spirv()
                && linked.program.stages.iter().any(|earlier| matches!(earlier.code, Code::Spirv(_)));
            let (code, checked) = match input {
                // wgpu knows no outputs of a stage that it passes through, and would refuse the next.
                StageInput::Plain(Code::Naga { .. }) if follows_spirv => {
                    (Code::Spirv(stage.kernel.plain_spirv()?), None)
                }
                StageInput::Plain(code) => (code, None),
                StageInput::Checked(checked) => (Code::Spirv(checked.words.clone()), Some(checked)),
            };
            let wanted = self.entries(step, stage, &code, checked.as_deref(), tables.len())?;
            let moved: Vec<_> =
                wanted.into_iter().filter_map(|(entry, bound)| linked.place(entry, bound, keeps_slots)).collect();
            let code = match code {
                Code::Naga { shader, constants, .. } => Code::Naga { shader, constants, moved },
                Code::Spirv(words) => {
                    let mut words = adapted(words, step, stage)?;
                    if stage.kernel.shader.is_nagas() && self.gpu.takes_spirv() {
                        words = self.with_layouts_mended(&words)?;
                    }
                    // wgpu numbers a group's bindings from 0 with no gaps, and does not tell passed-through SPIR-V.
                    edits::move_slots(&mut words, &moved);
                    let words = self.optimize(words, level)?;
                    Code::Spirv(if self.gpu.takes_spirv() { words } else { normalize_for_naga(words, self.tools)? })
                }
            };
            linked.program.stages.push(StageCode {
                stage: stage.kernel.stage,
                entry: stage.kernel.entry.clone(),
                code,
            });
            tables.push(checked);
        }
        if level != Optimize::None && has_payload(step) {
            require_same_payload(linked.program.stages.iter().filter_map(|it| match &it.code {
                Code::Spirv(words) => Some((it.stage, &words[..], &*it.entry)),
                Code::Naga { .. } => None,
            }))?;
        }
        self.gpu.admit_program(step, &linked.program, &linked.bound).map_err(Stop::Skip)?;
        let has_spirv = linked.program.stages.iter().any(|stage| matches!(stage.code, Code::Spirv(_)));
        Ok(Linked { executable: Rc::new(linked), checked: tables, has_spirv })
    }

    /// WGSL goes to wgpu as it is written, unless wgpu would refuse its slots.
    fn can_keep_slots(&self, step: &PlannedStep) -> bool {
        let is_uniform = |binding: &Binding| binding.kind == BindingKind::Buffer(BufferKind::Uniform);
        let clash = |a: &Binding, b: &Binding| {
            let differ = (a.kind, a.count, &a.items) != (b.kind, b.count, &b.items);
            (a.slot == b.slot && differ)
                || (a.slot.set == b.slot.set && a.count.is_some() && b.count.is_none() && is_uniform(b))
        };
        let max_groups = self.gpu.limits.max_bind_groups;
        let fits = |binding: &Binding| binding.slot.set < max_groups && binding.slot.binding <= MAX_KEPT_BINDING;
        step.bindings().all(|a| fits(a) && !step.bindings().any(|b| clash(a, b)))
    }

    /// What a stage needs bound, each in the slot that its code has for it.
    fn entries(
        &self,
        step: &PlannedStep,
        stage: &BoundKernel,
        code: &Code,
        checked: Option<&Checked>,
        position: usize,
    ) -> Result<Vec<(Entry, EntryContents)>, Stop> {
        let entry = |slot, kind, count| Entry { slot, stages: vec![stage.kernel.stage], kind, count };
        let mut entries = Vec::new();
        for binding in &stage.bindings {
            let kind = match shared_kind(step, binding, code)? {
                _ if checked.is_some_and(|checked| checked.as_storage.contains(&binding.slot)) => {
                    buffer_type(BufferKind::ReadOnly)
                }
                BindingKind::Buffer(kind) => buffer_type(kind),
                _ => self
                    .gpu
                    .binding_type(binding, self.resources)
                    .ok_or_else(|| Stop::Skip(format!("wgpu cannot bind `{}`", binding.label)))?,
            };
            entries.push((entry(binding.slot, kind, binding.count), EntryContents::Items(binding.items.clone())));
        }
        let records = checked.and_then(|checked| checked.table.record_buffer);
        let is_storage =
            |entry: &Entry| matches!(entry.kind, BindingType::Buffer { ty: BufferBindingType::Storage { .. }, .. });
        let storage_buffers = entries.iter().filter(|(entry, _)| is_storage(entry) && entry.count.is_none()).count();
        let count = self.gpu.needs_array_for_storage_buffer(storage_buffers).then_some(1);
        entries
            .extend(records.map(|slot| {
                (entry(slot, buffer_type(BufferKind::ReadWrite), count), EntryContents::Records(position))
            }));
        Ok(entries)
    }

    fn with_layouts_mended(&self, words: &[u32]) -> Result<Vec<u32>, Stop> {
        let mended = edits::with_layouts_only_in_buffers(words);
        if self.tools.options.trace
            && mended != words
            && let Some(mut validate) = validate_pass(self.tools, words)?
        {
            validate(&mended).map_err(|message| Error::BrokenByPass { pass: "layouts", message })?;
        }
        Ok(mended)
    }

    /// `-Os` drops the members of a payload that a stage does not use, and a checked task stage uses them all.
    fn level_for(&self, step: &PlannedStep, inputs: &[StageInput]) -> Optimize {
        let is_checked = inputs.iter().any(|input| matches!(input, StageInput::Checked(_)));
        match self.case.optimize {
            Optimize::Size if is_checked && has_payload(step) => Optimize::Performance,
            level => level,
        }
    }

    fn optimize(&mut self, words: Vec<u32>, level: Optimize) -> Result<Vec<u32>, Stop> {
        if level == Optimize::None {
            return Ok(words);
        }
        if let Some((.., optimized)) = self.optimized.iter().find(|known| known.0 == words && known.1 == level) {
            return Ok(optimized.clone());
        }
        let optimized = optimize(words.clone(), level, self.tools)?;
        self.optimized.push((words, level, optimized.clone()));
        Ok(optimized)
    }
}

fn has_payload(step: &PlannedStep) -> bool {
    step.stages.iter().any(|stage| stage.kernel.interface.payload_bytes > 0)
}

/// `spirv-opt` sees one stage at a time, and may leave each with other members of their payload.
fn require_same_payload<'a>(stages: impl Iterator<Item = (Stage, &'a [u32], &'a str)> + Clone) -> Result<(), Stop> {
    let bytes_in = |stage| {
        stages.clone().find(|own| own.0 == stage).map_or(Ok(0), |(_, words, entry)| payload_bytes(words, entry))
    };
    let (given, taken) = (bytes_in(Stage::Task)?, bytes_in(Stage::Mesh)?);
    if taken == 0 || taken == given {
        return Ok(());
    }
    let message = format!(
        "spirv-opt has dropped members of the payload, so that the stages no longer agree\n\
         the task stage gives {given} bytes and the mesh stage reads {taken}; use every member in both, or `optimize = \"performance\"`"
    );
    Err(Failure::new(Symptom::Compile, message).into())
}

fn with_arrays_zeroed_in_loops(words: Vec<u32>, kernel: &Kernel) -> Result<Vec<u32>, Stop> {
    Ok(if kernel.interface.workgroup_bytes > 0 { edits::zero_arrays_in_loops(&words)? } else { words })
}

/// With what wgpu has no binding or switch for done in the code.
fn adapted(mut words: Vec<u32>, step: &PlannedStep, stage: &BoundKernel) -> Result<Vec<u32>, Stop> {
    let entry = &stage.kernel.entry;
    let samplers: Vec<(Slot, Slot)> =
        stage.bindings.iter().filter_map(|binding| Some((binding.split_from?, binding.slot))).collect();
    if !samplers.is_empty() {
        words = edits::split_combined_samplers(&words, entry, &samplers)?;
    }
    if stage
        .kernel
        .interface
        .resources
        .iter()
        .any(|resource| resource.array == Some(crate::shader::ArrayLength::Unsized))
    {
        words = edits::size_descriptor_arrays(&words, stage.unsized_count.unwrap_or(1))?;
    }
    if stage.kernel.shader.is_nagas() {
        words = with_arrays_zeroed_in_loops(words, &stage.kernel)?;
    }
    if step.flips(stage.kernel.stage) {
        let flip = if stage.kernel.stage == Stage::Mesh { edits::flip_mesh_y } else { edits::flip_y };
        words = flip(&words, entry)?;
    }
    Ok(words)
}

impl WgpuStep {
    /// Adds an entry, and gives its old and its new slot if they differ.
    fn place(&mut self, mut entry: Entry, bound: EntryContents, keeps_slot: bool) -> Option<(Slot, Slot)> {
        let own = entry.slot;
        let entries = &mut self.program.entries;
        if !keeps_slot {
            // A group may not hold both an array of descriptors and a uniform buffer.
            let set = entry.count.is_some().into();
            entry.slot = Slot { set, binding: entries.iter().filter(|other| other.slot.set == set).count() as u32 };
        }
        let moved = (entry.slot != own).then_some((own, entry.slot));
        match entries.iter_mut().find(|known| known.slot == entry.slot) {
            Some(known) => known.stages.append(&mut entry.stages),
            None => {
                entries.push(entry);
                self.bound.push(bound);
            }
        }
        moved
    }
}

/// wgpu lets a step write a buffer only if it binds it in no other way.
fn shared_kind(step: &PlannedStep, binding: &Binding, code: &Code) -> Result<BindingKind, Stop> {
    let writable = BindingKind::Buffer(BufferKind::ReadWrite);
    let read_only = BindingKind::Buffer(BufferKind::ReadOnly);
    let is_shared = |item: &Item, other: &Binding| {
        other.items.iter().any(|its| matches!((item, its), (Item::Buffer(a), Item::Buffer(b)) if a.buffer == b.buffer))
    };
    let mut writers = step.bindings().filter(|other| other.kind == writable && binding.kind != writable);
    match (writers.find(|other| binding.items.iter().any(|item| is_shared(item, other))), code) {
        (None, _) => Ok(binding.kind),
        (Some(_), Code::Spirv(_)) if binding.kind == read_only => Ok(writable),
        (Some(writer), _) => Err(Stop::Skip(format!(
            "wgpu cannot bind one buffer as both the writable `{}` and the read-only `{}`",
            writer.label, binding.label
        ))),
    }
}
