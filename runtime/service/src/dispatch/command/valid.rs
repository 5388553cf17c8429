//! A valid command of a known kind, and how the store knows it.

use std::sync::Arc;

use symbolon_core::{CommandContext, Refusal, Timestamp, Uuid};
use symbolon_wire::Bytes;
use symbolon_wire::metadata::CommandMetadata;

use super::Decider;
use crate::aggregates::{ID_RULE, is_aggregate_id};
use crate::clock::{FURTHEST_AHEAD, until};
use crate::dispatch::admission::Known;
use crate::dispatch::fingerprint::Fingerprint;
use crate::dispatch::reply::ReplyTo;
use crate::dispatch::{derived_id, request};
use crate::ports::store::{CommandKey, Lookup, Outcome};

pub(super) struct Command<'a> {
    pub(super) decider: &'a dyn Decider,
    pub(super) cx: CommandContext,
    pub(super) issued_at: Timestamp,
    pub(super) expected_version: Option<u64>,
    pub(super) payload: Bytes,
    pub(super) fingerprint: Fingerprint,
    /// `None` for a one-way command.
    pub(super) reply: Option<&'a Reply<'a>>,
}

pub(super) struct Reply<'a> {
    pub(super) to: ReplyTo<'a>,
    pub(super) address: &'a str,
    pub(super) expiry: Timestamp,
}

impl<'a> Command<'a> {
    pub(super) fn validate(
        decider: &'a dyn Decider,
        Known { caller, payload, .. }: Known,
        metadata: &CommandMetadata,
        reply: Option<&'a Reply<'a>>,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let request = request::context(caller, metadata, reply.is_some(), now)?;
        let command_id = request::uuid(&metadata.command_id, "command_id")?;
        if !is_aggregate_id(&metadata.aggregate_id) {
            return Err(Refusal::invalid_argument("metadata.aggregate_id", ID_RULE));
        }
        let issued_at = request::time(metadata.issued_at, "issued_at")?;
        if until(issued_at, now) > FURTHEST_AHEAD {
            return Err(Refusal::invalid_argument(
                "metadata.issued_at",
                "it is more than an hour ahead of the owner's clock",
            ));
        }

        let cx =
            CommandContext { request, command_id, aggregate_id: metadata.aggregate_id.clone(), ..Default::default() };
        let fingerprint = Fingerprint::of(decider, metadata, &payload);
        Ok(Self { decider, cx, issued_at, expected_version: metadata.expected_version, payload, fingerprint, reply })
    }

    pub(super) fn key(&self) -> CommandKey {
        CommandKey { caller: self.cx.caller, command_id: self.cx.command_id, request_id: self.cx.request_id }
    }

    pub(super) fn lookup(&self) -> Lookup {
        Lookup {
            home: Arc::clone(self.decider.home()),
            aggregate_id: self.cx.aggregate_id.clone(),
            command: Some(self.key()),
        }
    }

    /// The same whenever this command is decided at this version, as it is again after a restore from a backup. The
    /// ids of all that it stages are derived from this, so their receivers know a repeat.
    pub(super) fn decision_id(&self, owner: &str, version: u64) -> Uuid {
        derived_id(
            self.cx.command_id,
            &[owner.as_bytes(), self.cx.caller.as_bytes(), &self.fingerprint.0, &version.to_be_bytes()],
        )
    }

    /// What a receipt remembers of its request.
    pub(super) fn intent(&self, fingerprint: &[u8]) -> Vec<u8> {
        [self.cx.command_id.as_bytes(), fingerprint].concat()
    }

    pub(super) fn outcome(&self, version: Option<u64>, answer: Vec<u8>) -> Outcome {
        Outcome {
            fingerprint: self.fingerprint.0.clone(),
            request: self.payload.clone(),
            version,
            answer: answer.into(),
        }
    }
}
