//! The resources of one run on the device, and copies to and from them.

use std::ops::Range;

use wgpu::BufferUsages;

use super::Gpu;
use crate::data::poisoned;
use crate::plan::{Buffer, BufferId, Region, Resources, Texture};
use crate::verdict::Failure;

/// Large copies go in pieces, so that staging does not double a buffer's cost in memory. One fits in
/// the allocator's first block, so none needs fresh memory.
pub(super) const PIECE_BYTES: usize = 2 << 20;

pub(crate) struct Memory<'a> {
    pub(super) gpu: &'a Gpu,
    resources: &'a Resources,
    pub(super) buffers: Vec<wgpu::Buffer>,
    pub(super) textures: Vec<wgpu::Texture>,
}

impl<'a> Memory<'a> {
    /// Every resource with its first contents.
    pub fn new(gpu: &'a Gpu, resources: &'a Resources) -> Result<Self, Failure> {
        let usage = BufferUsages::STORAGE | BufferUsages::UNIFORM | BufferUsages::VERTEX | BufferUsages::INDEX;
        let upload = |buffer: &Buffer| gpu.upload(&buffer.name, &buffer.bytes, buffer.padded_size, usage);
        let buffers = gpu.guarded("filling the buffers", || resources.buffers.iter().map(upload).collect())?;
        let texture =
            |it: &Texture| gpu.guarded(&format!("filling the texture `{}`", it.name), || Ok(gpu.upload_texture(it)));
        Ok(Self {
            gpu,
            resources,
            buffers,
            textures: resources.textures.iter().map(texture).collect::<Result<_, _>>()?,
        })
    }

    /// The texels as a case writes them.
    pub fn read_region(&self, region: &Region) -> Result<Vec<u8>, Failure> {
        let (source, texture) = (&self.textures[region.texture.0], &self.resources.textures[region.texture.0]);
        let doing = format!("reading the texture `{}` back", texture.name);
        Ok(region.form.to_written(self.gpu.guarded(&doing, || self.gpu.download_region(source, texture, region))?))
    }

    pub fn read(&self, buffer: BufferId, range: Range<usize>) -> Result<Vec<u8>, Failure> {
        self.gpu.guarded("reading a buffer back", || self.gpu.download(&mut None, &self.buffers[buffer.0], range))
    }

    /// Shows `view` a range of a few megabytes at most, with no copy beyond the device's.
    pub fn view(&self, buffer: BufferId, range: Range<usize>, view: impl FnOnce(&[u8])) -> Result<(), Failure> {
        self.gpu.guarded("reading a buffer back", || self.gpu.view(None, &self.buffers[buffer.0], range, view))
    }
}

impl Gpu {
    /// A buffer of `size` bytes, a multiple of 4, that starts with `bytes`. The rest is zeros, or poison
    /// if it completes a word.
    pub(super) fn upload(
        &self,
        name: &str,
        bytes: &[u8],
        size: u64,
        usage: BufferUsages,
    ) -> Result<wgpu::Buffer, String> {
        let usage = usage | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(name),
            size,
            usage,
            mapped_at_creation: false,
        });
        let (words, rest) = bytes.split_at(bytes.len() / 4 * 4);
        for (index, piece) in words.chunks(PIECE_BYTES).enumerate() {
            if index > 0 {
                self.finish(self.device.create_command_encoder(&Default::default()))?;
            }
            self.queue.write_buffer(&buffer, (index * PIECE_BYTES) as u64, piece);
        }
        let mut tail = poisoned(rest.len().next_multiple_of(4));
        if !tail.is_empty() {
            tail[..rest.len()].copy_from_slice(rest);
            self.queue.write_buffer(&buffer, words.len() as u64, &tail);
        }
        Ok(buffer)
    }

    /// Any `pending` commands are taken and run first, in the same submission.
    pub(super) fn download(
        &self,
        pending: &mut Option<wgpu::CommandEncoder>,
        buffer: &wgpu::Buffer,
        range: Range<usize>,
    ) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::with_capacity(range.len());
        for start in range.clone().step_by(PIECE_BYTES) {
            self.view(pending.take(), buffer, start..range.end.min(start + PIECE_BYTES), |piece| {
                bytes.extend_from_slice(piece)
            })?;
        }
        Ok(bytes)
    }

    fn view(
        &self,
        pending: Option<wgpu::CommandEncoder>,
        buffer: &wgpu::Buffer,
        range: Range<usize>,
        view: impl FnOnce(&[u8]),
    ) -> Result<(), String> {
        let (start, end) = (range.start / 4 * 4, range.end.next_multiple_of(4));
        let staging = self.staging((end - start) as u64);
        let mut encoder = pending.unwrap_or_else(|| self.device.create_command_encoder(&Default::default()));
        encoder.copy_buffer_to_buffer(buffer, start as u64, &staging, 0, staging.size());
        self.finish_and_view(encoder, &staging, |words| view(&words[range.start - start..range.end - start]))
    }

    pub(super) fn staging(&self, size: u64) -> wgpu::Buffer {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    /// Runs commands that fill `staging`, and shows its contents to `view`.
    pub(super) fn finish_and_view(
        &self,
        encoder: wgpu::CommandEncoder,
        staging: &wgpu::Buffer,
        view: impl FnOnce(&[u8]),
    ) -> Result<(), String> {
        // A mapping that fails leaves no range to get, which is where it is noticed.
        encoder.map_buffer_on_submit(staging, wgpu::MapMode::Read, .., |_| {});
        self.finish(encoder)?;
        view(&staging.get_mapped_range(..).map_err(|error| error.to_string())?);
        staging.unmap();
        Ok(())
    }
}
