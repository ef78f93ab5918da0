//! The scalar types, and their values as bits, numbers and text.

use half::f16;

use crate::base::{Kind, Named, Parsed, Value};

/// The type of one number in a buffer or a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Scalar {
    U8,
    I8,
    U16,
    I16,
    F16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

/// A scalar's value. Every type's fit without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// The nearest float.
    pub fn as_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// None for a fraction, and for a float so large that it may have been one.
    pub fn as_integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => {
                (value.fract() == 0.0 && value.abs() <= (1_u64 << f64::MANTISSA_DIGITS) as f64).then_some(value as i128)
            }
        }
    }

    pub(crate) fn is_less_than(self, other: Self) -> bool {
        match (self, other) {
            (Self::Integer(own), Self::Integer(other)) => own < other,
            _ => self.as_float() < other.as_float(),
        }
    }
}

use Scalar::{F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

impl Scalar {
    pub(crate) fn integer(bytes: usize, signed: bool) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|scalar| scalar.size() == bytes && !scalar.is_float() && scalar.is_signed() == signed)
    }

    pub(crate) fn float(bytes: usize) -> Option<Self> {
        Self::ALL.iter().copied().find(|scalar| scalar.size() == bytes && scalar.is_float())
    }

    /// In bytes.
    pub fn size(self) -> usize {
        match self {
            U8 | I8 => 1,
            U16 | I16 | F16 => 2,
            U32 | I32 | F32 => 4,
            U64 | I64 | F64 => 8,
        }
    }

    /// Whether it is no integer.
    pub fn is_float(self) -> bool {
        matches!(self, F16 | F32 | F64)
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64)
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size())
    }

    /// The least and the greatest value of an integer type.
    pub(crate) fn range(self) -> (i128, i128) {
        let all = i128::from(self.mask());
        if self.is_signed() { (-(all / 2) - 1, all / 2) } else { (0, all) }
    }

    /// The bits of the value at `offset`.
    pub fn read(self, bytes: &[u8], offset: usize) -> u64 {
        let mut word = [0; 8];
        copy_scalar(&mut word[..self.size()], &bytes[offset..offset + self.size()]);
        u64::from_le_bytes(word)
    }

    pub(crate) fn write(self, bytes: &mut [u8], offset: usize, bits: u64) {
        copy_scalar(&mut bytes[offset..offset + self.size()], &bits.to_le_bytes()[..self.size()]);
    }

    /// The value that has these bits.
    pub fn number(self, bits: u64) -> Number {
        match self {
            F16 => Number::Float(f16::from_bits(bits as u16).to_f64()),
            F32 => Number::Float(f32::from_bits(bits as u32).into()),
            F64 => Number::Float(f64::from_bits(bits)),
            _ if i128::from(bits) > self.range().1 => Number::Integer(i128::from(bits) - i128::from(self.mask()) - 1),
            _ => Number::Integer(bits.into()),
        }
    }

    /// A value's place among its type's values: neighbours differ by 1, and both zeros are 0.
    pub(crate) fn rank(self, bits: u64) -> i128 {
        let magnitude = bits & (self.mask() >> 1);
        match self.number(bits) {
            Number::Integer(value) => value,
            Number::Float(_) if magnitude == bits => magnitude.into(),
            Number::Float(_) => -i128::from(magnitude),
        }
    }

    /// Between two values. It is a NaN only if one of them is, or both are the same infinity.
    pub(crate) fn distance(self, a: u64, b: u64) -> f64 {
        match (self.number(a), self.number(b)) {
            (Number::Integer(a), Number::Integer(b)) => a.abs_diff(b) as f64,
            (a, b) => (a.as_float() - b.as_float()).abs(),
        }
    }

    /// The bits of the value nearest to `number`, unless that overflows or drops a fraction.
    pub(crate) fn bits(self, number: Number) -> Option<u64> {
        let bits = match (self, number) {
            (F32, Number::Integer(value)) => (value as f32).to_bits().into(),
            (F16 | F64, Number::Integer(value)) => return self.bits(Number::Float(value as f64)),
            (F16, Number::Float(value)) => nearest_f16(value).to_bits().into(),
            (F32, Number::Float(value)) => (value as f32).to_bits().into(),
            (F64, Number::Float(value)) => value.to_bits(),
            (_, Number::Integer(value)) if (self.range().0..=self.range().1).contains(&value) => {
                value as u64 & self.mask()
            }
            _ => return None,
        };
        let is_infinite = |number: Number| matches!(number, Number::Float(value) if value.is_infinite());
        (is_infinite(self.number(bits)) == is_infinite(number)).then_some(bits)
    }

    /// The bits that a value in a case stands for.
    pub(crate) fn parse(self, value: &Value) -> Parsed<u64> {
        let name = self.name();
        let too_large = |text: &dyn std::fmt::Display| value.problem(format!("{text} does not fit in {name}"));
        match &value.value {
            Kind::Integer(integer) => self.bits(Number::Integer(*integer)).ok_or_else(|| too_large(integer)),
            // Shaders keep booleans in integers.
            Kind::Bool(flag) if !self.is_float() => Ok((*flag).into()),
            Kind::Text(text) if text.starts_with("bits:") => {
                let bits = integer_text(&text["bits:".len()..]).and_then(|bits| u64::try_from(bits).ok());
                let bits = bits.ok_or_else(|| value.problem("write bits like \"bits:0x7fc00001\""))?;
                if bits <= self.mask() { Ok(bits) } else { Err(too_large(text)) }
            }
            Kind::Text(text) | Kind::Float(text) => match (integer_text(text), text.parse::<f64>()) {
                (Some(integer), _) if !(self.is_float() && integer == 0 && text.starts_with('-')) => {
                    self.bits(Number::Integer(integer)).ok_or_else(|| too_large(text))
                }
                (_, Ok(wide)) if self.is_float() => self.decimal(text, wide).ok_or_else(|| too_large(text)),
                (_, Ok(_)) => Err(value.problem(format!("expected an integer for {name}, found {text}"))),
                _ => Err(value.problem(format!("expected a number of type {name}, found \"{text}\""))),
            },
            _ => Err(value.expected(&format!("one number of type {name}"))),
        }
    }

    fn decimal(self, text: &str, wide: f64) -> Option<u64> {
        // Rounding first to 64 bits and then to 32 can miss the nearest value.
        let rounded = if self == F32 { text.parse::<f32>().ok()?.into() } else { wide };
        let overflowed = rounded.is_infinite() && text.contains(|letter: char| letter.is_ascii_digit());
        if overflowed { None } else { self.bits(Number::Float(rounded)) }
    }

    /// The shortest decimal that reads back as these bits, or `nan`, `inf` or `-inf`.
    pub(crate) fn decimal_text(self, bits: u64) -> String {
        match self.number(bits) {
            Number::Integer(value) => value.to_string(),
            Number::Float(value) if value.is_nan() => "nan".to_owned(),
            Number::Float(value) if self == F64 => format!("{value:?}"),
            Number::Float(value) => format!("{:?}", value as f32),
        }
    }

    pub(crate) fn hex_text(self, bits: u64) -> String {
        format!("0x{bits:0digits$x}", digits = 2 * self.size())
    }
}

/// The usual size has an arm of its own, since a copy of an unknown size is a call.
#[inline]
fn copy_scalar(to: &mut [u8], from: &[u8]) {
    match (to, from) {
        ([a, b, c, d], &[e, f, g, h]) => [*a, *b, *c, *d] = [e, f, g, h],
        (to, from) => to.copy_from_slice(from),
    }
}

fn integer_text(text: &str) -> Option<i128> {
    let text = text.replace('_', "");
    match text.strip_prefix("0x") {
        Some(hex) => i128::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// `f16::from_f64` rounds twice on some processors. Rounding to odd first makes that harmless.
fn nearest_f16(value: f64) -> f16 {
    let narrow = value as f32;
    if f64::from(narrow) == value || !narrow.is_finite() || narrow.to_bits() & 1 == 1 {
        return f16::from_f32(narrow);
    }
    f16::from_f32(if f64::from(narrow) < value { narrow.next_up() } else { narrow.next_down() })
}
