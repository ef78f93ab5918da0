//! Stamps, and whether anything orders the accesses that left two of them.
//!
//! A stamp is one word that says when an access was made, by whom, and where in the code:
//!
//! ```text
//!  high                                                  low
//!  | round | tick | workgroup | invocation | site |
//!  '--- time ----' '------- who ----------'
//! ```
//!
//! Each workgroup barrier ends a round, and each subgroup barrier advances the tick, or else each of the `fences` that
//! are followed. The tick has no bits in a shader with neither, and the workgroup has none for workgroup memory. The
//! round gets whatever is left. It counts from 1, so no stamp is zero. In a vertex or a fragment stage each invocation is
//! like a workgroup of one, and there is only one round.

use super::barriers::{Barriers, semantics};
use super::fences::{Entry, Fences};
use super::subgroups::Meetings;
use crate::host::{bits_for, volume};
use crate::ir::spirv::{ExecutionModel, Op, Scope};
use crate::ir::{Id, Instruction};
use crate::model::{Check, Input, MAX_RACE_INVOCATIONS, Result};
use crate::record::{Builder, InWorkgroup};
use crate::rewrite::Work;

const MIN_TICK_BITS: u32 = 6;
/// A subgroup has at most 128 lanes.
pub(super) const LANE_BITS: u32 = 7;

/// Word of a workgroup's shadow: the round in which one of it last used an atomic.
pub(super) const SAW_ATOMIC: u32 = 0;
/// Word of a workgroup's shadow: the round in which one of it last released.
pub(super) const RELEASED: u32 = 1;
/// Then come the tables of `fences`, or those of subgroup barriers.
const TABLES: u32 = 2;
/// Each invocation's subgroup and lane, and each subgroup's time.
pub(super) const SUBGROUP_OF: u32 = TABLES;
pub(super) const SUBGROUP_TIME: u32 = SUBGROUP_OF + MAX_RACE_INVOCATIONS;

pub(super) struct Clock {
    pub check: Check,
    pub barriers: Barriers,
    site_bits: u32,
    tick_bits: u32,
    /// Whether an atomic can release what came before it to another that acquires.
    pub has_handovers: bool,
    /// Whether the accesses that it orders may be made at the same moment.
    pub spans_threads: bool,
    /// In a stage with no workgroups, where the words start that all share in place of a workgroup's shadow.
    draw_shadow: Option<u32>,
    shadow_words: u32,
    /// Set when the rounds, or a round's ticks, have run out.
    pub overrun_word: u32,

    pub state: State,
    /// Present if there are subgroup barriers.
    pub meetings: Option<Meetings>,
    /// Present if some barrier orders only what a fence has released.
    pub fences: Option<Fences>,
}

/// An invocation's own variables.
pub(super) struct State {
    /// Where its workgroup's shadow starts, or zero when the check is not running.
    pub shadow: Id,
    /// The round and the tick, in their places in a stamp.
    pub time: Id,
    /// The workgroup and the invocation, likewise.
    who: Id,
    /// What one tick adds to the time.
    tick: Id,
    /// The bits of a stamp that number the invocation.
    local_mask: Id,
    /// Whether it has passed a fence, which makes its next atomic a release.
    pub fenced: Id,
    /// Whether it has acquired what another invocation released.
    pub acquired: Id,
}

/// How an old stamp stands to an invocation's own. Both are booleans.
struct Relation {
    /// It is from another invocation of this workgroup, in this round.
    is_neighbour: Id,
    /// It is from another workgroup.
    is_foreign: Id,
}

/// The tick shares what a stamp has to spare with the round. In storage memory the workgroup's number needs it.
fn tick_bits(check: Check, barriers: &Barriers, site_bits: u32) -> u32 {
    let spare = u32::BITS - site_bits - MAX_RACE_INVOCATIONS.ilog2();
    match check {
        Check::StorageRace => MIN_TICK_BITS,
        _ if barriers.any_orders(Scope::Workgroup) => MIN_TICK_BITS.max(spare / 2),
        _ => spare - 1,
    }
}

