//! Which accesses can race at all. Only those are watched.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::barriers::Barriers;
use super::own_slot::{self, Indices, Sharers};
use super::rounds::{Rounds, Schedule};
use super::sides::{Sides, Toggles};
use super::textures::TextureAccess;
use crate::analysis::{Effect, Kind, MemoryAccess, Place, is_workgroup_block};
use crate::ir::spirv::{Decoration, MemorySemantics, Op, StorageClass};
use crate::ir::{Bound, Id, Module, Pointer, Step, Type};
use crate::model::{Check, Result};
use crate::rewrite::{Progress, Work, walk};

/// Where a payload is a local variable, slangc has every invocation copy it to one of this name.
const SLANGS_OWN_PAYLOAD: &str = "__EmitMeshTasks_Payload";
/// Each way to access one memory is compared with every other. Past this many, only their kinds are.
const MAX_MANNERS: usize = 1024;

pub(super) struct Survey {
    check: Check,
    /// Each by its function and its position there.
    sites: HashSet<(Id, usize)>,
    pub uses: BTreeMap<Memory, Use>,
}

/// What the sites do to one memory.
pub(super) struct Use {
    pub kinds: BTreeSet<Kind>,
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
    /// Absent if its indices say nothing of where it is.
    path: Option<Path>,
}

/// The way from a variable to what is accessed.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Path {
    variable: Option<Id>,
    /// For each step, the member of a struct that it picks.
    members: Vec<Option<u64>>,
    indices: Indices,
    sides: Sides,
}

impl Manner {
    fn can_clash_with(&self, other: &Self, sharers: &Sharers) -> bool {
        let are_apart = |(own, its): (&Path, &Path)| {
            let picks_another = |(own, its): (&Option<u64>, &Option<u64>)| own.zip(*its).is_some_and(|(a, b)| a != b);
            own.variable == its.variable
                && (own.members.iter().zip(&its.members).any(picks_another)
                    || sharers.never_meet(&own.indices, &its.indices)
                    || own.sides.differ_from(&its.sides))
        };
        self.kind.conflicts_with(other.kind) && !self.path.as_ref().zip(other.path.as_ref()).is_some_and(are_apart)
    }
}

impl Survey {
    pub fn of(work: &mut Work, check: Check, barriers: Option<&Barriers>) -> Result<Self> {
        let mut survey = Self { check, sites: HashSet::default(), uses: BTreeMap::new() };
        let sharers = Sharers::of(work, check);
        if !sharers.are_several() {
            return Ok(survey);
        }
        let mut candidates = find_candidates(work, check, barriers)?;
        let mut rounds_of = BTreeMap::<Memory, BTreeMap<Manner, Rounds>>::new();
        for Candidate { memory, manner, rounds, .. } in &mut candidates {
            let manners = rounds_of.entry(*memory).or_default();
            manner.path.take_if(|_| manners.len() >= MAX_MANNERS);
            manners.entry(manner.clone()).or_default().include(*rounds);
        }
        let can_race = |Candidate { memory, manner, rounds, .. }: &&Candidate| {
            rounds_of[memory].iter().any(|(other, &its)| rounds.meets(its) && manner.can_clash_with(other, &sharers))
        };
        survey.sites = candidates.iter().filter(can_race).map(|candidate| candidate.site).collect();
        for Candidate { memory, manner, bytes, .. } in candidates.iter().filter(|it| survey.sites.contains(&it.site)) {
            let own = survey.uses.entry(*memory).or_insert(Use { kinds: BTreeSet::new(), narrowest_bytes: *bytes });
            own.kinds.insert(manner.kind);
            own.narrowest_bytes = own.narrowest_bytes.min(*bytes);
        }
        Ok(survey)
    }

    pub fn sites(&self) -> u32 {
        self.sites.len() as u32
    }

