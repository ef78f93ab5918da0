//! Running a native step.

use super::layout::NativeStep;
use crate::base::Stop;
use crate::gpu::executable::{Executable, Submission};
use crate::gpu::memory::Memory;
use crate::gpu::pipeline::Pipelines;
use crate::gpu::vulkan::{Handles, NativeWork, record};

impl Executable for NativeStep {
    fn run(&self, memory: &Memory, work: &Submission, pipelines: &mut Pipelines) -> Result<Vec<Vec<u32>>, Stop> {
        let (gpu, step, program) = (memory.gpu, work.step, &self.program);
        let raw = gpu.raw_device().map_err(Stop::Skip)?;
        let pipeline = (!program.stages.is_empty()).then(|| pipelines.get_native(gpu, raw, program)).transpose()?;
        let scenes = memory.build_scenes(step)?;
        let push = &*memory.with_addresses(work.push, &step.push.addresses);
        Ok(gpu.guarded("running the step", || {
            let (records, indirect) = gpu.upload_inputs(work)?;
            let mut before = gpu.device.create_command_encoder(&Default::default());
            // wgpu zeroes what was not uploaded only when it sees it used.
            for (buffer, given) in records.iter().flatten().zip(work.records.iter().flatten()) {
                before.clear_buffer(buffer, size_of_val(&given.words[..]) as u64, None);
            }
            let (buffers, textures) = (&memory.buffers[..], &memory.textures[..]);
            let handles =
                Handles { buffers, textures, records: &records, indirect: indirect.as_ref(), scenes: &scenes };
            let native = NativeWork { step, program, pipeline: pipeline.as_deref(), bound: &self.bound, push, handles };
            let (own, in_use) = record(raw, &native, &mut before)?;
            let after = gpu.device.create_command_encoder(&Default::default());
            gpu.queue.submit([before.finish(), own.finish()]);
            let results = gpu.finish_with_records(after, &records, work);
            // After an error the device may not have finished with them.
            if results.is_err() {
                std::mem::forget((in_use, pipeline.clone()));
            }
            results
        })?)
    }
}
