//! `sampler.NAME`.

use crate::format::{self, OneOrMany};
use crate::vocabulary::graphics::{AddressMode, CompareFunction, FilterMode, SamplerBorderColor};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sampler {
    /// For magnifying, for minifying, and between levels.
    pub filters: [FilterMode; 3],
    pub address: [AddressMode; 3],
    pub border: SamplerBorderColor,
    pub lod: [f32; 2],
    pub lod_bias: f32,
    /// 1 for none.
    pub anisotropy: u16,
    pub compare: Option<CompareFunction>,
}

impl Sampler {
    pub const DEFAULT: Self = Self {
        filters: [FilterMode::Nearest; 3],
        address: [AddressMode::ClampToEdge; 3],
        border: SamplerBorderColor::TransparentBlack,
        lod: [0.0, 32.0],
        lod_bias: 0.0,
        anisotropy: 1,
        compare: None,
    };

    pub fn filters_values(&self) -> bool {
        self.compare.is_none() && self.filters.contains(&FilterMode::Linear)
    }

    pub(super) fn new(table: format::Sampler) -> Self {
        let format::Sampler {
            filter,
            mag_filter,
            min_filter,
            mip_filter,
            address,
            border,
            lod,
            lod_bias,
            anisotropy,
            compare,
        } = table;
        let address = match address.map_or_else(Vec::new, |OneOrMany(modes)| modes)[..] {
            [for_all] => [for_all; 3],
            [u, v] => [u, v, AddressMode::ClampToEdge],
            [u, v, w] => [u, v, w],
            _ => Self::DEFAULT.address,
        };
        Self {
            filters: [mag_filter, min_filter, mip_filter].map(|own| own.or(filter).unwrap_or(FilterMode::Nearest)),
            address,
            border: border.unwrap_or(Self::DEFAULT.border),
            lod: lod.unwrap_or(Self::DEFAULT.lod),
            lod_bias: lod_bias.unwrap_or(Self::DEFAULT.lod_bias),
            anisotropy: anisotropy.unwrap_or(Self::DEFAULT.anisotropy),
            compare,
        }
    }
}
