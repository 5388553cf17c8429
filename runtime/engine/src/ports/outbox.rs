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
    /// The message's id. A reply has the id of its request.
    pub id: Uuid,
    /// For a reply, the caller that it goes to, since two callers may choose one request id. Any other row has none.
    pub caller: String,
    /// A kind's key, a reply address, a work queue's name, or `realtime`.
    pub routing_key: String,
    /// They are published with it.
    pub headers: Headers,
    /// An envelope, or an update's JSON.
    pub body: Bytes,
    /// How often it has been leased. A relay whose lease has been taken over can no longer change the row.
    pub generation: u32,
}

/// A row that is yet to be inserted.
#[derive(Clone)]
pub struct NewRow {
    /// What is inserted. Unless it has a `wait`, it is leased to the replica that inserts it.
    pub row: Row,
    /// Set for a reply.
    pub reply: Option<ReplyTerms>,
    /// Set for a timer or a retry: how long it is until the row is due.
    pub wait: Option<Duration>,
}

/// What a reply's row has beyond any other.
#[derive(Clone)]
pub struct ReplyTerms {
    /// How long the reply is worth sending.
    pub lifetime: Duration,
    /// The command id and the fingerprint of the request that it answers.
    pub command_identity: Vec<u8>,
}

impl NewRow {
    /// The row, if it is to be published as soon as it is committed.
    pub(crate) fn to_send_now(&self) -> Option<Row> {
        let has_expired = self.reply.as_ref().is_some_and(|reply| reply.lifetime.is_zero());
        (self.wait.is_none() && !has_expired).then(|| self.row.clone())
    }
}

/// A row that a relay has leased.
pub struct Claimed {
    /// It has its new generation.
    pub row: Row,
    /// Whether an earlier attempt may have reached its queue.
    pub in_doubt: bool,
}

/// One attempt to publish a row.
pub struct PublishAttempt {
    /// The row's [`Row::id`].
    pub id: Uuid,
    /// The row's [`Row::caller`].
    pub caller: String,
    /// The lease that it was made under.
    pub generation: u32,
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
    /// Commits a row that has a `wait`, on its own, as a postponed message needs. Adding it again changes nothing.
    fn add_timer(&self, timer: NewRow) -> StoreFuture<'_, ()>;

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
