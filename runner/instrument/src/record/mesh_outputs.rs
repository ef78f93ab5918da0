//! The counts that a mesh stage has set, which its outputs are held to.

use foldhash::HashMap;

use crate::ir::spirv::{Op, Scope, StorageClass};
use crate::ir::{Emitter, Id, Pointer};

/// It marks the first invocation's count, which is the one that holds. Until that is set, the greatest stands in for it.
const IS_FINAL: u32 = 1 << 31;

/// What an output has one element for, in the order of the operands of `OpSetMeshOutputsEXT`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum MeshOutput {
    Vertices,
    Primitives,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct MeshOutputs {
    pub variables: HashMap<Id, MeshOutput>,
    /// A word of workgroup memory for each [`MeshOutput`], since many shaders set the counts in one invocation alone.
    pub counts: Vec<Id>,
}

impl MeshOutputs {
    /// Whether the first step of `pointer` picks a vertex or a primitive.
    pub fn has(&self, pointer: &Pointer) -> bool {
        self.variables.contains_key(&pointer.root)
    }

    /// Only the first invocation runs this, before a barrier.
    pub fn forget_counts(&self, code: &mut Emitter) {
        let none = code.uint(0);
        self.counts.iter().for_each(|&count| store_shared(code, count, none));
    }

    /// The least of `declared` and the count that was set for the output at `pointer`.
    pub fn length(&self, code: &mut Emitter, pointer: &Pointer, declared: Id) -> Id {
        let count = self.count(code, self.variables[&pointer.root]);
        least(code, count, declared)
    }

    pub fn count(&self, code: &mut Emitter, output: MeshOutput) -> Id {
        let word = load_shared(code, self.counts[output as usize]);
        code.word_with(Op::BitwiseAnd, word, !IS_FINAL)
    }

    /// Gives a boolean: whether the first invocation's count overrides this one.
    pub fn set_count(&self, code: &mut Emitter, output: MeshOutput, count: Id, is_first: Id) -> Id {
        let (word, marked) = (self.counts[output as usize], code.word_with(Op::BitwiseOr, count, IS_FINAL));
        let operands =
            [word, code.uint(Scope::Workgroup as u32), code.uint(0), code.word(Op::Select, &[is_first, marked, count])];
        code.word(Op::AtomicUMax, &operands);
        let present = load_shared(code, word);
        let tests = [code.test_with(Op::UGreaterThanEqual, present, IS_FINAL), code.test(Op::LogicalNot, &[is_first])];
        code.all(&tests)
    }
}

pub(crate) fn least(code: &mut Emitter, a: Id, b: Id) -> Id {
    let is_less = code.test(Op::ULessThan, &[a, b]);
    code.word(Op::Select, &[is_less, a, b])
}

/// A word of workgroup memory.
pub(crate) fn shared_word(code: &mut Emitter) -> Id {
    let uint = code.module.uint_type();
    code.module.variable(StorageClass::Workgroup, uint, None)
}

/// Atomics, so that they hold under the Vulkan memory model too.
pub(crate) fn load_shared(code: &mut Emitter, word: Id) -> Id {
    let operands = [word, code.uint(Scope::Workgroup as u32), code.uint(0)];
    code.word(Op::AtomicLoad, &operands)
}

pub(crate) fn store_shared(code: &mut Emitter, word: Id, value: Id) {
    let operands = [word, code.uint(Scope::Workgroup as u32), code.uint(0), value];
    code.effect(Op::AtomicStore, &operands);
}
