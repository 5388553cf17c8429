//! Decide outside, commit inside.
//!
//! The handler runs while no connection is held. Its work is committed under the version that was
//! loaded, and only the database's uniqueness rules decide a race. Whoever loses one, or cannot tell
//! whether a commit happened, loads again and finds out.

use std::sync::Arc;

use prost::Message;
use symbolon_core::staged::{Change, Decision};
use symbolon_core::{Code, Fault, Refusal};
use symbolon_wire::Failure;
use symbolon_wire::metadata::RequestError;

use super::{Command, Commands, End};
use crate::backoff::Backoff;
use crate::clock::until;
use crate::dispatch::guard::guarded;
use crate::ports::store::{CommandKey, Commit, Committed, Decided, Loaded, Lookup, NewRow, Outcome, State, StoreError};

/// After this many lost races, a command steps aside for a while.
const RERUNS: usize = 16;
/// A command that breaks more connections than this while the database is well is itself at fault.
const BROKEN_CONNECTIONS: usize = 8;
/// Every load reads all outcomes of its command id, so their number has a bound.
const REJECTIONS_PER_ID: usize = 100;

/// `None` for a lost race.
type Attempt = Result<Option<End>, StoreError>;

impl Commands {
    pub(super) async fn coordinate(&self, mut command: Command<'_>) -> End {
        let (mut lost, mut broken, mut outage) = (0, 0, Backoff::brisk());
        // With no delay queue to step aside into, it can only try again.
        while lost < RERUNS || self.node.manifest.retry_seconds.is_empty() {
            command.cx.request.now = self.node.clock.now();
            let (fault, is_doubtful) = match self.attempt(&command).await {
                Ok(None) => {
                    lost += 1;
                    self.node.metrics.reruns.inc();
                    continue;
                }
                Ok(Some(End::Failed(fault))) if fault.is_passing() => (fault, false),
                Ok(Some(end)) => return end,
                Err(error @ StoreError::Unavailable(_)) => (error.into(), true),
                Err(error) => (error.into(), false),
            };
            // An outage uses up no attempt, also where it was the handler's own read that met it.
            // Holding the delivery is what pauses consumption.
            if !fault.is_passing() || self.store.ping().await.is_ok() {
                broken += 1;
                if !is_doubtful || broken > BROKEN_CONNECTIONS {
                    return End::Failed(fault);
                }
            }
            outage.wait().await;
        }
        End::Crowded
    }

    async fn attempt(&self, command: &Command<'_>) -> Attempt {
        let Loaded { version, state, outcomes, receipt } = self.store.load(command.lookup()).await?;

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
                self.commit(command, None, self.rows(command, stored, Vec::new()), "duplicate").await
            }
            (Some(stored), None) if stored.version.is_some() => Ok(Some(End::Committed("duplicate"))),
            (Some(stored), None) => {
                Ok(Some(End::Refused(RequestError::decode(stored.answer.clone()).unwrap_or_default().into())))
            }
            (None, _) if outcomes.iter().any(|stored| stored.version.is_some()) => Ok(Some(conflict("command"))),
            (None, _) if outcomes.len() >= REJECTIONS_PER_ID => Ok(Some(conflict("command"))),
            // Judged after the load, since its outcome may have been deleted while it waited.
            (None, _) if until(self.node.clock.now(), command.issued_at) > self.node.limits.retention => {
                Ok(Some(End::Failed(Fault::permanent(
                    "it is older than the retention period, so it may have been applied already",
                ))))
            }
            (None, _) => self.decide(command, state, version).await,
        }
    }

    async fn decide(&self, command: &Command<'_>, state: Option<State>, loaded: u64) -> Attempt {
        if command.expected_version.is_some_and(|expected| expected != loaded) {
            return self
                .reject(
                    command,
                    loaded,
                    Refusal::new(Code::VersionConflict, "the aggregate does not have the expected version"),
                )
                .await;
        }
        let deciding = command.decider.decide(&command.cx, state, loaded, command.payload.clone());
        let (response, Decision { change, facts }) = match guarded(self.node.limits.handler_timeout, deciding).await {
            Ok(Ok(decided)) => decided,
            Ok(Err(Failure::Refused(refusal))) => return self.reject(command, loaded, refusal).await,
            Ok(Err(Failure::Fault(fault))) | Err(fault) => return Ok(Some(End::Failed(fault))),
        };
        let change = Some(change).filter(|change| !matches!(change, Change::Keep) || !facts.is_empty());
        let outcome = command.outcome(Some(loaded + u64::from(change.is_some())), response);
        let rows = self.rows(command, &outcome, facts);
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
        let rows = self.rows(command, &outcome, Vec::new());
        self.commit(command, Some(Decided { loaded, change: None, outcome }), rows, counted_as).await
    }

    async fn commit(
        &self,
        command: &Command<'_>,
        decision: Option<Decided>,
        rows: Result<Vec<NewRow>, Fault>,
        counted_as: &'static str,
    ) -> Attempt {
        let rows = match rows {
            Ok(rows) => rows,
            Err(fault) => return Ok(Some(End::Failed(fault))),
        };
        let is_worth_sending = |new: &&NewRow| new.reply.as_ref().is_none_or(|(life, _)| !life.is_zero());
        let to_send: Vec<_> = rows.iter().filter(is_worth_sending).map(|new| new.row.clone()).collect();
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

impl Command<'_> {
    fn key(&self) -> CommandKey {
        CommandKey { caller: self.cx.caller, command_id: self.cx.command_id, request_id: self.cx.request_id }
    }

    fn lookup(&self) -> Lookup {
        Lookup {
            home: Arc::clone(self.decider.home()),
            aggregate_id: self.cx.aggregate_id.clone(),
            command: Some(self.key()),
        }
    }

    /// What a receipt remembers of its request.
    pub(super) fn intent(&self, fingerprint: &[u8]) -> Vec<u8> {
        [self.cx.command_id.as_bytes(), fingerprint].concat()
    }

    fn outcome(&self, version: Option<u64>, answer: Vec<u8>) -> Outcome {
        Outcome {
            fingerprint: self.fingerprint.0.clone(),
            request: self.payload.clone(),
            version,
            answer: answer.into(),
        }
    }
}
