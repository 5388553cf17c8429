//! A context's data in memory, under the same rules of uniqueness and order as PostgreSQL's tables.
//!
//! What a context keeps in its own tables is kept here too, and those tables' SQL does not run.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use symbolon_core::staged::Change;
use symbolon_core::{Projection, Timestamp, Uuid};
use symbolon_engine::Name;
use symbolon_engine::ports::{
    AnsweredRequest, CommandKey, CommitResult, EventCommitResult, History, Outcome, Position, ReceiptKey, StoreError,
    StoredReply, StreamState, unstorable,
};
use symbolon_runtime::checkpoints::{CheckpointKey, FollowRecord, Page};
use symbolon_runtime::storage::{Commit, EventCommit, Loaded, Lookup, Projected, State};
use symbolon_wire::Bytes;
use tokio::time::Instant;

use crate::outbox::OutboxTable;

/// A collection's name, and an id in it.
type Key = (&'static str, String);

#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) epoch: u64,
    pub(crate) aggregates: BTreeMap<Key, StoredAggregate>,
    /// By caller and command id, each with the time of its commit.
    outcomes: HashMap<(Name, Uuid), Vec<(Outcome, Instant)>>,
    /// By caller and request id, each with the time of its commit.
    replies: HashMap<(Name, Uuid), (StoredReply, Instant)>,
    pub(crate) receipts: HashMap<ReceiptKey, Instant>,
    /// Each id's items, by stream.
    pub(crate) read_models: BTreeMap<Key, BTreeMap<String, Item>>,
    /// All that have been committed, in order.
    pub(crate) increments: Vec<State>,
    pub(crate) outbox: OutboxTable,
    /// The newest is first.
    pub(crate) checkpoints: Vec<StoredCheckpoint>,
    /// By the view's key, each with the name of the read model that follows it.
    pub(crate) follows: HashMap<&'static str, (&'static str, FollowRecord)>,
}

#[derive(Clone, Default)]
pub(crate) struct StoredAggregate {
    pub(crate) version: u64,
    pub(crate) state: Option<State>,
}

/// One id of one stream in a read model.
#[derive(Clone, Default)]
pub(crate) struct Item {
    pub(crate) position: Position,
    pub(crate) event_at: Option<Timestamp>,
    /// `None` if it was removed.
    pub(crate) state: Option<State>,
    /// It has had an increment that only its table's SQL could have added.
    pub(crate) lacks_increment: bool,
}

pub(crate) struct StoredCheckpoint {
    pub(crate) key: CheckpointKey,
    pub(crate) expires_at: Instant,
    pub(crate) summary: Bytes,
    pub(crate) pages: Vec<Page>,
}

/// How much a context's database holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Commands that succeeded.
    pub successes: usize,
    /// Commands whose refusal is stored.
    pub rejections: usize,
    /// Events, commands and updates that were staged, published or not.
    pub staged: usize,
    /// The sum of all aggregates' versions.
    pub versions: u64,
}

impl Tables {
    pub(crate) fn load(&self, lookup: Lookup) -> Loaded {
        let key = (lookup.collection.name, lookup.aggregate_id);
        let StoredAggregate { version, state } = self.aggregates.get(&key).cloned().unwrap_or_default();
        let histories = lookup.commands.iter().map(|command| self.history(command)).collect();
        Loaded { epoch: self.epoch, version, state, histories, ..Loaded::default() }
    }

    fn history(&self, command: &CommandKey) -> History {
        let outcomes = self.outcomes.get(&(command.caller.clone(), command.command_id));
        History {
            outcomes: outcomes.into_iter().flatten().map(|(outcome, _)| outcome.clone()).collect(),
            reply: self.replies.get(&(command.caller.clone(), command.request_id)).map(|(reply, _)| reply.clone()),
        }
    }

    fn is_answered(&self, request: &AnsweredRequest) -> bool {
        let History { outcomes, reply } = self.history(&request.key);
        let is_place_taken = outcomes.iter().any(|stored| stored.place == request.outcome.place);
        (is_place_taken && !request.is_repeat) || (reply.is_some() && request.reply_queue.is_some())
    }

