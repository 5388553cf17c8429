//! Replies: their bytes, and sending one directly rather than through the outbox.

use symbolon_core::{Code, Refusal, Timestamp};
use symbolon_wire::envelope::{seal_refusal, seal_response};
use symbolon_wire::metadata::ReplyMetadata;
use symbolon_wire::{Bytes, Kind, names};

use super::guard::cut_short;
use crate::backoff::Backoff;
use crate::clock::until;
use crate::node::Node;
use crate::ports::{Headers, Message, Published};
use crate::telemetry::trace;

/// Where the answer to one request goes.
pub(super) struct ReplyTo<'a> {
    node: &'a Node,
    address: &'a str,
    request_id: &'a str,
}

/// All that a caller learns of a fault.
pub(super) fn internal() -> Refusal {
    Refusal::new(Code::Internal, "the owner failed; its log has the details")
}

pub(crate) fn message(node: &Node, address: &str, request_id: &str, headers: Headers, body: Bytes) -> Message {
    let owner = node.manifest.context;
    Message {
        exchange: names::reply_exchange(owner),
        routing_key: address.to_owned(),
        label: names::reply_type(owner),
        message_id: request_id.to_owned(),
        correlation_id: request_id.to_owned(),
        headers,
        body,
        ..Message::default()
    }
}

impl<'a> ReplyTo<'a> {
    pub(super) fn new(node: &'a Node, address: &'a str, request_id: &'a str) -> Self {
        // An id that AMQP cannot carry is refused under no id at all.
        Self { node, address, request_id: if request_id.len() <= 255 { request_id } else { "" } }
    }

    pub(super) fn response(&self, kind: &Kind, response: &[u8], version: Option<u64>) -> Bytes {
        seal_response(&ReplyMetadata { request_id: self.request_id.to_owned(), version }, kind, response).into()
    }

    pub(super) fn refusal(&self, mut refusal: Refusal) -> Bytes {
        (refusal.message, refusal.field) = (cut_short(&refusal.message), cut_short(&refusal.field));
        seal_refusal(self.request_id.to_owned(), refusal).into()
    }

    /// Whether the caller's queue has the reply. It keeps trying until the caller has gone or `expiry` comes.
    pub(super) async fn send(&self, body: Bytes, expiry: Timestamp) -> bool {
        let attempts = async {
            let mut backoff = Backoff::brisk();
            loop {
                match self
                    .node
                    .broker
                    .publish(message(self.node, self.address, self.request_id, trace::current(), body.clone()))
                    .await
                {
                    Published::Routed => return true,
                    Published::Returned => return false,
                    Published::NotSent(cause) | Published::Unknown(cause) => {
                        tracing::debug!(cause, "a reply is not confirmed yet")
                    }
                }
                backoff.wait().await;
            }
        };
        tokio::time::timeout(until(expiry, self.node.clock.now()), attempts).await.unwrap_or(false)
    }
}
