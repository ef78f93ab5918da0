//! The code around barriers, fences and atomics, which advances the clock and notes what has been released and acquired.

use super::barriers::{BOTH_WAYS, semantics};
use super::clock::{Clock, LANE_BITS, RELEASED, SAW_ATOMIC, SUBGROUP_OF, SUBGROUP_TIME, State};
use super::fences::Fences;
use crate::analysis::Place;
use crate::ir::Id;
use crate::ir::spirv::{MemorySemantics, Op, Scope};
use crate::model::Result;
use crate::record::Builder;
use crate::rewrite::{Progress, outline_effect};

impl Clock {
    /// What marks an atomic as seen. With a buffer that lasts, and in workgroup memory it holds for one round.
    fn token(&self, code: &mut Builder) -> Result<Id> {
        if self.is_for_storage() { Ok(code.uint(1)) } else { self.round(code) }
    }

    /// Emits a call to `body`, which runs only while the check does and gets the workgroup's shadow.
    fn while_running(&self, code: &mut Builder, body: impl FnOnce(&mut Builder, Id) -> Result<()>) -> Result<()> {
        outline_effect(code, [], |code, _| {
            let (shadow, is_running) = self.shadow(code)?;
            code.when(is_running, |code| body(code, shadow))
        })
    }

    fn subgroup_time_word(code: &mut Builder, shadow: Id) -> Result<Id> {
        let table = code.plus(shadow, SUBGROUP_TIME);
        let subgroup = code.subgroup()?;
        Ok(code.step(table, subgroup, 1))
    }

    fn follow_fences(&self, code: &mut Builder, place: &Place, fences: &Fences) -> Result<()> {
        let (function, position) = (place.scope.id, place.position);
        if self.barriers.orders(function, position, Scope::Workgroup) {
            self.while_running(code, |code, _| {
                let (next_round, local) = (self.next_round(code)?, code.workgroup()?.local);
                if !self.barriers.is_conditional(function, position) {
                    fences.release_until(code, next_round);
                }
                let entry = self.fence_entry(code, next_round, local)?;
                fences.publish(code, &entry)
            })
        } else if self.barriers.releases(function, position) {
            self.while_running(code, |code, _| {
                // With no tick left, the rest of the round counts as released.
                let ((next, ran_out), next_round) = (self.next_tick(code)?, self.next_round(code)?);
                let until = code.word(Op::Select, &[ran_out, next_round, next]);
                fences.release_until(code, until);
                code.effect(Op::Store, &[self.state.time, next]);
                code.when(ran_out, |code| code.set_flag(self.overrun_word))
            })
        } else {
            Ok(())
        }
    }

    /// Emits what has to precede the instruction at `place`.
    pub fn before(&self, code: &mut Builder, place: &Place) -> Result<()> {
        let inst = place.inst;
        let for_want_of_a_fence = self.barriers.is_conditional(place.scope.id, place.position).then_some(match self.fences {
            Some(_) => "of several invocations that use one value before this barrier, only two are held to passing a fence",
            None => "a fence is taken to lie between each access and this barrier",
        });
        for reason in self.barriers.gap_at(place.scope.id, place.position).into_iter().chain(for_want_of_a_fence) {
            code.recorder.add_unchecked(self.check, place, reason);
        }
        self.fences.iter().try_for_each(|fences| self.follow_fences(code, place, fences))?;
        if self.barriers.orders(place.scope.id, place.position, Scope::Subgroup) {
            // Not all of a subgroup need come to each barrier, so those that do take the latest time.
            self.while_running(code, |code, shadow| {
                let local = code.workgroup()?.local;
                let subgroup = code.subgroup()?;
                let table = code.plus(shadow, SUBGROUP_OF);
                let word = code.step(table, local, 1);
                let (number, lane) = (code.plus(subgroup, 1), code.lane()?);
                let mark = code.step(lane, number, 1 << LANE_BITS);
                code.write_record_atomically(word, mark, Scope::Device);
                let word = Self::subgroup_time_word(code, shadow)?;
                let (next, ran_out) = self.next_tick(code)?;
                code.when(ran_out, |code| code.set_flag(self.overrun_word))?;
                code.update_record(Op::AtomicUMax, word, next)
            })?;
        }
        if !(self.has_handovers && inst.is_atomic()) {
            return Ok(());
        }
        let own = semantics(code.module, inst);
        // One whose result is dropped, such as a counter's, learns nothing of other invocations.
        let is_read = inst.result_id.is_some_and(|result| !place.scope.users(code.module, result).is_empty());
        if is_read {
            code.recorder.add_unchecked(
                self.check,
                place,
                "an acquire is taken to pair with any release, even on another atomic",
            );
        }
        self.while_running(code, |code, shadow| {
            if is_read {
                let word = code.plus(shadow, SAW_ATOMIC);
                let token = self.token(code)?;
                code.write_record_atomically(word, token, Scope::Device);
            }
            let word = code.plus(shadow, RELEASED);
            let round = self.round(code)?;
            let fenced = code.load(self.state.fenced)?;
            let releases = own.intersects(self.barriers.memory) && own.intersects(BOTH_WAYS | MemorySemantics::RELEASE);
            let releases = if releases { code.module.boolean(true) } else { code.test_with(Op::INotEqual, fenced, 0) };
            code.when(releases, |code| code.update_record(Op::AtomicUMax, word, round))?;
            // The shader's own fence may have come before these notes, and would not release them.
            code.record_fence();
            Ok(())
        })
    }

    /// Emits the instruction at `place` and what has to follow it, if anything has.
    pub fn after(&self, code: &mut Builder, place: &Place) -> Result<Progress> {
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
                let seen = code.read_record_atomically(word, Scope::Device);
                let follows_atomic = code.test(Op::IEqual, &[seen, token]);
                let now = code.word(Op::Select, &[follows_atomic, one, before]);
                code.effect(Op::Store, &[acquired, now]);
                code.effect(Op::Store, &[fenced, one]);
            }
            if let Some(meetings) = self.meetings.as_ref().filter(|_| ticks) {
                let word = Self::subgroup_time_word(code, shadow)?;
                let latest = code.read_record_atomically(word, Scope::Device);
                code.effect(Op::Store, &[time, latest]);
                meetings.meet(code, latest)?;
            }
            if ends_round { self.end_round(code) } else { Ok(()) }
        })?;
        Ok(Progress::Changed)
    }

    fn end_round(&self, code: &mut Builder) -> Result<()> {
        let State { shadow, time, fenced, acquired, .. } = self.state;
        let (next, zero) = (self.next_round(code)?, code.uint(0));
        code.effect(Op::Store, &[time, next]);
        if self.fences.is_some() {
            code.record_fence();
        }
        if !self.is_for_storage() {
            [fenced, acquired].into_iter().for_each(|variable| code.effect(Op::Store, &[variable, zero]));
        }
        self.meetings.iter().try_for_each(|meetings| meetings.forget(code))?;
        // Starting over would make old stamps look new.
        let ran_out = code.test_with(Op::IEqual, next, 0);
        code.when(ran_out, |code| {
            code.effect(Op::Store, &[shadow, zero]);
            code.set_flag(self.overrun_word)
        })
    }
}
