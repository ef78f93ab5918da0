//! The names of checks and of accesses.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind of fault to look for. Its name is also the `kind` of its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Check {
    /// An index outside an array, a vector or a matrix.
    OutOfBounds,
    /// An index past the descriptors that are bound to an array.
    DescriptorOutOfBounds,
    /// A load or a store of a texel that the image does not have.
    TexelOutOfBounds,
    /// A descriptor index that differs within a subgroup and is not marked `NonUniform`.
    NonUniformIndex,
}

impl Check {
    /// Every check.
    pub const ALL: &[Self] =
        &[Self::OutOfBounds, Self::DescriptorOutOfBounds, Self::TexelOutOfBounds, Self::NonUniformIndex];

    /// The checks that run unless others are asked for.
    pub fn defaults() -> BTreeSet<Self> {
        Self::ALL.iter().copied().collect()
    }

    /// The name used in cases, options and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::DescriptorOutOfBounds => "descriptor-out-of-bounds",
            Self::TexelOutOfBounds => "texel-out-of-bounds",
            Self::NonUniformIndex => "non-uniform-index",
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
    pub const ALL: &[Self] = &[Self::Read, Self::Write, Self::Atomic];

    /// The name used in cases and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic",
        }
    }
}
