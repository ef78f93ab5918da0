//! Which earlier steps can have a bearing on each, for telling a known failure's consequences from new failures.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Action, Binding, BufferId, Copying, Item, Plan, PlannedStep, Reference, ResourceId, TextureView};
use crate::shader::Kernel;

/// Earlier steps, counted from 1.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepDependencies {
    /// Those that may have written a resource which this step uses or compares.
    pub data: BTreeSet<usize>,
    /// Those that run an entry point which this one runs too.
    pub code: BTreeSet<usize>,
}

#[derive(Default)]
struct Accesses {
    used: BTreeSet<ResourceId>,
    written: BTreeSet<ResourceId>,
}

/// The later steps that what `step` writes can reach. `dependencies` has one for each step.
pub fn downstream(step: usize, dependencies: &[StepDependencies]) -> BTreeSet<usize> {
    let mut reached = BTreeSet::from([step]);
    for (later, own) in (1..).zip(dependencies) {
        if !own.data.is_disjoint(&reached) {
            reached.insert(later);
        }
    }
    reached.split_off(&(step + 1))
}

impl Plan<'_> {
    /// Whether `buffer` still has its first contents when step `number` begins.
    pub fn is_untouched_before(&self, number: usize, buffer: BufferId) -> bool {
        self.first_writers.get(&buffer.0).is_none_or(|&first| first >= number)
    }

    /// The resources that `step` can write.
    pub fn written_by(&self, step: &PlannedStep) -> BTreeSet<ResourceId> {
        self.accesses(step, |_, binding| binding.kind.is_writable()).written
    }

    /// The buffers among those.
    pub fn buffers_written_by(&self, step: &PlannedStep) -> impl Iterator<Item = BufferId> + use<> {
        let written = self.written_by(step).into_iter();
        written.filter_map(|resource| if let ResourceId::Buffer(id) = resource { Some(BufferId(id)) } else { None })
    }

    pub(super) fn find_first_writers(&self) -> HashMap<usize, usize> {
        let mut first_writers = HashMap::new();
        for (number, step) in (1..).zip(&self.steps) {
            self.buffers_written_by(step).for_each(|buffer| _ = first_writers.entry(buffer.0).or_insert(number));
        }
        first_writers
    }

    /// One for each step.
    pub fn dependencies(&self) -> Vec<StepDependencies> {
        // Many shaders declare as writable what they only read.
        let kernels = self.steps.iter().flat_map(|step| &step.stages).map(|stage| &stage.kernel);
        let written_slots: HashMap<_, _> =
            kernels.unique_by(|it| it.id()).map(|it| (it.id(), it.written_slots())).collect();
        let is_written = |kernel: &Kernel, binding: &Binding| {
            binding.kind.is_writable()
                && written_slots[&kernel.id()].as_ref().is_none_or(|slots| slots.contains(&binding.slot))
        };
        let accesses: Vec<Accesses> = self.steps.iter().map(|step| self.accesses(step, is_written)).collect();
        let entries = |step: &PlannedStep| -> BTreeSet<(String, String, Option<String>)> {
            let called = step.spec.call().map(|function| function.value.clone());
            step.stages
                .iter()
                .map(|it| (it.kernel.shader.name.clone(), it.kernel.entry.clone(), called.clone()))
                .collect()
        };
        let entries: Vec<_> = self.steps.iter().map(entries).collect();
        let of_step = |own: usize| {
            let earlier =
                |holds: &dyn Fn(usize) -> bool| (0..own).filter(|&other| holds(other)).map(|it| it + 1).collect();
            StepDependencies {
                data: earlier(&|other| !accesses[other].written.is_disjoint(&accesses[own].used)),
                code: earlier(&|other| !entries[other].is_disjoint(&entries[own])),
            }
        };
        (0..self.steps.len()).map(of_step).collect()
    }

    fn accesses(&self, step: &PlannedStep, is_written: impl Fn(&Kernel, &Binding) -> bool) -> Accesses {
        let mut all = Accesses::default();
        let mut add = |resource: ResourceId, is_written: bool| {
            all.used.insert(resource);
            all.written.extend(is_written.then_some(resource));
        };
        let buffer = |id: BufferId| ResourceId::Buffer(id.0);
        let texture = |view: &TextureView| ResourceId::Texture(view.texture.0);
        for (stage, binding) in step.stages.iter().flat_map(|stage| stage.bindings.iter().map(move |it| (stage, it))) {
            let is_written = is_written(&stage.kernel, binding);
            for item in &binding.items {
                match item {
                    Item::Buffer(range) => add(buffer(range.buffer), is_written),
                    Item::Texture(view) => add(texture(view), is_written),
                    // A scene is built from buffers when a step first binds it.
                    Item::Scene(_) => {
                        (0..self.resources.buffers.len()).for_each(|id| add(ResourceId::Buffer(id), false))
                    }
                    Item::Sampler(_) => {}
                }
            }
        }
        let addressed =
            self.resources.buffers.iter().enumerate().filter(|(_, it)| it.is_addressed && !step.stages.is_empty());
        addressed.for_each(|(id, _)| add(ResourceId::Buffer(id), true));
        step.indirect.iter().for_each(|range| add(buffer(range.buffer), false));
        match &step.action {
            Action::Draw(draw) => {
                draw.attachments.views().into_iter().for_each(|view| add(texture(view), true));
                let inputs = draw.state.attributes.iter().map(|it| it.buffer).chain(draw.index.map(|(id, _)| id));
                inputs.for_each(|id| add(buffer(id), false));
            }
            Action::Copy(Copying::Buffers(ids, _)) => {
                ids.iter().zip([false, true]).for_each(|(&id, to)| add(buffer(id), to))
            }
            Action::Copy(Copying::Textures(ends) | Copying::Blit(ends, _)) => {
                ends.iter().zip([false, true]).for_each(|(end, to)| add(ResourceId::Texture(end.texture.0), to))
            }
            Action::Dispatch(_) | Action::DispatchIndirect | Action::Idle => {}
        }
        for expectation in &step.expectations {
            let other = if let Reference::SameAs(other) = &expectation.reference { Some(&**other) } else { None };
            for view in [&expectation.view].into_iter().chain(other) {
                add(view.resource(), false);
            }
        }
        all
    }
}
