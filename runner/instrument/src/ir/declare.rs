//! Adding to a module's global sections. Types and constants that it already has are reused.

use foldhash::HashSet;
use rspirv::binary::Assemble;
use smallvec::SmallVec;

use super::spirv::{Decoration, Op, StorageClass};
use super::{Id, Instruction, Module, Operand, Type};
use crate::model::Slot;

/// Structs and arrays carry layout decorations, so two that look alike are not interchangeable.
fn reuse_key(op: Op, ty: Option<Id>, operands: &[Operand]) -> Option<SmallVec<[u32; 6]>> {
    let reusable = matches!(
        op,
        Op::TypeVoid
            | Op::TypeBool
            | Op::TypeInt
            | Op::TypeFloat
            | Op::TypeVector
            | Op::TypePointer
            | Op::TypeFunction
            | Op::TypeSampler
            | Op::Constant
            | Op::ConstantTrue
            | Op::ConstantFalse
            | Op::ConstantNull
            | Op::Undef
            | Op::ConstantComposite
    );
    reusable.then(|| {
        let mut key = SmallVec::from_slice(&[op as u32, ty.unwrap_or(Id::NONE).0]);
        for operand in operands {
            match *operand {
                Operand::IdRef(word) | Operand::LiteralBit32(word) => key.push(word),
                _ => key.extend(operand.assemble()),
            }
        }
        key
    })
}

impl Module {
    pub fn fresh_id(&mut self) -> Id {
        self.bound += 1;
        Id(self.bound - 1)
    }

    pub(crate) fn note_result(&mut self, result: [Option<Id>; 2]) {
        if let [Some(ty), Some(id)] = result {
            self.index.result_types.insert(id, ty);
        }
    }

    pub(super) fn add_global(&mut self, inst: Instruction) {
        if let Some(id) = inst.result_id {
            if let Some(key) = reuse_key(inst.op(), inst.result_type, &inst.operands) {
                self.index.reusable.entry(key).or_insert(id);
            }
            if let Some(value) = self.evaluate(&inst) {
                self.index.values.insert(id, value);
            }
            self.index.globals.insert(id, self.globals.len() as u32);
            self.index.global_ops.insert(id, inst.op());
        }
        self.globals.push(inst);
    }

    pub(super) fn add_name(&mut self, inst: Instruction) {
        if let Some(name) = inst.text(inst.operands.len().saturating_sub(1)) {
            self.index.names.insert((inst.id(0), inst.literal(1)), name.to_owned());
        }
        self.names.push(inst);
    }

    pub(crate) fn add_annotation(&mut self, inst: Instruction) {
        self.index.annotations.entry(inst.id(0)).or_default().push(self.annotations.len());
        self.annotations.push(inst);
    }

    /// Gives a group's decorations to each of its targets, so that nothing else meets groups.
    pub(super) fn apply_decoration_group(&mut self, inst: Instruction) {
        if inst.op() == Op::DecorationGroup {
            return self.annotations.push(inst);
        }
        let (op, target_operands) =
            if inst.op() == Op::GroupDecorate { (Op::Decorate, 1) } else { (Op::MemberDecorate, 2) };
        let decorations: Vec<_> = self.annotations_of(inst.id(0)).map(|inst| inst.operands[1..].to_vec()).collect();
        for target in inst.operands[1..].chunks(target_operands) {
            for decoration in &decorations {
                self.add_annotation(Instruction::new(op, None, None, [target, decoration].concat()));
            }
        }
    }

