//! What an entry point reaches through calls.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::spirv::Op;
use super::{Function, Id, Instruction, Module, reach};

impl Module {
    pub(super) fn is_variable(&self, id: Id) -> bool {
        matches!(self.index.global_ops.get(id), Some(Op::Variable | Op::UntypedVariableKHR))
    }

    /// The functions that `inst` hands to the driver, which calls them for a matrix's elements.
    pub(crate) fn callbacks_in(&self, inst: &Instruction) -> impl Iterator<Item = Id> {
        let takes_any = matches!(
            inst.op(),
            Op::CooperativeMatrixLoadTensorNV | Op::CooperativeMatrixPerElementOpNV | Op::CooperativeMatrixReduceNV
        );
        inst.ids().take_while(move |_| takes_any).filter(|&id| self.functions.iter().any(|function| function.id == id))
    }

    /// What `inst` calls, and the global variables that it uses.
    fn functions_and_variables_in(&self, inst: &Instruction) -> impl Iterator<Item = Id> {
        let callee = (inst.op() == Op::FunctionCall).then(|| inst.id(0));
        let named = inst.ids().chain(inst.unknown_words().skip(1).map(Id));
        callee.into_iter().chain(named.filter(|&id| self.is_variable(id) && !self.is_debug_info(inst)))
    }

    /// The functions `roots`, all that they call, and the global variables that any of those use.
    fn reached_from(&self, roots: impl IntoIterator<Item = Id>, follows_callbacks: bool) -> HashSet<Id> {
        let own: HashMap<Id, &Function> = self.functions.iter().map(|function| (function.id, function)).collect();
        let generated: HashMap<Id, &[Id]> = self.generated.uses.iter().map(|(id, uses)| (*id, &uses[..])).collect();
        reach(roots, |id| {
            let code = own.get(&id).into_iter().flat_map(|function| &function.body);
            let named = code.flat_map(|inst| {
                self.functions_and_variables_in(inst).chain(self.callbacks_in(inst).filter(|_| follows_callbacks))
            });
            named.chain(generated.get(&id).copied().unwrap_or_default().iter().copied())
        })
    }

    /// Those of the shader's own functions that `roots` reach, in the module's order.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Id>) -> Vec<&Function> {
        self.functions_reached_from(roots, false)
    }

    pub(super) fn functions_reached_from(
        &self,
        roots: impl IntoIterator<Item = Id>,
        follows_callbacks: bool,
    ) -> Vec<&Function> {
        let reached = self.reached_from(roots, follows_callbacks);
        self.functions.iter().filter(|function| reached.contains(&function.id)).collect()
    }

    /// The global variables that `function` and its callees and callbacks use.
    pub fn variables_used_by(&self, function: Id) -> BTreeSet<Id> {
        self.reached_from([function], true).into_iter().filter(|&id| self.is_variable(id)).collect()
    }
}
