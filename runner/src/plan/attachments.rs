//! What a draw writes to, and what it clears first.

use itertools::Itertools;

use super::textures::texel;
use super::{Binding, BindingKind, BoundKernel, Resources, TextureId, TextureView};
use crate::base::{At, Kind, Parsed, Problem, Value};
use crate::case::{BindSpec, Case, DrawSpec};
use crate::data::TexelForm;
use crate::format::MAX_TEXTURE_SIDE;
use crate::vocabulary::graphics::{
    ColorTargetState, ColorWrites, DepthStencilState, TextureUsages, TextureViewDimension as Dimension, spelling,
};

pub(crate) struct Attachments {
    pub colors: Vec<ColorAttachment>,
    pub depth: Option<DepthAttachment>,
    /// What all of them have room for.
    pub size: [u32; 2],
    pub layers: u32,
    pub samples: u32,
}

pub(crate) struct ColorAttachment {
    pub view: TextureView,
    pub resolve: Option<TextureView>,
    pub clear: Option<[f64; 4]>,
}

pub(crate) struct DepthAttachment {
    pub view: TextureView,
    pub resolve: Option<TextureView>,
    /// The step also binds it, and changes nothing in it.
    pub is_read_only: bool,
    pub clear_depth: Option<f32>,
    pub clear_stencil: Option<u8>,
}

impl Attachments {
    pub(super) fn new(case: &Case, spec: &DrawSpec, stages: &[BoundKernel], resources: &mut Resources) -> Parsed<Self> {
        let clears = Clears::new(spec)?;
        let mut interfaces = stages.iter().map(|stage| &stage.kernel.interface);
        let is_layered = spec.given.view_mask.is_some() || interfaces.any(|it| it.writes_layer || it.reads_view_index);
        let mut finder = Finder { case, resources, is_layered, common: None, seen: Vec::new() };
        let bindings = || stages.iter().flat_map(|stage| &stage.bindings);
        let mut colors = Vec::new();
        for color in &spec.colors {
            let (view, form) = finder.attach(&color.target, Role::Color)?;
            let resolve = finder.resolve(color.resolve.as_ref(), form)?;
            let clear = match color.clear.as_ref().or(clears.of(&["color", &color.target.resource.value])) {
                Some(value) => Some(form.shader_values(&texel(form, value)?)),
                None => clears.everything.then_some([0.0; 4]),
            };
            colors.push(ColorAttachment { view, resolve, clear });
        }
        let depth = spec.depth.as_ref().map(|depth| {
            let (view, form) = finder.attach(&depth.target, Role::Depth)?;
            let own = depth.clear.as_ref().or(clears.of(&[&depth.target.resource.value]));
            let (for_depth, for_stencil) = if form.format.has_depth_aspect() { (own, None) } else { (None, own) };
            let clear_depth = for_depth
                .or(clears.of(&["depth"]))
                .map(|value| Ok(form.shader_values(&texel(form, value)?)[0] as f32))
                .transpose()?;
            let clear_stencil =
                for_stencil.or(clears.of(&["stencil"])).map(|value| value.integer(0..=u8::MAX)).transpose()?;
            let aspects = [("depth", form.format.has_depth_aspect()), ("stencil", form.format.has_stencil_aspect())];
            for (key, is_there) in aspects {
                if !is_there && let Some(value) = clears.of(&[key]) {
                    return Err(value.problem(format!("{} has no {key} to clear", spelling(form.format))));
                }
            }
            let (cleared_depth, cleared_stencil) = clears.everything.then_some((1.0, 0)).unzip();
            let (clear_depth, clear_stencil) = (clear_depth.or(cleared_depth), clear_stencil.or(cleared_stencil));
            let resolve = finder.resolve(depth.resolve.as_ref(), form)?;
            let writes_stencil = spec.stencil.as_ref().is_some_and(|it| !it.value.state.is_read_only(None));
            let is_changed = (depth.write && form.format.has_depth_aspect())
                || writes_stencil
                || clear_depth.is_some()
                || clear_stencil.is_some();
            let is_read_only = !is_changed && bindings().flat_map(Binding::views).any(|it| it.overlaps(&view));
            Ok::<_, Problem>(DepthAttachment { view, resolve, is_read_only, clear_depth, clear_stencil })
        });
        let depth = depth.transpose()?;
        let ([width, height, layers], samples) = match (finder.common, &spec.given.size) {
            (Some(_), Some(size)) => {
                return Err(size.problem("`size` is for a draw with no attachment; see `viewport`"));
            }
            (None, Some(size)) if size.value.iter().any(|side| !(1..=MAX_TEXTURE_SIDE).contains(side)) => {
                return Err(size.problem(format!("a side has 1 to {MAX_TEXTURE_SIDE} pixels")));
            }
            (first, size) => first.unwrap_or((size.as_ref().map_or([1; 3], |At { value: [x, y], .. }| [*x, *y, 1]), 1)),
        };
        let size = [width, height];
        // The further layers would be left out in silence.
        if spec.given.view_mask.is_none() && finder.seen.iter().any(|view| view.layers.len() as u32 != layers) {
            let counts = finder
                .seen
                .iter()
                .map(|view| format!("`{}` has {}", finder.resources.textures[view.texture.0].name, view.layers.len()));
            return Err(Problem::new(
                &spec.span,
                format!("a draw's attachments must have as many layers: {}", counts.format(", ")),
            ));
        }
        let mut inputs = bindings().filter(|binding| matches!(binding.kind, BindingKind::InputAttachment { .. }));
        inputs.try_for_each(|input| require_covering(input, [width, height, layers], samples, finder.resources))?;
        let reaches_outside = |scissor: &&At<[u32; 4]>| {
            (0..2).any(|axis| scissor.value[axis].saturating_add(scissor.value[axis + 2]) > size[axis])
        };
        if let Some(scissor) = spec.given.scissor.iter().chain(&spec.given.area).find(reaches_outside) {
            return Err(
                scissor.problem(format!("this x, y, width and height reach outside the {size:?} pixels drawn to"))
            );
        }
        if let Some(area) = spec.given.area.as_ref().filter(|area| area.value[2..].contains(&0)) {
            return Err(area.problem("this area has no pixels"));
        }
        Ok(Self { colors, depth, size, layers, samples })
    }

