//! Running a native step.

use super::layout::NativeStep;
use crate::base::Stop;
use crate::gpu::Gpu;
use crate::gpu::executable::{Executable, Submission};
use crate::gpu::memory::Memory;
use crate::gpu::pipeline::Pipelines;
use crate::gpu::vulkan::{Handles, NativeWork, record};

impl Executable for NativeStep {
    fn is_compiled(&self, pipelines: &Pipelines) -> bool {
        self.program.stages.is_empty() || pipelines.has_native(&self.program)
    }

    fn compile(&self, gpu: &Gpu, pipelines: &mut Pipelines) -> Result<(), Stop> {
        Ok(pipelines.get_native(gpu, gpu.raw_device().map_err(Stop::Skip)?, &self.program).map(drop)?)
    }

    fn run(&self, memory: &Memory, work: &Submission, pipelines: &mut Pipelines) -> Result<Vec<Vec<u32>>, Stop> {
        let (gpu, step, program) = (memory.gpu, work.step, &self.program);
        let raw = gpu.raw_device().map_err(Stop::Skip)?;
        let pipeline = (!program.stages.is_empty()).then(|| pipelines.get_native(gpu, raw, program)).transpose()?;
        let scenes = memory.build_scenes(step)?;
        let push = &*memory.with_addresses(work.push, &step.push.addresses);
        Ok(gpu.guarded("running the step", || {
            let inputs = gpu.upload_inputs(work)?;
            let (records, indirect) = (&inputs.records, inputs.indirect.as_ref());
            let (buffers, textures) = (&memory.buffers[..], &memory.textures[..]);
            let handles = Handles { buffers, textures, records, indirect, scenes: &scenes };
            let mut in_use = Vec::new();
            let results = memory.execute(work, &inputs, |is_warm_up| {
                let encoder = || gpu.device.create_command_encoder(&Default::default());
                let mut before = encoder();
                // wgpu zeroes what was not uploaded only when it sees it used.
                for (buffer, given) in
                    records.iter().flatten().zip(work.records.iter().flatten()).filter(|_| !is_warm_up)
                {
                    before.clear_buffer(buffer, size_of_val(&given.words[..]) as u64, None);
                }
                let (pipeline, bound) = (pipeline.as_deref(), &self.bound);
                let (own, objects) = record(
                    raw,
                    &NativeWork { step, program, pipeline, bound, push, handles, is_warm_up },
                    &mut before,
                )?;
                in_use.push(objects);
                let end = work.timer.map(|timer| {
                    let mut end = encoder();
                    timer.start(&mut before);
                    timer.stop(&mut end);
                    end.finish()
                });
                gpu.queue.submit([before.finish(), own.finish()].into_iter().chain(end));
                Ok(encoder())
            });
            // After an error the device may not have finished with them.
            if results.is_err() {
                std::mem::forget((in_use, pipeline.clone()));
            }
            results
        })?)
    }
}
