//! Giving a step's resources the slots that wgpu will really use, and its code the same.

use std::rc::Rc;

use shadecheck_instrument::Slot;

use crate::Optimize;
use crate::gpu::{Bound, Entry, Gpu, Program, StageCode};
use crate::plan::{Binding, BoundKernel, PlannedStep};
use crate::shader::{BufferKind, Checked, Code, Toolbox, link, optimize};
use crate::source::Problem;
use crate::verdict::Stop;

/// No device has more bindings in a group.
const MAX_KEPT_BINDING: u32 = 999;

pub(super) enum StageInput {
    Plain(Code),
    Checked(Rc<Checked>),
}

/// A step in the form that one run executes.
#[derive(Clone, Default)]
pub(super) struct Linked {
    pub program: Program,
    /// One for each of the program's entries.
    pub bound: Vec<Bound>,
    /// One for each stage.
    pub checked: Vec<Option<Rc<Checked>>>,
}

pub(super) struct Linker<'a> {
    level: Optimize,
    gpu: &'a Gpu,
    tools: &'a Toolbox<'a>,
    optimized: Vec<(Vec<u32>, Vec<u32>)>,
}

impl<'a> Linker<'a> {
    pub fn new(level: Optimize, gpu: &'a Gpu, tools: &'a Toolbox<'a>) -> Self {
        Self { level, gpu, tools, optimized: Vec::new() }
    }

    /// A skip says what the adapter lacks.
    pub fn link(&mut self, step: &PlannedStep, inputs: Vec<StageInput>) -> Result<Linked, Stop> {
        let mut linked = Linked::default();
        linked.program.push_bytes = step.push.len() as u32;
        // WGSL keeps the slots that an application would give wgpu, if they can be had.
        let keeps_slots = |(stage, input): (&BoundKernel, &StageInput)| {
            let fits = |it: &Binding| {
                it.slot.set + 1 < self.gpu.max_groups() + u32::from(step.stages.len() == 1)
                    && it.slot.binding <= MAX_KEPT_BINDING
            };
            matches!(input, StageInput::Plain(Code::Naga { .. })) && stage.bindings.iter().all(fits)
        };
        let kept: Vec<bool> = step.stages.iter().zip(&inputs).map(keeps_slots).collect();
        let kept_slots = step.stages.iter().zip(&kept).filter(|it| *it.1).flat_map(|(stage, _)| &stage.bindings);
        let free_set = kept_slots.map(|binding| binding.slot.set + 1).max().unwrap_or(0);
        for ((stage, input), keeps_slots) in step.stages.iter().zip(inputs).zip(kept) {
            let code = linked.add_stage(step, stage, input, (!keeps_slots).then_some(free_set))?;
            let code = self.optimize(code)?;
            linked.program.stages.push(StageCode {
                stage: stage.kernel.stage,
                entry: stage.kernel.entry.clone(),
                code,
            });
        }
        self.gpu.admit_program(&linked.program, &linked.bound).map_err(Stop::Skip)?;
        Ok(linked)
    }

    fn optimize(&mut self, code: Code) -> Result<Code, Stop> {
        let (Code::Spirv(words), false) = (&code, self.level == Optimize::None) else { return Ok(code) };
        if let Some((_, optimized)) = self.optimized.iter().find(|known| known.0 == *words) {
            return Ok(Code::Spirv(optimized.clone()));
        }
        let optimized = optimize(words.clone(), self.level, self.tools)?;
        self.optimized.push((words.clone(), optimized.clone()));
        Ok(Code::Spirv(optimized))
    }
}

impl Linked {
    /// Adds a stage's entries, in `new_set` or else in their own slots, and gives its code.
    fn add_stage(
        &mut self,
        step: &PlannedStep,
        stage: &BoundKernel,
        input: StageInput,
        new_set: Option<u32>,
    ) -> Result<Code, Stop> {
        let (code, checked) = match input {
            StageInput::Plain(code) => (code, None),
            StageInput::Checked(checked) => (Code::Spirv(checked.words.clone()), Some(checked)),
        };
        let mut wanted = Vec::new();
        for binding in &stage.bindings {
            let as_storage = checked.as_ref().is_some_and(|checked| checked.as_storage.contains(&binding.slot));
            let kind = shared_kind(step, binding, &code)?;
            wanted.push((
                binding.slot,
                if as_storage { BufferKind::ReadOnly } else { kind },
                Bound::Buffer(binding.range),
            ));
        }
        let records = checked.as_ref().and_then(|checked| checked.table.record_buffer);
        wanted.extend(records.map(|slot| (slot, BufferKind::ReadWrite, Bound::Records(self.checked.len()))));
        self.checked.push(checked);

        let mut moved = Vec::new();
        for (own, kind, bound) in wanted {
            let next_in = |set| Slot {
                set,
                binding: self.program.entries.iter().filter(|entry| entry.slot.set == set).count() as u32,
            };
            let slot = new_set.map_or(own, next_in);
            moved.extend((slot != own).then_some((own, slot)));
            self.program.entries.push(Entry { slot, stages: vec![stage.kernel.stage], kind });
            self.bound.push(bound);
        }
        Ok(match code {
            Code::Naga { shader, constants, .. } => Code::Naga { shader, constants, moved },
            Code::Spirv(words) if moved.is_empty() => Code::Spirv(words),
            Code::Spirv(words) => Code::Spirv(link(&words, &moved)?),
        })
    }
}

/// wgpu lets a step write a buffer only if it binds it in no other way.
fn shared_kind(step: &PlannedStep, binding: &Binding, code: &Code) -> Result<BufferKind, Problem> {
    let mut all = step.stages.iter().flat_map(|stage| &stage.bindings);
    let writer = all.find(|other| other.range.buffer == binding.range.buffer && other.kind == BufferKind::ReadWrite);
    match (writer, binding.kind, code) {
        (None, kind, _) | (_, kind @ BufferKind::ReadWrite, _) => Ok(kind),
        (Some(_), BufferKind::ReadOnly, Code::Spirv(_)) => Ok(BufferKind::ReadWrite),
        (Some(writer), ..) => Err(Problem::new(
            &binding.span,
            format!(
                "wgpu cannot bind one buffer as both the writable `{}` and the read-only `{}`",
                writer.label, binding.label
            ),
        )),
    }
}
