//! Shader code that finds where an access lies: the lengths that its indices must stay below, and its cell of shadow memory.

use std::ops::Range;

use super::addresses::Target;
use super::outline::Inside;
use super::{bounds, descriptors};
use crate::analysis::{Granularity, MemoryAccess, Part, Place};
use crate::ir::spirv::Op;
use crate::ir::{Bound, Id, Pointer, malformed};
use crate::model::{Check, Input, Result};
use crate::record::Builder;

/// What an index of `pointer` has to stay below.
pub(crate) fn index_limit(
    code: &mut Builder,
    (place, inside): (&Place, &Inside),
    pointer: &Pointer,
    bound: Bound,
) -> Result<Id> {
    match (bound, code.module.slot(pointer.root), pointer.descriptor_step()) {
        (Bound::Count(count), ..) => Ok(code.uint(count)),
        (Bound::Constant(length), ..) => code.low_word(length),
        (Bound::OwnElements(ty), ..) => {
            let is_older =
                code.module.global(ty).is_some_and(|declaration| declaration.op() == Op::TypeCooperativeMatrixNV);
            Ok(code.word(if is_older { Op::CooperativeMatrixLengthNV } else { Op::CooperativeMatrixLengthKHR }, &[ty]))
        }
        (Bound::Runtime { offset, stride }, Some(slot), None) => {
            code.input(Input::ArrayLength { slot, offset, stride })
        }
        (Bound::Runtime { offset, stride }, Some(slot), Some(step)) => {
            let table = code.input(Input::ArrayLengths { slot, offset, stride })?;
            let row = descriptors::clamped(code, place, pointer, inside.get(step.index))?;
            let position = code.word(Op::IAdd, &[table, row]);
            code.read_record(position)
        }
        _ => Err(malformed(format!("%{} holds an array that has no length", pointer.root))),
    }
}

/// Where an access to a buffer lies.
pub(crate) struct InBuffer {
    /// Which of its binding's buffers it is in, or of those that addresses may point into. It is safe as an index.
    pub row: Id,
    /// From the start of what is bound.
    pub cell: Id,
    /// False for an access that the checks of bounds drop.
    pub is_made: Id,
}

impl InBuffer {
    pub fn of(
        code: &mut Builder,
        (place, inside): (&Place, &mut Inside),
        access: &MemoryAccess,
        cell_bytes: u32,
    ) -> Result<Self> {
        let pointer = &access.pointer;
        let (cell, is_in_range) = Granularity::Bytes(cell_bytes).locate(code, (place, inside), access)?;
        if !access.is_through_address() {
            let row = descriptors::safe_index(code, (place, inside), pointer)?;
            return Ok(Self { row, cell, is_made: is_in_range });
        }
        let target = Target::find(code, place, inside, access)?;
        let mut tests = vec![is_in_range, target.is_in_a_buffer(code)];
        if place.wants(Check::AddressOutOfBounds) {
            tests.push(target.is_allowed(code, (place, inside), pointer)?);
        }
        let offset = target.offset(code)?;
        Ok(Self {
            row: target.row(code),
            cell: code.word_with(Op::UDiv, offset, cell_bytes),
            is_made: code.all(&tests),
        })
    }
}

impl Granularity {
    /// Carries a word, which starts as 0, over each cell of an access. `body` gets the cell's distance from the first.
    pub fn fold_cells(
        self,
        code: &mut Builder,
        inside: &Inside,
        access: &MemoryAccess,
        runs: &[Range<u32>],
        mut body: impl FnMut(&mut Builder, Id, Id) -> Result<Id>,
    ) -> Result<Id> {
        let zero = code.uint(0);
        if let Some(matrix) = access.matrix {
            return matrix.fold_cells(code, inside, self.cell_bytes(matrix), zero, body);
        }
        // One loop serves all runs, since `body` is large.
        code.fold(runs.iter().map(|run| run.len() as u32).sum(), zero, |code, turn, so_far| {
            let (mut cell, mut earlier_cells) = (turn, 0);
            for run in runs {
                let in_this_run = code.plus(turn, run.start.wrapping_sub(earlier_cells));
                cell = if earlier_cells == 0 {
                    in_this_run
                } else {
                    let has_begun = code.test_with(Op::UGreaterThanEqual, turn, earlier_cells);
                    code.word(Op::Select, &[has_begun, in_this_run, cell])
                };
                earlier_cells += run.len() as u32;
            }
            body(code, cell, so_far)
        })
    }

    /// The first cell of `access`, within its variable or its buffer, and whether all its
    /// indices are in range. An access that is not touches no shadow.
    pub fn locate(
        self,
        code: &mut Builder,
        (place, inside): (&Place, &Inside),
        access: &MemoryAccess,
    ) -> Result<(Id, Id)> {
        let pointer = &access.pointer;
        let mut part = Part::whole(code.module.pointee(pointer.root)?.1);
        let mut cell = code.uint(0);
        let mut in_range = Vec::new();
        for (depth, step) in (1..).zip(&pointer.steps) {
            let element = self.element(code.module, part)?.filter(|_| step.bound != Bound::Member);
            let Some((stride, count, inner)) = element else {
                let start;
                (start, part) = self.pick(code.module, part, [code.module.value(step.index).unwrap_or(0) as u32])?;
                cell = code.plus(cell, start);
                continue;
            };
            let limit = match step.bound {
                Bound::Descriptors => descriptors::count(code, place, pointer)?,
                Bound::Runtime { .. } | Bound::OwnElements(_) => {
                    index_limit(code, (place, inside), pointer, step.bound)?
                }
                _ => code.uint(count),
            };
            let (index, is_below) = bounds::compare(code, inside.get(step.index), limit)?;
            in_range.extend((!place.facts.is_in_range(code.module, step)).then_some(is_below));
            if let Some(matrix) = access.matrix.filter(|_| depth == pointer.steps.len()) {
                let last = matrix.last_index(code, inside, index[0])?;
                in_range.push(code.test(Op::ULessThan, &[last, limit]));
            }
            cell = if step.bound == Bound::Descriptors { cell } else { code.step(cell, index[0], stride) };
            part = inner;
        }
        Ok((cell, code.all(&in_range)))
    }
}
