//! Why reducing ends before nothing more can be removed.

use crate::interrupt::{is_interrupted, was_signalled};

pub enum Halt {
    OutOfTime,
    Interrupted,
    Error(String),
}

impl From<String> for Halt {
    fn from(message: String) -> Self {
        require_time().err().unwrap_or(Self::Error(message))
    }
}

pub(super) fn require_time() -> Result<(), Halt> {
    match () {
        () if was_signalled() => Err(Halt::Interrupted),
        () if is_interrupted() => Err(Halt::OutOfTime),
        () => Ok(()),
    }
}
