//! Showing the arguments of the rows on which a `call` failed.

use std::collections::BTreeSet;

use crate::base::{Failure, Symptom};
use crate::data::to_toml;
use crate::gpu::Memory;
use crate::plan::{Item, PlannedStep};
use crate::shader::call::{RETURNED, has_rows};
use crate::verdict::LocatedRecord;

const SHOWN_ROWS: usize = 8;

/// The bytes of each parameter before a call, which may write them. Any other step has none.
pub(super) struct Arguments<'a> {
    step: &'a PlannedStep<'a>,
    /// By binding.
    of_parameters: Vec<(u32, Vec<u8>)>,
    /// The buffers that have an element for each row.
    buffers: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    pub fn read(step: &'a PlannedStep, memory: &Memory<'a>) -> Result<Self, Failure> {
        let mut of_parameters = Vec::new();
        let mut buffers = Vec::new();
        for binding in step.bindings().filter(|binding| step.spec.call().is_some() && has_rows(binding.slot)) {
            let Some(Item::Buffer(range)) = binding.items.first() else { continue };
            buffers.push(&*memory.resources.buffers[range.buffer.0].name);
            if binding.label == RETURNED {
                continue;
            }
            let bytes = memory.read(range.buffer, range.bytes())?;
            of_parameters.push((binding.slot.binding, bytes));
        }
        of_parameters.sort();
        Ok(Self { step, of_parameters, buffers })
    }

    /// Adds the rows that `failure` names: those of its values, or of the faults that the case does not foresee.
    pub fn note(&self, failure: &mut Failure, found: &[LocatedRecord]) {
        let Some(function) = self.step.spec.call().filter(|_| !self.of_parameters.is_empty()) else { return };
        let row_in = |path: &str| {
            let (name, rest) = path.split_once('[')?;
            rest.split_once(']').filter(|_| self.buffers.contains(&name))?.0.parse().ok()
        };
        let of_values =
            failure.worst.as_deref().into_iter().chain(&failure.differences).filter_map(|value| row_in(&value.at));
        let faults = found.iter().filter(|record| failure.symptom == Symptom::Record && record.is_fault());
        let of_faults = faults.filter_map(|record| Some(record.reported.witness.invocation?[0] as usize));
        let rows: BTreeSet<usize> = of_values.chain(of_faults).take(SHOWN_ROWS + 1).collect();
        for row in rows {
            let arguments: Vec<String> =
                self.of_parameters.iter().filter_map(|(binding, bytes)| self.argument(*binding, bytes, row)).collect();
            failure.note(&format!(
                "row {row} is {}({})",
                function.value.split('(').next().unwrap_or_default(),
                arguments.join(", ")
            ));
        }
    }

    fn argument(&self, binding: u32, bytes: &[u8], row: usize) -> Option<String> {
        let resource = self.step.stages[0]
            .kernel
            .interface
            .used()
            .find(|resource| has_rows(resource.slot) && resource.slot.binding == binding)?;
        let layout = resource.block()?.layout.ok()?;
        let (start, rows) = layout.runtime_array()?;
        let offset = start + row * rows.stride;
        let is_unset = crate::data::Poison::Usual.fills(bytes.get(offset..offset + rows.element.extent())?, offset);
        Some(format!(
            "{} = {}",
            resource.label(),
            if is_unset { "unset".to_owned() } else { to_toml(&rows.element, bytes, offset) }
        ))
    }
}
