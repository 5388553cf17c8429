//! The store port in memory: round trips and disturbances around the tables.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use symbolon_core::BoxFuture;
use symbolon_engine::clock::Clock;
use symbolon_engine::locked;
use symbolon_engine::ports::{
    Backlog, Claimed, CommitResult, EventCommitResult, Outbox, PostponedRow, PublishAttempt, ReceiptKey, Store,
    StoreError, StoreFuture, StreamState, SubscriptionList,
};
use symbolon_runtime::storage::{Collection, Commit, EventCommit, Loaded, Lookup, State};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

use crate::disturbance::{Dice, Step};
use crate::tables::Tables;

pub(crate) struct MemoryStore {
    pub(crate) tables: Mutex<Tables>,
    changed: Notify,
    pub(crate) follow_changed: watch::Sender<()>,
    pub(crate) clock: Clock,
    dice: Arc<Dice>,
}

impl MemoryStore {
    pub(crate) fn new(dice: Arc<Dice>, clock: Clock) -> Self {
        Self { tables: Mutex::default(), changed: Notify::new(), follow_changed: watch::Sender::default(), clock, dice }
    }

    /// Other tasks get a turn first, as they would during a round trip, so that replicas can race.
    pub(crate) fn with<'a, T>(&'a self, work: impl FnOnce(&mut Tables) -> T + Send + 'a) -> StoreFuture<'a, T> {
        Box::pin(async {
            tokio::task::yield_now().await;
            Ok(work(&mut locked(&self.tables)))
        })
    }

    /// A disturbance may keep the write from happening, or only lose its answer.
    pub(crate) fn write<'a, T: Send>(
        &'a self,
        work: impl FnOnce(&mut Tables) -> Result<T, StoreError> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async {
            let step = self.dice.step();
            let broken = || StoreError::Disconnected("a disturbance".to_owned());
            let written = self.with(|tables| if step == Step::Fails { Err(broken()) } else { work(tables) }).await?;
            self.changed.notify_waiters();
            if step == Step::Succeeds { written } else { Err(broken()) }
        })
    }
}

impl Store<Collection> for MemoryStore {
    fn load(&self, lookup: Lookup) -> StoreFuture<'_, Loaded> {
        self.with(move |tables| tables.load(lookup))
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, CommitResult> {
        self.write(|tables| Ok(tables.commit(commit)))
    }

    fn has_receipt(&self, key: ReceiptKey) -> StoreFuture<'_, bool> {
        self.with(move |tables| tables.receipts.contains_key(&key))
    }

    fn commit_event(&self, commit: Arc<EventCommit>) -> StoreFuture<'_, EventCommitResult> {
        self.write(move |tables| tables.commit_event(&commit, self.clock.now()))
    }

    fn read_projected(&self, collection: Collection, id: String) -> StoreFuture<'_, Vec<StreamState<State>>> {
        Box::pin(async move { self.with(move |tables| tables.read_projected(collection.name, id)).await? })
    }

    /// Only an operator's tools read the record, and they need real servers.
    fn record_subscriptions(&self, _: SubscriptionList) -> StoreFuture<'_, ()> {
        self.with(|_| ())
    }

    fn purge(&self, retention: Duration) -> StoreFuture<'_, bool> {
        self.with(move |tables| {
            tables.purge(retention);
            false
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

impl Outbox for MemoryStore {
    fn postpone(&self, postponed: PostponedRow) -> StoreFuture<'_, ()> {
        self.write(move |tables| {
            tables.outbox.postpone(postponed);
            Ok(())
        })
    }

    /// Exact, so that a test can advance by weeks without a poll for every half second of them.
    fn until_due(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            loop {
                let changed = self.changed.notified();
                let due = locked(&self.tables).outbox.next_due();
                match due {
                    Some(due) if due <= Instant::now() => return,
                    Some(due) => drop(timeout_at(due, changed).await),
                    None => changed.await,
                }
            }
        })
    }

    fn claim(&self) -> StoreFuture<'_, Option<Vec<Claimed>>> {
        self.with(|tables| tables.outbox.claim())
    }

    fn record_attempt(&self, attempt: PublishAttempt) -> StoreFuture<'_, ()> {
        self.write(|tables| {
            tables.outbox.record_attempt(attempt);
            Ok(())
        })
    }

    fn backlog(&self) -> StoreFuture<'_, Backlog> {
        self.with(|tables| tables.outbox.backlog())
    }

    fn ping(&self) -> StoreFuture<'_, ()> {
        self.with(|_| ())
    }
}
