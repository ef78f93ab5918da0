//! Finding the buffer that an access through an address falls in. The host lists them all.

use super::outline::Inside;
use crate::analysis::{Granularity, MemoryAccess, Place};
use crate::ir::spirv::{self, Op};
use crate::ir::{Bound, Id, Instruction, Operand, Pointer};
use crate::model::{ADDRESS_WORDS, Input, Result};
use crate::record::Builder;

/// More buffers than this are searched in a loop, even if their number is known.
const MAX_UNROLLED: u32 = 8;

/// One access, as words that the shader has worked out.
pub(crate) struct Target {
    low: Id,
    high: Id,
    bytes: Id,
    /// Where the host's table is, or 0 if it gave none.
    table: Id,
    /// The buffer that holds all of it, counted from 1, or 0 if none does.
    ordinal: Id,
}

/// The `Aligned` operand of a load or a store, in bytes.
pub(crate) fn promised_alignment(inst: &Instruction) -> Option<u32> {
    let flags = inst.operands.iter().position(
        |operand| matches!(operand, Operand::MemoryAccess(flags) if flags.contains(spirv::MemoryAccess::ALIGNED)),
    )?;
    inst.literal(flags + 1).filter(|&bytes| bytes > 1 && bytes.is_power_of_two())
}

impl Target {
    /// Also rebuilds the access's pointer in `inside`.
    pub fn find(code: &mut Builder, place: &Place, inside: &mut Inside, access: &MemoryAccess) -> Result<Self> {
        inside.rebuild(code, access.operand, &access.pointer);
        let bytes = match access.matrix {
            Some(matrix) => matrix.extent(code, inside)?,
            None => {
                let part = Granularity::Bytes(1).pointed_to(code.module, &access.pointer)?;
                code.uint(Granularity::Bytes(1).extent(code.module, part)?)
            }
        };
        Self::at(code, place, inside.get(access.operand), bytes)
    }

    fn at(code: &mut Builder, place: &Place, pointer: Id, bytes: Id) -> Result<Self> {
        // Two words, so that the adapter need not have 64-bit integers.
        let pair = code.module.uint_vector_type(2);
        let address = code.value(Op::Bitcast, pair, &[pointer]);
        code.module.generated.reads_addresses = true;
        let mut target = Self {
            low: code.component(address, 0)?,
            high: code.component(address, 1)?,
            bytes,
            table: code.input(Input::Addresses)?,
            ordinal: code.uint(0),
        };
        target.ordinal = target.search(code, place.options.addressed_buffers)?;
        Ok(target)
    }

    fn search(&self, code: &mut Builder, known_count: Option<u32>) -> Result<Id> {
        let none = code.uint(0);
        if let Some(count) = known_count.filter(|&count| count <= MAX_UNROLLED || code.module.loops_may_be_cut) {
            return (0..count).try_fold(none, |found, row| {
                let row = code.uint(row);
                self.try_row(code, row, found)
            });
        }
        let count = code.read_record(self.table)?;
        let has_table = code.test_with(Op::INotEqual, self.table, 0);
        let count = code.word(Op::Select, &[has_table, count, none]);
        code.fold_up_to(count, none, |code, row, found| self.try_row(code, row, found))
    }

    /// The ordinal of the buffer in `row` if that holds the access, and otherwise `found`.
    fn try_row(&self, code: &mut Builder, row: Id, found: Id) -> Result<Id> {
        let start_low = self.read_column(code, row, 0)?;
        let start_high = self.read_column(code, row, 1)?;
        let size = self.read_column(code, row, 2)?;
        let offset = code.word(Op::ISub, &[self.low, start_low]);
        let borrows = code.test(Op::ULessThan, &[self.low, start_low]);
        let next_high = code.plus(start_high, 1);
        let expected_high = code.word(Op::Select, &[borrows, next_high, start_high]);
        let last_offset = code.word(Op::ISub, &[size, self.bytes]);
        let tests = [
            code.test(Op::IEqual, &[self.high, expected_high]),
            code.test(Op::ULessThanEqual, &[self.bytes, size]),
            code.test(Op::ULessThanEqual, &[offset, last_offset]),
        ];
        let is_inside = code.all(&tests);
        let ordinal = code.plus(row, 1);
        Ok(code.word(Op::Select, &[is_inside, ordinal, found]))
    }

