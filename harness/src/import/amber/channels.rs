//! Amber's colours, which run from 0 to 1, as the values that a texture stores.

use shadecheck_runner::format::{Form, Value};

use crate::import::draft::integer;

/// How one channel of a texture format stores a colour.
#[derive(Clone, Copy)]
pub(super) enum Channel {
    Float,
    /// The stored integers run from `least` to `greatest`, and `unit` stands for 1.
    Integer {
        least: i64,
        greatest: i64,
        unit: f64,
        is_srgb: bool,
    },
}

/// The channels of a colour format, by WebGPU's name for it.
pub(super) fn channels(format: &str) -> Vec<Channel> {
    let letters = format.find(|letter: char| letter.is_ascii_digit()).unwrap_or(0);
    let own: u32 = format[letters..].split(char::is_alphabetic).next().and_then(|bits| bits.parse().ok()).unwrap_or(8);
    let has_ten_bits = format.starts_with("rgb10a2") || format.starts_with("a2");
    let count = match format {
        "rg11b10ufloat" => 3,
        _ if has_ten_bits => 4,
        _ => letters,
    };
    let channel = |index: usize| {
        let bits = if has_ten_bits { [10, 10, 10, 2][index] } else { own.min(32) };
        let is_signed = format.ends_with("snorm") || format.ends_with("sint");
        let greatest = (1 << (bits - u32::from(is_signed))) - 1;
        let unit = if format.contains("norm") { greatest as f64 } else { 1.0 };
        let is_srgb = format.ends_with("srgb") && index < 3;
        if format.ends_with("float") {
            Channel::Float
        } else {
            Channel::Integer { least: if is_signed { -greatest - 1 } else { 0 }, greatest, unit, is_srgb }
        }
    };
    (0..count).map(channel).collect()
}

impl Channel {
    /// Where `colour` lies among the stored values. It need not be one of them.
    fn position(self, colour: f64) -> f64 {
        match self {
            Self::Float => colour,
            Self::Integer { unit, is_srgb: true, .. } if colour > 0.003_130_8 => {
                unit * (1.055 * colour.powf(1.0 / 2.4) - 0.055)
            }
            Self::Integer { unit, is_srgb, .. } => unit * colour * if is_srgb { 12.92 } else { 1.0 },
        }
    }

    pub fn nearest(self, colour: f64) -> Value {
        if matches!(self, Self::Float) {
            (colour as f32).write()
        } else {
            integer(self.position(colour).round() as i64)
        }
    }

    /// The least and the greatest stored integer that stand for a colour between the two.
    pub fn between(self, low: f64, high: f64) -> Option<(i64, i64)> {
        let Self::Integer { least, greatest, .. } = self else { return None };
        // Against the error in `n / 255 * 255`.
        Some((
            (self.position(low) - 1e-6).ceil().max(least as f64) as i64,
            (self.position(high) + 1e-6).floor().min(greatest as f64) as i64,
        ))
    }
}
