//! What follows the passes: each entry point's first and last code, and the facts that are derived.

use std::collections::BTreeSet;

use super::site_bits;
use crate::ir::spirv::{ExecutionModel, Op};
use crate::ir::{EntryPoint, derive};
use crate::model::{Result, SiteTable};
use crate::rewrite::{Progress, Work, walk};

/// A checked module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instrumented {
    /// The module. With no record buffer in the table, this is the input word for word.
    pub words: Vec<u32>,
    /// What was checked, and where the records go.
    pub table: SiteTable,
}

impl Work<'_> {
    /// Puts a function around an entry point to call `on_return`, which a driver would inline at each of its returns.
    fn wrap(&mut self, entry: &EntryPoint) -> Result<()> {
        if self.on_return.is_empty() {
            return Ok(());
        }
        let in_order = [&[entry.function], &self.on_return[..]].concat();
        let wrapper = self.builder().procedure(0, |code, _| {
            in_order.iter().try_for_each(|&function| code.call(function, &[]).map(drop))?;
            // A task stage returns only if a check has stopped it, and then launches nothing.
            if entry.model == ExecutionModel::TaskEXT {
                let none = code.uint(0);
                code.effect(Op::EmitMeshTasksEXT, &[none; 3]);
                let never_reached = code.module.fresh_id();
                code.open_block(never_reached);
            }
            Ok(())
        })?;
        for inst in self.module.entry_points.iter_mut().chain(&mut self.module.execution_modes) {
            inst.replace_ids(|id| if id == entry.function { wrapper } else { id });
        }
        Ok(())
    }

    /// A task stage ends there, and never returns.
    fn call_before_launching_meshes(&mut self) -> Result<()> {
        let on_return = self.on_return.clone();
        if !self.has_task_stage() {
            return Ok(());
        }
        walk::rewrite(self, |code, place| {
            if place.inst.op() == Op::EmitMeshTasksEXT {
                on_return.iter().try_for_each(|&function| code.call(function, &[]).map(drop))?;
            }
            Ok(Progress::Unchanged)
        })
        .map(drop)
    }

    pub(crate) fn finish(mut self) -> Result<Instrumented> {
        site_bits::write_out_on_leaving(&mut self)?;
        self.call_before_launching_meshes()?;
        let mut done = BTreeSet::new();
        for entry in self.entries.clone().iter().filter(|entry| done.insert(entry.function)) {
            self.prepend(entry.function, |code| code.start_entry_point(entry))?;
            self.wrap(entry)?;
        }
        derive::recompute(&mut self.module)?;
        self.recorder.table.flags = derive::flags(&self.module);
        Ok(Instrumented { words: self.module.assemble(), table: self.recorder.table })
    }
}
