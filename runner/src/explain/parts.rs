//! A case's memory as a row of parts: each buffer, then each level of each texture.

use std::ops::Range;

use shadecheck_instrument::evaluate::{Kind, Number};
use shadecheck_instrument::replay::Spot;

use crate::data::TexelForm;
use crate::plan::{BufferId, Plan, PlannedStep, Region, ResourceId, Resources, Storage, TextureId, View};
use crate::vocabulary::Scalar;
use crate::vocabulary::graphics::TextureFormat;

/// A difference counts if it is at least this share of the one that is to be explained.
pub(super) const SIGNIFICANT_SHARE: f64 = 0.25;

pub(super) struct Parts {
    /// A buffer's part has the buffer's own number.
    pub views: Vec<View>,
}

/// Where one scalar is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Value {
    pub part: usize,
    pub offset: usize,
    pub scalar: Scalar,
}

impl Value {
    pub fn bytes(self) -> Range<usize> {
        self.offset..self.offset + self.scalar.size()
    }

    pub fn number(self, bits: u64) -> Number {
        let width = 8 * self.scalar.size() as u8;
        let kind = if self.scalar.is_float() {
            Kind::Float { width }
        } else {
            Kind::Int { width, signed: self.scalar.is_signed() }
        };
        kind.stored(bits)
    }

    /// Zero for any two NaNs, and infinite if only one is a NaN.
    pub fn distance(self, one: u64, other: u64) -> f64 {
        if one == other { 0.0 } else { self.number(one).distance(self.number(other)) }
    }
}

impl Parts {
    pub fn of(resources: &Resources) -> Self {
        let mut views: Vec<View> =
            (0..resources.buffers.len()).map(|id| View::of_whole(BufferId(id), resources)).collect();
        for (id, texture) in resources.textures.iter().enumerate().filter(|(_, it)| !it.form.format.is_compressed()) {
            let has_stencil_too = texture.form.format.is_combined_depth_stencil_format();
            for form in
                [texture.form].into_iter().chain(has_stencil_too.then(|| TexelForm::of(TextureFormat::Stencil8)))
            {
                views.extend((0..texture.mips).map(|level| View::of_level(TextureId(id), level, form, resources)));
            }
        }
        Self { views }
    }

    pub fn region(&self, part: usize) -> Option<&Region> {
        self.views[part].region()
    }

    pub fn resource(&self, part: usize) -> ResourceId {
        self.region(part).map_or(ResourceId::Buffer(part), |region| ResourceId::Texture(region.texture.0))
    }

    pub fn written_by(&self, plan: &Plan, step: &PlannedStep) -> Vec<usize> {
        let written = plan.written_by(step);
        (0..self.views.len()).filter(|&part| written.contains(&self.resource(part))).collect()
    }

    /// Whether a device can be given what was read back from it. It can be given neither samples nor a stencil.
    pub fn can_be_refilled(&self, part: usize, resources: &Resources) -> bool {
        let texture = self.region(part).map(|region| &resources.textures[region.texture.0]);
        texture.is_none_or(|texture| texture.samples == 1 && !texture.form.format.has_stencil_aspect())
    }

    pub fn first_contents(&self, part: usize, resources: &Resources) -> Vec<u8> {
        let Some(region) = self.region(part) else { return resources.buffers[part].bytes.clone() };
        let (texture, size) = (&resources.textures[region.texture.0], region.grid.size());
        match texture.levels.get(region.level as usize) {
            Some(stored) if region.form.format != TextureFormat::Stencil8 => region.form.to_written(stored.clone()),
            _ => vec![texture.stencil; size],
        }
    }

    /// The scalar of `view` that has this byte of it.
    pub fn value_in(&self, view: &View, byte: usize) -> Option<Value> {
        let (_, start, scalar) = scalar_at(view, byte)?;
        match &view.storage {
            Storage::Buffer { buffer, offset } => Some(Value { part: buffer.0, offset: offset + start, scalar }),
            Storage::Texture(region) => {
                let is_its_level =
                    |own: &Region| (own.texture, own.level, own.form) == (region.texture, region.level, region.form);
                let part = self.views.iter().position(|view| view.region().is_some_and(is_its_level))?;
                let (at, channel) = texel_at(region, start);
                Some(Value { scalar, ..self.channel(part, at, channel)? })
            }
        }
    }

