//! A command's way from delivery to acknowledgement, in order.
//!
//! The handler runs while no connection is held. Its work is committed under the version that was
//! loaded, and only the database's uniqueness rules decide a race. Whoever loses one, or cannot tell
//! whether a commit happened, loads again and finds out.

use std::sync::Arc;
use std::time::Duration;

use prost::Message as _;
use symbolon_core::{Code, Fault, Ids, Refusal, Uuid};
use symbolon_wire::metadata::{CommandMetadata, RequestError};
use symbolon_wire::{Bytes, Failure};

use super::Commands;
use super::valid::{Command, Reply};
use crate::dispatch::admission::{Admitted, Known};
use crate::dispatch::guard::guarded;
use crate::dispatch::outage::{check_age, retry_through_outage};
use crate::dispatch::reply::{ReplyTo, internal};
use crate::dispatch::retry::{DEAD, Setback, Unfinished};
use crate::dispatch::staging::Origin;
use crate::dispatch::{Dispatcher, request};
use crate::ports::store::{Commit, Committed, Decided, Guard, Loaded, NewRow, State};
use crate::ports::{Message, Verdict};

/// The longest that a reply is worth sending, however distant the caller's deadline.
const LONGEST_REPLY_LIFE: Duration = Duration::from_secs(300);
/// After this many lost races, a command steps aside for a while.
const RERUNS: usize = 16;
/// Every load reads all outcomes of its command id, so their number has a bound.
const REJECTIONS_PER_ID: usize = 100;

/// How handling ended.
enum End {
    /// What had to be committed has been, and its reply is in the outbox. Holds the outcome to count.
    Committed(&'static str),
    /// This very request was answered before, with these bytes.
    Answered(Bytes),
    /// An answer that changes nothing and is not stored.
    Refused(Refusal),
    Unfinished(Setback),
}

/// `None` for a lost race.
type Attempt = Result<Option<End>, Fault>;

impl Dispatcher for Commands {
    async fn dispatch(&self, message: Message) -> Verdict {
        request::observed(&self.node, &self.gate, &message, |admitted| self.settle(&message, admitted)).await
    }
}

impl Commands {
    /// The verdict, and the outcome to count.
    async fn settle(
        &self,
        message: &Message,
        Admitted { sender, metadata, known }: Admitted,
    ) -> (Verdict, &'static str) {
        let (node, address) = (&*self.node, message.reply_to.as_str());
        let expiry = request::expiry(node, &metadata, LONGEST_REPLY_LIFE);
        let reply = (!address.is_empty()).then(|| Reply {
            to: ReplyTo::new(node, address, &metadata.request_id),
            address,
            expiry,
        });
        let unfinished =
            Unfinished { node, store: &*self.store, queue: &self.queue, sender: &sender, subscription: None, message };

        let setback = match (self.handle(known, &metadata, reply.as_ref()).await, &reply) {
            (End::Committed(outcome), _) => return (Verdict::Acknowledge, outcome),
            (End::Answered(body), reply) => {
                if let Some(reply) = reply {
                    reply.to.send(body, expiry).await;
                }
                return (Verdict::Acknowledge, "duplicate");
            }
            (End::Refused(refusal), Some(reply)) => {
                let outcome = refusal.code.name();
                reply.to.send(reply.to.refusal(refusal), expiry).await;
                return (Verdict::Acknowledge, outcome);
            }
            // Nobody waits for a one-way command's refusal, so it goes where somebody will see it.
            (End::Refused(refusal), None) => Setback::Failed(Fault::permanent(refusal)),
            (End::Unfinished(setback), _) => setback,
        };
        let outcome = unfinished.set_aside(setback).await;
        if let Some(reply) = reply.filter(|_| outcome == DEAD) {
            reply.to.send(reply.to.refusal(internal()), expiry).await;
        }
        (Verdict::Acknowledge, outcome)
    }

    async fn handle(&self, known: Option<Known>, metadata: &CommandMetadata, reply: Option<&Reply<'_>>) -> End {
        let Some((decider, known)) = known.and_then(|known| Some((&**self.deciders.get(&known.kind.number)?, known)))
        else {
            return End::Unfinished(Setback::Unknown);
        };
        let command = match Command::validate(decider, known, metadata, reply, self.node.clock.now()) {
            Ok(command) => command,
            Err(refusal) => return End::Refused(refusal),
        };
        let turn = self.turns.take(decider.home().name, &command.cx.aggregate_id);
        let Ok(Some(_turn)) = tokio::time::timeout(self.node.limits.handler_timeout, turn).await else {
            return End::Unfinished(Setback::Busy);
        };

        for _ in 0..RERUNS {
            match retry_through_outage(&self.node, &*self.store, &self.queue, || self.attempt(&command)).await {
                Ok(Some(end)) => return end,
                Ok(None) => self.node.metrics.reruns.inc(),
                Err(setback) => return End::Unfinished(setback),
            };
        }
        End::Unfinished(Setback::Busy)
    }

