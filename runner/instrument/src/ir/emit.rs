//! Writing instructions and small functions.

use smallvec::SmallVec;

use super::generated::Draft;
use super::spirv::{Decoration, FunctionControl, MemorySemantics, Op, Scope, SelectionControl, StorageClass};
use super::{Id, Instruction, Module, Operand, Pointer, Type, malformed};
use crate::model::Result;

/// Collects instructions, declaring in `module` what they need.
pub(crate) struct Emitter<'a, R = ()> {
    pub module: &'a mut Module,
    /// The state of the checks, where they are what is emitted.
    pub recorder: R,
    /// For one of the shader's own functions.
    pub code: Vec<Instruction>,
    /// Takes the place of `code` in a generated function.
    draft: Option<Draft>,
    /// Variables, which have to open the function.
    locals: Vec<Instruction>,
    /// The open block, inside a generated function.
    pub(super) block: Id,
}

fn id_operands(ids: &[Id]) -> impl Iterator<Item = Operand> {
    ids.iter().map(|&id| id.operand())
}

impl<'a> Emitter<'a> {
    pub fn new(module: &'a mut Module) -> Self {
        Self::with_recorder(module, ())
    }
}

impl<'a, R> Emitter<'a, R> {
    pub fn with_recorder(module: &'a mut Module, recorder: R) -> Self {
        Self { module, recorder, code: Vec::new(), draft: None, locals: Vec::new(), block: Id::NONE }
    }

    /// The code, which starts with a label, as the body of a function.
    pub fn into_body(mut self) -> Vec<Instruction> {
        let after_label = self.code.len().min(1);
        self.code.splice(after_label..after_label, self.locals);
        self.code
    }

    /// Only for the shader's own functions.
    pub fn local_variable(&mut self, ty: Id) -> Id {
        let pointer = self.module.pointer_type(StorageClass::Function, ty);
        let id = self.value_with(Op::Variable, pointer, [StorageClass::Function.into()]);
        self.locals.extend(self.code.pop());
        id
    }

    pub fn push(&mut self, inst: Instruction) {
        self.emit(inst.op(), [inst.result_type, inst.result_id], inst.operands);
    }

    /// `result` is the type and the id, where the instruction has them.
    pub fn emit(&mut self, op: Op, result: [Option<Id>; 2], operands: impl IntoIterator<Item = Operand>) {
        self.module.note_result(result);
        match &mut self.draft {
            Some(draft) => draft.write(self.module, op, result, operands),
            None => self.code.push(Instruction::new(op, result[0], result[1], operands)),
        }
    }

    pub fn value_with(&mut self, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        let id = self.module.fresh_id();
        self.emit(op, [Some(ty), Some(id)], operands);
        id
    }

    /// Gives a value the id that earlier code has used for it.
    pub fn define(&mut self, id: Id, op: Op, ty: Id, operands: &[Id]) {
        self.emit(op, [Some(ty), Some(id)], id_operands(operands));
    }

    pub fn value(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        self.value_with(op, ty, id_operands(operands))
    }

    /// An instruction that gives a 32-bit unsigned integer.
    pub fn word(&mut self, op: Op, operands: &[Id]) -> Id {
        let ty = self.module.uint_type();
        self.value(op, ty, operands)
    }

    /// An instruction that gives a boolean.
    pub fn test(&mut self, op: Op, operands: &[Id]) -> Id {
        let ty = self.module.bool_type();
        self.value(op, ty, operands)
    }

    /// An instruction that gives nothing.
    pub fn effect(&mut self, op: Op, operands: &[Id]) {
        self.emit(op, [None; 2], id_operands(operands));
    }

    pub fn uint(&mut self, value: u32) -> Id {
        self.module.uint(value)
    }

    pub fn plus(&mut self, word: Id, amount: u32) -> Id {
        if amount == 0 {
            return word;
        }
        let amount = self.uint(amount);
        self.word(Op::IAdd, &[word, amount])
    }

    pub fn load(&mut self, pointer: Id) -> Result<Id> {
        let (_, ty) = self.module.pointee(pointer)?;
        Ok(self.value(Op::Load, ty, &[pointer]))
    }

    /// A pointer like `pointer`, from `parts`.
    pub fn chain(&mut self, pointer: &Pointer, parts: &[Id]) -> Id {
        if let [whole] = parts {
            return *whole;
        }
        let chain = self.value(Op::AccessChain, pointer.ty, parts);
        self.mark_like(pointer, chain)
    }

    /// Marks `id` as `NonUniform` if `pointer` is.
    pub fn mark_like(&mut self, pointer: &Pointer, id: Id) -> Id {
        if pointer.non_uniform && !self.module.is_non_uniform(id) {
            self.module.decorate(id, Decoration::NonUniform, &[]);
        }
        id
    }

    pub fn component(&mut self, vector: Id, which: u32) -> Result<Id> {
        let Type::Vector { component, .. } = self.module.value_type(vector)? else {
            return Err(malformed(format!("%{vector} is not a vector")));
        };
        Ok(self.value_with(Op::CompositeExtract, component, [vector.operand(), which.into()]))
    }

