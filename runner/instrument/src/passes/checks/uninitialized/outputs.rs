//! The outputs of which every part is used: a vertex's position, and a fragment's colours and depth.
//! The next stage may well read only part of any other.

use foldhash::HashSet;

use crate::analysis::{Effect, Kind, MemoryAccess};
use crate::ir::spirv::{ExecutionModel, StorageClass};
use crate::ir::{Bound, Id, Module, Pointers, Type};
use crate::model::Result;
use crate::rewrite::Work;

/// Tells the stores to such an output after which nothing can fill in a part.
pub(super) struct FinalStores {
    is_fragment_stage: bool,
    /// The variables with such an output that is read back or set in parts.
    revised: HashSet<Id>,
}

impl FinalStores {
    pub fn of(work: &Work) -> Result<Self> {
        let module = &work.module;
        let is_fragment_stage = work.entries.iter().all(|entry| entry.model == ExecutionModel::Fragment);
        let mut own = Self { is_fragment_stage, revised: HashSet::default() };
        if module.variables().all(|(_, class)| class != StorageClass::Output) {
            return Ok(own);
        }
        for function in work.functions() {
            let pointers = Pointers::of(module, function);
            for inst in &function.body {
                let Effect::Tracked(access) = Effect::of(module, &pointers, inst)? else { continue };
                let stores_a_vector =
                    access.kind == Kind::Write && matches!(module.value_type(inst.id(1)), Ok(Type::Vector { .. }));
                if !stores_a_vector && own.is_wholly_used(module, &access) {
                    own.revised.insert(access.pointer.root);
                }
            }
        }
        Ok(own)
    }

    pub fn has(&self, module: &Module, store: &MemoryAccess) -> bool {
        self.is_wholly_used(module, store) && !self.revised.contains(&store.pointer.root)
    }

    fn is_wholly_used(&self, module: &Module, MemoryAccess { pointer, .. }: &MemoryAccess) -> bool {
        let member =
            pointer.steps.iter().find(|step| step.bound == Bound::Member).and_then(|step| module.value(step.index));
        let is_position = || module.path_to_position(pointer.root).is_some_and(|(_, own)| own.map(u64::from) == member);
        pointer.class == StorageClass::Output && (self.is_fragment_stage || is_position())
    }
}
