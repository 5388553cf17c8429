//! What a replica is still waiting for.

use std::collections::BTreeSet;

use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Readiness(watch::Sender<BTreeSet<String>>);

impl Readiness {
    /// Says whether that changed anything.
    pub(crate) fn set(&self, part: &str, ready: bool) -> bool {
        self.0.send_if_modified(|waiting| if ready { waiting.remove(part) } else { waiting.insert(part.to_owned()) })
    }

    pub(crate) fn waiting_for(&self) -> Vec<String> {
        self.0.borrow().iter().cloned().collect()
    }

    pub(crate) async fn until_ready(&self) {
        let _ = self.0.subscribe().wait_for(BTreeSet::is_empty).await;
    }
}
