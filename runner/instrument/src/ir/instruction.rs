//! One instruction. rspirv's own keeps its operands on the heap, and passes then wait for memory.

use rspirv::binary::Assemble;
use smallvec::SmallVec;

use super::spirv::Op;
use super::{Id, Operand};

/// Reading an operand never panics. A missing id reads as [`Id::NONE`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    op: Op,
    pub result_type: Option<Id>,
    pub result_id: Option<Id>,
    pub operands: SmallVec<[Operand; 2]>,
}

impl Instruction {
    pub fn new(
        op: Op,
        result_type: Option<Id>,
        result_id: Option<Id>,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Self {
        Self { op, result_type, result_id, operands: operands.into_iter().collect() }
    }

    pub fn op(&self) -> Op {
        self.op
    }

    pub fn id(&self, operand: usize) -> Id {
        self.operands.get(operand).and_then(Id::of).unwrap_or(Id::NONE)
    }

    pub fn literal(&self, operand: usize) -> Option<u32> {
        match self.operands.get(operand)? {
            Operand::LiteralBit32(value) | Operand::LiteralExtInstInteger(value) => Some(*value),
            _ => None,
        }
    }

    pub fn text(&self, operand: usize) -> Option<&str> {
        match self.operands.get(operand)? {
            Operand::LiteralString(text) => Some(text),
            _ => None,
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.operands.iter().filter_map(Id::of)
    }

    /// Puts `replacement(id)` in the place of each id among the operands.
    pub fn replace_ids(&mut self, mut replacement: impl FnMut(Id) -> Id) {
        for word in self.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
            *word = replacement(Id(*word)).0;
        }
    }

    /// Whether it opens a loop or a selection, and so has to stand right before its branch.
    pub(crate) fn is_merge(&self) -> bool {
        matches!(self.op, Op::LoopMerge | Op::SelectionMerge)
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.op, Op::Variable | Op::UntypedVariableKHR)
    }

    /// For an `OpVariable`.
    pub(crate) fn lacks_initializer(&self) -> bool {
        self.operands.len() < 2
    }

    /// An instruction whose opcode is newer than the parser. It is kept as a no-op that holds its words.
    pub(super) fn unknown(words: &[u32]) -> Self {
        Self::new(Op::Nop, None, None, words.iter().copied().map(Operand::LiteralBit32))
    }

    /// The words of an [`Self::unknown`] instruction, and none for any other.
    pub(super) fn unknown_words(&self) -> impl Iterator<Item = u32> {
        let count = if self.op == Op::Nop { self.operands.len() } else { 0 };
        (0..count).filter_map(|operand| self.literal(operand))
    }

    pub fn is_atomic(&self) -> bool {
        use Op::{AtomicFAddEXT, AtomicFMaxEXT, AtomicFMinEXT, AtomicFlagClear, AtomicFlagTestAndSet};
        (Op::AtomicLoad as u32..=Op::AtomicXor as u32).contains(&(self.op as u32))
            || matches!(self.op, AtomicFlagTestAndSet | AtomicFlagClear | AtomicFMinEXT | AtomicFMaxEXT | AtomicFAddEXT)
    }

    pub(super) fn assemble_into(&self, words: &mut Vec<u32>) {
        if self.unknown_words().next().is_some() {
            return words.extend(self.unknown_words());
        }
        assemble(words, self.op, [self.result_type, self.result_id], &self.operands);
    }
}

/// `result` is the type and the id, where the instruction has them.
pub(super) fn assemble(
    words: &mut Vec<u32>,
    op: Op,
    result: [Option<Id>; 2],
    operands: impl IntoIterator<Item = impl std::borrow::Borrow<Operand>>,
) {
    let start = words.len();
    words.push(op as u32);
    result.into_iter().flatten().for_each(|id| words.push(id.0));
    for operand in operands {
        match operand.borrow() {
            Operand::IdRef(id) => words.push(*id),
            other => other.assemble_into(words),
        }
    }
    words[start] |= ((words.len() - start) as u32) << 16;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_atomics_are_those_that_the_grammar_names_so() {
        for op in (0..=0xffff).filter_map(Op::from_u32) {
            let is_atomic = Instruction::new(op, None, None, []).is_atomic();
            assert_eq!(is_atomic, format!("{op:?}").starts_with("Atomic"), "{op:?}");
        }
    }
}
