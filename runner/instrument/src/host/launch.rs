//! The record buffer before a run: what the host knows, and room for what the shader will write.
//!
//! The fixed words are followed by tables, messages, arrivals and the stream. All that is read
//! back. Shadow memory comes last, starts as zeros, and stays on the device.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    AddressedBuffer, CURSOR, Check, ENTRY_HEAD, HEADER_WORDS, HEIGHT, Input, MESH_IDS, MESH_ROOM, STREAM_END,
    SiteTable, Slot, TEXTURE_WORDS, WIDTH, array_length,
};

/// Stream space beyond one entry a site, which is what a replay needs.
const SPARE_STREAM_WORDS: usize = 4096;

/// Bitmaps with a bit for each byte, the lowest first, that is set if the byte has been written.
#[derive(Clone, Debug, Default)]
pub struct WrittenBytes {
    /// By [identity](Descriptor::Buffer::identity). A buffer that is absent counts as wholly written.
    pub buffers: BTreeMap<usize, Vec<u32>>,
    /// Absent if the push constants are wholly written.
    pub push: Option<Vec<u32>>,
}

/// What the host knows about one run of the module.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// Invocations along each axis; for a draw, pixels, or vertices and instances. Their product
    /// must be below 2^32.
    pub extent: [u32; 3],
    /// A workgroup's invocations along each axis.
    pub workgroup_size: [u32; 3],
    /// What is bound at a slot.
    pub bound: &'a dyn Fn(Slot) -> Vec<Descriptor>,
    /// The buffers that addresses may point into. Without this list no address is checked.
    pub addressed: Option<&'a [AddressedBuffer]>,
    /// For `unwritten-read`, unless it is [approximated](crate::Options::approximated).
    pub written: Option<&'a WrittenBytes>,
    /// Room for the messages of debug printf, in words.
    pub message_words: u32,
    /// The most words that the record buffer may have. A check that needs more does not run.
    pub max_words: u32,
    /// For a mesh stage that a task stage launches, how many workgroups to make room for. `extent` then has to hold each
    /// of their grids. See [`SiteTable::mesh_grid`].
    pub mesh_workgroups: Option<u32>,
    /// What is added to the loop limit, under [`crate::Options::loop_limit_can_grow`]. The sum must be below 2^31.
    pub extra_iterations: u32,
    /// Under [`crate::Options::can_replace_nans`].
    pub nan_replacement: Option<NanReplacement>,
}

/// A number to take the place of the NaNs that operations make. What changes with it is what those NaNs reach.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NanReplacement {
    /// A position in [`SiteTable::sites`]. With none, it is every site.
    pub site: Option<usize>,
    /// The number.
    pub value: f32,
}

impl<'a> Launch<'a> {
    /// With workgroups of one, 64 KiB for messages, and 256 MiB for all of the record buffer.
    pub fn new(extent: [u32; 3], bound: &'a dyn Fn(Slot) -> Vec<Descriptor>) -> Self {
        Self {
            extent,
            workgroup_size: [1; 3],
            bound,
            addressed: None,
            written: None,
            message_words: 1 << 14,
            max_words: 1 << 26,
            mesh_workgroups: None,
            extra_iterations: 0,
            nan_replacement: None,
        }
    }

    /// Each of `addressed`, as if all of it were bound.
    pub(super) fn addressed_ranges(&self) -> Vec<Descriptor> {
        let whole = |buffer: &AddressedBuffer| Descriptor::Buffer {
            identity: buffer.identity,
            offset: 0,
            bytes: buffer.bytes.into(),
        };
        self.addressed.unwrap_or_default().iter().map(whole).collect()
    }

    pub(crate) fn workgroups(&self) -> [u32; 3] {
        let in_extent = [0, 1, 2].map(|axis| self.extent[axis].div_ceil(self.workgroup_size[axis].max(1)));
        self.mesh_workgroups.map_or(in_extent, |count| [count.max(1), 1, 1])
    }
}

