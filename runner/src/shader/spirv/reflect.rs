//! An entry point's interface, from SPIR-V.

use std::collections::HashSet;
use std::rc::Rc;

use shadecheck_instrument::ir::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use shadecheck_instrument::ir::{EntryPoint, Id, Instruction, Module, Operand, Type};

use super::images::{add_varyings, handle_kind};
use super::layout::{array_length, layout};
use super::{SpirvShader, execution_model};
use crate::base::{Failure, Stop, Symptom};
use crate::shader::needs::{matrices_of, needs_of_use};
use crate::shader::{ArrayLength, BufferKind, GeometryStage, Interface, MeshOutput, Resource, ResourceKind};
use crate::vocabulary::Stage;
use crate::vocabulary::graphics::Topology;

pub(in crate::shader) fn reflect(shader: &Rc<SpirvShader>, stage: Stage, name: &str) -> Result<Interface, Stop> {
    let module = shader.with_lines();
    let failed = |message: String| Failure::new(Symptom::Compile, message);
    let entry = module.entries().find(|entry| entry.model == execution_model(stage) && entry.name == name);
    let entry = entry.ok_or_else(|| failed(format!("the module has no entry point `{name}`")))?;
    let used = module.variables_used_by(entry.function);
    let measured = measured_blocks(module, &entry)?;
    let mut needs = needs_of_use(module, &entry, stage);
    needs.extend(shader.validity.layout_need.clone());
    let mut interface = Interface { needs, matrices: matrices_of(module, &entry), ..Interface::default() };
    interface.writes_layer = writes_layer(module, &entry);
    interface.reads_view_index = used.iter().any(|&id| is_built_in(module, id, None, BuiltIn::ViewIndex));
    interface.geometry = (stage == Stage::Geometry).then(|| geometry_stage(module, &entry));
    let tessellates = matches!(stage, Stage::TessellationControl | Stage::TessellationEvaluation);
    interface.patch_vertices = Some(module.output_limits(&entry)[0]).filter(|&count| tessellates && count > 0);
    interface.tessellated_corners = tessellated_corners(module, &entry).filter(|_| stage != Stage::Geometry);
    interface.mesh = (stage == Stage::Mesh).then(|| mesh_output(module, &entry));
    if stage.has_workgroups() {
        let size = module.workgroup_size(&entry).filter(|size| !size.contains(&0));
        interface.workgroup_size =
            size.ok_or_else(|| failed("the workgroup size is 0, or cannot be worked out".into()))?;
    }
    for (variable, class) in module.variables() {
        // An untyped variable need not say what it holds.
        let Ok((_, ty)) = module.pointee(variable) else { continue };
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
                let kind = resource_kind(shader, variable, class, ty, measured.contains(&ty))?;
                interface.add(Resource {
                    names: names(module, variable, ty)?,
                    slot,
                    used: used.contains(&variable),
                    kind,
                    array,
                    blocks: Vec::new(),
                });
            }
            (StorageClass::Output, _) if entry.interface.contains(&variable) => {
                let ty =
                    of_one_vertex(module, variable, ty, matches!(stage, Stage::Mesh | Stage::TessellationControl))?;
                if module.decoration_value(variable, None, Decoration::Index) == Some(1) {
                    let mut second = Vec::new();
                    add_varyings(module, variable, ty, &mut second);
                    interface.second_source = second.pop();
                } else {
                    add_varyings(module, variable, ty, &mut interface.outputs);
                }
            }
            _ if !used.contains(&variable) => {}
            (StorageClass::Input, _) => {
                let ty = of_one_vertex(module, variable, ty, !stage.is_in_wgpu())?;
                add_varyings(module, variable, ty, &mut interface.inputs);
            }
            (StorageClass::PushConstant, _) => {
                let layout = layout(shader, ty, None).map_err(|why| failed(format!("in the push constants, {why}")))?;
                interface.set_push(module.name(variable, None), layout);
            }
            (StorageClass::TaskPayloadWorkgroupEXT, _) => interface.payload_bytes = packed_size(module, ty)?,
            (StorageClass::Workgroup, _) => {
                let (so_far, own) = (interface.workgroup_bytes, packed_size(module, ty)?);
                // Blocks with an explicit layout all start at offset 0, and no other variable may be beside them.
                let is_aliased = module.decoration(ty, None, Decoration::Block).is_some();
                interface.workgroup_bytes = if is_aliased { so_far.max(own) } else { so_far.saturating_add(own) };
            }
            _ => {}
        }
    }
    Ok(interface)
}

/// A stage that sees several vertices has an array with an element for each, but for what belongs to a whole patch.
fn of_one_vertex(module: &Module, variable: Id, ty: Id, sees_several: bool) -> Result<Id, Stop> {
    Ok(match module.ty(ty)? {
        Type::Array { element, .. }
            if sees_several && module.decoration(variable, None, Decoration::Patch).is_none() =>
        {
            element
        }
        _ => ty,
    })
}

fn is_built_in(module: &Module, id: Id, member: Option<u32>, wanted: BuiltIn) -> bool {
    module.decoration(id, member, Decoration::BuiltIn) == Some(&[Operand::BuiltIn(wanted)])
}

/// The value beside the first of `modes` that the entry point has.
fn by_mode<T: Copy>(module: &Module, entry: &EntryPoint, modes: &[(ExecutionMode, T)]) -> Option<T> {
    modes.iter().find(|row| module.execution_mode(entry, row.0).is_some()).map(|row| row.1)
}

