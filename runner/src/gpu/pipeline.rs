//! Shader modules and pipelines.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use naga::valid::Capabilities;

use super::vulkan::{NativePipeline, NativeProgram, RawDevice};
use super::{Entry, Gpu, Program, StageCode, vulkan};
use crate::base::Failure;
use crate::shader::{Code, module_from_spirv, naga_stage};
use crate::vocabulary::Stage;

pub(crate) struct Pipeline {
    pub(super) kind: PipelineKind,
    pub(super) groups: Vec<wgpu::BindGroupLayout>,
}

pub(super) enum PipelineKind {
    Compute(wgpu::ComputePipeline),
    Render(wgpu::RenderPipeline),
}

pub(super) struct CompiledStage<'a> {
    pub stage: Stage,
    pub entry: &'a str,
    pub module: wgpu::ShaderModule,
    /// Those of SPIR-V are set already.
    constants: Vec<(&'a str, f64)>,
    zeroes_workgroup_memory: bool,
}

impl CompiledStage<'_> {
    pub fn options(&self) -> wgpu::PipelineCompilationOptions<'_> {
        wgpu::PipelineCompilationOptions {
            constants: &self.constants,
            zero_initialize_workgroup_memory: self.zeroes_workgroup_memory,
        }
    }
}

/// The pipelines of one test, each made when a step first needs it.
#[derive(Default)]
pub(crate) struct Pipelines {
    of_wgpu: Vec<(Program, Rc<Pipeline>)>,
    native: Vec<(NativeProgram, Rc<NativePipeline>)>,
}

impl Pipelines {
    pub(super) fn has(&self, program: &Program) -> bool {
        self.of_wgpu.iter().any(|(own, _)| own == program)
    }

    pub(super) fn has_native(&self, program: &NativeProgram) -> bool {
        self.native.iter().any(|(own, _)| own == program)
    }

    pub(super) fn get(&mut self, gpu: &Gpu, program: &Program) -> Result<Rc<Pipeline>, Failure> {
        cached(&mut self.of_wgpu, program, gpu, || gpu.pipeline(program))
    }

    pub(super) fn get_native(
        &mut self,
        gpu: &Gpu,
        raw: &Arc<RawDevice>,
        program: &NativeProgram,
    ) -> Result<Rc<NativePipeline>, Failure> {
        cached(&mut self.native, program, gpu, || NativePipeline::new(raw, program))
    }
}

fn cached<K: Clone + PartialEq, P>(
    known: &mut Vec<(K, Rc<P>)>,
    program: &K,
    gpu: &Gpu,
    make: impl FnOnce() -> Result<P, String>,
) -> Result<Rc<P>, Failure> {
    if let Some((_, pipeline)) = known.iter().find(|(own, _)| own == program) {
        return Ok(pipeline.clone());
    }
    let pipeline = Rc::new(gpu.guarded("making the pipeline", make)?);
    known.push((program.clone(), pipeline.clone()));
    Ok(pipeline)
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
        let stages = program.stages.iter().map(|stage| self.compile(stage)).collect::<Result<Vec<_>, _>>()?;
        let create = || self.pipeline_of(program, &stages, &layout);
        // Elsewhere the driver gets what an application's would, valid or not, since it may be the cause of a bug.
        let kind = if program.has_meshes_or_rays() { vulkan::with_layouts_mended(create) } else { create() }?;
        Ok(Pipeline { kind, groups })
    }

    fn pipeline_of(
        &self,
        program: &Program,
        stages: &[CompiledStage],
        layout: &wgpu::PipelineLayout,
    ) -> Result<PipelineKind, String> {
        if let Some(state) = &program.render {
            return Ok(PipelineKind::Render(self.render_pipeline(state, &program.uv_interpolation, stages, layout)));
        }
        let descriptor = wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(layout),
            module: &stages[0].module,
            entry_point: Some(stages[0].entry),
            compilation_options: stages[0].options(),
            cache: None,
        };
        let create = || self.device.create_compute_pipeline(&descriptor);
        vulkan::noticing_refusal(create).map(PipelineKind::Compute)
    }

    fn compile<'a>(&self, stage: &'a StageCode) -> Result<CompiledStage<'a>, String> {
        let (constants, zeroes_workgroup_memory) = match &stage.code {
            Code::Naga { shader, constants, .. } => {
                (constants.iter().map(|(key, value)| (&**key, *value)).collect(), shader.zeroes_workgroup_memory)
            }
            Code::Spirv(_) => (Vec::new(), true),
        };
        let module = self.module(stage)?;
        Ok(CompiledStage { stage: stage.stage, entry: &stage.entry, module, constants, zeroes_workgroup_memory })
    }

    pub(super) fn wgsl_module(&self, text: &str) -> wgpu::ShaderModule {
        self.device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(text.into()),
        })
    }

    fn module(&self, stage: &StageCode) -> Result<wgpu::ShaderModule, String> {
        let source = match &stage.code {
            Code::Spirv(words) if self.takes_spirv() => return Ok(self.pass_through(words, &stage.entry)),
            Code::Spirv(words) => {
                wgpu::ShaderSource::Naga(Cow::Owned(module_from_spirv(words, &stage.entry, Capabilities::all())?.0))
            }
            // Not the text: parsing it again would take time that is quadratic in its functions.
            Code::Naga { shader, moved, .. } => {
                wgpu::ShaderSource::Naga(Cow::Owned(shader.with_slots(stage.stage, &stage.entry, moved)))
            }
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

fn layout_entry(entry: &Entry) -> wgpu::BindGroupLayoutEntry {
    wgpu::BindGroupLayoutEntry {
        binding: entry.slot.binding,
        visibility: entry
            .stages
            .iter()
            .filter_map(|&stage| naga_stage(stage))
            .fold(wgpu::ShaderStages::NONE, |all, stage| all | wgpu_naga_bridge::map_naga_stage(stage)),
        ty: entry.kind,
        count: entry.count.and_then(std::num::NonZero::new),
    }
}
