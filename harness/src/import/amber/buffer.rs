//! `BUFFER` and `IMAGE`, which become a buffer or a texture by how the script uses them.

use std::collections::HashMap;
use std::path::Path;

use shadecheck_runner::format::{self, Contents, Value};
use shadecheck_runner::{Number, Scalar};

use super::element::{Element, Struct, decode, encode};
use super::tokens::{Tokens, named};
use crate::import::draft::{Draft, filled, integer, plain, texel};
use crate::import::{Imported, read_bytes, read_text, refuse};

const MAX_BYTES: usize = 1 << 28;

#[derive(Clone, Default)]
pub(super) struct Buffer {
    pub name: String,
    pub line: usize,
    pub element: Element,
    /// Empty for an image that starts as zeros.
    pub bytes: Vec<u8>,
    pub png: Option<Vec<u8>>,
    /// An image's sides.
    pub size: Vec<u32>,
    pub mips: u32,
    pub samples: u32,
    pub is_used: bool,
    pub is_texture: bool,
    pub is_bound_as_buffer: bool,
    pub is_storage_image: bool,
}

impl Buffer {
    pub fn of_format(name: &str, format: &str, line: usize) -> Self {
        Self {
            name: plain(name),
            line,
            element: Element::of_format(format).unwrap_or_default(),
            mips: 1,
            samples: 1,
            ..Self::default()
        }
    }

    pub fn parse(name: &str, tokens: &mut Tokens, structs: &HashMap<&str, Struct>, folder: &Path) -> Imported<Self> {
        let mut buffer = Self::of_format(name, "", tokens.line);
        let mut count = None;
        let mut sides = [None; 3];
        while let Some(word) = tokens.option() {
            let elements = || {
                count.or(sides[0].map(|_| {
                    sides.iter().flatten().fold(1_usize, |all, &side: &u32| all.saturating_mul(side as usize))
                }))
            };
            let values = elements().unwrap_or(0).saturating_mul(buffer.element.fields.len());
            match word {
                "DATA_TYPE" | "FORMAT" => {
                    let ty = tokens.word()?;
                    let is_std140 = tokens.accept("STD140");
                    buffer.element = Element::parse(ty, is_std140, structs).map_or_else(|| tokens.unknown(ty), Ok)?;
                }
                "STD430" | "DIM_1D" | "DIM_2D" | "DIM_3D" => {}
                "MIP_LEVELS" => buffer.mips = tokens.parse()?,
                "SAMPLES" => buffer.samples = tokens.parse()?,
                "SIZE" => count = Some(tokens.parse()?),
                "WIDTH" => sides[0] = Some(tokens.parse()?),
                "HEIGHT" => sides[1] = Some(tokens.parse()?),
                "DEPTH" => sides[2] = Some(tokens.parse()?),
                _ if buffer.element.fields.is_empty() => return tokens.refuse("a buffer has no type"),
                _ if elements().unwrap_or(0).saturating_mul(buffer.element.size) > MAX_BYTES => {
                    return tokens.refuse("a buffer of over 256 MiB");
                }
                "FILL" => buffer.store(std::iter::repeat_n(tokens.number()?, values))?,
                "SERIES_FROM" => {
                    let start = tokens.number()?;
                    let step = tokens.require("INC_BY")?.number()?;
                    let next = |&value: &Number| match (value, step) {
                        (Number::Integer(value), Number::Integer(step)) => {
                            Some(Number::Integer(value.wrapping_add(step)))
                        }
                        _ => Some(Number::Float(value.as_float() + step.as_float())),
                    };
                    buffer.store(std::iter::successors(Some(start), next).take(values))?;
                }
                "DATA" => {
                    let mut numbers = Vec::new();
                    while let Some(word) = tokens.in_block()? {
                        numbers.push(tokens.as_number(word)?);
                    }
                    buffer.store(numbers)?;
                    break;
                }
                "FILE" => buffer.load(tokens, folder)?,
                _ => return tokens.unknown(word),
            }
        }
        buffer.size = sides.into_iter().flatten().collect();
        if buffer.element.fields.is_empty() { tokens.refuse("a buffer has no type") } else { Ok(buffer) }
    }

    fn load(&mut self, tokens: &mut Tokens, folder: &Path) -> Imported<()> {
        let kind = ["BINARY", "TEXT", "PNG"].into_iter().find(|kind| tokens.accept(kind));
        let path = folder.join(tokens.text()?);
        match kind {
            Some("BINARY") => self.bytes = read_bytes(&path, tokens.line)?,
            Some("TEXT") => {
                let text = read_text(&path, tokens.line)?;
                let mut words = Tokens::new(&text);
                let numbers = std::iter::from_fn(|| words.next_anywhere()).map(|word| tokens.as_number(word));
                self.store(numbers.collect::<Imported<Vec<_>>>()?)?;
            }
            _ => self.png = Some(read_bytes(&path, tokens.line)?),
        }
        Ok(())
    }

