//! What becomes of a message that could not be finished. It goes one of three ways:
//!
//! - into the outbox, from where the relay returns it to its queue after a wait (`postpone`);
//! - straight to the end of its queue, if the database is away (`requeue`);
//! - to the dead queue, once it has used all its attempts.
//!
//! Each way, a copy is made under our own login, with the sender, the subscription and the attempts in headers. The
//! original is acknowledged only once that copy is safe.

use std::time::Duration;

use symbolon_core::Fault;
use symbolon_wire::names::{self, headers};

use super::outage::{Setback, WorkQueue};
use crate::backoff::Backoff;
use crate::outbox::postponed;
use crate::ports::{Message, PostponedRow, Published, StoreError};
use crate::telemetry::{Blocked, Handled, trace, truncated};

/// How often a message may meet a replica that does not know it, before that uses up attempts. Its kind or its
/// subscription may have been removed for good.
const MAX_UNKNOWN_DELIVERIES: usize = 20;
/// How long a postponed message waits. After `SHORT_WAITS` in a row, each is twice as long as the last.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const SHORT_WAITS: usize = 30;
const LONGEST_WAIT: Duration = Duration::from_secs(16);

/// A command or an event that passed the receiver's checks, and could not be finished.
#[derive(Clone, Copy)]
pub(crate) struct Unfinished<'a> {
    pub(crate) queue: &'a WorkQueue,
    pub(crate) message: &'a Message,
    /// The context that sent the original.
    pub(crate) sender: &'a str,
    /// The copy of an event is for this subscription alone.
    pub(crate) subscription: Option<&'a str>,
}

impl Unfinished<'_> {
    /// Returns once the delivery may be acknowledged.
    pub(crate) async fn set_aside(&self, setback: Setback) -> Handled {
        let unknown_deliveries = self.count(headers::PASSES);
        match setback {
            Setback::Failed(fault) => return self.use_attempt(&fault).await,
            Setback::Busy => self.postpone(self.copy([]), FIRST_WAIT).await,
            Setback::NotYet => self.wait_longer().await,
            Setback::UnknownKind if unknown_deliveries < MAX_UNKNOWN_DELIVERIES => {
                self.postpone(self.copy([(headers::PASSES, (unknown_deliveries + 1).to_string())]), FIRST_WAIT).await;
            }
            Setback::UnknownKind => {
                let unknown = Fault::passing("this replica does not know the kind or the subscription yet");
                return self.use_attempt(&unknown).await;
            }
            Setback::Outage => self.requeue().await,
        }
        Handled::Postponed
    }

    /// What it waits for usually takes seconds, but may take days, as a rollback can. So after a while it comes back less
    /// and less often.
    async fn wait_longer(&self) {
        let earlier_waits = self.count(headers::WAITS);
        let wait = FIRST_WAIT.saturating_mul(1 << earlier_waits.saturating_sub(SHORT_WAITS).min(16)).min(LONGEST_WAIT);
        self.postpone(self.copy([(headers::WAITS, earlier_waits.saturating_add(1).to_string())]), wait).await;
    }

    async fn use_attempt(&self, fault: &Fault) -> Handled {
        let manifest = &self.queue.node.manifest;
        let earlier_attempts = self.count(headers::ATTEMPTS);
        let attempts = earlier_attempts.saturating_add(1);
        let error = truncated(fault);
        let copy = self.copy([(headers::ATTEMPTS, attempts.to_string()), (headers::ERROR, error.clone())]);
        match manifest.retry_seconds.get(earlier_attempts).filter(|_| fault.is_passing()) {
            Some(&seconds) => {
                tracing::warn!(error, attempts, seconds, "it failed, and will be tried again");
                self.postpone(copy, Duration::from_secs(seconds.into())).await;
                Handled::Retried
            }
            None => {
                tracing::error!(error, attempts, "it failed, and is dead-lettered");
                let exchange = names::retry_exchange(&manifest.context);
                self.publish(Message { exchange, routing_key: names::dead_queue(&self.queue.name), ..copy }).await;
                Handled::DeadLettered
            }
        }
    }

    /// The number in a header. It is trusted only on our own retry, so a replay starts from 0.
    fn count(&self, header: &str) -> usize {
        let is_retry = self.message.exchange == names::due_exchange(self.queue.node.context_name());
        self.message.headers.get(header).filter(|_| is_retry).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// A copy that is addressed to the end of the work queue.
    fn copy<const N: usize>(&self, changed: [(&str, String); N]) -> Message {
        let mut headers = trace::extract(&self.message.headers);
        headers.insert(headers::CALLER.to_owned(), self.sender.to_owned());
        headers.extend(self.subscription.map(|name| (headers::SUBSCRIPTION.to_owned(), name.to_owned())));
        headers
            .extend([headers::ATTEMPTS, headers::PASSES].map(|name| (name.to_owned(), self.count(name).to_string())));
        headers.extend(changed.map(|(name, value)| (name.to_owned(), value)));
        Message {
            exchange: names::due_exchange(self.queue.node.context_name()),
            routing_key: self.queue.name.clone(),
            headers,
            ..self.message.clone()
        }
    }

    /// If the outbox cannot take it, the message goes back to its queue with its attempts unchanged.
    async fn postpone(&self, copy: Message, wait: Duration) {
        let row = PostponedRow { row: postponed::to_row(copy), wait, lifetime: None };
        // No error here can be the message's own, since its body is stored as bytes.
        let add = async || {
            self.queue.outbox.postpone(row.clone()).await.map_err(|error| StoreError::Outage(error.to_string()))
        };
        if self.queue.retry_through_outage(add).await.is_err() {
            self.requeue().await;
        }
    }

    /// Puts the message at the end of its queue, as a new delivery.
    ///
    /// That queue may be full, and only this replica can empty it. So the outbox is tried as well, in case the database
    /// has come back.
    async fn requeue(&self) {
        let copy = self.copy([]);
        let row = PostponedRow { row: postponed::to_row(copy.clone()), wait: Duration::ZERO, lifetime: None };
        let mut backoff = Backoff::short();
        let mut _blocked = None;
        while let Err(blocked) = self.try_publish(&copy).await {
            _blocked = Some(blocked);
            if self.queue.outbox.postpone(row.clone()).await.is_ok() {
                return;
            }
            backoff.wait().await;
        }
    }

    /// Keeps trying until a queue has the copy.
    async fn publish(&self, copy: Message) {
        let mut backoff = Backoff::short();
        let mut _blocked = None;
        while let Err(blocked) = self.try_publish(&copy).await {
            _blocked = Some(blocked);
            backoff.wait().await;
        }
    }

    /// While the error is kept, readiness gives its cause and the worker opens no new consumer.
    async fn try_publish(&self, copy: &Message) -> Result<(), Blocked> {
        let cause = match self.queue.node.broker.publish(copy.clone()).await {
            Published::Routed => return Ok(()),
            Published::Returned => "the broker has no route for it; run `symbolon-admin provision`".to_owned(),
            Published::NotSent(cause) | Published::Unconfirmed(cause) => cause,
        };
        let reason = format!("a message cannot be put in `{}`: {cause}", copy.routing_key);
        Err(self.queue.node.readiness.block(&self.queue.name, reason))
    }
}
