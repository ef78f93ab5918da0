//! Shadow memory: where labels are kept while their values are in memory.
//!
//! The shadow of a workgroup variable or of a mesh's output is in the record buffer, with a word for each scalar. Any other is a private variable.
//! Phis, parameters and functions' results have one too, which hands their labels over.

use foldhash::HashMap;

use super::transfer::{Taint, union};
use crate::analysis::{Granularity, MemoryAccess, Place, is_shader_variable, scalar_count};
use crate::ir::spirv::{Op, Scope, StorageClass};
use crate::ir::{Id, Module};
use crate::model::{Check, Input, Result};
use crate::record::Builder;
use crate::rewrite::{Inside, outline_effect, outline_word};

/// A shadow of more words than this is filled or copied in a loop.
const MAX_UNROLLED_WORDS: u32 = 16;

/// What a label holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    /// 1 if the scalar has no value yet. Workgroup memory starts so.
    Unset,
    /// A bit for each site that has tainted the scalar.
    Sites,
}

impl Label {
    /// How many are packed into a word.
    fn per_word(self) -> u32 {
        if self == Self::Unset { u32::BITS } else { 1 }
    }

    fn pack(self, code: &mut Builder, labels: &[Option<Id>]) -> Id {
        let shift = |(label, bit): (&Option<Id>, u32)| label.map(|it| shifted(code, Op::ShiftLeftLogical, it, bit));
        let placed: Taint = labels.iter().zip(0..).map(shift).collect();
        union(code, placed).unwrap_or_else(|| code.uint(0))
    }

    pub fn unpack(self, code: &mut Builder, word: Id, count: u32) -> Taint {
        if self == Self::Sites {
            return vec![Some(word)];
        }
        let label = |bit| {
            let low = shifted(code, Op::ShiftRightLogical, word, bit);
            Some(code.word_with(Op::BitwiseAnd, low, 1))
        };
        (0..count).map(label).collect()
    }

    /// For `count` labels, the first and the number that each word has.
    fn words_for(self, count: u32) -> impl Iterator<Item = (u32, u32)> {
        (0..count).step_by(self.per_word() as usize).map(move |first| (first, self.per_word().min(count - first)))
    }
}

fn shifted(code: &mut Builder, op: Op, word: Id, bits: u32) -> Id {
    if bits == 0 { word } else { code.word_with(op, word, bits) }
}

#[derive(Clone, Copy)]
enum Shadow {
    Private(PrivateWords),
    /// Where it starts among a workgroup's words.
    Shared(u32),
}

#[derive(Clone, Copy)]
struct PrivateWords {
    /// An array, unless one word is enough.
    variable: Id,
    words: u32,
    scalars: u32,
}

impl PrivateWords {
    fn pointer(self, code: &mut Builder, index: Id) -> Id {
        let uint = code.module.uint_type();
        let ty = code.module.pointer_type(StorageClass::Private, uint);
        if self.words == 1 { self.variable } else { code.value(Op::AccessChain, ty, &[self.variable, index]) }
    }

    /// Stores what `word_at` gives for each index.
    fn store_each(self, code: &mut Builder, word_at: impl Fn(&mut Builder, Id) -> Result<Id>) -> Result<()> {
        let store = |code: &mut Builder, index: Id| {
            let operands = [self.pointer(code, index), word_at(code, index)?];
            code.effect(Op::Store, &operands);
            Ok(index)
        };
        if self.words > MAX_UNROLLED_WORDS {
            let zero = code.uint(0);
            return outline_effect(code, [], |code, _| {
                code.fold(self.words, zero, |code, index, _| store(code, index)).map(drop)
            });
        }
        (0..self.words).try_for_each(|index| {
            let index = code.uint(index);
            store(code, index).map(drop)
        })
    }
}

/// Whether a shadow of `id` is one of the memory that it points to.
pub(super) fn is_shadowed_variable(module: &Module, id: Id) -> bool {
    is_shader_variable(module, id) || module.storage_class(id) == Some(StorageClass::Output)
}

pub(crate) struct Shadows {
    label: Label,
    all: HashMap<Id, Shadow>,
    shared_words: u32,
}

