//! Amber's data types and formats: where the values of one element lie.

use std::collections::HashMap;

use shadecheck_runner::format::{Form, Value};
use shadecheck_runner::graphics::spelling;
use shadecheck_runner::{AttributeFormat, Format, Named, Number, Scalar, amber_format};

use crate::import::draft::integer;

/// The most values in one element.
const MAX_FIELDS: usize = 1 << 12;
/// The most bytes in one element.
const MAX_SIZE: usize = 1 << 28;

#[derive(Clone, Debug, Default)]
pub(super) struct Element {
    /// Each value's offset and type.
    pub fields: Vec<(usize, Scalar)>,
    pub size: usize,
    alignment: usize,
    /// The bytes of padding at its end in which a struct may put a scalar.
    spare: usize,
    /// The Vulkan format that holds the same, such as `R8G8_UNORM`.
    pub format: Option<String>,
}

/// A struct as std430 and as std140 lay it out.
pub(super) type Struct = [Element; 2];

/// `kind` is `u`, `i` or `f`.
fn scalar_of(kind: char, bits: &str) -> Option<Scalar> {
    Scalar::from_name(&format!("{kind}{}", bits.parse::<usize>().ok()?))
}

fn scalar_named(name: &str) -> Option<Scalar> {
    match name {
        "float" => Some(Scalar::F32),
        "double" => Some(Scalar::F64),
        "float16" => Some(Scalar::F16),
        _ if let Some(bits) = name.strip_prefix("uint") => scalar_of('u', bits),
        _ => scalar_of('i', name.strip_prefix("int")?),
    }
}

/// As Amber stores a number: integers wrap, and a half loses its last digits.
pub(super) fn encode(scalar: Scalar, number: Number) -> Option<Vec<u8>> {
    let bits = match (scalar, number) {
        (Scalar::F16, _) => {
            half::f16::from_f32(f32::from_bits((number.as_float() as f32).to_bits() & !0x1fff)).to_bits().into()
        }
        (Scalar::F32, _) => (number.as_float() as f32).to_bits().into(),
        (Scalar::F64, _) => number.as_float().to_bits(),
        (_, Number::Integer(value)) => value as u64,
        (_, Number::Float(value)) if value.fract() == 0.0 => value as i64 as u64,
        _ => return None,
    };
    Some(bits.to_le_bytes()[..scalar.size()].to_vec())
}

/// As a case writes the value in `bytes`.
pub(super) fn decode(scalar: Scalar, bytes: &[u8]) -> Value {
    match scalar.number(scalar.read(bytes, 0)) {
        Number::Integer(value) => integer(value),
        Number::Float(value) if scalar == Scalar::F64 => value.write(),
        Number::Float(value) => (value as f32).write(),
    }
}

impl Element {
    pub fn parse(name: &str, is_std140: bool, structs: &HashMap<&str, Struct>) -> Option<Self> {
        match structs.get(name) {
            Some(layouts) => Some(layouts[usize::from(is_std140)].clone()),
            None => Self::of_numbers(name, is_std140).or_else(|| Self::of_format(name)),
        }
    }

    fn of_numbers(name: &str, is_std140: bool) -> Option<Self> {
        let (name, is_array) = name.strip_suffix("[]").map_or((name, false), |name| (name, true));
        let (shape, scalar) = name.strip_suffix('>').and_then(|inside| inside.split_once('<')).unwrap_or(("", name));
        let side = |digit: &str| digit.parse().ok().filter(|side| (2..=4).contains(side));
        let (columns, rows): (usize, usize) =
            match (shape.strip_prefix("vec"), shape.strip_prefix("mat").and_then(|sides| sides.split_once('x'))) {
                (Some(rows), _) => (1, side(rows)?),
                (_, Some((columns, rows))) => (side(columns)?, side(rows)?),
                _ => shape.is_empty().then_some((1, 1))?,
            };
        let scalar = scalar_named(scalar)?;
        let is_widened = is_std140 && (columns > 1 || is_array);
        let stride = scalar.size() * if is_widened { 4 } else { rows.next_power_of_two() };
        let alignment = (scalar.size() * rows.next_power_of_two()).next_multiple_of(if is_widened { 16 } else { 1 });
        let offsets = (0..columns).flat_map(|column| (0..rows).map(move |row| column * stride + row * scalar.size()));
        Some(Self {
            fields: offsets.map(|offset| (offset, scalar)).collect(),
            size: columns * stride,
            alignment,
            spare: if columns == 1 { stride - rows * scalar.size() } else { 0 },
            format: (columns == 1).then(|| amber_format(scalar, rows)),
        })
    }