    /// The kinds of memory in which the sites are. Buffers and textures have one clock, so with both a barrier for either counts.
    pub fn semantics(&self) -> MemorySemantics {
        let of_one = |memory: &Memory| match memory {
            Memory::Variable(_) | Memory::Blocks => MemorySemantics::WORKGROUP_MEMORY,
            Memory::Buffers(_) => MemorySemantics::UNIFORM_MEMORY,
            Memory::Textures(_) => MemorySemantics::IMAGE_MEMORY,
        };
        self.uses.keys().map(of_one).collect()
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

fn find_candidates(work: &mut Work, check: Check, barriers: Option<&Barriers>) -> Result<Vec<Candidate>> {
    let is_local = check == Check::WorkgroupRace;
    let ends_round = |function, position| barriers.is_some_and(|it| it.surely_ends_round(function, position));
    let schedule = Schedule::new(work, ends_round);
    let mut toggles = Toggles::default();
    let mut candidates = Vec::new();
    _ = walk::rewrite(work, |code, place| {
        let module = &*code.module;
        let site = (place.scope.id, place.position);
        match TextureAccess::of(module, place)?.filter(|_| !is_local) {
            Some(TextureAccess { kind, image: Some(image), texel }) => {
                let indices = own_slot::of_texel(place, texel.coordinate, texel.dimensions());
                let path =
                    image.steps.is_empty().then(|| Path { variable: Some(image.root), indices, ..Path::default() });
                let (memory, manner) = (Memory::of_texture(module, place, &image), Manner { kind, path });
                candidates.push(Candidate { site, memory, manner, rounds: Rounds::ALL, bytes: 4 });
            }
            Some(_) => code.recorder.add_unchecked(check, place, "the image does not lead back to one variable"),
            None => {}
        }
        let access = match effect(module, place, check)? {
            Effect::Tracked(access) => access,
            Effect::Untracked(untracked) => {
                code.recorder.add_unchecked(check, place, &untracked.reason());
                return Ok(Progress::Unchanged);
            }
            Effect::None => return Ok(Progress::Unchanged),
        };
        let (memory, bytes) = (Memory::of(module, place, &access), access.narrowest_bytes(module)?);
        // One buffer may be bound twice in an array, and a pointer may differ between invocations.
        let goes_by_indices =
            access.matrix.is_none() && !access.is_through_address() && access.pointer.descriptor_step().is_none();
        let rounds = schedule.at(place.scope.id, place.position);
        for MemoryAccess { kind, pointer, .. } in lane_write(module, place, &access).into_iter().chain([access]) {
            let member = |step: &Step| module.value(step.index).filter(|_| step.bound == Bound::Member);
            let path = goes_by_indices.then(|| Path {
                variable: Some(pointer.root),
                members: pointer.steps.iter().map(member).collect(),
                indices: own_slot::of_pointer(module, place, &pointer),
                sides: toggles.sides(module, place, &schedule, &pointer),
            });
            candidates.push(Candidate { site, memory, manner: Manner { kind, path }, rounds, bytes });
        }
        Ok(Progress::Unchanged)
    })?;
    Ok(candidates)
}

/// Two accesses can meet only in the same one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Memory {
    /// One in workgroup memory.
    Variable(Id),
    /// All of workgroup memory that has a layout.
    Blocks,
    /// Those of one of the [groups](crate::Options::memory_groups).
    Buffers(u32),
    Textures(u32),
}

impl Memory {
    pub fn of(module: &Module, place: &Place, MemoryAccess { pointer, .. }: &MemoryAccess) -> Self {
        match pointer.class {
            StorageClass::Workgroup if is_workgroup_block(module, pointer.root) => Self::Blocks,
            StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT => Self::Variable(pointer.root),
            _ => Self::Buffers(group_of(module, place, pointer)),
        }
    }

    pub fn of_texture(module: &Module, place: &Place, image: &Pointer) -> Self {
        Self::Textures(group_of(module, place, image))
    }
}

fn group_of(module: &Module, place: &Place, pointer: &Pointer) -> u32 {
    module.slot(pointer.root).and_then(|slot| place.options.memory_groups.get(&slot)).copied().unwrap_or(0)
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
