//! An entry point's interface, from naga's IR.

use naga::common::wgsl::ToWgsl;
use naga::valid::GlobalUse;
use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, ImageClass, ImageDimension, Module, ScalarKind, StorageAccess,
    Type, TypeInner,
};

use super::{NagaShader, Specialized, slot_of};
use crate::data::{Layout, Member, NumberKind, Shape, TexelForm};
use crate::shader::{
    ArrayLength, BufferKind, Image, ImageUse, Interface, MeshOutput, Resource, ResourceKind, Sampling, Varying,
};
use crate::vocabulary::graphics::{StorageTextureAccess, TextureViewDimension as Dimension, Topology};
use crate::vocabulary::{Scalar, Stage};

impl NagaShader {
    pub(in crate::shader) fn reflect(&self, stage: Stage, entry: &str, specialized: &Specialized) -> Interface {
        let module = &self.module;
        let is_entry = |point: &naga::EntryPoint| Some(point.stage) == super::naga_stage(stage) && point.name == entry;
        let mut interface = specialized.workgroup(is_entry);
        let uses = module.entry_points.iter().position(is_entry).map(|index| self.info.get_entry_point(index));
        for (handle, variable) in module.global_variables.iter() {
            let usage = uses.map_or(GlobalUse::empty(), |uses| uses[handle]);
            if let Some(binding) = variable.binding {
                let (ty, array) = match module.types[variable.ty].inner {
                    TypeInner::BindingArray { base, size: ArraySize::Constant(count) } => {
                        (base, Some(ArrayLength::Sized(count.get())))
                    }
                    TypeInner::BindingArray { base, .. } => (base, Some(ArrayLength::Unsized)),
                    _ => (variable.ty, None),
                };
                let variable = &GlobalVariable { ty, ..variable.clone() };
                interface.add(Resource {
                    array,
                    blocks: Vec::new(),
                    names: names(module, variable),
                    slot: slot_of(binding),
                    used: !usage.is_empty(),
                    kind: resource_kind(module, variable, usage),
                });
            } else if let (AddressSpace::Immediate, false, Ok(layout)) =
                (variable.space, usage.is_empty(), layout(module, variable.ty))
            {
                interface.set_push(variable.name.as_deref(), layout);
            }
        }
        let slot = |variable: Handle<GlobalVariable>| module.global_variables[variable].binding.map(slot_of);
        let pairs = uses.into_iter().flat_map(|uses| uses.sampling_set.iter());
        interface.sampled = pairs
            .filter_map(|pair| Some(Sampling { texture: slot(pair.image)?, sampler: slot(pair.sampler)? }))
            .collect();
        for function in module.entry_points.iter().filter(|point| is_entry(point)).map(|point| &point.function) {
            let inputs = function.arguments.iter().flat_map(|it| bindings(module, it.ty, it.binding.as_ref()));
            let first = inputs.clone().find_map(|(_, binding)| first_interpolation(binding));
            interface.first_interpolation = first.unwrap_or_default();
            for (ty, binding) in inputs {
                interface.reads_view_index |= *binding == naga::Binding::BuiltIn(naga::BuiltIn::ViewIndex);
                interface.inputs.extend(varying(module, ty, binding));
            }
            for (ty, binding) in function.result.iter().flat_map(|it| bindings(module, it.ty, it.binding.as_ref())) {
                match binding {
                    naga::Binding::Location { blend_src: Some(1), .. } => {
                        interface.second_source = varying(module, ty, binding)
                    }
                    _ => interface.outputs.extend(varying(module, ty, binding)),
                }
            }
        }
        interface
    }
}

/// An argument or a result with its binding, or each member of a struct with its own.
fn bindings<'a>(
    module: &'a Module,
    ty: Handle<Type>,
    own: Option<&'a naga::Binding>,
) -> Vec<(Handle<Type>, &'a naga::Binding)> {
    match (&module.types[ty].inner, own) {
        (_, Some(binding)) => vec![(ty, binding)],
        (TypeInner::Struct { members, .. }, None) => {
            members.iter().flat_map(|member| bindings(module, member.ty, member.binding.as_ref())).collect()
        }
        _ => Vec::new(),
    }
}

