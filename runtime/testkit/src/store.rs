//! The store port in memory, with the same uniqueness rules and guards as PostgreSQL's.
//!
//! What a context keeps in its own tables is kept here too, and those tables' SQL does not run.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Projection, Timestamp, Uuid, Versioned};
use symbolon_runtime::locked;
use symbolon_runtime::parts::Clock;
use symbolon_runtime::ports::checkpoints::{Copies, Follow, Snapshots};
use symbolon_runtime::ports::store::*;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

use crate::checkpoints::Kept;
use crate::disturbance::{Dice, Step};
use crate::outbox::Outbox;

pub(crate) struct MemoryStore {
    pub(crate) tables: Mutex<Tables>,
    changed: Notify,
    pub(crate) follow_changed: watch::Sender<()>,
    pub(crate) clock: Clock,
    dice: Arc<Dice>,
}

#[derive(Clone)]
pub(crate) struct Copy {
    pub(crate) guard: Guard,
    pub(crate) event_at: Option<Timestamp>,
    /// `None` if it was removed.
    pub(crate) state: Option<State>,
}

#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) aggregates: BTreeMap<(&'static str, String), (u64, Option<State>)>,
    outcomes: HashMap<(&'static str, Uuid), Vec<(Outcome, Instant)>>,
    receipts: HashMap<ReceiptKey, Instant>,
    /// By model and id, then by stream.
    pub(crate) copies: BTreeMap<(&'static str, String), BTreeMap<String, Copy>>,
    increments: Vec<State>,
    pub(crate) outbox: Outbox,
    pub(crate) checkpoints: Vec<Kept>,
    /// By view.
    pub(crate) follows: HashMap<&'static str, Follow>,
}

/// How much a context's database holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Commands that succeeded.
    pub successes: usize,
    /// Commands whose refusal is stored.
    pub rejections: usize,
    /// Events, commands and updates in the outbox, published or not.
    pub staged: usize,
    /// The sum of all aggregates' versions.
    pub versions: u64,
}

fn is_unstorable(state: &State) -> bool {
    matches!(state, State::Document { json, .. } if json.replace(r"\\", "").contains(r"\u0000"))
}

impl Tables {
    fn commit(&mut self, Commit { home, aggregate_id, command, decision, rows }: Commit) -> Committed {
        if rows
            .iter()
            .filter(|new| new.reply.is_some())
            .any(|new| self.outbox.find(new.row.id, &new.row.caller).is_some())
        {
            return Committed::Lost;
        }
        if let Some(Decided { loaded, change, outcome }) = decision {
            let (version, state) = self.aggregates.entry((home.name, aggregate_id)).or_default();
            let outcomes = self.outcomes.entry((command.caller, command.command_id)).or_default();
            let clashes = |(stored, _): &(Outcome, _)| {
                stored.fingerprint == outcome.fingerprint || (stored.version.is_some() && outcome.version.is_some())
            };
            if *version != loaded || outcomes.iter().any(clashes) {
                return Committed::Lost;
            }
            let bump = u64::from(change.is_some());
            match change {
                Some(Change::Save(saved)) if is_unstorable(&saved) => return Committed::Refused(unstorable()),
                Some(Change::Save(saved)) => *state = Some(saved),
                Some(Change::Remove) => *state = None,
                Some(Change::Keep) | None => {}
            }
            *version += bump;
            outcomes.push((outcome, Instant::now()));
        }
        rows.iter().for_each(|row| self.outbox.insert(row));
        Committed::Yes
    }

    fn consume(
        &mut self,
        Consumption { receipt, rows, projected }: &Consumption,
        now: Timestamp,
    ) -> Result<Consumed, StoreError> {
        if self.receipts.contains_key(receipt) {
            return Ok(Consumed::Before);
        }
        if let Some(projected) = projected {
            self.project(projected, now)?;
        }
        self.receipts.insert(*receipt, Instant::now());
        rows.iter().for_each(|row| self.outbox.insert(row));
        Ok(Consumed::Yes)
    }

    fn project(
        &mut self,
        Projected { home, stream, id, guard, change }: &Projected,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let state = match change {
            Projection::Replace(state) if is_unstorable(state) => {
                return Err(StoreError::Permanent(unstorable().to_string()));
            }
            Projection::Replace(state) => Some(state.clone()),
            Projection::Remove => None,
            Projection::Add(increment) => {
                self.increments.push(increment.clone());
                return Ok(());
            }
        };
        let streams = self.copies.entry((home.name, id.clone())).or_default();
        if streams.get(stream).is_none_or(|copy| copy.guard < *guard) {
            streams.insert(stream.clone(), Copy { guard: *guard, event_at: Some(now), state });
        }
        Ok(())
    }
}

impl MemoryStore {
    pub(crate) fn new(dice: Arc<Dice>, clock: Clock) -> Self {
        Self { tables: Mutex::default(), changed: Notify::new(), follow_changed: watch::Sender::default(), clock, dice }
    }

