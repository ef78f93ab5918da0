//! Accesses that follow each other with nothing between that could order them, and so share one copy of the check's code.
//!
//! That code is large, and a driver's time to compile grows faster than the number of its copies.

use std::ops::Range;

use super::shadow::CellLayout;
use super::survey::Memory;
use crate::analysis::MemoryAccess;
use crate::ir::spirv::Op;
use crate::ir::{Id, Instruction, Module};
use crate::record::SiteId;

/// Each turn of a batch's loop chooses among all its accesses.
const MAX_ACCESSES: usize = 16;

/// An access that has a site, and no code yet.
pub(super) struct Pending {
    /// Of its instruction, in the function.
    pub position: usize,
    pub access: MemoryAccess,
    /// The access counts only if this condition has this value.
    pub gate: Option<(Id, bool)>,
    pub memory: Memory,
    pub layout: CellLayout,
    /// Its cells, counted from the first.
    pub runs: Vec<Range<u32>>,
    pub site: SiteId,
    /// Of the value that it writes, if an equal one excuses it.
    pub hash: Option<Id>,
    /// A full record, a cooperative matrix and a write to a component of a WGSL vector each take code of their own.
    pub needs_own_code: bool,
}

impl Pending {
    pub fn can_join(&self, batch: &[Self]) -> bool {
        let is_like = |first: &Self| {
            (first.access.kind, &first.layout, &first.runs) == (self.access.kind, &self.layout, &self.runs)
                && first.hash.is_some() == self.hash.is_some()
                && !(first.needs_own_code || self.needs_own_code)
        };
        let follows = batch.last().is_none_or(|last| last.site.position + 1 == self.site.position);
        follows && batch.len() < MAX_ACCESSES && batch.first().is_none_or(is_like)
    }

    /// The values that its code reads.
    pub fn operands(&self) -> impl Iterator<Item = Id> {
        let condition = self.gate.map(|(condition, _)| condition);
        [self.access.pointer.root].into_iter().chain(self.access.coordinates()).chain(condition).chain(self.hash)
    }
}

/// Whether the accesses before `inst` have to be stamped before it runs.
pub(super) fn ends_batch(module: &Module, inst: &Instruction) -> bool {
    match inst.op() {
        Op::FunctionCall => !module.generated.has(inst.id(0)),
        Op::ControlBarrier | Op::MemoryBarrier | Op::DemoteToHelperInvocation => true,
        op => inst.is_atomic() || inst.is_merge() || rspirv::grammar::reflect::is_block_terminator(op),
    }
}