    pub(crate) fn commit(&mut self, commit: Commit) -> CommitResult {
        let Commit { collection, aggregate_id, loaded_version, version, change, requests, rows } = commit;
        let is_any_answered = requests.iter().any(|request| self.is_answered(request));
        let aggregate = self.aggregates.entry((collection.name, aggregate_id)).or_default();
        if aggregate.version != loaded_version || is_any_answered {
            return CommitResult::LostRace;
        }
        aggregate.version = version;
        match change {
            Change::Save(state) => aggregate.state = Some(state),
            Change::Remove => aggregate.state = None,
            Change::Keep => {}
        }
        for AnsweredRequest { key, reply_queue, outcome, is_repeat, .. } in requests {
            if let Some(reply_queue) = reply_queue {
                let fingerprint = outcome.fingerprint.clone();
                let reply = StoredReply { reply_queue, command_id: key.command_id, fingerprint };
                self.replies.insert((key.caller.clone(), key.request_id), (reply, Instant::now()));
            }
            if !is_repeat {
                self.outcomes.entry((key.caller, key.command_id)).or_default().push((outcome, Instant::now()));
            }
        }
        CommitResult::Committed(self.outbox.stage(&rows))
    }

    pub(crate) fn commit_event(
        &mut self,
        commit: &EventCommit,
        now: Timestamp,
    ) -> Result<EventCommitResult, StoreError> {
        let is_duplicate = self.receipts.contains_key(&commit.receipt);
        if let Some(projected) = &commit.projected {
            match &projected.change {
                Projection::Replace(state) if state.is_unstorable() => {
                    return Err(StoreError::Permanent(unstorable().to_string()));
                }
                Projection::Replace(state) => self.replace(projected, Some(state.clone()), now),
                Projection::Remove => self.replace(projected, None, now),
                Projection::Add(_) if is_duplicate => {}
                Projection::Add(increment) => self.add(projected, increment)?,
            }
        }
        if is_duplicate {
            return Ok(EventCommitResult::Duplicate);
        }
        self.receipts.insert(commit.receipt.clone(), Instant::now());
        Ok(EventCommitResult::Committed(self.outbox.stage(&commit.rows)))
    }

    fn replace(&mut self, projected: &Projected, state: Option<State>, now: Timestamp) {
        let Projected { collection, stream, id, position, .. } = projected;
        let owner_of = |key: &str| key.split('.').next().map(str::to_owned);
        let is_from_before_a_restore = self.follows.iter().any(|(view, (model, record))| {
            *model == collection.name && record.epoch > position.epoch && owner_of(view) == owner_of(stream)
        });
        let streams = self.read_models.entry((collection.name, id.clone())).or_default();
        if !is_from_before_a_restore && streams.get(stream).is_none_or(|item| item.position < *position) {
            let item = Item { position: *position, event_at: Some(now), state, lacks_increment: false };
            streams.insert(stream.clone(), item);
        }
    }

    fn add(&mut self, projected: &Projected, increment: &State) -> Result<(), StoreError> {
        let streams = self.read_models.entry((projected.collection.name, projected.id.clone())).or_default();
        let item = streams.entry(projected.stream.clone()).or_default();
        match (projected.collection.add, &item.state) {
            (Some(add), Some(total)) => item.state = Some(add(total, increment)?),
            (Some(_), None) => item.state = Some(increment.clone()),
            (None, _) => item.lacks_increment = true,
        }
        self.increments.push(increment.clone());
        Ok(())
    }

    pub(crate) fn read_projected(
        &self,
        model: &'static str,
        id: String,
    ) -> Result<Vec<StreamState<State>>, StoreError> {
        let mut found = Vec::new();
        for (stream, item) in self.read_models.get(&(model, id)).into_iter().flatten() {
            if item.lacks_increment {
                return Err(StoreError::Permanent(format!(
                    "the test kit runs no SQL, so it cannot add a `Projection::Add` to `{model}`; return an `Increment`"
                )));
            }
            let revision = item.position.revision;
            found.extend(item.state.clone().map(|state| StreamState { stream: stream.clone(), revision, state }));
        }
        Ok(found)
    }

    pub(crate) fn purge(&mut self, retention: Duration) {
        self.receipts.retain(|_, at| at.elapsed() <= retention);
        self.replies.retain(|_, (_, at)| at.elapsed() <= retention);
        self.outcomes.values_mut().for_each(|outcomes| outcomes.retain(|(_, at)| at.elapsed() <= retention));
        self.outbox.purge(retention);
    }

    pub(crate) fn totals(&self) -> Totals {
        let outcomes = || self.outcomes.values().flatten().map(|(outcome, _)| outcome);
        Totals {
            successes: outcomes().filter(|outcome| outcome.version.is_some()).count(),
            rejections: outcomes().filter(|outcome| outcome.version.is_none()).count(),
            staged: self.outbox.staged(),
            versions: self.aggregates.values().map(|aggregate| aggregate.version).sum(),
        }
    }
}