/// The bits that a stamp can spare to count fences. None if that could cost the check a round or a workgroup.
fn fence_bits(work: &Work, check: Check, site_bits: u32) -> Option<u32> {
    const ROUND_BITS: u32 = 11;
    let [width, height, depth, columns, rows, layers] = work.facts.sides?;
    let group_bits = match check {
        Check::StorageRace => bits_for(Some([columns, rows, layers]).filter(|grid| !grid.contains(&0))?),
        _ => 0,
    };
    let spare = u32::BITS.checked_sub(ROUND_BITS + site_bits + bits_for([width, height, depth]) + group_bits)?;
    (spare >= 2).then_some(spare.min(MIN_TICK_BITS))
}

impl Clock {
    pub fn new(work: &mut Work, check: Check, barriers: Barriers, sites: u32, is_draw: bool) -> Self {
        let module = &work.module;
        let Barriers { memory, has_fences, .. } = barriers;
        let orders = |inst: &Instruction| semantics(module, inst).intersects(memory);
        let has_ticks = barriers.any_orders(Scope::Subgroup);
        let site_bits = sites.next_power_of_two().ilog2();
        let fence_bits = fence_bits(work, check, site_bits).filter(|_| barriers.wants_fences_followed());
        let tick_bits = if has_ticks { tick_bits(check, &barriers, site_bits) } else { fence_bits.unwrap_or(0) };
        let fences_storage = check == Check::StorageRace
            && work.instructions().any(|inst| inst.op() == Op::ControlBarrier && orders(inst));
        let has_handovers =
            work.instructions().any(|inst| inst.is_atomic() && (has_fences || fences_storage || orders(inst)));
        let overrun_word = work.recorder.allocate(1);

        work.recorder.table.overruns.push((overrun_word, check));
        let draw_shadow = is_draw.then(|| work.recorder.allocate(TABLES));
        let fences = fence_bits.and(work.facts.sides).map(|[width, height, depth, ..]| {
            Fences::new(&mut work.module, volume([width, height, depth]).min(MAX_RACE_INVOCATIONS.into()) as u32)
        });
        let shadow_words = match &fences {
            _ if has_ticks => SUBGROUP_TIME + MAX_RACE_INVOCATIONS,
            Some(fences) => TABLES + fences.words(),
            None if has_handovers && !is_draw => TABLES,
            None => 0,
        };
        let [shadow, time, who, tick, local_mask, fenced, acquired] = [(); 7].map(|()| work.module.private_word());
        Self {
            check,
            barriers,
            site_bits,
            tick_bits,
            has_handovers,
            spans_threads: check == Check::StorageRace || !work.options.driver_is_software,
            draw_shadow,
            shadow_words,
            overrun_word,
            state: State { shadow, time, who, tick, local_mask, fenced, acquired },
            meetings: has_ticks.then(|| Meetings::new(&mut work.module)),
            fences,
        }
    }

    /// Makes room in each workgroup's shadow, and gives where it starts.
    pub fn reserve(&mut self, words: u32) -> u32 {
        let start = self.shadow_words;
        self.shadow_words = start.saturating_add(words);
        start
    }

    pub fn is_for_storage(&self) -> bool {
        self.check == Check::StorageRace
    }

    pub fn start(&self, code: &mut Builder, model: ExecutionModel) -> Result<()> {
        self.meetings.iter().for_each(|meetings| meetings.start(code));
        match self.draw_shadow {
            Some(words) => self.start_in_draw(code, model, words),
            None => self.start_in_workgroup(code),
        }
    }

