//! The attempts of one call. Each has its own request id; a command's id never changes.

use symbolon_core::{CallError, Code, Refusal, Timestamp, Uuid};
use symbolon_wire::envelope::{open_reply, seal};
use symbolon_wire::metadata::{CommandMetadata, wire_time};
use symbolon_wire::{Answer, Bytes, Kind, Outgoing, Role, names};

use super::line::Lines;
use crate::node::Node;
use crate::ports::{Message, Published};
use crate::telemetry::trace;

pub(super) struct Attempts<'a> {
    node: &'a Node,
    lines: &'a Lines,
    kind: &'static Kind,
    /// A query's metadata is the first five fields of a command's, so one type encodes both.
    metadata: CommandMetadata,
    payload: Vec<u8>,
    /// What to tell the caller if the call ends now.
    so_far: CallError,
}

impl<'a> Attempts<'a> {
    pub(super) fn new(
        node: &'a Node,
        lines: &'a Lines,
        request: Outgoing,
        now: Timestamp,
        deadline: Timestamp,
    ) -> Self {
        let Outgoing { kind, call, target, payload } = request;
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
            metadata.visibility = kind.visibility as i32;
            metadata.issued_at = Some(wire_time(now));
        }
        let so_far =
            CallError::NotSent("there was no connection in time, or too many other calls are waiting".to_owned());
        Self { node, lines, kind, metadata, payload, so_far }
    }

    /// `None` if another attempt may do better.
    pub(super) async fn next(&mut self) -> Option<Result<Answer, CallError>> {
        self.metadata.request_id = Uuid::now_v7().to_string();
        if self.metadata.correlation_id.is_empty() {
            self.metadata.correlation_id.clone_from(&self.metadata.request_id);
        }
        let (body, limit) = (seal(&self.metadata, self.kind.number, &self.payload), self.node.limits.message_bytes);
        if body.len() > limit {
            let too_large = format!("the request is larger than the limit of {limit} bytes");
            return Some(Err(CallError::Refused(Refusal::invalid_argument("", too_large))));
        }
        let line = match self.lines.current().await {
            Ok(line) => line,
            Err(error) => return self.not_sent(error.cause),
        };
        let mut waiter = line.wait_for(&self.metadata.request_id, &self.node.metrics.calls_in_flight);
        let publishing = self.node.broker.publish(Message {
            exchange: names::out_exchange(self.node.manifest.context),
            routing_key: self.kind.key.to_owned(),
            label: self.kind.key.to_owned(),
            message_id: self.metadata.request_id.clone(),
            reply_to: line.address.clone(),
            headers: trace::current(),
            body: body.into(),
            ..Message::default()
        });

        let before = std::mem::replace(&mut self.so_far, CallError::OutcomeUnknown("no reply came in time".to_owned()));
        // A reply may overtake its request's confirm.
        let reply = tokio::select! {
            biased;
            reply = waiter.reply() => reply,
            published = publishing => match published {
                Published::Routed => waiter.reply().await,
                Published::Unknown(cause) => return self.unknown(cause),
                Published::Returned => {
                    self.so_far = before;
                    return self.not_sent("no queue is bound for it; has the broker been provisioned?".to_owned());
                }
                Published::NotSent(cause) => {
                    self.so_far = before;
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
        let is_command = self.kind.role == Role::Command;
        Some(match open_reply(body, self.kind) {
            Ok((metadata, _)) if metadata.request_id != self.metadata.request_id => {
                Err(CallError::OutcomeUnknown("the reply answers another request".to_owned()))
            }
            Ok((metadata, Ok(response))) => Ok(Answer { response, version: metadata.version }),
            Ok((_, Err(refusal))) if refusal.code == Code::Unavailable => {
                self.so_far = if is_command {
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

    /// An earlier attempt that may have arrived still may have.
    fn not_sent<T>(&mut self, cause: String) -> Option<T> {
        if let CallError::NotSent(_) = self.so_far {
            self.so_far = CallError::NotSent(cause);
        }
        None
    }

    fn unknown<T>(&mut self, cause: String) -> Option<T> {
        self.so_far = CallError::OutcomeUnknown(cause);
        None
    }

    pub(super) fn give_up(self) -> CallError {
        self.so_far
    }
}
