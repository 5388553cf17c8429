//! A query, or a request of a view, from delivery to acknowledgement.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{Code, Fault, Refusal, Timestamp};
use symbolon_wire::metadata::CommandMetadata;
use symbolon_wire::{Bytes, Failure, Owner, Respond, Role};

use super::admission::{Admitted, Gate, Known};
use super::guard::{cut_short, guarded};
use super::reply::{ReplyTo, internal};
use super::{Dispatcher, request};
use crate::clock::until;
use crate::node::Node;
use crate::ports::{Message, Verdict};

/// How long a reply may wait for the broker, however distant the caller's deadline.
const REPLY_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Queries {
    node: Arc<Node>,
    gate: Gate,
    /// By key.
    handlers: HashMap<&'static str, Box<dyn Respond>>,
}

impl Queries {
    pub(crate) fn new(
        node: &Arc<Node>,
        owner: &'static Owner,
        role: Role,
        handlers: HashMap<&'static str, Box<dyn Respond>>,
    ) -> Self {
        Self { node: Arc::clone(node), gate: Gate::new(node, owner, role), handlers }
    }

    /// The verdict, and the outcome to count.
    async fn answer(&self, address: &str, Admitted { metadata, known, .. }: Admitted) -> (Verdict, &'static str) {
        let node = &*self.node;
        let expiry = request::expiry(node, &metadata, node.limits.handler_timeout.saturating_add(REPLY_PATIENCE));
        if expiry <= node.clock.now() {
            return (Verdict::Reject, "expired");
        }
        let reply = ReplyTo::new(node, address, &metadata.request_id);
        let (body, outcome) = match self.run(known, &metadata, &reply, expiry).await {
            Ok(response) => (response, "OK"),
            Err(refusal) => {
                let outcome = refusal.code.name();
                (reply.refusal(refusal), outcome)
            }
        };
        if expiry <= node.clock.now() {
            (Verdict::Reject, "expired")
        } else if reply.send(body, expiry).await {
            (Verdict::Acknowledge, outcome)
        } else {
            (Verdict::Reject, "undeliverable")
        }
    }

    async fn run(
        &self,
        known: Option<Known>,
        metadata: &CommandMetadata,
        reply: &ReplyTo<'_>,
        expiry: Timestamp,
    ) -> Result<Bytes, Refusal> {
        let Some((handler, Known { caller, kind, payload })) =
            known.and_then(|known| Some((self.handlers.get(known.kind.key)?, known)))
        else {
            return Err(Refusal::new(Code::Unavailable, "this replica does not know the kind yet"));
        };
        let limits = &self.node.limits;
        let cx = request::context(caller, metadata, true, self.node.clock.now())?;
        let fault = match guarded(until(expiry, cx.now).min(limits.handler_timeout), handler.respond(&cx, payload))
            .await
        {
            Ok(Ok(response)) => match reply.response(kind, &response, None) {
                body if body.len() <= limits.message_bytes => return Ok(body),
                _ => {
                    Fault::permanent(format!("the response is larger than the limit of {} bytes", limits.message_bytes))
                }
            },
            Ok(Err(Failure::Refused(refusal))) => return Err(refusal),
            Ok(Err(Failure::Fault(fault))) | Err(fault) => fault,
        };
        tracing::error!(error = cut_short(&fault), passing = fault.is_passing(), "a query failed");
        Err(if fault.is_passing() {
            Refusal::new(Code::Unavailable, "the owner cannot answer now")
        } else {
            internal()
        })
    }
}

impl Dispatcher for Queries {
    async fn dispatch(&self, message: Message) -> Verdict {
        request::observed(&self.node, &self.gate, &message, |admitted| self.answer(&message.reply_to, admitted)).await
    }
}
