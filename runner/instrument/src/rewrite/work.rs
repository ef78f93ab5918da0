//! The state that passes work on.

use std::cell::OnceCell;

use foldhash::HashSet;

use crate::analysis::Facts;
use crate::ir::spirv::{ExecutionModel, Op};
use crate::ir::{EntryPoint, Function, Id, Instruction, Module};
use crate::model::{Options, Result};
use crate::record::{Builder, Recorder, TaintSources};

/// Whether a pass changed the module.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Unchanged,
    Changed,
}

/// A module on its way through the passes.
#[derive(Clone)]
pub(crate) struct Work<'a> {
    pub module: Module,
    pub options: &'a Options,
    pub recorder: Recorder,
    pub facts: Facts,
    /// Ids from this one on belong to the checks.
    pub first_added: Id,
    /// Procedures to call once an entry point has returned.
    pub on_return: Vec<Id>,
    /// The entry points whose code is checked.
    pub entries: Vec<EntryPoint>,
    /// The functions that they reach. A pass that redirects calls must empty it.
    pub reached: OnceCell<HashSet<Id>>,
    /// Room for the next body that is rewritten. Fresh memory costs more than filling it does.
    pub spare: Vec<Instruction>,
}

impl<'a> Work<'a> {
    pub fn new(mut module: Module, options: &'a Options) -> Self {
        module.constants_are_final = options.constants_are_final;
        module.loops_may_be_cut = options.driver_cuts_loops;
        let is_wanted = |entry: &EntryPoint| options.entry.as_ref().is_none_or(|name| *name == entry.name);
        Self {
            entries: module.entries().filter(is_wanted).collect(),
            module,
            options,
            reached: OnceCell::new(),
            spare: Vec::new(),
            recorder: Recorder::new(options),
            facts: Facts::default(),
            first_added: Id::NONE,
            on_return: Vec::new(),
        }
    }

    /// Whether `inst` is the shader's, and no part of a check.
    pub fn is_the_shaders_own(&self, inst: &Instruction) -> bool {
        let TaintSources { copies, renamed, .. } = &self.recorder.taint_sources;
        match inst.result_id {
            _ if inst.op() == Op::FunctionCall => !self.module.generated.has(inst.id(0)),
            Some(id) => id < self.first_added || copies.contains_key(&id) || renamed.contains(&id),
            None => inst.op() != Op::Store || inst.id(0) < self.first_added || copies.contains_key(&inst.id(0)),
        }
    }

    /// The shader's own functions that the checked entry points reach.
    pub fn functions(&self) -> Vec<&Function> {
        let reach = || self.module.reachable(self.entries.iter().map(|entry| entry.function));
        let reached = self.reached.get_or_init(|| reach().iter().map(|function| function.id).collect());
        self.module.functions.iter().filter(|function| reached.contains(&function.id)).collect()
    }

    /// Whether that is the stage of every entry point.
    pub fn is_stage(&self, model: ExecutionModel) -> bool {
        self.entries.iter().all(|entry| entry.model == model)
    }

    pub fn has_task_stage(&self) -> bool {
        self.entries.iter().any(|entry| entry.model == ExecutionModel::TaskEXT)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.functions().into_iter().flat_map(|function| &function.body)
    }

    pub fn builder(&mut self) -> Builder<'_> {
        Builder::with_recorder(&mut self.module, &mut self.recorder)
    }

    /// Makes `function` start with what `emit` emits.
    pub fn prepend(&mut self, function: Id, emit: impl FnOnce(&mut Builder) -> Result<()>) -> Result<()> {
        let mut code = self.builder();
        emit(&mut code)?;
        let prologue = code.code;
        if let Some(function) = self.module.functions.iter_mut().find(|own| own.id == function) {
            let start = function.start_of_code();
            function.body.splice(start..start, prologue);
        }
        Ok(())
    }
}
