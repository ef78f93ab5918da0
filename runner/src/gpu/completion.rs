//! The end of a step that has no records. Metal can abort a command buffer, and wgpu takes that for its end. So the
//! commands finish by copying a token, which must arrive. The small targets of the step's expectations come back with
//! it, which saves a submission for each.

use std::ops::Range;

use super::Gpu;
use super::memory::{Memory, ReadAhead};
use crate::plan::{BufferId, Expectation, PlannedStep, Storage};

const MAX_TARGET_BYTES: usize = 16 << 10;
const MAX_TARGETS: usize = 16;

/// Staging memory is reused, so a token is unlike any earlier token and any buffer's contents.
pub(super) struct Token {
    bytes: [u8; blake3::OUT_LEN],
    source: wgpu::Buffer,
}

impl Token {
    pub fn new(gpu: &Gpu) -> Result<Self, String> {
        let bytes: [u8; _] = blake3::hash(&gpu.queue_operations().to_le_bytes()).into();
        Ok(Self { bytes, source: gpu.upload("shadecheck", &bytes, bytes.len() as u64, wgpu::BufferUsages::empty())? })
    }
}

/// Its bytes, widened to whole words.
fn small_target(Expectation { view, .. }: &Expectation) -> Option<(BufferId, Range<usize>)> {
    let Storage::Buffer { buffer, offset } = view.storage else { return None };
    let words = offset / 4 * 4..(offset + view.layout.extent()).next_multiple_of(4);
    (1..=MAX_TARGET_BYTES).contains(&view.layout.extent()).then_some((buffer, words))
}

impl Memory<'_> {
    pub(super) fn finish_with_proof(
        &self,
        mut encoder: wgpu::CommandEncoder,
        token: &Token,
        step: &PlannedStep,
    ) -> Result<(), String> {
        let gpu = self.gpu;
        let targets: Vec<_> = step.expectations.iter().filter_map(small_target).take(MAX_TARGETS).collect();
        let sources = targets.iter().map(|(id, words)| (&self.buffers[id.0], words.clone()));
        let sources: Vec<_> = sources.chain([(&token.source, 0..token.bytes.len())]).collect();
        let staging = gpu.staging(sources.iter().map(|(_, words)| words.len() as u64).sum());
        let mut filled = 0;
        for (source, words) in sources {
            encoder.copy_buffer_to_buffer(source, words.start as u64, &staging, filled, words.len() as u64);
            filled += words.len() as u64;
        }
        gpu.finish_and_view(encoder, &staging, |mut bytes| {
            if !bytes.ends_with(&token.bytes) {
                return gpu.note_lost("the driver dropped the step's commands".to_owned());
            }
            let take =
                |(id, words): (_, Range<usize>)| Some((id, words.start, bytes.split_off(..words.len())?.to_vec()));
            let parts = targets.into_iter().filter_map(take).collect();
            self.read_ahead.replace(ReadAhead { operation: gpu.queue_operations(), parts });
        })
    }
}
