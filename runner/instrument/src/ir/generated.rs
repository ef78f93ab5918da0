//! The functions that passes make. No later pass looks inside one, and they can be most of a
//! module, so each is kept as its words and the little that has to be known of it.

use rspirv::binary::Assemble;

use super::spirv::Op;
use super::{Id, Instruction, InstructionExt, Module};

#[derive(Clone, Debug, Default)]
pub(crate) struct Generated {
    pub words: Vec<u32>,
    /// Each function, with the functions and global variables that it names.
    pub uses: Vec<(Id, Vec<Id>)>,
    /// Whether any takes a subgroup vote.
    pub votes: bool,
}

impl Module {
    /// `code` goes from the `OpFunction` to the `OpFunctionEnd`.
    pub(super) fn add_generated(&mut self, id: Id, code: impl Iterator<Item = Instruction>) {
        let mut uses = Vec::new();
        for inst in code {
            uses.extend(self.functions_and_variables_in(&inst));
            self.generated.votes |= inst.op() == Op::GroupNonUniformAllEqual;
            inst.assemble_into(&mut self.generated.words);
        }
        self.generated.uses.push((id, uses));
    }
}