impl Shadows {
    pub fn new(
        module: &mut Module,
        label: Label,
        owners: impl IntoIterator<Item = Id>,
        shares_outputs: bool,
    ) -> Result<Self> {
        let mut shadows = Self { label, all: HashMap::default(), shared_words: 0 };
        for id in owners {
            let (class, ty) = match is_shadowed_variable(module, id) {
                true => module.pointee(id)?,
                false => (StorageClass::Private, module.type_of(id)?),
            };
            let scalars = scalar_count(module, ty)?.max(1);
            let shadow = if class == StorageClass::Workgroup || (class == StorageClass::Output && shares_outputs) {
                Shadow::Shared(shadows.reserve_shared(scalars))
            } else {
                let words = scalars.div_ceil(label.per_word());
                let parts = [module.uint_type(), module.uint(words)];
                let ty =
                    if words == 1 { parts[0] } else { module.declare(Op::TypeArray, None, parts.map(Id::operand)) };
                // The check on unset values fills its shadows as each function starts.
                let zeros = (label == Label::Sites).then(|| module.zero(ty));
                Shadow::Private(PrivateWords {
                    variable: module.variable(StorageClass::Private, ty, zeros),
                    words,
                    scalars,
                })
            };
            shadows.all.insert(id, shadow);
        }
        Ok(shadows)
    }

    /// Makes room among each workgroup's words, and gives where it starts. It has to come before any code.
    pub fn reserve_shared(&mut self, words: u32) -> u32 {
        let start = self.shared_words;
        self.shared_words = start.saturating_add(words);
        start
    }

    /// Where this workgroup's words start in the record buffer, and a boolean that says whether it has any.
    pub fn shared(&self, code: &mut Builder) -> Result<(Id, Id)> {
        let words_per_workgroup = self.shared_words;
        let input = match self.label {
            Label::Unset => Input::Shadow { check: Check::UninitializedRead, words_per_workgroup, stamp_bits: 0 },
            Label::Sites => Input::TaintShadow { words_per_workgroup },
        };
        let all = code.input(input)?;
        let group = code.workgroup()?.group;
        Ok((code.step(all, group, words_per_workgroup), code.has_room_in(all)?))
    }

    /// The label of the scalar of `variable` whose number is the word `scalar`. Its shadow must have room.
    pub fn label_at(&self, code: &mut Builder, variable: Id, scalar: Id) -> Result<Id> {
        self.cell(code, variable, scalar)?.0.read(code, 1)
    }

    pub fn has(&self, id: Id) -> bool {
        self.all.contains_key(&id)
    }

    pub fn covers(&self, access: &MemoryAccess) -> bool {
        !access.is_through_address() && self.has(access.pointer.root)
    }

    fn private(&self, id: Id) -> Option<PrivateWords> {
        if let Shadow::Private(words) = self.all.get(&id)? { Some(*words) } else { None }
    }

    /// Taints all of a private shadow, or makes it clean.
    pub fn fill(&self, code: &mut Builder, id: Id, is_tainted: bool) -> Result<()> {
        let word = if is_tainted { u32::MAX } else { 0 };
        self.private(id).map_or(Ok(()), |shadow| shadow.store_each(code, |code, _| Ok(code.uint(word))))
    }

    /// What has no shadow is clean.
    pub fn copy(&self, code: &mut Builder, from: Id, to: Id) -> Result<()> {
        let Some((source, target)) = self.private(from).zip(self.private(to)) else {
            return self.fill(code, to, false);
        };
        target.store_each(code, |code, index| {
            let pointer = source.pointer(code, index);
            code.load(pointer)
        })
    }

    pub fn read_whole(&self, code: &mut Builder, id: Id) -> Result<Option<Taint>> {
        let Some(shadow) = self.private(id) else { return Ok(None) };
        let mut taint = Taint::new();
        for (index, (_, count)) in (0..).zip(self.label.words_for(shadow.scalars)) {
            let index = code.uint(index);
            let pointer = shadow.pointer(code, index);
            let word = code.load(pointer)?;
            taint.extend(self.label.unpack(code, word, count));
        }
        Ok(Some(taint))
    }

    pub fn write_whole(&self, code: &mut Builder, id: Id, taint: Option<&Taint>) -> Result<()> {
        let Some((shadow, taint)) = self.private(id).zip(taint) else { return self.fill(code, id, false) };
        for (index, labels) in (0..shadow.words).zip(taint.chunks(self.label.per_word() as usize)) {
            let index = code.uint(index);
            let operands = [shadow.pointer(code, index), self.label.pack(code, labels)];
            code.effect(Op::Store, &operands);
        }
        Ok(())
    }

