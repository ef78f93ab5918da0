//! The stores that give a vertex's position, or a fragment's colour or depth, its final value. A part that is unset there is
//! reported on the store's line, and not only as the invocation ends.

use foldhash::HashSet;

use crate::analysis::{Effect, Kind, MemoryAccess, Place};
use crate::ir::spirv::{ExecutionModel, Op, StorageClass};
use crate::ir::{Bound, Id, Module, Pointers, Type, reach};
use crate::model::Result;
use crate::rewrite::Work;

/// Tells the stores to such an output after which nothing can fill in a part, or replace it.
pub(super) struct FinalStores {
    is_fragment_stage: bool,
    /// The variables with such an output that is read back or set in parts.
    revised: HashSet<Id>,
    replacements: Vec<Replacement>,
}

/// An instruction after which an earlier store does not matter.
struct Replacement {
    function: Id,
    position: usize,
    /// What it stores to. A discard has none, and replaces all.
    output: Option<Id>,
}

impl FinalStores {
    pub fn of(work: &Work) -> Result<Self> {
        let module = &work.module;
        let is_fragment_stage = work.is_stage(ExecutionModel::Fragment);
        let mut own = Self { is_fragment_stage, revised: HashSet::default(), replacements: Vec::new() };
        if module.variables().all(|(_, class)| class != StorageClass::Output) {
            return Ok(own);
        }
        for function in work.functions() {
            let pointers = Pointers::of(module, function);
            for (position, inst) in function.body.iter().enumerate() {
                let replacing = |output| Replacement { function: function.id, position, output };
                if matches!(inst.op(), Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation) {
                    own.replacements.push(replacing(None));
                } else if let Effect::Tracked(access) = Effect::of(module, &pointers, inst)?
                    && own.is_wholly_used(module, &access)
                {
                    if access.kind == Kind::Write && matches!(module.value_type(inst.id(1)), Ok(Type::Vector { .. })) {
                        own.replacements.push(replacing(Some(access.pointer.root)));
                    } else {
                        own.revised.insert(access.pointer.root);
                    }
                }
            }
        }
        Ok(own)
    }

    pub fn has(&self, module: &Module, place: &Place, store: &MemoryAccess) -> bool {
        let (root, flow) = (store.pointer.root, place.scope.flow());
        let own_block = flow.block_at(place.position);
        let successors = |block: usize| flow.blocks[block].successors.iter().copied();
        let later_blocks = reach(successors(own_block), successors);
        let may_follow = |other: &Replacement| {
            let block = || flow.block_at(other.position);
            other.function != place.scope.id
                || later_blocks.contains(&block())
                || (block() == own_block && other.position > place.position)
        };
        let mut of_output = self.replacements.iter().filter(|other| other.output.is_none_or(|output| output == root));
        self.is_wholly_used(module, store) && !self.revised.contains(&root) && !of_output.any(may_follow)
    }

    fn is_wholly_used(&self, module: &Module, MemoryAccess { pointer, .. }: &MemoryAccess) -> bool {
        let member =
            pointer.steps.iter().find(|step| step.bound == Bound::Member).and_then(|step| module.value(step.index));
        let is_position = || module.path_to_position(pointer.root).is_some_and(|(_, own)| own.map(u64::from) == member);
        pointer.class == StorageClass::Output && (self.is_fragment_stage || is_position())
    }
}
