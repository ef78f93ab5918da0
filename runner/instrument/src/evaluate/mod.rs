//! What Vulkan permits an operation to give, worked out on the host.
//!
//! Shared with `shadecheck-runner`; not part of the supported interface.

#![allow(missing_docs)]

mod bounds;
mod floats;
mod functions;
mod integers;
mod number;
mod operation;
pub(crate) mod subgroups;
#[cfg(test)]
mod tests;

pub(crate) use self::bounds::Precision;
pub use self::number::{Kind, Number};
use self::operation::Operands;
pub(crate) use self::operation::Reader;
pub use self::operation::{Code, Expected, Operation};
use crate::ir::spirv::{GlslStd450Op, Op};

impl Operation {
    /// For one scalar of the result. `read` is asked for just the scalars that it depends on.
    pub(crate) fn expected<'a>(&'a self, component: usize, read: &'a mut Reader<'a>) -> Expected {
        let kind = self.result[component];
        let mut operands = Operands { operation: self, component, kind, has_read_unknown: false, read };
        let of = &mut operands;
        let expected = match self.code {
            // Arithmetic on a cooperative matrix has the usual opcodes.
            _ if kind == Kind::Opaque => None,
            Code::Core(op) => {
                floats::core(op, of).or_else(|| subgroups::core(op, of)).or_else(|| integers::core(op, of))
            }
            Code::Glsl(function) => integers::function(function, of).or_else(|| functions::function(function, of)),
        };
        if expected.is_none() {
            for (operand, &length) in self.lengths.iter().enumerate() {
                (0..length).for_each(|index| _ = of.at(operand, index));
            }
        }
        let expected = expected.filter(|_| !of.has_read_unknown).unwrap_or(Expected::Unknown);
        let keeps_signs =
            matches!(self.code, Code::Core(Op::FAdd | Op::FSub | Op::FMul) | Code::Glsl(GlslStd450Op::Fma));
        if keeps_signs { expected.without_opposite_infinity(kind) } else { expected }
    }

    /// Whether the host can work it out, given its operands.
    pub(crate) fn is_evaluated(&self) -> bool {
        let mut one = |_, _| Kind::Float { width: 32 }.stored(0x3f80_0000);
        !matches!(self.expected(0, &mut one), Expected::Unknown)
    }

    /// Whether the least change of an operand can make its result jump.
    pub(crate) fn is_discontinuous(&self) -> bool {
        use GlslStd450Op::{Ceil, FSign, Floor, Fract, Round, RoundEven, Step, Trunc};
        matches!(
            self.code,
            Code::Core(Op::FMod | Op::FRem)
                | Code::Glsl(Round | RoundEven | Trunc | FSign | Floor | Ceil | Fract | Step)
        )
    }

    /// Whether two drivers commonly differ in it by more than its last place.
    pub(crate) fn is_approximate(&self) -> bool {
        let transcendental = GlslStd450Op::Sin as u32..=GlslStd450Op::InverseSqrt as u32;
        self.code == Code::Core(Op::FDiv)
            || matches!(self.code, Code::Glsl(function) if transcendental.contains(&(function as u32)))
    }
}
