//! Which accesses can race at all. Only those are watched.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::barriers::Barriers;
use super::own_slot::{OwnSlot, OwnSlots};
use super::rounds::{Rounds, Schedule};
use super::sides::{Sides, Toggles};
use super::textures::TextureAccess;
use crate::analysis::{Effect, Kind, MemoryAccess, Place, is_workgroup_block};
use crate::ir::spirv::{Decoration, Op, Scope, StorageClass};
use crate::ir::{Bound, Id, Module, Type};
use crate::model::{Check, Result};
use crate::rewrite::{Progress, Work, walk};

/// Where a payload is a local variable, slangc has every invocation copy it to one of this name.
const SLANGS_OWN_PAYLOAD: &str = "__EmitMeshTasks_Payload";

pub(super) struct Survey {
    check: Check,
    /// Each by its function and its position there.
    sites: HashSet<(Id, usize)>,
    /// Those of the sites.
    pub kinds: BTreeMap<Memory, BTreeSet<Kind>>,
    pub narrowest_bytes: u32,
}

struct Candidate {
    site: (Id, usize),
    memory: Memory,
    manner: Manner,
    rounds: Rounds,
    bytes: u32,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Manner {
    kind: Kind,
    slot: Option<OwnSlot>,
    sides: Sides,
}

impl Manner {
    fn can_clash_with(&self, other: &Self) -> bool {
        self.kind.conflicts_with(other.kind)
            && (self.slot.is_none() || self.slot != other.slot)
            && !self.sides.differ_from(&other.sides)
    }
}

impl Survey {
    pub fn of(work: &mut Work, check: Check, barriers: &Barriers) -> Result<Self> {
        // Neither rounds nor own slots keep two workgroups apart.
        let is_local = check == Check::WorkgroupRace;
        let ends_round = |function, position| is_local && barriers.orders(function, position, Scope::Workgroup);
        let schedule = Schedule::new(work, ends_round);
        let mut own_slots = OwnSlots::new(work);
        let mut toggles = Toggles::default();
        let mut candidates = Vec::new();
        let mut rounds_of = BTreeMap::<Memory, BTreeMap<Manner, Rounds>>::new();
        _ = walk::rewrite(work, |code, recorder, place| {
            let module = &*code.module;
            let mut add = |candidate: Candidate| {
                let alike = rounds_of.entry(candidate.memory).or_default().entry(candidate.manner.clone());
                alike.or_default().include(candidate.rounds);
                candidates.push(candidate);
            };
            let site = (place.scope.id, place.position);
            match TextureAccess::of(module, place)?.filter(|_| !is_local) {
                Some(TextureAccess { kind, image: Some(image), .. }) => {
                    let manner = Manner { kind, slot: None, sides: Sides::default() };
                    add(Candidate { site, memory: Memory::Texture(image.root), manner, rounds: Rounds::ALL, bytes: 4 });
                }
                Some(_) => recorder.add_unchecked(check, place, "the image does not lead back to one variable"),
                None => {}
            }
            let access = match effect(module, place, check)? {
                Effect::Tracked(access) => access,
                Effect::Untracked(untracked) => {
                    recorder.add_unchecked(check, place, &untracked.reason());
                    return Ok(Progress::Unchanged);
                }
                Effect::None => return Ok(Progress::Unchanged),
            };
            let memory = Memory::of(module, &access);
            let goes_by_indices = matches!(memory, Memory::Variable(_)) && access.matrix.is_none();
            let pointee_bytes = narrowest_bytes(module, module.pointee(access.operand)?.1)?;
            let bytes = access.matrix.map_or(pointee_bytes, |matrix| matrix.component_bytes.min(pointee_bytes));
            let rounds = schedule.at(place.scope.id, place.position);
            for MemoryAccess { kind, pointer, .. } in lane_write(module, place, &access).into_iter().chain([access]) {
                let slot = goes_by_indices.then(|| own_slots.of(module, place, &pointer)).flatten();
                let sides =
                    if goes_by_indices { toggles.sides(module, place, &schedule, &pointer) } else { Sides::default() };
                add(Candidate { site, memory, manner: Manner { kind, slot, sides }, rounds, bytes });
            }
            Ok(Progress::Unchanged)
        })?;
        let mut survey = Self { check, sites: HashSet::default(), kinds: BTreeMap::new(), narrowest_bytes: 4 };
        let can_race = |Candidate { memory, manner, rounds, .. }: &&Candidate| {
            rounds_of[memory].iter().any(|(other, &its)| rounds.meets(its) && manner.can_clash_with(other))
        };
        survey.sites = candidates.iter().filter(can_race).map(|candidate| candidate.site).collect();
        for Candidate { memory, manner, bytes, .. } in
            candidates.iter().filter(|candidate| survey.sites.contains(&candidate.site))
        {
            survey.kinds.entry(*memory).or_default().insert(manner.kind);
            survey.narrowest_bytes = survey.narrowest_bytes.min(*bytes);
        }
        Ok(survey)
    }

