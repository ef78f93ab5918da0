//! Which accesses can race at all. Only those are watched.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::clock::Barriers;
use super::own_slot::{OwnSlot, OwnSlots};
use super::rounds::{Rounds, Schedule};
use super::shadow::Kind;
use crate::ir::spirv::{Decoration, Op, Scope, StorageClass};
use crate::ir::{Id, Instruction, Module, Pointer, Type};
use crate::passes::cells::memory_access;
use crate::passes::{Place, Progress, Work, walk};
use crate::{Access, Check, Result};

pub(super) struct Survey {
    check: Check,
    /// Each by its function and its position there.
    sites: HashSet<(Id, usize)>,
    /// Those of the sites, by [`memory_of`].
    pub kinds: BTreeMap<Id, BTreeSet<Kind>>,
    pub narrowest_bytes: u32,
}

struct Candidate {
    site: (Id, usize),
    memory: Id,
    manner: Manner,
    rounds: Rounds,
    bytes: u32,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Manner {
    kind: Kind,
    slot: Option<OwnSlot>,
}

impl Manner {
    fn can_clash_with(&self, other: &Self) -> bool {
        self.kind.conflicts_with(other.kind) && (self.slot.is_none() || self.slot != other.slot)
    }
}

impl Survey {
    pub fn of(work: &mut Work, check: Check, barriers: Barriers) -> Result<Self> {
        // Neither rounds nor own slots keep two workgroups apart.
        let is_local = check == Check::WorkgroupRace;
        let ends_round = |inst: &Instruction| is_local && barriers.is_ordering(&work.module, inst, Scope::Workgroup);
        let (schedule, mut own_slots) = (Schedule::new(work, ends_round), OwnSlots::new(work));
        let (mut candidates, mut rounds_of) = (Vec::new(), BTreeMap::<Id, BTreeMap<Manner, Rounds>>::new());
        _ = walk::rewrite(work, |code, _, place| {
            let Some((kind, pointer)) = access(code.module, place, check)? else { return Ok(Progress::Unchanged) };
            let slot = is_local.then(|| own_slots.of(code.module, place, &pointer)).flatten();
            let candidate = Candidate {
                site: (place.scope.id, place.position),
                memory: memory_of(check, &pointer),
                manner: Manner { kind, slot },
                rounds: schedule.at(place.scope.id, place.position),
                bytes: narrowest_bytes(code.module, code.module.pointee(place.inst.id(0))?.1)?,
            };
            let alike = rounds_of.entry(candidate.memory).or_default().entry(candidate.manner.clone());
            alike.or_default().include(candidate.rounds);
            candidates.push(candidate);
            Ok(Progress::Unchanged)
        })?;
        let mut survey = Self { check, sites: HashSet::default(), kinds: BTreeMap::new(), narrowest_bytes: 4 };
        for Candidate { site, memory, manner, rounds, bytes } in candidates {
            if rounds_of[&memory].iter().any(|(other, &its)| rounds.meets(its) && manner.can_clash_with(other)) {
                survey.sites.insert(site);
                survey.kinds.entry(memory).or_default().insert(manner.kind);
                survey.narrowest_bytes = survey.narrowest_bytes.min(bytes);
            }
        }
        Ok(survey)
    }

    pub fn sites(&self) -> u32 {
        self.sites.len() as u32
    }

    /// The access at `place`, if it can race.
    pub fn watched(&self, module: &Module, place: &Place) -> Result<Option<(Kind, Pointer)>> {
        match self.sites.contains(&(place.scope.id, place.position)) {
            true => access(module, place, self.check),
            false => Ok(None),
        }
    }
}

/// The variable. Buffers may alias, so they count as one.
pub(super) fn memory_of(check: Check, pointer: &Pointer) -> Id {
    if check == Check::WorkgroupRace { pointer.root } else { 0 }
}

fn narrowest_bytes(module: &Module, ty: Id) -> Result<u32> {
    match module.scalar_type(ty)? {
        Type::Int { width, .. } | Type::Float { width } => Ok((width / 8).max(1)),
        Type::Array { element, .. } => narrowest_bytes(module, element),
        Type::Struct { members } => {
            members.into_iter().try_fold(4, |least, member| Ok(least.min(narrowest_bytes(module, member)?)))
        }
        _ => Ok(4),
    }
}

fn access(module: &Module, place: &Place, check: Check) -> Result<Option<(Kind, Pointer)>> {
    // Most accesses are to local variables, and their pointers are not worth following.
    if !module.is_pointer(place.inst.id(0)) || module.pointee(place.inst.id(0))?.0 == StorageClass::Function {
        return Ok(None);
    }
    let Some((access, pointer)) = memory_access(module, place)? else { return Ok(None) };
    let is_watched = match (check, pointer.class) {
        _ if !module.is_global(pointer.root) => false,
        (Check::WorkgroupRace, StorageClass::Workgroup) => {
            !(pointer.steps.is_empty() && is_first_zeroing(module, place))
        }
        (Check::StorageRace, StorageClass::StorageBuffer) => true,
        (Check::StorageRace, StorageClass::Uniform) => {
            let (_, ty) = module.pointee(pointer.root)?;
            let block = if let Type::Array { element, .. } = module.ty(ty)? { element } else { ty };
            module.decoration(block, None, Decoration::BufferBlock).is_some()
        }
        _ => false,
    };
    let kind = match (access, place.inst.op()) {
        (Access::Read, _) => Kind::Read,
        (Access::Write, _) => Kind::Write,
        (_, Op::AtomicLoad) => Kind::AtomicRead,
        _ => Kind::AtomicWrite,
    };
    Ok(is_watched.then_some((kind, pointer)))
}

/// The zeroing that a language promises opens the entry point, and has a barrier after it.
fn is_first_zeroing(module: &Module, place: &Place) -> bool {
    let mut earlier = place.scope.body[..place.position].iter();
    place.options.variables_start_at_zero
        && module.global(place.inst.id(1)).is_some_and(|value| value.op() == Op::ConstantNull)
        && module.entries().any(|entry| entry.function == place.scope.id)
        && !earlier.any(|inst| inst.op() == Op::ControlBarrier)
}
