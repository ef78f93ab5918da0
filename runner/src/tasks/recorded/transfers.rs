//! From operations that run no shader to steps. Those that only give a resource its first contents need none.

use std::rc::Rc;

use itertools::{Itertools, iproduct};
use shadecheck_layer::spool::{ClearValue, DEPTH_ASPECT, Image, Range, STENCIL_ASPECT, Subresource, TexelBox, View};

use super::draft::Draft;
use super::draw::shortened;
use super::span::{format_of, with_float_depths};
use super::states::lacks;
use super::textures::{Shape, Texture};
use super::written::value_of;
use crate::base::{At, Kind, Value};
use crate::data::{NumberKind, TexelForm};
use crate::format::{self, Action, Blit, Color, CopyEnds, Depth, DrawPreset, DrawState, Form, OneOrMany, Target};
use crate::vocabulary::Scalar;
use crate::vocabulary::graphics::FilterMode;

impl Draft {
    /// One for each level.
    pub fn clear(
        &mut self,
        view: &View,
        area: Option<[u32; 4]>,
        value: ClearValue,
    ) -> Result<Vec<format::Step>, String> {
        let form = TexelForm::of(format_of(view.format)?);
        let number = |bits: u32| match form.kind() {
            NumberKind::Float => f32::from_bits(bits).into(),
            NumberKind::Signed => bits.cast_signed().into(),
            NumberKind::Unsigned => f64::from(bits),
        };
        let texel = value_of(&form.layout(), &form.texel_of(value.map(number)), 0);
        let of_aspects =
            [(DEPTH_ASPECT, "depth", texel.clone()), (STENCIL_ASPECT, "stencil", (value[1] as u8).write())];
        let of_aspects =
            of_aspects.into_iter().filter(|row| view.aspects & row.0 != 0).map(|(_, key, value)| (key.into(), value));
        let clear: Value =
            if form.format.has_color_aspect() { texel } else { Kind::Table(of_aspects.collect()).into() };
        let of_level = |level: u32| {
            let [width, height, depth] = self.textures.get(view.image).shape.image.level_size(level);
            let layers = if area.is_none() && depth > 1 { 0..depth } else { view.layers.clone() };
            let mut step = self.with_no_shader(&View { levels: level..level + 1, layers, ..view.clone() }, None)?;
            step.state.area = area.filter(|&area| area != [0, 0, width, height]).map(Into::into);
            step.state.clear = Some(clear.clone());
            Ok(step)
        };
        view.levels.clone().map(of_level).collect()
    }

    pub fn resolve(&mut self, from: &View, to: &View, area: [u32; 4]) -> Result<format::Step, String> {
        let [width, height] = self.common_size([from, to].into_iter()).unwrap_or_default();
        let mut step = match self.textures.view(to, "resolved", &mut self.made)? {
            format::View { texture, mip: None, layer: None, format: None } => self.with_no_shader(from, Some(texture)),
            _ => lacks("a resolve to one of several levels or layers"),
        }?;
        step.state.area = (area != [0, 0, width, height]).then(|| area.into());
        Ok(step)
    }

    fn with_no_shader(&mut self, view: &View, resolve: Option<At<String>>) -> Result<format::Step, String> {
        let is_color = format_of(view.format)?.has_color_aspect();
        let view = self.textures.attachment(view, if is_color { "color" } else { "depth" }, &mut self.made)?;
        let (name, mut state) = (view.texture.clone(), DrawState::default());
        match is_color {
            true => {
                state.color = Some(OneOrMany(vec![shortened(name, Color { view, resolve, ..Color::default() }).into()]))
            }
            false => state.depth = Some(shortened(name, Depth { view, resolve, ..Depth::default() })),
        }
        Ok(format::Step { state, ..Action::draw_preset(DrawPreset::Nothing).into() })
    }

    fn ends(&mut self, ends: [&TexelBox; 2]) -> Result<[At<String>; 2], String> {
        if !format_of(ends[0].view.format)?.has_color_aspect()
            || self.textures.get(ends[0].view.image).shape.image.samples > 1
        {
            return lacks("a copy or a blit of depths or of samples");
        }
        Ok(ends.map(|end| self.textures.target(end, false, &mut self.made).into()))
    }

    pub fn blit(&mut self, from: &TexelBox, to: &TexelBox, is_linear: bool) -> Result<format::Step, String> {
        let directions = |end: &TexelBox| [0, 1, 2].map(|axis| end.corners[0][axis] < end.corners[1][axis]);
        if directions(from) != directions(to) {
            return lacks("a blit that mirrors");
        }
        let [from, to] = self.ends([from, to])?.map(|end| Target::parse(&end).map_err(|problem| problem.message));
        Ok(Action::Blit(Blit { from: from?, to: to?, filter: is_linear.then_some(FilterMode::Linear) }).into())
    }

    pub fn copy_texels(&mut self, from: &TexelBox, to: &TexelBox) -> Result<format::Step, String> {
        if format_of(from.view.format)? != format_of(to.view.format)? {
            return lacks("a copy between two formats");
        }
        let [from, to] = self.ends([from, to])?;
        Ok(Action::Copy(CopyEnds { from, to, ..CopyEnds::default() }).into())
    }

