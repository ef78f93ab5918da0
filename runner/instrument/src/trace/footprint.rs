//! Shader code that marks each word which is accessed through an address.
//!
//! Its buffer starts with a row for each addressed buffer: the address's two words, the bytes, and where its marks start.

use super::program::Program;
use super::shapes::{Part, scalars};
use super::watch::words_of;
use crate::ir::Id;
use crate::ir::spirv::{Op, StorageClass};
use crate::model::{AddressedBuffer, Options, Result, Slot};
use crate::record::{Builder, declare_word_buffer};
use crate::rewrite::{Progress, Work, walk};

const ROW_WORDS: usize = 4;

/// A module that marks its footprint.
pub struct Footprint {
    pub words: Vec<u32>,
    pub slot: Slot,
    /// The first words of its buffer, and the length of that. The rest is zeros.
    pub head: Vec<u32>,
    pub length: usize,
}

impl Footprint {
    pub fn new(program: &Program, buffers: &[AddressedBuffer]) -> Result<Self> {
        let options = Options::new(Default::default());
        let mut work = Work::new(program.module.clone(), &options);
        work.entries = vec![program.entry.clone()];
        let (variable, slot) = declare_word_buffer(&mut work.module, "shadecheck_footprint");
        let mark = work.builder().procedure(3, |code, arguments| {
            (0..buffers.len())
                .try_for_each(|row| mark_in(code, variable, row, [arguments[0], arguments[1], arguments[2]]))
        })?;
        _ = walk::rewrite(&mut work, |code, place| {
            let inst = place.inst;
            let is_plain = matches!(inst.op(), Op::Load | Op::Store) || inst.is_atomic();
            let is_of_matrix = matches!(inst.op(), Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR);
            if (is_plain || is_of_matrix)
                && code.module.storage_class(inst.id(0)) == Some(StorageClass::PhysicalStorageBuffer)
            {
                let ends = scalars(code.module, Part::pointee(code.module, inst.id(0))?)?
                    .into_iter()
                    .map(|(kind, at)| at + kind.bytes());
                // A matrix may reach to the end of its buffer.
                let bytes = code.uint(ends.max().filter(|_| is_plain).map_or(u32::MAX, |bytes| bytes as u32));
                let address = words_of(code, inst.id(0))?;
                code.call(mark, &[address[0], address[1], bytes])?;
            }
            Ok(Progress::Unchanged)
        })?;
        let (mut head, mut length) = (Vec::new(), ROW_WORDS * buffers.len());
        for &AddressedBuffer { address, bytes, .. } in buffers {
            head.extend([address as u32, (address >> 32) as u32, bytes, length as u32]);
            length += bytes.div_ceil(4) as usize;
        }
        Ok(Self { words: work.finish()?.words, slot, head, length })
    }

    /// For each addressed buffer, a word for each of its own. That is 0 unless it was accessed.
    pub fn marks<'a>(&self, after: &'a [u32]) -> Vec<&'a [u32]> {
        self.head.chunks(ROW_WORDS).map(|row| &after[row[3] as usize..][..row[2].div_ceil(4) as usize]).collect()
    }
}

fn word(code: &mut Builder, variable: Id, index: Id) -> Id {
    let uint = code.module.uint_type();
    let (ty, member) = (code.module.pointer_type(StorageClass::StorageBuffer, uint), code.uint(0));
    code.value(Op::AccessChain, ty, &[variable, member, index])
}

fn mark_in(code: &mut Builder, variable: Id, row: usize, [low, high, size]: [Id; 3]) -> Result<()> {
    let mut own = [low; ROW_WORDS];
    for (nth, value) in own.iter_mut().enumerate() {
        let index = code.uint((ROW_WORDS * row + nth) as u32);
        let pointer = word(code, variable, index);
        *value = code.load(pointer)?;
    }
    let ([base_low, base_high, bytes, marks], one) = (own, code.uint(1));
    let (offset, has_wrapped) = (code.word(Op::ISub, &[low, base_low]), code.test(Op::ULessThan, &[low, base_low]));
    let carry = code.value_or_zero(has_wrapped, one)?;
    let wanted_high = code.word(Op::IAdd, &[base_high, carry]);
    let tests = [code.test(Op::ULessThan, &[offset, bytes]), code.test(Op::IEqual, &[high, wanted_high])];
    let is_inside = code.all(&tests);
    code.when(is_inside, |code| {
        let room = code.word(Op::ISub, &[bytes, offset]);
        let size = crate::record::least(code, size, room);
        let end = code.step(offset, size, 1);
        let (first, end) = (code.word_with(Op::ShiftRightLogical, offset, 2), code.plus(end, 3));
        let end = code.word_with(Op::ShiftRightLogical, end, 2);
        let (count, start) = (code.word(Op::ISub, &[end, first]), code.step(marks, first, 1));
        code.for_each_below(count, |code, nth| {
            let index = code.step(start, nth, 1);
            let pointer = word(code, variable, index);
            code.effect(Op::Store, &[pointer, one]);
            Ok(())
        })
    })
}
