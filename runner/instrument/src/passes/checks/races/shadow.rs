//! The stamps that one cell keeps.
//!
//! Each access leaves its own stamp and then reads the others', so of two at the same moment one should see the other.
//! Relaxed atomics on different words do not promise that. So between the two steps each does an atomic that acquires
//! and releases on the cell's first word: whichever comes second in that word's order sees the stamp of the first.

use std::collections::BTreeSet;

use super::clock::Clock;
use super::same_values::{Fingerprint, SeenValues, VALUE_WORDS};
use crate::analysis::Kind;
use crate::ir::Id;
use crate::ir::spirv::Op;
use crate::model::{Input, Result};
use crate::record::Builder;

impl Kind {
    pub fn conflicts_with(self, other: Self) -> bool {
        match (self.min(other), self.max(other)) {
            (first, Self::LaneWrite) => first == Self::LaneWrite,
            pair => matches!(pair, (Self::Write, _) | (Self::Read, Self::AtomicWrite)),
        }
    }
}

/// The words of a cell that belong to one kind of access.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Field {
    kind: Kind,
    start: u32,
    /// Two if several invocations may rightly make such an access at once. Of any two, one is not whoever comes next.
    stamps: u32,
    /// Whether words follow them for the values that were written.
    keeps_values: bool,
    /// Whether two words follow them for the round's highest and lowest invocation. A subgroup barrier may excuse both
    /// stamps, and one of these is then from another subgroup if any is.
    keeps_extremes: bool,
}

/// A field for each kind of access that the shader makes.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct CellLayout {
    fields: Vec<Field>,
    pub words: u32,
}

/// One access to one cell, in values that the shader has worked out.
#[derive(Clone, Copy)]
pub(super) struct Touch<'a> {
    pub kind: Kind,
    /// Where the cell starts.
    pub words: Id,
    pub stamp: Id,
    /// A boolean. Unless it holds, nothing changes, and idle words are read in place of
    /// the cell's. That is cheaper than a branch.
    pub happens: Id,
    /// Present for a write, if the cell keeps values.
    pub fingerprint: Option<Fingerprint<'a>>,
}

impl Touch<'_> {
    /// The one of `all` that the word `index` picks. They are of one kind, and their sites follow each other.
    pub fn chosen(code: &mut Builder, index: Id, all: &[Self]) -> Result<Self> {
        // No cell starts at 0, which is in the header.
        let starts =
            all.iter().map(|touch| code.value_or_zero(touch.happens, touch.words)).collect::<Result<Vec<_>>>()?;
        let words = code.choose_by_index(index, &starts);
        let hashes: Option<Vec<Id>> = all.iter().map(|touch| touch.fingerprint?.hash).collect();
        let hash = hashes.map(|hashes| code.choose_by_index(index, &hashes));
        Ok(Self {
            kind: all[0].kind,
            words,
            stamp: code.step(all[0].stamp, index, 1),
            happens: code.test_with(Op::INotEqual, words, 0),
            fingerprint: all[0].fingerprint.map(|first| Fingerprint { hash, ..first }),
        })
    }
}

impl CellLayout {
    pub fn new(kinds: &BTreeSet<Kind>, compares_values: bool, has_subgroup_barriers: bool) -> Self {
        let mut words = 0;
        let field = |&kind: &Kind| {
            let keeps_values = compares_values && kind.conflicts_with(kind);
            let stamps = if kind.conflicts_with(kind) && !compares_values { 1 } else { 2 };
            let start = words;
            let keeps_extremes = has_subgroup_barriers && !kind.conflicts_with(kind);
            words += stamps + if keeps_values { VALUE_WORDS } else { 2 * u32::from(keeps_extremes) };
            Field { kind, start, stamps, keeps_values, keeps_extremes }
        };
        Self { fields: kinds.iter().map(field).collect(), words }
    }

