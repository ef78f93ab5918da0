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

use super::barriers::{BOTH_WAYS, Barriers, semantics};
use super::fences::{Entry, Fences};
use super::subgroups::Meetings;
use crate::analysis::Place;
use crate::host::bits_for;
use crate::ir::spirv::{ExecutionModel, MemorySemantics, Op, Scope};
use crate::ir::{Emitter, Id, Instruction};
use crate::model::{Check, Input, MAX_RACE_INVOCATIONS, Result};
use crate::record::{InWorkgroup, Recorder};
use crate::rewrite::{Progress, Work, outline_effect};

const MIN_TICK_BITS: u32 = 6;
/// A subgroup has at most 128 lanes.
const LANE_BITS: u32 = 7;

/// Word of a workgroup's shadow: the round in which one of it last used an atomic.
const SAW_ATOMIC: u32 = 0;
/// Word of a workgroup's shadow: the round in which one of it last released.
const RELEASED: u32 = 1;
/// Then come the tables of `fences`, or those of subgroup barriers.
const TABLES: u32 = 2;
/// Each invocation's subgroup and lane, and each subgroup's time.
const SUBGROUP_OF: u32 = TABLES;
const SUBGROUP_TIME: u32 = SUBGROUP_OF + MAX_RACE_INVOCATIONS;

pub(super) struct Clock {
    check: Check,
    barriers: Barriers,
    site_bits: u32,
    tick_bits: u32,
    /// Whether an atomic can release what came before it to another that acquires.
    has_handovers: bool,
    /// Whether the accesses that it orders may be made at the same moment.
    pub spans_threads: bool,
    /// In a stage with no workgroups, where the words start that all share in place of a workgroup's shadow.
    draw_shadow: Option<u32>,
    shadow_words: u32,
    /// Set when the rounds, or a round's ticks, have run out.
    overrun_word: u32,

    state: State,
    /// Present if there are subgroup barriers.
    meetings: Option<Meetings>,
    /// Present if some barrier orders only what a fence has released.
    fences: Option<Fences>,
}

