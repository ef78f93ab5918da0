//! The resources of one run on the device, and copies to and from them.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering;

use shadecheck_instrument::AddressedBuffer;
use wgpu::BufferUsages;

use super::{Gpu, vulkan};
use crate::base::Failure;
use crate::data::Poison;
use crate::plan::{Address, BufferId, Region, Resources, Storage, Texture, TextureId, View};
use crate::vocabulary::Scalar;

/// Large copies go in pieces, so that staging does not double a buffer's cost in memory. One fits in
/// the allocator's first block, so none needs fresh memory.
pub(super) const PIECE_BYTES: usize = 2 << 20;

pub(crate) struct Memory<'a> {
    pub gpu: &'a Gpu,
    pub resources: &'a Resources,
    pub(super) buffers: Vec<wgpu::Buffer>,
    pub(super) textures: Vec<wgpu::Texture>,
    /// Those that have been built, by their positions in the case.
    pub(super) geometries: RefCell<BTreeMap<usize, wgpu::Blas>>,
    pub(super) read_ahead: RefCell<ReadAhead>,
    /// The buffers that the case takes the address of. Each run has its own addresses.
    pub addressed: Vec<AddressedBuffer>,
}

/// Parts of buffers, as they were after one operation of the queue.
#[derive(Default)]
pub(super) struct ReadAhead {
    pub operation: u32,
    /// Each with its offset.
    pub parts: Vec<(BufferId, usize, Vec<u8>)>,
}

impl<'a> Memory<'a> {
    /// Every resource with its first contents.
    pub fn new(gpu: &'a Gpu, resources: &'a Resources) -> Result<Self, Failure> {
        let Resources { buffers: _, textures, geometries: _, scenes: _ } = resources;
        let mut memory = Self {
            gpu,
            resources,
            buffers: Vec::new(),
            textures: Vec::new(),
            geometries: RefCell::default(),
            read_ahead: RefCell::default(),
            addressed: Vec::new(),
        };
        gpu.guarded("filling the buffers", || memory.fill_buffers())?;
        let texture = |texture: &Texture| {
            gpu.guarded(&format!("filling the texture `{}`", texture.name), || gpu.upload_texture(texture))
        };
        memory.textures = textures.iter().map(texture).collect::<Result<_, _>>()?;
        Ok(memory)
    }

    /// All are made first, since one may hold another's address.
    fn fill_buffers(&mut self) -> Result<(), String> {
        let usage = BufferUsages::STORAGE | BufferUsages::UNIFORM | BufferUsages::VERTEX | BufferUsages::INDEX;
        for (identity, buffer) in self.resources.buffers.iter().enumerate() {
            let descriptor = buffer_descriptor(&buffer.name, buffer.padded_size, usage);
            let made = if buffer.is_addressed {
                let has_vulkan_1_2 = self.gpu.offer.names.contains("VK_VERSION_1_2");
                let (made, address) = vulkan::addressable_buffer(&self.gpu.device, &descriptor, has_vulkan_1_2)?;
                self.addressed.push(AddressedBuffer { identity, address, bytes: buffer.bytes.len() as u32 });
                made
            } else if buffer.holds_texels {
                self.gpu.raw_device()?.texel_buffer(&descriptor, buffer.stores_texels)?
            } else {
                self.gpu.device.create_buffer(&descriptor)
            };
            // wgpu zeroes the padding only of its own buffers, and only when it sees that used.
            let filled = buffer.bytes.len().next_multiple_of(4) as u64;
            if filled < made.size() {
                self.gpu.queue.write_buffer(&made, filled, &vec![0; (made.size() - filled) as usize]);
            }
            self.buffers.push(made);
        }
        for (buffer, made) in self.resources.buffers.iter().zip(&self.buffers) {
            self.gpu.fill(made, &self.with_addresses(&buffer.bytes, &buffer.addresses))?;
        }
        Ok(())
    }