    pub fn of_format(name: &str) -> Option<Self> {
        let (channels, suffix) = name.split_once('_')?;
        let fields = match name {
            _ if name.ends_with("_PACK32") || name == "D24_UNORM_S8_UINT" => vec![Scalar::U32],
            "D32_SFLOAT_S8_UINT" => vec![Scalar::F32],
            _ => {
                let kind = [("UNORM UINT SRGB", 'u'), ("SNORM SINT", 'i'), ("SFLOAT", 'f')]
                    .into_iter()
                    .find(|&(suffixes, _)| suffixes.split(' ').any(|own| own == suffix))?
                    .1;
                channels.split(char::is_alphabetic).skip(1).map(|bits| scalar_of(kind, bits)).collect::<Option<_>>()?
            }
        };
        let bytes =
            fields.first().filter(|&first| fields.len() <= 4 && fields.iter().all(|field| field == first))?.size();
        let size = bytes * fields.len().next_power_of_two();
        Some(Self {
            fields: (0..).step_by(bytes).zip(fields).collect(),
            size,
            alignment: size,
            spare: 0,
            format: Some(name.to_owned()),
        })
    }

    /// Amber's layout is not quite GLSL's. It pads a member that is smaller than the struct's alignment
    /// up to that, and only a scalar moves back into such padding.
    pub fn of_struct(members: &[(Self, Option<usize>)], stride: Option<usize>, is_std140: bool) -> Option<Self> {
        let alignment = members.iter().map(|(member, _)| member.alignment).max()?;
        let mut whole = Self::default();
        for (member, offset) in members {
            let used = whole.size - whole.spare;
            let is_scalar = member.format.is_some() && member.fields.len() == 1 && member.spare == 0;
            let start = if offset.is_none() && is_scalar && member.size <= whole.spare {
                whole.spare -= member.size;
                used
            } else {
                let start = Some(offset.unwrap_or(whole.size)).filter(|start| (used..MAX_SIZE).contains(start))?;
                let size = member.size.max(alignment);
                whole.size = start + size;
                whole.spare = member.spare + size - member.size;
                start
            };
            whole.fields.extend(member.fields.iter().map(|&(offset, scalar)| (start + offset, scalar)));
        }
        let rounding = if is_std140 { 16 } else { 1 };
        let used = whole.size - whole.spare;
        let size = stride.unwrap_or(whole.size.next_multiple_of(rounding));
        let spare = if size == whole.size && stride.is_none() { whole.spare } else { 0 };
        (whole.fields.len() <= MAX_FIELDS && (used..MAX_SIZE).contains(&size)).then(|| Self {
            size,
            spare,
            alignment: alignment.next_multiple_of(rounding),
            ..whole
        })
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
            .all(|&(offset, scalar)| scalar == first && offset % first.size() == 0)
            .then_some(first)
            .filter(|scalar| self.size.is_multiple_of(scalar.size()))
    }

    /// A case's name for its format as a texture's.
    pub fn texture_format(&self) -> Option<String> {
        // Amber pads three channels to four.
        let is_supported = self.fields.len() != 3 && self.scalar()?.size() < 8;
        let name = self.unpacked_format().filter(|name| is_supported && name != "R8_SRGB" && name != "R8G8_SRGB")?;
        Format::named_in_vulkan(&name).map(spelling)
    }

    pub fn vertex_format(&self) -> Option<AttributeFormat> {
        let name = self.unpacked_format().filter(|name| !name.ends_with("SRGB") && !name.starts_with("B8G8R8_"))?;
        AttributeFormat::named_in_vulkan(&name)
    }

    /// Its format, or the one with the same bytes where that packs four of them into a word.
    fn unpacked_format(&self) -> Option<String> {
        let name = self.format.as_deref()?;
        match name.strip_prefix("A8B8G8R8").and_then(|rest| rest.strip_suffix("_PACK32")) {
            Some(kind) => (!kind.ends_with("SCALED")).then(|| format!("R8G8B8A8{kind}")),
            None => Some(name.to_owned()),
        }
    }
}