/// An invocation's own variables.
struct State {
    /// Where its workgroup's shadow starts, or zero when the check is not running.
    shadow: Id,
    /// The round and the tick, in their places in a stamp.
    time: Id,
    /// The workgroup and the invocation, likewise.
    who: Id,
    /// What one tick adds to the time.
    tick: Id,
    /// The bits of a stamp that number the invocation.
    local_mask: Id,
    /// Whether it has passed a fence, which makes its next atomic a release.
    fenced: Id,
    /// Whether it has acquired what another invocation released.
    acquired: Id,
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
        let mut code = Emitter::new(&mut work.module);
        let invocations = work.facts.sides.map_or(u32::MAX, |[x, y, z, ..]| x.saturating_mul(y).saturating_mul(z));
        let fences = fence_bits.map(|_| Fences::new(&mut code, invocations.min(MAX_RACE_INVOCATIONS)));
        let shadow_words = match &fences {
            _ if has_ticks => SUBGROUP_TIME + MAX_RACE_INVOCATIONS,
            Some(fences) => TABLES + fences.words(),
            None if has_handovers && !is_draw => TABLES,
            None => 0,
        };
        let [shadow, time, who, tick, local_mask, fenced, acquired] = [(); 7].map(|()| code.private_word());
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
            meetings: has_ticks.then(|| Meetings::new(&mut code)),
            fences,
        }
    }

    /// Makes room in each workgroup's shadow, and gives where it starts.
    pub fn reserve(&mut self, words: u32) -> u32 {
        let start = self.shadow_words;
        self.shadow_words = start.saturating_add(words);
        start
    }

    fn is_for_storage(&self) -> bool {
        self.check == Check::StorageRace
    }

    pub fn start(&self, code: &mut Emitter, recorder: &mut Recorder, model: ExecutionModel) -> Result<()> {
        self.meetings.iter().for_each(|meetings| meetings.start(code));
        match self.draw_shadow {
            Some(words) => self.start_in_draw(code, recorder, model, words),
            None => self.start_in_workgroup(code, recorder),
        }
    }

    fn start_in_draw(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        model: ExecutionModel,
        words: u32,
    ) -> Result<()> {
        const ONLY_ROUND: u32 = 1 << 31;
        let State { shadow, time, who, tick, .. } = self.state;
        let room = recorder.input(code, Input::Shadow { check: self.check, words_per_workgroup: 0, stamp_bits: 0 })?;
        let (has_room, words) = (code.test_with(Op::INotEqual, room, 0), code.uint(words));
        // A vertex may be shaded twice, and does not race with itself. In other stages several invocations have one id.
        let number = if model != ExecutionModel::Vertex {
            let operands = [recorder.allocate(1), 1].map(|number| code.uint(number));
            recorder.atomic(code, Op::AtomicIAdd, operands[0], operands[1])
        } else {
            recorder.linear_index(code)?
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

    fn start_in_workgroup(&self, code: &mut Emitter, recorder: &mut Recorder) -> Result<()> {
        let State { shadow, time, who, tick, local_mask, .. } = self.state;
        // A round takes a bit at least.
        let stamp_bits = self.site_bits + self.tick_bits + 1;
        let all = recorder
            .input(code, Input::Shadow { check: self.check, words_per_workgroup: self.shadow_words, stamp_bits })?;
        let InWorkgroup { group, local } = recorder.workgroup(code)?;
        let one = code.uint(1);
        let own = code.step(all, group, self.shadow_words);
        let has_room = if self.is_for_storage() {
            code.test_with(Op::INotEqual, all, 0)
        } else {
            recorder.has_room_in(code, all)?
        };
        let own = code.value_or_zero(has_room, own)?;
        let local_bits = recorder.input(code, Input::LocalBits)?;
        let mut identity = local;
        let mut bits = local_bits;
        if self.is_for_storage() {
            let above = code.word(Op::ShiftLeftLogical, &[group, local_bits]);
            let group_bits = recorder.input(code, Input::WorkgroupBits)?;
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
    pub fn shadow(&self, code: &mut Emitter) -> Result<(Id, Id)> {
        let shadow = code.load(self.state.shadow)?;
        Ok((shadow, code.test_with(Op::INotEqual, shadow, 0)))
    }

    pub fn stamp(&self, code: &mut Emitter, site: u32) -> Result<Id> {
        let parts = [code.load(self.state.time)?, code.load(self.state.who)?];
        let both = code.word(Op::BitwiseOr, &parts);
        Ok(code.plus(both, site))
    }

    pub fn site_of(&self, code: &mut Emitter, stamp: Id) -> Id {
        code.word_with(Op::BitwiseAnd, stamp, (1 << self.site_bits) - 1)
    }

    pub fn has_subgroup_barriers(&self) -> bool {
        self.meetings.is_some()
    }

    /// As if it were from the start of its round.
    pub fn without_ticks(&self, code: &mut Emitter, stamp: Id) -> Result<Id> {
        let ends = [self.one_round(code)?, code.load(self.state.tick)?];
        let ticks = code.word(Op::ISub, &ends);
        let others = code.word(Op::Not, &[ticks]);
        Ok(code.word(Op::BitwiseAnd, &[stamp, others]))
    }

    /// With `lowest_first`, inverts the invocation's number, so that the greatest stamp of a round is the lowest invocation's.
    pub fn ranked(&self, code: &mut Emitter, stamp: Id, lowest_first: bool) -> Result<Id> {
        let local_mask = code.load(self.state.local_mask)?;
        Ok(if lowest_first { code.word(Op::BitwiseXor, &[stamp, local_mask]) } else { stamp })
    }

    /// Other invocations write stamps meanwhile, so a plain load would itself be a race.
    pub fn read(&self, code: &mut Emitter, recorder: &mut Recorder, word: Id) -> Id {
        recorder.read_atomically(code, word, self.scope())
    }

    pub fn write_if(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        condition: Id,
        word: Id,
        value: Id,
    ) -> Result<()> {
        code.when(condition, |code| {
            recorder.write_atomically(code, word, value, self.scope());
            Ok(())
        })
    }

    fn scope(&self) -> Scope {
        if self.is_for_storage() { Scope::Device } else { Scope::Workgroup }
    }

    fn one_round(&self, code: &mut Emitter) -> Result<Id> {
        let tick = code.load(self.state.tick)?;
        Ok(code.word_with(Op::ShiftLeftLogical, tick, self.tick_bits))
    }

    /// The time without its ticks.
    fn round(&self, code: &mut Emitter) -> Result<Id> {
        let time = code.load(self.state.time)?;
        self.round_of(code, time)
    }

    /// None if no barrier ends a round.
    pub fn round_number(&self, code: &mut Emitter) -> Result<Option<Id>> {
        if !self.barriers.any_orders(Scope::Workgroup) {
            return Ok(None);
        }
        let (time, one_round) = (code.load(self.state.time)?, self.one_round(code)?);
        // It is 0 where the check does not run.
        let divisor = code.at_least_one(one_round);
        Ok(Some(code.word(Op::UDiv, &[time, divisor])))
    }

    fn round_of(&self, code: &mut Emitter, stamp: Id) -> Result<Id> {
        let one_round = self.one_round(code)?;
        let below = code.word_with(Op::ISub, one_round, 1);
        let mask = code.word(Op::Not, &[below]);
        Ok(code.word(Op::BitwiseAnd, &[stamp, mask]))
    }

    fn relation(&self, code: &mut Emitter, old: Id, stamp: Id) -> Result<Relation> {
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
    fn relation_across_barriers(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        old: Id,
        stamp: Id,
    ) -> Result<Relation> {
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
        let reasons = [is_neighbour, fences.is_unreleased(code, recorder, &entry, (old, is_earlier))?];
        Ok(Relation { is_neighbour: code.any(&reasons), is_foreign })
    }

    fn fence_entry(&self, code: &mut Emitter, round: Id, invocation: Id) -> Result<Entry> {
        let ((shadow, _), one_round) = (self.shadow(code)?, self.one_round(code)?);
        let lowest_bit = code.word(Op::BitwiseAnd, &[round, one_round]);
        Ok(Entry {
            table: code.plus(shadow, TABLES),
            is_odd_round: code.test_with(Op::INotEqual, lowest_bit, 0),
            invocation,
        })
    }

    fn next_round(&self, code: &mut Emitter) -> Result<Id> {
        let parts = [self.round(code)?, self.one_round(code)?];
        Ok(code.word(Op::IAdd, &parts))
    }

    /// Whether `old` is from another workgroup than `stamp`.
    pub fn is_foreign(&self, code: &mut Emitter, old: Id, stamp: Id) -> Result<Id> {
        Ok(self.relation(code, old, stamp)?.is_foreign)
    }

    /// Whether `old` is from an earlier round. None if no such stamp of this workgroup can race.
    pub fn is_from_earlier_round(&self, code: &mut Emitter, old: Id) -> Result<Option<Id>> {
        let round = self.fences.as_ref().map(|_| self.round(code)).transpose()?;
        Ok(round.map(|round| code.test(Op::ULessThan, &[old, round])))
    }

    /// Whether `old` is from another time than `stamp`.
    fn is_stale(&self, code: &mut Emitter, old: Id, stamp: Id) -> Result<Id> {
        let tick = code.load(self.state.tick)?;
        let difference = code.word(Op::BitwiseXor, &[old, stamp]);
        Ok(code.test(Op::UGreaterThanEqual, &[difference, tick]))
    }

    /// Whether a pair of stamps would tell a later access more if it held `stamp`.
    pub fn adds_to(&self, code: &mut Emitter, pair: [Id; 2], stamp: Id) -> Result<Id> {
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
    pub fn outranks(&self, code: &mut Emitter, recorder: &mut Recorder, [old, kept]: [Id; 2], stamp: Id) -> Result<Id> {
        let Relation { is_neighbour, is_foreign } = self.relation_across_barriers(code, recorder, old, stamp)?;
        let kept_is_foreign = self.is_foreign(code, kept, stamp)?;
        let may_replace = code.test(Op::LogicalNot, &[kept_is_foreign]);
        let replaces = code.all(&[is_neighbour, may_replace]);
        Ok(code.any(&[is_foreign, replaces]))
    }

    pub fn races(&self, code: &mut Emitter, recorder: &mut Recorder, old: Id, stamp: Id) -> Result<Id> {
        let Relation { is_neighbour, is_foreign } = self.relation_across_barriers(code, recorder, old, stamp)?;
        let is_unordered = code.any(&[is_neighbour, is_foreign]);
        if self.meetings.is_none() && !self.has_handovers {
            return Ok(is_unordered);
        }
        let excuse = |code: &mut Emitter| {
            let mut excuses = Vec::new();
            if let Some(meetings) = &self.meetings {
                let tests = [
                    self.met_in_subgroup(code, recorder, meetings, [old, stamp])?,
                    code.test(Op::LogicalNot, &[is_foreign]),
                ];
                excuses.push(code.all(&tests));
            }
            if self.has_handovers {
                let acquired = code.load(self.state.acquired)?;
                let tests = [self.is_released(code, recorder, old)?, code.test_with(Op::INotEqual, acquired, 0)];
                excuses.push(code.all(&tests));
            }
            let is_excused = code.any(&excuses);
            Ok(Some(code.test(Op::LogicalNot, &[is_excused])))
        };
        Ok(code.if_else(is_unordered, excuse, |_| Ok(Some(is_unordered)))?.unwrap_or(is_unordered))
    }

    fn met_in_subgroup(
        &self,
        code: &mut Emitter,
        recorder: &mut Recorder,
        meetings: &Meetings,
        [old, stamp]: [Id; 2],
    ) -> Result<Id> {
        let (shadow, _) = self.shadow(code)?;
        let local_mask = code.load(self.state.local_mask)?;
        let time = code.load(self.state.time)?;
        let [theirs, own] = [old, stamp].map(|stamp| {
            let local = code.word(Op::BitwiseAnd, &[stamp, local_mask]);
            let local = code.word_with(Op::ShiftRightLogical, local, self.site_bits);
            let table = code.plus(shadow, SUBGROUP_OF);
            let word = code.step(table, local, 1);
            recorder.read_atomically(code, word, Scope::Device)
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
    fn next_tick(&self, code: &mut Emitter) -> Result<(Id, Id)> {
        let time = code.load(self.state.time)?;
        let tick = code.load(self.state.tick)?;
        let one_round = self.one_round(code)?;
        let next = code.word(Op::IAdd, &[time, tick]);
        let changed = code.word(Op::BitwiseXor, &[next, time]);
        let is_last = code.test(Op::UGreaterThanEqual, &[changed, one_round]);
        Ok((code.word(Op::Select, &[is_last, time, next]), is_last))
    }

    /// Whether the workgroup that left `old` has released it. A release of workgroup memory holds for one round.
    fn is_released(&self, code: &mut Emitter, recorder: &mut Recorder, old: Id) -> Result<Id> {
        let (mut shadow, _) = self.shadow(code)?;
        if self.is_for_storage() && self.draw_shadow.is_none() {
            let tick = code.load(self.state.tick)?;
            let below_time = code.word_with(Op::ISub, tick, 1);
            let who = code.word(Op::BitwiseAnd, &[old, below_time]);
            let local_bits = recorder.input(code, Input::LocalBits)?;
            let below_group = code.plus(local_bits, self.site_bits);
            let theirs = code.word(Op::ShiftRightLogical, &[who, below_group]);
            let own = recorder.workgroup(code)?.group;
            let distance = code.word(Op::ISub, &[theirs, own]);
            shadow = code.step(shadow, distance, self.shadow_words);
        }
        let word = code.plus(shadow, RELEASED);
        let released = recorder.read_atomically(code, word, Scope::Device);
        let round = self.round_of(code, old)?;
        Ok(code.test(Op::UGreaterThanEqual, &[released, round]))
    }

    /// What marks an atomic as seen. With a buffer that lasts, and in workgroup memory it holds for one round.
    fn token(&self, code: &mut Emitter) -> Result<Id> {
        if self.is_for_storage() { Ok(code.uint(1)) } else { self.round(code) }
    }

    /// Emits a call to `body`, which runs only while the check does and gets the workgroup's shadow.
    fn while_running(&self, code: &mut Emitter, body: impl FnOnce(&mut Emitter, Id) -> Result<()>) -> Result<()> {
        outline_effect(code, [], |code, _| {
            let (shadow, is_running) = self.shadow(code)?;
            code.when(is_running, |code| body(code, shadow))
        })
    }

    fn subgroup_time_word(code: &mut Emitter, recorder: &mut Recorder, shadow: Id) -> Result<Id> {
        let table = code.plus(shadow, SUBGROUP_TIME);
        let subgroup = recorder.subgroup(code)?;
        Ok(code.step(table, subgroup, 1))
    }

    fn follow_fences(&self, code: &mut Emitter, recorder: &mut Recorder, place: &Place, fences: &Fences) -> Result<()> {
        let (function, position) = (place.scope.id, place.position);
        if self.barriers.orders(function, position, Scope::Workgroup) {
            self.while_running(code, |code, _| {
                let (next_round, local) = (self.next_round(code)?, recorder.workgroup(code)?.local);
                if !self.barriers.is_conditional(function, position) {
                    fences.release_until(code, next_round);
                }
                let entry = self.fence_entry(code, next_round, local)?;
                fences.publish(code, recorder, &entry)
            })
        } else if self.barriers.releases(function, position) {
            self.while_running(code, |code, _| {
                // With no tick left, the rest of the round counts as released.
                let ((next, ran_out), next_round) = (self.next_tick(code)?, self.next_round(code)?);
                let until = code.word(Op::Select, &[ran_out, next_round, next]);
                fences.release_until(code, until);
                code.effect(Op::Store, &[self.state.time, next]);
                code.when(ran_out, |code| recorder.set_flag(code, self.overrun_word))
            })
        } else {
            Ok(())
        }
    }

    /// Emits what has to precede the instruction at `place`.
    pub fn before(&self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<()> {
        let inst = place.inst;
        let for_want_of_a_fence = self.barriers.is_conditional(place.scope.id, place.position).then_some(match self.fences {
            Some(_) => "of several invocations that use one value before this barrier, only two are held to passing a fence",
            None => "a fence is taken to lie between each access and this barrier",
        });
        for reason in self.barriers.gap_at(place.scope.id, place.position).into_iter().chain(for_want_of_a_fence) {
            recorder.add_unchecked(self.check, place, reason);
        }
        self.fences.iter().try_for_each(|fences| self.follow_fences(code, recorder, place, fences))?;
        if self.barriers.orders(place.scope.id, place.position, Scope::Subgroup) {
            // Not all of a subgroup need come to each barrier, so those that do take the latest time.
            self.while_running(code, |code, shadow| {
                let local = recorder.workgroup(code)?.local;
                let subgroup = recorder.subgroup(code)?;
                let table = code.plus(shadow, SUBGROUP_OF);
                let word = code.step(table, local, 1);
                let (number, lane) = (code.plus(subgroup, 1), recorder.identity.lane(code)?);
                let mark = code.step(lane, number, 1 << LANE_BITS);
                recorder.write_atomically(code, word, mark, Scope::Device);
                let word = Self::subgroup_time_word(code, recorder, shadow)?;
                let (next, ran_out) = self.next_tick(code)?;
                code.when(ran_out, |code| recorder.set_flag(code, self.overrun_word))?;
                recorder.update(code, Op::AtomicUMax, word, next)
            })?;
        }
        if !(self.has_handovers && inst.is_atomic()) {
            return Ok(());
        }
        let own = semantics(code.module, inst);
        // One whose result is dropped, such as a counter's, learns nothing of other invocations.
        let is_read = inst.result_id.is_some_and(|result| !place.scope.users(code.module, result).is_empty());
        if is_read {
            recorder.add_unchecked(
                self.check,
                place,
                "an acquire is taken to pair with any release, even on another atomic",
            );
        }
        self.while_running(code, |code, shadow| {
            if is_read {
                let word = code.plus(shadow, SAW_ATOMIC);
                let token = self.token(code)?;
                recorder.write_atomically(code, word, token, Scope::Device);
            }
            let word = code.plus(shadow, RELEASED);
            let round = self.round(code)?;
            let fenced = code.load(self.state.fenced)?;
            let releases = own.intersects(self.barriers.memory) && own.intersects(BOTH_WAYS | MemorySemantics::RELEASE);
            let releases = if releases { code.module.boolean(true) } else { code.test_with(Op::INotEqual, fenced, 0) };
            code.when(releases, |code| recorder.update(code, Op::AtomicUMax, word, round))?;
            // The shader's own fence may have come before these notes, and would not release them.
            recorder.fence(code);
            Ok(())
        })
    }

    /// Emits the instruction at `place` and what has to follow it, if anything has.
    pub fn after(&self, code: &mut Emitter, recorder: &mut Recorder, place: &Place) -> Result<Progress> {
        let inst = place.inst;
        let own = semantics(code.module, inst);
        let [ends_round, ticks] = [Scope::Workgroup, Scope::Subgroup]
            .map(|scope| self.barriers.orders(place.scope.id, place.position, scope));
        let hands_over = self.has_handovers && (own.intersects(self.barriers.memory) || ends_round);
        let acquires = hands_over && inst.is_atomic() && own.intersects(BOTH_WAYS | MemorySemantics::ACQUIRE);
        let fences = hands_over && (inst.op() == Op::MemoryBarrier || (self.is_for_storage() && ends_round));
        if !(ends_round || ticks || acquires || fences) {
            return Ok(Progress::Unchanged);
        }
        code.push(inst.clone());
        let State { time, fenced, acquired, .. } = self.state;
        self.while_running(code, |code, shadow| {
            let one = code.uint(1);
            if acquires {
                code.effect(Op::Store, &[acquired, one]);
            }
            if fences {
                let word = code.plus(shadow, SAW_ATOMIC);
                let token = self.token(code)?;
                let before = code.load(acquired)?;
                let seen = recorder.read_atomically(code, word, Scope::Device);
                let follows_atomic = code.test(Op::IEqual, &[seen, token]);
                let now = code.word(Op::Select, &[follows_atomic, one, before]);
                code.effect(Op::Store, &[acquired, now]);
                code.effect(Op::Store, &[fenced, one]);
            }
            if let Some(meetings) = self.meetings.as_ref().filter(|_| ticks) {
                let word = Self::subgroup_time_word(code, recorder, shadow)?;
                let latest = recorder.read_atomically(code, word, Scope::Device);
                code.effect(Op::Store, &[time, latest]);
                meetings.meet(code, latest)?;
            }
            if ends_round { self.end_round(code, recorder) } else { Ok(()) }
        })?;
        Ok(Progress::Changed)
    }

    fn end_round(&self, code: &mut Emitter, recorder: &mut Recorder) -> Result<()> {
        let State { shadow, time, fenced, acquired, .. } = self.state;
        let (next, zero) = (self.next_round(code)?, code.uint(0));
        code.effect(Op::Store, &[time, next]);
        if self.fences.is_some() {
            recorder.fence(code);
        }
        if !self.is_for_storage() {
            [fenced, acquired].into_iter().for_each(|variable| code.effect(Op::Store, &[variable, zero]));
        }
        self.meetings.iter().try_for_each(|meetings| meetings.forget(code))?;
        // Starting over would make old stamps look new.
        let ran_out = code.test_with(Op::IEqual, next, 0);
        code.when(ran_out, |code| {
            code.effect(Op::Store, &[shadow, zero]);
            recorder.set_flag(code, self.overrun_word)
        })
    }
}
