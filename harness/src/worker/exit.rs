//! How a worker's process ended.

use std::fmt;
use std::process::ExitStatus;

/// Absent if the system would not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub Option<ExitStatus>);

impl Exit {
    /// Whether it was ended from outside, which says nothing of the driver.
    pub fn was_killed(self) -> bool {
        self.0.is_some_and(crate::system::was_killed)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(status) => status.fmt(f),
            None => f.write_str("no status"),
        }
    }
}

/// Why a worker gave no answer. It is of no further use.
#[derive(Debug)]
pub enum Ending {
    Died { exit: Exit, output: String },
    TimedOut { after: std::time::Duration, output: String },
    OutOfMemory { limit_mib: u32, output: String },
    Interrupted,
}

/// Why there is no worker with an open device.
#[derive(Debug)]
pub enum NotStarted {
    /// The process could not start, or no adapter would do.
    Refused(String),
    Ended(Ending),
}

impl NotStarted {
    pub fn was_killed(&self) -> bool {
        matches!(self, Self::Ended(Ending::Died { exit, .. }) if exit.was_killed())
    }
}

impl From<NotStarted> for String {
    fn from(cause: NotStarted) -> Self {
        let message = match cause {
            NotStarted::Refused(message) => message,
            NotStarted::Ended(Ending::Died { exit, .. }) if exit.was_killed() => {
                format!("a worker was killed as it started ({exit})")
            }
            NotStarted::Ended(Ending::Died { exit, output }) => {
                format!("the driver crashed while it was being loaded ({exit})\n{output}")
            }
            NotStarted::Ended(Ending::TimedOut { after, output }) => {
                format!("the driver did not load in {} s\n{output}", after.as_secs())
            }
            NotStarted::Ended(Ending::OutOfMemory { limit_mib, output }) => {
                format!("the driver took over {limit_mib} MiB as it was loaded\n{output}")
            }
            NotStarted::Ended(Ending::Interrupted) => "interrupted".to_owned(),
        };
        message.trim_end().to_owned()
    }
}
