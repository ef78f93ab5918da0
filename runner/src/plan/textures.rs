//! Each texture's shape and first contents, and the parts of one that a step can use.

use std::ops::Range;
use std::path::PathBuf;

use super::buffers::array_file;
use super::names::TextureId;
use crate::base::{At, MAX_FILE_BYTES, Parsed, Problem, Span, Value, read_bytes};
use crate::case::{BindSpec, TextureSpec, is_png};
use crate::data::{Encoder, Png, Poison, ScalarFormula, TexelForm, is_npy};
use crate::format::{Contents, MAX_TEXTURE_SIDE};
use crate::vocabulary::Format;
use crate::vocabulary::graphics::{
    TextureComponentSwizzle, TextureFormat, TextureUsages, TextureViewDimension as Dimension, spelling,
};

#[derive(Clone, Debug)]
pub(crate) struct Texture {
    pub name: String,
    pub form: TexelForm,
    pub dimension: Dimension,
    /// Its `dimension` is then that of a 2d array.
    pub is_1d_array: bool,
    /// The third is its depth, or its layers.
    pub size: [u32; 3],
    /// How many coordinates a case gives for a texel.
    pub axes: usize,
    pub mips: u32,
    pub samples: u32,
    /// Each level as a device stores it.
    pub levels: Vec<Vec<u8>>,
    pub stencil: u8,
    /// What the steps do with it.
    pub usage: TextureUsages,
    /// The dimension that the first shader to use it gives it.
    pub viewed_as: Option<Dimension>,
    /// The other formats that steps see it in.
    pub view_formats: Vec<Format>,
    pub is_input_attachment: bool,
}

/// Some levels and layers of a texture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TextureView {
    pub texture: TextureId,
    pub dimension: Dimension,
    pub is_1d_array: bool,
    pub format: Format,
    pub swizzle: TextureComponentSwizzle,
    pub levels: Range<u32>,
    /// For a 3D attachment, the slice.
    pub layers: Range<u32>,
    /// Whether a shader sees the stencil of a texture that also has depth.
    pub is_stencil: bool,
}

impl TextureView {
    pub fn is_swizzled(&self) -> bool {
        self.swizzle != TextureComponentSwizzle::default()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<u32>, b: &Range<u32>| a.start < b.end && b.start < a.end;
        self.texture == other.texture && meet(&self.levels, &other.levels) && meet(&self.layers, &other.layers)
    }
}

impl Texture {
    /// With no contents yet. `bound_as` is the dimension that a shader gives it, if one does.
    pub(super) fn shaped(spec: &TextureSpec, bound_as: Option<Dimension>, is_1d_array: bool) -> Parsed<Self> {
        let name = &spec.name;
        let sides = match (&spec.size, &spec.contents) {
            (Some(size), _) => size.value.clone(),
            (None, Some(Contents::File(file))) => open_png(file, &name.value)?.size().to_vec(),
            (None, _) => Vec::new(),
        };
        let side = |axis: usize| sides.get(axis).copied().unwrap_or(1);
        let dimension = spec.dimension.unwrap_or(match (sides.len(), bound_as) {
            (1, None | Some(Dimension::D1)) => Dimension::D1,
            (2, Some(Dimension::D1)) if side(1) == 1 => Dimension::D1,
            (3, Some(layered @ (Dimension::D2Array | Dimension::Cube | Dimension::CubeArray))) => layered,
            (3, Some(Dimension::D2) | None) if side(2) == 1 => Dimension::D2,
            (3, Some(Dimension::D2)) => Dimension::D2Array,
            (3, _) => Dimension::D3,
            _ => Dimension::D2,
        });
        let is_whole_cube = dimension == Dimension::Cube && sides.len() == 2;
        let size = [side(0), side(1), if is_whole_cube { 6 } else { side(2) }];
        let axes = sides.len() + usize::from(is_whole_cube);
        let texture = Self {
            name: name.value.clone(),
            form: TexelForm::of(spec.format),
            dimension,
            is_1d_array,
            size,
            axes,
            mips: spec.mips,
            samples: spec.samples,
            levels: Vec::new(),
            stencil: spec.stencil.unwrap_or(0),
            usage: TextureUsages::empty(),
            viewed_as: None,
            view_formats: Vec::new(),
            is_input_attachment: false,
        };
        match texture.objection(spec) {
            Some(objection) => Err(name.problem(format!("the texture `{}` cannot be made: {objection}", name.value))),
            None => Ok(texture),
        }
    }

