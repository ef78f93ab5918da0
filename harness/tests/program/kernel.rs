//! Pipelines from GLSL. Each may use two storage buffers and four words of push constants.

use std::process::Command;

use ash::vk;

use super::gpu::Gpu;

/// How a kernel is given its buffers.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Written,
    Template,
    Pushed,
    PushedTemplate,
    /// The ranges' offsets are given when the set is bound.
    Dynamic,
}

pub struct Kernel {
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
    pub binding: Binding,
}

impl Binding {
    pub fn descriptor_type(self) -> vk::DescriptorType {
        match self {
            Self::Dynamic => vk::DescriptorType::STORAGE_BUFFER_DYNAMIC,
            _ => vk::DescriptorType::STORAGE_BUFFER,
        }
    }

    pub fn is_pushed(self) -> bool {
        matches!(self, Self::Pushed | Self::PushedTemplate)
    }
}

/// `stage` is the ending of such a file.
pub fn compile(stage: &str, glsl: &str) -> Vec<u32> {
    let (folder, file) = (tempfile::TempDir::new().unwrap(), format!("shader.{stage}"));
    std::fs::write(folder.path().join(&file), format!("#version 450\n{glsl}")).unwrap();
    let arguments =
        ["--quiet", "--target-env", if stage == "mesh" { "vulkan1.2" } else { "vulkan1.1" }, &file, "-o", "shader.spv"];
    assert!(Command::new("glslangValidator").args(arguments).current_dir(&folder).status().unwrap().success());
    ash::util::read_spv(&mut std::fs::File::open(folder.path().join("shader.spv")).unwrap()).unwrap()
}

impl Kernel {
    /// `constant` is the value of the one with id 0.
    pub fn new(gpu: &Gpu, name: &str, glsl: &str, constant: u32, binding: Binding) -> Self {
        let device = &gpu.device;
        let stage = vk::ShaderStageFlags::COMPUTE;
        let slots = [0, 1].map(|slot| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(slot)
                .descriptor_type(binding.descriptor_type())
                .descriptor_count(1)
                .stage_flags(stage)
        });
        let mut info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&slots);
        if binding.is_pushed() {
            info.flags = vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR;
        }
        unsafe {
            let set_layout =
                gpu.keep(device.create_descriptor_set_layout(&info, None), ash::Device::destroy_descriptor_set_layout);
            let (sets, push) = ([set_layout], [vk::PushConstantRange { stage_flags: stage, offset: 0, size: 16 }]);
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&push);
            let layout = gpu.keep(device.create_pipeline_layout(&info, None), ash::Device::destroy_pipeline_layout);
            let code = compile("comp", glsl);
            let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None).unwrap();
            let entries = [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];
            let bytes = constant.to_ne_bytes();
            let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&bytes);
            let shader = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(module)
                .name(c"main")
                .specialization_info(&constants);
            let info = vk::ComputePipelineCreateInfo::default()
                .flags(vk::PipelineCreateFlags::DISPATCH_BASE)
                .stage(shader)
                .layout(layout);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let pipeline = gpu.keep(made.map(|all| all[0]).map_err(|(_, error)| error), ash::Device::destroy_pipeline);
            // Real programs let go of it this early too.
            device.destroy_shader_module(module, None);
            gpu.name(pipeline, name);
            Self { pipeline, layout, set_layout, binding }
        }
    }
}