    /// A step is needed only once another has written to that image.
    pub fn upload(&mut self, from: &Range, pitch: [u32; 2], to: &TexelBox) -> Result<Option<format::Step>, String> {
        if self.buffers.is_shared(from) {
            return lacks("a copy to an image from a buffer that a shader writes");
        }
        let texture = self.textures.get(to.view.image);
        let (shape, targets) = (texture.shape.clone(), to.view.subresources(&texture.shape.image));
        let layers = uploaded_layers(&self.buffers.host.read(from), pitch, to, &shape);
        if let Some(known) = targets.iter().map(|&it| texture.known(it)).collect::<Option<Vec<_>>>() {
            for ((target, mut bytes), layer) in targets.into_iter().zip(known).zip(layers) {
                paste(&layer, to, &shape, Rc::make_mut(&mut bytes).as_mut_slice());
                self.textures.set(target, bytes);
            }
            return Ok(None);
        }
        if !shape.format.has_color_aspect() || shape.format.is_compressed() {
            return lacks("a copy from a buffer to depths or to compressed texels that a step has written");
        }
        let image = Image { name: None, size: to.size(), ..shape.image };
        let source = Shape { image, levels: 0..1, layers: 0..layers.len() as u32, ..shape };
        let first =
            (0..).zip(layers).map(|(layer, bytes)| (Subresource { level: 0, layer, ..targets[0] }, Rc::new(bytes)));
        let (mut source, from) = (Texture::new(source, first.collect()), self.made.new_name("upload"));
        source.name = Some(from.clone());
        self.textures.all.push(source);
        let to = self.textures.target(to, false, &mut self.made).into();
        Ok(Some(Action::Copy(CopyEnds { from, to, ..CopyEnds::default() }).into()))
    }

    pub fn copy_bytes(&mut self, from: &Range, to: &Range) -> Result<Option<format::Step>, String> {
        match self.buffers.place(from, &mut self.made) {
            Some(source) => self.copy_to_shared(source, to).map(Some),
            None => self.set_bytes(&self.buffers.host.read(from), to),
        }
    }

    /// A step is needed only once another has used that buffer, and only if shaders write to it.
    pub fn set_bytes(&mut self, pattern: &[u8], to: &Range) -> Result<Option<format::Step>, String> {
        let bytes = pattern.iter().copied().cycle().take(to.size as usize).collect_vec();
        self.buffers.write(to, &bytes);
        if self.buffers.declared_place(to).is_none() {
            return Ok(None);
        }
        let source = self.buffers.constant("upload", Scalar::U8, &bytes, &mut self.made);
        self.copy_to_shared((source, 0), to).map(Some)
    }

    fn copy_to_shared(
        &mut self,
        (from, from_offset): (At<String>, u64),
        range: &Range,
    ) -> Result<format::Step, String> {
        let (to, to_offset) = self.buffers.place(range, &mut self.made).ok_or("a copy has no destination")?;
        let [from_offset, to_offset] = [from_offset, to_offset].map(|offset| (offset > 0).then_some(offset));
        let size = Some(range.size.into());
        Ok(Action::Copy(CopyEnds { from, to, size, from_offset, to_offset, ..CopyEnds::default() }).into())
    }
}

/// `size` in whole blocks.
fn blocks([width, height, depth]: [u32; 3], shape: &Shape) -> [usize; 3] {
    let (across, down) = shape.format.block_dimensions();
    [width.div_ceil(across), height.div_ceil(down), depth].map(|count| count as usize)
}

/// For each layer, the texels of `to` side by side.
fn uploaded_layers(buffer: &[u8], [row, rows]: [u32; 2], to: &TexelBox, shape: &Shape) -> Vec<Vec<u8>> {
    let is_stencil = to.view.aspects == STENCIL_ASPECT;
    let texels = if is_stencil { buffer.to_vec() } else { with_float_depths(shape.image.format, buffer) };
    let ([width, height, depth], [row, rows, _], size) =
        (blocks(to.size(), shape), blocks([row, rows, 1], shape), shape.block_bytes(is_stencil));
    let layer = |layer: usize| {
        let starts = iproduct!(0..depth, 0..height).map(|(z, y)| ((layer * depth + z) * rows + y) * row * size);
        starts
            .flat_map(|start| {
                texels.get(start..start + width * size).map_or_else(|| vec![0; width * size], <[u8]>::to_vec)
            })
            .collect()
    };
    (0..to.view.subresources(&shape.image).len()).map(layer).collect()
}

/// Puts `texels` at the place of `to` in one layer.
fn paste(texels: &[u8], to: &TexelBox, shape: &Shape, layer: &mut [u8]) {
    let size = shape.block_bytes(to.view.aspects == STENCIL_ASPECT);
    let [[x, y, z], [width, height, depth], [row, rows, _]] =
        [to.origin(), to.size(), shape.image.level_size(to.view.levels.start)].map(|texels| blocks(texels, shape));
    for ((z, y), own) in iproduct!(z..z + depth, y..y + height).zip(texels.chunks(width * size)) {
        layer[((z * rows + y) * row + x) * size..][..own.len()].copy_from_slice(own);
    }
}
