//! Finds accesses to one place, from two invocations, that nothing orders.
//!
//! Each cell of shadow memory keeps the stamps of its latest accesses, and each access compares
//! its own with them. So a race is found however the driver happens to schedule the two.

mod clock;
mod own_slot;
mod rounds;
mod shadow;
mod survey;

use std::collections::{BTreeMap, BTreeSet};

use self::clock::{Barriers, Clock};
use self::shadow::{CellLayout, Kind};
use self::survey::{Survey, memory_of};
use super::cells::{Grain, scalar_count};
use super::descriptors::{clamped, slot_of};
use super::faults::gate;
use super::outline::observe;
use super::{Place, Progress, Work, walk};
use crate::ir::spirv::{ExecutionModel, Op, StorageClass};
use crate::ir::{Emitter, Id, Instruction, Module, Pointer};
use crate::recorder::Recorder;
use crate::{Check, Input, Result};

/// A stamp has room for the numbers of this many sites.
const MAX_SITES: u32 = 1 << 11;

pub(super) fn in_workgroup_memory(work: &mut Work) -> Result<Progress> {
    if !work.module.variables().any(|(_, class)| class == StorageClass::Workgroup) {
        return Ok(Progress::Unchanged);
    }
    run(work, Check::WorkgroupRace)
}

pub(super) fn in_storage(work: &mut Work) -> Result<Progress> {
    run(work, Check::StorageRace)
}

struct Detector {
    check: Check,
    grain: Grain,
    sites: u32,
    /// For each variable that can race, its cells' layout and where they start in a workgroup's shadow.
    variables: BTreeMap<Id, (CellLayout, u32)>,
    clock: Clock,
    next_site: u32,
}

fn run(work: &mut Work, check: Check) -> Result<Progress> {
    let barriers = Barriers::of(work, check);
    let survey = Survey::of(work, check, barriers)?;
    let sites = survey.sites();
    if sites == 0 {
        return Ok(Progress::Unchanged);
    }
    let dispatches: BTreeSet<Id> =
        work.entries.iter().filter(|it| it.model == ExecutionModel::GLCompute).map(|it| it.function).collect();
    if sites > MAX_SITES || dispatches.is_empty() {
        let reason = if dispatches.is_empty() {
            "only dispatches are checked for races"
        } else {
            "the shader has over 2,048 such accesses"
        };
        return walk::rewrite(work, |code, recorder, place| {
            survey.watched(code.module, place)?.iter().for_each(|_| recorder.add_unchecked(check, place, reason));
            Ok(Progress::Unchanged)
        });
    }
    let mut clock = Clock::new(work, check, barriers, sites);
    let mut variables = BTreeMap::new();
    for (&variable, kinds) in &survey.kinds {
        let layout = CellLayout::new(kinds);
        let cells = if check == Check::WorkgroupRace {
            scalar_count(&work.module, work.module.pointee(variable)?.1)?
        } else {
            0
        };
        variables.insert(variable, (layout.clone(), clock.reserve(cells.saturating_mul(layout.words()))));
    }
    let grain = if check == Check::WorkgroupRace { Grain::Scalars } else { Grain::Bytes(survey.narrowest_bytes) };
    let mut detector = Detector { check, grain, sites, variables, clock, next_site: 0 };
    let mut deferred = Vec::new();
    let progress = walk::rewrite(work, |code, recorder, place| {
        detector.clock.before(code, recorder, place.inst)?;
        if let Some((kind, pointer)) = survey.watched(code.module, place)? {
            match only_choice(code.module, place) {
                Some(choice) => deferred.push((choice, place.position, place.location(), pointer)),
                None => detector.watch(code, recorder, place, kind, &pointer, None)?,
            }
        }
        for (_, position, location, pointer) in deferred.extract_if(.., |it| it.0 == place.position) {
            let load = Place { inst: &place.scope.body[position], position, ..*place };
            let earlier = recorder.table.sites.len();
            detector.watch(
                code,
                recorder,
                &load,
                Kind::Read,
                &pointer,
                load.inst.result_id.and_then(|id| gate(place.inst, id)),
            )?;
            recorder.table.sites[earlier..].iter_mut().for_each(|site| site.location.clone_from(&location));
        }
        detector.clock.after(code, recorder, place.inst)
    })?;
    dispatches.into_iter().try_for_each(|entry| {
        work.prepend(entry, |code, recorder| observe(code, [], |code, _| detector.clock.start(code, recorder)))
    })?;
    Ok(progress)
}