    async fn attempt(&self, command: &Command<'_>) -> Attempt {
        let reads_copies = command.decider.home().reads_copies;
        if reads_copies.in_load || reads_copies.in_save {
            self.node.first_loads.require_tables()?;
        }
        let Loaded { epoch, secret, version, state, outcomes, receipt } = self.store.load(command.lookup()).await?;

        let same = outcomes
            .iter()
            .filter(|stored| command.fingerprint.matches(command.decider, stored))
            .max_by_key(|stored| stored.version);
        if let Some(receipt) = receipt {
            let asked_the_same =
                receipt.intent == command.intent(same.map_or(&command.fingerprint.0, |same| &same.fingerprint));
            let is_repeat = asked_the_same && command.reply.is_some_and(|reply| reply.address == receipt.address);
            return Ok(Some(if is_repeat { End::Answered(receipt.reply) } else { conflict("request") }));
        }
        match (same, command.reply) {
            (Some(stored), Some(_)) => {
                let rows = self.reply_rows(command, stored)?;
                self.commit(command, None, rows, "duplicate").await
            }
            (Some(stored), None) if stored.version.is_some() => Ok(Some(End::Committed("duplicate"))),
            (Some(stored), None) => {
                Ok(Some(End::Refused(RequestError::decode(stored.answer.clone()).unwrap_or_default().into())))
            }
            (None, _) if outcomes.iter().any(|stored| stored.version.is_some()) => Ok(Some(conflict("command"))),
            (None, _) if outcomes.len() >= REJECTIONS_PER_ID => Ok(Some(conflict("command"))),
            (None, _) => {
                // Judged after the load, since its outcome may have been deleted while it waited.
                check_age(&self.node, &*self.store, command.cx.request_id, command.issued_at).await?;
                self.decide(command, state, version, epoch, secret).await
            }
        }
    }

    async fn decide(
        &self,
        command: &Command<'_>,
        state: Option<State>,
        loaded: u64,
        epoch: u64,
        secret: Uuid,
    ) -> Attempt {
        if command.expected_version.is_some_and(|expected| expected != loaded) {
            let stale = Refusal::new(Code::VersionConflict, "the aggregate does not have the expected version");
            return self.reject(command, loaded, stale).await;
        }
        let mut cx = command.cx.clone();
        cx.request.now = self.node.clock.now();
        let decision_id = command.decision_id(self.node.manifest.context, loaded);
        cx.ids = Ids::derived_from(decision_id, secret);
        let deciding = command.decider.decide(&cx, state, loaded, command.payload.clone());
        let (response, decision) = match guarded(self.node.limits.handler_timeout, deciding).await {
            Ok(Ok(decided)) => decided,
            Ok(Err(Failure::Refused(refusal))) => return self.reject(command, loaded, refusal).await,
            Ok(Err(Failure::Fault(fault))) | Err(fault) => return Err(fault),
        };
        let (change, messages) = (decision.raises_version().then_some(decision.change), decision.messages);
        let outcome = command.outcome(Some(loaded + u64::from(change.is_some())), response);
        let origin = Origin {
            subscription: "",
            id: decision_id,
            time: cx.now,
            stream: command.decider.home().name,
            aggregate_id: &cx.aggregate_id,
            guard: Guard { epoch, revision: outcome.version.unwrap_or_default(), index: 0 },
            correlation_id: &cx.correlation_id,
            causation_id: cx.request_id,
        };
        let mut rows = self.reply_rows(command, &outcome)?;
        rows.extend(self.staging.rows(&origin, messages)?);
        match self.commit(command, Some(Decided { loaded, change, outcome }), rows, "OK").await? {
            Some(End::Refused(refusal)) => self.reject(command, loaded, refusal).await,
            end => Ok(end),
        }
    }

    /// A rejection is stored, so that a caller who was told "no" never sees the command commit later.
    /// Nobody is told of a one-way command's, and a replay may yet succeed.
    async fn reject(&self, command: &Command<'_>, loaded: u64, refusal: Refusal) -> Attempt {
        if command.reply.is_none() {
            // With no commit to guard it, it may have judged the state that its own twin left.
            let is_current = self.store.load(command.lookup()).await?.version == loaded;
            return Ok(is_current.then_some(End::Refused(refusal)));
        }
        let counted_as = refusal.code.name();
        let outcome = command.outcome(None, RequestError::from(refusal).encode_to_vec());
        let rows = self.reply_rows(command, &outcome)?;
        self.commit(command, Some(Decided { loaded, change: None, outcome }), rows, counted_as).await
    }

    async fn commit(
        &self,
        command: &Command<'_>,
        decision: Option<Decided>,
        rows: Vec<NewRow>,
        counted_as: &'static str,
    ) -> Attempt {
        let to_send: Vec<_> = rows.iter().filter_map(NewRow::leased).collect();
        let (home, aggregate_id) = (Arc::clone(command.decider.home()), command.cx.aggregate_id.clone());
        Ok(match self.store.commit(Commit { home, aggregate_id, command: command.key(), decision, rows }).await? {
            Committed::Yes => {
                to_send.into_iter().for_each(|row| self.relay.send_now(row));
                Some(End::Committed(counted_as))
            }
            Committed::Lost => None,
            Committed::Refused(refusal) => Some(End::Refused(refusal)),
        })
    }
}

/// It reveals nothing of the original.
fn conflict(what: &str) -> End {
    End::Refused(Refusal::new(Code::IdentityConflict, format!("this {what} id was used before for something else")))
}
