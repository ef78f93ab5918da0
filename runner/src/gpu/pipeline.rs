//! Shader modules and pipelines.

use std::borrow::Cow;
use std::rc::Rc;

use naga::valid::Capabilities;

use super::{Entry, Gpu, Program, StageCode};
use crate::shader::{BufferKind, Code, module_from_spirv};
use crate::verdict::Failure;

pub(crate) struct Pipeline {
    pub(super) compute: wgpu::ComputePipeline,
    pub(super) groups: Vec<wgpu::BindGroupLayout>,
}

/// The pipelines of one test, each made when a step first needs it.
#[derive(Default)]
pub(crate) struct Pipelines(Vec<(Program, Rc<Pipeline>)>);

impl Pipelines {
    pub(super) fn get(&mut self, gpu: &Gpu, program: &Program) -> Result<Rc<Pipeline>, Failure> {
        if let Some((_, pipeline)) = self.0.iter().find(|(known, _)| known == program) {
            return Ok(pipeline.clone());
        }
        let pipeline = Rc::new(gpu.guarded("making the pipeline", || gpu.pipeline(program))?);
        self.0.push((program.clone(), pipeline.clone()));
        Ok(pipeline)
    }
}

impl Gpu {
    fn pipeline(&self, program: &Program) -> Result<Pipeline, String> {
        let group = |set| {
            let entries: Vec<_> =
                program.entries.iter().filter(|entry| entry.slot.set == set).map(layout_entry).collect();
            self.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
        };
        let groups: Vec<_> = (0..program.group_count()).map(group).collect();
        let layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &groups.iter().map(Some).collect::<Vec<_>>(),
            immediate_size: program.push_bytes,
        });
        let stage = &program.stages[0];
        let constants = constants(stage);
        let compute = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&layout),
            module: &self.module(stage)?,
            entry_point: Some(&stage.entry),
            compilation_options: compilation_options(stage, &constants),
            cache: None,
        });
        Ok(Pipeline { compute, groups })
    }

    fn module(&self, stage: &StageCode) -> Result<wgpu::ShaderModule, String> {
        let source = match &stage.code {
            Code::Spirv(words) if self.takes_spirv() => return Ok(self.pass_through(words, &stage.entry)),
            Code::Spirv(words) => {
                wgpu::ShaderSource::Naga(Cow::Owned(module_from_spirv(words, Capabilities::all())?.0))
            }
            Code::Naga { shader, moved, .. } if shader.is_wgsl && moved.is_empty() => {
                wgpu::ShaderSource::Wgsl(Cow::Borrowed(&shader.text))
            }
            Code::Naga { shader, moved, .. } => wgpu::ShaderSource::Naga(Cow::Owned(shader.with_slots(moved))),
        };
        Ok(self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }))
    }

    #[allow(unsafe_code)]
    fn pass_through(&self, words: &[u32], entry: &str) -> wgpu::ShaderModule {
        // Only Metal reads the workgroup size from here.
        let entries = [wgpu::PassthroughShaderEntryPoint { name: entry.into(), workgroup_size: (0, 0, 0) }];
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            entry_points: Cow::Borrowed(&entries),
            spirv: Some(Cow::Borrowed(words)),
            ..Default::default()
        };
        // SAFETY: the module comes from naga or has passed spirv-val, needs only what the device
        // enables, and is linked to the layout that it is used with.
        unsafe { self.device.create_shader_module_passthrough(descriptor) }
    }
}

fn constants(stage: &StageCode) -> Vec<(&str, f64)> {
    match &stage.code {
        Code::Naga { constants, .. } => constants.iter().map(|(key, value)| (&**key, *value)).collect(),
        Code::Spirv(_) => Vec::new(),
    }
}

fn compilation_options<'a>(stage: &StageCode, constants: &'a [(&'a str, f64)]) -> wgpu::PipelineCompilationOptions<'a> {
    // SPIR-V that was made from WGSL already does it, and other SPIR-V does not expect it.
    wgpu::PipelineCompilationOptions {
        constants,
        zero_initialize_workgroup_memory: matches!(stage.code, Code::Naga { .. }),
    }
}

fn layout_entry(entry: &Entry) -> wgpu::BindGroupLayoutEntry {
    let ty = match entry.kind {
        BufferKind::Uniform => wgpu::BufferBindingType::Uniform,
        kind => wgpu::BufferBindingType::Storage { read_only: kind == BufferKind::ReadOnly },
    };
    wgpu::BindGroupLayoutEntry {
        binding: entry.slot.binding,
        visibility: entry
            .stages
            .iter()
            .fold(wgpu::ShaderStages::NONE, |all, &stage| all | wgpu_naga_bridge::map_naga_stage(stage.into())),
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    }
}
