//! Ctrl-C. Workers are out of the terminal's reach, so the parent notices it and ends them.

use std::sync::atomic::{AtomicBool, Ordering};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C, or a request to terminate, sets the flag and calls `then`.
pub fn watch(then: impl Fn() + Send + 'static) {
    let handler = move || {
        INTERRUPTED.store(true, Ordering::Relaxed);
        then();
    };
    // Without a handler the process just ends, and its workers follow.
    crate::system::respecting_nohup(|| _ = ctrlc::set_handler(handler));
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}
