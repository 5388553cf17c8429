//! A subscription's share of its queue's deliveries, so that a slow one cannot hold them all.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::mutex::locked;
use crate::ports::Outbox;

/// A subscription that has no free slot for this long counts as slow.
const SLOT_TIMEOUT: Duration = Duration::from_secs(1);
/// For this long after that, its events are postponed at once if they find no free slot.
const SLOW_FOR: Duration = Duration::from_secs(10);

pub(super) struct Share {
    slots: Semaphore,
    slow_until: Mutex<Instant>,
}

impl Share {
    pub(super) fn new(slots: usize) -> Self {
        Self { slots: Semaphore::new(slots.max(1)), slow_until: Mutex::new(Instant::now()) }
    }

    /// `None` if the event should be postponed.
    pub(super) async fn take_slot(&self, database: &dyn Outbox) -> Option<SemaphorePermit<'_>> {
        if let Ok(slot) = self.slots.try_acquire() {
            return Some(slot);
        }
        while *locked(&self.slow_until) <= Instant::now() {
            if let Ok(slot) = timeout(SLOT_TIMEOUT, self.slots.acquire()).await {
                return slot.ok();
            }
            // While the database is away every subscription is slow, and none is to blame.
            if database.ping().await.is_ok() {
                *locked(&self.slow_until) = Instant::now() + SLOW_FOR;
            }
        }
        self.slots.try_acquire().ok()
    }
}
