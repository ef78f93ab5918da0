//! The number by which a module names a type, a value, a block or a function.

use std::fmt;

use super::Operand;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u32);

impl Id {
    /// What stands for a missing id. Nothing defines it, so whatever is asked of it has no answer.
    pub const NONE: Self = Self(0);

    pub fn of(operand: &Operand) -> Option<Self> {
        operand.id_ref_any().map(Self)
    }

    pub fn operand(self) -> Operand {
        Operand::IdRef(self.0)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
