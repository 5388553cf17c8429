//! Replies: making their envelopes, and sending them.

use std::time::Duration;

use symbolon_core::{Code, Refusal, Timestamp, Uuid};
use symbolon_wire::Bytes;
use symbolon_wire::envelope::{seal, seal_refusal};
use symbolon_wire::metadata::{CommandMetadata, ReplyMetadata};
use tokio::time::timeout;

use super::metadata::reply_expiry;
use crate::backoff::Backoff;
use crate::clock::until;
use crate::ids::MAX_ID_BYTES;
use crate::manifest::Kind;
use crate::node::Node;
use crate::outbox::postponed;
use crate::ports::{LEASE, Message, Outbox, PostponedRow, Published};
use crate::telemetry::{trace, truncated};

/// Where the answer to one request goes, and for how long it is wanted.
pub(crate) struct ReplyTo<'a> {
    node: &'a Node,
    address: &'a str,
    request_id: &'a str,
    expiry: Timestamp,
}

/// All that a caller learns of a fault.
pub(crate) fn internal_error() -> Refusal {
    Refusal::new(Code::Internal, "the owner failed; its log has the details")
}

impl<'a> ReplyTo<'a> {
    /// The most that an envelope adds to a response, if its request id is a UUID.
    pub(crate) const ENVELOPE_BYTES: usize = 80;

    /// The reply is wanted until the caller's deadline, but for no longer than `longest`.
    pub(crate) fn new(node: &'a Node, address: &'a str, metadata: &'a CommandMetadata, longest: Duration) -> Self {
        // AMQP cannot carry a longer id. Such a request is refused, in a reply that has no id.
        let request_id = if metadata.request_id.len() <= MAX_ID_BYTES { &metadata.request_id } else { "" };
        Self { node, address, request_id, expiry: reply_expiry(node, metadata, longest) }
    }

    /// The UUID at the end of the address. The rest follows from the caller and the owner, as admission has checked.
    pub(crate) fn queue_id(&self) -> Uuid {
        self.address.rsplit('.').next().and_then(|id| Uuid::try_parse(id).ok()).unwrap_or_default()
    }

    /// Zero once the caller has stopped waiting.
    pub(crate) fn time_left(&self) -> Duration {
        until(self.expiry, self.node.clock.now())
    }

    pub(crate) fn response_envelope(&self, kind: &Kind, response: &[u8], version: Option<u64>) -> Bytes {
        let metadata = ReplyMetadata { request_id: self.request_id.to_owned(), version };
        seal(&metadata, kind.reply_number, response).into()
    }

    pub(crate) fn refusal_envelope(&self, mut refusal: Refusal) -> Bytes {
        refusal.message = truncated(&refusal.message);
        refusal.field = truncated(&refusal.field);
        seal_refusal(self.request_id.to_owned(), refusal).into()
    }

    fn message(&self, envelope: Bytes) -> Message {
        Message::reply(self.node.context_name(), self.address, self.request_id, trace::current(), envelope)
    }

    /// Tries once, and otherwise leaves the reply to the outbox, so that its request need not be held any longer.
    pub(crate) async fn send_or_postpone(&self, envelope: Bytes, outbox: &dyn Outbox) {
        if self.time_left().is_zero() {
            return;
        }
        let attempt = timeout(LEASE, self.node.broker.publish(self.message(envelope.clone())));
        if attempt.await == Ok(Published::Routed) {
            return;
        }
        let row = postponed::to_row(self.message(envelope.clone()));
        let postponed = PostponedRow { row, wait: Duration::ZERO, lifetime: Some(self.time_left()) };
        if outbox.postpone(postponed).await.is_err() {
            self.send(envelope).await;
        }
    }

    /// Keeps trying until the caller's queue has the reply. Says `false` if that queue is gone, or the time is up.
    pub(crate) async fn send(&self, envelope: Bytes) -> bool {
        let attempts = async {
            let mut backoff = Backoff::short();
            loop {
                match self.node.broker.publish(self.message(envelope.clone())).await {
                    Published::Routed => return true,
                    Published::Returned => return false,
                    Published::NotSent(cause) | Published::Unconfirmed(cause) => {
                        tracing::debug!(cause, "a reply is not confirmed yet");
                    }
                }
                backoff.wait().await;
            }
        };
        timeout(self.time_left(), attempts).await.unwrap_or(false)
    }
}
