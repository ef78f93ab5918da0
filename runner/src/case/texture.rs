//! `texture.NAME`: a texture's shape and first contents.

use std::path::Path;

use super::buffer::require_plain_name;
use crate::base::{At, Parsed, has_extension};
use crate::format::{self, Contents, Level, keys};
use crate::vocabulary::Format;
use crate::vocabulary::graphics::{TextureFormat, TextureViewDimension};

#[derive(Clone, Debug)]
pub(crate) struct TextureSpec {
    pub name: At<String>,
    pub format: Format,
    /// One to three numbers. A PNG file can give them instead.
    pub size: Option<At<Vec<u32>>>,
    pub dimension: Option<TextureViewDimension>,
    pub mips: u32,
    pub samples: u32,
    pub contents: Option<Contents>,
    /// Contents for single levels.
    pub levels: Vec<(u32, Contents)>,
    pub stencil: Option<u8>,
}

impl TextureSpec {
    pub(super) fn new(name: At<String>, table: format::Texture) -> Parsed<Self> {
        let format::Texture { format, size, dimension, mips, samples, contents, mip, stencil, written } = table;
        require_plain_name(&name)?;
        if !matches!(&contents, Some(Contents::File(file)) if is_png(&file.value)) {
            written.require(&keys![format, size])?;
        }
        let level = |(number, Level { contents, written }): (At<String>, Level)| {
            let level = number.value.parse().map_err(|_| number.problem("a level is a number, as in `mip.1.fill`"))?;
            Ok((level, written.needs(contents)?))
        };
        Ok(Self {
            name,
            format: format.unwrap_or(TextureFormat::Rgba8Unorm.into()),
            size,
            dimension,
            mips: mips.unwrap_or(1),
            samples: samples.unwrap_or(1),
            contents,
            levels: mip.into_iter().map(level).collect::<Parsed<_>>()?,
            stencil,
        })
    }
}

pub(crate) fn is_png(path: &Path) -> bool {
    has_extension(path, "png")
}
