//! Texels as a case writes them, and as a device stores them.
//!
//! A case sees channels in RGBA order, each a scalar of its own: stored integers for normalised
//! formats, and 32-bit floats for depth and for packed floats.

use super::{Layout, Shape};
use crate::vocabulary::graphics::{TextureFormat, spelling};
use crate::vocabulary::{Encoding, Format, VulkanFormat};
use crate::vocabulary::{Number, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TexelForm {
    pub format: Format,
    pub scalar: Scalar,
    pub channels: usize,
}

/// What a shader reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberKind {
    Float,
    Signed,
    Unsigned,
}

impl NumberKind {
    /// From the name of a texture or a vertex format.
    pub fn of_format(name: &str) -> Self {
        match (name.contains("sint"), name.contains("uint") || name == "stencil8") {
            (true, _) => Self::Signed,
            (_, true) => Self::Unsigned,
            _ => Self::Float,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Float => "floats",
            Self::Signed => "signed integers",
            Self::Unsigned => "unsigned integers",
        }
    }
}

/// For integers that are packed into one: the shift and the width of each channel.
fn integer_fields(format: Format) -> Option<Vec<(u32, u32)>> {
    match format {
        Format::WebGpu(TextureFormat::Rgb10a2Uint | TextureFormat::Rgb10a2Unorm) => {
            Some(vec![(0, 10), (10, 10), (20, 10), (30, 2)])
        }
        _ => format.only_in_vulkan()?.fields(),
    }
}

/// The mantissa bits of each channel of `rg11b10ufloat`. All have a half's five exponent bits.
const SMALL_MANTISSAS: [u32; 3] = [6, 6, 5];

impl TexelForm {
    /// For a format with both depth and stencil, the depth.
    pub fn of(format: impl Into<Format>) -> Self {
        use TextureFormat::{Rg11b10Ufloat, Rgb9e5Ufloat};
        let format = format.into();
        let name = spelling(format);
        let channels = if format.is_depth_stencil_format() { 1 } else { format.components().into() };
        let bytes = format.block_copy_size(None).unwrap_or(4) as usize / channels;
        let is_signed = format.only_in_vulkan().is_some_and(|own| own.encoding.is_signed())
            || name.contains("sint")
            || name.contains("snorm");
        let scalar = match *format {
            _ if integer_fields(format).is_some() => Scalar::integer(2, is_signed),
            Rg11b10Ufloat | Rgb9e5Ufloat => None,
            _ if format.has_depth_aspect() => None,
            _ if name.ends_with("float") => Scalar::float(bytes),
            _ => Scalar::integer(bytes, is_signed),
        };
        Self { format, scalar: scalar.unwrap_or(Scalar::F32), channels }
    }

    pub fn kind(self) -> NumberKind {
        NumberKind::of_format(&spelling(self.format))
    }

    pub fn size(self) -> usize {
        self.channels * self.scalar.size()
    }

    /// Depth is moved to and from a device as 32-bit floats.
    pub fn stored_size(self) -> usize {
        self.format.block_copy_size(None).filter(|_| self.is_packed()).map_or(self.size(), |bytes| bytes as usize)
    }

    fn is_packed(self) -> bool {
        matches!(*self.format, TextureFormat::Rg11b10Ufloat | TextureFormat::Rgb9e5Ufloat)
            || integer_fields(self.format).is_some()
    }

    pub fn layout(self) -> Layout {
        let channel = Layout::Scalar(self.scalar);
        if self.channels == 1 {
            channel
        } else {
            Layout::sequence(Shape::Texel, channel, self.channels, self.scalar.size())
        }
    }

    /// Texels side by side, along each of `axes` in turn: its first coordinate and its length.
    pub fn grid(self, axes: impl IntoIterator<Item = (u32, u32)>) -> Layout {
        axes.into_iter().fold(self.layout(), |inner, (first, len)| {
            let (first, len, stride) = (first as usize, len as usize, inner.size());
            Layout::Sequence(super::Sequence { shape: Shape::Axis, element: Box::new(inner), len, stride, first })
        })
    }

    /// The distance between the values of a depth format that is not stored as floats.
    pub fn depth_step(self) -> Option<f64> {
        match *self.format {
            TextureFormat::Depth16Unorm => Some(1.0 / 65_535.0),
            // Reading it as a float rounds once more.
            TextureFormat::Depth24Plus | TextureFormat::Depth24PlusStencil8 => Some(2.0 / 16_777_215.0),
            _ => None,
        }
    }

    pub fn values(self, texel: &[u8]) -> impl Iterator<Item = f64> {
        let bits = (0..self.channels).map(move |channel| self.scalar.read(texel, channel * self.scalar.size()));
        bits.map(move |bits| self.scalar.number(bits).as_float())
    }