    pub fn views(&self) -> Vec<&TextureView> {
        let colors = self.colors.iter().flat_map(|color| [&color.view].into_iter().chain(&color.resolve));
        colors.chain(self.depth.iter().flat_map(|depth| [&depth.view].into_iter().chain(&depth.resolve))).collect()
    }

    pub(super) fn targets(&self, spec: &DrawSpec) -> Vec<ColorTargetState> {
        let colors = self.colors.iter().zip(&spec.colors);
        colors
            .map(|(color, spec)| ColorTargetState {
                format: color.view.format.in_wgpu(),
                blend: spec.blend,
                // The format that stands in for it has all four channels.
                write_mask: match color.view.format.only_in_vulkan() {
                    Some(own) => spec.write_mask & ColorWrites::from_bits_truncate((1 << own.components()) - 1),
                    None => spec.write_mask,
                },
            })
            .collect()
    }

    pub(super) fn depth_stencil_state(&self, spec: &DrawSpec) -> Parsed<Option<DepthStencilState>> {
        let format = self.depth.as_ref().map(|depth| depth.view.format.in_wgpu());
        if let Some(stencil) =
            spec.stencil.as_ref().filter(|_| !format.is_some_and(|format| format.has_stencil_aspect()))
        {
            return Err(stencil.problem("`stencil` needs a texture with a stencil as the step's `depth`"));
        }
        Ok(format.zip(spec.depth.as_ref()).map(|(format, depth)| DepthStencilState {
            format,
            depth_write_enabled: format.has_depth_aspect().then_some(depth.write),
            depth_compare: format.has_depth_aspect().then_some(depth.compare),
            stencil: spec.stencil.as_ref().map(|stencil| stencil.value.state.clone()).unwrap_or_default(),
            bias: depth.bias,
        }))
    }
}

/// `drawn` is the draw's width, height and layers.
fn require_covering(input: &Binding, drawn: [u32; 3], samples: u32, resources: &Resources) -> Parsed<()> {
    let [width, height, layers] = drawn;
    let covers = |view: &TextureView| {
        let texture = &resources.textures[view.texture.0];
        let [across, down, _] = texture.level_size(view.levels.start);
        across >= width && down >= height && view.layers.len() as u32 >= layers && texture.samples == samples
    };
    if input.views().all(covers) {
        return Ok(());
    }
    let needed = format!("the draw's size, which is {drawn:?}, and its `samples = {samples}`");
    Err(Problem::new(&input.span, format!("the input attachment `{}` must have {needed}", input.label)))
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Color,
    Depth,
    Resolve(TexelForm),
}

