//! A command whose metadata is valid, and the names that it is stored under.

use std::sync::Arc;

use symbolon_core::{CommandContext, Refusal, Timestamp, Uuid};
use symbolon_wire::Bytes;
use symbolon_wire::metadata::CommandMetadata;

use super::fingerprint::Fingerprint;
use crate::clock::until;
use crate::ids::{ID_RULE, derived_id, is_aggregate_id};
use crate::node::Node;
use crate::ports::{AnsweredRequest, Collection, CommandKey, Outcome};
use crate::registry::CommandRegistration;
use crate::request::{Recognised, metadata};
use crate::telemetry::trace;

pub(super) struct Command<C: Collection> {
    pub(super) registration: Arc<CommandRegistration<C>>,
    pub(super) cx: CommandContext,
    pub(super) key: CommandKey,
    pub(super) issued_at: Timestamp,
    pub(super) expected_version: Option<u64>,
    pub(super) payload: Bytes,
    /// `None` for a one-way command, which nobody waits for.
    pub(super) reply_queue: Option<Uuid>,
    /// Its handler runs in the task of its aggregate's line, and not in that of its delivery.
    pub(super) trace: trace::Captured,
    fingerprint: Fingerprint,
}

impl<C: Collection> Command<C> {
    pub(super) fn validate(
        node: &Node,
        registration: &Arc<CommandRegistration<C>>,
        request: Recognised<'_>,
        metadata: &CommandMetadata,
        reply_queue: Option<Uuid>,
    ) -> Result<Self, Refusal> {
        let now = node.clock.now();
        let request_context = metadata::handler_context(request.caller, metadata, reply_queue.is_some(), now)?;
        let command_id = metadata::uuid(&metadata.command_id, "command_id")?;
        if !is_aggregate_id(&metadata.aggregate_id) {
            return Err(Refusal::invalid_argument("metadata.aggregate_id", ID_RULE));
        }
        let issued_at = metadata::time(metadata.issued_at, "issued_at")?;
        let max_lead = node.limits.max_clock_lead();
        if until(issued_at, now) > max_lead {
            let rule = format!("it is more than {} seconds ahead of the owner's clock", max_lead.as_secs());
            return Err(Refusal::invalid_argument("metadata.issued_at", rule));
        }

        Ok(Self {
            registration: Arc::clone(registration),
            key: CommandKey { caller: request.caller.name.clone(), command_id, request_id: request_context.request_id },
            cx: CommandContext {
                request: request_context,
                command_id,
                aggregate_id: metadata.aggregate_id.clone(),
                ..CommandContext::default()
            },
            issued_at,
            expected_version: metadata.expected_version,
            fingerprint: Fingerprint::of(&request.kind.key, metadata, &request.payload, &*registration.handler),
            payload: request.payload,
            reply_queue,
            trace: trace::Captured::here(),
        })
    }

    pub(super) fn asks_the_same_as(&self, stored: &Outcome) -> bool {
        self.fingerprint.matches(&self.payload, stored, &*self.registration.handler)
    }

    /// Whether the outcome of one would be part of the other's history.
    pub(super) fn shares_an_id_with(&self, other: &Self) -> bool {
        let is_shared = self.key.command_id == other.key.command_id || self.key.request_id == other.key.request_id;
        is_shared && self.key.caller == other.key.caller
    }

    /// The same whenever this command is decided at this version, as it is again after a restore from a backup. The
    /// ids of all that it stages are derived from this, so their receivers know a repeat.
    pub(super) fn decision_id(&self, owner: &str, version: u64) -> Uuid {
        let caller = self.key.caller.as_bytes();
        derived_id(self.key.command_id, &[owner.as_bytes(), caller, &self.fingerprint.bytes, &version.to_be_bytes()])
    }

    /// `version` is `None` for a rejection.
    pub(super) fn outcome(&self, place: u32, version: Option<u64>, answer: Vec<u8>) -> Outcome {
        Outcome {
            place,
            fingerprint: self.fingerprint.bytes.clone(),
            payload: self.fingerprint.needs_payload.then(|| self.payload.clone()),
            version,
            answer: answer.into(),
        }
    }

    pub(super) fn answered_with(&self, outcome: Outcome, is_repeat: bool) -> AnsweredRequest {
        AnsweredRequest {
            key: self.key.clone(),
            kind: self.registration.key.clone(),
            actor_id: self.cx.actor.as_ref().map(|actor| actor.id.clone()),
            correlation_id: self.cx.correlation_id.clone(),
            reply_queue: self.reply_queue,
            outcome,
            is_repeat,
        }
    }
}
