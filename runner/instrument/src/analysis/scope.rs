//! One function, with the facts about it that passes ask for.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::ir::spirv::Op;
use crate::ir::{Dominators, Flow, Id, Instruction, Module};

/// A function as it was before this pass, with facts that are worked out when first asked for.
pub(crate) struct Scope<'a> {
    pub id: Id,
    pub body: &'a [Instruction],
    pub name: String,
    flow: OnceCell<Flow>,
    dominators: OnceCell<Dominators>,
    /// Each use of an id and its position, in order of both.
    users: OnceCell<(Vec<Id>, Vec<usize>)>,
    definitions: OnceCell<HashMap<Id, u32>>,
}

impl<'a> Scope<'a> {
    pub fn new(module: &Module, id: Id, body: &'a [Instruction]) -> Self {
        let name = module.name(id, None).map_or_else(|| format!("%{id}"), str::to_owned);
        Self {
            id,
            body,
            name,
            flow: OnceCell::new(),
            dominators: OnceCell::new(),
            users: OnceCell::new(),
            definitions: OnceCell::new(),
        }
    }

    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::of(self.body))
    }

    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::of(self.flow()))
    }

    /// Whether every way to the instruction at `later` passes that at `earlier`.
    pub fn dominates(&self, earlier: usize, later: usize) -> bool {
        earlier < later && self.dominators().dominates(self.flow().block_at(earlier), self.flow().block_at(later))
    }

    /// The position of the instruction that gives `id`.
    pub fn definition(&self, id: Id) -> Option<usize> {
        let index = || self.body.iter().zip(0..).filter_map(|(inst, at)| Some((inst.result_id?, at))).collect();
        self.definitions.get_or_init(index).get(&id).map(|&position| position as usize)
    }

    /// Whether an `op` in this function gives `id`.
    pub fn is_made_by(&self, id: Id, op: Op) -> bool {
        self.definition(id).is_some_and(|position| self.body[position].op() == op)
    }

    /// Whether every way to `later` passes `earlier`. It may say no though that is so.
    pub fn surely_precedes(&self, earlier: usize, later: usize) -> bool {
        earlier < later && [0, self.flow().block_at(later)].contains(&self.flow().block_at(earlier))
    }

    /// The positions of the instructions that use `id`, which is not global, but for debug information.
    pub fn users(&self, module: &Module, id: Id) -> &[usize] {
        let index = || {
            let code = self.body.iter().enumerate().filter(|(_, inst)| !module.is_debug_info(inst));
            let uses = code.flat_map(|(position, inst)| {
                inst.ids().filter(|&id| !module.is_global(id)).map(move |id| u64::from(id.0) << 32 | position as u64)
            });
            let mut uses: Vec<u64> = uses.collect();
            uses.sort_unstable();
            uses.into_iter().map(|both| (Id((both >> 32) as u32), both as u32 as usize)).unzip()
        };
        let (ids, positions) = self.users.get_or_init(index);
        &positions[ids.partition_point(|&used| used < id)..ids.partition_point(|&used| used <= id)]
    }
}
