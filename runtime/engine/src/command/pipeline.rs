//! A command, from delivery to acknowledgement. Each function is one step, and calls the one below it.
//!
//! The handler runs while no connection and no database lock is held. Its decision is committed only if the aggregate
//! still has the version that was loaded, so the database decides every race.
//!
//! There is one remedy for a lost race, and for a commit whose confirmation was lost: start again at the load. If the commit
//! did go through, the load finds its outcome, and the handler does not run again. If it did not, the command is
//! decided afresh. And if it is still under way, the database lets only one of the two commits win.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use prost::Message as _;
use symbolon_core::{Code, Fault, Ids, Refusal};
use symbolon_wire::metadata::{CommandMetadata, RequestError};
use symbolon_wire::{Bytes, Failure, Role, names};

use super::history::History;
use super::validation::Command;
use crate::delivery::{Pipeline, Setback, Turns, Unfinished, WorkQueue, check_age, contain, contain_now};
use crate::manifest::Name;
use crate::node::Node;
use crate::outbox::{Origin, Relay, Staging};
use crate::ports::{
    Collection, Commit, CommitResult, Loaded, Message, NewOutcome, NewRow, Outcome, Position, ReplyTerms, Store,
    Verdict,
};
use crate::registry::CommandRegistration;
use crate::request::{Admission, Admitted, Recognised, ReplyTo, internal_error};
use crate::telemetry::Handled;

/// The longest that a reply is worth sending, however distant the caller's deadline.
const LONGEST_REPLY_LIFETIME: Duration = Duration::from_secs(300);
/// After this many lost races, a command is postponed.
const MAX_LOST_RACES: usize = 16;

pub(crate) struct CommandPipeline<C: Collection> {
    node: Arc<Node>,
    queue: WorkQueue,
    admission: Admission,
    /// By key, each with its collection's name.
    registrations: HashMap<Name, (CommandRegistration<C>, Name)>,
    turns: Turns,
    staging: Staging,
    store: Arc<dyn Store<C>>,
    relay: Arc<Relay>,
}

/// How a command ended.
enum End {
    /// Its outcome is stored, and any reply is in the outbox.
    Done(Handled),
    /// This very request was answered before, with this envelope. The relay may send it as well, and the caller drops
    /// whichever comes second.
    ResendReply(Bytes),
    /// It gets a refusal that is not stored.
    Refused(Refusal),
    /// It must be tried again later, or be dead-lettered.
    Unfinished(Setback),
}

/// How one pass of loading, deciding and committing ended.
enum Pass {
    Ended(End),
    /// Nothing was written, and another pass must find out what is there now.
    LostRace,
}

impl<C: Collection> Pipeline for CommandPipeline<C> {
    fn queue(&self) -> &str {
        &self.queue.name
    }

    /// Step 1: the receiver's checks. The worker acknowledges the delivery only after all the other steps.
    async fn handle(&self, message: Message) -> Verdict {
        self.admission.admit_and(&message, |admitted| self.run_and_settle(&message, admitted)).await
    }
}

impl<C: Collection> CommandPipeline<C> {
    pub(crate) fn new(
        node: &Arc<Node>,
        registrations: Vec<CommandRegistration<C>>,
        store: &Arc<dyn Store<C>>,
        relay: &Arc<Relay>,
    ) -> Self {
        let name = names::work_queue(node.context_name(), node.context_name(), Role::Command);
        let by_key = registrations.into_iter().map(|each| {
            let collection_name = Name::from(each.collection.name());
            (each.key.clone(), (each, collection_name))
        });
        Self {
            node: Arc::clone(node),
            queue: WorkQueue { node: Arc::clone(node), name, outbox: store.clone() },
            admission: Admission::new(node, Role::Command),
            registrations: by_key.collect(),
            // One aggregate may take half of the queue's deliveries, which leaves the rest to the others.
            turns: Turns::new(usize::from(node.limits.concurrency / 2)),
            staging: Staging::new(node),
            store: Arc::clone(store),
            relay: Arc::clone(relay),
        }
    }

