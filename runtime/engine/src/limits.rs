//! Bounds on one replica.

use std::time::Duration;

/// Bounds on one replica.
#[derive(Clone, Debug)]
pub struct Limits {
    /// Messages being handled at once, for each queue.
    pub concurrency: u16,
    /// Calls waiting for an answer at once.
    pub calls_in_flight: u16,
    /// The largest message that is sent or accepted.
    pub message_bytes: usize,
    /// How long one run of a handler may take. A delivery waits no longer for its turn or through an outage, and is then
    /// put back.
    pub handler_timeout: Duration,
    /// How far past its deadline a message is still answered, since clocks differ.
    pub clock_skew: Duration,
    /// How long a stopping replica waits for its handlers.
    pub drain_timeout: Duration,
    /// How long outcomes, receipts and published messages are kept.
    pub retention: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            concurrency: 256,
            calls_in_flight: 1024,
            message_bytes: 4 << 20,
            handler_timeout: Duration::from_secs(60),
            clock_skew: Duration::from_secs(5),
            drain_timeout: Duration::from_secs(20),
            retention: Duration::from_secs(30 * 24 * 60 * 60),
        }
    }
}

impl Limits {
    /// How far ahead a sender's clock may be. Outcomes and receipts are kept that much longer than the retention period,
    /// so that no message outlives the record that guards it.
    pub(crate) fn max_clock_lead(&self) -> Duration {
        self.retention.min(Duration::from_secs(60 * 60))
    }
}
