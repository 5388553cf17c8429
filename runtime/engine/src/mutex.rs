//! Locking a mutex without a way to panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock is held while a handler runs, so a poisoned one still guards whole data.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
