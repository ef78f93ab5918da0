//! An operation with its types, and what it may give.

use std::rc::Rc;

use smallvec::SmallVec;

use super::bounds::{Bounds, Precision};
use super::number::{Kind, Number};
use crate::ir::spirv::{GlslStd450Op, GroupOperation, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Code {
    #[display("Op{_0:?}")]
    Core(Op),
    #[display("{_0:?}")]
    Glsl(GlslStd450Op),
}

impl Code {
    fn is_among(self, first: Op, last: Op) -> bool {
        matches!(self, Self::Core(op) if (first as u32..=last as u32).contains(&(op as u32)))
    }

    pub(crate) fn is_of_a_subgroup(self) -> bool {
        self.is_among(Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap)
    }

    pub(crate) fn is_a_derivative(self) -> bool {
        self.is_among(Op::DPdx, Op::FwidthCoarse)
    }

    pub fn reads_texels(self) -> bool {
        self.is_among(Op::ImageSampleImplicitLod, Op::ImageRead)
    }

    /// Whether its result depends on the other pixels of its quad.
    pub fn reads_its_quad(self) -> bool {
        use Op::{
            ImageSampleDrefImplicitLod, ImageSampleImplicitLod, ImageSampleProjDrefImplicitLod,
            ImageSampleProjImplicitLod,
        };
        self.is_a_derivative()
            || matches!(
                self,
                Self::Core(
                    ImageSampleImplicitLod
                        | ImageSampleDrefImplicitLod
                        | ImageSampleProjImplicitLod
                        | ImageSampleProjDrefImplicitLod
                )
            )
    }
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub code: Code,
    /// The scalars in each operand.
    pub lengths: SmallVec<[usize; 4]>,
    pub result: Rc<[Kind]>,
    pub is_relaxed: bool,
    /// Whether its language takes a shift's count modulo the width.
    pub wraps_shifts: bool,
    /// For one that combines the lanes of a subgroup.
    pub grouping: Option<GroupOperation>,
}

/// What Vulkan permits for one scalar of a result.
#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Exactly(u64),
    /// `nominal` is the bits of the nearest value. With an infinite end, a NaN is permitted too.
    Between {
        nominal: u64,
        low: f64,
        high: f64,
    },
    /// Fields of this many bits, each of which may be off by one.
    Packed {
        nominal: u64,
        field_bits: u32,
    },
    /// Any result, because the shader has broken a rule. It completes "the result is undefined for".
    Undefined(&'static str),
    /// The host cannot work it out.
    Unknown,
}

impl Expected {
    pub(crate) fn float(bounds: Bounds, kind: Kind) -> Self {
        Self::Between { nominal: kind.nearest(bounds.nominal), low: bounds.low, high: bounds.high }
    }

    /// A driver may give anything for an infinity, but no arithmetic makes the opposite one of it.
    pub(super) fn without_opposite_infinity(self, kind: Kind) -> Self {
        match self {
            Self::Between { nominal, high, .. } if Number::new(kind, nominal).value() == f64::INFINITY => {
                Self::Between { nominal, low: f64::MIN, high }
            }
            Self::Between { nominal, low, .. } if Number::new(kind, nominal).value() == f64::NEG_INFINITY => {
                Self::Between { nominal, low, high: f64::MAX }
            }
            other => other,
        }
    }

    /// What a copy of `number` may be.
    pub(crate) fn copy_of(number: Number, is_relaxed: bool) -> Self {
        match number.kind {
            _ if !number.is_known() => Self::Unknown,
            Kind::Float { .. } => {
                let Bounds { low, high, .. } = Bounds::of(number, Precision::of(number.kind, is_relaxed));
                Self::Between { nominal: number.bits, low, high }
            }
            _ => Self::Exactly(number.bits),
        }
    }

    /// A boolean that can hold, that can fail to, or both.
    pub(crate) fn truth(nominal: bool, can_be: [bool; 2]) -> Self {
        match can_be {
            [true, true] => Self::Between { nominal: nominal.into(), low: 0.0, high: 1.0 },
            _ => Self::Exactly(nominal.into()),
        }
    }

    pub fn nominal(self) -> Option<u64> {
        match self {
            Self::Exactly(nominal) | Self::Between { nominal, .. } | Self::Packed { nominal, .. } => Some(nominal),
            Self::Undefined(_) | Self::Unknown => None,
        }
    }

    pub fn permits(self, number: Number) -> bool {
        match self {
            Self::Exactly(bits) => number.equals(Number::new(number.kind, bits)),
            Self::Between { low, high, .. } => {
                (low..=high).contains(&number.value())
                    || (number.value().is_nan() && (low.is_infinite() || high.is_infinite()))
            }
            Self::Packed { nominal, field_bits } => (0..u32::BITS).step_by(field_bits as usize).all(|shift| {
                let mask = (1 << field_bits) - 1;
                [0, 1, mask].contains(&((nominal >> shift).wrapping_sub(number.bits >> shift) & mask))
            }),
            Self::Undefined(_) | Self::Unknown => true,
        }
    }

    /// The nominal value, with as much slack as there is room around it.
    pub(crate) fn estimate(self, kind: Kind) -> Number {
        match self {
            Self::Exactly(bits) => Number::new(kind, bits),
            Self::Between { nominal, low, high } if low == high => Number::new(kind, nominal),
            Self::Between { nominal, low, high } if kind.is_float() && (high - low).is_finite() => {
                let value = Number::new(kind, nominal).value();
                Number { kind, bits: nominal, slack: ((high - value).max(value - low) as f32).next_up() }
            }
            _ => Number { bits: self.nominal().unwrap_or(0), ..Number::unknown(kind) },
        }
    }
}

/// Gives a scalar of an operand, by the positions of both.
pub(crate) type Reader<'a> = dyn FnMut(usize, usize) -> Number + 'a;

/// The operands, as they bear on one scalar of the result. Only what it depends on is read.
pub(super) struct Operands<'a> {
    pub operation: &'a Operation,
    /// Which scalar of the result.
    pub component: usize,
    pub kind: Kind,
    pub has_read_unknown: bool,
    pub read: &'a mut Reader<'a>,
}

