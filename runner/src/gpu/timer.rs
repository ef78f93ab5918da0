//! Timing a step by the device's timestamps.

use std::time::Duration;

use wgpu::{BufferUsages, Features};

use super::Gpu;
use crate::base::Failure;

const TIMESTAMPS: u32 = 2;

pub(crate) struct DeviceTimer(wgpu::QuerySet);

impl DeviceTimer {
    /// None if the device has no timestamps. A software driver's would count the time that it waits for a processor.
    pub fn new(gpu: &Gpu) -> Option<Self> {
        let has_timestamps =
            gpu.features.contains(Features::TIMESTAMP_QUERY | Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: TIMESTAMPS };
        (has_timestamps && !gpu.is_in_software()).then(|| Self(gpu.device.create_query_set(&descriptor)))
    }

    pub(super) fn start(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.write_timestamp(&self.0, 0);
    }

    pub(super) fn stop(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.write_timestamp(&self.0, 1);
    }

    /// Once the step has finished. None if the device's counter has wrapped around.
    pub fn read(self, gpu: &Gpu) -> Result<Option<Duration>, Failure> {
        gpu.guarded("reading the step's timestamps", || {
            let size = TIMESTAMPS as usize * size_of::<u64>();
            let resolved = gpu.upload("shadecheck", &[], size as u64, BufferUsages::QUERY_RESOLVE)?;
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            encoder.resolve_query_set(&self.0, 0..TIMESTAMPS, &resolved, 0);
            let ticks: Vec<u64> =
                bytemuck::pod_collect_to_vec(&gpu.download(&mut Some(encoder), &resolved, 0..size)?);
            let nanoseconds = |ticks: u64| ticks as f64 * f64::from(gpu.queue.get_timestamp_period());
            Ok(ticks[1].checked_sub(ticks[0]).map(|ticks| Duration::from_nanos(nanoseconds(ticks) as u64)))
        })
    }
}
