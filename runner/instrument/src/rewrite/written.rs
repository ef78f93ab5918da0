//! The shader's side of which bytes have a value: the poison that stands in the rest, and the host's bitmaps.

use super::descriptors::slot_of;
use super::locate::InBuffer;
use super::outline::{Inside, outline_effect, outline_word};
use crate::analysis::{Granularity, MemoryAccess, Place};
use crate::ir::spirv::{Op, Scope, StorageClass};
use crate::ir::{Id, Type, widened_half};
use crate::model::{Input, Result};
use crate::record::Builder;

/// A value of more scalars than this is not looked into.
pub(crate) const MAX_SCALARS: u32 = 64;

/// A boolean for each scalar of `value`. A narrow one may equal any part of the poison.
pub(crate) fn equal_the_poison(code: &mut Builder, value: Id, poison: u32) -> Result<Vec<Id>> {
    let halves = [poison & 0xffff, poison >> 16];
    let mut lanes = Vec::new();
    for (ty, words) in code.scalar_words(value)? {
        let (mask, patterns) = match ty {
            Type::Int { width: 8, .. } => (0xff, poison.to_le_bytes().map(u32::from).to_vec()),
            Type::Int { width: 16, .. } => (0xffff, halves.to_vec()),
            Type::Float { width: 16 } => (u32::MAX, halves.map(widened_half).to_vec()),
            Type::EncodedFloat { width: 16 } => (u32::MAX, halves.map(|half| half << 16).to_vec()),
            Type::Int { .. } | Type::Float { .. } => (u32::MAX, vec![poison]),
            // A bad address is another check's to find.
            _ => {
                lanes.push(code.module.boolean(false));
                continue;
            }
        };
        let matches = |word: Id| {
            let word = if mask == u32::MAX { word } else { code.word_with(Op::BitwiseAnd, word, mask) };
            let tests: Vec<Id> = patterns.iter().map(|&pattern| code.test_with(Op::IEqual, word, pattern)).collect();
            code.any(&tests)
        };
        let tests: Vec<Id> = words.into_iter().map(matches).collect();
        lanes.push(code.all(&tests));
    }
    Ok(lanes)
}

/// Where the bit of an access's first byte is.
struct Bits {
    first: Id,
    /// A boolean: whether the access is made, to a buffer that has a bitmap.
    exist: Id,
}

impl Bits {
    fn of(code: &mut Builder, context: (&Place, &mut Inside), access: &MemoryAccess) -> Result<Self> {
        let InBuffer { row, cell, is_made } = InBuffer::of(code, context, access, 1)?;
        let table = match access.pointer.class {
            StorageClass::PushConstant => Input::WrittenPushBytes,
            StorageClass::PhysicalStorageBuffer => Input::WrittenAddressedBytes,
            _ => Input::WrittenBytes { slot: slot_of(code.module, &access.pointer)? },
        };
        let table = code.input(table)?;
        let entry = code.step(table, row, 1);
        let start = code.read_record(entry)?;
        let tests = [is_made, code.test_with(Op::INotEqual, start, 0)];
        Ok(Self { first: code.step(start, cell, 1), exist: code.all(&tests) })
    }

    /// For `bytes` that start `offset` into the access: their word of the record buffer, and a mask of their bits.
    fn field(&self, code: &mut Builder, offset: Id, bytes: u32) -> [Id; 2] {
        let bit = code.step(self.first, offset, 1);
        let in_word = code.word_with(Op::BitwiseAnd, bit, u32::BITS - 1);
        let low_bits = code.uint((1 << bytes) - 1);
        [
            code.word_with(Op::ShiftRightLogical, bit, u32::BITS.ilog2()),
            code.word(Op::ShiftLeftLogical, &[low_bits, in_word]),
        ]
    }
}

fn needed_by(access: &MemoryAccess) -> impl Iterator<Item = Id> {
    [access.pointer.root].into_iter().chain(access.coordinates())
}