    fn read_column(&self, code: &mut Builder, row: Id, column: u32) -> Result<Id> {
        let in_first_row = code.plus(self.table, 1 + column);
        let word = code.step(in_first_row, row, ADDRESS_WORDS);
        code.read_record(word)
    }

    pub fn is_in_a_buffer(&self, code: &mut Builder) -> Id {
        let tests = [code.test_with(Op::INotEqual, self.ordinal, 0), code.test_with(Op::INotEqual, self.table, 0)];
        code.all(&tests)
    }

    /// Whether the access is aligned, and in the buffer that its pointer points into. With no table, all may be made.
    pub fn is_allowed(&self, code: &mut Builder, (place, inside): (&Place, &Inside), pointer: &Pointer) -> Result<Id> {
        let mut tests = vec![code.test_with(Op::INotEqual, self.ordinal, 0)];
        if let Some(alignment) = promised_alignment(place.inst) {
            // By the offset, since the shader has no say in where a buffer starts.
            let offset = self.offset(code)?;
            let excess = code.word_with(Op::BitwiseAnd, offset, alignment - 1);
            tests.push(code.test_with(Op::IEqual, excess, 0));
        }
        let is_indexed = pointer.steps.iter().any(|step| step.bound != Bound::Member);
        if is_indexed && place.options.addressed_buffers.is_none_or(|count| count > 1) {
            let one_byte = code.uint(1);
            let of_root = Self::at(code, place, inside.get(pointer.root), one_byte)?.ordinal;
            let agrees = [code.test(Op::IEqual, &[of_root, self.ordinal]), code.test_with(Op::IEqual, of_root, 0)];
            tests.push(code.any(&agrees));
        }
        let either = [code.all(&tests), code.test_with(Op::IEqual, self.table, 0)];
        Ok(code.any(&either))
    }

    /// Where the access is not allowed, points it at the start of the first buffer. lavapipe makes a
    /// read whose address is the same in every lane even if no lane takes its branch.
    pub fn divert(&self, code: &mut Builder, inside: &mut Inside, access: &MemoryAccess, is_allowed: Id) -> Result<()> {
        let pointer = &access.pointer;
        let first_row = code.uint(0);
        let words = [self.read_column(code, first_row, 0)?, self.read_column(code, first_row, 1)?];
        let pair = code.module.uint_vector_type(2);
        let start = code.value(Op::CompositeConstruct, pair, &words);
        let root_type = code.module.type_of(pointer.root)?;
        let harmless = code.value(Op::Bitcast, root_type, &[start]);
        let mut parts = vec![code.value(Op::Select, root_type, &[is_allowed, inside.get(pointer.root), harmless])];
        for step in &pointer.steps {
            parts.push(if step.bound == Bound::Member {
                step.index
            } else {
                code.value_or_zero(is_allowed, inside.get(step.index))?
            });
        }
        inside.replace(access.operand, code.chain(pointer, &parts));
        Ok(())
    }

    pub fn detail(&self) -> [Id; 3] {
        [self.low, self.high, self.bytes]
    }

    /// The buffer's row in the table. It is 0 if there is no such buffer, and so always safe to read at.
    pub fn row(&self, code: &mut Builder) -> Id {
        let is_found = code.test_with(Op::INotEqual, self.ordinal, 0);
        let row = code.word_with(Op::ISub, self.ordinal, 1);
        code.word(Op::Select, &[is_found, row, self.ordinal])
    }

    /// The bytes from the start of that buffer.
    pub fn offset(&self, code: &mut Builder) -> Result<Id> {
        let row = self.row(code);
        let start = self.read_column(code, row, 0)?;
        Ok(code.word(Op::ISub, &[self.low, start]))
    }
}
