//! The code that watches an access: it finds the access's cells, stamps them, and reports a conflicting access.

use std::collections::BTreeMap;

use super::batch::Pending;
use super::clock::Clock;
use super::same_values::{Fingerprint, hash_of};
use super::shadow::{CellLayout, Touch};
use super::survey::{Memory, Survey, Use, lane_write};
use super::textures::{TextureAccess, shadow_start};
use crate::analysis::{Granularity, Kind, MemoryAccess, Part, Place, is_workgroup_block, scalar_count};
use crate::ir::spirv::Op;
use crate::ir::{Id, Module, Pointer};
use crate::model::{Check, Input, Result, TEXEL_BYTES};
use crate::record::{Builder, Recorder, SiteId};
use crate::rewrite::{InBuffer, Inside, Work, outline_effect, slot_of};

pub(super) struct Detector {
    check: Check,
    sites: u32,
    shadows: BTreeMap<Memory, Shadow>,
    pub clock: Clock,
    /// The position of this check's first site among all.
    first_site: usize,
    /// Present if writes of equal values are told apart: the sites, as stamps number them, at which even those race.
    strict_sites: Option<Vec<u32>>,
    batch: Vec<Pending>,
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
    /// The word at which its first cell starts.
    words: Id,
    /// A boolean: whether the access is made, and has cells.
    is_watched: Id,
}

impl Detector {
    pub fn new(work: &Work, check: Check, survey: &Survey, mut clock: Clock) -> Result<Self> {
        let (module, first_site, sites) = (&work.module, work.recorder.table.sites.len(), survey.sites());
        let compares_values = check == Check::StorageRace && !work.options.approximates(check);
        let mut shadows = BTreeMap::new();
        for (&memory, Use { kinds, narrowest_bytes }) in &survey.uses {
            let by_bytes = Granularity::Bytes(*narrowest_bytes);
            let (granularity, cells) = match memory {
                Memory::Variable(variable) => {
                    (Granularity::Scalars, scalar_count(module, module.pointee(variable)?.1)?)
                }
                Memory::Blocks => (by_bytes, cells_of_largest_block(module, by_bytes)?),
                Memory::Buffers(_) | Memory::Textures(_) => (by_bytes, 0),
            };
            let layout = CellLayout::new(kinds, compares_values, clock.has_subgroup_barriers());
            let start = clock.reserve(cells.saturating_mul(layout.words));
            shadows.insert(memory, Shadow { granularity, layout, start });
        }
        let strict = work.options.every_use_sites.range(first_site..first_site + sites as usize);
        let strict_sites = compares_values.then(|| strict.map(|site| (site - first_site) as u32).collect());
        Ok(Self { check, sites, shadows, clock, first_site, strict_sites, batch: Vec::new() })
    }

    /// With a `gate`, the access counts only if that condition has that value. Its code comes with [`Self::end_batch`].
    pub fn watch(
        &mut self,
        code: &mut Builder,
        place: &Place,
        access: MemoryAccess,
        gate: Option<(Id, bool)>,
    ) -> Result<()> {
        let memory = Memory::of(code.module, place, &access);
        let Some(shadow) = self.shadows.get(&memory) else { return Ok(()) };
        let Some(runs) = shadow.granularity.accessed_runs(code.module, place, &access.pointer)? else {
            code.recorder.add_unchecked(self.check, place, "the access is to too many scattered values");
            return Ok(());
        };
        let site = self.add_site(code.module, code.recorder, place, access.kind, &access.pointer);
        if access.matrix.is_some() {
            let reason = "a cooperative matrix's access counts as that of one of its invocations";
            code.recorder.add_unchecked(self.check, place, reason);
        }
        let hash = self.hash_of_written(code, access.kind, site, place.inst.id(1))?;
        let needs_own_code = code.recorder.is_recorded(site)
            || access.matrix.is_some()
            || lane_write(code.module, place, &access).is_some();
        let (position, layout) = (place.position, shadow.layout.clone());
        let pending = Pending { position, access, gate, memory, layout, runs, site, hash, needs_own_code };
        if !pending.can_join(&self.batch) {
            self.end_batch(code, place)?;
        }
        self.batch.push(pending);
        Ok(())
    }

