//! From a program's images to a case's textures. Each has only the levels and layers that are used.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use shadecheck_layer::spool::{Image, Part, Subresource, TexelBox, View};

use super::prepared::Prepared;
use super::span::{Bytes, Span, format_of};
use super::written::{RecordedCase, value_of};
use crate::base::At;
use crate::data::{Array, TexelForm, fits_png, to_png, to_rgba};
use crate::format::{self, Contents, Level};
use crate::vocabulary::Format;
use crate::vocabulary::graphics::{TextureFormat, TextureViewDimension as Dimension};

/// The part of an image that a case has.
#[derive(Clone)]
pub(super) struct Shape {
    pub image: Image,
    pub format: Format,
    pub levels: Range<u32>,
    pub layers: Range<u32>,
}

/// One texture of the case. An image gets another where the program changed it between two spans.
pub(super) struct Texture {
    pub shape: Shape,
    /// Absent until a step uses it.
    pub name: Option<At<String>>,
    pub first: BTreeMap<Subresource, Bytes>,
    /// As the steps so far have left each. `None` if one has written to it, and the program's result is not known.
    latest: BTreeMap<Subresource, Option<Bytes>>,
    is_written: bool,
    /// Whether a step depends on the stencil that it starts with.
    needs_stencil: bool,
}

pub(super) struct Textures {
    pub all: Vec<Texture>,
    /// By image, the position of its latest texture.
    pub current: BTreeMap<u64, usize>,
}

impl Shape {
    pub fn form(&self, is_stencil: bool) -> TexelForm {
        if is_stencil { TexelForm::of(TextureFormat::Stencil8) } else { TexelForm::of(self.format) }
    }

    /// A level's width and height, and its depth or its layers.
    pub fn size(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.image.level_size(level);
        [width, height, depth * self.layers.len() as u32]
    }

    /// How many coordinates a texel has in the case.
    fn axes(&self) -> usize {
        if self.layers.len() > 1 { 3 } else { self.image.axes as usize }
    }

    /// The stored bytes of one layer.
    pub fn layer_bytes(&self, level: u32, is_stencil: bool) -> usize {
        let ([width, height, depth], (across, down)) = (self.image.level_size(level), self.format.block_dimensions());
        (width.div_ceil(across) * height.div_ceil(down) * depth) as usize * self.block_bytes(is_stencil)
    }

    pub fn block_bytes(&self, is_stencil: bool) -> usize {
        let of_block = self.format.block_copy_size(None).filter(|_| self.format.is_compressed());
        of_block.map_or_else(|| self.form(is_stencil).stored_size(), |bytes| bytes as usize)
    }

    /// One value for all, a picture, or an array. `stored` has whole layers of `level`.
    pub fn contents(&self, stored: Vec<u8>, (level, is_stencil): (u32, bool), draft: &mut RecordedCase) -> Contents {
        if self.format.is_compressed() {
            return Contents::File(draft.file("data", "bin", stored));
        }
        let form = self.form(is_stencil);
        let texels = form.to_written(stored);
        let png = || to_png(texels.chunks(form.size()).map(|texel| to_rgba(form, texel)), self.size(level)[0]).ok();
        match form.only_texel(&texels) {
            Some(texel) => Contents::Fill(value_of(&form.layout(), texel, 0)),
            _ if let Some(png) = (fits_png(form) && form.size() == form.stored_size()).then(png).flatten() => {
                Contents::File(draft.file("data", "png", png))
            }
            _ => Contents::File(draft.file("data", "npy", Array::new(form.scalar, &texels).to_npy())),
        }
    }
}

impl Textures {
    pub fn of(steps: &[Prepared]) -> Result<Self, String> {
        let mut shapes: BTreeMap<u64, Shape> = BTreeMap::new();
        let cover = |a: &Range<u32>, b: &Range<u32>| a.start.min(b.start)..a.end.max(b.end);
        for step in steps {
            for (part, _) in step.operation.work.parts() {
                let Part::Texels(view) = part else { continue };
                let image = step.span.setting.images[&view.image].clone();
                let layers = if image.axes == 3 { 0..1 } else { view.layers.clone() };
                let own = Shape { format: format_of(image.format)?, image, levels: view.levels.clone(), layers };
                let shape = shapes.entry(view.image).or_insert_with(|| own.clone());
                (shape.levels, shape.layers) = (cover(&shape.levels, &own.levels), cover(&shape.layers, &own.layers));
            }
        }
        let current = shapes.keys().copied().zip(0..).collect();
        Ok(Self { all: shapes.into_values().map(|shape| Texture::new(shape, BTreeMap::new())).collect(), current })
    }

