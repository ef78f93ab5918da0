//! Instructions that are newer than the parser. SPIR-V grows by extensions every few weeks, and a
//! module that uses one is not malformed: such an instruction is kept word for word.

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};

use super::spirv::{Capability, Op, SourceLanguage};
use super::{HEADER_WORDS, Id, Instruction, Operand, instruction_ranges};

/// Each one that shows only when it fails to parse costs another reading of the module.
pub(super) const MAX_FOUND_BY_FAILING: usize = 64;

const LATEST_VERSION: u32 = 0x0001_0600;

fn opcode(instruction: &[u32]) -> u32 {
    instruction[0] & 0xffff
}

/// Without an extension or a later version, what cannot be read is only damage.
pub(super) fn may_hold_any(words: &[u32]) -> bool {
    let mut instructions = instruction_ranges(words).map(|range| &words[range]);
    words.len() >= HEADER_WORDS
        && (words[1] > LATEST_VERSION || instructions.any(|inst| opcode(inst) == Op::Extension as u32))
}

/// Whether the parser is sure to refuse `instruction`.
pub(super) fn is_plainly_newer(instruction: &[u32]) -> bool {
    match (Op::from_u32(opcode(instruction)), instruction) {
        (None, _) => true,
        (Some(Op::Capability), &[_, number]) => Capability::from_u32(number).is_none(),
        _ => false,
    }
}

/// A source language means nothing to a driver, so one that the parser lacks becomes `Unknown`.
pub(super) fn forget_newer_language(instruction: &mut [u32]) {
    if let [first, language, ..] = instruction
        && *first & 0xffff == Op::Source as u32
        && SourceLanguage::from_u32(*language).is_none()
    {
        *language = SourceLanguage::Unknown as u32;
    }
}

/// `words` as far as the grammar explains them: the result and the leading ids. The rest stay numbers.
pub(super) fn partly_read(words: &[u32]) -> Instruction {
    let Some(grammar) = INSTRUCTION_TABLE.lookup_opcode(opcode(words)) else { return Instruction::unknown(words) };
    let mut instruction = Instruction::new(grammar.opcode, None, None, []);
    let mut kinds = grammar.operands.iter().map(|operand| operand.kind);
    let mut is_explained = true;
    for &word in &words[1..] {
        match kinds.next().filter(|_| is_explained) {
            Some(OperandKind::IdResultType) => instruction.result_type = Some(Id(word)),
            Some(OperandKind::IdResult) => instruction.result_id = Some(Id(word)),
            Some(OperandKind::IdRef) => instruction.operands.push(Id(word).operand()),
            _ => {
                is_explained = false;
                instruction.operands.push(Operand::LiteralBit32(word));
            }
        }
    }
    instruction
}

/// Names a partly read instruction, unless passes can do their work without understanding it.
pub(super) fn obstacle(instruction: &Instruction) -> Option<String> {
    match (instruction.op(), instruction.unknown_words().next()) {
        (_, Some(first)) => Some(format!("the opcode {}", first & 0xffff)),
        (Op::Capability | Op::ExecutionMode | Op::ExecutionModeId | Op::Decorate | Op::MemberDecorate, _) => None,
        // Such as that of an 8-bit float.
        (Op::Constant | Op::SpecConstant, _) => None,
        (op, _) => Some(format!("an operand of Op{op:?}")),
    }
}
