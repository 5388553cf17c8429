//! A subscription's share of its queue's deliveries, so that a slow one cannot hold them all.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::locked;
use crate::node::Node;
use crate::ports::store::Store;

/// A subscription that has no room for this long is slow.
const PATIENCE: Duration = Duration::from_secs(1);
/// For this long after that, its events step aside without waiting.
const SLOW_FOR: Duration = Duration::from_secs(10);

pub(super) struct Share {
    places: Semaphore,
    slow_until: Mutex<Instant>,
}

impl Share {
    pub(super) fn new(node: &Node, among: usize) -> Self {
        let places = Semaphore::new((usize::from(node.limits.concurrency) / among).max(1));
        Self { places, slow_until: Mutex::new(Instant::now()) }
    }

    /// `None` if the event should step aside. During an outage every subscription is slow, and waits.
    pub(super) async fn take(&self, store: &dyn Store) -> Option<SemaphorePermit<'_>> {
        if let Ok(place) = self.places.try_acquire() {
            return Some(place);
        }
        while *locked(&self.slow_until) <= Instant::now() {
            match timeout(PATIENCE, self.places.acquire()).await {
                Ok(place) => return place.ok(),
                Err(_) if store.ping().await.is_ok() => *locked(&self.slow_until) = Instant::now() + SLOW_FOR,
                Err(_) => {}
            }
        }
        self.places.try_acquire().ok()
    }
}
