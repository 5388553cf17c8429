//! A context's database: aggregates with the outcomes of their commands, and read models with their receipts.

use std::sync::Arc;
use std::time::Duration;

use symbolon_core::staged::Change;
use symbolon_core::{BoxFuture, Projection, Refusal, Uuid};
use symbolon_wire::Bytes;

use super::outbox::{NewRow, Outbox};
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
}

/// Names one request of one command.
#[derive(Clone)]
pub struct CommandKey {
    /// Ids are unique only for one caller.
    pub caller: Name,
    /// The same in every request that the caller makes for this command.
    pub command_id: Uuid,
    /// New in each request. The broker may deliver one request several times.
    pub request_id: Uuid,
}

/// What to load.
pub struct Lookup<C> {
    /// Where the aggregate is kept.
    pub collection: C,
    /// Which aggregate.
    pub aggregate_id: String,
    /// The command whose stored answers are wanted too. `None` for a plain read.
    pub command: Option<CommandKey>,
}

/// The version, the outcomes and the reply are read at one instant. The state is no older than they are.
pub struct Loaded<S> {
    /// 0 if the aggregate has never existed.
    pub version: u64,
    /// `None` if it has never been saved, or was removed.
    pub state: Option<S>,
    /// All that is stored under the command's id: any rejections, and at most one success.
    pub outcomes: Vec<Outcome>,
    /// The reply to this very request, if it has been answered.
    pub reply: Option<StoredReply>,
    /// The database's epoch. An operator raises it after a restore from a backup, and events carry it.
    pub epoch: u64,
    /// The database's secret, which keeps the ids that handlers make from being guessed.
    pub secret: Uuid,
}

impl<S> Default for Loaded<S> {
    fn default() -> Self {
        Self { version: 0, state: None, outcomes: Vec::new(), reply: None, epoch: 0, secret: Uuid::nil() }
    }
}

/// A command's stored answer.
#[derive(Clone)]
pub struct Outcome {
    /// A hash of what the command asked for.
    pub fingerprint: Vec<u8>,
    /// The payload as it arrived, so that its fingerprint can be made again under a later contract.
    pub payload: Bytes,
    /// The aggregate's version after a success. `None` for a rejection.
    pub version: Option<u64>,
    /// The encoded response, or `RequestError`.
    pub answer: Bytes,
}

/// A reply's row stays in the outbox after it is published, as the proof that its request was answered.
pub struct StoredReply {
    /// Where it was sent.
    pub address: String,
    /// The command id and the fingerprint of the request that it answers.
    pub command_identity: Vec<u8>,
    /// Its envelope.
    pub body: Bytes,
}

/// What one command writes. All of it is committed, or none.
pub struct Commit<C: Collection> {
    /// Where the aggregate is kept.
    pub collection: C,
    /// Which aggregate.
    pub aggregate_id: String,
    /// Which command.
    pub command: CommandKey,
    /// `None` if the command has its outcome already, and this only adds a reply to another request.
    pub new_outcome: Option<NewOutcome<C::State>>,
    /// The reply, and what the handler staged.
    pub rows: Vec<NewRow>,
}

/// An outcome, and the change that goes with it.
pub struct NewOutcome<S> {
    /// The aggregate must still have this version.
    pub loaded_version: u64,
    /// `Some` raises the version by one, also with [`Change::Keep`]. `None` leaves the aggregate alone.
    pub change: Option<Change<S>>,
    /// What is stored under the command's id.
    pub outcome: Outcome,
}

/// What became of a [`Commit`].
#[derive(Debug, PartialEq)]
pub enum CommitResult {
    /// All of it is durable.
    Committed,
    /// Somebody else changed the aggregate, answered the command or held a lock first. Nothing was written.
    LostRace,
    /// The service's code for its own table refused the change, or a value cannot be stored. Nothing was written.
    Refused(Refusal),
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
    pub rows: Vec<NewRow>,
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
    /// All of it is durable.
    Committed,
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
    /// Reads an aggregate, and what is stored of one command.
    fn load(&self, lookup: Lookup<C>) -> StoreFuture<'_, Loaded<C::State>>;

    /// Writes a command's result in one transaction.
    ///
    /// It must give [`CommitResult::LostRace`] if the aggregate's version has changed, if the command id has an outcome
    /// with this fingerprint, if it would get a second success, or if the request has a reply. Those four rules are
    /// what makes a command apply once.
    fn commit(&self, commit: Commit<C>) -> StoreFuture<'_, CommitResult>;

    /// Whether a receipt exists.
    fn has_receipt(&self, key: ReceiptKey) -> StoreFuture<'_, bool>;

    /// Writes a subscription's result in one transaction.
    fn commit_event(&self, commit: Arc<EventCommit<C>>) -> StoreFuture<'_, EventCommitResult>;

    /// Reads one id of a read model, in each stream that has it.
    fn read_projected(&self, collection: C, id: String) -> StoreFuture<'_, Vec<StreamState<C::State>>>;

    /// Adds to the record of what the context handles.
    fn record_subscriptions(&self, handlers: SubscriptionList) -> StoreFuture<'_, ()>;

    /// Deletes one small batch of what is older than `retention`, and says how many rows that was.
    fn purge(&self, retention: Duration) -> StoreFuture<'_, u64>;

    /// Closes its connections.
    fn close(&self) -> BoxFuture<'_, ()>;
}
