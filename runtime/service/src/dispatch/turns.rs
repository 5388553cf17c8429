//! Commands for one aggregate take turns within a process, so that they do not race each other.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;

use crate::locked;

type Key = (&'static str, String);
/// The lock, and how many hold it or wait for it.
type Queue = (Arc<tokio::sync::Mutex<()>>, usize);

pub(super) struct Turns {
    queues: Mutex<HashMap<Key, Queue>>,
    longest: usize,
}

pub(super) struct Turn<'a> {
    turns: &'a Turns,
    key: Key,
    _held: Option<OwnedMutexGuard<()>>,
}

impl Turns {
    pub(super) fn new(longest: usize) -> Self {
        Self { queues: Mutex::default(), longest }
    }

    /// `None` if too many are waiting already. They would leave no room for other aggregates.
    pub(super) async fn take(&self, name: &'static str, id: &str) -> Option<Turn<'_>> {
        let key = (name, id.to_owned());
        let lock = {
            let mut queues = locked(&self.queues);
            let (lock, length) = queues.entry(key.clone()).or_default();
            if *length >= self.longest.max(1) {
                return None;
            }
            *length += 1;
            Arc::clone(lock)
        };
        let mut turn = Turn { turns: self, key, _held: None };
        turn._held = Some(lock.lock_owned().await);
        Some(turn)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut queues = locked(&self.turns.queues);
        match queues.get_mut(&self.key) {
            Some((_, length @ 2..)) => *length -= 1,
            _ => drop(queues.remove(&self.key)),
        }
    }
}
