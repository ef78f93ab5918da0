//! Types as rows of scalars, and where those lie in memory.

use super::program::{Access, Chain, Link, MatrixLines, Port, Target};
use crate::evaluate::Kind;
use crate::ir::spirv::{Decoration, Op, StorageClass};
use crate::ir::{Id, Instruction, Module, Operand, Type, malformed};
use crate::model::{Error, Result};

/// The most that one value or variable may have.
const MAX_SCALARS: u64 = 1 << 20;

/// A type, with what its struct says of the matrices in it.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub ty: Id,
    /// Whether it lies in memory that has a layout.
    has_layout: bool,
    matrix_stride: u64,
    is_row_major: bool,
}

/// The type of each element and their number, if it is known. None for a struct or a scalar.
fn elements(module: &Module, ty: Id) -> Result<Option<(Id, Option<u64>)>> {
    Ok(match module.ty(ty)? {
        Type::Vector { component: inner, count } | Type::Matrix { column: inner, count } => {
            Some((inner, Some(count.into())))
        }
        Type::Array { element, length } => Some((element, length.and_then(|length| module.value(length)))),
        _ => None,
    })
}

pub(super) fn scalar_count(module: &Module, ty: Id) -> Result<u64> {
    Ok(match (module.ty(ty)?, elements(module, ty)?) {
        (Type::Void, _) => 0,
        (Type::Struct { members }, _) => members
            .into_iter()
            .try_fold(0_u64, |sum, member| Ok::<_, Error>(sum.saturating_add(scalar_count(module, member)?)))?,
        (_, Some((element, count))) => count.unwrap_or(0).saturating_mul(scalar_count(module, element)?),
        _ => 1,
    })
}

/// Such as `[7].position.x`.
pub(super) fn path_to_scalar(module: &Module, ty: Id, mut offset: u64) -> Result<String> {
    if let Type::Struct { members } = module.ty(ty)? {
        for (position, member) in (0..).zip(members) {
            match offset.checked_sub(scalar_count(module, member)?) {
                Some(rest) => offset = rest,
                None => {
                    let name = module.name(ty, Some(position)).map_or_else(|| position.to_string(), str::to_owned);
                    return Ok(format!(".{name}{}", path_to_scalar(module, member, offset)?));
                }
            }
        }
    }
    let Some((element, _)) = elements(module, ty)? else { return Ok(String::new()) };
    let each = scalar_count(module, element)?.max(1);
    Ok(match (module.ty(ty)?, ["x", "y", "z", "w"].get(offset as usize)) {
        (Type::Vector { .. }, Some(component)) => format!(".{component}"),
        _ => format!("[{}]{}", offset / each, path_to_scalar(module, element, offset % each)?),
    })
}

/// The kind and the offset of each scalar of `part`.
pub(super) fn scalars(module: &Module, part: Part) -> Result<Vec<(Kind, u64)>> {
    if scalar_count(module, part.ty)? > MAX_SCALARS {
        return Err(Error::Limit(format!("it has a value or a variable of over {MAX_SCALARS} scalars")));
    }
    let mut all = Vec::new();
    add_scalars(module, part, 0, &mut all)?;
    Ok(all)
}

fn add_scalars(module: &Module, part: Part, offset: u64, all: &mut Vec<(Kind, u64)>) -> Result<()> {
    let kind = match (module.ty(part.ty)?, elements(module, part.ty)?) {
        (Type::Void, _) => return Ok(()),
        (Type::Struct { members }, _) => {
            return (0..members.len() as u32).try_for_each(|member| {
                let (start, inner) = part.member(module, member)?;
                add_scalars(module, inner, offset + start, all)
            });
        }
        (_, Some((_, count))) => {
            let (stride, inner) = part.element(module)?;
            return (0..count.unwrap_or(0))
                .try_for_each(|index| add_scalars(module, inner, offset + index * stride, all));
        }
        (Type::Bool, _) => Kind::Bool,
        (Type::Int { width: width @ (8 | 16 | 32 | 64), signed }, _) => Kind::Int { width: width as u8, signed },
        (Type::Float { width: width @ (16 | 32 | 64) }, _) => Kind::Float { width: width as u8 },
        _ if module.is_address_type(part.ty) => Kind::Address,
        (Type::Pointer { .. } | Type::Opaque(Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage), _) => {
            Kind::Pointer
        }
        _ => Kind::Opaque,
    };
    all.push((kind, offset));
    Ok(())
}

