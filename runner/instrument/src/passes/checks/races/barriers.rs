//! Which barriers order the memory that a check watches, and among which invocations.
//!
//! A barrier must release and acquire that memory, at a scope that holds both invocations. A fence before it can do the
//! releasing, as in `memoryBarrierBuffer(); barrier();`. Where that depends on the path, `fences` follows it as the shader runs.

use foldhash::{HashMap, HashSet};

use crate::analysis::is_barrier;
use crate::ir::spirv::{MemorySemantics, Op, Scope, StorageClass};
use crate::ir::{Flow, Function, Id, Instruction, Module};
use crate::rewrite::Work;

pub(super) const BOTH_WAYS: MemorySemantics =
    MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

pub(super) struct Barriers {
    pub memory: MemorySemantics,
    pub has_fences: bool,
    /// By function and position, the widest scope in which each barrier orders.
    ordering: HashMap<(Id, usize), Scope>,
    /// The barriers that order only what each invocation has released by then.
    conditional: HashSet<(Id, usize)>,
    /// The fences that release for those.
    releasing: HashSet<(Id, usize)>,
    /// Whether any barrier or fence has effect only within a subgroup.
    has_subgroup_scope: bool,
    /// Those that order less than they are taken to, for another reason.
    inexact: HashMap<(Id, usize), &'static str>,
}

/// Whether a barrier orders.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    No,
    Yes,
    /// It orders the accesses that a fence has followed, which may not be all.
    IfFenced,
}

pub(super) fn semantics(module: &Module, inst: &Instruction) -> MemorySemantics {
    let operand = if inst.op() == Op::MemoryBarrier { 1 } else { 2 };
    MemorySemantics::from_bits_truncate(module.value(inst.id(operand)).unwrap_or(0) as u32)
}

impl Barriers {
    pub fn of(work: &Work, memory: MemorySemantics) -> Self {
        let module = &work.module;
        let questions = [Scope::Workgroup, Scope::Subgroup].map(|scope| Question::new(work, memory, scope));
        let [in_workgroup, in_subgroup] = &questions;
        let (mut answers, mut releasing) = (Vec::new(), HashSet::default());
        for function in work.functions() {
            for (position, inst) in function.body.iter().enumerate() {
                let place = (function.id, position);
                releasing.extend(in_workgroup.is_partner(inst, MemorySemantics::RELEASE).then_some(place));
                let asked = questions.iter().filter(|question| question.waits(inst));
                let mut own = asked.map(|question| (question.scope, question.orders(function, position)));
                answers.extend(own.find(|&(_, answer)| answer != Answer::No).map(|widest| (place, inst, widest)));
            }
        }
        let releases_in_subgroup_alone = |inst: &Instruction| {
            in_subgroup.synchronizes(inst, MemorySemantics::RELEASE)
                && !in_workgroup.synchronizes(inst, MemorySemantics::RELEASE)
        };
        let has_subgroup_scope = answers.iter().any(|&(.., (scope, _))| scope == Scope::Subgroup)
            || work.instructions().any(releases_in_subgroup_alone);
        let only_releases = |inst: &Instruction| {
            in_subgroup.synchronizes(inst, MemorySemantics::RELEASE)
                && !in_subgroup.synchronizes(inst, MemorySemantics::ACQUIRE)
        };
        let has_one_way_release = work.instructions().any(only_releases);
        let is_fence =
            |inst: &Instruction| inst.op() == Op::MemoryBarrier && semantics(module, inst).intersects(memory);
        let has_partial_fence =
            work.instructions().any(|inst| is_fence(inst) && !semantics(module, inst).contains(memory));

        let mut barriers = Self {
            memory,
            has_fences: work.instructions().any(is_fence),
            ordering: HashMap::default(),
            conditional: HashSet::default(),
            releasing,
            has_subgroup_scope,
            inexact: HashMap::default(),
        };
        for (place, inst, (scope, answer)) in answers {
            let own = semantics(module, inst);
            barriers.ordering.insert(place, scope);
            barriers.conditional.extend((answer == Answer::IfFenced).then_some(place));
            if !own.contains(memory) && (own.intersects(memory) || has_partial_fence) {
                let reason = "a barrier or a fence for only buffers, or only textures, is taken to order both";
                barriers.inexact.insert(place, reason);
            } else if has_one_way_release && !in_subgroup.synchronizes(inst, MemorySemantics::ACQUIRE) {
                barriers.inexact.insert(place, "an acquire elsewhere in the shader is taken to follow this barrier");
            }
        }
        barriers
    }

