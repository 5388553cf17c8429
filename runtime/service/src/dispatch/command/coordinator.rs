//! Decide outside, commit inside.
//!
//! The handler runs while no connection is held. Its work is committed under the version that was
//! loaded, and only the database's uniqueness rules decide a race. Whoever loses one, or cannot tell
//! whether a commit happened, loads again and finds out.

use std::sync::Arc;

use prost::Message;
use symbolon_core::staged::Messages;
use symbolon_core::{Code, Refusal};
use symbolon_wire::Failure;
use symbolon_wire::metadata::RequestError;

use super::{Command, Commands, End};
use crate::dispatch::guard::guarded;
use crate::dispatch::outage::{Trouble, check_age, outlasting};
use crate::ports::store::{CommandKey, Commit, Committed, Decided, Loaded, Lookup, NewRow, Outcome, State};

/// After this many lost races, a command steps aside for a while.
const RERUNS: usize = 16;
/// Every load reads all outcomes of its command id, so their number has a bound.
const REJECTIONS_PER_ID: usize = 100;

/// `None` for a lost race.
type Attempt = Result<Option<End>, Trouble>;

impl Commands {
    pub(super) async fn coordinate(&self, command: Command<'_>) -> End {
        let mut lost = 0;
        // With no delay queue to step aside into, it can only try again.
        while lost < RERUNS || self.node.manifest.retry_seconds.is_empty() {
            match outlasting(&*self.store, || self.attempt(&command)).await {
                Ok(Some(end)) => return end,
                Ok(None) => lost += 1,
                Err(fault) => return End::Failed(fault),
            }
            self.node.metrics.reruns.inc();
        }
        End::Crowded
    }

    async fn attempt(&self, command: &Command<'_>) -> Attempt {
        let Loaded { epoch, version, state, outcomes, receipt } = self.store.load(command.lookup()).await?;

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
                self.commit(
                    command,
                    None,
                    self.rows(command, stored, (command.cx.now, 0), Messages::default())?,
                    "duplicate",
                )
                .await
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
                self.decide(command, state, version, epoch).await
            }
        }
    }

    async fn decide(&self, command: &Command<'_>, state: Option<State>, loaded: u64, epoch: u64) -> Attempt {
        if command.expected_version.is_some_and(|expected| expected != loaded) {
            return self
                .reject(
                    command,
                    loaded,
                    Refusal::new(Code::VersionConflict, "the aggregate does not have the expected version"),
                )
                .await;
        }
        let mut cx = command.cx.clone();
        cx.request.now = self.node.clock.now();
        let deciding = command.decider.decide(&cx, state, loaded, command.payload.clone());
        let (response, decision) = match guarded(self.node.limits.handler_timeout, deciding).await {
            Ok(Ok(decided)) => decided,
            Ok(Err(Failure::Refused(refusal))) => return self.reject(command, loaded, refusal).await,
            Ok(Err(Failure::Fault(fault))) | Err(fault) => return Err(fault.into()),
        };
        let (change, messages) = (decision.raises_version().then_some(decision.change), decision.messages);
        let outcome = command.outcome(Some(loaded + u64::from(change.is_some())), response);
        let rows = self.rows(command, &outcome, (cx.now, epoch), messages)?;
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
        let rows = self.rows(command, &outcome, (command.cx.now, 0), Messages::default())?;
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
