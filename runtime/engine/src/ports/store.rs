//! A context's database: aggregates with the outcomes of their commands, and read models with their receipts.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::{BoxFuture, Projection, Uuid};

use super::commands::{Commit, CommitResult, Loaded, Lookup};
use super::outbox::{Outbox, RowLease, StagedRow};
use super::store_error::StoreFuture;
use crate::manifest::Name;

/// Where one type of aggregate, or one read model, is kept.
///
/// The engine only carries collections and their states between handlers and the store. So those two agree on what
/// they are: the bytes of a JSON document, say, or a row of a table that the store has been given.
pub trait Collection: Clone + Send + Sync + 'static {
    /// The state of one aggregate, or of one item of a read model.
    type State: Clone + Send + Sync + 'static;

    /// Its durable name. For aggregates, it is also the stream of their events.
    fn name(&self) -> &str;

    /// Whether a command may decide on a state that has not been saved yet. That is so if loading gives back exactly
    /// what was saved, and if only the last of several states needs saving.
    fn allows_chains(&self) -> bool;
}

/// Names a receipt, which is the proof that one subscription has handled one event.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ReceiptKey {
    /// The event's id.
    pub id: Uuid,
    /// The subscription's name.
    pub subscription: Name,
}

impl ReceiptKey {
    /// `dead replay --allow-old` stores this receipt, to let a message run that is older than the retention period.
    pub(crate) fn age_override(id: Uuid) -> Self {
        Self { id, subscription: Name::default() }
    }
}

/// What one subscription made of one event. All of it is committed with the receipt, or none.
pub struct EventCommit<C: Collection> {
    /// If it exists already, no row is staged and a `Projection::Add` is not applied.
    pub receipt: ReceiptKey,
    /// What the handler staged.
    pub rows: Vec<StagedRow>,
    /// A projection's change.
    pub projected: Option<Projected<C>>,
}

/// One event's change to a read model.
pub struct Projected<C: Collection> {
    /// Where the read model is kept.
    pub collection: C,
    /// `<owner>.<stream>`.
    pub stream: String,
    /// The aggregate that the event is about.
    pub id: String,
    /// A state or a removal applies only if this is greater than that of the one before.
    pub position: Position,
    /// What the handler returned.
    pub change: Projection<C::State>,
}

/// An event's place in its aggregate's history. The fields are compared in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The epoch of its owner's database.
    pub epoch: u64,
    /// The aggregate's version when the event was committed. Subscribers call that a revision.
    pub revision: u64,
    /// Its place among the events of that version.
    pub index: u32,
}

/// What became of a [`EventCommit`].
#[derive(Debug, PartialEq)]
pub enum EventCommitResult {
    /// All of it is durable, and the rows that are due have this lease.
    Committed(RowLease),
    /// The receipt exists already. Only a state or a removal with a greater position was written.
    Duplicate,
    /// Somebody else held a lock. Nothing was written.
    LostRace,
}

/// What a read model holds for one id of one stream.
pub struct StreamState<S> {
    /// `<owner>.<stream>`.
    pub stream: String,
    /// The aggregate's version at its owner, or 0 if the state is only a sum of increments.
    pub revision: u64,
    /// What the projections made.
    pub state: S,
}

/// What a replica handles. `symbolon-admin recover` reads the record of it.
pub struct SubscriptionList {
    /// Each subscription's name, and its event's key.
    pub subscriptions: Vec<(Name, Name)>,
    /// How long the replica keeps receipts and outcomes.
    pub retention: Duration,
    /// A replica that is starting also records which subscriptions it no longer has.
    pub is_starting: bool,
}

/// A context's database.
pub trait Store<C: Collection>: Outbox {
    /// Reads an aggregate, and what is stored of some commands for it.
    fn load(&self, lookup: Lookup<C>) -> StoreFuture<'_, Loaded<C::State>>;

    /// Writes the results of a chain of commands in one transaction.
    ///
    /// It must give [`CommitResult::LostRace`] if the aggregate's version has changed, if a new outcome's place is
    /// taken, or if a request that wants a reply has had one. Those three rules are what makes a command apply once.
    fn commit(&self, commit: Commit<C, C::State>) -> StoreFuture<'_, CommitResult>;

    /// Waits briefly until no other replica is deciding on an aggregate, and makes them wait until the result is dropped.
    ///
    /// The lock only saves work that would be lost to a race. So a store may give none, or end it early.
    fn lock(&self, collection: C, aggregate_id: String) -> BoxFuture<'_, Option<Box<dyn Send>>> {
        drop((collection, aggregate_id));
        Box::pin(async { None })
    }

    /// Whether a receipt exists.
    fn has_receipt(&self, key: ReceiptKey) -> StoreFuture<'_, bool>;

    /// Writes a subscription's result in one transaction.
    fn commit_event(&self, commit: Arc<EventCommit<C>>) -> StoreFuture<'_, EventCommitResult>;

    /// Reads one id of a read model, in each stream that has it.
    fn read_projected(&self, collection: C, id: String) -> StoreFuture<'_, Vec<StreamState<C::State>>>;

    /// Adds to the record of what the context handles.
    fn record_subscriptions(&self, handlers: SubscriptionList) -> StoreFuture<'_, ()>;

    /// Deletes one small batch of what is older than `retention`, and says whether more is left.
    fn purge(&self, retention: Duration) -> StoreFuture<'_, bool>;

    /// Closes its connections.
    fn close(&self) -> BoxFuture<'_, ()>;
}
