//! Why reducing, or one try, ends early.

use std::time::Duration;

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

/// After which a smaller input is taken to hang, if the original took `original`.
pub(super) fn time_for_a_try(original: Duration) -> Duration {
    (10 * original).max(Duration::from_secs(5))
}
