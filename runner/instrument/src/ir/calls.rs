//! What an entry point reaches through calls.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::spirv::Op;
use super::{Function, Id, InstructionExt, Module};

impl Module {
    pub(crate) fn all_functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().chain(&self.generated)
    }

    /// The functions `roots` and all that they call, in the module's order.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Id>) -> Vec<&Function> {
        let by_id: HashMap<Id, &Function> = self.all_functions().map(|function| (function.id, function)).collect();
        let mut seen = HashSet::new();
        let mut pending: Vec<Id> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if let Some(function) = by_id.get(&id).filter(|_| seen.insert(id)) {
                let calls = function.body.iter().filter(|inst| inst.op() == Op::FunctionCall);
                pending.extend(calls.map(|call| call.id(0)));
            }
        }
        self.all_functions().filter(|function| seen.contains(&function.id)).collect()
    }

    /// The global variables that `function` and its callees use.
    pub fn variables_used_by(&self, function: Id) -> BTreeSet<Id> {
        let code = self.reachable([function]).into_iter().flat_map(|function| &function.body);
        let operands = code.filter(|inst| !self.is_debug_info(inst)).flat_map(InstructionExt::ids);
        operands.filter(|&id| self.global(id).is_some_and(|inst| inst.op() == Op::Variable)).collect()
    }
}
