//! What a replica is still waiting for.

use std::collections::BTreeMap;

use tokio::sync::watch;

/// How many tasks wait, by the part that is not ready and the reason.
type Waiting = BTreeMap<(String, String), usize>;

#[derive(Default)]
pub(crate) struct Readiness(watch::Sender<Waiting>);

/// The replica is not ready while this is kept.
pub(crate) struct NotReady {
    waiting: watch::Sender<Waiting>,
    key: (String, String),
}

impl Readiness {
    pub(crate) fn set(&self, part: &str, is_ready: bool) {
        let key = (part.to_owned(), String::new());
        self.0.send_if_modified(|waiting| match is_ready {
            true => waiting.remove(&key).is_some(),
            false => waiting.insert(key, 1).is_none(),
        });
    }

    /// What [`Readiness::set`] last said of `part`.
    pub(crate) fn is_set(&self, part: &str) -> bool {
        !self.0.borrow().contains_key(&(part.to_owned(), String::new()))
    }

    /// A reason is logged once, however many messages wait for it.
    pub(crate) fn not_ready(&self, part: &str, reason: String) -> NotReady {
        let key = (part.to_owned(), reason);
        self.0.send_modify(|waiting| {
            let tasks = waiting.entry(key.clone()).or_default();
            *tasks += 1;
            if *tasks == 1 {
                tracing::error!(part, reason = key.1, "work waits until this is mended");
            }
        });
        NotReady { waiting: self.0.clone(), key }
    }

    pub(crate) fn waiting_for(&self) -> Vec<String> {
        let describe = |(part, reason): &(String, String)| match reason.is_empty() {
            true => part.clone(),
            false => format!("{part} ({reason})"),
        };
        self.0.borrow().keys().map(describe).collect()
    }

    pub(crate) async fn until_ready(&self) {
        let _ = self.0.subscribe().wait_for(Waiting::is_empty).await;
    }

    /// Waits until no task keeps a [`NotReady`] for `part`.
    pub(crate) async fn until_mended(&self, part: &str) {
        let is_mended = |waiting: &Waiting| waiting.keys().all(|(other, reason)| other != part || reason.is_empty());
        let _ = self.0.subscribe().wait_for(is_mended).await;
    }
}

impl Drop for NotReady {
    fn drop(&mut self) {
        self.waiting.send_modify(|waiting| match waiting.get_mut(&self.key) {
            Some(tasks @ 2..) => *tasks -= 1,
            _ => drop(waiting.remove(&self.key)),
        });
    }
}
