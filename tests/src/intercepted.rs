//! A store with some of its methods replaced. It gives no locks, so replicas race.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::BoxFuture;
use symbolon_engine::ports::{
    self, Backlog, Claimed, CommitResult, EventCommitResult, Outbox, PostponedRow, PublishAttempt, ReceiptKey,
    StoreFuture, StreamState, SubscriptionList,
};
use symbolon_runtime::storage::{Collection, Commit, EventCommit, Loaded, Lookup, State, Store};

pub(crate) trait Interceptor: Send + Sync {
    fn inner(&self) -> &Store;

    fn commit(&self, commit: Commit) -> StoreFuture<'_, CommitResult>;

    fn load(&self, lookup: Lookup) -> StoreFuture<'_, Loaded> {
        self.inner().load(lookup)
    }

    fn claim(&self) -> StoreFuture<'_, Option<Vec<Claimed>>> {
        self.inner().claim()
    }

    fn record_attempt(&self, attempt: PublishAttempt) -> StoreFuture<'_, ()> {
        self.inner().record_attempt(attempt)
    }
}

pub(crate) struct Intercepted<T>(pub(crate) T);

impl<T: Interceptor> Outbox for Intercepted<T> {
    fn postpone(&self, postponed: PostponedRow) -> StoreFuture<'_, ()> {
        self.0.inner().postpone(postponed)
    }

    fn until_due(&self) -> BoxFuture<'_, ()> {
        self.0.inner().until_due()
    }

    fn claim(&self) -> StoreFuture<'_, Option<Vec<Claimed>>> {
        self.0.claim()
    }

    fn record_attempt(&self, attempt: PublishAttempt) -> StoreFuture<'_, ()> {
        self.0.record_attempt(attempt)
    }

    fn backlog(&self) -> StoreFuture<'_, Backlog> {
        self.0.inner().backlog()
    }

    fn ping(&self) -> StoreFuture<'_, ()> {
        self.0.inner().ping()
    }
}

impl<T: Interceptor> ports::Store<Collection> for Intercepted<T> {
    fn load(&self, lookup: Lookup) -> StoreFuture<'_, Loaded> {
        self.0.load(lookup)
    }

    fn commit(&self, commit: Commit) -> StoreFuture<'_, CommitResult> {
        self.0.commit(commit)
    }

    fn has_receipt(&self, key: ReceiptKey) -> StoreFuture<'_, bool> {
        self.0.inner().has_receipt(key)
    }

    fn commit_event(&self, commit: Arc<EventCommit>) -> StoreFuture<'_, EventCommitResult> {
        self.0.inner().commit_event(commit)
    }

    fn read_projected(&self, collection: Collection, id: String) -> StoreFuture<'_, Vec<StreamState<State>>> {
        self.0.inner().read_projected(collection, id)
    }

    fn record_subscriptions(&self, handlers: SubscriptionList) -> StoreFuture<'_, ()> {
        self.0.inner().record_subscriptions(handlers)
    }

    fn purge(&self, retention: Duration) -> StoreFuture<'_, bool> {
        self.0.inner().purge(retention)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.0.inner().close()
    }
}
