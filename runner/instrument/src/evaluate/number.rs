//! One scalar of a running shader, as the host holds it.

use std::fmt;

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int {
        width: u8,
        signed: bool,
    },
    /// A half is held in the bits of a 32-bit float, since that is how a probe records it.
    Float {
        width: u8,
    },
    /// A buffer's address.
    Address,
    /// Any other pointer, or an image or a sampler. No probe can record one.
    Pointer,
    /// What the host cannot look into, such as a cooperative matrix.
    Opaque,
}

impl Kind {
    pub const WORD: Self = Self::Int { width: 32, signed: false };

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float { .. })
    }

    /// In bits, as memory holds it.
    pub fn width(self) -> u32 {
        match self {
            Self::Int { width, .. } | Self::Float { width } => width.into(),
            Self::Bool => 1,
            Self::Address | Self::Pointer | Self::Opaque => 64,
        }
    }

    pub fn bytes(self) -> u64 {
        self.width().div_ceil(8).into()
    }

    /// How many a probe records. None if it cannot.
    pub(crate) fn words(self) -> Option<usize> {
        (!matches!(self, Self::Pointer | Self::Opaque)).then(|| self.width().div_ceil(32) as usize)
    }

    /// `bits` without those that the kind has no room for.
    pub(crate) fn truncate(self, bits: u64) -> u64 {
        if self.is_float() { bits } else { bits & (u64::MAX >> (64 - self.width())) }
    }

    /// The number that memory holds as `bits`.
    pub fn stored(self, bits: u64) -> Number {
        let is_half = self == Self::Float { width: 16 };
        Number::new(self, if is_half { f16::from_bits(bits as u16).to_f32().to_bits().into() } else { bits })
    }

    /// The bits of the float that is nearest to `value`.
    pub(crate) fn nearest(self, value: f64) -> u64 {
        match self.width() {
            16 => f16::from_f64(value).to_f32().to_bits().into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub kind: Kind,
    pub bits: u64,
    /// How far from this a driver's own value of it may be. It is infinite if the value is not known.
    pub slack: f32,
}

impl Number {
    pub fn new(kind: Kind, bits: u64) -> Self {
        Self { kind, bits, slack: 0.0 }
    }

    pub(crate) fn unknown(kind: Kind) -> Self {
        Self { kind, bits: 0, slack: f32::INFINITY }
    }

    pub fn is_known(self) -> bool {
        self.slack.is_finite()
    }

    /// The bits as a signed integer, whatever its type says.
    pub(crate) fn signed(self) -> i64 {
        let unused = 64 - self.kind.width();
        (self.bits << unused).cast_signed() >> unused
    }

    pub fn value(self) -> f64 {
        match self.kind {
            Kind::Float { width: 64 } => f64::from_bits(self.bits),
            Kind::Float { .. } => f32::from_bits(self.bits as u32).into(),
            Kind::Int { signed: true, .. } => self.signed() as f64,
            _ => self.bits as f64,
        }
    }

    /// Its bits as memory holds them.
    pub fn stored_bits(self) -> u64 {
        if self.kind == (Kind::Float { width: 16 }) { f16::from_f64(self.value()).to_bits().into() } else { self.bits }
    }

    /// Any two NaNs are equal, and so are the two zeros.
    pub fn equals(self, other: Self) -> bool {
        let floats = || [self, other].map(Self::value);
        self.bits == other.bits
            || (self.kind.is_float() && matches!(floats(), [a, b] if a == b || (a.is_nan() && b.is_nan())))
    }

    /// Infinite if only one of the two is a NaN.
    pub fn distance(self, other: Self) -> f64 {
        match (self.value() - other.value()).abs() {
            _ if self.equals(other) => 0.0,
            distance if distance.is_nan() => f64::INFINITY,
            // Two large integers can be one float.
            distance => distance.max(f64::MIN_POSITIVE),
        }
    }

    /// The distance as a share of the larger of the two, at most 1.
    pub fn relative_distance(self, other: Self) -> f64 {
        if self.equals(other) {
            0.0
        } else {
            (self.distance(other) / self.value().abs().max(other.value().abs())).min(1.0)
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            _ if !self.is_known() => f.write_str("?"),
            Kind::Bool => (self.bits != 0).fmt(f),
            Kind::Int { signed: true, .. } => self.signed().fmt(f),
            Kind::Int { .. } => self.bits.fmt(f),
            Kind::Float { width: 64 } => write!(f, "{:?}", self.value()),
            Kind::Float { .. } => write!(f, "{:?}", self.value() as f32),
            Kind::Address => write!(f, "{:#x}", self.bits),
            Kind::Pointer | Kind::Opaque => f.write_str("_"),
        }
    }
}
