//! Emitting the code that accesses the record buffer.

use std::collections::BTreeSet;

use super::recorder::Recorder;
use crate::ir::spirv::{Decoration, MemoryModel, MemorySemantics, Op, Scope, StorageClass};
use crate::ir::{Emitter, Id, Instruction, Module};
use crate::model::{CARRY, COUNT, Input, Result, Slot};

const ORDERS_RECORDS: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::UNIFORM_MEMORY);

/// What a pass emits code with: an emitter that also has the sites and the record buffer.
pub(crate) type Builder<'a> = Emitter<'a, &'a mut Recorder>;

impl Builder<'_> {
    /// Where 32 words start that nothing writes, so that any invocation may read them in place of a shadow's.
    pub fn idle_words(&mut self) -> Id {
        let start = self.recorder.idle_words.unwrap_or_else(|| self.recorder.allocate(u32::BITS));
        self.recorder.idle_words = Some(start);
        self.uint(start)
    }

    /// Sets a fixed word to 1, as any number of invocations may.
    pub fn set_flag(&mut self, word: u32) -> Result<()> {
        let word = self.uint(word);
        let one = self.uint(1);
        self.write_record_atomically(word, one, Scope::Device);
        Ok(())
    }

    /// Orders this invocation's accesses to the record buffer against those of all others.
    pub fn record_fence(&mut self) {
        let scope = self.uint(widest_allowed(self.module, Scope::Device) as u32);
        let semantics = self.uint(ORDERS_RECORDS.bits());
        self.effect(Op::MemoryBarrier, &[scope, semantics]);
    }

    /// Loads a value that the host supplies.
    pub fn input(&mut self, input: Input) -> Result<Id> {
        if let Some(&(_, value)) = self.recorder.known_inputs.iter().find(|(known, _)| *known == input) {
            return Ok(self.uint(value));
        }
        let word = self.recorder.input_word(input);
        if self.recorder.is_screening {
            // Read once, since no driver may move a load of this writable buffer out of a loop.
            self.record_buffer();
            let variable = *self.recorder.kept_inputs.entry(word).or_insert_with(|| self.module.private_word());
            return self.load(variable);
        }
        self.read_fixed_record(word)
    }

    /// A boolean.
    pub fn is_first_in_workgroup(&mut self) -> Result<Id> {
        let local = self.workgroup()?.local;
        Ok(self.test_with(Op::IEqual, local, 0))
    }

    /// A boolean: whether the host had room for this workgroup in the shadow of workgroup memory that starts at `shadow`.
    pub fn has_room_in(&mut self, shadow: Id) -> Result<Id> {
        let (group, limit) = (self.workgroup()?.group, self.input(Input::ShadowedWorkgroups)?);
        // No limit is 0, which wraps to the greatest number.
        let last = self.word_with(Op::ISub, limit, 1);
        let tests = [self.test_with(Op::INotEqual, shadow, 0), self.test(Op::ULessThanEqual, &[group, last])];
        Ok(self.all(&tests))
    }

    pub(super) fn record_buffer(&mut self) -> Id {
        *self.recorder.buffer.get_or_insert_with(|| {
            let (buffer, slot) = declare_word_buffer(self.module, "shadecheck_records");
            self.recorder.table.record_buffer = Some(slot);
            buffer
        })
    }

    fn record_pointer(&mut self, word: Id) -> Id {
        let buffer = self.record_buffer();
        let uint = self.module.uint_type();
        let member = self.uint(0);
        let ty = self.module.pointer_type(StorageClass::StorageBuffer, uint);
        self.value(Op::AccessChain, ty, &[buffer, member, word])
    }

    pub fn read_record(&mut self, word: Id) -> Result<Id> {
        let pointer = self.record_pointer(word);
        self.load(pointer)
    }

    pub fn read_fixed_record(&mut self, word: u32) -> Result<Id> {
        let word = self.uint(word);
        self.read_record(word)
    }

    pub fn write_record(&mut self, word: Id, value: Id) {
        let pointer = self.record_pointer(word);
        self.effect(Op::Store, &[pointer, value]);
    }

    /// Past any cache that the invocations in `scope` do not share.
    pub fn read_record_atomically(&mut self, word: Id, scope: Scope) -> Id {
        let operands = self.atomic_operands(word, scope);
        self.word(Op::AtomicLoad, &operands)
    }

    pub fn write_record_atomically(&mut self, word: Id, value: Id, scope: Scope) {
        let [pointer, scope, relaxed] = self.atomic_operands(word, scope);
        self.effect(Op::AtomicStore, &[pointer, scope, relaxed, value]);
    }

    /// Applies a relaxed atomic operation to a word, and gives the value before it.
    pub fn record_atomic(&mut self, op: Op, word: Id, value: Id) -> Id {
        let [pointer, scope, relaxed] = self.atomic_operands(word, Scope::Device);
        self.word(op, &[pointer, scope, relaxed, value])
    }

    /// The same, but it releases this invocation's earlier accesses to the record buffer, and acquires others'.
    pub fn ordered_record_atomic(&mut self, op: Op, word: Id, value: Id) -> Id {
        let [pointer, scope, _] = self.atomic_operands(word, Scope::Device);
        let semantics = self.uint(ORDERS_RECORDS.bits());
        self.word(op, &[pointer, scope, semantics, value])
    }

    fn atomic_operands(&mut self, word: Id, scope: Scope) -> [Id; 3] {
        let scope = widest_allowed(self.module, scope);
        [self.record_pointer(word), self.uint(scope as u32), self.uint(0)]
    }

    /// Like [`Self::record_atomic`], for when the value before is of no interest.
    pub fn update_record(&mut self, op: Op, word: Id, value: Id) -> Result<()> {
        self.record_atomic(op, word, value);
        Ok(())
    }

    /// Adds one to the 64-bit count at `word`.
    pub fn count_in_record(&mut self, word: Id) -> Result<()> {
        let counter = match self.recorder.counter {
            Some(counter) => counter,
            None => self.procedure(1, |code, parameters| {
                let low = code.plus(parameters[0], COUNT);
                let high = code.plus(parameters[0], CARRY);
                let one = code.uint(1);
                let before = code.record_atomic(Op::AtomicIAdd, low, one);
                let wrapped = code.test_with(Op::IEqual, before, u32::MAX);
                code.when(wrapped, |code| code.update_record(Op::AtomicIAdd, high, one))
            })?,
        };
        self.recorder.counter = Some(counter);
        self.call(counter, &[word]).map(drop)
    }
}

