//! The names of checks, accesses and operations.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

/// A kind of fault to look for. Its name is also the `kind` of its records.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Check {
    /// An index outside an array, a vector or a matrix.
    OutOfBounds,
    /// An index past the descriptors that are bound to an array.
    DescriptorOutOfBounds,
    /// An access through an address that does not lie wholly inside one buffer.
    AddressOutOfBounds,
    /// A load or a store of a texel that the image does not have.
    TexelOutOfBounds,
    /// A descriptor index that differs within a subgroup and is not marked `NonUniform`.
    NonUniformIndex,
    /// Two accesses to workgroup memory, one of them a write, that nothing orders.
    WorkgroupRace,
    /// A race in a storage buffer or a storage texture, within one dispatch or one stage of a draw.
    StorageRace,
    /// A use of a local or a workgroup variable that has no value yet.
    UninitializedRead,
    /// A use of buffer bytes that nothing has given a value.
    UnwrittenRead,
    /// A division, a shift or a conversion that has no defined result.
    UndefinedArithmetic,
    /// An argument for which a built-in function's result is undefined.
    UndefinedArgument,
    /// An operation that makes a NaN or an infinity of operands that were none.
    NonFinite,
    /// A barrier that some of a workgroup come to more often than others.
    DivergentBarrier,
    /// A derivative, or a sample that needs one, that not all of a quad comes to.
    DivergentDerivative,
    /// More iterations in one invocation than [`crate::Options::loop_limit`].
    RunawayLoop,
    /// An `OpUnreachable` that is reached.
    Unreachable,
    /// A debug printf. It is no fault.
    Print,
}

impl Check {
    /// Every check.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The checks that run unless others are asked for.
    pub fn defaults() -> BTreeSet<Self> {
        Self::ALL.iter().copied().filter(|&check| check != Self::NonFinite).collect()
    }

    /// Whether the shader's results mean nothing once this has been recorded.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::RunawayLoop | Self::DivergentBarrier | Self::Unreachable)
    }

    /// The name used in cases, options and results.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What an instruction does to memory.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Access {
    /// A load, or the extraction of a vector's component.
    Read,
    /// A store, or the replacement of a vector's component.
    Write,
    /// Any atomic operation, loads and stores included.
    Atomic,
}

impl Access {
    /// Every kind of access.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The name used in cases and results.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What an `undefined-arithmetic` site does.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Operation {
    /// An integer division or remainder: by zero, or of the least integer by -1.
    Divide,
    /// A shift by the value's width or more.
    Shift,
    /// A conversion to an integer that cannot hold the float.
    Convert,
    /// A remainder with a negative operand.
    Remainder,
}

impl Operation {
    /// Every operation.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The name used in cases and results.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