    /// Whether fences have to be followed, and can be. A stamp's ticks count either those or subgroup barriers.
    pub fn wants_fences_followed(&self) -> bool {
        !self.conditional.is_empty() && !self.has_subgroup_scope
    }

    /// Whether the barrier at `position` of `function` orders only what a fence has released.
    pub fn is_conditional(&self, function: Id, position: usize) -> bool {
        self.conditional.contains(&(function, position))
    }

    /// Whether the instruction at `position` of `function` is a fence that releases for such a barrier.
    pub fn releases(&self, function: Id, position: usize) -> bool {
        self.releasing.contains(&(function, position))
    }

    /// Whether `scope` is the widest in which the instruction at `position` of `function` orders.
    pub fn orders(&self, function: Id, position: usize, scope: Scope) -> bool {
        self.ordering.get(&(function, position)) == Some(&scope)
    }

    /// Why a race across the barrier at `position` of `function` can be missed.
    pub fn gap_at(&self, function: Id, position: usize) -> Option<&'static str> {
        self.inexact.get(&(function, position)).copied()
    }

    /// Only such a barrier can prove a race away.
    pub fn surely_ends_round(&self, function: Id, position: usize) -> bool {
        self.orders(function, position, Scope::Workgroup)
            && !self.is_conditional(function, position)
            && self.gap_at(function, position).is_none()
    }

    pub fn any_orders(&self, scope: Scope) -> bool {
        self.ordering.values().any(|&own| own == scope)
    }
}

/// Whether barriers order one kind of memory within one scope.
struct Question<'a> {
    work: &'a Work<'a>,
    memory: MemorySemantics,
    scope: Scope,
    /// Whether the shader has a fence, or half a barrier, that does so.
    releases_apart: bool,
    acquires_apart: bool,
}

impl<'a> Question<'a> {
    fn new(work: &'a Work, memory: MemorySemantics, scope: Scope) -> Self {
        let own = Self { work, memory, scope, releases_apart: false, acquires_apart: false };
        let any = |way| work.instructions().any(|inst| own.is_partner(inst, way));
        Self { releases_apart: any(MemorySemantics::RELEASE), acquires_apart: any(MemorySemantics::ACQUIRE), ..own }
    }

    fn waits(&self, inst: &Instruction) -> bool {
        [self.scope, Scope::Workgroup].into_iter().any(|scope| is_barrier(&self.work.module, inst, scope))
    }

    /// Whether `inst` is a barrier or a fence that releases, or acquires.
    fn synchronizes(&self, inst: &Instruction, way: MemorySemantics) -> bool {
        let module = &self.work.module;
        let memory_scope = match inst.op() {
            Op::MemoryBarrier => module.value(inst.id(0)),
            Op::ControlBarrier => module.value(inst.id(1)),
            _ => return false,
        };
        let is_too_narrow = memory_scope == Some(Scope::Invocation as u64)
            || (memory_scope == Some(Scope::Subgroup as u64) && self.scope == Scope::Workgroup);
        let own = semantics(module, inst);
        let one_way = own & (MemorySemantics::ACQUIRE | MemorySemantics::RELEASE);
        !is_too_narrow && own.intersects(self.memory) && (one_way.is_empty() || one_way.contains(way))
    }

    fn suffices(&self, inst: &Instruction) -> bool {
        self.waits(inst)
            && self.synchronizes(inst, MemorySemantics::RELEASE)
            && self.synchronizes(inst, MemorySemantics::ACQUIRE)
    }