    /// The one texel that `texels` are all copies of, if they are.
    pub fn only_texel(self, texels: &[u8]) -> Option<&[u8]> {
        let (first, rest) = texels.split_at_checked(self.size())?;
        texels.starts_with(rest).then_some(first)
    }

    /// The stored integer that stands for 1, in a normalised format.
    pub fn unit(self, channel: usize) -> Option<f64> {
        let is_scaled = |own: &VulkanFormat| matches!(own.encoding, Encoding::Uscaled | Encoding::Sscaled);
        if self.kind() != NumberKind::Float
            || self.scalar.is_float()
            || self.format.only_in_vulkan().is_some_and(is_scaled)
        {
            return None;
        }
        let of_field = |fields: Vec<(u32, u32)>| self.field_range(fields[channel].1).end - 1;
        Some(integer_fields(self.format).map_or(self.scalar.range().1 as f64, |fields| of_field(fields) as f64))
    }

    /// The values that a packed channel of so many bits can have.
    fn field_range(self, width: u32) -> std::ops::Range<i64> {
        if self.scalar == Scalar::I16 { -(1 << (width - 1))..1 << (width - 1) } else { 0..1 << width }
    }

    /// What a shader would write in order to store `texel`.
    pub fn shader_values(self, texel: &[u8]) -> [f64; 4] {
        let mut values = [0.0; 4];
        for (channel, value) in self.values(texel).enumerate() {
            let value = value / self.unit(channel).unwrap_or(1.0);
            values[channel] = match value {
                _ if !self.format.has_srgb_suffix() || channel == 3 => value,
                ..=0.04045 => value / 12.92,
                _ => ((value + 0.055) / 1.055).powf(2.4),
            };
        }
        values
    }

    /// The reverse: the texel that a device stores when it is given `values`.
    pub fn texel_of(self, values: [f64; 4]) -> Vec<u8> {
        let mut texel = vec![0; self.size()];
        for (channel, value) in values.into_iter().enumerate().take(self.channels) {
            let encoded = match value {
                _ if !self.format.has_srgb_suffix() || channel == 3 => value,
                ..=0.003_130_8 => value * 12.92,
                _ => 1.055 * value.powf(1.0 / 2.4) - 0.055,
            };
            let (least, most) = self.scalar.range();
            let number = match self.unit(channel) {
                Some(unit) => Number::Integer(((encoded.clamp(-1.0, 1.0) * unit).round_ties_even() as i128).max(least)),
                None if self.scalar.is_float() => Number::Float(value),
                None => Number::Integer((value as i128).clamp(least, most)),
            };
            self.scalar.write(&mut texel, channel * self.scalar.size(), self.scalar.bits(number).unwrap_or(0));
        }
        texel
    }

    pub fn to_stored(self, mut texels: Vec<u8>) -> Result<Vec<u8>, String> {
        let is_a_depth = |bytes: &[u8; 4]| (0.0..=1.0).contains(&f32::from_le_bytes(*bytes));
        if self.format.has_depth_aspect() && !texels.as_chunks().0.iter().all(is_a_depth) {
            return Err("a depth lies between 0 and 1".to_owned());
        }
        if !self.is_packed() {
            self.swap_red_and_blue(&mut texels);
            return Ok(texels);
        }
        let unfit = |texel: &[u8]| {
            format!("{:?} does not fit in {}", self.values(texel).collect::<Vec<_>>(), spelling(self.format))
        };
        let words = texels
            .chunks(self.size())
            .map(|texel| self.pack(&self.values(texel).collect::<Vec<_>>()).ok_or_else(|| unfit(texel)));
        let (words, size) = (words.collect::<Result<Vec<u32>, _>>()?, self.stored_size());
        Ok(words.into_iter().flat_map(|word| word.to_le_bytes().into_iter().take(size)).collect())
    }

