//! The outbox rows of one outcome: its reply, and what the handler staged.

use prost::Message;
use symbolon_core::staged::Messages;
use symbolon_core::{Fault, Timestamp, Uuid};
use symbolon_wire::metadata::RequestError;

use super::Commands;
use super::valid::Command;
use crate::clock::until;
use crate::dispatch::staging::Origin;
use crate::ports::store::{Guard, NewRow, Outcome};

impl Commands {
    pub(super) fn rows(
        &self,
        command: &Command<'_>,
        outcome: &Outcome,
        (time, epoch): (Timestamp, u64),
        messages: Messages,
    ) -> Result<Vec<NewRow>, Fault> {
        let cx = &command.cx;
        let origin = Origin {
            subscription: "",
            time,
            stream: command.decider.home().name,
            aggregate_id: &cx.aggregate_id,
            guard: Guard { epoch, revision: outcome.version.unwrap_or_default(), index: 0 },
            correlation_id: &cx.correlation_id,
            causation_id: cx.request_id,
        };
        let mut rows = self.staging.rows(&origin, messages, Uuid::now_v7)?;
        if let Some(reply) = command.reply {
            let body = match outcome.version {
                Some(_) => reply.to.response(command.decider.kind(), &outcome.answer, outcome.version),
                None => {
                    reply.to.refusal(RequestError::decode(outcome.answer.clone()).map_err(Fault::permanent)?.into())
                }
            };
            let mut new = self.staging.row(cx.request_id, reply.address, body)?;
            new.row.caller = cx.caller.to_owned();
            new.reply = Some((until(reply.expiry, self.node.clock.now()), command.intent(&outcome.fingerprint)));
            rows.insert(0, new);
        }
        Ok(rows)
    }
}
