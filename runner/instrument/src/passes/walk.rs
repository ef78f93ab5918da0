//! The walk over the shader's instructions that passes share.

use std::collections::HashSet;

use super::{Progress, Work};
use crate::ir::{Emitter, Id, Instruction, InstructionExt, LineTracker, Pointers};
use crate::recorder::Recorder;
use crate::{Check, Location, Options, Result};

/// One instruction of the shader, with its surroundings.
pub(crate) struct Place<'a> {
    pub inst: &'a Instruction,
    pub pointers: &'a Pointers,
    pub options: &'a Options,
    lines: &'a LineTracker,
    function_name: &'a str,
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
        format!("{subject} in {}", self.function_name)
    }
}

/// Shows `visit` each instruction that the checked entry points reach. Where it answers
/// [`Progress::Changed`], the code that it emitted takes the instruction's place.
pub(crate) fn rewrite(
    work: &mut Work,
    mut visit: impl FnMut(&mut Emitter, &mut Recorder, &Place) -> Result<Progress>,
) -> Result<Progress> {
    let Work { module, recorder, entries, options } = work;
    let reached = module.reachable(entries.iter().map(|entry| entry.function));
    let reached: HashSet<Id> = reached.into_iter().map(|function| function.id).collect();
    let mut lines = LineTracker::new(module);
    let mut progress = Progress::Unchanged;
    for position in 0..module.functions.len() {
        let id = module.functions[position].id;
        if !reached.contains(&id) {
            continue;
        }
        let pointers = Pointers::of(module, &module.functions[position]);
        let function_name = module.name(id, None).map_or_else(|| format!("%{id}"), str::to_owned);
        let body = std::mem::take(&mut module.functions[position].body);
        let mut code = Emitter::new(module);
        for inst in body {
            lines.advance(code.module, &inst);
            let place =
                Place { inst: &inst, pointers: &pointers, options, lines: &lines, function_name: &function_name };
            match visit(&mut code, recorder, &place)? {
                Progress::Changed => progress = Progress::Changed,
                Progress::Unchanged => code.code.push(inst),
            }
        }
        module.functions[position].body = code.into_body();
    }
    Ok(progress)
}
