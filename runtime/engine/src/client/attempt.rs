//! The attempts of one call. Each has its own request id; a command's id never changes.

use std::sync::Arc;

use symbolon_core::{CallError, Code, Refusal, Timestamp, Uuid};
use symbolon_wire::envelope::{open_reply, seal};
use symbolon_wire::metadata::{CommandMetadata, wire_time};
use symbolon_wire::{Answer, Bytes, Outgoing, Role, names};

use super::reply_queue::ReplyQueues;
use crate::manifest::Kind;
use crate::node::Node;
use crate::ports::{Message, Published};
use crate::telemetry::trace;

/// A kind that may be sent, and the way that its replies come back.
pub(super) struct Callee {
    pub(super) kind: Kind,
    /// The field numbers of all responses in its owner's reply envelope.
    pub(super) reply_numbers: Vec<u32>,
    pub(super) reply_queues: Arc<ReplyQueues>,
}

pub(super) struct CallAttempts<'a> {
    node: &'a Node,
    callee: &'a Callee,
    /// A query's metadata is the first five fields of a command's, so one type encodes both.
    metadata: CommandMetadata,
    payload: Vec<u8>,
    /// What to tell the caller if the call ends now.
    error_so_far: CallError,
}

impl<'a> CallAttempts<'a> {
    pub(super) fn new(
        node: &'a Node,
        callee: &'a Callee,
        request: Outgoing,
        now: Timestamp,
        deadline: Timestamp,
    ) -> Self {
        let Outgoing { call, target, payload } = request;
        let (actor_id, actor_roles) = call.actor.map(|actor| (Some(actor.id), actor.roles)).unwrap_or_default();
        let mut metadata = CommandMetadata {
            deadline: Some(wire_time(deadline)),
            actor_id,
            actor_roles,
            correlation_id: call.correlation_id,
            ..Default::default()
        };
        if let Some(target) = target {
            metadata.command_id = target.command_id.to_string();
            metadata.aggregate_id = target.aggregate_id;
            metadata.expected_version = target.expected_version;
            metadata.visibility = callee.kind.visibility as i32;
            metadata.issued_at = Some(wire_time(now));
        }
        let error_so_far =
            CallError::NotSent("there was no connection in time, or too many other calls are waiting".to_owned());
        Self { node, callee, metadata, payload, error_so_far }
    }

    /// `None` if another attempt may do better.
    pub(super) async fn next(&mut self) -> Option<Result<Answer, CallError>> {
        self.metadata.request_id = Uuid::now_v7().to_string();
        if self.metadata.correlation_id.is_empty() {
            self.metadata.correlation_id.clone_from(&self.metadata.request_id);
        }
        let body = seal(&self.metadata, self.callee.kind.number, &self.payload);
        let limit = self.node.limits.message_bytes;
        if body.len() > limit {
            let too_large = format!("the request is larger than the limit of {limit} bytes");
            return Some(Err(CallError::Refused(Refusal::invalid_argument("", too_large))));
        }
        let reply_queue = match self.callee.reply_queues.current().await {
            Ok(reply_queue) => reply_queue,
            Err(error) => return self.not_sent(error.cause),
        };
        let mut waiter = reply_queue.wait_for(&self.metadata.request_id, &self.node.metrics.calls_in_flight);
        let publishing = self.node.broker.publish(Message {
            exchange: names::out_exchange(self.node.context_name()),
            routing_key: self.callee.kind.key.to_string(),
            message_type: self.callee.kind.key.to_string(),
            message_id: self.metadata.request_id.clone(),
            reply_to: reply_queue.address.clone(),
            headers: trace::current(),
            body: body.into(),
            ..Message::default()
        });

        // From here on the request may arrive, unless the broker says that it did not.
        let before =
            std::mem::replace(&mut self.error_so_far, CallError::OutcomeUnknown("no reply came in time".to_owned()));
        // A reply may overtake its request's confirm.
        let reply = tokio::select! {
            biased;
            reply = waiter.reply() => reply,
            published = publishing => match published {
                Published::Routed => waiter.reply().await,
                Published::Unconfirmed(cause) => return self.unknown(cause),
                Published::Returned => {
                    self.error_so_far = before;
                    return self.not_sent("no queue is bound for it; has the broker been provisioned?".to_owned());
                }
                Published::NotSent(cause) => {
                    self.error_so_far = before;
                    return self.not_sent(cause);
                }
            },
        };
        match reply {
            Some(body) => self.read(body),
            None => self.unknown("the connection was lost".to_owned()),
        }
    }

    fn read(&mut self, body: Bytes) -> Option<Result<Answer, CallError>> {
        let is_command = self.callee.kind.role == Role::Command;
        Some(match open_reply(body, self.callee.kind.reply_number, &self.callee.reply_numbers) {
            Ok((metadata, _)) if metadata.request_id != self.metadata.request_id => {
                Err(CallError::OutcomeUnknown("the reply answers another request".to_owned()))
            }
            Ok((metadata, Ok(response))) => Ok(Answer { response, version: metadata.version }),
            Ok((_, Err(refusal))) if refusal.code == Code::Unavailable => {
                self.error_so_far = if is_command {
                    CallError::OutcomeUnknown(refusal.to_string())
                } else {
                    CallError::Refused(refusal)
                };
                return None;
            }
            Ok((_, Err(refusal))) if refusal.code == Code::Internal && is_command => {
                Err(CallError::OutcomeUnknown(refusal.to_string()))
            }
            Ok((_, Err(refusal))) => Err(CallError::Refused(refusal)),
            Err(invalid) => Err(CallError::OutcomeUnknown(format!("the reply breaks its contract: {invalid}"))),
        })
    }

    /// If an earlier attempt may have arrived, the call's outcome stays unknown.
    fn not_sent<T>(&mut self, cause: String) -> Option<T> {
        if let CallError::NotSent(_) = self.error_so_far {
            self.error_so_far = CallError::NotSent(cause);
        }
        None
    }

    fn unknown<T>(&mut self, cause: String) -> Option<T> {
        self.error_so_far = CallError::OutcomeUnknown(cause);
        None
    }

    pub(super) fn give_up(self) -> CallError {
        self.error_so_far
    }
}
