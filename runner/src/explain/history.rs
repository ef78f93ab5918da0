//! One run through a case's steps, each of which may be on either side. Steps are counted from 1.

use super::parts::Value;
use super::protocol::State;
use super::side::{Side, SideFailure};
use crate::base::Failure;

#[derive(Clone)]
pub(super) struct History<'a> {
    /// One for each step that has run.
    sides: Vec<&'a Side<'a>>,
    /// The first is that before any step.
    pub states: Vec<State>,
}

impl<'a> History<'a> {
    /// For each side, its own run as far as the step `last`.
    pub fn of_each(sides: &'a [Side<'a>], last: usize) -> Result<Vec<Self>, SideFailure> {
        let mut histories = vec![Self { sides: Vec::new(), states: vec![State::default()] }; sides.len()];
        for step in 1..=last {
            let starts: Vec<_> = sides.iter().zip(&histories).map(|(side, own)| (side, own.before(step))).collect();
            let states = Side::advance_each(&starts)?;
            for ((history, side), state) in histories.iter_mut().zip(sides).zip(states) {
                history.sides.push(side);
                history.states.push(state);
            }
        }
        Ok(histories)
    }

    /// The same as far as the step `kept`, and from there on a run on `side` as far as `last`.
    pub fn continued(&self, kept: usize, side: &'a Side<'a>, last: usize) -> Result<Self, SideFailure> {
        let mut history = Self { sides: self.sides[..kept].to_vec(), states: self.states[..=kept].to_vec() };
        for step in kept + 1..=last {
            let next = Side::advance_each(&[(side, history.before(step))])?;
            history.sides.push(side);
            history.states.extend(next);
        }
        Ok(history)
    }

    pub fn side(&self, step: usize) -> &'a Side<'a> {
        self.sides[step - 1]
    }

    pub fn before(&self, step: usize) -> &State {
        &self.states[step - 1]
    }

    /// What `value` is after `steps_run` steps.
    pub fn read(&self, value: Value, steps_run: usize) -> Result<u64, Failure> {
        self.sides[0].planned.read(&self.states[steps_run], value)
    }
}

/// What `value` is after `steps_run` steps in the first history and in the last, which may be the same one.
pub(super) fn read_pair(histories: &[History], value: Value, steps_run: usize) -> Result<[u64; 2], Failure> {
    Ok([histories[0].read(value, steps_run)?, histories[histories.len() - 1].read(value, steps_run)?])
}
