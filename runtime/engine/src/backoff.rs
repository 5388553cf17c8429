//! Waits that grow, with jitter so that replicas do not move in step.

use std::time::Duration;

/// Each wait is up to twice as long as the one before.
pub struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
}

impl Backoff {
    /// From 20 ms to two seconds, for a message or a connection that somebody is waiting on.
    pub(crate) fn short() -> Self {
        Self::new(Duration::from_millis(20), Duration::from_secs(2))
    }

    /// From `first` to `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, next: first }
    }

    /// How long to wait this time.
    pub fn next_wait(&mut self) -> Duration {
        let wait = jittered(self.next, self.first);
        self.next = (self.next * 2).min(self.longest);
        wait
    }

    pub(crate) async fn wait(&mut self) {
        tokio::time::sleep(self.next_wait()).await;
    }

    /// Begins again with the first wait.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

/// A random wait between half of `longest` and all of it, but at least `shortest`.
pub(crate) fn jittered(longest: Duration, shortest: Duration) -> Duration {
    whole_milliseconds(longest.mul_f64(0.5 + fastrand::f64() / 2.0).max(shortest))
}

/// How a timer rounds a fraction of a millisecond depends on when it starts, which would keep a seeded test from
/// repeating its run.
pub(crate) fn whole_milliseconds(wait: Duration) -> Duration {
    Duration::new(wait.as_secs(), wait.subsec_millis() * 1_000_000)
}