fn tessellated_corners(module: &Module, entry: &EntryPoint) -> Option<u32> {
    use ExecutionMode::{Isolines, PointMode, Quads, Triangles};
    by_mode(module, entry, &[(PointMode, 1), (Isolines, 2), (Triangles, 3), (Quads, 3)])
}

fn geometry_stage(module: &Module, entry: &EntryPoint) -> GeometryStage {
    use ExecutionMode::{InputLines, InputLinesAdjacency, InputPoints, InputTrianglesAdjacency};
    let inputs = [(InputPoints, 1), (InputLines, 2), (InputLinesAdjacency, 4), (InputTrianglesAdjacency, 6)];
    let corners = by_mode(module, entry, &inputs).unwrap_or(3);
    let number =
        |mode| if let Some(&[Operand::LiteralBit32(number)]) = module.execution_mode(entry, mode) { number } else { 1 };
    GeometryStage {
        corners,
        invocations: number(ExecutionMode::Invocations),
        output_vertices: number(ExecutionMode::OutputVertices),
        emits_points: module.execution_mode(entry, ExecutionMode::OutputPoints).is_some(),
    }
}

fn writes_layer(module: &Module, entry: &EntryPoint) -> bool {
    let is = |id: Id, member: Option<u32>, wanted: BuiltIn| is_built_in(module, id, member, wanted);
    let is_output = |id: Id| module.storage_class(id) == Some(StorageClass::Output);
    // A mesh stage's block of built-ins declares the layer even if nothing writes it.
    let is_member_of_primitives = |inst: &Instruction| {
        let Ok(Type::Array { element, .. }) = module.pointee(inst.id(0)).and_then(|(_, ty)| module.ty(ty)) else {
            return false;
        };
        module.value(inst.id(2)).is_some_and(|member| is(element, Some(member as u32), BuiltIn::Layer))
    };
    let mut code = module.reachable([entry.function]).into_iter().flat_map(|function| &function.body);
    let mut used = module.variables_used_by(entry.function).into_iter();
    used.any(|id| is(id, None, BuiltIn::Layer) && is_output(id))
        || (entry.model == ExecutionModel::MeshEXT
            && code.any(|inst| inst.op() == Op::AccessChain && is_member_of_primitives(inst)))
}

fn mesh_output(module: &Module, entry: &EntryPoint) -> MeshOutput {
    let outputs =
        [(ExecutionMode::OutputPoints, Topology::PointList), (ExecutionMode::OutputLinesEXT, Topology::LineList)];
    let topology = by_mode(module, entry, &outputs).unwrap_or(Topology::TriangleList);
    let [vertices, primitives] = module.output_limits(entry);
    MeshOutput { topology, vertices, primitives }
}

/// The block types whose runtime-sized array the entry point asks the length of.
fn measured_blocks(module: &Module, entry: &EntryPoint) -> Result<HashSet<Id>, Stop> {
    let code = module.reachable([entry.function]).into_iter().flat_map(|function| &function.body);
    let measured = |inst: &Instruction| match inst.op() {
        Op::ArrayLength => Some(module.pointee(inst.id(0)).map(|(_, block)| block).map_err(Stop::from)),
        Op::UntypedArrayLengthKHR => Some(Ok(inst.id(0))),
        _ => None,
    };
    code.filter_map(measured).collect()
}

fn names(module: &Module, variable: Id, ty: Id) -> Result<Vec<String>, Stop> {
    let (block, only_member) = match module.ty(ty)? {
        Type::Struct { members } => (module.name(ty, None), module.name(ty, Some(0)).filter(|_| members.len() == 1)),
        _ => (None, None),
    };
    Ok([module.name(variable, None), block, only_member].into_iter().flatten().map(str::to_owned).collect())
}

fn resource_kind(
    shader: &Rc<SpirvShader>,
    variable: Id,
    class: StorageClass,
    ty: Id,
    length_is_read: bool,
) -> Result<ResourceKind, Stop> {
    let module = shader.with_lines();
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
    Ok(ResourceKind::Buffer { kind, layout: layout(shader, ty, None), min_binding: 0, length_is_read })
}

/// The size of the payload that the entry point `name` of a finished module has. Zero if it has none.
pub(crate) fn payload_bytes(words: &[u32], name: &str) -> Result<u64, Stop> {
    let module = Module::parse(words)?;
    let mut used =
        module.entries().filter(|entry| entry.name == name).flat_map(|entry| module.variables_used_by(entry.function));
    match used.find(|&id| module.storage_class(id) == Some(StorageClass::TaskPayloadWorkgroupEXT)) {
        Some(payload) => packed_size(&module, module.pointee(payload)?.1),
        None => Ok(0),
    }
}

/// The least that a type can take in workgroup memory.
fn packed_size(module: &Module, ty: Id) -> Result<u64, Stop> {
    Ok(match module.ty(ty)? {
        Type::Vector { component: inner, count } | Type::Matrix { column: inner, count } => {
            packed_size(module, inner)?.saturating_mul(count.into())
        }
        Type::Array { element, length } => {
            packed_size(module, element)?.saturating_mul(length.and_then(|length| module.value(length)).unwrap_or(0))
        }
        Type::Struct { members } => members
            .into_iter()
            .try_fold(0, |sum: u64, member| packed_size(module, member).map(|size| sum.saturating_add(size)))?,
        _ => module.scalar_bytes(ty).unwrap_or(4).into(),
    })
}