impl Operands<'_> {
    pub fn len(&self, operand: usize) -> usize {
        self.operation.lengths.get(operand).copied().unwrap_or(1)
    }

    pub fn at(&mut self, operand: usize, index: usize) -> Number {
        let number = (self.read)(operand, index);
        self.has_read_unknown |= !number.is_known();
        number
    }

    /// The scalar that corresponds to the result's. A lone scalar stands for each.
    pub fn own(&mut self, operand: usize) -> Number {
        let number = self.at(operand, self.component % self.len(operand));
        let is_a_count = operand == 1 && self.operation.code.is_among(Op::ShiftRightLogical, Op::ShiftLeftLogical);
        if is_a_count && self.operation.wraps_shifts {
            Number { bits: number.bits % u64::from(self.kind.width()), ..number }
        } else {
            number
        }
    }

    pub fn bounds(&self, number: Number) -> Bounds {
        Bounds::of(number, Precision::of(number.kind, self.operation.is_relaxed))
    }

    pub fn float(&mut self, operand: usize) -> Bounds {
        let number = self.own(operand);
        self.bounds(number)
    }

    pub fn float_at(&mut self, operand: usize, index: usize) -> Bounds {
        let number = self.at(operand, index);
        self.bounds(number)
    }

    pub fn vector(&mut self, operand: usize) -> SmallVec<[Bounds; 4]> {
        (0..self.len(operand)).map(|index| self.float_at(operand, index)).collect()
    }

    /// For a result that is a struct of two members, each as long as the first operand.
    pub fn is_in_second_member(&self) -> bool {
        self.component >= self.len(0)
    }

    pub fn gives(&self, bounds: Bounds) -> Option<Expected> {
        Some(Expected::float(bounds, self.kind))
    }

    pub fn gives_bits(&self, bits: u64) -> Option<Expected> {
        Some(Expected::Exactly(self.kind.truncate(bits)))
    }

    pub fn gives_copy(&self, number: Number) -> Option<Expected> {
        Some(Expected::copy_of(number, self.operation.is_relaxed))
    }
}
