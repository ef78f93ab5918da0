//! Memory as a row of cells, which is how shadow memory mirrors it.
//!
//! A variable with no layout has a cell for each scalar. A buffer has one for every few bytes.

use std::ops::Range;

use super::effect::MemoryAccess;
use super::matrices::MatrixAccess;
use super::place::Place;
use crate::ir::spirv::{Decoration, Op};
use crate::ir::{Bound, Id, Module, Operand, Pointer, Step, Type, malformed};
use crate::model::Result;

/// An access to more separate runs of cells than this is not followed.
const MAX_RUNS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Granularity {
    Scalars,
    Bytes(u32),
}

/// A type at a place in memory. `owner` is the member whose decorations lay a matrix out.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub ty: Id,
    owner: Option<(Id, u32)>,
    /// The distance between a vector's components, where it is a column of a row-major matrix.
    spread: Option<u32>,
}

impl Part {
    pub fn whole(ty: Id) -> Self {
        Self { ty, owner: None, spread: None }
    }
}

/// The number of scalars in a type, with specialization constants at their present values.
pub(crate) fn scalar_count(module: &Module, ty: Id) -> Result<u32> {
    Ok(match module.ty(ty)? {
        Type::Vector { component: inner, count } | Type::Matrix { column: inner, count } => {
            scalar_count(module, inner)?.saturating_mul(count)
        }
        Type::Array { element, length } => {
            scalar_count(module, element)?.saturating_mul(present_length(module, length))
        }
        Type::Struct { members } => members
            .into_iter()
            .try_fold(0_u32, |sum, it| scalar_count(module, it).map(|count| sum.saturating_add(count)))?,
        _ => 1,
    })
}

/// The same for the type of `value`.
pub(crate) fn scalars_in(module: &Module, value: Id) -> Result<u32> {
    scalar_count(module, module.type_of(value)?)
}

/// Whether a value of type `ty` can be taken apart into its scalars, and has no more than `most`.
pub(crate) fn can_be_taken_apart(module: &Module, ty: Id, most: u32) -> bool {
    let has_fixed_parts = match module.ty(ty) {
        Ok(Type::Struct { members }) => members.into_iter().all(|member| can_be_taken_apart(module, member, most)),
        Ok(Type::Array { element, length }) => {
            length.is_some_and(|length| module.fixed_value(length).is_some())
                && can_be_taken_apart(module, element, most)
        }
        Ok(Type::CooperativeMatrix { .. } | Type::Opaque(_)) | Err(_) => false,
        Ok(_) => true,
    };
    has_fixed_parts && scalar_count(module, ty).is_ok_and(|count| count <= most)
}

impl MemoryAccess {
    /// The size of the smallest scalar that it touches, or 4 if that is less.
    pub fn narrowest_bytes(&self, module: &Module) -> Result<u32> {
        let of_pointee = narrowest_bytes(module, module.pointee(self.operand)?.1)?;
        Ok(self.matrix.map_or(of_pointee, |matrix| matrix.component_bytes.min(of_pointee)))
    }
}

fn narrowest_bytes(module: &Module, ty: Id) -> Result<u32> {
    match module.ty(ty)? {
        Type::Array { element, .. } => narrowest_bytes(module, element),
        Type::Struct { members } => {
            members.into_iter().try_fold(4, |least, member| Ok(least.min(narrowest_bytes(module, member)?)))
        }
        _ => Ok(module.scalar_bytes(ty).unwrap_or(4).min(4)),
    }
}

fn present_length(module: &Module, length: Option<Id>) -> u32 {
    length.and_then(|length| module.value(length)).map_or(u32::MAX, |length| length.try_into().unwrap_or(u32::MAX))
}

impl Granularity {
    /// The cells of one scalar.
    fn width(self, module: &Module, ty: Id) -> Result<u32> {
        Ok(match (self, module.scalar_bytes(ty)) {
            (Self::Bytes(cell_bytes), Some(bytes)) => (bytes / cell_bytes).max(1),
            _ => 1,
        })
    }