    pub fn get(&self, image: u64) -> &Texture {
        &self.all[self.current[&image]]
    }

    fn get_mut(&mut self, image: u64) -> &mut Texture {
        &mut self.all[self.current[&image]]
    }

    /// Takes in what the program has changed since the span before. `steps` are this one's.
    pub fn begin(&mut self, span: &Span, steps: &[Prepared]) {
        let used = subresources_of(span, steps).into_iter();
        used.filter_map(|it| Some((it, span.before.texels.get(&it)?.clone())))
            .for_each(|(it, bytes)| self.set(it, bytes));
    }

    /// Gives a subresource other contents with no step, in a new texture if need be.
    pub fn set(&mut self, subresource: Subresource, bytes: Bytes) {
        let texture = self.get(subresource.image);
        match texture.latest.get(&subresource) {
            Some(Some(latest)) if *latest == bytes => return,
            Some(_) if texture.name.is_some() => {
                let known = texture.latest.iter().filter_map(|(&it, bytes)| Some((it, bytes.clone()?))).collect();
                self.all.push(Texture::new(texture.shape.clone(), known));
                self.current.insert(subresource.image, self.all.len() - 1);
            }
            _ => {}
        }
        let texture = self.get_mut(subresource.image);
        texture.first.insert(subresource, bytes.clone());
        texture.latest.insert(subresource, Some(bytes));
    }

    /// Takes in what the steps of a span have left.
    pub fn end(&mut self, span: &Span, steps: &[Prepared]) {
        for it in subresources_of(span, steps) {
            if let Some(bytes) = span.after.texels.get(&it) {
                self.get_mut(it.image).latest.insert(it, Some(bytes.clone()));
            }
        }
    }

    pub fn note_written(&mut self, view: &View) {
        let texture = self.get_mut(view.image);
        texture.is_written = true;
        texture.latest.extend(view.subresources(&texture.shape.image).into_iter().map(|it| (it, None)));
    }

    pub fn note_stencil_read(&mut self, view: &View) {
        let texture = self.get_mut(view.image);
        let is_as_it_began =
            |it: &Subresource| it.is_stencil && texture.latest.get(it) == Some(&texture.first.get(it).cloned());
        texture.needs_stencil |= view.subresources(&texture.shape.image).iter().any(is_as_it_began);
    }

    /// `role` names it if the program has not.
    pub fn name(&mut self, image: u64, role: &str, draft: &mut RecordedCase) -> At<String> {
        let Texture { name, shape, .. } = self.get_mut(image);
        name.get_or_insert_with(|| draft.new_name(shape.image.name.as_deref().unwrap_or(role))).clone()
    }

    pub fn view(&mut self, view: &View, role: &str, draft: &mut RecordedCase) -> Result<format::View, String> {
        let (texture, shape) = (self.name(view.image, role, draft), &self.get(view.image).shape);
        let within =
            |own: &Range<u32>, all: &Range<u32>| (own != all).then(|| own.start - all.start..own.end - all.start);
        Ok(format::View {
            texture,
            mip: within(&view.levels, &shape.levels),
            layer: within(&view.layers, &shape.layers).filter(|_| shape.image.axes != 3),
            format: Some(format_of(view.format)?).filter(|&own| own != shape.format),
        })
    }

    /// As [`Self::view`], but an attachment has one layer or slice unless it says otherwise.
    pub fn attachment(&mut self, view: &View, role: &str, draft: &mut RecordedCase) -> Result<format::View, String> {
        let (seen, shape) = (self.view(view, role, draft)?, &self.get(view.image).shape);
        let layers = view.layers.start - shape.layers.start..view.layers.end - shape.layers.start;
        Ok(format::View { layer: (shape.size(view.levels.start)[2] > 1).then_some(layers), ..seen })
    }

