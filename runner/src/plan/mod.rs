//! A case joined with its compiled shaders: every name resolved and every value in bytes.
//! Whatever is wrong with a case is found here, before a device sees any of it.

mod address_targets;
mod addresses;
mod attachments;
mod bindings;
mod buffer_layouts;
mod buffers;
mod call;
mod choice;
mod computed;
mod copy;
mod dependencies;
mod draw;
mod expectations;
mod given;
mod library;
mod matrix_sizes;
mod names;
mod parameters;
mod resources;
mod scenes;
mod stage_order;
#[cfg(test)]
mod tests;
mod textures;
mod vertex_rows;
mod view;
mod wiring;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

pub(crate) use self::addresses::Address;
pub(crate) use self::attachments::{ColorAttachment, DepthAttachment};
pub(crate) use self::bindings::{Binding, BindingKind, Item};
pub(crate) use self::buffers::{Buffer, BufferRange};
use self::call::Call;
pub(crate) use self::computed::{Computed, Method};
pub(crate) use self::copy::{Copying, TexelBox};
pub use self::dependencies::{StepDependencies, downstream};
pub(crate) use self::draw::{Attribute, Draw, Extent, RenderState, intersection};
pub(crate) use self::expectations::{Expectation, Reference};
pub(crate) use self::given::GivenBytes;
pub(crate) use self::library::Library;
pub(crate) use self::names::{BufferId, ResourceId, TextureId};
pub(crate) use self::parameters::Push;
pub(crate) use self::resources::Resources;
pub(crate) use self::scenes::{Geometry, Primitives, Scene, SceneId};
pub(crate) use self::textures::{Texture, TextureView};
pub(crate) use self::view::{Region, Storage, View};
use crate::base::{Problem, Stop};
use crate::case::{ActionSpec, Case, Drawn, Step};
use crate::format::Indirect;
use crate::shader::Kernel;
use crate::vocabulary::Stage;

pub(crate) struct Plan<'a> {
    pub case: &'a Case,
    pub resources: Resources,
    pub steps: Vec<PlannedStep<'a>>,
    /// For each buffer that a step can write, the number of the first such step.
    first_writers: HashMap<usize, usize>,
}

pub(crate) struct PlannedStep<'a> {
    pub spec: &'a Step,
    pub action: Action,
    /// Where its counts are, if in a buffer.
    pub indirect: Option<BufferRange>,
    pub stages: Vec<BoundKernel>,
    pub push: Push,
    /// Present if the step must run with this one.
    pub subgroup_size: Option<u32>,
    pub expectations: Vec<Expectation>,
}

/// An entry point, and what each resource that it uses is bound to.
pub(crate) struct BoundKernel {
    pub kernel: Rc<Kernel>,
    pub bindings: Vec<Binding>,
    /// The length that its unsized arrays of descriptors are given, if it has any.
    pub unsized_count: Option<u32>,
}

impl BoundKernel {
    /// The textures that it is known to sample through a linear sampler.
    pub fn filtered_textures(&self) -> impl Iterator<Item = &Binding> {
        let at = |slot| self.bindings.iter().find(move |binding| binding.slot == slot);
        let filtered =
            self.kernel.interface.sampled.iter().filter(move |pair| at(pair.sampler).is_some_and(Binding::filters));
        filtered.filter_map(move |pair| at(pair.texture))
    }
}

pub(crate) enum Action {
    Dispatch([u32; 3]),
    DispatchIndirect,
    Draw(Box<Draw>),
    Copy(Copying),
    Idle,
}

impl PlannedStep<'_> {
    pub fn draw(&self) -> Option<&Draw> {
        if let Action::Draw(draw) = &self.action { Some(draw) } else { None }
    }

    pub fn has_stage(&self, wanted: Stage) -> bool {
        self.stage(wanted).is_some()
    }

    pub fn stage(&self, wanted: Stage) -> Option<&BoundKernel> {
        self.stages.iter().find(|stage| stage.kernel.stage == wanted)
    }

    /// The workgroups of its first stage, if the case states them.
    pub fn workgroups(&self) -> Option<[u32; 3]> {
        match &self.action {
            Action::Dispatch(counts) => Some(*counts),
            Action::Draw(draw) if let Drawn::Meshes(counts) = draw.spec.drawn => Some(counts),
            _ => None,
        }
    }

    /// Whether `stage` has to negate the y of its positions.
    pub fn flips(&self, stage: Stage) -> bool {
        matches!(stage, Stage::Vertex | Stage::Mesh) && self.draw().is_some_and(|draw| draw.spec.given.flip_y)
    }

    /// Each that it binds, once.
    pub fn scenes(&self) -> BTreeSet<SceneId> {
        let items = self.bindings().flat_map(|binding| &binding.items);
        items.filter_map(|item| if let Item::Scene(id) = item { Some(*id) } else { None }).collect()
    }

    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.stages.iter().flat_map(|stage| &stage.bindings)
    }
}

