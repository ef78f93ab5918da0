//! Running one step through wgpu.

use shadecheck_instrument::RecordBuffer;
use wgpu::BufferUsages;

use super::pipeline::PipelineKind;
use super::program::WgpuStep;
use super::{Executable, Gpu, Memory, Pipelines, Submission};
use crate::base::Stop;
use crate::plan::{Action, Copying};

impl Memory<'_> {
    fn run_without_shaders(&self, action: &Action) -> Result<(), String> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        match action {
            Action::Draw(draw) => self.encode_draw(&mut encoder, draw, None, |_| {}),
            Action::Copy(Copying::Buffers(ids)) => {
                let [from, to] = ids.map(|id| &self.buffers[id.0]);
                encoder.copy_buffer_to_buffer(from, 0, to, 0, from.size().min(to.size()));
            }
            Action::Copy(Copying::Textures(ids)) => {
                let [from, to] = ids.map(|id| &self.textures[id.0]);
                encoder.copy_texture_to_texture(from.as_image_copy(), to.as_image_copy(), from.size());
            }
            Action::Dispatch(_) | Action::DispatchIndirect | Action::Idle => {}
        }
        self.gpu.finish(encoder)
    }
}

impl Executable for WgpuStep {
    fn run(&self, memory: &Memory, work: &Submission, pipelines: &mut Pipelines) -> Result<Vec<Vec<u32>>, Stop> {
        let gpu = memory.gpu;
        let push = &*memory.with_addresses(work.push, &work.step.push.addresses);
        if self.program.stages.is_empty() {
            gpu.guarded("running the step", || memory.run_without_shaders(&work.step.action))?;
            return Ok(Vec::new());
        }
        let pipeline = pipelines.get(gpu, &self.program)?;
        let scenes = memory.build_scenes(work.step)?;
        let after = gpu.guarded("running the step", || {
            let upload = |words: &[u32], length: u32, usage| {
                gpu.upload("shadecheck", bytemuck::cast_slice(words), 4 * u64::from(length), usage)
            };
            let records = work.records.iter().map(|own| {
                own.as_ref().map(|before| upload(&before.words, before.total_words, BufferUsages::STORAGE)).transpose()
            });
            let records = records.collect::<Result<Vec<_>, _>>()?;
            // A copy, since wgpu refuses a buffer that the same step may also write.
            let indirect = work
                .step
                .indirect
                .map(|_| upload(work.indirect, work.indirect.len() as u32, BufferUsages::INDIRECT))
                .transpose()?;
            let groups = (0..).zip(&pipeline.groups).map(|(set, layout)| {
                let own = self.program.entries.iter().zip(&self.bound).filter(|(entry, _)| entry.slot.set == set);
                (set, memory.bind_group(&own.collect::<Vec<_>>(), layout, &records, &scenes))
            });
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            memory.declare_addressed(&mut encoder);
            match (&pipeline.kind, &work.step.action) {
                (PipelineKind::Render(pipeline), Action::Draw(draw)) => {
                    memory.encode_draw(&mut encoder, draw, indirect.as_ref(), |pass| {
                        pass.set_pipeline(pipeline);
                        groups.for_each(|(set, group)| pass.set_bind_group(set, &group, &[]));
                        if !push.is_empty() {
                            pass.set_immediates(0, push);
                        }
                    })
                }
                (PipelineKind::Render(_), _) => return Err("a render pipeline cannot dispatch".to_owned()),
                (PipelineKind::Compute(pipeline), action) => {
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    pass.set_pipeline(pipeline);
                    groups.for_each(|(set, group)| pass.set_bind_group(set, &group, &[]));
                    if !push.is_empty() {
                        pass.set_immediates(0, push);
                    }
                    match (action, &indirect) {
                        (Action::DispatchIndirect, Some(counts)) => pass.dispatch_workgroups_indirect(counts, 0),
                        (&Action::Dispatch([x, y, z]), _) => pass.dispatch_workgroups(x, y, z),
                        _ => {
                            return Err("this step is no dispatch".to_owned());
                        }
                    }
                }
            }
            // Again, since one that is also bound for reading has just been marked as only read.
            memory.declare_addressed(&mut encoder);
            let mut pending = Some(encoder);
            let download = |(buffer, before): (&Option<wgpu::Buffer>, &Option<RecordBuffer>)| {
                let Some((buffer, before)) = buffer.as_ref().zip(before.as_ref()) else { return Ok(Vec::new()) };
                Ok(bytemuck::pod_collect_to_vec(&gpu.download(&mut pending, buffer, 0..4 * before.words.len())?))
            };
            let after = records.iter().zip(work.records).map(download).collect::<Result<_, String>>()?;
            pending.map_or(Ok(()), |encoder| gpu.finish_with_proof(encoder)).map(|()| after)
        })?;
        Ok(after)
    }
}

impl Gpu {
    /// Metal can abort a command buffer, and wgpu takes that for its end. So it finishes with a copy that must arrive.
    fn finish_with_proof(&self, encoder: wgpu::CommandEncoder) -> Result<(), String> {
        let token = self.next_token().to_le_bytes();
        let source = self.upload("shadecheck", &token, 4, BufferUsages::empty())?;
        if self.download(&mut Some(encoder), &source, 0..4)? != token {
            self.note_lost("the driver dropped the step's commands".to_owned());
        }
        Ok(())
    }
}