impl Part {
    pub fn value(ty: Id) -> Self {
        Self { ty, has_layout: false, matrix_stride: 0, is_row_major: false }
    }

    /// All that `pointer` points to.
    pub fn pointee(module: &Module, pointer: Id) -> Result<Self> {
        use StorageClass::{PhysicalStorageBuffer, PushConstant, StorageBuffer, Uniform};
        let (class, ty) = module.pointee(pointer)?;
        Ok(Self {
            has_layout: matches!(class, Uniform | StorageBuffer | PhysicalStorageBuffer | PushConstant),
            ..Self::value(ty)
        })
    }

    pub fn member(self, module: &Module, member: u32) -> Result<(u64, Self)> {
        let Type::Struct { members } = module.ty(self.ty)? else {
            return Err(malformed("a member of what is no struct"));
        };
        let ty = *members.get(member as usize).ok_or_else(|| malformed("a member that its struct lacks"))?;
        if !self.has_layout {
            let earlier = members[..member as usize].iter().map(|&earlier| scalar_count(module, earlier));
            return Ok((earlier.sum::<Result<u64>>()?, Self::value(ty)));
        }
        let number = |wanted| module.decoration_value(self.ty, Some(member), wanted).map_or(0, u64::from);
        let is_row_major = module.decoration(self.ty, Some(member), Decoration::RowMajor).is_some();
        Ok((
            number(Decoration::Offset),
            Self { ty, matrix_stride: number(Decoration::MatrixStride), is_row_major, ..self },
        ))
    }

    /// The distance between its elements, and one of them.
    fn element(self, module: &Module) -> Result<(u64, Self)> {
        let Some((ty, _)) = elements(module, self.ty)? else {
            // All of a cooperative matrix is one scalar to the host.
            return Ok((0, self));
        };
        let scalar_bytes = || module.scalar_bytes(ty).map_or(0, u64::from);
        let stride = match module.ty(self.ty)? {
            _ if !self.has_layout => scalar_count(module, ty)?,
            Type::Matrix { .. } if self.is_row_major => scalar_bytes(),
            Type::Matrix { .. } => self.matrix_stride,
            Type::Vector { .. } if self.is_row_major => self.matrix_stride,
            Type::Vector { .. } => scalar_bytes(),
            _ => module.decoration_value(self.ty, None, Decoration::ArrayStride).map_or(0, u64::from),
        };
        Ok((stride, Self { ty, ..self }))
    }

    /// The part that constant indices pick, and its offset.
    pub fn pick(mut self, module: &Module, indices: impl Iterator<Item = u32>) -> Result<(u64, Self)> {
        let mut offset = 0;
        for index in indices {
            let (distance, inner) = match module.ty(self.ty)? {
                Type::Struct { .. } => self.member(module, index)?,
                _ => self.element(module).map(|(stride, inner)| (stride * u64::from(index), inner))?,
            };
            (offset, self) = (offset + distance, inner);
        }
        Ok((offset, self))
    }

    /// Follows `indices` from all that `base` points to, which this is.
    pub fn chain(mut self, module: &Module, base: Id, indices: impl Iterator<Item = Id>) -> Result<(Chain, Self)> {
        let mut chain = Chain::default();
        let mut holds_descriptors = module.slot(base).is_some();
        for index in indices {
            let length = elements(module, self.ty)?.and_then(|(_, length)| length);
            self = if let Type::Struct { .. } = module.ty(self.ty)? {
                let (offset, inner) = self.member(module, module.value(index).unwrap_or(0) as u32)?;
                chain.offset += offset;
                inner
            } else {
                let (stride, inner) = self.element(module)?;
                chain.links.push(Link { index, stride: (!holds_descriptors).then_some(stride), length });
                inner
            };
            holds_descriptors = false;
        }
        Ok((chain, self))
    }
}

