//! Watching and signalling the processes that a test has started.

use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::support::Ended;

/// The limit only keeps a broken build from hanging the tests.
#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(name: &str, id: &str) -> bool {
    Ended::of(Command::new("sh").args(["-c", "kill -s \"$0\" \"$1\"", name, id])).code == Some(0)
}

/// In a container nothing may reap an orphan, so one that is only a zombie has ended.
pub fn has_ended(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).map_or_else(|_| !signal("0", id), |stat| stat.contains(") Z "))
}

/// Ends the run if a test fails before it does.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
