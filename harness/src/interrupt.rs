//! Ctrl-C, and the end of a budget of time. Workers are out of the terminal's reach, so the parent notices either and ends them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

static SIGNALLED: AtomicBool = AtomicBool::new(false);
static DEADLINE: Mutex<Option<Instant>> = Mutex::new(None);

/// From now on Ctrl-C, or a request to terminate, sets the flag and calls `then`.
pub fn watch(then: impl Fn() + Send + 'static) {
    let handler = move || {
        SIGNALLED.store(true, Ordering::Relaxed);
        then();
    };
    // Without a handler the process just ends, and its workers follow.
    crate::system::respecting_nohup(|| _ = ctrlc::set_handler(handler));
}

/// Does `work`, which is interrupted at `deadline`. That takes the place of any other until then.
pub fn until<T>(deadline: Instant, work: impl FnOnce() -> T) -> T {
    let set = |deadline| std::mem::replace(&mut *DEADLINE.lock().unwrap_or_else(PoisonError::into_inner), deadline);
    let earlier = set(Some(deadline));
    let result = work();
    set(earlier);
    result
}

pub fn was_signalled() -> bool {
    SIGNALLED.load(Ordering::Relaxed)
}

pub fn is_interrupted() -> bool {
    was_signalled() || DEADLINE.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|it| Instant::now() >= it)
}
