//! Which scalars of a variable are unset.
//!
//! A local variable has a bit for each, in a private array. A workgroup variable has a word for
//! each in the record buffer, which is not zero once it is set. A payload needs no shadow.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{MASK_BITS, ones};
use crate::ir::spirv::{Op, Scope, StorageClass};
use crate::ir::{Emitter, Id, Module, Pointer};
use crate::passes::Place;
use crate::passes::cells::{Grain, scalar_count};
use crate::passes::effect::MemoryAccess;
use crate::passes::matrices::MatrixAccess;
use crate::passes::outline::{Inside, observe, work_out};
use crate::recorder::Recorder;
use crate::{Check, Input, Result};

#[derive(Clone, Copy)]
enum Shadow {
    Private {
        variable: Id,
        words: u32,
    },
    /// Where it starts among a workgroup's words.
    Shared(u32),
}

pub(super) struct Shadows {
    all: HashMap<Id, Shadow>,
    shared_words: u32,
}

/// Where an access's scalars are in their shadow.
struct Span {
    shadow: Shadow,
    /// A bit of a private shadow, or a word of the record buffer.
    first: Id,
    count: u32,
}

impl Shadows {
    pub fn new(module: &mut Module, variables: &BTreeSet<Id>) -> Result<Self> {
        let mut shadows = Self { all: HashMap::default(), shared_words: 0 };
        for &id in variables {
            let (class, ty) = module.pointee(id)?;
            if class == StorageClass::TaskPayloadWorkgroupEXT {
                continue;
            }
            let count = scalar_count(module, ty)?.max(1);
            let shadow = if class == StorageClass::Workgroup {
                shadows.shared_words = shadows.shared_words.saturating_add(count);
                Shadow::Shared(shadows.shared_words - count)
            } else {
                let words = count.div_ceil(MASK_BITS);
                let uint = module.uint_type();
                let length = module.uint(words);
                let ty = if words == 1 {
                    uint
                } else {
                    module.declare(Op::TypeArray, None, [uint.operand(), length.operand()])
                };
                Shadow::Private { variable: module.variable(StorageClass::Private, ty, None), words }
            };
            shadows.all.insert(id, shadow);
        }
        Ok(shadows)
    }

    /// Marks all of a local variable as unset, or as set.
    pub fn reset(&self, code: &mut Emitter, id: Id, is_unset: bool) -> Result<()> {
        let Some(&Shadow::Private { variable, words }) = self.all.get(&id) else { return Ok(()) };
        let word = code.uint(if is_unset { u32::MAX } else { 0 });
        for_each_word(code, words, |code, index| {
            let pointer = word_pointer(code, variable, words, index);
            code.effect(Op::Store, &[pointer, word]);
            Ok(())
        })
    }

    /// What has no shadow is set.
    pub fn copy(&self, code: &mut Emitter, from: Id, to: Id) -> Result<()> {
        let (Some(&Shadow::Private { variable: source, words }), Some(&Shadow::Private { variable: target, .. })) =
            (self.all.get(&from), self.all.get(&to))
        else {
            return self.reset(code, to, false);
        };
        for_each_word(code, words, |code, index| {
            let [from, to] = [source, target].map(|variable| word_pointer(code, variable, words, index));
            let word = code.load(from)?;
            code.effect(Op::Store, &[to, word]);
            Ok(())
        })
    }

    /// The shadow of a small local variable, if `pointer` is to all of it, as most are.
    fn whole_word(&self, pointer: &Pointer) -> Option<Id> {
        match self.all.get(&pointer.root)? {
            &Shadow::Private { variable, words: 1 } if pointer.steps.is_empty() => Some(variable),
            _ => None,
        }
    }