impl Role {
    fn is_for_depth(self) -> bool {
        self == Self::Depth || matches!(self, Self::Resolve(from) if from.format.is_depth_stencil_format())
    }
}

struct Finder<'a> {
    case: &'a Case,
    resources: &'a mut Resources,
    /// Whether an attachment has all its layers unless the case names some.
    is_layered: bool,
    /// The width, height and layers that all attachments have room for, and the samples that they must have.
    common: Option<([u32; 3], u32)>,
    seen: Vec<TextureView>,
}

impl Finder<'_> {
    fn resolve(&mut self, target: Option<&BindSpec>, from: TexelForm) -> Parsed<Option<TextureView>> {
        target.map(|target| Ok(self.attach(target, Role::Resolve(from))?.0)).transpose()
    }

    fn attach(&mut self, spec: &BindSpec, role: Role) -> Parsed<(TextureView, TexelForm)> {
        let id = TextureId::named(self.case, &spec.resource)?;
        let texture = &mut self.resources.textures[id.0];
        let level = spec.mip.as_ref().map_or(0, |levels| levels.start.min(texture.mips - 1));
        let all_layers = if self.is_layered { 0..texture.level_size(level)[2] } else { 0..1 };
        let layers = spec.layer.clone().unwrap_or(all_layers);
        let dimension = match texture.dimension {
            Dimension::D3 => Dimension::D3,
            _ if layers.len() > 1 => Dimension::D2Array,
            _ => Dimension::D2,
        };
        let view = texture.view(id, &BindSpec { layer: Some(layers), ..spec.clone() }, dimension, true)?;
        let [width, height, _] = texture.level_size(view.levels.start);
        let (own, format) = ([width, height, view.layers.len() as u32], view.format);
        let (size, samples) = self.common.unwrap_or((own, texture.samples));
        self.common = Some(([0, 1, 2].map(|axis| size[axis].min(own[axis])), samples));
        let objection = match role {
            _ if texture.dimension == Dimension::D1 || texture.is_1d_array => {
                "a 1d texture cannot be drawn to".to_owned()
            }
            _ if format.is_compressed() || format.is_depth_stencil_format() != role.is_for_depth() => {
                format!("its format is {}", spelling(format))
            }
            Role::Resolve(_) if width < size[0] || height < size[1] => {
                format!("it is {width} by {height}, and another attachment is {} by {}", size[0], size[1])
            }
            _ if self.seen.iter().any(|other| other.overlaps(&view)) => "it is attached twice".to_owned(),
            Role::Resolve(from) if from.format != format || samples == 1 || texture.samples > 1 => {
                "several samples resolve into one sample of the same format".to_owned()
            }
            Role::Color | Role::Depth if samples != texture.samples => {
                format!("another attachment has `samples = {samples}`")
            }
            _ => {
                texture.usage |= TextureUsages::RENDER_ATTACHMENT;
                self.seen.push(view.clone());
                return Ok((view, TexelForm::of(format)));
            }
        };
        Err(spec.resource.problem(format!("the texture `{}` cannot be this attachment: {objection}", texture.name)))
    }
}

/// A step's `clear`: `true`, a texel for every colour attachment, or a table.
struct Clears<'a> {
    everything: bool,
    values: Vec<(&'a str, &'a Value)>,
}

impl<'a> Clears<'a> {
    fn new(spec: &'a DrawSpec) -> Parsed<Self> {
        let Some(clear) = &spec.given.clear else { return Ok(Self { everything: false, values: Vec::new() }) };
        let mut known: Vec<&str> =
            spec.colors.iter().flat_map(|color| ["color", &color.target.resource.value]).collect();
        known.extend(spec.depth.iter().flat_map(|depth| ["depth", "stencil", &depth.target.resource.value]));
        let values = match &clear.value {
            Kind::Bool(everything) => return Ok(Self { everything: *everything, values: Vec::new() }),
            Kind::Table(entries) => {
                entries.iter().try_for_each(|(key, _)| key.require_among("attachment", &known))?;
                entries.iter().map(|(key, value)| (&*key.value, value)).collect()
            }
            _ => vec![(*known.first().ok_or_else(|| clear.problem("this step has no attachment to clear"))?, clear)],
        };
        Ok(Self { everything: false, values })
    }

    /// The value under the last of `keys` to have one.
    fn of(&self, keys: &[&str]) -> Option<&'a Value> {
        keys.iter().rev().find_map(|key| self.values.iter().find(|entry| entry.0 == *key)).map(|entry| entry.1)
    }
}
