//! The walk over the shader's instructions that passes share.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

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
    users: OnceCell<HashMap<Id, Vec<usize>>>,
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
            let mut users: HashMap<Id, Vec<usize>> = HashMap::new();
            for (position, inst) in self.body.iter().enumerate().filter(|(_, inst)| !module.is_debug_info(inst)) {
                inst.ids().for_each(|id| users.entry(id).or_default().push(position));
            }
            users
        };
        self.users.get_or_init(index).get(&id).map_or(&[], Vec::as_slice)
    }
}

/// One instruction of the shader, with its surroundings.
pub(crate) struct Place<'a> {
    pub inst: &'a Instruction,
    pub position: usize,
    pub scope: &'a Scope<'a>,
    pub pointers: &'a Pointers,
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
        let generated: HashSet<Id> = self.module.generated.iter().map(|function| function.id).collect();
        let mut reached = self.module.reachable(self.entries.iter().map(|entry| entry.function));
        reached.retain(|function| !generated.contains(&function.id));
        reached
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
        let pointers = Pointers::of(module, &module.functions[number]);
        let body = std::mem::take(&mut module.functions[number].body);
        let scope = Scope::new(module, id, &body);
        let mut code = Emitter::new(module);
        // For each instruction, where its new code ends and whether it stays.
        let mut edits = Vec::with_capacity(body.len());
        for (position, inst) in body.iter().enumerate() {
            lines.advance(code.module, inst);
            let place = Place { inst, position, scope: &scope, pointers: &pointers, options, lines: &lines };
            let stays = visit(&mut code, recorder, &place)? == Progress::Unchanged;
            edits.push((code.code.len(), stays));
        }
        if !code.code.is_empty() || edits.iter().any(|edit| !edit.1) {
            progress = Progress::Changed;
        }
        let (mut emitted, mut taken) = (std::mem::take(&mut code.code).into_iter(), 0);
        for (inst, (end, stays)) in body.into_iter().zip(edits) {
            code.code.extend(emitted.by_ref().take(end - taken).chain(stays.then_some(inst)));
            taken = end;
        }
        module.functions[number].body = code.into_body();
    }
    Ok(progress)
}