    fn start_in_draw(&self, code: &mut Builder, model: ExecutionModel, words: u32) -> Result<()> {
        const ONLY_ROUND: u32 = 1 << 31;
        let State { shadow, time, who, tick, .. } = self.state;
        let room = code.input(Input::Shadow { check: self.check, words_per_workgroup: 0, stamp_bits: 0 })?;
        let (has_room, words) = (code.test_with(Op::INotEqual, room, 0), code.uint(words));
        // A vertex may be shaded twice, and does not race with itself. In other stages several invocations have one id.
        let number = if model != ExecutionModel::Vertex {
            let operands = [code.recorder.allocate(1), 1].map(|number| code.uint(number));
            code.record_atomic(Op::AtomicIAdd, operands[0], operands[1])
        } else {
            code.linear_index()?
        };
        let placed = code.word_with(Op::ShiftLeftLogical, number, self.site_bits);
        let round = code.uint(ONLY_ROUND);
        let own =
            [code.value_or_zero(has_room, words)?, round, code.word_with(Op::BitwiseAnd, placed, !ONLY_ROUND), round];
        [shadow, time, who, tick]
            .into_iter()
            .zip(own)
            .for_each(|(variable, value)| code.effect(Op::Store, &[variable, value]));
        Ok(())
    }

    fn start_in_workgroup(&self, code: &mut Builder) -> Result<()> {
        let State { shadow, time, who, tick, local_mask, .. } = self.state;
        // A round takes a bit at least.
        let stamp_bits = self.site_bits + self.tick_bits + 1;
        let all =
            code.input(Input::Shadow { check: self.check, words_per_workgroup: self.shadow_words, stamp_bits })?;
        let InWorkgroup { group, local } = code.workgroup()?;
        let one = code.uint(1);
        let own = code.step(all, group, self.shadow_words);
        let has_room =
            if self.is_for_storage() { code.test_with(Op::INotEqual, all, 0) } else { code.has_room_in(all)? };
        let own = code.value_or_zero(has_room, own)?;
        let local_bits = code.input(Input::LocalBits)?;
        let mut identity = local;
        let mut bits = local_bits;
        if self.is_for_storage() {
            let above = code.word(Op::ShiftLeftLogical, &[group, local_bits]);
            let group_bits = code.input(Input::WorkgroupBits)?;
            identity = code.word(Op::BitwiseOr, &[above, local]);
            bits = code.word(Op::IAdd, &[bits, group_bits]);
        }
        let bits = code.plus(bits, self.site_bits);
        let locals = code.word(Op::ShiftLeftLogical, &[one, local_bits]);
        let one_tick = code.word(Op::ShiftLeftLogical, &[one, bits]);
        let locals = code.word_with(Op::ISub, locals, 1);
        let shifted =
            [(time, one_tick, self.tick_bits), (who, identity, self.site_bits), (local_mask, locals, self.site_bits)];
        for (variable, value) in
            shifted.map(|(variable, value, by)| (variable, code.word_with(Op::ShiftLeftLogical, value, by)))
        {
            code.effect(Op::Store, &[variable, value]);
        }
        code.effect(Op::Store, &[tick, one_tick]);
        code.effect(Op::Store, &[shadow, own]);
        Ok(())
    }

    /// Where this workgroup's shadow starts, and whether there is one.
    pub fn shadow(&self, code: &mut Builder) -> Result<(Id, Id)> {
        let shadow = code.load(self.state.shadow)?;
        Ok((shadow, code.test_with(Op::INotEqual, shadow, 0)))
    }

    pub fn stamp(&self, code: &mut Builder, site: u32) -> Result<Id> {
        let parts = [code.load(self.state.time)?, code.load(self.state.who)?];
        let both = code.word(Op::BitwiseOr, &parts);
        Ok(code.plus(both, site))
    }

    pub fn site_of(&self, code: &mut Builder, stamp: Id) -> Id {
        code.word_with(Op::BitwiseAnd, stamp, (1 << self.site_bits) - 1)
    }

    pub fn has_subgroup_barriers(&self) -> bool {
        self.meetings.is_some()
    }

    /// As if it were from the start of its round.
    pub fn without_ticks(&self, code: &mut Builder, stamp: Id) -> Result<Id> {
        let ends = [self.one_round(code)?, code.load(self.state.tick)?];
        let ticks = code.word(Op::ISub, &ends);
        let others = code.word(Op::Not, &[ticks]);
        Ok(code.word(Op::BitwiseAnd, &[stamp, others]))
    }

