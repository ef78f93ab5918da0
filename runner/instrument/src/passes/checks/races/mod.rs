//! Finds accesses to one place, from two invocations, that nothing orders.
//!
//! Shadow memory has a cell for each scalar that is watched. An access leaves its stamp (see `clock`)
//! in its cell, and looks at the stamps of the kinds of access that it conflicts with. One that is
//! from another invocation and the same round is a race, unless a subgroup barrier or a release and
//! an acquire came between. Whichever of two accesses comes second sees the first, so a race is
//! found however the driver happens to schedule them.
//!
//! ```text
//!  a cell:    | write | read, read | atomic write, atomic write | atomic read, atomic read |
//! ```
//!
//! A cell has words only for the kinds that the shader makes. Reads keep two stamps, from different
//! invocations, since the next writer may be one of the readers. So do writes, where equal values excuse them (`same_values`).
//!
//! `survey` first drops the accesses that cannot race: by the rounds that they can run in (`rounds`),
//! because each invocation has an element of its own (`own_slot`), or because they use different halves of a
//! double buffer (`sides`). `watch` emits the code for the rest, a `batch` at a time.

mod barriers;
mod batch;
mod clock;
mod fences;
mod own_slot;
mod rounds;
mod same_values;
mod shadow;
mod sides;
mod subgroups;
mod survey;
mod synchronization;
mod textures;
mod watch;

use std::collections::BTreeMap;

use self::barriers::Barriers;
use self::batch::ends_batch;
use self::clock::Clock;
use self::survey::Survey;
use self::textures::TextureAccess;
use self::watch::Detector;
use crate::analysis::{Place, gate};
use crate::ir::spirv::{ExecutionModel, MemorySemantics, Op, Scope, StorageClass};
use crate::ir::{EntryPoint, Id, Module};
use crate::model::{Check, Result};
use crate::rewrite::{Progress, Work, outline_effect, walk};

/// A stamp has room for the numbers of this many sites.
const MAX_SITES: u32 = 1 << 11;

pub(crate) fn in_workgroup_memory(work: &mut Work) -> Result<Progress> {
    if !work
        .module
        .variables()
        .any(|(_, class)| matches!(class, StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT))
    {
        return Ok(Progress::Unchanged);
    }
    run(work, Check::WorkgroupRace)
}

pub(crate) fn in_storage(work: &mut Work) -> Result<Progress> {
    run(work, Check::StorageRace)
}

fn run(work: &mut Work, check: Check) -> Result<Progress> {
    // Rounds do not keep two workgroups apart, so only the survey of workgroup memory goes by barriers.
    let in_workgroup = (check == Check::WorkgroupRace).then(|| Barriers::of(work, MemorySemantics::WORKGROUP_MEMORY));
    let survey = Survey::of(work, check, in_workgroup.as_ref())?;
    let sites = survey.sites();
    if sites == 0 {
        return Ok(Progress::Unchanged);
    }
    let barriers = in_workgroup.unwrap_or_else(|| Barriers::of(work, survey.semantics()));
    let is_draw = !work.entries.iter().any(EntryPoint::has_workgroups);
    let obstacle = is_draw.then(|| obstacle_in_draw(work, &barriers)).flatten();
    if let Some(reason) = obstacle.or((sites > MAX_SITES).then_some("the shader has over 2,048 such accesses")) {
        return walk::rewrite(work, |code, place| {
            if survey.has(place) {
                code.recorder.add_unchecked(check, place, reason);
            }
            Ok(Progress::Unchanged)
        });
    }
    let clock = Clock::new(work, check, barriers, sites, is_draw);
    let mut detector = Detector::new(work, check, &survey, clock)?;
    let mut deferred = Vec::new();
    let progress = walk::rewrite(work, |code, place| {
        let is_boundary = ends_batch(code.module, place.inst) || place.position + 1 == place.scope.body.len();
        if is_boundary {
            detector.end_batch(code, place)?;
        }
        detector.clock.before(code, place)?;
        if survey.has(place)
            && let Some(access) = TextureAccess::of(code.module, place)?
        {
            detector.end_batch(code, place)?;
            detector.watch_texel(code, place, &access)?;
        }
        if let Some(access) = survey.watched(code.module, place)? {
            match only_choice(code.module, place) {
                Some(choice) => deferred.push((choice, place.position, place.location(), access)),
                None => detector.watch(code, place, access, None)?,
            }
        }
        for (_, position, location, access) in deferred.extract_if(.., |&mut (choice, ..)| choice == place.position) {
            let load = place.at(position);
            let earlier = code.recorder.table.sites.len();
            let gate = load.inst.result_id.and_then(|loaded| gate(place.inst, loaded));
            detector.watch(code, &load, access, gate)?;
            code.recorder.table.sites[earlier..].iter_mut().for_each(|site| site.location.clone_from(&location));
        }
        if is_boundary {
            detector.end_batch(code, place)?;
        }
        detector.clock.after(code, place)
    })?;
    let watched = work.entries.iter().filter(|entry| is_draw || entry.has_workgroups());
    let watched: BTreeMap<Id, ExecutionModel> = watched.map(|entry| (entry.function, entry.model)).collect();
    for (entry, model) in watched {
        work.prepend(entry, |code| outline_effect(code, [], |code, _| detector.clock.start(code, model)))?;
    }
    Ok(progress)
}

/// What may order the accesses of a stage that has no workgroups, and is not followed.
fn obstacle_in_draw(work: &Work, barriers: &Barriers) -> Option<&'static str> {
    use ExecutionModel::{Fragment, Geometry, TessellationControl, TessellationEvaluation, Vertex};
    let is_of_draw =
        |model| matches!(model, Vertex | TessellationControl | TessellationEvaluation | Geometry | Fragment);
    if !work.entries.iter().all(|entry| is_of_draw(entry.model)) {
        Some("this stage is not checked for races")
    } else if work.is_stage(TessellationControl) && work.instructions().any(|inst| inst.op() == Op::ControlBarrier) {
        Some("what a barrier orders in a patch is not followed")
    } else if work.instructions().any(|inst| inst.op() == Op::BeginInvocationInterlockEXT) {
        Some("what an interlock orders is not followed")
    } else {
        barriers.any_orders(Scope::Subgroup).then_some("a subgroup barrier is followed only in a workgroup")
    }
}

/// The one choice that uses a loaded value, if it has no other use: `first ? shared_value : 0`.
fn only_choice(module: &Module, place: &Place) -> Option<usize> {
    let loaded = place.inst.result_id.filter(|_| place.inst.op() == Op::Load)?;
    let &[position] = place.scope.users(module, loaded) else { return None };
    let is_near = !place.scope.body[place.position..position].iter().any(|inst| ends_batch(module, inst));
    gate(&place.scope.body[position], loaded)
        .filter(|(condition, _)| is_near && module.components_of(*condition) == 1)
        .map(|_| position)
}
