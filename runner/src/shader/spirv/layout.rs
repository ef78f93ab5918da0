//! Where the scalars of a SPIR-V type lie in memory.

use std::rc::Rc;

use shadecheck_instrument::ir::spirv::Decoration;
use shadecheck_instrument::ir::{Id, Module, Type};

use super::SpirvShader;
use crate::data::{Layout, Member, PointedTo, Pointee, Shape};
use crate::vocabulary::Scalar;

pub(super) fn scalar(module: &Module, ty: Id) -> Option<Scalar> {
    match module.ty(ty).ok()? {
        Type::Int { width, signed } => Scalar::integer(width as usize / 8, signed),
        Type::Float { width } => Scalar::float(width as usize / 8),
        _ => None,
    }
}

/// `owner` is the struct and the member that hold this type, whose decorations lay out a matrix.
pub(super) fn layout(shader: &Rc<SpirvShader>, ty: Id, owner: Option<(Id, u32)>) -> Result<Layout, String> {
    let module = shader.with_lines();
    let no_layout = || format!("the type %{ty} has no layout in memory");
    let scalar = |ty| match module.ty(ty) {
        Ok(Type::EncodedFloat { width }) => {
            Err(format!("it holds {width}-bit floats that are not IEEE's, whose bits a case has to give"))
        }
        _ if module.is_address_type(ty) => Ok(Scalar::U64),
        _ => scalar(module, ty).ok_or_else(no_layout),
    };
    let number = |id, member, decoration| {
        module.decoration_value(id, member, decoration).map(|value| value as usize).ok_or_else(no_layout)
    };
    Ok(match module.ty(ty).map_err(|error| error.to_string())? {
        Type::Vector { component, count } => Layout::vector(scalar(component)?, count as usize),
        Type::Matrix { column, count } => {
            let (Ok(Type::Vector { component, count: rows }), Some((owner, member))) = (module.ty(column), owner)
            else {
                return Err(no_layout());
            };
            let scalar = scalar(component)?;
            let stride = number(owner, Some(member), Decoration::MatrixStride)?;
            let is_row_major = module.decoration(owner, Some(member), Decoration::RowMajor).is_some();
            let (between_columns, between_rows) =
                if is_row_major { (scalar.size(), stride) } else { (stride, scalar.size()) };
            let column = Layout::sequence(Shape::Vector, Layout::Scalar(scalar), rows as usize, between_rows);
            Layout::sequence(Shape::Matrix, column, count as usize, between_columns)
        }
        Type::Array { element, length } => {
            let (shape, len) = match length {
                Some(length) => (Shape::Array, array_length(module, length)?),
                None => (Shape::RuntimeArray, 0),
            };
            Layout::sequence(shape, layout(shader, element, owner)?, len, number(ty, None, Decoration::ArrayStride)?)
        }
        Type::Struct { members } if is_compilers_wrapper(module, ty) && members.len() == 1 => {
            layout(shader, members[0], Some((ty, 0)))?
        }
        Type::Struct { members } => {
            let member = |(at, member_type): (u32, Id)| {
                Ok::<_, String>(Member {
                    name: module.name(ty, Some(at)).map_or_else(|| at.to_string(), str::to_owned),
                    offset: number(ty, Some(at), Decoration::Offset)?,
                    layout: layout(shader, member_type, Some((ty, at)))?,
                    pointee: pointee(shader, member_type),
                })
            };
            Layout::Struct { members: (0..).zip(members).map(member).collect::<Result<_, _>>()?, size: 0 }
        }
        _ => Layout::Scalar(scalar(ty)?),
    })
}

/// What `ty` points to, if it is a typed address or an array of them.
fn pointee(shader: &Rc<SpirvShader>, ty: Id) -> Option<Pointee> {
    let module = shader.with_lines();
    let target = match module.ty(ty).ok()? {
        Type::Array { element, .. } => return pointee(shader, element),
        Type::Struct { members } if is_compilers_wrapper(module, ty) => return pointee(shader, *members.first()?),
        Type::Pointer { pointee, .. } => pointee,
        _ => return None,
    };
    let stride = module.decoration_value(ty, None, Decoration::ArrayStride).map(|bytes| bytes as usize);
    let shader = shader.clone();
    Some(Pointee(Rc::new(move || {
        let mut layout = layout(&shader, target, None)?;
        // Only a member can say that it is a pointer in its turn.
        if let Some(inner) = pointee(&shader, target) {
            let only = Member { name: "0".to_owned(), offset: 0, layout, pointee: Some(inner) };
            layout = Layout::Struct { members: vec![only], size: 0 };
        }
        Ok(PointedTo { layout, stride })
    })))
}

pub(super) fn array_length(module: &Module, constant: Id) -> Result<usize, String> {
    let length = module.value(constant).and_then(|length| usize::try_from(length).ok()).filter(|&length| length > 0);
    length.ok_or_else(|| "an array's length is 0, or cannot be worked out".to_owned())
}

/// slangc puts each array that is a member into a struct of its own, which the user never wrote.
fn is_compilers_wrapper(module: &Module, ty: Id) -> bool {
    module.name(ty, None).is_some_and(|name| name.starts_with("_Array_") || name.starts_with("_MatrixStorage_"))
}