    /// The access's place in its shadow, and whether it has one.
    fn span(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        context: (&Place, &Inside),
        access: &MemoryAccess,
    ) -> Result<(Span, Id)> {
        let shadow = self.all[&access.pointer.root];
        let count = scalar_count(code.module, code.module.pointee(access.operand)?.1)?;
        let (cell, in_range) = Grain::Scalars.locate(code, recorder, context, access)?;
        let Shadow::Shared(start) = shadow else { return Ok((Span { shadow, first: cell, count }, in_range)) };
        let input =
            Input::Shadow { check: Check::UninitializedRead, words_per_workgroup: self.shared_words, stamp_bits: 0 };
        let all = recorder.input(code, input)?;
        let group = recorder.workgroup(code)?.group;
        let cell = code.plus(cell, start);
        let own = code.step(all, group, self.shared_words);
        let has_room = code.test_with(Op::INotEqual, all, 0);
        Ok((Span { shadow, first: code.step(own, cell, 1), count }, code.all(&[in_range, has_room])))
    }

    /// The mask of what `access` reads, if it can have one. A matrix is unset if any of it is.
    pub fn read(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
    ) -> Result<Option<Id>> {
        let pointer = &access.pointer;
        if !self.all.contains_key(&pointer.root) {
            return Ok(None);
        }
        let count = scalar_count(code.module, code.module.pointee(access.operand)?.1)?;
        if count > MASK_BITS {
            return Ok(None);
        }
        if let Some(variable) = self.whole_word(pointer) {
            let word = code.load(variable)?;
            return Ok(Some(code.word_with(Op::BitwiseAnd, word, ones(count))));
        }
        let mask = work_out(code, access.coordinates(), |code, inside| {
            let (span, has_shadow) = self.span(code, recorder, (place, inside), access)?;
            let zero = code.uint(0);
            if let Some(matrix) = access.matrix {
                let read = |code: &mut Emitter| span.read_matrix(code, recorder, inside, matrix).map(Some);
                return code.if_else(has_shadow, read, |_| Ok(Some(zero)));
            }
            // With no branch, which would cost more than the load.
            let idle = if matches!(span.shadow, Shadow::Shared(_)) { recorder.idle_words(code) } else { zero };
            let first = code.word(Op::Select, &[has_shadow, span.first, idle]);
            let mask = Span { first, ..span }.read(code, recorder)?;
            Ok(Some(code.word(Op::Select, &[has_shadow, mask, zero])))
        });
        mask.map(Some)
    }

    /// Gives what `access` writes the mask `mask`. With none, or in workgroup memory, it is all set.
    pub fn write(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
        mask: Option<Id>,
    ) -> Result<()> {
        let pointer = &access.pointer;
        if !self.all.contains_key(&pointer.root) {
            return Ok(());
        }
        if let Some(variable) = self.whole_word(pointer) {
            let mask = mask.unwrap_or_else(|| code.uint(0));
            code.effect(Op::Store, &[variable, mask]);
            return Ok(());
        }
        observe(code, access.coordinates().chain(mask), |code, inside| {
            let (span, has_shadow) = self.span(code, recorder, (place, inside), access)?;
            code.when(has_shadow, |code| match access.matrix {
                Some(matrix) => span.write_matrix(code, recorder, inside, matrix),
                None => span.write(code, recorder, mask.map(|mask| inside.get(mask))),
            })
        })
    }
}

impl Span {
    /// The scalar that lies `distance` after the first.
    fn scalar_at(&self, code: &mut Emitter, distance: Id) -> Self {
        Self { shadow: self.shadow, first: code.step(self.first, distance, 1), count: 1 }
    }

    fn read_matrix(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        inside: &Inside,
        matrix: MatrixAccess,
    ) -> Result<Id> {
        let all_set = code.uint(0);
        matrix.fold_cells(code, inside, matrix.scalar_bytes, all_set, |code, distance, is_any_unset| {
            let is_unset = self.scalar_at(code, distance).read(code, recorder)?;
            Ok(code.word(Op::BitwiseOr, &[is_any_unset, is_unset]))
        })
    }

    fn write_matrix(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        inside: &Inside,
        matrix: MatrixAccess,
    ) -> Result<()> {
        let nothing = code.uint(0);
        let set = |code: &mut Emitter, distance, _| {
            self.scalar_at(code, distance).write(code, recorder, None).map(|()| nothing)
        };
        matrix.fold_cells(code, inside, matrix.scalar_bytes, nothing, set).map(drop)
    }