    /// With `lowest_first`, inverts the invocation's number, so that the greatest stamp of a round is the lowest invocation's.
    pub fn ranked(&self, code: &mut Builder, stamp: Id, lowest_first: bool) -> Result<Id> {
        let local_mask = code.load(self.state.local_mask)?;
        Ok(if lowest_first { code.word(Op::BitwiseXor, &[stamp, local_mask]) } else { stamp })
    }

    /// Other invocations write stamps meanwhile, so a plain load would itself be a race.
    pub fn read(&self, code: &mut Builder, word: Id) -> Id {
        code.read_record_atomically(word, self.scope())
    }

    pub fn write_if(&self, code: &mut Builder, condition: Id, word: Id, value: Id) -> Result<()> {
        code.when(condition, |code| {
            code.write_record_atomically(word, value, self.scope());
            Ok(())
        })
    }

    fn scope(&self) -> Scope {
        if self.is_for_storage() { Scope::Device } else { Scope::Workgroup }
    }

    fn one_round(&self, code: &mut Builder) -> Result<Id> {
        let tick = code.load(self.state.tick)?;
        Ok(code.word_with(Op::ShiftLeftLogical, tick, self.tick_bits))
    }

    /// The time without its ticks.
    pub fn round(&self, code: &mut Builder) -> Result<Id> {
        let time = code.load(self.state.time)?;
        self.round_of(code, time)
    }

    /// None if no barrier ends a round.
    pub fn round_number(&self, code: &mut Builder) -> Result<Option<Id>> {
        if !self.barriers.any_orders(Scope::Workgroup) {
            return Ok(None);
        }
        let (time, one_round) = (code.load(self.state.time)?, self.one_round(code)?);
        // It is 0 where the check does not run.
        let divisor = code.at_least_one(one_round);
        Ok(Some(code.word(Op::UDiv, &[time, divisor])))
    }

    fn round_of(&self, code: &mut Builder, stamp: Id) -> Result<Id> {
        let one_round = self.one_round(code)?;
        let below = code.word_with(Op::ISub, one_round, 1);
        let mask = code.word(Op::Not, &[below]);
        Ok(code.word(Op::BitwiseAnd, &[stamp, mask]))
    }

    fn relation(&self, code: &mut Builder, old: Id, stamp: Id) -> Result<Relation> {
        let difference = code.word(Op::BitwiseXor, &[old, stamp]);
        let one_round = self.one_round(code)?;
        let local_mask = code.load(self.state.local_mask)?;
        let locals = code.word(Op::BitwiseAnd, &[difference, local_mask]);
        let tests = [code.test(Op::ULessThan, &[difference, one_round]), code.test_with(Op::INotEqual, locals, 0)];
        let is_neighbour = code.all(&tests);
        if !self.is_for_storage() {
            return Ok(Relation { is_neighbour, is_foreign: code.module.boolean(false) });
        }
        let tick = code.load(self.state.tick)?;
        let below_time = code.word_with(Op::ISub, tick, 1);
        let identity = code.word(Op::BitwiseAnd, &[difference, below_time]);
        let in_group = code.plus(local_mask, (1 << self.site_bits) - 1);
        let tests = [code.test_with(Op::INotEqual, old, 0), code.test(Op::UGreaterThan, &[identity, in_group])];
        Ok(Relation { is_neighbour, is_foreign: code.all(&tests) })
    }

    /// The same, but an access of an earlier round that its invocation has not released counts as a neighbour's.
    fn relation_across_barriers(&self, code: &mut Builder, old: Id, stamp: Id) -> Result<Relation> {
        let relation @ Relation { is_neighbour, is_foreign } = self.relation(code, old, stamp)?;
        let Some(fences) = &self.fences else { return Ok(relation) };
        let (round, local_mask) = (self.round(code)?, code.load(self.state.local_mask)?);
        let [theirs, own] = [old, stamp].map(|stamp| code.word(Op::BitwiseAnd, &[stamp, local_mask]));
        let tests = [
            code.test_with(Op::INotEqual, old, 0),
            code.test(Op::ULessThan, &[old, round]),
            code.test(Op::INotEqual, &[theirs, own]),
            code.test(Op::LogicalNot, &[is_foreign]),
        ];
        let (is_earlier, invocation) =
            (code.all(&tests), code.word_with(Op::ShiftRightLogical, theirs, self.site_bits));
        let entry = self.fence_entry(code, round, invocation)?;
        let reasons = [is_neighbour, fences.is_unreleased(code, &entry, (old, is_earlier))?];
        Ok(Relation { is_neighbour: code.any(&reasons), is_foreign })
    }

