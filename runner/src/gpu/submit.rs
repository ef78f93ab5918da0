//! Running one step.

use wgpu::BufferUsages;

use super::{Bound, Memory, Pipelines, Program};
use crate::verdict::Failure;

/// One step, ready for the device.
pub(crate) struct Work<'a> {
    pub program: &'a Program,
    /// One for each of the program's entries.
    pub bound: &'a [Bound],
    pub push: &'a [u8],
    pub workgroups: [u32; 3],
    pub is_indirect: bool,
    /// The first contents of each stage's record buffer; empty for a stage that has none.
    pub records: &'a [Vec<u32>],
}

impl Memory<'_> {
    /// Runs `work` to its end, and gives what the record buffers hold then.
    pub fn run(&self, work: &Work, pipelines: &mut Pipelines) -> Result<Vec<Vec<u32>>, Failure> {
        let gpu = self.gpu;
        let pipeline = pipelines.get(gpu, work.program)?;
        gpu.guarded("running the step", || {
            let upload = |words: &[u32], usage| {
                gpu.upload("shadecheck", bytemuck::cast_slice(words), 4 * words.len() as u64, usage)
            };
            let records = work
                .records
                .iter()
                .map(|words| (!words.is_empty()).then(|| upload(words, BufferUsages::STORAGE)).transpose());
            let records = records.collect::<Result<Vec<_>, _>>()?;
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline.compute);
            for (set, layout) in (0..).zip(&pipeline.groups) {
                pass.set_bind_group(set, &self.bind_group(work, set, layout, &records), &[]);
            }
            if !work.push.is_empty() {
                pass.set_immediates(0, work.push);
            }
            let [x, y, z] = work.workgroups;
            if work.is_indirect {
                // A copy, since wgpu refuses a buffer that the same dispatch may also write.
                pass.dispatch_workgroups_indirect(&upload(&work.workgroups, BufferUsages::INDIRECT)?, 0);
            } else {
                pass.dispatch_workgroups(x, y, z);
            }
            drop(pass);
            gpu.finish(encoder)?;
            let download = |buffer: &Option<wgpu::Buffer>| {
                let bytes =
                    buffer.as_ref().map(|buffer| gpu.download(buffer, 0..buffer.size() as usize)).transpose()?;
                Ok(bytemuck::pod_collect_to_vec(&bytes.unwrap_or_default()))
            };
            records.iter().map(download).collect()
        })
    }

    fn bind_group(
        &self,
        work: &Work,
        set: u32,
        layout: &wgpu::BindGroupLayout,
        records: &[Option<wgpu::Buffer>],
    ) -> wgpu::BindGroup {
        let own = work.program.entries.iter().zip(work.bound).filter(|(entry, _)| entry.slot.set == set);
        let entries = own.filter_map(|(entry, bound)| {
            let resource = match bound {
                Bound::Buffer(range) => wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: &self.buffers[range.buffer.0],
                    offset: range.offset,
                    size: range.padded_size.try_into().ok(),
                }),
                Bound::Records(stage) => records[*stage].as_ref()?.as_entire_binding(),
            };
            Some(wgpu::BindGroupEntry { binding: entry.slot.binding, resource })
        });
        let entries: Vec<_> = entries.collect();
        self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }
}
