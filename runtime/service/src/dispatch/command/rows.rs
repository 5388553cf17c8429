//! The outbox rows of one outcome: its reply and its facts, encoded before anything is committed.

use prost::Message;
use symbolon_core::staged::StagedMessage;
use symbolon_core::{Fault, Uuid};
use symbolon_wire::Bytes;
use symbolon_wire::envelope::seal;
use symbolon_wire::metadata::{EventMetadata, RequestError, wire_time};

use super::{Command, Commands};
use crate::clock::until;
use crate::ports::store::{NewRow, Outcome, Row};
use crate::telemetry::trace;

impl Commands {
    pub(super) fn rows(
        &self,
        command: &Command<'_>,
        outcome: &Outcome,
        facts: Vec<StagedMessage>,
    ) -> Result<Vec<NewRow>, Fault> {
        let (cx, headers, limit) = (&command.cx, trace::current(), self.node.limits.message_bytes);
        let row = |id, caller: &str, routing_key: &str, body: Bytes| match body.len() <= limit {
            true => Ok(Row {
                id,
                caller: caller.to_owned(),
                routing_key: routing_key.to_owned(),
                headers: headers.clone(),
                body,
                generation: 1,
            }),
            false => Err(Fault::permanent(format!("a reply or a fact is larger than the limit of {limit} bytes"))),
        };
        let mut rows = Vec::with_capacity(facts.len() + 1);
        if let Some(reply) = command.reply {
            let body = match outcome.version {
                Some(_) => reply.to.response(command.decider.kind(), &outcome.answer, outcome.version),
                None => {
                    reply.to.refusal(RequestError::decode(outcome.answer.clone()).map_err(Fault::permanent)?.into())
                }
            };
            let life = until(reply.expiry, self.node.clock.now());
            rows.push(NewRow {
                row: row(cx.request_id, cx.caller, reply.address, body)?,
                reply: Some((life, command.intent(&outcome.fingerprint))),
            });
        }
        for (index, StagedMessage { key, message }) in (0..).zip(facts) {
            let kind =
                self.events.get(key).ok_or_else(|| Fault::permanent(format!("`{key}` is another owner's event")))?;
            let payload = (kind.encode_staged)(message)
                .map_err(|invalid| Fault::permanent(format!("`{key}` breaks its contract: {invalid}")))?;
            let id = Uuid::now_v7();
            let metadata = EventMetadata {
                event_id: id.to_string(),
                occurred_at: Some(wire_time(cx.now)),
                stream: command.decider.home().name.to_owned(),
                aggregate_id: cx.aggregate_id.clone(),
                revision: outcome.version.unwrap_or_default(),
                index,
                correlation_id: cx.correlation_id.clone(),
                causation_id: cx.request_id.to_string(),
                visibility: kind.visibility as i32,
            };
            rows.push(NewRow { row: row(id, "", key, seal(&metadata, kind.number, &payload).into())?, reply: None });
        }
        Ok(rows)
    }
}
