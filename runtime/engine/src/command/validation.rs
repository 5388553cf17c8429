//! A command whose metadata is valid, and the names that it is stored under.

use symbolon_core::{CommandContext, Refusal, Timestamp, Uuid};
use symbolon_wire::Bytes;
use symbolon_wire::metadata::CommandMetadata;

use super::fingerprint::Fingerprint;
use crate::clock::{MAX_CLOCK_LEAD, until};
use crate::ids::{ID_RULE, derived_id, is_aggregate_id};
use crate::manifest::Kind;
use crate::ports::{Collection, CommandKey, Lookup, Outcome};
use crate::registry::{CommandHandler, CommandRegistration};
use crate::request::{Recognised, ReplyTo, metadata};

pub(super) struct Command<'a, C: Collection> {
    pub(super) kind: &'a Kind,
    pub(super) collection: &'a C,
    pub(super) handler: &'a dyn CommandHandler<C::State>,
    pub(super) cx: CommandContext,
    pub(super) key: CommandKey,
    pub(super) issued_at: Timestamp,
    pub(super) expected_version: Option<u64>,
    pub(super) payload: Bytes,
    pub(super) fingerprint: Fingerprint,
    /// `None` for a one-way command, which nobody waits for.
    pub(super) reply_to: Option<&'a ReplyTo<'a>>,
}

impl<'a, C: Collection> Command<'a, C> {
    pub(super) fn validate(
        registration: &'a CommandRegistration<C>,
        request: Recognised<'a>,
        metadata: &CommandMetadata,
        reply_to: Option<&'a ReplyTo<'a>>,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let request_context = metadata::handler_context(request.caller, metadata, reply_to.is_some(), now)?;
        let command_id = metadata::uuid(&metadata.command_id, "command_id")?;
        if !is_aggregate_id(&metadata.aggregate_id) {
            return Err(Refusal::invalid_argument("metadata.aggregate_id", ID_RULE));
        }
        let issued_at = metadata::time(metadata.issued_at, "issued_at")?;
        if until(issued_at, now) > MAX_CLOCK_LEAD {
            let rule = "it is more than an hour ahead of the owner's clock";
            return Err(Refusal::invalid_argument("metadata.issued_at", rule));
        }

        let handler = &*registration.handler;
        Ok(Self {
            kind: request.kind,
            collection: &registration.collection,
            handler,
            key: CommandKey { caller: request.caller.name.clone(), command_id, request_id: request_context.request_id },
            cx: CommandContext {
                request: request_context,
                command_id,
                aggregate_id: metadata.aggregate_id.clone(),
                ..CommandContext::default()
            },
            issued_at,
            expected_version: metadata.expected_version,
            fingerprint: Fingerprint::of(&request.kind.key, metadata, &request.payload, handler),
            payload: request.payload,
            reply_to,
        })
    }

    pub(super) fn lookup(&self) -> Lookup<C> {
        Lookup {
            collection: self.collection.clone(),
            aggregate_id: self.cx.aggregate_id.clone(),
            command: Some(self.key.clone()),
        }
    }

    /// The same whenever this command is decided at this version, as it is again after a restore from a backup. The
    /// ids of all that it stages are derived from this, so their receivers know a repeat.
    pub(super) fn decision_id(&self, version: u64) -> Uuid {
        let owner = self.kind.owner.as_bytes();
        let caller = self.key.caller.as_bytes();
        derived_id(self.key.command_id, &[owner, caller, &self.fingerprint.0, &version.to_be_bytes()])
    }

    /// What a stored reply remembers of its request, so that the reuse of a request id can be told from a repeat.
    pub(super) fn command_identity(&self, fingerprint: &[u8]) -> Vec<u8> {
        [self.key.command_id.as_bytes(), fingerprint].concat()
    }

    /// `version` is `None` for a rejection.
    pub(super) fn outcome(&self, version: Option<u64>, answer: Vec<u8>) -> Outcome {
        Outcome {
            fingerprint: self.fingerprint.0.clone(),
            payload: self.payload.clone(),
            version,
            answer: answer.into(),
        }
    }
}