    /// The taint of what `access` reads. A cooperative matrix is one scalar, with the taint of all that it is loaded from.
    pub fn read(&self, code: &mut Builder, place: &Place, access: &MemoryAccess) -> Result<Taint> {
        if access.pointer.steps.is_empty()
            && let Some(taint) = self.read_whole(code, access.pointer.root)?
        {
            return Ok(taint);
        }
        let mut taint = Taint::new();
        for (start, count) in self.label.words_for(scalars_accessed(code.module, access)?) {
            let word = outline_word(code, access.coordinates(), |code, inside| {
                let (cell, exists) = self.locate(code, (place, inside), access)?;
                let clean = code.uint(0);
                if let Some(matrix) = access.matrix {
                    let add = |code: &mut Builder, distance, so_far| {
                        let label = cell.after(code, distance).read(code, 1)?;
                        Ok(code.word(Op::BitwiseOr, &[so_far, label]))
                    };
                    let all =
                        |code: &mut Builder| matrix.fold_cells(code, inside, matrix.scalar_bytes, clean, add).map(Some);
                    return code.if_else(exists, all, |_| Ok(Some(clean)));
                }
                // With no branch, which would cost more than the load.
                let idle = if matches!(cell.shadow, Shadow::Shared(_)) { code.idle_words() } else { clean };
                let position = code.plus(cell.position, start);
                let position = code.word(Op::Select, &[exists, position, idle]);
                let word = Cell { position, ..cell }.read(code, count)?;
                code.value_or_zero(exists, word).map(Some)
            })?;
            taint.extend(self.label.unpack(code, word, count));
        }
        Ok(taint)
    }

    /// Gives what `access` writes this taint. With none it is clean.
    pub fn write(&self, code: &mut Builder, place: &Place, access: &MemoryAccess, taint: Option<&Taint>) -> Result<()> {
        if access.pointer.steps.is_empty() && self.private(access.pointer.root).is_some() {
            return self.write_whole(code, access.pointer.root, taint);
        }
        let count = scalars_accessed(code.module, access)?;
        let chunks = taint.iter().flat_map(|taint| taint.chunks(self.label.per_word() as usize));
        let words: Vec<Id> = chunks.map(|labels| self.label.pack(code, labels)).collect();
        outline_effect(code, access.coordinates().chain(words.iter().copied()), |code, inside| {
            let (cell, exists) = self.locate(code, (place, inside), access)?;
            let clean = code.uint(0);
            code.when(exists, |code| match access.matrix {
                Some(matrix) => {
                    let label = words.first().map_or(clean, |&word| inside.get(word));
                    let set = |code: &mut Builder, distance, _| {
                        cell.after(code, distance).write(code, label, 1).map(|()| clean)
                    };
                    matrix.fold_cells(code, inside, matrix.scalar_bytes, clean, set).map(drop)
                }
                None if words.is_empty() => cell.write(code, clean, count),
                None => self.label.words_for(count).zip(&words).try_for_each(|((start, count), &word)| {
                    let position = code.plus(cell.position, start);
                    Cell { position, ..cell }.write(code, inside.get(word), count)
                }),
            })
        })
    }

    /// The cell of the first scalar of `access`, and a boolean that says whether it has one.
    fn locate(&self, code: &mut Builder, context: (&Place, &Inside), access: &MemoryAccess) -> Result<(Cell, Id)> {
        let (scalar, is_in_range) = Granularity::Scalars.locate(code, context, access)?;
        let (cell, has_room) = self.cell(code, access.pointer.root, scalar)?;
        Ok((cell, code.all(&[&[is_in_range], has_room.as_slice()].concat())))
    }

    /// A shared one comes with a boolean that says whether there is room for it.
    fn cell(&self, code: &mut Builder, variable: Id, scalar: Id) -> Result<(Cell, Option<Id>)> {
        let cell = Cell { label: self.label, shadow: self.all[&variable], position: scalar };
        let Shadow::Shared(start) = cell.shadow else { return Ok((cell, None)) };
        let (own, has_room) = self.shared(code)?;
        let first = code.plus(own, start);
        Ok((cell.after(code, first), Some(has_room)))
    }
}

