//! What one stage of a step has bound, and what that holds when the step begins.

use std::cell::OnceCell;
use std::rc::Rc;

use itertools::iproduct;
use shadecheck_instrument::evaluate::{Kind, Number};
use shadecheck_instrument::replay::{Content, Spot, World};
use shadecheck_instrument::trace::Watched;
use shadecheck_instrument::{AddressedBuffer, Slot};

use super::history::History;
use super::parts::Value;
use super::planned::Planned;
use super::protocol::State;
use crate::plan::{Address, BoundKernel, Item, Push, TextureView};
use crate::vocabulary::graphics::TextureViewDimension as Dimension;

pub(super) struct StageWorld<'a> {
    planned: &'a Planned<'a>,
    stage: &'a BoundKernel,
    push: &'a Push,
    addressed: Vec<AddressedBuffer>,
    /// The parts that any stage of the step can write.
    written: Vec<usize>,
    own: Contents<'a>,
    /// Those of the history that this one is compared with.
    other: Option<Contents<'a>>,
}

/// A state whose parts are loaded when they are first read.
struct Contents<'a> {
    state: &'a State,
    parts: Vec<OnceCell<Option<Rc<Vec<u8>>>>>,
}

impl<'a> Contents<'a> {
    fn new(planned: &Planned, state: &'a State) -> Self {
        Self { state, parts: vec![OnceCell::new(); planned.parts.views.len()] }
    }

    fn read(&self, planned: &Planned, value: Value) -> Option<u64> {
        let bytes = self.parts[value.part].get_or_init(|| planned.contents(self.state, value.part).ok()).as_ref()?;
        Some(value.scalar.read(bytes.get(value.bytes())?, 0))
    }
}

impl<'a> StageWorld<'a> {
    /// `stage` is a position in the step.
    pub fn new(history: &'a History, other: Option<&'a History>, step: usize, stage: usize) -> Self {
        let side = history.side(step);
        let (planned, own) = (side.planned, side.planned.step(step));
        Self {
            planned,
            stage: &own.stages[stage],
            push: &own.push,
            addressed: side.addressed.borrow().clone(),
            written: planned.written_by(step),
            own: Contents::new(planned, history.before(step)),
            other: other.map(|other| Contents::new(planned, other.before(step))),
        }
    }

    fn item(&self, slot: Slot, descriptor: u64) -> Option<&'a Item> {
        self.stage.bindings.iter().find(|binding| binding.slot == slot)?.items.get(descriptor as usize)
    }

    fn view(&self, (slot, descriptor): (Slot, u64)) -> Option<&'a TextureView> {
        // The channels of any other view are not those that the texture has.
        let is_plain = |view: &&TextureView| {
            let texture = &self.planned.plan.resources.textures[view.texture.0];
            !view.is_swizzled() && !texture.is_reinterpreted_by(view.format)
        };
        self.item(slot, descriptor)?.view().filter(is_plain)
    }

    fn channel(&self, view: &TextureView, level: u32, [x, y, z]: [u32; 3], channel: usize) -> Option<Value> {
        let [y, z] = if view.is_1d_array { [0, y] } else { [y, z] };
        let parts = &self.planned.parts;
        parts.channel(parts.level(view.texture.0, level)?, [x, y, z.checked_add(view.layers.start)?], channel as u32)
    }

    pub fn can_write(&self, value: Value) -> bool {
        let (slots, of_addresses) = self.watches(Some(value));
        !slots.is_empty() || !matches!(of_addresses, Watched::Nothing)
    }

    /// What the stage's slots, and then addresses, have to watch in order to see a write to `value`, or with none to anything.
    pub fn watches(&self, value: Option<Value>) -> (Vec<(Slot, Watched)>, Watched) {
        let bytes_from = |start: u64, value: Value| {
            let first = start.wrapping_add(value.offset as u64) as u32;
            Watched::Bytes(first..first.wrapping_add(value.scalar.size() as u32))
        };
        let of_item = |item: &Item| match (item, value.map(|value| (value, self.planned.parts.spot(value)))) {
            (_, None) => Some(Watched::Everything),
            (Item::Buffer(range), Some((value, Spot::Buffer { buffer, offset }))) => {
                let is_bound = range.buffer.0 == buffer && (range.offset..range.offset + range.size).contains(&offset);
                is_bound.then(|| match range.texels {
                    Some(_) => Watched::Texel([((offset - range.offset) / range.texel_size()) as u32, 0, 0]),
                    None => bytes_from(range.offset.wrapping_neg(), value),
                })
            }
            (Item::Texture(view), Some((_, Spot::Texel { texture, level, at: [x, y, z], .. }))) => {
                let is_bound = (view.texture.0, view.levels.start) == (texture, level);
                let has_layer = view.dimension == Dimension::D3 || view.layers.contains(&z);
                let layer = z.checked_sub(view.layers.start).filter(|_| is_bound && has_layer)?;
                Some(Watched::Texel(if view.is_1d_array { [x, layer, 0] } else { [x, y, layer] }))
            }
            _ => None,
        };
        let writable = self.stage.bindings.iter().filter(|binding| binding.kind.is_writable());
        let slots = writable.filter_map(|binding| Some((binding.slot, binding.items.iter().find_map(of_item)?)));
        let of_addresses = value.map_or(Watched::Everything, |value| {
            let own = self.addressed.iter().find(|buffer| buffer.identity == value.part);
            own.map_or(Watched::Nothing, |buffer| bytes_from(buffer.address, value))
        });
        (slots.collect(), of_addresses)
    }
}

