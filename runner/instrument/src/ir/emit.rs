//! Writing instructions and small functions.

use std::sync::OnceLock;

use rspirv::grammar;

use super::spirv::{Decoration, FunctionControl, Op, SelectionControl, StorageClass};
use super::{Id, Instruction, Module, Operand, Pointer, Type, malformed};
use crate::Result;

/// Collects instructions, declaring in `module` what they need.
pub(crate) struct Emitter<'a> {
    pub module: &'a mut Module,
    pub code: Vec<Instruction>,
    /// Variables, which have to open the function.
    locals: Vec<Instruction>,
    /// The open block, inside a generated function.
    pub(super) block: Id,
}

fn id_operands(ids: &[Id]) -> Vec<Operand> {
    ids.iter().map(|&id| Operand::IdRef(id)).collect()
}

/// `Instruction::new`, without its search through the whole grammar.
fn instruction(op: Op, result_type: Option<Id>, result_id: Option<Id>, operands: Vec<Operand>) -> Instruction {
    static CLASSES: [OnceLock<&grammar::Instruction>; 512] = [const { OnceLock::new() }; _];
    let search = || grammar::INSTRUCTION_TABLE.get(op);
    let class = CLASSES.get(op as usize).map_or_else(search, |known| *known.get_or_init(search));
    Instruction { class, result_type, result_id, operands }
}

impl<'a> Emitter<'a> {
    pub fn new(module: &'a mut Module) -> Self {
        Self { module, code: Vec::new(), locals: Vec::new(), block: 0 }
    }

    /// The code, which starts with a label, as the body of a function.
    pub fn into_body(mut self) -> Vec<Instruction> {
        let after_label = self.code.len().min(1);
        self.code.splice(after_label..after_label, self.locals);
        self.code
    }

    pub fn local_variable(&mut self, ty: Id) -> Id {
        let pointer = self.module.pointer_type(StorageClass::Function, ty);
        let id = self.value_with(Op::Variable, pointer, vec![StorageClass::Function.into()]);
        self.locals.extend(self.code.pop());
        id
    }

    /// A word for each invocation, which starts as zero.
    pub fn private_word(&mut self) -> Id {
        let (uint, zero) = (self.module.uint_type(), self.uint(0));
        self.module.variable(StorageClass::Private, uint, Some(zero))
    }

    pub fn push(&mut self, inst: Instruction) {
        self.module.note_result(&inst);
        self.code.push(inst);
    }

    pub fn value_with(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Id {
        let id = self.module.fresh_id();
        self.push(instruction(op, Some(ty), Some(id), operands));
        id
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
        self.push(instruction(op, None, None, id_operands(operands)));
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
        Ok(self.value_with(Op::CompositeExtract, component, vec![Operand::IdRef(vector), which.into()]))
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
        Ok(self.value(Op::FunctionCall, ty, &[&[function], arguments].concat()))
    }

    /// Generates a function. `body` gets the parameters and gives the result, unless it is void.
    pub fn function(
        &mut self,
        result: Id,
        parameter_types: &[Id],
        body: impl FnOnce(&mut Emitter, &[Id]) -> Result<Option<Id>>,
    ) -> Result<Id> {
        let signature = self.module.function_type(result, parameter_types);
        let mut inner = Emitter::new(self.module);
        let id = inner.value_with(Op::Function, result, vec![FunctionControl::NONE.into(), Operand::IdRef(signature)]);
        let ids: Vec<Id> = parameter_types.iter().map(|&ty| inner.value(Op::FunctionParameter, ty, &[])).collect();
        let head = std::mem::replace(&mut inner.code, Vec::with_capacity(32));
        let first = inner.module.fresh_id();
        inner.open_block(first);
        match body(&mut inner, &ids)? {
            Some(value) => inner.effect(Op::ReturnValue, &[value]),
            None => inner.effect(Op::Return, &[]),
        }
        inner.effect(Op::FunctionEnd, &[]);
        let body = inner.into_body();
        self.module.add_generated(id, head.into_iter().chain(body));
        Ok(id)
    }

    /// Generates a function that takes some words and gives nothing.
    pub fn procedure(&mut self, words: usize, body: impl FnOnce(&mut Emitter, &[Id]) -> Result<()>) -> Result<Id> {
        let (void, uint) = (self.module.void_type(), self.module.uint_type());
        self.function(void, &vec![uint; words], |code, parameters| body(code, parameters).map(|()| None))
    }

    pub fn open_block(&mut self, label: Id) {
        self.block = label;
        self.push(instruction(Op::Label, None, Some(label), vec![]));
    }

    /// Branches, and gives the value of the side taken if both have one.
    /// Only for generated functions: the shader's own blocks are never split.
    pub fn if_else(
        &mut self,
        condition: Id,
        then: impl FnOnce(&mut Self) -> Result<Option<Id>>,
        otherwise: impl FnOnce(&mut Self) -> Result<Option<Id>>,
    ) -> Result<Option<Id>> {
        debug_assert_ne!(self.block, 0, "branching outside a generated function");
        let [yes, no, merge] = [(); 3].map(|()| self.module.fresh_id());
        let operands = vec![Operand::IdRef(merge), SelectionControl::NONE.into()];
        self.push(instruction(Op::SelectionMerge, None, None, operands));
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
        Ok(Some(self.value(Op::Phi, ty, &[first, second].concat())))
    }

    pub fn when(&mut self, condition: Id, then: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.if_else(condition, |code| then(code).map(|()| None), |_| Ok(None)).map(drop)
    }
}
