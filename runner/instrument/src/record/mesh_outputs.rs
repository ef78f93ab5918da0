//! The counts that a mesh stage has set, which its outputs are held to.

use super::builder::Builder;
use super::recorder::MeshOutput;
use crate::ir::spirv::{Op, Scope, StorageClass};
use crate::ir::{Id, Pointer};

/// It marks the first invocation's count, which is the one that holds. Until that is set, the greatest stands in for it.
const IS_FINAL: u32 = 1 << 31;

impl Builder<'_> {
    /// Only the first invocation runs this, before a barrier.
    pub fn forget_mesh_counts(&mut self) {
        let none = self.uint(0);
        self.recorder.mesh_outputs.counts.clone().into_iter().for_each(|count| store_shared(self, count, none));
    }

    /// The least of `declared` and the count that was set for the output at `pointer`.
    pub fn mesh_output_length(&mut self, pointer: &Pointer, declared: Id) -> Id {
        let count = self.mesh_count(self.recorder.mesh_outputs.variables[&pointer.root]);
        least(self, count, declared)
    }

    pub fn mesh_count(&mut self, output: MeshOutput) -> Id {
        let word = load_shared(self, self.recorder.mesh_outputs.counts[output as usize]);
        self.word_with(Op::BitwiseAnd, word, !IS_FINAL)
    }

    /// Gives a boolean: whether the first invocation's count overrides this one.
    pub fn set_mesh_count(&mut self, output: MeshOutput, count: Id, is_first: Id) -> Id {
        let word = self.recorder.mesh_outputs.counts[output as usize];
        let marked = self.word_with(Op::BitwiseOr, count, IS_FINAL);
        let operands =
            [word, self.uint(Scope::Workgroup as u32), self.uint(0), self.word(Op::Select, &[is_first, marked, count])];
        self.word(Op::AtomicUMax, &operands);
        let present = load_shared(self, word);
        let tests = [self.test_with(Op::UGreaterThanEqual, present, IS_FINAL), self.test(Op::LogicalNot, &[is_first])];
        self.all(&tests)
    }
}

pub(crate) fn least(code: &mut Builder, a: Id, b: Id) -> Id {
    let is_less = code.test(Op::ULessThan, &[a, b]);
    code.word(Op::Select, &[is_less, a, b])
}

/// A word of workgroup memory.
pub(crate) fn shared_word(code: &mut Builder) -> Id {
    let uint = code.module.uint_type();
    code.module.variable(StorageClass::Workgroup, uint, None)
}

/// Atomics, so that they hold under the Vulkan memory model too.
pub(crate) fn load_shared(code: &mut Builder, word: Id) -> Id {
    let operands = [word, code.uint(Scope::Workgroup as u32), code.uint(0)];
    code.word(Op::AtomicLoad, &operands)
}

pub(crate) fn store_shared(code: &mut Builder, word: Id, value: Id) {
    let operands = [word, code.uint(Scope::Workgroup as u32), code.uint(0), value];
    code.effect(Op::AtomicStore, &operands);
}