    pub fn sites(&self) -> u32 {
        self.sites.len() as u32
    }

    /// Whether the instruction at `place` can race.
    pub fn has(&self, place: &Place) -> bool {
        self.sites.contains(&(place.scope.id, place.position))
    }

    /// The access to memory at `place`, if it can race.
    pub fn watched(&self, module: &Module, place: &Place) -> Result<Option<MemoryAccess>> {
        if !self.has(place) {
            return Ok(None);
        }
        Ok(if let Effect::Tracked(access) = effect(module, place, self.check)? { Some(access) } else { None })
    }
}

/// Two accesses can meet only in the same one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Memory {
    /// One in workgroup memory.
    Variable(Id),
    /// All of workgroup memory that has a layout.
    Blocks,
    /// Any two may be one buffer.
    Buffers,
    /// The storage textures of one variable.
    Texture(Id),
}

impl Memory {
    pub fn of(module: &Module, access: &MemoryAccess) -> Self {
        match access.pointer.class {
            StorageClass::Workgroup if is_workgroup_block(module, access.pointer.root) => Self::Blocks,
            StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT => Self::Variable(access.pointer.root),
            _ => Self::Buffers,
        }
    }
}

fn narrowest_bytes(module: &Module, ty: Id) -> Result<u32> {
    match module.ty(ty)? {
        Type::Array { element, .. } => narrowest_bytes(module, element),
        Type::Struct { members } => {
            members.into_iter().try_fold(4, |least, member| Ok(least.min(narrowest_bytes(module, member)?)))
        }
        _ => Ok(module.scalar_bytes(ty).unwrap_or(4)),
    }
}

/// What the instruction at `place` does to the memory that `check` watches.
fn effect(module: &Module, place: &Place, check: Check) -> Result<Effect> {
    let is_watched = |operand: Id| match module.storage_class(operand) {
        Some(StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT) => check == Check::WorkgroupRace,
        Some(StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer) => check == Check::StorageRace,
        Some(StorageClass::Uniform) => check == Check::StorageRace && is_in_buffer_block(module, place, operand),
        _ => false,
    };
    // Most accesses are to local variables, and their pointers are not worth following.
    if !place.inst.ids().any(is_watched) {
        return Ok(Effect::None);
    }
    let effect = place.effect(module)?;
    let counts = match &effect {
        Effect::Tracked(access) => {
            let is_zeroing =
                check == Check::WorkgroupRace && access.pointer.steps.is_empty() && is_first_zeroing(module, place);
            is_watched(access.operand)
                && !is_zeroing
                && module.name(access.pointer.root, None) != Some(SLANGS_OWN_PAYLOAD)
        }
        Effect::Untracked(untracked) => untracked.operands.iter().copied().any(is_watched),
        Effect::None => false,
    };
    Ok(if counts { effect } else { Effect::None })
}

/// WGSL lets a write to one component touch all of its vector, so two such writes race. This is that second access.
pub(super) fn lane_write(module: &Module, place: &Place, access: &MemoryAccess) -> Option<MemoryAccess> {
    let is_of_scalar = !matches!(module.ty(module.pointee(access.operand).ok()?.1), Ok(Type::Vector { .. }));
    let is_such = place.options.follows_wgsl && access.kind == Kind::Write && is_of_scalar;
    let mut pointer = access.pointer.clone();
    pointer.steps.pop().filter(|step| is_such && matches!(step.bound, Bound::Count(_)))?;
    Some(MemoryAccess { kind: Kind::LaneWrite, pointer, ..*access })
}

/// Before SPIR-V 1.3, a storage buffer is a uniform one with another decoration.
fn is_in_buffer_block(module: &Module, place: &Place, operand: Id) -> bool {
    let whole = place.pointers.resolve(module, operand).and_then(|pointer| module.pointee(pointer.root));
    whole.is_ok_and(|(_, ty)| {
        let block = if let Ok(Type::Array { element, .. }) = module.ty(ty) { element } else { ty };
        module.decoration(block, None, Decoration::BufferBlock).is_some()
    })
}

/// The zeroing that a language promises opens the entry point, and has a barrier after it.
fn is_first_zeroing(module: &Module, place: &Place) -> bool {
    let mut earlier = place.scope.body[..place.position].iter();
    place.options.variables_start_at_zero
        && module.global(place.inst.id(1)).is_some_and(|value| value.op() == Op::ConstantNull)
        && module.entries().any(|entry| entry.function == place.scope.id)
        && !earlier.any(|inst| inst.op() == Op::ControlBarrier)
}
