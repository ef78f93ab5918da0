//! One function, with the facts about it that passes ask for.

use std::cell::{OnceCell, RefCell};

use foldhash::HashMap;

use crate::ir::spirv::Op;
use crate::ir::{Dominators, Flow, Id, Instruction, Module, Pointers};

/// A function as it was before this pass, with facts that are worked out when first asked for.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub id: Id,
    pub body: &'a [Instruction],
    pub name: String,
    flow: OnceCell<Flow>,
    dominators: OnceCell<Dominators>,
    /// Each use of an id and its position, in order of both.
    users: OnceCell<(Vec<Id>, Vec<usize>)>,
    definitions: OnceCell<HashMap<Id, u32>>,
    only_stores: RefCell<HashMap<Id, Option<usize>>>,
}

impl<'a> Scope<'a> {
    pub fn new(module: &Module, id: Id, body: &'a [Instruction]) -> Self {
        let name = module.name(id, None).map_or_else(|| format!("%{id}"), str::to_owned);
        Self { id, body, name, ..Self::default() }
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

    /// The position of the store to all of a local variable, if nothing else can change it.
    pub fn only_store(&self, module: &Module, variable: Id) -> Option<usize> {
        let is_load = |&position: &usize| self.body[position].op() == Op::Load;
        let only_reads = |position: &usize| match self.body[*position].result_id {
            Some(part) if Pointers::is_link(&self.body[*position]) => self.users(module, part).iter().all(is_load),
            _ => is_load(position),
        };
        let find = || {
            let mut others = self.users(module, variable).iter().filter(|user| !only_reads(user));
            let (&store, None) = (others.next()?, others.next()) else { return None };
            let inst = &self.body[store];
            (inst.op() == Op::Store && inst.id(0) == variable && self.is_made_by(variable, Op::Variable))
                .then_some(store)
        };
        *self.only_stores.borrow_mut().entry(variable).or_insert_with(find)
    }

    /// If `loaded` comes from a variable that is set in one place, and always before: the value that it is set to.
    pub fn copied_value(&self, module: &Module, loaded: Id) -> Option<Id> {
        let load = self.definition(loaded).filter(|&position| self.body[position].op() == Op::Load)?;
        let store = self.only_store(module, self.body[load].id(0)).filter(|&store| self.dominates(store, load))?;
        Some(self.body[store].id(1))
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