    /// Leaves the stamp in the cell. Gives that of an access which races with it, or else `conflict`.
    pub fn touch(&self, code: &mut Builder, clock: &Clock, touch: Touch, mut conflict: Id) -> Result<Id> {
        let Some(&own) = self.fields.iter().find(|field| field.kind == touch.kind) else { return Ok(conflict) };
        let idle = code.idle_words();
        let touch = Touch { words: code.word(Op::Select, &[touch.happens, touch.words, idle]), ..touch };
        let Touch { kind, words, stamp, happens, fingerprint } = touch;
        let values = fingerprint.filter(|_| own.keeps_values).map(|fingerprint| {
            let word = code.plus(words, own.start + own.stamps);
            SeenValues::add(code, clock, (word, happens), fingerprint)
        });
        let values = values.transpose()?;

        let mut earlier = Vec::new();
        for (word, is_lowest) in (own.start + own.stamps..).zip([false, true]).filter(|_| own.keeps_extremes) {
            let (word, whole_round) = (code.plus(words, word), clock.without_ticks(code, stamp)?);
            let (key, kept) = (clock.ranked(code, whole_round, is_lowest)?, clock.read(code, word));
            let tests = [happens, code.test(Op::UGreaterThan, &[key, kept])];
            let is_beyond = code.all(&tests);
            clock.write_if(code, is_beyond, word, key)?;
        }
        let displaced = self.leave_stamp(code, clock, own, touch)?;
        for field in self.fields.iter().filter(|field| kind.conflicts_with(field.kind)) {
            let is_own = field.kind == kind;
            earlier.extend(is_own.then_some((displaced, is_own)));
            for word in field.start + u32::from(is_own)..field.start + field.stamps {
                let word = code.plus(words, word);
                earlier.push((clock.read(code, word), is_own));
            }
            for (word, is_lowest) in (field.start + field.stamps..).zip([false, true]).filter(|_| field.keeps_extremes)
            {
                let word = code.plus(words, word);
                let key = clock.read(code, word);
                let (is_kept, old) = (code.test_with(Op::INotEqual, key, 0), clock.ranked(code, key, is_lowest)?);
                earlier.push((code.value_or_zero(is_kept, old)?, is_own));
            }
        }
        for (old, is_of_own_kind) in earlier.into_iter().rev() {
            let mut tests = vec![clock.races(code, old, stamp)?, happens];
            if let Some(values) = values.as_ref().filter(|_| is_of_own_kind) {
                tests.push(values.make_it_a_fault(code, clock, [old, stamp])?);
            }
            let races = code.all(&tests);
            conflict = code.word(Op::Select, &[races, old, conflict]);
        }
        Ok(conflict)
    }

    /// Gives the stamp whose place it has taken, or 0.
    fn leave_stamp(&self, code: &mut Builder, clock: &Clock, own: Field, touch: Touch) -> Result<Id> {
        let Touch { words, stamp, happens, .. } = touch;
        let (zero, first) = (code.uint(0), code.plus(words, own.start));
        if !clock.spans_threads {
            return leave_stamp_in_lockstep(code, clock, (first, own.stamps), touch);
        }
        let is_ordered = self.words > 1;
        let exchange = |code: &mut Builder| match is_ordered && own.start == 0 {
            true => code.ordered_record_atomic(Op::AtomicExchange, first, stamp),
            false => code.record_atomic(Op::AtomicExchange, first, stamp),
        };
        if own.stamps == 1 {
            let old = code.if_else(happens, |code| Ok(Some(exchange(code))), |_| Ok(Some(zero)))?;
            return Ok(old.unwrap_or(zero));
        }
        let second = code.plus(first, 1);
        let pair = [clock.read(code, first), clock.read(code, second)];
        let tests = [happens, clock.adds_to(code, pair, stamp)?];
        let adds_something = code.all(&tests);
        let add = |code: &mut Builder| {
            let old = exchange(code);
            let is_worth_keeping = clock.outranks(code, [old, pair[1]], stamp)?;
            clock.write_if(code, is_worth_keeping, second, old)?;
            if is_ordered && own.start > 0 {
                code.ordered_record_atomic(Op::AtomicOr, words, zero);
            }
            Ok(Some(old))
        };
        Ok(code.if_else(adds_something, add, |_| Ok(Some(zero)))?.unwrap_or(zero))
    }
}

/// The same where one thread runs a whole workgroup. There an exchange compiles to a loop over the lanes, at many times
/// the cost of a store. So all lanes store, and then read back whose stamp has stayed.
fn leave_stamp_in_lockstep(
    code: &mut Builder,
    clock: &Clock,
    (first, stamps): (Id, u32),
    Touch { stamp, happens, .. }: Touch,
) -> Result<Id> {
    let old = clock.read(code, first);
    let store = |code: &mut Builder, condition: Id| {
        clock.write_if(code, condition, first, stamp)?;
        // A zero that no compiler knows, so that none forwards the store to the load.
        let zero = code.input(Input::Zero)?;
        let word = code.word(Op::IAdd, &[first, zero]);
        let stayed = clock.read(code, word);
        Ok((stayed, code.test(Op::IEqual, &[stayed, stamp])))
    };
    if stamps == 1 {
        let (stayed, is_own) = store(code, happens)?;
        return Ok(code.word(Op::Select, &[is_own, old, stayed]));
    }
    let second = code.plus(first, 1);
    let kept = clock.read(code, second);
    let tests = [happens, clock.adds_to(code, [old, kept], stamp)?];
    let adds_something = code.all(&tests);
    let (stayed, is_own) = store(code, adds_something)?;
    let displaced = code.word(Op::Select, &[is_own, old, stamp]);
    let tests = [adds_something, clock.outranks(code, [displaced, kept], stayed)?];
    let is_worth_keeping = code.all(&tests);
    clock.write_if(code, is_worth_keeping, second, displaced)?;
    Ok(old)
}
