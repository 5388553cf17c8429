//! Messages for one key take turns within a process, so that they do not race each other in the database.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;

use crate::manifest::Name;
use crate::mutex::locked;

/// A collection and an aggregate's id, or a subscription and an event's id.
type TurnKey = (Name, String);

pub(crate) struct Turns {
    lines: Mutex<HashMap<TurnKey, Line>>,
    longest_line: usize,
}

#[derive(Default)]
struct Line {
    lock: Arc<tokio::sync::Mutex<()>>,
    /// How many messages hold the lock or wait for it.
    length: usize,
}

/// Dropping it lets the next message go.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    key: TurnKey,
    _lock: Option<OwnedMutexGuard<()>>,
}

impl Turns {
    pub(crate) fn new(longest_line: usize) -> Self {
        Self { lines: Mutex::default(), longest_line: longest_line.max(1) }
    }

    /// Waits for the turn. `None` if the line is too long already, since it would leave no room for other keys.
    pub(crate) async fn take(&self, name: Name, id: &str) -> Option<Turn<'_>> {
        let key = (name, id.to_owned());
        let lock = {
            let mut lines = locked(&self.lines);
            let line = lines.entry(key.clone()).or_default();
            if line.length >= self.longest_line {
                return None;
            }
            line.length += 1;
            Arc::clone(&line.lock)
        };
        // The turn is made before the wait, so that a wait which is cancelled leaves the line too.
        let mut turn = Turn { turns: self, key, _lock: None };
        turn._lock = Some(lock.lock_owned().await);
        Some(turn)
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
