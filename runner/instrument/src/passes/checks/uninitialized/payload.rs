//! A task stage's payload, which it first fills with [marks](super::marks).

use super::marks::Marked;
use crate::ir::spirv::{ExecutionModel, StorageClass};
use crate::ir::{Id, Module};
use crate::model::Result;
use crate::rewrite::{Progress, Work};

pub(super) fn is_payload(module: &Module, pointer: Id) -> bool {
    module.storage_class(pointer) == Some(StorageClass::TaskPayloadWorkgroupEXT)
}

pub(crate) fn mark_payloads(work: &mut Work) -> Result<Progress> {
    let mut progress = Progress::Unchanged;
    for entry in work.entries.clone() {
        let starts_unset = entry.model == ExecutionModel::TaskEXT && !work.options.variables_start_at_zero;
        let payload = entry.interface.iter().find(|&&id| is_payload(&work.module, id));
        let Some(&payload) = payload.filter(|_| starts_unset) else { continue };
        work.prepend(entry.function, |code| Marked::Payload.fill(code, &entry, &[payload]))?;
        progress = Progress::Changed;
    }
    Ok(progress)
}
