//! The code that goes before one access: it finds the access's cells, stamps them, and reports a conflicting access.

use std::collections::BTreeMap;
use std::ops::Range;

use super::clock::Clock;
use super::shadow::{CellLayout, Touch};
use super::survey::{Memory, Survey, lane_write};
use super::textures::{TextureAccess, shadow_start};
use crate::analysis::{Granularity, Kind, MemoryAccess, Part, Place, is_workgroup_block, scalar_count};
use crate::ir::spirv::Op;
use crate::ir::{Emitter, Id, Module, Pointer};
use crate::model::{Check, Input, Result};
use crate::record::{Recorder, SiteId};
use crate::rewrite::{Inside, Target, clamped, outline_effect, slot_of};

pub(super) struct Detector {
    check: Check,
    sites: u32,
    shadows: BTreeMap<Memory, Shadow>,
    pub clock: Clock,
    /// The position of this check's first site among all.
    first_site: usize,
}

/// The cells of one [`Memory`].
struct Shadow {
    granularity: Granularity,
    layout: CellLayout,
    /// For workgroup memory, where they start in a workgroup's shadow.
    start: u32,
}

/// Where an access is in its shadow.
struct Position {
    /// The word at which the shadow starts.
    first_word: Id,
    cell: Id,
    is_in_range: Id,
}

impl Detector {
    pub fn new(module: &Module, check: Check, survey: &Survey, mut clock: Clock, first_site: usize) -> Result<Self> {
        let by_bytes = Granularity::Bytes(survey.narrowest_bytes);
        let mut shadows = BTreeMap::new();
        for (&memory, kinds) in &survey.kinds {
            let (granularity, cells) = match memory {
                Memory::Variable(variable) => {
                    (Granularity::Scalars, scalar_count(module, module.pointee(variable)?.1)?)
                }
                Memory::Blocks => (by_bytes, cells_of_largest_block(module, by_bytes)?),
                Memory::Buffers | Memory::Texture(_) => (by_bytes, 0),
            };
            let layout = CellLayout::new(kinds);
            let start = clock.reserve(cells.saturating_mul(layout.words()));
            shadows.insert(memory, Shadow { granularity, layout, start });
        }
        Ok(Self { check, sites: survey.sites(), shadows, clock, first_site })
    }

    /// With a `gate`, the access counts only if that condition has that value.
    pub fn watch(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &MemoryAccess,
        gate: Option<(Id, bool)>,
    ) -> Result<()> {
        let Some(shadow) = self.shadows.get(&Memory::of(code.module, access)) else { return Ok(()) };
        let Some(runs) = shadow.granularity.accessed_runs(code.module, place, &access.pointer)? else {
            recorder.add_unchecked(self.check, place, "the access is to too many scattered values");
            return Ok(());
        };
        let (site, number) = self.add_site(code.module, recorder, place, access.kind, &access.pointer);
        let needed =
            [access.pointer.root].into_iter().chain(access.coordinates()).chain(gate.map(|(condition, _)| condition));
        outline_effect(code, needed, |code, inside| {
            let position = self.position(code, recorder, (place, inside), access, shadow)?;
            let mut conditions = vec![position.is_in_range, self.clock.shadow(code)?.1];
            if let Some((condition, keeps_when)) = gate {
                let condition = inside.get(condition);
                conditions.push(if keeps_when { condition } else { code.test(Op::LogicalNot, &[condition]) });
            }
            if let Some(matrix) = access.matrix {
                conditions.push(matrix.is_representative(code, recorder)?);
            }
            let touches = code.all(&conditions);
            let stamp = self.clock.stamp(code, number)?;
            let start = code.step(position.first_word, position.cell, shadow.layout.words());
            let mut conflict = fold_cells(code, inside, access, shadow.granularity, &runs, |code, cell, conflict| {
                let words = code.step(start, cell, shadow.layout.words());
                shadow.layout.touch(
                    code,
                    recorder,
                    &self.clock,
                    Touch { kind: access.kind, words, stamp, happens: touches },
                    conflict,
                )
            })?;
            if let Some(of_vector) = lane_write(code.module, place, access) {
                let first = self.position(code, recorder, (place, inside), &of_vector, shadow)?;
                let words = code.step(first.first_word, first.cell, shadow.layout.words());
                let touch = Touch { kind: of_vector.kind, words, stamp, happens: touches };
                conflict = shadow.layout.touch(code, recorder, &self.clock, touch, conflict)?;
            }
            let has_raced = code.test_with(Op::INotEqual, conflict, 0);
            code.when(has_raced, |code| self.report(code, recorder, site, conflict))
        })
    }

