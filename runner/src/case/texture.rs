//! `texture.NAME`: a texture's shape and first contents.

use std::path::{Path, PathBuf};

use super::buffer::require_plain_name;
use super::document::{Fields, Parsed, Value};
use super::path;
use crate::gpu::vocabulary::{TextureFormat, TextureViewDimension, texture_format_names};
use crate::source::{At, Problem};

/// Twice what devices allow.
pub(crate) const MAX_TEXTURE_SIDE: u32 = 1 << 16;
const CONTENTS: &[&str] = &["fill", "data", "file"];

#[derive(Clone, Debug)]
pub(crate) struct TextureSpec {
    pub name: At<String>,
    pub format: TextureFormat,
    /// One to three numbers. A PNG file can give them instead.
    pub size: Option<At<Vec<u32>>>,
    pub dimension: Option<TextureViewDimension>,
    pub mips: Option<At<u32>>,
    pub samples: u32,
    pub contents: Option<Contents>,
    /// Contents for single levels.
    pub levels: Vec<(At<u32>, Contents)>,
    pub stencil: Option<At<u8>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Contents {
    Fill(Value),
    Data(Value),
    File(At<PathBuf>),
}

impl TextureSpec {
    pub fn parse(name: &At<String>, value: &Value, folder: &Path) -> Parsed<Self> {
        let fields = value.fields(&[
            "format",
            "size",
            "dimension",
            "mips",
            "samples",
            "fill",
            "data",
            "file",
            "mip",
            "stencil",
        ])?;
        require_plain_name(name)?;
        let contents = Contents::parse(&fields, folder)?;
        let is_picture = matches!(&contents, Some(Contents::File(file)) if is_png(&file.value));
        if !is_picture {
            fields.required("format").and(fields.required("size"))?;
        }
        let level = |number: &At<String>, value: &Value| {
            let level = number.value.parse().map_err(|_| number.problem("a level is a number, as in `mip.1.fill`"))?;
            let fields = value.fields(CONTENTS)?;
            let contents = fields.exactly_one(CONTENTS).and(Contents::parse(&fields, folder))?;
            Ok(contents.map(|contents| (At { value: level, span: number.span.clone() }, contents)))
        };
        Ok(Self {
            name: name.clone(),
            format: fields.read("format", format)?.unwrap_or(TextureFormat::Rgba8Unorm),
            size: fields.read("size", size)?,
            dimension: fields.read("dimension", |value| value.spelt("dimension"))?,
            mips: fields.read("mips", |value| Ok(value.with(value.integer(1..=32)?)))?,
            samples: fields.read("samples", samples)?.unwrap_or(1),
            contents,
            levels: fields.each_entry("mip", level)?.into_iter().flatten().collect(),
            stencil: fields.read("stencil", |value| Ok(value.with(value.integer(0..=u8::MAX)?)))?,
        })
    }
}

impl Contents {
    fn parse(fields: &Fields, folder: &Path) -> Parsed<Option<Self>> {
        Ok(match fields.at_most_one(CONTENTS)? {
            Some(("fill", value)) => Some(Self::Fill(value.clone())),
            Some(("data", value)) => Some(Self::Data(value.clone())),
            Some((_, value)) => Some(Self::File(path(value, folder)?)),
            None => None,
        })
    }
}

pub(crate) fn is_png(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"))
}

fn format(value: &Value) -> Parsed<TextureFormat> {
    let name = value.string()?;
    if !texture_format_names().any(|known| known == name) {
        return Err(Problem::unknown(&value.span, "uncompressed format", &name, texture_format_names()));
    }
    value.spelt("format")
}

fn size(value: &Value) -> Parsed<At<Vec<u32>>> {
    value.u32s::<3>(1, 1)?;
    Ok(value.with(value.list()?.iter().map(|side| side.integer(1..=MAX_TEXTURE_SIDE)).collect::<Parsed<_>>()?))
}

fn samples(value: &Value) -> Parsed<u32> {
    Some(value.integer(1..=16u32)?)
        .filter(|count| count.is_power_of_two())
        .ok_or_else(|| value.problem("`samples` is 1, 2, 4, 8 or 16"))
}
