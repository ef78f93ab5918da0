//! Which resources an entry point can change, whatever they are declared to allow.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::spirv::{Op, StorageClass};
use super::{Id, Instruction, Module, Pointers};
use crate::model::Slot;

impl Module {
    /// The slots whose variables `function` or its callees use in any way that is not surely a read.
    pub fn slots_written_by(&self, function: Id) -> BTreeSet<Slot> {
        let functions = self.functions_reached_from([function], true);
        let code = || functions.iter().flat_map(|function| &function.body);
        let leads_on = |inst: &Instruction| {
            Pointers::is_link(inst)
                || (inst.op() == Op::Load && self.storage_class(inst.id(0)) == Some(StorageClass::UniformConstant))
        };
        let mut slots: HashMap<Id, Slot> = self.variables().filter_map(|(id, _)| Some((id, self.slot(id)?))).collect();
        for link in code().filter(|inst| leads_on(inst)) {
            slots.extend(link.result_id.zip(slots.get(&link.id(0)).copied()));
        }
        let only_reads = |inst: &Instruction| {
            use Op::{ArrayLength, AtomicLoad, CooperativeMatrixLoadKHR, ImageQuerySize, ImageRead, Load};
            matches!(inst.op(), Load | AtomicLoad | ArrayLength | CooperativeMatrixLoadKHR | ImageRead | ImageQuerySize)
        };
        let others = code().filter(|inst| !(leads_on(inst) || only_reads(inst) || self.is_debug_info(inst)));
        let operands = others.flat_map(|inst| inst.ids().chain(inst.unknown_words().skip(1).map(Id)));
        operands.filter_map(|id| slots.get(&id).copied()).collect()
    }
}
