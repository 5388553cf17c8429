//! The outbox row of a command's reply.

use prost::Message;
use symbolon_core::Fault;
use symbolon_wire::metadata::RequestError;

use super::Commands;
use super::valid::Command;
use crate::clock::until;
use crate::ports::store::{NewRow, Outcome};

impl Commands {
    /// A one-way command has none.
    pub(super) fn reply_rows(&self, command: &Command<'_>, outcome: &Outcome) -> Result<Vec<NewRow>, Fault> {
        let Some(reply) = command.reply else { return Ok(Vec::new()) };
        let body = match outcome.version {
            Some(_) => reply.to.response(command.decider.kind(), &outcome.answer, outcome.version),
            None => reply.to.refusal(RequestError::decode(outcome.answer.clone()).map_err(Fault::permanent)?.into()),
        };
        let mut new = self.staging.row(command.cx.request_id, reply.address, body)?;
        new.row.caller = command.cx.caller.to_owned();
        new.reply = Some((until(reply.expiry, self.node.clock.now()), command.intent(&outcome.fingerprint)));
        Ok(vec![new])
    }
}
