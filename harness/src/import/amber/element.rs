//! Amber's data types and formats: where the values of one element lie.

use std::collections::HashMap;

use super::tokens::Number;
use crate::import::draft::quoted;

/// The most values in one element.
const MAX_FIELDS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scalar {
    /// `u`, `i` or `f`.
    pub kind: char,
    pub bytes: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Element {
    /// Each value's offset and type.
    pub fields: Vec<(usize, Scalar)>,
    pub size: usize,
    alignment: usize,
    /// The Vulkan format that holds the same, such as `R8G8_UNORM`.
    pub format: Option<String>,
}

pub(super) struct Member {
    pub ty: String,
    pub offset: Option<usize>,
    pub array_stride: Option<usize>,
}

pub(super) struct Struct {
    pub members: Vec<Member>,
    pub stride: Option<usize>,
}

impl Scalar {
    pub const WORD: Self = Self { kind: 'u', bytes: 4 };

    fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name {
            "float" => ('f', "32"),
            "double" => ('f', "64"),
            "float16" => ('f', "16"),
            _ => name
                .strip_prefix("uint")
                .map(|bits| ('u', bits))
                .or(name.strip_prefix("int").map(|bits| ('i', bits)))?,
        };
        Self::new(kind, bits.parse().ok()?)
    }

    fn new(kind: char, bits: usize) -> Option<Self> {
        ([16, 32, 64].contains(&bits) || (bits == 8 && kind != 'f')).then_some(Self { kind, bytes: bits / 8 })
    }

    pub fn name(self) -> String {
        format!("{}{}", self.kind, 8 * self.bytes)
    }

    /// As Amber stores a number: integers wrap, and a half loses its last digits.
    pub fn encode(self, number: Number) -> Option<Vec<u8>> {
        let bits = match (self.kind, self.bytes, number) {
            ('f', 2, _) => {
                half::f16::from_f32(f32::from_bits((number.as_float() as f32).to_bits() & !0x1fff)).to_bits().into()
            }
            ('f', 4, _) => (number.as_float() as f32).to_bits().into(),
            ('f', ..) => number.as_float().to_bits(),
            (_, _, Number::Integer(value)) => value as u64,
            (_, _, Number::Float(value)) if value.fract() == 0.0 => value as i64 as u64,
            _ => return None,
        };
        Some(bits.to_le_bytes()[..self.bytes].to_vec())
    }

    /// As a case writes the value in `bytes`.
    pub fn text(self, bytes: &[u8]) -> String {
        let bits = bytes[..self.bytes].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.bytes;
        let text = match (self.kind, self.bytes) {
            ('f', 2) => format!("{:?}", half::f16::from_bits(bits as u16).to_f32()),
            ('f', 4) => format!("{:?}", f32::from_bits(bits as u32)),
            ('f', _) => format!("{:?}", f64::from_bits(bits)),
            ('i', _) => ((bits << unused).cast_signed() >> unused).to_string(),
            _ if i64::try_from(bits).is_err() => quoted(&bits.to_string()),
            _ => bits.to_string(),
        };
        text.to_lowercase()
    }
}

impl Element {
    pub fn parse(name: &str, is_std140: bool, structs: &HashMap<&str, Struct>) -> Option<Self> {
        let (name, length) = name
            .strip_suffix(']')
            .and_then(|it| it.rsplit_once('['))
            .map_or((name, None), |(name, length)| (name, Some(length)));
        let mut element = match structs.get(name) {
            Some(declared) => Self::of_struct(declared, is_std140, structs)?,
            None => Self::of_numbers(name, is_std140).or_else(|| Self::of_format(name))?,
        };
        if length.is_some() && is_std140 {
            (element.size, element.alignment) = (element.size.next_multiple_of(16), element.alignment.max(16));
        }
        match length {
            None | Some("") => Some(element),
            Some(length) => element.repeated(length.parse().ok()?, element.size),
        }
    }

