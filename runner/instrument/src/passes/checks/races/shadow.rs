//! The stamps that one cell keeps.

use std::collections::BTreeSet;

use super::clock::Clock;
use crate::analysis::Kind;
use crate::ir::spirv::Op;
use crate::ir::{Emitter, Id};
use crate::model::Result;
use crate::record::Recorder;

impl Kind {
    pub fn conflicts_with(self, other: Self) -> bool {
        match (self.min(other), self.max(other)) {
            (first, Self::LaneWrite) => first == Self::LaneWrite,
            pair => matches!(pair, (Self::Write, _) | (Self::Read, Self::AtomicWrite)),
        }
    }

    /// Many invocations may read at once. Of any two, one is not whoever writes next.
    fn stamps(self) -> u32 {
        if matches!(self, Self::Write | Self::LaneWrite) { 1 } else { 2 }
    }
}

/// Each kind of access that the shader makes, and its first word in a cell.
#[derive(Clone)]
pub(super) struct CellLayout(Vec<(Kind, u32)>);

/// One access to one cell, in values that the shader has worked out.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub kind: Kind,
    /// Where the cell starts.
    pub words: Id,
    pub stamp: Id,
    /// A boolean. Unless it holds, nothing changes, and idle words are read in place of
    /// the cell's. That is cheaper than a branch.
    pub happens: Id,
}

impl CellLayout {
    pub fn new(kinds: &BTreeSet<Kind>) -> Self {
        let starts = kinds.iter().scan(0, |next, kind| Some(std::mem::replace(next, *next + kind.stamps())));
        Self(kinds.iter().copied().zip(starts).collect())
    }

    pub fn words(&self) -> u32 {
        self.0.iter().map(|(kind, _)| kind.stamps()).sum()
    }

    fn start_of(&self, kind: Kind) -> u32 {
        self.0.iter().find(|&&(own, _)| own == kind).map_or(0, |&(_, start)| start)
    }

    /// Leaves the stamp in the cell. Gives that of an access which races with it, or else `conflict`.
    pub fn touch(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        clock: &Clock,
        touch: Touch,
        mut conflict: Id,
    ) -> Result<Id> {
        let Touch { kind, words, stamp, happens } = touch;
        let zero = code.uint(0);
        let idle = recorder.idle_words(code);
        let words = code.word(Op::Select, &[happens, words, idle]);
        let own = code.plus(words, self.start_of(kind));
        let mut earlier = Vec::new();
        // Its own stamp first: of two accesses at the same moment, one then sees the other.
        if kind.stamps() == 1 {
            let exchange = |code: &mut Emitter| Ok(Some(recorder.atomic(code, Op::AtomicExchange, own, stamp)));
            earlier.extend(code.if_else(happens, exchange, |_| Ok(Some(zero)))?);
        } else {
            share(code, recorder, clock, own, touch)?;
        }
        for &(other, start) in self.0.iter().filter(|&&(other, _)| other != kind && kind.conflicts_with(other)) {
            for word in start..start + other.stamps() {
                let word = code.plus(words, word);
                earlier.push(clock.read(code, recorder, word));
            }
        }
        for old in earlier.into_iter().rev() {
            let races = clock.races(code, recorder, old, stamp)?;
            let races = code.all(&[races, happens]);
            conflict = code.word(Op::Select, &[races, old, conflict]);
        }
        Ok(conflict)
    }
}

/// Keeps the stamp in the pair at `first`, beside one from another invocation.
fn share(code: &mut Emitter, recorder: &mut Recorder, clock: &Clock, first: Id, touch: Touch) -> Result<()> {
    let Touch { stamp, happens, .. } = touch;
    let second = code.plus(first, 1);
    let pair = [clock.read(code, recorder, first), clock.read(code, recorder, second)];
    let tests = [happens, clock.adds_to(code, pair, stamp)?];
    let adds_something = code.all(&tests);
    code.when(adds_something, |code| {
        let old = recorder.atomic(code, Op::AtomicExchange, first, stamp);
        let is_worth_keeping = clock.outranks(code, old, pair[1], stamp)?;
        code.when(is_worth_keeping, |code| recorder.update(code, Op::AtomicExchange, second, old))
    })
}