    /// The members, elements, columns or components of `value`. None if it is a scalar.
    pub fn parts(&mut self, value: Id) -> Result<Option<Vec<Id>>> {
        let Some(types) = self.module.part_types(self.module.type_of(value)?)? else { return Ok(None) };
        let extract =
            |(which, ty): (u32, Id)| self.value_with(Op::CompositeExtract, ty, [value.operand(), which.into()]);
        Ok(Some((0..).zip(types).map(extract).collect()))
    }

    /// All of a workgroup meets, and sees what each has written to its memory.
    pub fn workgroup_barrier(&mut self) {
        self.barrier_on(MemorySemantics::WORKGROUP_MEMORY);
    }

    pub fn barrier_on(&mut self, memory: MemorySemantics) {
        let scope = self.uint(Scope::Workgroup as u32);
        let semantics = self.uint((MemorySemantics::ACQUIRE_RELEASE | memory).bits());
        self.effect(Op::ControlBarrier, &[scope, scope, semantics]);
    }

    /// The low 32 bits of an integer, extended by its sign if it is narrower.
    pub fn low_word(&mut self, integer: Id) -> Result<Id> {
        Ok(match self.module.value_type(integer)? {
            Type::Int { width: 32, signed: false } => integer,
            Type::Int { width: 32, signed: true } => self.word(Op::Bitcast, &[integer]),
            Type::Int { signed: false, .. } => self.word(Op::UConvert, &[integer]),
            Type::Int { signed: true, .. } => {
                let int = self.module.int_type(32, true);
                let converted = self.value(Op::SConvert, int, &[integer]);
                self.word(Op::Bitcast, &[converted])
            }
            _ => return Err(malformed(format!("%{integer} is not an integer"))),
        })
    }

    pub fn call(&mut self, function: Id, arguments: &[Id]) -> Result<Id> {
        let ty = self.module.type_of(function)?;
        Ok(self.value_with(Op::FunctionCall, ty, id_operands(&[function]).chain(id_operands(arguments))))
    }

    pub fn parameter(&mut self, ty: Id) -> Id {
        let parameter = self.value(Op::FunctionParameter, ty, &[]);
        self.module.allow_aliasing(parameter, ty);
        parameter
    }

    /// Generates a function. `body` gets the parameters and gives the result, unless it is void.
    pub fn function(
        &mut self,
        result: Id,
        parameter_types: &[Id],
        body: impl FnOnce(&mut Self, &[Id]) -> Result<Option<Id>>,
    ) -> Result<Id> {
        let signature = self.module.function_type(result, parameter_types);
        let (outer_draft, outer_block) = (self.draft.replace(Draft::new()), self.block);
        let id = self.value_with(Op::Function, result, [FunctionControl::NONE.into(), signature.operand()]);
        let ids: SmallVec<[Id; 8]> = parameter_types.iter().map(|&ty| self.parameter(ty)).collect();
        let first = self.module.fresh_id();
        self.open_block(first);
        match body(self, &ids)? {
            Some(value) => self.effect(Op::ReturnValue, &[value]),
            None => self.effect(Op::Return, &[]),
        }
        self.effect(Op::FunctionEnd, &[]);
        std::mem::replace(&mut self.draft, outer_draft).into_iter().for_each(|draft| draft.finish(self.module, id));
        self.block = outer_block;
        Ok(id)
    }

    /// Generates a function that takes some words and gives nothing.
    pub fn procedure(&mut self, words: usize, body: impl FnOnce(&mut Self, &[Id]) -> Result<()>) -> Result<Id> {
        let void = self.module.void_type();
        let uint = self.module.uint_type();
        self.function(void, &vec![uint; words], |code, parameters| body(code, parameters).map(|()| None))
    }

    pub fn open_block(&mut self, label: Id) {
        self.block = label;
        self.emit(Op::Label, [None, Some(label)], []);
    }

    /// Branches, and gives the value of the side taken if both have one.
    /// Only for generated functions: the shader's own blocks are never split.
    pub fn if_else(
        &mut self,
        condition: Id,
        then: impl FnOnce(&mut Self) -> Result<Option<Id>>,
        otherwise: impl FnOnce(&mut Self) -> Result<Option<Id>>,
    ) -> Result<Option<Id>> {
        debug_assert_ne!(self.block, Id::NONE, "branching outside a generated function");
        let [yes, no, merge] = [(); 3].map(|()| self.module.fresh_id());
        self.emit(Op::SelectionMerge, [None; 2], [merge.operand(), SelectionControl::NONE.into()]);
        self.effect(Op::BranchConditional, &[condition, yes, no]);
        self.open_block(yes);
        let first = then(self)?.map(|value| [value, self.block]);
        self.effect(Op::Branch, &[merge]);
        self.open_block(no);
        let second = otherwise(self)?.map(|value| [value, self.block]);
        self.effect(Op::Branch, &[merge]);
        self.open_block(merge);
        let Some((first, second)) = first.zip(second) else { return Ok(None) };
        let ty = self.module.type_of(first[0])?;
        Ok(Some(self.value(Op::Phi, ty, [first, second].as_flattened())))
    }

    pub fn when(&mut self, condition: Id, then: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.if_else(condition, |code| then(code).map(|()| None), |_| Ok(None)).map(drop)
    }
}
