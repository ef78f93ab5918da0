//! `buffer.NAME`, `texture.NAME` and `sampler.NAME`.

use std::path::PathBuf;

use super::readers::{axes, data_file, each, in_range, placed};
use super::{ByName, Form, OneOrMany, Written};
use crate::base::{At, Parsed, Value};
use crate::vocabulary::Format;
use crate::vocabulary::Scalar;
use crate::vocabulary::graphics::{AddressMode, CompareFunction, FilterMode, SamplerBorderColor, TextureViewDimension};

/// Twice what devices allow.
pub const MAX_TEXTURE_SIDE: u32 = 1 << 16;

table! {
    #[derive(Default)]
    pub struct Buffer {
        /// Ignores the shader's layout: a packed array of this type
        scalar as "type": Option<Scalar>,
        /// The elements of the runtime-sized array
        len: Option<At<u64>>,
        /// The contents: lists for arrays, vectors and matrices, and tables for structs
        data: Option<Value>,
        generator as flattened: Option<Generator>,
        /// A NumPy array, or a file of raw little-endian bytes
        file: Option<At<PathBuf>> = data_file,
        written as flattened: Written,
    }
}

one_of! {
    pub enum Generator {
        /// One value for every scalar or element, or a formula in i
        fill => Fill(Value),
        /// start + n * step for the n-th scalar
        series => Series(At<Series>),
        /// Seeded contents, the same in every release
        random => Random(At<Random>),
    }
}

table! {
    pub struct Series {
        /// 0 by default
        start: Option<Value>,
        /// 1 by default
        step: Option<Value>,
    }
}

table! {
    pub struct Random {
        /// 0 by default
        seed: Option<u64>,
        /// The least value
        min: Option<Value>,
        /// The greatest value
        max: Option<Value>,
    }
}

table! {
    /// Stands for a pointer, in `data` or in `push`.
    pub struct Address {
        /// A buffer's name
        address_of: At<String>,
        /// In bytes
        offset: Option<u64>,
    }
}

impl Address {
    /// The key that tells an address from the table of a struct.
    pub const KEY: &str = "address_of";
}

table! {
    #[derive(Default)]
    pub struct Texture {
        /// In WebGPU's spelling, or in its style for one that only Vulkan has
        format: Option<Format>,
        /// Width, height, and depth or layers
        size: Option<At<Vec<u32>>> = placed(sides),
        /// Where the shader does not say it
        dimension: Option<TextureViewDimension>,
        /// The number of levels
        mips: Option<u32> = in_range(1..=32_u32),
        /// Samples in a texel
        samples: Option<u32> = samples,
        contents as flattened: Option<Contents>,
        /// Contents for single levels, by number
        mip: ByName<Level>,
        /// The first stencil value
        stencil: Option<u8>,
        written as flattened: Written,
    }
}

one_of! {
    pub enum Contents {
        /// One texel for all
        fill => Fill(Value),
        /// Rows of texels, top first
        data => Data(Value),
        /// A PNG, a NumPy array, or raw bytes
        file => File(At<PathBuf>) = data_file,
    }
}

table! {
    pub struct Level {
        contents as flattened: Option<Contents>,
        written as flattened: Written,
    }
}

table! {
    #[derive(Default)]
    pub struct Sampler {
        /// All three filters
        filter: Option<FilterMode>,
        /// For magnifying
        mag_filter: Option<FilterMode>,
        /// For minifying
        min_filter: Option<FilterMode>,
        /// Between levels
        mip_filter: Option<FilterMode>,
        /// One mode, or one for each axis
        address: Option<OneOrMany<AddressMode>> = address_modes,
        /// The colour for clamp-to-border
        border: Option<SamplerBorderColor>,
        /// The least and the greatest level
        lod: Option<[f32; 2]> = lod,
        /// Added to the level
        lod_bias: Option<f32>,
        /// The most samples that anisotropic filtering takes
        anisotropy: Option<u16> = in_range(1..=16_u16),
        /// Makes it a comparison sampler
        compare: Option<CompareFunction>,
    }
}

fn sides(value: &Value) -> Parsed<Vec<u32>> {
    axes(value)?;
    each(in_range(1..=MAX_TEXTURE_SIDE))(value)
}

fn samples(value: &Value) -> Parsed<u32> {
    let count = value.integer(1..=16_u32)?;
    if count.is_power_of_two() { Ok(count) } else { Err(value.problem("`samples` is 1, 2, 4, 8 or 16")) }
}

fn address_modes(value: &Value) -> Parsed<OneOrMany<AddressMode>> {
    match value.list().map(<[_]>::len) {
        Err(_) | Ok(2 | 3) => OneOrMany::read(value),
        Ok(_) => Err(value.problem("give one address mode, or a list with one for each axis")),
    }
}

fn lod(value: &Value) -> Parsed<[f32; 2]> {
    match Vec::<f32>::read(value)?[..] {
        [least, greatest] if 0.0 <= least && least <= greatest => Ok([least, greatest]),
        _ => Err(value.problem("`lod` is the least and the greatest level, from 0 up")),
    }
}
