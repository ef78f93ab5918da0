//! The walk over the shader's instructions that passes share.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::effect::Effect;
use super::facts::Facts;
use super::{Progress, Work};
use crate::ir::spirv::Op;
use crate::ir::{Dominators, Emitter, Flow, Function, Id, Instruction, LineTracker, Module, Pointers};
use crate::recorder::Recorder;
use crate::{Check, Location, Options, Result};

/// A function as it was before this pass, with facts that are worked out when first asked for.
pub(crate) struct Scope<'a> {
    pub id: Id,
    pub body: &'a [Instruction],
    name: String,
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

/// One instruction of the shader, with its surroundings.
pub(crate) struct Place<'a> {
    pub inst: &'a Instruction,
    pub position: usize,
    pub scope: &'a Scope<'a>,
    pub pointers: &'a Pointers<'a>,
    pub options: &'a Options,
    pub facts: &'a Facts,
    pub lines: &'a LineTracker,
}

impl Place<'_> {
    pub fn wants(&self, check: Check) -> bool {
        self.options.checks.contains(&check)
    }

    pub(super) fn effect(&self, module: &Module) -> Result<Effect> {
        Effect::of(module, self.pointers, self.inst)
    }

    pub fn location(&self) -> Option<Location> {
        self.lines.location()
    }

    pub fn describe(&self) -> String {
        let op = self.inst.op();
        let function = &self.scope.name;
        match self.inst.result_id {
            Some(id) => format!("%{id} = Op{op:?} in {function}"),
            None => format!("Op{op:?} %{} in {function}", self.inst.id(0)),
        }
    }
}

impl Work<'_> {
    /// The shader's own functions that the checked entry points reach.
    pub fn functions(&self) -> Vec<&Function> {
        let reach = || self.module.reachable(self.entries.iter().map(|entry| entry.function));
        let reached = self.reached.get_or_init(|| reach().iter().map(|function| function.id).collect());
        self.module.functions.iter().filter(|function| reached.contains(&function.id)).collect()
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.functions().into_iter().flat_map(|function| &function.body)
    }

    /// Makes `function` start with what `emit` emits.
    pub fn prepend(
        &mut self,
        function: Id,
        emit: impl FnOnce(&mut Emitter, &mut Recorder) -> Result<()>,
    ) -> Result<()> {
        let mut code = Emitter::new(&mut self.module);
        emit(&mut code, &mut self.recorder)?;
        let prologue = code.code;
        if let Some(function) = self.module.functions.iter_mut().find(|own| own.id == function) {
            let start = function.start_of_code();
            function.body.splice(start..start, prologue);
        }
        Ok(())
    }
}

/// Shows `visit` each instruction that the checked entry points reach. Where it answers
/// [`Progress::Changed`], the code that it emitted takes the instruction's place. Otherwise the
/// instruction follows that code.
pub(crate) fn rewrite(
    work: &mut Work,
    mut visit: impl FnMut(&mut Emitter, &mut Recorder, &Place) -> Result<Progress>,
) -> Result<Progress> {
    let reached: HashSet<Id> = work.functions().into_iter().map(|function| function.id).collect();
    let Work { module, recorder, options, spare, facts, .. } = work;
    let mut lines = LineTracker::new(module);
    let mut progress = Progress::Unchanged;
    for number in 0..module.functions.len() {
        let id = module.functions[number].id;
        if !reached.contains(&id) {
            continue;
        }
        lines.restart();
        let body = std::mem::take(&mut module.functions[number].body);
        let function = Function { body, ..module.functions[number].clone() };
        let pointers = Pointers::of(module, &function);
        let scope = Scope::new(module, id, &function.body);
        let body = &function.body;
        let mut code = Emitter::new(module);
        let mut edits = Vec::new();
        for (position, inst) in body.iter().enumerate() {
            lines.advance(code.module, inst);
            let place = Place { inst, position, scope: &scope, pointers: &pointers, options, facts, lines: &lines };
            let earlier = code.code.len();
            let stays = visit(&mut code, recorder, &place)? == Progress::Unchanged;
            if !stays || code.code.len() > earlier {
                edits.push(Edit { position, emitted: code.code.len() - earlier, stays });
            }
        }
        let mut body = function.body;
        if !edits.is_empty() {
            progress = Progress::Changed;
            let emitted = std::mem::replace(&mut code.code, std::mem::take(spare));
            merge(&mut body, emitted, &edits, &mut code.code);
            *spare = std::mem::replace(&mut body, code.into_body());
        }
        module.functions[number].body = body;
    }
    Ok(progress)
}

/// What a pass did at one instruction.
struct Edit {
    position: usize,
    emitted: usize,
    stays: bool,
}

/// Empties `body` into `merged`.
fn merge(body: &mut Vec<Instruction>, emitted: Vec<Instruction>, edits: &[Edit], merged: &mut Vec<Instruction>) {
    merged.reserve(body.len() + emitted.len());
    let mut body = body.drain(..);
    let mut emitted = emitted.into_iter();
    let mut passed = 0;
    for edit in edits {
        merged.extend(body.by_ref().take(edit.position - passed));
        merged.extend(emitted.by_ref().take(edit.emitted));
        merged.extend(body.next().filter(|_| edit.stays));
        passed = edit.position + 1;
    }
    merged.extend(body);
}
