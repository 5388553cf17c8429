//! Waits that grow, with jitter so that replicas do not move in step.

use std::time::Duration;

pub(crate) struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
}

impl Backoff {
    /// For a message or a connection that somebody is waiting on.
    pub(crate) fn brisk() -> Self {
        Self::new(Duration::from_millis(20), Duration::from_secs(2))
    }

    pub(crate) fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, next: first }
    }

    pub(crate) fn next(&mut self) -> Duration {
        let wait = self.next.mul_f64(0.5 + fastrand::f64() / 2.0).max(self.first);
        self.next = (self.next * 2).min(self.longest);
        whole_milliseconds(wait)
    }

    pub(crate) async fn wait(&mut self) {
        tokio::time::sleep(self.next()).await;
    }

    pub(crate) fn reset(&mut self) {
        self.next = self.first;
    }
}

/// Timers round a fraction by where the clock stands, and then a seeded test would not repeat its run.
pub(crate) fn whole_milliseconds(wait: Duration) -> Duration {
    Duration::new(wait.as_secs(), wait.subsec_millis() * 1_000_000)
}
