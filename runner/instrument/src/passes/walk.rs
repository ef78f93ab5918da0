//! The walk over the shader's instructions that passes share.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::{Progress, Work};
use crate::ir::spirv::Op;
use crate::ir::{Emitter, Flow, Function, Id, Instruction, InstructionExt, LineTracker, Module, Pointers};
use crate::recorder::Recorder;
use crate::{Check, Location, Options, Result};

/// A function as it was before this pass, with facts that are worked out when first asked for.
pub(crate) struct Scope<'a> {
    pub id: Id,
    pub body: &'a [Instruction],
    name: String,
    flow: OnceCell<Flow>,
    /// Each use of an id and its position, in order of both.
    users: OnceCell<(Vec<Id>, Vec<usize>)>,
    definitions: OnceCell<HashMap<Id, Op>>,
}

impl<'a> Scope<'a> {
    pub fn new(module: &Module, id: Id, body: &'a [Instruction]) -> Self {
        let name = module.name(id, None).map_or_else(|| format!("%{id}"), str::to_owned);
        Self { id, body, name, flow: OnceCell::new(), users: OnceCell::new(), definitions: OnceCell::new() }
    }

    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::of(self.body))
    }

    /// Whether an `op` in this function gives `id`.
    pub fn is_made_by(&self, id: Id, op: Op) -> bool {
        let index = || self.body.iter().filter_map(|inst| Some((inst.result_id?, inst.op()))).collect();
        self.definitions.get_or_init(index).get(&id) == Some(&op)
    }

    /// The positions of the instructions that use `id`, but for debug information.
    pub fn users(&self, module: &Module, id: Id) -> &[usize] {
        let index = || {
            let code = self.body.iter().enumerate().filter(|(_, inst)| !module.is_debug_info(inst));
            let mut uses: Vec<_> = code.flat_map(|(position, inst)| inst.ids().map(move |id| (id, position))).collect();
            uses.sort_by_key(|it| it.0);
            uses.into_iter().unzip()
        };
        let (ids, positions) = self.users.get_or_init(index);
        &positions[ids.partition_point(|&it| it < id)..ids.partition_point(|&it| it <= id)]
    }
}

/// One instruction of the shader, with its surroundings.
pub(crate) struct Place<'a> {
    pub inst: &'a Instruction,
    pub position: usize,
    pub scope: &'a Scope<'a>,
    pub pointers: &'a Pointers<'a>,
    pub options: &'a Options,
    pub lines: &'a LineTracker,
}

impl Place<'_> {
    pub fn wants(&self, check: Check) -> bool {
        self.options.checks.contains(&check)
    }

    pub fn location(&self) -> Option<Location> {
        self.lines.location()
    }

    pub fn describe(&self) -> String {
        let subject = match self.inst.result_id {
            Some(id) => format!("%{id} = Op{:?}", self.inst.op()),
            None => format!("Op{:?} %{}", self.inst.op(), self.inst.id(0)),
        };
        format!("{subject} in {}", self.scope.name)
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
        if let Some(function) = self.module.functions.iter_mut().find(|it| it.id == function) {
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
    let Work { module, recorder, options, .. } = work;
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
        let (pointers, scope) = (Pointers::of(module, &function), Scope::new(module, id, &function.body));
        let body = &function.body;
        let mut code = Emitter::new(module);
        // For each instruction, where its new code ends and whether it stays.
        let mut edits = Vec::with_capacity(body.len());
        for (position, inst) in body.iter().enumerate() {
            lines.advance(code.module, inst);
            let place = Place { inst, position, scope: &scope, pointers: &pointers, options, lines: &lines };
            let stays = visit(&mut code, recorder, &place)? == Progress::Unchanged;
            edits.push((code.code.len(), stays));
        }
        let body = function.body;
        if code.code.is_empty() && edits.iter().all(|edit| edit.1) {
            module.functions[number].body = body;
            continue;
        }
        progress = Progress::Changed;
        let (mut emitted, mut taken) = (std::mem::take(&mut code.code).into_iter(), 0);
        code.code.reserve(body.len() + emitted.len());
        for (inst, (end, stays)) in body.into_iter().zip(edits) {
            code.code.extend(emitted.by_ref().take(end - taken).chain(stays.then_some(inst)));
            taken = end;
        }
        module.functions[number].body = code.into_body();
    }
    Ok(progress)
}