    pub fn store(&mut self, numbers: impl IntoIterator<Item = Number>) -> Imported<()> {
        for (number, (offset, scalar)) in numbers.into_iter().zip(self.element.places()) {
            let Some(bytes) = encode(scalar, number).filter(|_| offset < MAX_BYTES) else {
                return refuse(self.line, "a fraction in a buffer of integers, or too many values");
            };
            self.bytes.resize(self.bytes.len().max((offset + 1).next_multiple_of(self.element.size)), 0);
            self.bytes[offset..offset + scalar.size()].copy_from_slice(&bytes);
        }
        Ok(())
    }

    /// A copy of its vertices from `offset` on, with each padded to whole words.
    pub fn widened(&self, name: String, offset: usize, stride: usize) -> Self {
        let padding = stride.next_multiple_of(4) - stride;
        let vertices = self.bytes.get(offset..).unwrap_or_default().chunks(stride);
        let bytes = vertices.flat_map(|vertex| vertex.iter().copied().chain(std::iter::repeat_n(0, padding))).collect();
        Self { name, bytes, element: self.element.clone(), ..Self::of_format("", "", self.line) }
    }

    /// Its contents as indices.
    pub fn indices(&self) -> impl Iterator<Item = u32> {
        let value = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        self.bytes.chunks(self.scalar().size()).map(value)
    }

    /// The type that the case gives it as a buffer.
    pub fn scalar(&self) -> Scalar {
        let scalar = self.element.scalar().unwrap_or(Scalar::U32);
        if self.bytes.len().is_multiple_of(scalar.size()) { scalar } else { Scalar::U8 }
    }

    pub fn format(&self) -> Imported<String> {
        match self.element.texture_format() {
            // A shader cannot declare this format, and sees the same values in either.
            Some(format) if format == "bgra8unorm" && self.is_storage_image => Ok("rgba8unorm".to_owned()),
            Some(format) => Ok(format),
            None => {
                let own = self.element.format.as_deref().unwrap_or("this type");
                refuse(self.line, format!("a case has no texture format like `{own}`"))
            }
        }
    }

    pub fn is_blue_first(&self) -> bool {
        self.element.format.as_deref().is_some_and(|format| format.starts_with("B8G8R8A8"))
    }

    pub fn declare(&self, draft: &mut Draft) -> Imported<()> {
        if self.is_texture && self.is_bound_as_buffer {
            return refuse(self.line, format!("`{}` is used both as an image and as a buffer", self.name));
        }
        let name = self.name.clone().into();
        if self.is_texture {
            let texture = self.as_texture(draft)?;
            draft.case.textures.push((name, texture));
        } else {
            let buffer = self.as_buffer(draft);
            draft.case.buffers.push((name, buffer));
        }
        Ok(())
    }

    fn as_buffer(&self, draft: &mut Draft) -> format::Buffer {
        let scalar = self.scalar();
        if self.bytes.is_empty() && !self.size.is_empty() {
            let in_element = self.element.size / scalar.size();
            let len = self.size.iter().fold(in_element, |all, &side| all.saturating_mul(side as usize));
            return filled(scalar, len, integer(0));
        }
        draft.buffer(&self.name, scalar, &self.bytes, |bytes| decode(scalar, bytes))
    }

    fn as_texture(&self, draft: &mut Draft) -> Imported<format::Texture> {
        let format = self.format()?;
        Ok(format::Texture {
            format: named(&format),
            size: (!self.size.is_empty()).then(|| self.size.clone().into()),
            mips: (self.mips != 1).then_some(self.mips),
            samples: (self.samples != 1).then_some(self.samples),
            contents: Some(self.texels(&format, draft)?),
            ..Default::default()
        })
    }

    fn texels(&self, format: &str, draft: &mut Draft) -> Imported<Contents> {
        let each = || self.bytes.chunks(self.element.size);
        let only =
            each().next().filter(|first| each().all(|texel| texel == *first) && first.len() == self.element.size);
        let is_red_first = |name: &str| name.starts_with(['R', 'S']) || name.starts_with("D32");
        let is_plain = self.element.format.as_deref().is_some_and(is_red_first) || self.is_blue_first();
        Ok(match (&self.png, only) {
            (Some(png), _) => Contents::File(draft.file(&format!("{}.png", self.name), png.clone())),
            _ if self.size.is_empty() => {
                return refuse(self.line, format!("nothing gives the image `{}` a size", self.name));
            }
            _ if self.bytes.iter().all(|&byte| byte == 0) => Contents::Fill(integer(0)),
            (_, Some(bytes)) if is_plain => Contents::Fill(
                self.texel(self.element.fields.iter().map(|&(at, scalar)| decode(scalar, &bytes[at..])).collect()),
            ),
            _ if format.starts_with("depth") && format != "depth32float" => {
                return refuse(self.line, format!("contents for {format}"));
            }
            _ => {
                let mut bytes = self.bytes.clone();
                if self.is_blue_first() && !format.starts_with("bgra") {
                    bytes.chunks_exact_mut(4).for_each(|texel| texel.swap(0, 2));
                }
                Contents::File(draft.file(&format!("{}.bin", self.name), bytes))
            }
        })
    }

    /// A texel from its values in the order in which Amber stores them.
    pub fn texel(&self, mut values: Vec<Value>) -> Value {
        if self.is_blue_first() {
            values.swap(0, 2);
        }
        texel(values)
    }
}