    /// As a case writes a target.
    pub fn target(&mut self, texels: &TexelBox, is_stencil: bool, draft: &mut RecordedCase) -> String {
        let TexelBox { view, .. } = texels;
        let (mut text, shape) = (self.name(view.image, "texture", draft).value, &self.get(view.image).shape);
        let (mut origin, mut size) = (texels.origin(), texels.size());
        if shape.image.axes != 3 {
            (origin[2], size[2]) = (view.layers.start - shape.layers.start, view.layers.len() as u32);
        }
        if let level @ 1.. = view.levels.start - shape.levels.start {
            text += &format!(".mip{level}");
        }
        if is_stencil && shape.format.has_depth_aspect() {
            text += ".stencil";
        }
        if size != shape.size(view.levels.start) {
            let range = |axis: usize| format!("{}..{}", origin[axis], origin[axis] + size[axis]);
            text += &format!("[{}]", (0..shape.axes()).map(range).join(", "));
        }
        text
    }

    pub fn declare_all(&self, draft: &mut RecordedCase) -> Result<(), String> {
        for (name, texture) in self.all.iter().filter_map(|it| Some((it.name.clone()?, it))) {
            let declared = texture.declaration(draft).map_err(|why| format!("its image `{}` {why}", name.value))?;
            draft.case.textures.push((name, declared));
        }
        Ok(())
    }
}

fn subresources_of(span: &Span, steps: &[Prepared]) -> Vec<Subresource> {
    let parts = steps.iter().flat_map(|step| step.operation.work.parts());
    let views = parts.filter_map(|(part, _)| if let Part::Texels(view) = part { Some(view) } else { None });
    views.flat_map(|view| view.subresources(&span.setting.images[&view.image])).unique().collect()
}

impl Texture {
    pub fn new(shape: Shape, first: BTreeMap<Subresource, Bytes>) -> Self {
        let latest = first.iter().map(|(&it, bytes)| (it, Some(bytes.clone()))).collect();
        Self { shape, name: None, first, latest, is_written: false, needs_stencil: false }
    }

    /// Absent if a step has written to any part of it. What has no defined contents is zeros.
    pub fn known(&self, subresource: Subresource) -> Option<Bytes> {
        let zeros = || Rc::new(vec![0; self.shape.layer_bytes(subresource.level, subresource.is_stencil)]);
        (!self.is_written).then(|| self.latest.get(&subresource).cloned().flatten().unwrap_or_else(zeros))
    }

    /// All layers of a level as it starts. What has no defined contents is zeros.
    pub fn first_level(&self, level: u32, is_stencil: bool) -> Vec<u8> {
        let size = self.shape.layer_bytes(level, is_stencil);
        let mut bytes = vec![0; size * self.shape.layers.len()];
        for (it, own) in self.first.iter().filter(|(it, _)| (it.level, it.is_stencil) == (level, is_stencil)) {
            bytes[(it.layer - self.shape.layers.start) as usize * size..][..size].copy_from_slice(own);
        }
        bytes
    }

    pub fn declaration(&self, draft: &mut RecordedCase) -> Result<format::Texture, &'static str> {
        let shape @ Shape { image, format, levels, layers } = &self.shape;
        let stencils = levels.clone().filter(|_| format.has_stencil_aspect());
        let stencil = match stencils.flat_map(|level| self.first_level(level, true)).all_equal_value() {
            Err(Some(_)) if self.needs_stencil => {
                return Err("has a stencil from an earlier submission, which a case cannot be given");
            }
            value => value.unwrap_or(0),
        };
        let contents = |level| match *format == TextureFormat::Stencil8 {
            true => Contents::Fill(format::Form::write(&stencil)),
            false => shape.contents(self.first_level(level, false), (level, false), draft),
        };
        let mut each = levels.clone().map(contents);
        let first = each.next();
        // A `fill` is for every level.
        let is_given = |own: &Contents| matches!((own, &first), (Contents::Fill(own), Some(Contents::Fill(all))) if own.to_string() == all.to_string());
        let others = (1_u32..).zip(each).filter(|(_, own)| !is_given(own));
        let mip = others.map(|(number, own)| {
            (number.to_string().into(), Level { contents: Some(own), written: Default::default() })
        });
        Ok(format::Texture {
            format: Some(*format),
            size: Some(shape.size(levels.start)[..shape.axes()].to_vec().into()),
            dimension: match (image.axes, layers.len()) {
                (3, _) => Some(Dimension::D3),
                (2, 2..) => Some(Dimension::D2Array),
                _ => None,
            },
            mips: (levels.len() > 1).then_some(levels.len() as u32),
            samples: (image.samples > 1).then_some(image.samples),
            mip: mip.collect(),
            contents: first,
            stencil: (stencil != 0 && format.has_depth_aspect()).then_some(stencil),
            ..Default::default()
        })
    }
}