fn varying(module: &Module, ty: Handle<Type>, binding: &naga::Binding) -> Option<Varying> {
    let &naga::Binding::Location { location, per_primitive, .. } = binding else { return None };
    let inner = &module.types[ty].inner;
    let kind = inner.scalar_kind().map_or(NumberKind::Float, number_kind);
    Some(Varying { location, kind, components: inner.components().unwrap_or(1), is_per_primitive: per_primitive })
}

fn first_interpolation(binding: &naga::Binding) -> Option<String> {
    let naga::Binding::Location { location: 0, interpolation: Some(kind), sampling, .. } = binding else { return None };
    let sampling = sampling.map(|sampling| format!(", {}", sampling.to_wgsl())).unwrap_or_default();
    Some(format!("@interpolate({}{sampling})", kind.to_wgsl()))
}

fn number_kind(kind: ScalarKind) -> NumberKind {
    match kind {
        ScalarKind::Sint => NumberKind::Signed,
        ScalarKind::Uint => NumberKind::Unsigned,
        _ => NumberKind::Float,
    }
}

fn image(dim: ImageDimension, is_arrayed: bool, class: ImageClass) -> ResourceKind {
    let dimension = match (dim, is_arrayed) {
        (ImageDimension::D1, _) => Dimension::D1,
        (ImageDimension::D2, false) => Dimension::D2,
        (ImageDimension::D2, true) => Dimension::D2Array,
        (ImageDimension::D3, _) => Dimension::D3,
        (ImageDimension::Cube, false) => Dimension::Cube,
        (ImageDimension::Cube, true) => Dimension::CubeArray,
    };
    let (kind, is_multisampled, usage) = match class {
        ImageClass::Sampled { kind, multi } => (number_kind(kind), multi, ImageUse::Sampled),
        ImageClass::Depth { multi } => (NumberKind::Float, multi, ImageUse::Sampled),
        ImageClass::Storage { format, access } => {
            let access = match (access.contains(StorageAccess::LOAD), access.contains(StorageAccess::STORE)) {
                _ if access.contains(StorageAccess::ATOMIC) => StorageTextureAccess::Atomic,
                (true, true) => StorageTextureAccess::ReadWrite,
                (true, false) => StorageTextureAccess::ReadOnly,
                (false, _) => StorageTextureAccess::WriteOnly,
            };
            let format = wgpu_naga_bridge::map_storage_format_from_naga(format);
            (TexelForm::of(format).kind(), false, ImageUse::Storage { format: Some(format), access })
        }
        ImageClass::External => return ResourceKind::Unsupported("an external texture"),
    };
    ResourceKind::Image(Image {
        is_1d_array: false,
        dimension,
        kind,
        is_depth: matches!(class, ImageClass::Depth { .. }),
        is_multisampled,
        usage,
    })
}

impl Specialized {
    /// The facts that depend on overrides.
    fn workgroup(&self, is_entry: impl Fn(&naga::EntryPoint) -> bool) -> Interface {
        let Some(index) = self.module.entry_points.iter().position(is_entry) else { return Interface::default() };
        let uses = self.info.get_entry_point(index);
        let variables: Vec<_> = self.module.global_variables.iter().collect();
        let in_workgroup =
            variables.iter().filter(|(handle, it)| it.space == AddressSpace::WorkGroup && !uses[*handle].is_empty());
        let workgroup_bytes =
            in_workgroup.map(|(_, it)| u64::from(self.module.types[it.ty].inner.size(self.module.to_ctx()))).sum();
        let point = &self.module.entry_points[index];
        let payload =
            point.task_payload.and_then(|payload| layout(&self.module, self.module.global_variables[payload].ty).ok());
        let outputs = point.mesh_info.iter().flat_map(|mesh| [mesh.vertex_output_type, mesh.primitive_output_type]);
        let outputs = outputs.flat_map(|ty| bindings(&self.module, ty, None));
        let outputs = outputs.filter_map(|(ty, binding)| varying(&self.module, ty, binding)).collect();
        Interface {
            workgroup_size: point.workgroup_size,
            workgroup_bytes,
            payload_bytes: payload
                .map_or(0, |layout| layout.scalars().iter().map(|(_, scalar)| scalar.size() as u64).sum()),
            mesh: point.mesh_info.as_ref().map(mesh_output),
            outputs,
            ..Interface::default()
        }
    }
}

