//! What the plan knows of one stage, put as the instrumenter's options.

use std::collections::{BTreeMap, BTreeSet};

use shadecheck_instrument::{Check, Options, Slot};

use super::known_inputs::KnownInputs;
use crate::gpu::Gpu;
use crate::plan::{Binding, BoundKernel, BufferId, Plan, PlannedStep};
use crate::shader::Varying;
use crate::vocabulary::Stage;

/// One stage of one step.
pub(super) struct StageInPlan<'a> {
    pub plan: &'a Plan<'a>,
    pub step: &'a PlannedStep<'a>,
    pub stage: &'a BoundKernel,
    pub known_inputs: &'a KnownInputs,
    /// The buffers that may have a scalar with no value when the step begins.
    pub partly_written: &'a BTreeSet<BufferId>,
    /// The locations that the stage before it marks where they are unset.
    pub marked_inputs: BTreeSet<u32>,
}

impl StageInPlan<'_> {
    pub fn options(self, checks: &BTreeSet<Check>, gpu: &Gpu) -> Options {
        let Self { plan, step, stage: BoundKernel { kernel, bindings, .. }, .. } = self;
        let mut options = Options::new(checks.clone());
        options.entry = Some(kernel.entry.clone());
        options.constants_are_final = true;
        options.max_mesh_workgroups = gpu.max_mesh_workgroups();
        options.driver_cuts_loops = gpu.cuts_loops();
        options.driver_is_software = gpu.is_in_software();
        // With a listed record there may be no plain run to judge the values of the shader as it is.
        options.specializes = gpu.gains_by_specializing() && plan.case.steps.iter().all(|it| it.records.is_empty());
        options.helpers_may_stop_voting = gpu.takes_spirv() && !gpu.is_in_software();
        options.loop_limit = plan.case.loop_limit.unwrap_or(options.loop_limit);
        options.loop_limit_can_grow = plan.case.has_growing_loop_limit(step.spec);
        kernel.shader.leave_out_what_is_defined(&mut options);

        options.workgroup_counts = step.workgroups().filter(|_| std::ptr::eq(self.stage, &step.stages[0]));
        options.buffer_bytes.clone_from(&self.known_inputs.buffer_bytes);
        options.push_words.clone_from(&self.known_inputs.push_words);
        let arrays = bindings.iter().filter(|binding| binding.count.is_some());
        options.descriptor_counts = arrays.map(|binding| (binding.slot, binding.items.len() as u32)).collect();
        let addressed = || (0..plan.resources.buffers.len()).map(BufferId).filter(|&id| self.is_addressed(id));
        options.addressed_buffers = Some(addressed().count() as u32);
        options.memory_groups = self.memory_groups();

        let is_written = |id: BufferId| !self.partly_written.contains(&id);
        let written = bindings.iter().filter(|binding| binding.buffers().all(is_written));
        options.fully_initialized_buffers = written.map(|binding| binding.slot).collect();
        options.addressed_are_fully_initialized = addressed().all(is_written);
        options.push_is_fully_initialized = step.push.given.is_none();

        if checks.contains(&Check::UninitializedRead) {
            options.loop_locals = kernel.loop_locals();
        }
        self.add_other_stages(&mut options);
        options
    }

    fn is_addressed(&self, id: BufferId) -> bool {
        self.plan.resources.buffers[id.0].is_addressed
    }

    /// Bindings that overlap have one number, which is 0 if an address can point into any of them.
    fn memory_groups(&self) -> BTreeMap<Slot, u32> {
        let bindings = &self.stage.bindings;
        let is_addressed = |binding: &Binding| binding.buffers().any(|id| self.is_addressed(id));
        let mut groups: Vec<u32> =
            (1..).zip(bindings).map(|(own, it)| if is_addressed(it) { 0 } else { own }).collect();
        for (a, b) in (0..bindings.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let (kept, merged) = (groups[a].min(groups[b]), groups[a].max(groups[b]));
            if bindings[a].overlaps(&bindings[b]) {
                groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
            }
        }
        bindings.iter().map(|binding| binding.slot).zip(groups).collect()
    }

    /// What it is handed is as the stage before has left it, whatever its own language.
    fn add_other_stages(self, options: &mut Options) {
        let (step, kernel) = (self.step, &self.stage.kernel);
        let Some(draw) = step.draw() else { return };
        let locations =
            |varyings: &[Varying]| varyings.iter().map(|varying| varying.location).collect::<BTreeSet<u32>>();
        options.variables_start_at_zero &= self.marked_inputs.is_empty();
        options.marked_inputs = self.marked_inputs;
        if kernel.stage == Stage::Fragment {
            options.output_channels =
                locations(&kernel.interface.outputs).into_iter().map(|location| (location, 0)).collect();
            options.output_channels.extend(draw.state.kept_channels());
            options.uses_depth = draw.attachments.depth.is_some();
            return;
        }
        // With no attachment, a shader may still use the layer as a number.
        let has_layers = kernel.interface.writes_layer && !draw.attachments.views().is_empty();
        options.attached_layers = has_layers.then_some(draw.attachments.layers);
        options.patch_vertices = match kernel.stage {
            Stage::TessellationControl => Some(draw.state.patch_vertices),
            Stage::TessellationEvaluation => step.stages.iter().find_map(|it| it.kernel.interface.patch_vertices),
            _ => None,
        };
        let next = step.stages.iter().find(|it| it.kernel.stage > kernel.stage && it.kernel.stage != Stage::Mesh);
        options.next_stage_inputs = Some(next.map(|it| locations(&it.kernel.interface.inputs)).unwrap_or_default());
        if kernel.stage == Stage::Mesh && kernel.interface.payload_bytes > 0 {
            options.variables_start_at_zero &=
                step.stage(Stage::Task).is_none_or(|it| it.kernel.shader.starts_variables_at_zero());
        }
    }
}
