//! The outbox: messages that are committed with a change, and published afterwards.

use std::time::Duration;

use symbolon_core::{BoxFuture, Uuid};
use symbolon_wire::Bytes;

use super::broker::Headers;
use super::store_error::StoreFuture;

/// How long one relay has a row to itself. After that, any replica may claim it.
pub const LEASE: Duration = Duration::from_secs(5);

/// One message in the outbox. Its id and bytes never change.
#[derive(Clone)]
pub struct Row {
    /// The message's id.
    pub id: Uuid,
    /// A kind's key, a reply address, a work queue's name, or `realtime`.
    pub routing_key: String,
    /// They are published with it.
    pub headers: Headers,
    /// An envelope, or an update's JSON.
    pub body: Bytes,
}

/// An event, a command or an update that a handler staged. It stays in the history after it has been published.
#[derive(Clone)]
pub struct StagedRow {
    /// Unless it has a `wait`, it is leased to the replica that commits it.
    pub row: Row,
    /// What it can be found by.
    pub source: Source,
    /// Set for a timer: how long it is until the row is due.
    pub wait: Option<Duration>,
}

/// The command or the event that a staged message follows from.
#[derive(Clone, Default)]
pub struct Source {
    /// The type of the aggregate that it is about.
    pub stream: String,
    /// That aggregate's id.
    pub aggregate_id: String,
    /// Shared by all messages that follow from one action.
    pub correlation_id: String,
    /// The request's id, or the event's.
    pub causation_id: Uuid,
}

/// A retry or a reply that has to wait. It is no history, so it is forgotten once it has been published.
#[derive(Clone)]
pub struct PostponedRow {
    /// What waits.
    pub row: Row,
    /// How long it is until the row is due.
    pub wait: Duration,
    /// Set for a reply: how long it is worth sending.
    pub lifetime: Option<Duration>,
}

/// A relay's right to send a row. Once another relay has taken it over, an attempt under it changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowLease {
    /// The first lease, which all rows of one transaction share. The store chooses its number.
    Batch(u64),
    /// A lease on one row.
    Claim {
        /// How often the row has been leased.
        generation: u32,
    },
}

impl RowLease {
    /// How often the row has been leased.
    pub fn generation(self) -> u32 {
        match self {
            Self::Batch(_) => 1,
            Self::Claim { generation } => generation,
        }
    }
}

/// A row that a relay has leased.
pub struct Claimed {
    /// What is to be published.
    pub row: Row,
    /// Its new lease.
    pub lease: RowLease,
    /// Whether an earlier attempt may have reached its queue.
    pub in_doubt: bool,
}

/// One attempt to publish a row.
pub struct PublishAttempt {
    /// The row's [`Row::id`].
    pub id: Uuid,
    /// The lease that it was made under.
    pub lease: RowLease,
    /// `None` if the row was published.
    pub failure: Option<FailedAttempt>,
}

/// Why a row is still pending.
pub struct FailedAttempt {
    /// For an operator.
    pub error: String,
    /// How long it is until the next attempt.
    pub wait: Duration,
    /// Whether the message may have reached its queue all the same.
    pub in_doubt: bool,
}

/// The rows that are due and not yet published.
#[derive(Default)]
pub struct Backlog {
    /// How many there are.
    pub rows: u64,
    /// How long the oldest has been due.
    pub oldest: Duration,
}

/// The part of a database that the relay uses. All times are on the database's clock.
pub trait Outbox: Send + Sync {
    /// Commits a row on its own. Adding it again changes nothing.
    fn postpone(&self, postponed: PostponedRow) -> StoreFuture<'_, ()>;

    /// Returns when a row may be due. A store that cannot tell returns after a while.
    fn until_due(&self) -> BoxFuture<'_, ()>;

    /// Leases rows that are due, and gives up replies that have expired. `None` if it found neither.
    fn claim(&self) -> StoreFuture<'_, Option<Vec<Claimed>>>;

    /// Marks a row as published, or sets the time of its next attempt.
    fn record_attempt(&self, attempt: PublishAttempt) -> StoreFuture<'_, ()>;

    /// Measures what is waiting.
    fn backlog(&self) -> StoreFuture<'_, Backlog>;

    /// Succeeds if the database answers at all.
    fn ping(&self) -> StoreFuture<'_, ()>;
}
