//! What a SPIR-V module's image types and stage variables ask of their host.

use shadecheck_instrument::ir::spirv::{Decoration, Dim, ImageFormat, Op};
use shadecheck_instrument::ir::{Id, Module, Operand, Type};

use crate::data::NumberKind;
use crate::shader::{Image, ImageUse, ResourceKind, Varying};
use crate::vocabulary::graphics::{StorageTextureAccess, TextureFormat, TextureViewDimension as Dimension};

/// No device has more locations.
const MAX_LOCATIONS: u32 = 256;

/// `ty` is the type of `variable`, or of its elements.
pub(super) fn handle_kind(module: &Module, variable: Id, ty: Id) -> ResourceKind {
    let is_combined = module.global(ty).is_some_and(|declared| declared.op() == Op::TypeSampledImage);
    let inner =
        module.global(ty).and_then(|declared| if is_combined { module.global(declared.id(0)) } else { Some(declared) });
    let image = match inner {
        Some(it) if it.op() == Op::TypeSampler => return ResourceKind::Sampler { compares: None },
        Some(it) if it.op() == Op::TypeImage => it,
        Some(it) if it.op() == Op::TypeAccelerationStructureKHR => {
            return ResourceKind::Scene { returns_vertices: false };
        }
        _ => return ResourceKind::Unsupported("neither a buffer, a texture nor a sampler"),
    };
    let is_set = |operand| image.literal(operand) == Some(1);
    let has = |decoration| module.decoration(variable, None, decoration).is_some();
    let (kind, is_storage) = (number_kind(module, image.id(0)), image.literal(5) == Some(2));
    let format = match image.operands.get(6) {
        Some(Operand::ImageFormat(ImageFormat::R64i)) => {
            return ResourceKind::Unsupported("an image of signed 64-bit texels");
        }
        Some(&Operand::ImageFormat(declared)) if is_storage => storage_format(declared),
        _ => None,
    };
    let access = match (has(Decoration::NonReadable), has(Decoration::NonWritable)) {
        (_, true) => StorageTextureAccess::ReadOnly,
        (true, false) => StorageTextureAccess::WriteOnly,
        (false, false) => StorageTextureAccess::ReadWrite,
    };
    let dimension = match (image.operands.get(1), is_set(3)) {
        (Some(Operand::Dim(Dim::Dim1D)), false) => Dimension::D1,
        (Some(Operand::Dim(Dim::Dim2D | Dim::DimSubpassData)), false) => Dimension::D2,
        (Some(Operand::Dim(Dim::Dim1D | Dim::Dim2D)), true) => Dimension::D2Array,
        (Some(Operand::Dim(Dim::Dim3D)), _) => Dimension::D3,
        (Some(Operand::Dim(Dim::DimCube)), false) => Dimension::Cube,
        (Some(Operand::Dim(Dim::DimCube)), true) => Dimension::CubeArray,
        (Some(Operand::Dim(Dim::DimBuffer)), _) => {
            return ResourceKind::TexelBuffer { kind, format, access: is_storage.then_some(access) };
        }
        _ => return ResourceKind::Unsupported("an image of another dimension"),
    };
    let usage = match module.decoration_value(variable, None, Decoration::InputAttachmentIndex) {
        index if image.operands.get(1) == Some(&Operand::Dim(Dim::DimSubpassData)) => {
            ImageUse::InputAttachment { index: index.unwrap_or(0) }
        }
        _ if is_combined => ImageUse::Combined { compares: is_set(2) },
        _ if is_storage => ImageUse::Storage { format, access },
        _ => ImageUse::Sampled,
    };
    let is_1d_array = is_set(3) && image.operands.get(1) == Some(&Operand::Dim(Dim::Dim1D));
    ResourceKind::Image(Image { dimension, is_1d_array, kind, is_depth: is_set(2), is_multisampled: is_set(4), usage })
}

fn storage_format(format: ImageFormat) -> Option<TextureFormat> {
    let name = format!("{format:?}").to_lowercase();
    let (stem, suffix) = name.split_at(name.rfind(|letter: char| letter.is_ascii_digit())? + 1);
    let name = match (stem, suffix) {
        ("r11fg11fb10", _) => "rg11b10ufloat".to_owned(),
        (_, "f") => format!("{stem}float"),
        (_, "") => format!("{stem}unorm"),
        (_, "i") => format!("{stem}sint"),
        (_, "ui") => format!("{stem}uint"),
        _ => name,
    };
    serde_json::from_value(name.into()).ok()
}

fn number_kind(module: &Module, scalar: Id) -> NumberKind {
    match module.ty(scalar) {
        Ok(Type::Int { signed: true, .. }) => NumberKind::Signed,
        Ok(Type::Int { signed: false, .. }) => NumberKind::Unsigned,
        _ => NumberKind::Float,
    }
}

/// Adds the locations that an input or an output takes. Built-ins have none.
pub(super) fn add_varyings(module: &Module, variable: Id, ty: Id, all: &mut Vec<Varying>) {
    let number = |decoration| module.decoration_value(variable, None, decoration);
    let earlier = all.len();
    add_parts(module, ty, &mut number(Decoration::Location), number(Decoration::Component).unwrap_or(0), all);
    let is_of_patch = [(variable, None), (ty, Some(0))]
        .iter()
        .any(|&(id, member)| module.decoration(id, member, Decoration::Patch).is_some());
    let is_per_primitive = is_of_patch || module.is_per_primitive(variable, ty);
    all[earlier..].iter_mut().for_each(|added| added.is_per_primitive = is_per_primitive);
}

fn add_parts(module: &Module, ty: Id, next: &mut Option<u32>, first_component: u32, all: &mut Vec<Varying>) {
    let (inner, count) = match module.ty(ty) {
        Ok(Type::Struct { members }) => {
            for (at, member) in (0..).zip(members) {
                *next = module.decoration_value(ty, Some(at), Decoration::Location).or(*next);
                add_parts(
                    module,
                    member,
                    next,
                    module.decoration_value(ty, Some(at), Decoration::Component).unwrap_or(0),
                    all,
                );
            }
            return;
        }
        Ok(Type::Matrix { column, count }) => (column, count.into()),
        Ok(Type::Array { element, length }) => (element, length.and_then(|length| module.value(length)).unwrap_or(0)),
        leaf => {
            let (scalar, count) =
                if let Ok(Type::Vector { component, count }) = leaf { (component, count) } else { (ty, 1) };
            let Some(location) = next.map(|location| location.min(MAX_LOCATIONS)) else { return };
            let components = first_component.saturating_add(count);
            match all.iter_mut().find(|known| known.location == location) {
                Some(known) => known.components = known.components.max(components),
                None => all.push(Varying {
                    location,
                    kind: number_kind(module, scalar),
                    components,
                    is_per_primitive: false,
                }),
            }
            return *next = (location < MAX_LOCATIONS).then_some(location + 1);
        }
    };
    for _ in 0..count.min(MAX_LOCATIONS.into()) {
        if next.is_some() {
            add_parts(module, inner, next, first_component, all);
        }
    }
}