    fn objection(&self, spec: &TextureSpec) -> Option<String> {
        let [width, height, depth] = self.size;
        let format = self.form.format;
        let is_flat = !matches!(self.dimension, Dimension::D1 | Dimension::D3);
        let longest =
            if self.dimension == Dimension::D1 { 1 } else { width.max(height).max(if is_flat { 1 } else { depth }) };
        let has_shape = match self.dimension {
            Dimension::D1 => height == 1 && depth == 1,
            Dimension::D2 => depth == 1,
            Dimension::Cube => width == height && depth == 6,
            Dimension::CubeArray => width == height && depth % 6 == 0,
            Dimension::D2Array | Dimension::D3 => true,
        };
        let has_stencil_beside = format.is_combined_depth_stencil_format();
        let (block_width, block_height) = format.block_dimensions();
        let is_raw = |contents: &Contents| matches!(contents, Contents::File(file) if !is_png(&file.value) && !is_npy(&file.value));
        let has_blocks = |level| contents_of(spec, level).is_some_and(is_raw);
        let objections = [
            (width.max(height) > MAX_TEXTURE_SIDE, format!("a side may have {MAX_TEXTURE_SIDE} texels")),
            (!has_shape, format!("{:?} is no size for the dimension {}", self.size, spelling(self.dimension))),
            (
                self.is_1d_array
                    && (height > 1 || self.samples > 1 || format.is_compressed() || !format.has_color_aspect()),
                "a 1d array has `size = [width, 1, layers]`, one sample, and an uncompressed colour format".into(),
            ),
            (self.mips > longest.ilog2() + 1, format!("its size leaves room for {} mips", longest.ilog2() + 1)),
            (
                self.samples > 1 && (self.dimension != Dimension::D2 || self.mips > 1),
                "only a 2d texture with one mip has `samples`".into(),
            ),
            (
                self.samples > 1 && format.only_in_vulkan().is_some(),
                "only a format that WebGPU has too can have `samples`".into(),
            ),
            (format.is_depth_stencil_format() && !is_flat, "depth and stencil cannot be 1d or 3d".into()),
            (
                spec.stencil.is_some() && !has_stencil_beside,
                "`stencil` is for a format with both depth and stencil".into(),
            ),
            (
                spec.levels.iter().any(|(level, _)| *level >= self.mips),
                format!("it has no such `mip`, since `mips` is {}", self.mips),
            ),
            (
                format == TextureFormat::Stencil8
                    && (!spec.levels.is_empty()
                        || matches!(spec.contents, Some(Contents::Data(_) | Contents::File(_)))),
                "a stencil can only be given one value, with `fill`".into(),
            ),
            (
                format.is_compressed() && (self.samples > 1 || self.dimension == Dimension::D1),
                "a compressed texture cannot be 1d, or have `samples`".into(),
            ),
            (
                !width.is_multiple_of(block_width) || !height.is_multiple_of(block_height),
                format!("its size must be a whole number of blocks, which are {block_width} by {block_height}"),
            ),
            (
                format.is_compressed() && !(0..self.mips).all(has_blocks),
                "each level of a compressed texture needs a `file` of raw blocks".into(),
            ),
        ];
        objections.into_iter().find(|&(applies, _)| applies).map(|(_, objection)| objection)
    }

    /// Whether `format` differs from its own in more than being sRGB.
    pub fn is_reinterpreted_by(&self, format: Format) -> bool {
        format.remove_srgb_suffix() != self.form.format.remove_srgb_suffix()
    }