    pub fn fence_entry(&self, code: &mut Builder, round: Id, invocation: Id) -> Result<Entry> {
        let ((shadow, _), one_round) = (self.shadow(code)?, self.one_round(code)?);
        let lowest_bit = code.word(Op::BitwiseAnd, &[round, one_round]);
        Ok(Entry {
            table: code.plus(shadow, TABLES),
            is_odd_round: code.test_with(Op::INotEqual, lowest_bit, 0),
            invocation,
        })
    }

    pub fn next_round(&self, code: &mut Builder) -> Result<Id> {
        let parts = [self.round(code)?, self.one_round(code)?];
        Ok(code.word(Op::IAdd, &parts))
    }

    /// Whether `old` is from another workgroup than `stamp`.
    pub fn is_foreign(&self, code: &mut Builder, old: Id, stamp: Id) -> Result<Id> {
        Ok(self.relation(code, old, stamp)?.is_foreign)
    }

    /// Whether `old` is from an earlier round. None if no such stamp of this workgroup can race.
    pub fn is_from_earlier_round(&self, code: &mut Builder, old: Id) -> Result<Option<Id>> {
        let round = self.fences.as_ref().map(|_| self.round(code)).transpose()?;
        Ok(round.map(|round| code.test(Op::ULessThan, &[old, round])))
    }

    /// Whether `old` is from another time than `stamp`.
    fn is_stale(&self, code: &mut Builder, old: Id, stamp: Id) -> Result<Id> {
        let tick = code.load(self.state.tick)?;
        let difference = code.word(Op::BitwiseXor, &[old, stamp]);
        Ok(code.test(Op::UGreaterThanEqual, &[difference, tick]))
    }

    /// Whether a pair of stamps would tell a later access more if it held `stamp`.
    pub fn adds_to(&self, code: &mut Builder, pair: [Id; 2], stamp: Id) -> Result<Id> {
        if self.is_for_storage() {
            return Ok(code.test(Op::INotEqual, &[pair[0], stamp]));
        }
        let [first_is_stale, second_is_stale] =
            [self.is_stale(code, pair[0], stamp)?, self.is_stale(code, pair[1], stamp)?];
        let difference = code.word(Op::BitwiseXor, &[pair[0], stamp]);
        let is_anothers = code.test_with(Op::UGreaterThanEqual, difference, 1 << self.site_bits);
        let has_room = code.all(&[is_anothers, second_is_stale]);
        Ok(code.any(&[first_is_stale, has_room]))
    }

    /// Whether `old` is more use than `kept`. No barrier ever orders another workgroup's access.
    pub fn outranks(&self, code: &mut Builder, [old, kept]: [Id; 2], stamp: Id) -> Result<Id> {
        let Relation { is_neighbour, is_foreign } = self.relation_across_barriers(code, old, stamp)?;
        let kept_is_foreign = self.is_foreign(code, kept, stamp)?;
        let may_replace = code.test(Op::LogicalNot, &[kept_is_foreign]);
        let replaces = code.all(&[is_neighbour, may_replace]);
        Ok(code.any(&[is_foreign, replaces]))
    }

