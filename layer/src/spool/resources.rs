//! The resources that captured work refers to. Formats, flags and the like have Vulkan's own numbers.

use serde::{Deserialize, Serialize};

/// Bits of [`View::aspects`].
pub const DEPTH_ASPECT: u32 = 2;
pub const STENCIL_ASPECT: u32 = 4;

/// Part of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range {
    /// The identity of the buffer.
    pub buffer: u64,
    /// Ranges can overlap only if this is the same, whichever buffers they are of.
    pub memory: u64,
    /// In that memory.
    pub start: u64,
    pub size: u64,
}

impl Range {
    pub fn end(&self) -> u64 {
        self.start + self.size
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.memory == other.memory && self.start < other.end() && other.start < self.end()
    }

    /// As much of `size` bytes from `offset` on as lies within it.
    pub fn part(&self, offset: u64, size: u64) -> Self {
        let offset = offset.min(self.size);
        Self { start: self.start + offset, size: size.min(self.size - offset), ..*self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    /// The program's debug name.
    pub name: Option<String>,
    pub format: i32,
    /// 1, 2 or 3.
    pub axes: u32,
    pub size: [u32; 3],
    pub levels: u32,
    pub layers: u32,
    pub samples: u32,
}

impl Image {
    pub fn level_size(&self, level: u32) -> [u32; 3] {
        self.size.map(|side| (side >> level).max(1))
    }
}

/// Some levels, layers and aspects of an image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// Its identity.
    pub image: u64,
    pub format: i32,
    pub swizzle: [i32; 4],
    pub levels: std::ops::Range<u32>,
    /// Where a 3D image is attached, its slices.
    pub layers: std::ops::Range<u32>,
    pub aspects: u32,
}

impl View {
    pub fn subresources(&self, image: &Image) -> Vec<Subresource> {
        let layers = if image.axes == 3 { 0..1 } else { self.layers.clone() };
        let aspects = [(false, self.aspects & !STENCIL_ASPECT), (true, self.aspects & STENCIL_ASPECT)];
        let mut all = Vec::new();
        for (is_stencil, _) in aspects.into_iter().filter(|&(_, bits)| bits != 0) {
            for level in self.levels.clone() {
                all.extend(layers.clone().map(|layer| Subresource { image: self.image, level, layer, is_stencil }));
            }
        }
        all
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Subresource {
    pub image: u64,
    pub level: u32,
    pub layer: u32,
    pub is_stencil: bool,
}

/// Some texels of one level, in each layer of a view.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TexelBox {
    pub view: View,
    /// In a blit the first may be the greater, which mirrors it.
    pub corners: [[i32; 3]; 2],
}

impl TexelBox {
    pub fn origin(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.corners[0][axis].min(self.corners[1][axis]).cast_unsigned())
    }

    pub fn size(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.corners[0][axis].abs_diff(self.corners[1][axis]))
    }
}

/// What an operation reads or writes.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    Bytes(&'a Range),
    Texels(&'a View),
}

/// One descriptor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Item {
    /// A texel buffer has a format.
    Buffer {
        range: Range,
        format: Option<i32>,
        is_storage: bool,
    },
    Image {
        view: View,
        sampler: Option<Sampler>,
        is_storage: bool,
    },
    Sampler(Sampler),
}

/// Names are those of a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    /// For magnifying, for minifying, and between levels.
    pub is_linear: [bool; 3],
    pub address: [String; 3],
    pub border: String,
    pub lod: [f32; 2],
    pub lod_bias: f32,
    pub anisotropy: u16,
    pub compare: Option<String>,
}
