//! An entry point's interface, from SPIR-V.

use std::collections::HashSet;

use shadecheck_instrument::ir::spirv::{Decoration, Op, StorageClass};
use shadecheck_instrument::ir::{EntryPoint, Id, Module, Type};

use super::execution_model;
use super::images::{add_varyings, handle_kind};
use crate::data::{Layout, Member, Scalar, Shape};
use crate::shader::{ArrayLength, BufferKind, Interface, Resource, ResourceKind, Stage};
use crate::verdict::{Failure, Stop, Symptom};

pub(in crate::shader) fn reflect(module: &Module, stage: Stage, name: &str) -> Result<Interface, Stop> {
    let failed = |message: String| Failure::new(Symptom::Compile, message);
    let entry = module.entries().find(|entry| entry.model == execution_model(stage) && entry.name == name);
    let entry = entry.ok_or_else(|| failed(format!("the module has no entry point `{name}`")))?;
    let used = module.variables_used_by(entry.function);
    let measured = measured_blocks(module, &entry)?;
    let mut interface = Interface::default();
    if stage == Stage::Compute {
        let size = module.workgroup_size(&entry).filter(|size| !size.contains(&0));
        interface.workgroup_size =
            size.ok_or_else(|| failed("the workgroup size is 0, or cannot be worked out".into()))?;
    }
    for (variable, class) in module.variables() {
        let (_, ty) = module.pointee(variable)?;
        match (class, module.slot(variable)) {
            (_, Some(slot)) => {
                let (ty, array) = match module.ty(ty)? {
                    Type::Array { element, length: None } => (element, Some(ArrayLength::Unsized)),
                    Type::Array { element, length: Some(length) } => {
                        let length = array_length(module, length).map_err(failed)?;
                        (element, Some(ArrayLength::Sized(length.try_into().unwrap_or(u32::MAX))))
                    }
                    _ => (ty, None),
                };
                let kind = resource_kind(module, variable, class, ty, measured.contains(&ty))?;
                interface.add(Resource {
                    names: names(module, variable, ty)?,
                    slot,
                    used: used.contains(&variable),
                    kind,
                    array,
                });
            }
            (StorageClass::Output, _) if entry.interface.contains(&variable) => {
                add_varyings(module, variable, ty, &mut interface.outputs)
            }
            _ if !used.contains(&variable) => {}
            (StorageClass::Input, _) => add_varyings(module, variable, ty, &mut interface.inputs),
            (StorageClass::PushConstant, _) => {
                let layout = layout(module, ty, None).map_err(|why| failed(format!("in the push constants, {why}")))?;
                interface.set_push(module.name(variable, None), layout);
            }
            (StorageClass::Workgroup, _) => {
                interface.workgroup_bytes = interface.workgroup_bytes.saturating_add(packed_size(module, ty)?);
            }
            _ => {}
        }
    }
    Ok(interface)
}

/// The block types whose runtime-sized array the entry point asks the length of.
fn measured_blocks(module: &Module, entry: &EntryPoint) -> Result<HashSet<Id>, Stop> {
    let code = module.reachable([entry.function]).into_iter().flat_map(|function| &function.body);
    code.filter(|inst| inst.op() == Op::ArrayLength).map(|inst| Ok(module.pointee(inst.id(0))?.1)).collect()
}

fn names(module: &Module, variable: Id, ty: Id) -> Result<Vec<String>, Stop> {
    let (block, only_member) = match module.ty(ty)? {
        Type::Struct { members } => (module.name(ty, None), module.name(ty, Some(0)).filter(|_| members.len() == 1)),
        _ => (None, None),
    };
    Ok([module.name(variable, None), block, only_member].into_iter().flatten().map(str::to_owned).collect())
}

