//! A native step's pipeline and its layouts.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;

use super::fixed_function::with_fixed_function;
use super::program::{NativeProgram, NativeStage, stage_flags};
use crate::gpu::vulkan::raw_device::{Objects, RawDevice};

pub(in crate::gpu) struct NativePipeline {
    pub(super) handle: vk::Pipeline,
    pub(super) layout: vk::PipelineLayout,
    pub(super) set_layouts: Vec<vk::DescriptorSetLayout>,
    _objects: Objects,
}

/// What a stage's description points to.
struct StageParts {
    module: vk::ShaderModule,
    entry: CString,
    constants: Vec<vk::SpecializationMapEntry>,
    data: Vec<u8>,
}

impl NativePipeline {
    pub fn new(raw: &Arc<RawDevice>, program: &NativeProgram) -> Result<Self, String> {
        let mut objects = Objects::new(raw);
        let set_layouts = (0..program.set_count()).map(|set| set_layout(program, set, &mut objects));
        let set_layouts = set_layouts.collect::<Result<Vec<_>, _>>()?;
        let push = vk::PushConstantRange { stage_flags: program.all_stages(), offset: 0, size: program.push_bytes };
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(if push.size > 0 { std::slice::from_ref(&push) } else { &[] });
        // SAFETY: the layout has been admitted.
        let layout = unsafe {
            objects.keep(raw.device.create_pipeline_layout(&info, None), ash::Device::destroy_pipeline_layout)
        }?;
        let handle = create(program, layout, &mut objects)?;
        Ok(Self { handle, layout, set_layouts, _objects: objects })
    }
}

fn set_layout(program: &NativeProgram, set: u32, objects: &mut Objects) -> Result<vk::DescriptorSetLayout, String> {
    let bindings = program.bindings.iter().filter(|binding| binding.slot.set == set).map(|binding| {
        vk::DescriptorSetLayoutBinding::default()
            .binding(binding.slot.binding)
            .descriptor_type(binding.kind)
            .descriptor_count(binding.count)
            .stage_flags(stage_flags(binding.stages.iter().copied()))
    });
    let bindings: Vec<_> = bindings.collect();
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
    // SAFETY: no two bindings have one number.
    unsafe {
        objects.keep(
            objects.raw.device.create_descriptor_set_layout(&info, None),
            ash::Device::destroy_descriptor_set_layout,
        )
    }
}

fn create(program: &NativeProgram, layout: vk::PipelineLayout, objects: &mut Objects) -> Result<vk::Pipeline, String> {
    let raw = objects.raw.clone();
    let parts = program.stages.iter().map(|stage| StageParts::new(stage, objects)).collect::<Result<Vec<_>, _>>()?;
    let specializations: Vec<_> =
        parts.iter().map(|it| vk::SpecializationInfo::default().map_entries(&it.constants).data(&it.data)).collect();
    let stages = program.stages.iter().zip(&parts).zip(&specializations).map(|((own, parts), specialization)| {
        let info = vk::PipelineShaderStageCreateInfo::default().stage(stage_flags([own.stage])).module(parts.module);
        if parts.constants.is_empty() { info } else { info.specialization_info(specialization) }.name(&parts.entry)
    });
    let stages: Vec<_> = stages.collect();
    let mut robustness = program.disables_robustness.then(|| {
        vk::PipelineRobustnessCreateInfoEXT::default()
            .storage_buffers(vk::PipelineRobustnessBufferBehaviorEXT::DISABLED)
            .uniform_buffers(vk::PipelineRobustnessBufferBehaviorEXT::DISABLED)
            .vertex_inputs(vk::PipelineRobustnessBufferBehaviorEXT::DISABLED)
            .images(vk::PipelineRobustnessImageBehaviorEXT::DISABLED)
    });
    let cache = vk::PipelineCache::null();
    let made = if let Some((state, pass)) = &program.render {
        let render_pass = pass.create(&[], objects)?;
        with_fixed_function(state, |info| {
            let info = info.stages(&stages).layout(layout).render_pass(render_pass);
            let info = robustness.iter_mut().fold(info, |info, robustness| info.push_next(robustness));
            // SAFETY: the modules are valid, and the plan and the admission have checked them against the state.
            unsafe { raw.device.create_graphics_pipelines(cache, &[info], None) }
        })
    } else {
        let request = program.subgroups;
        let mut size = request
            .size
            .map(|size| vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(size));
        let flags = if request.is_full {
            vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS
        } else {
            Default::default()
        };
        let stage = size.iter_mut().fold(stages[0].flags(flags), |stage, size| stage.push_next(size));
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        let info = robustness.iter_mut().fold(info, |info, robustness| info.push_next(robustness));
        // SAFETY: the module is valid, and what it asks of its subgroups has been admitted.
        unsafe { raw.device.create_compute_pipelines(cache, &[info], None) }
    };
    // SAFETY: one pipeline was asked for.
    unsafe { objects.keep(made.map(|all| all[0]).map_err(|(_, result)| result), ash::Device::destroy_pipeline) }
}

impl StageParts {
    fn new(stage: &NativeStage, objects: &mut Objects) -> Result<Self, String> {
        let (mut constants, mut data) = (Vec::new(), Vec::new());
        for (id, bytes) in &stage.constants {
            constants.push(vk::SpecializationMapEntry {
                constant_id: *id,
                offset: data.len() as u32,
                size: bytes.len(),
            });
            data.extend(bytes);
        }
        let info = vk::ShaderModuleCreateInfo::default().code(&stage.words);
        // SAFETY: the module comes from naga or has passed spirv-val, and needs only what the device enables.
        let module = unsafe {
            objects.keep(objects.raw.device.create_shader_module(&info, None), ash::Device::destroy_shader_module)
        }?;
        Ok(Self { module, entry: CString::new(&*stage.entry).map_err(|error| error.to_string())?, constants, data })
    }
}
