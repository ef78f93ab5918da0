//! Where the doubt of a variable's scalars is kept: a word for each, privately or in the record buffer.

use std::collections::BTreeMap;

use super::Doubt;
use crate::ir::spirv::{Op, Scope, StorageClass};
use crate::ir::{Emitter, Id, Module};
use crate::passes::Place;
use crate::passes::cells::{Grain, scalar_count};
use crate::passes::effect::MemoryAccess;
use crate::passes::outline::{Inside, observe, work_out};
use crate::recorder::Recorder;
use crate::{Input, Result};

#[derive(Clone, Copy)]
enum Words {
    Private {
        array: Id,
        count: u32,
    },
    /// Where they start among a workgroup's.
    Shared(u32),
}

/// For variables, and for what is handed from block to block or function to function: phis, parameters and results.
#[derive(Default)]
pub(super) struct Store {
    all: BTreeMap<Id, Words>,
    shared_words: u32,
}

impl Store {
    pub fn add(&mut self, module: &mut Module, id: Id) -> Result<()> {
        let (class, ty) = module.pointee(id).unwrap_or((StorageClass::Private, module.type_of(id)?));
        let count = scalar_count(module, ty)?.max(1);
        let words = if class == StorageClass::Workgroup {
            self.shared_words = self.shared_words.saturating_add(count);
            Words::Shared(self.shared_words - count)
        } else {
            let parts = [module.uint_type(), module.uint(count)];
            let ty = module.declare(Op::TypeArray, None, parts.map(Id::operand));
            let zeros = module.zero(ty);
            Words::Private { array: module.variable(StorageClass::Private, ty, Some(zeros)), count }
        };
        self.all.insert(id, words);
        Ok(())
    }

    pub fn has(&self, id: Id) -> bool {
        self.all.contains_key(&id)
    }

    pub fn read_whole(&self, code: &mut Emitter, id: Id) -> Result<Option<Doubt>> {
        let Some(&Words::Private { array, count }) = self.all.get(&id) else { return Ok(None) };
        let read = |index| {
            let index = code.uint(index);
            let pointer = element(code, array, index);
            code.load(pointer).map(Some)
        };
        (0..count).map(read).collect::<Result<_>>().map(Some)
    }

    pub fn write_whole(&self, code: &mut Emitter, id: Id, doubt: Option<&Doubt>) {
        let Some(&Words::Private { array, count }) = self.all.get(&id) else { return };
        for index in 0..count {
            let word = doubt.and_then(|all| *all.get(index as usize)?).unwrap_or_else(|| code.uint(0));
            let index = code.uint(index);
            let pointer = element(code, array, index);
            code.effect(Op::Store, &[pointer, word]);
        }
    }

    pub fn copy(&self, code: &mut Emitter, from: Id, to: Id) -> Result<()> {
        let Some(&Words::Private { array: target, count }) = self.all.get(&to) else { return Ok(()) };
        let Some(&Words::Private { array: source, .. }) = self.all.get(&from) else { return Ok(()) };
        observe(code, [], |code, _| {
            let nothing = code.uint(0);
            let copy_one = |code: &mut Emitter, index, _| {
                let [from, to] = [source, target].map(|array| element(code, array, index));
                let word = code.load(from)?;
                code.effect(Op::Store, &[to, word]);
                Ok(nothing)
            };
            code.fold(count, nothing, copy_one).map(drop)
        })
    }

    /// `count` is the number of scalars in the value. A matrix is one, with the doubt of all that it is loaded from.
    pub fn read(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
        count: u32,
    ) -> Result<Doubt> {
        let words = self.all[&access.pointer.root];
        let mut read = |scalar: u32| {
            work_out(code, access.coordinates(), |code, inside| {
                let first = self.first_word(code, recorder, (place, inside), access)?;
                let none = code.uint(0);
                let mut add = |code: &mut Emitter, distance, so_far| {
                    let index = code.step(first.index, distance, 1);
                    let word = match words {
                        Words::Private { array, .. } => {
                            let pointer = element(code, array, index);
                            code.load(pointer)?
                        }
                        Words::Shared(_) => recorder.read_atomically(code, index, Scope::Workgroup),
                    };
                    Ok(code.word(Op::BitwiseOr, &[so_far, word]))
                };
                let all = |code: &mut Emitter| match access.matrix {
                    Some(matrix) => matrix.fold_cells(code, inside, matrix.scalar_bytes, none, add).map(Some),
                    None => {
                        let distance = code.uint(scalar);
                        add(code, distance, none).map(Some)
                    }
                };
                code.if_else(first.exists, all, |_| Ok(Some(none)))
            })
        };
        (0..count).map(|scalar| read(scalar).map(Some)).collect()
    }

    pub fn write(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
        doubt: &Doubt,
    ) -> Result<()> {
        let words = self.all[&access.pointer.root];
        observe(code, access.coordinates().chain(doubt.iter().flatten().copied()), |code, inside| {
            let first = self.first_word(code, recorder, (place, inside), access)?;
            let none = code.uint(0);
            let mut set = |code: &mut Emitter, distance: Id, word: Option<Id>| {
                let index = code.step(first.index, distance, 1);
                let word = word.map_or(none, |word| inside.get(word));
                match words {
                    Words::Private { array, .. } => {
                        let pointer = element(code, array, index);
                        code.effect(Op::Store, &[pointer, word]);
                    }
                    Words::Shared(_) => recorder.write_atomically(code, index, word, Scope::Workgroup),
                }
                Ok(none)
            };
            code.when(first.exists, |code| match access.matrix {
                Some(matrix) => {
                    let word = doubt.first().copied().flatten();
                    matrix
                        .fold_cells(code, inside, matrix.scalar_bytes, none, |code, distance, _| {
                            set(code, distance, word)
                        })
                        .map(drop)
                }
                None if doubt.iter().all(Option::is_none) => {
                    code.fold(doubt.len() as u32, none, |code, distance, _| set(code, distance, None)).map(drop)
                }
                None => (0..).zip(doubt).try_for_each(|(distance, &word)| {
                    let distance = code.uint(distance);
                    set(code, distance, word).map(drop)
                }),
            })
        })
    }

    fn first_word(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        context: (&Place, &Inside),
        access: &MemoryAccess,
    ) -> Result<Word> {
        let (cell, is_in_range) = Grain::Scalars.locate(code, recorder, context, access)?;
        let Words::Shared(start) = self.all[&access.pointer.root] else {
            return Ok(Word { index: cell, exists: is_in_range });
        };
        let all = recorder.input(code, Input::Doubts { words_per_workgroup: self.shared_words })?;
        let group = recorder.workgroup(code)?.group;
        let own = code.step(all, group, self.shared_words);
        let cell = code.plus(cell, start);
        let has_room = code.test_with(Op::INotEqual, all, 0);
        Ok(Word { index: code.step(own, cell, 1), exists: code.all(&[is_in_range, has_room]) })
    }
}

struct Word {
    index: Id,
    exists: Id,
}

fn element(code: &mut Emitter, array: Id, index: Id) -> Id {
    let uint = code.module.uint_type();
    let ty = code.module.pointer_type(StorageClass::Private, uint);
    code.value(Op::AccessChain, ty, &[array, index])
}
