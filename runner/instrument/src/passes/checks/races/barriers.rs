//! Which barriers order the memory that a check watches, and among which invocations.
//!
//! A barrier must release and acquire that memory, at a scope that holds both invocations. A fence before it can do the
//! releasing, as in `memoryBarrierBuffer(); barrier();`.

use foldhash::{HashMap, HashSet};

use crate::analysis::is_barrier;
use crate::ir::spirv::{MemorySemantics, Op, Scope, StorageClass};
use crate::ir::{Flow, Function, Id, Instruction, Module};
use crate::model::Check;
use crate::rewrite::Work;

pub(super) const BOTH_WAYS: MemorySemantics =
    MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

pub(super) struct Barriers {
    pub memory: MemorySemantics,
    pub has_fences: bool,
    /// By function and position, the widest scope in which each barrier orders.
    ordering: HashMap<(Id, usize), Scope>,
    /// Those that are taken to order, though they may not: each with the reason.
    doubtful: HashMap<(Id, usize), &'static str>,
}

/// Whether a barrier orders.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    No,
    Yes,
    /// It does if another function has a fence in the right place.
    Perhaps,
}

pub(super) fn semantics(module: &Module, inst: &Instruction) -> MemorySemantics {
    let operand = if inst.op() == Op::MemoryBarrier { 1 } else { 2 };
    MemorySemantics::from_bits_truncate(module.value(inst.id(operand)).unwrap_or(0) as u32)
}

impl Barriers {
    pub fn of(work: &Work, check: Check) -> Self {
        let module = &work.module;
        let memory = if check == Check::WorkgroupRace {
            MemorySemantics::WORKGROUP_MEMORY
        } else if work.instructions().any(|inst| matches!(inst.op(), Op::ImageWrite | Op::ImageTexelPointer)) {
            // Buffers and textures have one clock, so a barrier for either counts for both.
            MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY
        } else {
            MemorySemantics::UNIFORM_MEMORY
        };
        let (mut ordering, mut doubtful) = (HashMap::default(), HashMap::default());
        // The wider scope comes last, and stays.
        for scope in [Scope::Subgroup, Scope::Workgroup] {
            let question = Question::new(work, memory, scope);
            for function in work.functions() {
                for (position, inst) in function.body.iter().enumerate().filter(|(_, inst)| question.waits(inst)) {
                    // WGSL's `subgroupBarrier` orders workgroup memory, whatever naga writes for it.
                    let is_wgsls = work.options.follows_wgsl && is_barrier(module, inst, Scope::Subgroup);
                    let answer = if is_wgsls && check == Check::WorkgroupRace {
                        Answer::Yes
                    } else {
                        question.orders(function, position)
                    };
                    ordering.extend((answer != Answer::No).then_some(((function.id, position), scope)));
                    let own = semantics(module, inst);
                    let doubt = match answer {
                        Answer::Perhaps => "the barrier is taken to follow a fence in another function",
                        Answer::Yes if own.intersects(memory) && !own.contains(memory) => {
                            "a barrier for only buffers, or only textures, is taken to order both"
                        }
                        _ => continue,
                    };
                    doubtful.insert((function.id, position), doubt);
                }
            }
        }
        let is_fence =
            |inst: &Instruction| inst.op() == Op::MemoryBarrier && semantics(module, inst).intersects(memory);
        Self { memory, has_fences: work.instructions().any(is_fence), ordering, doubtful }
    }

    /// Whether `scope` is the widest in which the instruction at `position` of `function` orders.
    pub fn orders(&self, function: Id, position: usize, scope: Scope) -> bool {
        self.ordering.get(&(function, position)) == Some(&scope)
    }

    /// Why the barrier at `position` of `function` may order less than it is taken to.
    pub fn doubt(&self, function: Id, position: usize) -> Option<&'static str> {
        self.doubtful.get(&(function, position)).copied()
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
        if self.suffices(barrier) || (self.acquires_apart && releases) {
            Answer::Yes
        } else if self.acquires_apart && self.releases_apart {
            self.follows_a_release(function, position)
        } else {
            Answer::No
        }
    }

    /// Whether some path has an access, then a release, and then the barrier at `position` with no other between.
    fn follows_a_release(&self, function: &Function, position: usize) -> Answer {
        let module = &self.work.module;
        let is_entry = self.work.entries.iter().any(|entry| entry.function == function.id);
        let flow = Flow::of(&function.body);
        let mut seen = HashSet::default();
        let mut pending = vec![(flow.block_at(position), position, false)];
        'paths: while let Some((block, end, mut has_released)) = pending.pop() {
            for inst in function.body[flow.blocks[block].code.start..end].iter().rev() {
                let is_call = inst.op() == Op::FunctionCall && !module.generated.has(inst.id(0));
                if is_call || (has_released && self.may_access(inst)) {
                    return if has_released { Answer::Yes } else { Answer::Perhaps };
                }
                has_released |= self.is_partner(inst, MemorySemantics::RELEASE);
                if !has_released && self.waits(inst) {
                    continue 'paths;
                }
            }
            if block == 0 && !is_entry {
                return if has_released { Answer::Yes } else { Answer::Perhaps };
            }
            let earlier =
                flow.blocks[block].predecessors.iter().filter(|&&earlier| seen.insert((earlier, has_released)));
            pending.extend(earlier.map(|&earlier| (earlier, flow.blocks[earlier].code.end, has_released)));
        }
        Answer::No
    }

    fn may_access(&self, inst: &Instruction) -> bool {
        use StorageClass::{Function, Input, Private};
        let is_shared =
            |id| self.work.module.storage_class(id).is_some_and(|it| !matches!(it, Function | Input | Private));
        inst.ids().any(is_shared)
    }
}