    /// `bytes` with this run's value for each of `addresses`.
    pub(super) fn with_addresses<'b>(&self, bytes: &'b [u8], addresses: &[Address]) -> Cow<'b, [u8]> {
        let mut bytes = Cow::Borrowed(bytes);
        for &Address { at, target, offset } in addresses {
            let start =
                self.addressed.iter().find(|buffer| buffer.identity == target.0).map_or(0, |buffer| buffer.address);
            Scalar::U64.write(bytes.to_mut(), at, start.wrapping_add(offset));
        }
        bytes
    }

    /// wgpu cannot see what a shader reaches through an address, and would order nothing around it.
    pub(super) fn declare_addressed(&self, encoder: &mut wgpu::CommandEncoder) {
        if !self.addressed.is_empty() {
            let state = wgpu::BufferUses::STORAGE_READ_WRITE;
            let buffers = self
                .addressed
                .iter()
                .map(|addressed| wgpu::BufferTransition { buffer: &self.buffers[addressed.identity], state });
            encoder.transition_resources(buffers, std::iter::empty());
        }
    }

    /// Gives a buffer other first contents.
    pub fn refill_buffer(&mut self, id: BufferId, bytes: &[u8]) -> Result<(), Failure> {
        let bytes = self.with_addresses(bytes, &self.resources.buffers[id.0].addresses);
        self.gpu.guarded("filling a buffer", || self.gpu.fill(&self.buffers[id.0], &bytes))
    }

    pub fn refill_texture(&mut self, id: TextureId, texture: &Texture) -> Result<(), Failure> {
        self.textures[id.0] = self.gpu.guarded("filling a texture", || self.gpu.upload_texture(texture))?;
        Ok(())
    }

    pub fn read_view(&self, view: &View) -> Result<Vec<u8>, Failure> {
        self.read_part(view, &(0..view.layout.extent()))
    }

    /// `part` is a range of the view's bytes. A texture's is read whole.
    pub fn read_part(&self, view: &View, part: &Range<usize>) -> Result<Vec<u8>, Failure> {
        match &view.storage {
            Storage::Buffer { buffer, offset } => self.read(*buffer, offset + part.start..offset + part.end),
            Storage::Texture(region) => self.read_region(region),
        }
    }

    /// The texels as a case writes them.
    fn read_region(&self, region: &Region) -> Result<Vec<u8>, Failure> {
        let source = &self.textures[region.texture.0];
        let texture = &self.resources.textures[region.texture.0];
        let doing = format!("reading the texture `{}` back", texture.name);
        Ok(region.form.to_written(self.gpu.guarded(&doing, || self.gpu.download_region(source, texture, region))?))
    }

    pub fn read(&self, buffer: BufferId, range: Range<usize>) -> Result<Vec<u8>, Failure> {
        if let Some(bytes) = self.already_read(buffer, &range) {
            return Ok(bytes);
        }
        self.gpu.guarded("reading a buffer back", || self.gpu.download(&mut None, &self.buffers[buffer.0], range))
    }

    /// None unless these bytes came back with the latest step, and the queue has been given nothing since.
    fn already_read(&self, buffer: BufferId, wanted: &Range<usize>) -> Option<Vec<u8>> {
        let ahead = Some(self.read_ahead.borrow()).filter(|ahead| ahead.operation == self.gpu.queue_operations())?;
        ahead.parts.iter().filter(|(id, ..)| *id == buffer).find_map(|(_, offset, bytes)| {
            Some(bytes.get(wanted.start.checked_sub(*offset)?..)?.get(..wanted.len())?.to_vec())
        })
    }

    /// Shows `view` a range of a few megabytes at most, with no copy beyond the device's.
    pub fn view(&self, buffer: BufferId, range: Range<usize>, view: impl FnOnce(&[u8])) -> Result<(), Failure> {
        self.gpu.guarded("reading a buffer back", || self.gpu.view(None, &self.buffers[buffer.0], range, view))
    }
}

fn buffer_descriptor(name: &str, size: u64, usage: BufferUsages) -> wgpu::BufferDescriptor<'_> {
    let usage = usage | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
    wgpu::BufferDescriptor { label: Some(name), size, usage, mapped_at_creation: false }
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
        let buffer = self.device.create_buffer(&buffer_descriptor(name, size, usage));
        self.fill(&buffer, bytes).map(|()| buffer)
    }

    fn fill(&self, buffer: &wgpu::Buffer, bytes: &[u8]) -> Result<(), String> {
        self.queue_operations.fetch_add(1, Ordering::Relaxed);
        let (words, rest) = bytes.split_at(bytes.len() / 4 * 4);
        for (index, piece) in words.chunks(PIECE_BYTES).enumerate() {
            if index > 0 {
                self.finish(self.device.create_command_encoder(&Default::default()))?;
            }
            self.queue.write_buffer(buffer, (index * PIECE_BYTES) as u64, piece);
        }
        let mut tail = Poison::Usual.bytes(rest.len().next_multiple_of(4));
        if !tail.is_empty() {
            tail[..rest.len()].copy_from_slice(rest);
            self.queue.write_buffer(buffer, words.len() as u64, &tail);
        }
        Ok(())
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
        let start = range.start / 4 * 4;
        let end = range.end.next_multiple_of(4);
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
