//! The number by which a module names a type, a value, a block or a function.

use super::Operand;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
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