    fn repeated(&self, count: usize, stride: usize) -> Option<Self> {
        let size = count
            .checked_mul(stride)
            .filter(|_| count > 0 && stride >= self.size && count.saturating_mul(self.fields.len()) <= MAX_FIELDS)?;
        let fields = (0..count)
            .flat_map(|index| self.fields.iter().map(move |&(offset, scalar)| (index * stride + offset, scalar)));
        Some(Self { fields: fields.collect(), size, alignment: self.alignment, format: None })
    }

    fn of_numbers(name: &str, is_std140: bool) -> Option<Self> {
        let (shape, scalar) = name.strip_suffix('>').and_then(|it| it.split_once('<')).unwrap_or(("", name));
        let side = |digit: &str| digit.parse().ok().filter(|side| (2..=4).contains(side));
        let (columns, rows): (usize, usize) =
            match (shape.strip_prefix("vec"), shape.strip_prefix("mat").and_then(|it| it.split_once('x'))) {
                (Some(rows), _) => (1, side(rows)?),
                (_, Some((columns, rows))) => (side(columns)?, side(rows)?),
                _ => shape.is_empty().then_some((1, 1))?,
            };
        let scalar = Scalar::named(scalar)?;
        let size = scalar.bytes * if is_std140 && columns > 1 { 4 } else { rows.next_power_of_two() };
        let channels: String = ["R", "G", "B", "A"][..rows]
            .iter()
            .map(|channel| format!("{channel}{}", 8 * scalar.bytes))
            .collect::<Vec<_>>()
            .concat();
        let suffix = [('u', "UINT"), ('i', "SINT"), ('f', "SFLOAT")].into_iter().find(|it| it.0 == scalar.kind)?.1;
        let column = Self {
            fields: (0..rows).map(|row| (row * scalar.bytes, scalar)).collect(),
            size,
            alignment: size,
            format: Some(format!("{channels}_{suffix}")),
        };
        if columns == 1 { Some(column) } else { column.repeated(columns, size) }
    }

    pub fn of_format(name: &str) -> Option<Self> {
        let (channels, suffix) = name.split_once('_')?;
        let fields = match name {
            _ if name.ends_with("_PACK32") || name == "D24_UNORM_S8_UINT" => vec![Scalar::WORD],
            "D32_SFLOAT_S8_UINT" => vec![Scalar::new('f', 32)?],
            _ => {
                let kind = [("UNORM UINT SRGB", 'u'), ("SNORM SINT", 'i'), ("SFLOAT", 'f')]
                    .into_iter()
                    .find(|it| it.0.split(' ').any(|own| own == suffix))?
                    .1;
                channels
                    .split(char::is_alphabetic)
                    .skip(1)
                    .map(|bits| Scalar::new(kind, bits.parse().ok()?))
                    .collect::<Option<_>>()?
            }
        };
        let bytes = fields.first().filter(|_| fields.len() <= 4)?.bytes;
        let size = bytes * fields.len().next_power_of_two();
        Some(Self {
            fields: (0..).step_by(bytes).zip(fields).collect(),
            size,
            alignment: size,
            format: Some(name.to_owned()),
        })
    }

    /// A struct can name only those before it, so this ends.
    fn of_struct(declared: &Struct, is_std140: bool, structs: &HashMap<&str, Struct>) -> Option<Self> {
        let mut whole = Self { alignment: if is_std140 { 16 } else { 1 }, ..Self::default() };
        let mut end = 0_usize;
        for member in &declared.members {
            let inner = match (member.array_stride, member.ty.strip_suffix(']').and_then(|it| it.rsplit_once('['))) {
                (Some(stride), Some((name, length))) => {
                    Self::parse(name, is_std140, structs)?.repeated(length.parse().ok()?, stride)?
                }
                _ => Self::parse(&member.ty, is_std140, structs)?,
            };
            let start = member.offset.unwrap_or(end.next_multiple_of(inner.alignment));
            // A scalar may follow three others within their vector's padding.
            let is_triple = inner.format.is_some() && inner.fields.len() == 3;
            end = start
                .checked_add(if is_triple { inner.size / 4 * 3 } else { inner.size })
                .filter(|&new| start >= end && new < 1 << 30)?;
            whole.alignment = whole.alignment.max(inner.alignment);
            whole.fields.extend(inner.fields.iter().map(|&(offset, scalar)| (start + offset, scalar)));
        }
        whole.size = declared.stride.unwrap_or(end.next_multiple_of(whole.alignment));
        ((1..=MAX_FIELDS).contains(&whole.fields.len()) && (end..1 << 30).contains(&whole.size)).then_some(whole)
    }