    /// Whether `inst` can release, or acquire, for another barrier.
    fn is_partner(&self, inst: &Instruction, way: MemorySemantics) -> bool {
        self.synchronizes(inst, way) && !self.suffices(inst)
    }

    fn orders(&self, function: &Function, position: usize) -> Answer {
        let barrier = &function.body[position];
        let releases = self.synchronizes(barrier, MemorySemantics::RELEASE);
        // WGSL's `subgroupBarrier` orders workgroup memory, whatever naga writes for it.
        let is_wgsls = self.work.options.follows_wgsl
            && self.memory == MemorySemantics::WORKGROUP_MEMORY
            && is_barrier(&self.work.module, barrier, Scope::Subgroup);
        if is_wgsls || self.suffices(barrier) || (self.acquires_apart && releases) {
            Answer::Yes
        } else if !(self.acquires_apart && self.releases_apart && self.may_follow_a_release(function, position)) {
            Answer::No
        } else if self.may_follow_an_access(function, position) {
            Answer::IfFenced
        } else {
            Answer::Yes
        }
    }

    /// Whether some path has an access, then a release, and then the barrier at `position` with no other between.
    fn may_follow_a_release(&self, function: &Function, position: usize) -> bool {
        self.search_back(function, position, |inst, has_released| match inst {
            _ if self.is_call(inst) || (*has_released && self.may_access(inst)) => Some(true),
            _ if self.is_partner(inst, MemorySemantics::RELEASE) => {
                *has_released = true;
                None
            }
            _ => (!*has_released && self.waits(inst)).then_some(false),
        })
    }

    /// Whether some path leads from an access to the barrier at `position` with no release between.
    fn may_follow_an_access(&self, function: &Function, position: usize) -> bool {
        self.search_back(function, position, |inst, _| match self.synchronizes(inst, MemorySemantics::RELEASE) {
            true => Some(false),
            false => (self.is_call(inst) || self.may_access(inst)).then_some(true),
        })
    }

    /// Whether `ends_path` gives true on some path back from `position`, or one leads to a caller. Each path has a flag for it.
    fn search_back(
        &self,
        function: &Function,
        position: usize,
        ends_path: impl Fn(&Instruction, &mut bool) -> Option<bool>,
    ) -> bool {
        let is_entry = self.work.entries.iter().any(|entry| entry.function == function.id);
        let flow = Flow::of(&function.body);
        let mut seen = HashSet::default();
        let mut pending = vec![(flow.block_at(position), position, false)];
        while let Some((block, end, mut flag)) = pending.pop() {
            let mut code = function.body[flow.blocks[block].code.start..end].iter().rev();
            match code.find_map(|inst| ends_path(inst, &mut flag)) {
                Some(true) => return true,
                Some(false) => {}
                None if block == 0 && !is_entry => return true,
                None => {
                    let earlier = flow.blocks[block].predecessors.iter().filter(|&&from| seen.insert((from, flag)));
                    pending.extend(earlier.map(|&from| (from, flow.blocks[from].code.end, flag)));
                }
            }
        }
        false
    }

    fn is_call(&self, inst: &Instruction) -> bool {
        inst.op() == Op::FunctionCall && !self.work.module.generated.has(inst.id(0))
    }

    fn may_access(&self, inst: &Instruction) -> bool {
        let is_of_such_memory = |id| match self.work.module.storage_class(id) {
            Some(StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT) => {
                self.memory == MemorySemantics::WORKGROUP_MEMORY
            }
            Some(StorageClass::Function | StorageClass::Input | StorageClass::Private | StorageClass::PushConstant)
            | None => false,
            Some(_) => self.memory != MemorySemantics::WORKGROUP_MEMORY,
        };
        inst.ids().any(is_of_such_memory) || matches!(inst.op(), Op::ImageRead | Op::ImageSparseRead | Op::ImageWrite)
    }
}
