//! `sampler.NAME`.

use super::document::{Parsed, Value};
use crate::gpu::vocabulary::{AddressMode, CompareFunction, FilterMode, SamplerBindingType, SamplerBorderColor};
use crate::source::At;

pub(super) const ADDRESS_MODES: &[(&str, AddressMode)] = &[
    ("clamp", AddressMode::ClampToEdge),
    ("clamp-to-edge", AddressMode::ClampToEdge),
    ("repeat", AddressMode::Repeat),
    ("mirror", AddressMode::MirrorRepeat),
    ("mirror-repeat", AddressMode::MirrorRepeat),
    ("clamp-to-border", AddressMode::ClampToBorder),
];

pub(super) const BORDERS: &[(&str, SamplerBorderColor)] = &[
    ("transparent-black", SamplerBorderColor::TransparentBlack),
    ("opaque-black", SamplerBorderColor::OpaqueBlack),
    ("opaque-white", SamplerBorderColor::OpaqueWhite),
];

#[derive(Clone, Debug)]
pub(crate) struct SamplerSpec {
    pub name: At<String>,
    pub state: Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sampler {
    /// For magnifying, for minifying, and between levels.
    pub filters: [FilterMode; 3],
    pub address: [AddressMode; 3],
    pub border: SamplerBorderColor,
    pub lod: [f32; 2],
    pub compare: Option<CompareFunction>,
}

impl Sampler {
    pub const DEFAULT: Self = Self {
        filters: [FilterMode::Nearest; 3],
        address: [AddressMode::ClampToEdge; 3],
        border: SamplerBorderColor::TransparentBlack,
        lod: [0.0, 32.0],
        compare: None,
    };

    pub fn kind(&self) -> SamplerBindingType {
        match self.compare {
            Some(_) => SamplerBindingType::Comparison,
            None if self.filters.contains(&FilterMode::Linear) => SamplerBindingType::Filtering,
            None => SamplerBindingType::NonFiltering,
        }
    }
}

impl SamplerSpec {
    pub fn parse(name: &At<String>, value: &Value) -> Parsed<Self> {
        let fields = value.fields(&[
            "filter",
            "mag_filter",
            "min_filter",
            "mip_filter",
            "address",
            "border",
            "lod",
            "compare",
        ])?;
        let filter = |key| fields.read(key, |value| value.spelt("filter"));
        let all = filter("filter")?.unwrap_or(FilterMode::Nearest);
        let state = Sampler {
            filters: [filter("mag_filter")?, filter("min_filter")?, filter("mip_filter")?]
                .map(|own| own.unwrap_or(all)),
            address: fields.read("address", address)?.unwrap_or(Sampler::DEFAULT.address),
            border: fields.read("border", |value| value.choice("border", BORDERS))?.unwrap_or(Sampler::DEFAULT.border),
            lod: fields.read("lod", lod)?.unwrap_or(Sampler::DEFAULT.lod),
            compare: fields.read("compare", |value| value.spelt("comparison"))?,
        };
        Ok(Self { name: name.clone(), state })
    }
}

fn address(value: &Value) -> Parsed<[AddressMode; 3]> {
    let mode = |value: &Value| value.choice("address mode", ADDRESS_MODES);
    match value.list() {
        Err(_) => Ok([mode(value)?; 3]),
        Ok([u, v]) => Ok([mode(u)?, mode(v)?, AddressMode::ClampToEdge]),
        Ok([u, v, w]) => Ok([mode(u)?, mode(v)?, mode(w)?]),
        Ok(_) => Err(value.problem("give one address mode, or a list with one for each axis")),
    }
}

fn lod(value: &Value) -> Parsed<[f32; 2]> {
    match value.numbers()?[..] {
        [least, greatest] if 0.0 <= least && least <= greatest => Ok([least, greatest]),
        _ => Err(value.problem("`lod` is the least and the greatest level, from 0 up")),
    }
}
