//! The bound on calls in flight.
//!
//! A further call waits for a free slot, for up to half of its timeout. Under lasting overload most would wait in vain,
//! so a call is refused at once if the queue of waiting calls is moving too slowly to reach it in time.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::mutex::locked;

pub(super) struct Slots {
    free: Semaphore,
    /// `None` while no call waits.
    queue: Mutex<Option<Queue>>,
}

/// The calls that wait for a slot.
struct Queue {
    /// Since when some call has always been waiting.
    since: Instant,
    waiting: u32,
    /// How many calls have got a slot in that time.
    served: u64,
}

impl Queue {
    fn is_too_slow_for(&self, max_wait: Duration) -> bool {
        let age = self.since.elapsed();
        let expected_wait = age.mul_f64(f64::from(self.waiting) / self.served.max(1) as f64);
        // A young queue may be only a burst, whose speed says little.
        age >= max_wait && expected_wait > max_wait
    }
}

struct Waiter<'a> {
    queue: &'a Mutex<Option<Queue>>,
    was_served: bool,
}

impl Slots {
    pub(super) fn new(count: u16) -> Self {
        Self { free: Semaphore::new(count.into()), queue: Mutex::default() }
    }

    pub(super) async fn take(&self, max_wait: Duration) -> Option<SemaphorePermit<'_>> {
        if let Ok(slot) = self.free.try_acquire() {
            return Some(slot);
        }
        let mut waiter = self.join(max_wait)?;
        let slot = timeout(max_wait, self.free.acquire()).await.ok()?.ok();
        waiter.was_served = true;
        slot
    }

    fn join(&self, max_wait: Duration) -> Option<Waiter<'_>> {
        let mut queue = locked(&self.queue);
        let queue = queue.get_or_insert_with(|| Queue { since: Instant::now(), waiting: 0, served: 0 });
        (!queue.is_too_slow_for(max_wait)).then(|| {
            queue.waiting += 1;
            Waiter { queue: &self.queue, was_served: false }
        })
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        locked(self.queue).take_if(|queue| {
            queue.served += u64::from(self.was_served);
            queue.waiting -= 1;
            queue.waiting == 0
        });
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::time::sleep;

    use super::*;

    const MAX_WAIT: Duration = Duration::from_secs(1);

    /// Ten slots, each held for 100 ms. Says whether each call got one, and how long it waited.
    async fn offer(count: u32, gap_ms: u64) -> Vec<(bool, Duration)> {
        let slots = Slots::new(10);
        let call = async |number| {
            sleep(Duration::from_millis(gap_ms) * number).await;
            let asked = Instant::now();
            let slot = slots.take(MAX_WAIT).await;
            let result = (slot.is_some(), asked.elapsed());
            sleep(Duration::from_millis(100)).await;
            result
        };
        join_all((0..count).map(call)).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_that_fits_the_wait_is_served_whole() {
        assert!(offer(100, 0).await.iter().all(|(was_served, _)| *was_served));
    }

    #[tokio::test(start_paused = true)]
    async fn under_overload_most_refusals_come_at_once_and_no_slot_is_idle() {
        let calls = offer(4000, 5).await;
        let served = calls.iter().filter(|(was_served, _)| *was_served).count();
        let at_once = calls.iter().filter(|call| **call == (false, Duration::ZERO)).count();
        assert!(served >= 2000 && at_once * 10 > (4000 - served) * 9, "{served} served, {at_once} refused at once");
    }
}
