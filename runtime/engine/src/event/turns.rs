//! Deliveries of one event take turns at one subscription, within a process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;

use crate::mutex::locked;
use crate::ports::ReceiptKey;

#[derive(Default)]
pub(super) struct Turns {
    lines: Mutex<HashMap<ReceiptKey, Line>>,
}

#[derive(Default)]
struct Line {
    lock: Arc<tokio::sync::Mutex<()>>,
    /// How many deliveries hold the lock or wait for it.
    length: usize,
}

/// Dropping it lets the next delivery go.
pub(super) struct Turn<'a> {
    turns: &'a Turns,
    key: ReceiptKey,
    _lock: Option<OwnedMutexGuard<()>>,
}

impl Turns {
    pub(super) async fn take(&self, key: ReceiptKey) -> Turn<'_> {
        let lock = {
            let mut lines = locked(&self.lines);
            let line = lines.entry(key.clone()).or_default();
            line.length += 1;
            Arc::clone(&line.lock)
        };
        // The turn is made before the wait, so that a wait which is cancelled leaves the line too.
        let mut turn = Turn { turns: self, key, _lock: None };
        turn._lock = Some(lock.lock_owned().await);
        turn
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut lines = locked(&self.turns.lines);
        match lines.get_mut(&self.key) {
            Some(line) if line.length > 1 => line.length -= 1,
            _ => drop(lines.remove(&self.key)),
        }
    }
}