impl<'a> Plan<'a> {
    pub fn new(case: &'a Case, library: &mut Library) -> Result<Self, Stop> {
        let kernels = case.steps.iter().map(|step| library.kernels(step)).collect::<Result<Vec<_>, _>>()?;
        library.require_all_used()?;
        let wired = case.steps.iter().zip(&kernels).map(|(step, kernels)| wiring::wire(case, step, kernels));
        let wired = wired.collect::<Result<Vec<_>, _>>()?;
        let wires: Vec<&wiring::Wire> = wired.iter().flatten().flatten().collect();
        wires.iter().try_for_each(|wire| wire.require_one_layout(case))?;
        let mut users = buffer_layouts::Users {
            case,
            kernels: &kernels,
            wires,
            targets: Default::default(),
            implied: Default::default(),
        };
        address_targets::find_targets(&mut users)?;
        let call = |(step, wires): (&Step, &Vec<Vec<wiring::Wire>>)| {
            step.call()
                .map(|function| Call::new(function, &wires[0], &mut users, std::ptr::eq(step, &case.steps[0])))
                .transpose()
        };
        let calls = case.steps.iter().zip(&wired).map(call).collect::<Result<Vec<_>, _>>()?;
        let mut resources = Resources::new(&users)?;
        let mut steps = Vec::new();
        for (((spec, kernels), wires), call) in case.steps.iter().zip(&kernels).zip(&wired).zip(calls) {
            require_recordable(spec, kernels)?;
            let push = parameters::push_constants(case, spec, kernels, &resources.buffers)?;
            let stages = bindings::bind(case, kernels, wires, &mut resources)?;
            let action = action(case, spec, &stages, call, &mut resources)?;
            if let Action::Copy(Copying::Buffers([from, _], _)) = action {
                resources.buffers[from.0].has_other_views = true;
            }
            steps.push(PlannedStep {
                spec,
                action,
                indirect: spec
                    .indirect()
                    .map(|(indirect, words)| counts_in(case, indirect, words, &resources))
                    .transpose()?,
                stages,
                push,
                subgroup_size: parameters::subgroup_size(case, spec, library.usual_subgroup_size),
                expectations: expectations::resolve(case, spec, &resources)?,
            });
        }
        resources.require_used(&users)?;
        let mut plan = Self { case, resources, steps, first_writers: HashMap::new() };
        plan.first_writers = plan.find_first_writers();
        Ok(plan)
    }

    /// They are left empty until it is known that an adapter can hold them.
    pub fn fill_large_resources(&mut self) -> Result<(), Problem> {
        self.resources.fill(self.case, usize::MAX)
    }
}

fn require_recordable(step: &Step, kernels: &[Rc<Kernel>]) -> Result<(), Problem> {
    let names = kernels.iter().map(|kernel| &kernel.shader.name);
    let mut named = step.records.iter().filter_map(|record| record.sites.shader.as_ref());
    named.try_for_each(|name| name.require_among("shader of this step", names.clone()))
}

fn action(
    case: &Case,
    step: &Step,
    stages: &[BoundKernel],
    call: Option<Call>,
    resources: &mut Resources,
) -> Result<Action, Problem> {
    match &step.action {
        ActionSpec::Call(_) => {
            let Call { rows, result } = call.unwrap_or_default();
            result.into_iter().for_each(|(id, layout)| resources.buffers[id.0].layout = layout);
            Ok(Action::Dispatch([rows, 1, 1]))
        }
        ActionSpec::Dispatch(groups) => Ok(Action::Dispatch(*groups)),
        ActionSpec::Idle => Ok(Action::Idle),
        ActionSpec::Copy(ends, None) => Ok(Action::Copy(Copying::new(case, ends, resources)?)),
        ActionSpec::Copy(ends, Some(part)) => Ok(Action::Copy(Copying::of_bytes(case, ends, part, resources)?)),
        ActionSpec::Draw(spec) => Ok(Action::Draw(Box::new(Draw::new(case, spec, stages, resources)?))),
        ActionSpec::Blit(ends, filter) => Ok(Action::Copy(Copying::blit(case, ends, *filter, resources)?)),
        ActionSpec::DispatchIndirect(_) => Ok(Action::DispatchIndirect),
    }
}

fn counts_in(
    case: &Case,
    Indirect { buffer: name, offset }: &Indirect,
    words: u64,
    resources: &Resources,
) -> Result<BufferRange, Problem> {
    let (offset, size) = (offset.unwrap_or(0), 4 * words);
    let buffer = BufferId::named(case, name)?;
    let whole = resources.buffers[buffer.0].bytes.len() as u64;
    if !offset.is_multiple_of(4) || offset.saturating_add(size) > whole {
        let need = format!("this indirect step reads {size} bytes at a multiple of 4");
        return Err(name.problem(format!("{need}; this buffer has {whole} bytes, and the offset is {offset}")));
    }
    Ok(BufferRange { buffer, offset, size, padded_size: size, is_padding_visible: false, texels: None })
}
