//! What a stage's outputs are for.

use super::spirv::{BuiltIn, Decoration};
use super::{Id, Module, Operand, Type};

impl Module {
    /// The variable, and the member if the position is one of a block's.
    pub(crate) fn path_to_position(&self, variable: Id) -> Option<(Id, Option<u32>)> {
        self.path_to_built_in(variable, BuiltIn::Position)
    }

    pub(crate) fn path_to_built_in(&self, variable: Id, built_in: BuiltIn) -> Option<(Id, Option<u32>)> {
        let is_it =
            |id, member| self.decoration(id, member, Decoration::BuiltIn) == Some(&[Operand::BuiltIn(built_in)]);
        let (_, ty) = self.pointee(variable).ok()?;
        // A mesh stage has one for each vertex.
        let ty = if let Type::Array { element, .. } = self.ty(ty).ok()? { element } else { ty };
        match self.ty(ty).ok()? {
            Type::Struct { members } => {
                (0..members.len() as u32).find(|&at| is_it(ty, Some(at))).map(|at| (variable, Some(at)))
            }
            _ => is_it(variable, None).then_some((variable, None)),
        }
    }

    /// For an input or an output of a stage that sees several vertices: the type for one of them, if it has one for each.
    pub(crate) fn type_for_one_vertex(&self, variable: Id) -> Option<Id> {
        let Type::Array { element, .. } = self.ty(self.pointee(variable).ok()?.1).ok()? else { return None };
        let is_of_patch = |id, member| self.decoration(id, member, Decoration::Patch).is_some();
        let is_a_level = [BuiltIn::TessLevelOuter, BuiltIn::TessLevelInner]
            .into_iter()
            .any(|level| self.path_to_built_in(variable, level).is_some());
        (!is_of_patch(variable, None) && !is_of_patch(element, Some(0)) && !is_a_level).then_some(element)
    }

    /// Whether an output of a mesh has the corners of its primitives.
    pub(crate) fn holds_corners(&self, variable: Id) -> bool {
        use BuiltIn::{PrimitiveLineIndicesEXT, PrimitivePointIndicesEXT, PrimitiveTriangleIndicesEXT};
        matches!(
            self.decoration(variable, None, Decoration::BuiltIn),
            Some([Operand::BuiltIn(PrimitivePointIndicesEXT | PrimitiveLineIndicesEXT | PrimitiveTriangleIndicesEXT)])
        )
    }

    /// Those that an input or an output takes. For a mesh's output, `ty` is that of one element.
    pub(crate) fn locations(&self, variable: Id, ty: Id) -> Vec<u32> {
        let members = if let Ok(Type::Struct { members }) = self.ty(ty) { members.to_vec() } else { vec![ty] };
        let mut next = self.decoration_value(variable, None, Decoration::Location);
        let mut all = Vec::new();
        for (number, member) in (0..).zip(members) {
            let Some(first) = self.decoration_value(ty, Some(number), Decoration::Location).or(next) else { continue };
            all.extend(first..*next.insert(first.saturating_add(self.location_count(member))));
        }
        all
    }

    fn location_count(&self, ty: Id) -> u32 {
        /// More than any device has.
        const MOST: u64 = 1024;
        let count = match self.ty(ty) {
            Ok(Type::Matrix { column, count }) => u64::from(count) * u64::from(self.location_count(column)),
            Ok(Type::Array { element, length }) => length
                .and_then(|length| self.value(length))
                .unwrap_or(1)
                .saturating_mul(self.location_count(element).into()),
            Ok(Type::Struct { members }) => {
                members.into_iter().map(|member| u64::from(self.location_count(member))).sum()
            }
            Ok(Type::Vector { count: 3.., .. }) if self.scalar_bytes(ty) == Some(8) => 2,
            _ => 1,
        };
        count.min(MOST) as u32
    }

    /// Whether an input or an output of a mesh is one for each primitive. `ty` is that of one.
    pub fn is_per_primitive(&self, variable: Id, ty: Id) -> bool {
        let is_marked = |id, member| self.decoration(id, member, Decoration::PerPrimitiveEXT).is_some();
        is_marked(variable, None) || is_marked(ty, Some(0))
    }
}
