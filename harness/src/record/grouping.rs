//! Which of the captured operations go together in one case.

use shadecheck_layer::spool::{Capture, Operation, State};
use shadecheck_runner::RecordedSpan;

#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    /// A case for each draw or dispatch.
    Single,
    /// One for all that follow one another.
    Chain,
    Frame(u64),
}

/// What one case is made of.
pub struct Group {
    pub spans: Vec<RecordedSpan>,
    pub adapter: String,
    /// Whether its expectations, which come from a replay, are known to differ from what the program got.
    pub is_unfaithful: bool,
}

impl Grouping {
    pub fn joins(self, one: &Capture, next: &Capture) -> bool {
        match self {
            Self::Single => false,
            Self::Chain => one.adapter == next.adapter && [one.state, next.state] == [State::Finished; 2],
            Self::Frame(_) => one.adapter == next.adapter,
        }
    }
}

impl Group {
    pub fn chosen(&self) -> impl DoubleEndedIterator<Item = &Operation> + Clone {
        self.spans.iter().flat_map(|span| &span.operations).filter(|operation| operation.is_chosen)
    }

    /// That of the first span that did not finish, if there is one.
    pub fn state(&self) -> State {
        self.spans.iter().map(|span| span.state).find(|&state| state != State::Finished).unwrap_or(State::Finished)
    }

    /// What its file is to be called.
    pub fn name(&self, grouping: Grouping) -> String {
        let name = match (grouping, &self.chosen().collect::<Vec<_>>()[..]) {
            (Grouping::Frame(number), _) => format!("frame-{number}"),
            (_, [only]) => only.name.clone(),
            _ => "chain".to_owned(),
        };
        if self.state() == State::Finished { name } else { name + "-in-flight" }
    }

    pub fn about(&self, grouping: Grouping, program: &str) -> String {
        let positions: Vec<u64> = self.chosen().filter_map(|operation| operation.position).collect();
        let what = match (grouping, self.chosen().next(), &positions[..]) {
            (Grouping::Frame(number), ..) => format!("Frame {number}"),
            (_, Some(only), [position]) => format!("`{}`, at position {position}", only.name),
            (.., [first, .., last]) => {
                format!("{} draws and dispatches, from position {first} to {last},", positions.len())
            }
            _ => "Work".to_owned(),
        };
        let ending = match self.state() {
            State::Finished => "",
            State::InFlight => ", which had not ended when the program did",
            State::InFlightUntaken => {
                ", which had not ended when the program did. Its buffers are as they were found then, or else zeros, as its images are"
            }
        };
        format!("{what} of {program} on {}{ending}", self.adapter)
    }
}
