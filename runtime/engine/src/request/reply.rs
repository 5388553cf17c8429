//! Replies: making their envelopes, and sending one directly rather than through the outbox.

use std::time::Duration;

use symbolon_core::{Code, Refusal, Timestamp};
use symbolon_wire::Bytes;
use symbolon_wire::envelope::{seal, seal_refusal};
use symbolon_wire::metadata::{CommandMetadata, ReplyMetadata};

use super::metadata::reply_expiry;
use crate::backoff::Backoff;
use crate::clock::until;
use crate::ids::MAX_ID_BYTES;
use crate::manifest::Kind;
use crate::node::Node;
use crate::ports::{Message, Published};
use crate::telemetry::{trace, truncated};

/// Where the answer to one request goes, and for how long it is wanted.
pub(crate) struct ReplyTo<'a> {
    node: &'a Node,
    pub(crate) address: &'a str,
    request_id: &'a str,
    expiry: Timestamp,
}

/// All that a caller learns of a fault.
pub(crate) fn internal_error() -> Refusal {
    Refusal::new(Code::Internal, "the owner failed; its log has the details")
}

impl<'a> ReplyTo<'a> {
    /// The reply is wanted until the caller's deadline, but for no longer than `longest`.
    pub(crate) fn new(node: &'a Node, address: &'a str, metadata: &'a CommandMetadata, longest: Duration) -> Self {
        // AMQP cannot carry a longer id. Such a request is refused, in a reply that has no id.
        let request_id = if metadata.request_id.len() <= MAX_ID_BYTES { &metadata.request_id } else { "" };
        Self { node, address, request_id, expiry: reply_expiry(node, metadata, longest) }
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

    /// Keeps trying until the caller's queue has the reply. Says `false` if that queue is gone, or the time is up.
    pub(crate) async fn send(&self, envelope: Bytes) -> bool {
        let attempts = async {
            let mut backoff = Backoff::short();
            loop {
                let reply = Message::reply(
                    self.node.context_name(),
                    self.address,
                    self.request_id,
                    trace::current(),
                    envelope.clone(),
                );
                match self.node.broker.publish(reply).await {
                    Published::Routed => return true,
                    Published::Returned => return false,
                    Published::NotSent(cause) | Published::Unconfirmed(cause) => {
                        tracing::debug!(cause, "a reply is not confirmed yet");
                    }
                }
                backoff.wait().await;
            }
        };
        tokio::time::timeout(self.time_left(), attempts).await.unwrap_or(false)
    }
}
