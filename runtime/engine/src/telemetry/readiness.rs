//! Why a replica is not ready. It also controls the flow of work: a worker opens no consumer while its queue is blocked.

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Readiness(watch::Sender<State>);

#[derive(Default)]
struct State {
    /// The parts that are not running, such as a queue that is not being consumed.
    down: BTreeSet<String>,
    /// How many tasks are blocked, by the part that they belong to and their reason.
    blocked: BTreeMap<(String, String), usize>,
}

/// A task keeps this while it is blocked, and the replica is not ready until it is dropped.
pub(crate) struct Blocked {
    state: watch::Sender<State>,
    key: (String, String),
}

impl Readiness {
    pub(crate) fn set_up(&self, part: &str) {
        self.0.send_if_modified(|state| state.down.remove(part));
    }

    pub(crate) fn set_down(&self, part: &str) {
        self.0.send_if_modified(|state| state.down.insert(part.to_owned()));
    }

    pub(crate) fn is_up(&self, part: &str) -> bool {
        !self.0.borrow().down.contains(part)
    }

    /// A reason is logged once, however many tasks are blocked by it.
    pub(crate) fn block(&self, part: &str, reason: String) -> Blocked {
        let key = (part.to_owned(), reason);
        self.0.send_modify(|state| {
            let tasks = state.blocked.entry(key.clone()).or_default();
            *tasks += 1;
            if *tasks == 1 {
                tracing::error!(part, reason = key.1, "work waits until this is mended");
            }
        });
        Blocked { state: self.0.clone(), key }
    }

    /// Empty if the replica is ready.
    pub(crate) fn reasons(&self) -> Vec<String> {
        let state = self.0.borrow();
        let blocked = state.blocked.keys().map(|(part, reason)| format!("{part} ({reason})"));
        state.down.iter().cloned().chain(blocked).collect()
    }

    pub(crate) async fn until_ready(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.down.is_empty() && state.blocked.is_empty()).await;
    }

    pub(crate) async fn until_unblocked(&self, part: &str) {
        let _ = self.0.subscribe().wait_for(|state| state.blocked.keys().all(|(other, _)| other != part)).await;
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        self.state.send_modify(|state| match state.blocked.get_mut(&self.key) {
            Some(tasks @ 2..) => *tasks -= 1,
            _ => drop(state.blocked.remove(&self.key)),
        });
    }
}
