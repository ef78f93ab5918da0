//! What a stage's outputs are for.

use super::spirv::{BuiltIn, Decoration};
use super::{Id, Module, Operand, Type};

impl Module {
    /// The variable, and the member if the position is one of a block's.
    pub(crate) fn path_to_position(&self, variable: Id) -> Option<(Id, Option<u32>)> {
        let is_position = |id, member| {
            self.decoration(id, member, Decoration::BuiltIn) == Some(&[Operand::BuiltIn(BuiltIn::Position)])
        };
        let (_, ty) = self.pointee(variable).ok()?;
        // A mesh stage has one for each vertex.
        let ty = if let Type::Array { element, .. } = self.ty(ty).ok()? { element } else { ty };
        match self.ty(ty).ok()? {
            Type::Struct { members } => {
                (0..members.len() as u32).find(|&at| is_position(ty, Some(at))).map(|at| (variable, Some(at)))
            }
            _ => is_position(variable, None).then_some((variable, None)),
        }
    }

    /// Whether an input or an output of a mesh is one for each primitive. `ty` is that of one.
    pub fn is_per_primitive(&self, variable: Id, ty: Id) -> bool {
        let is_marked = |id, member| self.decoration(id, member, Decoration::PerPrimitiveEXT).is_some();
        is_marked(variable, None) || is_marked(ty, Some(0))
    }
}