    /// Step 2: run the command, and then do whatever its end still needs before the delivery may be acknowledged.
    async fn run_and_settle(&self, message: &Message, admitted: Admitted<'_>) -> Handled {
        let is_one_way = message.reply_to.is_empty();
        let reply_to = (!is_one_way)
            .then(|| ReplyTo::new(&self.node, &message.reply_to, &admitted.metadata, LONGEST_REPLY_LIFETIME));

        let end = self.run_passes(admitted.recognised, &admitted.metadata, reply_to.as_ref()).await;

        let setback = match (end, &reply_to) {
            (End::Done(handled), _) => return handled,
            (End::ResendReply(envelope), _) => {
                if let Some(reply_to) = &reply_to {
                    reply_to.send(envelope).await;
                }
                return Handled::Duplicate;
            }
            (End::Refused(refusal), Some(reply_to)) => {
                let handled = Handled::Refused(refusal.code);
                reply_to.send(reply_to.refusal_envelope(refusal)).await;
                return handled;
            }
            // Nobody waits for a one-way command's refusal, so it goes to the dead queue, where an operator sees it.
            (End::Refused(refusal), None) => Setback::Failed(Fault::permanent(refusal)),
            (End::Unfinished(setback), _) => setback,
        };
        let unfinished = Unfinished { queue: &self.queue, message, sender: admitted.sender, subscription: None };
        let handled = unfinished.set_aside(setback).await;
        if let (Handled::DeadLettered, Some(reply_to)) = (handled, reply_to) {
            reply_to.send(reply_to.refusal_envelope(internal_error())).await;
        }
        handled
    }

    /// Step 3: validate the metadata, wait for the aggregate's turn, and make passes until one ends the command.
    async fn run_passes(
        &self,
        request: Option<Recognised<'_>>,
        metadata: &CommandMetadata,
        reply_to: Option<&ReplyTo<'_>>,
    ) -> End {
        let Some(request) = request else { return End::Unfinished(Setback::UnknownKind) };
        let Some((registration, collection_name)) = self.registrations.get(&request.kind.key) else {
            return End::Unfinished(Setback::UnknownKind);
        };
        let command = match Command::validate(registration, request, metadata, reply_to, self.node.clock.now()) {
            Ok(command) => command,
            Err(refusal) => return End::Refused(refusal),
        };
        let turn = self.turns.take(collection_name.clone(), &command.cx.aggregate_id);
        let Ok(Some(_turn)) = tokio::time::timeout(self.node.limits.handler_timeout, turn).await else {
            return End::Unfinished(Setback::Busy);
        };

        for _ in 0..MAX_LOST_RACES {
            // If the connection breaks anywhere in a pass, even during its commit, this makes the whole pass again.
            match self.queue.retry_through_outage(|| self.run_pass(&command)).await {
                Ok(Pass::Ended(end)) => return end,
                Ok(Pass::LostRace) => self.node.metrics.command_reruns.inc(),
                Err(setback) => return End::Unfinished(setback),
            };
        }
        End::Unfinished(Setback::Busy)
    }

    /// Step 4, where each pass begins: load the aggregate, and see whether the command has been decided already.
    async fn run_pass(&self, command: &Command<'_, C>) -> Result<Pass, Fault> {
        contain_now(|| command.handler.check_ready())??;
        let mut loaded = self.store.load(command.lookup()).await?;
        let end = match History::of(command, &loaded.outcomes, loaded.reply.take()) {
            History::New => {
                // The age is checked after the load. Otherwise the outcome could be purged between the two, and an old
                // command would look new.
                check_age(&self.node, &*self.store, command.key.request_id, command.issued_at).await?;
                return self.decide(command, loaded).await;
            }
            History::SameCommand(outcome) if command.reply_to.is_some() => {
                // The new request gets a reply of its own, with the stored answer.
                let rows = self.reply_row(command, &outcome)?;
                return self.commit(command, None, rows, Handled::Duplicate).await;
            }
            History::SameCommand(outcome) if outcome.version.is_some() => End::Done(Handled::Duplicate),
            History::SameCommand(rejection) => End::Refused(stored_refusal(&rejection)?),
            History::SameRequest(envelope) => End::ResendReply(envelope),
            History::Conflict(refusal) => End::Refused(refusal),
        };
        Ok(Pass::Ended(end))
    }

