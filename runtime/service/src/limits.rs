//! How much a service takes on.

use std::time::Duration;

/// Bounds on one replica. Change them with [`Builder::limits`](crate::Builder::limits).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Messages being handled at once, for each queue. 256.
    pub concurrency: u16,
    /// Calls waiting for an answer at once. A further call waits for up to half of its timeout. 1,024.
    pub calls_in_flight: u16,
    /// The largest message that is sent or accepted. 4 MiB.
    pub message_bytes: usize,
    /// How long one run of a handler may take. A minute.
    pub handler_timeout: Duration,
    /// How far past its deadline a message is still answered, since clocks differ. 5 seconds.
    pub clock_skew: Duration,
    /// How long a stopping service waits for its handlers. 20 seconds.
    pub drain_timeout: Duration,
    /// How long outcomes, receipts and published messages are kept. After that a command id is new
    /// again, so an older command or event is dead-lettered rather than run. 30 days.
    pub retention: Duration,
    /// How long an owner keeps a checkpoint that its reader has not released. An hour.
    pub checkpoint_life: Duration,
    /// How often a read model that follows a view is compared and repaired. A day.
    pub follow_interval: Duration,
    /// Connections to the database. 10.
    pub database_connections: u32,
}

impl Default for Limits {
    fn default() -> Self {
        let engine = symbolon_engine::Limits::default();
        Self {
            concurrency: engine.concurrency,
            calls_in_flight: engine.calls_in_flight,
            message_bytes: engine.message_bytes,
            handler_timeout: engine.handler_timeout,
            clock_skew: engine.clock_skew,
            drain_timeout: engine.drain_timeout,
            retention: engine.retention,
            checkpoint_life: Duration::from_secs(60 * 60),
            follow_interval: Duration::from_secs(24 * 60 * 60),
            database_connections: 10,
        }
    }
}

impl Limits {
    pub(crate) fn for_engine(&self) -> symbolon_engine::Limits {
        symbolon_engine::Limits {
            concurrency: self.concurrency,
            calls_in_flight: self.calls_in_flight,
            message_bytes: self.message_bytes,
            handler_timeout: self.handler_timeout,
            clock_skew: self.clock_skew,
            drain_timeout: self.drain_timeout,
            retention: self.retention,
        }
    }
}
