//! Deciding one command on one state. Nothing here is final until its chain has been committed.

use std::sync::Arc;

use prost::Message as _;
use symbolon_core::staged::Change;
use symbolon_core::{Code, Fault, Ids, Refusal};
use symbolon_wire::Failure;
use symbolon_wire::metadata::RequestError;

use super::validation::Command;
use crate::delivery::{Setback, contain};
use crate::node::Node;
use crate::outbox::{Origin, Staging};
use crate::ports::{Collection, Loaded, Outcome, Position, StagedRow};
use crate::request::ReplyTo;

/// How a command ends.
pub(super) enum End {
    /// It has this outcome, which is new.
    Decided(Outcome),
    /// It gets the outcome that it had before.
    Repeated(Outcome),
    /// It gets a refusal that is not stored.
    Refused(Refusal),
    /// It must be tried again later, or be dead-lettered.
    Unfinished(Setback),
}

/// One command's part in a chain.
pub(super) struct Link<S> {
    /// It holds if the chain is committed. So does a fault, since the handler may have seen a state that never was.
    pub(super) end: Result<End, Fault>,
    /// `Some` raises the version by one, also with [`Change::Keep`]. `None` leaves the aggregate alone.
    pub(super) change: Option<Change<S>>,
    pub(super) rows: Vec<StagedRow>,
}

impl<S> Link<S> {
    pub(super) fn without_change(end: Result<End, Fault>) -> Self {
        Self { end, change: None, rows: Vec::new() }
    }

    /// A rejection is stored, so that a caller who was told no never sees a repeat of the command succeed. That of a
    /// one-way command is not, so that a replay may yet succeed.
    pub(super) fn rejection<C: Collection>(command: &Command<C>, place: u32, refusal: Refusal) -> Self {
        Self::without_change(Ok(match command.reply_queue {
            Some(_) => End::Decided(command.outcome(place, None, RequestError::from(refusal).encode_to_vec())),
            None => End::Refused(refusal),
        }))
    }
}

pub(super) struct Decider {
    node: Arc<Node>,
    staging: Staging,
}

impl Decider {
    pub(super) fn new(node: &Arc<Node>) -> Self {
        Self { node: Arc::clone(node), staging: Staging::new(node) }
    }

    /// Runs the handler, and turns its decision into an outcome at `place` and staged rows.
    pub(super) async fn decide<C: Collection>(
        &self,
        command: &Command<C>,
        place: u32,
        aggregate: &Loaded<C::State>,
    ) -> Result<Link<C::State>, Fault> {
        if command.expected_version.is_some_and(|expected| expected != aggregate.version) {
            let stale = Refusal::new(Code::VersionConflict, "the aggregate does not have the expected version");
            return Ok(Link::rejection(command, place, stale));
        }
        let decision_id = command.decision_id(self.node.context_name(), aggregate.version);
        let mut cx = command.cx.clone();
        cx.request.now = self.node.clock.now();
        cx.ids = Ids::derived_from(decision_id, aggregate.secret);

        let handler = &command.registration.handler;
        let deciding =
            async { handler.decide(&cx, aggregate.state.as_ref(), aggregate.version, command.payload.clone()).await };
        let decision = match contain(self.node.limits.handler_timeout, deciding).await? {
            Ok(decision) => decision,
            Err(Failure::Refused(refusal)) => return Ok(Link::rejection(command, place, refusal)),
            Err(Failure::Fault(fault)) => return Err(fault),
        };
        let limit = self.node.limits.message_bytes;
        if command.reply_queue.is_some() && decision.response.len() + ReplyTo::ENVELOPE_BYTES > limit {
            return Err(Fault::permanent(format!("the reply is larger than the limit of {limit} bytes")));
        }

        let raises_version = decision.raises_version();
        let version = aggregate.version + u64::from(raises_version);
        let origin = Origin {
            id: decision_id,
            subscription: "",
            time: cx.now,
            stream: command.registration.collection.name(),
            aggregate_id: &cx.aggregate_id,
            position: Position { epoch: aggregate.epoch, revision: version, index: 0 },
            correlation_id: &cx.correlation_id,
            causation_id: cx.request_id,
        };
        Ok(Link {
            end: Ok(End::Decided(command.outcome(place, Some(version), decision.response))),
            change: raises_version.then_some(decision.change),
            rows: self.staging.rows(&origin, decision.staged)?,
        })
    }
}