    /// The word of a private shadow that holds the `round`th scalar, and its bit.
    fn bit(&self, code: &mut Emitter, (variable, words): (Id, u32), round: Id) -> (Id, Id) {
        let position = code.step(self.first, round, 1);
        let index = code.word_with(Op::ShiftRightLogical, position, MASK_BITS.ilog2());
        (word_pointer(code, variable, words, index), code.word_with(Op::BitwiseAnd, position, MASK_BITS - 1))
    }

    fn read(&self, code: &mut Emitter, recorder: &mut Recorder) -> Result<Id> {
        let zero = code.uint(0);
        if let Shadow::Private { variable, words: 1 } = self.shadow {
            let word = code.load(variable)?;
            let low = code.word(Op::ShiftRightLogical, &[word, self.first]);
            return Ok(code.word_with(Op::BitwiseAnd, low, ones(self.count)));
        }
        code.fold(self.count, zero, |code, round, mask| {
            let is_unset = match self.shadow {
                Shadow::Private { variable, words } => {
                    let (pointer, bit) = self.bit(code, (variable, words), round);
                    let word = code.load(pointer)?;
                    let low = code.word(Op::ShiftRightLogical, &[word, bit]);
                    code.word_with(Op::BitwiseAnd, low, 1)
                }
                Shadow::Shared(_) => {
                    let word = code.step(self.first, round, 1);
                    let is_set = recorder.read_atomically(code, word, Scope::Workgroup);
                    code.word_with(Op::BitwiseXor, is_set, 1)
                }
            };
            let placed = code.word(Op::ShiftLeftLogical, &[is_unset, round]);
            Ok(code.word(Op::BitwiseOr, &[mask, placed]))
        })
    }

    fn write(&self, code: &mut Emitter, recorder: &mut Recorder, mask: Option<Id>) -> Result<()> {
        let zero = code.uint(0);
        let one = code.uint(1);
        let replace = |code: &mut Emitter, pointer: Id, (bits, count, position): (Id, u32, Id)| {
            let word = code.load(pointer)?;
            let field = code.uint(ones(count));
            let [field, bits] = [field, bits].map(|value| code.word(Op::ShiftLeftLogical, &[value, position]));
            let others = code.word(Op::Not, &[field]);
            let kept = code.word(Op::BitwiseAnd, &[word, others]);
            let word = code.word(Op::BitwiseOr, &[kept, bits]);
            code.effect(Op::Store, &[pointer, word]);
            Ok(zero)
        };
        if let Shadow::Private { variable, words: 1 } = self.shadow {
            return replace(code, variable, (mask.unwrap_or(zero), self.count, self.first)).map(drop);
        }
        let each = |code: &mut Emitter, round, _| match self.shadow {
            Shadow::Private { variable, words } => {
                let (pointer, bit) = self.bit(code, (variable, words), round);
                let low = mask.map_or(zero, |mask| code.word(Op::ShiftRightLogical, &[mask, round]));
                let own = code.word_with(Op::BitwiseAnd, low, 1);
                replace(code, pointer, (own, 1, bit))
            }
            Shadow::Shared(_) => {
                let word = code.step(self.first, round, 1);
                recorder.write_atomically(code, word, one, Scope::Workgroup);
                Ok(zero)
            }
        };
        code.fold(self.count, zero, each).map(drop)
    }
}

fn word_pointer(code: &mut Emitter, variable: Id, words: u32, index: Id) -> Id {
    let uint = code.module.uint_type();
    let ty = code.module.pointer_type(StorageClass::Private, uint);
    if words == 1 { variable } else { code.value(Op::AccessChain, ty, &[variable, index]) }
}

fn for_each_word(code: &mut Emitter, words: u32, mut body: impl FnMut(&mut Emitter, Id) -> Result<()>) -> Result<()> {
    let zero = code.uint(0);
    if words == 1 {
        return body(code, zero);
    }
    observe(code, [], |code, _| code.fold(words, zero, |code, index, _| body(code, index).map(|()| zero)).map(drop))
}
