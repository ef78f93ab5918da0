//! The workgroups of a mesh stage, which the host cannot count beforehand.
//!
//! Each task workgroup launches a grid of its own, so a mesh workgroup's id does not tell it from the others. It
//! takes a number as it starts, and that picks its shadow memory. The host learns afterwards whether all had room.
//!
//! ```text
//!  the table:  | room | count | widest x, y, z | then, if barriers are checked, the id of each workgroup |
//! ```

use crate::identity::built_in;
use crate::ir::spirv::{BuiltIn, Op, Scope, StorageClass};
use crate::ir::{Emitter, EntryPoint, Id};
use crate::recorder::Recorder;
use crate::{Input, RecordBuffer, Result, SiteTable};

const ROOM: u32 = 0;
const COUNT: u32 = 1;
const WIDEST: u32 = 2;
const IDS: u32 = 5;

/// How many workgroups a mesh stage has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MeshGrid {
    /// Over all the grids that were launched.
    pub count: u32,
    /// The most that any grid has along each axis.
    pub widest: [u32; 3],
}

impl MeshGrid {
    /// Whether a launch that was prepared for this has room for `other`.
    pub fn holds(self, other: Self) -> bool {
        other.count <= self.count && (0..3).all(|axis| other.widest[axis] <= self.widest[axis])
    }
}

impl SiteTable {
    /// What a mesh stage came to. Unless the launch [holds](MeshGrid::holds) it, the records are wrong: prepare a larger one.
    pub fn mesh_grid(&self, after: &[u32]) -> Option<MeshGrid> {
        let table = self.mesh_table(after)?;
        Some(MeshGrid { count: table[COUNT as usize], widest: *table[WIDEST as usize..].first_chunk()? })
    }

    fn mesh_table<'a>(&self, after: &'a [u32]) -> Option<&'a [u32]> {
        let (word, _) = self.inputs.iter().find(|(_, input)| matches!(input, Input::MeshWorkgroups { .. }))?;
        let table = after.get(*after.get(*word as usize)? as usize..)?;
        (table.len() >= IDS as usize && table[COUNT as usize] > 0).then_some(table)
    }

    /// The id of the workgroup that took `number`, if a mesh stage ran.
    pub(crate) fn mesh_workgroup(&self, after: &[u32], number: u32) -> Option<[u32; 3]> {
        self.mesh_table(after)?.get(IDS as usize + 3 * number as usize..)?.first_chunk().copied()
    }
}

impl RecordBuffer {
    pub(crate) fn add_mesh_table(&mut self, room: u32, keeps_ids: bool) {
        let start = self.words.len();
        self.words.resize(start + IDS as usize + if keeps_ids { 3 * room as usize } else { 0 }, 0);
        self.words[start + ROOM as usize] = room;
    }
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

impl Recorder {
    /// Emits what a mesh entry point has to start with, and gives its workgroup's number.
    pub fn start_mesh_workgroup(&mut self, code: &mut Emitter, entry: &EntryPoint) -> Result<Id> {
        let keeps_ids = self.table.inputs.iter().any(|(_, input)| matches!(input, Input::Arrivals { .. }));
        let input = self.input_word(Input::MeshWorkgroups { keeps_ids });
        let shared_number = shared_word(code);
        let take_number = |code: &mut Emitter| {
            let input = code.uint(input);
            let table = self.read(code, input)?;
            let [room, count] = [ROOM, COUNT].map(|word| code.plus(table, word));
            let one = code.uint(1);
            let number = self.atomic(code, Op::AtomicIAdd, count, one);
            let room = self.read(code, room)?;
            let has_room = code.test(Op::ULessThan, &[number, room]);
            let number = code.value_or_zero(has_room, number)?;
            store_shared(code, shared_number, number);
            for (word, side) in (WIDEST..).zip(built_in(code, entry, BuiltIn::NumWorkgroups)?) {
                let word = code.plus(table, word);
                self.update(code, Op::AtomicUMax, word, side)?;
            }
            if keeps_ids {
                let row = code.step(table, number, 3);
                for (word, id) in (IDS..).zip(built_in(code, entry, BuiltIn::WorkgroupId)?) {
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
