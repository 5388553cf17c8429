//! Which statement, or which batch, each of the store's methods goes to.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use symbolon_core::BoxFuture;
use symbolon_engine::locked;
use symbolon_engine::ports::{
    Backlog, Claimed, CommitResult, EventCommitResult, Outbox, PostponedRow, PublishAttempt, ReceiptKey, Store,
    StoreFuture, StreamState, SubscriptionList,
};

use super::batch::Batcher;
use super::connection::{self, Pool};
use super::locks::{Locks, lock_key};
use super::{commit, consume, handlers, load, outbox, projected, purge};
use crate::storage::{Collection, Commit, EventCommit, Loaded, Lookup, State};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);

/// A context's database on PostgreSQL.
pub struct Postgres {
    pub(super) pool: Pool,
    loads: Batcher<load::Loads>,
    commits: Batcher<commit::Commits>,
    receipts: Batcher<consume::Receipts>,
    event_commits: Batcher<consume::EventCommits>,
    projected_reads: Batcher<projected::ProjectedReads>,
    postponements: Batcher<outbox::Postponements>,
    attempts: Batcher<outbox::Attempts>,
    locks: Locks,
    purged: Mutex<purge::Progress>,
}

impl Postgres {
    /// Opens no connection. `None` if `url` is not a `postgres://` URL.
    pub fn new(url: &str, connections: u32) -> Option<Self> {
        let options: PgConnectOptions = url.parse().ok().filter(|_| url.starts_with("postgres"))?;
        // PgBouncer refuses this start-up parameter, and the server's default loses no digit.
        let options = options.extra_float_digits(None);
        let pool = PgPoolOptions::new().max_connections(connections.max(1)).acquire_timeout(ACQUIRE_TIMEOUT);
        let pool = Pool::new(pool.test_before_acquire(false).connect_lazy_with(options));
        Some(Self {
            loads: Batcher::start(&pool),
            commits: Batcher::start(&pool),
            receipts: Batcher::start(&pool),
            event_commits: Batcher::start(&pool),
            projected_reads: Batcher::start(&pool),
            postponements: Batcher::start(&pool),
            attempts: Batcher::start(&pool),
            locks: Locks::new(&pool),
            purged: Mutex::default(),
            pool,
        })
    }
}

impl Store<Collection> for Postgres {
    fn load(&self, lookup: Lookup) -> StoreFuture<'_, Loaded> {
        Box::pin(self.loads.submit(lookup))
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, CommitResult> {
        Box::pin(self.commits.submit(commit))
    }

    fn lock(&self, collection: Collection, aggregate_id: String) -> BoxFuture<'_, Option<Box<dyn Send>>> {
        let taking = self.locks.take(lock_key(&collection, &aggregate_id));
        Box::pin(async { Some(Box::new(taking.await?) as Box<dyn Send>) })
    }

    fn has_receipt(&self, key: ReceiptKey) -> StoreFuture<'_, bool> {
        Box::pin(self.receipts.submit(key))
    }

    fn commit_event(&self, commit: Arc<EventCommit>) -> StoreFuture<'_, EventCommitResult> {
        Box::pin(self.event_commits.submit(commit))
    }

    fn read_projected(&self, collection: Collection, id: String) -> StoreFuture<'_, Vec<StreamState<State>>> {
        Box::pin(self.projected_reads.submit(projected::Wanted { collection, id }))
    }

    fn record_subscriptions(&self, handlers: SubscriptionList) -> StoreFuture<'_, ()> {
        connection::run(&self.pool, |connection| Box::pin(handlers::record(connection, handlers)))
    }

    fn purge(&self, retention: Duration) -> StoreFuture<'_, bool> {
        Box::pin(async move {
            let earlier = *locked(&self.purged);
            let purging =
                connection::run(&self.pool, move |connection| Box::pin(purge::purge(connection, retention, earlier)));
            let (progress, is_more_left) = purging.await?;
            *locked(&self.purged) = progress;
            Ok(is_more_left)
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.pool.close())
    }
}

impl Outbox for Postgres {
    fn postpone(&self, postponed: PostponedRow) -> StoreFuture<'_, ()> {
        Box::pin(self.postponements.submit(postponed))
    }

    fn until_due(&self) -> BoxFuture<'_, ()> {
        Box::pin(tokio::time::sleep(POLL_INTERVAL))
    }

    fn claim(&self) -> StoreFuture<'_, Option<Vec<Claimed>>> {
        connection::run(&self.pool, |connection| Box::pin(outbox::claim(connection)))
    }

    fn record_attempt(&self, attempt: PublishAttempt) -> StoreFuture<'_, ()> {
        Box::pin(self.attempts.submit(attempt))
    }

    fn backlog(&self) -> StoreFuture<'_, Backlog> {
        connection::run(&self.pool, |connection| Box::pin(outbox::backlog(connection)))
    }

    fn ping(&self) -> StoreFuture<'_, ()> {
        connection::ping(&self.pool)
    }
}
