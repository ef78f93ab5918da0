//! One side, as the parent sees it.

use std::cell::RefCell;
use std::collections::HashMap;

use shadecheck_instrument::AddressedBuffer;

use super::planned::Planned;
use super::protocol::{Answer, Link, Order, State, Task};
use crate::base::Failure;

pub(super) struct Side<'a> {
    pub planned: &'a Planned<'a>,
    pub is_good: bool,
    /// As its worker has last told them.
    pub addressed: RefCell<Vec<AddressedBuffer>>,
    link: &'a dyn Link,
    /// What a step has made of each state.
    successors: RefCell<HashMap<State, State>>,
}

/// A failure of one side's worker.
pub(super) struct SideFailure {
    pub is_of_good_side: bool,
    pub failure: Box<Failure>,
}

impl<'a> Side<'a> {
    pub fn new(planned: &'a Planned<'a>, link: &'a dyn Link, is_good: bool, addressed: Vec<AddressedBuffer>) -> Self {
        Self { planned, is_good, addressed: addressed.into(), link, successors: RefCell::default() }
    }

    fn receive(&self) -> Result<Answer, SideFailure> {
        let answer = self.link.receive().and_then(|reply| reply.0);
        let answer =
            answer.map_err(|failure| SideFailure { is_of_good_side: self.is_good, failure: failure.into() })?;
        self.addressed.borrow_mut().clone_from(&answer.addressed);
        Ok(answer)
    }

    /// Two different sides work at the same time.
    pub fn ask_each(tasks: Vec<(&Self, Task)>) -> Result<Vec<Answer>, SideFailure> {
        let (mut busy, mut answers): (Vec<&Self>, _) = (Vec::new(), Vec::new());
        for (side, task) in tasks {
            if busy.iter().any(|other| other.is_good == side.is_good) {
                answers.extend(busy.drain(..).map(Self::receive));
            }
            side.link.send(Order(task));
            busy.push(side);
        }
        answers.extend(busy.into_iter().map(Self::receive));
        answers.into_iter().collect()
    }

    /// What the next step makes of each state on its side. Each is run only once.
    pub fn advance_each(starts: &[(&Self, &State)]) -> Result<Vec<State>, SideFailure> {
        let new: Vec<_> = starts.iter().filter(|(side, state)| !side.successors.borrow().contains_key(state)).collect();
        let answers = Self::ask_each(new.iter().map(|&&(side, state)| (side, Task::Run(state.clone()))).collect())?;
        for (&(side, state), answer) in new.into_iter().zip(answers) {
            side.successors.borrow_mut().insert(state.clone(), answer.state);
        }
        Ok(starts.iter().map(|(side, state)| side.successors.borrow()[state].clone()).collect())
    }

    /// Runs the next step once more, to see whether it gives the same.
    pub fn repeat(&self, state: &State) -> Result<State, SideFailure> {
        self.link.send(Order(Task::Run(state.clone())));
        Ok(self.receive()?.state)
    }
}

impl From<SideFailure> for Failure {
    fn from(of_side: SideFailure) -> Self {
        *of_side.failure
    }
}
