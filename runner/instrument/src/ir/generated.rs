//! The functions that passes make. No later pass looks inside one, and they can be most of a
//! module, so each is written straight into words, beside the little that has to be known of it.

use super::instruction::assemble;
use super::spirv::Op;
use super::{ById, Id, Module, Operand};

#[derive(Clone, Debug, Default)]
pub(crate) struct Generated {
    pub words: Vec<u32>,
    /// Each function, with the functions and global variables that it names.
    pub uses: Vec<(Id, Vec<Id>)>,
    ids: ById<()>,
    /// Whether any takes a subgroup vote, or elects one of a subgroup.
    pub votes: bool,
    /// Whether any check asks which lanes of a subgroup are active.
    pub takes_ballots: bool,
    /// Whether any combines the values of a subgroup's lanes.
    pub reduces_over_subgroups: bool,
    /// Whether any reads the other pixels of a quad.
    pub reads_quads: bool,
    /// Whether any takes an address apart.
    pub reads_addresses: bool,
    pub reads_view: bool,
    pub reads_layer: bool,
    pub preserves_nans: bool,
}

impl Generated {
    pub fn has(&self, function: Id) -> bool {
        self.ids.get(function).is_some()
    }
}

/// A function that is being generated.
pub(super) struct Draft {
    words: Vec<u32>,
    uses: Vec<Id>,
}

impl Draft {
    pub fn new() -> Self {
        Self { words: Vec::with_capacity(200), uses: Vec::new() }
    }

    /// `result` is the type and the id, where the instruction has them.
    pub fn write(
        &mut self,
        module: &mut Module,
        op: Op,
        result: [Option<Id>; 2],
        operands: impl IntoIterator<Item = Operand>,
    ) {
        let mut names_callee = op == Op::FunctionCall;
        let note_use = |operand: &Operand| match *operand {
            Operand::IdRef(id) if std::mem::take(&mut names_callee) || module.is_variable(Id(id)) => {
                self.uses.push(Id(id))
            }
            _ => {}
        };
        assemble(&mut self.words, op, result, operands.into_iter().inspect(note_use));
        module.generated.votes |= matches!(op, Op::GroupNonUniformAllEqual | Op::GroupNonUniformElect);
    }

    pub fn finish(self, module: &mut Module, function: Id) {
        module.generated.words.extend(self.words);
        module.generated.ids.insert(function, ());
        module.generated.uses.push((function, self.uses));
    }
}