pub(crate) fn volume(sides: [u32; 3]) -> u64 {
    sides.into_iter().fold(1_u64, |volume, side| volume.saturating_mul(side.into()))
}

pub(crate) fn bits_for(sides: [u32; 3]) -> u32 {
    volume(sides).checked_next_power_of_two().map_or(64, u64::ilog2)
}

/// One bound resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Descriptor {
    /// A range of a buffer.
    Buffer {
        /// Any number that is the same for two ranges of one buffer, and only for those.
        identity: usize,
        /// Where the range starts.
        offset: u64,
        /// Its size.
        bytes: u64,
    },
    /// A texture, as its view shows it.
    Texture {
        /// Any number that is the same for two views whose first level is the same level of one texture, and only for those.
        identity: usize,
        /// The layer at which the view starts.
        first_layer: u32,
        /// The first level's width and height, and its depth or its layers.
        size: [u32; 3],
        /// Mip levels.
        levels: u32,
        /// Samples in a texel.
        samples: u32,
    },
    /// A sampler.
    Sampler,
}

impl Descriptor {
    pub(super) fn range(self) -> (usize, u64, u64) {
        if let Self::Buffer { identity, offset, bytes } = self { (identity, offset, bytes) } else { (usize::MAX, 0, 0) }
    }

    fn array_length(self, offset: u32, stride: u32) -> u32 {
        array_length(self.range().2, offset, stride)
    }

    pub(super) fn texture_words(self) -> [u32; TEXTURE_WORDS] {
        let Self::Texture { size: [width, height, depth], levels, samples, .. } = self else {
            return [0; TEXTURE_WORDS];
        };
        [width, height, depth, levels, samples]
    }
}

/// The contents that the record buffer must have before a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecordBuffer {
    /// Its first words. As many are read back afterwards.
    pub words: Vec<u32>,
    /// Its whole length. The rest is zeros.
    pub total_words: u32,
    /// The checks that it has no room for.
    pub left_out: BTreeSet<Check>,
    /// The checks of workgroup memory that it has room for in only some workgroups, each with how many.
    pub partly_checked: BTreeMap<Check, u32>,
    /// If `storage-race` has room for only the start of each buffer: how many bytes. A texel counts as four.
    pub shadowed_bytes: Option<u32>,
    /// By a buffer's identity, where its part of [`Launch::written`] starts.
    pub(crate) bitmaps: BTreeMap<usize, usize>,
    pub(crate) workgroup_size: [u32; 3],
    pub(crate) workgroups: [u32; 3],
    pub(crate) addressed: Vec<AddressedBuffer>,
}

impl RecordBuffer {
    /// One that serves no check, and is read back whole.
    #[doc(hidden)]
    pub fn of_words(words: Vec<u32>) -> Self {
        Self { total_words: words.len() as u32, words, ..Self::default() }
    }
}

impl SiteTable {
    /// The record buffer for one run.
    pub fn prepare(&self, launch: Launch) -> RecordBuffer {
        let words = vec![0; self.fixed_words.max(HEADER_WORDS) as usize];
        let mut buffer = RecordBuffer {
            words,
            workgroup_size: launch.workgroup_size,
            workgroups: launch.workgroups(),
            addressed: launch.addressed.unwrap_or_default().to_vec(),
            ..RecordBuffer::default()
        };
        for &(word, input) in &self.inputs {
            buffer.words[word as usize] = buffer.supply(input, &launch);
        }
        let words = &mut buffer.words;
        let one_entry_each: usize = self.sites.iter().map(|site| ENTRY_HEAD + self.words_after_head(site)).sum();
        words[CURSOR as usize] = words.len() as u32;
        words.resize(words.len() + one_entry_each + SPARE_STREAM_WORDS, 0);
        words[STREAM_END as usize] = words.len() as u32;
        words[WIDTH as usize] = launch.extent[0];
        words[HEIGHT as usize] = launch.extent[1];
        buffer.total_words = words.len() as u32;
        self.place_shadows(&mut buffer, &launch);
        buffer
    }
}