/// For the load or the store of a cooperative matrix, with the id of its stride.
pub(super) fn matrix_access(module: &Module, inst: &Instruction) -> Result<(Access, Id)> {
    let (ty, first) =
        inst.result_type.map_or_else(|| module.type_of(inst.id(1)).map(|ty| (ty, 2)), |ty| Ok((ty, 1)))?;
    let unfit = || Error::Limit("it accesses a cooperative matrix whose shape in memory is not known".to_owned());
    let Type::CooperativeMatrix { component, rows, columns, .. } = module.ty(ty)? else { return Err(unfit()) };
    let sides = if module.value(inst.id(first)).ok_or_else(unfit)? == 0 { [rows, columns] } else { [columns, rows] };
    let [count, length] = sides.map(|side| module.value(side).unwrap_or(0));
    let (pointee, stride) = (Part::pointee(module, inst.id(0))?, inst.ids().nth(first + 1).ok_or_else(unfit)?);
    let (in_memory, own) = (scalars(module, pointee)?, scalars(module, Part::value(component))?);
    let (&(stored, _), &(element, _)) =
        in_memory.first().zip(own.first()).filter(|_| count * length > 0).ok_or_else(unfit)?;
    let (offsets, matrix) = match pointee.has_layout {
        true => {
            let stride_unit = in_memory.len() as u64 * stored.bytes();
            ((0..length).map(|nth| nth * element.bytes()).collect(), MatrixLines { count, stride_unit, element })
        }
        false => {
            let offsets = (0..(length * element.bytes()).div_ceil(stored.bytes())).collect();
            (offsets, MatrixLines { count, stride_unit: in_memory.len() as u64, element: stored })
        }
    };
    let is_address = module.storage_class(inst.id(0)) == Some(StorageClass::PhysicalStorageBuffer);
    Ok((
        Access { target: if is_address { Target::Address } else { Target::Variable }, offsets, matrix: Some(matrix) },
        stride,
    ))
}

/// What each scalar of an input or an output is. For a mesh's output, `ty` is that of one element.
pub(super) fn ports(module: &Module, variable: Id, ty: Id) -> Result<Vec<Port>> {
    let mut all = Vec::new();
    add_ports(module, (variable, None), ty, &mut 0, &mut all)?;
    Ok(all)
}

/// `owner` is the variable or the member that has the decorations.
fn add_ports(module: &Module, owner: (Id, Option<u32>), ty: Id, next: &mut u32, all: &mut Vec<Port>) -> Result<()> {
    let count = scalar_count(module, ty)?.min(MAX_SCALARS) as u32;
    if let Some(&[Operand::BuiltIn(which)]) = module.decoration(owner.0, owner.1, Decoration::BuiltIn) {
        all.extend((0..count).map(|component| Port::BuiltIn { which, component }));
        return Ok(());
    }
    *next = module.decoration_value(owner.0, owner.1, Decoration::Location).unwrap_or(*next);
    match (module.ty(ty)?, elements(module, ty)?) {
        (Type::Struct { members }, _) => {
            (0..).zip(members).try_for_each(|(member, inner)| add_ports(module, (ty, Some(member)), inner, next, all))
        }
        (Type::Array { .. } | Type::Matrix { .. }, Some((inner, length))) => {
            (0..length.unwrap_or(0)).try_for_each(|_| add_ports(module, (Id::NONE, None), inner, next, all))
        }
        _ => {
            let first = module.decoration_value(owner.0, owner.1, Decoration::Component).unwrap_or(0);
            all.extend((first..first + count).map(|component| Port::Location { location: *next, component }));
            *next += 1;
            Ok(())
        }
    }
}