impl World for StageWorld<'_> {
    fn in_buffer(&self, slot: Slot, descriptor: u64, offset: u64, kind: Kind) -> Option<Spot> {
        let Item::Buffer(range) = self.item(slot, descriptor)? else { return None };
        (offset + kind.bytes() <= range.size)
            .then_some(Spot::Buffer { buffer: range.buffer.0, offset: range.offset + offset })
    }

    fn at_address(&self, address: u64, bytes: u64) -> Option<Spot> {
        self.addressed.iter().find_map(|buffer| {
            let offset = address.checked_sub(buffer.address)?;
            (offset.checked_add(bytes)? <= buffer.bytes.into())
                .then_some(Spot::Buffer { buffer: buffer.identity, offset })
        })
    }

    fn texel(&self, image: (Slot, u64), coordinate: &[Number], level: u64, channel: usize) -> Option<Spot> {
        if let Item::Buffer(range) = self.item(image.0, image.1)? {
            let (texel, channels) = (coordinate.first()?.bits, u64::from(range.texels?.components()));
            let offset =
                range.offset + texel.checked_mul(range.texel_size())? + channel as u64 * range.texel_size() / channels;
            let is_there = texel < range.texel_count() && (channel as u64) < channels;
            return is_there.then_some(Spot::Buffer { buffer: range.buffer.0, offset });
        }
        let view = self.view(image)?;
        let at = [0, 1, 2].map(|axis| coordinate.get(axis).map_or(0, |number| number.bits as u32));
        // For a multisampled image it is a sample.
        let level = if view.levels.len() == 1 { view.levels.start } else { view.levels.clone().nth(level as usize)? };
        Some(self.planned.parts.spot(self.channel(view, level, at, channel)?))
    }

    fn sampled(&self, image: (Slot, u64), coordinate: &[Number], offset: [i64; 3], channel: usize) -> Option<Spot> {
        let view = self.view(image).filter(|view| !view.is_1d_array)?;
        let texture = &self.planned.plan.resources.textures[view.texture.0];
        let (position, layer) =
            sampled_position(view.dimension, &[0, 1, 2, 3].map(|at| coordinate.get(at).map_or(0.0, |it| it.value())));
        let around = |level: u32| {
            // A sampler may clamp or repeat. The nearest texel comes first.
            let along = |axis: usize| {
                let side = i64::from(texture.level_size(level)[axis]);
                let nearest = (position[axis] * side as f64).floor() as i32 as i64 + offset[axis];
                [0, -1, 1]
                    .into_iter()
                    .flat_map(move |step| [(nearest + step).rem_euclid(side), (nearest + step).clamp(0, side - 1)])
            };
            let layers: Vec<i64> = layer.map_or_else(|| along(2).collect(), |layer| vec![layer.into()]);
            iproduct!(layers, along(1), along(0))
                .filter_map(move |(z, y, x)| self.channel(view, level, [x, y, z].map(|it| it as u32), channel))
        };
        let Some(other) = &self.other else { return Some(self.planned.parts.spot(around(view.levels.start).next()?)) };
        let difference = |value: Value| {
            Some((value.distance(self.own.read(self.planned, value)?, other.read(self.planned, value)?), value))
        };
        let differs = |level: &u32| {
            let part = self.planned.parts.level(view.texture.0, *level);
            part.is_some_and(|part| self.own.state.contents.get(&part) != other.state.contents.get(&part))
        };
        let differences =
            view.levels.clone().filter(differs).flat_map(around).filter_map(difference).filter(|it| it.0 > 0.0);
        let (_, value) = differences.reduce(|best, next| if next.0 > best.0 { next } else { best })?;
        Some(self.planned.parts.spot(value))
    }

    fn is_read_only(&self, spot: Spot) -> bool {
        match spot {
            Spot::Buffer { buffer, .. } => !self.written.contains(&buffer),
            Spot::Push { .. } => true,
            Spot::Texel { .. } => false,
        }
    }

    fn content(&self, spot: Spot, kind: Kind) -> Content {
        let holds_address = |addresses: &[Address], offset: u64| {
            addresses.iter().any(|it| (it.at..it.at + 8).contains(&(offset as usize)))
        };
        let bits = match spot {
            Spot::Push { offset } if holds_address(&self.push.addresses, offset) => return Content::Address,
            Spot::Buffer { buffer, offset }
                if holds_address(&self.planned.plan.resources.buffers[buffer].addresses, offset) =>
            {
                return Content::Address;
            }
            Spot::Push { offset } => {
                let bytes = self.push.bytes.get(offset as usize..(offset + kind.bytes()) as usize);
                bytes.map(|bytes| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            }
            Spot::Buffer { .. } => {
                self.planned.parts.value_at(spot, kind).and_then(|value| self.own.read(self.planned, value))
            }
            Spot::Texel { .. } => None,
        };
        bits.filter(|_| kind != Kind::Opaque).map_or(Content::Unknown, |bits| Content::Number(kind.stored(bits)))
    }
}

/// From 0 to 1 along each axis, and the layer unless the texture is a volume.
fn sampled_position(dimension: Dimension, &[x, y, z, w]: &[f64; 4]) -> ([f64; 3], Option<u32>) {
    match dimension {
        Dimension::D1 => ([x, 0.0, 0.0], Some(0)),
        Dimension::D2 => ([x, y, 0.0], Some(0)),
        Dimension::D2Array => ([x, y, 0.0], Some(z.round() as u32)),
        Dimension::D3 => ([x, y, z], None),
        Dimension::Cube | Dimension::CubeArray => {
            let (axis, major, s, t) = match [x, y, z].map(f64::abs) {
                [a, b, c] if c >= a && c >= b => (2, z, x * z.signum(), -y),
                [a, b, _] if b >= a => (1, y, x, z * y.signum()),
                _ => (0, x, -z * x.signum(), -y),
            };
            let cube = if dimension == Dimension::CubeArray { w.round() as u32 } else { 0 };
            let face = cube.saturating_mul(6).saturating_add(2 * axis + u32::from(major < 0.0));
            ([s, t, 0.0].map(|it| 0.5 * it / major.abs() + 0.5), Some(face))
        }
    }
}