fn resource_kind(
    module: &Module,
    variable: Id,
    class: StorageClass,
    ty: Id,
    length_is_read: bool,
) -> Result<ResourceKind, Stop> {
    let members = match module.ty(ty)? {
        Type::Struct { members } => members.len() as u32,
        _ => return Ok(handle_kind(module, variable, ty)),
    };
    let has = |id, member, decoration| module.decoration(id, member, decoration).is_some();
    let kind = if class == StorageClass::Uniform && !has(ty, None, Decoration::BufferBlock) {
        BufferKind::Uniform
    } else if has(variable, None, Decoration::NonWritable)
        || (0..members).all(|at| has(ty, Some(at), Decoration::NonWritable))
    {
        BufferKind::ReadOnly
    } else {
        BufferKind::ReadWrite
    };
    Ok(ResourceKind::Buffer { kind, layout: layout(module, ty, None), min_binding: 0, length_is_read })
}

pub(super) fn scalar(module: &Module, ty: Id) -> Option<Scalar> {
    match module.ty(ty).ok()? {
        Type::Int { width, signed } => Scalar::integer(width as usize / 8, signed),
        Type::Float { width } => Scalar::float(width as usize / 8),
        _ => None,
    }
}

/// `owner` is the struct and the member that hold this type, whose decorations lay out a matrix.
fn layout(module: &Module, ty: Id, owner: Option<(Id, u32)>) -> Result<Layout, String> {
    let no_layout = || format!("the type %{ty} has no layout in memory");
    let scalar = |ty| scalar(module, ty).ok_or_else(no_layout);
    let number = |id, member, decoration| {
        module.decoration_value(id, member, decoration).map(|it| it as usize).ok_or_else(no_layout)
    };
    Ok(match module.ty(ty).map_err(|error| error.to_string())? {
        Type::Vector { component, count } => Layout::vector(scalar(component)?, count as usize),
        Type::Matrix { column, count } => {
            let (Ok(Type::Vector { component, count: rows }), Some((owner, member))) = (module.ty(column), owner)
            else {
                return Err(no_layout());
            };
            let (scalar, stride) = (scalar(component)?, number(owner, Some(member), Decoration::MatrixStride)?);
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
            Layout::sequence(shape, layout(module, element, owner)?, len, number(ty, None, Decoration::ArrayStride)?)
        }
        Type::Struct { members } if is_compilers_wrapper(module, ty) && members.len() == 1 => {
            layout(module, members[0], Some((ty, 0)))?
        }
        Type::Struct { members } => {
            let member = |(at, member_type): (u32, Id)| {
                Ok::<_, String>(Member {
                    name: module.name(ty, Some(at)).map_or_else(|| at.to_string(), str::to_owned),
                    offset: number(ty, Some(at), Decoration::Offset)?,
                    layout: layout(module, member_type, Some((ty, at)))?,
                })
            };
            Layout::Struct { members: (0..).zip(members).map(member).collect::<Result<_, _>>()?, size: 0 }
        }
        _ => Layout::Scalar(scalar(ty)?),
    })
}

fn array_length(module: &Module, constant: Id) -> Result<usize, String> {
    let length = module.value(constant).and_then(|length| usize::try_from(length).ok()).filter(|&length| length > 0);
    length.ok_or_else(|| "an array's length is 0, or cannot be worked out".to_owned())
}

/// slangc puts each array that is a member into a struct of its own, which the user never wrote.
fn is_compilers_wrapper(module: &Module, ty: Id) -> bool {
    module.name(ty, None).is_some_and(|name| name.starts_with("_Array_") || name.starts_with("_MatrixStorage_"))
}

/// The least that a type can take in workgroup memory.
fn packed_size(module: &Module, ty: Id) -> Result<u64, Stop> {
    Ok(match module.ty(ty)? {
        Type::Int { width, .. } | Type::Float { width } => (width / 8).into(),
        Type::Vector { component: inner, count } | Type::Matrix { column: inner, count } => {
            packed_size(module, inner)?.saturating_mul(count.into())
        }
        Type::Array { element, length } => {
            packed_size(module, element)?.saturating_mul(length.and_then(|length| module.value(length)).unwrap_or(0))
        }
        Type::Struct { members } => members
            .into_iter()
            .try_fold(0, |sum: u64, member| packed_size(module, member).map(|size| sum.saturating_add(size)))?,
        _ => 4,
    })
}
