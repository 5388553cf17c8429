//! The bound on calls in flight. A burst waits for its turn; under overload, a call that would wait in
//! vain is told so at once.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::locked;

pub(super) struct Places {
    free: Semaphore,
    /// `None` while no call waits.
    queue: Mutex<Option<Queue>>,
}

struct Queue {
    since: Instant,
    waiting: u32,
    served: u64,
}

impl Queue {
    /// Its speed is trusted only once it has stood for as long as the call would wait.
    fn is_hopeless(&self, patience: Duration) -> bool {
        let stood = self.since.elapsed();
        stood >= patience && stood.mul_f64(f64::from(self.waiting) / self.served.max(1) as f64) > patience
    }
}

struct Waiter<'a> {
    queue: &'a Mutex<Option<Queue>>,
    was_served: bool,
}

impl Places {
    pub(super) fn new(count: u16) -> Self {
        Self { free: Semaphore::new(count.into()), queue: Mutex::default() }
    }

    pub(super) async fn take(&self, patience: Duration) -> Option<SemaphorePermit<'_>> {
        if let Ok(place) = self.free.try_acquire() {
            return Some(place);
        }
        let mut waiter = self.join(patience)?;
        let place = timeout(patience, self.free.acquire()).await.ok()?.ok();
        waiter.was_served = true;
        place
    }

    fn join(&self, patience: Duration) -> Option<Waiter<'_>> {
        let mut queue = locked(&self.queue);
        let queue = queue.get_or_insert_with(|| Queue { since: Instant::now(), waiting: 0, served: 0 });
        (!queue.is_hopeless(patience)).then(|| {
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

    const PATIENCE: Duration = Duration::from_secs(1);

    /// Ten places, each held for 100 ms. Says whether each call got one, and how long it waited.
    async fn offer(count: u32, gap_ms: u64) -> Vec<(bool, Duration)> {
        let places = Places::new(10);
        let call = async |number| {
            sleep(Duration::from_millis(gap_ms) * number).await;
            let asked = Instant::now();
            let place = places.take(PATIENCE).await;
            let result = (place.is_some(), asked.elapsed());
            sleep(Duration::from_millis(100)).await;
            result
        };
        join_all((0..count).map(call)).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_that_fits_the_patience_is_served_whole() {
        assert!(offer(100, 0).await.iter().all(|(was_served, _)| *was_served));
    }

    #[tokio::test(start_paused = true)]
    async fn under_overload_most_refusals_come_at_once_and_no_place_is_idle() {
        let calls = offer(4000, 5).await;
        let served = calls.iter().filter(|(was_served, _)| *was_served).count();
        let at_once = calls.iter().filter(|call| **call == (false, Duration::ZERO)).count();
        assert!(served >= 2000 && at_once * 10 > (4000 - served) * 9, "{served} served, {at_once} refused at once");
    }
}