fn scalar_offsets(code: &Builder, access: &MemoryAccess) -> Result<Vec<u32>> {
    let by_bytes = Granularity::Bytes(1);
    by_bytes.scalar_starts(code.module, by_bytes.pointed_to(code.module, &access.pointer)?)
}

/// A boolean for each scalar of `access`: whether its first byte has no value.
pub(crate) fn are_unwritten(code: &mut Builder, place: &Place, access: &MemoryAccess) -> Result<Vec<Id>> {
    let mut lanes = Vec::new();
    for offsets in scalar_offsets(code, access)?.chunks(u32::BITS as usize) {
        let unwritten = outline_word(code, needed_by(access), |code, inside| {
            let bits = Bits::of(code, (place, inside), access)?;
            let none = code.uint(0);
            let look = |code: &mut Builder| {
                offsets.iter().zip(0..).try_fold(Some(none), |so_far, (&offset, lane)| {
                    let offset = code.uint(offset);
                    let [word, mask] = bits.field(code, offset, 1);
                    let word = code.read_record_atomically(word, Scope::Device);
                    let bit = code.word(Op::BitwiseAnd, &[word, mask]);
                    let (is_unwritten, own) = (code.test_with(Op::IEqual, bit, 0), code.uint(1 << lane));
                    let own = code.value_or_zero(is_unwritten, own)?;
                    Ok(so_far.map(|so_far| code.word(Op::BitwiseOr, &[so_far, own])))
                })
            };
            code.if_else(bits.exist, look, |_| Ok(Some(none)))
        })?;
        for lane in 0..offsets.len() {
            let bit = code.word_with(Op::BitwiseAnd, unwritten, 1 << lane);
            lanes.push(code.test_with(Op::INotEqual, bit, 0));
        }
    }
    Ok(lanes)
}

/// Notes that all that `access` writes has a value. One with too many separate parts is left out.
pub(crate) fn mark_written(code: &mut Builder, place: &Place, access: &MemoryAccess) -> Result<()> {
    let cell_bytes = access.narrowest_bytes(code.module)?;
    let granularity = Granularity::Bytes(cell_bytes);
    let Some(runs) = granularity.accessed_runs(code.module, place, &access.pointer)? else { return Ok(()) };
    outline_effect(code, needed_by(access), |code, inside| {
        let bits = Bits::of(code, (place, inside), access)?;
        let mark = |code: &mut Builder, cell: Id, _| {
            let offset = code.word_with(Op::IMul, cell, cell_bytes);
            let [word, mask] = bits.field(code, offset, cell_bytes);
            Ok(code.record_atomic(Op::AtomicOr, word, mask))
        };
        code.when(bits.exist, |code| granularity.fold_cells(code, inside, access, &runs, mark).map(drop))
    })
}

/// Takes that back for each scalar whose boolean holds in `lanes`.
pub(crate) fn mark_unwritten(
    code: &mut Builder,
    place: &Place,
    access: &MemoryAccess,
    lanes: &[Option<Id>],
) -> Result<()> {
    let (offsets, bytes) = (scalar_offsets(code, access)?, access.narrowest_bytes(code.module)?);
    outline_effect(code, needed_by(access).chain(lanes.iter().flatten().copied()), |code, inside| {
        let bits = Bits::of(code, (place, inside), access)?;
        code.when(bits.exist, |code| {
            for (offset, lane) in offsets.into_iter().zip(lanes).filter_map(|(offset, &lane)| Some((offset, lane?))) {
                let offset = code.uint(offset);
                let [word, mask] = bits.field(code, offset, bytes);
                let cleared = code.value_or_zero(inside.get(lane), mask)?;
                let kept = code.word(Op::Not, &[cleared]);
                code.update_record(Op::AtomicAnd, word, kept)?;
            }
            Ok(())
        })
    })
}