fn mesh_output(mesh: &naga::MeshStageInfo) -> MeshOutput {
    let topology = match mesh.topology {
        naga::MeshOutputTopology::Points => Topology::PointList,
        naga::MeshOutputTopology::Lines => Topology::LineList,
        naga::MeshOutputTopology::Triangles => Topology::TriangleList,
    };
    MeshOutput { topology, vertices: mesh.max_vertices, primitives: mesh.max_primitives }
}

fn names(module: &Module, variable: &GlobalVariable) -> Vec<String> {
    let ty = &module.types[variable.ty];
    let (block, only_member) = match &ty.inner {
        TypeInner::Struct { members, .. } => (ty.name.as_ref(), members.first().filter(|_| members.len() == 1)),
        _ => (None, None),
    };
    [variable.name.as_ref(), block, only_member.and_then(|member| member.name.as_ref())]
        .into_iter()
        .flatten()
        .cloned()
        .collect()
}

fn resource_kind(module: &Module, variable: &GlobalVariable, usage: GlobalUse) -> ResourceKind {
    let inner = &module.types[variable.ty].inner;
    let kind = match (variable.space, inner) {
        (_, &TypeInner::Image { dim, arrayed, class }) => return image(dim, arrayed, class),
        (_, &TypeInner::AccelerationStructure { vertex_return }) => {
            return ResourceKind::Scene { returns_vertices: vertex_return };
        }
        (_, &TypeInner::Sampler { comparison }) => return ResourceKind::Sampler { compares: Some(comparison) },
        (AddressSpace::Uniform, _) => BufferKind::Uniform,
        (AddressSpace::Storage { access }, _) if access.contains(StorageAccess::STORE) => BufferKind::ReadWrite,
        (AddressSpace::Storage { .. }, _) => BufferKind::ReadOnly,
        _ => return ResourceKind::Unsupported("neither a buffer, a texture nor a sampler"),
    };
    ResourceKind::Buffer {
        kind,
        layout: layout(module, variable.ty),
        min_binding: inner.size(module.to_ctx()) as usize,
        length_is_read: usage.contains(GlobalUse::QUERY),
    }
}

pub(super) fn scalar(scalar: naga::Scalar) -> Option<Scalar> {
    match scalar.kind {
        ScalarKind::Sint | ScalarKind::Uint => Scalar::integer(scalar.width.into(), scalar.kind == ScalarKind::Sint),
        ScalarKind::Float => Scalar::float(scalar.width.into()),
        _ => None,
    }
}

fn layout(module: &Module, ty: Handle<Type>) -> Result<Layout, String> {
    let no_layout = || "it holds a type that has no layout in memory".to_owned();
    let scalar = |own| scalar(own).ok_or_else(no_layout);
    Ok(match module.types[ty].inner {
        TypeInner::Scalar(it) | TypeInner::Atomic(it) => Layout::Scalar(scalar(it)?),
        TypeInner::Vector { size, scalar: it } => Layout::vector(scalar(it)?, size as usize),
        TypeInner::Matrix { columns, rows, scalar: it } => {
            let stride = (rows as usize).next_power_of_two() * usize::from(it.width);
            Layout::sequence(Shape::Matrix, Layout::vector(scalar(it)?, rows as usize), columns as usize, stride)
        }
        TypeInner::Array { base, size: ArraySize::Constant(len), stride } => {
            Layout::sequence(Shape::Array, layout(module, base)?, len.get() as usize, stride as usize)
        }
        TypeInner::Array { base, size: ArraySize::Dynamic, stride } => {
            Layout::sequence(Shape::RuntimeArray, layout(module, base)?, 0, stride as usize)
        }
        TypeInner::Struct { ref members, span } => {
            let member = |(index, it): (usize, &naga::StructMember)| {
                let name = it.name.clone().unwrap_or_else(|| index.to_string());
                Ok::<_, String>(Member {
                    name,
                    offset: it.offset as usize,
                    layout: layout(module, it.ty)?,
                    pointee: None,
                })
            };
            Layout::Struct {
                members: members.iter().enumerate().map(member).collect::<Result<_, _>>()?,
                size: span as usize,
            }
        }
        _ => return Err(no_layout()),
    })
}