    /// Emits the code of the accesses that have none yet. It stamps them in their order.
    pub fn end_batch(&mut self, code: &mut Builder, place: &Place) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let Some(first @ Pending { access, layout, runs, .. }) = batch.first() else { return Ok(()) };
        outline_effect(code, batch.iter().flat_map(Pending::operands), |code, inside| {
            let locate = |pending| self.touch_of(code, (place, inside), pending);
            let touches = batch.iter().map(locate).collect::<Result<Vec<_>>>()?;
            let shadow = &self.shadows[&first.memory];
            let stamp_cells = |code: &mut Builder, touch: Touch| {
                shadow.granularity.fold_cells(code, inside, access, runs, |code, cell, conflict| {
                    let words = code.step(touch.words, cell, layout.words);
                    layout.touch(code, &self.clock, Touch { words, ..touch }, conflict)
                })
            };
            if let [touch] = touches[..] {
                let mut conflict = stamp_cells(code, touch)?;
                let place = &place.at(first.position);
                if let Some(of_vector) = lane_write(code.module, place, access) {
                    let words = self.position(code, (place, inside), &of_vector, (shadow, 1))?.words;
                    let touch = Touch { kind: of_vector.kind, words, ..touch };
                    conflict = layout.touch(code, &self.clock, touch, conflict)?;
                }
                return self.report(code, first.site, conflict);
            }
            let none = code.uint(0);
            // A bit for each access that has raced.
            let raced = code.fold(batch.len() as u32, none, |code, turn, raced| {
                let touch = Touch::chosen(code, turn, &touches)?;
                let conflict = stamp_cells(code, touch)?;
                let (has_raced, one) = (code.test_with(Op::INotEqual, conflict, 0), code.uint(1));
                let bit = code.word(Op::ShiftLeftLogical, &[one, turn]);
                let bit = code.value_or_zero(has_raced, bit)?;
                Ok(code.word(Op::BitwiseOr, &[raced, bit]))
            })?;
            batch.iter().zip(0..).try_for_each(|(pending, turn)| {
                let bit = code.word_with(Op::BitwiseAnd, raced, 1 << turn);
                let has_raced = code.test_with(Op::INotEqual, bit, 0);
                code.report_if(has_raced, pending.site)
            })
        })
    }

    /// What `pending` does to its first cell.
    fn touch_of(
        &self,
        code: &mut Builder,
        (place, inside): (&Place, &mut Inside),
        pending: &Pending,
    ) -> Result<Touch<'_>> {
        let Pending { access, gate, memory, runs, site, hash, .. } = pending;
        let cells = runs.iter().map(|run| run.end).max().unwrap_or(0);
        let place = &place.at(pending.position);
        let position = self.position(code, (place, inside), access, (&self.shadows[memory], cells))?;
        let mut conditions = vec![position.is_watched, self.clock.shadow(code)?.1];
        if let Some((condition, keeps_when)) = *gate {
            let condition = inside.get(condition);
            conditions.push(if keeps_when { condition } else { code.test(Op::LogicalNot, &[condition]) });
        }
        if let Some(matrix) = access.matrix {
            conditions.push(matrix.is_representative(code)?);
        }
        // Equal values put equal bytes in a cell only if they start at one place and have one size.
        let size = code.uint(cells);
        let hash = hash
            .map(|hash| [position.words, size].into_iter().fold(inside.get(hash), |hash, word| code.mixed(hash, word)));
        Ok(Touch {
            kind: access.kind,
            words: position.words,
            stamp: self.clock.stamp(code, self.number_of(*site))?,
            happens: code.all(&conditions),
            fingerprint: self.fingerprint(hash),
        })
    }

    pub fn watch_texel(&self, code: &mut Builder, place: &Place, access: &TextureAccess) -> Result<()> {
        let Some(image) = &access.image else { return Ok(()) };
        let memory = Memory::of_texture(code.module, place, image);
        let Some(Shadow { layout, .. }) = self.shadows.get(&memory) else { return Ok(()) };
        let site = self.add_site(code.module, code.recorder, place, access.kind, image);
        let hash = self.hash_of_written(code, access.kind, site, place.inst.id(2))?;
        outline_effect(code, image.parts().chain(access.texel.coordinates()).chain(hash), |code, inside| {
            let texel = access.texel.check(code, place, image, inside)?;
            let (first_word, is_bound) = shadow_start(code, (place, inside), image, layout.words)?;
            let has_room = has_room_for(code, texel.position, TEXEL_BYTES)?;
            let conditions = [texel.in_range, is_bound, has_room, self.clock.shadow(code)?.1];
            let touch = Touch {
                kind: access.kind,
                words: code.step(first_word, texel.position, layout.words),
                stamp: self.clock.stamp(code, self.number_of(site))?,
                happens: code.all(&conditions),
                fingerprint: self.fingerprint(hash.map(|hash| inside.get(hash))),
            };
            let none = code.uint(0);
            let conflict = layout.touch(code, &self.clock, touch, none)?;
            self.report(code, site, conflict)
        })
    }

    fn add_site(
        &self,
        module: &Module,
        recorder: &mut Recorder,
        place: &Place,
        kind: Kind,
        pointer: &Pointer,
    ) -> SiteId {
        let site = recorder.add_access_site(self.check, kind.access(), place, module, pointer);
        recorder.site(site).conflicts = Some(recorder.allocate(self.sites.div_ceil(32)));
        recorder.site(site).is_approximate =
            self.check == Check::StorageRace && kind == Kind::Write && self.strict_sites.is_none();
        site
    }

    /// The number that stamps have for it.
    fn number_of(&self, site: SiteId) -> u32 {
        (site.position - self.first_site) as u32
    }

    /// None unless `site` is a write that an equal one excuses.
    fn hash_of_written(&self, code: &mut Builder, kind: Kind, site: SiteId, value: Id) -> Result<Option<Id>> {
        let is_compared = self.strict_sites.as_ref().is_some_and(|strict| !strict.contains(&self.number_of(site)));
        if is_compared && kind == Kind::Write { hash_of(code, value) } else { Ok(None) }
    }

    fn fingerprint(&self, hash: Option<Id>) -> Option<Fingerprint<'_>> {
        self.strict_sites.as_ref().map(|strict_sites| Fingerprint { hash, strict_sites })
    }

    /// `cells` is the distance from its first cell to the end of its last.
    fn position(
        &self,
        code: &mut Builder,
        (place, inside): (&Place, &mut Inside),
        access: &MemoryAccess,
        (shadow, cells): (&Shadow, u32),
    ) -> Result<Position> {
        let cell_words = shadow.layout.words;
        let (Check::StorageRace, Granularity::Bytes(cell_bytes)) = (self.check, shadow.granularity) else {
            let (cell, is_watched) = shadow.granularity.locate(code, (place, inside), access)?;
            let (of_workgroup, _) = self.clock.shadow(code)?;
            let first_word = code.plus(of_workgroup, shadow.start);
            return Ok(Position { words: code.step(first_word, cell, cell_words), is_watched });
        };
        let InBuffer { row, cell, is_made } = InBuffer::of(code, (place, inside), access, cell_bytes)?;
        let table = match access.is_through_address() {
            true => Input::AddressShadows { cell_bytes, cell_words },
            false => Input::BufferShadows { slot: slot_of(code.module, &access.pointer)?, cell_bytes, cell_words },
        };
        let table = code.input(table)?;
        let entry = code.step(table, row, 1);
        let first_word = code.read_record(entry)?;
        let later_cells = match access.matrix {
            Some(matrix) => {
                let bytes = matrix.extent(code, inside)?;
                code.word_with(Op::UDiv, bytes, cell_bytes)
            }
            None => code.uint(cells.saturating_sub(1)),
        };
        let last_cell = code.step(cell, later_cells, 1);
        let tests = [is_made, has_room_for(code, last_cell, cell_bytes)?];
        Ok(Position { words: code.step(first_word, cell, cell_words), is_watched: code.all(&tests) })
    }

    /// `conflict` is the other access's stamp, or 0 if there is none.
    fn report(&self, code: &mut Builder, site: SiteId, conflict: Id) -> Result<()> {
        let has_raced = code.test_with(Op::INotEqual, conflict, 0);
        let Some(conflicts) = code.recorder.site(site).conflicts.filter(|_| code.recorder.is_recorded(site)) else {
            return code.report_if(has_raced, site);
        };
        code.when(has_raced, |code| {
            let other_site = self.clock.site_of(code, conflict);
            let word_in_mask = code.word_with(Op::ShiftRightLogical, other_site, 5);
            let word = code.plus(word_in_mask, conflicts);
            let place_in_word = code.word_with(Op::BitwiseAnd, other_site, 31);
            let one = code.uint(1);
            let bit = code.word(Op::ShiftLeftLogical, &[one, place_in_word]);
            code.record_atomic(Op::AtomicOr, word, bit);
            code.report(site, &[other_site])
        })
    }
}

/// A boolean: whether the host had room for `cell` in the shadow of a buffer or a texture.
fn has_room_for(code: &mut Builder, cell: Id, cell_bytes: u32) -> Result<Id> {
    let limit = code.input(Input::ShadowedBytes)?;
    // No limit is 0, which wraps to the greatest number.
    let last_byte = code.word_with(Op::ISub, limit, 1);
    let last_cell = code.word_with(Op::ShiftRightLogical, last_byte, cell_bytes.ilog2());
    Ok(code.test(Op::ULessThanEqual, &[cell, last_cell]))
}

fn cells_of_largest_block(module: &Module, granularity: Granularity) -> Result<u32> {
    let mut blocks = module.variables().filter(|&(variable, _)| is_workgroup_block(module, variable));
    blocks.try_fold(0, |most, (variable, _)| {
        Ok(most.max(granularity.extent(module, Part::whole(module.pointee(variable)?.1))?))
    })
}