    /// The place of each value in a row of elements.
    pub fn places(&self) -> impl Iterator<Item = (usize, Scalar)> {
        (0..).flat_map(move |index: usize| {
            self.fields.iter().map(move |&(offset, scalar)| (index * self.size + offset, scalar))
        })
    }

    /// The one type of all its values, if there is one.
    pub fn scalar(&self) -> Option<Scalar> {
        let first = self.fields.first()?.1;
        self.fields
            .iter()
            .all(|&(offset, scalar)| scalar == first && offset % first.bytes == 0)
            .then_some(first)
            .filter(|it| self.size.is_multiple_of(it.bytes))
    }

    /// WebGPU's name for its format as a texture's.
    pub fn texture_format(&self) -> Option<String> {
        let name = self.format.as_deref()?;
        let special = [
            ("B8G8R8A8_UNORM", "bgra8unorm"),
            ("B8G8R8A8_SRGB", "bgra8unorm-srgb"),
            ("R8G8B8A8_SRGB", "rgba8unorm-srgb"),
            ("A8B8G8R8_SRGB_PACK32", "rgba8unorm-srgb"),
            ("A2B10G10R10_UNORM_PACK32", "rgb10a2unorm"),
            ("A2B10G10R10_UINT_PACK32", "rgb10a2uint"),
            ("B10G11R11_UFLOAT_PACK32", "rg11b10ufloat"),
            ("E5B9G9R9_UFLOAT_PACK32", "rgb9e5ufloat"),
            ("D16_UNORM", "depth16unorm"),
            ("X8_D24_UNORM_PACK32", "depth24plus"),
            ("D24_UNORM_S8_UINT", "depth24plus-stencil8"),
            ("D32_SFLOAT", "depth32float"),
            ("D32_SFLOAT_S8_UINT", "depth32float-stencil8"),
            ("S8_UINT", "stencil8"),
        ];
        special.iter().find(|it| it.0 == name).map(|it| it.1.to_owned()).or_else(|| {
            let (count, bits, kind) = self.regular().filter(|&(count, bits, _)| count != 3 && bits < 64)?;
            Some(format!("{}{bits}{kind}", &"rgba"[..count]))
        })
    }

    pub fn vertex_format(&self) -> Option<String> {
        match self.format.as_deref()? {
            "B8G8R8A8_UNORM" => return Some("unorm8x4-bgra".to_owned()),
            "A2B10G10R10_UNORM_PACK32" => return Some("unorm10-10-10-2".to_owned()),
            _ => {}
        }
        let (count, bits, kind) = self.regular().filter(|&(count, bits, _)| count != 3 || bits == 32)?;
        Some(if count == 1 { format!("{kind}{bits}") } else { format!("{kind}{bits}x{count}") })
    }

    /// The channels, the bits and the kind of a format that has red first and all channels alike.
    fn regular(&self) -> Option<(usize, usize, String)> {
        let name = self.format.as_deref()?;
        let name = name
            .strip_prefix("A8B8G8R8")
            .and_then(|it| it.strip_suffix("_PACK32"))
            .map_or_else(|| name.to_owned(), |kind| format!("R8G8B8A8{kind}"));
        let (channels, kind) = name.split_once('_')?;
        let bits: usize = channels.split(char::is_alphabetic).nth(1)?.parse().ok()?;
        let count = (1..=4).find(|&count| {
            channels == "RGBA"[..count].chars().map(|it| format!("{it}{bits}")).collect::<Vec<_>>().concat()
        })?;
        ["UNORM", "SNORM", "UINT", "SINT", "SFLOAT"]
            .contains(&kind)
            .then(|| (count, bits, kind.replace("SFLOAT", "FLOAT").to_lowercase()))
    }
}