    /// Absent if the part has no such texel or channel.
    pub fn channel(&self, part: usize, at: [u32; 3], channel: u32) -> Option<Value> {
        let Region { form, size, .. } = self.region(part)?;
        let is_inside = (0..3).all(|axis| at[axis] < size[axis]) && (channel as usize) < form.channels;
        let texel = (0..3).rev().fold(0, |before, axis| before * size[axis] as usize + at[axis] as usize);
        is_inside.then(|| Value {
            part,
            offset: texel * form.size() + channel as usize * form.scalar.size(),
            scalar: form.scalar,
        })
    }

    /// The part that is this level, but for any stencil.
    pub fn level(&self, texture: usize, level: u32) -> Option<usize> {
        self.views.iter().position(|view| view.region().is_some_and(|it| (it.texture.0, it.level) == (texture, level)))
    }

    /// The part that is this level's stencil, if it has one.
    pub fn stencil(&self, texture: usize, level: u32) -> Option<usize> {
        let is_it =
            |it: &Region| (it.texture.0, it.level, it.form.format) == (texture, level, TextureFormat::Stencil8.into());
        self.views.iter().position(|view| view.region().is_some_and(is_it))
    }

    pub fn spot(&self, value: Value) -> Spot {
        let Some(region) = self.region(value.part) else {
            return Spot::Buffer { buffer: value.part, offset: value.offset as u64 };
        };
        let (at, channel) = texel_at(region, value.offset);
        Spot::Texel { texture: region.texture.0, level: region.level, at, channel }
    }

    /// What a shader accesses at `spot` as a `kind`.
    pub fn value_at(&self, spot: Spot, kind: Kind) -> Option<Value> {
        match spot {
            Spot::Buffer { buffer, offset } => {
                let bytes = kind.bytes() as usize;
                let is_signed = matches!(kind, Kind::Int { signed: true, .. });
                let scalar = if kind.is_float() { Scalar::float(bytes) } else { Scalar::integer(bytes, is_signed) }?;
                Some(Value { part: buffer, offset: offset as usize, scalar })
            }
            Spot::Texel { texture, level, at, channel } => self.channel(self.level(texture, level)?, at, channel),
            Spot::Push { .. } => None,
        }
    }

    /// As a case would write it.
    pub fn name(&self, value: Value) -> String {
        let view = &self.views[value.part];
        match scalar_at(view, value.offset) {
            Some((nth, ..)) => format!("{}{}", view.name, view.layout.unwrapped().1.path_to(nth)),
            None => format!("{} at byte {}", view.name, value.offset),
        }
    }

    /// The stored integer that stands for 1, if the value is a normalised channel.
    pub fn unit(&self, value: Value) -> Option<f64> {
        let region = self.region(value.part)?;
        region.form.unit(texel_at(region, value.offset).1 as usize)
    }

    /// Whether two runs that gave `pair` differ in `value` about as much as those that gave `original`, or more.
    pub fn differs_alike(&self, value: Value, pair: [u64; 2], original: [u64; 2]) -> bool {
        // A wrong integer may be any distance from the right one.
        let is_gradual = value.scalar.is_float() || self.unit(value).is_some();
        let needed = if is_gradual { SIGNIFICANT_SHARE * value.distance(original[0], original[1]) } else { 0.0 };
        let distance = value.distance(pair[0], pair[1]);
        distance > 0.0 && distance >= needed
    }
}

/// The number, the start and the type of the scalar that has this byte.
fn scalar_at(view: &View, byte: usize) -> Option<(usize, usize, Scalar)> {
    let mut found = None;
    let window = byte / 8 * 8;
    view.layout.for_each_run(0, 0, &(window..window + 8), &mut |run| {
        if run.bytes.contains(&byte) {
            let before = (byte - run.bytes.start) / run.scalar.size();
            found = Some((run.nth + before, run.bytes.start + before * run.scalar.size(), run.scalar));
        }
    });
    found
}

/// The coordinates and the channel of this byte of `region`.
fn texel_at(region: &Region, byte: usize) -> ([u32; 3], u32) {
    let (texel, [width, height, _]) = ((byte / region.form.size()) as u32, region.size);
    let within = [texel % width, texel / width % height, texel / width / height];
    let channel = byte % region.form.size() / region.form.scalar.size();
    ([0, 1, 2].map(|axis| region.origin[axis] + within[axis]), channel as u32)
}