    pub fn level_size(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.size.map(|side| (side >> level).max(1));
        [width, height, if self.dimension == Dimension::D3 { depth } else { self.size[2] }]
    }

    pub fn layers(&self) -> u32 {
        if self.dimension == Dimension::D3 { 1 } else { self.size[2] }
    }

    fn texel_count(&self, level: u32) -> usize {
        self.level_size(level).iter().map(|&side| side as usize).product()
    }

    /// The blocks along each axis. Those of an uncompressed format are its texels.
    pub fn blocks(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.level_size(level);
        let (block_width, block_height) = self.form.format.block_dimensions();
        [width.div_ceil(block_width), height.div_ceil(block_height), depth]
    }

    fn compressed_bytes(&self, level: u32) -> u64 {
        let block_bytes = self.form.format.block_copy_size(None).unwrap_or(0);
        self.blocks(level).into_iter().chain([block_bytes]).map(u64::from).product()
    }

    pub(super) fn bytes(&self) -> usize {
        if self.form.format.is_compressed() {
            return (0..self.mips).map(|level| self.compressed_bytes(level) as usize).sum();
        }
        (0..self.mips).map(|level| self.texel_count(level) * self.form.size() * self.samples as usize).sum()
    }

    pub(super) fn fill(&mut self, spec: &TextureSpec) -> Parsed<()> {
        for level in 0..self.mips {
            self.levels.push(self.level(level, contents_of(spec, level))?);
        }
        if self.form.format == TextureFormat::Stencil8 {
            self.stencil = self.levels[0][0];
        }
        Ok(())
    }

    pub fn lacks_contents(&self, spec: &TextureSpec, level: u32) -> bool {
        self.form.format.has_color_aspect() && contents_of(spec, level).is_none()
    }

    /// With other first contents in a level that the case gives none. Absent if it gives some.
    pub fn with_poison_inverted(&self, spec: &TextureSpec, level: u32) -> Option<Self> {
        if contents_of(spec, level).is_some() {
            return None;
        }
        let mut inverted = self.clone();
        let bytes = &mut inverted.levels[level as usize];
        if self.form.format.is_depth_stencil_format() {
            bytes.fill(0);
            inverted.stencil = spec.stencil.unwrap_or(u8::MAX);
        } else {
            *bytes = Poison::Inverted.bytes(bytes.len());
        }
        Some(inverted)
    }

    fn level(&self, level: u32, contents: Option<&Contents>) -> Parsed<Vec<u8>> {
        let form = self.form;
        let size = self.level_size(level);
        let count = self.texel_count(level);
        let grid = || form.grid(size.into_iter().take(self.axes).map(|side| (0, side)));
        let zeros = || vec![0; count * form.size()];
        let stored = |bytes, span: &Span| form.to_stored(bytes).map_err(|why| Problem::new(span, why));
        match contents {
            Some(Contents::File(file)) if form.format.is_compressed() => {
                read_exactly(file, &self.name, self.compressed_bytes(level))
            }
            None if form.format.has_depth_aspect() => Ok(1f32.to_le_bytes().repeat(count)),
            None if form.format.has_stencil_aspect() => Ok(vec![0; count]),
            None => Ok(Poison::Usual.bytes(count * form.stored_size())),
            Some(Contents::Fill(value)) if let Some(formula) = ScalarFormula::in_value(value)? => {
                let mut bytes = zeros();
                formula.fill(&grid(), &mut bytes)?;
                stored(bytes, &value.span)
            }
            Some(Contents::Fill(value)) => Ok(stored(texel(form, value)?, &value.span)?.repeat(count)),
            Some(Contents::Data(value)) => {
                let mut bytes = zeros();
                Encoder::new(&mut bytes).value(&grid(), 0, value)?;
                stored(bytes, &value.span)
            }
            Some(Contents::File(file)) if is_npy(&file.value) => {
                stored(array_file(file, &grid(), zeros())?, &file.span)
            }
            Some(Contents::File(file)) => stored(read_texels(file, &self.name, form, size)?, &file.span),
        }
    }