    /// Declares a type, a constant or a variable, or finds an equal one that may be shared.
    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: impl IntoIterator<Item = Operand>) -> Id {
        let mut inst = Instruction::new(op, ty, None, operands);
        if let Some(&id) = reuse_key(op, ty, &inst.operands).and_then(|key| self.index.reusable.get(&key)) {
            return id;
        }
        let id = *inst.result_id.insert(self.fresh_id());
        self.note_result([ty, Some(id)]);
        self.add_global(inst);
        id
    }

    /// Assembles it with each constant vector of words made of its own type of component. None if all are already.
    pub(crate) fn assemble_with_constant_vectors_retyped(mut self) -> Option<Vec<u32>> {
        let component_wanted =
            |inst: &Instruction| match self.ty(inst.result_type.filter(|_| inst.op() == Op::ConstantComposite)?) {
                Ok(Type::Vector { component, .. }) if self.type_of(inst.id(0)).ok()? != component => Some(component),
                _ => None,
            };
        let mistyped = self.globals.iter().filter_map(|inst| Some((inst.clone(), component_wanted(inst)?)));
        let mut mended = Vec::new();
        for (mut inst, component) in mistyped.collect::<Vec<_>>() {
            let values: Vec<u32> = inst.ids().map(|id| self.value(id).unwrap_or(0) as u32).collect();
            inst.operands = values
                .into_iter()
                .map(|value| self.declare(Op::Constant, Some(component), [value.into()]).operand())
                .collect();
            mended.push(inst);
        }
        mended.first()?;
        self.globals.retain(|inst| mended.iter().all(|own| own.result_id != inst.result_id));
        self.globals.extend(mended);
        Some(self.assemble())
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, arguments: &[Operand]) {
        let operands = [&[id.operand(), decoration.into()], arguments].concat();
        self.add_annotation(Instruction::new(Op::Decorate, None, None, operands));
    }

    /// A parameter that holds an address, or that points to one, has to say whether it may alias.
    pub(crate) fn allow_aliasing(&mut self, parameter: Id, ty: Id) {
        let within_arrays = |mut ty: Id| {
            while let Ok(Type::Array { element, .. }) = self.ty(ty) {
                ty = element;
            }
            ty
        };
        match self.ty(within_arrays(ty)) {
            Ok(Type::Pointer { class: StorageClass::PhysicalStorageBuffer, .. }) => {
                self.decorate(parameter, Decoration::Aliased, &[])
            }
            Ok(Type::Pointer { pointee, .. }) if self.is_address_type(within_arrays(pointee)) => {
                self.decorate(parameter, Decoration::AliasedPointer, &[])
            }
            _ => {}
        }
    }

    /// Gives `to` the decorations and the name of `from`.
    pub(crate) fn copy_annotations(&mut self, from: Id, to: Id) {
        for mut inst in self.annotations_of(from).cloned().collect::<Vec<_>>() {
            inst.operands[0] = to.operand();
            self.add_annotation(inst);
        }
        if let Some(name) = self.name(from, None).map(str::to_owned) {
            self.set_name(to, &name);
        }
    }

    /// Drops the names and the decorations of ids that nothing defines any more.
    pub(crate) fn forget(&mut self, ids: &HashSet<Id>) {
        self.names.retain(|inst| !ids.contains(&inst.id(0)));
        self.index.annotations.clear();
        let kept = std::mem::take(&mut self.annotations).into_iter().filter(|inst| !ids.contains(&inst.id(0)));
        kept.for_each(|inst| self.add_annotation(inst));
    }

    pub fn set_name(&mut self, id: Id, name: &str) {
        self.add_name(Instruction::new(Op::Name, None, None, [id.operand(), name.into()]));
    }

    pub(crate) fn set_member_name(&mut self, ty: Id, member: u32, name: &str) {
        self.add_name(Instruction::new(Op::MemberName, None, None, [ty.operand(), member.into(), name.into()]));
    }

    /// For a variable that has none yet.
    pub(crate) fn set_slot(&mut self, variable: Id, slot: Slot) {
        self.decorate(variable, Decoration::DescriptorSet, &[slot.set.into()]);
        self.decorate(variable, Decoration::Binding, &[slot.binding.into()]);
    }

    pub(crate) fn void_type(&mut self) -> Id {
        self.declare(Op::TypeVoid, None, [])
    }

    pub(crate) fn bool_type(&mut self) -> Id {
        let ty = self.index.bool_type.unwrap_or_else(|| self.declare(Op::TypeBool, None, []));
        *self.index.bool_type.insert(ty)
    }

    pub(crate) fn int_type(&mut self, width: u32, signed: bool) -> Id {
        self.declare(Op::TypeInt, None, [width.into(), u32::from(signed).into()])
    }

    pub(crate) fn uint_type(&mut self) -> Id {
        let ty = self.index.uint_type.unwrap_or_else(|| self.int_type(32, false));
        *self.index.uint_type.insert(ty)
    }

    pub(crate) fn vector_type(&mut self, component: Id, count: u32) -> Id {
        self.declare(Op::TypeVector, None, [component.operand(), count.into()])
    }

    pub(crate) fn uint_vector_type(&mut self, count: u32) -> Id {
        let uint = self.uint_type();
        self.vector_type(uint, count)
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.declare(Op::TypePointer, None, [class.into(), pointee.operand()])
    }

    pub(crate) fn function_type(&mut self, result: Id, parameters: &[Id]) -> Id {
        let operands = std::iter::once(&result).chain(parameters).map(|&id| id.operand());
        self.declare(Op::TypeFunction, None, operands)
    }

    pub fn uint(&mut self, value: u32) -> Id {
        if let Some(&known) = self.index.uints.get(&value) {
            return known;
        }
        let ty = self.uint_type();
        let constant = self.declare(Op::Constant, Some(ty), [value.into()]);
        *self.index.uints.entry(value).or_insert(constant)
    }

    pub(crate) fn zero(&mut self, ty: Id) -> Id {
        match self.global(ty).map(|inst| (inst.op(), inst.literal(0))) {
            Some((Op::TypeInt | Op::TypeFloat, Some(32))) => self.declare(Op::Constant, Some(ty), [0u32.into()]),
            _ => self.declare(Op::ConstantNull, Some(ty), []),
        }
    }

    pub fn variable(&mut self, class: StorageClass, pointee: Id, initializer: Option<Id>) -> Id {
        let ty = self.pointer_type(class, pointee);
        let operands = [class.into()].into_iter().chain(initializer.map(Id::operand));
        self.declare(Op::Variable, Some(ty), operands)
    }

    /// A word for each invocation, which starts as zero.
    pub fn private_word(&mut self) -> Id {
        let (uint, zero) = (self.uint_type(), self.uint(0));
        self.variable(StorageClass::Private, uint, Some(zero))
    }

    /// Declares a storage buffer, and gives its variable and its type. Each member is a type and its offset.
    pub(crate) fn storage_block(&mut self, name: &str, slot: Slot, members: &[(Id, u32)]) -> (Id, Id) {
        let block = self.declare(Op::TypeStruct, None, members.iter().map(|(ty, _)| ty.operand()));
        self.decorate(block, Decoration::Block, &[]);
        for (member, &(_, offset)) in (0_u32..).zip(members) {
            let operands = [block.operand(), member.into(), Decoration::Offset.into(), offset.into()];
            self.add_annotation(Instruction::new(Op::MemberDecorate, None, None, operands));
        }
        let variable = self.variable(StorageClass::StorageBuffer, block, None);
        self.set_name(variable, name);
        self.set_slot(variable, slot);
        (variable, block)
    }

    /// Changes the value that a scalar specialization constant takes.
    pub fn specialize(&mut self, constant: Id, bits: u64) {
        let Some(position) = self.index.globals.get(constant).map(|position| position as usize) else { return };
        let inst = &self.globals[position];
        let (op, operands) = match inst.operands.first() {
            Some(Operand::LiteralBit64(_)) => (Op::SpecConstant, vec![Operand::LiteralBit64(bits)]),
            Some(_) => (Op::SpecConstant, vec![Operand::LiteralBit32(bits as u32)]),
            None if bits == 0 => (Op::SpecConstantFalse, vec![]),
            None => (Op::SpecConstantTrue, vec![]),
        };
        self.globals[position] = Instruction::new(op, inst.result_type, inst.result_id, operands);
        for later in position..self.globals.len() {
            let Some(id) = self.globals[later].result_id else { continue };
            match self.evaluate(&self.globals[later]) {
                Some(value) => self.index.values.insert(id, value),
                None => self.index.values.remove(&id),
            };
        }
    }
}
