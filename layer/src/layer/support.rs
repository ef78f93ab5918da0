//! What every part of the layer uses.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Why a draw or a dispatch cannot be taken.
pub(crate) type Refusal = String;

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