    /// The part that `spec` names. With `one_level`, the first stands in for all.
    pub(super) fn view(
        &mut self,
        id: TextureId,
        spec: &BindSpec,
        dimension: Dimension,
        one_level: bool,
    ) -> Parsed<TextureView> {
        let levels = spec.mip.clone().unwrap_or(0..self.mips);
        let levels = if one_level { levels.start..levels.start + 1 } else { levels };
        let layers = spec.layer.clone().unwrap_or(0..self.layers());
        if levels.end > self.mips || layers.end > self.level_size(levels.start.min(self.mips - 1))[2] {
            let [_, _, depth] = self.size;
            return Err(spec
                .resource
                .problem(format!("`{}` has no such part: it has {} mips and {depth} layers", self.name, self.mips)));
        }
        let (own, format) = (self.form.format, spec.format.unwrap_or(self.form.format));
        let block = |it: Format| (it.block_copy_size(None), it.is_compressed().then(|| it.remove_srgb_suffix()));
        if format != own && (block(format) != block(own) || !own.has_color_aspect() || !format.has_color_aspect()) {
            let (own, other) = (spelling(own), spelling(format));
            let rule = "only colour formats with texels of one size can stand for each other";
            return Err(spec
                .resource
                .problem(format!("`{}` is {own}, and cannot be seen as {other}: {rule}", self.name)));
        }
        self.view_formats.extend((format != own && !self.view_formats.contains(&format)).then_some(format));
        let swizzle = spec.swizzle.unwrap_or_default();
        Ok(TextureView {
            texture: id,
            dimension,
            is_1d_array: self.is_1d_array,
            format,
            swizzle,
            levels,
            layers,
            is_stencil: false,
        })
    }
}

fn contents_of(spec: &TextureSpec, level: u32) -> Option<&Contents> {
    let own = spec.levels.iter().find(|(number, _)| *number == level).map(|(_, contents)| contents);
    own.or(spec.contents.as_ref().filter(|contents| level == 0 || matches!(contents, Contents::Fill(_))))
}

/// One texel, as a case writes it.
pub(super) fn texel(form: TexelForm, value: &Value) -> Parsed<Vec<u8>> {
    let mut bytes = vec![0; form.size()];
    Encoder::new(&mut bytes).repeated(&form.layout(), value)?;
    form.to_stored(bytes.clone()).map(|_| bytes).map_err(|why| value.problem(why))
}

fn open_png(file: &At<PathBuf>, texture: &str) -> Parsed<Png> {
    Png::open(read_bytes(&file.value, MAX_FILE_BYTES).map_err(|error| file.unreadable(error))?)
        .map_err(|why| unusable(file, texture, &why))
}

fn unusable(file: &At<PathBuf>, texture: &str, why: &str) -> Problem {
    file.problem(format!("{} will not do for the texture `{texture}`: {why}", file.value.display()))
}

/// The texels in a PNG file, or in a raw one as a device stores them.
pub(super) fn read_texels(file: &At<PathBuf>, texture: &str, form: TexelForm, size: [u32; 3]) -> Parsed<Vec<u8>> {
    if is_png(&file.value) {
        return open_png(file, texture)?.texels(form, size).map_err(|why| unusable(file, texture, &why));
    }
    let needed = size.iter().map(|&side| u64::from(side)).product::<u64>() * form.stored_size() as u64;
    read_exactly(file, texture, needed).map(|stored| form.to_written(stored))
}

fn read_exactly(file: &At<PathBuf>, texture: &str, needed: u64) -> Parsed<Vec<u8>> {
    match file.value.metadata().map_err(|error| file.unreadable(error))?.len() {
        found if found == needed => read_bytes(&file.value, needed).map_err(|error| file.unreadable(error)),
        found => Err(unusable(file, texture, &format!("it has {found} bytes, where {needed} are needed"))),
    }
}