/// The one choice that uses a loaded value, if it has no other use: `first ? shared_value : 0`.
fn only_choice(module: &Module, place: &Place) -> Option<usize> {
    let loaded = place.inst.result_id.filter(|_| place.inst.op() == Op::Load)?;
    let &[position] = place.scope.users(module, loaded) else { return None };
    let may_wait = |inst: &Instruction| match inst.op() {
        Op::FunctionCall => !module.generated.has(inst.id(0)),
        op => matches!(op, Op::Label | Op::ControlBarrier),
    };
    let is_near = !place.scope.body[place.position..position].iter().any(may_wait);
    gate(&place.scope.body[position], loaded)
        .filter(|(condition, _)| is_near && module.components_of(*condition) == 1)
        .map(|_| position)
}

impl Detector {
    fn watch(
        &mut self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        place: &Place,
        kind: Kind,
        pointer: &Pointer,
        gate: Option<(Id, bool)>,
    ) -> Result<()> {
        let Some((layout, start)) = self.variables.get(&memory_of(self.check, pointer)) else { return Ok(()) };
        let Some(runs) = self.grain.accessed_runs(code.module, place, pointer)? else {
            recorder.add_unchecked(self.check, place, "the access is to too many scattered values");
            return Ok(());
        };
        let (site, number) = (recorder.add_site(self.check, Some(kind.access()), place), self.next_site);
        self.next_site += 1;
        let rivals = recorder.allocate(self.sites.div_ceil(32));
        recorder.site(site).rivals = Some(rivals);
        observe(code, pointer.parts().chain(gate.map(|it| it.0)), |code, inside| {
            let (cell, in_range) = self.grain.locate(code, recorder, (place, inside), pointer)?;
            let (shadow, is_running) = self.clock.shadow(code)?;
            let is_kept = gate.map(|(condition, when)| {
                if when { inside.get(condition) } else { code.test(Op::LogicalNot, &[inside.get(condition)]) }
            });
            let touches = code.all(&[in_range, is_running].into_iter().chain(is_kept).collect::<Vec<_>>());
            let first = match self.grain {
                Grain::Scalars => code.plus(shadow, *start),
                Grain::Bytes(cell_bytes) => {
                    let input = Input::BufferShadows {
                        slot: slot_of(code.module, pointer)?,
                        cell_bytes,
                        cell_words: layout.words(),
                    };
                    let mut row = recorder.input(code, input)?;
                    if let Some(step) = pointer.descriptor_step() {
                        let index = clamped(code, recorder, place, pointer, inside.get(step.index))?;
                        row = code.step(row, index, 1);
                    }
                    recorder.read(code, row)?
                }
            };
            let (stamp, mut rival) = (self.clock.stamp(code, number)?, code.uint(0));
            for run in &runs {
                let cell = code.plus(cell, run.start);
                let start = code.step(first, cell, layout.words());
                rival = code.fold(run.len() as u32, rival, |code, round, rival| {
                    let words = code.step(start, round, layout.words());
                    layout.touch(code, recorder, &self.clock, kind, [words, stamp, rival, touches])
                })?;
            }
            let raced = code.test_with(Op::INotEqual, rival, 0);
            code.when(raced, |code| {
                let other = self.clock.site_of(code, rival);
                let (word, bit, one) = (
                    code.word_with(Op::ShiftRightLogical, other, 5),
                    code.word_with(Op::BitwiseAnd, other, 31),
                    code.uint(1),
                );
                let (word, bit, site) =
                    (code.plus(word, rivals), code.word(Op::ShiftLeftLogical, &[one, bit]), site.constant(code));
                if !recorder.is_screening {
                    recorder.atomic(code, Op::AtomicOr, word, bit);
                }
                recorder.report(code, site, &[other])
            })
        })
    }
}
