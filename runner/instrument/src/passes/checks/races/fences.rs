//! What each invocation has released, for barriers that leave that to a fence before them.
//!
//! A fence advances its invocation's tick. Before each barrier, an invocation publishes the time of its latest fence. Its
//! stamps from that time on are then still unordered in the next round.

use crate::ir::spirv::{Op, Scope};
use crate::ir::{Id, Module};
use crate::model::Result;
use crate::record::Builder;

pub(super) struct Fences {
    /// An invocation's own variable: the time before which all its accesses are released.
    released_until: Id,
    /// The most that a workgroup has.
    invocations: u32,
}

/// Where one invocation's time is published for one round.
pub(super) struct Entry {
    /// Where the workgroup's words start.
    pub table: Id,
    /// A boolean. Even and odd rounds have tables of their own, since one invocation may come to the next barrier
    /// while another still reads.
    pub is_odd_round: Id,
    pub invocation: Id,
}

impl Fences {
    pub fn new(module: &mut Module, invocations: u32) -> Self {
        Self { released_until: module.private_word(), invocations }
    }

    /// In each workgroup's shadow.
    pub fn words(&self) -> u32 {
        2 * self.invocations
    }

    pub fn release_until(&self, code: &mut Builder, time: Id) {
        code.effect(Op::Store, &[self.released_until, time]);
    }

    /// Emits what precedes a barrier. `entry` is the invocation's own, for the round after it.
    pub fn publish(&self, code: &mut Builder, entry: &Entry) -> Result<()> {
        let (word, time) = (self.word(code, entry)?, code.load(self.released_until)?);
        code.write_record_atomically(word, time, Scope::Device);
        code.record_fence();
        Ok(())
    }

    /// A boolean: whether `applies` holds, and the invocation of `entry` had not released `stamp` when that round began.
    pub fn is_unreleased(&self, code: &mut Builder, entry: &Entry, (stamp, applies): (Id, Id)) -> Result<Id> {
        let (word, idle) = (self.word(code, entry)?, code.idle_words());
        let word = code.word(Op::Select, &[applies, word, idle]);
        let released_until = code.read_record_atomically(word, Scope::Device);
        let tests = [applies, code.test(Op::UGreaterThanEqual, &[stamp, released_until])];
        Ok(code.all(&tests))
    }

    fn word(&self, code: &mut Builder, &Entry { table, is_odd_round, invocation }: &Entry) -> Result<Id> {
        let one_table = code.uint(self.invocations);
        let earlier = code.value_or_zero(is_odd_round, one_table)?;
        let start = code.step(table, earlier, 1);
        Ok(code.step(start, invocation, 1))
    }
}