    pub fn watch_texel(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        access: &TextureAccess,
    ) -> Result<()> {
        let Some(image) = &access.image else { return Ok(()) };
        let Some(Shadow { layout, .. }) = self.shadows.get(&Memory::Texture(image.root)) else { return Ok(()) };
        let (site, number) = self.add_site(code.module, recorder, place, access.kind, image);
        outline_effect(code, image.parts().chain(access.texel.coordinates()), |code, inside| {
            let texel = access.texel.check(code, recorder, place, image, inside)?;
            let first_word = shadow_start(code, recorder, (place, inside), image, layout.words())?;
            let conditions = [texel.in_range, self.clock.shadow(code)?.1];
            let touch = Touch {
                kind: access.kind,
                words: code.step(first_word, texel.position, layout.words()),
                stamp: self.clock.stamp(code, number)?,
                happens: code.all(&conditions),
            };
            let none = code.uint(0);
            let conflict = layout.touch(code, recorder, &self.clock, touch, none)?;
            let has_raced = code.test_with(Op::INotEqual, conflict, 0);
            code.when(has_raced, |code| self.report(code, recorder, site, conflict))
        })
    }

    /// Gives the site, and the number that stamps have for it.
    fn add_site(
        &self,
        module: &Module,
        recorder: &mut Recorder,
        place: &Place,
        kind: Kind,
        pointer: &Pointer,
    ) -> (SiteId, u32) {
        let site = recorder.add_access_site(self.check, kind.access(), place, module, pointer);
        recorder.site(site).conflicts = Some(recorder.allocate(self.sites.div_ceil(32)));
        (site, (site.position - self.first_site) as u32)
    }

    fn position(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        (place, inside): (&Place, &mut Inside),
        access: &MemoryAccess,
        shadow: &Shadow,
    ) -> Result<Position> {
        let (cell, is_in_range) = shadow.granularity.locate(code, recorder, (place, inside), access)?;
        let (Check::StorageRace, Granularity::Bytes(cell_bytes)) = (self.check, shadow.granularity) else {
            let (of_workgroup, _) = self.clock.shadow(code)?;
            return Ok(Position { first_word: code.plus(of_workgroup, shadow.start), cell, is_in_range });
        };
        let cell_words = shadow.layout.words();
        if access.is_through_address() {
            let target = Target::find(code, recorder, place, inside, access)?;
            let table = recorder.input(code, Input::AddressShadows { cell_bytes, cell_words })?;
            let row = target.row(code);
            let entry = code.step(table, row, 1);
            let offset = target.offset(code, recorder)?;
            let is_in_a_buffer = target.is_in_a_buffer(code);
            return Ok(Position {
                first_word: recorder.read(code, entry)?,
                cell: code.word_with(Op::UDiv, offset, cell_bytes),
                is_in_range: code.all(&[is_in_range, is_in_a_buffer]),
            });
        }
        let slot = slot_of(code.module, &access.pointer)?;
        let mut entry = recorder.input(code, Input::BufferShadows { slot, cell_bytes, cell_words })?;
        if let Some(step) = access.pointer.descriptor_step() {
            let index = clamped(code, recorder, place, &access.pointer, inside.get(step.index))?;
            entry = code.step(entry, index, 1);
        }
        Ok(Position { first_word: recorder.read(code, entry)?, cell, is_in_range })
    }

    /// `conflict` is the other access's stamp.
    fn report(&self, code: &mut Emitter, recorder: &mut Recorder, site: SiteId, conflict: Id) -> Result<()> {
        let other_site = self.clock.site_of(code, conflict);
        if recorder.is_recorded(site)
            && let Some(conflicts) = recorder.site(site).conflicts
        {
            let word_in_mask = code.word_with(Op::ShiftRightLogical, other_site, 5);
            let word = code.plus(word_in_mask, conflicts);
            let place_in_word = code.word_with(Op::BitwiseAnd, other_site, 31);
            let one = code.uint(1);
            let bit = code.word(Op::ShiftLeftLogical, &[one, place_in_word]);
            recorder.atomic(code, Op::AtomicOr, word, bit);
        }

        recorder.report(code, site, &[other_site])
    }
}

fn cells_of_largest_block(module: &Module, granularity: Granularity) -> Result<u32> {
    let mut blocks = module.variables().filter(|&(variable, _)| is_workgroup_block(module, variable));
    blocks.try_fold(0, |most, (variable, _)| {
        Ok(most.max(granularity.extent(module, Part::whole(module.pointee(variable)?.1))?))
    })
}

/// Carries a word, which starts as 0, over each cell of an access. `body` gets the cell's distance from the first.
fn fold_cells(
    code: &mut Emitter,
    inside: &Inside,
    access: &MemoryAccess,
    granularity: Granularity,
    runs: &[Range<u32>],
    mut body: impl FnMut(&mut Emitter, Id, Id) -> Result<Id>,
) -> Result<Id> {
    let zero = code.uint(0);
    if let Some(matrix) = access.matrix {
        return matrix.fold_cells(code, inside, granularity.cell_bytes(matrix), zero, body);
    }
    runs.iter().try_fold(zero, |so_far, run| {
        code.fold(run.len() as u32, so_far, |code, round, so_far| {
            let cell = code.plus(round, run.start);
            body(code, cell, so_far)
        })
    })
}
