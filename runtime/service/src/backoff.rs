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
        let wait = jittered(self.next, self.first);
        self.next = (self.next * 2).min(self.longest);
        wait
    }

    pub(crate) async fn wait(&mut self) {
        tokio::time::sleep(self.next()).await;
    }

    pub(crate) fn reset(&mut self) {
        self.next = self.first;
    }
}

pub(crate) fn jittered(longest: Duration, shortest: Duration) -> Duration {
    whole_milliseconds(longest.mul_f64(0.5 + fastrand::f64() / 2.0).max(shortest))
}

/// Timers round a fraction by where the clock stands, and then a seeded test would not repeat its run.
pub(crate) fn whole_milliseconds(wait: Duration) -> Duration {
    Duration::new(wait.as_secs(), wait.subsec_millis() * 1_000_000)
}