impl RecordBuffer {
    /// The value of an input, after adding any table that it points to.
    fn supply(&mut self, input: Input, launch: &Launch) -> u32 {
        let bound = launch.bound;
        let start = self.words.len() as u32;
        match input {
            Input::ArrayLength { slot, offset, stride } => {
                return bound(slot).first().map_or(0, |descriptor| descriptor.array_length(offset, stride));
            }
            Input::DescriptorCount { slot } => return bound(slot).len() as u32,
            Input::WorkgroupSize => return volume(self.workgroup_size) as u32,
            Input::LocalBits => return bits_for(self.workgroup_size),
            Input::WorkgroupBits => return bits_for(self.workgroups),
            Input::Shadow { .. } | Input::TaintShadow { .. } | Input::ShadowedWorkgroups | Input::ShadowedBytes => {
                return 0;
            }
            Input::WrittenBytes { slot } => return self.add_written_table(&bound(slot), launch),
            Input::WrittenAddressedBytes => return self.add_written_table(&launch.addressed_ranges(), launch),
            Input::WrittenPushBytes => return self.add_written_push_table(launch),
            Input::Zero => return 0,
            Input::Two => return 2,
            Input::NanSite => {
                return launch.nan_replacement.map_or(0, |it| it.site.map_or(u32::MAX, |site| site as u32 + 1));
            }
            Input::NanReplacement => return launch.nan_replacement.map_or(0, |it| it.value.to_bits()),
            Input::ExtraIterations => return launch.extra_iterations,
            Input::ArrayLengths { slot, offset, stride } => {
                self.words.extend(bound(slot).iter().map(|descriptor| descriptor.array_length(offset, stride)))
            }
            Input::TextureSizes { slot } => {
                self.words.extend(bound(slot).iter().flat_map(|descriptor| descriptor.texture_words()))
            }
            Input::BufferShadows { slot, .. } | Input::TextureShadows { slot, .. } => {
                self.words.extend(bound(slot).iter().map(|_| 0))
            }
            Input::Addresses => {
                let Some(buffers) = launch.addressed else {
                    self.left_out.insert(Check::AddressOutOfBounds);
                    return 0;
                };
                self.words.push(buffers.len() as u32);
                for &AddressedBuffer { address, bytes, .. } in buffers {
                    self.words.extend([address as u32, (address >> 32) as u32, bytes]);
                }
            }
            Input::AddressShadows { .. } => self.words.extend(self.addressed.iter().map(|_| 0)),
            Input::MeshWorkgroups { keeps_ids } => self.add_mesh_table(volume(self.workgroups) as u32, keeps_ids),
            Input::Messages => {
                self.words.extend([start + 2, start + 2 + launch.message_words]);
                self.words.resize(self.words.len() + launch.message_words as usize, 0);
            }
            Input::Arrivals { barriers } | Input::ArrivalPaths { barriers } => {
                let words =
                    volume(self.workgroups).saturating_mul(volume(self.workgroup_size)).saturating_mul(barriers.into());
                // Half, so that the stream and the shadows have some too.
                let earlier = if matches!(input, Input::ArrivalPaths { .. }) { words } else { 0 };
                if words.saturating_add(earlier) > (launch.max_words / 2).into() {
                    self.left_out.insert(Check::DivergentBarrier);
                    return 0;
                }
                self.words.resize(self.words.len() + words as usize, 0);
            }
        }
        start
    }

    pub(crate) fn add_mesh_table(&mut self, room: u32, keeps_ids: bool) {
        let start = self.words.len();
        self.words.resize(start + MESH_IDS as usize + if keeps_ids { 3 * room as usize } else { 0 }, 0);
        self.words[start + MESH_ROOM as usize] = room;
    }
}