    pub fn to_written(self, mut stored: Vec<u8>) -> Vec<u8> {
        if !self.is_packed() {
            self.swap_red_and_blue(&mut stored);
            return stored;
        }
        let words =
            stored.chunks(self.stored_size()).map(|it| it.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
        let channels = words.flat_map(|word| self.unpack(word));
        channels.flat_map(|bits| bits.to_le_bytes().into_iter().take(self.scalar.size())).collect()
    }

    fn swap_red_and_blue(self, texels: &mut [u8]) {
        if self.format.remove_srgb_suffix() == TextureFormat::Bgra8Unorm
            || self.format.only_in_vulkan().is_some_and(VulkanFormat::is_blue_first)
        {
            texels.chunks_exact_mut(self.channels).for_each(|texel| texel.swap(0, 2));
        }
    }

    fn pack(self, values: &[f64]) -> Option<u32> {
        let fields: Vec<(u32, u32)> = match *self.format {
            TextureFormat::Rg11b10Ufloat => values
                .iter()
                .zip(SMALL_MANTISSAS)
                .map(|(&value, bits)| Some((small_float(value, bits)?, bits + 5)))
                .collect::<Option<_>>()?,
            TextureFormat::Rgb9e5Ufloat => {
                let mantissas =
                    |exponent: i32| values.iter().map(move |value| (value * 2f64.powi(24 - exponent)).round());
                let exponent =
                    (0..32).find(|&exponent| mantissas(exponent).all(|mantissa| (0.0..512.0).contains(&mantissa)));
                let exponent = exponent.filter(|_| values.iter().all(|&value| value >= 0.0))?;
                mantissas(exponent).map(|mantissa| (mantissa as u32, 9)).chain([(exponent as u32, 5)]).collect()
            }
            _ => {
                return values.iter().zip(integer_fields(self.format)?).try_fold(
                    0,
                    |word, (&value, (shift, width))| {
                        let field = (value as i32).cast_unsigned() & ((1 << width) - 1);
                        self.field_range(width).contains(&(value as i64)).then_some(word | field << shift)
                    },
                );
            }
        };
        fields
            .into_iter()
            .rev()
            .try_fold(0, |word, (field, width)| (field >> width == 0).then_some(word << width | field))
    }

    /// The bits of each channel's scalar.
    fn unpack(self, mut word: u32) -> Vec<u32> {
        if let Some(fields) = integer_fields(self.format) {
            let field = |(shift, width): (u32, u32)| match word << (32 - shift - width) {
                top if self.scalar == Scalar::I16 => (top.cast_signed() >> (32 - width)).cast_unsigned(),
                top => top >> (32 - width),
            };
            return fields.into_iter().map(field).collect();
        }
        let scale = 2f32.powi((word >> 27).cast_signed() - 24);
        let mut take = |width: u32| {
            let field = word & ((1 << width) - 1);
            word >>= width;
            field
        };
        match *self.format {
            TextureFormat::Rg11b10Ufloat => SMALL_MANTISSAS
                .map(|bits| half::f16::from_bits((take(bits + 5) << (10 - bits)) as u16).to_f32().to_bits())
                .into(),
            _ => [9; 3].map(|width| (take(width) as f32 * scale).to_bits()).into(),
        }
    }
}

/// The nearest unsigned float with five exponent bits and `mantissa` more.
fn small_float(value: f64, mantissa: u32) -> Option<u32> {
    let infinity = 31 << mantissa;
    match value {
        _ if value.is_nan() => Some(infinity | 1),
        f64::INFINITY => Some(infinity),
        ..0.0 => None,
        _ => {
            let exponent = value.log2().floor().clamp(-14.0, 16.0) as i32;
            let steps = (value * 2f64.powi(mantissa.cast_signed() - exponent)).round_ties_even() as u32;
            Some((((exponent + 14) as u32) << mantissa).saturating_add(steps)).filter(|&bits| bits < infinity)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(format: TextureFormat, values: [f32; 3]) -> Result<u32, String> {
        let bytes = TexelForm::of(format).to_stored(bytemuck::cast_slice(&values).to_vec())?;
        Ok(bytemuck::pod_read_unaligned(&bytes))
    }

    #[test]
    fn packed_floats_have_the_bits_that_vulkan_specifies() {
        assert_eq!(stored(TextureFormat::Rg11b10Ufloat, [1.0, 2.0, 0.5]), Ok(15 << 6 | 16 << 17 | 14 << 27));
        assert_eq!(stored(TextureFormat::Rgb9e5Ufloat, [1.0, 0.5, 0.0]), Ok(256 | 128 << 9 | 16 << 27));
    }

    #[test]
    fn a_value_that_a_packed_format_cannot_hold_is_refused() {
        for format in [TextureFormat::Rg11b10Ufloat, TextureFormat::Rgb9e5Ufloat] {
            assert!(stored(format, [-1.0, 0.0, 0.0]).is_err());
            assert!(stored(format, [0.0, 1e6, 0.0]).is_err());
        }
        assert!(
            TexelForm::of(TextureFormat::Rgb10a2Unorm)
                .to_stored(bytemuck::cast_slice(&[0u16, 0, 0, 4]).to_vec())
                .is_err()
        );
    }

    #[test]
    fn every_finite_small_float_survives_the_round_trip() {
        let form = TexelForm::of(TextureFormat::Rg11b10Ufloat);
        for bits in 0..31u32 << 6 {
            let word = (bits | bits << 11 | (bits >> 1) << 22).to_le_bytes().to_vec();
            assert_eq!(form.to_stored(form.to_written(word.clone())), Ok(word));
        }
    }
}