    /// Where a struct's member starts, and the member.
    fn member(self, module: &Module, part: Part, members: &[Id], member: u32) -> Result<(u32, Part)> {
        let ty = *members.get(member as usize).ok_or_else(|| malformed("a struct has no such member"))?;
        let start = match self {
            Self::Scalars => members[..member as usize]
                .iter()
                .try_fold(0_u32, |sum, &it| scalar_count(module, it).map(|count| sum.saturating_add(count)))?,
            Self::Bytes(bytes) => {
                module.decoration_value(part.ty, Some(member), Decoration::Offset).unwrap_or(0) / bytes
            }
        };
        Ok((start, Part { ty, owner: Some((part.ty, member)), spread: None }))
    }

    /// The cells from one element to the next, their number, and an element.
    pub fn element(self, module: &Module, part: Part) -> Result<Option<(u32, u32, Part)>> {
        let shape = module.ty(part.ty)?;
        let (ty, count) = match shape {
            Type::Vector { component: inner, count } | Type::Matrix { column: inner, count } => (inner, count),
            Type::Array { element, length } => (element, present_length(module, length)),
            // Its elements share one cell.
            Type::CooperativeMatrix { component, .. } => return Ok(Some((0, u32::MAX, Part::whole(component)))),
            _ => return Ok(None),
        };
        let inner = Part { ty, spread: None, ..part };
        let Self::Bytes(bytes) = self else { return Ok(Some((scalar_count(module, ty)?, count, inner))) };
        let (owner, member) = part.owner.unzip();
        let owner = owner.unwrap_or(Id::NONE);
        let matrix_stride = module.decoration_value(owner, member, Decoration::MatrixStride).unwrap_or(0) / bytes;
        Ok(Some(match shape {
            Type::Array { .. } => {
                (module.decoration_value(part.ty, None, Decoration::ArrayStride).unwrap_or(0) / bytes, count, inner)
            }
            Type::Matrix { .. } if module.decoration(owner, member, Decoration::RowMajor).is_some() => {
                (self.width(module, ty)?, count, Part { spread: Some(matrix_stride), ..inner })
            }
            Type::Matrix { .. } => (matrix_stride, count, inner),
            _ => (part.spread.unwrap_or(self.width(module, ty)?), count, inner),
        }))
    }

    /// Where the part of a value that `indices` pick starts, and that part.
    pub fn pick(self, module: &Module, mut part: Part, indices: impl IntoIterator<Item = u32>) -> Result<(u32, Part)> {
        let mut start = 0_u32;
        for index in indices {
            let offset;
            (offset, part) = match (module.ty(part.ty)?, self.element(module, part)?) {
                (Type::Struct { members }, _) => self.member(module, part, &members, index)?,
                (_, Some((stride, _, inner))) => (stride.saturating_mul(index), inner),
                _ => return Err(malformed("an index picks a part of a scalar")),
            };
            start = start.saturating_add(offset);
        }
        Ok((start, part))
    }

    /// The part that `pointer` points to.
    pub fn pointed_to(self, module: &Module, pointer: &Pointer) -> Result<Part> {
        let (_, ty) = module.pointee(pointer.root)?;
        // Every element of an array is alike.
        let index =
            |step: &Step| if step.bound == Bound::Member { module.value(step.index).unwrap_or(0) as u32 } else { 0 };
        Ok(self.pick(module, Part::whole(ty), pointer.steps.iter().map(index))?.1)
    }

    /// The cells from a part's first to the end of its last.
    pub fn extent(self, module: &Module, part: Part) -> Result<u32> {
        let end_of = |index: u32| {
            let (start, inner) = self.pick(module, part, [index])?;
            Ok(start.saturating_add(self.extent(module, inner)?))
        };
        match (module.ty(part.ty)?, self.element(module, part)?) {
            (Type::Struct { members }, _) => {
                (0..members.len() as u32).try_fold(0, |end, member| end_of(member).map(|own| own.max(end)))
            }
            (_, Some((_, count, _))) => end_of(count.saturating_sub(1)),
            (_, None) => self.width(module, part.ty),
        }
    }