/// Under the Vulkan memory model, device scope needs a feature of its own.
pub(crate) fn widest_allowed(module: &Module, scope: Scope) -> Scope {
    let is_vulkan_model = |inst: &Instruction| inst.operands.contains(&MemoryModel::Vulkan.into());
    if scope == Scope::Device && module.memory_model.iter().any(is_vulkan_model) { Scope::QueueFamily } else { scope }
}

/// The same as [`declare_storage_block`], for one array of words.
pub(crate) fn declare_word_buffer(module: &mut Module, name: &str) -> (Id, Slot) {
    let uint = module.uint_type();
    let words = module.declare(Op::TypeRuntimeArray, None, [uint.operand()]);
    module.decorate(words, Decoration::ArrayStride, &[4u32.into()]);
    declare_storage_block(module, name, &[(words, 0)])
}

/// In the first set that the module does not use. Each member is a type and its offset.
pub(crate) fn declare_storage_block(module: &mut Module, name: &str, members: &[(Id, u32)]) -> (Id, Slot) {
    let taken: BTreeSet<u32> = module.variables().filter_map(|(id, _)| Some(module.slot(id)?.set)).collect();
    let slot = Slot { set: (0..).find(|set| !taken.contains(set)).unwrap_or(0), binding: 0 };
    (module.storage_block(name, slot, members).0, slot)
}