fn scalars_accessed(module: &Module, access: &MemoryAccess) -> Result<u32> {
    if access.matrix.is_some() { Ok(1) } else { scalar_count(module, module.pointee(access.operand)?.1) }
}

/// The place of one scalar's label.
#[derive(Clone, Copy)]
struct Cell {
    label: Label,
    shadow: Shadow,
    /// The scalar's number in a private shadow, or a word of the record buffer.
    position: Id,
}

impl Cell {
    fn after(self, code: &mut Builder, distance: Id) -> Self {
        Self { position: code.step(self.position, distance, 1), ..self }
    }

    /// Whether `count` labels from here on surely lie in one word.
    fn is_in_one_word(self, count: u32) -> bool {
        count == 1 || matches!(self.shadow, Shadow::Private(PrivateWords { words: 1, .. }))
    }

    /// The record buffer starts as zeros, which has to mean that nothing is set.
    fn as_shared(self, code: &mut Builder, label: Id) -> Id {
        if self.label == Label::Unset { code.word_with(Op::BitwiseXor, label, 1) } else { label }
    }

    /// A pointer to the word that packs `count` labels from here on, their first bit, and a mask of as many low bits.
    fn field(self, code: &mut Builder, shadow: PrivateWords, count: u32) -> [Id; 3] {
        let index = code.word_with(Op::ShiftRightLogical, self.position, u32::BITS.ilog2());
        let bit = code.word_with(Op::BitwiseAnd, self.position, u32::BITS - 1);
        [shadow.pointer(code, index), bit, code.uint(u32::MAX.unbounded_shr(u32::BITS.saturating_sub(count)))]
    }

    /// `count` labels, packed into a word.
    fn read(self, code: &mut Builder, count: u32) -> Result<Id> {
        match self.shadow {
            _ if !self.is_in_one_word(count) => {
                let zero = code.uint(0);
                code.fold(count, zero, |code, round, packed| {
                    let label = self.after(code, round).read(code, 1)?;
                    let placed = code.word(Op::ShiftLeftLogical, &[label, round]);
                    Ok(code.word(Op::BitwiseOr, &[packed, placed]))
                })
            }
            Shadow::Shared(_) => {
                let word = code.read_record_atomically(self.position, Scope::Workgroup);
                Ok(self.as_shared(code, word))
            }
            Shadow::Private(shadow) if self.label == Label::Sites => {
                let pointer = shadow.pointer(code, self.position);
                code.load(pointer)
            }
            Shadow::Private(shadow) => {
                let [pointer, bit, mask] = self.field(code, shadow, count);
                let word = code.load(pointer)?;
                let low = code.word(Op::ShiftRightLogical, &[word, bit]);
                Ok(code.word(Op::BitwiseAnd, &[low, mask]))
            }
        }
    }

    /// The reverse. If `packed` is the constant zero, `count` may be more than a word holds.
    fn write(self, code: &mut Builder, packed: Id, count: u32) -> Result<()> {
        let clean = code.uint(0);
        match self.shadow {
            _ if !self.is_in_one_word(count) => {
                code.fold(count, clean, |code, round, _| {
                    let mut label = packed;
                    if packed != clean {
                        let low = code.word(Op::ShiftRightLogical, &[packed, round]);
                        label = code.word_with(Op::BitwiseAnd, low, 1);
                    }
                    self.after(code, round).write(code, label, 1).map(|()| clean)
                })?;
            }
            Shadow::Shared(_) => {
                let word = self.as_shared(code, packed);
                code.write_record_atomically(self.position, word, Scope::Workgroup);
            }
            Shadow::Private(shadow) if self.label == Label::Sites => {
                let pointer = shadow.pointer(code, self.position);
                code.effect(Op::Store, &[pointer, packed]);
            }
            Shadow::Private(shadow) => {
                let [pointer, bit, mask] = self.field(code, shadow, count);
                let [mask, new] = [mask, packed].map(|low| code.word(Op::ShiftLeftLogical, &[low, bit]));
                let operands = [code.load(pointer)?, code.word(Op::Not, &[mask])];
                let others = code.word(Op::BitwiseAnd, &operands);
                let word = code.word(Op::BitwiseOr, &[others, new]);
                code.effect(Op::Store, &[pointer, word]);
            }
        }
        Ok(())
    }
}