    /// Step 5: run the handler, and turn its decision into an outcome and outbox rows.
    async fn decide(&self, command: &Command<'_, C>, loaded: Loaded<C::State>) -> Result<Pass, Fault> {
        let loaded_version = loaded.version;
        if command.expected_version.is_some_and(|expected| expected != loaded_version) {
            let stale = Refusal::new(Code::VersionConflict, "the aggregate does not have the expected version");
            return self.reject(command, loaded_version, stale).await;
        }
        let decision_id = command.decision_id(loaded_version);
        let mut cx = command.cx.clone();
        cx.request.now = self.node.clock.now();
        cx.ids = Ids::derived_from(decision_id, loaded.secret);

        let deciding =
            async { command.handler.decide(&cx, loaded.state, loaded_version, command.payload.clone()).await };
        let decision = match contain(self.node.limits.handler_timeout, deciding).await? {
            Ok(decision) => decision,
            Err(Failure::Refused(refusal)) => return self.reject(command, loaded_version, refusal).await,
            Err(Failure::Fault(fault)) => return Err(fault),
        };

        let raises_version = decision.raises_version();
        let version = loaded_version + u64::from(raises_version);
        let outcome = command.outcome(Some(version), decision.response);
        let origin = Origin {
            id: decision_id,
            subscription: "",
            time: cx.now,
            stream: command.collection.name(),
            aggregate_id: &cx.aggregate_id,
            position: Position { epoch: loaded.epoch, revision: version, index: 0 },
            correlation_id: &cx.correlation_id,
            causation_id: cx.request_id,
        };
        let mut rows = self.reply_row(command, &outcome)?;
        rows.extend(self.staging.rows(&origin, decision.staged)?);
        let new_outcome = NewOutcome { loaded_version, change: raises_version.then_some(decision.change), outcome };

        match self.commit(command, Some(new_outcome), rows, Handled::Ok).await? {
            // The store refused the change, which is a rejection like the handler's own.
            Pass::Ended(End::Refused(refusal)) => self.reject(command, loaded_version, refusal).await,
            pass => Ok(pass),
        }
    }

    /// Step 5, if the answer is no. A rejection is stored, so that a caller who was told no never sees a repeat of the
    /// command succeed.
    async fn reject(&self, command: &Command<'_, C>, loaded_version: u64, refusal: Refusal) -> Result<Pass, Fault> {
        if command.reply_to.is_none() {
            // A one-way command's rejection is not stored, so that a replay may yet succeed. Without a commit, nothing has
            // checked the version. Check it here: another replica may just have applied this same command, which would
            // make our rejection false.
            let is_current = self.store.load(command.lookup()).await?.version == loaded_version;
            return Ok(if is_current { Pass::Ended(End::Refused(refusal)) } else { Pass::LostRace });
        }
        let handled = Handled::Refused(refusal.code);
        let outcome = command.outcome(None, RequestError::from(refusal).encode_to_vec());
        let rows = self.reply_row(command, &outcome)?;
        self.commit(command, Some(NewOutcome { loaded_version, change: None, outcome }), rows, handled).await
    }

    /// Step 6: commit, and only then publish.
    ///
    /// If the commit's confirmation is lost, this returns an error and publishes nothing. Any rows that were committed are
    /// found by the relay's polling when their lease runs out.
    async fn commit(
        &self,
        command: &Command<'_, C>,
        new_outcome: Option<NewOutcome<C::State>>,
        rows: Vec<NewRow>,
        handled: Handled,
    ) -> Result<Pass, Fault> {
        let to_send: Vec<_> = rows.iter().filter_map(NewRow::to_send_now).collect();
        let commit = Commit {
            collection: command.collection.clone(),
            aggregate_id: command.cx.aggregate_id.clone(),
            command: command.key.clone(),
            new_outcome,
            rows,
        };
        Ok(match self.store.commit(commit).await? {
            CommitResult::Committed => {
                to_send.into_iter().for_each(|row| self.relay.send_now(row));
                Pass::Ended(End::Done(handled))
            }
            CommitResult::LostRace => Pass::LostRace,
            CommitResult::Refused(refusal) => Pass::Ended(End::Refused(refusal)),
        })
    }

    /// The outbox row that gives `outcome` to this request. A one-way command has none.
    fn reply_row(&self, command: &Command<'_, C>, outcome: &Outcome) -> Result<Vec<NewRow>, Fault> {
        let Some(reply_to) = command.reply_to else { return Ok(Vec::new()) };
        let envelope = match outcome.version {
            Some(version) => reply_to.response_envelope(command.kind, &outcome.answer, Some(version)),
            None => reply_to.refusal_envelope(stored_refusal(outcome)?),
        };
        let mut new = self.staging.row(command.key.request_id, reply_to.address, envelope)?;
        new.row.caller = command.key.caller.to_string();
        new.reply = Some(ReplyTerms {
            lifetime: reply_to.time_left(),
            command_identity: command.command_identity(&outcome.fingerprint),
        });
        Ok(vec![new])
    }
}

fn stored_refusal(rejection: &Outcome) -> Result<Refusal, Fault> {
    RequestError::decode(rejection.answer.clone()).map(Refusal::from).map_err(Fault::permanent)
}