    pub(crate) fn totals(&self) -> Totals {
        let tables = locked(&self.tables);
        let outcomes = || tables.outcomes.values().flatten().map(|(outcome, _)| outcome);
        Totals {
            successes: outcomes().filter(|outcome| outcome.version.is_some()).count(),
            rejections: outcomes().filter(|outcome| outcome.version.is_none()).count(),
            staged: tables.outbox.staged(),
            versions: tables.aggregates.values().map(|(version, _)| version).sum(),
        }
    }

    pub(crate) fn increments<T: Clone + 'static>(&self) -> Vec<T> {
        let typed = |state: &State| if let State::Own(own) = state { own.downcast_ref().cloned() } else { None };
        locked(&self.tables).increments.iter().filter_map(typed).collect()
    }

    /// Other tasks get a turn first, as they would during a round trip, so that replicas can race.
    pub(crate) fn with<'a, T>(&'a self, work: impl FnOnce(&mut Tables) -> T + Send + 'a) -> Stored<'a, T> {
        Box::pin(async {
            tokio::task::yield_now().await;
            Ok(work(&mut locked(&self.tables)))
        })
    }

    pub(crate) fn write<'a, T: Send>(
        &'a self,
        work: impl FnOnce(&mut Tables) -> Result<T, StoreError> + Send + 'a,
    ) -> Stored<'a, T> {
        Box::pin(async {
            let (step, broken) = (self.dice.step(), || StoreError::Disconnected("a disturbance".to_owned()));
            let written = self.with(|tables| if step == Step::Fails { Err(broken()) } else { work(tables) }).await?;
            self.changed.notify_waiters();
            if step == Step::Succeeds { written } else { Err(broken()) }
        })
    }
}

impl Store for MemoryStore {
    fn load(&self, Lookup { home, aggregate_id, command }: Lookup) -> Stored<'_, Loaded> {
        self.with(move |tables| {
            let (version, state) = tables.aggregates.get(&(home.name, aggregate_id)).cloned().unwrap_or_default();
            let outcomes = command.and_then(|command| tables.outcomes.get(&(command.caller, command.command_id)));
            let outcomes = outcomes.into_iter().flatten().map(|(outcome, _)| outcome.clone()).collect();
            let receipt = command.and_then(|command| tables.outbox.find(command.request_id, command.caller));
            Loaded { epoch: 0, secret: Uuid::nil(), version, state, outcomes, receipt }
        })
    }

    fn commit(&self, commit: Commit) -> Stored<'_, Committed> {
        self.write(|tables| Ok(tables.commit(commit)))
    }

    fn has_receipt(&self, key: ReceiptKey) -> Stored<'_, bool> {
        self.with(move |tables| tables.receipts.contains_key(&key))
    }

    fn consume(&self, consumption: Arc<Consumption>) -> Stored<'_, Consumed> {
        self.write(move |tables| tables.consume(&consumption, self.clock.now()))
    }

    fn read_copy(&self, home: Arc<Home>, id: String) -> Stored<'_, Vec<(String, Versioned<State>)>> {
        self.with(move |tables| {
            let streams = tables.copies.get(&(home.name, id)).into_iter().flatten();
            let present = streams.filter_map(|(stream, copy)| {
                Some((stream.clone(), Versioned { state: copy.state.clone()?, version: copy.guard.revision }))
            });
            present.collect()
        })
    }

    fn add_timer(&self, timer: NewRow) -> Stored<'_, ()> {
        self.write(move |tables| {
            tables.outbox.insert(&timer);
            Ok(())
        })
    }

    /// Only an operator's tools read the record, and they need real servers.
    fn record_handlers(&self, _: Handlers) -> Stored<'_, ()> {
        self.with(|_| ())
    }

    fn snapshots(&self) -> &dyn Snapshots {
        self
    }

    fn copies(&self) -> &dyn Copies {
        self
    }

    /// Exact, so that a test can advance by weeks without a poll for every half second of them.
    fn until_due(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            loop {
                let (changed, due) = (self.changed.notified(), locked(&self.tables).outbox.next_due());
                match due {
                    Some(due) if due <= Instant::now() => return,
                    Some(due) => drop(timeout_at(due, changed).await),
                    None => changed.await,
                }
            }
        })
    }

    fn claim(&self) -> Stored<'_, Option<Vec<Claimed>>> {
        self.with(|tables| tables.outbox.claim())
    }

    fn settle(&self, settlement: Settlement) -> Stored<'_, ()> {
        self.write(|tables| {
            tables.outbox.settle(settlement);
            Ok(())
        })
    }

    fn backlog(&self) -> Stored<'_, Backlog> {
        self.with(|tables| tables.outbox.backlog())
    }

    fn purge(&self, retention: Duration) -> Stored<'_, u64> {
        self.with(move |tables| {
            let outcomes = tables
                .outcomes
                .values_mut()
                .map(|outcomes| outcomes.extract_if(.., |(_, at)| at.elapsed() > retention).count());
            let receipts = tables.receipts.extract_if(|_, at| at.elapsed() > retention).count();
            (outcomes.sum::<usize>() + receipts + tables.outbox.purge(retention)) as u64
        })
    }

    fn ping(&self) -> Stored<'_, ()> {
        self.with(|_| ())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
