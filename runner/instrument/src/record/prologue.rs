//! The code that each entry point starts with.
//!
//! Each task workgroup launches a grid of its own, so a mesh workgroup's id does not tell it from the others. It
//! takes a number as it starts, and that picks its shadow memory. The host learns afterwards whether all had room.

use super::identity::built_in;
use super::mesh_outputs::{load_shared, shared_word, store_shared};
use super::recorder::Recorder;
use crate::ir::spirv::{BuiltIn, ExecutionModel, Op, Scope};
use crate::ir::{Emitter, EntryPoint, Id};
use crate::model::{Input, MESH_COUNT, MESH_IDS, MESH_ROOM, MESH_WIDEST, Result};

impl Recorder {
    /// Emits what `entry` has to start with.
    pub fn start(&mut self, code: &mut Emitter, entry: &EntryPoint) -> Result<()> {
        for (word, variable) in self.kept_inputs.clone() {
            let value = self.read_fixed(code, word)?;
            code.effect(Op::Store, &[variable, value]);
        }
        let is_mesh = entry.model == ExecutionModel::MeshEXT && self.buffer.is_some();
        let number = is_mesh.then(|| self.start_mesh_workgroup(code, entry)).transpose()?;
        self.identity.note(code, entry, number)
    }

    /// Emits what a mesh entry point has to start with, and gives its workgroup's number.
    fn start_mesh_workgroup(&mut self, code: &mut Emitter, entry: &EntryPoint) -> Result<Id> {
        let keeps_ids = self.table.inputs.iter().any(|(_, input)| matches!(input, Input::Arrivals { .. }));
        let input = self.input_word(Input::MeshWorkgroups { keeps_ids });
        let shared_number = shared_word(code);
        let take_number = |code: &mut Emitter| {
            let table = self.read_fixed(code, input)?;
            let [room, count] = [MESH_ROOM, MESH_COUNT].map(|word| code.plus(table, word));
            let one = code.uint(1);
            let number = self.atomic(code, Op::AtomicIAdd, count, one);
            let room = self.read(code, room)?;
            let has_room = code.test(Op::ULessThan, &[number, room]);
            let number = code.value_or_zero(has_room, number)?;
            store_shared(code, shared_number, number);
            for (word, side) in (MESH_WIDEST..).zip(built_in(code, entry, BuiltIn::NumWorkgroups)?) {
                let word = code.plus(table, word);
                self.update(code, Op::AtomicUMax, word, side)?;
            }
            if keeps_ids {
                let row = code.step(table, number, 3);
                for (word, id) in (MESH_IDS..).zip(built_in(code, entry, BuiltIn::WorkgroupId)?) {
                    let word = code.plus(row, word);
                    self.write_atomically(code, word, id, Scope::Device);
                }
            }
            self.mesh_outputs.forget_counts(code);
            Ok(())
        };
        let start = code.procedure(0, |code, _| {
            let local = built_in(code, entry, BuiltIn::LocalInvocationIndex)?[0];
            let is_first = code.test_with(Op::IEqual, local, 0);
            code.when(is_first, take_number)?;
            code.workgroup_barrier();
            Ok(())
        })?;
        code.call(start, &[])?;
        Ok(load_shared(code, shared_number))
    }
}
