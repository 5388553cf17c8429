//! What becomes of a message that could not be finished: it is tried again later, or dead-lettered.
//!
//! Either way a copy is made under our own name, with the sender, the subscription and the attempts in headers. The
//! original is acknowledged only once that copy is safe, in the outbox or in a queue.

use std::time::Duration;

use symbolon_core::Fault;
use symbolon_wire::names::{self, headers};

use super::guard::cut_short;
use super::outage::retry_through_outage;
use crate::backoff::Backoff;
use crate::node::Node;
use crate::ports::store::{NewRow, Store, StoreError};
use crate::ports::{Message, Published};
use crate::postponed;
use crate::telemetry::trace;

pub(super) const DEAD: &str = "dead";
const DELAYED: &str = "delayed";
/// How often a message may meet a replica that does not know it, before that uses up attempts.
const MAX_PASSES: usize = 20;
/// How long a message waits when it uses no attempt.
const SHORT_WAIT: Duration = Duration::from_secs(1);

/// Why a message was not finished.
pub(super) enum Setback {
    /// The cause may lie in the message, so it uses an attempt.
    Failed(Fault),
    /// Its aggregate, its subscription or a lock is busy, or a copy that it needs is not loaded yet.
    Busy,
    /// This replica does not know its kind or its subscription. A newer one may.
    Unknown,
    /// The database has been failing for as long as a delivery may be held.
    Outage,
}

/// A message that passed the receiver's checks.
#[derive(Clone, Copy)]
pub(super) struct Unfinished<'a> {
    pub(super) node: &'a Node,
    pub(super) store: &'a dyn Store,
    pub(super) queue: &'a str,
    pub(super) sender: &'a str,
    /// The copy of an event is for this one alone.
    pub(super) subscription: Option<&'a str>,
    pub(super) message: &'a Message,
}

impl Unfinished<'_> {
    /// Returns once the delivery may be acknowledged, with the outcome to count.
    pub(super) async fn set_aside(&self, setback: Setback) -> &'static str {
        let passes = self.count(headers::PASSES);
        match setback {
            Setback::Failed(fault) => return self.use_attempt(&fault).await,
            Setback::Busy => self.postpone(self.copy([]), SHORT_WAIT).await,
            Setback::Unknown if passes < MAX_PASSES => {
                self.postpone(self.copy([(headers::PASSES, (passes + 1).to_string())]), SHORT_WAIT).await;
            }
            Setback::Unknown => {
                let unknown = Fault::passing("this replica does not know the kind or the subscription yet");
                return self.use_attempt(&unknown).await;
            }
            Setback::Outage => self.publish(self.copy([])).await,
        }
        DELAYED
    }

    async fn use_attempt(&self, fault: &Fault) -> &'static str {
        let manifest = &self.node.manifest;
        let earlier_attempts = self.count(headers::ATTEMPTS);
        let attempts = earlier_attempts.saturating_add(1);
        let error = cut_short(fault);
        let copy = self.copy([(headers::ATTEMPTS, attempts.to_string()), (headers::ERROR, error.clone())]);
        match manifest.retry_seconds.get(earlier_attempts).filter(|_| fault.is_passing()) {
            Some(&seconds) => {
                tracing::warn!(error, attempts, seconds, "it failed, and will be tried again");
                self.postpone(copy, Duration::from_secs(seconds.into())).await;
                "retried"
            }
            None => {
                tracing::error!(error, attempts, "it failed, and is dead-lettered");
                let exchange = names::retry_exchange(manifest.context);
                self.publish(Message { exchange, routing_key: names::dead_queue(self.queue), ..copy }).await;
                DEAD
            }
        }
    }

    /// A header counts only on our own retry. A replay starts afresh.
    fn count(&self, header: &str) -> usize {
        let is_retry = self.message.exchange == names::due_exchange(self.node.manifest.context);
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
            exchange: names::due_exchange(self.node.manifest.context),
            routing_key: self.queue.to_owned(),
            headers,
            ..self.message.clone()
        }
    }

    /// If the outbox cannot take it, the message goes back to its queue with its attempts unchanged.
    async fn postpone(&self, copy: Message, wait: Duration) {
        let timer = NewRow { row: postponed::to_row(copy), reply: None, wait: Some(wait) };
        // No error here can be the message's own, since its body is stored as bytes.
        let add =
            async || self.store.add_timer(timer.clone()).await.map_err(|error| StoreError::Outage(error.to_string()));
        if retry_through_outage(self.node, self.store, self.queue, add).await.is_err() {
            self.publish(self.copy([])).await;
        }
    }

    /// Keeps trying until a queue has the copy. Meanwhile the worker opens no new consumer.
    async fn publish(&self, copy: Message) {
        let mut backoff = Backoff::brisk();
        let mut _not_ready = None;
        loop {
            let cause = match self.node.broker.publish(copy.clone()).await {
                Published::Routed => return,
                Published::Returned => "the broker has no route for it; run `symbolon-admin provision`".to_owned(),
                Published::NotSent(cause) | Published::Unknown(cause) => cause,
            };
            let reason = format!("a message cannot be put in `{}`: {cause}", copy.routing_key);
            _not_ready = Some(self.node.metrics.readiness.not_ready(self.queue, reason));
            backoff.wait().await;
        }
    }
}
