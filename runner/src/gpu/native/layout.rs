//! A native step's pipeline layout. Its modules keep their own sets and bindings, wherever Vulkan can take those.

use ash::vk;
use shadecheck_instrument::{Slot, link as edits};

use super::fullscreen::fullscreen_stage;
use crate::base::Stop;
use crate::gpu::Gpu;
use crate::gpu::vulkan::{Descriptors, LayoutBinding, NativeProgram, NativeStage, Pass, descriptor_type};
use crate::plan::{BoundKernel, Item, PlannedStep};
use crate::shader::Checked;

/// Drivers take memory for every number below the highest.
const MAX_KEPT_BINDING: u32 = u16::MAX as u32;

pub(in crate::gpu) struct NativeStep {
    pub(super) program: NativeProgram,
    /// One for each of the program's bindings.
    pub(super) bound: Vec<Descriptors>,
    /// Whether the modules' sets and bindings had to be changed.
    pub is_renumbered: bool,
}

/// One stage's code, with its own slots still.
pub(in crate::gpu) struct NativeCode<'a> {
    pub stage: NativeStage,
    pub checked: Option<&'a Checked>,
}

/// A binding that the stage at a position needs.
type Wanted = (usize, LayoutBinding, Descriptors);

impl NativeStep {
    /// `code` has one for each of the step's stages. A skip says what the adapter lacks.
    pub fn new(gpu: &Gpu, step: &PlannedStep, code: Vec<NativeCode>, is_robust: bool) -> Result<Self, Stop> {
        let max_sets = gpu.raw_device().map_err(Stop::Skip)?.limits.max_bound_descriptor_sets;
        let own = step.stages.iter().zip(&code).enumerate();
        let mut wanted: Vec<Wanted> =
            own.flat_map(|(nth, (stage, code))| wanted_by(nth, stage, code.checked)).collect();
        let is_renumbered = !can_keep_slots(&wanted, max_sets);
        // The record buffers come last, so that they take numbers which are free.
        wanted.extend(code.iter().enumerate().filter_map(|(nth, code)| {
            let slot = code.checked?.table.record_buffer?;
            let binding = LayoutBinding {
                slot,
                stages: vec![code.stage.stage],
                kind: vk::DescriptorType::STORAGE_BUFFER,
                count: 1,
            };
            Some((nth, binding, Descriptors::Records(nth)))
        }));
        let (mut bindings, mut bound) = (Vec::<LayoutBinding>::new(), Vec::new());
        let mut moved = vec![Vec::new(); code.len()];
        for (nth, mut binding, descriptors) in wanted {
            if is_renumbered || matches!(descriptors, Descriptors::Records(_)) {
                let taken = bindings.iter().filter(|other| other.slot.set == 0).map(|other| other.slot.binding + 1);
                let free = Slot { set: 0, binding: taken.max().unwrap_or(0) };
                moved[nth].push((std::mem::replace(&mut binding.slot, free), free));
            }
            match bindings.iter_mut().find(|known| known.slot == binding.slot) {
                Some(known) => known.stages.append(&mut binding.stages),
                None => {
                    bindings.push(binding);
                    bound.push(descriptors);
                }
            }
        }
        let mut stages: Vec<NativeStage> = code.into_iter().map(|code| code.stage).collect();
        stages.iter_mut().zip(&moved).for_each(|(stage, moved)| edits::move_slots(&mut stage.words, moved));
        stages.extend(
            step.draw().filter(|draw| draw.spec.is_fullscreen && !draw.spec.is_nothing).map(|_| fullscreen_stage()),
        );
        let has = |name| gpu.offer.names.contains(name);
        let program = NativeProgram {
            stages,
            bindings,
            push_bytes: step.push.bytes.len() as u32,
            subgroups: gpu.subgroup_request(step).map_err(Stop::Skip)?,
            disables_robustness: !is_robust && has("pipelineRobustness"),
            render: step.draw().map(|draw| (draw.state.clone(), Pass::of(step, draw, has("VK_VERSION_1_3")))),
        };
        gpu.admit_native_program(step, &program).map_err(Stop::Skip)?;
        Ok(Self { program, bound, is_renumbered })
    }
}

/// The plan has a combined image sampler as two bindings, which are one again here.
fn wanted_by(nth: usize, stage: &BoundKernel, checked: Option<&Checked>) -> Vec<Wanted> {
    let whole = stage.bindings.iter().filter(|binding| binding.split_from.is_none());
    let wanted = whole.map(|binding| {
        let samplers = stage.bindings.iter().find(|other| other.split_from == Some(binding.slot));
        let sampler =
            |at: usize| samplers.and_then(|it| if let Item::Sampler(own) = it.items[at] { Some(own) } else { None });
        let items = binding.items.iter().enumerate().map(|(at, item)| (item.clone(), sampler(at)));
        let kind = match checked.is_some_and(|checked| checked.as_storage.contains(&binding.slot)) {
            true => vk::DescriptorType::STORAGE_BUFFER,
            false => descriptor_type(binding.kind, samplers.is_some()),
        };
        let own = LayoutBinding {
            slot: binding.slot,
            stages: vec![stage.kernel.stage],
            kind,
            count: binding.count.unwrap_or(1),
        };
        (nth, own, Descriptors::Items(items.collect()))
    });
    wanted.collect()
}

/// Not if two stages have different things in one slot, which no Vulkan program could give them.
fn can_keep_slots(wanted: &[Wanted], max_sets: u32) -> bool {
    wanted.iter().all(|(_, own, contents)| {
        let agrees = |(_, other, its): &Wanted| {
            other.slot != own.slot || (other.kind, other.count, its) == (own.kind, own.count, contents)
        };
        own.slot.set < max_sets && own.slot.binding <= MAX_KEPT_BINDING && wanted.iter().all(agrees)
    })
}
