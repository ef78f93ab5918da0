//! Running one step through wgpu.

use super::pipeline::PipelineKind;
use super::program::WgpuStep;
use super::texture::extent;
use super::{Executable, Gpu, Memory, Pipelines, Submission};
use crate::base::Stop;
use crate::plan::{Action, Copying, TexelBox};

impl Memory<'_> {
    fn run_without_shaders(&self, action: &Action) -> Result<(), String> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        match action {
            Action::Draw(draw) => self.encode_draw(&mut encoder, draw, None, false, |_| {}),
            Action::Copy(Copying::Buffers(ids, part)) => {
                let [from, to] = ids.map(|id| &self.buffers[id.0]);
                encoder.copy_buffer_to_buffer(
                    from,
                    part.offsets[0],
                    to,
                    part.offsets[1],
                    part.size.next_multiple_of(4),
                );
            }
            Action::Copy(Copying::Textures(ends)) => {
                let [from, to] =
                    ends.map(|TexelBox { texture, level, origin: [x, y, z], .. }| wgpu::TexelCopyTextureInfo {
                        mip_level: level,
                        origin: wgpu::Origin3d { x, y, z },
                        ..self.textures[texture.0].as_image_copy()
                    });
                encoder.copy_texture_to_texture(from, to, extent(ends[0].size));
            }
            Action::Copy(Copying::Blit(..)) => return Err("wgpu has no blits".to_owned()),
            Action::Dispatch(_) | Action::DispatchIndirect | Action::Idle => {}
        }
        self.gpu.finish(encoder)
    }
}

impl Executable for WgpuStep {
    fn is_compiled(&self, pipelines: &Pipelines) -> bool {
        self.program.stages.is_empty() || pipelines.has(&self.program)
    }

    fn compile(&self, gpu: &Gpu, pipelines: &mut Pipelines) -> Result<(), Stop> {
        Ok(pipelines.get(gpu, &self.program).map(drop)?)
    }

    fn run(&self, memory: &Memory, work: &Submission, pipelines: &mut Pipelines) -> Result<Vec<Vec<u32>>, Stop> {
        let gpu = memory.gpu;
        let push = &*memory.with_addresses(work.push, &work.step.push.addresses);
        if self.program.stages.is_empty() {
            gpu.guarded("running the step", || memory.run_without_shaders(&work.step.action))?;
            return Ok(Vec::new());
        }
        let pipeline = pipelines.get(gpu, &self.program)?;
        let scenes = memory.build_scenes(work.step)?;
        Ok(gpu.guarded("running the step", || {
            let inputs = gpu.upload_inputs(work)?;
            let (records, indirect) = (&inputs.records, inputs.indirect.as_ref());
            let group = |(set, layout): (u32, _)| {
                let own = self.program.entries.iter().zip(&self.bound).filter(|(entry, _)| entry.slot.set == set);
                memory.bind_group(&own.collect::<Vec<_>>(), layout, records, &scenes)
            };
            let groups: Vec<wgpu::BindGroup> = (0..).zip(&pipeline.groups).map(group).collect();
            memory.execute(work, &inputs, |is_warm_up| {
                let mut encoder = gpu.device.create_command_encoder(&Default::default());
                memory.declare_addressed(&mut encoder);
                work.timer.into_iter().for_each(|timer| timer.start(&mut encoder));
                match (&pipeline.kind, &work.step.action) {
                    (PipelineKind::Render(pipeline), Action::Draw(draw)) => {
                        memory.encode_draw(&mut encoder, draw, indirect, is_warm_up, |pass| {
                            pass.set_pipeline(pipeline);
                            (0..).zip(&groups).for_each(|(set, group)| pass.set_bind_group(set, group, &[]));
                            if !push.is_empty() {
                                pass.set_immediates(0, push);
                            }
                        })
                    }
                    (PipelineKind::Render(_), _) => return Err("a render pipeline cannot dispatch".to_owned()),
                    (PipelineKind::Compute(pipeline), action) => {
                        let mut pass = encoder.begin_compute_pass(&Default::default());
                        pass.set_pipeline(pipeline);
                        (0..).zip(&groups).for_each(|(set, group)| pass.set_bind_group(set, group, &[]));
                        if !push.is_empty() {
                            pass.set_immediates(0, push);
                        }
                        match (action, indirect) {
                            _ if is_warm_up => pass.dispatch_workgroups(0, 0, 0),
                            (Action::DispatchIndirect, Some(counts)) => pass.dispatch_workgroups_indirect(counts, 0),
                            (&Action::Dispatch([x, y, z]), _) => pass.dispatch_workgroups(x, y, z),
                            _ => return Err("this step is no dispatch".to_owned()),
                        }
                    }
                }
                work.timer.into_iter().for_each(|timer| timer.stop(&mut encoder));
                // Again, since one that is also bound for reading has just been marked as only read.
                memory.declare_addressed(&mut encoder);
                Ok(encoder)
            })
        })?)
    }
}