    pub fn races(&self, code: &mut Builder, old: Id, stamp: Id) -> Result<Id> {
        let Relation { is_neighbour, is_foreign } = self.relation_across_barriers(code, old, stamp)?;
        let is_unordered = code.any(&[is_neighbour, is_foreign]);
        if self.meetings.is_none() && !self.has_handovers {
            return Ok(is_unordered);
        }
        let excuse = |code: &mut Builder| {
            let mut excuses = Vec::new();
            if let Some(meetings) = &self.meetings {
                let tests =
                    [self.met_in_subgroup(code, meetings, [old, stamp])?, code.test(Op::LogicalNot, &[is_foreign])];
                excuses.push(code.all(&tests));
            }
            if self.has_handovers {
                let acquired = code.load(self.state.acquired)?;
                let tests = [self.is_released(code, old)?, code.test_with(Op::INotEqual, acquired, 0)];
                excuses.push(code.all(&tests));
            }
            let is_excused = code.any(&excuses);
            Ok(Some(code.test(Op::LogicalNot, &[is_excused])))
        };
        Ok(code.if_else(is_unordered, excuse, |_| Ok(Some(is_unordered)))?.unwrap_or(is_unordered))
    }

    fn met_in_subgroup(&self, code: &mut Builder, meetings: &Meetings, [old, stamp]: [Id; 2]) -> Result<Id> {
        let (shadow, _) = self.shadow(code)?;
        let local_mask = code.load(self.state.local_mask)?;
        let time = code.load(self.state.time)?;
        let [theirs, own] = [old, stamp].map(|stamp| {
            let local = code.word(Op::BitwiseAnd, &[stamp, local_mask]);
            let local = code.word_with(Op::ShiftRightLogical, local, self.site_bits);
            let table = code.plus(shadow, SUBGROUP_OF);
            let word = code.step(table, local, 1);
            code.read_record_atomically(word, Scope::Device)
        });
        let their_lane = code.word_with(Op::BitwiseAnd, theirs, (1 << LANE_BITS) - 1);
        let [theirs, own] = [theirs, own].map(|word| code.word_with(Op::ShiftRightLogical, word, LANE_BITS));
        let after_a_barrier = [code.test(Op::ULessThan, &[old, time]), meetings.include(code, their_lane, old)?];
        let later = [code.all(&after_a_barrier), self.next_tick(code)?.1];
        let tests = [code.test(Op::IEqual, &[theirs, own]), code.test_with(Op::INotEqual, own, 0), code.any(&later)];
        Ok(code.all(&tests))
    }

    /// The time after one more tick, and whether the round has no more. Then the time stays, and
    /// accesses within a subgroup count as ordered.
    pub fn next_tick(&self, code: &mut Builder) -> Result<(Id, Id)> {
        let time = code.load(self.state.time)?;
        let tick = code.load(self.state.tick)?;
        let one_round = self.one_round(code)?;
        let next = code.word(Op::IAdd, &[time, tick]);
        let changed = code.word(Op::BitwiseXor, &[next, time]);
        let is_last = code.test(Op::UGreaterThanEqual, &[changed, one_round]);
        Ok((code.word(Op::Select, &[is_last, time, next]), is_last))
    }

    /// Whether the workgroup that left `old` has released it. A release of workgroup memory holds for one round.
    fn is_released(&self, code: &mut Builder, old: Id) -> Result<Id> {
        let (mut shadow, _) = self.shadow(code)?;
        if self.is_for_storage() && self.draw_shadow.is_none() {
            let tick = code.load(self.state.tick)?;
            let below_time = code.word_with(Op::ISub, tick, 1);
            let who = code.word(Op::BitwiseAnd, &[old, below_time]);
            let local_bits = code.input(Input::LocalBits)?;
            let below_group = code.plus(local_bits, self.site_bits);
            let theirs = code.word(Op::ShiftRightLogical, &[who, below_group]);
            let own = code.workgroup()?.group;
            let distance = code.word(Op::ISub, &[theirs, own]);
            shadow = code.step(shadow, distance, self.shadow_words);
        }
        let word = code.plus(shadow, RELEASED);
        let released = code.read_record_atomically(word, Scope::Device);
        let round = self.round_of(code, old)?;
        Ok(code.test(Op::UGreaterThanEqual, &[released, round]))
    }
}
