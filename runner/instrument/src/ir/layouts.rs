//! Vulkan allows offsets and strides only on the types of buffers, and naga puts them on every type.
//!
//! They are taken off wherever they do not belong. A type that serves both a buffer and other memory
//! gets a twin for the buffer, and is copied part by part where it is loaded or stored whole.

use foldhash::{HashMap, HashSet};

use super::spirv::{Decoration, Op, StorageClass};
use super::{Emitter, Id, Instruction, Module, Operand, Type, reach};
use crate::model::Result;

/// Each type beside the twin that buffers have in its place.
type Twins = HashMap<Id, Id>;

impl Module {
    /// None if no layout is out of place. A twin has to stand before its uses, so this breaks the index and ends the module.
    pub(crate) fn assemble_with_layouts_only_in_buffers(mut self) -> Result<Option<Vec<u32>>> {
        let in_buffers = self.types_in(is_buffer);
        let elsewhere = self.types_in(|class| !is_buffer(class));
        if !elsewhere.iter().any(|&ty| self.annotations_of(ty).any(gives_layout)) {
            return Ok(None);
        }
        let twins = self.name_twins(&in_buffers, &elsewhere);
        for number in 0..self.functions.len() {
            let body = std::mem::take(&mut self.functions[number].body);
            let mut code = Emitter::new(&mut self);
            body.into_iter().try_for_each(|inst| emit_with_copies(&mut code, inst, &twins))?;
            self.functions[number].body = code.into_body();
        }
        let keeps_layout = |ty: Id| in_buffers.contains(&ty) && !twins.contains_key(&ty);
        let annotations = std::mem::take(&mut self.annotations).into_iter().flat_map(|inst| {
            let for_twin = twins.get(&inst.id(0)).map(|twin| {
                let mut copy = inst.clone();
                copy.operands[0] = twin.operand();
                copy
            });
            let is_bared = twins.contains_key(&inst.id(0)) && has_decoration(&inst, Decoration::Block);
            let is_dropped = is_bared || (gives_layout(&inst) && !keeps_layout(inst.id(0)));
            [(!is_dropped).then_some(inst), for_twin]
        });
        self.annotations = annotations.flatten().collect();
        let globals = std::mem::take(&mut self.globals).into_iter().flat_map(|inst| {
            let id = inst.result_id.unwrap_or(Id::NONE);
            let is_buffer_pointer = inst.op() == Op::TypePointer
                && matches!(inst.operands.first(), Some(&Operand::StorageClass(class)) if is_buffer(class));
            let twin = twins.get(&id).map(|&twin| made_of_twins(inst.clone(), twin, &twins));
            [Some(if is_buffer_pointer || keeps_layout(id) { made_of_twins(inst, id, &twins) } else { inst }), twin]
        });
        self.globals = globals.flatten().collect();
        Ok(Some(self.assemble()))
    }

    /// The arrays and structs that memory of the wanted classes holds, at any depth.
    fn types_in(&self, is_wanted: impl Fn(StorageClass) -> bool) -> HashSet<Id> {
        let pointees = self.globals.iter().filter_map(|inst| match self.ty(inst.result_id?) {
            Ok(Type::Pointer { class, pointee }) if is_wanted(class) => Some(pointee),
            _ => None,
        });
        let has_parts = |&ty: &Id| self.global(ty).is_some_and(is_aggregate);
        let parts = |ty: Id| self.global(ty).into_iter().flat_map(Instruction::ids).filter(has_parts);
        reach(pointees.filter(has_parts), parts)
    }

    /// Gives an id for the twin of each type of a buffer that is also elsewhere, or that holds such a one.
    /// A type with no size is never a value, so it can be changed where it stands.
    fn name_twins(&mut self, in_buffers: &HashSet<Id>, elsewhere: &HashSet<Id>) -> Twins {
        let mut twins = Twins::default();
        let mut without_size = HashSet::default();
        // A type comes after its parts.
        for position in 0..self.globals.len() {
            let inst = &self.globals[position];
            let Some(ty) = inst.result_id.filter(|ty| in_buffers.contains(ty)) else { continue };
            if inst.op() == Op::TypeRuntimeArray || inst.ids().any(|part| without_size.contains(&part)) {
                without_size.insert(ty);
            } else if elsewhere.contains(&ty) || inst.ids().any(|part| twins.contains_key(&part)) {
                twins.insert(ty, self.fresh_id());
            }
        }
        twins
    }
}

fn is_buffer(class: StorageClass) -> bool {
    use StorageClass::{PhysicalStorageBuffer, PushConstant, StorageBuffer, Uniform};
    matches!(class, Uniform | StorageBuffer | PushConstant | PhysicalStorageBuffer)
}

fn is_aggregate(inst: &Instruction) -> bool {
    matches!(inst.op(), Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray)
}

fn has_decoration(annotation: &Instruction, decoration: Decoration) -> bool {
    annotation.operands.contains(&decoration.into())
}

fn gives_layout(annotation: &Instruction) -> bool {
    use Decoration::{ArrayStride, ColMajor, MatrixStride, Offset, RowMajor};
    [Offset, ArrayStride, MatrixStride, ColMajor, RowMajor].into_iter().any(|it| has_decoration(annotation, it))
}

fn twin_or_self(ty: Id, twins: &Twins) -> Id {
    twins.get(&ty).copied().unwrap_or(ty)
}

fn made_of_twins(mut declaration: Instruction, id: Id, twins: &Twins) -> Instruction {
    declaration.result_id = Some(id);
    declaration.replace_ids(|part| twin_or_self(part, twins));
    declaration
}

/// Where a value is copied to.
#[derive(Clone, Copy)]
enum Toward {
    Buffer,
    Shader,
}

/// Emits `inst`, with a copy if it loads or stores a value whose type has a twin in that memory.
fn emit_with_copies(code: &mut Emitter, mut inst: Instruction, twins: &Twins) -> Result<()> {
    let accessed = matches!(inst.op(), Op::Load | Op::Store).then(|| code.module.pointee(inst.id(0))).transpose()?;
    let Some((_, ty)) = accessed.filter(|(class, ty)| is_buffer(*class) && twins.contains_key(ty)) else {
        code.push(inst);
        return Ok(());
    };
    match inst.result_id {
        Some(result) => {
            let loaded = code.value_with(Op::Load, twins[&ty], inst.operands);
            let value = copy(code, loaded, ty, Toward::Shader, twins)?;
            code.define(result, Op::CopyObject, ty, &[value]);
        }
        None => {
            inst.operands[1] = copy(code, inst.id(1), ty, Toward::Buffer, twins)?.operand();
            code.push(inst);
        }
    }
    Ok(())
}

/// Makes a value of `ty` from one of its twin, or the other way round.
fn copy(code: &mut Emitter, value: Id, ty: Id, toward: Toward, twins: &Twins) -> Result<Id> {
    if !twins.contains_key(&ty) {
        return Ok(value);
    }
    let from_and_to = |ty: Id| match toward {
        Toward::Buffer => (ty, twin_or_self(ty, twins)),
        Toward::Shader => (twin_or_self(ty, twins), ty),
    };
    let part_types = code.module.part_types(ty)?.unwrap_or_default();
    let mut parts = Vec::new();
    for (index, part_type) in (0_u32..).zip(part_types) {
        let part = code.value_with(Op::CompositeExtract, from_and_to(part_type).0, [value.operand(), index.into()]);
        parts.push(copy(code, part, part_type, toward, twins)?);
    }
    Ok(code.value(Op::CompositeConstruct, from_and_to(ty).1, &parts))
}
