//! Ctrl-C. Workers are out of the terminal's reach, so the parent notices it and ends them.

use std::sync::atomic::{AtomicBool, Ordering};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C, or a request to terminate, sets the flag and calls `then`.
pub fn watch(then: impl Fn() + Send + 'static) {
    // Without a handler the process just ends, and its workers follow.
    _ = ctrlc::set_handler(move || {
        INTERRUPTED.store(true, Ordering::Relaxed);
        then();
    });
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}
