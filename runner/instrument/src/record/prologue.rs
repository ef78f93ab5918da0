//! The code that each entry point starts with.
//!
//! Each task workgroup launches a grid of its own, so a mesh workgroup's id does not tell it from the others. It
//! takes a number as it starts, and that picks its shadow memory. The host learns afterwards whether all had room.

use super::builder::Builder;
use super::identity::built_in;
use super::mesh_outputs::{load_shared, shared_word, store_shared};
use crate::ir::spirv::{BuiltIn, ExecutionModel, Op, Scope};
use crate::ir::{EntryPoint, Id};
use crate::model::{Input, MESH_COUNT, MESH_IDS, MESH_ROOM, MESH_WIDEST, Result};

impl Builder<'_> {
    /// Emits what `entry` has to start with.
    pub fn start_entry_point(&mut self, entry: &EntryPoint) -> Result<()> {
        for (word, variable) in self.recorder.kept_inputs.clone() {
            let value = self.read_fixed_record(word)?;
            self.effect(Op::Store, &[variable, value]);
        }
        let is_mesh = entry.model == ExecutionModel::MeshEXT && self.recorder.buffer.is_some();
        let number = is_mesh.then(|| self.start_mesh_workgroup(entry)).transpose()?;
        self.recorder.identity.note(self, entry, number)
    }

    /// Emits what a mesh entry point has to start with, and gives its workgroup's number.
    fn start_mesh_workgroup(&mut self, entry: &EntryPoint) -> Result<Id> {
        let keeps_ids = self.recorder.table.inputs.iter().any(|(_, input)| matches!(input, Input::Arrivals { .. }));
        let input = self.recorder.input_word(Input::MeshWorkgroups { keeps_ids });
        let shared_number = shared_word(self);
        let take_number = |code: &mut Self| {
            let table = code.read_fixed_record(input)?;
            let [room, count] = [MESH_ROOM, MESH_COUNT].map(|word| code.plus(table, word));
            let one = code.uint(1);
            let number = code.record_atomic(Op::AtomicIAdd, count, one);
            let room = code.read_record(room)?;
            let has_room = code.test(Op::ULessThan, &[number, room]);
            let number = code.value_or_zero(has_room, number)?;
            store_shared(code, shared_number, number);
            for (word, side) in (MESH_WIDEST..).zip(built_in(code, entry, BuiltIn::NumWorkgroups)?) {
                let word = code.plus(table, word);
                code.update_record(Op::AtomicUMax, word, side)?;
            }
            if keeps_ids {
                let row = code.step(table, number, 3);
                for (word, id) in (MESH_IDS..).zip(built_in(code, entry, BuiltIn::WorkgroupId)?) {
                    let word = code.plus(row, word);
                    code.write_record_atomically(word, id, Scope::Device);
                }
            }
            code.forget_mesh_counts();
            Ok(())
        };
        let start = self.procedure(0, |code, _| {
            let local = built_in(code, entry, BuiltIn::LocalInvocationIndex)?[0];
            let is_first = code.test_with(Op::IEqual, local, 0);
            code.when(is_first, take_number)?;
            code.workgroup_barrier();
            Ok(())
        })?;
        self.call(start, &[])?;
        Ok(load_shared(self, shared_number))
    }
}