    /// The size of a cell in the array that holds `matrix`.
    pub fn cell_bytes(self, matrix: MatrixAccess) -> u32 {
        match self {
            Self::Scalars => matrix.scalar_bytes,
            Self::Bytes(bytes) => bytes,
        }
    }

    /// The cells that hold a part's values, without its padding. None if they are too scattered.
    pub fn runs(self, module: &Module, part: Part) -> Result<Option<Vec<Range<u32>>>> {
        let count = match (module.ty(part.ty)?, self.element(module, part)?) {
            _ if self == Self::Scalars => {
                return Ok(Some(std::iter::once(0..scalar_count(module, part.ty)?).collect()));
            }
            (Type::Struct { members }, _) => members.len() as u32,
            (_, Some((_, count @ ..=0xffff, _))) => count,
            (_, Some(_)) => return Ok(None),
            (_, None) => return Ok(Some(std::iter::once(0..self.width(module, part.ty)?).collect())),
        };
        self.runs_of(module, part, 0..count)
    }

    /// The same for some members or elements of a part.
    fn runs_of(
        self,
        module: &Module,
        part: Part,
        indices: impl IntoIterator<Item = u32>,
    ) -> Result<Option<Vec<Range<u32>>>> {
        let mut all: Vec<Range<u32>> = Vec::new();
        for index in indices {
            let (start, inner) = self.pick(module, part, [index])?;
            let Some(runs) = self.runs(module, inner)?.filter(|_| all.len() <= MAX_RUNS) else { return Ok(None) };
            for run in runs.into_iter().map(|run| run.start.saturating_add(start)..run.end.saturating_add(start)) {
                match all.last_mut().filter(|last| last.end == run.start) {
                    Some(last) => last.end = run.end,
                    None => all.push(run),
                }
            }
        }
        Ok(Some(all))
    }

    /// Where each scalar of a part starts.
    pub fn scalar_starts(self, module: &Module, part: Part) -> Result<Vec<u32>> {
        let Some(parts) = module.part_types(part.ty)? else { return Ok(vec![0]) };
        let mut all = Vec::new();
        for index in 0..parts.len() as u32 {
            let (start, inner) = self.pick(module, part, [index])?;
            all.extend(self.scalar_starts(module, inner)?.into_iter().map(|own| own.saturating_add(start)));
        }
        Ok(all)
    }

    /// The runs that the access at `place` means. Compilers load all of a vector to swizzle it.
    pub fn accessed_runs(self, module: &Module, place: &Place, pointer: &Pointer) -> Result<Option<Vec<Range<u32>>>> {
        let part = self.pointed_to(module, pointer)?;
        let Some(loaded) = place.inst.result_id.filter(|_| place.inst.op() == Op::Load) else {
            return self.runs(module, part);
        };
        let picks = |&position: &usize| {
            let user = &place.scope.body[position];
            let literals = user
                .operands
                .iter()
                .filter_map(|operand| if let Operand::LiteralBit32(index) = operand { Some(*index) } else { None });
            match user.op() {
                Op::CompositeExtract => Some(literals.take(1).collect()),
                Op::VectorShuffle if user.id(0) == user.id(1) => {
                    Some(literals.map(|index| index % module.components_of(loaded) as u32).collect())
                }
                _ => None,
            }
        };
        match place.scope.users(module, loaded).iter().map(picks).collect::<Option<Vec<Vec<u32>>>>() {
            Some(picks) if !picks.is_empty() => {
                self.runs_of(module, part, picks.concat().into_iter().collect::<std::collections::BTreeSet<_>>())
            }
            _ => self.runs(module, part),
        }
    }
}
